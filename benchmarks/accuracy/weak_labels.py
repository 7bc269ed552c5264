"""Test F1 from machine-made labels: a good language model's, a poor one's, and those of dictionaries.

A cell is SOURCE:ROW, as in snips:weak. A finished run is reused.
"""

import argparse
import gzip
import json
import random
import shutil
from pathlib import Path

import seqvat
from seqvat import Sentence
from seqvat.common.model_paths import is_finished
from seqvat.data.seen_texts import text_key
from seqvat.evaluation.metrics import F1
from seqvat.formats.writers import json_record

from benchmarks.shared.corpora import metrics_of, read, task_paths

SOURCES = ("snips", "restaurant", "conll2003", "noisebench", "dictionaries")
ROWS = ("believed", "weak", "weak_and_dev", "gold", "both")


def written(sentences: list[Sentence], path: Path) -> Path:
    path.write_text("".join(json.dumps(json_record(sentence)) + "\n" for sentence in sentences))
    return path


def noisebench(corpus: Path, folder: Path, *, tuning: bool) -> dict:
    """100 clean sentences train and 100 are dev. The rest of the clean dev set is for tuning."""
    train, dev = (read(corpus / f"clean.{part}.gz") for part in ("train", "dev"))
    for sentences in (train, dev):
        random.Random(0).shuffle(sentences)
    return {
        "train_data_path": written(train[:100], folder / "train.jsonl"),
        "validation_data_path": written(dev[:100], folder / "dev.jsonl"),
        "test_data_path": written(dev[100:], folder / "tuning.jsonl") if tuning else corpus / "clean.test.gz",
        "unlabeled_data_path": corpus / "noise_llm.train.gz",
        "weak_data_path": corpus / "noise_llm.train.gz",
    }


def dictionary_labels(corpus: Path, folder: Path) -> dict:
    (folder / "seq.in").write_bytes(gzip.decompress((corpus / "train_text.txt.gz").read_bytes()))
    shutil.copyfile(corpus / "train_label_dist.txt", folder / "seq.out")
    return {"weak_data_path": folder, "unlabeled_data_path": None}


def paths_of(source: str, corpora: Path, tasks: Path, folder: Path, *, tuning: bool) -> dict:
    folder.mkdir(parents=True, exist_ok=True)
    if source == "noisebench":
        return noisebench(corpora / source, folder, tuning=tuning)
    task = "conll2003" if source == "dictionaries" else source
    paths = task_paths(tasks / "0" / task)
    weak = corpora / "llm_labels" / f"{task}.jsonl"
    if tuning:
        taken = {text_key(each) for path in (weak, paths["train_data_path"]) for each in read(path)}
        unseen = [each for each in read(tasks / "tuning" / task / "test.conll") if text_key(each) not in taken]
        paths["test_data_path"] = written(unseen, folder / "tuning.jsonl")
    if source == "dictionaries":
        return paths | dictionary_labels(corpora / "conll2003_distant", folder)
    return paths | {"weak_data_path": weak}


def with_labels_of(row: str, paths: dict) -> dict:
    """The first two rows have no gold sentence at all, not even for dev."""
    no_gold = {"train_data_path": None, "validation_data_path": None}
    believed = {"train_data_path": paths["weak_data_path"], "weak_data_path": None, "sampling.hold_out": "nothing"}
    rows = [no_gold | believed, no_gold, {"train_data_path": None}, {"weak_data_path": None}, {}]
    return paths | rows[ROWS.index(row)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path)
    parser.add_argument("tasks", type=Path, help="the folder that few_label_tasks wrote")
    parser.add_argument("out", type=Path)
    parser.add_argument("cells", nargs="*", default=[f"{source}:{row}" for source in SOURCES for row in ROWS])
    parser.add_argument("--recipe", default="few_label_static")
    parser.add_argument("--overrides", type=json.loads, default={})
    parser.add_argument("--tuning", action="store_true", help="score text that is no part of any test set")
    arguments = parser.parse_intermixed_args()
    for source, row in (cell.split(":") for cell in arguments.cells):
        run = arguments.out / f"{source}_{row}"
        if not is_finished(run):
            data = arguments.out / "data" / run.name
            paths = paths_of(source, arguments.corpora, arguments.tasks, data, tuning=arguments.tuning)
            seqvat.train(
                arguments.recipe, run, overrides=with_labels_of(row, paths) | arguments.overrides, recover=True
            )
        print(f"{run}: {100 * metrics_of(run)[f'test_{F1}']:.1f}", flush=True)


if __name__ == "__main__":
    main()
