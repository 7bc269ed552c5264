"""What the formats share in which a record has named fields."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

from seqvat.common.errors import DataError, did_you_mean
from seqvat.data.columns import MARKED, PREDICATE, is_character_span, marking
from seqvat.data.sentence import Location, Sentence, Source, placed_words
from seqvat.data.spans import OUTSIDE
from seqvat.data.text import Offsets
from seqvat.data.tokenizers import Tokenizer
from seqvat.formats.file_sample import FileSample
from seqvat.formats.findings import Findings
from seqvat.formats.offsets.counting import Counting, Unit
from seqvat.formats.queries import Queries
from seqvat.formats.readers.markup import MASSIVE, RASA, parse_markup, with_synonyms
from seqvat.formats.readers.paired_tags import PairedMarkup
from seqvat.formats.readers.raw_text import split_text
from seqvat.formats.readers.records.fields import (
    MARKED_UP_FIELD,
    Fields,
    id_of,
    items_in,
    named_tags,
    other_labels,
    split_tags,
    text_in,
    word_offsets,
    words_in,
)
from seqvat.formats.readers.records.intent_fields import take_labels, with_labels
from seqvat.formats.readers.records.link_fields import has_links, with_links
from seqvat.formats.readers.records.span_fields import OtherFields, Records, SpanSettings
from seqvat.formats.readers.records.tool_exports import ONLY_SPANS_KNOWN, Located, Record
from seqvat.formats.readers.span_reader import SpanReader
from seqvat.formats.tables import is_filler

Scalar = bool | int | str
Filter = Mapping[str, Scalar | Sequence[Scalar]]


WithoutSpans = Literal["outside", "unlabeled"]

_TYPES_FIELD = "types"


class RecordReader(SpanReader):
    """Each record has words and tags, text and spans, or marked-up text. Null fields are found by name.

    `where` keeps the records whose fields have the given values: `{partition: 'dev', scenario: ['news']}`.
    `tag_names` turns numbers into tags, of which -100 and -1 are unknown.
    `extra_columns` names fields for the `column` embedder.
    `offset_unit` and `inclusive_ends` say how spans count; if null, the spans themselves tell.
    `without_spans` says whether a record with no span has every word "outside", or is "unlabeled" and left out.
    A record's id is in `id_field`, or in a field called `id`.
    A record's intent is in `intent_field`, in a field such as `intent` or `cats`, or in `labels: {intent: ...}`.
    A record that labels only some span types lists them in `types`.
    """

    has_fixed_fields = True
    """Whether all the records of a file have the same fields, so that a missing one spoils the whole file."""

    def __init__(
        self,
        *,
        words_field: str | None = None,
        tags_field: str | None = None,
        text_field: str | None = None,
        spans_field: str | None = None,
        intent_field: str | None = None,
        id_field: str | None = None,
        extra_columns: Mapping[str, str] | None = None,
        tag_names: Sequence[str] | None = None,
        where: Filter | None = None,
        offset_unit: Literal[Unit, "none"] | None = None,
        inclusive_ends: bool | None = None,
        without_spans: WithoutSpans | None = None,
        **options: Any,
    ) -> None:
        super().__init__(**options)
        self.fields = Fields(words_field, tags_field, text_field, spans_field)
        self.intent_field = intent_field
        self.id_field = id_field
        self.extra_columns = extra_columns or {}
        self.tag_names = tag_names
        self.where = {key: _as_strings(wanted) for key, wanted in (where or {}).items()}
        self.span_settings = SpanSettings(offset_unit, inclusive_ends, tag_names)
        self.without_spans = without_spans

    @abstractmethod
    def records(self, file: FileSample, findings: Findings) -> Iterator[Located]:
        """Yield the records of a file, and name its format in `findings`. A bad record gives an error in its place."""

    def raw_records(self, file: FileSample, findings: Findings) -> Iterator[Located]:
        """Yield the records of a file that is wanted for its text alone."""
        return self.records(file, findings)

    def read_file(self, file: FileSample, findings: Findings) -> Iterator[Sentence]:
        records: Records = list(self._wanted_records(file, findings))
        if not records:
            return
        given = [self.fields.tags, self.fields.spans, *self.extra_columns.values()]
        labels, records = take_labels(records, self.intent_field, given)
        fields = self.fields.complete([record for _, record in records], records[0][0])
        findings.format += f", {fields}"
        if fields.tags:
            sentences = [
                _unlabelled(record, fields, location, self.tokenizer)
                if has_labels and not record.get(fields.tags)
                else self._tagged(record, fields, location)
                for has_labels, (location, record) in zip(labels, records, strict=True)
            ]
        elif fields.spans:
            sentences = list(self._from_spans_field(records, fields, findings))
        else:
            sentences = list(self._from_text(records, fields, findings))
        sentences = [self._finished(each, record) for each, (_, record) in zip(sentences, records, strict=True)]
        others = OtherFields(
            records, fields, self.span_settings, self.registered_name(), [*self.extra_columns.values(), PREDICATE]
        )
        is_chosen = self.fields.tags or self.fields.spans
        sentences = others.review(sentences, Findings() if is_chosen else findings)
        if _TYPES_FIELD not in (*vars(fields).values(), *self.extra_columns.values(), self.intent_field):
            pairs = zip(sentences, records, strict=True)
            sentences = [replace(each, types=record.get(_TYPES_FIELD)) for each, (_, record) in pairs]
        if any(labels):
            sentences = with_labels(sentences, labels, records, fields, findings)
        sentences = self._with_links(sentences, records, fields, findings)
        if fields.spans and self.without_spans:
            sentences = _as_chosen(sentences, self.without_spans)
        elif fields.spans and _seem_unfinished(sentences):
            findings.add("perhaps not annotated", file.path, _unfinished_advice(sentences, self.registered_name()))
        yield from sentences

    def read_raw_file(self, file: FileSample, findings: Findings) -> Iterator[Sentence]:
        fields = None
        for location, record in self._wanted_records(file, findings, is_raw=True):
            if is_filler(record):
                continue
            sentence = None
            with self.raw_record(findings):
                fields = fields or self.fields.complete([record], location, labelled=False)
                sentence = self._finished(_unlabelled(record, fields, location, self.tokenizer), record)
            if sentence:
                yield sentence

    def read_queries(self, file: FileSample, findings: Findings) -> Queries:
        return self.as_queries(self.raw_records(file, findings))

    def as_queries(self, records: Iterable[Located]) -> Queries:
        """Yield each record with its text and its id under the names that a predictor knows."""
        fields_by_names: dict[tuple[str, ...], Fields] = {}
        for location, record in records:
            if isinstance(record, DataError):
                yield location, record
            elif record == {"text": ""}:  # a blank line, which has none of the fields
                yield location, {"text": ""}
            else:
                try:
                    yield location, self._as_query(record, location, fields_by_names)
                except DataError as error:
                    if self.has_fixed_fields:
                        raise
                    yield location, error

    def _as_query(
        self, record: Record, location: Location, fields_by_names: dict[tuple[str, ...], Fields]
    ) -> dict[str, Any]:
        query = dict(record)
        if self.fields.text or not _is_query(record):
            names = tuple(record)
            if names not in fields_by_names:
                given = Fields(text=self.fields.text and _field_called(self.fields.text, record, location))
                fields_by_names[names] = given.complete([record], location, labelled=False)
            fields = fields_by_names[names]
            query["text"] = record.get(fields.text)
            query["words"] = None if fields.text else record.get(fields.words)
        id = self._id_of(record, location) if self.id_field else record.get("id", id_of(record))
        query["id"] = None if id == "" else id
        return query

    def _id_of(self, record: Record, location: Location | None) -> Any:
        if self.id_field:
            return record[_field_called(self.id_field, record, location)]
        return id_of(record)

    def _wanted_records(
        self, file: FileSample, findings: Findings, *, is_raw: bool = False
    ) -> Iterator[tuple[Location, Record]]:
        """Yield the records that `where` keeps. If it keeps none, note the values that were there."""
        seen: dict[str, set[str]] = {key: set() for key in self.where}
        findings.holds, found_any = "records", False
        for location, record in (self.raw_records if is_raw else self.records)(file, findings):
            if isinstance(record, DataError):
                if not is_raw:
                    raise record
                self.meet_bad_record(record, findings)
            elif all(str(record.get(key)) in wanted for key, wanted in self.where.items()):
                found_any = True
                yield location, record
            elif not found_any:
                for key, values in seen.items():
                    if key in record and len(values) < 20:
                        values.add(str(record[key])[:30])
        if self.where and not found_any:
            hint = "; ".join(f"{key}: {', '.join(sorted(values)) or 'no such field'}" for key, values in seen.items())
            findings.add("no record matches `where`", file.path, hint)

    def _tagged(self, record: Record, fields: Fields, location: Location) -> Sentence:
        """Return a record that has a tag for each word as a sentence."""
        written = record.get(fields.tags)
        items = split_tags(written) if isinstance(written, str) else items_in(record, fields.tags, location)
        return replace(_as_split(record, fields, location), tags=named_tags(items, self.tag_names, location))

    def _from_spans_field(self, records: Records, fields: Fields, findings: Findings) -> Iterator[Sentence]:
        """Yield records that have a text and a field of spans as sentences."""
        for location, record in records:
            other = None if fields.spans in record or self.fields.spans else other_labels(record)
            if other:
                raise DataError(location, f"the labels are in {other!r} here, but in {fields.spans!r} elsewhere")
        texts, counting = self.span_settings.place(records, fields, findings)
        if counting != Counting():
            findings.format += f" ({counting})"
        marked = [
            each._replace(offsets=_without_spaces(each.offsets, each.text), is_partial=ONLY_SPANS_KNOWN in record)
            for (_, record), each in zip(records, texts, strict=True)
        ]
        return self.from_marked_texts(marked, findings)

    def _with_links(
        self, sentences: list[Sentence], records: Records, fields: Fields, findings: Findings
    ) -> list[Sentence]:
        """Add the relations and catalogue ids of the records to their sentences, if any has some."""
        listed = fields.spans or next(
            (name for name in ("spans", "entities") if any(name in each for _, each in records)), None
        )
        if not (fields.tags or fields.spans) or not has_links(records, listed):
            return sentences
        texts = self.span_settings.place(records, replace(fields, spans=listed), Findings())[0] if listed else None
        return list(with_links(sentences, records, listed, texts, self.tag_names, findings))

    def _from_text(self, records: Records, fields: Fields, findings: Findings) -> Iterable[Sentence]:
        """Return records that have no field of labels as sentences. Their texts may hold markup."""
        values = (record.get(fields.text or "") for _, record in records)
        texts = [value for value in values if isinstance(value, str)]
        is_massive = fields.text == MARKED_UP_FIELD or any(map(MASSIVE.search, texts))
        tokenizer = self.tokenizer_for(texts, "whitespace" if is_massive else "spacy")  # MASSIVE comes split
        if is_massive or any(map(RASA.search, texts)):
            findings.format += " with markup"
            return self._from_markup(records, fields, tokenizer, findings)
        paired = PairedMarkup(texts)
        if len(texts) == len(records) and paired.is_surely_labelled(is_raw=True):
            findings.format += " with paired tags"
            return self.from_marked_texts(paired.parse([location for location, _ in records], findings), findings)
        return (_unlabelled(record, fields, location, tokenizer) for location, record in records)

    def _from_markup(
        self, records: Records, fields: Fields, tokenizer: Tokenizer, findings: Findings
    ) -> list[Sentence]:
        sentences = []
        for location, record in records:
            text, entities = parse_markup(text_in(record, fields.text, location), location)
            sentences.append(self.from_entities(text, entities, location, findings, offsets=tokenizer.offsets(text)))
        return list(with_synonyms(sentences, (), findings))

    def _finished(self, sentence: Sentence, record: Record) -> Sentence:
        """Return the sentence with its record's id and extra columns."""
        fields = self.extra_columns.items()
        columns = {name: list(map(str, items_in(record, field, sentence.location))) for name, field in fields}
        predicate = record.get(PREDICATE)
        if is_character_span(predicate):
            columns[PREDICATE] = marking(predicate, placed_words(sentence)[1], sentence.location)
        elif isinstance(predicate, list) and MARKED in predicate:
            columns.setdefault(PREDICATE, list(map(str, predicate)))
        return replace(
            sentence, columns=columns, source=replace(sentence.source, id=self._id_of(record, sentence.location))
        )


