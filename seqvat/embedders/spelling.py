from torch import Tensor, nn

from seqvat.data.batch import Inputs
from seqvat.data.features import SpellingFeatures
from seqvat.embedders.base import TokenEmbedder
from seqvat.schema import PositiveInt


@TokenEmbedder.register("spelling")
class Spelling(TokenEmbedder):
    """Hashed vectors for a word's shape, prefix and two suffixes, `dim` each. Word dropout spares them."""

    level = "character"

    def __init__(self, *, dim: PositiveInt = 16, buckets: PositiveInt = 8192) -> None:
        super().__init__()
        self.features = SpellingFeatures(buckets)
        self.table = nn.Embedding(buckets, dim)
        nn.init.normal_(self.table.weight, std=0.1)
        self.output_dim = 4 * dim

    def lookup(self, inputs: Inputs, hidden: Tensor | None) -> Tensor:
        return self.table(inputs["ids"]).flatten(1)
