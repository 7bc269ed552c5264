"""A prediction as rows of a table: one for each span, or for each span of one type, with what belongs to it."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

from seqvat.common.errors import SeqvatError, did_you_mean
from seqvat.data.prediction import PredictedSpan, Prediction, labelled_parts
from seqvat.data.segmenters import Sentences
from seqvat.data.sentence import Sentence, Source
from seqvat.data.text import find_words
from seqvat.data.word_rule import NEW_LINE
from seqvat.formats.writers import SPAN_COLUMNS
from seqvat.inference.predictor import BasePredictor

_BETWEEN_VALUES = "; "
_ID = "_kb_id"


class Rows:
    """Each row repeats the record's sentence labels. If it has those and no span, it has one row all the same.

    Unless rows are `by` one type, a span's relations are in the columns that are named for them.
    """

    def __init__(self, predictor: BasePredictor, by: str | None = None, *, has_pages: bool = False) -> None:
        self._of_span = [
            *SPAN_COLUMNS,
            *["kb_id", "kb_similarity"] * bool(predictor.catalogue.types),
            *["page"] * has_pages,
        ]
        self._relations = [] if by else predictor.relation_labels
        self._of_labels = [column for name in predictor.labels for column in (name, f"{name}_probability")]
        taken = ["id", *SPAN_COLUMNS, "kb_id", "kb_similarity", "page", *self._of_labels]
        self._by = _Belongings(predictor, by, taken) if by else None
        others = self._by.columns if self._by else [_apart_from(taken, name) for name in self._relations]
        self.columns = [*self._of_span, *others, *self._of_labels]

    def __call__(self, prediction: Prediction) -> list[dict[str, Any]]:
        labels = [
            cell for each in prediction.get("labels", {}).values() for cell in (each["label"], each["probability"])
        ]
        found = self._by(prediction) if self._by else self._with_tails(prediction)
        rows = [[*map(span.get, self._of_span), *others] for span, others in found]
        if labels and not (rows or self._by):
            rows = [[None] * (len(self.columns) - len(labels))]
        return [dict(zip(self.columns, [*row, *labels], strict=True)) for row in rows]

    def _with_tails(self, prediction: Prediction) -> Iterator[tuple[PredictedSpan, list[str | None]]]:
        tails = defaultdict[tuple[int, str], list[str]](list)
        for relation in prediction.get("relations", ()):
            tails[relation["head"], relation["label"]].append(prediction["spans"][relation["tail"]]["text"])
        for row, span in enumerate(labelled_parts(prediction)):
            yield span, [_BETWEEN_VALUES.join(tails[row, name]) or None for name in self._relations]


class _Belongings:
    """A column holds the spans that one relation joins to the row's; or without relations, one other type.

    Where both ends of a relation may be of the row's type, `LABEL` has the tails and `LABEL_by` the heads.
    """

    def __init__(self, predictor: BasePredictor, label: str, taken: Sequence[str]) -> None:
        if label not in predictor.span_labels or not predictor.tagset.has_spans:
            advice = did_you_mean(label, predictor.span_labels if predictor.tagset.has_spans else ())
            raise SeqvatError(f"the model finds no spans of the type {label!r}. {advice}")
        self.label = label
        self._has_relations = bool(predictor.signatures)
        segmenter = predictor.segmenter if isinstance(predictor.segmenter, Sentences) else Sentences()
        self._segmenter = replace(segmenter, whole_up_to=0, narrowest_page=0, at_tabs=False)
        self._two_way = {name for head, name, _ in predictor.signatures if head == label}
        self._two_way &= {name for _, name, tail in predictor.signatures if tail == label}
        others = {name: {name} for name in predictor.span_labels if name != label and not self._has_relations}
        for head, name, tail in predictor.signatures:
            others.setdefault(name, set()).update([tail] * (head == label))
            others.setdefault(self._as_tail(name), set()).update([head] * (tail == label))
        self._names = {key: _apart_from(taken, key) for key in others}
        self._with_ids = {key for key, types in others.items() if types & predictor.catalogue.types}
        self.columns = [name + suffix for key, name in self._names.items() for suffix in self._suffixes(key)]

    def __call__(self, prediction: Prediction) -> Iterator[tuple[PredictedSpan, list[str | None]]]:
        """Each span of the type, and its cells."""
        spans = prediction["spans"]
        belonging = defaultdict[tuple[int, str], list[PredictedSpan]](list)
        for row, key, other in self._related(prediction) if self._has_relations else self._beside(prediction):
            belonging[row, key].append(spans[other])
        for row in (row for row, span in enumerate(spans) if span["label"] == self.label):
            yield (
                spans[row],
                [
                    _BETWEEN_VALUES.join(_value(span, suffix) for span in belonging[row, key]) or None
                    for key in self._names
                    for suffix in self._suffixes(key)
                ],
            )

    def _related(self, prediction: Prediction) -> Iterator[tuple[int, str, int]]:
        for relation in prediction["relations"]:
            yield relation["head"], relation["label"], relation["tail"]
            yield relation["tail"], self._as_tail(relation["label"]), relation["head"]

    def _beside(self, prediction: Prediction) -> Iterator[tuple[int, str, int]]:
        """Where two types take turns, as in "2 eggs and 3 figs", each span gets its own. Otherwise all get all."""
        starts, parts = sorted(self._starts(prediction)), defaultdict[int, dict[str, list[int]]](dict)
        for number, span in enumerate(prediction["spans"]):
            parts[bisect_right(starts, span["start"])].setdefault(span["label"], []).append(number)
        for by_type in parts.values():
            rows = by_type.pop(self.label, [])
            for label, others in by_type.items():
                merged = sorted(rows + others)
                takes_turns = len(rows) == len(others) and merged[::2] in (rows, others)
                pairs = zip(rows, others, strict=True) if takes_turns else ((a, b) for a in rows for b in others)
                yield from ((row, label, other) for row, other in pairs)

    def _starts(self, prediction: Prediction) -> Iterator[int]:
        """Of each line, and of the sentences in a line of prose. A list's item has none: "1 tbsp. Olive oil"."""
        text = prediction["text"]
        lines = [0, *(found.end() for found in NEW_LINE.finditer(text)), len(text)]
        offsets = find_words(prediction["words"], text) or []
        word_starts = [start for start, _ in offsets]
        for start, end in pairwise(lines):
            yield start
            own = slice(bisect_right(word_starts, start - 1), bisect_right(word_starts, end - 1))
            if text[start:end].rstrip().rstrip("\"'”’)").endswith((*".!?。",)):
                line = Sentence(prediction["words"][own], source=Source(text=text, offsets=offsets[own]))
                yield from (word_starts[own][word] for word in self._segmenter.starts(line) if word < len(line))

    def _as_tail(self, relation: str) -> str:
        return relation + "_by" * (relation in self._two_way)

    def _suffixes(self, key: str) -> list[str]:
        return ["", _ID] if key in self._with_ids else [""]


def _value(span: PredictedSpan, suffix: str) -> str:
    return (span.get("kb_id") or "") if suffix else span["text"]


def _apart_from(taken: Sequence[str], name: str) -> str:
    return name + "_span" * (name in taken)
