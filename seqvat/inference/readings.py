"""What a model makes of a sentence, and of a record of several."""

import math
from bisect import bisect_left
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from seqvat.data.sentence import Sentence
from seqvat.data.spans import Relation, Span, from_spans, to_spans, to_units
from seqvat.data.tagset import TagSet
from seqvat.data.tokenizers import Tokenizer
from seqvat.inference.batches import Array
from seqvat.inference.found_spans import FoundSpans

_BINS = 10


@dataclass(frozen=True)
class Reading:
    """The predicted tags, the probability of each of their spans, and the most probable tag sequences if asked for.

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
    relations: dict[Relation, float] = field(default_factory=dict)
    """Those between `spans`, each with the probability that it and both its spans are right."""
    marginals: NDArray[Any] | None = field(default=None, compare=False, repr=False)
    """(T, L) The probability of each tag of each word. Only the reading of one sentence, as it was cut, has them."""

    def best_label(self, name: str) -> str | None:
        probabilities = self.labels.get(name, {})
        return max(probabilities, key=probabilities.__getitem__, default=None)


def join_readings(readings: Sequence[Reading], top_k: int = 0) -> Reading:
    """Join the readings of a record's sentences into one reading of the record."""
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
        for span, probability in reading.spans.items():
            whole.spans[_shifted(span, shift)] = probability
        for span, probability in reading.inner_spans.items():
            whole.inner_spans[_shifted(span, shift)] = probability
        for (head, tail, label), probability in reading.relations.items():
            whole.relations[Relation(_shifted(head, shift), _shifted(tail, shift), label)] = probability
    return whole


def _shifted(span: Span, shift: int) -> Span:
    return Span(span.start + shift, span.end + shift, span.label)


def with_sure_spans(reading: Reading, spans: Sequence[Span]) -> Reading:
    """Return the reading with `spans` added at probability 1. They must lie on words that it tags O."""

    def tagged(tags: list[str]) -> list[str]:
        return from_spans([*to_spans(tags), *spans], len(tags))

    alternatives = [(tagged(tags), probability) for tags, probability in reading.alternatives]
    found = dict(sorted((reading.spans | dict.fromkeys(spans, 1.0)).items()))
    return replace(reading, tags=tagged(reading.tags), spans=found, alternatives=alternatives)


def with_equal_alternatives_joined(reading: Reading) -> Reading:
    """Add up the alternatives that have the same tags, as those do that differ only in types that were merged."""
    totals: dict[tuple[str, ...], float] = {}
    for tags, probability in reading.alternatives:
        totals[tuple(tags)] = totals.get(tuple(tags), 0.0) + probability
    ranked = sorted(totals.items(), key=lambda entry: -entry[1])
    return replace(reading, alternatives=[(list(tags), min(1.0, probability)) for tags, probability in ranked])


def confidence_of(readings: Sequence[Reading]) -> float:
    """Return the geometric mean, over a record's sentences, of the probability of the best answer.

    The readings must have been made with a `top_k`.
    """
    chances = [reading.alternatives[0][1] * reading.heads_probability for reading in readings if reading.tags]
    return float(math.prod(chance ** (1 / len(chances)) for chance in chances))


def by_pieces(reading: Reading, pieces: Sequence[int], *, has_spans: bool) -> Reading:
    """Turn a reading of the pieces of words into one of the words. `pieces` gives the piece that decides each word."""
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
    """Trim from the edges of spans the punctuation that no training span had there. A rule's span stays as it is."""
    if tokenizer.edge_marks is None or not (reading.spans or reading.alternatives):
        return reading
    if len(sentences) == 1 and not (reading.alternatives or reading.inner_spans):  # the usual case, checked quickly
        words = sentences[0].words
        if all(words[start][:1].isalnum() and words[end - 1][:1].isalnum() for start, end, _ in reading.spans):
            return reading
    all_words: list[str] = []
    ruled: set[Span] = set()
    for sentence in sentences:
        ruled.update(_shifted(span, len(all_words)) for span in sentence.source.ruled or ())
        all_words += sentence.words

    def trimmed(span: Span) -> Span:
        if span in ruled:
            return span
        start, end, label = span
        while start < end and tokenizer.is_stray_mark(all_words[start]):
            start += 1
        while start < end and tokenizer.is_stray_mark(all_words[end - 1]):
            end -= 1
        return Span(start, end, label)

    if not reading.alternatives and all(trimmed(span) == span for span in (*reading.spans, *reading.inner_spans)):
        return reading
    return with_spans_moved(reading, trimmed, len(all_words))


