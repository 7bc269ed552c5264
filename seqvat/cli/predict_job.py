"""The work of `predict`, in pieces that are spread over the machine's cores, in order and in bounded memory."""

import logging
import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor
from dataclasses import dataclass
from itertools import islice, takewhile
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from seqvat.cli.input_flags import prepare_record
from seqvat.cli.prediction_formats import OutputFormat
from seqvat.common.errors import DataError, SeqvatError
from seqvat.data.prediction import Prediction
from seqvat.formats.texts_to_tag import InputRecord
from seqvat.inference.predictor import BasePredictor, collector_paused

if TYPE_CHECKING:
    from seqvat.training.distributed import World

_CHARACTERS_A_WORD = 6


T = TypeVar("T")
Result = TypeVar("Result")

_DONE_ALONE = 4  # chunks: a short input is over before a worker could start
_MAX_WORKERS = 8  # one process reads and writes for them all, and keeps up with no more
_work: Callable[[Any], Any]


class Answers(NamedTuple):
    output: Any
    """As the output format lays it out."""
    errors: list[DataError]


@dataclass(frozen=True)
class Answerer:
    predictor: BasePredictor
    layout: OutputFormat
    top_k: int
    min_probability: float
    stops_at_an_error: bool
    world: "World | None" = None

    @collector_paused()
    def __call__(self, records: Sequence[InputRecord]) -> Answers:
        answered = self.world.map(self._predict, records) if self.world else self._predict(records)
        errors = [each for _, each in answered if isinstance(each, DataError)]
        if errors and self.stops_at_an_error:
            answered = list(takewhile(lambda each: each[1] is not errors[0], answered))
        return Answers(self.layout.lay_out(answered), errors)

    def _predict(self, records: Sequence[InputRecord]) -> list[tuple[object, Prediction | DataError]]:
        prepared = [prepare_record(self.predictor.prepare_to_stream, record) for record in records]
        answers = self.predictor.stream_past_errors(
            [query for _, query in prepared], top_k=self.top_k, min_probability=self.min_probability
        )
        return [(id, answer) for (id, _), answer in zip(prepared, answers, strict=True)]


def rough_length(record: InputRecord) -> int:
    """In words, though it has not been cut yet."""
    fields = () if isinstance(record.query, DataError) else record.query.values()
    return sum(
        len(each) // (_CHARACTERS_A_WORD if isinstance(each, str) else 1) for each in fields if isinstance(each, Sized)
    )


def map_on_all_cores(work: Callable[[T], Result], chunks: Iterable[T]) -> Iterator[Result]:
    """`map`, for a `work` that can be pickled. OMP_NUM_THREADS limits the cores, as it does for torch."""
    chunks = iter(chunks)
    yield from map(work, islice(chunks, _DONE_ALONE))
    for first in chunks:
        workers = _usable_cores()
        if workers == 1:
            yield work(first)
            yield from map(work, chunks)
        else:
            try:
                yield from _map_in_processes(work, first, chunks, workers)
            except BrokenExecutor:
                raise SeqvatError(
                    "a worker was killed, perhaps for memory. OMP_NUM_THREADS=1 uses one process."
                ) from None


def _usable_cores() -> int:
    from joblib import cpu_count  # it knows a container's quota

    limit = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, min(cpu_count(), int(limit) if limit.isdecimal() else _MAX_WORKERS))


def _map_in_processes(work: Callable[[T], Result], first: T, chunks: Iterator[T], workers: int) -> Iterator[Result]:
    with ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), _start_worker, (work,)) as pool:
        running: deque[Future[Result]] = deque([pool.submit(_do, first)])
        try:
            for chunk in chunks:
                running.append(pool.submit(_do, chunk))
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


def _do(chunk: object) -> Any:
    return _work(chunk)


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
