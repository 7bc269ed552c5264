"""Copies of files with their text changed: a table as a table, JSON as JSON, and a document as plain text."""

import csv
import io
import json
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice, pairwise
from pathlib import Path
from typing import Any, BinaryIO

from seqvat.common.errors import DataError, needs_extra
from seqvat.data.sentence import Location
from seqvat.formats.documents import painted_pdf, read_document, refuse_if_unreadable
from seqvat.formats.file_sample import FileSample
from seqvat.formats.files import as_text, read_bytes, suffix_of, unless_error
from seqvat.formats.findings import Findings
from seqvat.formats.json_yaml import json_values
from seqvat.formats.readers.records.fields import TEXT_FIELDS
from seqvat.formats.tables import Grid, as_cell, parquet_file
from seqvat.formats.workbooks import shown_sheets
from seqvat.formats.writers import as_no_formula, json_line
from seqvat.redaction.redactor import Piece

Change = Callable[[Sequence[Sequence[Piece]]], list[list[str]]]
"""Takes some documents, each as its pieces, such as the cells of a row. Gives the new text of each piece."""

FindMasks = Callable[[str], Iterable[tuple[int, int]]]

_ROWS_AT_ONCE = 500
# A huge text is judged a part at a time, since its words take far more room than it does.
_PART = re.compile(r".{1,1000000}+\Z|.{500000,1000000}\n\r?\n|.{500000,1000000}\n|.+", re.DOTALL)
_LONGEST_CELL = 32_767  # characters, in Excel
_DELIMITERS = {".csv": ",", ".tsv": "\t"}
_WORKBOOKS = (".xlsx", ".xlsm")
_JSON, _JSON_LINES = (".json", ".geojson", ".har", ".ipynb"), (".jsonl", ".ndjson")
_PLAIN_TEXT = """.adoc .ann .bat .bib .bio .c .cfg .conf .conll .conllu .cpp .cs .css .diff .env .err .go .h .ics
    .ini .iob .java .js .log .markdown .md .org .out .patch .php .po .properties .ps1 .py .r .rb .rs .rst .sh .sql .srt
    .tex .text .toml .ts .txt .vcf .vtt .xml .yaml .yml""".split()
_DOCUMENTS = (".pdf", ".docx", ".html", ".htm", ".xhtml", ".eml", ".emlx", ".mbox", ".parquet")
_KNOWN_SUFFIXES = {*_DELIMITERS, *_WORKBOOKS, *_JSON, *_JSON_LINES, *_PLAIN_TEXT, *_DOCUMENTS}
_ALSO_DOMAINS = (".bio", ".java", ".md", ".org", ".py", ".rs", ".sh")
_START_OF_ADDRESS = re.compile(r"@|\bwww\.", re.IGNORECASE)
_FIELD_NAME = re.compile(r"[a-z][A-Za-z_]*\d?")
_NAMES_A_KIND = re.compile(r"\.[a-z][a-z\d]{0,7}")  # as against the ends of "server.log.1" and "Dr. Lee"


def split_suffix(name: str) -> tuple[str, str]:
    """Split a file's name into the part that a person chose, and a suffix that says only its kind."""
    suffix = Path(name).suffix
    ends_an_address = suffix.lower() in _ALSO_DOMAINS and _START_OF_ADDRESS.search(Path(name).name)
    if ends_an_address or suffix.lower() not in _KNOWN_SUFFIXES:
        return name, ""
    return name.removesuffix(suffix), suffix


def distinct(name: str, taken: set[str], suffix: str = "") -> str:
    """Return the name, with a number if it is `taken`, as two names are once both are masked. It is then taken too."""
    result, number = name + suffix, 1
    if result in taken:
        # Many names may be masked alike, so the first free number is found by halving, and not by counting up.
        free = len(taken) + 2
        while free - number > 1:
            middle = (number + free) // 2
            number, free = (middle, free) if f"{name} ({middle}){suffix}" in taken else (number, middle)
        while f"{name} ({free}){suffix}" in taken:
            free += 1
        result = f"{name} ({free}){suffix}"
    taken.add(result)
    return result


