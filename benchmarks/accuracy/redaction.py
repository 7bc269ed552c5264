"""What `seqvat redact` covers and what else it masks, on CoNLL-2003 and on MEDDOCAN with 100 labelled documents."""

import argparse
import random
import re
import shutil
import statistics
import tarfile
from pathlib import Path

import seqvat
from seqvat.common.model_paths import is_finished
from seqvat.data.sentence import placed_words
from seqvat.data.spans import to_spans
from seqvat.data.text import over_characters
from seqvat.redaction.redactor import Piece, Redactor, text_for_model

from benchmarks.shared.corpora import read, recorded_test_f1, task_paths
from benchmarks.shared.typing_out import with_accent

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
    return {f"{key}_data_path": folder / name for key, name in parts.items()}


def with_accents(text: str, spans: list) -> str:
    """The text with an accent on the first small vowel of each word of each span. Its offsets stay."""
    for start, end, _ in spans:
        accented = re.sub(r"\S+", lambda word: with_accent(word[0]), text[start:end])
        text = text[:start] + accented + text[end:]
    return text


def spans_of(record) -> list:
    return record.source.spans or over_characters(to_spans(record.tags), placed_words(record)[1])


def coverage(records: list, copies: list[str]) -> tuple[float, float]:
    """The share of spans with no character left but spaces, and the share of other words with any masked."""
    covered, others = [], []
    for record, masked in zip(records, copies, strict=True):
        covered += [set("".join(masked[start:end].split())) == {"█"} for start, end, _ in spans_of(record)]
        words = zip(placed_words(record)[1], record.tags, strict=True)
        others += ["█" in masked[start:end] for (start, end), tag in words if tag == "O"]
    return statistics.fmean(covered), statistics.fmean(others)


def measure(run: Path, held_out: list, size: int, test: list, *, accents: bool = False) -> None:
    """Redacts the test set as one job. Each draw takes `size` of the held-out records, which did not train it."""
    model = seqvat.load(run)
    texts = [placed_words(record)[0] for record in test]
    if accents:
        texts = list(map(with_accents, texts, map(spans_of, test)))
    readings = model.read_texts([text_for_model(Piece(text)) for text in texts])
    draws = [model.calibrated_on(random.Random(draw).sample(held_out, size)) for draw in range(DRAWS)]
    for recall in RECALLS:
        jobs = (Redactor(each, recall=recall, style="mask") for each in draws)
        results = (coverage(test, job.redact_texts(texts, readings)) for job in jobs)
        covered, others = ([100 * share for share in column] for column in zip(*results, strict=True))
        print(
            f"  asked {recall}{', with accents' if accents else ''}: "
            f"covered {statistics.fmean(covered):.1f} ({min(covered):.1f} to {max(covered):.1f}), "
            f"other words masked {statistics.fmean(others):.1f} ({min(others):.1f} to {max(others):.1f})",
            flush=True,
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
            dev, test = read(held_out), read(paths["test_data_path"])
            measure(run, dev, size, test)
            if name == "conll2003":
                measure(run, dev, size, test, accents=True)


if __name__ == "__main__":
    main()
