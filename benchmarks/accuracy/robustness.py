"""A sweep's models on damaged test text: typos, lower case, and unknown words. Prints CSV: mean ± sd over seeds."""

import argparse
import csv
import random
import sys
from dataclasses import replace
from pathlib import Path

import torch

from seqvat import Sentence
from seqvat.data.augmentations import Typos
from seqvat.training.corpus import add_noise

from benchmarks.shared.sweep_models import load, mean_and_spread, models_of, points

UNKNOWN_RATES = (0.1, 0.2, 0.3)


def versions(test: list[Sentence]) -> dict[str, list[Sentence]]:
    """Every model gets the same damage."""
    chance = random.Random(0)
    return {
        "clean": test,
        "typos": [Typos().change(sentence, chance) for sentence in test],
        "lower case": [replace(s, words=[word.lower() for word in s.words]) for s in test],
        **{f"unknown {rate}": add_noise(test, rate, "test:0") for rate in UNKNOWN_RATES},  # as sampling.test_noise does
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sweep", type=Path, help="the folder of a sweep")
    parser.add_argument("--inference", help="of the energy decoders, in place of their configs'")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    table = csv.writer(sys.stdout, lineterminator="\n")
    table.writerow(["dataset", "method", *versions([])])
    for models in models_of(arguments.sweep):
        decoder = {"inference": arguments.inference} if arguments.inference and models.is_energy else {}
        taggers, test = [load(run, **decoder) for run in models.runs], models.sentences("test")
        scores = (
            mean_and_spread(points(tagger, test, tagger.tag(damaged)) for tagger in taggers)
            for damaged in versions(test).values()
        )
        table.writerow([models.dataset, models.method, *scores])


if __name__ == "__main__":
    main()
