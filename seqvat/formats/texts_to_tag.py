"""The input of `predict` and `select`: whatever a reader reads, with one query for each record, blank ones too."""

import logging
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from seqvat.common.errors import DataError, did_you_mean
from seqvat.common.schema import Lazy
from seqvat.data.prediction import PAGES
from seqvat.data.sentence import Location
from seqvat.data.tokenizers import Tokenizer
from seqvat.formats.documents import is_rich, read_document, refuse_if_unreadable
from seqvat.formats.files import STDIN, display_name, documents, read_bytes, unless_error
from seqvat.formats.findings import Findings, summarised
from seqvat.formats.json_yaml import json_values
from seqvat.formats.queries import queries_or_errors, split_at_spaces, starts_an_object
from seqvat.formats.readers.base import DatasetReader, FileReader, FileSample, surest_reader
from seqvat.formats.readers.columns.reader import Columns
from seqvat.formats.readers.columns.roles import WORD_NAMES
from seqvat.formats.readers.markup import Markup
from seqvat.formats.readers.paired_tags import PairedTags
from seqvat.formats.readers.raw_text import Documents, TextReader
from seqvat.formats.readers.records.fields import TEXT_FIELDS, Fields, id_of, is_strings
from seqvat.formats.readers.records.json import Json, unwrapped
from seqvat.formats.readers.records.reader import RecordReader
from seqvat.formats.readers.records.table import TableReader
from seqvat.formats.readers.records.tool_exports import Record
from seqvat.formats.readers.span_reader import SpanReader
from seqvat.formats.readers.standoff import Brat
from seqvat.formats.readers.tagged_words import TaggedWords
from seqvat.formats.tables import Grid, is_parquet
from seqvat.formats.workbooks import is_workbook
from seqvat.formats.writers import is_predictions

logger = logging.getLogger(__name__)

_Queries = Iterator[tuple[Location, dict[str, Any] | DataError]]
_Records = Iterable[tuple[Location, Record | DataError]]

_BY_THE_LINE = (None, TextReader, Markup, PairedTags, TaggedWords)  # what looks like a label in a line may be its text


class InputRecord(NamedTuple):
    location: Location
    query: dict[str, Any] | DataError
    """What `prepare` takes, or why the record cannot be read."""
    place: str | int
    """Stands in for a missing id: the line or row number, after the file's name if there are several files."""


