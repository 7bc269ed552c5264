"""The runs of a cross-validation."""

import math
import statistics
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from seqvat.common.config import Config, apply_overrides
from seqvat.common.errors import ConfigError, DataError
from seqvat.common.upgrade import upgrade
from seqvat.data.sentence import Sentence
from seqvat.evaluation.metrics import Metrics
from seqvat.sweeps.plan import Method, Sweep
from seqvat.sweeps.results import SweepFolder
from seqvat.training.corpus import Corpus, read_training_files
from seqvat.training.dev_split import assign_folds
from seqvat.training.experiment import Experiment

TITLE = "Cross-validation"
_CURVE_DIVISORS = (4, 2)  # a quarter and a half of the labels, beside all


@dataclass(frozen=True)
class Plan:
    """A config and its labelled records, from which the folds and their runs follow."""

    config: Config
    experiment: Experiment
    records: list[Sentence]
    has_spans: bool

    @classmethod
    def read(cls, config: Config, folder: Path) -> "Plan":
        """Read the labelled data of a cross-validation in `folder`, which is new or goes on."""
        config, version = SweepFolder.config_to_run(folder, apply_overrides(config, {"sampling.fold": None}))
        experiment = Experiment.from_config(upgrade(config, version))
        if not experiment.train_data_path:
            raise ConfigError(
                "is required: weak labels are never scored, so folds need gold ones", key="train_data_path"
            )
        data, layout = read_training_files(experiment)
        experiment = experiment.with_separate_heads(layout.heads)
        return cls(config, experiment, data.sentences, data.has_spans)

    def check_data(self) -> None:
        """Read it all as a run would, so that an error or a warning comes at once and not in each run's log."""
        sampling = replace(self.experiment.sampling, hold_out="nothing")
        Corpus.read(replace(self.experiment, sampling=sampling))

    @property
    def folds(self) -> range:
        return range(1, self.experiment.sampling.folds + 1)

    @cached_property
    def fold_of_records(self) -> list[int]:
        return assign_folds(self.records, len(self.folds), self.experiment.sampling.seed)

    def held_out(self, fold: int) -> list[Sentence]:
        """List the records of one fold."""
        assigned = zip(self.records, self.fold_of_records, strict=True)
        return [record for record, record_fold in assigned if record_fold == fold]

    @property
    def labels(self) -> int:
        """How many records a refitted model trains on."""
        return self.experiment.sampling.labeled or len(self.records)

    @property
    def labels_a_fold(self) -> int:
        """How many records a fold's model trains on, on average."""
        return min(self.labels, round(len(self.records) * (1 - 1 / len(self.folds))))

    def curve_sizes(self) -> list[int]:
        """Return the numbers of records for the smaller runs. Each run's records are among the next one's."""
        largest_fold = max(Counter(self.fold_of_records).values())
        fewest = min(self.labels, len(self.records) - largest_fold)
        if fewest < 2 * max(_CURVE_DIVISORS):
            raise DataError(self.experiment.training_files, f"a fold trains on {fewest} records: too few for a curve")
        return [fewest // divisor for divisor in _CURVE_DIVISORS]

    def fold_runs(self, size: int | None = None) -> list[Method]:
        """Describe the run of each fold, on `size` records or on all that the fold leaves.

        A dev set is held out inside each fold only if it is needed to stop early. Otherwise a fold trains as
        the refitted model will: on all that it has, to the last step.
        """
        patch: dict[str, Any] = {"test_data_path": None}
        suffix = ""
        if size:
            patch["sampling.labeled"] = size
            suffix = f", {size} labels"
        if self.experiment.trainer.patience is None:
            patch["sampling.hold_out"] = "nothing"
        return [Method(name=f"fold {fold}{suffix}", patch=patch | {"sampling.fold": fold}) for fold in self.folds]

    def refit_run(self, fold_metrics: Sequence[Metrics]) -> Method:
        """Describe the run on every label.

        With no dev set to stop it early, it makes as many passes over its labels as the folds did at their best.
        """
        trainer = self.experiment.trainer
        patch: dict[str, Any] = {"sampling.hold_out": "nothing"}
        if trainer.patience is not None and not self.experiment.validation_data_path:
            all_sentences = len(list(self.experiment.segmenter.build().cut(self.records)))
            sentences = all_sentences * self.labels / len(self.records)
            steps = statistics.median(fold["best_step"] * sentences / fold["train_sentences"] for fold in fold_metrics)
            patch["trainer.max_steps"] = min(math.ceil(steps), trainer.max_steps or math.inf)
        return Method(name="refit", patch=patch)

    def sweep(self, runs: Sequence[Method]) -> Sweep:
        return Sweep(
            config=self.config,
            methods=runs,
            seeds=[self.experiment.random_seed],
            sampling_seeds=[self.experiment.sampling.seed],
            title=TITLE,
        )
