"""One model deployed: its ONNX export on a test set, latency, and bounded tests of load on loopback."""

import argparse
import http.client
import json
import random
import re
import subprocess
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import numpy as np

import seqvat
from seqvat.models.export import export_onnx

from benchmarks.shared.corpora import f1, read, tags
from benchmarks.shared.timing import SEQVAT

CLIENTS = 32
PARTS = ["onnx", "latency", "load", "crowded", "marks"]
BODY_LIMIT = 1_000_000
BAD_BODIES = [(b"{", 400), (b"\xff", 400), (b'{"texts": 3}', 422), (b'{"texts": [{}]}', 422), (b" " * 30_000, 413)]


def post(connection: http.client.HTTPConnection, body: bytes) -> tuple[int, dict]:
    connection.request("POST", "/predict", body)
    response = connection.getresponse()
    answer = response.read()
    return response.status, json.loads(answer) if response.status == 200 else {}


def connect(port: int) -> http.client.HTTPConnection:
    return http.client.HTTPConnection("127.0.0.1", port, timeout=300)


def encode(*texts: str, top_k: int = 0) -> bytes:
    return json.dumps({"texts": texts, "top_k": top_k}, ensure_ascii=False).encode()


def timed(port: int, body: bytes | None) -> tuple[int, float]:
    """The status and seconds of a prediction, or with no body of /health. Parsing would slow the other clients."""
    started, connection = time.perf_counter(), connect(port)
    connection.request(*(("POST", "/predict", body) if body else ("GET", "/health")))
    response = connection.getresponse()
    response.read()
    return response.status, time.perf_counter() - started


@contextmanager
def serving(model: str, max_body_bytes: int) -> Iterator[tuple[int, int]]:
    """The port and process id of a server."""
    command = [*SEQVAT, "serve", model, "--port", "0", "--max-body-bytes", str(max_body_bytes)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            yield int(server.stderr.readline().rpartition(":")[2]), server.pid
        finally:
            server.terminate()


def crowded(port: int, texts: list[str]) -> None:
    """One sentence, ten times a second, for as long as a request of the largest size is in flight."""
    prose = ("\n\n".join(texts) + "\n\n").encode("ascii", "ignore").decode()
    prose = (prose * (BODY_LIMIT // len(prose) + 1))[:BODY_LIMIT]
    while len(encode(prose)) > BODY_LIMIT:
        prose = prose[:-1_000]
    largest = {
        "50 texts of 9,990 words": encode(*["a " * 9_990] * 50),
        "the same with top_k 20": encode(*["a " * 9_990] * 50, top_k=20),
        "one document": encode(prose),
        "one document of distinct words": encode(" ".join(f"({number:x})" for number in range(133_000))),
    }
    for name, body in largest.items():
        small, health = [], []
        with ThreadPoolExecutor(1) as pool:
            large = pool.submit(timed, port, body)
            while not (small and large.done()):
                small.append(timed(port, encode(texts[len(small) % len(texts)])))
                health.append(timed(port, None))
                time.sleep(0.1)
        assert {status for status, _ in small + health} == {200}
        status, seconds = large.result()
        waits = [seconds for _, seconds in small]
        print(
            f"crowded by {name} ({len(body):,} bytes; {status} in {seconds:.1f} s): one sentence in a median of "
            f"{np.median(waits):.3f} s and at worst {max(waits):.3f} s, of {len(waits)}; "
            f"/health at worst {max(health)[1]:.3f} s",
            flush=True,
        )


def marks(port: int) -> None:
    texts = {"100,000 combining marks": "e" + "\u0301\u0323" * 50_000, "1,000,000 letters": "e" * 1_000_000}
    for name, text in texts.items():
        runs = [timed(port, encode(text)) for _ in range(9)]
        print(f"marks: {name}: {runs[0][0]} in a median of {np.median([seconds for _, seconds in runs]):.4f} s")


def latency(name: str, answer: Callable[[str], object], texts: list[str]) -> None:
    times = []
    for text in (texts * 2000)[:2000]:
        started = time.perf_counter()
        answer(text)
        times.append(1000 * (time.perf_counter() - started))
    print(f"{name}: median {np.median(times[50:]):.2f} ms, p99 {np.percentile(times[50:], 99):.2f} ms", flush=True)


def load_test(port: int, pid: int, expected: dict[str, list[str]], requests: int) -> None:
    texts, outcomes, memory = list(expected), Counter[str](), []

    def client(seed: int, count: int) -> Counter[str]:
        chance, connection, seen = random.Random(seed), connect(port), Counter[str]()
        for _ in range(count):
            asked = chance.sample(texts, chance.randint(1, 2))
            body, wanted = (
                chance.choice(BAD_BODIES) if chance.random() < 0.1 else (json.dumps({"texts": asked}).encode(), 200)
            )
            status, answer = post(connection, body)
            found = [(each["text"], each["tags"]) for each in answer.get("predictions", ())]
            is_right = status == wanted and (status != 200 or found == [(text, expected[text]) for text in asked])
            seen[f"{status} {'as expected' if is_right else 'WRONG'}"] += 1
        return seen

    started = time.perf_counter()
    with ThreadPoolExecutor(CLIENTS) as pool:
        for wave in range(5):
            seeds = range(wave * CLIENTS, (wave + 1) * CLIENTS)
            outcomes += sum(pool.map(client, seeds, [-(-requests // (5 * CLIENTS))] * CLIENTS), Counter())
            memory.append(int(re.search(r"VmRSS:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) // 1024)
    print(f"load: {outcomes.total()} requests in {time.perf_counter() - started:.0f} s, {dict(outcomes)}")
    print(f"load: resident MB after each fifth: {memory}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("test", type=Path)
    parser.add_argument("--only", nargs="+", default=PARTS, choices=PARTS)
    parser.add_argument("--requests", type=int, default=50_000)
    arguments = parser.parse_args()
    original, test = seqvat.load(arguments.model, device="cpu"), read(arguments.test)
    texts, reference = [" ".join(sentence.words) for sentence in test], tags(original, test)
    with tempfile.TemporaryDirectory() as scratch:
        for name in ("float32", "int8") if {"onnx", "latency"} & set(arguments.only) else ():
            export_onnx(original.archive, Path(scratch, name), int8=name == "int8")
            exported = seqvat.load(Path(scratch, name))
            found, size = tags(exported, test), Path(scratch, name, "model.onnx").stat().st_size / 1e6
            same = sum(a == b for a, b in zip(found, reference, strict=True))
            print(
                f"{name}: {size:.1f} MB, same tags on {same} of {len(test)}, "
                f"F1 {f1(test, found):.2f} (the archive {f1(test, reference):.2f})"
            )
            if "latency" in arguments.only:
                latency(f"{name} in process", exported.predict, texts)
    if "latency" in arguments.only:
        with serving(arguments.model, BODY_LIMIT) as (port, _):
            connection = connect(port)
            latency("the archive over HTTP", lambda text: post(connection, encode(text)), texts)
    if "load" in arguments.only:
        expected = {each["text"]: each["tags"] for each in original.predict_batch(texts)}
        with serving(arguments.model, 20_000) as (port, pid):
            load_test(port, pid, expected, arguments.requests)
    if "crowded" in arguments.only:
        with serving(arguments.model, BODY_LIMIT) as (port, _):
            crowded(port, texts)
    if "marks" in arguments.only:
        with serving(arguments.model, 2 * BODY_LIMIT) as (port, _):  # so that the letters are tagged, not refused
            marks(port)


if __name__ == "__main__":
    main()
