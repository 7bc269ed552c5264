"""Choosing which raw sentences to label next."""

import heapq
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice, pairwise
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
_SOURCE_KEYS = ("id", "record_start", "record_end")
_NEAR_DUPLICATE = 0.5  # Jaccard overlap of words and word pairs


class Pick(Prediction):
    """A prediction with an `uncertainty`, and its place in its record's text."""

    record_start: int
    record_end: int


class _Candidate(NamedTuple):
    """A sentence or a record that may be picked."""

    query: Prepared
    start: int = 0
    """Where its text starts in its record's."""

    @property
    def sentences(self) -> Sequence[Sentence]:
        return self.query.sentences or [self.query.sentence]

    @property
    def words(self) -> list[str]:
        return [word for sentence in self.sentences for word in sentence.words]


class _ScoredCandidate(NamedTuple):
    confidence: float
    candidate: _Candidate


class _Shortlist:
    """The least confident candidates so far. Exact repeats are dropped, or a frequent sentence could fill it."""

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self.offered = 0
        self._by_words: dict[tuple[str, ...], _ScoredCandidate] = {}

    def offer(self, scored: _ScoredCandidate) -> None:
        self.offered += 1
        self._by_words.setdefault(tuple(map(fold, scored.candidate.words)), scored)

    def trim(self) -> None:
        """Keep only the `limit` least confident, in that order."""
        kept = heapq.nsmallest(self.limit, self._by_words.items(), key=lambda item: item[1].confidence)
        self._by_words = dict(kept)

    @property
    def candidates(self) -> list[_ScoredCandidate]:
        return list(self._by_words.values())


def select(
    predictor: BasePredictor,
    pool: Iterable[Prepared],
    n: int,
    *,
    labelled: Iterable[Sentence] = (),
    whole_records: bool = False,
) -> list[Pick]:
    """Pick the `n` sentences whose best answer is least probable, with no near-duplicates of each other or `labelled`.

    The answer is the tags and what any heads predict. Whole records are ranked by the geometric mean over their
    sentences, so that length alone does not count.

    Text that is unlike the training data gets at least its share of the pool, since a model may be sure of it and
    wrong. The pool is streamed; only a bounded number of candidates is held.
    """
    labelled = (recut(record, predictor.tokenizer, has_spans=predictor.tagset.has_spans) for record in labelled)
    if not whole_records:
        labelled = predictor.segmenter.cut(labelled)
    chosen = Neighbours()
    for sentence in labelled:
        chosen.add(sentence.words)
    picks: list[Pick] = []

    def pick_until(count: int, candidates: Iterable[_ScoredCandidate]) -> None:
        for scored in candidates:
            if len(picks) >= count:
                return
            words = scored.candidate.words
            if not chosen.has_one_like(words):
                chosen.add(words)
                picks.append(_as_pick(predictor, scored))

    usual, unusual = _least_confident(predictor, pool, _CANDIDATES_A_PICK * n + 1_000, whole_records)
    unusual_share = unusual.offered / max(usual.offered + unusual.offered, 1)
    pick_until(round(unusual_share * n), unusual.candidates)
    pick_until(n, sorted(usual.candidates + unusual.candidates, key=lambda scored: scored.confidence))
    return sorted(picks, key=lambda pick: -pick["uncertainty"])


def for_doccano(pick: Pick) -> dict[str, Any]:
    """Write a pick as a record that doccano imports.

    doccano counts UTF-16 units. The key `Comments`, which its exports have too, tells seqvat's reader so.
    """
    text = pick["text"]
    two_unit_characters = [position for position, character in enumerate(text) if character > "\uffff"]

    def in_units(position: int) -> int:
        return position + bisect_left(two_unit_characters, position)

    spans = [[in_units(span["start"]), in_units(span["end"]), span["label"]] for span in labelled_parts(pick)]
    annotations: dict[str, Any] = {"label": spans}
    intent = pick.get("labels", {}).get(INTENT)
    if intent:  # a project of intent detection and slot filling has other keys
        annotations = {"entities": spans, "cats": [intent["label"]] if intent["label"] else []}
    return {"text": text, **annotations, **_fields(pick, "uncertainty", *_SOURCE_KEYS), "Comments": []}


