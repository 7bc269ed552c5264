"""From a record's fields of spans to spans over its text. No field of labels is left aside without a word."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from seqvat.common.errors import DataError
from seqvat.data.sentence import Location, Sentence
from seqvat.data.spans import OUTSIDE, Span, from_layers, split_tag, to_spans
from seqvat.data.text import join_words, over_characters, over_words
from seqvat.formats.findings import Findings
from seqvat.formats.offsets.counting import (
    Counting,
    EntityString,
    SpanRecord,
    Unit,
    WrittenSpan,
    as_meant,
    find_entities,
)
from seqvat.formats.offsets.guessing import settle_counting
from seqvat.formats.offsets.to_tags import inner_layers
from seqvat.formats.readers.records.fields import (
    GLINER_FIELD,
    NOT_SPANS,
    SPAN_FIELDS,
    TAG_FIELDS,
    Fields,
    FieldSample,
    is_strings,
    is_tags,
    split_tags,
    text_in,
    word_offsets,
    words_in,
)
from seqvat.formats.readers.records.span_shapes import SpanEntry, SpanParser, as_rows
from seqvat.formats.readers.records.tool_exports import Record
from seqvat.formats.readers.span_reader import MarkedText

Records = Sequence[tuple[Location, Record]]

_DOCCANO_FIELDS = {"Comments", "annotation_approver"}


_SPAN_KEYS = ("start", "end", ("label", "type", "entity"))
_LINK_FIELD = re.compile(r"(?!relations$).*(relation|rels?$|link|triple|edge|event|trigger|spo_).*", re.IGNORECASE)
_INNER_FIELD = re.compile("nested|inner", re.IGNORECASE)


@dataclass(frozen=True)
class SpanSettings:
    """What the user has said of a file's spans. With the unit "none", they are found by the text that they quote."""

    unit: Unit | Literal["none"] | None = None
    inclusive: bool | None = None
    label_names: Sequence[str] | None = None

    def place(self, records: Records, fields: Fields, findings: Findings) -> tuple[list[MarkedText], Counting]:
        """Return each record's text with its spans over its characters, and how the file's offsets count."""
        written, strings = [], []
        for location, record in records:
            parser = SpanParser(location, findings, self.label_names)
            entries = [self._as_wanted(entry) for entry in parser.entries(record.get(fields.spans) or None)]
            spans = [entry for entry in entries if isinstance(entry, WrittenSpan)]
            written.append(_span_record(record, fields, spans, location))
            strings.append([entry for entry in entries if isinstance(entry, EntityString)])
        unit = "characters" if self.unit == "none" else self.unit
        usual = _usual_counting(records[0][1], fields)
        is_spert = usual.unit == "words" and records[0][1].keys() >= {"tokens", "entities", "relations"}
        counting = settle_counting(
            written, findings, usual=usual, unit=unit, inclusive=self.inclusive, knows_the_tool=is_spert
        )

        texts = []
        strings = as_meant(strings, [each.text for each in written])
        for each, placed, entities in zip(written, counting.spans(written, findings), strings, strict=True):
            text, offsets = each.in_words if counting.unit == "words" else (each.text, list(each.offsets))
            found = find_entities(text, entities, each.location, findings) if entities else []
            texts.append(MarkedText(text, placed + found, each.location, offsets=offsets))
        return texts, counting if any(each.spans for each in written) else Counting()

    def _as_wanted(self, entry: SpanEntry) -> SpanEntry:
        return EntityString(entry.quoted or "", entry.label) if self.unit == "none" else entry


def _usual_counting(record: Record, fields: Fields) -> Counting:
    """Return how the tool that wrote this record counts."""
    if not fields.text:
        return Counting("words", inclusive=fields.words == GLINER_FIELD)
    return Counting("utf16" if record.keys() & _DOCCANO_FIELDS else "characters")


