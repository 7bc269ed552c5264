"""The cells of a CSV, TSV, Excel or Parquet file as text, and the header that names them."""

import csv
import json
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

from seqvat.common.errors import DataError, shorten
from seqvat.data.sentence import Location
from seqvat.formats.delimiters import SAMPLE_LINES, SAMPLE_ROWS, Dialect, guess_dialect, usual_width
from seqvat.formats.files import display_name, lines_or_errors, open_bytes
from seqvat.formats.findings import Findings
from seqvat.formats.workbooks import is_workbook, sheet_rows

Row = tuple[Location, list[str] | DataError]


@dataclass(frozen=True)
class Grid:
    """Rows that can be read once, and a `sample` of the first."""

    sample: list[list[str]]
    rows: Iterator[Row]
    splits_at_punctuation: bool = False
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
            return cls._of_rows((Location(path, number), cells) for number, cells in sheet_rows(path, findings, sheet))
        if sheet is not None:
            raise DataError(path, "`sheet` is set, but this is not a workbook")
        if is_parquet(path):
            return replace(cls._of_rows(_parquet_rows(path)), has_names=True)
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
        return cls(dialect.sample_rows(sample), rows, dialect.delimiter != "tab", dialect.is_spaced)

    @classmethod
    def _of_rows(cls, rows: Iterator[tuple[Location, list[str]]]) -> "Grid":
        first = list(islice(rows, SAMPLE_ROWS))
        width = max((len(cells) for _, cells in first), default=0)
        sample = [cells + [""] * (width - len(cells)) for _, cells in first]
        return cls(sample, ((location, cells or [""]) for location, cells in chain(first, rows)))

    def header_row(self, headings: Collection[str] = ()) -> int | None:
        """The first full row, or one above it that has one of the `headings`."""
        if (full := 0 if self.has_names else self.first_full_row()) is None:
            return None
        above = enumerate(self.sample[: full + 1])
        return next((number for number, row in above if any(cell.strip().casefold() in headings for cell in row)), full)

    def first_full_row(self) -> int | None:
        """The index of the header, or of the first record if there is no header. What stands above it is a title."""
        width, _ = usual_width([row for row in self.sample if not is_blank(row)], is_table=True)
        if not width:
            return None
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
            elif row or len(names) == 1:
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
    from pyarrow import ArrowException, parquet

    try:
        with parquet.ParquetFile(path) as file:
            yield Location(path, 0), file.schema_arrow.names
            batches = ([column.to_pylist() for column in batch] for batch in file.iter_batches(1_000))
            rows = (row for columns in batches for row in zip(*columns, strict=True))
            for number, row in enumerate(rows, start=1):
                yield Location(f"{path}, row", number), list(map(_text, row))
    except (ArrowException, OSError) as error:
        raise DataError(path, f"cannot read this Parquet file: {str(error).partition(chr(10))[0]}") from None


def _text(value: Any) -> str:
    """A list is written as in a CSV file."""
    if isinstance(value, list | dict):
        return json.dumps(value, default=str)
    return "" if value is None else value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def _parse(lines: Iterable[tuple[int, str | DataError]], dialect: Dialect, name: str) -> Iterator[Row]:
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
