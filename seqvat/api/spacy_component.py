"""`nlp.add_pipe("seqvat", config={"model": "out/model.tar.gz"})`. spaCy finds this through an entry point."""

import tempfile
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any, Self

from spacy.language import Language
from spacy.tokens import Doc, Span, SpanGroup, Token
from spacy.util import filter_spans, minibatch

from seqvat.api.predictor import Predictor, load
from seqvat.common.errors import SeqvatError
from seqvat.common.model_paths import ARCHIVE_NAME
from seqvat.data.prediction import PredictedSpan, Prediction
from seqvat.data.sentence import INTENT
from seqvat.data.text import place_words
from seqvat.formats.writers import SPAN_GROUP
from seqvat.inference.export_engine import ExportEngine
from seqvat.inference.predictor import read_records
from seqvat.inference.readings import Reading

_Found = tuple[int, PredictedSpan]
"""Where a prediction's text starts in its doc, and one of its spans."""


class SeqvatComponent:
    """Sets `doc.ents`, or `token.tag_` for plain tags, each with `._.seqvat_probability`.

    A model of nested spans also fills `doc.spans["sc"]`, and a model of intents `doc.cats`. A catalogue id is
    `kb_id_`. `doc._.seqvat_relations` lists relations, whose `head` and `tail` are each a start and an end.

    The model splits the text its own way, so that its spans are those of `seqvat predict`, and a token
    that a span ends inside is split there. A model that cuts documents into sentences gets each
    doc whole; another gets the sentences that an earlier component has marked. Entities that are already set stay.
    """

    def __init__(self, model: str | None, device: str) -> None:
        self.model = model
        self.device = device
        self._predictor: Predictor | None = None
        for owner in (Span, Token):
            owner.set_extension("seqvat_probability", default=None, force=True)
        Doc.set_extension("seqvat_relations", default=[], force=True)

    @property
    def predictor(self) -> Predictor:
        """The model, which is loaded on first use: a saved pipeline has its own copy, and the path may be gone."""
        if self._predictor is None:
            if self.model is None:
                raise SeqvatError('the seqvat component needs config={"model": "path/to/model.tar.gz"}')
            self._predictor = self._load(self.model)
        return self._predictor

    def __call__(self, doc: Doc) -> Doc:
        return next(self.pipe([doc]))

    def pipe(self, docs: Iterable[Doc], *, batch_size: int = 256) -> Iterator[Doc]:
        for batch in minibatch(docs, batch_size):
            sentences = [part for doc in batch for part in self._parts(doc)]
            found: dict[Doc, list[_Found]] = {doc: [] for doc in batch}
            queries = [self.predictor.prepare(sentence.text) for sentence in sentences]
            readings = read_records(self.predictor, [query.sentences for query in queries])
            for sentence, query, reading in zip(sentences, queries, readings, strict=True):
                prediction = self.predictor.describe(query, reading)
                sentence.doc.cats |= _categories(reading)
                if self.predictor.tagset.has_spans:
                    found[sentence.doc] += ((sentence.start_char, span) for span in prediction["spans"])
                    if "relations" in prediction:
                        sentence.doc._.seqvat_relations += _relations(sentence.start_char, prediction)
                else:
                    _set_tags(sentence, prediction)
            for doc in batch:
                if self.predictor.tagset.has_spans:
                    _set_spans(doc, found[doc], is_nested=self.predictor.nests)
                yield doc

    def to_disk(self, path: str | Path, **_: Any) -> None:
        if isinstance(self.predictor.stored, ExportEngine):
            self.predictor.save(path)
        else:
            self.predictor.savable.save(Path(path) / ARCHIVE_NAME)

    def from_disk(self, path: str | Path, **_: Any) -> Self:
        self._predictor = self._load(path)
        return self

    def to_bytes(self, **_: Any) -> bytes:
        with tempfile.TemporaryDirectory() as folder:
            self.predictor.savable.save(Path(folder, ARCHIVE_NAME))
            return Path(folder, ARCHIVE_NAME).read_bytes()

    def from_bytes(self, content: bytes, **_: Any) -> Self:
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, ARCHIVE_NAME).write_bytes(content)
            return self.from_disk(folder)

    def _parts(self, doc: Doc) -> Iterable[Span]:
        by_sentence = self.predictor.segmenter.registered_name() == "whole" and not self.predictor.labels
        return doc.sents if by_sentence and doc.has_annotation("SENT_START") else [doc[:]]

    def _load(self, model: str | Path) -> Predictor:
        return load(model, device=self.device)


