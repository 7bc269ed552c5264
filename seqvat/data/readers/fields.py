"""Which field of a record holds what."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from seqvat.data.readers.annotations import Record
from seqvat.data.sentence import Location
from seqvat.errors import DataError, did_you_mean

WORD_FIELDS = ("words", "tokens", "token", "word", "sentence", "text")
TEXT_FIELDS = ("text", "sentence", "utt", "utterance", "content", "data")
MARKED_UP_FIELD = "annot_utt"
_TAG_FIELDS = ("ner_tags", "tags", "labels", "ner", "label", "tag", "slots", "slot_labels", "upos")
_SPAN_FIELDS = ("spans", "entities", "ents", "label", "labels", "annotations")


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
        examples: dict[str, Any] = {}
        for record in records:
            for name, value in record.items():
                if not examples.get(name) and value is not None:
                    examples[name] = value
        for role, name in vars(self).items():
            if name and name not in examples and (labelled or role in ("words", "text")):
                raise DataError(location, f"no record has the {role}_field {name!r}. {did_you_mean(name, examples)}")

        def find(
            role: str, usual: Sequence[str], holds: Callable[[Any], bool], *taken: str | None, guess: bool = True
        ) -> str | None:
            fitting = [name for name, value in examples.items() if name not in taken and holds(value)]
            named = [name for usual_name in usual for name in fitting if name.lower() == usual_name]
            filled = [name for name in named or (fitting if guess else []) if examples[name]]
            if len(filled) > 1 and (not named or role in ("tags", "spans")):
                raise DataError(
                    location,
                    f"the {role} could be in {' or '.join(map(repr, filled))}; set dataset_reader.{role}_field",
                )
            return next(iter(filled or named), None)

        words = self.words or (None if self.text else find("words", WORD_FIELDS, _is_strings, guess=False))
        usual_texts = (MARKED_UP_FIELD, *TEXT_FIELDS) if labelled else TEXT_FIELDS
        text = self.text or find("text", usual_texts, _is_string, self.tags, guess=not words)
        if not (words or text):
            raise DataError(
                location,
                f"no words or text among the fields {', '.join(examples)}; "
                "set dataset_reader.words_field or text_field",
            )
        if not labelled or text == MARKED_UP_FIELD:
            return Fields(None if labelled else words, None, text, None)
        tags, spans = self.tags, self.spans
        if not (tags or spans) and words:
            size = len(examples[words])
            tags = find("tags", _TAG_FIELDS, lambda value: _is_tags(value) and len(value) > 0, words, guess=False)
            tags = tags or find("tags", (), lambda value: _is_tags(value) and len(value) == size and not text, words)
        if not (tags or spans) and text:
            spans = find("spans", _SPAN_FIELDS, _is_spans, "tokens", "relations", "sents")
        if not (tags or spans) or (spans and not examples[spans]):
            tags = find(
                "tags",
                _TAG_FIELDS,
                lambda value: bool(value) and (_is_tags(value) or _is_tag_string(records, value)),
                words,
                guess=False,
            )
        return Fields(words, tags, text, None if tags else spans)


def _is_string(value: Any) -> bool:
    return isinstance(value, str)


def _is_strings(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(item, str) for item in value)


def _is_tags(value: Any) -> bool:
    return isinstance(value, list) and all(item is None or type(item) in (str, int) for item in value)


def _is_tag_string(records: Sequence[Record], value: Any) -> bool:
    """`"O B-PER O"`, as against one class for the whole sentence."""
    name = next(name for record in records for name, candidate in record.items() if candidate is value)
    return isinstance(value, str) and any(" " in str(record.get(name, "")).strip() for record in records)


def _is_spans(value: Any) -> bool:
    return isinstance(value, list) and all(
        isinstance(item, list) or (isinstance(item, dict) and any(str(key).startswith("start") for key in item))
        for item in value
    )
