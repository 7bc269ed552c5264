"""Distil each model of a finished sweep, such as few_label_fine_tuned, into a small one. Prints CSV, for typed text."""

import argparse
from pathlib import Path

import torch

import seqvat
from seqvat.common.config import DATA_PATH_KEYS
from seqvat.common.model_paths import is_finished
from seqvat.sweeps.results import SweepFolder

from benchmarks.shared.corpora import CONFIGS, TASKS, f1_on_text, read
from benchmarks.shared.typing_out import as_typed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sweep", type=Path, help="the folder of the finished sweep")
    parser.add_argument("students", type=Path, help="a folder for the students; finished ones are reused")
    parser.add_argument("--tasks", nargs="+", default=TASKS)
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    folder = SweepFolder.open(arguments.sweep)
    print("task,teacher F1,student F1")
    for row in folder.sweep.rows():
        if row.dataset not in arguments.tasks:
            continue
        teacher = folder.path / folder.outcomes(row)[0].cell.folder
        student = arguments.students / teacher.name  # the name holds a hash of the teacher's config
        if not is_finished(student):
            patch = {key: row.config.get(key) for key in DATA_PATH_KEYS}
            patch["regularizers.distillation.teacher_path"] = teacher
            seqvat.train(CONFIGS / "distill.jsonnet", student, overrides=patch, recover=True)
        gold = as_typed(read(row.config["test_data_path"]))
        texts = [record["text"] for record in gold]
        scores = [f1_on_text(gold, seqvat.load(model).predict_batch(texts)) for model in (teacher, student)]
        print(f"{row.dataset},{scores[0]:.2f},{scores[1]:.2f}", flush=True)


if __name__ == "__main__":
    main()
