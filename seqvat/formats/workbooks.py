"""Excel workbooks, with every cell as the text that it shows."""

import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, time
from pathlib import Path
from typing import Any

from seqvat.common.errors import DataError, SeqvatError, did_you_mean
from seqvat.formats.files import open_bytes, read_bytes
from seqvat.formats.findings import Findings

MAX_UNPACKED_BYTES = 500_000_000
MAX_GROWTH = 100
"""How many times its own size a workbook may unpack to, once past 50 MB. Real ones grow about ten times."""
MAX_ROWS = 1_048_576  # Excel's own

ZIP, OLD_OFFICE = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_LISTING_BYTES = 2**18  # a zip archive lists its parts at its end
_COVER_SHEET = re.compile(r"read ?me|about|cover|info|instructions|guidelines", re.IGNORECASE)
_MERGED = re.compile(rb'mergeCell ref="([A-Z]+)(\d+):[A-Z]+(\d+)"')
_BESIDE_THE_CELLS = {
    "xl/comments": "comments",
    "xl/threadedComments": "comments",
    "xl/drawings/drawing": "pictures, charts or text boxes",
    "xl/embeddings": "embedded files",
}
_TWO_WORDS = re.compile(r"""^[^"']*[^\W\d] [^\W\d]""")


def is_workbook(path: str | Path) -> bool:
    """By its first bytes, which any zip archive but a Word file shares."""
    if not Path(path).is_file():
        return False
    with open_bytes(path) as stream:
        head = stream.read(4)
    return head == OLD_OFFICE or (head == ZIP and not is_word_file(read_bytes(path)))


def is_word_file(content: bytes) -> bool:
    return content.startswith(ZIP) and b"word/document" in content[-_LISTING_BYTES:]


def sheet_rows(path: str | Path, findings: Findings, sheet: str | None = None) -> Iterator[tuple[int, list[str]]]:
    """Numbered rows without their empty last cells, of the named sheet or else the first that shows data."""
    with _sheets(path) as sheets:
        if sheet is not None and sheet not in sheets:
            raise DataError(path, f"has no sheet {sheet!r}. {did_you_mean(sheet, sheets)}")
        names = [sheet] if sheet else [name for name, each in sheets.items() if _has_content(each)]
        names.sort(key=lambda name: bool(_COVER_SHEET.fullmatch(name)))
        for other in names[1:]:
            advice = f"to read it, not {names[0]!r}, pass --sheet or set the reader's `sheet`"
            findings.add("sheet passed over", path, f"{other!r}; {advice}")
        if names:
            yield from _rows(sheets[names[0]], path)


def shown_sheets(path: str | Path, left_out: set[str]) -> Iterator[Iterator[tuple[int, list[str]]]]:
    """The numbered rows of each sheet, with only the cells that Excel shows. All else is named in `left_out`."""
    with _sheets(path) as sheets:
        for part in unpacked_names(read_bytes(path), path):
            left_out.update(what for start, what in _BESIDE_THE_CELLS.items() if part.startswith(start))
        if any(sheet.sheet_state != "visible" for sheet in sheets.values()):
            left_out.add("hidden sheets")
        for sheet in filter(_has_content, sheets.values()):
            yield iter(list(_rows(sheet, path, left_out)))


@contextmanager
def _sheets(path: str | Path) -> Iterator[dict[str, Any]]:
    try:
        yield {each.title: each for each in _open(path).worksheets}
    except SeqvatError:
        raise
    except Exception:  # zipfile, the XML parser and openpyxl each have their own
        raise DataError(path, "not an .xlsx workbook, or damaged; save it as CSV or .xlsx, or unpack it") from None


def sheet_lines(path: str | Path, findings: Findings, sheet: str | None = None) -> Iterator[tuple[int, str]]:
    """The rows as lines with tabs between the cells, for a sheet with one word a row."""
    for number, cells in sheet_rows(path, findings, sheet):
        yield number, "\t".join(re.sub(r"[\t\r\n]", " ", cell) for cell in cells)


def unpacked_names(content: bytes, path: str | Path) -> list[str]:
    """The parts of an Office file, if they stay within the limits."""
    limit, parts = (
        min(MAX_UNPACKED_BYTES, max(50_000_000, MAX_GROWTH * len(content))),
        zipfile.ZipFile(io.BytesIO(content)).infolist(),
    )
    if sum(part.file_size for part in parts) > limit:
        raise DataError(path, f"it unpacks to more than the limit of {limit:,} bytes; save it as CSV or plain text")
    return [part.filename for part in parts]


def _open(path: str | Path) -> Any:
    import openpyxl

    with open_bytes(path) as stream:
        content = stream.read(MAX_UNPACKED_BYTES)
    unpacked_names(content, path)
    with warnings.catch_warnings(action="ignore"):  # about styles and extensions that it does not know
        return openpyxl.load_workbook(io.BytesIO(content), read_only=True)


def _has_content(sheet: Any) -> bool:
    return sheet.sheet_state == "visible" and any(cells for _, cells in _written_rows(sheet))


