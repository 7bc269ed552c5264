"""Time and peak memory at one and ten times the input, and the time of `seqvat --help`."""

import argparse
import gzip
import json
import tempfile
from collections.abc import Callable
from pathlib import Path

from timing import SEQVAT, in_turn, measure_command

CONFIG = Path(__file__).parent.parent / "training_configs/few_label.jsonnet"


def report(name: str, content: bytes, folder: Path, command: Callable[[Path], list[object]]) -> None:
    results = []
    for times in (1, 10):
        path = folder / f"{name}{times}"
        with path.open("wb") as stream:
            stream.writelines([content] * times)
        results.append(measure_command(*SEQVAT, *command(path)))
        path.unlink()
    (seconds, memory), (more_seconds, more_memory) = results
    print(f"{name}: {seconds:.1f} s, {memory:.0f} MB; at ten times {more_seconds:.1f} s, {more_memory:.0f} MB", end=" ")
    print(f"(time {more_seconds / seconds:.1f}x, memory {more_memory / memory:.2f}x)", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", nargs="+", choices=["help", "read", "predict", "select", "pool"])
    parser.add_argument("--corpora", type=Path)
    parser.add_argument("--model", help="for predict and select")
    arguments = parser.parse_args()
    shards = sorted(arguments.corpora.glob("lm1b_heldout/news*")) if arguments.corpora else []
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        if "help" in arguments.what:
            print(f"help: {in_turn({'': lambda: measure_command(*SEQVAT, '--help')}, rounds=9)['']:.3f} s")
        if "read" in arguments.what:
            conll = gzip.decompress((arguments.corpora / "conll2003/eng.train.gz").read_bytes())
            report("read", conll + b"\n", folder, lambda path: ["data", "check", path])
        if "predict" in arguments.what:
            report("predict", shards[0].read_bytes(), folder, lambda path: ["predict", arguments.model, path])
        if "select" in arguments.what:
            report("select", shards[0].read_bytes(), folder, lambda path: ["select", arguments.model, path, "-n", 100])
        if "pool" in arguments.what:
            patch = {"trainer.max_steps": 50, "regularizers.mean_teacher.start_step": 0, "sampling.labeled": 300}
            data = ["--train", arguments.corpora / "conll2003/eng.testa", "-o", json.dumps(patch)]
            pool = b"".join(shard.read_bytes() for shard in shards)
            report(
                "pool", pool, folder, lambda path: ["train", CONFIG, "-s", f"{path}.run", "--unlabeled", path, *data]
            )


if __name__ == "__main__":
    main()
