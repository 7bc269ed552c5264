"""The text of a PDF: the characters that can be seen, put together into words and paragraphs."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import accumulate, groupby, pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from pypdfium2 import raw

from seqvat.common.errors import DataError
from seqvat.data.text import ENDS_SENTENCE
from seqvat.formats.documents.document import HIDDEN_TEXT, Document, Unread
from seqvat.formats.documents.pdf_page import (
    LINE_END_HYPHEN,
    Character,
    CombField,
    Page,
    around,
    centre,
    contains,
    open_pdf,
)
from seqvat.formats.documents.pdf_visibility import Sight, is_mostly_pictures, sights
from seqvat.formats.files import MAX_TEXT_BYTES

MAX_PAGES = 10_000
BLACKED_OUT = "█"
"""Stands for a stretch of text under a black box."""

_LONGEST_PAGE_NUMBER = 30  # characters
_LONGEST_STAMP = 200  # characters, not counting those in the margins
_MARGIN = 0.1  # of a page's width or height
_NARROWEST_COLUMN = 30  # characters
_BROKEN_WORD = re.compile(rf"\b(\w++){LINE_END_HYPHEN}(?=(\w++))")
# Each accent that stands alone, and the one that combines with a letter.
_ACCENTS = dict(
    zip(
        "`´ˆ^˜~¯ˉ˘˙¨˚˝ˇ¸˛",
        "\u0300\u0301\u0302\u0302\u0303\u0303\u0304\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327\u0328",
        strict=True,
    )
)
_DOTLESS = {"ı": "i", "ȷ": "j"}


class PdfText:
    """A PDF's `document`, and the way back from its offsets to the characters on the pages."""

    def __init__(self, content: bytes, name: str) -> None:
        texts: list[str] = []
        pages_with: dict[str, list[int]] = defaultdict(list)
        with open_pdf(content) as pdf:
            if len(pdf) > MAX_PAGES:
                raise DataError(name, f"it has more than the limit of {MAX_PAGES:,} pages")
            size = 0
            for index in range(len(pdf)):
                with closing(Page(pdf, index)) as page:
                    read = read_page(page)
                texts.append(read.text)
                for problem in read.problems:
                    pages_with[problem].append(index + 1)
                size += len(read.text)
                if size > MAX_TEXT_BYTES:
                    break
            unread = on_pages(pages_with)
            if pdf.count_attachments():
                unread.append(Unread("the embedded files"))
            if pdf.get_formtype() == raw.FORMTYPE_XFA_FULL:
                unread.append(Unread("an XFA form; print it to a new PDF"))
        self._starts = list(accumulate(map(len, texts), initial=0))
        text, self._is_kept = _as_paragraphs("".join(texts))
        lengths = [int(self._is_kept[start:end].sum()) for start, end in pairwise(self._starts)]
        self.document = Document(text, tuple(accumulate(lengths[:-1], initial=0)), unread)

    def masked_on_pages(self, masks: Sequence[tuple[int, int]]) -> list[NDArray[np.bool_]]:
        """Mark the places in the text of each `read_page` that these stretches of the document's text cover."""
        places = np.flatnonzero(self._is_kept)
        is_masked = np.zeros(len(self._is_kept), bool)
        for start, end in masks:
            covered = places[start:end]
            if len(covered):
                is_masked[covered[0] : covered[-1] + 1] = True
        return [is_masked[start:end] for start, end in pairwise(self._starts)]


class ReadPage(NamedTuple):
    characters: list[Character]
    """Those that can be seen and were decoded, with a line break at the end."""
    undecoded: list[Character]
    seen_objects: set[int | None]
    """The places of the text objects of which something can be seen."""
    problems: list[str]
    """Each has `{}` for the numbers of its pages."""

    @property
    def text(self) -> str:
        return "".join(each.text for each in self.characters)


