"""Labels in the fields that a reading leaves aside. None are dropped without a word."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from seqvat.common.errors import DataError
from seqvat.data.alignment import over_words
from seqvat.data.layers import from_layers
from seqvat.data.schemes import OUTSIDE, Span, split_tag, to_spans
from seqvat.data.sentence import Sentence
from seqvat.formats.character_spans import inner_layers
from seqvat.formats.findings import Findings
from seqvat.formats.readers.field_sample import NOT_SPANS, FieldSample
from seqvat.formats.readers.fields import SPAN_FIELDS, TAG_FIELDS, Fields, has_one_for_each_word, is_tags, split_tags
from seqvat.formats.readers.marked_text import MarkedText
from seqvat.formats.readers.record_spans import Records, SpanSettings

_SPAN_KEYS = ("start", "end", ("label", "type", "entity"))
_INNER_FIELD = re.compile("nested|inner", re.IGNORECASE)


@dataclass(frozen=True)
class OtherFields:
    records: Records
    fields: Fields
    settings: SpanSettings
    reader_name: str | None
    extra_columns: Sequence[str]

    def review(self, sentences: list[Sentence], findings: Findings) -> list[Sentence]:
        """Report what is left aside. Spans that only repeat the tags go into the sources and inner tags instead."""
        sample = FieldSample([record for _, record in self.records], self.records[0][0])
        used = {*vars(self.fields).values(), *self.extra_columns}
        reported = set(used)
        for name in [name for name in (*sample.offset_fields, *sample.entity_fields) if name not in used]:
            reported.add(name)
            texts = self._try_spans(name)
            if texts and all(map(_tags_hold_spans, sentences, texts)):
                sentences = list(map(_with_spans, sentences, texts))
            elif name in sample.offset_fields or name.lower() not in ("meta", "metadata"):
                findings.add("labels ignored", sample.location, self._advice(name, "spans", works=bool(texts)))
        for name in self._span_tag_fields(sample):
            if name not in used and _INNER_FIELD.search(name) and (nested := self._with_layer(name, sentences)):
                sentences = nested
            elif name not in used and not self._repeats_tags(name, sentences):
                reported.add(name)
                words = self.fields.words or self.fields.text or ""
                advice = self._advice(name, "tags", works=has_one_for_each_word(sample, name, words))
                findings.add("labels ignored", sample.location, advice)
        for name, value in sample.examples.items():
            if name not in reported and name not in NOT_SPANS and isinstance(value, dict) and _has_a_span_inside(value):
                reported.add(name)
                findings.add("labels ignored", sample.location, f"{name!r} holds labels that were not read")
        if all(sentence.tags is None for sentence in sentences):
            for name, value in sample.examples.items():
                is_named_for_labels = name.lower() in (*SPAN_FIELDS, *TAG_FIELDS, "annotation")
                if name not in reported and is_named_for_labels and value and isinstance(value, list | dict):
                    findings.add("labels ignored", sample.location, f"{name!r} has a shape that no option reads")
        return sentences

    def _try_spans(self, name: str) -> list[MarkedText] | None:
        try:
            texts, _ = self.settings.place(self.records, replace(self.fields, spans=name), Findings())
        except DataError:
            return None
        return texts

    def _with_layer(self, name: str, sentences: Sequence[Sentence]) -> list[Sentence] | None:
        """The sentences with the spans of one more field of tags, if it has a tag for each of their words."""
        nested = []
        for (_, record), sentence in zip(self.records, sentences, strict=True):
            tags = [tag if isinstance(tag, str) else None for tag in _as_tags(record.get(name))]
            if sentence.tags is None or len(tags) != len(sentence):
                return None
            spans = from_layers([*sentence.inner_tags, tags])
            nested.append(replace(sentence, inner_tags=inner_layers(spans, to_spans(sentence.tags), len(tags))))
        return nested

    def _span_tag_fields(self, sample: FieldSample) -> Iterator[str]:
        for name in sample.examples:
            tags = [tag for record in sample.head(name) for tag in _as_tags(record[name]) or ["no tag"] if tag]
            are_span_tags = all(isinstance(tag, str) and split_tag(tag) for tag in tags)
            if are_span_tags and OUTSIDE in tags and any(len(str(tag)) > 2 for tag in tags):
                yield name

    def _repeats_tags(self, name: str, sentences: Sequence[Sentence]) -> bool:
        """Whether the field has the same labels in the same order, whatever its words or scheme."""
        return all(
            _labels(_as_tags(record.get(name))) == _labels(sentence.tags or ())
            for (_, record), sentence in zip(self.records, sentences, strict=True)
        )

    def _advice(self, name: str, role: str, *, works: bool) -> str:
        if not works:
            return f"{name!r} holds {role} that cannot be read as they stand"
        options = f"{{type: {self.reader_name!r}, {role}_field: {name!r}}}"
        return f"{name!r} holds {role} that are not read; to read them, set the reader to {options}"


def _has_a_span_inside(value: object) -> bool:
    if isinstance(value, dict) and all(any(str(key).lower().startswith(part) for key in value) for part in _SPAN_KEYS):
        return True
    return any(
        map(_has_a_span_inside, value.values() if isinstance(value, dict) else value if isinstance(value, list) else ())
    )


def _as_tags(value: object) -> Sequence[object]:
    if isinstance(value, str):
        return split_tags(value)
    return value if isinstance(value, list) and is_tags(value) else []


def _labels(tags: Sequence[object]) -> list[str]:
    return [span.label for span in to_spans([tag if isinstance(tag, str) else None for tag in tags])]


def _tags_hold_spans(sentence: Sentence, other: MarkedText) -> bool:
    """Whether each span is among the tags, or lost to an overlapping one that is."""
    tags = sentence.tags or ()
    offsets = other.offsets if len(other.offsets) == len(tags) else sentence.source.offsets
    if len(offsets) != len(tags):
        return sorted(_labels(tags)) == sorted(span.label for span in other.spans)
    covered = bytearray(len(other.text))
    for start, end, _ in _tagged(tags, offsets) & _trimmed(other):
        covered[start:end] = b"\1" * (end - start)
    return all(covered.find(1, start, end) >= 0 for start, end, _ in other.spans)


def _with_spans(sentence: Sentence, other: MarkedText) -> Sentence:
    """Only if the spans say all that the tags do."""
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
    return {Span(offsets[start][0], offsets[end - 1][1], label) for start, end, label in to_spans(tags)}


def _trimmed(other: MarkedText) -> set[Span]:
    """The spans without the spaces at their edges."""
    trimmed = set()
    for start, end, label in other.spans:
        held = other.text[start:end]
        first = end - len(held.lstrip())
        trimmed.add(Span(first, first + len(held.strip()), label))
    return trimmed
