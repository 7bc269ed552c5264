"""Tagging from text to spans with probabilities, on one thread.

peers   against CRFsuite and spaCy, which train on the same task. seqvat loads its model anew in each turn
start   the whole process for one line
cores   `seqvat predict` on two cores against one, and against two processes that share nothing
int8    a transformer recipe as it loads, against a transformers pipeline of its encoder and against torch, with F1
parity  the array engine, compiled, against torch
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import torch
import transformers
from threadpoolctl import threadpool_limits

import seqvat
from seqvat.evaluation.metrics import F1
from seqvat.models.archive import Archive

from benchmarks.shared.corpora import read
from benchmarks.shared.peers import features, train_crfsuite, train_spacy
from benchmarks.shared.timing import SEQVAT, in_turn, measure_command
from benchmarks.shared.typing_out import as_typed

SPACY_SHARE = 10  # it reads one line in so many
TIMED_BY_INT8 = 300  # sentences


def peers(model: str, task: Path, lines: list[str], folder: Path) -> None:
    """CRFsuite gets words that are split at spaces, and gives tags alone. Both favour it."""
    train, few = read(task / "train.conll"), lines[::SPACY_SHARE]
    crfsuite, nlp = train_crfsuite(train), train_spacy(train, train[:10], epochs=2)
    contenders: dict[str, Callable[[], object]] = {
        "seqvat": lambda: seqvat.load(model, device="cpu").predict_batch(lines),
        "CRFsuite": lambda: [crfsuite.predict_single(features(line.split())) for line in lines],
        "spaCy": lambda: list(nlp.pipe(few, batch_size=256)),
    }
    seconds = in_turn(contenders, rounds=3, warm_up=False)
    speeds = {name: words_in(few if name == "spaCy" else lines) / each for name, each in seconds.items()}
    for name, speed in speeds.items():
        print(f"{name:9} {speed:8,.0f} words a second; seqvat is {speeds['seqvat'] / speed:.2f}x", flush=True)


def start(model: str, task: Path, lines: list[str], folder: Path) -> None:
    (folder / "one.txt").write_text(lines[0] + "\n")
    seconds, megabytes = np.median(
        [measure_command(*SEQVAT, "predict", model, folder / "one.txt") for _ in range(7)], 0
    )
    print(f"one line: {seconds:.2f} s, {megabytes:.0f} MB", flush=True)


def cores(model: str, task: Path, lines: list[str], folder: Path) -> None:
    def predict(threads: int, name: str) -> None:
        measure_command("env", f"OMP_NUM_THREADS={threads}", *SEQVAT, "predict", model, folder / name)

    for name, part in {"all": lines, "first": lines[::2], "second": lines[1::2]}.items():
        (folder / name).write_text("\n".join(part), "utf-8")
    with ThreadPoolExecutor(2) as threads:
        turns = {
            "one core": lambda: predict(1, "all"),
            "two cores": lambda: predict(2, "all"),
            "two processes": lambda: list(threads.map(predict, (1, 1), ("first", "second"))),
        }
        seconds = in_turn(turns, rounds=1, warm_up=False)
    for name, each in seconds.items():
        print(f"{name}: {each:.1f} s, {seconds['one core'] / each:.2f}x", flush=True)


def int8(model: str, task: Path, lines: list[str], folder: Path) -> None:
    """The pipeline has an untrained layer of as many tags. It is timed as it comes, and in batches sorted by length."""
    ours, test = seqvat.load(model, device="cpu", threads=1), as_typed(read(task / "test.conll"))
    in_torch = seqvat.Predictor(ours.archive)
    name = ours.description.config["model"]["embedders"]["transformer"]["model_name"]
    network = transformers.AutoModelForTokenClassification.from_pretrained(name, num_labels=len(ours.tagset))
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    pipeline = transformers.pipeline(
        "token-classification", network, tokenizer=tokenizer, aggregation_strategy="simple", device="cpu"
    )
    texts = [record["text"] for record in test[:TIMED_BY_INT8]]
    contenders: dict[str, Callable[[], object]] = {
        "seqvat": lambda: ours.predict_batch(texts),
        "seqvat in torch": lambda: in_torch.predict_batch(texts),
        "pipeline": lambda: pipeline(texts),
        "pipeline, sorted batches of 32": lambda: pipeline(sorted(texts, key=len), batch_size=32),
    }
    seconds = in_turn(contenders, rounds=2, warm_up=False, clock=time.process_time)
    for name, each in seconds.items():
        print(f"{name}: {words_in(texts) / each:,.0f} words a second; seqvat is {each / seconds['seqvat']:.2f}x")
    print(f"F1 {100 * ours.evaluate(test)[F1]:.2f} in int8, and {100 * in_torch.evaluate(test)[F1]:.2f} in torch")


def parity(model: str, task: Path, lines: list[str], folder: Path) -> None:
    test, in_arrays = read(task / "test.conll"), seqvat.load(model)
    in_arrays.stored.compile()
    pairs = list(zip(in_arrays.read(test), seqvat.Predictor(Archive.load(model)).read(test), strict=True))
    same = [(ours, oracle) for ours, oracle in pairs if ours.tags == oracle.tags]
    gap = max(abs(chance - oracle.spans[span]) for ours, oracle in same for span, chance in ours.spans.items())
    print(f"the same tags as torch on {len(same)} of {len(pairs)} sentences; probabilities within {gap:.1e}")


def words_in(lines: list[str]) -> int:
    return sum(len(line.split()) for line in lines)


def main() -> None:
    parts = {part.__name__: part for part in (peers, start, cores, int8, parity)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("task", type=Path, help="the few-label task that trained it")
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("--text", type=Path, help="a sentence a line, split into words; by default the task's raw text")
    parser.add_argument("--words", type=int, default=1_000_000, help="the text is cut or repeated to about this length")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    threadpool_limits(1)
    split = (arguments.text or arguments.task / "unlabeled.txt").read_text(encoding="utf-8").splitlines()
    sentences = [seqvat.Sentence(words, ["O"] * len(words)) for words in map(str.split, split[:100_000]) if words]
    typed = [record["text"] for record in as_typed(sentences)]
    lines = list(islice(cycle(typed), arguments.words * len(typed) // words_in(typed)))
    for name in arguments.parts:
        with tempfile.TemporaryDirectory() as folder:
            parts[name](arguments.model, arguments.task, lines, Path(folder))


if __name__ == "__main__":
    main()
