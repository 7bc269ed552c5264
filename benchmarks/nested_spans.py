"""The `nested` recipe against `few_label` on GENIA, both scored on all spans. Prints CSV.

The official dev file, shuffled by the seed, gives 1,500 labelled sentences and 169 for dev. A finished run in OUT is
not repeated.
"""

import argparse
import time
from pathlib import Path

import seqvat
from seqvat.common.model_paths import is_finished

from corpora import metrics_of

SCORES = ("precision-overall", "recall-overall", "f1-measure-overall")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--recipes", nargs="+", default=["nested", "few_label"])
    arguments = parser.parse_args()
    genia = arguments.corpora / "genia"
    print("recipe", "seed", *SCORES, "cpu_seconds", sep=",")
    for seed in arguments.seeds:
        overrides = {
            "train_data_path": str(genia / "genia.dev.iob2"),
            "test_data_path": str(genia / "genia.test.iob2"),
            "unlabeled_data_path": str(genia / "raw.txt.gz"),
            "tokenizer": {"type": "whitespace"},  # the raw text is split into words already
            "sampling": {"validation_share": 169 / 1669, "hold_out": "shuffled", "seed": seed},
            "random_seed": seed,
        }
        for recipe in arguments.recipes:
            folder, started = arguments.out / f"{recipe}_{seed}", time.process_time()
            if not is_finished(folder):
                seqvat.train(recipe, folder, overrides=overrides, recover=True, device="cpu")
            points = (f"{100 * metrics_of(folder)[f'test_{name}']:.1f}" for name in SCORES)
            print(recipe, seed, *points, round(time.process_time() - started), sep=",", flush=True)


if __name__ == "__main__":
    main()
