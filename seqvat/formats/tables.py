"""The cells of a CSV, TSV, Excel or Parquet file as text, and how the lines of any file are cut into cells."""

import csv
import json
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path
from typing import Any, Literal

from seqvat.common.errors import DataError, shorten
from seqvat.data.sentence import Location
from seqvat.formats.files import MAX_LINE_LENGTH, display_name, lines_or_errors, open_bytes
from seqvat.formats.findings import Findings
from seqvat.formats.workbooks import is_workbook, sheet_rows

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
    delimiter: Delimiter
    is_quoted: bool = False
    named_cells: int = 0
    """How many cells the header names. These may be empty, as a column of notes mostly is."""
    is_spaced: bool = False
    """Whether a table has a space after each delimiter, which is no part of the cell."""

    def split(self, line: str) -> list[str]:
        """Cells without the empty ones at the end. Only spaces are trimmed: a no-break space is a letter."""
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
        """A `csv.reader`, for tables: unlike `split`, it lets a quoted cell run over several lines."""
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


def guess_dialect(lines: Sequence[str], delimiter: Delimiter | None = None, *, is_table: bool = False) -> Dialect:
    """The delimiter that gives the most rows one width. With one word a line, a tab in most lines settles it."""
    if is_table:
        names: Sequence[Delimiter] = [delimiter] if delimiter else ("comma", "tab", "semicolon")
        dialects = [Dialect(name, _follows_quoting_rules(lines, name)) for name in names]
        dialects = [replace(dialect, is_spaced=_is_spaced(lines, dialect)) for dialect in dialects]
    else:
        lines = [line for line in lines if line.strip(" \t") and not is_boundary(line)]
        if delimiter is None and 2 * sum("\t" in line.strip(" \t") for line in lines) > len(lines):
            delimiter = "tab"
        dialects = [Dialect(name, _is_quoted(lines, name)) for name in ([delimiter] if delimiter else CHARACTERS)]

    def merit(dialect: Dialect) -> tuple[bool, int]:
        rows = dialect.sample_rows(lines) if is_table else map(dialect.split, lines)
        width, count = usual_width([row for row in rows if "".join(row).strip()], is_table=is_table)
        return width > 1, count

    return max(dialects, key=merit)


def usual_width(rows: Sequence[Sequence[str]], *, is_table: bool = False) -> tuple[int, int]:
    """The commonest number of cells, and how many rows have it. Only a table may have a single column."""
    widths = Counter(len(row) for row in rows if is_table or len(row) > 1)
    return max(widths.items(), key=lambda item: (item[1], item[0] if is_table else -item[0]), default=(0, 0))


def is_boundary(line: str) -> bool:
    """A document marker or a line of metadata, which ends a sentence as a blank line does."""
    return bool(("-DOCSTART-" in line and _DOCUMENT_START.search(line)) or _METADATA.match(line))


def _is_quoted(lines: Sequence[str], delimiter: Delimiter) -> bool:
    """CoNLL files hold bare quotation marks; a spreadsheet quotes every cell that holds one."""
    if delimiter == "space":  # R's write.table quotes every word
        return all(_QUOTED.fullmatch(line.split(" ")[-1]) for line in lines)
    if delimiter != "tab":
        return True
    cells = [cell for line in lines if '"' in line for cell in line.split("\t") if '"' in cell]
    needed_quotes = len(cells) >= len(lines) or any(set(cell[1:-1]) & set('",') for cell in cells)
    return needed_quotes and all(_QUOTED.fullmatch(cell) for cell in cells)


def _is_spaced(lines: Sequence[str], dialect: Dialect) -> bool:
    second_cells = [row[1] for row in dialect.sample_rows(lines) if len(row) > 1 and row[1]]
    return bool(second_cells) and all(cell.startswith(" ") for cell in second_cells)


def _follows_quoting_rules(lines: Sequence[str], delimiter: Delimiter) -> bool:
    """A spreadsheet quotes cells by CSV's rules. A script leaves quotation marks bare, which breaks or bends them."""
    reader, rows = Dialect(delimiter, is_quoted=True).rows(lines), list[list[str]]()
    try:
        rows.extend(filter(None, reader))
    except csv.Error:
        if delimiter == "tab" and not reader.line_num == len(lines) == SAMPLE_LINES:  # the sample may end in a cell
            return False
    else:
        if delimiter != "tab":  # commas in a cell are common, and tabs are not
            return True
    split = [line.split(CHARACTERS[delimiter]) for line in lines if line]
    if len(rows) == len(split) or len({len(row) for row in split}) > 1 or len(split[0]) < 2:
        return True
    # A quoted cell has swallowed lines that each look like a row. They are rows, unless they break a column of numbers.
    numbered = [all(cell.isdecimal() for cell in column) for column in zip(*rows[1:], strict=False)]
    return any(
        is_number and not cell.isdecimal() for row in split[1:] for is_number, cell in zip(numbered, row, strict=False)
    )


