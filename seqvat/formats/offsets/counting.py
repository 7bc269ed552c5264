"""Spans as a file writes them, by offsets in any unit or by their text alone, and where they fall in a string."""

import math
import re
import unicodedata
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import repeat
from typing import Literal, NamedTuple

from seqvat.common.errors import shorten
from seqvat.data.sentence import Location
from seqvat.data.spans import Span
from seqvat.data.text import CHARACTER, HANGUL, Offsets, composed, join_words
from seqvat.formats.findings import Findings

Unit = Literal["characters", "utf16", "crlf_once", "composed", "crlf_twice", "bytes", "words"]


_PREFIX = re.compile(r"(?:\b(?:[ובלמהשכ]{1,4}|[وفبلكا]{1,4})\w|\b[a-z]{1,4}[A-Z])\Z")


_LONGEST_ACRONYM = 4


class _Exceptions(NamedTuple):
    """The pieces of a text that a unit does not count as Python does, and what it counts for one."""

    pieces: re.Pattern[str]
    size: Callable[[str], int]


DESCRIPTIONS: dict[Unit, str] = {
    "characters": "characters",
    "utf16": "UTF-16 units",
    "crlf_once": "characters, with CRLF as one",
    "composed": "composed letters",
    "crlf_twice": "characters, with a line break as two",
    "bytes": "UTF-8 bytes",
    "words": "word positions",
}
_COMPOSING_MARKS = "\u0300-\u036f\u0653-\u0655\u1160-\u11ff\u3099\u309a"  # accents; hamza; Korean; kana voicing
_EXCEPTIONS: dict[Unit, _Exceptions] = {
    "utf16": _Exceptions(re.compile("[\U00010000-\U0010ffff]"), lambda _: 2),
    "crlf_once": _Exceptions(re.compile("\r\n"), lambda _: 1),
    "composed": _Exceptions(re.compile(f".[{_COMPOSING_MARKS}]++", re.DOTALL), lambda letter: len(composed(letter))),
    "crlf_twice": _Exceptions(re.compile("(?<!\r)\n"), lambda _: 2),
    "bytes": _Exceptions(re.compile("[^\0-\x7f]"), lambda letter: len(letter.encode(errors="surrogatepass"))),
}


class Ruler:
    """Measures one text in one unit other than words."""

    def __init__(self, text: str, unit: Unit) -> None:
        self._starts: list[int] = []  # of the exceptional pieces, in the unit
        self._ends: list[int] = []
        self._surplus = [0]  # units less characters, before the first piece and after each
        if exceptions := _EXCEPTIONS.get(unit):
            for piece in exceptions.pieces.finditer(text):
                self._starts.append(piece.start() + self._surplus[-1])
                self._ends.append(self._starts[-1] + exceptions.size(piece[0]))
                self._surplus.append(self._ends[-1] - piece.end())

    def place(self, offset: int) -> int:
        """The index in the string."""
        return offset - self._surplus[bisect_right(self._ends, offset)]

    def splits_a_character(self, offset: int) -> bool:
        following = bisect_right(self._ends, offset)
        return following < len(self._starts) and self._starts[following] < offset


class WrittenSpan(NamedTuple):
    """Offsets as a file has them, and the text that it says they hold."""

    start: int
    end: int
    label: str
    quoted: str | None = None


@dataclass(frozen=True)
class SpanRecord:
    """`words` are the record's own, if it has any, and `offsets` their places, if they spell the text."""

    text: str
    spans: Sequence[WrittenSpan]
    location: Location
    words: Sequence[str] = ()
    offsets: Sequence[tuple[int, int]] = ()

    @cached_property
    def in_words(self) -> tuple[str, Offsets]:
        """The text and the words that word positions refer to."""
        if self.words and not self.offsets:
            return join_words(self.words)
        return self.text, list(self.offsets) or [word.span() for word in re.finditer(r"\S+", self.text)]

    def cuts_a_word(self, edge: int) -> bool:
        if self.offsets:
            return edge not in self._word_edges and _joins_letters(self.text, edge)
        return is_inside_word(self.text, edge)

    @cached_property
    def _word_edges(self) -> set[int]:
        return {edge for word in self.offsets for edge in word}


