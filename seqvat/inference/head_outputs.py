"""How each kind of head turns its scores into predictions. Every engine uses these, so all engines agree."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, Protocol

import numpy as np

from seqvat.data.prediction import SentenceLabel
from seqvat.data.spans import Relation, Span, to_spans
from seqvat.data.tagset import TagSet
from seqvat.inference.batches import Array
from seqvat.inference.pairs import Pairing, Pairs
from seqvat.inference.readings import Reading

_PATHS_OF_A_LAYER = 10  # inner spans are rare, so the best sequence alone would leave out many that are worth giving


class HeadScores(Protocol):
    """What an engine computed for one head on B sentences. A head asks only the question that suits its kind."""

    def label_probabilities(self) -> Array:
        """(B, L) The probability of each label of each sentence."""

    def readings(self, top_k: int, span_threshold: float | None = None, sure: float = math.inf) -> list[Reading]:
        """Return the head's own tags for each sentence, with `top_k` alternatives.

        A sentence whose best tags are more probable than `sure` needs no others.
        """

    def pair_probabilities(self, pairs: Pairs) -> Array:
        """(P, L) The probability of each relation between each pair of spans. Column 0 is for no relation."""


@dataclass(frozen=True)
class HeadOutput(ABC):
    """What one head predicts. It gives no answer whose probability is below `threshold`."""

    name: str
    tagset: TagSet
    threshold: float

    @abstractmethod
    def add_to(self, readings: Sequence[Reading], scores: HeadScores) -> list[Reading]:
        """Return the readings of some sentences with this head's predictions in them."""

    def to_json(self) -> dict[str, Any]:
        return {"name": self.name, "tags": asdict(self.tagset), "threshold": self.threshold}

    def remembered(self) -> dict[str, list[str]]:
        """Return the entries of a vocabulary's memory from which the head takes its names."""
        return {f"labels of {self.name}": list(self.tagset.labels)}

    @staticmethod
    def from_json(stored: Mapping[str, Any]) -> "HeadOutput":
        pairing = Pairing(**stored["pairing"]) if "pairing" in stored else None
        kind = SeparateLayerOutput if stored.get("is_separate") else LayerOutput
        return head_output(stored["name"], TagSet(**stored["tags"]), stored["threshold"], pairing, kind)


def head_output(
    name: str, tagset: TagSet, threshold: float, pairing: Pairing | None, kind_of_layer: type["LayerOutput"]
) -> HeadOutput:
    """Return the output of a head, whose kind follows from its tags and from whether it pairs spans."""
    if pairing:
        return RelationOutput(name, tagset, threshold, pairing)
    if tagset.has_spans:
        return kind_of_layer(name, tagset, threshold)
    return LabelOutput(name, tagset, threshold)


class LabelOutput(HeadOutput):
    """One label for a whole sentence, such as its intent."""

    def add_to(self, readings: Sequence[Reading], scores: HeadScores) -> list[Reading]:
        labelled = []
        for reading, probabilities in zip(readings, scores.label_probabilities().tolist(), strict=True):
            labels = {**reading.labels, self.name: dict(zip(self.tagset.names, probabilities, strict=True))}
            heads_probability = reading.heads_probability * max(probabilities)
            labelled.append(replace(reading, labels=labels, heads_probability=heads_probability))
        return labelled

    def describe(self, reading: Reading, *, top_k: int, min_probability: float) -> SentenceLabel:
        """Return this head's entry in a prediction. Its `label` is None if no label is probable enough."""
        probabilities = reading.labels.get(self.name, {})  # an empty text has none
        ranking = sorted(probabilities.items(), key=lambda entry: -entry[1])
        label, probability = ranking[0] if ranking else (None, 0.0)
        if probability < max(self.threshold, min_probability):
            label = None
        answer: SentenceLabel = {"label": label, "probability": probability}
        if top_k:
            answer["ranking"] = [{"label": name, "probability": chance} for name, chance in ranking[:top_k]]
        return answer


