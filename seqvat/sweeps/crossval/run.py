"""From a config to a folder of folds, their scores, and perhaps a model."""

import json
import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from seqvat.common.atomic import write_json
from seqvat.common.config import Config, apply_overrides
from seqvat.common.errors import SeqvatError
from seqvat.common.model_paths import ARCHIVE_NAME, METRICS_NAME
from seqvat.models.archive import Archive
from seqvat.reports.model_card import with_scores
from seqvat.sweeps.crossval.fold_models import FoldModels
from seqvat.sweeps.crossval.plan import TITLE, Plan
from seqvat.sweeps.crossval.report import write_crossval_report
from seqvat.sweeps.plan import Method
from seqvat.sweeps.results import SWEEP_FILE, SweepFolder
from seqvat.sweeps.runner import run_sweep
from seqvat.training.tuning import fitted_keys

logger = logging.getLogger(__name__)

RESULT_FILE = "crossval.json"


def cross_validate(
    config: Config,
    folder: Path,
    *,
    curve: bool = False,
    refit: bool = False,
    jobs: int = 1,
    device: str = "auto",
    train_flags: Sequence[str] = (),
) -> dict[str, Any]:
    """Train what `folder` still lacks, write the reports there, and return the scores."""
    _refuse_another_sweep(folder)
    plan = Plan.read(config, folder)
    runs_by_size = {plan.labels_a_fold: plan.fold_runs()}
    if curve:
        runs_by_size |= {size: plan.fold_runs(size) for size in plan.curve_sizes()}
    runs = [run for group in runs_by_size.values() for run in group]
    fold_sizes = ", ".join(f"{len(plan.held_out(fold)):,}" for fold in plan.folds)
    run_count = len(runs) + 1 if refit else len(runs)
    plan.check_data()
    logger.info("Folds of %s records: %d runs, %d at a time, in %s.", fold_sizes, run_count, jobs, folder / "runs")

    run_folders = _train(plan, runs, folder, jobs, train_flags)
    models_by_size = {}
    for size, group in runs_by_size.items():
        models_by_size[size] = FoldModels(plan, [run_folders[run.name] for run in group], device)
    largest = models_by_size[plan.labels_a_fold].calibrated()
    models_by_size[plan.labels_a_fold] = largest
    held_out = {size: models.read() for size, models in models_by_size.items()}
    result = write_crossval_report(folder, plan, held_out, largest.suspects())

    if refit:
        fold_metrics = [json.loads((fold / METRICS_NAME).read_bytes()) for fold in largest.runs]
        refit_run = plan.refit_run(fold_metrics)
        run_folders = _train(plan, [*runs, refit_run], folder, jobs, train_flags)
        archive = Archive.load(run_folders[refit_run.name])
        archive = replace(archive, summary=with_scores(archive.summary, "crossval", held_out[plan.labels_a_fold]))
        _tuned_on_the_folds(archive, largest).save(folder / ARCHIVE_NAME)
        result["model"] = str(folder / ARCHIVE_NAME)
        logger.info("The model of all %s labelled records is %s.", f"{plan.labels:,}", result["model"])
    write_json(folder / RESULT_FILE, result)
    return result


def _tuned_on_the_folds(archive: Archive, folds: FoldModels) -> Archive:
    """Give the refitted model the settings that a run fits on dev, fitted here on the held-out predictions."""
    if folds.plan.experiment.trainer.fit_consistency:
        folds = folds.made_consistent()
    folds.tune(archive.tagger)
    return replace(archive, config=apply_overrides(archive.config, fitted_keys(archive.tagger)))


def _train(plan: Plan, runs: Sequence[Method], path: Path, jobs: int, flags: Sequence[str]) -> dict[str, Path]:
    """Train the runs that are not finished, and return the folder of each by its name."""
    folder = run_sweep(plan.sweep(runs), path, jobs=jobs, train_flags=flags)
    outcomes = {row.method: folder.outcomes(row)[0] for row in folder.sweep.rows()}
    failed = [name for name, outcome in outcomes.items() if outcome.status != "done"]
    if failed:
        raise SeqvatError(
            f"{len(failed)} of {len(outcomes)} runs failed. In {failed[0]}: {outcomes[failed[0]].error}\n"
            "Repeat the command to try them again; the others are kept."
        )
    return {name: path / outcome.cell.folder for name, outcome in outcomes.items()}


def _refuse_another_sweep(folder: Path) -> None:
    if (folder / SWEEP_FILE).exists() and SweepFolder.open(folder).sweep.title != TITLE:
        raise SeqvatError(f"{folder} holds a sweep, whose record this would replace. Choose an empty or new folder.")
