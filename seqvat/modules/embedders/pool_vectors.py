"""Word vectors induced from the user's own text."""

import math
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from seqvat.common.cached_property import cached_property
from seqvat.common.schema import NonNegative, Positive, PositiveInt, Probability
from seqvat.data.features import UNKNOWN, fold, words_of
from seqvat.data.pool import Pool
from seqvat.data.sentence import Sentence
from seqvat.data.vocabulary import Vocabulary
from seqvat.modules.batch import Inputs
from seqvat.modules.embedders.base import TokenEmbedder
from seqvat.modules.embedders.words import WordTable

_SENTENCES_AT_ONCE = 5_000
_WORDS_AT_ONCE = 1_000
_NEIGHBOURS = 5
_SHAPES = 16
_NGRAM_BUCKETS = 2**15
_SMOOTHING = 40  # added to every total, so that rare contexts do not decide the axes


@TokenEmbedder.register("pool_vectors")
class PoolVectors(WordTable):
    """Word vectors from an SVD of neighbour counts in the raw and labelled text. No download, no tags.

    A word is described by its neighbours at each offset within `window`, by how it is capitalised
    (`shape_weight`) and by its character n-grams (`ngram_weight`). Counts are square-rooted and scaled
    by their row and column totals. At most about `max_words_counted` raw words are read, to bound memory.

    A word that training hides is read, with probability `neighbour_share`, as one of the five words whose vectors are
    nearest to its own, and otherwise as unknown.
    """

    uses_raw_text = True

    def __init__(
        self,
        *,
        vocabulary: Vocabulary,
        dim: PositiveInt = 128,
        window: PositiveInt = 3,
        shape_weight: NonNegative = 3.0,
        ngram_weight: NonNegative = 0.1,
        max_words_counted: PositiveInt = 4_000_000,
        neighbour_share: Probability = 0.0,
        trainable: bool = False,
        lr: Positive | None = None,
    ) -> None:
        super().__init__(map(fold, vocabulary.words), dim=dim, trainable=trainable, lr=lr)
        self.window = window
        self.shape_weight = shape_weight
        self.ngram_weight = ngram_weight
        self.max_words_counted = max_words_counted
        self.neighbour_share = neighbour_share

    def lookup(self, inputs: Inputs, hidden: Tensor | None) -> Tensor:
        if hidden is None or not self.neighbour_share or len(self.features.words) < 2:
            return super().lookup(inputs, hidden)
        ids = inputs["ids"]
        is_replaced = hidden & (ids != UNKNOWN) & (torch.rand(len(ids), device=ids.device) < self.neighbour_share)
        nearest = self._nearest_words.to(ids.device)
        neighbours = nearest[ids, torch.randint_like(ids, nearest.shape[1])]
        return super().lookup({"ids": torch.where(is_replaced, neighbours, ids)}, hidden & ~is_replaced)

    @cached_property
    def _nearest_words(self) -> Tensor:
        """(V, 5) The ids of the other words that are nearest to each word by cosine, as the vectors first were."""
        directions = normalize(self.weight.detach())
        known = directions[1:]  # row 0 is the unknown word
        count = min(_NEIGHBOURS + 1, len(known))
        with torch.autocast(directions.device.type, enabled=False):
            nearest = [(rows @ known.T).topk(count).indices + 1 for rows in directions.split(_WORDS_AT_ONCE)]
        return torch.cat(nearest)[:, 1:]  # the nearest of all is the word itself

    def initialize(self, labelled: Sequence[Sentence], pool: Pool) -> None:
        from scipy import sparse
        from sklearn.utils.extmath import randomized_svd

        stride = max(1, math.ceil(pool.word_counts.total() / self.max_words_counted))
        raw = chain.from_iterable(map(pool.chunk, range(0, pool.num_chunks, stride)))
        counts = self._describe_words(chain(labelled, raw))
        rows, columns = (sparse.diags_array((counts.sum(axis) + _SMOOTHING) ** -0.5) for axis in (1, 0))
        rank = min(self.output_dim, *counts.shape)
        axes, strengths, _ = randomized_svd(
            (rows @ counts @ columns).astype(np.float32), rank, n_iter=5, random_state=0
        )
        table = torch.nn.functional.normalize(torch.from_numpy(axes * strengths), dim=1)
        table -= table.mean(0)
        table /= table.std().clamp(min=1e-6)
        table[0] = 0
        self.weight.data.zero_()[:, :rank] = table

    def _describe_words(self, sentences: Iterator[Sentence]) -> Any:
        """Return a sparse matrix with a row for each word."""
        from scipy import sparse
        from sklearn.feature_extraction.text import HashingVectorizer

        counts: Any = 0
        while group := list(islice(sentences, _SENTENCES_AT_ONCE)):
            counts = counts + self._count(group)
        ngrams = HashingVectorizer(
            analyzer="char_wb", ngram_range=(3, 4), n_features=_NGRAM_BUCKETS, alternate_sign=False, norm=None
        )
        spellings = ["", *(word.encode(errors="replace").decode() for word in self.features.words)]
        matrix = sparse.hstack(
            [counts.sqrt(), self.ngram_weight * sparse.csr_array(ngrams.transform(spellings))], "csr"
        )
        return matrix[:, np.unique(matrix.indices)]

    def _count(self, sentences: Sequence[Sentence]) -> Any:
        """Count each word's contexts: a block of columns for shapes, and one for the neighbours at each offset."""
        from scipy import sparse

        size = len(self.weight)
        ids = self.features(sentences)["ids"]
        lengths = np.array([len(sentence) for sentence in sentences])
        # Lay the words out with `size`, the id of an edge, filling a window between sentences.
        places = np.arange(len(ids)) + self.window * np.repeat(np.arange(1, len(lengths) + 1), lengths)
        line = np.full(places[-1] + self.window + 1, size)
        line[places] = ids

        def block(contexts: Any, width: int, weights: Any = 1.0) -> Any:
            return sparse.csr_array(
                (np.ones(len(ids), np.float32) * weights, (ids, contexts)), (size, width), np.float32
            )

        shapes = [4 * _character_class(word[:1]) + _character_class(word[1:2]) for word in words_of(sentences)]
        is_inside = line[places - 1] != size  # a first word's capital says nothing
        neighbours = (block(line[places + step], size + 1) for step in range(-self.window, self.window + 1) if step)
        return sparse.hstack([block(shapes, _SHAPES, self.shape_weight**2 * is_inside), *neighbours], "csr")


def _character_class(character: str) -> int:
    return 0 if character.isupper() else 1 if character.isalpha() else 2 if character.isdigit() else 3
