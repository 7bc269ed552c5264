"""CRFsuite and spaCy's NER on few-label tasks, and beside them a trained seqvat model's calibration."""

import argparse
import random
from collections.abc import Sequence
from pathlib import Path

import sklearn_crfsuite
import spacy
import torch
from spacy.lang.lex_attrs import word_shape
from spacy.tokens import Doc
from spacy.training import Example

import seqvat
from seqvat import Sentence
from seqvat.data.spans import Span, from_spans, to_spans
from seqvat.inference.readings import expected_calibration_error

from corpora import f1, read

SPACY_EPOCHS = 30


def features(words: Sequence[str]) -> list[dict[str, str]]:
    def around(t: int) -> dict[str, str]:
        near = {offset: words[t + offset] if 0 <= t + offset < len(words) else "<edge>" for offset in range(-2, 3)}
        word = words[t].lower()
        return (
            {f"word{offset}": each.lower() for offset, each in near.items()}
            | {f"shape{offset}": word_shape(near[offset]) for offset in (-1, 0, 1)}
            | {"bias": "", "prefix2": word[:2], "prefix3": word[:3], "suffix2": word[-2:], "suffix3": word[-3:]}
        )

    return [around(t) for t in range(len(words))]


def crfsuite_f1(train: list[Sentence], dev: list[Sentence], test: list[Sentence]) -> float:
    """The regularisation is chosen on dev."""

    def evaluate(model: sklearn_crfsuite.CRF, sentences: list[Sentence]) -> float:
        return f1(sentences, [model.predict_single(features(sentence.words)) for sentence in sentences])

    models = [
        sklearn_crfsuite.CRF(c1=c1, c2=c2, max_iterations=100, all_possible_transitions=True).fit(
            [features(sentence.words) for sentence in train], [sentence.tags for sentence in train]
        )
        for c1, c2 in ((0.1, 0.1), (0.01, 0.01))
    ]
    return evaluate(max(models, key=lambda model: evaluate(model, dev)), test)


def spacy_tags(nlp: spacy.Language, sentences: list[Sentence]) -> list[list[str]]:
    docs = nlp.pipe((Doc(nlp.vocab, sentence.words) for sentence in sentences), batch_size=256)
    return [from_spans((Span(e.start, e.end, e.label_) for e in doc.ents), len(doc)) for doc in docs]


def train_spacy(train: list[Sentence], dev: list[Sentence], epochs: int, batch_size: int = 16) -> spacy.Language:
    """The default architecture, with no vectors; the epoch is chosen on dev."""
    spacy.util.fix_random_seed(0)
    nlp = spacy.blank("en")
    ner = nlp.add_pipe("ner")
    examples = [Example(Doc(nlp.vocab, s.words), Doc(nlp.vocab, s.words, ents=list(s.tags))) for s in train]
    optimizer, snapshots = nlp.initialize(lambda: examples), []
    for _ in range(epochs):
        for batch in spacy.util.minibatch(random.sample(examples, len(examples)), batch_size):
            nlp.update(batch, drop=0.2, sgd=optimizer)
        snapshots.append((f1(dev, spacy_tags(nlp, dev)), ner.to_bytes(exclude=["vocab"])))
    ner.from_bytes(max(snapshots)[1], exclude=["vocab"])
    return nlp


def report(task: Path, what: list[str], model: str | None) -> dict[str, float]:
    train, dev, test = (read(task / f"{name}.conll") for name in ("train", "dev", "test"))
    figures = {}
    if "crfsuite" in what:
        figures["CRFsuite F1"] = crfsuite_f1(train, dev, test)
    if "spacy" in what:
        figures["spaCy F1"] = f1(test, spacy_tags(train_spacy(train, dev, SPACY_EPOCHS), test))
    if "calibration" in what:
        readings = seqvat.load(model, device="cpu").read(test)
        pairs = [
            (p, span in to_spans(s.tags))
            for s, each in zip(test, readings, strict=True)
            for span, p in each.spans.items()
        ]
        figures["calibration error"] = expected_calibration_error(*zip(*pairs, strict=True))
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", type=Path, nargs="+", help="folders that few_label_tasks.py wrote")
    parser.add_argument(
        "--only", nargs="+", default=["crfsuite", "spacy"], choices=["crfsuite", "spacy", "calibration"]
    )
    parser.add_argument("--sweep", type=Path, help="the folder of sweeps/few_label.jsonnet, for calibration")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    for task in arguments.tasks:
        name = f"{task.name}_{task.parent.name}"
        model = arguments.sweep and next(arguments.sweep.glob(f"runs/{name}-*/model.tar.gz"))
        print(
            name,
            *(f"{key} {value:.5g}" for key, value in report(task, arguments.only, model).items()),
            sep="  ",
            flush=True,
        )


if __name__ == "__main__":
    main()
