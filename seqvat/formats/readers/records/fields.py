"""Which field of a record holds what, and its checked value."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any

from seqvat.common.errors import DataError, did_you_mean
from seqvat.data.sentence import Location
from seqvat.data.spans import split_tag
from seqvat.data.text import Offsets, composed, find_words
from seqvat.formats.files import MAX_LINE_LENGTH
from seqvat.formats.findings import Findings
from seqvat.formats.offsets.counting import Ruler, WrittenSpan
from seqvat.formats.readers.records.span_shapes import SpanEntry, SpanParser
from seqvat.formats.readers.records.tool_exports import Record

_UNKNOWN_NUMBERS = (-100, -1)  # PyTorch's ignored index, and a data set's missing class


NOT_SPANS = ("tokens", "relations", "sents")
_HEAD = 50  # filled values of a field, and spans of a value
_ANY_NAMES = ["numbered"] * 1_000


GLINER_FIELD = "tokenized_text"
WORD_FIELDS = ("words", "tokens", "token", "word", "sentence", "text", GLINER_FIELD)
TEXT_FIELDS = ("text", "sentence", "utt", "utterance", "query", "content", "data", "source_text", "body", "message")
MARKED_UP_FIELD = "annot_utt"
TAG_FIELDS = ("ner_tags", "tags", "labels", "ner", "label", "tag", "slots", "slot_labels", "word_labels", "upos")
SPAN_FIELDS = ("spans", "entities", "ents", "label", "labels", "annotations")
_ENTITY_FIELD = re.compile(r"entit|^(spans|ents|labels?|annotations?|ner|slots|mentions|output|completion)$", re.I)
_NOT_TEXT = ("id", "created_at", "updated_at", "annotator")


def text_in(record: Record, field: str | None, location: Location) -> str:
    """Return the text in a field, or raise an error if it is none or is too long."""
    text = record.get(field or "")
    if not isinstance(text, str):
        raise DataError(location, f"expected a string in the field {field or 'text'!r}")
    if len(text) > MAX_LINE_LENGTH:
        raise DataError(location, f"the text is longer than the limit of {MAX_LINE_LENGTH:,} characters")
    return text


def items_in(record: Record, field: str | None, location: Location | None) -> list[Any]:
    """Return the items of a field that holds a list, or a string with spaces between its items."""
    items = record.get(field or "")
    if isinstance(items, str):
        return re.findall(r"[^ \t\n]+", items)
    if not isinstance(items, list):
        raise DataError(location, f"expected a list in the field {field!r}")
    return items


def words_in(record: Record, field: str | None, location: Location) -> list[str]:
    words = items_in(record, field, location)
    if not is_strings(words):
        raise DataError(location, "words and tags must be strings")
    return words


def id_of(record: Record) -> str | int | None:
    """Return the record's own id, if it has one under a usual name."""
    return next((record[key] for key in ("id", "ID", "Id") if type(record.get(key)) in (str, int)), None)


def named_tags(tags: list[Any], names: Sequence[str] | None, location: Location) -> list[str | None]:
    """Return the tags with each number replaced by its name. A number that marks an unknown tag gives None."""
    numbers = [tag for tag in tags if type(tag) is int and tag not in _UNKNOWN_NUMBERS]
    if numbers and not names:
        raise DataError(location, "the tags are numbers; list their names in dataset_reader.tag_names")
    known = dict(enumerate(names or ())) if numbers else {}
    strays = [number for number in numbers if number not in known]
    if strays:
        raise DataError(location, f"the tag {strays[0]} is not among the {len(known)} of dataset_reader.tag_names")
    tags = [known.get(tag) if type(tag) is int else tag for tag in tags]
    if not all(tag is None or isinstance(tag, str) for tag in tags):
        raise DataError(location, "words and tags must be strings")
    return [tag and tag.strip() for tag in tags]


def word_offsets(words: Sequence[str], text: str) -> Offsets:
    """Return where the words stand in the text, whose accents need not be composed. Empty unless they spell it."""
    letters = "".join("".join(words).split())
    if letters == "".join(text.split()):
        return find_words(words, text) or find_words([word.strip() for word in words], text) or []
    whole, ruler = composed(text), Ruler(text, "composed")
    if letters != "".join(whole.split()) or ruler.place(len(whole)) != len(text):
        return []
    return [(ruler.place(start), ruler.place(end)) for start, end in find_words(words, whole) or ()]


def is_strings(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(item, str) for item in value)


