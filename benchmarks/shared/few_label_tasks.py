"""Cut five public corpora into few-label tasks: OUT/<split>/<task>/{train,dev,test}.conll and unlabeled.txt.

A corpus's training sentences are ordered by the SHA-256 of "<split>:<index>". The first 200 are dev, the
next 300 are train, and the rest become raw text, except any that is also in dev or the official test set.
train_and_dev.conll holds the first 500.

OUT/tuning is a further split for choosing settings. Its test.conll is 1,000 more of the training sentences.
"""

import argparse
import hashlib
from pathlib import Path

from seqvat import Sentence
from seqvat.formats.writers import conll_block

from benchmarks.shared.corpora import read

TUNING = "tuning"
FILES = {
    "snips": ("snips/train", "snips/test"),
    "massive": ("massive/en-US.jsonl.gz",) * 2,
    "restaurant": ("mit_restaurant/restauranttrain.bio", "mit_restaurant/restauranttest.bio"),
    "conll2003": ("conll2003/eng.train.gz", "conll2003/eng.testb"),
    "conll2000": ("conll2000/train.txt.gz", "conll2000/test.txt"),
}


def read_corpus(corpora: Path, task: str, part: str) -> list[Sentence]:
    return read(corpora / FILES[task][part == "test"], where={"partition": part} if task == "massive" else None)


def draw(pool: list[Sentence], test: list[Sentence], split: int | str) -> tuple[dict[str, list[Sentence]], str]:
    """The labelled parts by name, and the raw text."""
    keys = [hashlib.sha256(f"{split}:{index}".encode()).digest() for index in range(len(pool))]
    ordered = [pool[index] for index in sorted(range(len(pool)), key=keys.__getitem__)]
    if split == TUNING:
        ordered, test = ordered[:-1000], ordered[-1000:]
    held_out = {tuple(sentence.words) for sentence in ordered[:200] + test}
    raw = "".join(" ".join(s.words) + "\n" for s in ordered[500:] if tuple(s.words) not in held_out)
    return {"dev": ordered[:200], "train": ordered[200:500], "test": test}, raw


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--splits", type=int, nargs="+", default=[0, 1, 2])
    arguments = parser.parse_args()
    for task in FILES:
        pool, test = (read_corpus(arguments.corpora, task, part) for part in ("train", "test"))
        for split in (*arguments.splits, TUNING):
            parts, raw = draw(pool, test, split)
            folder = arguments.out / str(split) / task
            folder.mkdir(parents=True, exist_ok=True)
            for name, part in (parts | {"train_and_dev": parts["train"] + parts["dev"]}).items():
                (folder / f"{name}.conll").write_text("".join(conll_block(s.words, s.tags) for s in part), "utf-8")
            (folder / "unlabeled.txt").write_text(raw, "utf-8")


if __name__ == "__main__":
    main()
