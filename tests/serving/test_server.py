import asyncio
import http.client
import json
import re
import signal
import subprocess
import sys
import threading

import httpx
import pytest
from fastapi.testclient import TestClient
from prometheus_client.parser import text_string_to_metric_families

import seqvat
from seqvat.serving.server import create_app


@pytest.fixture
def predictor(model):
    return seqvat.load(model)


@pytest.mark.parametrize(
    ("body", "status"),
    [
        (b"", 400),
        (b"{", 400),
        (b'{"texts": ["\xff"]}', 400),
        (b'{"texts": ["\\ud83c"]}', 400),
        (b"[" * 5000, 400),
        (b"[]", 422),
        (b'{"texts": "a"}', 422),
        (b'{"texts": [1]}', 422),
        (b'{"texts": [{"words": [1]}]}', 422),
        (b'{"texts": [], "top_k": 99}', 422),
        (b'{"texts": [], "min_probability": NaN}', 422),
        (json.dumps({"texts": ["a " * 10_001]}).encode(), 200),
        (json.dumps({"texts": ["a" * 30_000]}).encode(), 413),
        (iter([b" " * 20_000] * 2), 413),
        (b'{"texts": []}', 200),
    ],
    ids=range(15),
)
def test_status_of_a_body(predictor, body, status):
    with TestClient(create_app(predictor, max_body_bytes=30_000)) as client:
        assert client.post("/predict", content=body).status_code == status


def test_the_token_guards_the_model_but_not_health(predictor):
    with TestClient(create_app(predictor, token="sesame")) as client:
        for header, status in (
            ({}, 401),
            ({"Authorization": "Bearer no"}, 401),
            ({"Authorization": "Bearer sesame"}, 200),
        ):
            assert client.post("/predict", json={"texts": ["a"]}, headers=header).status_code == status
            assert client.get("/model", headers=header).status_code == status
        assert client.get("/health").json() == {"status": "ok"}
        assert "texts" in json.dumps(client.get("/openapi.json").json()["paths"]["/predict"])


def test_a_document_comes_back_whole_with_its_id(predictor):
    document = {"id": "a.txt", "text": "How do I boil eggs?\n\nFry the crème. " * 1_200}
    with TestClient(create_app(predictor)) as client:
        (found,) = client.post("/predict", json={"texts": [document]}).json()["predictions"]
        assert client.get("/model").json()["example"] == predictor.example
    assert (found["id"], found["tags"]) == ("a.txt", predictor.predict(document)["tags"])


def test_waiting_requests_share_a_batch_and_a_full_queue_is_refused(predictor, monkeypatch):
    read, sizes, entered, released = predictor.read, [], threading.Event(), threading.Event()

    def held_read(sentences, top_k):
        sizes.append(len(sentences))
        entered.set()
        released.wait(30)
        return read(sentences, top_k)

    async def crowd():
        transport = httpx.ASGITransport(create_app(predictor, max_queue=4))
        async with httpx.AsyncClient(transport=transport, base_url="http://127.0.0.1") as client:
            requests = [asyncio.create_task(client.post("/predict", json={"texts": ["0"]}))]
            await asyncio.to_thread(entered.wait, 30)
            requests += [
                asyncio.create_task(client.post("/predict", json={"texts": [text]}))
                for text in ("1", {}, "3", "4", "5")
            ]
            await asyncio.wait(requests, return_when=asyncio.FIRST_COMPLETED)
            released.set()
            return await asyncio.gather(*requests)

    monkeypatch.setattr(predictor, "read", held_read)
    responses = asyncio.run(crowd())
    assert [response.status_code for response in responses] == [200, 200, 422, 200, 200, 503]
    assert [responses[n].json()["predictions"][0]["text"] for n in (0, 1, 3, 4)] == ["0", "1", "3", "4"]
    assert sizes == [1, 3]


@pytest.fixture
def server(model):
    with subprocess.Popen(
        [sys.executable, "-m", "seqvat", "serve", model, "--port", "0"], stderr=subprocess.PIPE, text=True
    ) as process:
        yield process, int(re.search(r"http://127\.0\.0\.1:(\d+)", process.stderr.readline())[1])
        process.kill()


def test_a_request_in_flight_is_answered_before_shutdown(server):
    process, port = server
    body, connection = b'{"texts": ["boil eggs"]}', http.client.HTTPConnection("127.0.0.1", port, timeout=60)
    connection.request("POST", "/predict", body[:5], {"Content-Length": str(len(body))})
    assert httpx.get(f"http://127.0.0.1:{port}/health", trust_env=False, timeout=60).is_success
    process.terminate()
    connection.send(body[5:])
    assert json.load(connection.getresponse())["predictions"][0]["words"] == ["boil", "eggs"]
    assert process.wait(60) in (0, -signal.SIGTERM)


def test_the_server_applies_overrides_to_its_model(model):
    command = [sys.executable, "-m", "seqvat", "serve", model, "--port", "0", "-o", '{"model.decoder.nonsense": 1}']
    ended = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert ended.returncode and "model.decoder" in ended.stderr and "nonsense" in ended.stderr


def test_metrics_count_requests_spans_and_text(model):
    predictor, texts = seqvat.load(model), ["how long do I boil eggs", "fry the qzqz"]
    with TestClient(create_app(predictor, token="t"), headers={"Authorization": "Bearer t"}) as client:
        client.post("/predict", json={"texts": texts}), client.post("/predict", json={}), client.get("/secret")
        families = text_string_to_metric_families(client.get("/metrics").text)
        assert client.get("/metrics", headers={"Authorization": ""}).status_code == 401
    found = {(each.name, *each.labels.values()): each.value for family in families for each in family.samples}
    foods = sum(span["label"] == "food" for each in predictor.predict_batch(texts) for span in each["spans"])
    expected = {
        ("seqvat_requests_total", "/predict", "200"): 1,
        ("seqvat_requests_total", "/predict", "422"): 1,
        ("seqvat_requests_total", "none", "404"): 1,
        ("seqvat_request_seconds_count", "/predict"): 2,
        ("seqvat_queue", "small"): 0,
        ("seqvat_spans_total", "food"): foods,
        ("seqvat_text_total", "words"): 9,
        ("seqvat_text_total", "unknown_words"): 1,
    }
    assert foods and {key: found[key] for key in expected} == expected
    assert ("seqvat_text_usual", "unknown_words") in found
