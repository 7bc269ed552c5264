"""Two queues in front of the model, so that small requests share a batch and never wait for a large one."""

import asyncio
from collections import Counter, deque
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

from seqvat.common.errors import DataError
from seqvat.inference.cutting import Prepared, Query
from seqvat.inference.predictor import BasePredictor, ReadText
from seqvat.inference.profile import Profile
from seqvat.inference.readings import Reading, confidence_of, join_readings

SMALL_BYTES = 4_000
"""The size of the largest small request, and of all that share a batch."""


class QueueFull(Exception):
    pass


@dataclass(frozen=True)
class Job:
    texts: list[Query]
    top_k: int
    min_probability: float
    size: int = 0
    """The bytes of the request, which stand for its cost."""
    with_uncertainty: bool = False
    """Whether each prediction gets an `uncertainty`, as `select` ranks by. That needs a `top_k`."""
    wants_readings: bool = False
    """Whether each answer is a `ReadText`, and not a prediction."""


class Batcher:
    """Sends each job to the queue of small requests or to that of large ones."""

    def __init__(self, predictor: BasePredictor, *, max_queue: int) -> None:
        self.predictor = predictor
        self.max_queue = max_queue
        self.queues = {"small": _Queue(predictor), "large": _Queue(predictor)}

    async def predict(self, job: Job) -> list[Any]:
        """Return an answer for each text of the job. Cancelling this drops the job."""
        queue = self.queues["small" if job.size <= SMALL_BYTES else "large"]
        if len(queue.waiting) >= self.max_queue:
            raise QueueFull
        return await queue.answer(job)


@dataclass(eq=False)
class _Ticket:
    """A job in a queue, with its answers so far."""

    job: Job
    done: asyncio.Future[None]
    answers: list[Any] = field(default_factory=list)
    error: Exception | None = None


class _Queue:
    """Jobs in the order of their arrival, and one thread. What arrives while it works forms its next batch."""

    def __init__(self, predictor: BasePredictor) -> None:
        self.waiting: deque[_Ticket] = deque()
        self.profile = Profile()
        """Counts of all the text that it has read."""
        self.spans: Counter[str] = Counter()
        self._predictor = predictor
        self._thread = ThreadPoolExecutor(1, "seqvat")
        self._working: asyncio.Task[None] | None = None

    async def answer(self, job: Job) -> list[Any]:
        ticket = _Ticket(job, asyncio.get_running_loop().create_future())
        self.waiting.append(ticket)
        if self._working is None or self._working.done():
            self._working = asyncio.create_task(self._work_until_empty())
        try:
            await ticket.done
        finally:
            if ticket in self.waiting:  # its client has gone
                self.waiting.remove(ticket)
        if ticket.error:
            raise ticket.error
        return ticket.answers

    async def _work_until_empty(self) -> None:
        while self.waiting:
            batch = self._next_batch()
            try:
                await asyncio.get_running_loop().run_in_executor(self._thread, self._tag, batch)
            except Exception as error:  # a bug must fail these requests, not leave them hanging
                for ticket in batch:
                    ticket.error = error
            for ticket in batch:
                if not ticket.done.cancelled():
                    ticket.done.set_result(None)

    def _next_batch(self) -> list[_Ticket]:
        """Take the first job that waits, and as many more as fit in a batch."""
        batch = [self.waiting.popleft()]
        size = batch[0].job.size
        while self.waiting and size + self.waiting[0].job.size <= SMALL_BYTES:
            batch.append(self.waiting.popleft())
            size += batch[-1].job.size
        return batch

    def _tag(self, batch: Sequence[_Ticket]) -> None:
        """Give each ticket its answers or its error. It stops early if every client has gone."""
        texts = [(ticket, query) for ticket in batch for query in self._prepare(ticket)]
        top_k = max(ticket.job.top_k for ticket in batch)
        readings_by_text = self._predictor.read_sentences([query.sentences for _, query in texts], top_k)
        for (ticket, query), readings in zip(texts, readings_by_text, strict=False):
            self._count(query, readings)
            ticket.answers.append(self._describe(ticket.job, query, readings))
            if all(each.done.cancelled() for each in batch):
                return

    def _prepare(self, ticket: _Ticket) -> list[Prepared]:
        """Cut the texts of a job. A bad text fails its own job alone."""
        queries = []
        for place, text in enumerate(ticket.job.texts):
            try:
                queries.append(self._predictor.prepare(text))
            except DataError as error:
                ticket.error = DataError(f"texts[{place}]", str(error))
                return []
        return queries

    def _count(self, query: Prepared, readings: Sequence[Reading]) -> None:
        self.spans.update(span.label for reading in readings for span in (*reading.spans, *reading.inner_spans))
        self._predictor.drift.count(self.profile, query.sentences, sum(len(reading.spans) for reading in readings))

    def _describe(self, job: Job, query: Prepared, readings: Sequence[Reading]) -> Any:
        if job.wants_readings:
            return ReadText(query, readings)
        reading = join_readings(readings, job.top_k)
        prediction = self._predictor.describe(query, reading, top_k=job.top_k, min_probability=job.min_probability)
        if job.with_uncertainty:
            prediction["uncertainty"] = 1 - confidence_of(readings)
        return prediction
