"""A `seqvat` command in a process of its own."""

import multiprocessing
import os
import runpy
import sys
from collections.abc import Sequence
from multiprocessing.process import BaseProcess
from pathlib import Path

# Importing these takes longer than a small run, so on Linux every process is forked from one that holds them.
_SLOW_IMPORTS = ["seqvat.training.run", "torch._dynamo", "numba", "spacy", "matplotlib.figure", "sklearn.utils.extmath"]


def start_command(arguments: Sequence[str], *, log: Path, threads: int) -> BaseProcess:
    """Its stderr goes to `log`, and its stdout nowhere. `OMP_NUM_THREADS`, if set, overrules `threads`."""
    context = multiprocessing.get_context("forkserver" if sys.platform == "linux" else "spawn")
    context.set_forkserver_preload(_SLOW_IMPORTS)
    process: BaseProcess = context.Process(target=_run, args=(arguments, log, threads, dict(os.environ)))  # type: ignore[attr-defined]
    process.start()
    return process


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _run(arguments: Sequence[str], log: Path, threads: int, environment: dict[str, str]) -> None:
    import torch
    from threadpoolctl import threadpool_limits

    with log.open("wb") as errors, open(os.devnull, "wb") as nowhere:
        os.dup2(errors.fileno(), sys.stderr.fileno())
        os.dup2(nowhere.fileno(), sys.stdout.fileno())
    os.environ.update({"OMP_NUM_THREADS": str(threads)} | environment)  # for libraries that load later
    if "OMP_NUM_THREADS" not in environment:
        torch.set_num_threads(threads)
        threadpool_limits(threads)
    sys.argv[1:] = arguments
    runpy.run_module("seqvat", run_name="__main__")