@dataclass(frozen=True, kw_only=True)
class TextsToTag:
    """How to read them. `format` is auto, text, jsonl, table or document."""

    format: str = "auto"
    text_column: str | None = None
    id_column: str | None = None
    sheet: str | None = None
    encoding: str | None = None
    pretokenized: bool = False

    def read(self, path: str) -> Iterator[InputRecord]:
        """Stream the records. What spoils a whole file is raised, or among several files is one bad record."""
        files = [("", path)] if self._is_one_data_set(path) else documents(path)
        is_collection = [file for _, file in files] != [path]
        with summarised() as findings:
            for name, file in files:
                sample = FileSample(file, is_raw=True, encoding=self.encoding)
                try:
                    if is_collection and file.endswith(".ann"):  # brat's labels, beside their texts
                        continue
                    if is_collection and not file.endswith(".txt") and _holds_predictions(sample):
                        findings.add("passed over", file, "it holds earlier predictions; name it alone to tag it")
                        continue
                    for location, query in self._queries(sample, name, findings, is_collection=is_collection):
                        if self.pretokenized and not isinstance(query, DataError):
                            query = split_at_spaces(query)
                        yield InputRecord(
                            location, query, f"{name}:{location.line}" if is_collection else location.line
                        )
                except DataError as error:
                    if not is_collection:
                        raise
                    yield InputRecord(Location(file, 1), error, name)

    def _is_one_data_set(self, path: str) -> bool:
        """Such as a Rasa project, or a data set that is saved in a folder or on the hub."""
        if self.format != "auto" or path == STDIN or (Path(path).exists() and not Path(path).is_dir()):
            return False
        sample = FileSample(path, is_raw=True, encoding=self.encoding)
        are_all_texts = sample.files and all(id.endswith(".txt") for id, _ in sample.files)
        return not are_all_texts and surest_reader(sample) not in (None, Documents, Brat)

    def _queries(self, sample: FileSample, name: str, findings: Findings, *, is_collection: bool) -> _Queries:
        file, is_document = sample.path, self.format in ("auto", "document") and is_rich(sample.path)
        if not (is_document or _may_be_a_workbook(sample)):
            refuse_if_unreadable(sample.first_bytes, file)
        kind = None if is_document else self._reader_of(sample, is_collection=is_collection)
        if kind is None and (is_document or self.format == "document" or (self.format == "auto" and is_collection)):
            document = read_document(file, encoding=self.encoding)
            for part in document.unread:
                logger.warning("%s: not read: %s.", file, part)
            query: dict[str, Any] = {"id": None if file == STDIN else name or Path(file).name, "text": document.text}
            if document.pages:
                query[PAGES] = document.pages
            return iter([(Location(display_name(file), 1), query)])
        if kind is Json and _is_json_document(sample):
            return self._with_text(self._items(file))
        if kind is None or kind is Json:
            is_named = self.format == "auto" and (self.text_column or self.id_column)
            lines = queries_or_errors(file, input_format="jsonl" if is_named else self.format, encoding=self.encoding)
            return self._with_text(self._unwrapped(lines))
        options = {"encoding": self.encoding} if issubclass(kind, FileReader) else {}
        options |= {"sheet": self.sheet, "text_field": self.text_column} if kind is TableReader else {}
        reader = Lazy(kind, options).build(tokenizer=Tokenizer("whitespace"))
        if isinstance(reader, RecordReader):
            return self._with_text(reader.raw_records(file, findings), is_table=True)
        return _sentences(reader, file)

    def _reader_of(self, sample: FileSample, *, is_collection: bool) -> type[DatasetReader] | None:
        """None for lines or a document."""
        file, suffixes = sample.path, set(Path(sample.path.lower()).suffixes[-2:])  # the last may be .gz
        if self.format != "auto":
            return TableReader if self.format == "table" else Json if self.format == "jsonl" else None
        if file == STDIN or Path(file).is_fifo():  # a pipe can be read only once
            return TableReader if self.text_column else None
        if is_collection and (not Path(file).exists() or (".txt" in suffixes and not self.text_column)):
            return None  # even a log or a template that opens like JSON
        if suffixes & {".json", ".jsonl", ".ndjson"}:
            return Json
        kind = surest_reader(sample)
        is_table = suffixes & {".csv", ".tsv"} or (self.text_column and kind is not Json)
        has_rows = kind is Columns and (is_table or is_workbook(file)) and _heads_texts(sample)
        if is_parquet(file) or has_rows or (is_table and (kind in _BY_THE_LINE or self.text_column)):
            return TableReader if Path(file).is_file() else kind
        is_text = kind in _BY_THE_LINE or (
            kind is Json and not _is_json_document(sample) and not _opens_an_object(sample)
        )
        return None if is_text else kind

    def _items(self, file: str) -> _Records:
        """They are numbered, since the whole of a list may stand on one line."""
        number = 0
        for _, value in unless_error(json_values(file, self.encoding)):
            for item in ({"text": text} for text in value) if is_strings(value) else [value]:
                for _, record in self._unwrapped([(Location(f"{file}, item", number + 1), item)]):
                    number += 1
                    yield Location(f"{file}, item", number), record

    def _unwrapped(self, values: Iterable[tuple[Location, Any]]) -> _Records:
        """An object that has a text is one record, whatever else it holds."""
        names = {self.text_column.casefold()} if self.text_column else set(TEXT_FIELDS)
        for location, value in values:
            texts = (
                (each for name, each in value.items() if name.casefold() in names) if isinstance(value, dict) else ()
            )
            if any(isinstance(text, str) for text in texts):
                yield location, value
            else:
                yield from unwrapped([(location, value)], Findings(), is_raw=True)

    def _with_text(self, records: _Records, *, is_table: bool = False) -> _Queries:
        """Each record with its text and its id under the names that `prepare` knows."""
        fields: dict[tuple[str, ...], Fields] = {}
        for location, record in records:
            if isinstance(record, DataError) or record == {"text": ""}:
                yield location, record if isinstance(record, DataError) else dict(record)
                continue
            try:
                text_field, id_field = (_field(name, record, location) for name in (self.text_column, self.id_column))
                query = dict(record)
                if text_field or not _is_query(record):
                    if (names := tuple(record)) not in fields:
                        fields[names] = Fields(text=text_field).complete([record], location, labelled=False)
                    own = fields[names]
                    query |= {"text": record.get(own.text), "words": None if own.text else record.get(own.words)}
            except DataError as error:
                if is_table:
                    raise
                yield location, error
                continue
            id = record[id_field] if id_field else record.get("id", id_of(record))
            yield location, query | {"id": None if id == "" else id}


