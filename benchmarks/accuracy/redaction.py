"""What `seqvat redact` covers and what else it masks, on CoNLL-2003 and on MEDDOCAN with 100 labelled documents."""

import argparse
import random
import shutil
import statistics
import tarfile
from pathlib import Path

from seqvat.inference.redaction import Redactor, read_texts

import seqvat
from seqvat.common.model_paths import is_finished
from seqvat.data.sentence import placed_words
from seqvat.data.spans import to_spans
from seqvat.data.text import over_characters

from benchmarks.shared.corpora import read, recorded_test_f1, task_paths

RECALLS, DRAWS = (0.95, 0.98), 10


def meddocan(corpora: Path, folder: Path) -> dict:
    """100 documents train, 25 are dev, and the other training documents are raw text."""
    if not (folder / "few_dev").exists():
        with tarfile.open(corpora / "meddocan/meddocan.tar.gz") as tar:
            tar.extractall(folder, filter="data")
        for part, count in (("train", 100), ("dev", 25)):
            (folder / f"few_{part}").mkdir()
            for labels in random.Random(0).sample(sorted((folder / part / "brat").glob("*.ann")), count):
                for file in (labels, labels.with_suffix(".txt")):
                    shutil.move(file, folder / f"few_{part}" / file.name)
    parts = {"train": "few_train", "validation": "few_dev", "test": "test/brat", "unlabeled": "train/brat/*.txt"}
    return {f"{key}_data_path": folder / name for key, name in parts.items()} | {"segmenter": {"language": "es"}}


def coverage(redactor, records: list, readings: list) -> tuple[float, float]:
    """The share of spans with no character left but spaces, and the share of other words with any masked."""
    covered, others = [], []
    for record, read_record in zip(records, readings, strict=True):
        (text, offsets), (masked,) = placed_words(record), redactor.masked([read_record])
        spans = record.source.spans or over_characters(to_spans(record.tags), offsets)
        covered += [set("".join(masked[start:end].split())) == {"█"} for start, end, _ in spans]
        others += [
            masked[start:end] != text[start:end]
            for (start, end), tag in zip(offsets, record.tags, strict=True)
            if tag == "O"
        ]
    return statistics.fmean(covered), statistics.fmean(others)


def measure(run: Path, held_out: list, size: int, test: list) -> None:
    """Each draw takes `size` of the held-out records, which played no part in training."""
    model = seqvat.load(run)
    readings = read_texts(model, [placed_words(record)[0] for record in test])
    draws = [model.calibrated_on(random.Random(draw).sample(held_out, size)) for draw in range(DRAWS)]
    for recall in RECALLS:
        results = (coverage(Redactor(each, recall=recall, style="mask"), test, readings) for each in draws)
        covered, others = ([100 * share for share in column] for column in zip(*results, strict=True))
        print(
            f"  asked {recall}: covered {statistics.fmean(covered):.1f} ({min(covered):.1f} to {max(covered):.1f}), "
            f"other words masked {statistics.fmean(others):.1f} ({min(others):.1f} to {max(others):.1f})"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path)
    parser.add_argument("task", type=Path, help="a conll2003 folder that few_label_tasks wrote")
    parser.add_argument("out", type=Path)
    parser.add_argument("--only", nargs="+", choices=["conll2003", "meddocan"], default=["conll2003", "meddocan"])
    parser.add_argument("--train-only", action="store_true")
    arguments = parser.parse_args()
    for name in arguments.only:
        run, data = arguments.out / name, arguments.out / "data"
        if name == "meddocan":
            paths, held_out, size = meddocan(arguments.corpora, data), data / "dev/brat", 25
        else:
            paths, held_out, size = task_paths(arguments.task), arguments.corpora / "conll2003/eng.testa", 200
        if not is_finished(run):
            seqvat.train("few_label", run, overrides=paths, recover=True)
        print(f"{name}: span F1 {recorded_test_f1(run):.1f}", flush=True)
        if not arguments.train_only:
            measure(run, read(held_out), size, read(paths["test_data_path"]))


if __name__ == "__main__":
    main()
