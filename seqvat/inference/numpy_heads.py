"""The built-in heads in NumPy. Each mirrors its class in `modules/heads/`, from the states to its scores."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from seqvat.data.features import NgramFeatures
from seqvat.data.sentence import Sentence
from seqvat.inference.batches import Array

LOGITS_A_MARGIN = 8.0
"""Makes an SVM's margins about as confident as a trained network's scores."""

Output = Callable[[Array, Sequence[Sentence]], Array]
"""From the states (W, D) of some sentences."""


@dataclass(frozen=True)
class Linear:
    weight: Array
    bias: Array
    is_rectified: bool = False

    def __call__(self, states: Array, sentences: Sequence[Sentence] = ()) -> Array:
        scores = states @ self.weight.T
        scores += self.bias
        return np.maximum(scores, 0) if self.is_rectified else scores


@dataclass(frozen=True)
class SentenceScores:
    projection: Linear
    features: NgramFeatures
    idf: Array
    svm: Linear
    """Its weight is (1 + n-grams, L)."""
    ngram_share: float

    def __call__(self, states: Array, sentences: Sequence[Sentence]) -> Array:
        lengths = np.array([len(sentence) for sentence in sentences])
        starts = lengths.cumsum() - lengths
        pooled = np.hstack([np.maximum.reduceat(states, starts), np.add.reduceat(states, starts) / lengths[:, None]])
        bags = [[0, *self.features.ids_of(sentence)] for sentence in sentences]  # the idf of id 0 is 0
        ids, firsts = np.concatenate(bags), np.cumsum([0, *map(len, bags[:-1])])
        norms = np.sqrt(np.add.reduceat(self.idf[ids] ** 2, firsts)).clip(min=1e-12)
        margins = self.svm.bias + np.add.reduceat(self.idf[ids, None] * self.svm.weight[ids], firsts) / norms[:, None]
        return (1 - self.ngram_share) * self.projection(pooled) + self.ngram_share * LOGITS_A_MARGIN * margins
