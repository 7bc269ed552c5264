"""A head for a label of the whole sentence, with its linear SVM as a module, so that both are saved and exported."""

import warnings
from collections import Counter
from collections.abc import Sequence
from itertools import accumulate, chain
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from seqvat.common.schema import Probability, Rate
from seqvat.data.features import NgramFeatures, ngrams_of, pairs_of
from seqvat.data.sentence import Sentence
from seqvat.data.vocabulary import Vocabulary, is_private
from seqvat.inference.numpy_heads import LOGITS_A_MARGIN
from seqvat.modules.batch import Inputs
from seqvat.modules.heads.base import Head
from seqvat.modules.structures import Independent

_MAX_NGRAMS = 30_000


def frequent_ngrams(sentences: Sequence[Sentence], vocabulary: Vocabulary) -> list[str]:
    """Return the n-grams that the classifier reads.

    Unless the vocabulary is verbatim, they lack the pairs of words that one sentence alone has, which would chain back
    into that sentence.
    """
    if not vocabulary.keeps_identifiers:
        sentences = [Sentence([word for word in each.words if not is_private(word)]) for each in sentences]
    counts = Counter(chain.from_iterable(map(ngrams_of, sentences)))
    if vocabulary.is_verbatim:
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
        return LOGITS_A_MARGIN * (self.bias + (bags[..., None] * self.weight[ids]).sum(1))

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


@Head.register("sentence_label")
class SentenceLabelHead(Head):
    """One label for the sentence, such as its intent: a softmax on the maximum and the mean of the states.

    A share `ngram_share` of a prediction's scores comes from a linear SVM on n-grams, which is fitted before
    training and is hard to beat on few examples. The network trains without it, and so cannot lean on it.
    """

    def __init__(
        self,
        *,
        input_dim: int,
        vocabulary: Vocabulary,
        labelled: Sequence[Sentence],
        dropout: Rate = 0.1,
        ngram_share: Probability = 0.5,
        **options: Any,
    ) -> None:
        super().__init__(vocabulary=vocabulary, labelled=labelled, **options)
        self.projection = nn.Sequential(nn.Dropout(dropout), nn.Linear(2 * input_dim, len(self.tagset)))
        self.ngram_share = ngram_share
        examples = [sentence for sentence in labelled if self.name in sentence.labels]
        ngrams = frequent_ngrams(examples, vocabulary)
        features = NgramFeatures(vocabulary.accumulate(f"n-grams of {self.name}", ngrams))
        self.features = features
        self.ngrams = NgramClassifier(len(features.ngrams), len(self.tagset))
        labels = [self.tagset.index[example.labels[self.name]] for example in examples]
        self.ngrams.fit([features.ids_of(example) for example in examples], labels)

    def forward(self, states: Tensor, mask: Tensor, inputs: Inputs) -> Independent:
        is_word = mask[..., None]
        peak = states.masked_fill(~is_word, -torch.inf).amax(1)
        mean = (states * is_word).sum(1) / is_word.sum(1)
        scores = self.projection(torch.cat([peak, mean], dim=1))
        if not self.training:
            scores = (1 - self.ngram_share) * scores + self.ngram_share * self.ngrams(inputs["ids"])
        return Independent(scores[:, None], mask[:, :1])
