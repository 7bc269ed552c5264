"""Which field of a record holds what."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from seqvat.common.errors import DataError, did_you_mean
from seqvat.data.schemes import split_tag
from seqvat.data.sentence import Location
from seqvat.formats.readers.annotations import Record
from seqvat.formats.readers.field_sample import NOT_SPANS, FieldSample
from seqvat.formats.readers.field_values import is_strings

GLINER_FIELD = "tokenized_text"
WORD_FIELDS = ("words", "tokens", "token", "word", "sentence", "text", GLINER_FIELD)
TEXT_FIELDS = ("text", "sentence", "utt", "utterance", "query", "content", "data", "source_text", "body", "message")
MARKED_UP_FIELD = "annot_utt"
TAG_FIELDS = ("ner_tags", "tags", "labels", "ner", "label", "tag", "slots", "slot_labels", "word_labels", "upos")
SPAN_FIELDS = ("spans", "entities", "ents", "label", "labels", "annotations")
_ENTITY_FIELD = re.compile(r"entit|^(spans|ents|labels?|annotations?|ner|slots|mentions|output|completion)$", re.I)
_NOT_TEXT = ("id", "created_at", "updated_at", "annotator")


@dataclass(frozen=True)
class Fields:
    words: str | None = None
    tags: str | None = None
    text: str | None = None
    spans: str | None = None

    def __str__(self) -> str:
        used = (
            {"words": self.words or self.text, "tags": self.tags}
            if self.tags
            else {"text": self.text or self.words, "spans": self.spans}
        )
        return ", ".join(f"{role} in {name!r}" for role, name in used.items() if name)

    def complete(self, records: Sequence[Record], location: Location, *, labelled: bool = True) -> "Fields":
        """Fill in what is not given, from the first value of each field that is not empty."""
        sample = FieldSample(records, location)
        for role, name in vars(self).items():
            if name and name not in sample.examples and (labelled or role in ("words", "text")):
                hint = did_you_mean(name, sample.examples)
                raise DataError(location, f"no record has the {role}_field {name!r}. {hint}")

        words = self.words or (None if self.text else sample.named("words", WORD_FIELDS, is_strings))
        text = self.text or self._find_text(sample, words, labelled=labelled)
        if not labelled:
            return Fields(words=words, text=text)
        if text == MARKED_UP_FIELD:
            return Fields(text=text)
        if self.tags or self.spans:
            return Fields(words, self.tags, text, None if self.tags else self.spans)

        if words and (tags := _tag_lists(sample, words, text)):
            return Fields(words, tags, text)
        spans = _spans_with_offsets(sample)
        if spans and sample.examples[spans]:
            return Fields(words, None, text, spans)
        if tags := _tags_for_text(sample, words, text):
            return Fields(words, tags, text)
        strings = [name for name in sample.entity_fields if _ENTITY_FIELD.search(name)]
        return Fields(words, None, text, sample.single("spans", strings) or spans)

    def _find_text(self, sample: FieldSample, words: str | None, *, labelled: bool) -> str | None:
        usual = (*([MARKED_UP_FIELD] if labelled else []), *TEXT_FIELDS, "tokens", "words")
        text = sample.named("text", usual, _is_string, self.tags)
        if text == MARKED_UP_FIELD or words:
            return text
        taken = (self.tags, *_NOT_TEXT, *sample.offset_fields, *sample.entity_fields)
        text = (
            sample.quoted_text(text)
            or sample.named("text", ["input"], _is_prose, *taken)
            or sample.only("text", lambda value: _is_prose(value) and " " in value.strip(), *taken)
            or sample.only("text", _is_prose, *taken)
        )
        if not text:
            problem = f"no words or text among the fields {', '.join(sample.examples)}"
            raise DataError(
                sample.location, f"{problem}; set dataset_reader.words_field or text_field, or --text-column"
            )
        return text


def _tag_lists(sample: FieldSample, words: str, text: str | None) -> str | None:
    tags = sample.named("tags", TAG_FIELDS, lambda value: bool(value) and is_tags(value), words)
    if not (tags or text):
        size = len(sample.examples[words])
        tags = sample.only("tags", lambda value: is_tags(value) and len(value) == size, words)
    # Beside spans, a list may only name their types.
    return None if tags and sample.offset_fields and not has_one_for_each_word(sample, tags, words) else tags


def _spans_with_offsets(sample: FieldSample) -> str | None:
    """A field with a usual name counts even if it is malformed, so that the error can say what is wrong with it."""
    named = sample.named("spans", SPAN_FIELDS, _is_spans)
    if named and sample.examples[named]:
        return named
    usual = [name for name in sample.offset_fields if name.lower() in SPAN_FIELDS]
    return sample.single("spans", sample.distinct(usual or ([] if named else sample.offset_fields))) or named


def _tags_for_text(sample: FieldSample, words: str | None, text: str | None) -> str | None:
    """A list, or `"O B-PER O"`; but not one class for the whole sentence."""
    strings = [name for name, value in sample.examples.items() if isinstance(value, str)]
    classes = [name for name in strings if name.lower() in TAG_FIELDS and not _has_several_items(sample, name)]
    taken = (words, text, *classes, *sample.entity_fields)
    named = sample.named(
        "tags", TAG_FIELDS, lambda value: bool(value) and (is_tags(value) or _is_string(value)), *taken
    )
    return named or sample.only("tags", lambda value: _is_string(value) and is_tag_string(value), *taken)


def _has_several_items(sample: FieldSample, name: str) -> bool:
    return any(len(split_tags(str(record.get(name, "")))) > 1 for record in sample.records)


def has_one_for_each_word(sample: FieldSample, name: str, words: str) -> bool:
    """In most of the first records."""

    def size(value: Any, split: Any) -> int | None:
        return len(value) if isinstance(value, list) else len(split(value)) if isinstance(value, str) else None

    fits = [size(record[name], split_tags) == size(record.get(words), str.split) for record in sample.head(name)]
    return 2 * sum(fits) > len(fits)


def split_tags(text: str) -> list[str]:
    """Tags have spaces between them; span tags may have commas instead."""
    by_commas = re.findall(r"[^,\s]+", text)
    return by_commas if by_commas and all(map(split_tag, by_commas)) else text.split()


def is_tag_string(text: str) -> bool:
    tags = split_tags(text)
    return len(tags) > 1 and all(map(split_tag, tags))


def other_labels(record: Record) -> str | None:
    """A field that holds spans or span tags, for a record that lacks the field that the others use."""
    for name, value in record.items():
        holds_tags = name in TAG_FIELDS and is_strings(value) and all(map(split_tag, value))
        if value and name not in NOT_SPANS and (holds_tags or _is_spans(value)):
            return str(name)
    return None


def is_tags(value: Any) -> bool:
    return isinstance(value, list) and all(item is None or type(item) in (str, int) for item in value)


def _is_string(value: Any) -> bool:
    return isinstance(value, str)


def _is_prose(value: Any) -> bool:
    return isinstance(value, str) and not is_tag_string(value)


def _is_spans(value: Any) -> bool:
    return isinstance(value, list) and all(
        isinstance(item, list) or (isinstance(item, dict) and any(str(key).startswith("start") for key in item))
        for item in value
    )
