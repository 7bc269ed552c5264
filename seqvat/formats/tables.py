"""The cells of a CSV, TSV, Excel or Parquet file as text, and how the lines of any file are cut into cells."""

import csv
import json
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import chain, islice, repeat
from typing import Any, Literal

from seqvat.common.errors import DataError, needs_extra, shorten
from seqvat.data.sentence import Location
from seqvat.formats.file_sample import FileSample
from seqvat.formats.files import MAX_LINE_LENGTH, lines_or_errors
from seqvat.formats.findings import Findings
from seqvat.formats.workbooks import sheet_rows

SAMPLE_LINES = 20_000
SAMPLE_ROWS = 200
Delimiter = Literal["tab", "space", "comma", "semicolon"]
CHARACTERS: dict[Delimiter, str] = {"tab": "\t", "comma": ",", "semicolon": ";", "space": " "}

_QUOTED = re.compile(r'"(?:[^"]|"")*+"')
_DOCUMENT_START = re.compile(r'(?<![^\s,;"])-DOCSTART-(?![^\s,;"])')
_METADATA = re.compile(
    r"#\s*[\w.-]+( \w+)? ?= |#\s*(intent: |(intent|id|text)=)|# (id|newdoc|newpar|sent_id)\b|#(begin|end) document"
)


GridRow = tuple[Location, list[str] | DataError]


@dataclass(frozen=True)
class Dialect:
    """How the lines of a file are cut into cells."""

    delimiter: Delimiter
    is_quoted: bool = False
    named_cells: int = 0
    """How many cells the header names. These may be empty, as a column of notes mostly is."""
    is_spaced: bool = False
    """Whether a table has a space after each delimiter, which is no part of the cell."""

    def split(self, line: str) -> list[str]:
        """Cut a line into cells, without the empty ones at its end. Only spaces are trimmed, not no-break spaces."""
        if line.isspace():
            return []
        if self.delimiter == "space" and not self.is_quoted:
            return re.findall(r"[^ \t]+", line)
        character = CHARACTERS[self.delimiter]
        cells = line.split(character)
        if self.is_quoted and '"' in line:
            try:
                cells = next(csv.reader([line], delimiter=character, skipinitialspace=True, strict=True))
            except csv.Error:  # a bare quotation mark is the word itself
                cells = line.split(character)
        cells = [cell.strip(" \t") for cell in cells]
        while len(cells) > self.named_cells and not cells[-1]:
            cells.pop()
        return cells if any(cells) else []

    def rows(self, lines: Iterable[str]) -> Any:
        """Return a `csv.reader` of the lines. Unlike `split`, it lets a quoted cell run over several lines."""
        csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_LENGTH))
        quoting: Any = csv.QUOTE_MINIMAL if self.is_quoted else csv.QUOTE_NONE
        ended = (line + "\n" for line in lines)
        delimiter = CHARACTERS[self.delimiter]
        return csv.reader(ended, delimiter=delimiter, quoting=quoting, skipinitialspace=self.is_spaced, strict=True)

    def sample_rows(self, lines: Iterable[str]) -> list[list[str]]:
        rows: list[list[str]] = []
        with suppress(csv.Error):  # the sample may end inside a quoted cell
            rows.extend(islice(self.rows(lines), SAMPLE_ROWS))
        return rows


def guess_table_dialect(lines: Sequence[str], delimiter: Delimiter | None = None) -> Dialect:
    """Return the dialect that gives the most rows of a table the same width, of two cells or more if any does."""
    names: Sequence[Delimiter] = [delimiter] if delimiter else ("comma", "tab", "semicolon")
    dialects = [Dialect(name, _follows_quoting_rules(lines, name)) for name in names]
    dialects = [replace(dialect, is_spaced=_is_spaced(lines, dialect)) for dialect in dialects]
    return max(dialects, key=lambda dialect: _regularity(dialect.sample_rows(lines), is_table=True))


def guess_column_dialect(lines: Sequence[str], delimiter: Delimiter | None = None) -> Dialect:
    """Return the same for a file with one word a line. There a tab in most lines settles it."""
    lines = [line for line in lines if line.strip(" \t") and not is_boundary(line)]
    if delimiter is None and 2 * sum("\t" in line.strip(" \t") for line in lines) > len(lines):
        delimiter = "tab"
    names = [delimiter] if delimiter else list(CHARACTERS)
    dialects = [Dialect(name, _is_quoted(lines, name)) for name in names]
    return max(dialects, key=lambda dialect: _regularity(map(dialect.split, lines), is_table=False))


def _regularity(rows: Iterable[list[str]], *, is_table: bool) -> tuple[bool, int]:
    """Return whether the usual row has several cells, and how many rows are as wide as it."""
    width, count = usual_width([row for row in rows if not is_blank(row)], is_table=is_table)
    return width > 1, count


