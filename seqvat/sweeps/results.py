"""What a sweep's folder holds so far."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from seqvat.common.atomic import write_json
from seqvat.common.config import Config
from seqvat.common.errors import SeqvatError
from seqvat.common.model_paths import HISTORY_NAME, METRICS_NAME
from seqvat.common.schema import check, dump
from seqvat.common.upgrade import FORMAT, as_it_began, format_of_run, refuse_if_newer
from seqvat.evaluation.metrics import Metrics, main_score
from seqvat.sweeps.plan import Cell, Row, Sweep

SWEEP_FILE = "sweep.json"


@dataclass(frozen=True)
class Outcome:
    """What one cell's run has left in the folder."""

    cell: Cell
    metrics: Metrics | None
    error: str | None
    history: list[Metrics]

    @property
    def status(self) -> str:
        if self.metrics:
            return "done"
        return "failed" if self.error else "not run"

    def score(self, split: str) -> float | None:
        """Return F1, or accuracy for plain tags, on the split "best_validation" or "test"."""
        return main_score(self.metrics or {}, split)


@dataclass(frozen=True)
class SweepFolder:
    """A sweep, and the folder that holds its runs."""

    path: Path
    sweep: Sweep
    format: int = FORMAT
    """The format that the sweep began in. All its runs have that format's defaults, so that they can be compared."""

    @classmethod
    def open(cls, path: Path) -> "SweepFolder":
        try:
            stored = json.loads((path / SWEEP_FILE).read_bytes())
            version = stored.pop("format_version", None) or _format_of_its_runs(path)
        except (OSError, ValueError):
            raise SeqvatError(f"{path} is not the folder of a sweep: it has no readable {SWEEP_FILE}") from None
        refuse_if_newer(version, path)
        return cls(path, check(stored, Sweep).build(), version)

    @classmethod
    def config_to_run(cls, path: Path, given: Config) -> tuple[Config, int]:
        """Return the base config and the format for a sweep in `path`, which is new or goes on."""
        if not (path / SWEEP_FILE).exists():
            return given, FORMAT
        earlier = cls.open(path)
        if earlier.format == FORMAT:
            return given, FORMAT
        return as_it_began(dict(earlier.sweep.config), given), earlier.format

    def save(self) -> None:
        write_json(self.path / SWEEP_FILE, {"format_version": self.format} | dump(self.sweep))

    def error_file(self, cell: Cell) -> Path:
        return self.path / f"{cell.folder}.error"

    def outcome(self, cell: Cell) -> Outcome:
        folder = self.path / cell.folder
        metrics = _read(folder / METRICS_NAME)
        history = _read(folder / HISTORY_NAME) or ""
        return Outcome(
            cell,
            metrics=json.loads(metrics) if metrics else None,
            error=_read(self.error_file(cell)),
            history=[json.loads(line) for line in history.splitlines()],
        )

    def chosen(self, row: Row) -> dict[str, Any] | None:
        """Return the candidate that is best on dev, or None until every trial has ended and one has succeeded."""
        trials = [self.outcome(cell) for cell in self.sweep.trials(row)]
        if not trials:
            return row.candidates[0]
        succeeded = [trial for trial in trials if trial.status == "done"]
        if not succeeded or any(trial.status == "not run" for trial in trials):
            return None
        best = max(succeeded, key=lambda trial: trial.score("best_validation") or 0.0)
        return best.cell.tuned

    def outcomes(self, row: Row) -> list[Outcome]:
        """Return the outcome of each of a row's runs. While no candidate is chosen, each has any error of a trial."""
        tuned = self.chosen(row)
        if tuned is not None:
            return [self.outcome(cell) for cell in self.sweep.cells(row, tuned)]
        errors = (self.outcome(cell).error for cell in self.sweep.trials(row))
        first_error = next((error for error in errors if error), None)
        return [Outcome(cell, None, first_error, []) for cell in self.sweep.cells(row, {})]


def _format_of_its_runs(path: Path) -> int:
    """Work out the format of a sweep that stores no number, as those of formats 1 and 2 do not."""
    if (path / ".old_defaults").exists():  # format 2 left this in a sweep of format 1 when it went on with it
        return 1
    formats = [format_of_run(1, json.loads(config.read_bytes())) for config in path.glob("*/*/config.json")]
    return min(formats, default=2)


def _read(path: Path) -> str | None:
    return path.read_text(encoding="utf-8") if path.exists() else None
