"""TASTEset, whose records are lists with an ingredient a line: F1 through `predict`, and the table of `rows_by`.

A split orders the 700 recipes by the SHA-256 of "<split>:<index>". The first 100 train, 50 are dev, 200 are test, and
the other 350 are raw text.
"""

import argparse
import csv
import gzip
import hashlib
import json
from collections import defaultdict
from pathlib import Path

import torch

import seqvat
from seqvat.common.model_paths import is_finished

from benchmarks.shared.corpora import f1_on_text

PARTS = {"train": slice(100), "dev": slice(100, 150), "test": slice(150, 350), "raw": slice(350, None)}


def read_recipes(corpora: Path) -> list[dict]:
    with gzip.open(corpora / "tasteset/TASTEset.csv.gz", "rt", encoding="utf-8", newline="") as stream:
        return [
            {
                "text": row["ingredients"],
                "spans": [
                    {"start": each["start"], "end": each["end"], "label": each["type"]}
                    for each in json.loads(row["ingredients_entities"])
                ],
            }
            for row in csv.DictReader(stream)
        ]


def lines_all_right(model: seqvat.Predictor, recipes: list[dict]) -> float:
    """Of the lines that name a food, the share whose rows hold its quantities, units and foods, and no others."""
    hits = []
    for recipe in recipes:
        text, wanted, found = recipe["text"], defaultdict(set), defaultdict(set)
        for span in (span for span in recipe["spans"] if span["label"] in ("QUANTITY", "UNIT", "FOOD")):
            wanted[text.count("\n", 0, span["start"])].add((span["label"], text[span["start"] : span["end"]].strip()))
        for row in model.rows_by("FOOD", [text]):
            cells = {"FOOD": row["text"], "QUANTITY": row["QUANTITY"], "UNIT": row["UNIT"]}
            found[text.count("\n", 0, row["start"])] |= {
                (label, value) for label, cell in cells.items() if cell for value in cell.split("; ")
            }
        hits += [spans == found[line] for line, spans in wanted.items() if "FOOD" in dict(spans)]
    return 100 * sum(hits) / len(hits)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path)
    parser.add_argument("out", type=Path, help="a folder for the runs; a finished one is reused")
    parser.add_argument("--splits", type=int, nargs="+", default=[0, 1, 2])
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    recipes = read_recipes(arguments.corpora)
    print("split,f1,spans across a line,lines all right")
    for split in arguments.splits:
        order = sorted(range(len(recipes)), key=lambda index: hashlib.sha256(f"{split}:{index}".encode()).digest())
        train, dev, test, raw = ([recipes[index] for index in order[part]] for part in PARTS.values())
        if not is_finished(run := arguments.out / str(split)):
            seqvat.fit(train, dev, [each["text"] for each in raw], serialization_dir=run, recover=True)
        model = seqvat.load(run)
        predictions = model.predict_batch([each["text"] for each in test])
        across = sum("\n" in span["text"] for each in predictions for span in each["spans"])
        print(f"{split},{f1_on_text(test, predictions):.2f},{across},{lines_all_right(model, test):.1f}", flush=True)


if __name__ == "__main__":
    main()
