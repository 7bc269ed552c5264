"""Label consistency on CoNLL-2003's documents: the weight is chosen on dev, and test is scored with and without."""

import argparse
from pathlib import Path

import torch

import seqvat
from seqvat.evaluation.gold import read_gold_records
from seqvat.training.tuning import CONSISTENCY_WEIGHTS

from benchmarks.shared.corpora import f1, read


def score(model: str, weight: float, records: list[seqvat.Sentence]) -> float:
    predictor = seqvat.load(model, device="cpu", overrides={"model.consistency": weight})
    gold, readings = read_gold_records(predictor, records)
    return f1(gold, [reading.tags for reading in readings])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path)
    parser.add_argument("models", nargs="+", help="trained on few-label CoNLL-2003")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    dev, test = (read(arguments.corpora / "conll2003" / name) for name in ("eng.testa", "eng.testb"))
    for model in arguments.models:
        on_dev = {weight: score(model, weight, dev) for weight in CONSISTENCY_WEIGHTS}
        best = max(CONSISTENCY_WEIGHTS, key=on_dev.__getitem__)
        on_test = f"{score(model, 0, test):.2f} to {score(model, best, test):.2f}"
        print(f"{model}: weight {best}, dev {on_dev[0]:.2f} to {on_dev[best]:.2f}, test {on_test}", flush=True)


if __name__ == "__main__":
    main()
