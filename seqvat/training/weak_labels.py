"""How far weak labels are believed.

A model averages out its source's slips by itself, but it learns the source's habits: the spans that it always misses,
invents or gives another type. So those are measured against the gold labels, and count for little in the loss.
"""

import logging
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, groupby
from operator import itemgetter
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import one_hot

from seqvat.common.schema import Count, NonNegative, Rate
from seqvat.data.sentence import Sentence, labels_types, tags_of
from seqvat.data.spans import OUTSIDE, to_spans
from seqvat.data.tagset import TagSet
from seqvat.models.tagger import Pass, with_losses_of_heads

logger = logging.getLogger(__name__)

Matrix = NDArray[np.float64]

_MISSED_BY_LISTS = 0.8
_MOST_WITHOUT_GOLD = 0.8  # at 1 a weak tag says nothing, and only gold labels could teach its type
_SHARE_TO_UNLEARN = 0.4
_FREQUENT = 4  # rarer words are compared by their shape
_LONGEST_PHRASE = 4
_STRONG = 0.2


@dataclass(frozen=True, kw_only=True)
class WeakLabels:
    """How far the tags of `weak_data_path` are believed. Their loss is multiplied by `weight`.

    Beside a weak tag, which counts 1, each other tag of its word gets some credit, so that the model may overrule it.
    That is at least `mistaken`, and more where the gold labels show that the source often errs so. If `missed` is
    given, nothing is measured, and it is the credit of every tag beside a weak O. For the first `trusted_steps` the
    model knows too little to overrule anything. If there are gold labels, the last `gold_only_share` of the steps use
    those alone: by default 0.4 if the source has a strong habit to unlearn, and otherwise none.
    """

    weight: NonNegative = 1.0
    missed: Rate | None = None
    mistaken: Rate = 0.02
    trusted_steps: Count = 150
    gold_only_share: Rate | None = None

    def credit(
        self, tagset: TagSet, weak: Sequence[Sentence], train: Sequence[Sentence], dev: Sequence[Sentence]
    ) -> Tensor:
        """(L, L) What each tag (column) counts for where the weak tag is another (row)."""
        credit = np.full((len(tagset), len(tagset)), self.mistaken)
        by_lists = bool(weak) and weak[0].source.tagged_by_lexicon
        if tagset.has_spans and (by_lists or self.missed is not None):
            credit[0] = _MISSED_BY_LISTS if self.missed is None else self.missed
        if weak and self.missed is None:
            types, of_tag = np.unique([_type_of(tag, tagset) for tag in tagset.names], return_inverse=True)
            gold = [each for each in (*train, *dev) if labels_types(each, tagset.labels)]
            shares = (
                confusion_against_gold(weak, gold, types.tolist(), tagset)
                if gold
                else confusion_within_source(weak, types.tolist(), tagset)
            )
            _log_confusions(shares, types.tolist())
            doubt = np.minimum(_doubt(shares), 1 if train else _MOST_WITHOUT_GOLD)
            credit = np.maximum(credit, doubt[of_tag][:, of_tag])
        return torch.from_numpy(credit).float()

    def share_for_gold_alone(self, credit: Tensor) -> float:
        if self.gold_only_share is not None:
            return self.gold_only_share
        return _SHARE_TO_UNLEARN if self.missed is not None or credit.max() >= _doubt(_STRONG) else 0.0

    def loss(self, run: Pass, credit: Tensor, step: int) -> Tensor:
        """(B,) -log Σ_y p(y) Π_t credit(weak tag_t, y_t). The targets of heads are taken as they are."""
        batch = run.batch
        given = one_hot(batch.tags, len(batch.tagset)).bool() if batch.allowed_tags is None else batch.allowed_tags
        doubt = credit[given.byte().argmax(-1)] * (step >= self.trusted_steps)
        return with_losses_of_heads(-run.distribution.log_expected_product(torch.where(given, 1.0, doubt)), run)


