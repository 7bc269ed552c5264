"""Excel workbooks, with every cell as the text that it shows."""

import io
import posixpath
import re
import warnings
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime, time
from functools import cached_property
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from seqvat.common.errors import DataError, SeqvatError, did_you_mean, needs_extra
from seqvat.formats.findings import Findings

MAX_UNPACKED_BYTES = 500_000_000
MAX_GROWTH = 100
"""How many times its own size a workbook may unpack to, once past 50 MB. Real ones grow about ten times."""
MAX_ROWS = 1_048_576  # Excel's own

ZIP, OLD_OFFICE = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"

Rows = Iterator[tuple[int, list[str]]]
"""Each row's number, and its cells without the empty ones at its end."""

_COVER_SHEET = re.compile(r"read ?me|about|cover|info|instructions|guidelines", re.IGNORECASE)
_MERGED = re.compile(rb'mergeCell ref="([A-Z]+)(\d+):[A-Z]+(\d+)"')
_BESIDE_THE_CELLS = {
    "xl/comments": "comments",
    "xl/threadedComments": "comments",
    "xl/drawings/drawing": "pictures, charts or text boxes",
    "xl/embeddings": "embedded files",
}
_TWO_WORDS = re.compile(r"""^[^"']*[^\W\d] [^\W\d]""")


def sheet_rows(content: bytes, path: str, findings: Findings, sheet: str | None = None) -> Rows:
    """Yield the rows of the named sheet, or else of the first that shows data."""
    with _errors_of(path):
        book = _Workbook(content, path)
        if sheet is not None and sheet not in book.names:
            raise DataError(path, f"has no sheet {sheet!r}. {did_you_mean(sheet, book.names)}")
        names = [sheet] if sheet else book.names_that_show_data()
        names.sort(key=lambda name: bool(_COVER_SHEET.fullmatch(name)))
        for other in names[1:]:
            advice = f"to read it, not {names[0]!r}, pass --sheet or set the reader's `sheet`"
            findings.add("sheet passed over", path, f"{other!r}; {advice}")
        if names:
            yield from book.rows(names[0])


def sheet_lines(content: bytes, path: str, findings: Findings, sheet: str | None = None) -> Iterator[tuple[int, str]]:
    """Yield the rows as lines with tabs between the cells, for a sheet with one word a row."""
    for number, cells in sheet_rows(content, path, findings, sheet):
        yield number, "\t".join(re.sub(r"[\t\r\n]", " ", cell) for cell in cells)


def shown_sheets(content: bytes, path: str, left_out: set[str]) -> Iterator[Rows]:
    """Yield the rows of each sheet, with only the cells that Excel shows. All else is named in `left_out`."""
    with _errors_of(path):
        book = _Workbook(content, path)
        for part in unpacked_names(content, path):
            left_out.update(what for start, what in _BESIDE_THE_CELLS.items() if part.startswith(start))
        if not all(map(book.is_visible, book.names)):
            left_out.add("hidden sheets")
        for name in book.names_that_show_data():
            yield iter(list(book.rows(name, left_out)))


def unpacked_names(content: bytes, path: str | Path) -> list[str]:
    """Return the names of an Office file's parts, unless they unpack to more than the limit."""
    limit = min(MAX_UNPACKED_BYTES, max(50_000_000, MAX_GROWTH * len(content)))
    parts = zipfile.ZipFile(io.BytesIO(content)).infolist()
    if sum(part.file_size for part in parts) > limit:
        raise DataError(path, f"it unpacks to more than the limit of {limit:,} bytes; save it as CSV or plain text")
    return [part.filename for part in parts]


@contextmanager
def _errors_of(path: str) -> Iterator[None]:
    try:
        yield
    except SeqvatError:
        raise
    except Exception:  # zipfile, the XML parser and openpyxl each have their own
        raise DataError(path, "not an .xlsx workbook, or damaged; save it as CSV or .xlsx, or unpack it") from None