def with_spans_moved(reading: Reading, move: Callable[[Span], Span], length: int) -> Reading:
    """Return a reading of `length` words, in which `move` has placed each span anew. An empty one is dropped."""

    def moved(spans: Mapping[Span, float]) -> dict[Span, float]:
        moved_spans = ((move(span), chance) for span, chance in spans.items())
        return {span: chance for span, chance in moved_spans if span.start < span.end}

    def retagged(tags: list[str]) -> list[str]:
        return from_spans(moved(dict.fromkeys(to_spans(tags), 0.0)), length)

    spans = moved(reading.spans)
    relations = {
        Relation(move(head), move(tail), label): chance for (head, tail, label), chance in reading.relations.items()
    }
    return replace(
        reading,
        tags=from_spans(spans, length),
        spans=spans,
        alternatives=_distinct((retagged(option), chance) for option, chance in reading.alternatives),
        marginals=None,
        inner_spans={span: chance for span, chance in moved(reading.inner_spans).items() if span not in spans},
        relations={each: chance for each, chance in relations.items() if each.head in spans and each.tail in spans},
    )


def _distinct(alternatives: Iterable[tuple[list[str], float]]) -> list[tuple[list[str], float]]:
    """Drop each alternative that has the same tags as an earlier, and so more probable, one."""
    best: dict[tuple[str, ...], float] = {}
    for tags, probability in alternatives:
        best.setdefault(tuple(tags), probability)
    return [(list(tags), probability) for tags, probability in best.items()]


def _mean_labels(readings: Sequence[Reading]) -> dict[str, dict[str, float]]:
    """Return the mean of the sentences' label probabilities, each weighted by its number of words."""
    words = sum(len(reading.tags) for reading in readings)
    means: dict[str, dict[str, float]] = {}
    for reading in readings:
        for name, probabilities in reading.labels.items():
            mean = means.setdefault(name, dict.fromkeys(probabilities, 0.0))
            for label, probability in probabilities.items():
                mean[label] = min(1.0, mean[label] + probability * len(reading.tags) / words)
    return means


def _best_combinations(readings: Sequence[Reading], k: int) -> list[tuple[list[str], float]]:
    """Return the k most probable ways to choose one alternative for each sentence.

    Sentences are independent, so the k best of a record extend the k best of its beginning.
    """
    log_probs, choices = np.zeros(1), []
    for reading in readings:
        endings = np.log([max(probability, math.ulp(0)) for _, probability in reading.alternatives[:k]])
        totals = log_probs[:, None] + endings  # (the beginning's alternative, this sentence's)
        best = np.argsort(-totals, axis=None, kind="stable")[:k]
        log_probs = totals.ravel()[best]
        choices.append(np.unravel_index(best, totals.shape))

    def tags_of(rank: int) -> list[str]:
        parts = []
        for reading, (beginnings, endings) in zip(reversed(readings), reversed(choices), strict=True):
            parts.append(reading.alternatives[endings[rank]][0])
            rank = beginnings[rank]
        return [tag for part in reversed(parts) for tag in part]

    return [(tags_of(rank), math.exp(log_prob)) for rank, log_prob in enumerate(log_probs)]


def readings_of(found: FoundSpans, marginals: Array, lengths: Array, tagset: TagSet) -> list[Reading]:
    """Return a reading for each of the sentences that lie end to end in `found` and in `marginals` (W, L)."""
    ends = lengths.cumsum()
    starts = ends - lengths
    names = [tagset.labels[label] for label in found.labels.tolist()]
    tags = names
    if tagset.has_spans:
        tags = from_spans(zip(found.firsts.tolist(), found.afters.tolist(), names, strict=True), len(marginals))

    sentence = np.searchsorted(ends, found.firsts, side="right")
    firsts, afters = found.firsts - starts[sentence], found.afters - starts[sentence]
    spans = zip(
        map(Span, firsts.tolist(), afters.tolist(), names), found.probabilities.clip(0, 1).tolist(), strict=True
    )
    counts = np.bincount(sentence, minlength=len(lengths)).tolist()
    return [
        Reading(tags[start:end], dict(islice(spans, count)), marginals=marginals[start:end])
        for start, end, count in zip(starts.tolist(), ends.tolist(), counts, strict=True)
    ]


def calibration_bins(probabilities: Sequence[float], correct: Sequence[bool]) -> list[tuple[float, float, int]]:
    """Return the mean probability, the share correct and the count, for each equal-width bin that is not empty."""
    confidence, hits = np.array(probabilities), np.array(correct)
    place = np.minimum((confidence * _BINS).astype(int), _BINS - 1)
    members = (place == number for number in np.unique(place))
    return [(float(confidence[inside].mean()), float(hits[inside].mean()), int(inside.sum())) for inside in members]


def expected_calibration_error(probabilities: Sequence[float], correct: Sequence[bool]) -> float:
    gaps = (count * abs(mean - share) for mean, share, count in calibration_bins(probabilities, correct))
    return sum(gaps) / max(len(correct), 1)
