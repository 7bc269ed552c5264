"""A local classifier, an exact chain and high-order terms, on semantic roles and on CCG supertags. Prints CSV.

One run for each seed trains the classifier and the chain. Each term is then fitted on dev over that same chain, so the
rows differ in the term alone. The control is a term between neighbours, which shows what any use of dev gains.
A search error is a sentence for which the 100 best sequences hold one of lower energy than the answer.
"""

import argparse
import csv
import json
import random
import sys
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

import torch

import seqvat
from seqvat import EnergyTerm, Sentence
from seqvat.common.atomic import write_json
from seqvat.common.model_paths import is_finished
from seqvat.common.schema import Lazy, check
from seqvat.data.retokenizing import recut
from seqvat.evaluation.metrics import CHOSEN
from seqvat.evaluation.scoring import Evaluation
from seqvat.formats.writers import json_record, write_json_lines
from seqvat.inference.batches import tagging_groups
from seqvat.modules.decoders.energy.function import reranked

from benchmarks.shared.corpora import CONFIGS, read

TASKS = {"roles": ("ewt_srl", "srl_static", 2_400), "supertags": ("pmb_ccg", CONFIGS / "ccg.jsonnet", 1_200)}
"""The corpus, the config and the number of steps."""
TERMS = {
    "control": {"near": {"type": "skip_chain", "order": 1, "rank": 32}},
    "skip-chain": {"skip": {"type": "skip_chain", "order": 3, "rank": 32}},
    "CNN": {"cnn": {"type": "cnn", "order": 2}},
    "counted": {name: name for name in ("type_repeats", "type_order", "type_pairs")},
}
ROLE_RECORDS, DEV_RECORDS, SEARCHED_RECORDS, WIDE_SEARCH = 5_000, 1_000, 300, 100


def sample_by_sentence(records: list[Sentence], size: int) -> list[Sentence]:
    sentences = [list(group) for _, group in groupby(records, lambda record: record.words)]
    random.Random(0).shuffle(sentences)
    return [record for group in sentences for record in group][:size]


def trained(task: str, corpora: Path, out: Path, seed: int) -> tuple[Path, list[Sentence], list[Sentence]]:
    """Return the run of the classifier and the chain, its training records and those of dev."""
    folder, config, steps = TASKS[task]
    train = read(corpora / folder / "train.conll.gz")
    if task == "roles":
        train = sample_by_sentence(train, ROLE_RECORDS)
    dev = sample_by_sentence(read(corpora / folder / "dev.conll.gz"), DEV_RECORDS)
    run = out / f"{task}_{seed}"
    if not is_finished(run):
        paths = {"train_data_path": out / f"{task}_train.jsonl", "validation_data_path": out / f"{task}_dev.jsonl"}
        for path, records in zip(paths.values(), (train, dev), strict=True):
            write_json_lines(path, map(json_record, records))
        model = {"decoder": {"type": "energy", "terms": {"chain": "linear_chain"}, "inference": "k_best"}}
        trainer = {"min_steps": steps, "min_epochs": 1, "validation_interval": 400, "calibrate": False}
        metric = {"validation_metric": "srl_f1" if task == "roles" else "accuracy"}
        patch = {"model": model | {"span_threshold": None}, "trainer": trainer | metric, "random_seed": seed}
        seqvat.train(config, run, overrides=paths | patch, recover=True)
    return run, train, dev


def search_errors(model: seqvat.Predictor, sentences: list[Sentence]) -> float:
    """Return their share, in percent."""
    tagger, errors = model.tagger, 0
    decoder, energy = tagger.decoder, tagger.decoder.energy
    for places in tagging_groups(sentences, 300):
        batch = tagger.batch([sentences[place] for place in places])
        states, terms = energy.backbone(batch).states, list(energy.high_order_terms().values())
        wide = reranked(energy.chain(states, batch.mask, decoder.constrain), terms, states, WIDE_SEARCH)
        answers = decoder.decode(tagger(batch).distribution, batch).best()
        errors += int(((wide.best() != answers) & batch.mask).any(1).sum())
    return 100 * errors / len(sentences)


@torch.no_grad()
def rows_of(run: Path, train: list[Sentence], dev: list[Sentence], test: list[Sentence]) -> Iterator[list]:
    model = seqvat.Predictor(seqvat.load(run).archive)
    decoder, tagset = model.tagger.decoder, model.tagset

    def score() -> float:
        return round(100 * Evaluation.of(model, test).metrics()[CHOSEN], 2)

    def in_words(records: list[Sentence]) -> list[Sentence]:
        return [recut(record, model.tokenizer, has_spans=tagset.has_spans) for record in records]

    for name, inference in (("local", "network"), ("chain", "k_best")):
        decoder.inference = inference
        yield [name, score(), 0.0]
    for name, terms in TERMS.items():
        torch.manual_seed(0)
        term = check({"type": "held_out", "terms": terms}, Lazy[EnergyTerm])
        width = decoder.energy.backbone.encoder.output_dim
        decoder.energy.terms["held_out"] = term.build(tagset=tagset, input_dim=width, labelled=in_words(train))
        decoder.fit_on_held_out(in_words(dev))
        searched = in_words(test[:: len(test) // SEARCHED_RECORDS])
        yield [name, score(), round(search_errors(model, searched), 2)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path)
    parser.add_argument("out", type=Path, help="a folder for the runs; finished ones are reused")
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=TASKS)
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    table = csv.writer(sys.stdout, lineterminator="\n")
    table.writerow(["task", "seed", "method", "test", "search errors"])
    for task in arguments.tasks:
        test = read(arguments.corpora / TASKS[task][0] / "test.conll.gz")
        for seed in arguments.seeds:
            scores = arguments.out / f"{task}_{seed}.json"
            if not scores.exists():
                write_json(scores, list(rows_of(*trained(task, arguments.corpora, arguments.out, seed), test)))
            table.writerows([task, seed, *row] for row in json.loads(scores.read_text()))
            sys.stdout.flush()


if __name__ == "__main__":
    main()