def usual_width(rows: Sequence[Sequence[str]], *, is_table: bool = False) -> tuple[int, int]:
    """Return the commonest number of cells, and how many rows have it. Only a table may have a single column.

    Of two that are as common, a table takes the wider, and a file with one word a line the narrower.
    """
    counts = Counter(len(row) for row in rows if is_table or len(row) > 1)
    if not counts:
        return 0, 0
    width = max(sorted(counts, reverse=is_table), key=counts.__getitem__)
    return width, counts[width]


def is_boundary(line: str) -> bool:
    """Return whether a line is a document marker or metadata, which ends a sentence as a blank line does."""
    return bool(("-DOCSTART-" in line and _DOCUMENT_START.search(line)) or _METADATA.match(line))


def _is_quoted(lines: Sequence[str], delimiter: Delimiter) -> bool:
    """Return whether cells are quoted. CoNLL files hold bare quotation marks, and a spreadsheet quotes those."""
    if delimiter == "space":  # R's write.table quotes every word
        return all(_QUOTED.fullmatch(line.split(" ")[-1]) for line in lines)
    if delimiter != "tab":
        return True
    cells = [cell for line in lines if '"' in line for cell in line.split("\t") if '"' in cell]
    needed_quotes = len(cells) >= len(lines) or any(set(cell[1:-1]) & set('",') for cell in cells)
    return needed_quotes and all(_QUOTED.fullmatch(cell) for cell in cells)


def _is_spaced(lines: Sequence[str], dialect: Dialect) -> bool:
    """Return whether a space follows the first delimiter of every row."""
    second_cells = [row[1] for row in dialect.sample_rows(lines) if len(row) > 1 and row[1]]
    return bool(second_cells) and all(cell.startswith(" ") for cell in second_cells)


def _follows_quoting_rules(lines: Sequence[str], delimiter: Delimiter) -> bool:
    """Return whether quotation marks enclose cells, as a spreadsheet writes them, and are not bare text of a script's.

    A bare mark either breaks CSV's rules, or seems to open a cell that swallows the rows below it.
    """
    reader = Dialect(delimiter, is_quoted=True).rows(lines)
    rows: list[list[str]] = []
    try:
        rows.extend(filter(None, reader))
    except csv.Error:
        sample_ends_in_a_cell = reader.line_num == len(lines) == SAMPLE_LINES
        if delimiter == "tab" and not sample_ends_in_a_cell:
            return False
    else:
        if delimiter != "tab":  # commas in a cell are common, and tabs are not
            return True
    split_lines = [line.split(CHARACTERS[delimiter]) for line in lines if line]
    each_line_looks_like_a_row = len({len(row) for row in split_lines}) == 1 and len(split_lines[0]) > 1
    if len(rows) == len(split_lines) or not each_line_looks_like_a_row:
        return True
    # The swallowed lines are rows, unless that would put text into a column of numbers.
    holds_numbers = [all(cell.isdecimal() for cell in column) for column in zip(*rows[1:], strict=False)]
    for row in split_lines[1:]:
        if any(is_numeric and not cell.isdecimal() for is_numeric, cell in zip(holds_numbers, row, strict=False)):
            return True
    return False


