"""Every feature through every interface, on one line and on a large input, each beside its peer or its floor.

Commands run in this process, so their start is left out; `tagging start` times that. The last column is the feature's
speed on the large input as a share of its peer's or its floor's. The worst gaps come first.
"""

import argparse
import csv
import html
import logging
import random
import string
import tempfile
from collections.abc import Callable, Iterator
from email.message import EmailMessage
from functools import partial
from pathlib import Path
from typing import NamedTuple

import openpyxl
import pyarrow
import spacy
import torch
from click.testing import CliRunner
from fastapi.testclient import TestClient
from tabulate import tabulate
from threadpoolctl import threadpool_limits

import seqvat
from seqvat.cli import main as seqvat_command
from seqvat.common.config import LIBRARY
from seqvat.data.text import join_words
from seqvat.serving.server import MAX_TEXTS, create_app
from tests import documents_on_disk

from benchmarks.shared.corpora import read
from benchmarks.shared.peers import features, train_crfsuite
from benchmarks.shared.timing import in_turn

LINES_A_PAGE, LIST_SIZE = 50, 10_000


class Feature(NamedTuple):
    name: str
    against: str
    prepare: Callable[[list[str]], Callable[[], object]]
    """From the lines of an input to the work that is timed."""


def command(*arguments: object) -> None:
    result = CliRunner().invoke(seqvat_command, list(map(str, arguments)), catch_exceptions=False)
    if result.exit_code:
        raise SystemExit(result.output)


def in_python(model: seqvat.Predictor) -> Callable[[list[str]], Callable[[], object]]:
    return lambda lines: partial(model.predict_batch, lines)


