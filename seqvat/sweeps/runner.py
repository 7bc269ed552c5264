"""Running a sweep's cells, each as `seqvat train` in a process of its own."""

import json
import logging
import os
import subprocess
import sys
import time
from collections import deque
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from filelock import FileLock, Timeout

from seqvat.common.atomic import replacing, write_json
from seqvat.common.digests import digest, files_behind, named_paths
from seqvat.common.errors import SeqvatError
from seqvat.common.model_paths import is_finished
from seqvat.common.upgrade import upgrade
from seqvat.sweeps.plan import Cell, Sweep
from seqvat.sweeps.results import SWEEP_FILE, SweepFolder
from seqvat.training.checkpoints import STOP_SIGNAL, STOPPABLE, Interrupted, deferred_interrupts
from seqvat.training.experiment import Experiment
from seqvat.training.run_folder import branch, remove_checkpoints

logger = logging.getLogger(__name__)


def run_sweep(sweep: Sweep, path: Path, *, jobs: int, train_flags: Sequence[str] = ()) -> SweepFolder:
    """Skips finished cells, resumes cut ones and retries failed ones. A failure does not stop the rest."""
    if path.exists() and any(path.iterdir()) and not any((path / name).exists() for name in (SWEEP_FILE, ".lock")):
        raise SeqvatError(f"{path} holds files that no sweep wrote. Choose an empty or new folder.")
    path.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(path / ".lock").acquire(blocking=False)
    except Timeout:
        raise SeqvatError(f"another sweep is using {path}") from None
    with lock:
        config, version = SweepFolder.config_to_run(path, dict(sweep.config))
        sweep = replace(sweep, config=config)
        folder, rows = SweepFolder(path, sweep, version), list(sweep.rows())
        _refuse_if_data_changed(sweep, path)
        folder.save()
        for problem in check_rows(sweep):
            logger.warning("This will fail: %s", problem)
        trials = [trial for row in rows for trial in sweep.trials(row)]
        _run_cells(folder, trials, jobs, train_flags)
        cells = [cell for row in rows if (tuned := folder.chosen(row)) is not None for cell in sweep.cells(row, tuned)]
        _hand_over(path, trials, cells)
        # Seed by seed, so that a sweep cut short has every row.
        cells.sort(key=lambda cell: (sweep.sampling_seeds.index(cell.sampling_seed), sweep.seeds.index(cell.seed)))
        _run_cells(folder, cells, jobs, train_flags)
    return folder


def check_rows(sweep: Sweep) -> list[str]:
    problems = []
    for row in sweep.rows():
        for tuned in row.candidates:
            try:
                Experiment.from_config(sweep.cells(row, tuned)[0].config)
            except SeqvatError as error:
                problems.append(f"{row.method} on {row.dataset}: {error}")
    return list(dict.fromkeys(problems))


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _refuse_if_data_changed(sweep: Sweep, folder: Path) -> None:
    """Finished cells are skipped, so edited data would mix old scores with new."""
    record = folder / "data.json"
    has_results = record.exists() and any(map(is_finished, folder.glob("*/*")))
    known = json.loads(record.read_bytes()) if has_results else {}
    configs = (sweep.cells(row, tuned)[0].config for row in sweep.rows() for tuned in row.candidates)
    named = {path for config in configs for _, path in named_paths(config)}
    current = {path: digest(path) for name in named for path in files_behind(name)}
    for path, now in current.items():
        if known.get(path) not in (None, now):
            raise SeqvatError(f"{path} has changed since runs in {folder} used it. Restore it, or use a new folder.")
    write_json(record, known | current)


def _run_cells(folder: SweepFolder, cells: Sequence[Cell], jobs: int, train_flags: Sequence[str]) -> None:
    waiting = deque({cell.folder: cell for cell in cells if folder.outcome(cell).status != "done"}.values())
    total, running = len(waiting), dict[subprocess.Popen[bytes], Cell]()
    threads = {"OMP_NUM_THREADS": str(max(1, available_cores() // jobs))}
    with deferred_interrupts() as interrupt:
        try:
            while (waiting or running) and not interrupt.is_set():
                for process in [process for process in running if process.poll() is not None]:
                    cell = running.pop(process)
                    ended = total - len(waiting) - len(running)
                    logger.info(
                        "[%d/%d] %s: %s", ended, total, cell.folder, _record_end(folder, cell, process.returncode)
                    )
                while waiting and len(running) < jobs:
                    cell = waiting.popleft()
                    running[_start(folder, cell, train_flags, threads | dict(os.environ))] = cell
                time.sleep(0.1)
        finally:
            for process in running:
                process.send_signal(STOP_SIGNAL)  # each saves a checkpoint
            for process in running:
                process.wait()
        if interrupt.is_set():
            raise Interrupted("the sweep was stopped. Repeat the command to go on.")


def _hand_over(folder: Path, trials: Sequence[Cell], cells: Sequence[Cell]) -> None:
    """A first seed differs from its winning trial only in having test data, so it need not train again."""
    for cell in cells:
        trial, run = folder / replace(cell, is_trial=True).folder, folder / cell.folder
        if is_finished(trial) and any(trial.glob("checkpoints/*.pt")) and not run.exists():
            branch(trial, run)
    for run in filter(is_finished, (folder / trial.folder for trial in trials)):
        remove_checkpoints(run)


def _start(
    folder: SweepFolder, cell: Cell, train_flags: Sequence[str], environment: dict[str, str]
) -> "subprocess.Popen[bytes]":
    """A new interpreter, though its imports take seconds: spaCy wakes CUDA on import, which a fork cannot share."""
    run = folder.path.absolute() / cell.folder
    folder.error_file(cell).unlink(missing_ok=True)
    write_json(run.with_suffix(".json"), upgrade(cell.config, folder.format))
    command = [
        sys.executable,
        "-m",
        "seqvat",
        "train",
        str(run.with_suffix(".json")),
        "-s",
        str(run),
        "-r",
        *train_flags,
    ]
    with run.with_suffix(".log").open("wb") as log:
        return subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=log,
            env=environment,
            creationflags=STOPPABLE,
        )


def _record_end(folder: SweepFolder, cell: Cell, exit_code: int) -> str:
    run = folder.path / cell.folder
    if exit_code == 0:
        if not cell.is_trial:
            remove_checkpoints(run)
        dev = folder.outcome(cell).score("best_validation")
        return "done" if dev is None else f"dev {dev:.4f}"
    lines = run.with_suffix(".log").read_text(errors="replace").strip().splitlines()
    error = lines[-1].removeprefix("Error: ") if lines and exit_code > 0 else f"ended by signal {-exit_code}"
    with replacing(folder.error_file(cell)) as stream:
        stream.write(error.encode())
    return f"failed: {error}"
