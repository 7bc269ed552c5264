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
    by_size = {plan.labels_a_fold: plan.fold_runs()}
    by_size |= {size: plan.fold_runs(size) for size in (plan.curve_sizes() if curve else ())}
    runs = [run for group in by_size.values() for run in group]
    sizes = ", ".join(f"{len(plan.held_out(fold)):,}" for fold in plan.folds)
    plan.check_data()
    logger.info("Folds of %s records: %d runs, %d at a time, in %s.", sizes, len(runs) + refit, jobs, folder / "runs")

    trained = _train(plan, runs, folder, jobs, train_flags)
    models = {size: FoldModels(plan, [trained[run.name] for run in group], device) for size, group in by_size.items()}
    largest = models[plan.labels_a_fold] = models[plan.labels_a_fold].calibrated()
    held_out = {size: each.read() for size, each in models.items()}
    result = write_crossval_report(folder, plan, held_out, largest.suspects())
    if refit:
        run = plan.refit_run([json.loads((fold / METRICS_NAME).read_bytes()) for fold in largest.runs])
        archive = Archive.load(_train(plan, [*runs, run], folder, jobs, train_flags)[run.name])
        archive = with_scores(archive, "crossval", held_out[plan.labels_a_fold])
        _tuned_on_the_folds(archive, largest).save(folder / ARCHIVE_NAME)
        result["model"] = str(folder / ARCHIVE_NAME)
        logger.info("The model of all %s labelled records is %s.", f"{plan.labels:,}", result["model"])
    write_json(folder / RESULT_FILE, result)
    return result


def _tuned_on_the_folds(archive: Archive, folds: FoldModels) -> Archive:
    """What a run fits on its dev set, the refitted model takes from the held-out predictions."""
    (folds.made_consistent() if folds.plan.experiment.trainer.fit_consistency else folds).lend_settings(archive.tagger)
    return replace(archive, config=apply_overrides(archive.config, {"model.consistency": archive.tagger.consistency}))


def _train(plan: Plan, runs: Sequence[Method], path: Path, jobs: int, flags: Sequence[str]) -> dict[str, Path]:
    """The folder of each run, by name."""
    folder = run_sweep(plan.sweep(runs), path, jobs=jobs, train_flags=flags)
    outcomes = {row.method: folder.outcomes(row)[0] for row in folder.sweep.rows()}
    if failed := [name for name, outcome in outcomes.items() if outcome.status != "done"]:
        raise SeqvatError(
            f"{len(failed)} of {len(outcomes)} runs failed. In {failed[0]}: {outcomes[failed[0]].error}\n"
            "Repeat the command to try them again; the others are kept."
        )
    return {name: path / outcome.cell.folder for name, outcome in outcomes.items()}


def _refuse_another_sweep(folder: Path) -> None:
    if (folder / SWEEP_FILE).exists() and SweepFolder.open(folder).sweep.title != TITLE:
        raise SeqvatError(f"{folder} holds a sweep, whose record this would replace. Choose an empty or new folder.")
