"""`nlu` with a frozen transformer on all the labels of SNIPS and ATIS. Prints CSV."""

import argparse
import time
from pathlib import Path
from typing import Any

from intents import SCORES

import seqvat
from seqvat.common.model_paths import is_finished

from corpora import metrics_of


def settings(model_name: str, steps: int) -> dict[str, Any]:
    """The sizes and the schedule of sweeps/pretrained.jsonnet, which suit thousands of labels."""
    transformer = {"model_name": model_name, "top_layers": 12, "dim": 384, "dropout": 0.3, "lr": None}
    return {
        "model.embedders.transformer": {"type": "frozen_transformer", **transformer},
        "model.encoder.hidden_size": 200,
        "model.word_dropout": 0.1,
        "regularizers": {"mean_teacher": None, "cvt": None},  # there is no raw text
        "data_loader.batch_size": 32,
        "trainer": {
            "optimizer": {"lr": 0.002},
            "learning_rate_scheduler": {"type": "linear_with_warmup", "warmup": 0.05},
            "moving_average": 0.998,
            "max_steps": steps,
            "validation_interval": 500,
        },
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--tasks", nargs="+", default=["snips", "atis"])
    parser.add_argument("--model-name", default="google-bert/bert-base-uncased")
    parser.add_argument("--steps", type=int, default=8000)
    arguments = parser.parse_args()
    print("task", *SCORES, "cpu_seconds", sep=",")
    for task in arguments.tasks:
        parts = {"train": "train", "validation": "dev", "test": "test"}
        paths = {f"{key}_data_path": str(arguments.corpora / task / part) for key, part in parts.items()}
        overrides = paths | settings(arguments.model_name, arguments.steps)
        folder, started = arguments.out / task, time.process_time()
        if not is_finished(folder):
            seqvat.train("nlu", folder, overrides=overrides, recover=True, device="cpu")
        points = (f"{100 * metrics_of(folder)[f'test_{name}']:.1f}" for name in SCORES)
        print(task, *points, round(time.process_time() - started), sep=",", flush=True)


if __name__ == "__main__":
    main()
