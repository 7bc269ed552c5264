"""Hide half of a task's training spans, and train on the gaps read as unknown or as O."""

import argparse
import random
from dataclasses import replace
from pathlib import Path

from seqvat import Sentence
from seqvat.data.spans import to_spans

from benchmarks.shared.corpora import read
from benchmarks.shared.quick_runs import spread, train_on


def hide_half(sentences: list[Sentence], filler: str | None, seed: int) -> list[Sentence]:
    """Half of the O words go too, or a gap would give away that it is a span."""
    chance, partial = random.Random(seed), []
    for sentence in sentences:
        tags = [filler if tag == "O" and chance.random() < 0.5 else tag for tag in sentence.tags]
        for start, end, _ in to_spans(sentence.tags):
            if chance.random() < 0.5:
                tags[start:end] = [filler] * (end - start)
        partial.append(replace(sentence, tags=tags))
    return partial


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", type=Path, help="a folder that few_label_tasks wrote")
    parser.add_argument("out", type=Path)
    arguments = parser.parse_args()
    train = read(arguments.task / "train.conll")
    for name, filler in {"unknown": None, "O": "O"}.items():
        scores = [
            train_on(hide_half(train, filler, seed), arguments.task, arguments.out / f"{name}{seed}", seed)
            for seed in range(3)
        ]
        print(f"gaps read as {name}: test F1 {spread(scores)}", flush=True)


if __name__ == "__main__":
    main()
