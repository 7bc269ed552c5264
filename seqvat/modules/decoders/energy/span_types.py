"""Energy terms over the types of a sentence's spans, however far apart those are.

Their scores are counted from the labels, and not trained: a network that fits its few labels perfectly would leave
them no gradient. Each is a log ratio, of how often something is seen to how often chance would give it. K is the
number of span types.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from seqvat.common.schema import Positive
from seqvat.data.sentence import Sentence, is_fully_tagged, tags_of
from seqvat.data.spans import to_units
from seqvat.data.tagset import TagSet
from seqvat.inference.batches import Array
from seqvat.modules.decoders.energy.term import EnergyTerm


class SpanTypeTerm(EnergyTerm):
    """A term that sees only where spans begin, and their types."""

    first_tags: Tensor

    def __init__(self, *, tagset: TagSet) -> None:
        super().__init__()
        label_of, goes_on = tagset.span_tables
        is_first_tag = (label_of[:, None] == np.arange(len(tagset.labels))) & ~goes_on[:, None]  # (L, K)
        self.register_buffer("first_tags", torch.from_numpy(is_first_tag).float(), persistent=False)

    def beginnings(self, labels: Tensor) -> Tensor:
        """(B, T, K) The probability that a span of each type begins at each word."""
        return labels @ self.first_tags


@EnergyTerm.register("span_count")
class SpanCount(SpanTypeTerm):
    """S = the number of spans. A chain can state this too, so alone it is the control for the other terms."""

    def forward(self, labels: Tensor, mask: Tensor, states: Tensor) -> Tensor:
        return self.beginnings(labels).sum((1, 2))


@EnergyTerm.register("type_rarity")
class TypeRarity(SpanTypeTerm):
    """Scores each span by how much rarer its type is than that of a typical span. A chain can state this too."""

    scores: Tensor

    def __init__(self, *, tagset: TagSet, labelled: Sequence[Sentence] = ()) -> None:
        super().__init__(tagset=tagset)
        counts = _count_types(labelled, tagset).sum(0) + 1
        typical = np.log(counts) @ counts / max(counts.sum(), 1)  # a model of intents alone has no types
        self.register_buffer("scores", torch.from_numpy(typical - np.log(counts)).float())

    def forward(self, labels: Tensor, mask: Tensor, states: Tensor) -> Tensor:
        return self.beginnings(labels).sum(1) @ self.scores


@EnergyTerm.register("type_repeats")
class TypeRepeats(SpanTypeTerm):
    """Scores each span whose type has already come in its sentence. A request seldom has two dates, for example.

    `smoothing` is added to every count, so that a rare type scores nearly zero.
    """

    scores: Tensor

    def __init__(self, *, tagset: TagSet, labelled: Sequence[Sentence] = (), smoothing: Positive = 0.5) -> None:
        super().__init__(tagset=tagset)
        counts = _count_types(labelled, tagset)
        seen = np.maximum(counts - 1, 0).sum(0)
        # If types fell at random, n spans would hold a type of share p about np times, and none with (1 - p)ⁿ.
        shares, sizes = counts.sum(0) / max(counts.sum(), 1), counts.sum(1, keepdims=True)
        by_chance = (sizes * shares - 1 + (1 - shares) ** sizes).sum(0)
        self.register_buffer("scores", _log_ratio(seen, by_chance, smoothing))

    def forward(self, labels: Tensor, mask: Tensor, states: Tensor) -> Tensor:
        beginnings = self.beginnings(labels)
        return (beginnings.sum(1) - _presence(beginnings)) @ self.scores


@EnergyTerm.register("type_pairs")
class TypePairs(SpanTypeTerm):
    """Scores each two types that a sentence holds together. An artist goes with an album, and seldom with a city.

    `smoothing` is added to every count, so that a rare pair scores nearly zero.
    """

    scores: Tensor

    def __init__(self, *, tagset: TagSet, labelled: Sequence[Sentence] = (), smoothing: Positive = 0.5) -> None:
        super().__init__(tagset=tagset)
        is_present = np.minimum(_count_types(labelled, tagset), 1)
        together = is_present.T @ is_present
        np.fill_diagonal(together, 0)
        self.register_buffer("scores", _log_ratio(together, _if_independent(together), smoothing).triu(1))

    def forward(self, labels: Tensor, mask: Tensor, states: Tensor) -> Tensor:
        presence = _presence(self.beginnings(labels))
        return (presence @ self.scores * presence).sum(1)


@EnergyTerm.register("type_order")
class TypeOrder(SpanTypeTerm):
    """Scores each span's type after that of the span before, across any gap, and which types come first and last.

    `smoothing` is added to every count, so that a rare pair scores nearly zero.
    """

    scores: Tensor

    def __init__(self, *, tagset: TagSet, labelled: Sequence[Sentence] = (), smoothing: Positive = 0.5) -> None:
        super().__init__(tagset=tagset)
        edge = len(tagset.labels)  # a further type, which stands at both ends of a sentence
        seen = np.zeros((edge + 1, edge + 1))
        for types in _span_types(labelled, tagset):
            for earlier, later in pairwise([edge, *types, edge]):
                seen[earlier, later] += 1
        self.register_buffer("scores", _log_ratio(seen, _if_independent(seen), smoothing))

    def forward(self, labels: Tensor, mask: Tensor, states: Tensor) -> Tensor:
        beginnings = torch.nn.functional.pad(self.beginnings(labels), (0, 1))  # the edge begins at no word
        no_beginning = 1 - beginnings.sum(2, keepdim=True)
        latest = torch.zeros_like(beginnings[:, 0])  # (B, K + 1) the type of the latest span so far
        latest[:, -1] = 1
        before = []
        for beginning, stays in zip(beginnings.unbind(1), no_beginning.unbind(1), strict=True):
            before.append(latest)
            latest = torch.addcmul(beginning, stays, latest)
        return (torch.stack(before, dim=1) @ self.scores * beginnings).sum((1, 2)) + latest @ self.scores[:, -1]


def _span_types(labelled: Sequence[Sentence], tagset: TagSet) -> list[list[int]]:
    """Return the types of the spans of each wholly labelled sentence, as places in the tag set's labels."""
    place_of = {label: place for place, label in enumerate(tagset.labels)}
    known = (tags_of(sentence) for sentence in labelled if is_fully_tagged(sentence, tagset.labels))
    return [[place_of[span.label] for span in to_units(tags, has_spans=tagset.has_spans)] for tags in known]


def _count_types(labelled: Sequence[Sentence], tagset: TagSet) -> Array:
    """(N, K) How many spans of each type each wholly labelled sentence has."""
    sentences = _span_types(labelled, tagset)
    counts = np.zeros((len(sentences), len(tagset.labels)))
    for row, types in zip(counts, sentences, strict=True):
        np.add.at(row, types, 1)
    return counts


def _presence(beginnings: Tensor) -> Tensor:
    """(B, K) The probability that a sentence has a span of each type."""
    return 1 - (1 - beginnings).prod(1)


def _if_independent(counts: Array) -> Array:
    """Return the table with the same totals in which rows and columns are independent."""
    return np.outer(counts.sum(1), counts.sum(0)) / max(counts.sum(), 1)


def _log_ratio(seen: Array, by_chance: Array, smoothing: float) -> Tensor:
    return torch.from_numpy(np.log((seen + smoothing) / (by_chance + smoothing))).float()
