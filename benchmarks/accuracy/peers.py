"""CRFsuite and spaCy's NER on few-label tasks, trained and scored on typed text. Prints CSV.

CRFsuite tries three tokenizers and two penalties, and keeps the best on dev. spaCy gets the same tokenizer.
"""

import argparse
import re
from collections.abc import Callable, Sequence
from functools import partial
from itertools import product
from pathlib import Path

import spacy

from seqvat import Sentence
from seqvat.data.spans import Span, from_spans, to_spans
from seqvat.data.text import over_characters
from seqvat.data.tokenizers import Tokenizer

from benchmarks.shared.corpora import f1_on_text, read
from benchmarks.shared.peers import SPACY_EPOCHS, features, spacy_tags, train_crfsuite, train_spacy
from benchmarks.shared.typing_out import as_typed

Offsets = Sequence[tuple[int, int]]
Cut = Callable[[str], Offsets]
Tag = Callable[[list[Sentence]], list[list[str]]]

ENGLISH = spacy.blank("en")
TOKENIZERS: dict[str, Cut] = {
    "spaCy": lambda text: [(token.idx, token.idx + len(token)) for token in ENGLISH.make_doc(text)],
    "seqvat": Tokenizer().offsets,
    "spaces": lambda text: [word.span() for word in re.finditer(r"\S+", text)],
}


def as_words(records: list[dict], cut: Cut) -> list[Sentence]:
    """A word belongs to the span in which it starts."""
    sentences = []
    for record in records:
        offsets, spans = cut(record["text"]), []
        for span in record["spans"]:
            if held := [n for n, (start, _) in enumerate(offsets) if span["start"] <= start < span["end"]]:
                spans.append(Span(held[0], held[-1] + 1, span["label"]))
        sentences.append(
            Sentence([record["text"][start:end] for start, end in offsets], from_spans(spans, len(offsets)))
        )
    return sentences


def f1(tag: Tag, cut: Cut, records: list[dict]) -> float:
    predictions = [
        {"text": each["text"], "spans": [span._asdict() for span in over_characters(to_spans(tags), cut(each["text"]))]}
        for each, tags in zip(records, tag(as_words(records, cut)), strict=True)
    ]
    return f1_on_text(records, predictions)


def crfsuite(train: list[Sentence], penalty: float) -> Tag:
    model = train_crfsuite(train, penalty)
    return lambda sentences: [model.predict_single(features(each.words)) for each in sentences]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", type=Path, nargs="+", help="folders that few_label_tasks wrote")
    print("task,split,tokenizer,CRFsuite,spaCy")
    for task in parser.parse_args().tasks:
        train, dev, test = (as_typed(read(task / f"{name}.conll")) for name in ("train", "dev", "test"))
        tried = [
            (name, crfsuite(as_words(train, TOKENIZERS[name]), penalty))
            for name, penalty in product(TOKENIZERS, (0.1, 0.01))
        ]
        name, best = max(tried, key=lambda each: f1(each[1], TOKENIZERS[each[0]], dev))
        cut = TOKENIZERS[name]
        nlp = train_spacy(as_words(train, cut), as_words(dev, cut), SPACY_EPOCHS)
        scores = (f"{f1(tag, cut, test):.2f}" for tag in (best, partial(spacy_tags, nlp)))
        print(task.name, task.parent.name, name, *scores, sep=",", flush=True)


if __name__ == "__main__":
    main()
