"""Choosing which raw sentences to label next."""

import heapq
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice, pairwise
from operator import itemgetter
from typing import Any, NamedTuple

from seqvat.data.features import fold
from seqvat.data.prediction import Prediction, labelled_parts
from seqvat.data.retokenizing import recut
from seqvat.data.sentence import INTENT, Sentence
from seqvat.formats.label_studio_tasks import usual_field
from seqvat.inference.cutting import Prepared, shown_offsets
from seqvat.inference.predictor import BasePredictor, read_records, windows
from seqvat.inference.readings import confidence_of

_CANDIDATES_A_PICK = 20
_ORIGIN = ("id", "record_start", "record_end")
_NEAR_DUPLICATE = 0.5  # Jaccard overlap of words and word pairs


class Pick(Prediction):
    """A prediction with an `uncertainty`, and its place in its record's text."""

    record_start: int
    record_end: int


class _Candidate(NamedTuple):
    query: Prepared
    start: int = 0
    """Where its text starts in its record's."""

    @property
    def sentences(self) -> Sequence[Sentence]:
        return self.query.sentences or [self.query.sentence]


def select(
    predictor: BasePredictor,
    pool: Iterable[Prepared],
    n: int,
    *,
    labelled: Iterable[Sentence] = (),
    whole_records: bool = False,
) -> list[Pick]:
    """The `n` sentences whose best answer is least probable, without near-duplicates of each other or of `labelled`.

    The answer is the tags and what any heads predict. Whole records are ranked by the geometric mean over their
    sentences, so that length alone does not count.

    Text that is unlike the model's own gets at least its share of the pool, since a model may be sure of it and wrong.
    The pool is streamed; only a bounded number of candidates is held.
    """
    chosen = Neighbours()
    labelled = (recut(record, predictor.tokenizer, has_spans=predictor.tagset.has_spans) for record in labelled)
    for sentence in labelled if whole_records else predictor.segmenter.cut(labelled):
        chosen.add(sentence.words)
    usual, strange, share = _least_confident(predictor, pool, _CANDIDATES_A_PICK * n + 1_000, whole_records)
    picks: list[Pick] = []
    for quota, candidates in ((round(share * n), strange), (n, sorted(usual + strange, key=itemgetter(0)))):
        for confidence, candidate in candidates:
            if len(picks) < quota and not chosen.has_one_like(words := _words(candidate)):
                chosen.add(words)
                query, start = candidate
                (reading,) = read_records(predictor, [candidate.sentences])
                prediction, end = predictor.describe(query, reading), start + len(query.text)
                picks.append({**prediction, "record_start": start, "record_end": end, "uncertainty": 1 - confidence})
    return sorted(picks, key=lambda pick: -pick["uncertainty"])


def for_doccano(pick: Pick) -> dict[str, Any]:
    """doccano counts UTF-16 units. `Comments`, which its own exports have, tells seqvat's reader so."""
    text = pick["text"]
    wide = [position for position, character in enumerate(text) if character > "\uffff"]

    def in_units(position: int) -> int:
        return position + bisect_left(wide, position)

    spans = [[in_units(span["start"]), in_units(span["end"]), span["label"]] for span in labelled_parts(pick)]
    labelled: dict[str, Any] = {"label": spans}
    if intent := pick.get("labels", {}).get(INTENT):  # for a project of intent detection and slot filling
        labelled = {"entities": spans, "cats": [intent["label"]] if intent["label"] else []}
    return {"text": text, **labelled, **_fields(pick, "uncertainty", *_ORIGIN), "Comments": []}


def for_label_studio(pick: Pick) -> dict[str, Any]:
    """For an interface with the usual names: `Text` is "text", `Labels` "label", and `Choices` "intent" or the like."""
    results = list(usual_field(list(pick.get("labels", ()))).results(pick))
    data = {"text": pick["text"], **_fields(pick, *_ORIGIN)}
    return {"data": data, "predictions": [{"score": 1 - pick["uncertainty"], "result": results}]}


def _fields(pick: Pick, *keys: str) -> dict[str, Any]:
    return {key: pick.get(key) for key in keys if key in pick}


def _least_confident(
    predictor: BasePredictor, pool: Iterable[Prepared], limit: int, whole_records: bool
) -> tuple[list[tuple[float, _Candidate]], list[tuple[float, _Candidate]], float]:
    """Those of the usual text and of the strange, and the share of the strange.

    Exact repeats are dropped on the way, so that one frequent sentence cannot fill a list.
    """
    kept: list[dict[tuple[str, ...], tuple[float, _Candidate]]] = [{}, {}]
    counts = [0, 0]
    for window in windows((query for query in pool if query.offsets), lambda query: len(query.offsets)):
        candidates = [each for query in window for each in ([_Candidate(query)] if whole_records else _apart(query))]
        readings = iter(predictor.read([sentence for each in candidates for sentence in each.sentences], top_k=1))
        for candidate in candidates:
            confidence = confidence_of(list(islice(readings, len(candidate.sentences))))
            counts[is_strange := predictor.drift.is_strange(candidate.sentences)] += 1
            kept[is_strange].setdefault(tuple(map(fold, _words(candidate))), (confidence, candidate))
        kept = [dict(heapq.nsmallest(limit, own.items(), key=lambda item: item[1][0])) for own in kept]
    return list(kept[0].values()), list(kept[1].values()), counts[1] / max(sum(counts), 1)


def _apart(query: Prepared) -> Iterator[_Candidate]:
    """Each sentence of a record as a query of its own, which holds on to no more of the record's text."""
    if len(query.sentences) <= 1:
        yield _Candidate(query)
        return
    record_offsets = iter(query.offsets)
    for sentence in query.sentences:
        offsets = sentence.source.offsets or list(islice(record_offsets, len(sentence)))
        shift = offsets[0][0]
        text, own = query.text[shift : offsets[-1][1]], [(start - shift, end - shift) for start, end in offsets]
        source = replace(sentence.source, id=query.sentence.source.id, text=text, offsets=own)
        alone = replace(sentence, source=source)
        if shown := shown_offsets(alone):
            yield _Candidate(Prepared(text[: shown[-1][1]], shown, alone, [alone]), shift)


def _words(candidate: _Candidate) -> list[str]:
    return [word for sentence in candidate.sentences for word in sentence.words]


class Neighbours:
    """Sentences indexed by their words and word pairs."""

    def __init__(self) -> None:
        self._sizes: list[int] = []
        self._holders: dict[object, list[int]] = {}

    def add(self, words: Sequence[str]) -> None:
        grams = _grams(words)
        for gram in grams:
            self._holders.setdefault(gram, []).append(len(self._sizes))
        self._sizes.append(len(grams))

    def has_one_like(self, words: Sequence[str]) -> bool:
        grams = _grams(words)
        shared = Counter(number for gram in grams for number in self._holders.get(gram, ()))
        return any(
            count >= _NEAR_DUPLICATE * (len(grams) + self._sizes[number] - count) for number, count in shared.items()
        )


def _grams(words: Sequence[str]) -> set[object]:
    folded = [fold(word) for word in words]
    return {*folded, *pairwise(folded)}
