"""Probable labelling mistakes: where a model that never saw a sentence is sure that its labels should be others.

A model is also wrong, and as sure, about what it has never met. But models that did train on the sentence learn a
label that is merely new, and resist one that contradicts the rest. So suspects are ranked by

    doubt = log odds of the held-out model + mean log odds of the others,    odds = p(suggested) / p(given)
"""

import math
import statistics
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import NamedTuple

import torch

from seqvat.data.sentence import Sentence
from seqvat.data.spans import Span, from_spans, layered
from seqvat.data.tagset import TagSet
from seqvat.evaluation.matching import CORRECT
from seqvat.evaluation.scoring import Evaluation
from seqvat.models.tagger import Tagger
from seqvat.models.torch_engine import read_in_torch
from seqvat.modules.structures import TagDistribution
from seqvat.modules.structures.reading import read_paths

_LEAST_PROBABILITY = 1e-9
_PROBLEMS = {"spurious": "left out", "missed": "no span"}  # as the file's fault, and not the model's


class Probabilities(NamedTuple):
    """One model's probabilities of what the file says, and of what is suggested."""

    given: float
    suggested: float

    @property
    def log_odds(self) -> float:
        return math.log(max(self.suggested, _LEAST_PROBABILITY) / max(self.given, _LEAST_PROBABILITY))


@dataclass
class Suspect:
    """A place where the file and a held-out model disagree.

    None stands for no span. A sentence label, whose name is `head`, is a span over the whole sentence.
    """

    sentence: Sentence
    problem: str
    given: Span | None
    suggested: Span | None
    head: str | None = None
    held_out: Probabilities = Probabilities(1.0, 1.0)
    others: list[Probabilities] = field(default_factory=list)
    """Those of the models that trained on the sentence."""

    @property
    def span(self) -> Span:
        """The given span, or failing that the suggested one."""
        span = self.given or self.suggested
        assert span is not None
        return span

    @property
    def doubt(self) -> float:
        if not self.others:
            return self.held_out.log_odds
        return self.held_out.log_odds + statistics.fmean(each.log_odds for each in self.others)


class _InLayer(NamedTuple):
    span: float
    """The probability of exactly this span."""
    outside: float
    """The probability that all its words are O."""


@dataclass(frozen=True)
class SentenceMarginals:
    """A model's probabilities of some spans of one sentence, in each of its layers, and of the sentence's labels."""

    layers: list[dict[Span, _InLayer]] = field(default_factory=list)
    labels: dict[str, dict[str, float]] = field(default_factory=dict)

    def of(self, span: Span) -> float:
        """Return the probability that some layer has this span."""
        return min(1.0, sum(layer[span].span for layer in self.layers))

    def nothing_at(self, span: Span) -> float:
        """Return the probability that no span touches these words, in the layer where this one is most probable."""
        likeliest = max(self.layers, key=lambda layer: layer[span].span)
        return likeliest[span].outside


def find_suspects(tagger: Tagger, sentences: Sequence[Sentence]) -> list[Suspect]:
    """List each disagreement between labelled sentences and a model that did not train on them."""
    evaluation = Evaluation(list(sentences), read_in_torch(tagger, sentences), tagger.vocabulary.tags.has_spans)
    suspects = [*_span_suspects(evaluation), *_label_suspects(evaluation)]
    for suspect, probabilities in zip(suspects, _score_suspects(tagger, suspects), strict=True):
        suspect.held_out = probabilities
    return suspects


def add_probabilities_of(tagger: Tagger, suspects: Sequence[Suspect]) -> None:
    """Add to each suspect the probabilities of a model that trained on it."""
    for suspect, probabilities in zip(suspects, _score_suspects(tagger, suspects), strict=True):
        suspect.others.append(probabilities)


def _span_suspects(evaluation: Evaluation) -> Iterator[Suspect]:
    listed: set[tuple[int, Span]] = set()
    for match in sorted(evaluation.matches, key=lambda match: -match.probability):
        spans = {(match.sentence, span) for span in (match.gold, match.predicted) if span}
        if match.kind != CORRECT and listed.isdisjoint(spans):  # a split or a merger is one mistake
            listed |= spans
            problem = _PROBLEMS.get(match.kind, match.kind)
            yield Suspect(evaluation.sentences[match.sentence], problem, match.gold, match.predicted)


def _label_suspects(evaluation: Evaluation) -> Iterator[Suspect]:
    for sentence, reading in zip(evaluation.sentences, evaluation.readings, strict=True):
        for name, label in sentence.labels.items():
            best = reading.best_label(name)
            if best and best != label:
                given = Span(0, len(sentence), label)
                suggested = Span(0, len(sentence), best)
                yield Suspect(sentence, f"wrong {name}", given, suggested, head=name)