class _Workbook:
    """A workbook whose rows are streamed.

    When openpyxl streams, it gives either formulas or their values, and nothing of merged or hidden cells. So the
    values are read in a second pass if there is a formula, and the layout is taken from the sheet's XML.
    """

    def __init__(self, content: bytes, path: str) -> None:
        unpacked_names(content, path)
        self._content = content
        self._path = path
        self._written = self._load(data_only=False)
        self.names = [sheet.title for sheet in self._written.worksheets]

    def is_visible(self, name: str) -> bool:
        return bool(self._written[name].sheet_state == "visible")

    def names_that_show_data(self) -> list[str]:
        return [name for name in self.names if self.is_visible(name) and any(self._filled_cells(name))]

    def rows(self, name: str, left_out: set[str] | None = None) -> Rows:
        """Yield the rows down to the last that is filled. A cell that is merged downwards stands in each of its rows.

        With `left_out`, hidden cells are not given, and what hides them is added to it.
        """
        from openpyxl.utils import column_index_from_string

        xml = self._xml_of(name)
        last_rows = {
            (int(top), column_index_from_string(column.decode())): int(bottom)
            for column, top, bottom in _MERGED.findall(xml)
        }
        hiding = None if left_out is None else _Hiding(xml, left_out)
        merged: dict[int, tuple[int, str]] = {}  # by column: the last row, and the text

        def row(number: int, texts: dict[int, str]) -> list[str]:
            texts = {column: text for column, (end, text) in merged.items() if number <= end} | texts
            return [texts.get(column, "") for column in range(1, max(texts, default=0) + 1)]

        last = 0
        for cells in self._filled_cells(name):
            number = cells[0].row
            if number > MAX_ROWS:
                raise DataError(self._path, f"the sheet has more than the limit of {MAX_ROWS:,} rows")
            texts = {cell.column: _text(cell) for cell in cells if not (hiding and hiding.hides(cell))}
            if not texts:
                continue
            yield from ((blank, row(blank, {})) for blank in range(last + 1, number))
            for column, text in texts.items():
                if (number, column) in last_rows:
                    merged[column] = last_rows[number, column], text
            yield number, row(number, texts)
            last = number

    def _filled_cells(self, name: str) -> Iterator[list[Any]]:
        """Yield the filled cells of each row that has any. A formula gives its value."""
        computed_rows = None
        for number, row in enumerate(_ragged_rows(self._written[name])):
            cells = [cell for cell in row if cell.value not in (None, "")]
            if any(cell.data_type == "f" for cell in cells):
                computed_rows = computed_rows or enumerate(_ragged_rows(self._computed[name]))
                computed = next(values for place, values in computed_rows if place == number)
                cells = [_as_shown(cell, computed[cell.column - 1]) for cell in cells]
                cells = [cell for cell in cells if cell.value not in (None, "")]
            if cells:
                yield cells

    @cached_property
    def _computed(self) -> Any:
        return self._load(data_only=True)

    def _load(self, *, data_only: bool) -> Any:
        with needs_extra("documents"):
            import openpyxl

        with warnings.catch_warnings(action="ignore"):  # about styles and extensions that it does not know
            return openpyxl.load_workbook(io.BytesIO(self._content), read_only=True, data_only=data_only)

    def _xml_of(self, name: str) -> bytes:
        """Return a sheet's own part of the file, which the workbook's list of relationships names."""
        parts = zipfile.ZipFile(io.BytesIO(self._content))
        sheets = ElementTree.fromstring(parts.read("xl/workbook.xml")).iterfind(".//{*}sheet")
        sheet = next(each for each in sheets if each.get("name") == name)
        id = next(value for key, value in sheet.items() if key.endswith("}id"))
        links = ElementTree.fromstring(parts.read("xl/_rels/workbook.xml.rels"))
        target = next(link.attrib["Target"] for link in links if link.get("Id") == id)
        return parts.read(posixpath.normpath(posixpath.join("/xl", target)).lstrip("/"))


def _ragged_rows(sheet: Any) -> Iterator[Any]:
    sheet.reset_dimensions()  # or one far cell would pad every row to its width
    return sheet.iter_rows()


def _as_shown(written: Any, computed: Any) -> Any:
    """Return the cell with a formula's value, or the written one if that is only a text that starts with `=`.

    Scripts store such a text as a formula, whose value is then missing, 0 or an error.
    """
    if written.data_type != "f" or not isinstance(written.value, str):
        return computed
    was_never_computed = computed.value is None and computed.data_type != "str"
    if was_never_computed or (computed.value in (0, "#NAME?") and _TWO_WORDS.match(written.value)):
        return written
    return computed


class _Hiding:
    """Tells which cells of a sheet Excel does not show, and adds the reasons to `left_out`."""

    def __init__(self, xml: bytes, left_out: set[str]) -> None:
        self._left_out = left_out
        self._rows: set[int] = set()
        self._columns: set[int] = set()
        number = 0
        for _, element in ElementTree.iterparse(io.BytesIO(xml)):
            kind, attributes = element.tag.rpartition("}")[2], element.attrib
            if kind == "col" and _is_collapsed(attributes, "width"):
                self._columns.update(range(int(attributes["min"]), min(int(attributes["max"]), 2**14) + 1))
            elif kind == "row":
                number = int(attributes.get("r", number + 1))
                if _is_collapsed(attributes, "ht"):
                    self._rows.add(number)
                element.clear()

    def hides(self, cell: Any) -> bool:
        if cell.row in self._rows:
            self._left_out.add("hidden rows")
        elif cell.column in self._columns:
            self._left_out.add("hidden columns")
        elif _is_hidden_by_its_format(cell):
            self._left_out.add("cells whose format hides them")
        else:
            return False
        return True


def _is_collapsed(attributes: Mapping[str, str], size: str) -> bool:
    return attributes.get("hidden") in ("1", "true") or float(attributes.get(size, 1)) < 0.5


def _is_hidden_by_its_format(cell: Any) -> bool:
    if not cell.has_style:
        return False
    formats = cell.number_format.split(";")  # for positive numbers, negative ones, zero and text
    applied = formats[3:4] if isinstance(cell.value, str) else formats[:1]
    if applied == [""]:
        return True
    pattern = getattr(cell.fill, "patternType", "gradient")
    if pattern is None:
        return _colour(cell.font.color) == "FFFFFF"
    return bool(pattern == "solid" and _colour(cell.font.color) == _colour(cell.fill.fgColor))


def _colour(colour: Any) -> object:
    """Return a value that two colours share if they are the same. No colour is black, and a theme's first is white."""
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
    """Return a cell's value as Excel shows it."""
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
