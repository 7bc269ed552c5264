"""Time `seqvat label` from an answer to the next text while it trains, and kill it while two clients answer.

The raw lines are those of TEXT, each with a number after it, over and over. An answer marks the text's last word.
"""

import argparse
import json
import random
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from itertools import cycle, islice
from pathlib import Path

import httpx
import numpy as np
import psutil


def write_lines(source: Path, count: int, path: Path) -> Path:
    lines = cycle(source.read_text(encoding="utf-8").splitlines())
    with path.open("w", encoding="utf-8") as stream:
        stream.writelines(f"{line} {number}\n" for number, line in enumerate(islice(lines, count)))
    return path


@contextmanager
def served(raw: Path, folder: Path) -> Iterator[tuple[psutil.Process, str]]:
    """Run the command, and kill it when the block ends."""
    command = [sys.executable, "-m", "seqvat", "label", raw, "-s", folder, "--types", "last", "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            line = next(line for line in server.stderr if line.startswith("Label at"))
            yield psutil.Process(server.pid), re.search(r"http://[\d.]+:\d+", line)[0]
        finally:
            server.kill()


def answer(client: httpx.Client, shown: dict, by: str) -> None:
    start, end = shown["words"][-1]
    body = {"id": shown["id"], "by": by, "spans": [{"start": start, "end": end, "label": "last"}]}
    client.post("/label/answer", json=body).raise_for_status()


def next_text(client: httpx.Client, by: str) -> dict:
    return client.get("/label/next", params={"by": by}).raise_for_status().json()


def latency(raw: Path, folder: Path, answers: int) -> None:
    """Answer five texts a second, so that a model is nearly always training: drafts, and then the full recipe."""
    started = time.perf_counter()
    with served(raw, folder) as (server, address), httpx.Client(base_url=address, trust_env=False) as client:
        print(f"Started in {time.perf_counter() - started:.0f} s.")
        seconds, memory, shown = [], 0, next_text(client, "ann")
        for number in range(answers):
            if number == answers * 2 // 3:
                client.post("/label/finish").raise_for_status()
            progress = client.get("/label/progress").json()
            started = time.perf_counter()
            answer(client, shown, "ann")
            shown = next_text(client, "ann")
            if progress["training"]:
                seconds.append(time.perf_counter() - started)
            memory = max(memory, sum(each.memory_info().rss for each in (server, *server.children())))
            time.sleep(0.2)
    median, p99, most = 1000 * np.percentile(seconds, [50, 99, 100])
    print(f"{len(seconds)} answers while training: median {median:.0f} ms, p99 {p99:.0f} ms, most {most:.0f} ms.")
    print(
        f"Memory of all processes: {memory / 1e9:.2f} GB. The last model learned from {progress['trained_on']} texts."
    )


def kills(raw: Path, folder: Path, count: int) -> None:
    acknowledged, lost, chance = [], set(), random.Random(0)

    def work(address: str, by: str) -> None:
        with httpx.Client(base_url=address, trust_env=False) as client, suppress(httpx.TransportError):
            while True:
                shown = next_text(client, by)
                answer(client, shown, by)
                acknowledged.append(shown["id"])

    for _ in range(count):
        with ThreadPoolExecutor(2) as clients, served(raw, folder) as (_, address):
            working = [clients.submit(work, address, by) for by in ("ann", "bo")]
            time.sleep(chance.uniform(0.1, 1))
        for each in working:
            each.result()
        saved = [json.loads(line)["id"] for line in (folder / "labels.jsonl").read_bytes().splitlines()]
        lost |= set(acknowledged).difference(saved)
    doubled = {id for ids in (saved, acknowledged) for id, times in Counter(ids).items() if times > 1}
    print(f"{count} kills: {len(acknowledged)} answers acknowledged, {len(lost)} lost, {len(doubled)} doubled.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("text", type=Path)
    parser.add_argument("parts", nargs="+", choices=["latency", "kills"])
    parser.add_argument("--lines", type=int, default=1_000_000)
    parser.add_argument("--answers", type=int, default=450)
    parser.add_argument("--kills", type=int, default=20)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if "latency" in arguments.parts:
            raw = write_lines(arguments.text, arguments.lines, folder / "many.txt")
            latency(raw, folder / "latency", arguments.answers)
        if "kills" in arguments.parts:
            kills(write_lines(arguments.text, 5_000, folder / "few.txt"), folder / "kills", arguments.kills)


if __name__ == "__main__":
    main()
