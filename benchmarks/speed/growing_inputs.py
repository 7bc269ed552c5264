"""Time and peak memory at one and ten times the input, and the time of `seqvat --help`."""

import argparse
import gzip
import json
import statistics
import tempfile
from collections.abc import Callable
from pathlib import Path

from benchmarks.shared.timing import SEQVAT, measure_command

CONFIG = "few_label"


def repeated(content: bytes) -> tuple[list[bytes], list[bytes]]:
    return [content], [content] * 10


def report(name: str, inputs: tuple[list[bytes], ...], folder: Path, command: Callable[[Path], list[object]]) -> None:
    results = []
    for parts in inputs:
        path = folder / f"{name}{len(parts)}"
        with path.open("wb") as stream:
            stream.writelines(parts)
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
    paths = sorted(arguments.corpora.glob("lm1b_heldout/news*")) if arguments.corpora else []
    shards = [path.read_bytes() for path in paths]
    news = shards[: len(shards) // 10], shards  # no text repeats, so new words keep coming
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        if "help" in arguments.what:
            print(f"help: {statistics.median(measure_command(*SEQVAT, '--help')[0] for _ in range(9)):.3f} s")
        if "read" in arguments.what:
            conll = gzip.decompress((arguments.corpora / "conll2003/eng.train.gz").read_bytes())
            report("read", repeated(conll + b"\n"), folder, lambda path: ["data", "check", path])
        if "predict" in arguments.what:
            report("predict", news, folder, lambda path: ["predict", arguments.model, path])
        if "select" in arguments.what:
            report("select", news, folder, lambda path: ["select", arguments.model, path, "-n", 100])
        if "pool" in arguments.what:
            patch = {"trainer.max_steps": 50, "regularizers.mean_teacher.start_step": 0, "sampling.labeled": 300}
            data = ["--train", arguments.corpora / "conll2003/eng.testa", "-o", json.dumps(patch)]
            pool = repeated(b"".join(shards))
            report(
                "pool", pool, folder, lambda path: ["train", CONFIG, "-s", f"{path}.run", "--unlabeled", path, *data]
            )


if __name__ == "__main__":
    main()
