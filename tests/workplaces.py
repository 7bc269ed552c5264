"""Made-up sentences on who works where, in which only the words between two names say how they are related."""

import json
import random

import seqvat
from seqvat.testing import tiny_config

PEOPLE = "Ada Bo Cyra Dov Eka Finn Gus Hana".split()
FIRMS = ["Norvale", "Quill Mills", "Ashby Tools", "Tolan", "Elwick Press"]
FRAMES = [
    ("{0} works for {1}.", [(0, 1, "works_for")]),
    ("{1} hired {0}.", [(0, 1, "works_for")]),
    ("{0} founded {1}.", [(0, 1, "founded")]),
    ("{0} walked past {1}.", []),
    ("{0} works for {1}, but {2} walked past it.", [(0, 1, "works_for")]),
    ("{0} manages {2}.", [(0, 2, "manages")]),
    ("{0} reports to {2}.", [(2, 0, "manages")]),
]
HEAD = {"type": "relations", "word_size": 24, "hidden_size": 24, "dropout": 0.1}


def records(count, seed):
    chance, made = random.Random(seed), []
    for frame, links in chance.choices(FRAMES, k=count):
        first, second = chance.sample(PEOPLE, 2)
        names = [first, chance.choice(FIRMS), second]
        text, used = frame.format(*names), [n for n in range(3) if f"{{{n}}}" in frame]
        spans = [
            {
                "start": (start := text.index(names[n])),
                "end": start + len(names[n]),
                "label": "ORG" if n == 1 else "PER",
            }
            for n in used
        ]
        relations = [
            {"head": used.index(head), "tail": used.index(tail), "label": label} for head, tail, label in links
        ]
        made.append({"text": text, "spans": spans, "relations": relations})
    return made


def config(folder, patch=()):
    paths = {"train_data_path": folder / "train.jsonl", "validation_data_path": folder / "dev.jsonl"}
    for seed, (path, count) in enumerate(zip(paths.values(), (200, 60), strict=True)):
        path.write_text("".join(json.dumps(record) + "\n" for record in records(count, seed)))
    settings = {"model.heads.relations": HEAD, "tokenizer.type": "auto", "unlabeled_data_path": None}
    return tiny_config(paths | settings | {"model.encoder": {"hidden_size": 24, "num_layers": 1}} | dict(patch))


def trained(folder):
    (folder / "ORG.csv").write_text("name,id\n" + "".join(f"{name} Ltd,F{n}\n" for n, name in enumerate(FIRMS)))
    patch = {"trainer.max_steps": 250, "trainer.calibrate": True, "lexicon_path": folder / "ORG.csv"}
    seqvat.train(config(folder, patch), folder / "run")
    return folder / "run"
