"""Spans as a file writes them, by offsets in any unit or by their text alone, and where they fall in a string."""

import math
import re
import unicodedata
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

from seqvat.common.errors import shorten
from seqvat.data.sentence import Location
from seqvat.data.spans import Span
from seqvat.data.text import CHARACTER, HANGUL, Offsets, composed, join_words
from seqvat.data.word_rule import straightened
from seqvat.formats.findings import Findings

Unit = Literal["characters", "utf16", "crlf_once", "composed", "crlf_twice", "bytes", "words"]


_PREFIX = re.compile(r"(?:\b(?:[ובלמהשכ]{1,4}|[وفبلكا]{1,4})\w|\b[a-z]{1,4}[A-Z])\Z")


_LONGEST_ACRONYM = 4
_SPANS_FOR_EACH_STRAY = 10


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
        exceptions = _EXCEPTIONS.get(unit)
        if exceptions:
            for piece in exceptions.pieces.finditer(text):
                self._starts.append(piece.start() + self._surplus[-1])
                self._ends.append(self._starts[-1] + exceptions.size(piece[0]))
                self._surplus.append(self._ends[-1] - piece.end())

    def place(self, offset: int) -> int:
        """Return the index in the string of an offset in this unit."""
        return offset - self._surplus[bisect_right(self._ends, offset)]

    def splits_a_character(self, offset: int) -> bool:
        """Return whether an offset lies inside what Python counts as one character."""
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
    """A text with its spans as written. `words` are its own, if any, and `offsets` their places, if they spell it."""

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
        """Return whether this place in the text lies inside a word."""
        if self.offsets:
            return edge not in self._word_edges and _joins_letters(self.text, edge)
        return is_inside_word(self.text, edge)

    @cached_property
    def _word_edges(self) -> set[int]:
        return {edge for word in self.offsets for edge in word}


class Counting(NamedTuple):
    """One way to count offsets."""

    unit: Unit = "characters"
    inclusive: bool = False
    first: int = 0
    """The offset of the first character or word. It is 1 in R, and after a byte-order mark that was counted."""

    def __str__(self) -> str:
        parts = [DESCRIPTIONS[self.unit]]
        if self.first:
            parts.append("counted from 1")
        if self.inclusive:
            parts.append("ends included")
        return ", ".join(parts)

    def text(self, record: SpanRecord) -> str:
        """Return the text that a record's spans lie over, when they count in this way."""
        return record.in_words[0] if self.unit == "words" else record.text

    def places(self, record: SpanRecord) -> list[Span | None]:
        """Return each span of a record over the characters of its `text`, or None for one that has no place there."""
        end_shift = int(self.inclusive) - self.first
        edges = [(start - self.first, end + end_shift, label) for start, end, label, _ in record.spans]
        if self.unit == "words":
            return [_over_words(record.in_words[1], *span) for span in edges]
        ruler = Ruler(record.text if edges else "", self.unit)
        return [_over_characters(ruler, len(record.text), *span) for span in edges]

    def spans(self, records: Sequence[SpanRecord], findings: Findings) -> list[list[Span]]:
        """Return the spans of each record of a file. Note those that miss their quotes, and a few with no place."""
        placed: list[list[Span]] = [[] for _ in records]
        slips = Findings()
        for record, spans in zip(records, placed, strict=True):
            text = self.text(record)
            for written, span in zip(record.spans, self.places(record), strict=True):
                moved = near_its_quote(span, written, text)
                if moved and _has_drifted(span, moved, text):
                    place = f"{shorten(written.quoted or '')!r} stands at {moved.start}-{moved.end}"
                    findings.add("span moved", record.location, f"{place}, so it is moved there")
                    span = moved
                if span is None:
                    slips.add("span passed over", record.location, self._why_no_place(written, record))
                    continue
                held = text[span.start : span.end]
                if written.quoted is not None and not is_quote(written.quoted, held):
                    detail = f"{written.quoted[:40]!r} is given, but the offsets, which are used, hold {held[:40]!r}"
                    findings.add("span text differs", record.location, detail)
                spans.append(span)
        # Editing a text leaves a few spans beyond its end. A wrong way of counting moves far more.
        if _SPANS_FOR_EACH_STRAY * len(slips) > sum(len(record.spans) for record in records):
            slips.if_rare(among=len(records))
        findings += slips
        return placed

    def _why_no_place(self, span: WrittenSpan, record: SpanRecord) -> str:
        name = f"the span {shorten(span.label)} {span.start}-{span.end}"
        if self.unit == "words":
            return f"{name} lies outside the text, which has {len(record.in_words[1])} words (offsets are {self})"
        outside = f"{name} lies outside the text, which has {len(record.text)} characters"
        return outside + ("" if self == Counting() else f", or splits one (offsets are {self})")


def is_quote(quoted: str, held: str) -> bool:
    """Return whether a span holds its quote, apart from whitespace, typography and escaped line breaks."""
    return quoted == held or _squeezed(quoted) == _squeezed(held)


