"""Kill training with SIGKILL at random moments, recover it, and compare with a run that was left alone."""

import argparse
import json
import random
import subprocess
import tempfile
import time
from pathlib import Path

import torch

import seqvat
from seqvat.testing import tiny_config

from benchmarks.shared.corpora import metrics_of
from benchmarks.shared.timing import SEQVAT

PATCH = {
    "model.decoder": {"type": "energy", "terms": {"chain": "skip_chain"}, "game_weight": 1},
    "regularizers": {"teacher": "mean_teacher", "views": "cvt", "vat": "seqvat"},
    "sampling": {"labeled": 60},
    # A checkpoint at every step, so that many kills land inside one.
    "trainer": {"max_steps": 24, "checkpoint_every_steps": 1, "moving_average": 0.9},
}


def outcome(run: Path) -> object:
    weights = torch.load(max(run.glob("checkpoints/*.pt")))["weights"]
    metrics = metrics_of(run) | {"training_seconds": 0}
    return (run / "model.tar.gz").read_bytes(), metrics, {name: weight.tolist() for name, weight in weights.items()}


def start(config: Path, run: Path) -> subprocess.Popen[bytes]:
    """Returns once the run has claimed its folder."""
    process = subprocess.Popen(
        [*SEQVAT, "train", config, "-s", run], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    while not run.exists() and process.poll() is None:
        time.sleep(0.001)
    return process


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=20)
    kills, chance, identical = parser.parse_args().kills, random.Random(0), 0
    with tempfile.TemporaryDirectory() as scratch:
        config, whole = Path(scratch, "config.json"), Path(scratch, "whole")
        config.write_text(json.dumps(tiny_config(PATCH)))
        start(config, whole).wait()
        duration = metrics_of(whole)["training_seconds"]
        for number in range(kills):
            run, delay = Path(scratch, str(number)), chance.uniform(0, duration)
            process = start(config, run)
            time.sleep(delay)
            process.kill()
            code, left = process.wait(), sorted(path.name for path in run.glob("checkpoints/*"))
            seqvat.train(config, run, recover=True)
            identical += outcome(run) == outcome(whole)
            print(f"exit {code} after {delay:.2f} s, leaving {left or 'no checkpoint'}", flush=True)
    print(f"{identical} of {kills} recovered identically")
    raise SystemExit(identical < kills)


if __name__ == "__main__":
    main()
