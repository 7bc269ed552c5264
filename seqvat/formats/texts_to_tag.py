"""The input of `predict`, `select` and `annotate`: which reader takes each file, and one query for each record."""

import logging
import re
from collections.abc import Iterator, Mapping, Sized
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple

from seqvat.common.errors import DataError, flag_or_argument
from seqvat.common.schema import Lazy, configurable_arguments
from seqvat.data.sentence import Location
from seqvat.data.tokenizers import Tokenizer
from seqvat.formats.documents import refuse_if_unreadable
from seqvat.formats.earlier_output import REDACTION_RECORD, is_earlier_output
from seqvat.formats.file_sample import FileSample
from seqvat.formats.files import checked_encoding, documents, is_pipe, suffix_of
from seqvat.formats.findings import Findings, summarised
from seqvat.formats.queries import Queries, split_at_spaces
from seqvat.formats.readers.base import DatasetReader, FileReader, queries_of, surest_reader
from seqvat.formats.readers.columns.reader import Columns
from seqvat.formats.readers.columns.roles import WORD_NAMES
from seqvat.formats.readers.markup import Markup
from seqvat.formats.readers.paired_tags import PairedTags
from seqvat.formats.readers.raw_text import Documents, TextReader
from seqvat.formats.readers.records.fields import TEXT_FIELDS
from seqvat.formats.readers.records.json import Json, MixedLines, is_one_document
from seqvat.formats.readers.records.table import TableReader
from seqvat.formats.readers.standoff import Brat
from seqvat.formats.readers.tagged_words import TaggedWords
from seqvat.formats.tables import Grid
from seqvat.formats.workbooks import ZIP

logger = logging.getLogger(__name__)

OnError = Literal["stop", "skip"]
InputFormat = Literal["auto", "text", "jsonl", "table", "document"]

_READERS: dict[str, type[DatasetReader]] = {
    "text": TextReader,
    "jsonl": Json,
    "table": TableReader,
    "document": Documents,
}
_ERRORS_SHOWN = 10
_CHARACTERS_A_WORD = 6
_OF_LINES = (None, TextReader, Markup, PairedTags, TaggedWords)  # what looks like a label in a line may be its text
_LIST_OF_STRINGS = re.compile(r'\s*\[\s*"')  # with which a line of prose may start too


class InputRecord(NamedTuple):
    location: Location
    query: dict[str, Any] | DataError
    """What a predictor's `prepare` takes, or why the record cannot be read."""
    place: str | int
    """The number of its line or row, after the file's name if there are several files."""

    @property
    def id(self) -> Any:
        """Its own id, or failing that its place."""
        if isinstance(self.query, DataError) or self.query.get("id") is None:
            return self.place
        return self.query["id"]

    def rough_length(self) -> int:
        """Return about how many words the record has, without cutting it."""
        if isinstance(self.query, DataError):
            return 0
        words = 0
        for value in self.query.values():
            if isinstance(value, str):
                words += len(value) // _CHARACTERS_A_WORD
            elif isinstance(value, Sized):
                words += len(value)
        return words


class BadRecords:
    """Stops a job at a record that cannot be read, or with "skip" logs it and lets the job go on."""

    def __init__(self, on_error: OnError) -> None:
        self.stop_the_job = on_error != "skip"
        self._skipped = 0

    def meet(self, error: DataError) -> None:
        if self.stop_the_job:
            option = flag_or_argument("--on-error skip", 'on_error="skip"')
            raise DataError("", f"{str(error).rstrip('.')}. {option} goes on past such records.") from None
        self._skipped += 1
        if self._skipped <= _ERRORS_SHOWN:
            logger.warning("%s", error)

    def log_total(self) -> None:
        if self._skipped:
            logger.warning("Records skipped: %s.", f"{self._skipped:,}")


