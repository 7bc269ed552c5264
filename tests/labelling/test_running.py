"""The command and `seqvat.label`, as real processes on loopback."""

import asyncio
import json
import os
import random
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from unittest import mock

import httpx
import psutil
import pytest

import seqvat
from seqvat.labelling.process import TrainingProcess
from seqvat.serving import running
from tests.errands import QUICK, gold_spans, served, texts, triples

pytestmark = pytest.mark.slow


def answer_one(client, by):
    """Answer a text, and return it once that is acknowledged."""
    shown = client.get("/label/next", params={"by": by}).json()
    body = {"id": shown["id"], "by": by, "spans": gold_spans(shown["text"])}
    client.post("/label/answer", json=body).raise_for_status()
    return shown["text"]


def test_kills_lose_and_double_no_answer_of_two_clients(tmp_path, write):
    raw, folder = write("\n".join(texts(1500))), tmp_path / "run"
    acknowledged, an_answer_came = [], threading.Semaphore(0)

    def work(address, by):
        with httpx.Client(base_url=address, trust_env=False, timeout=60) as client, suppress(httpx.TransportError):
            while True:
                acknowledged.append((answer_one(client, by), by))
                an_answer_came.release()

    chance = random.Random(0)
    for _ in range(4):
        with ThreadPoolExecutor(2) as clients, served(raw, "-s", folder, "--types", "person,city") as (server, address):
            working = [clients.submit(work, address, by) for by in ("ann", "bo")]
            for _ in range(chance.randrange(3, 12)):
                assert an_answer_came.acquire(timeout=60)
            time.sleep(chance.random() / 50)
            server.kill()
        for each in working:
            each.result()
        records = [json.loads(line) for line in (folder / "labels.jsonl").read_text().splitlines()]
        assert len({each["text"] for each in records}) == len(records)
        assert len({text for text, _ in acknowledged}) == len(acknowledged)
        assert set(acknowledged) <= {(each["text"], each["by"]) for each in records}
        assert all(triples(each["spans"]) == triples(gold_spans(each["text"])) for each in records)


def test_the_command_trains_in_a_process_that_ends_with_it(tmp_path, write, cli):
    raw, config, folder = write("\n".join(texts())), write(json.dumps(QUICK), "quick.json"), tmp_path / "run"
    with served(raw, "-s", folder, "--types", "person, city", "--config", config) as (server, address):
        with httpx.Client(base_url=address, trust_env=False, timeout=60) as client:
            for _ in range(9):
                answer_one(client, "ann")
            progress = {"trained_on": 0, "problem": None}
            while not progress["trained_on"]:
                assert progress["problem"] is None
                time.sleep(0.2)
                progress = client.get("/label/progress").json()
        children = psutil.Process(server.pid).children()
        server.send_signal(signal.SIGINT)
        assert server.wait() == 0
        log = server.stderr.read()  # which ends only once the children have closed it too
        assert "Traceback" not in log and "leaked" not in log
    assert children
    cli("evaluate", folder, folder / "labels.jsonl")


def test_the_training_process_starts_anew_after_it_died():
    with TrainingProcess() as process:
        assert process.submit(os._exit, 1).exception() is not None
        assert process.submit(os.getpid).result() != os.getpid()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([], "name what to label"),
        (["--types", "a", "--schema", "schema.yaml"], "not both"),
        (["--types", "O"], "cannot name a type"),
        (["--types", "a", "--model", "missing"], "missing"),
    ],
)
def test_bad_flags_get_one_message(tmp_path, write, cli, flags, message):
    assert message in cli("label", write("a text"), "-s", tmp_path / "run", "--port", 0, *flags, fails=True).output


def test_off_loopback_it_needs_a_token(tmp_path, write, cli, monkeypatch):
    listener = mock.MagicMock()
    listener.__enter__.return_value.getsockname.return_value = ("0.0.0.0", 8000)
    listener.__exit__.return_value = False
    monkeypatch.setattr(running, "bind", lambda host, port: listener)
    result = cli("label", write("a text"), "-s", tmp_path / "run", "--types", "a", "--host", "0.0.0.0", fails=True)
    assert "SEQVAT_TOKEN" in result.output


def test_python_serves_texts_in_memory_inside_an_event_loop(tmp_path, monkeypatch):
    run_server = running.run_server

    def serve_one_answer(app, listener, until):
        address = f"http://127.0.0.1:{listener.getsockname()[1]}"
        with httpx.Client(base_url=address, trust_env=False, timeout=60) as client:
            run_server(app, listener, lambda: asyncio.to_thread(answer_one, client, "ann"))

    async def cell():
        seqvat.label(["Ada is in Tolan", None], ["person", "city"], tmp_path, port=0)

    monkeypatch.setattr(running, "run_server", serve_one_answer)
    asyncio.run(cell())
    assert triples(json.loads((tmp_path / "labels.jsonl").read_text())["spans"]) == [(0, 3, "person"), (10, 15, "city")]
