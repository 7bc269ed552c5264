"""Label consistency: a word that comes again in a document tends to have the same type.

Beside each sentence's exact chain stands a skip energy between the n repeats of a word, whatever their case:

    S(y) = weight / (n - 1) * Σ_{i<j} [type(y_i) = type(y_j)]

Mean field solves it. Each repeat adds the others' mean type marginals to its scores, and the chains are solved again.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np

from seqvat.data.sentence import Sentence
from seqvat.data.tagset import TagSet
from seqvat.inference.batches import Array

PASSAGE_WORDS = 2_000
"""Repeats are linked within passages of about this size, so that a long document can be tagged piece by piece."""

_ROUNDS = 2


def passages(sentences: Iterable[Sentence]) -> Iterator[list[Sentence]]:
    """Yield runs of one document's sentences. A model that is given whole runs tags as if given all at once."""
    passage: list[Sentence] = []
    words = 0
    for sentence in sentences:
        document = sentence.source.document
        if passage and (document is None or document != passage[0].source.document or words >= PASSAGE_WORDS):
            yield passage
            passage, words = [], 0
        passage.append(sentence)
        words += len(sentence)
    if passage:
        yield passage


def consistency_by_group(
    sentences: Sequence[Sentence],
    groups: Sequence[Sequence[int]],
    tagset: TagSet,
    weight: float,
    marginals: Callable[[int, Array], Array],
) -> list[Array] | None:
    """Return `consistency_scores` for sentences that are tagged in `groups` of places.

    `marginals` takes a group's number, and the scores to add.
    """
    if not weight or not any(sentence.source.document for sentence in sentences):
        return None
    ends = np.cumsum([len(sentence) for sentence in sentences])
    rows = [np.concatenate([np.arange(ends[n] - len(sentences[n]), ends[n]) for n in places]) for places in groups]

    def all_marginals(added: Array) -> Array:
        found = np.empty_like(added)
        for group, words in enumerate(rows):
            found[words] = marginals(group, added[words])
        return found

    added = consistency_scores(sentences, tagset, weight, all_marginals)
    return None if added is None else [added[words] for words in rows]


def consistency_scores(
    sentences: Sequence[Sentence], tagset: TagSet, weight: float, marginals: Callable[[Array], Array]
) -> Array | None:
    """(W, L) What to add to the scores of all the words in turn, or None if no word is repeated.

    `marginals` gives the chains' marginals (W, L) when such scores are added.
    """
    groups = _repeats(sentences)
    others = np.bincount(groups)[groups, None] - 1
    if not others.any():
        return None
    types = np.array([name[2:] if tagset.has_spans else name for name in tagset.names])
    same_type = (types[:, None] == types).astype(np.float64)
    added = np.zeros((len(groups), len(tagset)))
    for _ in range(_ROUNDS):
        by_type = marginals(added) @ same_type
        totals = np.zeros_like(by_type)
        np.add.at(totals, groups, by_type)
        added = weight * (totals[groups] - by_type) / np.maximum(others, 1)
    return added


def _repeats(sentences: Sequence[Sentence]) -> Array:
    """(W,) For each word, the place of its first occurrence in its passage. Numbers and marks are never linked."""
    groups: list[int] = []
    for passage in passages(sentences):
        first: dict[str, int] = {}
        for word in (word for sentence in passage for word in sentence.words):
            is_linked = len(passage) > 1 and word[:1].isalpha()
            groups.append(first.setdefault(word.lower(), len(groups)) if is_linked else len(groups))
    return np.array(groups, np.int64)
