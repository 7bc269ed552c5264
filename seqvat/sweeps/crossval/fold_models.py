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
from seqvat.evaluation.suspects import Suspect, add_probabilities_of, find_suspects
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
    """If it is set, it replaces each model's weight of label consistency."""
    temperatures: dict[str, float] = field(default_factory=dict)
    """By the name of the head. That of the tags has no name."""

    def calibrated(self) -> "FoldModels":
        """Return these models with the temperatures that suit the held-out predictions of all the folds together."""
        uncalibrated = replace(self, temperatures={})
        held_out = ((model.tagger, self._sentences(fold, model)) for fold, model in uncalibrated._models())
        tagger = Archive.load(self.runs[0], device=self.device).tagger  # it only receives the temperatures
        calibrate(tagger, held_out)
        return replace(self, temperatures={name: float(buffer) for name, buffer in _temperatures(tagger).items()})

    def made_consistent(self) -> "FoldModels":
        """Return these models with the weight of label consistency that scores best on the held-out records.

        That choice has seen the records, so it must not reach a reported score.
        """
        if not any(consistency_matters(model.tagger, self._sentences(fold, model)) for fold, model in self._models()):
            return self
        metric = main_metric(has_spans=self.plan.has_spans)
        options = [replace(self, consistency=weight) for weight in CONSISTENCY_WEIGHTS]
        best = max(options, key=lambda option: option.read().metrics()[metric])
        return best.calibrated()

    def apply_settings(self, tagger: Tagger) -> None:
        """Give a tagger these temperatures and this weight of label consistency."""
        if self.consistency is not None:
            tagger.consistency = self.consistency
        for name, buffer in _temperatures(tagger).items():
            buffer.fill_(self.temperatures.get(name, 1.0))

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
            self.apply_settings(model.tagger)
            yield fold, model

    def _sentences(self, fold: int, model: Archive) -> list[Sentence]:
        """Cut a fold's records into the words and sentences that the model would have trained on."""
        records = (recut(record, model.tokenizer, has_spans=self.plan.has_spans) for record in self.plan.held_out(fold))
        return list(model.segmenter.cut(record for record in records if record))


def _temperatures(tagger: Tagger) -> dict[str, Tensor]:
    """Return the buffer of each temperature by the name of its head, which is empty for the tags."""
    return {"": tagger.temperature} | {name: head.temperature for name, head in tagger.heads.items()}
