"""`few_label` on several labelled files at once, with no setting. Prints CSV. A finished run is reused.

"together" trains on the names of CoNLL-2003 and the chunks of CoNLL-2000. "new_type" splits CoNLL-2003's labels into an
old file without LOC and a new one with LOC alone, and trains on the new file with and without the old.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import seqvat
from seqvat import Sentence
from seqvat.common.model_paths import is_finished
from seqvat.formats.writers import json_record, write_json_lines

from benchmarks.shared.corpora import f1_on_text, read
from benchmarks.shared.typing_out import as_typed

NEW_TYPE, NEW_SENTENCES = "LOC", 100


def trained(run: Path, seed: int, **paths: object) -> seqvat.Predictor:
    if not is_finished(run):
        overrides = {f"{split}_data_path": path for split, path in paths.items()} | {"random_seed": seed}
        seqvat.train("few_label", run, overrides=overrides, recover=True)
    return seqvat.load(run)


def together(tasks: Path, out: Path, seed: int) -> None:
    folders = [tasks / "conll2003", tasks / "conll2000"]
    raw = out / "both.txt"
    raw.write_text("".join((folder / "unlabeled.txt").read_text() for folder in folders))
    train, dev = ([folder / name for folder in folders] for name in ("train.conll", "dev.conll"))
    model = trained(out / f"together_{tasks.name}_{seed}", seed, train=train, validation=dev, unlabeled=raw)
    for folder in folders:
        gold = as_typed(read(folder / "test.conll"))
        types = {tag[2:] for record in read(folder / "train.conll") for tag in record.tags}
        predictions = model.predict_batch([record["text"] for record in gold])
        own = [each | {"spans": [span for span in each["spans"] if span["label"] in types]} for each in predictions]
        print(f"together,{seed},{folder.name} F1,{f1_on_text(gold, own):.2f}", flush=True)


def written(path: Path, records: list[Sentence], *, is_new: bool) -> Path:
    def kept(tag: str) -> str:
        return tag if (tag[2:] == NEW_TYPE) == is_new else "O"

    write_json_lines(path, (json_record(replace(each, tags=list(map(kept, each.tags)))) for each in records))
    return path


def new_type(tasks: Path, out: Path, seed: int) -> None:
    folder = tasks / "conll2003"
    records = read(folder / "train.conll")
    new = written(out / "new.jsonl", records[:NEW_SENTENCES], is_new=True)
    old = written(out / "old.jsonl", records[NEW_SENTENCES:], is_new=False)
    for name, train in {"alone": new, "beside the old": [old, new]}.items():
        run = out / f"{name.replace(' ', '_')}_{tasks.name}_{seed}"
        scores = trained(run, seed, train=train, unlabeled=folder / "unlabeled.txt").evaluate(folder / "test.conll")
        for measure in ("recall", "precision"):
            print(f"{name},{seed},{NEW_TYPE} {measure},{100 * scores[f'{measure}-{NEW_TYPE}']:.2f}", flush=True)


def main() -> None:
    experiments = {"together": together, "new_type": new_type}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", type=Path, help="the folder of one split that few_label_tasks wrote")
    parser.add_argument("out", type=Path)
    parser.add_argument("--only", nargs="+", choices=experiments, default=experiments)
    parser.add_argument("--seeds", nargs="+", type=int, default=[0])
    arguments = parser.parse_args()
    arguments.out.mkdir(parents=True, exist_ok=True)
    print("training,seed,measure,test")
    for seed in arguments.seeds:
        for name in arguments.only:
            experiments[name](arguments.tasks, arguments.out, seed)


if __name__ == "__main__":
    main()
