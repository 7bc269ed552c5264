"""A sweep's models on their test sets as people would type them, scored through `predict`. Prints CSV, a row a run.

split      the words with spaces between
typed      punctuation and clitics attached
typeset    the same, with curly quotes and unspaced dashes
documents  ten typed sentences a record, a paragraph each
lower      typed, in lower case
upper      typed, in capitals
typos      typed, with a slip in a fifth of the words that have four letters or more
bare       typed, with no punctuation outside the spans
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
from seqvat.data.spans import to_spans

from corpora import f1_on_text
from sweep_models import models_of

CLOSING = {"''", "'", "n't", "'s", "'re", "'ve", "'ll", "'d", "'m"}
OPENING = {"(", "[", "$", "``"}


def gaps_of(words: Sequence[str], *, tight_dashes: bool = False) -> list[str]:
    """What stands before each word. Straight quotation marks open and close in turn."""
    gaps, quotes, is_held = [], 0, True
    for word in words:
        quotes += word == '"'
        is_dash, opens = tight_dashes and word == "--", word == '"' and quotes % 2 == 1
        closes = word.lower() in CLOSING or not word.strip(".,;:!?%)]") or (word == '"' and not opens)
        gaps.append("" if is_held or closes or is_dash else " ")
        is_held = opens or is_dash or word in OPENING
    return gaps


def typeset(words: Sequence[str]) -> list[str]:
    quotes = iter("“”" * len(words))
    return [next(quotes) if word == '"' else "—" if word == "--" else word.replace("'", "’") for word in words]


def unpunctuated(sentence: Sentence) -> Sentence:
    kept = [n for n, word in enumerate(sentence.words) if sentence.tags[n] != "O" or any(map(str.isalnum, word))]
    return Sentence([sentence.words[n] for n in kept], [sentence.tags[n] for n in kept])


def record(sentence: Sentence, words: Iterable[str], gaps: Iterable[str]) -> dict:
    text, places = "", []
    for gap, word in zip(gaps, words, strict=True):
        text += gap + word
        places.append((len(text) - len(word), len(text)))
    spans = to_spans(sentence.tags)
    return {"text": text, "spans": [{"start": places[s][0], "end": places[e - 1][1], "label": t} for s, e, t in spans]}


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
        "typed": typed(lambda each: each.words),
        "typeset": typed(lambda each: typeset(each.words), tight_dashes=True),
        "documents": [document(test[start : start + 10]) for start in range(0, len(test), 10)],
        "lower": typed(lambda each: map(str.lower, each.words)),
        "upper": typed(lambda each: map(str.upper, each.words)),
        "typos": typed(lambda each: Typos().change(each, chance).words),
        "bare": [record(each, each.words, gaps_of(each.words)) for each in bare],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sweep", type=Path, help="the folder of a sweep")
    parser.add_argument("--on", choices=["test", "validation"], default="test")
    arguments = parser.parse_args()
    table = csv.writer(sys.stdout, lineterminator="\n")
    table.writerow(["dataset", "method", *forms([])])
    for models in models_of(arguments.sweep):
        written = forms(models.sentences(arguments.on))
        for model in map(seqvat.load, models.runs):
            scores = (
                f1_on_text(form, model.predict_batch([each["text"] for each in form])) for form in written.values()
            )
            table.writerow([models.dataset, models.method, *(f"{score:.2f}" for score in scores)])


if __name__ == "__main__":
    main()
