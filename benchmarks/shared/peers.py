"""CRFsuite and spaCy's NER, trained on the sentences that seqvat gets."""

import random
from collections.abc import Sequence

import sklearn_crfsuite
import spacy
from spacy.lang.lex_attrs import word_shape
from spacy.tokens import Doc
from spacy.training import Example

from seqvat import Sentence
from seqvat.data.spans import Span, from_spans

from benchmarks.shared.corpora import f1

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


def train_crfsuite(train: list[Sentence], penalty: float = 0.1) -> sklearn_crfsuite.CRF:
    model = sklearn_crfsuite.CRF(c1=penalty, c2=penalty, max_iterations=100, all_possible_transitions=True)
    return model.fit([features(sentence.words) for sentence in train], [sentence.tags for sentence in train])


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