class FieldSample:
    """An example of each field's values, by which fields are given their roles."""

    def __init__(self, records: Sequence[Record], location: Location) -> None:
        self.records = records
        self.location = location
        self.examples: dict[str, Any] = {}
        for record in records:
            for name, value in record.items():
                if not self.examples.get(name) and value is not None:
                    self.examples[name] = value

    def named(self, role: str, usual: Sequence[str], holds: Callable[[Any], bool], *taken: str | None) -> str | None:
        """Return the field with one of the `usual` names whose value `holds` what the role needs.

        Of several texts, the one with the most usual name wins. Two fields of labels are an error.
        """
        fitting = self._fitting(holds, taken)
        named = [name for usual_name in usual for name in fitting if name.lower() == usual_name]
        filled = [name for name in named if self.examples[name]]
        return self.single(role, filled if role in ("tags", "spans") else filled[:1]) or next(iter(named), None)

    def only(self, role: str, holds: Callable[[Any], bool], *taken: str | None) -> str | None:
        """Return the one field whose value `holds` what the role needs, whatever its name."""
        return self.single(role, [name for name in self._fitting(holds, taken) if self.examples[name]])

    def single(self, role: str, names: Sequence[str]) -> str | None:
        """Return the one of these fields, if any. If there are several, ask the user to choose."""
        if len(names) > 1:
            choices = " or ".join(map(repr, names))
            raise DataError(self.location, f"the {role} could be in {choices}; set dataset_reader.{role}_field")
        return next(iter(names), None)

    def head(self, name: str) -> Iterator[Record]:
        """Yield the first records in which a field is filled."""
        return islice((record for record in self.records if record.get(name)), _HEAD)

    @cached_property
    def offset_fields(self) -> list[str]:
        """The fields that hold spans with offsets."""
        return [name for name, entries in self._entries.items() if _have_offsets(entries)]

    def distinct(self, names: Sequence[str]) -> list[str]:
        """Return these fields, with only the first of any that hold the same spans."""
        by_spans = {frozenset(entry[:3] for entry, _ in self._entries[name]): name for name in reversed(names)}
        return [name for name in names if name in by_spans.values()]

    @cached_property
    def entity_fields(self) -> list[str]:
        """The fields that hold labelled strings, most of which stand in the record's text."""
        found = {
            name: [any(_evidence(entry, text) for text in self._texts(record).values()) for entry, record in entries]
            for name, entries in self._entries.items()
            if name not in self.offset_fields
        }
        return [name for name, each in found.items() if 2 * sum(each) >= len(each) or name == "entities"]

    def quoted_text(self, usual: str | None) -> str | None:
        """Return the field of text that the spans quote far more than any other, or failing that `usual`."""
        scores: Counter[str] = Counter()
        for name in self.offset_fields or self.entity_fields:
            for entry, record in self._entries[name]:
                scores.update({field: _evidence(entry, text) for field, text in self._texts(record).items()})
        best, second, *_ = [*scores.most_common(2), ("", 0), ("", 0)]
        rival = scores[usual] if usual else second[1]
        return best[0] if best[1] > 2 * rival and isinstance(self.examples[best[0]], str) else usual

    @cached_property
    def _entries(self) -> dict[str, list[tuple[SpanEntry, Record]]]:
        """The first spans of each field that has any, with their records."""
        entries: dict[str, list[tuple[SpanEntry, Record]]] = {}
        parser = SpanParser(self.location, Findings(), _ANY_NAMES)
        for name, example in self.examples.items():
            if name in NOT_SPANS and not _are_labelled(example):
                continue
            with suppress(DataError):
                for record in self.head(name):
                    for entry in islice(parser.entries(record[name]), _HEAD):
                        entries.setdefault(name, []).append((entry, record))
        return entries

    def _texts(self, record: Record) -> dict[str, str]:
        """Return the fields of a record that could be its text."""
        texts = {name: " ".join(value) if is_strings(value) else value for name, value in record.items()}
        return {name: text for name, text in texts.items() if isinstance(text, str) and name not in self._entries}

    def _fitting(self, holds: Callable[[Any], bool], taken: Sequence[str | None]) -> list[str]:
        return [name for name, value in self.examples.items() if name not in taken and holds(value)]


def _have_offsets(entries: Sequence[tuple[SpanEntry, Record]]) -> bool:
    return any(isinstance(entry, WrittenSpan) for entry, _ in entries)


def _are_labelled(tokens: Any) -> bool:
    """Return whether a list of tokens is really one of spans, as some tools write them."""
    first = tokens[0] if isinstance(tokens, list) and tokens else None
    return isinstance(first, dict) and "start" in first and any(str(key).lower().endswith("label") for key in first)


