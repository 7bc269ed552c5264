"""Copies of files with their text changed: a table as a table, JSON as JSON, and a document as plain text."""

import csv
import io
import json
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, BinaryIO

from seqvat.formats.documents import Unread, is_rich, read_document
from seqvat.formats.files import as_text, read_bytes, suffix_of, unless_error, unpacked_name
from seqvat.formats.findings import Findings
from seqvat.formats.json_yaml import json_values
from seqvat.formats.readers.records.fields import TEXT_FIELDS
from seqvat.formats.tables import Grid, as_cell, is_parquet, parquet_file
from seqvat.formats.workbooks import sheet_names
from seqvat.formats.writers import json_line

Change = Callable[[Sequence[Sequence[str]]], list[list[str]]]
"""Takes some documents, each as its parts, such as the cells of a row."""

_ROWS_AT_ONCE = 500
_DELIMITERS = {".csv": ",", ".tsv": "\t"}
_HEADING_WORDS = {
    *TEXT_FIELDS,
    *"id no number name first last full surname email mail phone address street city country date birth of".split(),
    *"customer client patient user account company amount balance status type subject note notes comment".split(),
}
_FORMULA = re.compile(r"\s*+(?:[=@]|[-+](?![\d.,]*$))")


@dataclass
class Copier:
    """Every cell and every value is changed, but for the columns or fields that are `kept`."""

    change: Change
    kept: Collection[str] = ()
    encoding: str | None = None
    kept_so_far: set[str] = field(default_factory=set)

    def name_of_copy(self, name: str, path: str) -> str:
        name = unpacked_name(name)
        return name + ".txt" if is_rich(path) else name

    def copy(self, path: str, stream: BinaryIO) -> Sequence[Unread]:
        """Returns the parts that could not be read, and are left out."""
        suffix = "" if is_rich(path) else suffix_of(path)
        if is_parquet(path):
            self._parquet(path, stream)
        elif suffix in (".xlsx", ".xlsm"):
            self._workbook(path, stream)
        elif suffix in _DELIMITERS:
            self._delimited(path, stream)
        elif suffix in (".json", ".jsonl", ".ndjson"):
            self._json(path, stream, is_lines=suffix != ".json")
        else:
            text, _, unread = read_document(path, encoding=self.encoding)
            stream.write(self.change([[text]])[0][0].encode(errors="replace"))
            return unread
        return ()

    def _rows(self, grid: Grid) -> Iterator[list[str]]:
        """A first row may as well be a person's, so only those of its cells stay that are plainly headings."""
        place = grid.header_row(TEXT_FIELDS)
        names = [] if place is None else [cell.strip() for cell in grid.sample[place]]
        kept = {column for column, name in enumerate(names) if self._keeps(name)}
        headings = {
            column for column, name in enumerate(names) if {*re.split(r"[-_ ]", name.lower())} <= _HEADING_WORDS
        }
        rows = enumerate(row for _, row in unless_error(grid.rows))
        while chunk := list(islice(rows, _ROWS_AT_ONCE)):
            cells = [
                [
                    "" if column in kept or (number == place and column in headings) else cell
                    for column, cell in enumerate(row)
                ]
                for number, row in chunk
            ]
            for (_, row), changed in zip(chunk, self.change(cells), strict=True):
                yield [new or old for old, new in zip(row, changed, strict=True)]

    def _keeps(self, name: str) -> bool:
        self.kept_so_far |= {name}.intersection(self.kept)
        return name in self.kept

    def _delimited(self, path: str, stream: BinaryIO) -> None:
        grid = Grid.open(path, Findings(), encoding=self.encoding, headings=TEXT_FIELDS)
        text = io.TextIOWrapper(stream, "utf-8-sig", "replace", newline="")  # Excel needs the mark to read UTF-8
        is_one_column = all(len(row) < 2 for row in grid.sample)
        delimiter = _DELIMITERS[suffix_of(path)] if is_one_column else grid.delimiter
        rows = ([f"'{cell}" if _FORMULA.match(cell) else cell for cell in row] for row in self._rows(grid))
        try:
            csv.writer(text, delimiter=delimiter).writerows(rows)
        finally:
            text.detach()

    def _workbook(self, path: str, stream: BinaryIO) -> None:
        """A new one, with the values of the visible sheets and nothing else: no comment, formula or sheet's name."""
        from openpyxl import Workbook
        from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

        book, names = Workbook(), sheet_names(path)
        book.remove(book.active)
        for name in names:
            sheet = book.create_sheet(f"Sheet{len(book.worksheets) + 1}")
            for number, row in enumerate(self._rows(Grid.open(path, Findings(), sheet=name)), start=1):
                for column, cell in enumerate(row, start=1):
                    if cell:
                        sheet.cell(number, column, ILLEGAL_CHARACTERS_RE.sub("", cell)).data_type = "s"
        if not names:
            book.create_sheet()
        book.save(stream)

    def _parquet(self, path: str, stream: BinaryIO) -> None:
        """A column that is not kept becomes text, since a number may be masked too."""
        import pyarrow as pa
        from pyarrow import parquet

        with parquet_file(path) as source:
            schema = pa.schema(
                [each if self._keeps(each.name) else (each.name, pa.string()) for each in source.schema_arrow]
            )
            with parquet.ParquetWriter(stream, schema) as target:
                for batch in source.iter_batches():
                    rows = list(self._changed_values(iter(batch.to_pylist())))
                    columns = [
                        old
                        if name in self.kept
                        else [None if row[name] is None else as_cell(row[name]) for row in rows]
                        for name, old in zip(schema.names, batch.columns, strict=True)
                    ]
                    target.write_batch(pa.record_batch(columns, schema=schema))

    def _json(self, path: str, stream: BinaryIO, *, is_lines: bool) -> None:
        """Each line, or each item of a list, is a document. Keys stay."""
        whole = None
        if not is_lines:
            with suppress(ValueError, RecursionError):  # then it is JSON Lines, or `json_values` names the line
                whole = json.loads(as_text(read_bytes(path), path, self.encoding))
        changed: Iterable[Any] = (
            [list(self._changed_values(iter(whole)))]
            if isinstance(whole, list)
            else self._changed_values(value for _, value in unless_error(json_values(path, self.encoding)))
        )
        stream.writelines(json_line(each).encode(errors="backslashreplace") for each in changed)

    def _changed_values(self, values: Iterator[Any]) -> Iterator[Any]:
        while chunk := list(islice(values, _ROWS_AT_ONCE)):
            leaves: list[list[str]] = [[] for _ in chunk]
            for value, own in zip(chunk, leaves, strict=True):
                self._walk(value, own.append)
            for value, texts in zip(chunk, map(iter, self.change(leaves)), strict=True):
                yield self._walk(value, lambda _, texts=texts: next(texts))  # type: ignore[misc]

    def _walk(self, value: Any, change: Callable[[str], Any]) -> Any:
        if isinstance(value, dict):
            return {key: each if self._keeps(key) else self._walk(each, change) for key, each in value.items()}
        if isinstance(value, list | tuple):
            return [self._walk(each, change) for each in value]
        if value is None or isinstance(value, bool):
            return value
        return value if (changed := change(text := as_cell(value))) == text else changed
