"""Training throughput of one process against two, for the paper's semi-supervised model on CoNLL-2003."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.shared.corpora import CONFIGS, metrics_of

CONFIG = CONFIGS / "paper/seqvat.jsonnet"
STEPS = 8


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path)
    corpora = parser.parse_args().corpora
    data = ["--train", corpora / "conll2003/eng.testa", "--unlabeled", min(corpora.glob("lm1b_heldout/news*"))]
    torchrun = ["-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"]
    for name, launcher, threads in (
        ("1 process, 1 thread", [], 1),
        ("1 process, 2 threads", [], 2),
        ("2 processes", torchrun, 1),
    ):
        with tempfile.TemporaryDirectory() as run:
            patch = json.dumps({"trainer.max_steps": STEPS, "sampling.validation_share": 0.01})
            command = [sys.executable, *launcher, "-m", "seqvat", "train", CONFIG, "-s", run, "-o", patch, *data]
            subprocess.run(command, env=os.environ | {"OMP_NUM_THREADS": str(threads)}, check=True, capture_output=True)
            metrics = metrics_of(Path(run))
        print(
            f"{name}: {metrics['unlabeled_sentences_seen'] / metrics['training_seconds']:.1f} raw sentences/s",
            flush=True,
        )


if __name__ == "__main__":
    main()