def read_page(page: Page) -> ReadPage:
    """Read what one page shows, line by line."""
    written = _with_whole_surrogates(page.characters())
    judged = list(zip(written, sights(page, written), strict=True))
    undecoded = [each for each, sight in judged if sight is Sight.SEEN and not each.is_decoded]
    seen_objects = {each.owner for each, sight in judged if sight is Sight.SEEN and not each.text.isspace()}
    characters = _with_accents_joined(list(_shown(judged)))
    for field in page.comb_fields:
        characters = _with_comb_closed(characters, field)
    characters = _with_single_spaces(characters)

    problems = []
    if _may_be_scan(page, [each for each, sight in judged if sight is not Sight.HIDDEN]):
        problems.append("next to no text on page {}, which may be a scan")
    if any(sight in (Sight.HIDDEN, Sight.BLACKED_OUT) for _, sight in judged):
        problems.append(HIDDEN_TEXT + " on page {}")
    if undecoded:
        problems.append("characters on page {} whose font does not say what they are")
    if page.has_notes:
        problems.append("the sticky notes on page {}")
    if page.has_files:
        problems.append("the embedded files on page {}")
    return ReadPage([*characters, Character("\n")], undecoded, seen_objects, problems)


def on_pages(pages_with: dict[str, list[int]]) -> list[Unread]:
    """Name each problem once, with its pages."""
    return [Unread(problem.format(", ".join(map(str, pages)))) for problem, pages in pages_with.items()]


def _with_whole_surrogates(characters: list[Character]) -> list[Character]:
    """Join the two halves in which PDFium gives a character beyond U+FFFF."""
    result: list[Character] = []
    for each in characters:
        if "\udc00" <= each.text <= "\udfff" and result and "\ud800" <= result[-1].text <= "\udbff":
            result[-1].text = (result[-1].text + each.text).encode("utf-16", "surrogatepass").decode("utf-16")
        else:
            result.append(each)
    for each in result:
        if "\ud800" <= each.text <= "\udfff":
            each.is_decoded = False
    return result


def _shown(judged: Sequence[tuple[Character, Sight]]) -> Iterator[Character]:
    """Yield the characters that are read, and one sign for each stretch of a line that is blacked out."""
    is_in_black = False
    for character, sight in judged:
        if sight is Sight.BLACKED_OUT:
            if is_in_black:
                yield Character(" ")
            else:
                yield Character(BLACKED_OUT)
            is_in_black = True
            continue
        if character.text == "\n" or not character.text.isspace():
            is_in_black = False
        if sight is Sight.HIDDEN or not character.is_decoded:
            continue
        character.is_ocr = sight is Sight.IN_SCAN
        yield character


def _with_single_spaces(characters: list[Character]) -> list[Character]:
    """Make each run of white space one line break or one space, and drop those at the page's ends."""
    result: list[Character] = []
    for is_space, group in groupby(characters, lambda each: each.text.isspace()):
        if not is_space:
            result += group
        elif result:
            result.append(Character("\n" if any(each.text == "\n" for each in group) else " "))
    if result and result[-1].text.isspace():
        result.pop()
    return result


def _with_accents_joined(characters: list[Character]) -> list[Character]:
    """Put each accent that is drawn over or under a letter on that letter, wherever it stands in the text."""
    accents = [index for index, each in enumerate(characters) if each.text in _ACCENTS]
    letters = [each for each in characters if each.text.isalpha() and each.text not in _ACCENTS] if accents else []
    if not letters:
        return characters
    left, bottom, right, top = np.array([each.cell for each in letters]).T
    joined = set()
    for index in accents:
        accent = characters[index]
        x, y = centre(accent.ink)
        # The accent of a capital stands a little above the font's height, and any accent is clear of a cell's edge.
        inset = (right - left) / 10
        is_under = (left + inset < x) & (x < right - inset) & (bottom < y) & (y < top + (top - bottom) / 4)
        if is_under.any():
            distances = np.where(is_under, np.abs(bottom - accent.cell[1]), np.inf)
            letter = letters[int(distances.argmin())]
            letter.text = unicodedata.normalize("NFC", _DOTLESS.get(letter.text, letter.text) + _ACCENTS[accent.text])
            letter.ink = around(letter.ink, accent.ink)
            joined.add(index)
    return _without(characters, joined)


