"""What a model makes of a sentence, and of a record of several."""

import math
from bisect import bisect_left
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from seqvat.data.schemes import Span, from_spans, to_spans, to_units
from seqvat.data.sentence import Sentence
from seqvat.data.tokenizers import Tokenizer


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


def with_sure_spans(reading: Reading, spans: Sequence[Span]) -> Reading:
    """They lie on words that the reading and its alternatives tag O."""

    def tagged(tags: list[str]) -> list[str]:
        return from_spans([*to_spans(tags), *spans], len(tags))

    alternatives = [(tagged(tags), probability) for tags, probability in reading.alternatives]
    found = dict(sorted((reading.spans | dict.fromkeys(spans, 1.0)).items()))
    return replace(reading, tags=tagged(reading.tags), spans=found, alternatives=alternatives)


def confidence_of(readings: Sequence[Reading]) -> float:
    """The geometric mean, over a record's sentences, of the probability of the best answer. They need a `top_k`."""
    chances = [reading.alternatives[0][1] * reading.heads_probability for reading in readings if reading.tags]
    return float(math.prod(chance ** (1 / len(chances)) for chance in chances))


def by_pieces(reading: Reading, pieces: Sequence[int], *, has_spans: bool) -> Reading:
    """From a reading of the pieces of words to one of the words. `pieces` gives the one that decides each word."""
    if has_spans:
        return with_spans_moved(
            reading,
            lambda span: Span(bisect_left(pieces, span.start), bisect_left(pieces, span.end), span.label),
            len(pieces),
        )
    tags, chances = [reading.tags[piece] for piece in pieces], list(reading.spans.values())
    return replace(
        reading,
        tags=tags,
        spans=dict(zip(to_units(tags, has_spans=False), (chances[piece] for piece in pieces), strict=True)),
        alternatives=_distinct(
            ([option[piece] for piece in pieces], chance) for option, chance in reading.alternatives
        ),
    )


def without_stray_marks(reading: Reading, sentences: Sequence[Sentence], tokenizer: Tokenizer) -> Reading:
    """A model may take a mark that it hardly knows for part of a name. A rule's span stays as it is."""
    if tokenizer.edge_marks is None or not (reading.spans or reading.alternatives):
        return reading
    words, ruled = list[str](), set[Span]()
    for sentence in sentences:
        ruled.update(
            Span(start + len(words), end + len(words), label) for start, end, label in sentence.source.ruled or ()
        )
        words += sentence.words

    def trimmed(span: Span) -> Span:
        start, end, label = span
        while start < end and tokenizer.is_stray_mark(words[start]):
            start += 1
        while start < end and tokenizer.is_stray_mark(words[end - 1]):
            end -= 1
        return span if span in ruled else Span(start, end, label)

    if not reading.alternatives and all(trimmed(span) == span for span in (*reading.spans, *reading.inner_spans)):
        return reading
    return with_spans_moved(reading, trimmed, len(words))


def with_spans_moved(reading: Reading, move: Callable[[Span], Span], length: int) -> Reading:
    """Over `length` words. A span that comes out empty is dropped."""

    def moved(spans: Mapping[Span, float]) -> dict[Span, float]:
        return {new: chance for span, chance in spans.items() if (new := move(span)).start < new.end}

    def retagged(tags: list[str]) -> list[str]:
        return from_spans(moved(dict.fromkeys(to_spans(tags), 0.0)), length)

    spans = moved(reading.spans)
    return replace(
        reading,
        tags=from_spans(spans, length),
        spans=spans,
        alternatives=_distinct((retagged(option), chance) for option, chance in reading.alternatives),
        inner_spans={span: chance for span, chance in moved(reading.inner_spans).items() if span not in spans},
    )


def _distinct(alternatives: Iterable[tuple[list[str], float]]) -> list[tuple[list[str], float]]:
    """Of several that have come to the same, the first is the best."""
    best: dict[tuple[str, ...], float] = {}
    for tags, probability in alternatives:
        best.setdefault(tuple(tags), probability)
    return [(list(tags), probability) for tags, probability in best.items()]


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