def _span_record(record: Record, fields: Fields, spans: list[WrittenSpan], location: Location) -> SpanRecord:
    """Return a record's text, its spans as written, and its own words if it has any."""
    if not fields.text or (fields.text not in record and fields.words in record):
        words = words_in(record, fields.words, location)
        text, offsets = join_words(words)
    else:
        text = text_in(record, fields.text, location)
        words = record[fields.words] if is_strings(record.get(fields.words)) else _tokens(record, text, fields)
        offsets = word_offsets(words, text) if words else []
    return SpanRecord(text, spans, location, words, offsets)


def _tokens(record: Record, text: str, fields: Fields) -> list[str]:
    """Return the tokens that Prodigy and spaCy store beside the text."""
    try:
        return [text[token["start"] : token["end"]] for token in record["tokens"] if fields.spans != "tokens"]
    except (LookupError, TypeError):
        return []


@dataclass(frozen=True)
class OtherFields:
    """The fields of a file's records beside those that were read."""

    records: Records
    fields: Fields
    settings: SpanSettings
    reader_name: str | None
    extra_columns: Sequence[str]

    def review(self, sentences: list[Sentence], findings: Findings) -> list[Sentence]:
        """Add to the sentences the fields that are further layers of their spans, and name any others with labels."""
        sample = FieldSample([record for _, record in self.records], self.records[0][0])
        used = {*vars(self.fields).values(), *self.extra_columns}
        advice: dict[str, str] = {}  # by the name of each field that is not read
        for name in (*sample.offset_fields, *sample.entity_fields):
            if name in used:
                continue
            used.add(name)
            texts = self._spans_in(name)
            if texts and all(map(_tags_hold_spans, sentences, texts)):
                sentences = list(map(_with_spans, sentences, texts))
            elif name in sample.offset_fields or name.lower() not in ("meta", "metadata"):
                advice[name] = self._advice(name, "spans")
        for name in self._span_tag_fields(sample):
            if name in used:
                continue
            used.add(name)
            nested = self._with_layer(name, sentences) if _INNER_FIELD.search(name) else None
            if nested:
                sentences = nested
            elif not self._repeats_tags(name, sentences):
                advice[name] = self._advice(name, "tags")
        has_no_tags = all(sentence.tags is None for sentence in sentences)
        for name, value in sample.examples.items():
            if name not in used and _seems_to_hold_labels(name, value, has_no_tags=has_no_tags):
                advice[name] = f"{name!r} holds labels that were not read"
        for detail in advice.values():
            findings.add("labels ignored", sample.location, detail)
        return sentences

    def _spans_in(self, name: str) -> list[MarkedText] | None:
        """Return each record's text with the spans of this field, or None if they cannot be read."""
        try:
            texts, _ = self.settings.place(self.records, replace(self.fields, spans=name), Findings())
        except DataError:
            return None
        return texts

    def _with_layer(self, name: str, sentences: Sequence[Sentence]) -> list[Sentence] | None:
        """Return the sentences with the spans of one more field of tags, if it has a tag for each of their words."""
        nested = []
        for (_, record), sentence in zip(self.records, sentences, strict=True):
            tags = [tag if isinstance(tag, str) else None for tag in _as_tags(record.get(name))]
            if sentence.tags is None or len(tags) != len(sentence):
                return None
            spans = from_layers([*sentence.inner_tags, tags])
            nested.append(replace(sentence, inner_tags=inner_layers(spans, to_spans(sentence.tags), len(tags))))
        return nested

    def _span_tag_fields(self, sample: FieldSample) -> Iterator[str]:
        """Yield the names of the fields that hold span tags."""
        for name in sample.examples:
            tags = [tag for record in sample.head(name) for tag in _as_tags(record[name]) or ["no tag"] if tag]
            are_span_tags = all(isinstance(tag, str) and split_tag(tag) for tag in tags)
            if are_span_tags and OUTSIDE in tags and any(len(str(tag)) > 2 for tag in tags):
                yield name

    def _repeats_tags(self, name: str, sentences: Sequence[Sentence]) -> bool:
        """Return whether the field has the sentences' labels in the same order, whatever its words or scheme."""
        return all(
            _labels(_as_tags(record.get(name))) == _labels(sentence.tags or ())
            for (_, record), sentence in zip(self.records, sentences, strict=True)
        )

    def _advice(self, name: str, role: str) -> str:
        options = f"{{type: {self.reader_name!r}, {role}_field: {name!r}}}"
        return f"{name!r} holds {role} that are not read; to read them, set the reader to {options}"


