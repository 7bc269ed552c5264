"""A frozen encoder on all of CoNLL-2003, reading a news article at a time. Prints CSV.

With `context`, every sentence brings its own copy of its neighbours, and the encoder reads seven times as much. Here an
article's sentences are joined instead, so that each word is read once. A column keeps where they started.
"""

import argparse
import math
import time
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import Any

import seqvat
from seqvat import Sentence
from seqvat.common.config import read_config
from seqvat.common.model_paths import is_finished
from seqvat.evaluation.metrics import F1
from seqvat.formats.writers import conll_block

from benchmarks.shared.corpora import CONFIGS, metrics_of, read

FILES = {"train": "eng.train.gz", "validation": "eng.testa", "test": "eng.testb"}
WORDS_A_PASSAGE = 280  # about 400 pieces, of the 512 that RoBERTa can read


def passages(sentences: list[Sentence]) -> Iterator[list[Sentence]]:
    """Each article whole, or if it is long, in parts of about equal length."""
    for _, run in groupby(sentences, lambda sentence: sentence.source.document):
        article = list(run)
        length = sum(map(len, article))
        parts: list[list[Sentence]] = [[] for _ in range(math.ceil(length / WORDS_A_PASSAGE))]
        position = 0
        for sentence in article:
            parts[position * len(parts) // length].append(sentence)
            position += len(sentence)
        yield from filter(None, parts)


def joined(passage: list[Sentence]) -> str:
    words = [word for sentence in passage for word in sentence.words]
    places = ["later" if position else "first" for sentence in passage for position in range(len(sentence))]
    return conll_block(words, places, [tag for sentence in passage for tag in sentence.tags])


def settings(model_name: str) -> dict[str, Any]:
    return {
        "dataset_reader": {"type": "columns", "word_column": 0, "tag_column": 2, "extra_columns": {"place": 1}},
        "model.embedders.place": {"type": "column", "column": "place"},
        "model.embedders.transformer": {
            "model_name": model_name,
            "top_layers": 24,
            "max_length": 512,
            "cache_megabytes": 3072,
        },
        "data_loader": {"batch_size": 8, "max_words": 800},
        "trainer.checkpoint_every_minutes": 30,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--model-name", default="FacebookAI/roberta-large")
    arguments = parser.parse_args()
    arguments.out.mkdir(parents=True, exist_ok=True)
    overrides = settings(arguments.model_name)
    for part, name in FILES.items():
        path = overrides[f"{part}_data_path"] = arguments.out / f"{part}.conll"
        path.write_text("".join(map(joined, passages(read(arguments.corpora / "conll2003" / name)))), "utf-8")
    run, started = arguments.out / "run", time.process_time()
    if not is_finished(run):
        config = read_config(CONFIGS / "sweeps/pretrained.jsonnet")["config"]
        seqvat.train(config, run, overrides=overrides, recover=True, device="cpu")
    points = (f"{100 * metrics_of(run)[f'{part}_{F1}']:.2f}" for part in ("best_validation", "test"))
    print("model,dev,test,cpu_minutes")
    print(arguments.model_name, *points, round((time.process_time() - started) / 60), sep=",")


if __name__ == "__main__":
    main()
