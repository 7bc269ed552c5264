"""Tagging from text to spans, on one thread: NumPy, torch, an ONNX export, CRFsuite and spaCy in turn.

Each of seqvat's turns loads the model anew, so its cache of words starts empty.
"""

import argparse
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import sklearn_crfsuite
import torch
from threadpoolctl import threadpool_limits

import seqvat
from seqvat.models.archive import Archive
from seqvat.models.export import export_onnx

from benchmarks.shared.corpora import read
from benchmarks.shared.peers import features, train_spacy
from benchmarks.shared.timing import SEQVAT, in_turn, measure_command

PARTS = ["speed", "start", "cores", "parity"]
ROUNDS = 3
IN_TORCH = ["-o", "{model+: {}}"]  # any override asks for torch


def speed(model: str, task: Path, lines: list[str]) -> None:
    train, archive = read(task / "train.conll"), Archive.load(model)
    crfsuite = sklearn_crfsuite.CRF(c1=0.1, c2=0.1, max_iterations=100, all_possible_transitions=True)
    crfsuite.fit([features(sentence.words) for sentence in train], [sentence.tags for sentence in train])
    nlp = train_spacy(train, train[:10], epochs=2)
    with tempfile.TemporaryDirectory() as folder:
        export_onnx(archive, Path(folder))
        contenders: dict[str, Callable[[], object]] = {
            "NumPy": lambda: seqvat.load(model, device="cpu").predict_batch(lines),
            "torch": lambda: seqvat.Predictor(Archive.load(model)).predict_batch(lines),
            "ONNX": lambda: seqvat.load(folder).predict_batch(lines),
            "CRFsuite": lambda: [crfsuite.predict_single(features(line.split())) for line in lines],
            "spaCy": lambda: list(nlp.pipe(lines, batch_size=256)),
        }
        seconds = in_turn(contenders, rounds=ROUNDS)
    words = sum(len(line.split()) for line in lines)
    for name, each in seconds.items():
        print(f"{name:9} {words / each:8,.0f} words a second; NumPy is {each / seconds['NumPy']:.2f}x", flush=True)


def start(model: str, lines: list[str], folder: Path) -> None:
    (folder / "one.txt").write_text(lines[0] + "\n")
    command = [*SEQVAT, "predict", model, folder / "one.txt"]
    turns = [(measure_command(*command), measure_command(*command, *IN_TORCH)) for _ in range(5)]
    for name, (seconds, megabytes) in zip(("NumPy", "torch"), np.median(turns, axis=0), strict=True):
        print(f"one line, {name}: {seconds:.2f} s, {megabytes:.0f} MB", flush=True)


def cores(model: str, text: Path) -> None:
    def command(threads: int) -> Callable[[], object]:
        return lambda: measure_command("env", f"OMP_NUM_THREADS={threads}", *SEQVAT, "predict", model, text)

    seconds = in_turn({"one": command(1), "two": command(2)}, rounds=ROUNDS, warm_up=False)
    print(f"one core {seconds['one']:.1f} s, two {seconds['two']:.1f} s: {seconds['one'] / seconds['two']:.2f}x")


def parity(model: str, task: Path) -> None:
    test = read(task / "test.conll")
    pairs = list(zip(seqvat.load(model).read(test), seqvat.Predictor(Archive.load(model)).read(test), strict=True))
    same = [(ours, oracle) for ours, oracle in pairs if ours.tags == oracle.tags]
    gap = max(abs(chance - oracle.spans[span]) for ours, oracle in same for span, chance in ours.spans.items())
    print(f"the same tags as torch on {len(same)} of {len(pairs)} sentences; probabilities within {gap:.1e}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("task", type=Path, help="the few-label task that trained it")
    parser.add_argument("text", type=Path, help="a sentence a line: `speed` reads the first 6,000, and `cores` all")
    parser.add_argument("--only", nargs="+", default=PARTS, choices=PARTS)
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    threadpool_limits(1)
    lines = arguments.text.read_text(encoding="utf-8").splitlines()[:6_000]
    if "speed" in arguments.only:
        speed(arguments.model, arguments.task, lines)
    if "start" in arguments.only:
        with tempfile.TemporaryDirectory() as folder:
            start(arguments.model, lines, Path(folder))
    if "cores" in arguments.only:
        cores(arguments.model, arguments.text)
    if "parity" in arguments.only:
        parity(arguments.model, arguments.task)


if __name__ == "__main__":
    main()
