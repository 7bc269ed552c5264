"""The output formats of `predict`. Each is written a record at a time."""

import csv
import io
import json
from collections.abc import Callable, Iterable, Sequence
from html import escape
from typing import NamedTuple

from seqvat.common.errors import DataError
from seqvat.data.prediction import Prediction, labelled_parts
from seqvat.formats.writers import SPAN_COLUMNS, conll_block, conll_comments, json_line
from seqvat.inference.long_texts import PART_LENGTH
from seqvat.reports.markups import csv_cell
from seqvat.reports.pages import STYLE, highlight, render_page


class OutputFormat(NamedTuple):
    record: Callable[[object, Prediction | DataError], str]
    """From a record's id, and its prediction or the reason why it has none."""
    head: str = ""
    foot: str = ""


def output_format_of(name: str, *, title: str, is_file: bool, labels: Sequence[str] = ()) -> OutputFormat:
    """`labels` are the names of the sentence labels that the model predicts."""
    if name == "csv":
        # Without a byte-order mark, Excel misreads every accent. A pipe's reader would not expect one.
        header = ["id", *SPAN_COLUMNS, *(column for label in labels for column in (label, f"{label}_probability"))]
        return OutputFormat(_span_rows, "\ufeff" * is_file + _csv_rows([header]))
    if name == "html":
        return OutputFormat(_section, *render_page("predictions", title=title, style=STYLE).split("<!-- records -->"))
    if name == "conll":
        return OutputFormat(_conll)
    return OutputFormat(_json)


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


def _span_rows(record_id: object, prediction: Prediction | DataError) -> str:
    """Each row repeats the record's sentence labels. If it has those and no span, it has one row all the same."""
    if isinstance(prediction, DataError):
        return ""
    if isinstance(record_id, float | list | dict):  # which would be rounded, or written as Python
        record_id = json.dumps(record_id, ensure_ascii=False)
    labels = [cell for each in prediction.get("labels", {}).values() for cell in (each["label"], each["probability"])]
    rows = [list(map(span.get, SPAN_COLUMNS)) for span in labelled_parts(prediction)]
    if labels and not rows:
        rows = [[""] * len(SPAN_COLUMNS)]
    return _csv_rows((record_id, *row, *labels) for row in rows)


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
    return f"<section><h2>{escape(str(record_id))}</h2>{body}</section>\n"