class Counting(NamedTuple):
    unit: Unit = "characters"
    inclusive: bool = False
    first: int = 0
    """The offset of the first character or word. It is 1 in R, and after a byte-order mark that was counted."""

    def __str__(self) -> str:
        return DESCRIPTIONS[self.unit] + ", counted from 1" * self.first + ", ends included" * self.inclusive

    def text(self, record: SpanRecord) -> str:
        return record.in_words[0] if self.unit == "words" else record.text

    def places(self, record: SpanRecord) -> list[Span | None]:
        """Each span over the characters of `text`. None for one that has no place there."""
        edges = [
            (start - self.first, end + self.inclusive - self.first, label) for start, end, label, _ in record.spans
        ]
        if self.unit == "words":
            return [_over_words(record.in_words[1], *span) for span in edges]
        ruler = Ruler(record.text if edges else "", self.unit)
        return [_over_characters(ruler, len(record.text), *span) for span in edges]

    def spans(self, records: Sequence[SpanRecord], findings: Findings) -> list[list[Span]]:
        """The same for a file, with a finding for a span that quotes other text or, if few do, has no place."""
        placed: list[list[Span]] = [[] for _ in records]
        slips = Findings()
        for record, spans in zip(records, placed, strict=True):
            text = self.text(record)
            for written, span in zip(record.spans, self.places(record), strict=True):
                if (moved := near_its_quote(span, written, text)) and _has_drifted(span, moved, text):
                    detail = (
                        f"{shorten(written.quoted or '')!r} stands at {moved.start}-{moved.end}, so it is moved there"
                    )
                    findings.add("span moved", record.location, detail)
                    span = moved
                if span is None:
                    slips.add("span passed over", record.location, self._why_no_place(written, record))
                    continue
                if written.quoted is not None and not is_quote(written.quoted, held := text[span.start : span.end]):
                    detail = f"{written.quoted[:40]!r} is given, but the offsets, which are used, hold {held[:40]!r}"
                    findings.add("span text differs", record.location, detail)
                spans.append(span)
        findings += slips.if_rare(among=len(records))
        return placed

    def _why_no_place(self, span: WrittenSpan, record: SpanRecord) -> str:
        name = f"the span {shorten(span.label)} {span.start}-{span.end}"
        if self.unit == "words":
            return f"{name} lies outside the text, which has {len(record.in_words[1])} words (offsets are {self})"
        outside = f"{name} lies outside the text, which has {len(record.text)} characters"
        return outside + ("" if self == Counting() else f", or splits one (offsets are {self})")


def is_quote(quoted: str, held: str) -> bool:
    """Whitespace does not count, nor does Label Studio's way to write a line break, as a backslash and an n."""
    return quoted == held or _squeezed(quoted) == _squeezed(held)


def near_its_quote(placed: Span | None, written: WrittenSpan, text: str, farthest: float = math.inf) -> Span | None:
    """Where a span that misses its quote belongs: at the nearest place that has it as whole words."""
    quote = written.quoted or ""
    if not quote.strip() or (placed and is_quote(quote.casefold(), text[placed.start : placed.end].casefold())):
        return None
    start = (placed or written).start
    near = (found.span() for found in re.finditer(re.escape(quote), text) if abs(found.start() - start) <= farthest)
    whole = (place for place in near if not any(is_inside_word(text, edge) for edge in place))
    nearest = min(whole, key=lambda place: abs(place[0] - start), default=None)
    return Span(*nearest, written.label) if nearest else None


def _has_drifted(placed: Span | None, moved: Span, text: str) -> bool:
    """Offsets that hold whole words elsewhere may be right, and their "quote" only a name for the entity."""
    held = text[placed.start : placed.end] if placed else ""
    if not placed or not held or held != held.strip() or any(is_inside_word(text, edge) for edge in placed[:2]):
        return True
    return placed.start < moved.end and moved.start < placed.end


def is_inside_word(text: str, edge: int) -> bool:
    """Scripts without spaces show no word edges, and Korean words carry their particles."""
    if not _joins_letters(text, edge):
        return False
    return not (CHARACTER.match(text, edge - 1) or CHARACTER.match(text, edge) or HANGUL.match(text, edge))


