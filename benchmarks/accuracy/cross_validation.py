"""Whether `seqvat crossval` can be believed, on few-label tasks.

forecast   its interval and its curve, against models of 300 and of 600 labels on the official test set
suspects   how many of its first 20 suspects are real, when 5% of the spans are corrupted at random
"""

import argparse
import csv
import json
import random
from dataclasses import replace
from pathlib import Path

import seqvat
from seqvat import Sentence
from seqvat.common.model_paths import is_finished
from seqvat.data.seen_texts import text_key
from seqvat.data.spans import Span, from_spans, to_spans
from seqvat.evaluation.metrics import F1
from seqvat.formats.writers import conll_block
from seqvat.sweeps.crossval.run import cross_validate
from seqvat.training.experiment import assemble_config

from benchmarks.shared.corpora import f1, read, tags
from benchmarks.shared.few_label_tasks import read_corpus
from benchmarks.shared.quick_runs import QUICK

CORRUPTED_SHARE = 0.05
LISTED = 20
MOVES = ((-1, 0), (1, 0), (0, -1), (0, 1))  # of a span's start and end, in words


def config(train: Path, task: Path) -> dict:
    return assemble_config(
        "few_label", QUICK, {"train_data_path": train, "unlabeled_data_path": task / "unlabeled.txt"}
    )


def write(sentences: list[Sentence], path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(conll_block(each.words, each.tags) for each in sentences), "utf-8")
    return path


def forecast(corpora: Path, task: Path, out: Path) -> dict:
    result = cross_validate(config(task / "train.conll", task), out / "folds", curve=True, refit=True)
    train, test = read(task / "train.conll"), read(task / "test.conll")
    if not is_finished(out / "doubled"):
        taken = set(map(text_key, train + test))
        others = [each for each in read_corpus(corpora, task.name, "train") if text_key(each) not in taken]
        doubled = write(train + random.Random(0).sample(others, len(train)), out / "doubled.conll")
        seqvat.train(config(doubled, task), out / "doubled", overrides={"sampling.hold_out": "nothing"}, recover=True)

    def shown(value: float, interval: list[float]) -> str:
        return f"{100 * value:.1f} ({100 * interval[0]:.1f} to {100 * interval[1]:.1f})"

    refitted, doubled = (f1(test, tags(seqvat.load(out / run), test)) for run in ("folds", "doubled"))
    now, later = (shown(point[F1], point["interval"]) for point in result["forecast"])
    return {
        "cross-validated": shown(result[F1], result["f1-interval"]),
        "forecast": now,
        "test": round(refitted, 1),
        "forecast, doubled": later,
        "test, doubled": round(doubled, 1),
        "forecast gain": shown(*result["doubling"].values()),
        "gain": round(doubled - refitted, 1),
    }


def corrupt(sentences: list[Sentence], seed: int) -> tuple[list[Sentence], list[set[int]]]:
    """Drop, retype or shift some spans, a third each. Also gives the lines of the new file that each change touches."""
    chance, spans = random.Random(seed), [to_spans(each.tags) for each in sentences]
    types = sorted({span.label for own in spans for span in own})
    everywhere = [(number, span) for number, own in enumerate(spans) for span in own]
    changes = []
    for turn, (number, span) in enumerate(chance.sample(everywhere, round(CORRUPTED_SHARE * len(everywhere)))):
        spans[number].remove(span)
        free = set(range(len(sentences[number]))).difference(*(range(*other[:2]) for other in spans[number]))
        moves = (Span(span.start + left, span.end + right, span.label) for left, right in MOVES)
        shifted = [moved for moved in moves if moved.start < moved.end and free.issuperset(range(*moved[:2]))]
        retyped = [span._replace(label=label) for label in types if label != span.label]
        new = [chance.choice(options)] if (options := ([], retyped, shifted or retyped)[turn % 3]) else []
        spans[number] += new
        first_line = 1 + sum(len(each) + 1 for each in sentences[:number])
        changes.append({first_line + word for each in (span, *new) for word in range(*each[:2])})
    return [replace(each, tags=from_spans(own, len(each))) for each, own in zip(sentences, spans, strict=True)], changes


def suspects(corpora: Path, task: Path, out: Path) -> dict:
    sentences, changes = corrupt(read(task / "train.conll"), seed=0)
    cross_validate(config(write(sentences, out / "corrupted.conll"), task), out / "corrupted")
    with (out / "corrupted/suspects.csv").open(encoding="utf-8") as stream:
        lines = [int(row["line"]) for row in csv.DictReader(stream)]

    def found_in(count: int) -> int:
        return sum(not change.isdisjoint(lines[:count]) for change in changes)

    return {
        "spans": sum(len(to_spans(each.tags)) for each in read(task / "train.conll")),
        "corrupted": len(changes),
        f"in the first {LISTED}": found_in(LISTED),
        "in the first 50": found_in(50),
        "suspects": len(lines),
    }


def main() -> None:
    measures = {"forecast": forecast, "suspects": suspects}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("measure", choices=measures)
    parser.add_argument("corpora", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("tasks", type=Path, nargs="+")
    arguments = parser.parse_args()
    for task in (task.absolute() for task in arguments.tasks):
        out = arguments.out.absolute() / task.parent.name / task.name
        figures = measures[arguments.measure](arguments.corpora, task, out)
        print(json.dumps({"task": task.name, "split": task.parent.name} | figures), flush=True)


if __name__ == "__main__":
    main()
