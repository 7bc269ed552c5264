"""What a model makes of a sentence, and of a record of several."""

import math
from bisect import bisect_left
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from seqvat.data.prediction import SentenceLabel
from seqvat.data.sentence import Sentence
from seqvat.data.spans import Relation, Span, from_spans, to_spans, to_units
from seqvat.data.tagset import TagSet
from seqvat.data.tokenizers import Tokenizer
from seqvat.inference.batches import Array
from seqvat.inference.found_spans import FoundSpans
from seqvat.inference.pairs import Pairing, Pairs

_BINS = 10


PATHS_OF_A_LAYER = 10
"""Inner spans are rare, so the best sequence alone would leave out many that are worth giving."""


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
        for (*ends, label), probability in reading.relations.items():
            head, tail = (Span(start + shift, end + shift, name) for start, end, name in ends)
            whole.relations[Relation(head, tail, label)] = probability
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
    if len(sentences) == 1 and not (reading.alternatives or reading.inner_spans):
        own = sentences[0].words
        if all(own[start][:1].isalnum() and own[end - 1][:1].isalnum() for start, end, _ in reading.spans):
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
    """Mean probability, share correct and count, for each equal-width bin that is not empty."""
    confidence, hits = np.array(probabilities), np.array(correct)
    place = np.minimum((confidence * _BINS).astype(int), _BINS - 1)
    members = (place == number for number in np.unique(place))
    return [(float(confidence[inside].mean()), float(hits[inside].mean()), int(inside.sum())) for inside in members]


def expected_calibration_error(probabilities: Sequence[float], correct: Sequence[bool]) -> float:
    gaps = (count * abs(mean - share) for mean, share, count in calibration_bins(probabilities, correct))
    return sum(gaps) / max(len(correct), 1)


@dataclass(frozen=True)
class HeadOutput:
    """What a head predicts: relations if it has a `pairing`, else inner spans or a sentence label, by its `tagset`."""

    name: str
    tagset: TagSet
    threshold: float = 0.0
    pairing: Pairing | None = None

    def pairs_in(self, readings: Sequence[Reading]) -> Pairs:
        assert self.pairing
        return self.pairing.pairs([[*each.spans] for each in readings], np.array([len(each.tags) for each in readings]))

    def with_relations(self, readings: Sequence[Reading], pairs: Pairs, probabilities: NDArray[Any]) -> list[Reading]:
        """`probabilities` (P, L) are those of the pairs, given their spans."""
        found = [dict(reading.relations) for reading in readings]
        best = probabilities[:, 1:].argmax(1) + 1
        for pair in np.flatnonzero(probabilities[:, 1:].max(1) >= self.threshold):
            row, head, tail = pairs.sentence[pair], pairs.spans[pairs.head[pair]], pairs.spans[pairs.tail[pair]]
            chance = probabilities.item(pair, best[pair]) * readings[row].spans[head] * readings[row].spans[tail]
            if chance >= self.threshold and pairs.allowed[pair, best[pair]]:
                found[row][Relation(head, tail, self.tagset.names[best[pair]])] = chance
        sureness = np.exp(np.bincount(pairs.sentence, np.log(probabilities.max(1)), len(readings))).tolist()
        return [
            replace(reading, relations=own, heads_probability=reading.heads_probability * sure)
            for reading, own, sure in zip(readings, found, sureness, strict=True)
        ]

    def with_label(self, reading: Reading, probabilities: Sequence[float]) -> Reading:
        return replace(
            reading,
            labels={**reading.labels, self.name: dict(zip(self.tagset.names, probabilities, strict=True))},
            heads_probability=reading.heads_probability * max(probabilities),
        )

    def with_layer(self, reading: Reading, layer: Reading) -> Reading:
        """`layer` is this head's own reading, with `PATHS_OF_A_LAYER` alternatives."""
        inner, taken = dict(reading.inner_spans), set[int]()
        for span, probability in sorted(_candidates(layer).items(), key=lambda entry: -entry[1]):
            words = range(span.start, span.end)
            if probability >= self.threshold and taken.isdisjoint(words) and _lies_below(span, reading):
                taken.update(words)
                inner[span] = max(probability, inner.get(span, 0.0))
        return replace(
            reading, inner_spans=inner, heads_probability=reading.heads_probability * layer.alternatives[0][1]
        )

    def describe_label(self, reading: Reading, *, top_k: int, min_probability: float) -> SentenceLabel:
        """A `label` of None means "none of these"."""
        probabilities: Mapping[str, float] = reading.labels.get(self.name, {})  # an empty text has none
        ranking = sorted(probabilities.items(), key=lambda entry: -entry[1])
        label, probability = ranking[0] if ranking else (None, 0.0)
        answer: SentenceLabel = {
            "label": label if probability >= max(self.threshold, min_probability) else None,
            "probability": probability,
        }
        if top_k:
            answer["ranking"] = [{"label": label, "probability": chance} for label, chance in ranking[:top_k]]
        return answer


def _candidates(layer: Reading) -> dict[Span, float]:
    """The best sequence's spans with their exact probabilities, and any others with their share of the alternatives."""
    total = sum(probability for _, probability in layer.alternatives)
    shares: dict[Span, float] = {}
    for tags, probability in layer.alternatives[1:] if total else ():
        for span in to_spans(tags):
            shares[span] = shares.get(span, 0.0) + probability / total
    return shares | layer.spans


def _lies_below(span: Span, reading: Reading) -> bool:
    """The layers are predicted apart. As in the data, an inner span must overlap an outer one that is no shorter."""
    touched = (outer for outer in reading.spans if outer.start < span.end and span.start < outer.end)
    return span not in reading.spans and any(outer.end - outer.start >= span.end - span.start for outer in touched)
