"""Each record as it is read by the one model of a cross-validation that never saw it."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from torch import Tensor

from seqvat.data.retokenizing import recut
from seqvat.data.seen_texts import overlap_caution
from seqvat.data.sentence import Sentence
from seqvat.evaluation.metrics import main_metric
from seqvat.evaluation.scoring import Evaluation
from seqvat.evaluation.suspects import Suspect, add_probabilities_of, find_suspects
from seqvat.inference.predictor import BasePredictor
from seqvat.inference.readings import Reading
from seqvat.models.archive import Archive
from seqvat.models.tagger import Tagger
from seqvat.sweeps.crossval.plan import Plan
from seqvat.training.tuning import CONSISTENCY_WEIGHTS, Judge, calibrate, consistency_matters

logger = logging.getLogger(__name__)


class _Calibration(NamedTuple):
    temperatures: dict[str, float]
    """By the name of the head. That of the tags has no name."""
    span_threshold: float | None


@dataclass(frozen=True)
class FoldModels:
    """The finished run of each fold. Models may be large, so each is loaded when it is needed and then let go."""

    plan: Plan
    runs: Sequence[Path]
    device: str
    consistency: float | None = None
    """If it is set, it replaces each model's weight of label consistency."""
    calibrations: Mapping[int, _Calibration] = field(default_factory=dict)
    """That of each fold's model. A model that has none is uncalibrated."""

    def calibrated(self) -> "FoldModels":
        """Return these models, each calibrated on the held-out predictions of the other folds.

        A temperature changes which spans are predicted, so a fold's own records must not help to choose it.
        """
        calibrations = {}
        for fold in self.plan.folds:
            tagger = Archive.load(self.runs[0], device=self.device).tagger  # it only receives the calibration
            calibrate(tagger, self._judges(leaving_out=fold))
            temperatures = {name: float(buffer) for name, buffer in _temperatures(tagger).items()}
            calibrations[fold] = _Calibration(temperatures, tagger.span_threshold)
        return replace(self, calibrations=calibrations)

    def made_consistent(self) -> "FoldModels":
        """Return these models with the weight of label consistency that scores best on the held-out records.

        That choice has seen the records, so it must not reach a reported score.
        """
        if not any(consistency_matters(model.tagger, self._sentences(fold, model)) for fold, model in self._models()):
            return self
        metric = main_metric(has_spans=self.plan.has_spans)
        options = [replace(self, consistency=weight) for weight in CONSISTENCY_WEIGHTS]
        return max(options, key=lambda option: option.read().metrics()[metric])

    def tune(self, tagger: Tagger) -> None:
        """Give another tagger this weight of label consistency, and calibrate it on all the folds."""
        if self.consistency is not None:
            tagger.consistency = self.consistency
        calibrate(tagger, self._judges())

    def read(self) -> Evaluation:
        """Tag each record with the model that never saw it, and return them in the order of the file."""
        by_fold: dict[int, Iterator[tuple[Sentence, Reading, Sentence]]] = {}
        for fold, model in self._models():
            evaluation = Evaluation.of(BasePredictor(model.description, model.read), self.plan.held_out(fold))
            by_fold[fold] = zip(
                evaluation.sentences, evaluation.readings, evaluation.on_new_text.sentences, strict=True
            )
            caution = overlap_caution(self._sentences(fold, model), model.split)
            if caution:
                logger.warning("Fold %d: %s", fold, caution)
        in_order = [next(by_fold[fold]) for fold in self.plan.fold_of_records]
        records, readings, new_text = zip(*in_order, strict=True)
        return Evaluation(list(records), list(readings), self.plan.has_spans, list(new_text))

    def suspects(self) -> list[Suspect]:
        """List the probable labelling mistakes, the most doubtful first."""
        by_fold = {fold: find_suspects(model.tagger, self._sentences(fold, model)) for fold, model in self._models()}
        for fold, model in self._models():
            trained_on = [suspect for other in by_fold if other != fold for suspect in by_fold[other]]
            add_probabilities_of(model.tagger, trained_on)
        return sorted(chain.from_iterable(by_fold.values()), key=lambda suspect: -suspect.doubt)

    def _models(self) -> Iterator[tuple[int, Archive]]:
        for fold, run in zip(self.plan.folds, self.runs, strict=True):
            model = Archive.load(run, device=self.device)
            if self.consistency is not None:
                model.tagger.consistency = self.consistency
            if fold in self.calibrations:
                temperatures, model.tagger.span_threshold = self.calibrations[fold]
                for name, buffer in _temperatures(model.tagger).items():
                    buffer.fill_(temperatures.get(name, 1.0))
            yield fold, model

    def _judges(self, leaving_out: int | None = None) -> Iterator[Judge]:
        """Yield each fold's model, uncalibrated, with the sentences that it never saw."""
        for fold, model in replace(self, calibrations={})._models():
            if fold != leaving_out:
                yield model.tagger, self._sentences(fold, model)

    def _sentences(self, fold: int, model: Archive) -> list[Sentence]:
        """Cut a fold's records into the words and sentences that the model would have trained on."""
        records = (recut(record, model.tokenizer, has_spans=self.plan.has_spans) for record in self.plan.held_out(fold))
        return list(model.segmenter.cut(record for record in records if record))


def _temperatures(tagger: Tagger) -> dict[str, Tensor]:
    """Return the buffer of each temperature by the name of its head, which is empty for the tags."""
    return {"": tagger.temperature} | {name: head.temperature for name, head in tagger.heads.items()}
