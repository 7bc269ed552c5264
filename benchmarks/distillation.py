"""Distil each teacher of sweeps/few_label_transformer.jsonnet, and compare accuracy and speed."""

import argparse
from functools import partial
from pathlib import Path

import torch

import seqvat
from seqvat.common.config import DATA_PATH_KEYS
from seqvat.common.model_paths import is_finished
from seqvat.sweeps.results import SweepFolder

from corpora import CONFIGS, read, recorded_test_f1
from timing import in_turn

TIMED_SENTENCES = 300


def words_a_second(runs: dict[str, Path], test: Path) -> dict[str, float]:
    sample = [sentence.words for sentence in read(test)[:TIMED_SENTENCES]]
    work = {name: partial(seqvat.load(run, device="cpu").predict_batch, sample) for name, run in runs.items()}
    return {name: sum(map(len, sample)) / seconds for name, seconds in in_turn(work, rounds=2).items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sweep", type=Path, help="the folder of the finished sweep")
    parser.add_argument("students", type=Path, help="a folder for the students; finished ones are reused")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    folder = SweepFolder.open(arguments.sweep)
    print("task,teacher F1,student F1,teacher words a second,student words a second,speed ratio")
    for row in folder.sweep.rows():
        if row.method != "recipe":
            continue
        teacher = folder.path / folder.outcomes(row)[0].cell.folder
        student = arguments.students / teacher.name  # the name holds a hash of the teacher's config
        if not is_finished(student):
            patch = {key: row.config.get(key) for key in DATA_PATH_KEYS}
            patch["regularizers.distillation.teacher_path"] = teacher
            seqvat.train(CONFIGS / "distill.jsonnet", student, overrides=patch, recover=True)
        slow, fast = words_a_second({"teacher": teacher, "student": student}, row.config["test_data_path"]).values()
        scores = f"{recorded_test_f1(teacher):.2f},{recorded_test_f1(student):.2f}"
        print(f"{row.dataset},{scores},{slow:.0f},{fast:.0f},{fast / slow:.1f}", flush=True)


if __name__ == "__main__":
    main()
