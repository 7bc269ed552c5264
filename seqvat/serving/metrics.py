"""`/metrics`, in Prometheus' format."""

import time
from collections.abc import Iterator
from dataclasses import asdict

from prometheus_client import CollectorRegistry, Counter, Histogram
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from seqvat.serving.batcher import Batcher


class ModelFigures(Collector):
    """Reports the queues, the spans found and the counts of the text that was read, at each scrape."""

    def __init__(self, batcher: Batcher) -> None:
        self._batcher = batcher

    def collect(self) -> Iterator[Metric]:
        predictor, queues = self._batcher.predictor, self._batcher.queues
        waiting = GaugeMetricFamily("seqvat_queue", "Requests that wait for the model.", labels=["size"])
        for size, queue in queues.items():
            waiting.add_metric([size], len(queue.waiting))
        spans = CounterMetricFamily("seqvat_spans", "Spans found.", labels=["type"])
        for label in predictor.span_labels:
            spans.add_metric([label], sum(queue.spans[label] for queue in queues.values()))
        text = CounterMetricFamily("seqvat_text", "Counts of the text that was read.", labels=["count"])
        profiles = [asdict(queue.profile) for queue in queues.values()]
        for name in profiles[0]:
            text.add_metric([name], sum(profile[name] for profile in profiles))
        usual = GaugeMetricFamily("seqvat_text_usual", "The figures of the model's dev text.", labels=["figure"])
        for name, value in predictor.drift.usual.items():
            usual.add_metric([name], value)
        yield from (waiting, spans, text, usual)


class Timing:
    """ASGI middleware that counts and times requests. It labels them by route, since a client chooses the path."""

    def __init__(self, app: ASGIApp, registry: CollectorRegistry) -> None:
        self._app = app
        self._requests = Counter("seqvat_requests", "Requests answered.", ["route", "status"], registry=registry)
        self._seconds = Histogram("seqvat_request_seconds", "Time to answer.", ["route"], registry=registry)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started, status = time.perf_counter(), 500

        async def noting_status(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            await self._app(scope, receive, noting_status)
        finally:
            if scope["type"] == "http":
                route = getattr(scope.get("route"), "path", "none")
                self._requests.labels(route, status).inc()
                self._seconds.labels(route).observe(time.perf_counter() - started)
