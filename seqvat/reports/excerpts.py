"""Parts of a record's original text, with spans drawn on them."""

from bisect import bisect_left, bisect_right
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from seqvat.data.sentence import Sentence
from seqvat.data.spans import Span
from seqvat.data.text import Offsets, place_words
from seqvat.reports.pages import Arrow, Mark, marked

CONTEXT_WORDS = 12


@dataclass(frozen=True)
class RecordText:
    """A record as it was written, or failing that its words joined, and the offsets of each word."""

    record: Sentence
    text: str
    offsets: Offsets = field(repr=False)

    @classmethod
    def of(cls, record: Sentence, text: str | None = None) -> "RecordText":
        """Use the record's text, or place its words in `text` if it has none."""
        source = record.source
        if source.text is not None and source.offsets:
            return cls(record, source.text, list(source.offsets))
        return cls(record, *place_words(record.words, source.text or text))

    def in_characters(self, span: Span) -> Span:
        """Convert a span over words to one over characters."""
        start, _ = self.offsets[span.start]
        _, end = self.offsets[span.end - 1]
        return Span(start, end, span.label)

    def word_at(self, character: int) -> int:
        """Return the index of the last word that starts at or before a character."""
        return max(0, bisect_right(self.offsets, character, key=lambda word: word[0]) - 1)

    def around(self, spans: Collection[Span], words: int = CONTEXT_WORDS) -> tuple[int, int]:
        """Return the start and the end of an excerpt that has these spans, and some words on each side."""
        first_word = self.word_at(min(span.start for span in spans))
        end_word = bisect_left(self.offsets, max(span.end for span in spans), key=lambda word: word[0])
        start, _ = self.offsets[max(0, first_word - words)]
        _, end = self.offsets[min(end_word + words, len(self.offsets)) - 1]
        return start, end

    def excerpt(self, start: int, end: int, marks: Sequence[Mark] = (), arrows: Sequence[Arrow] = ()) -> str:
        """Draw these characters as HTML, with an ellipsis on each side where the record goes on."""
        clipped = [
            mark._replace(start=max(mark.start, start) - start, end=min(mark.end, end) - start) for mark in marks
        ]
        html = marked(self.text[start:end], clipped, arrows)
        if start > self.offsets[0][0]:
            html = "… " + html
        if end < self.offsets[-1][1]:
            html += " …"
        return html
