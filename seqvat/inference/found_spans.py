"""The spans that a linear chain predicts, each with its exact probability.

A span's probability is the total of all sequences that hold exactly that span. By the Markov property,

    p(span) = p(its first tag) * Π p(next tag | tag before) * (1 - p(it goes on | its last tag))

A type that was merged from several has the sum of their probabilities.

Sentences lie end to end: W words in all, L tags, and N spans.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from seqvat.data.tagset import TagSet
from seqvat.inference.batches import Array

NextTags = Callable[[Array, Array], Array]
"""From some words (n,) and the tags just before them (n,), the probability of each of their own tags (n, L)."""

_NEGLIGIBLE = 1e-4
"""The probability below which a span adds nothing to that of a merged type."""


class FoundSpans(NamedTuple):
    """Four arrays (N,). `afters` is the word after each span, and `labels` are places in the tag set's labels."""

    firsts: Array
    afters: Array
    labels: Array
    probabilities: Array

    def select(self, places: Array) -> "FoundSpans":
        return FoundSpans(*(array[places] for array in self))


def spans_on_path(path: Array, marginals: Array, conditionals: Array, lengths: Array, tagset: TagSet) -> FoundSpans:
    """Return the spans of the tags in `path` (W,). With plain tags, every word is one.

    `marginals` and `conditionals` are (W, L), and the latter are given `path`.
    """
    ends, words = lengths.cumsum(), np.arange(len(path))
    label_of, goes_on = tagset.span_tables
    labels, continues = label_of[path], goes_on[path]
    continues[ends - lengths] = False
    continues[1:] &= labels[1:] == labels[:-1]
    edges = np.flatnonzero(~continues)
    factors = np.where(continues, conditionals[words, path], marginals[words, path])
    probabilities = np.multiply.reduceat(factors, edges, dtype=np.float64)
    found = FoundSpans(edges, np.append(edges[1:], len(path)), labels[edges], probabilities)
    found = found.select(found.labels >= 0)

    is_followed = found.afters < ends[np.searchsorted(ends, found.firsts, side="right")]
    longer = goes_on & (label_of == found.labels[is_followed, None])  # (N, L)
    found.probabilities[is_followed] *= 1 - (conditionals[found.afters[is_followed]] * longer).sum(1)
    return found


def probable_spans(
    marginals: Array, next_tags: NextTags, lengths: Array, tagset: TagSet, threshold: float
) -> FoundSpans:
    """Return the spans whose own probability reaches `threshold`, in order. Of two that overlap, the likelier stays."""
    if tagset.has_merged_types:
        spans = _of_merged_types(marginals, next_tags, lengths, tagset)
        spans = spans.select(spans.probabilities >= threshold)
    else:
        spans = _spans_from(threshold, marginals, next_tags, lengths, tagset)
    return _without_overlaps(spans, len(marginals))


def with_merged_probabilities(
    spans: FoundSpans, marginals: Array, next_tags: NextTags, lengths: Array, tagset: TagSet
) -> FoundSpans:
    """Return the spans of a path, each with the probability of all the types that have its name."""
    merged = _of_merged_types(marginals, next_tags, lengths, tagset)
    totals = dict(zip(map(tuple, _keys(merged, tagset).tolist()), merged.probabilities.tolist(), strict=True))
    probabilities = [totals.get(tuple(key), 0.0) for key in _keys(spans, tagset).tolist()]
    return spans._replace(probabilities=np.maximum(spans.probabilities, probabilities))


def _of_merged_types(marginals: Array, next_tags: NextTags, lengths: Array, tagset: TagSet) -> FoundSpans:
    """Return every span that is not negligible, with one for all that have the same words and the same name."""
    spans = _spans_from(_NEGLIGIBLE, marginals, next_tags, lengths, tagset)
    distinct, place = np.unique(_keys(spans, tagset), axis=0, return_inverse=True)
    firsts, afters, labels = distinct.T
    return FoundSpans(firsts, afters, labels, np.bincount(place.ravel(), spans.probabilities, len(distinct)))


def _keys(spans: FoundSpans, tagset: TagSet) -> Array:
    """(N, 3) The ends of each span, and the first place of its name in the tag set's labels."""
    first_places = np.array([tagset.labels.index(label) for label in tagset.labels])
    return np.column_stack([spans.firsts, spans.afters, first_places[spans.labels]])


def _spans_from(threshold: float, marginals: Array, next_tags: NextTags, lengths: Array, tagset: TagSet) -> FoundSpans:
    """Return all the spans whose probability reaches `threshold`.

    No span is more probable than its beginning. So the search starts from each first tag that reaches the threshold,
    and adds a word at a time for as long as the beginning still does.
    """
    label_of, goes_on = tagset.span_tables
    is_last = np.full(len(marginals), False)
    is_last[lengths.cumsum() - 1] = True

    firsts, tags = np.nonzero((marginals >= threshold) & (label_of >= 0) & ~goes_on)
    beginnings = FoundSpans(firsts, firsts + 1, label_of[tags], marginals[firsts, tags].astype(np.float64))
    candidates = [beginnings.select(np.arange(0))]
    while len(tags):
        has_next = ~is_last[beginnings.afters - 1]
        going_on = np.zeros((len(tags), len(tagset)))
        going_on[has_next] = next_tags(beginnings.afters[has_next], tags[has_next])
        going_on *= goes_on  # the scheme lets a span go on only with tags of its own type

        whole = beginnings._replace(probabilities=beginnings.probabilities * (1 - going_on.sum(1)))
        candidates.append(whole.select(whole.probabilities >= threshold))

        longer = beginnings.probabilities[:, None] * going_on
        kept, tags = np.nonzero(longer >= threshold)
        beginnings = beginnings.select(kept)
        beginnings = beginnings._replace(afters=beginnings.afters + 1, probabilities=longer[kept, tags])
    return FoundSpans(*map(np.concatenate, zip(*candidates, strict=True)))


def _without_overlaps(spans: FoundSpans, num_words: int) -> FoundSpans:
    firsts, afters = spans.firsts.tolist(), spans.afters.tolist()
    is_taken = bytearray(num_words)
    kept = []
    for place in np.argsort(-spans.probabilities, kind="stable").tolist():
        first, after = firsts[place], afters[place]
        if not any(is_taken[first:after]):
            is_taken[first:after] = b"\1" * (after - first)
            kept.append(place)
    kept.sort(key=firsts.__getitem__)
    return spans.select(np.array(kept, np.int64))
