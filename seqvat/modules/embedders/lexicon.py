import torch
from torch import Tensor, nn

from seqvat.common.schema import PositiveInt, Rate
from seqvat.data.lexicon import MatchFeatures
from seqvat.data.vocabulary import Vocabulary
from seqvat.modules.batch import Inputs
from seqvat.modules.embedders.base import TokenEmbedder


@TokenEmbedder.register("lexicon")
class LexiconEmbedding(TokenEmbedder):
    """Vectors for the matches of the lists in `lexicon_path` and `rules_path`, which add this embedder by themselves.

    The vectors start at zero, so a list says nothing until the labels show its worth. In training, a share `dropout`
    of the words lose their matches, so that the model also learns to find what no list holds.
    """

    level = None

    def __init__(self, *, vocabulary: Vocabulary, dim: PositiveInt = 32, dropout: Rate = 0.2) -> None:
        super().__init__()
        to_learn = [] if vocabulary.is_archived else vocabulary.lexicon.labels
        labels = vocabulary.accumulate(MatchFeatures.LABELS_KEY, to_learn)
        self.features = MatchFeatures(vocabulary.lexicon, labels)
        # As in the other tables, row 0 is what a row starts as when training goes on with more labels.
        self.weight = nn.Parameter(torch.zeros(1 + MatchFeatures.WIDTH * len(labels), dim))
        self.dropout = dropout
        self.output_dim = dim

    def lookup(self, inputs: Inputs, hidden: Tensor | None) -> Tensor:
        vectors = inputs["matches"] @ self.weight[1:]
        if not self.training:
            return vectors
        return vectors * (torch.rand(len(vectors), 1, device=vectors.device) >= self.dropout)
