"""Probable labelling mistakes: where a model that never saw a sentence is sure that its labels should be others.

A model is also wrong, and as sure, about what it has never met. But models that did train on the sentence learn a
label that is merely new, and resist one that contradicts the rest. So suspects are ranked by

    doubt = log odds of the held-out model + mean log odds of the others,    odds = p(suggested) / p(given)
"""

import math
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from seqvat.data.schemes import Span
from seqvat.data.sentence import Sentence
from seqvat.evaluation.beliefs import Beliefs, ask
from seqvat.evaluation.scoring import Evaluation
from seqvat.models.tagger import Tagger
from seqvat.models.torch_reading import read_in_torch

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
