import ast
import csv
import re
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from typing import Any, NamedTuple

from seqvat.data.files import MAX_LINE_LENGTH, display_name, read_lines
from seqvat.data.findings import Findings
from seqvat.data.inline import MASSIVE, RASA
from seqvat.data.json_values import parse_json
from seqvat.data.readers.annotations import Record
from seqvat.data.readers.base import DatasetReader
from seqvat.data.readers.fields import MARKED_UP_FIELD, TEXT_FIELDS
from seqvat.data.readers.records import RecordReader
from seqvat.data.schemes import split_tag
from seqvat.data.sentence import Location
from seqvat.errors import DataError

_SAMPLE_LINES = 200
_LIST = re.compile(r"""\[\s*([\[{("'].*|\d+(, ?\d+)*|)\s*\]""", re.DOTALL)


class _Shape(NamedTuple):
    delimiter: str
    names: list[str]
    rows_above: int
    rows: list[list[str]]


@DatasetReader.register("table")
class Table(RecordReader):
    """CSV or TSV with one sentence a row. A cell may hold a JSON or Python list, or items with spaces between."""

    def records(self, path: str, findings: Findings) -> Iterator[tuple[Location, Record]]:
        name, lines = display_name(path), (line for _, line in read_lines(path))
        sample = list(islice(lines, _SAMPLE_LINES))
        if not (shape := _guess_shape(sample)):
            return
        self.found = "a table"
        rows = _csv(chain(sample, lines), shape.delimiter)
        start = 1
        try:
            for number, row in enumerate(rows):
                location, start = Location(name, start), rows.line_num + 1
                if number < shape.rows_above or not any(row) or row == shape.names:
                    continue
                if any(row[len(shape.names) :]):
                    raise DataError(location, f"this row has {len(row)} cells, and the header {len(shape.names)}")
                yield (
                    location,
                    {key: _parse(cell, location) for key, cell in zip(shape.names, row, strict=False) if cell and key},
                )
        except csv.Error as error:
            raise DataError(Location(name, start), f"not valid CSV: {error}") from None


def looks_like_table(lines: Sequence[str]) -> bool:
    """Whether rows hold whole sentences: beside lists, tags or markup, or under a header that says so."""
    shape = _guess_shape(lines)
    if not shape or not shape.rows:
        return False
    columns = list(zip(*(row for row in shape.rows if len(row) == len(shape.names)), strict=False))
    for name, cells in zip(shape.names, columns, strict=False):
        is_named_text = name.lower() in TEXT_FIELDS or name == MARKED_UP_FIELD
        annotated = sum(bool(_LIST.fullmatch(cell)) or _is_tag_string(cell) for cell in cells)
        wordy = sum(len(cell.split()) > 1 and not re.fullmatch(r"(?i)sentence:? \d+", cell) for cell in cells)
        # A sentence's text may also be repeated on the row of each of its words.
        if (2 * annotated > len(cells) and len(columns) > 1) or (
            is_named_text and 2 * wordy > len(cells) and 2 * len(set(cells)) > len(cells)
        ):
            return shape.rows_above > 0 or 2 * annotated > len(cells)
    return False


def _guess_shape(lines: Sequence[str]) -> _Shape | None:
    best: tuple[tuple[int, int], _Shape] | None = None
    for delimiter in ",\t;":
        rows: list[list[str]] = []
        with suppress(csv.Error):  # the sample may end inside a quoted cell
            rows.extend(_csv(lines, delimiter))
        filled = [row for row in rows if any(row)]
        if not filled:
            continue
        width = max({len(row) for row in filled}, key=lambda size: (sum(len(row) == size for row in filled), size))
        place = next((n for n, row in enumerate(rows) if len(row) == width and sum(map(bool, row)) >= min(2, width)), 0)
        first = rows[place]
        if width == 2 and any(_is_tag_string(cell) or MASSIVE.search(cell) or RASA.search(cell) for cell in first):
            shape = _Shape(delimiter, ["text", "tags"], place, filled)
        else:
            shape = _Shape(
                delimiter, [cell.strip() for cell in first], place + 1, [row for row in rows[place + 1 :] if any(row)]
            )
        merit = (width > 1, sum(len(row) == width for row in filled))
        if best is None or merit > best[0]:
            best = merit, shape
    return best and best[1]


def _csv(lines: Iterable[str], delimiter: str) -> Any:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_LENGTH))
    return csv.reader((line + "\n" for line in lines), delimiter=delimiter, strict=delimiter != "\t")


def _is_tag_string(cell: str) -> bool:
    tags = cell.split()
    return len(tags) > 1 and all(map(split_tag, tags))


def _parse(cell: str, location: Location) -> Any:
    if not _LIST.fullmatch(cell.strip()):
        return cell
    try:
        return parse_json(cell, location)
    except DataError:
        if re.search(r"['\"]\s+['\"]", cell) and "," not in re.sub(r"'[^']*'|\"[^\"]*\"", "", cell):
            # As NumPy prints an array. Python would glue these strings together.
            cell = re.sub(r"""('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")""", r"\1,", cell)
        try:
            with warnings.catch_warnings(action="ignore"):
                return [list(item) if isinstance(item, tuple) else item for item in ast.literal_eval(cell.strip())]
        except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
            return cell