def interfaces(model: str, task: Path, folder: Path) -> Iterator[Feature]:
    loaded, crfsuite, nlp = seqvat.load(model), train_crfsuite(read(task / "train.conll")), spacy.blank("en")
    nlp.add_pipe("seqvat", config={"model": model})
    command("export", model, "--onnx", folder / "export")

    def by_crfsuite(lines: list[str]) -> None:
        for line in lines:
            crfsuite.predict_single(features(line.split()))

    def over_http(lines: list[str]) -> None:
        for first in range(0, len(lines), MAX_TEXTS // 2):
            client.post("/predict", json={"texts": lines[first : first + MAX_TEXTS // 2]}).raise_for_status()

    with TestClient(create_app(loaded)) as client:
        yield Feature("CRFsuite", "", lambda lines: partial(by_crfsuite, lines))
        yield Feature("predict_batch", "CRFsuite", in_python(loaded))
        yield Feature("tag_table", "CRFsuite", lambda lines: partial(loaded.tag_table, pyarrow.table({"text": lines})))
        yield Feature("server", "predict_batch", lambda lines: partial(over_http, lines))
    yield Feature("spaCy component", "predict_batch", lambda lines: lambda: list(nlp.pipe(lines)))
    yield Feature("export", "predict_batch", in_python(seqvat.load(folder / "export", threads=1)))


def heads(model: str, task: Path, folder: Path) -> Iterator[Feature]:
    """Each is trained briefly, on the sample data. The relations join each two spans of a sentence."""
    linked = []
    for sentence in read(LIBRARY / "cooking/train.conll")[:200]:
        text, offsets = join_words(sentence.words)
        spans = [
            {"start": offsets[place][0], "end": offsets[place][1], "label": tag[2:]}
            for place, tag in enumerate(sentence.tags)
            if tag.startswith("B-")
        ]
        relations = [{"head": place, "tail": place + 1, "label": "next"} for place in range(len(spans) - 1)]
        linked.append({"text": text, "spans": spans, "relations": relations})
    data = {"nlu": LIBRARY / "cooking_intents/train.jsonl", "nested": LIBRARY / "cooking_nested/train.jsonl"}
    for recipe, train in (data | {"relations": linked}).items():
        trained = seqvat.fit(train, config=recipe, overrides={"trainer.max_steps": 150})
        yield Feature(f"the recipe {recipe}", "predict_batch", in_python(trained))


def lists(model: str, task: Path, folder: Path) -> Iterator[Feature]:
    loaded, chance = seqvat.load(model), random.Random(0)
    names = ["".join(chance.choices(string.ascii_lowercase, k=9)).title() for _ in range(LIST_SIZE)]
    label = loaded.span_labels[0]
    (folder / "rules.csv").write_text("phrase,label\n" + "".join(f"{name},{label}\n" for name in names))
    (folder / "ids.csv").write_text("phrase,label,id\n" + "".join(f"{name},{label},{name}\n" for name in names))
    yield Feature("rules", "predict_batch", in_python(loaded.extended(rules=folder / "rules.csv")))
    yield Feature("catalogue", "predict_batch", in_python(loaded.extended(lexicon=folder / "ids.csv")))


def write_as(kind: str, lines: list[str], path: Path) -> Path:
    if kind == "csv":
        with path.open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([["id", "text"], *enumerate(lines)])
    elif kind == "xlsx":
        book = openpyxl.Workbook()
        for row in [["id", "text"], *enumerate(lines)]:
            book.active.append(row)
        book.save(path)
    elif kind == "html":
        path.write_text("<html>" + "".join(f"<p>{html.escape(line)}</p>" for line in lines), "utf-8")
    elif kind == "eml":
        message = EmailMessage()
        message["From"] = "a@example.com"
        message.set_content("\n\n".join(lines))
        path.write_bytes(bytes(message))
    elif kind == "docx":
        path.write_bytes(documents_on_disk.docx("".join(map(documents_on_disk.paragraph, lines))))
    elif kind == "pdf":
        words = " ".join(lines).encode("ascii", "ignore").decode().translate(dict.fromkeys(b"()\\")).split()
        rows = [" ".join(words[first : first + 12]) for first in range(0, len(words), 12)]
        pages = ("\n".join(rows[first : first + LINES_A_PAGE]) for first in range(0, len(rows), LINES_A_PAGE))
        path.write_bytes(documents_on_disk.pdf(*pages))
    else:
        path.write_text("\n".join(lines), "utf-8")
    return path


def commands(model: str, task: Path, folder: Path) -> Iterator[Feature]:
    def on_a_file(kind: str, *arguments: object) -> Callable[[list[str]], Callable[[], object]]:
        return lambda lines: partial(command, *arguments, write_as(kind, lines, folder / f"input.{kind}"))

    def on_labelled(*arguments: object) -> Callable[[list[str]], Callable[[], object]]:
        def prepare(lines: list[str]) -> Callable[[], object]:
            seqvat.predict_files(loaded, write_as("txt", lines, folder / "input.txt"), folder / "labelled.jsonl")
            return partial(command, *arguments, folder / "labelled.jsonl")

        return prepare

    loaded = seqvat.load(model)
    yield Feature("predict", "predict_batch", on_a_file("txt", "predict", model))
    for kind in ("csv", "xlsx", "html", "eml", "docx", "pdf"):
        yield Feature(f"predict, {kind}", "predict", on_a_file(kind, "predict", model))
    yield Feature("redact", "predict", on_a_file("txt", "redact", "--output-dir", folder / "copies", model))
    yield Feature("select", "predict", on_a_file("txt", "select", "-n", 50, model))
    yield Feature("evaluate", "predict", on_labelled("evaluate", model))
    yield Feature("data check", "predict", on_labelled("data", "check"))


def main() -> None:
    parts = {part.__name__: part for part in (interfaces, heads, lists, commands)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("task", type=Path, help="the few-label task that trained it")
    parser.add_argument("text", type=Path, help="a sentence a line")
    parser.add_argument("--lines", type=int, default=5_000, help="of the large input")
    parser.add_argument("--only", nargs="+", choices=list(parts)[1:], default=list(parts)[1:])
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    threadpool_limits(1)
    logging.disable(logging.WARNING)
    lines = arguments.text.read_text(encoding="utf-8").splitlines()[: 2 * arguments.lines]
    to_warm_up, large = lines[: arguments.lines], lines[arguments.lines :]
    words = sum(len(line.split()) for line in large)
    speeds, rows = {}, []
    with tempfile.TemporaryDirectory() as folder:
        for part in ("interfaces", *arguments.only):
            for name, against, prepare in parts[part](arguments.model, arguments.task, Path(folder)):
                prepare(to_warm_up)()
                one_line = in_turn({name: prepare(large[:1])}, rounds=3)[name]
                speeds[name] = words / in_turn({name: prepare(large)}, rounds=1, warm_up=False)[name]
                if against:
                    rows.append([name, 1000 * one_line, speeds[name], against, speeds[name] / speeds[against]])
    headers = ["", "ms for one line", "words a second", "against", "ratio"]
    print(tabulate(sorted(rows, key=lambda row: row[-1]), headers, floatfmt=("", ".1f", ",.0f", "", ".2f")))


if __name__ == "__main__":
    main()
