"""A labelled text, whether a person has just answered it or it came with `--train`."""

import logging
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from seqvat.common.errors import DataError, did_you_mean, shorten
from seqvat.data.features import fold
from seqvat.data.sentence import INTENT, Sentence, labels_type, types_in, written_words
from seqvat.data.spans import Span, to_spans
from seqvat.data.text import over_characters, place_words
from seqvat.formats.readers.records.memory import Data
from seqvat.teaching.annotating import CUTTER, read_gold
from seqvat.teaching.schema import Schema

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Marks:
    """What a person or a model says of one text. The spans are over its characters."""

    spans: tuple[Span, ...] = ()
    intent: str | None = None

    def within(self, types: Collection[str], intents: Collection[str]) -> "Marks":
        """Return the marks without any other type or intent."""
        spans = tuple(span for span in self.spans if span.label in types)
        return Marks(spans, self.intent if self.intent in intents else None)

    def to_json(self, text: str) -> dict[str, Any]:
        """Return the fields of a record. Each span quotes its text, so a reader need not guess how offsets count."""
        spans = [
            {"start": start, "end": end, "label": label, "text": text[start:end]} for start, end, label in self.spans
        ]
        return {"spans": spans, "intent": self.intent} if self.intent else {"spans": spans}


@dataclass(frozen=True)
class Example:
    """A text with all its spans of some `types`. Whether it has spans of any other type is unknown."""

    id: str
    text: str
    marks: Marks
    types: tuple[str, ...]

    def to_json(self) -> dict[str, Any]:
        """Return it as a record of labelled data."""
        record = {"id": self.id, "text": self.text, **self.marks.to_json(self.text), "types": list(self.types)}
        if not self.types:
            del record["spans"], record["types"]
        return record

    @cached_property
    def phrase(self) -> str:
        """The whole text, as `as_phrase` writes it."""
        return as_phrase(CUTTER.tokenizer.split(self.text))

    @cached_property
    def labelled_phrases(self) -> dict[str, str]:
        """The type of each span, by its text as `as_phrase` writes it."""
        split = CUTTER.tokenizer.split
        return {as_phrase(split(self.text[start:end])): label for start, end, label in self.marks.spans}


def as_phrase(words: Iterable[str]) -> str:
    """Join words, without their case, so that one phrase is `in` another only as whole words."""
    return f" {' '.join(map(fold, words))} "


def check_marks(marks: Marks, text: str, schema: Schema) -> None:
    """Raise a `DataError` unless a person may give these marks for the text. The spans must be in order."""
    previous_end = 0
    for start, end, label in marks.spans:
        name = f"the span {start}-{end}"
        if label not in schema.types:
            raise DataError("", f"{name} has the unknown type {shorten(label)!r}. {did_you_mean(label, schema.types)}")
        if min(start, end) < 0 or max(start, end) > len(text):
            raise DataError("", f"{name} lies outside the text, which has {len(text)} characters")
        if not text[start:end].strip():
            raise DataError("", f"{name} covers no text")
        if start < previous_end:
            raise DataError("", f"{name} overlaps another")
        previous_end = end
    if marks.intent is not None and marks.intent not in schema.intents:
        raise DataError("", f"unknown intent {shorten(marks.intent)!r}. {did_you_mean(marks.intent, schema.intents)}")
    if marks.intent is None and not schema.types:
        raise DataError("", "choose an intent, or skip the text")


def read_given_labels(train: Data, schema: Schema) -> list[Example]:
    """Read labelled data as one example a sentence. A type that the data never has is unknown in all of it."""
    records = list(filter(None, read_gold(train, "train")))
    found = types_in(records)
    schema.refuse_if_unrelated(found, "the training data")
    others = sorted(found.difference(schema.types))
    if others:
        logger.warning("The training data also has %s, which will not be learned.", ", ".join(others))
    sentences = list(CUTTER.segmenter.cut(records))
    complete = [sentence for sentence in sentences if None not in (sentence.tags or ())]
    if len(complete) < len(sentences):
        logger.warning("%d training sentences have unknown tags, and are left out.", len(sentences) - len(complete))
    types = [name for name in schema.types if name in found]
    examples = (_as_example(f"train {number}", each, types, schema) for number, each in enumerate(complete, start=1))
    return [example for example in examples if example.types or example.marks.intent]


def _as_example(id: str, sentence: Sentence, types: Sequence[str], schema: Schema) -> Example:
    text, offsets = sentence.source.text, sentence.source.offsets
    if text is None or not offsets:
        text, offsets = place_words(written_words(sentence), None)
    first, last = offsets[0][0], offsets[-1][1]
    shifted = [(start - first, end - first) for start, end in offsets]
    spans = over_characters(to_spans(sentence.tags or ()), shifted)
    marks = Marks(tuple(spans), sentence.labels.get(INTENT)).within(types, schema.intents)
    labelled = [name for name in types if sentence.tags and labels_type(sentence, name)]
    return Example(id, text[first:last], marks, tuple(labelled))