@dataclass
class Copier:
    """Changes every cell, value, heading and key, but for the columns or fields that are `kept`.

    Those that are `masked` are marked to be masked whole. With `find_masks`, a PDF's copy is a PDF.
    """

    change: Change
    kept: Collection[str] = ()
    masked: Collection[str] = ()
    encoding: str | None = None
    find_masks: FindMasks | None = None
    columns_met: set[str] = field(default_factory=set)
    """Those of `kept` and `masked` that some file had."""

    def __post_init__(self) -> None:
        self._masked_by_label = {_as_label(name): name for name in self.masked}

    def added_suffix(self, path: str) -> str:
        """Return the suffix that the name of this file's copy gains."""
        file = FileSample(path)
        if self._is_painted(file):
            return "" if suffix_of(path) == ".pdf" else ".pdf"
        return ".txt" if file.document_kind else ""

    def copy(self, path: str, stream: BinaryIO) -> list[str]:
        """Write a file's copy, and return the parts that it leaves out. Raise `DataError` if it can have none."""
        file, suffix, left_out = FileSample(path, encoding=self.encoding), suffix_of(path), set[str]()
        if not Path(path).is_file():  # reading a pipe would never end
            raise DataError(path, "this is no ordinary file, or a link that leads nowhere")
        if self.find_masks and self._is_painted(file):
            content, unread = painted_pdf(path, self.find_masks)
            stream.write(content)
            return [part.without_name() for part in unread]
        if file.document_kind:
            return self._document(file, stream)
        if file.is_parquet:
            self._parquet(path, stream, left_out)
        elif suffix in _WORKBOOKS:
            self._workbook(file, stream, left_out)
        elif suffix in _DELIMITERS:
            self._delimited(file, stream)
        elif suffix in (*_JSON, *_JSON_LINES):
            self._json(path, stream, is_lines=suffix in _JSON_LINES)
        else:
            _refuse_if_unknown(file)
            return self._document(file, stream)
        return sorted(left_out)

    def _is_painted(self, file: FileSample) -> bool:
        return self.find_masks is not None and file.document_kind == "PDF"

    def _document(self, file: FileSample, stream: BinaryIO) -> list[str]:
        """Write the text that a file shows. Each message of a mailbox is a document of its own."""
        document = read_document(file.path, encoding=self.encoding, content=file.content())
        edges = sorted({0, *document.parts, len(document.text)})
        parts = ([Piece(part[0])] for edge in pairwise(edges) for part in _PART.finditer(document.text, *edge))
        while chunk := list(islice(parts, _ROWS_AT_ONCE)):
            stream.writelines(text.encode(errors="replace") for (text,) in self.change(chunk))
        return [part.without_name() for part in document.unread]

    def _is_kept(self, name: str) -> bool:
        if name in self.kept:
            self.columns_met.add(name)
        return name in self.kept

    def _masked_as(self, name: str) -> str:
        """Return the label of a column that is masked whole, or nothing. Case and punctuation do not count."""
        label = _as_label(name) if self.masked else ""
        if label not in self._masked_by_label:
            return ""
        self.columns_met.add(self._masked_by_label[label])
        return label

    def _rows(self, grid: Grid) -> Iterator[list[str]]:
        rows = self._rows_as_pieces(grid)
        while chunk := list(islice(rows, _ROWS_AT_ONCE)):
            for (row, pieces), changed in zip(chunk, self.change([pieces for _, pieces in chunk]), strict=True):
                yield [new if piece.text else old for old, piece, new in zip(row, pieces, changed, strict=True)]

    def _rows_as_pieces(self, grid: Grid) -> Iterator[tuple[list[str], list[Piece]]]:
        """Yield each row, and its cells as pieces. The piece of a cell that is to stay is empty.

        A sheet may hold several tables. So a column is masked from its heading down, in whichever row that stands, and
        is kept only from its heading down to the next empty row.
        """
        place = grid.header_row(TEXT_FIELDS)
        names = [] if place is None else [cell.strip() for cell in grid.sample[place]]
        headings_to_keep = {column: name for column, name in enumerate(names) if self._is_kept(name)}
        kept: set[int] = set()
        labels: dict[int, str] = {}
        for number, (_, row) in enumerate(unless_error(grid.rows)):
            if not any(map(str.strip, row)):
                kept.clear()
            # A delimiter that should have been quoted moves the cells after it to the right.
            shift = 0 if grid.delimiter == "\t" else max(0, len(row) - len(names))
            pieces = []
            for column, cell in enumerate(row):
                if headings_to_keep.get(column) == cell.strip():
                    kept.add(column)
                origins = range(max(0, column - shift), column + 1)  # the columns that this cell may belong to
                label = next((labels[each] for each in reversed(origins) if each in labels), "")
                if self._masked_as(cell):
                    labels[column] = self._masked_as(cell)
                    pieces.append(Piece(""))
                elif kept.issuperset(origins) and not label:
                    pieces.append(Piece(""))
                elif number == place and not label:
                    pieces.append(Piece.title(cell))
                else:
                    pieces.append(Piece(cell, names[column] if column < len(names) else "", label))
            yield row, pieces

    def _delimited(self, file: FileSample, stream: BinaryIO) -> None:
        if file.is_workbook:  # read as a table, it would show its hidden cells
            raise DataError(file.path, "this is a workbook; give it the suffix .xlsx")
        grid = Grid.open(file, Findings(), headings=TEXT_FIELDS)
        text = io.TextIOWrapper(stream, "utf-8-sig", "replace", newline="")  # Excel needs the mark to read UTF-8
        is_one_column = all(len(row) < 2 for row in grid.sample)
        delimiter = _DELIMITERS[suffix_of(file.path)] if is_one_column else grid.delimiter
        try:
            csv.writer(text, delimiter=delimiter).writerows(list(map(as_no_formula, row)) for row in self._rows(grid))
        finally:
            text.detach()

    def _workbook(self, file: FileSample, stream: BinaryIO, left_out: set[str]) -> None:
        """Write a new workbook with the values that the original shows, and no comment, formula or sheet's name."""
        with needs_extra("documents"):
            from openpyxl import Workbook
            from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

        book = Workbook()
        book.remove(book.active)
        for rows in shown_sheets(file.content(), file.path, left_out):
            sheet = book.create_sheet(f"Sheet{len(book.worksheets) + 1}")
            grid = Grid.of_rows((Location(file.path, number), cells) for number, cells in rows)
            for number, row in enumerate(self._rows(grid), start=1):
                for column, cell in enumerate(row, start=1):
                    if len(cell) > _LONGEST_CELL:
                        left_out.add("the end of a cell that its masks made too long for Excel")
                    if cell:
                        sheet.cell(number, column, ILLEGAL_CHARACTERS_RE.sub("", cell)).data_type = "s"
        if not book.worksheets:
            book.create_sheet()
        book.save(stream)

    def _parquet(self, path: str, stream: BinaryIO, left_out: set[str]) -> None:
        """Write a copy with no metadata. A column that is not kept becomes text, since a number may be masked too."""
        with needs_extra("tables"):
            import pyarrow as pa
            from pyarrow import parquet

        with parquet_file(path) as source:
            names = source.schema_arrow.names
            (new_names,) = self._changed_values([dict.fromkeys(names)])
            if len(new_names) < len(names):
                raise DataError(path, "two of its columns have the same name")
            types = [each.type if self._is_kept(each.name) else pa.string() for each in source.schema_arrow]
            schema = pa.schema(zip(new_names, types, strict=True))
            with parquet.ParquetWriter(stream, schema) as target:
                for batch in source.iter_batches():
                    records = (_without_binary(record, left_out) for record in batch.to_pylist())
                    rows = [list(record.values()) for record in self._changed_values(records)]
                    columns = [
                        batch.column(place)
                        if name in self.kept
                        else [None if row[place] is None else as_cell(row[place]) for row in rows]
                        for place, name in enumerate(names)
                    ]
                    target.write_batch(pa.record_batch(columns, schema=schema))

    def _json(self, path: str, stream: BinaryIO, *, is_lines: bool) -> None:
        """Write a copy in which each line, or each item of a list, was changed as one document."""
        whole = None
        if not is_lines:
            with suppress(ValueError, RecursionError):  # then it is JSON Lines, or `json_values` names the line
                whole = json.loads(as_text(read_bytes(path), path, self.encoding))
        changed: Iterable[Any] = self._changed_values(
            value for _, value in unless_error(json_values(path, self.encoding))
        )
        try:
            if isinstance(whole, list):
                changed = [list(self._changed_values(whole))]
            stream.writelines(json_line(each).encode(errors="backslashreplace") for each in changed)
        except RecursionError:
            raise DataError(path, "its JSON is nested too deeply") from None

    def _changed_values(self, values: Iterable[Any]) -> Iterator[Any]:
        remaining = iter(values)
        while chunk := list(islice(remaining, _ROWS_AT_ONCE)):
            documents = list(map(self._pieces_of, chunk))
            for value, texts in zip(chunk, self.change(documents), strict=True):
                yield self._with_texts(value, iter(texts))

    def _pieces_of(self, value: Any) -> list[Piece]:
        pieces = []

        def note(piece: Piece) -> str:
            pieces.append(piece)
            return piece.text

        self._walk(value, note)
        return pieces

    def _with_texts(self, value: Any, texts: Iterator[str]) -> Any:
        return self._walk(value, lambda _: next(texts))

    def _walk(self, value: Any, change: Callable[[Piece], str], heading: str = "", label: str = "") -> Any:
        """Return the value with each key and leaf changed. It stands under `heading`, and with a `label` is masked
        whole.
        """
        if isinstance(value, dict):
            result, taken = {}, set[str]()
            for key, inner in value.items():
                if not label and self._is_kept(key):
                    result[distinct(key, taken)] = inner
                    continue
                if self._masked_as(key):
                    new_key = key
                elif label and not _FIELD_NAME.fullmatch(key):  # then it is data, as in {"Ann Lee": {"age": 3}}
                    new_key = change(Piece(key, heading, label))
                else:
                    new_key = change(Piece.title(key))
                result[distinct(new_key, taken)] = self._walk(inner, change, key, label or self._masked_as(key))
            return result
        if isinstance(value, list | tuple):
            return [self._walk(inner, change, heading, label) for inner in value]
        if value is None or (isinstance(value, bool) and not label):
            return value
        text = as_cell(value)
        changed = change(Piece(text, heading, label))
        return value if changed == text else changed