def _score_suspects(tagger: Tagger, suspects: Sequence[Suspect]) -> list[Probabilities]:
    """Compute a model's probabilities for each suspect. It reads a sentence once, however many suspects that has."""
    sentences = {id(suspect.sentence): suspect.sentence for suspect in suspects}
    spans: dict[int, set[Span]] = {key: set() for key in sentences}
    for suspect in suspects:
        if suspect.head is None:
            spans[id(suspect.sentence)].update(span for span in (suspect.given, suspect.suggested) if span)
    marginals = span_marginals(tagger, list(sentences.values()), list(spans.values()))
    by_sentence = dict(zip(sentences, marginals, strict=True))
    return [_score_suspect(suspect, by_sentence[id(suspect.sentence)]) for suspect in suspects]


def _score_suspect(suspect: Suspect, marginals: SentenceMarginals) -> Probabilities:
    def probability(span: Span | None) -> float:
        if span is None:
            return marginals.nothing_at(suspect.span)
        if suspect.head:
            return marginals.labels.get(suspect.head, {}).get(span.label, 0.0)
        return marginals.of(span)

    return Probabilities(probability(suspect.given), probability(suspect.suggested))


def span_marginals(
    tagger: Tagger, sentences: Sequence[Sentence], spans: Sequence[Collection[Span]]
) -> list[SentenceMarginals]:
    """Compute the probabilities of these spans of each sentence, and of every value of its sentence labels."""
    marginals = [SentenceMarginals() for _ in sentences]
    for indexes, tags, heads in tagger.predict_with_heads(sentences):
        layers = [(tags, tagger.vocabulary.tags)]
        for name, head in tagger.heads.items():
            if head.marks_spans:
                layers.append((heads[name], head.tagset))
            if head.labels_sentences():
                rows = heads[name].marginals()[:, 0].tolist()
                for index, row in zip(indexes, rows, strict=True):
                    marginals[index].labels[name] = dict(zip(head.tagset.names, row, strict=True))
        batch_spans = [spans[index] for index in indexes]
        for distribution, tagset in layers:
            for index, layer in zip(indexes, _in_layer(distribution, tagset, batch_spans), strict=True):
                marginals[index].layers.append(layer)
    return marginals


def _in_layer(
    distribution: TagDistribution, tagset: TagSet, spans: Sequence[Collection[Span]]
) -> Iterator[dict[Span, _InLayer]]:
    """Yield the probabilities of each sentence's spans in one layer. A type that the model lacks has probability 0.

    p(all O) = p(the first word is O) * Π p(O | O before)
    """
    marginals = distribution.marginals().cpu().numpy()  # (B, T, L)
    known = [[span for span in of_sentence if span.label in tagset.labels] for of_sentence in spans]
    if tagset.has_spans:
        span_probabilities = _span_probabilities(distribution, tagset, known)
    else:
        span_probabilities = [
            {span: float(marginals[row, span.start, tagset.index[span.label]]) for span in of_sentence}
            for row, of_sentence in enumerate(known)
        ]
    all_outside = torch.zeros_like(distribution.mask, dtype=torch.long)  # O is tag 0
    outside_after_outside = distribution.conditionals(all_outside)[..., 0].tolist()  # (B, T)
    for row, of_sentence in enumerate(spans):
        layer = {}
        for span in of_sentence:
            first_is_outside = marginals[row, span.start, 0]
            rest_stay_outside = math.prod(outside_after_outside[row][span.start + 1 : span.end])
            layer[span] = _InLayer(span_probabilities[row].get(span, 0.0), float(first_is_outside * rest_stay_outside))
        yield layer


def _span_probabilities(
    distribution: TagDistribution, tagset: TagSet, spans: Sequence[Sequence[Span]]
) -> list[dict[Span, float]]:
    """Compute each span's probability. Spans that do not overlap share a path, so a few passes do for them all."""
    mask = distribution.mask
    probabilities: list[dict[Span, float]] = [{} for _ in spans]
    for layer_of_each_sentence in zip_longest(*map(layered, spans), fillvalue=()):
        paths = [tagset.encode(from_spans(layer, mask.shape[1])) for layer in layer_of_each_sentence]
        readings = read_paths(distribution, torch.tensor(paths, device=mask.device), tagset)
        for of_sentence, reading in zip(probabilities, readings, strict=True):
            of_sentence.update(reading.spans)
    return probabilities
