"""Predicted spans set against gold ones. With plain tags, each word is a span."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from seqvat.data.sentence import Sentence, tags_of
from seqvat.data.spans import Span, to_units
from seqvat.evaluation.metrics import all_scored_spans
from seqvat.inference.readings import Reading

SpanSets = Sequence[tuple[set[Span], set[Span]]]
"""The gold and the predicted spans of each sentence."""

CORRECT = "correct"


@dataclass(frozen=True)
class Match:
    """A predicted span and the gold one that it best overlaps, or either alone."""

    sentence: int
    predicted: Span | None
    gold: Span | None
    probability: float = 0.0

    @property
    def span(self) -> Span:
        """The gold span, or failing that the predicted one."""
        span = self.gold or self.predicted
        assert span is not None
        return span

    @property
    def kind(self) -> str:
        """The kind of error, or "correct"."""
        if self.predicted is None:
            return "missed"
        if self.gold is None:
            return "spurious"
        has_same_ends = (self.predicted.start, self.predicted.end) == (self.gold.start, self.gold.end)
        has_same_type = self.predicted.label == self.gold.label
        if has_same_ends:
            return CORRECT if has_same_type else "wrong type"
        return "wrong boundary" if has_same_type else "wrong type and boundary"


def span_sets(sentence: Sentence, reading: Reading, *, has_spans: bool) -> tuple[set[Span], set[Span]]:
    """Return the gold and the predicted spans that count towards scores."""
    if has_spans:
        return all_scored_spans(sentence, reading)
    tags = tags_of(sentence)
    gold = set(to_units(tags, has_spans=False))
    predicted = {span for span in reading.spans if tags[span.start]}
    return gold, predicted


def match_spans(pairs: SpanSets, readings: Sequence[Reading]) -> Iterator[Match]:
    """Put every span of either side in a match. One that overlaps several wrong ones may be in several."""
    for number, ((gold, predicted), reading) in enumerate(zip(pairs, readings, strict=True)):
        false_negatives = OverlappingSpans(gold - predicted)
        false_positives = OverlappingSpans(predicted - gold)
        probabilities = reading.inner_spans | reading.spans
        matched_gold = set()
        for span in sorted(predicted):
            gold_span = span if span in gold else false_negatives.closest_to(span)
            matched_gold.add(gold_span)
            yield Match(number, span, gold_span, probabilities[span])
        for span in sorted(gold - matched_gold):
            predicted_span = false_positives.closest_to(span)
            probability = probabilities[predicted_span] if predicted_span else 0.0
            yield Match(number, predicted_span, span, probability)


class OverlappingSpans:
    """Finds the spans at a position without going through them all, since a record may be a book."""

    def __init__(self, spans: set[Span]) -> None:
        self._spans_at = defaultdict[int, list[Span]](list)
        for span in sorted(spans):
            for position in range(span.start, span.end):
                self._spans_at[position].append(span)

    def within(self, start: int, end: int) -> set[Span]:
        """Return the spans that touch any position from `start` up to `end`."""
        return set(self._at_each_position(start, end))

    def closest_to(self, span: Span) -> Span | None:
        """Return the span that overlaps this one most. A tie goes to the shortest, which is in the same layer."""
        overlaps = Counter(self._at_each_position(span.start, span.end))

        def closeness(other: Span) -> tuple[int, int]:
            length = other.end - other.start
            return overlaps[other], -length

        return max(overlaps, key=closeness, default=None)

    def _at_each_position(self, start: int, end: int) -> Iterator[Span]:
        for position in range(start, end):
            yield from self._spans_at.get(position, ())
