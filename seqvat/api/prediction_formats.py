"""The output formats of `predict`.

Each has two steps, so that the first can run in a worker: `lay_out` turns some predictions into a piece of output, and
`writing` gives the function that adds such a piece to the file.
"""

import csv
import io
import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from html import escape
from pathlib import Path
from types import SimpleNamespace
from typing import Any, Literal, get_args
from urllib.parse import quote

from seqvat.common.errors import DataError, SeqvatError, did_you_mean, flag_or_argument, needs_extra
from seqvat.common.output import Write, format_suffix, refuse_misleading_name
from seqvat.common.theme import MARKS
from seqvat.data.prediction import Prediction
from seqvat.formats.earlier_output import CONLL_MARK, GENERATOR
from seqvat.formats.writers import conll_block, conll_comments, json_line
from seqvat.inference.long_texts import PART_LENGTH
from seqvat.inference.predictor import BasePredictor
from seqvat.reports.markups import csv_cell
from seqvat.reports.pages import Script, highlight, render_page
from seqvat.tables.rows import Rows

FormatName = Literal["jsonl", "conll", "csv", "tsv", "xlsx", "parquet", "html"]

Answers = list[tuple[object, Prediction | DataError]]
"""Each record's id, and its prediction or the reason why it has none."""

_BY_SUFFIX = {f".{name}": name for name in get_args(FormatName)} | {".htm": "html"}
_TABLES = ("csv", "tsv", "xlsx", "parquet")
_ROWS_A_GROUP = 50_000
_ROWS_A_SHEET = 1_048_576
_CHARACTERS_A_CELL = 32_767


def chosen_format(name: str | None, path: Path | None, rows_by: str | None) -> str:
    """Return the format to write: the one called `name`, or else the one that the suffix of `path` stands for."""
    if name and name not in get_args(FormatName):
        raise SeqvatError(f"there is no output format {name!r}. {did_you_mean(name, get_args(FormatName))}")
    by_suffix = _BY_SUFFIX.get(format_suffix(path))
    if name == "csv" and by_suffix in ("tsv", "xlsx"):  # they hold the same rows
        name = by_suffix
    name = name or by_suffix
    if name is None:
        name = "csv" if rows_by else "jsonl"
        refuse_misleading_name(path, name)
    if rows_by and name not in _TABLES:
        flag = flag_or_argument("--rows-by", "rows_by")
        raise SeqvatError(f"{flag} gives a table, so the output format must be one of {', '.join(_TABLES)}")
    return name


@dataclass(frozen=True)
class TextFormat:
    """A text file: a `head`, the text of each record, and a `foot`."""

    text_of: Callable[[object, Prediction | DataError], str]
    head: str = ""
    foot: str = ""

    def lay_out(self, answers: Answers) -> str:
        return "".join(self.text_of(record_id, answer) for record_id, answer in answers)

    @contextmanager
    def writing(self, write: Write) -> Iterator[Callable[[str], None]]:
        unwritten_head = self.head  # it waits for the first record, so that a job which fails at once writes nothing

        def add(text: str) -> None:
            nonlocal unwritten_head
            if text:
                write(unwritten_head + text)
                unwritten_head = ""

        yield add
        write(unwritten_head + self.foot)


@dataclass(frozen=True)
class WorkbookFormat:
    """An Excel workbook with one sheet of `rows`."""

    rows: Rows

    def lay_out(self, answers: Answers) -> list[Sequence[object]]:
        return [cells for record_id, answer in answers for cells in _table_rows(self.rows, record_id, answer)]

    @contextmanager
    def writing(self, write: Write) -> Iterator[Callable[[list[Sequence[object]]], None]]:
        with needs_extra("documents"):
            from openpyxl import Workbook

        workbook = Workbook(write_only=True)
        workbook.properties.creator = GENERATOR
        sheet = workbook.create_sheet("predictions")
        num_rows = 0

        def add(rows: list[Sequence[object]]) -> None:
            nonlocal num_rows
            if num_rows + len(rows) > _ROWS_A_SHEET:
                raise DataError("", f"a sheet holds at most {_ROWS_A_SHEET:,} rows. Write CSV or Parquet.")
            for cells in [[_sheet_cell(sheet, value) for value in row] for row in rows]:
                sheet.append(cells)
            num_rows += len(rows)

        add([["id", *self.rows.columns]])
        try:
            yield add
        finally:  # so that what was finished before a bad record can be read
            content = io.BytesIO()
            workbook.save(content)
            write(content.getvalue())


