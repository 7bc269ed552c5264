"""Tagging concurrent requests in bounded slices, so that small ones share a batch and pass large ones."""

import asyncio
import time
from bisect import insort
from collections import Counter, deque
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import accumulate, islice
from typing import Any

from seqvat.common.errors import DataError
from seqvat.data.sentence import Sentence
from seqvat.inference.consistency import passages
from seqvat.inference.predictor import BasePredictor, Prepared, Query, ReadText
from seqvat.inference.profile import Profile
from seqvat.inference.readings import Reading, confidence_of, join_readings

SMALL_BYTES = 4_000
"""The size of the largest small request, and of all that share a batch."""

_WORDS_A_SLICE = 2_400
_BYTES_A_SECOND = 50_000  # a request may be passed by smaller ones for as long as it would take at this pace


class QueueFull(Exception):
    pass


@dataclass(frozen=True)
class Job:
    texts: list[Query]
    top_k: int
    min_probability: float
    size: int = 0
    """The bytes of the request, which stand for its cost until it is split."""
    with_uncertainty: bool = False
    """Whether each prediction gets an `uncertainty`, as `select` ranks by. That needs a `top_k`."""
    wants_readings: bool = False
    """Whether each answer is a `ReadText`, and not a prediction."""


class Batcher:
    """Small and large requests each have a thread and a queue, since one long sentence cannot be sliced.

    Whatever arrives while a thread works forms its next batch, so nothing waits for a timer.
    """

    def __init__(self, predictor: BasePredictor, *, max_queue: int) -> None:
        self.predictor = predictor
        self.max_queue = max_queue
        self.lanes = {"small": _Lane(predictor), "large": _Lane(predictor)}

    async def predict(self, job: Job) -> list[Any]:
        """Cancelling this drops whatever is left of the job."""
        lane = self.lanes["small" if job.size <= SMALL_BYTES else "large"]
        if len(lane.waiting) >= self.max_queue:
            raise QueueFull
        return await lane.finish(_Work(job, self.predictor))


class _Work:
    """A job on its way. Texts are split only as their turn comes, and described as soon as they are read."""

    def __init__(self, job: Job, predictor: BasePredictor) -> None:
        self.job = job
        self.due = time.monotonic() + job.size / _BYTES_A_SECOND
        self.answer: asyncio.Future[list[Any]] = asyncio.get_running_loop().create_future()
        self.predictions: list[Any] = []
        self.error: Exception | None = None
        self._predictor = predictor
        self._texts = enumerate(job.texts)
        self._queries: deque[Prepared] = deque()
        self._unread: deque[list[Sentence]] = deque()  # passages, since label consistency links their sentences
        self._readings: deque[Reading] = deque()

    def next_slice(self) -> list[Sentence]:
        sentences: list[Sentence] = []
        words = 0
        while words < _WORDS_A_SLICE and (self._unread or self._split_more()):
            passage = self._unread.popleft()
            sentences += passage
            words += sum(len(sentence) + 1 for sentence in passage)
        return [] if self.error else sentences

    def take(self, readings: Iterable[Reading]) -> None:
        top_k, least = self.job.top_k, self.job.min_probability
        self._readings += readings
        while self._queries and len(self._queries[0].sentences) <= len(self._readings):
            query = self._queries.popleft()
            own = [self._readings.popleft() for _ in query.sentences]
            if self.job.wants_readings:
                self.predictions.append(ReadText(query, own))
                continue
            prediction = self._predictor.describe(query, join_readings(own, top_k), top_k=top_k, min_probability=least)
            if self.job.with_uncertainty:
                prediction["uncertainty"] = 1 - confidence_of(own)
            self.predictions.append(prediction)

    def _split_more(self) -> bool:
        """Whether a text was left that has sentences. A bad text fails its own job alone."""
        for place, text in self._texts:
            try:
                self._queries.append(self._predictor.prepare(text))
            except DataError as error:
                self.error = DataError(f"texts[{place}]", str(error))
                return False
            self._unread += passages(self._queries[-1].sentences)
            if self._unread:
                return True
        return False


class _Lane:
    """One thread, which always gives its next slice to the work that is due first."""

    def __init__(self, predictor: BasePredictor) -> None:
        self.waiting: list[_Work] = []
        self.profile, self.spans = Profile(), Counter[str]()
        self._predictor = predictor
        self._thread = ThreadPoolExecutor(1, "seqvat")
        self._draining: asyncio.Task[None] | None = None

    async def finish(self, work: _Work) -> list[Any]:
        self._enqueue(work)
        if self._draining is None or self._draining.done():
            self._draining = asyncio.create_task(self._drain())
        try:
            return await work.answer
        except asyncio.CancelledError:
            self.waiting = [other for other in self.waiting if other is not work]
            raise

    def _enqueue(self, work: _Work) -> None:
        insort(self.waiting, work, key=lambda each: each.due)

    async def _drain(self) -> None:
        while self.waiting:
            count = max(1, sum(total <= SMALL_BYTES for total in accumulate(work.job.size for work in self.waiting)))
            batch, self.waiting = self.waiting[:count], self.waiting[count:]
            try:
                await asyncio.get_running_loop().run_in_executor(self._thread, self._advance, batch)
            except Exception as error:  # a bug must fail these requests, not leave them hanging
                for work in batch:
                    work.error = error
            for work in batch:
                if work.answer.cancelled():
                    continue
                if work.error:
                    work.answer.set_exception(work.error)
                elif len(work.predictions) == len(work.job.texts):
                    work.answer.set_result(work.predictions)
                else:
                    self._enqueue(work)

    def _advance(self, batch: list[_Work]) -> None:
        slices = [work.next_slice() for work in batch]
        sentences = [sentence for each in slices for sentence in each]
        found = self._predictor.read(sentences, max(work.job.top_k for work in batch))
        self.spans.update(span.label for reading in found for span in (*reading.spans, *reading.inner_spans))
        self._predictor.watch.count(self.profile, sentences, sum(len(reading.spans) for reading in found))
        readings = iter(found)
        for work, each in zip(batch, slices, strict=True):
            work.take(islice(readings, len(each)))