def _unlabelled(record: Record, fields: Fields, location: Location, tokenizer: Tokenizer | None) -> Sentence:
    if fields.words:
        return _as_split(record, fields, location)
    return split_text(text_in(record, fields.text, location), tokenizer, location)


def _as_split(record: Record, fields: Fields, location: Location) -> Sentence:
    """Return a record's own words as a sentence with no tags, placed in its text if it has one."""
    words, text = words_in(record, fields.words or fields.text, location), record.get(fields.text)
    source = Source(text=text, offsets=word_offsets(words, text)) if isinstance(text, str) else Source()
    return Sentence(words, location=location, source=source)


def _without_spaces(offsets: Offsets, text: str) -> Offsets:
    """Trim each word of its whitespace, and drop those that are nothing else, as some of spaCy's tokens are."""
    trimmed = []
    for start, end in offsets:
        word = text[start:end]
        if word.strip():
            trimmed.append((end - len(word.lstrip()), start + len(word.rstrip())))
    return trimmed


def _as_strings(wanted: Scalar | Sequence[Scalar]) -> set[str]:
    return set(map(str, wanted)) if isinstance(wanted, list) else {str(wanted)}


def _is_query(record: Record) -> bool:
    """Return whether a predictor takes this record as it is."""
    if "words" in record:
        return not isinstance(record["words"], str)
    return not isinstance(record.get("text", record.get("sentence", [])), list)


