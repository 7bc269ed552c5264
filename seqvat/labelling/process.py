"""The process that trains, so that the page never waits for it."""

import os
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import Executor, Future
from pathlib import Path
from typing import Any, TypeVar

from joblib.externals.loky import BrokenProcessPool, ProcessPoolExecutor, cpu_count
from tqdm import tqdm

T = TypeVar("T")


class TrainingProcess(Executor):
    """Runs one job at a time, at a low priority. It starts with its first job, and anew if it has died."""

    def __init__(self) -> None:
        self._pool = _new_pool()

    def submit(self, function: Callable[..., T], /, *arguments: Any, **options: Any) -> Future[T]:
        try:
            return self._pool.submit(function, *arguments, **options)
        except BrokenProcessPool:
            self._pool = _new_pool()
            return self._pool.submit(function, *arguments, **options)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """End the process, even in the middle of a job."""
        self._pool.shutdown(wait, kill_workers=True)


def _new_pool() -> Any:
    """Return a pool of one process that leaves a core free. Unlike Python's own, it does not rerun the main script."""
    threads = os.environ.get("OMP_NUM_THREADS") or str(max(1, cpu_count() - 1))
    return ProcessPoolExecutor(1, initializer=_set_up, initargs=(os.getpid(),), env={"OMP_NUM_THREADS": threads})


def _set_up(parent: int) -> None:
    if sys.platform != "win32":
        os.setsid()  # Ctrl-C is for the server, which then ends this process
        os.nice(5)
    sys.stderr = Path(os.devnull).open("w")  # noqa: SIM115 - a job's error comes back, and its progress bar is noise
    tqdm.set_lock(threading.RLock())  # its own is a semaphore, which would leak with a warning when this is killed
    threading.Thread(target=_exit_with, args=(parent,), daemon=True).start()


def _exit_with(parent: int) -> None:
    """End this process once its parent has gone, as it does when it is killed."""
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(1)
