"""What a model makes of a sentence, and of a record of several."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from seqvat.data.schemes import Span, from_spans, to_spans, to_units


@dataclass(frozen=True)
class Reading:
    """The best tags, the probability of each of their spans, and the most probable tag sequences if asked for.

    With plain tags, each word is one of `spans`.
    """

    tags: list[str] = field(default_factory=list)
    spans: dict[Span, float] = field(default_factory=dict)
    alternatives: list[tuple[list[str], float]] = field(default_factory=list)
    labels: dict[str, dict[str, float]] = field(default_factory=dict)
    """For each sentence label that the model has a head for, the probability of each of its values."""
    inner_spans: dict[Span, float] = field(default_factory=dict)
    """Those that overlap `spans`, which are the outer layer."""
    heads_probability: float = 1.0
    """The probability of the best answers of all the heads together."""

    def best_label(self, name: str) -> str | None:
        probabilities = self.labels.get(name, {})
        return max(probabilities, key=probabilities.__getitem__, default=None)


def join_readings(readings: Sequence[Reading], top_k: int = 0) -> Reading:
    """The reading of a record, from those of its sentences."""
    if len(readings) == 1:
        return readings[0]
    whole = Reading(
        alternatives=_best_combinations(readings, top_k) if top_k else [],
        labels=_mean_labels(readings),
        heads_probability=math.prod(reading.heads_probability for reading in readings),
    )
    for reading in readings:
        shift = len(whole.tags)
        whole.tags.extend(reading.tags)
        for joined, own in ((whole.spans, reading.spans), (whole.inner_spans, reading.inner_spans)):
            for (start, end, label), probability in own.items():
                joined[Span(start + shift, end + shift, label)] = probability
    return whole


def confidence_of(readings: Sequence[Reading]) -> float:
    """The geometric mean, over a record's sentences, of the probability of the best answer. They need a `top_k`."""
    chances = [reading.alternatives[0][1] * reading.heads_probability for reading in readings if reading.tags]
    return float(math.prod(chance ** (1 / len(chances)) for chance in chances))


def by_pieces(reading: Reading, pieces: Sequence[int], *, has_spans: bool) -> Reading:
    """From a reading of the pieces of words to one of the words. `pieces` gives the one that decides each word."""

    def over_words(span: Span) -> Span:
        return Span(bisect_left(pieces, span.start), bisect_left(pieces, span.end), span.label)

    def word_tags(tags: list[str]) -> list[str]:
        if not has_spans:
            return [tags[piece] for piece in pieces]
        return from_spans((span for span in map(over_words, to_spans(tags)) if span.start < span.end), len(pieces))

    tags, alternatives = word_tags(reading.tags), dict[tuple[str, ...], float]()
    for option, probability in reading.alternatives:  # of several that come to the same, the first is the best
        alternatives.setdefault(tuple(word_tags(option)), probability)
    piece_probability = {piece: value for span, value in reading.spans.items() for piece in range(span.start, span.end)}
    spans = {span: piece_probability[pieces[span.start]] for span in to_units(tags, has_spans=has_spans)}
    inner = {over_words(span): probability for span, probability in reading.inner_spans.items()}
    return replace(
        reading,
        tags=tags,
        spans=spans,
        alternatives=[(list(option), probability) for option, probability in alternatives.items()],
        inner_spans={span: value for span, value in inner.items() if span.start < span.end and span not in spans},
    )


def _mean_labels(readings: Sequence[Reading]) -> dict[str, dict[str, float]]:
    """A record's labels are the mean of its sentences', in which each word has a vote."""
    words = sum(len(reading.tags) for reading in readings)
    means: dict[str, dict[str, float]] = {}
    for reading in readings:
        for name, probabilities in reading.labels.items():
            mean = means.setdefault(name, dict.fromkeys(probabilities, 0.0))
            for label, probability in probabilities.items():
                mean[label] = min(1.0, mean[label] + probability * len(reading.tags) / words)
    return means


def _best_combinations(readings: Sequence[Reading], k: int) -> list[tuple[list[str], float]]:
    """Sentences are independent, so the k best of a record extend the k best of its beginning."""
    log_probs, choices = np.zeros(1), []
    for reading in readings:
        own = np.log([max(probability, math.ulp(0)) for _, probability in reading.alternatives[:k]])
        totals = log_probs[:, None] + own  # (the beginning's alternative, this sentence's)
        best = np.argsort(-totals, axis=None, kind="stable")[:k]
        log_probs = totals.ravel()[best]
        choices.append(np.unravel_index(best, totals.shape))

    def tags_of(rank: int) -> list[str]:
        parts = []
        for reading, (beginnings, own) in zip(reversed(readings), reversed(choices), strict=True):
            parts.append(reading.alternatives[own[rank]][0])
            rank = beginnings[rank]
        return [tag for part in reversed(parts) for tag in part]

    return [(tags_of(rank), math.exp(log_prob)) for rank, log_prob in enumerate(log_probs)]
