"""Spreading work over the machine's cores, with the results in order and in bounded memory."""

import logging
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Future
from itertools import chain, islice
from typing import Any, TypeVar

from seqvat.common.errors import DataError, SeqvatError

Chunk = TypeVar("Chunk")
Result = TypeVar("Result")

_DONE_ALONE = 4  # chunks: a short input is over before a worker could start
_MAX_WORKERS = 8  # one process reads and writes for them all, and keeps up with no more
_work: Callable[[Any], Any]  # set in each worker, so that it is sent once and not with every chunk


def map_in_workers(work: Callable[[Chunk], Result], chunks: Iterable[Chunk], workers: int | None) -> Iterator[Result]:
    """Do as `map` does, in several processes. `work` must pickle. With None there is a worker for each core."""
    remaining = iter(chunks)
    yield from map(work, islice(remaining, _DONE_ALONE))
    next_chunks = list(islice(remaining, 1))
    if not next_chunks:
        return
    remaining = chain(next_chunks, remaining)
    workers = workers or _usable_cores()
    if workers == 1:
        yield from map(work, remaining)
        return
    try:
        yield from _map_in_processes(work, remaining, workers)
    except BrokenExecutor:
        raise SeqvatError("a worker was killed, perhaps for memory. OMP_NUM_THREADS=1 uses one process.") from None


def _usable_cores() -> int:
    """Return how many cores to use. OMP_NUM_THREADS limits them, as it does for torch."""
    from joblib import cpu_count  # it knows a container's quota

    limit = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, min(cpu_count(), int(limit) if limit.isdecimal() else _MAX_WORKERS))


def _map_in_processes(work: Callable[[Chunk], Result], chunks: Iterator[Chunk], workers: int) -> Iterator[Result]:
    from concurrent.futures import ProcessPoolExecutor
    from multiprocessing import get_context

    with ProcessPoolExecutor(workers, get_context("spawn"), _start_worker, (work,)) as pool:
        running: deque[Future[Result]] = deque()
        try:
            for chunk in chunks:
                running.append(pool.submit(_work_on, chunk))
                if len(running) > 2 * workers:
                    yield running.popleft().result()
        except DataError:  # what was read before the input failed is still answered
            yield from (future.result() for future in running)
            raise
        yield from (future.result() for future in running)


def _start_worker(work: Callable[[Any], Any]) -> None:
    from threadpoolctl import threadpool_limits

    global _work
    _work = work
    threadpool_limits(1)
    logging.disable(logging.WARNING)  # the first process has given them
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to report
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _work_on(chunk: object) -> Any:
    return _work(chunk)


def _end_with_parent() -> None:
    from multiprocessing import parent_process

    parent = parent_process()
    if parent:
        parent.join()
        os._exit(1)
