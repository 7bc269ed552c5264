from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from seqvat.common.schema import Probability, Rate
from seqvat.data.ngrams import NgramFeatures
from seqvat.data.sentence import Sentence
from seqvat.data.vocabulary import Vocabulary
from seqvat.modules.batch import Inputs
from seqvat.modules.heads.base import Head
from seqvat.modules.heads.ngram_classifier import NgramClassifier, frequent_ngrams
from seqvat.modules.structures import Independent


@Head.register("sentence_label")
class SentenceLabel(Head):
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
        ngrams = frequent_ngrams(examples, verbatim=vocabulary.is_verbatim)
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
