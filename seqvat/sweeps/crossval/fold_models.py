"""Each record as it is read by the one model of a cross-validation that never saw it."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path

from torch import Tensor

from seqvat.data.retokenizing import recut
from seqvat.data.seen_texts import overlap_caution
from seqvat.data.sentence import Sentence
from seqvat.evaluation.metrics import main_metric
from seqvat.evaluation.scoring import Evaluation
from seqvat.evaluation.suspects import Suspect, consult, find_suspects
from seqvat.inference.predictor import BasePredictor
from seqvat.inference.readings import Reading
from seqvat.models.archive import Archive
from seqvat.models.tagger import Tagger
from seqvat.sweeps.crossval.plan import Plan
from seqvat.training.tuning import CONSISTENCY_WEIGHTS, calibrate, consistency_matters

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class FoldModels:
    """The finished run of each fold. Models may be large, so each is loaded when it is needed and then let go."""

    plan: Plan
    runs: Sequence[Path]
    device: str
    consistency: float | None = None
    """In place of each model's own weight of label consistency."""
    temperatures: dict[str, float] = field(default_factory=dict)
    """By the name of the head. That of the tags has no name."""

    def calibrated(self) -> "FoldModels":
        """With the temperatures that suit the held-out predictions of all the folds together."""
        tagger, judges = Archive.load(self.runs[0], device=self.device).tagger, replace(self, temperatures={})._models()
        calibrate(tagger, ((model.tagger, self._sentences(fold, model)) for fold, model in judges))
        return replace(self, temperatures={name: float(buffer) for name, buffer in _temperatures(tagger)})

    def made_consistent(self) -> "FoldModels":
        """With the weight of label consistency that scores best. Chosen so, it must not reach a reported score."""
        if not any(consistency_matters(model.tagger, self._sentences(fold, model)) for fold, model in self._models()):
            return self
        options = (replace(self, consistency=weight) for weight in CONSISTENCY_WEIGHTS)
        metric = main_metric(has_spans=self.plan.has_spans)
        return max(options, key=lambda option: option.read().metrics()[metric]).calibrated()

    def lend_settings(self, tagger: Tagger) -> None:
        if self.consistency is not None:
            tagger.consistency = self.consistency
        for name, buffer in _temperatures(tagger):
            buffer.fill_(self.temperatures.get(name, 1.0))

    def read(self) -> Evaluation:
        """The records, in the order of the file."""
        results: dict[int, Iterator[tuple[Sentence, Reading, Sentence]]] = {}
        for fold, model in self._models():
            own = Evaluation.of(BasePredictor(model.description, model.read), self.plan.held_out(fold))
            results[fold] = zip(own.sentences, own.readings, own.on_new_text.sentences, strict=True)
            if caution := overlap_caution(self._sentences(fold, model), model.split):
                logger.warning("Fold %d: %s", fold, caution)
        records, readings, new_text = zip(*(next(results[fold]) for fold in self.plan.fold_of_records), strict=True)
        return Evaluation(list(records), list(readings), self.plan.has_spans, list(new_text))

    def suspects(self) -> list[Suspect]:
        """The most doubtful first."""
        found = {fold: find_suspects(model.tagger, self._sentences(fold, model)) for fold, model in self._models()}
        for fold, model in self._models():
            consult(model.tagger, [suspect for other, own in found.items() if other != fold for suspect in own])
        return sorted(chain.from_iterable(found.values()), key=lambda suspect: -suspect.doubt)

    def _models(self) -> Iterator[tuple[int, Archive]]:
        for fold, run in zip(self.plan.folds, self.runs, strict=True):
            model = Archive.load(run, device=self.device)
            self.lend_settings(model.tagger)
            yield fold, model

    def _sentences(self, fold: int, model: Archive) -> list[Sentence]:
        """The fold as the model would have trained on it."""
        records = (recut(record, model.tokenizer, has_spans=self.plan.has_spans) for record in self.plan.held_out(fold))
        return list(model.segmenter.cut(filter(None, records)))


def _temperatures(tagger: Tagger) -> list[tuple[str, Tensor]]:
    heads = [(name, head.temperature) for name, head in tagger.heads.items()]
    return [("", tagger.temperature), *heads]
