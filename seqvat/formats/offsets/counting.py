"""Spans as a file writes them, and where they fall under each way of counting."""

import math
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from seqvat.common.errors import shorten
from seqvat.data.alignment import Offsets, join_words
from seqvat.data.schemes import Span
from seqvat.data.sentence import Location
from seqvat.data.unspaced_scripts import CHARACTER
from seqvat.formats.findings import Findings
from seqvat.formats.offsets.units import DESCRIPTIONS, Ruler, Unit

_HANGUL = re.compile("[\uac00-\ud7a3]")
_PREFIX = re.compile(r"(?:\b(?:[ובלמהשכ]{1,4}|[وفبلكا]{1,4})\w|\b[a-z]{1,4}[A-Z])\Z")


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
                if moved := near_its_quote(span, written, text):
                    detail = f"{shorten(written.quoted or '')!r} stands at {moved.start}, not {written.start}"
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


def is_inside_word(text: str, edge: int) -> bool:
    """Scripts without spaces show no word edges, and Korean words carry their particles."""
    if not _joins_letters(text, edge):
        return False
    return not (CHARACTER.match(text, edge - 1) or CHARACTER.match(text, edge) or _HANGUL.match(text, edge))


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
