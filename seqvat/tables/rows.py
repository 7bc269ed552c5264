"""A prediction as rows of a table: one for each span, or for each span of one type, with what belongs to it."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any

from seqvat.common.errors import SeqvatError, did_you_mean
from seqvat.data.passages import Passages
from seqvat.data.prediction import PredictedSpan, Prediction, labelled_parts
from seqvat.data.segmenters import Sentences
from seqvat.formats.writers import SPAN_COLUMNS
from seqvat.inference.predictor import BasePredictor

_BETWEEN_VALUES = "; "
_BETWEEN_CANDIDATES = " or "
_CATALOGUE_FIELDS = ("kb_id", "kb_similarity", "kb_candidates")

_SpanAndCells = tuple[PredictedSpan, list[str | None]]
_Link = tuple[int, str, int]
"""The number of a row's span, the name of a column, and the number of a span that belongs in that cell."""


class Rows:
    """Lays a prediction out in rows, each of which repeats the record's sentence labels.

    A record with such labels and no span has one row all the same. Unless rows are `by` one type, a span's relations
    are in the columns that are named for them.
    """

    def __init__(self, predictor: BasePredictor, by: str | None = None, *, has_pages: bool = False) -> None:
        self._span_columns = list(SPAN_COLUMNS)
        if predictor.catalogue.types:
            self._span_columns += _CATALOGUE_FIELDS
        if has_pages:
            self._span_columns.append("page")
        label_columns = [column for name in predictor.labels for column in (name, f"{name}_probability")]
        taken = ["id", *SPAN_COLUMNS, *_CATALOGUE_FIELDS, "page", *label_columns]
        self._relations = predictor.relation_labels
        self._by = _LinkedSpans(predictor, by, taken) if by else None
        linked_columns = self._by.columns if self._by else [_apart_from(taken, name) for name in self._relations]
        self.columns = [*self._span_columns, *linked_columns, *label_columns]

    def __call__(self, prediction: Prediction) -> list[dict[str, Any]]:
        label_cells: list[object] = []
        for label in prediction.get("labels", {}).values():
            label_cells += [label["label"], label["probability"]]
        spans = self._by(prediction) if self._by else self._with_tails(prediction)
        rows = []
        for span, linked_cells in spans:
            rows.append([*(_field(span, name) for name in self._span_columns), *linked_cells])
        if label_cells and not (rows or self._by):
            rows = [[None] * (len(self.columns) - len(label_cells))]
        return [dict(zip(self.columns, [*row, *label_cells], strict=True)) for row in rows]

    def _with_tails(self, prediction: Prediction) -> Iterator[_SpanAndCells]:
        tails = defaultdict[tuple[int, str], list[PredictedSpan]](list)
        for relation in prediction.get("relations", ()):
            tails[relation["head"], relation["label"]].append(prediction["spans"][relation["tail"]])
        for row, span in enumerate(labelled_parts(prediction)):
            yield span, [_cell(tails[row, name], "text") for name in self._relations]


class _LinkedSpans:
    """Fills a column with the spans that one relation joins to the row's; or without relations, of one other type.

    Where both ends of a relation may be of the row's type, `LABEL` has the tails and `LABEL_by` the heads.
    """

    def __init__(self, predictor: BasePredictor, label: str, taken: Sequence[str]) -> None:
        span_types = predictor.span_labels if predictor.tagset.has_spans else []
        if label not in span_types:
            raise SeqvatError(f"the model finds no spans of the type {label!r}. {did_you_mean(label, span_types)}")
        self.label = label
        self._has_relations = bool(predictor.signatures)
        self._segmenter = predictor.segmenter if isinstance(predictor.segmenter, Sentences) else Sentences()
        self._two_way = {name for head, name, _ in predictor.signatures if head == label}
        self._two_way &= {name for _, name, tail in predictor.signatures if tail == label}
        self.columns: list[str] = []
        self._contents: list[tuple[str, str]] = []
        """For each column, the link's name and the field of the linked spans that it shows."""
        for name, types in self._types_by_link(predictor).items():
            column = _apart_from(taken, name)
            self.columns.append(column)
            self._contents.append((name, "text"))
            if types & predictor.catalogue.types:
                self.columns += [f"{column}_{field}" for field in _CATALOGUE_FIELDS]
                self._contents += [(name, field) for field in _CATALOGUE_FIELDS]

    def __call__(self, prediction: Prediction) -> Iterator[_SpanAndCells]:
        """Yield each span of the type, with its cells."""
        spans = prediction["spans"]
        links = self._by_relations(prediction) if self._has_relations else self._by_passages(prediction)
        linked = defaultdict[tuple[int, str], list[PredictedSpan]](list)
        for row, name, other in links:
            linked[row, name].append(spans[other])
        for row, span in enumerate(spans):
            if span["label"] == self.label:
                yield span, [_cell(linked[row, name], field) for name, field in self._contents]

    def _types_by_link(self, predictor: BasePredictor) -> dict[str, set[str]]:
        if not self._has_relations:
            return {name: {name} for name in predictor.span_labels if name != self.label}
        types: dict[str, set[str]] = {}
        for head, name, tail in predictor.signatures:
            tails = types.setdefault(name, set())
            heads = types.setdefault(self._name_from_tail(name), set())
            if head == self.label:
                tails.add(tail)
            if tail == self.label:
                heads.add(head)
        return types

    def _by_relations(self, prediction: Prediction) -> Iterator[_Link]:
        for relation in prediction["relations"]:
            yield relation["head"], relation["label"], relation["tail"]
            yield relation["tail"], self._name_from_tail(relation["label"]), relation["head"]

    def _by_passages(self, prediction: Prediction) -> Iterator[_Link]:
        """Link all the spans of a passage. Where two types take turns, as in "2 eggs and 3 figs", pair them off."""
        for numbers_by_type in self._spans_by_passage(prediction):
            rows = numbers_by_type.pop(self.label, [])
            for label, others in numbers_by_type.items():
                takes_turns = len(rows) == len(others) and sorted(rows + others)[::2] in (rows, others)
                pairs = zip(rows, others, strict=True) if takes_turns else product(rows, others)
                for row, other in pairs:
                    yield row, label, other

    def _spans_by_passage(self, prediction: Prediction) -> list[dict[str, list[int]]]:
        """Group the spans' numbers by passage, and then by type. No passage ends inside a span."""
        spans = prediction["spans"]
        inside = {place for span in spans for place in range(span["start"] + 1, span["end"])}
        passages = Passages(prediction["text"], prediction["words"], self._segmenter)
        starts = [start for start in passages.starts() if start not in inside]
        grouped = defaultdict[int, dict[str, list[int]]](dict)
        for number, span in enumerate(spans):
            grouped[bisect_right(starts, span["start"])].setdefault(span["label"], []).append(number)
        return list(grouped.values())

    def _name_from_tail(self, relation: str) -> str:
        return f"{relation}_by" if relation in self._two_way else relation


def _field(span: PredictedSpan, name: str) -> Any:
    if name == "kb_candidates":
        return _BETWEEN_CANDIDATES.join(span.get("kb_candidates", ())) or None
    return span.get(name)


def _cell(spans: Sequence[PredictedSpan], field: str) -> str | None:
    """Join one field of several spans. One that lacks it leaves a gap, so that the columns stay in step."""
    values = [_field(span, field) for span in spans]
    if all(value is None for value in values):
        return None
    return _BETWEEN_VALUES.join("" if value is None else str(value) for value in values)


def _apart_from(taken: Sequence[str], name: str) -> str:
    return f"{name}_span" if name in taken else name
