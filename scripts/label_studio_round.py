"""Run one round of labelling against a real Label Studio, and record it in fixtures/label_studio for the tests.

    python scripts/label_studio_round.py http://127.0.0.1:8080 TOKEN

TOKEN is a legacy API token, and docs/guides/labelling.md says how to start Label Studio.
The round adds a project there.
Nobody annotates: the "corrections" are the labels of the sample corpus, sent through Label Studio's API.
"""

import json
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from typing import Any

import httpx

import seqvat
from seqvat.common.config import LIBRARY
from seqvat.data.spans import to_spans
from seqvat.data.text import join_words
from seqvat.formats.reading import build_reader
from seqvat.testing import tiny_config

FIXTURE = Path(__file__).parent.parent / "fixtures/label_studio"
SAMPLE = LIBRARY / "cooking"
PASSWORD = "secret"
UNSELECTED = {"🥚 boil two eggs": [(2, 6, "method"), (7, 10, "quantity"), (11, 15, "food")], "thanks": []}


class Recorder(BaseHTTPRequestHandler):
    """Stands between Label Studio and `seqvat serve`, and keeps the first request of each route with its answer."""

    target = ""
    exchange: dict[str, dict[str, Any]] = {}  # noqa: RUF012

    def forward(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        headers = {name: self.headers[name] for name in ("Authorization", "Content-Type") if name in self.headers}
        answer = httpx.request(self.command, self.target + self.path, content=body, headers=headers)
        asked = json.loads(body or "null")
        if asked and "access_token" in asked:
            asked["access_token"] = "the-owners-access-token"
        request = {"method": self.command, "path": self.path, "headers": headers, "body": asked}
        self.exchange.setdefault(self.path, request | {"status": answer.status_code, "answer": answer.json()})
        self.send_response(answer.status_code)
        self.end_headers()
        self.wfile.write(answer.content)

    do_GET = do_POST = forward


@contextmanager
def serving(model: Path) -> Iterator[None]:
    command = [sys.executable, "-m", "seqvat", "serve", model, "--port", "0", "--token", PASSWORD]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            Recorder.target = next(line for line in server.stderr if line.startswith("Serving on")).split()[-1]
            yield
        finally:
            server.terminate()


class Project:
    def __init__(self, address: str, token: str, backend: str) -> None:
        self.client = httpx.Client(base_url=f"{address}/api", headers={"Authorization": f"Token {token}"}, timeout=120)
        interface = httpx.get(f"{Recorder.target}/label-studio/interface", auth=("anyone", PASSWORD)).text
        self.id = self.call("POST", "projects/", {"title": "Cooking", "label_config": interface})["id"]
        login = {"auth_method": "BASIC_AUTH", "basic_auth_user": "anyone", "basic_auth_pass": PASSWORD}
        self.connection = {"project": self.id, "url": backend, **login}
        self.connection_id = self.call("POST", "ml/", self._named_connection())["id"]

    def rename_connection(self) -> None:
        self.call("PATCH", f"ml/{self.connection_id}", self._named_connection())

    def _named_connection(self) -> dict[str, Any]:
        """Label Studio sorts by the scores of the model version that equals the connection's name."""
        return self.connection | {"title": httpx.get(f"{Recorder.target}/label-studio/health").json()["model_version"]}

    def call(self, method: str, path: str, body: Any = None, **query: Any) -> Any:
        answer = self.client.request(method, path, json=body, params=query)
        if answer.is_error:
            sys.exit(f"{method} {path}: {answer.status_code} {answer.text[:1000]}")
        return answer.json()

    def retrieve_predictions(self) -> None:
        everything = {"selectedItems": {"all": True, "excluded": []}}
        self.call("POST", "dm/actions/", everything, id="retrieve_tasks_predictions", project=self.id)
        print(len(self.call("GET", "predictions/", project=self.id)), "predictions are stored")

    def tasks_by_score(self) -> list[dict[str, Any]]:
        """The surest first, which is not the order of the import."""
        ordering = json.dumps({"ordering": ["-tasks:predictions_score"]})
        return self.call("GET", "tasks/", project=self.id, query=ordering)["tasks"]

    def annotate(self, task: dict[str, Any], spans: list[tuple[int, int, str]]) -> None:
        text, names = task["data"]["text"], {"from_name": "label", "to_name": "text", "type": "labels"}
        values = [{"start": start, "end": end, "text": text[start:end], "labels": [name]} for start, end, name in spans]
        self.call("POST", f"tasks/{task['id']}/annotations/", {"result": [names | {"value": each} for each in values]})


def right_answers() -> dict[str, list[tuple[int, int, str]]]:
    answers = {}
    for sentence in build_reader("auto").read(str(SAMPLE / "test.conll")):
        text, offsets = join_words(sentence.words)
        answers[text] = [(offsets[first][0], offsets[end - 1][1], name) for first, end, name in to_spans(sentence.tags)]
    return answers


def keep(name: str, content: Any) -> Path:
    FIXTURE.mkdir(exist_ok=True)
    (FIXTURE / name).write_text(json.dumps(content, indent=1, ensure_ascii=False) + "\n", encoding="utf-8")
    return FIXTURE / name


def run_round(address: str, token: str, backend: str, folder: Path) -> None:
    encoder, answers = {"hidden_size": 24, "num_layers": 1}, right_answers()
    config = tiny_config({"trainer.max_steps": 200, "tokenizer": "auto", "model.encoder": encoder})
    seqvat.fit(SAMPLE / "train.conll", SAMPLE / "dev.conll", config=config).save(folder / "first")
    (folder / "raw.txt").write_text("\n".join(answers), encoding="utf-8")
    select = ["select", folder / "first", folder / "raw.txt", "-n", "3", "--to", "label-studio"]
    picks = json.loads(subprocess.check_output([sys.executable, "-m", "seqvat", *select]))

    with serving(folder / "first"):
        project = Project(address, token, backend)
        project.call("POST", f"projects/{project.id}/import", picks + [{"data": {"text": text}} for text in UNSELECTED])
        project.retrieve_predictions()
        project.retrieve_predictions()  # which must add none
        shown = project.call("GET", f"projects/{project.id}/next/")
        print("An annotator starts from", [each["model_version"] for each in shown["predictions"]])
        for task in project.tasks_by_score():
            print(task["predictions_score"], task["data"]["text"])
            project.annotate(task, (answers | UNSELECTED)[task["data"]["text"]])
    keep("exchange.json", list(Recorder.exchange.values()))
    export = keep("export.json", project.call("GET", f"projects/{project.id}/export", exportType="JSON"))

    (folder / "labelled").mkdir()
    for file in (SAMPLE / "train.conll", export):
        (folder / "labelled" / file.name).write_bytes(file.read_bytes())
    seqvat.fit(folder / "labelled", SAMPLE / "dev.conll", config=config).save(folder / "second")
    with serving(folder / "second"):
        project.rename_connection()
        project.retrieve_predictions()  # a new model, so one more for each task
        print([task["predictions_score"] for task in project.tasks_by_score()])


if __name__ == "__main__":
    with HTTPServer(("127.0.0.1", 0), Recorder) as recorder, tempfile.TemporaryDirectory() as scratch:
        threading.Thread(target=recorder.serve_forever, daemon=True).start()
        run_round(*sys.argv[1:3], f"http://127.0.0.1:{recorder.server_port}/label-studio", Path(scratch))
