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

from seqvat.common.atomic import locked, replacing, write_json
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
    """Run a sweep in a folder: skip finished cells, resume cut ones and retry failed ones.

    A failure does not stop the rest.
    """
    _refuse_a_foreign_folder(path)
    path.mkdir(parents=True, exist_ok=True)
    with locked(path / ".lock", f"another sweep is using {path}"):
        config, version = SweepFolder.config_to_run(path, dict(sweep.config))
        sweep = replace(sweep, config=config)
        folder = SweepFolder(path, sweep, version)
        rows = list(sweep.rows())
        _refuse_if_data_changed(sweep, path)
        folder.save()
        for problem in check_rows(sweep):
            logger.warning("This will fail: %s", problem)

        trials = [trial for row in rows for trial in sweep.trials(row)]
        _run_cells(folder, trials, jobs, train_flags)

        cells = []
        for row in rows:
            tuned = folder.chosen(row)
            if tuned is not None:
                cells += sweep.cells(row, tuned)
        _reuse_winning_trials(path, trials, cells)
        # They run seed by seed, so that a sweep cut short has every row.
        cells.sort(key=lambda cell: (sweep.sampling_seeds.index(cell.sampling_seed), sweep.seeds.index(cell.seed)))
        _run_cells(folder, cells, jobs, train_flags)
    return folder


def check_rows(sweep: Sweep) -> list[str]:
    """Check the config of every row and candidate, and return each distinct problem."""
    problems = []
    for row in sweep.rows():
        for tuned in row.candidates:
            try:
                Experiment.from_config(sweep.cells(row, tuned)[0].config)
            except SeqvatError as error:
                problems.append(f"{row.method} on {row.dataset}: {error}")
    return list(dict.fromkeys(problems))


def available_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def _refuse_a_foreign_folder(path: Path) -> None:
    is_of_a_sweep = (path / SWEEP_FILE).exists() or (path / ".lock").exists()
    if path.exists() and any(path.iterdir()) and not is_of_a_sweep:
        raise SeqvatError(f"{path} holds files that no sweep wrote. Choose an empty or new folder.")


def _refuse_if_data_changed(sweep: Sweep, folder: Path) -> None:
    """Refuse to go on if a file has changed since a finished run read it, since old scores would mix with new."""
    digest_file = folder / "data.json"
    stored = {}
    if digest_file.exists() and any(map(is_finished, folder.glob("*/*"))):
        stored = json.loads(digest_file.read_bytes())
    configs = (sweep.cells(row, tuned)[0].config for row in sweep.rows() for tuned in row.candidates)
    named = {path for config in configs for _, path in named_paths(config)}
    current = {path: digest(path) for name in named for path in files_behind(name)}
    for path, current_digest in current.items():
        if stored.get(path) not in (None, current_digest):
            raise SeqvatError(f"{path} has changed since runs in {folder} used it. Restore it, or use a new folder.")
    write_json(digest_file, stored | current)


def _run_cells(folder: SweepFolder, cells: Sequence[Cell], jobs: int, train_flags: Sequence[str]) -> None:
    """Run the cells that are not done, `jobs` at a time. Cells that have the same config are one run."""
    by_folder = {cell.folder: cell for cell in cells if folder.outcome(cell).status != "done"}
    waiting = deque(by_folder.values())
    running: dict[subprocess.Popen[bytes], Cell] = {}
    threads = max(1, available_cores() // jobs)
    environment = {"OMP_NUM_THREADS": str(threads), **os.environ}
    ended = 0
    with deferred_interrupts() as interrupt:
        try:
            while (waiting or running) and not interrupt.is_set():
                for process in list(running):
                    if process.poll() is None:
                        continue
                    cell = running.pop(process)
                    ended += 1
                    result = _record_end(folder, cell, process.returncode)
                    logger.info("[%d/%d] %s: %s", ended, len(by_folder), cell.folder, result)
                while waiting and len(running) < jobs:
                    cell = waiting.popleft()
                    running[_start(folder, cell, train_flags, environment)] = cell
                time.sleep(0.1)
        finally:
            for process in running:
                process.send_signal(STOP_SIGNAL)  # each saves a checkpoint
            for process in running:
                process.wait()
        if interrupt.is_set():
            raise Interrupted("the sweep was stopped. Repeat the command to go on.")


def _reuse_winning_trials(folder: Path, trials: Sequence[Cell], cells: Sequence[Cell]) -> None:
    """Start each row's first run from its winning trial's last checkpoint, and delete the trials' checkpoints.

    The two differ only in the test data, so the run need not train again.
    """
    for cell in cells:
        trial_folder = folder / replace(cell, is_trial=True).folder
        run_folder = folder / cell.folder
        if is_finished(trial_folder) and any(trial_folder.glob("checkpoints/*.pt")) and not run_folder.exists():
            branch(trial_folder, run_folder)
    for trial in trials:
        if is_finished(folder / trial.folder):
            remove_checkpoints(folder / trial.folder)


def _start(
    folder: SweepFolder, cell: Cell, train_flags: Sequence[str], environment: dict[str, str]
) -> "subprocess.Popen[bytes]":
    """Start a cell's run in a new interpreter.

    A fork would save seconds of imports, but spaCy initialises CUDA on import, and a fork cannot share that.
    """
    run = folder.path.absolute() / cell.folder
    config_file = run.with_suffix(".json")
    folder.error_file(cell).unlink(missing_ok=True)
    write_json(config_file, upgrade(cell.config, folder.format))
    command = [sys.executable, "-m", "seqvat", "train", str(config_file), "-s", str(run), "-r", *train_flags]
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
    """Tidy up after a run that succeeded, or store the error of one that failed. Return a few words for the log."""
    run = folder.path / cell.folder
    if exit_code == 0:
        if not cell.is_trial:
            remove_checkpoints(run)
        dev = folder.outcome(cell).score("best_validation")
        return "done" if dev is None else f"dev {dev:.4f}"
    lines = run.with_suffix(".log").read_text(errors="replace").strip().splitlines()
    error = f"ended by signal {-exit_code}"
    if lines and exit_code > 0:
        error = lines[-1].removeprefix("Error: ")
    with replacing(folder.error_file(cell)) as stream:
        stream.write(error.encode())
    return f"failed: {error}"
