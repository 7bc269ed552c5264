"""Predicted spans set against gold ones. With plain tags, each word is a span."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from seqvat.data.sentence import Sentence, tags_of
from seqvat.data.spans import Span, to_units
from seqvat.evaluation.metrics import all_scored_spans
from seqvat.inference.readings import Reading

SpanSets = Sequence[tuple[set[Span], set[Span]]]
"""The gold and the predicted spans of each sentence."""

_FEWEST_DOCUMENTS = 5  # fewer show too little spread, so their records are resampled


@dataclass(frozen=True)
class Match:
    """A predicted span and the gold one that it best overlaps; or either alone."""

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
        if self.predicted is None or self.gold is None:
            return "missed" if self.predicted is None else "spurious"
        same_place, same_type = self.predicted[:2] == self.gold[:2], self.predicted.label == self.gold.label
        if same_place:
            return "correct" if same_type else "wrong type"
        return "wrong boundary" if same_type else "wrong type and boundary"


def span_sets(sentence: Sentence, reading: Reading, *, has_spans: bool) -> tuple[set[Span], set[Span]]:
    """The gold and predicted spans that count towards scores."""
    if has_spans:
        return all_scored_spans(sentence, reading)
    tags = tags_of(sentence)
    return set(to_units(tags, has_spans=False)), {span for span in reading.spans if tags[span.start]}


def match_spans(pairs: SpanSets, readings: Sequence[Reading]) -> Iterator[Match]:
    """Every span of either side is in a match. One that overlaps several wrong ones may be in several."""
    for number, ((gold, predicted), reading) in enumerate(zip(pairs, readings, strict=True)):
        missing, extra = OverlappingSpans(gold - predicted), OverlappingSpans(predicted - gold)
        chances = reading.inner_spans | reading.spans
        partners = {span: span if span in gold else missing.closest_to(span) for span in sorted(predicted)}
        yield from (Match(number, span, partner, chances[span]) for span, partner in partners.items())
        for span in sorted(gold.difference(partners.values())):
            partner = extra.closest_to(span)
            yield Match(number, partner, span, chances[partner] if partner else 0.0)


class OverlappingSpans:
    """Finds the spans at a place without going through them all, since a record may be a book."""

    def __init__(self, spans: set[Span]) -> None:
        self._spans_at = defaultdict[int, list[Span]](list)
        for span in sorted(spans):
            for position in range(span.start, span.end):
                self._spans_at[position].append(span)

    def within(self, start: int, end: int) -> set[Span]:
        return {span for position in range(start, end) for span in self._spans_at.get(position, ())}

    def closest_to(self, span: Span) -> Span | None:
        """The one that shares most of its words, then the shortest: of nested spans, the same layer's."""
        shared = Counter(
            other for position in range(span.start, span.end) for other in self._spans_at.get(position, ())
        )
        return max(shared, key=lambda other: (shared[other], other.start - other.end), default=None)


def resampled_units(records: Sequence[Sentence]) -> list[int]:
    """Each record's document, as a number. Errors within one go together, so it is resampled whole."""
    keys = [
        number if record.source.document is None else record.source.document for number, record in enumerate(records)
    ]
    return numbered(keys) if len(set(keys)) >= _FEWEST_DOCUMENTS else list(range(len(records)))


def numbered(keys: Sequence[Hashable]) -> list[int]:
    numbers = {key: number for number, key in enumerate(dict.fromkeys(keys))}
    return [numbers[key] for key in keys]


def count_spans(
    pairs: SpanSets, units: Sequence[int], group_of: Callable[[int, Span], str] = lambda _, span: span.label
) -> tuple[list[str], np.ndarray]:
    """The groups, by default types, and how many spans are correct, found and wanted: (units, groups, 3)."""
    tally = Counter(
        (units[number], group_of(number, span), role)
        for number, (gold, predicted) in enumerate(pairs)
        for role, spans in enumerate((gold & predicted, predicted, gold))
        for span in spans
    )
    places = {group: place for place, group in enumerate(sorted({group for _, group, _ in tally}))}
    counts = np.zeros((max(units, default=0) + 1, len(places), 3), np.int32)
    for (unit, group, role), count in tally.items():
        counts[unit, places[group], role] = count
    return list(places), counts