def _seems_to_hold_labels(name: str, value: object, *, has_no_tags: bool) -> bool:
    """Return whether a field that no option reads has the name or the shape of labels."""
    if not value or not isinstance(value, list | dict):
        return False
    if _LINK_FIELD.fullmatch(name) and any(isinstance(row, list | dict) and _is_a_link(row) for row in as_rows(value)):
        return True
    if has_no_tags and name.lower() in (*SPAN_FIELDS, *TAG_FIELDS, "annotation"):
        return True
    return name not in NOT_SPANS and isinstance(value, dict) and _has_a_span_inside(value)


def _is_a_link(row: list[object] | dict[object, object]) -> bool:
    return len(row) >= 2 and not (isinstance(row, dict) and row.keys() & {"url", "href"})


def _has_a_span_inside(value: object) -> bool:
    if isinstance(value, list):
        return any(map(_has_a_span_inside, value))
    if not isinstance(value, dict):
        return False
    is_a_span = all(any(str(key).lower().startswith(part) for key in value) for part in _SPAN_KEYS)
    return is_a_span or any(map(_has_a_span_inside, value.values()))


def _as_tags(value: object) -> Sequence[object]:
    if isinstance(value, str):
        return split_tags(value)
    return value if isinstance(value, list) and is_tags(value) else []


def _labels(tags: Sequence[object]) -> list[str]:
    return [span.label for span in to_spans([tag if isinstance(tag, str) else None for tag in tags])]


def _tags_hold_spans(sentence: Sentence, other: MarkedText) -> bool:
    """Return whether each span of `other` is among the tags, or is lost to an overlapping one that is."""
    tags = sentence.tags or ()
    offsets = other.offsets if len(other.offsets) == len(tags) else sentence.source.offsets
    if len(offsets) != len(tags):
        return sorted(_labels(tags)) == sorted(span.label for span in other.spans)
    covered = bytearray(len(other.text))
    for start, end, _ in _tagged(tags, offsets) & _trimmed(other):
        covered[start:end] = b"\1" * (end - start)
    return all(covered.find(1, start, end) >= 0 for start, end, _ in other.spans)


def _with_spans(sentence: Sentence, other: MarkedText) -> Sentence:
    """Add the spans of `other` to the sentence's source and inner tags, if they say all that its tags do."""
    source, tags, spans = sentence.source, sentence.tags or (), _trimmed(other)
    offsets = other.offsets if len(other.offsets) == len(tags) else source.offsets
    if len(offsets) == len(tags) and not sentence.inner_tags and _tagged(tags, offsets) < spans:
        inner_tags = inner_layers(over_words(sorted(spans), offsets), to_spans(tags), len(tags))
        sentence = replace(sentence, inner_tags=inner_tags)
    is_placed = source.text == other.text and len(source.offsets) == len(tags)
    if source.spans is None and is_placed and _tagged(tags, source.offsets) <= spans:
        return replace(sentence, source=replace(source, spans=sorted(spans)))
    return sentence


def _tagged(tags: Sequence[str | None], offsets: Sequence[tuple[int, int]]) -> set[Span]:
    return set(over_characters(to_spans(tags), offsets))


def _trimmed(other: MarkedText) -> set[Span]:
    """Return the spans without the spaces at their edges."""
    trimmed = set()
    for start, end, label in other.spans:
        held = other.text[start:end]
        first = end - len(held.lstrip())
        trimmed.add(Span(first, first + len(held.strip()), label))
    return trimmed
