"""BC5CDR with 50 labelled abstracts and the other 450 as raw text: `few_label` against spaCy's NER.

Every row holds a tenth of the labelled abstracts out as dev, and is scored on the 500 test abstracts.
"""

import argparse
import random
import time
from pathlib import Path

import torch

import seqvat
from seqvat.common.model_paths import is_finished

from benchmarks.shared.corpora import f1, metrics_of, read, recorded_test_f1, write_records
from benchmarks.shared.peers import SPACY_EPOCHS, spacy_tags, train_spacy

LABELLED = 50
ROWS = ["few_label", "spacy"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--only", nargs="+", default=ROWS, choices=ROWS)
    parser.add_argument("--seed", type=int, default=0, help="picks the labelled abstracts")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    test = arguments.corpora / "bc5cdr/CDR_TestSet.PubTator.txt.gz"
    records = read(arguments.corpora / "bc5cdr/CDR_TrainingSet.PubTator.txt.gz")
    random.Random(arguments.seed).shuffle(records)
    for name in arguments.only:
        out = arguments.out / f"{name}-{arguments.seed}"
        train = write_records(records[:LABELLED], out / "labelled.jsonl", labelled=True)
        raw = write_records(records[LABELLED:], out / "raw.jsonl", labelled=False)
        started = time.process_time()
        if name == "spacy":
            labelled, gold = read(train), read(test)
            nlp = train_spacy(labelled[LABELLED // 10 :], labelled[: LABELLED // 10], SPACY_EPOCHS, batch_size=2)
            print(f"spacy: test F1 {f1(gold, spacy_tags(nlp, gold)):.1f}", end="")
        else:
            paths = {"train_data_path": train, "unlabeled_data_path": raw, "test_data_path": test}
            if not is_finished(out / "run"):
                seqvat.train("few_label", out / "run", overrides=paths, recover=True, device="cpu")
            print(
                f"{name}: test F1 {recorded_test_f1(out / 'run'):.1f}, {metrics_of(out / 'run')['steps']} steps", end=""
            )
        print(f", {(time.process_time() - started) / 60:.1f} minutes of one core", flush=True)


if __name__ == "__main__":
    main()
