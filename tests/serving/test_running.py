import asyncio
import http.client
import json
import socket
import threading
from contextlib import ExitStack, closing

import pytest

import seqvat
from seqvat.serving import running as running_module, steps
from seqvat.serving.batcher import Batcher
from seqvat.serving.server import create_app

HALF_A_BODY = b"POST /predict HTTP/1.1\r\nHost: a\r\nContent-Length: 99\r\n\r\n{"


class Running:
    """A server in a thread, whose model waits to be released."""

    def __init__(self, predictor):
        self.entered, self.released, self.stack = threading.Event(), threading.Event(), ExitStack()
        self._read, predictor.read = predictor.read, self._held_read
        listener = socket.create_server(("127.0.0.1", 0))
        self.address = listener.getsockname()
        self.stop = threading.Event()
        arguments = (create_app(predictor), listener, lambda: asyncio.to_thread(self.stop.wait))
        self.thread = threading.Thread(target=running_module.run_server, args=arguments, daemon=True)
        self.thread.start()

    def _held_read(self, sentences, top_k):
        self.entered.set()
        assert self.released.wait(30)
        return self._read(sentences, top_k)

    def send(self, data):
        client = self.stack.enter_context(socket.create_connection(self.address, timeout=30))
        client.sendall(data)
        return client

    def request(self, *arguments):
        client = self.stack.enter_context(closing(http.client.HTTPConnection(*self.address, timeout=30)))
        client.request(*arguments)
        return client

    def start_prediction(self, text="boil eggs"):
        client = self.request("POST", "/predict", json.dumps({"texts": [text]}))
        assert self.entered.wait(30)
        return client


@pytest.fixture
def running(model, monkeypatch):
    monkeypatch.setattr(running_module, "IDLE_SECONDS", 0.5)
    monkeypatch.setattr(steps, "PATIENCE", 0.5)
    running = Running(seqvat.load(model))
    with running.stack:
        yield running
    running.released.set()
    running.stop.set()
    running.thread.join(30)
    assert not running.thread.is_alive()


def test_silent_clients_are_closed_but_not_one_that_waits_for_the_model(running):
    waiting = running.start_prediction()
    silent, half_a_header, half_a_body = (running.send(start) for start in (b"", b"POST /pre", HALF_A_BODY))
    assert silent.recv(1) == half_a_header.recv(1) == b""
    assert half_a_body.makefile("rb").read().startswith(b"HTTP/1.1 408")
    running.released.set()
    assert waiting.getresponse().status == 200


def test_a_client_that_disconnects_cancels_its_job(running, monkeypatch):
    predict, ended = Batcher.predict, threading.Event()

    async def watched(*arguments):
        try:
            return await predict(*arguments)
        finally:
            ended.set()

    monkeypatch.setattr(Batcher, "predict", watched)
    running.start_prediction().close()
    assert ended.wait(20)


def test_shutdown_waits_for_the_model_but_not_for_a_stalled_client(running):
    stalled, waiting = running.send(HALF_A_BODY), running.start_prediction("é " * 2_000)
    running.stop.set()
    assert stalled.makefile("rb").read().startswith(b"HTTP/1.1 408")
    running.released.set()
    assert json.load(waiting.getresponse())["predictions"][0]["words"] == ["é"] * 2_000