def _evidence(entry: SpanEntry, text: str) -> int:
    """Return how strongly a span's quote says that this is its text: 3 at its offsets, 1 anywhere, or 0."""
    if not entry.quoted:
        return 0
    if isinstance(entry, WrittenSpan) and text.startswith(entry.quoted, min(entry.start, len(text))):
        return 3
    return int(entry.quoted in text or entry.quoted.lower() in text.lower())


@dataclass(frozen=True)
class Fields:
    """The names of the fields that hold a record's words, tags, text and spans."""

    words: str | None = None
    tags: str | None = None
    text: str | None = None
    spans: str | None = None

    def __str__(self) -> str:
        if self.tags:
            used = {"words": self.words or self.text, "tags": self.tags}
        else:
            used = {"text": self.text or self.words, "spans": self.spans}
        return ", ".join(f"{role} in {name!r}" for role, name in used.items() if name)

    def complete(self, records: Sequence[Record], location: Location, *, labelled: bool = True) -> "Fields":
        """Return these fields with those that were not given found in the records. Raw text needs no labels."""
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

        tags = _tag_lists(sample, words, text) if words else None
        if tags:
            return Fields(words, tags, text)
        spans = _spans_with_offsets(sample)
        if spans and sample.examples[spans]:
            return Fields(words, None, text, spans)
        tags = _tags_for_text(sample, words, text)
        if tags:
            return Fields(words, tags, text)
        strings = [name for name in sample.entity_fields if _ENTITY_FIELD.search(name)]
        return Fields(words, None, text, sample.single("spans", strings) or spans)

    def _find_text(self, sample: FieldSample, words: str | None, *, labelled: bool) -> str | None:
        """Return the field that holds the text. There may be none if one holds the words."""
        usual = [*TEXT_FIELDS, "tokens", "words"]
        if labelled:
            usual.insert(0, MARKED_UP_FIELD)
        text = sample.named("text", usual, _is_string, self.tags)
        if not (text or words):  # a text that is null so far must not give way to another field
            text = next(
                (name for name in TEXT_FIELDS if name in sample.records[0] and name not in sample.examples), None
            )
        if text == MARKED_UP_FIELD or words:
            return text
        taken = (self.tags, *_NOT_TEXT, *sample.offset_fields, *sample.entity_fields)
        text = (
            sample.quoted_text(text)
            or sample.named("text", ["input"], _is_prose, *taken)
            or sample.only("text", _is_prose, *taken)
        )
        if not text:
            problem = f"no words or text among the fields {', '.join(sample.examples)}"
            raise DataError(
                sample.location, f"{problem}; set dataset_reader.words_field or text_field, or --text-column"
            )
        return text


def _tag_lists(sample: FieldSample, words: str, text: str | None) -> str | None:
    """Return the field that holds a list of tags beside the list of words."""
    tags = sample.named("tags", TAG_FIELDS, lambda value: bool(value) and is_tags(value), words)
    if not (tags or text):
        size = len(sample.examples[words])
        tags = sample.only("tags", lambda value: is_tags(value) and len(value) == size, words)
    # Beside spans, a list may only name their types.
    return None if tags and sample.offset_fields and not has_one_for_each_word(sample, tags, words) else tags


def _spans_with_offsets(sample: FieldSample) -> str | None:
    """Return the field of spans with offsets. One with a usual name counts even if malformed, so an error names it."""
    named = sample.named("spans", SPAN_FIELDS, _is_spans)
    if named and sample.examples[named]:
        return named
    candidates = [name for name in sample.offset_fields if name.lower() in SPAN_FIELDS]
    if not (candidates or named):
        candidates = sample.offset_fields
    return sample.single("spans", sample.distinct(candidates)) or named


def _tags_for_text(sample: FieldSample, words: str | None, text: str | None) -> str | None:
    """Return the field with a tag for each word of a text, as a list or as `"O B-PER O"`."""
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
    """Return whether, in most of the first records, the field `name` has as many items as the field `words`."""

    def size(value: Any, split: Callable[[str], list[str]]) -> int | None:
        if isinstance(value, str):
            return len(split(value))
        return len(value) if isinstance(value, list) else None

    fits = [size(record[name], split_tags) == size(record.get(words), str.split) for record in sample.head(name)]
    return 2 * sum(fits) > len(fits)


def split_tags(text: str) -> list[str]:
    """Cut a string into its tags. They have spaces between them, and span tags may have commas instead."""
    by_commas = re.findall(r"[^,\s]+", text)
    return by_commas if by_commas and all(map(split_tag, by_commas)) else text.split()


def is_tag_string(text: str) -> bool:
    tags = split_tags(text)
    return len(tags) > 1 and all(map(split_tag, tags))


def other_labels(record: Record) -> str | None:
    """Return a field that holds spans or span tags, for a record that lacks the field that the others use."""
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
