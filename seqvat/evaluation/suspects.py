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
from seqvat.evaluation.scoring import Evaluation
from seqvat.models.tagger import Tagger
from seqvat.models.torch_engine import read_in_torch
from seqvat.modules.structures import TagDistribution
from seqvat.modules.structures.reading import read_paths

_LEAST_PROBABILITY = 1e-9
_PROBLEMS = {"spurious": "left out", "missed": "no span"}  # as the file's fault, and not the model's


class Opinion(NamedTuple):
    """One model's probabilities of what the file says, and of what is suggested."""

    given: float
    suggested: float

    @property
    def log_odds(self) -> float:
        return math.log(max(self.suggested, _LEAST_PROBABILITY) / max(self.given, _LEAST_PROBABILITY))


@dataclass
class Suspect:
    """None stands for no span. A sentence label, whose name is `head`, is a span over the whole sentence."""

    sentence: Sentence
    problem: str
    given: Span | None
    suggested: Span | None
    head: str | None = None
    held_out: Opinion = Opinion(1.0, 1.0)
    others: list[Opinion] = field(default_factory=list)

    @property
    def span(self) -> Span:
        return next(filter(None, (self.given, self.suggested)))

    @property
    def doubt(self) -> float:
        return self.held_out.log_odds + statistics.fmean([each.log_odds for each in self.others] or [0.0])


class _InLayer(NamedTuple):
    span: float
    """The probability of exactly this span."""
    outside: float
    """That all its words are O."""


@dataclass(frozen=True)
class Beliefs:
    """About one sentence. A model of nested spans has several layers, and any other one."""

    layers: list[dict[Span, _InLayer]] = field(default_factory=list)
    labels: dict[str, dict[str, float]] = field(default_factory=dict)

    def of(self, span: Span) -> float:
        return min(1.0, sum(layer[span].span for layer in self.layers))

    def nothing_at(self, span: Span) -> float:
        """That no span touches these words, in the layer where this one would most probably be."""
        return max((layer[span] for layer in self.layers), key=lambda belief: belief.span).outside


def find_suspects(tagger: Tagger, sentences: Sequence[Sentence]) -> list[Suspect]:
    """Each disagreement between labelled sentences and a model that did not train on them."""
    evaluation = Evaluation(list(sentences), read_in_torch(tagger, sentences), tagger.vocabulary.tags.has_spans)
    suspects = [*_span_suspects(evaluation), *_label_suspects(evaluation)]
    for suspect, opinion in zip(suspects, _opinions(tagger, suspects), strict=True):
        suspect.held_out = opinion
    return suspects


def consult(tagger: Tagger, suspects: Sequence[Suspect]) -> None:
    """Add the opinion of a model that trained on them."""
    for suspect, opinion in zip(suspects, _opinions(tagger, suspects), strict=True):
        suspect.others.append(opinion)


def _span_suspects(evaluation: Evaluation) -> Iterator[Suspect]:
    listed: set[tuple[int, Span]] = set()
    for match in sorted(evaluation.matches, key=lambda match: -match.probability):
        spans = {(match.sentence, span) for span in (match.gold, match.predicted) if span}
        if match.kind != "correct" and listed.isdisjoint(spans):  # a split or a merger is one mistake
            listed |= spans
            problem = _PROBLEMS.get(match.kind, match.kind)
            yield Suspect(evaluation.sentences[match.sentence], problem, match.gold, match.predicted)


def _label_suspects(evaluation: Evaluation) -> Iterator[Suspect]:
    for sentence, reading in zip(evaluation.sentences, evaluation.readings, strict=True):
        for name, label in sentence.labels.items():
            if (best := reading.best_label(name)) and best != label:
                given, suggested = (Span(0, len(sentence), each) for each in (label, best))
                yield Suspect(sentence, f"wrong {name}", given, suggested, head=name)


def _opinions(tagger: Tagger, suspects: Sequence[Suspect]) -> list[Opinion]:
    sentences = {id(suspect.sentence): suspect.sentence for suspect in suspects}
    spans: dict[int, set[Span]] = {key: set() for key in sentences}
    for suspect in suspects:
        if suspect.head is None:
            spans[id(suspect.sentence)].update(filter(None, (suspect.given, suspect.suggested)))
    beliefs = dict(zip(sentences, ask(tagger, list(sentences.values()), list(spans.values())), strict=True))
    return [_opinion(suspect, beliefs[id(suspect.sentence)]) for suspect in suspects]


def _opinion(suspect: Suspect, beliefs: Beliefs) -> Opinion:
    def probability(span: Span | None) -> float:
        if span is None:
            return beliefs.nothing_at(suspect.span)
        return beliefs.labels.get(suspect.head, {}).get(span.label, 0.0) if suspect.head else beliefs.of(span)

    return Opinion(probability(suspect.given), probability(suspect.suggested))


def ask(tagger: Tagger, sentences: Sequence[Sentence], spans: Sequence[Collection[Span]]) -> list[Beliefs]:
    """What the model makes of these spans of each sentence, and of every value of its sentence labels."""
    beliefs = [Beliefs() for _ in sentences]
    for places, tags, heads in tagger.predict_with_heads(sentences):
        layers = [(tags, tagger.vocabulary.tags)]
        for name, head in tagger.heads.items():
            if head.marks_spans:
                layers.append((heads[name], head.tagset))
            if not head.labels_sentences():
                continue
            for place, row in zip(places, heads[name].marginals()[:, 0].tolist(), strict=True):
                beliefs[place].labels[name] = dict(zip(head.tagset.names, row, strict=True))
        for distribution, tagset in layers:
            found = _in_layer(distribution, tagset, [spans[place] for place in places])
            for place, layer in zip(places, found, strict=True):
                beliefs[place].layers.append(layer)
    return beliefs


def _in_layer(
    distribution: TagDistribution, tagset: TagSet, spans: Sequence[Collection[Span]]
) -> Iterator[dict[Span, _InLayer]]:
    """p(all O) = p(the first word is O) * Π p(O | O before). A type that the model lacks has probability 0."""
    marginals = distribution.marginals().cpu().numpy()  # (B, T, L)
    known = [[span for span in own if span.label in tagset.labels] for own in spans]
    if tagset.has_spans:
        inside = _span_probabilities(distribution, tagset, known)
    else:
        inside = [
            {span: float(marginals[row, span.start, tagset.index[span.label]]) for span in own}
            for row, own in enumerate(known)
        ]
    stays = distribution.conditionals(torch.zeros_like(distribution.mask, dtype=torch.long))[..., 0].tolist()
    for row, own in enumerate(spans):
        outside = (marginals[row, start, 0] * math.prod(stays[row][start + 1 : end]) for start, end, _ in own)
        yield {span: _InLayer(inside[row].get(span, 0.0), float(p)) for span, p in zip(own, outside, strict=True)}


def _span_probabilities(
    distribution: TagDistribution, tagset: TagSet, spans: Sequence[Sequence[Span]]
) -> list[dict[Span, float]]:
    """Spans that do not overlap share a path, so a few passes answer for them all."""
    mask = distribution.mask
    found: list[dict[Span, float]] = [{} for _ in spans]
    for apart in zip_longest(*map(layered, spans), fillvalue=()):
        paths = [tagset.encode(from_spans(own, mask.shape[1])) for own in apart]
        for own, reading in zip(
            found, read_paths(distribution, torch.tensor(paths, device=mask.device), tagset), strict=True
        ):
            own |= reading.spans
    return found