@Language.factory("seqvat", default_config={"model": None, "device": "auto"}, assigns=["doc.ents", "token.tag"])
def make_component(nlp: Language, name: str, model: str | None, device: str) -> SeqvatComponent:
    return SeqvatComponent(model, device)


def _categories(reading: Reading) -> dict[str, float]:
    """Return the scores for `doc.cats`. An intent goes by its own name, and any other label as `name:label`."""
    return {
        label if name == INTENT else f"{name}:{label}": probability
        for name, probabilities in reading.labels.items()
        for label, probability in probabilities.items()
    }


def _relations(shift: int, prediction: Prediction) -> list[dict[str, Any]]:
    """Return a prediction's relations as plain values, which a doc can store. `shift` is where its text starts."""
    edges = [[shift + span["start"], shift + span["end"]] for span in prediction["spans"]]
    return [{**each, "head": edges[each["head"]], "tail": edges[each["tail"]]} for each in prediction["relations"]]


def _split_tokens(doc: Doc, edges: Iterable[int]) -> None:
    """Split tokens at these character offsets, except those of an entity that is set already.

    A doc with span groups is left as it is, since spaCy would not move their spans.
    """
    if any(doc.spans.values()):
        return
    starts = [token.idx for token in doc]
    cuts: defaultdict[int, set[int]] = defaultdict(set)
    for edge in edges:
        token = doc[bisect_right(starts, edge) - 1]
        if 0 < edge - token.idx < len(token) and not token.ent_type:
            cuts[token.i].add(edge - token.idx)
    if not cuts:
        return
    is_parsed = doc.has_annotation("DEP")
    with doc.retokenize() as retokenizer:
        for token in map(doc.__getitem__, cuts):
            parts = [token.text[start:end] for start, end in pairwise([0, *sorted(cuts[token.i]), len(token)])]
            head = (token, 0) if token.head == token else token.head
            heads = [head, *((token, 0 if is_parsed else part) for part in range(1, len(parts)))]
            retokenizer.split(
                token, parts, heads, {"SENT_START": [int(token.is_sent_start or 0), *[0] * (len(parts) - 1)]}
            )


def _set_spans(doc: Doc, predicted: list[_Found], *, is_nested: bool) -> None:
    """Add the predicted spans to `doc.ents` where no entity is, and if they nest to the doc's span group too."""

    def in_doc(shift: int, span: PredictedSpan) -> Span | None:
        kb_id = span.get("kb_id") or 0
        return doc.char_span(shift + span["start"], shift + span["end"], span["label"], kb_id, alignment_mode="expand")

    _split_tokens(doc, (shift + edge for shift, span in predicted for edge in (span["start"], span["end"])))
    placed = ((in_doc(shift, span), span["probability"]) for shift, span in predicted)
    found = [(span, probability) for span, probability in placed if span is not None]
    free = [(span, probability) for span, probability in found if not any(token.ent_type for token in span)]
    for span, probability in reversed(found if is_nested else free):  # spans over the same words share an extension
        span._.seqvat_probability = probability
    doc.ents = [*doc.ents, *filter_spans(span for span, _ in free)]
    if is_nested:
        earlier = doc.spans.get(SPAN_GROUP, SpanGroup(doc))
        scores = [*earlier.attrs.get("scores", [1.0] * len(earlier)), *(probability for _, probability in found)]
        doc.spans[SPAN_GROUP] = [*earlier, *(span for span, _ in found)]
        doc.spans[SPAN_GROUP].attrs["scores"] = list(map(float, scores))  # as spaCy's own span categorizer does


def _set_tags(sentence: Span, prediction: Prediction) -> None:
    """Give each token the tag of the model's word in which it starts."""
    starts = [start for start, _ in place_words(prediction["words"], prediction["text"])[1]]
    for token in sentence:
        if not token.is_space:
            word = bisect_right(starts, token.idx - sentence.start_char) - 1
            token.tag_, token._.seqvat_probability = prediction["tags"][word], prediction["tag_probabilities"][word]
