"""A sweep's models on their test sets as people would type them, scored through `predict`. Prints CSV, a row a run.

split      the words with spaces between
typed      punctuation and clitics attached
typeset    the same, with curly quotes and unspaced dashes
documents  ten typed sentences a record, a paragraph each
lower      typed, in lower case
upper      typed, in capitals
title      typed, with a capital at the start of every word
accented   typed, with an accent on the first vowel of each word in a span
typos      typed, with a slip in a fifth of the words that have four letters or more
bare       typed, with no punctuation outside the spans

The calibration error is that of the first form asked for.
"""

import argparse
import csv
import sys
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from random import Random

import seqvat
from seqvat import Sentence
from seqvat.data.augmentations import Typos
from seqvat.inference.readings import expected_calibration_error

from benchmarks.shared.corpora import f1_on_text
from benchmarks.shared.sweep_models import models_of
from benchmarks.shared.typing_out import as_typed, gaps_of, record, with_accent


def typeset(words: Sequence[str]) -> list[str]:
    quotes = iter("“”" * len(words))
    return [next(quotes) if word == '"' else "—" if word == "--" else word.replace("'", "’") for word in words]


def with_accented_spans(sentence: Sentence) -> list[str]:
    return [word if tag == "O" else with_accent(word) for word, tag in zip(sentence.words, sentence.tags, strict=True)]


def unpunctuated(sentence: Sentence) -> Sentence:
    kept = [n for n, word in enumerate(sentence.words) if sentence.tags[n] != "O" or any(map(str.isalnum, word))]
    return Sentence([sentence.words[n] for n in kept], [sentence.tags[n] for n in kept])


def document(sentences: Sequence[Sentence]) -> dict:
    whole = Sentence([word for each in sentences for word in each.words], [t for each in sentences for t in each.tags])
    gaps = [gap for each in sentences for gap in ["\n\n", *gaps_of(each.words)[1:]]]
    return record(whole, whole.words, ["", *gaps[1:]])


def forms(test: Sequence[Sentence]) -> dict[str, list[dict]]:
    def typed(change: Callable[[Sentence], Iterable[str]], *, tight_dashes: bool = False) -> list[dict]:
        return [record(each, change(each), gaps_of(each.words, tight_dashes=tight_dashes)) for each in test]

    chance, bare = Random(0), list(filter(None, map(unpunctuated, test)))
    return {
        "split": [record(each, each.words, ["", *" " * (len(each) - 1)]) for each in test],
        "typed": as_typed(test),
        "typeset": typed(lambda each: typeset(each.words), tight_dashes=True),
        "documents": [document(test[start : start + 10]) for start in range(0, len(test), 10)],
        "lower": typed(lambda each: map(str.lower, each.words)),
        "upper": typed(lambda each: map(str.upper, each.words)),
        "title": typed(lambda each: (word[0].upper() + word[1:] for word in each.words)),
        "accented": typed(with_accented_spans),
        "typos": typed(lambda each: Typos().change(each, chance).words),
        "bare": as_typed(bare),
    }


def calibration_error(records: list[dict], predictions: list[dict]) -> float:
    pairs = [
        (span["probability"], {key: span[key] for key in ("start", "end", "label")} in gold["spans"])
        for gold, prediction in zip(records, predictions, strict=True)
        for span in prediction["spans"]
    ]
    return expected_calibration_error(*zip(*pairs, strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sweep", type=Path, help="the folder of a sweep")
    parser.add_argument("--forms", nargs="+", choices=list(forms([])), default=["typed"])
    arguments = parser.parse_args()
    table = csv.writer(sys.stdout, lineterminator="\n")
    table.writerow(["dataset", "method", *arguments.forms, "calibration error"])
    for models in models_of(arguments.sweep):
        written = forms(models.sentences("test"))
        for model in map(seqvat.load, models.runs):
            pairs = [
                (form, model.predict_batch([each["text"] for each in form]))
                for form in map(written.get, arguments.forms)
            ]
            scores = (f"{f1_on_text(*pair):.2f}" for pair in pairs)
            table.writerow([models.dataset, models.method, *scores, f"{calibration_error(*pairs[0]):.3f}"])


if __name__ == "__main__":
    main()
