"""A training step of `few_label` on one thread, against the same with passes of its own for cross-view training."""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from seqvat.training.corpus import Corpus
from seqvat.training.distributed import World
from seqvat.training.experiment import Experiment, assemble_config
from seqvat.training.run import build_trainer

from benchmarks.shared.corpora import task_paths
from benchmarks.shared.timing import in_turn

STEPS = 30  # a turn
FROM_THE_START = {f"regularizers.{name}.start_step": 0 for name in ("mean_teacher", "cvt", "seqvat")}
APART = {"regularizers.cvt.learn_from_average": False, "regularizers.cvt.hide_words": None}


def stepper(task: Path, patch: dict[str, Any]) -> Callable[[], object]:
    experiment = Experiment.from_config(assemble_config("few_label", task_paths(task), FROM_THE_START, patch))
    trainer = build_trainer(experiment, Corpus.read(experiment), Path(), World(torch.device("cpu")))
    trainer.objective.train()
    return lambda: [trainer._step() for _ in range(STEPS)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", type=Path, nargs="+", help="folders that few_label_tasks wrote")
    torch.set_num_threads(1)
    for task in parser.parse_args().tasks:
        shared, apart = in_turn({"shared": stepper(task, {}), "apart": stepper(task, APART)}, rounds=5).values()
        print(f"{task.name}: {1000 * shared / STEPS:.1f} ms a step, {apart / shared:.2f}x as fast", flush=True)


if __name__ == "__main__":
    main()
