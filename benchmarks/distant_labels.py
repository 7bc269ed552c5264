"""CoNLL-2003 from labels that dictionaries gave its training text, with and without a task's 300 gold sentences."""

import argparse
import gzip
import shutil
from pathlib import Path

import seqvat
from seqvat.common.model_paths import is_finished
from seqvat.evaluation.metrics import F1

from corpora import metrics_of, task_paths

ROWS = {
    "weak": {"train_data_path": None},
    "weak_and_gold": {},
    "weak_as_it_is": {"train_data_path": None, "weak_labels": {"missed": 0, "mistaken": 0}},
}


def as_parallel_files(source: Path, folder: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "seq.in").write_bytes(gzip.decompress((source / "train_text.txt.gz").read_bytes()))
    shutil.copyfile(source / "train_label_dist.txt", folder / "seq.out")
    return folder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path)
    parser.add_argument("task", type=Path, help="a conll2003 folder that few_label_tasks.py wrote")
    parser.add_argument("out", type=Path)
    parser.add_argument("--recipe", default="few_label_static")
    parser.add_argument("--only", nargs="+", choices=ROWS, default=ROWS)
    arguments = parser.parse_args()
    weak = as_parallel_files(arguments.corpora / "conll2003_distant", arguments.out / "distant")
    paths = task_paths(arguments.task) | {"weak_data_path": weak, "unlabeled_data_path": None}
    for name in arguments.only:
        run = arguments.out / name
        if not is_finished(run):
            seqvat.train(arguments.recipe, run, overrides=paths | ROWS[name], recover=True)
        dev, test = (100 * metrics_of(run)[f"{part}_{F1}"] for part in ("best_validation", "test"))
        print(f"{name}: dev {dev:.1f}, test {test:.1f}", flush=True)


if __name__ == "__main__":
    main()