def _without(characters: list[Character], dropped: set[int]) -> list[Character]:
    """Drop some characters, and the white space that PDFium inferred around them within a word or a line."""
    result: list[Character] = []
    inferred: list[Character] = []
    has_dropped = False
    for index, each in enumerate(characters):
        if index in dropped:
            has_dropped = True
        elif each.owner is None and each.text.isspace():
            inferred.append(each)
        else:
            if has_dropped and result and _are_on_one_line(result[-1], each):
                height = each.cell[3] - each.cell[1]
                inferred = [Character(" ")] if each.cell[0] - result[-1].cell[2] > height / 8 else []
            result += [*inferred, each]
            inferred = []
            has_dropped = False
    return result


def _are_on_one_line(first: Character, second: Character) -> bool:
    return first.cell[0] < second.cell[0] and first.cell[1] < centre(second.cell)[1] < first.cell[3]


def _with_comb_closed(characters: list[Character], field: CombField) -> list[Character]:
    """Space the letters of a field that has a cell for each as its value is spaced."""
    inside = [
        index
        for index, each in enumerate(characters)
        if each.owner is not None and not each.text.isspace() and contains(field.box, centre(each.ink))
    ]
    # The field is drawn after the page, which may print something of its own in the same box.
    wanted = "".join(field.value.split())
    inside = inside[-len(wanted) :]
    if not wanted or "".join(characters[index].text for index in inside) != wanted:
        return characters
    letters = (characters[index] for index in inside)
    value = [Character(" ") if sign.isspace() else next(letters) for sign in field.value]
    between = [characters[index] for index in range(inside[0], inside[-1]) if index not in inside]
    others = [each for each in between if not each.text.isspace()]
    return [*characters[: inside[0]], *value, Character(" "), *others, *characters[inside[-1] + 1 :]]


def _may_be_scan(page: Page, characters: Sequence[Character]) -> bool:
    if len(characters) < _LONGEST_PAGE_NUMBER:
        return any(each.kind != raw.FPDF_PAGEOBJ_TEXT for each in page.objects)
    if not is_mostly_pictures(page) or any(each.is_ocr for each in characters):
        return False
    left, bottom, right, top = page.box
    across, down = _MARGIN * (right - left), _MARGIN * (top - bottom)
    body = (left + across, bottom + down, right - across, top - down)
    return sum(contains(body, centre(each.cell)) for each in characters) <= _LONGEST_STAMP


def _as_paragraphs(text: str) -> tuple[str, NDArray[np.bool_]]:
    """Join the lines that only wrapped, and drop the hyphens that only broke a word. Also mark what is kept."""
    lengths = sorted(len(line) for line in re.split(f"[\n{LINE_END_HYPHEN}]", text) if line) or [0]
    width = max(lengths[len(lengths) * 9 // 10], _NARROWEST_COLUMN)
    text = "".join(line + _end_of(line, following, width) for line, following in pairwise(text.split("\n")))

    hyphenated = set(re.findall(r"\b\w++-\w++", text.lower()))
    is_kept = np.ones(len(text), bool)

    def mended(broken: re.Match[str]) -> str:
        first, second = broken.groups()
        if second.islower() and f"{first}-{second}".lower() not in hyphenated:
            is_kept[broken.end() - 1] = False
            return first
        return broken[0]

    return _BROKEN_WORD.sub(mended, text).replace(LINE_END_HYPHEN, "-"), is_kept


def _end_of(line: str, following: str, width: int) -> str:
    """Choose a space or a line break. A line that had no room for the next word goes on."""
    if not following or (ENDS_SENTENCE.search(line) and not following[0].islower()):
        return "\n"
    last_line = line.rpartition(LINE_END_HYPHEN)[2]
    next_word = following.partition(" ")[0]
    return " " if len(last_line) + 1 + len(next_word) >= 0.85 * width else "\n"