@dataclass(frozen=True)
class Grid:
    """The rows of a table, which can be read once, and a `sample` of the first."""

    sample: list[list[str]]
    rows: Iterator[GridRow]
    delimiter: str = "\t"
    is_spaced: bool = False
    has_names: bool = False
    """Whether the format itself says that the first row is a header."""

    @classmethod
    def open(
        cls, file: FileSample, findings: Findings, *, sheet: str | None = None, headings: Collection[str] = ()
    ) -> "Grid":
        """Open a table of any kind. Below one of the `headings` alone there is one column, whatever commas it holds."""
        if file.is_workbook:
            rows = sheet_rows(file.content(), file.path, findings, sheet)
            return cls.of_rows((Location(file.path, number), cells) for number, cells in rows)
        if sheet is not None:
            raise DataError(file.path, "`sheet` is set, but this is not a workbook")
        if file.is_parquet:
            return replace(cls.of_rows(_parquet_cells(file.path)), has_names=True)
        return cls.of_lines(lines_or_errors(file.path, encoding=file.encoding), file.name, headings)

    @classmethod
    def of_lines(
        cls, lines: Iterator[tuple[int, str | DataError]], name: str = "", headings: Collection[str] = ()
    ) -> "Grid":
        first = list(islice(lines, SAMPLE_LINES))
        sample = [line if isinstance(line, str) else "" for _, line in first]
        is_one_column = next(filter(str.strip, sample), "").strip(' "').casefold() in headings
        dialect = guess_table_dialect(sample, "tab" if is_one_column else None)
        rows = _parse(chain(first, lines), dialect, name)
        return cls(dialect.sample_rows(sample), rows, CHARACTERS[dialect.delimiter], dialect.is_spaced)

    @classmethod
    def of_rows(cls, rows: Iterator[tuple[Location, list[str]]]) -> "Grid":
        first = list(islice(rows, SAMPLE_ROWS))
        width = max((len(cells) for _, cells in first), default=0)
        sample = [cells + [""] * (width - len(cells)) for _, cells in first]
        return cls(sample, ((location, cells or [""]) for location, cells in chain(first, rows)))

    def header_row(self, headings: Collection[str] = (), *, is_sure: bool = False) -> int | None:
        """Return the index of the header, or None if there are no rows.

        That is the first row with one of the `headings`, or else the first full row. Unless the headings are sure to
        be there, no row below the first full one is looked at.
        """
        full = 0 if self.has_names else self.first_full_row()
        if full is None:
            return None
        candidates = self.sample if is_sure else self.sample[: full + 1]
        for number, row in enumerate(candidates):
            if any(cell.strip().casefold() in headings for cell in row):
                return number
        return full

    def first_full_row(self) -> int | None:
        """Return the index of the header, or without one of the first record. What stands above it is a title."""
        width, _ = usual_width([row for row in self.sample if not is_blank(row)], is_table=True)
        if not width:
            return None
        first, *below = self.sample
        if len(first) == 2 and not first[0] and below and all(row[0].isdecimal() for row in below if row):
            return 0  # pandas gives its row numbers no heading
        filled_cells = [sum(map(bool, row)) for row in self.sample]
        enough = min(2, max(filled_cells))
        for number, row in enumerate(self.sample):
            if len(row) == width and filled_cells[number] >= enough:
                return number
        return 0

    def named_rows(
        self, names: Sequence[str], titles: int, findings: Findings, *, has_header: bool
    ) -> Iterator[tuple[Location, dict[str, str] | DataError]]:
        """Yield each row's cells by name, from below the `titles` and any header.

        An empty line is a row only in a table of one column.
        """
        for number, (location, row) in enumerate(self.rows):
            if isinstance(row, DataError):
                yield location, row
            elif number < titles:
                if not (is_blank(row) or row[0].startswith("sep=")):
                    findings.add("taken for a title or comment", location, repr(shorten(row[0])))
            elif number == titles and has_header:
                continue
            elif any(row[len(names) :]):
                yield location, DataError(location, f"this row has {len(row)} cells, and the header {len(names)}")
            elif len(names) == 1 or not _is_empty_line(row):
                yield location, dict(zip(names, chain(row, repeat("")), strict=False))


def is_filler(row: Mapping[str, Any]) -> bool:
    """Return whether a row is blank, or is the header again, as where files were joined."""
    cells = {name: str(cell).strip() for name, cell in row.items() if name}
    return not any(cells.values()) or all(name == cell for name, cell in cells.items())


def _is_empty_line(row: Sequence[str]) -> bool:
    return not row or (len(row) == 1 and row[0].isspace())


def is_blank(row: Sequence[str]) -> bool:
    return not "".join(row).strip()


def parquet_rows(file: Any, path: str) -> Iterator[tuple[Location, tuple[Any, ...]]]:
    """Stream the values of each row of an open Parquet file, in the order of its columns."""
    batches = ([column.to_pylist() for column in batch] for batch in file.iter_batches(1_000))
    rows = (row for columns in batches for row in zip(*columns, strict=True))
    for number, row in enumerate(rows, start=1):
        yield Location(f"{path}, row", number), row


def _parquet_cells(path: str) -> Iterator[tuple[Location, list[str]]]:
    with parquet_file(path) as file:
        yield Location(path, 0), file.schema_arrow.names
        for location, row in parquet_rows(file, path):
            yield location, list(map(as_cell, row))


@contextmanager
def parquet_file(path: str) -> Iterator[Any]:
    """Open a Parquet file. Any error in reading it becomes one message."""
    with needs_extra("tables"):
        from pyarrow import ArrowException, parquet

    try:
        with parquet.ParquetFile(path) as file:
            yield file
    except (ArrowException, OSError) as error:
        raise DataError(path, f"cannot read this Parquet file: {str(error).partition(chr(10))[0]}") from None


def as_cell(value: Any) -> str:
    """Return a value as a CSV file would hold it. A list or an object becomes JSON."""
    if value is None:
        return ""
    if isinstance(value, list | dict):
        return json.dumps(value, default=str, ensure_ascii=False)
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return str(value)


def _parse(lines: Iterable[tuple[int, str | DataError]], dialect: Dialect, name: str) -> Iterator[GridRow]:
    """Yield each row with its first line. A row that holds a bad line gives that line's error."""
    errors: list[DataError] = []

    def texts() -> Iterator[str]:
        for _, line in lines:
            if isinstance(line, DataError):
                errors.append(line)
            yield line if isinstance(line, str) else ""

    rows = dialect.rows(texts())
    while True:
        location = Location(name, rows.line_num + 1)
        try:
            row = next(rows, None)
        except csv.Error as error:
            last = f" (the row runs to line {rows.line_num})" if rows.line_num > location.line else ""
            row = DataError(location, f"not valid CSV: {error}{last}")
        if row is None:
            return
        yield location, errors[0] if errors else row
        errors.clear()