def near_its_quote(placed: Span | None, written: WrittenSpan, text: str, farthest: float = math.inf) -> Span | None:
    """Return the nearest place that has a span's quote as whole words, if the span misses that quote."""
    quote = written.quoted or ""
    if not quote.strip() or (placed and is_quote(quote.casefold(), text[placed.start : placed.end].casefold())):
        return None
    start = (placed or written).start
    found = re.finditer(re.escape(straightened(quote)), straightened(text))
    near = (each.span() for each in found if abs(each.start() - start) <= farthest)
    whole = (place for place in near if not any(is_inside_word(text, edge) for edge in place))
    nearest = min(whole, key=lambda place: abs(place[0] - start), default=None)
    return Span(*nearest, written.label) if nearest else None


def _has_drifted(placed: Span | None, moved: Span, text: str) -> bool:
    """Return whether a span's offsets have slipped. If they hold other whole words, its "quote" may be only a name."""
    held = text[placed.start : placed.end] if placed else ""
    if not placed or not held or held != held.strip() or any(is_inside_word(text, edge) for edge in placed[:2]):
        return True
    return placed.start < moved.end and moved.start < placed.end


def is_inside_word(text: str, edge: int) -> bool:
    """Return whether this place lies inside a word. It never does in a script without spaces, or in Korean."""
    if not _joins_letters(text, edge):
        return False
    return not (CHARACTER.match(text, edge - 1) or CHARACTER.match(text, edge) or HANGUL.match(text, edge))


def follows_a_prefix(text: str, edge: int) -> bool:
    """Return whether this place follows a prefix, such as the "in" or "the" of Hebrew, Arabic and Zulu."""
    return bool(_PREFIX.search(text[max(0, edge - 5) : edge + 1]))


def _joins_letters(text: str, edge: int) -> bool:
    return 0 < edge < len(text) and all(unicodedata.category(each)[0] in "LMN" for each in text[edge - 1 : edge + 1])


def _squeezed(text: str) -> str:
    return "".join(straightened(text).replace("\\n", "").replace("\\r", "").split())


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
    """A span that is given by its text alone."""

    quoted: str
    label: str


def as_meant(entities: list[list[EntityString]], texts: Sequence[str]) -> list[list[EntityString]]:
    """Return the entities of each text of a file, turned round if it is their labels that stand in the texts."""
    pairs = [(entity, text) for of_text, text in zip(entities, texts, strict=True) for entity in of_text]
    as_written = sum(entity.quoted in text for entity, text in pairs)
    turned = sum(entity.label in text for entity, text in pairs)
    if 2 * turned <= len(pairs) or turned <= 2 * as_written:
        return entities
    return [
        [EntityString(label, quoted.strip()) for quoted, label in of_text if quoted.strip()] for of_text in entities
    ]


def find_entities(text: str, entities: Iterable[EntityString], location: Location, findings: Findings) -> list[Span]:
    """Return a span for every occurrence of each entity as whole words.

    York is not marked inside New York, unless it stands nowhere else.
    """
    searched, ruler = composed(text), Ruler(text, "composed")
    if ruler.place(len(searched)) != len(text):  # a rare mark that the ruler does not know
        searched, ruler = text, Ruler(text, "characters")
    spans, taken, labels = [], bytearray(len(searched)), defaultdict(list)
    for quoted, label in sorted(entities, key=lambda entity: -len(entity.quoted)):
        labels[quoted].append(label)
    searched = straightened(searched)
    for quoted, types in labels.items():
        is_acronym = quoted.isupper() and len(quoted) <= _LONGEST_ACRONYM and not text.islower()  # US is not "us"
        any_case = re.NOFLAG if is_acronym else re.IGNORECASE
        places = _occurrences(quoted, searched) or _occurrences(composed(quoted), searched, any_case)
        places = [(start, end) for start, end in places if taken.find(1, start, end) < 0] or places
        if not places:
            findings.add("entity not found", location, f"{types[0]} {quoted[:40]!r} is not in the text as whole words")
        elif len(set(types)) > 1:
            outcome = "they are matched in order" if len(types) == len(places) else "the first is kept"
            findings.add("two types", location, f"{quoted[:40]!r} is listed as {' and '.join(types)}; {outcome}")
        if len(types) != len(places):
            types = [types[0]] * len(places)
        for (start, end), label in zip(places, types, strict=True):
            taken[start:end] = b"\1" * (end - start)
            spans.append(Span(ruler.place(start), ruler.place(end), label))
    return spans


def _occurrences(quoted: str, text: str, flags: re.RegexFlag = re.NOFLAG) -> list[tuple[int, int]]:
    """Return where a quote stands as whole words in a straightened text, with any whitespace between its words."""
    if not quoted.strip():
        return []
    pattern = re.compile(r"\s++".join(map(re.escape, straightened(quoted).split())), flags)
    places, position = [], 0
    while match := pattern.search(text, position):
        if any(is_inside_word(text, edge) for edge in match.span()):
            position = match.start() + 1
        else:
            places.append(match.span())
            position = match.end()
        while is_inside_word(text, position):
            position += 1
    return places
