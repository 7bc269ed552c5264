"""A sweep's models on damaged test text: typos, lower case, and unknown words. Prints CSV: mean ± sd over seeds."""

import argparse
import csv
import random
import sys
from dataclasses import replace
from pathlib import Path

import torch

from seqvat import Sentence
from seqvat.training.corpus import add_noise

from sweep_models import load, mean_and_spread, models_of, points

TYPO_RATE = 0.2
UNKNOWN_RATES = (0.1, 0.2, 0.3)


def mistyped(word: str, chance: random.Random) -> str:
    """Drops a letter, doubles it, or swaps it with the next. The first letter, and words under four, are spared."""
    if len(word) < 4 or not word.isalpha() or chance.random() >= TYPO_RATE:
        return word
    place = chance.randrange(1, len(word) - 1)
    letter, following = word[place : place + 2]
    pair = chance.choice([following, letter + letter + following, following + letter])
    return word[:place] + pair + word[place + 2 :]


def versions(test: list[Sentence]) -> dict[str, list[Sentence]]:
    """Every model gets the same damage."""
    chance = random.Random(0)
    return {
        "clean": test,
        "typos": [replace(s, words=[mistyped(word, chance) for word in s.words]) for s in test],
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
