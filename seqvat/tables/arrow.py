"""Predictions as Arrow columns, whose types depend on the model and never on the rows."""

from collections.abc import Mapping, Sequence
from itertools import islice
from typing import Any

import pyarrow as pa

from seqvat.common.errors import DataError, did_you_mean
from seqvat.data.prediction import Prediction, labelled_parts
from seqvat.inference.predictor import BasePredictor, collector_paused

SPAN_FIELDS = {
    "label": pa.string(),
    "text": pa.string(),
    "start": pa.int64(),
    "end": pa.int64(),
    "probability": pa.float64(),
    "kb_id": pa.string(),
    "kb_similarity": pa.float64(),
    "kb_candidates": pa.list_(pa.string()),
    "page": pa.int64(),
}
_ROWS_AT_ONCE = 256  # only so many rows are held as Python objects
_LABEL = pa.struct({"label": pa.string(), "probability": pa.float64()})
_RELATION = pa.struct({"label": pa.string(), "head": pa.int64(), "tail": pa.int64(), "probability": pa.float64()})


def schema_of(predictor: BasePredictor) -> pa.Schema:
    fields = {"spans": pa.list_(pa.struct(SPAN_FIELDS)), "error": pa.string()}
    fields |= {"labels": pa.struct(dict.fromkeys(predictor.labels, _LABEL))} if predictor.labels else {}
    return pa.schema(fields | ({"relations": pa.list_(_RELATION)} if predictor.relation_labels else {}))


def as_row(prediction: Prediction | DataError) -> Mapping[str, Any]:
    """Return the added cells of one row. With plain tags, each word is a span."""
    if isinstance(prediction, DataError):
        return {"error": str(prediction)}
    kept = {key: value for key, value in prediction.items() if key in ("text", "labels", "relations")}
    return kept | {"spans": list(labelled_parts(prediction))}


def as_batch(rows: Sequence[Mapping[str, Any]], schema: pa.Schema) -> pa.RecordBatch:
    try:
        return pa.RecordBatch.from_pylist(rows, schema)
    except UnicodeEncodeError:  # half of a surrogate pair, which JSON and Python allow and Arrow does not
        return pa.RecordBatch.from_pylist(_encodable(rows), schema)


def tag_table(predictor: BasePredictor, table: Any, text_column: str) -> Any:
    is_arrow = isinstance(table, pa.Table | pa.RecordBatch)
    if not (is_arrow or hasattr(table, "iloc") or hasattr(table, "with_columns")):
        raise TypeError(f"tag_table takes an Arrow table or batch, or a DataFrame, not a {type(table).__name__}")
    if hasattr(table, "with_columns"):  # Polars
        return type(table)(tag_table(predictor, table.to_arrow(), text_column))
    names = list(table.schema.names if is_arrow else table.columns)
    if text_column not in names:
        raise DataError("", f"the table has no column {text_column!r}. {did_you_mean(text_column, map(str, names))}")
    if names.count(text_column) > 1:
        raise DataError("", f"the table has {names.count(text_column)} columns called {text_column!r}. Keep one.")
    taken = [name for name in schema_of(predictor).names if name in names]
    if taken:
        raise DataError("", f"the table has a column {taken[0]!r} already. Rename or drop it.")
    column = table[text_column]
    texts = column.to_pylist() if is_arrow else column.astype(object).where(column.notna(), None).tolist()
    answers = predictor.predictions_or_errors(["" if text is None else text for text in texts])
    schema, rows = schema_of(predictor), map(as_row, answers)
    with collector_paused():
        parts = [as_batch(list(islice(rows, _ROWS_AT_ONCE)), schema) for _ in range(0, len(texts), _ROWS_AT_ONCE)]
    added = pa.concat_batches([as_batch([], schema), *parts])
    if not is_arrow:
        import pandas

        return table.assign(
            **{name: pandas.Series(added[name].to_pylist(), table.index, object) for name in added.schema.names}
        )
    for field, values in zip(added.schema, added.columns, strict=True):
        table = table.append_column(field, values)
    return table


def _encodable(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _encodable(each) for key, each in value.items()}
    if isinstance(value, list):
        return list(map(_encodable, value))
    return value.encode(errors="replace").decode() if isinstance(value, str) else value