def _as_label(column: str) -> str:
    """Return the label of a column's masks: FIRST_NAME for both "First name" and `firstName`."""
    words = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", column))
    return "_".join(words).upper() or column.strip()


def _without_binary(value: Any, left_out: set[str]) -> Any:
    """Return a Parquet value with its bytes as text, or as null if they are not text. Maps become objects."""
    if isinstance(value, dict):
        return {key: _without_binary(inner, left_out) for key, inner in value.items()}
    if isinstance(value, list) and value and all(isinstance(item, tuple) for item in value):
        return {as_cell(_without_binary(key, left_out)): _without_binary(inner, left_out) for key, inner in value}
    if isinstance(value, list):
        return [_without_binary(inner, left_out) for inner in value]
    if not isinstance(value, bytes):
        return value
    text = value.decode(errors="replace")
    if "\ufffd" in text or not "".join(text.split()).isprintable():
        left_out.add("binary values")
        return None
    return text


def _refuse_if_unknown(file: FileSample) -> None:
    """Raise an error unless the suffix says that the file is plain text, as its characters alone cannot."""
    suffix = suffix_of(file.path)
    if _NAMES_A_KIND.fullmatch(suffix) and suffix not in _PLAIN_TEXT:
        refuse_if_unreadable(file.first_bytes, file.path)
        raise DataError(file.path, "this kind of file is not known. If it is plain text, add .txt to its name")
