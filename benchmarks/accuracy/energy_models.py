"""The models of an energy sweep under each way to infer. Prints CSV: test scores as mean ± sd over seeds.

A descent's rate is chosen on dev, with the first seed. An energy has an encoder of its own, so the local classifier is
also scored in pairs: each seed averaged with the next.
"""

import argparse
import csv
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch

from seqvat import Sentence, Tagger
from seqvat.inference.batches import tagging_groups

from benchmarks.shared.sweep_models import Models, Tags, load, mean_and_spread, models_of, points

DESCENT_STEPS = {"descent": 20, "warm_start": 10}
DESCENT_RATES = (0.03, 0.1, 0.5, 2)
LOCAL = "local"

Rows = Iterator[list[str]]


def mean_logit_tags(taggers: list[Tagger], sentences: list[Sentence], *, obey_scheme: bool = True) -> Tags:
    """The best tags under the mean of the networks' logits. The taggers share a tag set."""
    tags = {}
    for places in tagging_groups(sentences):
        batch = taggers[0].batch([sentences[place] for place in places])
        logits = torch.stack([tagger(batch).distribution.scores for tagger in taggers]).mean(0)
        paths = taggers[0].decoder.constrain(logits, batch.mask).best() if obey_scheme else logits.argmax(2)
        for place, path in zip(places, paths.tolist(), strict=True):
            tags[place] = batch.tagset.decode(path[: len(sentences[place])])
    return [tags[place] for place in range(len(sentences))]


def inferences(models: Models) -> dict[str, dict[str, Any]]:
    """The decoder's settings, by name."""
    if not models.is_energy:
        return {"network": {}}
    first, dev = models.runs[0], models.sentences("validation")

    def on_dev(settings: dict[str, Any]) -> float:
        tagger = load(first, **settings)
        return points(tagger, dev, tagger.tag(dev))

    solver = "k_best" if load(first).decoder.energy.high_order_terms() else "exact"
    ways: dict[str, dict[str, Any]] = {name: {"inference": name} for name in ("network", solver)}
    for name, steps in DESCENT_STEPS.items():
        tried = ({"inference": name, "descent_steps": steps, "descent_lr": rate} for rate in DESCENT_RATES)
        best = max(tried, key=on_dev)
        ways[f"{name} at rate {best['descent_lr']}"] = best
    return ways


def scores(models: Models, split: str) -> Rows:
    gold = models.sentences(split)
    for name, settings in inferences(models).items():
        taggers = [load(run, **settings) for run in models.runs]
        yield [name, mean_and_spread(points(tagger, gold, tagger.tag(gold)) for tagger in taggers)]
    if models.method != LOCAL:
        return
    free = (points(each, gold, mean_logit_tags([each], gold, obey_scheme=False)) for each in taggers)
    yield ["argmax at each word", mean_and_spread(free)]
    if len(taggers) > 2:
        pairs = zip(taggers, taggers[1:] + taggers[:1], strict=True)
        yield ["two averaged", mean_and_spread(points(a, gold, mean_logit_tags([a, b], gold)) for a, b in pairs)]


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sweep", type=Path, help=f"the folder of a sweep with a method named {LOCAL}")
    parser.add_argument("--split", choices=["train", "validation", "test"], default="test")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    table = csv.writer(sys.stdout, lineterminator="\n")
    table.writerow(["dataset", "method", "inference", "score"])
    for models in models_of(arguments.sweep):
        table.writerows([models.dataset, models.method, *row] for row in scores(models, arguments.split))


if __name__ == "__main__":
    main()
