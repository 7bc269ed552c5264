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
    cell: Cell
    metrics: Metrics | None
    error: str | None
    history: list[Metrics]

    @property
    def status(self) -> str:
        return "done" if self.metrics else "failed" if self.error else "not run"

    def score(self, split: str) -> float | None:
        """F1, or accuracy for plain tags. `split` is "best_validation" or "test"."""
        return main_score(self.metrics or {}, split)


@dataclass(frozen=True)
class SweepFolder:
    path: Path
    sweep: Sweep
    format: int = FORMAT
    """The one that it began in. All its runs have that format's defaults, or one table would mix two ways."""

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
        """The base config and the format of a sweep in `path`, which is new or goes on."""
        if not (path / SWEEP_FILE).exists() or (earlier := cls.open(path)).format == FORMAT:
            return given, FORMAT
        return as_it_began(dict(earlier.sweep.config), given), earlier.format

    def save(self) -> None:
        write_json(self.path / SWEEP_FILE, {"format_version": self.format} | dump(self.sweep))

    def error_file(self, cell: Cell) -> Path:
        return self.path / f"{cell.folder}.error"

    def outcome(self, cell: Cell) -> Outcome:
        folder = self.path / cell.folder
        metrics, error, log = map(_read, (folder / METRICS_NAME, self.error_file(cell), folder / HISTORY_NAME))
        return Outcome(
            cell, json.loads(metrics or "null"), error, [json.loads(line) for line in (log or "").splitlines()]
        )

    def chosen(self, row: Row) -> dict[str, Any] | None:
        """The candidate that is best on dev, once every trial has ended and one has succeeded."""
        trials = [self.outcome(cell) for cell in self.sweep.trials(row)]
        if not trials:
            return row.candidates[0]
        statuses = {trial.status for trial in trials}
        if "not run" in statuses or "done" not in statuses:
            return None
        return max(trials, key=lambda trial: (bool(trial.metrics), trial.score("best_validation") or 0.0)).cell.tuned

    def outcomes(self, row: Row) -> list[Outcome]:
        if (tuned := self.chosen(row)) is not None:
            return [self.outcome(cell) for cell in self.sweep.cells(row, tuned)]
        error = next(filter(None, (self.outcome(cell).error for cell in self.sweep.trials(row))), None)
        return [Outcome(cell, None, error, []) for cell in self.sweep.cells(row, {})]


def _format_of_its_runs(path: Path) -> int:
    """Formats 1 and 2 did not stamp a sweep. Format 2 marked one of format 1 when it went on with it."""
    formats = [format_of_run(1, json.loads(config.read_bytes())) for config in path.glob("*/*/config.json")]
    return 1 if (path / ".old_defaults").exists() else min(formats, default=2)


def _read(path: Path) -> str | None:
    return path.read_text(encoding="utf-8") if path.exists() else None
