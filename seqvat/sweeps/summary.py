"""A sweep's rows, each summed up over its seeds and set against the baseline."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from seqvat.evaluation.statistics import holm, mean_and_sd, paired_p_value
from seqvat.sweeps.plan import Row
from seqvat.sweeps.results import Outcome, SweepFolder


@dataclass
class Summary:
    """The runs of one row, and how they compare with the baseline's."""

    row: Row
    outcomes: list[Outcome]
    gain: float | None = None
    p_value: float | None = None
    holm_p_value: float | None = None

    def scores(self, split: str) -> dict[tuple[int, int], float]:
        """Return each finished run's score by its two seeds, which pair it with a run of the baseline."""
        scores = {}
        for outcome in self.outcomes:
            score = outcome.score(split)
            if score is not None:
                scores[outcome.cell.seed, outcome.cell.sampling_seed] = score
        return scores

    def spread(self, split: str) -> tuple[float | None, float | None]:
        """Return the mean and the standard deviation of the scores."""
        return mean_and_sd(list(self.scores(split).values()))

    @property
    def split(self) -> str:
        """The split that rows are compared on: test where there is test data or a fold, and dev otherwise."""
        sampling = self.row.config.get("sampling") or {}
        if self.row.config.get("test_data_path") or sampling.get("fold"):
            return "test"
        return "best_validation"

    @property
    def setting(self) -> dict[str, Any]:
        return self.row.shared_setting | self.row.method_setting

    @property
    def note(self) -> str:
        """How many runs are missing or failed, with the first error."""
        not_run = [outcome for outcome in self.outcomes if outcome.status == "not run"]
        failed = [outcome for outcome in self.outcomes if outcome.status == "failed"]
        notes = []
        if not_run:
            notes.append(f"{len(not_run)} not run")
        if failed:
            notes.append(f"{len(failed)} failed: {failed[0].error}")
        return ", ".join(notes)


def summarise(folder: SweepFolder, baseline: str) -> list[Summary]:
    """Sum up each row, and test its gain over the baseline method on runs that have the same seeds."""
    summaries = [Summary(row, folder.outcomes(row)) for row in folder.sweep.rows()]
    for summary in summaries:
        if summary.row.method == baseline:
            continue
        reference = next((other for other in summaries if _is_baseline_of(other.row, summary.row, baseline)), None)
        if reference is None:
            continue
        scores = summary.scores(summary.split)
        baseline_scores = reference.scores(summary.split)
        gains = [scores[seeds] - baseline_scores[seeds] for seeds in scores if seeds in baseline_scores]
        summary.gain, _ = mean_and_sd(gains)
        summary.p_value = paired_p_value(gains)
    for summary, adjusted in zip(summaries, holm([summary.p_value for summary in summaries]), strict=True):
        summary.holm_p_value = adjusted
    return summaries


def show_setting(setting: Mapping[str, Any]) -> str:
    """Write a setting as `lr=0.1, labeled=all`, with only the last part of each key."""
    return ", ".join(f"{key.rpartition('.')[2]}={show_value(key, value)}" for key, value in setting.items())


def show_value(key: str, value: Any) -> str:
    if value is None and key.startswith("sampling."):
        return "all"
    if isinstance(value, dict):
        return f"({show_setting(value)})"
    return value if isinstance(value, str) else json.dumps(value)


def _is_baseline_of(candidate: Row, row: Row, baseline: str) -> bool:
    if candidate.method != baseline:
        return False
    if candidate.dataset != row.dataset or candidate.shared_setting != row.shared_setting:
        return False
    return all(row.method_setting.get(key) == value for key, value in candidate.method_setting.items())
