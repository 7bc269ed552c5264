"""Copies of files with their text changed: a table as a table, JSON as JSON, and a document as plain text."""

import csv
import io
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from seqvat.formats.documents import is_rich, read_document
from seqvat.formats.files import read_bytes, unless_error
from seqvat.formats.findings import Findings
from seqvat.formats.json_yaml import json_values
from seqvat.formats.readers.records.fields import TEXT_FIELDS
from seqvat.formats.tables import Grid, is_parquet
from seqvat.formats.workbooks import sheet_names
from seqvat.formats.writers import json_line

Change = Callable[[Sequence[Sequence[str]]], list[list[str]]]
"""Takes some documents, each as its parts, such as the cells of a row."""

_ROWS_AT_ONCE = 500
_DELIMITERS = {".csv": ",", ".tsv": "\t"}
_FORMULA = re.compile(r"\s*+(?:[=@]|[-+](?![\d.,]*$))")


class Copier(NamedTuple):
    """Every cell and every value is changed, but for the columns or fields that are `kept`."""

    change: Change
    kept: Collection[str] = ()
    encoding: str | None = None

    def name_of_copy(self, name: str, path: str) -> str:
        name = name.removesuffix(".gz")
        return name + ".txt" if is_rich(path) else name

    def copy(self, path: str, stream: BinaryIO) -> Sequence[str]:
        """Returns the parts that could not be read, and are left out."""
        suffix = "" if is_rich(path) else Path(path.lower().removesuffix(".gz")).suffix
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
        """Only a header that is surely one stays as it is: a first row may as well be a person's."""
        place = grid.header_row(TEXT_FIELDS)
        names = [] if place is None else [cell.strip() for cell in grid.sample[place]]
        is_header = grid.has_names or any(
            name.casefold() in (*TEXT_FIELDS, "id") or name in self.kept for name in names
        )
        kept = {column for column, name in enumerate(names) if name in self.kept}
        rows = enumerate(row for _, row in unless_error(grid.rows))
        while chunk := list(islice(rows, _ROWS_AT_ONCE)):
            changed = self.change(
                [
                    [
                        "" if column in kept or (is_header and number == place) else cell
                        for column, cell in enumerate(row)
                    ]
                    for number, row in chunk
                ]
            )
            for (_, row), cells in zip(chunk, changed, strict=True):
                yield [new or old for old, new in zip(row, cells, strict=True)]

    def _delimited(self, path: str, stream: BinaryIO) -> None:
        grid = Grid.open(path, Findings(), encoding=self.encoding, headings=TEXT_FIELDS)
        text = io.TextIOWrapper(stream, "utf-8-sig", "replace", newline="")  # Excel needs the mark to read UTF-8
        is_one_column = all(len(row) < 2 for row in grid.sample)
        delimiter = _DELIMITERS[Path(path.lower().removesuffix(".gz")).suffix] if is_one_column else grid.delimiter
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

        rows = self._rows(Grid.open(path, Findings()))
        next(rows)
        with parquet.ParquetFile(path) as source:
            schema = pa.schema(
                [each if each.name in self.kept else (each.name, pa.string()) for each in source.schema_arrow]
            )
            with parquet.ParquetWriter(stream, schema) as target:
                for batch in source.iter_batches():
                    changed = zip(*islice(rows, len(batch)), strict=True)
                    columns = [
                        old if name in self.kept else pa.array(new, pa.string(), old.is_null().to_numpy(False))
                        for name, old, new in zip(schema.names, batch.columns, changed, strict=True)
                    ]
                    target.write_batch(pa.record_batch(columns, schema=schema))

    def _json(self, path: str, stream: BinaryIO, *, is_lines: bool) -> None:
        """Each line, or each item of a list, is a document. Keys stay."""
        values: Iterable[Any] = (value for _, value in unless_error(json_values(path, self.encoding)))
        is_list = not is_lines and read_bytes(path).lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"[")
        changed = self._changed_values(iter(values))
        stream.writelines(
            json_line(each).encode(errors="backslashreplace") for each in ([list(changed)] if is_list else changed)
        )

    def _changed_values(self, values: Iterator[Any]) -> Iterator[Any]:
        while chunk := list(islice(values, _ROWS_AT_ONCE)):
            leaves: list[list[str]] = [[] for _ in chunk]
            for value, own in zip(chunk, leaves, strict=True):
                self._walk(value, own.append)
            for value, texts in zip(chunk, map(iter, self.change(leaves)), strict=True):
                yield self._walk(value, lambda _, texts=texts: next(texts))  # type: ignore[misc]

    def _walk(self, value: Any, change: Callable[[str], Any]) -> Any:
        if isinstance(value, dict):
            return {key: each if key in self.kept else self._walk(each, change) for key, each in value.items()}
        if isinstance(value, list):
            return [self._walk(each, change) for each in value]
        if value is None or isinstance(value, bool):
            return value
        return value if (changed := change(str(value))) == str(value) else changed
