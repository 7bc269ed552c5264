"""The pairs of spans that a relation may join, what is known of each, and their scores in NumPy."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from seqvat.data.spans import Span
from seqvat.data.vocabulary import appended
from seqvat.inference.batches import Array

NO_RELATION = ""
FORBIDDEN = -1e4
"""The score of a label between types that never had it. It is finite, so that a KL divergence is."""

STRETCHES = 5
"""Those of a pair: its head, its tail, the words between, and some words before and after."""

_CONTEXT = 4  # words
_DISTANCES = np.array([1, 2, 3, 4, 6, 9, 14, 22])
_MANY = 3  # spans between


class Pairs(NamedTuple):
    """The P pairs of some sentences, in the order of those."""

    spans: list[Span]
    sentence: Array
    head: Array
    """(P,) Its place in `spans`, as for `tail`."""
    tail: Array
    stretches: Array
    """(P, STRETCHES, 2) Where each starts and ends, in all the sentences' words end to end."""
    facts: Array
    """(P, F) Rows of one table: the two types, and with the direction, the distance and what lies between."""
    allowed: Array
    """(P, L)"""


@dataclass(frozen=True)
class Pairing:
    """Two spans are a pair if their types fit one of the `signatures`: a head's type, a label and a tail's type."""

    signatures: Sequence[Sequence[str]]
    max_distance: int
    first_types: Sequence[str] = ()
    """The start of `type_rows`, in a model whose types have been renamed. A merged type stands several times."""

    @cached_property
    def labels(self) -> list[str]:
        return [NO_RELATION, *dict.fromkeys(label for _, label, _ in self.signatures)]

    @cached_property
    def type_rows(self) -> list[str]:
        """The types, in the order in which the table of facts has rows for them."""
        return appended(self.first_types, (name for head, _, tail in self.signatures for name in (head, tail)))

    @cached_property
    def types(self) -> dict[str, int]:
        return {name: number for number, name in enumerate(self.type_rows)}

    @property
    def num_facts(self) -> int:
        return 2 * (len(_DISTANCES) + 1 + 3 * (_MANY + 1)) + 2 * len(self.type_rows)

    def pairs(self, spans_by_sentence: Sequence[Sequence[Span]], lengths: Array) -> Pairs:
        """Return the pairs of spans that a relation could join, with their features.

        Each sentence's spans are in order, and do not overlap. The cost is linear in their number.
        """
        kept = [
            (row, span) for row, spans in enumerate(spans_by_sentence) for span in spans if span.label in self.types
        ]
        columns = [(row, span.start, span.end, self.types[span.label]) for row, span in kept]
        sentence, starts, ends, types = np.array(columns, np.int64).reshape(-1, 4).T
        limits = lengths.cumsum()[sentence]
        openings = limits - lengths[sentence]
        starts, ends, places = starts + openings, ends + openings, np.arange(len(kept))

        partners = np.searchsorted(starts, np.minimum(ends + self.max_distance + 1, limits)) - places - 1
        first = places.repeat(partners)
        second = first + 1 + np.arange(len(first)) - (partners.cumsum() - partners)[first]
        head, tail = np.stack([first, second], 1).ravel(), np.stack([second, first], 1).ravel()
        fits = self._allowed[types[head], types[tail], 1:].any(1)
        head, tail = head[fits], tail[fits]
        first, second, is_leftwards = np.minimum(head, tail), np.maximum(head, tail), head > tail

        edges = [
            *(starts[head], ends[head], starts[tail], ends[tail], ends[first], starts[second]),
            *(np.maximum(starts[first] - _CONTEXT, openings[first]), starts[first]),
            *(ends[second], np.minimum(ends[second] + _CONTEXT, limits[second])),
        ]
        so_far = np.eye(len(self.type_rows), dtype=np.int64)[types].cumsum(0)  # (S, types)
        between = [so_far[second - 1, types[end]] - so_far[first, types[end]] for end in (head, tail)]
        counts = [np.minimum(count, _MANY) for count in (second - first - 1, *between)]
        directed = [np.searchsorted(_DISTANCES, starts[second] - ends[first], side="right"), *counts]
        *firsts, first_of_types = accumulate([len(_DISTANCES) + 1, *[_MANY + 1] * 3], initial=0)
        facts = [2 * (offset + values) + is_leftwards for offset, values in zip(firsts, directed, strict=True)]
        facts += [2 * (first_of_types + types[end]) + role for role, end in enumerate((head, tail))]
        stretches, allowed = np.stack(edges, 1).reshape(-1, STRETCHES, 2), self._allowed[types[head], types[tail]]
        return Pairs([span for _, span in kept], sentence[head], head, tail, stretches, np.stack(facts, 1), allowed)

    @cached_property
    def _allowed(self) -> Array:
        allowed = np.zeros((len(self.type_rows), len(self.type_rows), len(self.labels)), bool)
        allowed[..., 0] = True
        for head, label, tail in self.signatures:
            allowed[self.types[head], self.types[tail], self.labels.index(label)] = True
        return allowed


@dataclass(frozen=True)
class PairScorer:
    """The part of `modules/heads/relations.py` that follows its word vectors. `weights` are under torch's names."""

    pairing: Pairing
    weights: Mapping[str, Array]

    def probabilities(self, words: Array, pairs: Pairs) -> Array:
        """(W, H) -> (P, L)"""
        weights, edges = self.weights, pairs.stretches.reshape(-1, 2)
        peaks = np.zeros((len(edges), words.shape[1]), words.dtype)  # the vectors are not negative
        for step in range(int(np.ptp(edges, axis=1).max(initial=0))):
            going = np.flatnonzero(edges[:, 0] + step < edges[:, 1])
            peaks[going] = np.maximum(peaks[going], words[edges[going, 0] + step])
        hidden = peaks.reshape(-1, STRETCHES * words.shape[1]) @ weights["combine.weight"].T + weights["combine.bias"]
        hidden = np.maximum(hidden + weights["facts.weight"][pairs.facts].sum(1), 0)
        scores = np.where(pairs.allowed, hidden @ weights["classify.weight"].T + weights["classify.bias"], FORBIDDEN)
        odds = np.exp((scores - scores.max(1, keepdims=True)) / weights["temperature"])
        return odds / odds.sum(1, keepdims=True)