class ParquetFormat:
    """A Parquet file of `rows`, or with None of a row for each record, with the columns of `tag_table`."""

    def __init__(self, predictor: BasePredictor, rows: Rows | None) -> None:
        with needs_extra("tables"):
            import pyarrow as pa

        from seqvat.tables.arrow import SPAN_FIELDS, schema_of

        self.rows = rows
        fields = [("text", pa.string()), *schema_of(predictor)]
        if rows:
            types = SPAN_FIELDS | {f"{name}_probability": pa.float64() for name in predictor.labels}
            types["kb_candidates"] = pa.string()  # a row's cell is text
            fields = [(name, types.get(name, pa.string())) for name in rows.columns]
        self.schema = pa.schema([("id", pa.string()), *fields])

    def lay_out(self, answers: Answers) -> Any:
        from seqvat.tables.arrow import as_batch

        table = []
        for record_id, answer in answers:
            if not isinstance(record_id, str):
                record_id = json.dumps(record_id, ensure_ascii=False)
            table += [{**row, "id": record_id} for row in self._rows_of(answer)]
        return as_batch(table, self.schema)

    @contextmanager
    def writing(self, write: Write) -> Iterator[Callable[[Any], None]]:
        from pyarrow import Table, parquet

        waiting: list[Any] = []

        def write_group() -> None:
            file.write_table(Table.from_batches(waiting, self.schema))
            waiting.clear()

        def add(batch: Any) -> None:
            if len(batch):
                waiting.append(batch)
            if sum(map(len, waiting)) >= _ROWS_A_GROUP:
                write_group()

        sink = SimpleNamespace(write=lambda content: write(bytes(content)), closed=False)
        with parquet.ParquetWriter(sink, self.schema) as file:
            try:
                yield add
            finally:  # so that what was finished before a bad record can be read
                if waiting:
                    write_group()

    def _rows_of(self, answer: Prediction | DataError) -> Iterable[Mapping[str, Any]]:
        from seqvat.tables.arrow import as_row

        if not self.rows:
            return [as_row(answer)]
        return [] if isinstance(answer, DataError) else self.rows(answer)


OutputFormat = TextFormat | WorkbookFormat | ParquetFormat


def output_format_of(
    name: str,
    predictor: BasePredictor,
    *,
    title: str = "",
    is_file: bool = False,
    is_in_source: bool = False,
    rows_by: str | None = None,
    has_pages: bool = False,
) -> OutputFormat:
    """Return the format called `name`. `is_in_source` says that the output lies in the folder that is being tagged."""
    rows = Rows(predictor, rows_by, has_pages=has_pages)
    if name in ("csv", "tsv"):
        table = _DelimitedTable(rows, delimiter="," if name == "csv" else "\t")
        # Without a byte-order mark, Excel misreads every accent. A pipe's reader would not expect one.
        mark = "\ufeff" if is_file else ""
        return TextFormat(table.text_of, head=mark + table.lines([["id", *rows.columns]]))
    if name == "xlsx":
        return WorkbookFormat(rows)
    if name == "parquet":
        return ParquetFormat(predictor, rows if rows_by else None)
    if name == "html":
        page = render_page("predictions", title=title, style=MARKS, script=Script.named("predictions"))
        head, foot = page.split("<!-- records -->")
        return TextFormat(_html_section, head, foot)
    if name == "conll":  # nothing else in it would tell a rerun that it is not data
        return TextFormat(_conll_block, head=CONLL_MARK if is_in_source else "")
    return TextFormat(_json_line)


def _json_line(_: object, answer: Prediction | DataError) -> str:
    if isinstance(answer, DataError):
        return json_line({"error": str(answer)})
    if len(answer["text"]) > PART_LENGTH:  # one character beyond Latin-1 would double the memory of the whole line
        return json.dumps(answer, ensure_ascii=True) + "\n"
    return json_line(answer)


def _conll_block(_: object, answer: Prediction | DataError) -> str:
    if isinstance(answer, DataError):
        return conll_block((), ())
    labels = {name: each["label"] for name, each in answer.get("labels", {}).items()}
    return conll_comments(labels) + conll_block(answer["words"], answer["tags"])


@dataclass(frozen=True)
class _DelimitedTable:
    rows: Rows
    delimiter: str

    def text_of(self, record_id: object, answer: Prediction | DataError) -> str:
        return self.lines(_table_rows(self.rows, record_id, answer))

    def lines(self, rows: Iterable[Sequence[object]]) -> str:
        text = io.StringIO()
        csv.writer(text, delimiter=self.delimiter).writerows(map(csv_cell, row) for row in rows)
        return text.getvalue()


def _table_rows(rows: Rows, record_id: object, answer: Prediction | DataError) -> list[Sequence[object]]:
    """Return the cells of each row of one record, with its id first."""
    if isinstance(answer, DataError):
        return []
    if isinstance(record_id, float | list | dict):  # which would be rounded, or written as Python
        record_id = json.dumps(record_id, ensure_ascii=False)
    return [(record_id, *row.values()) for row in rows(answer)]


def _sheet_cell(sheet: Any, value: object) -> Any:
    """Return a value as a cell of a workbook. Text stays text, even if it looks like a formula."""
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

    is_long_number = isinstance(value, int) and abs(value) >= 10**15  # Excel keeps 15 digits
    if not isinstance(value, str) and not is_long_number:
        return value
    text = ILLEGAL_CHARACTERS_RE.sub("\ufffd", str(value).encode(errors="replace").decode())
    if len(text) > _CHARACTERS_A_CELL:
        raise DataError("", f"a cell of a sheet holds at most {_CHARACTERS_A_CELL:,} characters. Write CSV or Parquet.")
    cell = WriteOnlyCell(sheet, text)
    cell.data_type = "s"
    return cell


def _html_section(record_id: object, answer: Prediction | DataError) -> str:
    if isinstance(answer, DataError):
        body = f'<p class="error">{escape(str(answer))}</p>'
    elif answer["words"]:
        body = highlight(answer)
    else:
        return ""
    anchor = "doc-" + quote(str(record_id), errors="replace")
    return f'<section id="{anchor}"><h2><a href="#{anchor}">{escape(str(record_id))}</a></h2>{body}</section>\n'
