"""Which characters of a PDF's page can be seen.

A character is seen if the page looks different without it. That one test serves for a box, a picture or a clip over
the text, for text in the colour of the paper, and for a layer that is switched off.
"""

import ctypes
from collections.abc import Iterator, Sequence
from enum import Enum, auto
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pypdfium2 import raw

from seqvat.formats.documents.pdf_page import (
    Box,
    Character,
    Page,
    PageObject,
    Pixels,
    area,
    centre,
    contains,
    draw_mode,
)

_SCALE = 1.5  # pixels to a point
_FAINTEST = 8  # the least difference in a colour's 255 levels that an eye notices
_DARK = 48
_THINNEST_COVER = 3  # points; a thinner shape only underlines or strikes out
_MOST_COVERS = 4


class Sight(Enum):
    SEEN = auto()
    IN_SCAN = auto()
    """It is not drawn, but it lies where a picture shows it, as the text of OCR does."""
    BLACKED_OUT = auto()
    HIDDEN = auto()


def sights(page: Page, characters: Sequence[Character]) -> list[Sight]:
    """Judge each character. White space counts as seen."""
    result = [Sight.SEEN] * len(characters)
    drawn = [index for index, each in enumerate(characters) if each.owner is not None and not each.text.isspace()]
    if not drawn:
        return result
    viewer = _Viewer(page)
    covers = viewer.count_covers([characters[index] for index in drawn])
    # A label on top of a box changes the same pixels as the text under the box would. So text is drawn without
    # whatever lies under fewer covers than it does.
    for count in set(covers):
        texts = {
            characters[index].owner for index, its_covers in zip(drawn, covers, strict=True) if its_covers >= count
        }
        ink = changed(viewer.background, page.render(viewer.scale, texts=texts))
        for index, its_covers in zip(drawn, covers, strict=True):
            if its_covers == count:
                result[index] = viewer.sight(characters[index], ink, is_covered=count > 0)
    for words in _lines(characters):
        unseen = [word for word in words if all(result[index] is not Sight.SEEN for index in word)]
        in_scan = viewer.find_in_scan([[characters[index] for index in word] for word in unseen])
        for word in compress(unseen, in_scan):
            for index in word:
                result[index] = Sight.IN_SCAN
    return result


def changed(before: Pixels, after: Pixels) -> NDArray[np.bool_]:
    """Mark the pixels that differ visibly between two renderings."""
    differs = np.maximum(before, after) - np.minimum(before, after) >= _FAINTEST
    return differs[..., 0] | differs[..., 1] | differs[..., 2]


def has_glyph(character: Character) -> bool:
    """Return whether there is a shape to draw. A font that is neither embedded nor installed has none."""
    return character.ink[3] - character.ink[1] > 0.1 and character.ink[2] - character.ink[0] > 0.1


def is_mostly_pictures(page: Page) -> bool:
    covered = sum(area(each.box) for each in page.objects if each.kind == raw.FPDF_PAGEOBJ_IMAGE)
    return covered > area(page.box) / 2