def follows_a_prefix(text: str, edge: int) -> bool:
    """Hebrew and Arabic join "in", "and" and "the" to a name. So does Zulu, and the name keeps its capital."""
    return bool(_PREFIX.search(text[max(0, edge - 5) : edge + 1]))


def _joins_letters(text: str, edge: int) -> bool:
    return 0 < edge < len(text) and all(unicodedata.category(each)[0] in "LMN" for each in text[edge - 1 : edge + 1])


def _squeezed(text: str) -> str:
    return "".join(text.replace("\\n", "").replace("\\r", "").split())


def _over_words(words: Offsets, start: int, end: int, label: str) -> Span | None:
    if not 0 <= start <= end <= len(words):
        return None
    return Span(words[start][0], words[end - 1][1], label) if start < end else Span(0, 0, label)


def _over_characters(ruler: Ruler, length: int, start: int, end: int, label: str) -> Span | None:
    if ruler.splits_a_character(start) or ruler.splits_a_character(end):
        return None
    span = Span(ruler.place(start), ruler.place(end), label)
    return span if 0 <= span.start <= span.end <= length else None


class EntityString(NamedTuple):
    quoted: str
    label: str


def as_meant(entities: list[list[EntityString]], texts: Sequence[str]) -> list[list[EntityString]]:
    """The entities of each text of a file, turned round if it is their labels that stand in the texts."""
    pairs = [(entity, text) for own, text in zip(entities, texts, strict=True) for entity in own]
    as_written = sum(entity.quoted in text for entity, text in pairs)
    turned = sum(entity.label in text for entity, text in pairs)
    if 2 * turned <= len(pairs) or turned <= 2 * as_written:
        return entities
    return [[EntityString(label, quoted.strip()) for quoted, label in own if quoted.strip()] for own in entities]


def find_entities(text: str, entities: Iterable[EntityString], location: Location, findings: Findings) -> list[Span]:
    """Every occurrence as whole words. York is not marked inside New York, unless it stands nowhere else."""
    searched, ruler = composed(text), Ruler(text, "composed")
    if ruler.place(len(searched)) != len(text):  # a rare mark that the ruler does not know
        searched, ruler = text, Ruler(text, "characters")
    spans, taken, labels = [], bytearray(len(searched)), defaultdict(list)
    for quoted, label in sorted(entities, key=lambda entity: -len(entity.quoted)):
        labels[quoted].append(label)
    for quoted, own in labels.items():
        is_acronym = quoted.isupper() and len(quoted) <= _LONGEST_ACRONYM and not text.islower()  # US is not "us"
        any_case = re.NOFLAG if is_acronym else re.IGNORECASE
        places = _occurrences(quoted, searched) or _occurrences(composed(quoted), searched, any_case)
        places = [(start, end) for start, end in places if taken.find(1, start, end) < 0] or places
        if not places:
            findings.add("entity not found", location, f"{own[0]} {quoted[:40]!r} is not in the text as whole words")
        elif len(set(own)) > 1:
            outcome = "they are matched in order" if len(own) == len(places) else "the first is kept"
            findings.add("two types", location, f"{quoted[:40]!r} is listed as {' and '.join(own)}; {outcome}")
        for (start, end), label in zip(places, own if len(own) == len(places) else repeat(own[0]), strict=False):
            taken[start:end] = b"\1" * (end - start)
            spans.append(Span(ruler.place(start), ruler.place(end), label))
    return spans


def _occurrences(quoted: str, text: str, flags: re.RegexFlag = re.NOFLAG) -> list[tuple[int, int]]:
    pattern, places, position = re.compile(r"\s++".join(map(re.escape, quoted.split())), flags), [], 0
    while quoted.strip() and (match := pattern.search(text, position)):
        is_whole = not any(is_inside_word(text, edge) for edge in match.span())
        places += [match.span()] if is_whole else []
        position = match.end() if is_whole else match.start() + 1
        while is_inside_word(text, position):
            position += 1
    return places
