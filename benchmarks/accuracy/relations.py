"""Relation F1 from predicted spans, on CoNLL04 and on wet-lab protocols. A finished run is reused."""

import argparse
import json
import random
import shutil
import tarfile
from collections import Counter
from pathlib import Path

import seqvat
from seqvat.common.model_paths import is_finished
from seqvat.data.sentence import relations_of
from seqvat.data.spans import Relation
from seqvat.evaluation.metrics import F1, RELATION_F1, scored_relations
from seqvat.evaluation.scoring import evaluate

from benchmarks.shared.corpora import metrics_of, read

FROZEN = {"type": "frozen_transformer", "model_name": "FacebookAI/roberta-base"}
ROWS = {
    "static": {},
    "transformer": {"model.embedders": {"static": None, "transformer": FROZEN}, "regularizers.cvt": None},
    "no_head": {"model.heads.relations": None},
    "300": {},
    "300_no_raw": {"unlabeled_data_path": None},
    "protocols": {},
}


def conll04(corpus: Path, folder: Path, row: str, seed: int) -> dict:
    paths = {
        f"{key}_data_path": corpus / f"conll04_{key.replace('validation', 'dev')}.json"
        for key in ("train", "validation", "test")
    }
    if not row.startswith("300"):
        return paths
    records = json.loads(paths["train_data_path"].read_bytes())
    random.Random(seed).shuffle(records)
    (folder / "train.json").write_text(json.dumps(records[:300]))
    (folder / "raw.txt").write_text("".join(" ".join(record["tokens"]) + "\n" for record in records[300:]))
    return paths | {"train_data_path": folder / "train.json", "unlabeled_data_path": folder / "raw.txt"}


def protocols(corpus: Path, folder: Path, seed: int) -> dict:
    """50 protocols train, 15 are dev, and the other training protocols are raw text."""
    with tarfile.open(corpus / "wlp.tar.gz") as tar:
        tar.extractall(folder, filter="data")
    for part, count in (("train", 50), ("dev", 15)):
        (folder / f"few_{part}").mkdir(exist_ok=True)
        for labels in random.Random(seed).sample(sorted((folder / part).glob("*.ann")), count):
            for file in (labels, labels.with_suffix(".txt")):
                shutil.move(file, folder / f"few_{part}" / file.name)
    parts = {"train": "few_train", "validation": "few_dev", "test": "test", "unlabeled": "train/*.txt"}
    return {f"{key}_data_path": folder / name for key, name in parts.items()}


def nearest_span_f1(run: Path) -> float:
    """Each predicted span is the tail of the nearest span in its line whose type has been its head in training.

    The label is the commonest between the two types. A type that is seldom a tail gets none.
    """
    config = json.loads((run / "config.json").read_bytes())
    train = read(config["train_data_path"])
    seen = Counter((head.label, tail.label, label) for each in train for head, tail, label in relations_of(each) or ())
    spans = Counter(span.label for each in train for span in each.source.spans)
    tails = Counter(tail for _, tail, _ in seen.elements())
    labels = {
        (head, tail): label for (head, tail, label), count in reversed(seen.most_common()) if 10 * count >= tails[tail]
    }
    evaluation, totals = evaluate(seqvat.load(run), config["test_data_path"]), Counter()
    for record, reading in zip(evaluation.sentences, evaluation.readings, strict=True):
        lines = {
            span: record.source.text.count("\n", 0, record.source.offsets[span.start][0]) for span in reading.spans
        }
        found = set()
        for tail in (span for span in reading.spans if 2 * tails[span.label] >= spans[span.label]):
            heads = [
                span
                for span in lines
                if lines[span] == lines[tail] and span != tail and (span.label, tail.label) in labels
            ]
            if head := min(heads, key=lambda head: max(head.start - tail.end, tail.start - head.end), default=None):
                found.add(Relation(head, tail, labels[head.label, tail.label]))
        wanted, _ = scored_relations(record, reading)
        totals.update(right=len(found & wanted), all=len(found) + len(wanted))
    return 200 * totals["right"] / totals["all"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--only", nargs="+", choices=ROWS, default=ROWS)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--overrides", type=json.loads, default={})
    parser.add_argument("--tuning", action="store_true", help="score dev alone")
    arguments = parser.parse_args()
    for row, seed in ((row, seed) for row in arguments.only for seed in arguments.seeds):
        run, data = arguments.out / f"{row}_{seed}", arguments.out / "data" / f"{row}_{seed}"
        is_wet_lab = row == "protocols"
        if not is_finished(run):
            shutil.rmtree(data, ignore_errors=True)
            data.mkdir(parents=True)
            corpus = arguments.corpora / ("wlp" if is_wet_lab else "conll04")
            paths = protocols(corpus, data, seed) if is_wet_lab else conll04(corpus, data, row, seed)
            patch = paths | ROWS[row] | {"random_seed": seed} | ({"test_data_path": None} if arguments.tuning else {})
            seqvat.train(
                "relations" if is_wet_lab else "relations_static",
                run,
                overrides=patch | arguments.overrides,
                recover=True,
            )
        metrics, split = metrics_of(run), "best_validation" if arguments.tuning else "test"
        scores = {
            name: 100 * metrics.get(f"{split}_{key}", 0) for name, key in (("spans", F1), ("relations", RELATION_F1))
        }
        scores |= {"nearest span": nearest_span_f1(run)} if is_wet_lab and not arguments.tuning else {}
        print(f"{run}:", ", ".join(f"{name} {score:.1f}" for name, score in scores.items() if score), flush=True)


if __name__ == "__main__":
    main()
