"""`seqvat teach` on CoNLL-2003 against as many answers about random sentences, and the student's speed."""

import argparse
import random
import time
from pathlib import Path

import seqvat
from seqvat.common.model_paths import is_finished
from seqvat.teaching.schema import Schema
from seqvat.teaching.teacher import CachingTeacher

from benchmarks.shared.corpora import read, recorded_test_f1
from benchmarks.shared.quick_runs import spread

TYPES = ["PER", "ORG", "LOC", "MISC"]
TEACHER, RECIPE, ANSWERS = "transformers:dslim/bert-base-NER", "few_label_static", 900


def train(way: str, task: Path, run: Path, seed: int) -> None:
    texts = (task / "unlabeled.txt").read_text().splitlines()
    overrides = {"random_seed": seed}
    shared = {"dev": task / "dev.conll", "config": RECIPE, "serialization_dir": run}
    if way == "teach":
        seqvat.teach(texts, TYPES, TEACHER, n=ANSWERS, test=task / "test.conll", overrides=overrides, **shared)
        return
    weak = seqvat.annotate(random.Random(seed).sample(sorted(set(texts)), ANSWERS), TYPES, TEACHER)
    overrides["test_data_path"] = task / "test.conll"
    seqvat.fit(None, unlabeled=texts, weak=weak, overrides=overrides, recover=True, **shared)


def speed_ratio(task: Path, run: Path) -> float:
    """The teacher gets batches of like length, which suits it best."""
    texts = sorted((" ".join(each.words) for each in read(task / "test.conll")[::4]), key=len)
    teacher, student = CachingTeacher(TEACHER, Schema.read(TYPES)).annotator, seqvat.load(run)
    student.predict_batch(texts[:10])
    started = time.perf_counter()
    for first in range(0, len(texts), teacher.batch_size):
        list(teacher.annotate(texts[first : first + teacher.batch_size]))
    between = time.perf_counter()
    student.predict_batch(texts)
    return (between - started) / (time.perf_counter() - between)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", type=Path, help="a conll2003 folder that few_label_tasks wrote")
    parser.add_argument("out", type=Path)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--speed", action="store_true", help="also time both, which needs an idle machine")
    arguments = parser.parse_args()
    for way in ("teach", "random"):
        runs = {seed: arguments.out / f"{way}_{seed}" for seed in arguments.seeds}
        for seed, run in runs.items():
            if not is_finished(run):
                train(way, arguments.task, run, seed)
        scores = list(map(recorded_test_f1, runs.values()))
        print(way, *(f"{score:.1f}" for score in scores), spread(scores) if len(scores) > 1 else "")
    if arguments.speed:
        ratio = speed_ratio(arguments.task, arguments.out / f"teach_{arguments.seeds[0]}")
        print(f"The student is {ratio:.0f} times as fast as its teacher.")


if __name__ == "__main__":
    main()
