"""What benchmarks share about data: reading it, and the layout of a few-label task."""

import json
from pathlib import Path
from typing import Any

from seqvat import DatasetReader, Sentence
from seqvat.common.model_paths import METRICS_NAME
from seqvat.common.schema import check
from seqvat.data.spans import to_spans
from seqvat.evaluation.metrics import F1, Metrics, score
from seqvat.formats.reading import read_labelled
from seqvat.inference.predictor import BasePredictor

CONFIGS = Path(__file__).parents[2] / "training_configs"
TASKS = ("snips", "massive", "restaurant", "conll2003", "conll2000")


def read(path: Path, **options: Any) -> list[Sentence]:
    return read_labelled(check(options, DatasetReader).build(), str(path)).sentences


def task_paths(task: Path) -> dict[str, str]:
    files = {"train": "train.conll", "validation": "dev.conll", "test": "test.conll", "unlabeled": "unlabeled.txt"}
    return {f"{key}_data_path": str(task / name) for key, name in files.items()}


def f1(gold: list[Sentence], predicted: list[list[str]]) -> float:
    return 100 * score([sentence.tags for sentence in gold], predicted, has_spans=True)[F1]


def f1_on_text(records: list[dict], predictions: list[dict]) -> float:
    """A span is right if its type and its characters are, not counting spaces at its edges."""

    def spans(texts: list[dict]) -> set[tuple]:
        found = set()
        for number, each in enumerate(texts):
            for span in each["spans"]:
                held = each["text"][span["start"] : span["end"]]
                found.add((number, span["end"] - len(held.lstrip()), held.strip(), span["label"]))
        return found

    wanted, found = spans(records), spans(predictions)
    return 200 * len(wanted & found) / (len(wanted) + len(found))


def metrics_of(run: Path) -> Metrics:
    return json.loads((run / METRICS_NAME).read_bytes())


def recorded_test_f1(run: Path) -> float:
    return 100 * metrics_of(run)[f"test_{F1}"]


def tags(predictor: BasePredictor, sentences: list[Sentence]) -> list[list[str]]:
    return [reading.tags for reading in predictor.read(sentences)]


def write_records(records: list[Sentence], path: Path, *, labelled: bool) -> Path:
    def as_json(record: Sentence) -> dict[str, object]:
        offsets = record.source.offsets
        spans = [[offsets[first][0], offsets[end - 1][1], label] for first, end, label in to_spans(record.tags)]
        return {"id": record.source.id, "text": record.source.text} | ({"spans": spans} if labelled else {})

    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(as_json(record)) + "\n" for record in records))
    return path