class _Viewer:
    """Compares characters with the page as it is drawn without any text."""

    def __init__(self, page: Page) -> None:
        self.page = page
        self.scale = page.scale_within_limit(_SCALE)
        self.background = page.render(self.scale, texts=())
        self._locate = page.locator(self.background)
        self._pictures = [each.box for each in page.objects if each.kind == raw.FPDF_PAGEOBJ_IMAGE]
        self._covers = {place: each for place, each in enumerate(page.objects) if _may_cover(each)}
        self._is_scan = is_mostly_pictures(page)
        self._colours: dict[int | None, tuple[int, ...] | None] = {
            place: _text_colour(each.handle)
            for place, each in enumerate(page.objects)
            if each.kind == raw.FPDF_PAGEOBJ_TEXT
        }

    def count_covers(self, characters: Sequence[Character]) -> list[int]:
        """Count, for each character, the shapes and pictures that are drawn later at its place."""
        x, y = np.array([centre(each.ink) for each in characters]).T
        owners = np.array([each.owner for each in characters])
        counts = np.zeros(len(characters), int)
        for place, cover in self._covers.items():
            left, bottom, right, top = cover.box
            counts += (owners < place) & (left <= x) & (x <= right) & (bottom <= y) & (y <= top)
        return np.minimum(counts, _MOST_COVERS).tolist()

    def sight(self, character: Character, ink: NDArray[np.bool_], *, is_covered: bool) -> Sight:
        place = self._locate(character.ink if has_glyph(character) else character.cell)
        behind = self.background[place]
        if behind.size == 0:  # off the page
            return Sight.HIDDEN
        colour = self._colours[character.owner]
        is_on_black = _is_black(behind)
        if is_on_black and colour is not None and max(colour) < _DARK:
            return Sight.BLACKED_OUT
        if not has_glyph(character):
            is_seen = colour is not None and not is_covered and np.abs(behind - np.array(colour)).max() >= _FAINTEST
        elif is_covered:
            is_seen = _spans_most(ink[place])
        else:
            is_seen = bool(ink[place].any())
        if is_seen:
            return Sight.SEEN
        return Sight.BLACKED_OUT if is_on_black else Sight.HIDDEN

    def find_in_scan(self, words: Sequence[Sequence[Character]]) -> list[bool]:
        """Tell which of a line's undrawn words are the OCR of a picture.

        OCR places its words loosely, so one that lies on blank paper counts if the picture has marks on its line.
        """
        candidates = [self._may_be_ocr(word) for word in words]
        marked = [is_candidate and self._has_marks(word) for word, is_candidate in zip(words, candidates, strict=True)]
        if not any(marked):
            return marked
        return [
            is_marked or (is_candidate and not self._is_patched(word))
            for word, is_candidate, is_marked in zip(words, candidates, marked, strict=True)
        ]

    def _may_be_ocr(self, word: Sequence[Character]) -> bool:
        """Return whether a word lies on a picture, and no part of it is blacked out."""
        if not self._is_scan and self._colours[word[0].owner] is not None:
            return False
        if not any(contains(picture, centre(word[0].cell)) for picture in self._pictures):
            return False
        return all(behind.size and behind.max() >= _DARK for behind in self._behind(word))

    def _has_marks(self, word: Sequence[Character]) -> bool:
        return 2 * sum(bool(np.ptp(behind[..., 1]) > 4 * _FAINTEST) for behind in self._behind(word)) >= len(word)

    def _is_patched(self, word: Sequence[Character]) -> bool:
        """Return whether something has been put on top of the scan where a word lies."""
        middle = centre(word[len(word) // 2].cell)
        there = [each for each in self._covers.values() if contains(each.box, middle)]
        return len(there) > 1 and area(there[-1].box) < area(self.page.box) / 2

    def _behind(self, word: Sequence[Character]) -> list[Pixels]:
        return [self.background[self._locate(_middle(each.cell))] for each in word]


def _lines(characters: Sequence[Character]) -> Iterator[list[list[int]]]:
    """Yield the words of each line, as the indices of their characters."""
    words: list[list[int]] = [[]]
    for index, each in enumerate(characters):
        if each.text == "\n":
            yield [word for word in words if word]
            words = [[]]
        elif each.owner is None or each.text.isspace():
            words.append([])
        else:
            words[-1].append(index)
    yield [word for word in words if word]


def _middle(box: Box) -> Box:
    """Leave out the top and the foot of a box, which a bar that was drawn by hand may miss."""
    left, bottom, right, top = box
    return left, bottom + (top - bottom) / 5, right, top - (top - bottom) / 5


def _is_black(pixels: Pixels) -> bool:
    """Return whether most of the pixels are black."""
    if pixels.min() >= _DARK:
        return False
    return bool((pixels.max(axis=2) < _DARK).mean() > 0.5)


def _spans_most(ink: NDArray[np.bool_]) -> bool:
    """Return whether more shows of a character than a tip that its cover misses."""
    if not ink.any():
        return False
    rows = np.flatnonzero(ink.any(axis=1))
    columns = np.flatnonzero(ink.any(axis=0))
    height, width = ink.shape
    # A box is rounded outwards, so its first and last pixels may be blank.
    return bool(2 * (rows[-1] - rows[0] + 2) > height and 2 * (columns[-1] - columns[0] + 2) > width)


def _text_colour(handle: Any) -> tuple[int, ...] | None:
    """Give the red, green and blue of a text object, or None if it is not painted at all."""
    mode = raw.FPDFTextObj_GetTextRenderMode(handle)
    if mode == raw.FPDF_TEXTRENDERMODE_INVISIBLE:
        return None
    is_outlined = mode in (raw.FPDF_TEXTRENDERMODE_STROKE, raw.FPDF_TEXTRENDERMODE_FILL_STROKE)
    get_colour = raw.FPDFPageObj_GetStrokeColor if is_outlined else raw.FPDFPageObj_GetFillColor
    red, green, blue, alpha = (ctypes.c_uint(255) for _ in range(4))
    get_colour(handle, red, green, blue, alpha)
    return (red.value, green.value, blue.value) if alpha.value else None


def _may_cover(each: PageObject) -> bool:
    left, bottom, right, top = each.box
    if each.kind == raw.FPDF_PAGEOBJ_TEXT or min(right - left, top - bottom) < _THINNEST_COVER:
        return False
    if each.kind != raw.FPDF_PAGEOBJ_PATH or draw_mode(each).is_filled:
        return True
    width = ctypes.c_float()
    raw.FPDFPageObj_GetStrokeWidth(each.handle, width)
    return width.value >= _THINNEST_COVER