def for_label_studio(pick: Pick) -> dict[str, Any]:
    """Write a pick as a Label Studio task.

    It suits an interface with the usual names: `Text` is "text", `Labels` "label", and `Choices` "intent" or the like.
    """
    field = usual_field(list(pick.get("labels", ())))
    prediction = {"score": 1 - pick["uncertainty"], "result": list(field.results(pick))}
    return {"data": {"text": pick["text"], **_fields(pick, *_SOURCE_KEYS)}, "predictions": [prediction]}


def _fields(pick: Pick, *keys: str) -> dict[str, Any]:
    return {key: pick.get(key) for key in keys if key in pick}


def _as_pick(predictor: BasePredictor, scored: _ScoredCandidate) -> Pick:
    query, start = scored.candidate
    (reading,) = read_records(predictor, [scored.candidate.sentences])
    return {
        **predictor.describe(query, reading),
        "record_start": start,
        "record_end": start + len(query.text),
        "uncertainty": 1 - scored.confidence,
    }


def _least_confident(
    predictor: BasePredictor, pool: Iterable[Prepared], limit: int, whole_records: bool
) -> tuple[_Shortlist, _Shortlist]:
    """Tag the pool. Return a shortlist of the text that is like the training data, and one of the rest."""
    usual, unusual = _Shortlist(limit), _Shortlist(limit)
    with_words = (query for query in pool if query.offsets)
    for window in windows(with_words, lambda query: len(query.offsets)):
        if whole_records:
            candidates = [_Candidate(query) for query in window]
        else:
            candidates = [candidate for query in window for candidate in _sentence_candidates(query)]
        sentences = [sentence for candidate in candidates for sentence in candidate.sentences]
        readings = iter(predictor.read(sentences, top_k=1))
        for candidate in candidates:
            confidence = confidence_of(list(islice(readings, len(candidate.sentences))))
            shortlist = unusual if predictor.drift.is_strange(candidate.sentences) else usual
            shortlist.offer(_ScoredCandidate(confidence, candidate))
        usual.trim()
        unusual.trim()
    return usual, unusual


def _sentence_candidates(query: Prepared) -> Iterator[_Candidate]:
    """Make each sentence of a record a separate query, which holds on to no more of the record's text."""
    if len(query.sentences) <= 1:
        yield _Candidate(query)
        return
    record_offsets = iter(query.offsets)
    for sentence in query.sentences:
        offsets = sentence.source.offsets or list(islice(record_offsets, len(sentence)))
        shift = offsets[0][0]
        text = query.text[shift : offsets[-1][1]]
        shifted = [(start - shift, end - shift) for start, end in offsets]
        source = replace(sentence.source, id=query.sentence.source.id, text=text, offsets=shifted)
        alone = replace(sentence, source=source)
        shown = shown_offsets(alone)
        if shown:
            yield _Candidate(Prepared(text[: shown[-1][1]], shown, alone, [alone]), shift)


class Neighbours:
    """An index of sentences by their words and word pairs, which finds near-duplicates."""

    def __init__(self) -> None:
        self._ngram_counts: list[int] = []  # by sentence
        self._sentences_with: dict[object, list[int]] = {}  # by n-gram

    def add(self, words: Sequence[str]) -> None:
        number = len(self._ngram_counts)
        ngrams = _ngrams(words)
        for ngram in ngrams:
            self._sentences_with.setdefault(ngram, []).append(number)
        self._ngram_counts.append(len(ngrams))

    def has_one_like(self, words: Sequence[str]) -> bool:
        """Tell whether some sentence of the index is a near-duplicate of this one."""
        ngrams = _ngrams(words)
        shared = Counter(number for ngram in ngrams for number in self._sentences_with.get(ngram, ()))
        for number, intersection in shared.items():
            union = len(ngrams) + self._ngram_counts[number] - intersection
            if intersection >= _NEAR_DUPLICATE * union:
                return True
        return False


def _ngrams(words: Sequence[str]) -> set[object]:
    folded = [fold(word) for word in words]
    return {*folded, *pairwise(folded)}
