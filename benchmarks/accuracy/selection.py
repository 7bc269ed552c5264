"""Add 100 labelled sentences to a few-label task, chosen by `seqvat select` or at random."""

import argparse
import random
from pathlib import Path

import seqvat
from seqvat.evaluation.selection import select

from benchmarks.shared.corpora import read
from benchmarks.shared.few_label_tasks import read_corpus
from benchmarks.shared.quick_runs import spread, train_on

ADDED = 100


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path, help="where the tags of the raw sentences come from")
    parser.add_argument("task", type=Path, help="a folder that few_label_tasks wrote")
    parser.add_argument("out", type=Path)
    arguments = parser.parse_args()
    task, out = arguments.task, arguments.out / arguments.task.name
    oracle = {tuple(sentence.words): sentence for sentence in read_corpus(arguments.corpora, task.name, "train")}
    train, pool = (
        read(task / "train.conll"),
        [line.split() for line in (task / "unlabeled.txt").read_text().splitlines()],
    )
    scores: dict[str, list[float]] = {"start": [], "random": [], "select": []}
    words: dict[str, list[float]] = {"random": [], "select": []}
    for seed in range(3):
        scores["start"].append(train_on(train, task, out / f"start{seed}", seed))
        predictor = seqvat.load(out / f"start{seed}")
        picks = [pick["words"] for pick in select(predictor, map(predictor.prepare, pool), ADDED, labelled=train)]
        for name, chosen in {"random": random.Random(seed).sample(pool, ADDED), "select": picks}.items():
            scores[name].append(
                train_on(train + [oracle[tuple(each)] for each in chosen], task, out / f"{name}{seed}", seed)
            )
            words[name].append(sum(map(len, chosen)))
    for name, values in scores.items():
        print(
            f"{task.name} {name}: test F1 {spread(values)}", f"for {spread(words[name])} words" if name in words else ""
        )


if __name__ == "__main__":
    main()
