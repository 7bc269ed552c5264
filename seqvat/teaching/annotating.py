"""`seqvat.annotate`: whole texts go to a teacher sentence by sentence, and come back as labelled records."""

import logging
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any, NamedTuple

from seqvat.common.errors import DataError, SeqvatError
from seqvat.common.logs import logging_unless_set_up
from seqvat.common.plugins import import_plugins
from seqvat.data.segmenters import Sentences
from seqvat.data.sentence import INTENT, Location, Sentence
from seqvat.data.spans import OUTSIDE, Span
from seqvat.data.text import over_words
from seqvat.data.tokenizer_settings import TokenizerSettings
from seqvat.formats.findings import Findings
from seqvat.formats.offsets.to_tags import tag_words
from seqvat.formats.readers.records.memory import Data, as_path, is_in_memory, is_missing, location_of
from seqvat.formats.reading import Node, build_reader, read_labelled, reader_for_memory
from seqvat.formats.texts_to_tag import TextsToTag
from seqvat.formats.writers import json_record
from seqvat.inference.cutting import Prepared, Query, TextCutter
from seqvat.teaching.annotator import Annotation
from seqvat.teaching.schema import Schema, SchemaSource
from seqvat.teaching.teacher import CachingTeacher, TeacherSource

logger = logging.getLogger(__name__)

Texts = str | os.PathLike[str] | Iterable[Query]
"""A path that `seqvat predict` reads, or what `predict_batch` takes."""

_MOST_NAMED = 10  # texts, in one message
_TOKENIZER = TokenizerSettings().before_data()
assert _TOKENIZER
_SEGMENTER = Sentences(at_tabs=False)  # a teacher can read a row of cells, and needs a value's heading
CUTTER = TextCutter(_TOKENIZER, _SEGMENTER)
"""Checks and cuts texts as a model with the default settings would."""


class Text(NamedTuple):
    """Holds one text of the input, and the start and end of each of its sentences."""

    id: str | int | None
    text: str
    sentences: Sequence[tuple[int, int]]
    location: Location | None = None

    @classmethod
    def of(cls, query: Prepared) -> "Text":
        edges = [(query.offsets[0][0], query.offsets[-1][1])]
        if len(query.sentences) > 1 and query.sentences[0].source.offsets:
            edges = [(each.source.offsets[0][0], each.source.offsets[-1][1]) for each in query.sentences]
        return cls(query.sentence.source.id, query.text, edges, query.sentence.location)

    @property
    def name(self) -> str:
        """What a message calls it, since no message may quote it."""
        return str(self.location or f"id {self.id}")

    @property
    def questions(self) -> list[str]:
        return [self.text[start:end] for start, end in self.sentences]

    def labelled(self, answers: Mapping[str, Annotation]) -> Sentence | None:
        """Return it as a labelled record, if each of its sentences has an answer. It takes the intent of the first."""
        if not all(question in answers for question in self.questions):
            return None
        spans, unknown = [], []
        for (shift, _), question in zip(self.sentences, self.questions, strict=True):
            spans += [Span(shift + start, shift + end, label) for start, end, label in answers[question].spans]
            unknown += [Span(shift + start, shift + end, "") for start, end in answers[question].unknown]
        offsets = CUTTER.tokenizer.offsets(self.text)
        record = tag_words(self.text, offsets, spans, Location("the teacher's answer", 1), Findings())
        tags = list(record.tags or ())
        for start, end, _ in over_words(unknown, record.source.offsets):
            tags[start:end] = [None if tag == OUTSIDE else tag for tag in tags[start:end]]
        intent = answers[self.questions[0]].intent
        labels = {INTENT: intent} if intent else {}
        return replace(record, tags=tags, source=replace(record.source, id=self.id), labels=labels, location=None)


def annotate(
    texts: Texts,
    schema: SchemaSource,
    teacher: TeacherSource,
    *,
    base_url: str | None = None,
    examples: Data | None = None,
    n: int | None = None,
    max_tokens: int | None = None,
    include_package: str | Iterable[str] = (),
) -> list[dict[str, Any]]:
    """Have a teacher label the texts, or the first `n`, and return a record for each that it answered.

    `fit` takes the records as `weak`. `examples` is labelled data, of which a language model is shown the nearest.
    No request is sent that could take the total past `max_tokens`. A warning tells of any text without an answer.
    """
    import_plugins(include_package)
    with logging_unless_set_up():
        asked = CachingTeacher(
            teacher, Schema.read(schema), base_url=base_url, examples=read_examples(examples), max_tokens=max_tokens
        )
        records, shortfall = annotate_texts(asked, list(islice(read_texts(texts), n)))
        if shortfall:
            logger.warning("%s", shortfall)
        return records


def annotate_texts(teacher: CachingTeacher, texts: Sequence[Text]) -> tuple[list[dict[str, Any]], str]:
    """Return a record for each text that was answered, and what to say if any was not."""
    if not texts:
        raise DataError("", "the input holds no text")
    answers = teacher.ask(question for text in texts for question in text.questions)
    labelled = [text.labelled(answers) for text in texts]
    records = [json_record(record) for record in labelled if record]
    if teacher.spending.requests:
        logger.info("Spent %s.", teacher.spending)
    unanswered = [text.name for text, record in zip(texts, labelled, strict=True) if not record]
    if not unanswered:
        return records, ""
    detail = str(teacher.stopped_by).rstrip(".") if teacher.stopped_by else some_of(unanswered)
    shortfall = f"{len(unanswered):,} of {len(texts):,} texts have no answer: {detail}."
    if not records:
        raise SeqvatError(shortfall)
    return records, f"{shortfall} A rerun asks for those alone."


def some_of(names: Sequence[str]) -> str:
    """List the first few names, for a message."""
    shown = ", ".join(names[:_MOST_NAMED])
    return f"{shown} and {len(names) - _MOST_NAMED:,} more" if len(names) > _MOST_NAMED else shown


def read_texts(texts: Texts) -> Iterator[Text]:
    """Yield the texts that are not blank."""
    if isinstance(texts, str | os.PathLike):
        queries: Iterable[tuple[Location, Any]] = (each[:2] for each in TextsToTag().read(os.fspath(texts)))
    elif hasattr(texts, "columns"):  # a DataFrame would give its column names
        raise DataError("<texts>", "pass a column of texts, or frame.to_dict('records')")
    else:
        queries = ((location_of("<texts>", number), each) for number, each in enumerate(texts, start=1))
    for location, query in queries:
        if isinstance(query, DataError):
            raise query
        if is_missing(query):
            continue
        prepared = CUTTER.prepare(query, location)
        if prepared.offsets:
            yield Text.of(prepared)


def read_gold(data: Data, argument: str, reader: Node | None = None) -> list[Sentence]:
    with as_path(data, argument) as path:
        reader = reader_for_memory(reader) if reader and is_in_memory(path) else reader
        return read_labelled(build_reader(reader, CUTTER.tokenizer), path, has_spans=True).sentences


def read_examples(data: Data | None, reader: Node | None = None) -> list[Sentence]:
    return [] if data is None else list(CUTTER.segmenter.cut(filter(None, read_gold(data, "examples", reader))))