@dataclass(frozen=True)
class Grid:
    """Rows that can be read once, and a `sample` of the first."""

    sample: list[list[str]]
    rows: Iterator[GridRow]
    delimiter: str = "\t"
    is_spaced: bool = False
    has_names: bool = False
    """Whether the format itself says that the first row is a header."""

    @classmethod
    def open(
        cls,
        path: str,
        findings: Findings,
        *,
        encoding: str | None = None,
        sheet: str | None = None,
        headings: Collection[str] = (),
    ) -> "Grid":
        """Below one of the `headings` alone there is one column, whatever commas its cells hold."""
        if is_workbook(path):
            return cls.of_rows((Location(path, number), cells) for number, cells in sheet_rows(path, findings, sheet))
        if sheet is not None:
            raise DataError(path, "`sheet` is set, but this is not a workbook")
        if is_parquet(path):
            return replace(cls.of_rows(_parquet_rows(path)), has_names=True)
        return cls.of_lines(lines_or_errors(path, encoding=encoding), display_name(path), headings)

    @classmethod
    def of_lines(
        cls, lines: Iterator[tuple[int, str | DataError]], name: str = "", headings: Collection[str] = ()
    ) -> "Grid":
        first = list(islice(lines, SAMPLE_LINES))
        sample = [line if isinstance(line, str) else "" for _, line in first]
        is_one_column = next(filter(str.strip, sample), "").strip(' "').casefold() in headings
        dialect = guess_dialect(sample, "tab" if is_one_column else None, is_table=True)
        rows = _parse(chain(first, lines), dialect, name)
        return cls(dialect.sample_rows(sample), rows, CHARACTERS[dialect.delimiter], dialect.is_spaced)

    @classmethod
    def of_rows(cls, rows: Iterator[tuple[Location, list[str]]]) -> "Grid":
        first = list(islice(rows, SAMPLE_ROWS))
        width = max((len(cells) for _, cells in first), default=0)
        sample = [cells + [""] * (width - len(cells)) for _, cells in first]
        return cls(sample, ((location, cells or [""]) for location, cells in chain(first, rows)))

    def header_row(self, headings: Collection[str] = (), *, is_sure: bool = False) -> int | None:
        """The first full row, or one above it with one of the `headings`; or if those are sure, any row with one."""
        if (full := 0 if self.has_names else self.first_full_row()) is None:
            return None
        above = enumerate(self.sample if is_sure else self.sample[: full + 1])
        return next((number for number, row in above if any(cell.strip().casefold() in headings for cell in row)), full)

    def first_full_row(self) -> int | None:
        """The index of the header, or of the first record if there is no header. What stands above it is a title."""
        width, _ = usual_width([row for row in self.sample if not is_blank(row)], is_table=True)
        if not width:
            return None
        first, *below = self.sample
        if len(first) == 2 and not first[0] and below and all(row[0].isdecimal() for row in below if row):
            return 0  # pandas gives its row numbers no heading
        filled = min(2, max(sum(map(bool, row)) for row in self.sample))
        return next((n for n, row in enumerate(self.sample) if len(row) == width and sum(map(bool, row)) >= filled), 0)

    def named_rows(
        self, names: Sequence[str], titles: int, findings: Findings, *, has_header: bool
    ) -> Iterator[tuple[Location, dict[str, str] | DataError]]:
        """Each row's cells by name, from below the header or the titles. An empty line is a row only in one column."""
        for number, (location, row) in enumerate(self.rows):
            if isinstance(row, DataError):
                yield location, row
            elif number < titles + has_header:
                if number < titles and not (is_blank(row) or row[0].startswith("sep=")):
                    findings.add("taken for a title or comment", location, repr(shorten(row[0])))
            elif any(row[len(names) :]):
                yield location, DataError(location, f"this row has {len(row)} cells, and the header {len(names)}")
            elif len(names) == 1 or (row and not (len(row) == 1 and row[0].isspace())):
                yield location, dict(zip(names, chain(row, [""] * len(names)), strict=False))


def is_parquet(path: str) -> bool:
    if not Path(path).is_file():
        return False
    with open_bytes(path) as stream:
        return bool(stream.read(5) == b"PAR1\x15")


def is_filler(row: Mapping[str, Any]) -> bool:
    """A blank row, or the header again, as where files were joined."""
    cells = {name: str(cell).strip() for name, cell in row.items() if name}
    return not any(cells.values()) or all(name == cell for name, cell in cells.items())


def is_blank(row: Sequence[str]) -> bool:
    return not "".join(row).strip()


def _parquet_rows(path: str) -> Iterator[tuple[Location, list[str]]]:
    with parquet_file(path) as file:
        yield Location(path, 0), file.schema_arrow.names
        batches = ([column.to_pylist() for column in batch] for batch in file.iter_batches(1_000))
        rows = (row for columns in batches for row in zip(*columns, strict=True))
        for number, row in enumerate(rows, start=1):
            yield Location(f"{path}, row", number), list(map(as_cell, row))


@contextmanager
def parquet_file(path: str) -> Iterator[Any]:
    from pyarrow import ArrowException, parquet

    try:
        with parquet.ParquetFile(path) as file:
            yield file
    except (ArrowException, OSError) as error:
        raise DataError(path, f"cannot read this Parquet file: {str(error).partition(chr(10))[0]}") from None


def as_cell(value: Any) -> str:
    """A list is written as in a CSV file."""
    if isinstance(value, list | dict):
        return json.dumps(value, default=str, ensure_ascii=False)
    return "" if value is None else value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def _parse(lines: Iterable[tuple[int, str | DataError]], dialect: Dialect, name: str) -> Iterator[GridRow]:
    """A row that holds a bad line gives that line's error."""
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
