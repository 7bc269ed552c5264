"""Word vectors induced from the user's own text."""

from collections.abc import Iterable, Sequence
from itertools import chain, islice
from typing import Any

import numpy as np
import torch

from seqvat.data.features import fold, shape
from seqvat.data.pool import Pool
from seqvat.data.sentence import Sentence
from seqvat.data.vocabulary import Vocabulary
from seqvat.embedders.base import TokenEmbedder, standardize
from seqvat.embedders.words import WordTable
from seqvat.schema import NonNegative, Positive, PositiveInt

_SENTENCES_AT_ONCE = 5_000
_SHAPES = 64


@TokenEmbedder.register("pool_vectors")
class PoolVectors(WordTable):
    """Word vectors from an SVD of neighbour counts in the raw and labelled text. No download, no tags.

    Counts are kept apart for each offset within `window`, square-rooted, and scaled by their row and
    column totals. Only the first `max_words_counted` words of the pool are read, to bound memory.
    """

    uses_raw_text = True

    def __init__(
        self,
        *,
        vocabulary: Vocabulary,
        dim: PositiveInt = 64,
        window: PositiveInt = 2,
        shape_weight: NonNegative = 1.0,
        affix_weight: NonNegative = 0.0,
        smoothing: NonNegative = 0.0,
        power: NonNegative = 0.0,
        max_words_counted: PositiveInt = 5_000_000,
        trainable: bool = True,
        lr: Positive | None = None,
    ) -> None:
        super().__init__(map(fold, vocabulary.words), dim=dim, trainable=trainable, lr=lr)
        self.window = window
        self.shape_weight = shape_weight
        self.affix_weight = affix_weight
        self.smoothing = smoothing
        self.power = power
        self.max_words_counted = max_words_counted

    def initialize(self, labelled: Sequence[Sentence], pool: Pool) -> None:
        from scipy import sparse
        from sklearn.utils.extmath import randomized_svd

        counts = self._count(chain(labelled, pool)).sqrt()
        if self.affix_weight:
            from sklearn.feature_extraction.text import CountVectorizer

            grams = CountVectorizer(analyzer="char_wb", ngram_range=(3, 4), min_df=3).fit_transform(
                ["", *self.features.words]
            )
            counts = sparse.hstack([counts, sparse.csr_array(grams) * self.affix_weight]).tocsr()
        rows, columns = (sparse.diags_array((counts.sum(axis) + self.smoothing + 1e-9) ** -0.5) for axis in (1, 0))
        rank = min(self.output_dim, *counts.shape)
        vectors, strengths, _ = randomized_svd(
            (rows @ counts @ columns).astype(np.float32), rank, n_iter=5, random_state=0
        )
        vectors = vectors * strengths**self.power
        table = torch.nn.functional.normalize(torch.from_numpy(vectors), dim=1)
        if self.power:
            table -= table.mean(0)
            table /= table.std()
        else:
            standardize(table)
        table[0] = 0
        self.weight.data[:, :rank] = table

    def _count(self, sentences: Iterable[Sentence]) -> Any:
        """A sparse (word, context) matrix. A context is a neighbour at one offset, or the word's own shape."""
        from scipy import sparse

        index = self.features.index
        edge = len(index) + 1  # the neighbour beyond either end of a sentence
        offsets = [offset for offset in range(-self.window, self.window + 1) if offset]
        size = (edge, _SHAPES + len(offsets) * (edge + 1))
        counts = sparse.csr_array(size, dtype=np.float32)
        shapes: dict[str, int] = {}
        remaining, budget = iter(sentences), self.max_words_counted
        while budget > 0 and (group := list(islice(remaining, _SENTENCES_AT_ONCE))):
            ids = np.array(
                [n for s in group for n in chain([edge] * self.window, (index.get(fold(w), 0) for w in s.words))]
                + [edge] * self.window
            )
            positions = np.flatnonzero(ids != edge)
            own = [shapes.setdefault(shape(w)[:2], len(shapes)) % _SHAPES for s in group for w in s.words]
            contexts = [own] + [
                _SHAPES + slot * (edge + 1) + ids[positions + offset] for slot, offset in enumerate(offsets)
            ]
            weights = np.ones((len(contexts), len(positions)), np.float32)
            weights[0] = self.shape_weight * (ids[positions - 1] != edge)  # a first word's capital says nothing
            counts += sparse.csr_array(
                (weights.ravel(), (np.tile(ids[positions], len(contexts)), np.concatenate(contexts))), size
            )
            budget -= len(positions)
        return counts
