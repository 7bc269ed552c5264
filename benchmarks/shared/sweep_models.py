"""The trained models of a sweep, for benchmarks that score them in further ways."""

import statistics
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import seqvat
from seqvat import Sentence, Tagger
from seqvat.evaluation.metrics import main_metric, score
from seqvat.sweeps.results import SweepFolder

from benchmarks.shared.corpora import read

Tags = list[list[str]]


@dataclass
class Models:
    """One method on one dataset: a run for each seed that has finished."""

    dataset: str
    method: str
    config: dict[str, Any]
    runs: list[Path]

    @property
    def is_energy(self) -> bool:
        decoder = self.config["model"]["decoder"]
        return isinstance(decoder, dict) and decoder["type"] == "energy"

    def sentences(self, split: str) -> list[Sentence]:
        return read(self.config[f"{split}_data_path"])


def models_of(sweep: Path) -> Iterator[Models]:
    folder = SweepFolder.open(sweep)
    for row in folder.sweep.rows():
        if runs := [sweep / outcome.cell.folder for outcome in folder.outcomes(row) if outcome.metrics]:
            yield Models(row.dataset, row.method, row.config, runs)


def load(run: Path, **decoder: object) -> Tagger:
    return seqvat.load(run, device="cpu", overrides={f"model.decoder.{key}": v for key, v in decoder.items()}).tagger


def points(tagger: Tagger, gold: list[Sentence], predicted: Tags) -> float:
    """F1, or accuracy for plain tags."""
    has_spans = tagger.vocabulary.tags.has_spans
    return 100 * score([s.tags for s in gold], predicted, has_spans=has_spans)[main_metric(has_spans=has_spans)]


def mean_and_spread(scores: Iterable[float]) -> str:
    values = list(scores)
    return f"{statistics.mean(values):.2f}" + (f" ± {statistics.stdev(values):.2f}" if len(values) > 1 else "")
