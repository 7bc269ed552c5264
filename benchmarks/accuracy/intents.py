"""Intents and slots from 300 labels, against a TF-IDF SVM. Prints CSV.

The splits are those of few_label_tasks, with their intents. A finished run in OUT is not repeated.
"""

import argparse
import json
import time
from pathlib import Path
from typing import Any

import seqvat
from seqvat import Sentence
from seqvat.common.model_paths import is_finished
from seqvat.evaluation.metrics import EXACT_MATCH, F1

from benchmarks.shared.corpora import metrics_of, read
from benchmarks.shared.few_label_tasks import draw, read_corpus

METHODS = ["svm", "nlu"]
SCORES = ("intent-accuracy", F1, EXACT_MATCH)


def write_task(corpora: Path, task: str, split: int, folder: Path) -> None:
    pool, test = (
        read(corpora / task / part) if task == "atis" else read_corpus(corpora, task, part)
        for part in ("train", "test")
    )
    parts, raw = draw(pool, test, split)
    folder.mkdir(parents=True, exist_ok=True)
    for name, part in parts.items():
        records = ({"words": each.words, "tags": each.tags, "labels": each.labels} for each in part)
        (folder / f"{name}.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
    (folder / "unlabeled.txt").write_text(raw, "utf-8")


def svm_accuracy(train: list[Sentence], dev: list[Sentence], test: list[Sentence]) -> float:
    """Word 1- and 2-grams beside character 2- to 5-grams, with C chosen on dev."""
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.pipeline import make_pipeline, make_union
    from sklearn.svm import LinearSVC

    def examples(sentences: list[Sentence]) -> tuple[list[str], list[str]]:
        return [" ".join(each.words) for each in sentences], [each.labels["intent"] for each in sentences]

    def fitted(cost: float) -> Any:
        words = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True)
        characters = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True)
        return make_pipeline(make_union(words, characters), LinearSVC(C=cost, random_state=0)).fit(*examples(train))

    best = max(map(fitted, (1, 0.3, 3, 10)), key=lambda model: model.score(*examples(dev)))
    return best.score(*examples(test))


def scores(method: str, folder: Path) -> list[float | None]:
    if method == "svm":
        return [svm_accuracy(*(read(folder / f"{name}.jsonl") for name in ("train", "dev", "test"))), None, None]
    files = {"train": "train.jsonl", "validation": "dev.jsonl", "test": "test.jsonl", "unlabeled": "unlabeled.txt"}
    paths = {f"{key}_data_path": str(folder / name) for key, name in files.items()}
    if not is_finished(folder / method):
        seqvat.train(method, folder / method, overrides=paths, recover=True, device="cpu")
    return [metrics_of(folder / method).get(f"test_{name}") for name in SCORES]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--tasks", nargs="+", default=["snips", "massive", "atis"])
    parser.add_argument("--splits", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--methods", nargs="+", choices=[*METHODS, "nlu_static"], default=METHODS)
    arguments = parser.parse_args()
    print("task", "split", "method", *SCORES, "cpu_seconds", sep=",")
    for split in arguments.splits:
        for task in arguments.tasks:
            folder = arguments.out / str(split) / task
            if not (folder / "unlabeled.txt").exists():
                write_task(arguments.corpora, task, split, folder)
            for method in arguments.methods:
                started = time.process_time()
                points = ["" if score is None else f"{100 * score:.1f}" for score in scores(method, folder)]
                print(task, split, method, *points, round(time.process_time() - started), sep=",", flush=True)


if __name__ == "__main__":
    main()