class LayerOutput(HeadOutput):
    """A further layer of spans, which lie inside or across those of the outer layer."""

    def add_to(self, readings: Sequence[Reading], scores: HeadScores) -> list[Reading]:
        # If all the other sequences together stay below the threshold, none of their spans can reach it.
        layers = scores.readings(_PATHS_OF_A_LAYER, sure=1 - self.threshold)
        return list(map(self.with_layer, readings, layers))

    def with_layer(self, reading: Reading, layer: Reading) -> Reading:
        """Return `reading` with the probable spans of `layer`, which is this head's reading of the same sentence."""
        inner_spans = dict(reading.inner_spans)
        taken_words: set[int] = set()
        for span, probability in sorted(_candidates(layer).items(), key=lambda entry: -entry[1]):
            words = range(span.start, span.end)
            if probability >= self.threshold and taken_words.isdisjoint(words) and _has_outer_span(span, reading):
                taken_words.update(words)
                inner_spans[span] = max(probability, inner_spans.get(span, 0.0))
        _, best_probability = layer.alternatives[0]
        return replace(reading, inner_spans=inner_spans, heads_probability=reading.heads_probability * best_probability)


class SeparateLayerOutput(LayerOutput):
    """A further layer of spans, of types that the outer layer does not have. They may lie anywhere."""

    def add_to(self, readings: Sequence[Reading], scores: HeadScores) -> list[Reading]:
        return list(map(self.with_layer, readings, scores.readings(1, self.threshold)))

    def with_layer(self, reading: Reading, layer: Reading) -> Reading:
        _, best_probability = layer.alternatives[0]
        inner_spans = reading.inner_spans | layer.spans
        return replace(reading, inner_spans=inner_spans, heads_probability=reading.heads_probability * best_probability)

    def to_json(self) -> dict[str, Any]:
        return super().to_json() | {"is_separate": True}


@dataclass(frozen=True)
class RelationOutput(HeadOutput):
    """Relations between the predicted spans of a sentence."""

    pairing: Pairing

    def add_to(self, readings: Sequence[Reading], scores: HeadScores) -> list[Reading]:
        lengths = np.array([len(reading.tags) for reading in readings])
        pairs = self.pairing.pairs([list(reading.spans) for reading in readings], lengths)
        probabilities = scores.pair_probabilities(pairs)

        relations = [dict(reading.relations) for reading in readings]
        best = probabilities[:, 1:].argmax(1) + 1
        for pair in np.flatnonzero(probabilities[:, 1:].max(1) >= self.threshold):
            sentence = pairs.sentence[pair]
            head, tail = pairs.spans[pairs.head[pair]], pairs.spans[pairs.tail[pair]]
            spans = readings[sentence].spans
            probability = probabilities.item(pair, best[pair]) * spans[head] * spans[tail]
            if probability >= self.threshold and pairs.allowed[pair, best[pair]]:
                relations[sentence][Relation(head, tail, self.tagset.names[best[pair]])] = probability

        # For each sentence, the probability that the best answer for every one of its pairs is right.
        all_right = np.exp(np.bincount(pairs.sentence, np.log(probabilities.max(1)), len(readings))).tolist()
        return [
            replace(reading, relations=found, heads_probability=reading.heads_probability * probability)
            for reading, found, probability in zip(readings, relations, all_right, strict=True)
        ]

    def to_json(self) -> dict[str, Any]:
        return super().to_json() | {"pairing": asdict(self.pairing)}

    def remembered(self) -> dict[str, list[str]]:
        return super().remembered() | {
            f"signatures of {self.name}": list(map("\t".join, self.pairing.signatures)),
            f"types of {self.name}": self.pairing.type_rows,
        }


def _candidates(layer: Reading) -> dict[Span, float]:
    """Return the spans of any alternative. The best one's have exact probabilities, and others their share of all."""
    total = sum(probability for _, probability in layer.alternatives)
    if not total:
        return layer.spans
    shares: dict[Span, float] = {}
    for tags, probability in layer.alternatives[1:]:
        for span in to_spans(tags):
            shares[span] = shares.get(span, 0.0) + probability / total
    return shares | layer.spans


def _has_outer_span(span: Span, reading: Reading) -> bool:
    """Return whether another span of the outer layer overlaps this one and is no shorter, as is so in the data."""
    if span in reading.spans:
        return False
    overlapping = (outer for outer in reading.spans if outer.start < span.end and span.start < outer.end)
    return any(outer.end - outer.start >= span.end - span.start for outer in overlapping)
