"""What a list gives the `few_label` recipe, and what a useless one costs.

BC5CDR has 10 labelled abstracts and the other 490 as raw text. CoNLL-2003 is a task of `few_label_tasks`.
Two random lists each hold a quarter of the distinct words of the raw text, so that they do match.
"""

import argparse
import json
import random
import time
from pathlib import Path
from typing import Any

import torch

import seqvat
from seqvat.common.model_paths import is_finished
from seqvat.data.spans import from_spans
from seqvat.evaluation.metrics import F1
from seqvat.formats.lexicons import read_lexicon

from benchmarks.shared.corpora import f1, metrics_of, read, task_paths, write_records

LABELLED_ABSTRACTS = 10
ROWS = ("dictionary", "abstracts+dictionary", "abstracts", "conll2003+gazetteers", "conll2003", "conll2003+random")


def abstracts(corpora: Path, out: Path, seed: int) -> dict[str, Any]:
    records = read(corpora / "bc5cdr/CDR_TrainingSet.PubTator.txt.gz")
    random.Random(seed).shuffle(records)
    return {
        "train_data_path": write_records(records[:LABELLED_ABSTRACTS], out / "labelled.jsonl", labelled=True),
        "unlabeled_data_path": write_records(records[LABELLED_ABSTRACTS:], out / "raw.jsonl", labelled=False),
        "test_data_path": corpora / "bc5cdr/CDR_TestSet.PubTator.txt.gz",
    }


def dictionary_alone(corpora: Path) -> float:
    lexicon = read_lexicon([str(corpora / "bc5cdr/dict_core.txt")])
    gold = read(corpora / "bc5cdr/CDR_TestSet.PubTator.txt.gz")
    return f1(gold, [from_spans(lexicon.spans(record), len(record)) for record in gold])


def random_lists(raw_text: Path, out: Path, seed: int) -> list[Path]:
    words = sorted(set(raw_text.read_text().split()))
    chance, path = random.Random(seed), out / "random.json"
    out.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps({label: chance.sample(words, len(words) // 4) for label in ("PER", "LOC")}))
    return [path]


def patch_of(row: str, corpora: Path, task: Path, out: Path, seed: int) -> dict[str, Any]:
    data, _, lists = row.partition("+")
    patch = abstracts(corpora, out, seed) if data == "abstracts" else task_paths(task)
    if lists == "random":
        return patch | {"lexicon_path": random_lists(task / "unlabeled.txt", out, seed)}
    named = {"dictionary": [corpora / "bc5cdr/dict_core.txt"], "gazetteers": [corpora / "gazetteers"]}
    return patch | {"lexicon_path": named.get(lists)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path)
    parser.add_argument("tasks", type=Path, help="the folder that few_label_tasks wrote")
    parser.add_argument("out", type=Path)
    parser.add_argument("--only", nargs="+", default=ROWS, choices=ROWS)
    parser.add_argument("--seed", type=int, default=0, help="picks the labelled data and the random words")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    seed = arguments.seed
    for row in arguments.only:
        if row == "dictionary":
            print(f"dictionary: test F1 {dictionary_alone(arguments.corpora):.1f}", flush=True)
            continue
        out, started = arguments.out / f"{row}-{seed}", time.process_time()
        if not is_finished(out / "run"):
            patch = patch_of(row, arguments.corpora, arguments.tasks / str(seed) / "conll2003", out, seed)
            seqvat.train("few_label", out / "run", overrides=patch, recover=True, device="cpu")
        minutes = (time.process_time() - started) / 60
        print(
            f"{row}: test F1 {100 * metrics_of(out / 'run')[f'test_{F1}']:.1f}, {minutes:.1f} minutes of one core",
            flush=True,
        )


if __name__ == "__main__":
    main()