def _field_called(wanted: str, record: Record, location: Location | None) -> str:
    """Return the name of the field that was asked for, whatever its case."""
    if wanted in record:
        return wanted
    for name in record:
        if str(name).casefold() == wanted.casefold():
            return str(name)
    raise DataError(location, f"no column or field {wanted!r}. {did_you_mean(wanted, map(str, record))}")


def _as_chosen(sentences: Sequence[Sentence], without_spans: WithoutSpans) -> list[Sentence]:
    """Apply the option `without_spans` to the records that have no span."""
    if without_spans == "outside":
        return [replace(each, tags=[OUTSIDE] * len(each)) if each.tags is None else each for each in sentences]
    kept = (each for each in sentences if each.source.spans or each.labels)
    return [each if each.source.spans else _with_unknown_spans(each) for each in kept]


def _seem_unfinished(sentences: Sequence[Sentence]) -> bool:
    """Return whether many records seem never to have been opened in the tool that exported them.

    The sign is that four in five have no span, or none in the last quarter has one. One with an intent was opened.
    """
    sentences = [each for each in sentences if each.source.spans or not each.labels]
    marked = [number for number, sentence in enumerate(sentences, start=1) if sentence.source.spans]
    total, at_the_end = len(sentences), len(sentences) - max(marked, default=0)
    return bool(marked) and ((total >= 10 and 5 * len(marked) <= total) or at_the_end >= max(10, total / 4))


def _unfinished_advice(sentences: Sequence[Sentence], reader_name: str | None) -> str:
    return (
        f"{sum(not each.source.spans for each in sentences):,} of {len(sentences):,} records have no span, and are "
        f"read as having none. If nobody has labelled them, set the reader to {{type: {reader_name!r}, "
        "without_spans: 'unlabeled'} and give the file as raw text too; 'outside' keeps them"
    )


def _with_unknown_spans(sentence: Sentence) -> Sentence:
    return replace(sentence, tags=None, source=replace(sentence.source, spans=None))
