"""A linear SVM on TF-IDF n-grams, as a module, so that it is saved and exported with the network."""

import warnings
from collections import Counter
from collections.abc import Sequence
from itertools import accumulate, chain

import numpy as np
import torch
from torch import Tensor, nn

from seqvat.data.ngrams import ngrams_of, pairs_of
from seqvat.data.sentence import Sentence

_MAX_NGRAMS = 30_000
_LOGITS_A_MARGIN = 8.0  # makes an SVM's margins about as confident as a trained network's scores


def frequent_ngrams(sentences: Sequence[Sentence], *, verbatim: bool) -> list[str]:
    """Unless `verbatim`, without the pairs of words that one sentence alone has, which would chain back into it."""
    counts = Counter(chain.from_iterable(map(ngrams_of, sentences)))
    if verbatim:
        return [ngram for ngram, _ in counts.most_common(_MAX_NGRAMS)]
    pairs = Counter(chain.from_iterable({frozenset(pairs_of(sentence)) for sentence in sentences}))
    kept = (ngram for ngram in counts if pairs[ngram] != 1)
    return sorted(kept, key=lambda ngram: (-counts[ngram], ngram))[:_MAX_NGRAMS]


class NgramClassifier(nn.Module):
    """scores = bias + Σ idf[g] * weight[g] / ‖idf of the bag‖, over the n-grams g of a bag. Id 0 is padding."""

    def __init__(self, num_ngrams: int, num_labels: int) -> None:
        super().__init__()
        # Frozen parameters and not buffers, so that the moving average shares them.
        self.idf = nn.Parameter(torch.zeros(1 + num_ngrams), requires_grad=False)
        self.weight = nn.Parameter(torch.zeros(1 + num_ngrams, num_labels), requires_grad=False)
        self.bias = nn.Parameter(torch.zeros(num_labels), requires_grad=False)

    def forward(self, ids: Tensor) -> Tensor:
        """(B, K) -> (B, L)"""
        bags = nn.functional.normalize(self.idf[ids], dim=1)
        return _LOGITS_A_MARGIN * (self.bias + (bags[..., None] * self.weight[ids]).sum(1))

    def fit(self, bags: Sequence[Sequence[int]], labels: Sequence[int]) -> None:
        if len(set(labels)) < 2:  # as when a saved model loads
            return
        from scipy import sparse
        from sklearn.feature_extraction.text import TfidfTransformer
        from sklearn.svm import LinearSVC

        ids, ends = np.fromiter(chain.from_iterable(bags), np.int32), list(accumulate(map(len, bags), initial=0))
        presence = sparse.csr_matrix((np.ones(len(ids)), ids, ends), (len(bags), len(self.idf)))
        tf_idf = TfidfTransformer()
        with warnings.catch_warnings(action="ignore"):  # of labels with few examples, which the user cannot act on
            svm = LinearSVC(random_state=0).fit(tf_idf.fit_transform(presence), labels)
        weight, bias = svm.coef_.T, svm.intercept_
        if len(svm.classes_) == 2:  # one margin then stands for both labels
            weight, bias = weight * [-1, 1], bias * [-1, 1]
        self.idf[1:] = torch.tensor(tf_idf.idf_[1:])
        self.weight[:, svm.classes_] = torch.tensor(weight).to(self.weight)
        self.bias.fill_(-1.0)  # the margin of a label that only an earlier model was trained on
        self.bias[svm.classes_] = torch.tensor(bias).to(self.bias)
