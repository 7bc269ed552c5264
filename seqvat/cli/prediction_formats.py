"""The output formats of `predict`. A worker lays out some records, and the first process writes what it made."""

import csv
import io
import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from html import escape
from types import SimpleNamespace
from typing import Any
from urllib.parse import quote

from seqvat.cli.output import Write
from seqvat.common.errors import DataError
from seqvat.common.theme import MARKS
from seqvat.data.prediction import Prediction
from seqvat.formats.writers import conll_block, conll_comments, json_line
from seqvat.inference.long_texts import PART_LENGTH
from seqvat.inference.predictor import BasePredictor
from seqvat.inference.rows import Rows
from seqvat.reports.markups import csv_cell
from seqvat.reports.pages import Script, highlight, render_page

Answered = Sequence[tuple[object, Prediction | DataError]]
"""Each record's id, and its prediction or the reason why it has none."""

_ROWS_A_GROUP = 50_000


@dataclass(frozen=True)
class TextFormat:
    record: Callable[[object, Prediction | DataError], str]
    head: str = ""
    foot: str = ""

    def lay_out(self, records: Answered) -> str:
        return "".join(self.record(*each) for each in records)

    @contextmanager
    def writing(self, write: Write) -> Iterator[Callable[[str], object]]:
        """The head waits for the first record, so that a job which fails at once writes nothing."""
        waiting = [self.head]
        yield lambda text: text and write("".join([waiting.pop()] if waiting else []) + text)
        write("".join(waiting) + self.foot)


class ParquetFormat:
    """A row for each record, with the columns of `tag_table`; or else the `rows`."""

    def __init__(self, predictor: BasePredictor, rows: Rows | None) -> None:
        import pyarrow as pa

        from seqvat.inference.arrow import SPAN_FIELDS, schema_of

        self.rows = rows
        fields = [("text", pa.string()), *schema_of(predictor)]
        if rows:
            types = SPAN_FIELDS | {f"{name}_probability": pa.float64() for name in predictor.labels}
            types["kb_candidates"] = pa.string()  # a row's cell is text
            fields = [(name, types.get(name, pa.string())) for name in rows.columns]
        self.schema = pa.schema([("id", pa.string()), *fields])

    def lay_out(self, records: Answered) -> Any:
        from seqvat.inference.arrow import as_batch, as_row

        rows: list[Mapping[str, Any]] = []
        for id, prediction in records:
            own = (
                [as_row(prediction)]
                if not self.rows
                else []
                if isinstance(prediction, DataError)
                else self.rows(prediction)
            )
            rows += ({**row, "id": id if isinstance(id, str) else json.dumps(id, ensure_ascii=False)} for row in own)
        return as_batch(rows, self.schema)

    @contextmanager
    def writing(self, write: Write) -> Iterator[Callable[[Any], object]]:
        from pyarrow import Table, parquet

        waiting: list[Any] = []

        def add(*batches: Any, least: int = _ROWS_A_GROUP) -> None:
            waiting.extend(batches)
            if sum(map(len, waiting)) >= least:
                file.write_table(Table.from_batches(waiting, self.schema))
                waiting.clear()

        sink = SimpleNamespace(write=lambda content: write(bytes(content)), closed=False)
        with parquet.ParquetWriter(sink, self.schema) as file:
            try:
                yield add
            finally:  # so that what was finished before a bad record can be read
                add(least=1)


OutputFormat = TextFormat | ParquetFormat


def output_format_of(
    name: str,
    predictor: BasePredictor,
    *,
    title: str = "",
    is_file: bool = False,
    rows_by: str | None = None,
    has_pages: bool = False,
) -> OutputFormat:
    rows = Rows(predictor, rows_by, has_pages=has_pages)
    if name == "csv":
        # Without a byte-order mark, Excel misreads every accent. A pipe's reader would not expect one.
        return TextFormat(_CsvRecord(rows), "\ufeff" * is_file + _csv_rows([["id", *rows.columns]]))
    if name == "parquet":
        return ParquetFormat(predictor, rows if rows_by else None)
    if name == "html":
        page = render_page("predictions", title=title, style=MARKS, script=Script.named("predictions"))
        return TextFormat(_section, *page.split("<!-- records -->"))
    return TextFormat(_conll if name == "conll" else _json)


def _json(_: object, prediction: Prediction | DataError) -> str:
    if isinstance(prediction, DataError):
        return json_line({"error": str(prediction)})
    # One character beyond Latin-1 would double the memory of the whole line, so a huge one escapes them.
    return json.dumps(prediction) + "\n" if len(prediction["text"]) > PART_LENGTH else json_line(prediction)


def _conll(_: object, prediction: Prediction | DataError) -> str:
    if isinstance(prediction, DataError):
        return conll_block((), ())
    labels = {name: each["label"] for name, each in prediction.get("labels", {}).items()}
    return conll_comments(labels) + conll_block(prediction["words"], prediction["tags"])


@dataclass(frozen=True)
class _CsvRecord:
    rows: Rows

    def __call__(self, record_id: object, prediction: Prediction | DataError) -> str:
        if isinstance(prediction, DataError):
            return ""
        if isinstance(record_id, float | list | dict):  # which would be rounded, or written as Python
            record_id = json.dumps(record_id, ensure_ascii=False)
        return _csv_rows((record_id, *row.values()) for row in self.rows(prediction))


def _csv_rows(rows: Iterable[Iterable[object]]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows(map(csv_cell, row) for row in rows)
    return text.getvalue()


def _section(record_id: object, prediction: Prediction | DataError) -> str:
    if isinstance(prediction, DataError):
        body = f'<p class="error">{escape(str(prediction))}</p>'
    elif prediction["words"]:
        body = highlight(prediction)
    else:
        return ""
    anchor = "doc-" + quote(str(record_id), errors="replace")
    return f'<section id="{anchor}"><h2><a href="#{anchor}">{escape(str(record_id))}</a></h2>{body}</section>\n'