def _rows(sheet: Any, path: str | Path, left_out: set[str] | None = None) -> Iterator[tuple[int, list[str]]]:
    """Down to the last that is filled. A cell that is merged with those below it stands in each of their rows."""
    from openpyxl.utils import column_index_from_string

    with sheet._get_source() as source:  # merges are listed after the rows, which are streamed
        merges = _MERGED.findall(source.read())
    ends = {(int(top), column_index_from_string(column.decode())): int(bottom) for column, top, bottom in merges}
    merged: dict[int, tuple[int, str]] = {}  # by column: the last row, and the text

    def row(number: int, cells: dict[int, str]) -> list[str]:
        cells = {column: text for column, (end, text) in merged.items() if number <= end} | cells
        return [cells.get(column, "") for column in range(1, max(cells, default=0) + 1)]

    last = 0
    for number, cells in _written_rows(sheet, left_out):
        if number > MAX_ROWS:
            raise DataError(path, f"the sheet has more than the limit of {MAX_ROWS:,} rows")
        if cells:
            yield from ((blank, row(blank, {})) for blank in range(last + 1, number))
            merged |= {column: (ends[number, column], cells[column]) for column in cells if (number, column) in ends}
            yield number, row(number, cells)
            last = number


def _written_rows(sheet: Any, left_out: set[str] | None = None) -> Iterator[tuple[int, dict[int, str]]]:
    """The filled cells by column. With `left_out`, those that are hidden are named there, and not given.

    openpyxl's own rows are padded, and lack either formulas or values.
    """
    from openpyxl.cell.read_only import ReadOnlyCell
    from openpyxl.worksheet._reader import FORMULA_TAG, WorkSheetParser

    class Parser(WorkSheetParser):  # type: ignore[misc]
        def parse_cell(self, element: Any) -> Any:
            cell, formula = super().parse_cell(element), element.findtext(FORMULA_TAG)
            # Scripts store a text that starts with = as a formula, whose value is then missing, 0 or an error.
            was_never_computed = cell["value"] is None and element.get("t") != "str"
            if formula and (was_never_computed or (cell["value"] in (0, "#NAME?") and _TWO_WORDS.match(formula))):
                cell["value"] = f"={formula}"
            return ReadOnlyCell(sheet, **cell)

    book = sheet.parent
    with sheet._get_source() as source:
        parser = Parser(source, sheet._shared_strings, True, book.epoch, book._date_formats, book._timedelta_formats)
        for number, cells in parser.parse():
            filled = {}
            for cell in cells:
                if cell.value in (None, ""):
                    continue
                hidden = None if left_out is None else _why_hidden(cell, parser)
                if hidden and left_out is not None:
                    left_out.add(hidden)
                else:
                    filled[cell.column] = _text(cell)
            yield number, filled


def _why_hidden(cell: Any, parser: Any) -> str | None:
    """What keeps Excel from showing this cell, if anything does."""
    if _is_collapsed(parser.row_dimensions.get(str(cell.row), {}), "ht"):
        return "hidden rows"
    for columns in parser.column_dimensions.values():
        if int(columns["min"]) <= cell.column <= int(columns["max"]) and _is_collapsed(columns, "width"):
            return "hidden columns"
    if not cell.has_style:
        return None
    formats = cell.number_format.split(";")  # for positive numbers, negative ones, zero and text
    own_format = formats[3:4] if isinstance(cell.value, str) else formats[:1]
    pattern = getattr(cell.fill, "patternType", "gradient")
    background = "FFFFFF" if pattern is None else _colour(cell.fill.fgColor) if pattern == "solid" else None
    if own_format == [""] or _colour(cell.font.color) == background:
        return "cells whose format hides them"
    return None


def _is_collapsed(attributes: dict[str, str], size: str) -> bool:
    return attributes.get("hidden") in ("1", "true") or float(attributes.get(size, 1)) < 0.5


def _colour(colour: Any) -> object:
    """What two colours share if they are the same. No colour is black, and a theme's first is white."""
    if colour is None:
        return "000000"
    if colour.type == "rgb" and not colour.tint:
        return colour.rgb[-6:].upper()
    if (colour.type, colour.value, colour.tint) in (("theme", 0, 0), ("indexed", 1, 0), ("indexed", 9, 0)):
        return "FFFFFF"
    if (colour.type, colour.value, colour.tint) in (("theme", 1, 0), ("indexed", 0, 0), ("indexed", 8, 0)):
        return "000000"
    return colour.type, colour.value, colour.tint


def _text(cell: Any) -> str:
    from openpyxl.utils.escape import unescape

    match cell.value:
        case str(text):
            return str(unescape(text))  # a carriage return is stored as _x000D_
        case bool(truth):
            return str(truth).upper()
        case int(number) | float(number) if percent := re.fullmatch(r"[#,0]+\.?(0*)%", cell.number_format):
            return f"{number:.{len(percent[1])}%}"
        case int(number) | float(number) if number == int(number):
            is_padded = set(cell.number_format) == {"0"}  # the format 000 shows 7 as 007
            return str(int(number)).zfill(len(cell.number_format) if is_padded else 0)
        case datetime() as moment if moment.time() == time():
            return moment.date().isoformat()
        case value:
            return str(value)
