"""Distil each teacher of sweeps/few_label_transformer.jsonnet. Prints CSV."""

import argparse
from pathlib import Path

import torch

import seqvat
from seqvat.common.config import DATA_PATH_KEYS
from seqvat.common.model_paths import is_finished
from seqvat.sweeps.results import SweepFolder

from benchmarks.shared.corpora import CONFIGS, TASKS, recorded_test_f1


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
        if row.method != "few_label_transformer" or row.dataset not in arguments.tasks:
            continue
        teacher = folder.path / folder.outcomes(row)[0].cell.folder
        student = arguments.students / teacher.name  # the name holds a hash of the teacher's config
        if not is_finished(student):
            patch = {key: row.config.get(key) for key in DATA_PATH_KEYS}
            patch["regularizers.distillation.teacher_path"] = teacher
            seqvat.train(CONFIGS / "distill.jsonnet", student, overrides=patch, recover=True)
        print(f"{row.dataset},{recorded_test_f1(teacher):.2f},{recorded_test_f1(student):.2f}", flush=True)


if __name__ == "__main__":
    main()
