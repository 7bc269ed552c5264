"""Cut five public corpora into few-label tasks: OUT/<split>/<task>/{train,dev,test}.conll and unlabeled.txt.

A corpus's training sentences are ordered by the SHA-256 of "<split>:<index>". The first 200 are dev, the
next 300 are train, and the rest become raw text, except any that is also in dev or the official test set.
train_and_dev.conll holds the first 500.

OUT/tuning is a further split for choosing settings. Its test.conll is up to 1,000 more of the training sentences.
It also has tasks of tweets, abstracts, clinical notes and references, lest a setting suit short requests alone.
"""

import argparse
import hashlib
import tarfile
import tempfile
from pathlib import Path

from seqvat import Sentence
from seqvat.data.segmenters import Sentences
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


def read_further_tasks(corpora: Path) -> dict[str, list[Sentence]]:
    """The training sentences of the corpora that only the tuning split has."""
    with tempfile.TemporaryDirectory() as folder, tarfile.open(corpora / "meddocan/meddocan.tar.gz") as tar:
        tar.extractall(folder, filter="data")
        notes = read(Path(folder, "train/brat"))
    abstracts = read(corpora / "bc5cdr/CDR_TrainingSet.PubTator.txt.gz")
    return {
        "wnut17": read(corpora / "wnut17/wnut17train.conll"),
        "bc5cdr": list(Sentences().cut(abstracts)),
        "meddocan": list(Sentences(language="es").cut(notes)),
        "references": read(corpora / "anystyle/train.conll.gz"),
    }


def draw(pool: list[Sentence], test: list[Sentence], split: int | str) -> tuple[dict[str, list[Sentence]], str]:
    """The labelled parts by name, and the raw text."""
    keys = [hashlib.sha256(f"{split}:{index}".encode()).digest() for index in range(len(pool))]
    ordered = [pool[index] for index in sorted(range(len(pool)), key=keys.__getitem__)]
    if split == TUNING:
        size = min(1000, len(ordered) // 4)
        ordered, test = ordered[:-size], ordered[-size:]
    held_out = {tuple(sentence.words) for sentence in ordered[:200] + test}
    raw = "".join(" ".join(s.words) + "\n" for s in ordered[500:] if tuple(s.words) not in held_out)
    return {"dev": ordered[:200], "train": ordered[200:500], "test": test}, raw


def write(folder: Path, parts: dict[str, list[Sentence]], raw: str) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, part in (parts | {"train_and_dev": parts["train"] + parts["dev"]}).items():
        (folder / f"{name}.conll").write_text("".join(conll_block(s.words, s.tags) for s in part), "utf-8")
    (folder / "unlabeled.txt").write_text(raw, "utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--splits", type=int, nargs="+", default=[0, 1, 2])
    arguments = parser.parse_args()
    for task in FILES:
        pool, test = (read_corpus(arguments.corpora, task, part) for part in ("train", "test"))
        for split in (*arguments.splits, TUNING):
            write(arguments.out / str(split) / task, *draw(pool, test, split))
    for task, pool in read_further_tasks(arguments.corpora).items():
        write(arguments.out / TUNING / task, *draw(pool, [], TUNING))


if __name__ == "__main__":
    main()
