"""The time of a whole `seqvat train few_label` on one thread, against another checkout's, in turn."""

import argparse
import tempfile
from functools import partial
from pathlib import Path

from benchmarks.shared.timing import SEQVAT, in_turn, measure_command

FILES = {"--train": "train.conll", "--dev": "dev.conll", "--unlabeled": "unlabeled.txt"}


def train(checkout: Path, task: Path) -> None:
    data = [part for flag, name in FILES.items() for part in (flag, task.absolute() / name)]
    with tempfile.TemporaryDirectory() as folder:  # `python -m` takes the package of the working directory
        measure_command("env", "-C", checkout, "OMP_NUM_THREADS=1", *SEQVAT, "train", "few_label", "-s", folder, *data)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", type=Path, help="a checkout of another version")
    parser.add_argument("tasks", type=Path, nargs="+", help="folders that few_label_tasks wrote")
    arguments = parser.parse_args()
    for task in arguments.tasks:
        checkouts = {"own": Path(__file__).parents[2], "other": arguments.other}
        turns = {name: partial(train, checkout, task) for name, checkout in checkouts.items()}
        own, other = in_turn(turns, rounds=1, warm_up=False).values()
        print(f"{task.name}: {own:.0f} s against {other:.0f} s, {other / own:.2f} times as fast", flush=True)


if __name__ == "__main__":
    main()