def confusion_against_gold(
    weak: Sequence[Sentence], gold: Sequence[Sentence], types: list[str], tagset: TagSet
) -> Matrix:
    """[a, b] How often the source says type a for what is b, as a share of the rarer of the two.

    The two sets have no sentence in common, so each gold word is paired with the same word in the weak text:
    n[a, b] = Σ over the gold words of type b of p(the source says a | that word). If the source labels as the gold
    does, n is symmetric but for chance, however ambiguous words are. A habit is what n - nᵀ has beyond its noise.
    """
    in_weak = Counter(chain.from_iterable(sentence.words for sentence in weak))
    in_all = in_weak + Counter(chain.from_iterable(sentence.words for sentence in gold))

    def counts(sentences: Sequence[Sentence]) -> dict[Hashable, Matrix]:
        found: dict[Hashable, Matrix] = defaultdict(lambda: np.zeros(len(types)))
        for sentence in sentences:
            for word, tag in zip(sentence.words, tags_of(sentence), strict=True):
                column = columns.get(_type_of(tag, tagset)) if tag else None
                if column is not None:
                    is_frequent = in_weak[word] and in_all[word] >= _FREQUENT
                    found[word if is_frequent else _shape(word)][column] += 1
        return found

    columns = {name: column for column, name in enumerate(types)}
    said, true, pairs = counts(weak), counts(gold), np.zeros((len(types), len(types)))
    for word in filter(said.__contains__, true):
        pairs += np.outer(said[word] / said[word].sum(), true[word])
    excess = np.maximum(0, pairs - pairs.T - np.sqrt(pairs + pairs.T))
    excess[pairs.sum(0) == 0] = 0  # a type that the gold labels lack is new, and no invention
    rarer = np.maximum(1, np.minimum.outer(pairs.sum(1), pairs.sum(0)))
    is_hidden = (excess / rarer).T >= _STRONG  # a strong habit one way cancels any the other way
    return np.where(is_hidden, np.maximum(0, pairs - np.sqrt(pairs)), excess) / rarer


def confusion_within_source(weak: Sequence[Sentence], types: list[str], tagset: TagSet) -> Matrix:
    """Estimate `confusion_against_gold` without gold labels, from phrases that are marked here and unmarked there.

    An unmarked one is taken for a miss. But if one type's phrases are mostly unmarked while the others' are not, the
    source is taken to invent spans of that type.
    """
    shares = np.zeros((len(types), len(types)))
    if not tagset.has_spans:
        return shares
    marked: dict[tuple[str, ...], Counter[str]] = defaultdict(Counter)
    for sentence in weak:
        for start, end, label in to_spans(tags_of(sentence)):
            marked[tuple(sentence.words[start:end])][label] += 1
    unmarked = Counter(phrase for sentence in weak for phrase in _unmarked_phrases(sentence) if phrase in marked)
    repeated, left_unmarked = np.zeros((2, len(types)))
    for phrase, labels in marked.items():
        others = labels.total() - 1 + unmarked[phrase]
        if len(phrase) <= _LONGEST_PHRASE and others:
            for label, count in labels.items():
                repeated[types.index(label)] += count
                left_unmarked[types.index(label)] += count * unmarked[phrase] / others
    rates = np.maximum(0, left_unmarked - np.sqrt(left_unmarked)) / np.maximum(1, repeated)
    is_invented = (rates > 0.5) & (2 * (left_unmarked.sum() - left_unmarked) < repeated.sum() - repeated)
    outside = types.index("")
    if is_invented.any():
        shares[:, outside] = np.where(is_invented, rates, 0)
    else:
        shares[outside] = rates
        shares[outside, outside] = 0
    return shares


def _unmarked_phrases(sentence: Sentence) -> Iterator[tuple[str, ...]]:
    for tag, run in groupby(zip(sentence.words, tags_of(sentence), strict=True), itemgetter(1)):
        words = tuple(word for word, _ in run) if tag == OUTSIDE else ()
        for length in range(1, _LONGEST_PHRASE + 1):
            yield from (words[start : start + length] for start in range(len(words) - length + 1))


def _doubt(share: Any) -> Any:
    """Return how far to doubt a label, from a confusion's overall share. In its own contexts it is far commoner."""
    return 1 - (1 - share) ** 4


def _type_of(tag: str, tagset: TagSet) -> str:
    """Return a tag's type, which is empty for O."""
    return tag[2:] if tagset.has_spans else tag


def _shape(word: str) -> tuple[str, ...]:
    """("Lu", "Ll") for "Oslo": the first few runs of Unicode categories."""
    return tuple(category for category, _ in groupby(map(unicodedata.category, word)))[:3]


def _log_confusions(shares: Matrix, types: Sequence[str]) -> None:
    found = [f"{types[a] or OUTSIDE} for {types[b] or OUTSIDE}" for a, b in np.argwhere(shares >= _STRONG)]
    if found:
        logger.info("The weak labels often have %s, so they count for little there.", ", ".join(found))