@dataclass(frozen=True, kw_only=True)
class TextsToTag:
    """Reads the records of a file, a folder or a glob, blank ones too. Most fields are readers' options."""

    format: InputFormat = "auto"
    text_column: str | None = None
    id_column: str | None = None
    sheet: str | None = None
    encoding: str | None = None
    pretokenized: bool = False
    extra_columns: Mapping[str, int | str] | None = None
    """Where a file with one word a line has the columns that the model needs."""

    def __post_init__(self) -> None:
        if self.encoding:
            checked_encoding(self.encoding)

    def read(self, path: str) -> Iterator[InputRecord]:
        """Stream the records. What spoils a whole file is raised, or among several files is one bad record."""
        whole = self._sample(path)
        with summarised() as findings:
            if self._is_one_data_set(whole) or [file for _, file in documents(path)] == [path]:
                for location, query in self._queries(whole, self._reader_for(whole), findings):
                    yield InputRecord(location, query, location.line)
                return
            for name, file in documents(path):
                try:
                    yield from self._read_among_others(self._sample(file), name, findings)
                except DataError as error:
                    yield InputRecord(Location(file, 1), error, name)

    def _read_among_others(self, file: FileSample, name: str, findings: Findings) -> Iterator[InputRecord]:
        """Yield the records of the file called `name` in a folder or a glob. There a file of text is one document."""
        if name.endswith(".ann"):  # brat's labels, beside their texts
            return
        subfolders = Path(file.path).parents[: name.count("/")]
        if any((folder / REDACTION_RECORD).exists() for folder in subfolders):
            findings.add("passed over", file.path, "it is a redacted copy; name its folder alone to tag it")
            return
        if not name.endswith(".txt") and is_earlier_output(file):
            findings.add("passed over", file.path, "it holds earlier predictions; name it alone to tag it")
            return
        kind = self._reader_for(file, is_among_others=True)
        for location, query in self._queries(file, kind, findings):
            if kind is Documents and not isinstance(query, DataError):
                query["id"] = name
            yield InputRecord(location, query, f"{name}:{location.line}")

    def _queries(self, file: FileSample, kind: type[DatasetReader], findings: Findings) -> Queries:
        options: dict[str, Any] = {
            "encoding": self.encoding,
            "sheet": self.sheet,
            "text_field": self.text_column,
            "id_field": self.id_column,
        }
        accepted = {name: value for name, value in options.items() if name in configurable_arguments(kind)}
        if kind is Columns:
            accepted["extra_columns"] = self.extra_columns
        reader = Lazy(kind, accepted).build(tokenizer=Tokenizer("whitespace"))
        if isinstance(reader, FileReader):
            queries = reader.read_queries(file, findings)
        else:
            queries = queries_of(reader.read_raw(file.path), file.path)
        for location, query in queries:
            if self.pretokenized and not isinstance(query, DataError):
                query = split_at_spaces(query)
            yield location, query

    def _reader_for(self, file: FileSample, *, is_among_others: bool = False) -> type[DatasetReader]:
        """Return the reader that the options, the suffix or the content call for, in that order."""
        if not file.document_kind and not _may_be_a_workbook(file):
            refuse_if_unreadable(file.first_bytes, file.path)
        if self.format != "auto":
            return _READERS[self.format]
        if is_pipe(file.path):  # it can be read only once, so it cannot be recognised
            return TableReader if self.text_column else self._reader_of_lines
        suffix = suffix_of(file.path)
        is_txt_document = is_among_others and suffix == ".txt" and not self.text_column
        if file.document_kind or is_txt_document:
            return Documents
        if suffix in (".json", ".jsonl", ".ndjson"):
            return Json if is_one_document(file) else self._reader_of_lines
        if file.is_parquet:
            return TableReader
        kind = surest_reader(file)
        if self._is_table(file, kind):
            return TableReader
        if kind is Json and not _LIST_OF_STRINGS.match(file.lines[0]):
            return Json if is_one_document(file) else self._reader_of_lines
        if kind is None or kind in (*_OF_LINES, Json):
            return Documents if is_among_others else self._reader_of_lines
        return kind

    def _is_table(self, file: FileSample, recognised: type[DatasetReader] | None) -> bool:
        """Return whether a file is a table of texts, though another reader may have recognised it."""
        if not Path(file.path).is_file():
            return False
        is_named_a_table = suffix_of(file.path) in (".csv", ".tsv")
        if self.text_column:
            return is_named_a_table or recognised is not Json
        if recognised is Columns and (is_named_a_table or file.is_workbook):
            return _has_a_heading_for_texts(file)
        return is_named_a_table and recognised in _OF_LINES

    @property
    def _reader_of_lines(self) -> type[DatasetReader]:
        return Json if self.text_column or self.id_column else MixedLines

    def _is_one_data_set(self, whole: FileSample) -> bool:
        """Return whether a folder is read as one, as a Rasa project or a saved data set is, and not file by file."""
        if self.format != "auto" or is_pipe(whole.path) or Path(whole.path).is_file():
            return False
        are_all_texts = whole.files and all(id.endswith(".txt") for id, _ in whole.files)
        return not are_all_texts and surest_reader(whole) not in (None, Documents, Brat)

    def _sample(self, path: str) -> FileSample:
        return FileSample(path, is_raw=True, encoding=self.encoding)


def _may_be_a_workbook(file: FileSample) -> bool:
    is_named = Path(file.path.lower()).suffix.startswith(".xls")
    return is_named or (file.first_bytes.startswith(ZIP) and b"xl/workbook" in file.content())


def _has_a_heading_for_texts(file: FileSample) -> bool:
    """Return whether the header names texts and not words. Short texts beside classes look like words beside tags."""
    grid = Grid.open(file, Findings())
    names = {cell.strip().casefold() for cell in grid.sample[grid.header_row(TEXT_FIELDS) or 0]}
    return bool(names.intersection(TEXT_FIELDS)) and names.isdisjoint(WORD_NAMES.difference(TEXT_FIELDS))