def _holds_predictions(sample: FileSample) -> bool:
    """Whether `predict` wrote this file. A document has its own charset, so it is not read as lines."""
    if is_rich(sample.path):
        return is_predictions(sample.first_bytes.decode(errors="replace"))
    return is_predictions("\n".join(sample.lines))


def _may_be_a_workbook(sample: FileSample) -> bool:
    is_named = Path(sample.path.lower()).suffix.startswith(".xls")
    return is_named or (sample.first_bytes.startswith(b"PK") and b"xl/workbook" in read_bytes(sample.path))


def _is_query(record: Record) -> bool:
    """Whether `prepare` takes it as it is."""
    if "words" in record:
        return not isinstance(record["words"], str)
    return not isinstance(record.get("text", record.get("sentence", [])), list)


def _field(wanted: str | None, record: Record, location: Location) -> str | None:
    """The one that was asked for, in any case."""
    if wanted is None or wanted in record:
        return wanted
    for name in record:
        if name.casefold() == wanted.casefold():
            return str(name)
    raise DataError(location, f"no column or field {wanted!r}. {did_you_mean(wanted, record)}")


def _heads_texts(sample: FileSample) -> bool:
    """Short texts beside their classes look like words beside their tags, but their heading tells."""
    grid = Grid.open(sample.path, Findings(), encoding=sample.encoding)
    names = {cell.strip().casefold() for cell in grid.sample[grid.header_row(TEXT_FIELDS) or 0]}
    return bool(names.intersection(TEXT_FIELDS)) and names.isdisjoint(WORD_NAMES.difference(TEXT_FIELDS))


def _opens_an_object(sample: FileSample) -> bool:
    return starts_an_object(next(filter(str.strip, sample.lines), ""))


def _is_json_document(sample: FileSample) -> bool:
    """As against JSON Lines, in which a blank line is a record too, and a line may be plain text."""
    lines = [line.strip() for line in sample.lines if line.strip()] if Path(sample.path).is_file() else []
    if len(lines) == 1 and sample.path.endswith(".json"):
        return True
    return bool(lines) and (lines[0].endswith(("{", "[")) or bool(re.match(r"\[\s*[\[\]{]", lines[0])))


def _sentences(reader: DatasetReader, path: str) -> _Queries:
    """The model cuts a text itself, but keeps the words of a file that has one a line."""
    for number, sentence in enumerate(reader.read_raw(path), start=1):
        source = sentence.source
        query = {"text": source.text} if isinstance(reader, SpanReader) else {"words": sentence.words}
        yield sentence.location or Location(path, number), {**sentence.columns, **query, "id": source.id}
