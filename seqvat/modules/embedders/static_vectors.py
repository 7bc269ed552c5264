"""What a pretrained model knows of single words, at the cost of a lookup."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from seqvat.common.errors import ConfigError
from seqvat.common.local_paths import stand_in_for
from seqvat.common.schema import PositiveInt
from seqvat.data.features import words_of
from seqvat.data.pieces import PieceBagFeatures
from seqvat.data.pool import Pool
from seqvat.data.sentence import Sentence
from seqvat.data.vocabulary import Vocabulary
from seqvat.inference.numpy_network import TABLE_STEP
from seqvat.modules.batch import Inputs
from seqvat.modules.embedders.base import TokenEmbedder
from seqvat.modules.embedders.input_tables import read_table, read_tokenizer

_MAX_RAW_WORDS = 100_000
_WEIGHT_OF_THE_REST = 1000  # in PCA the whole table counts as this many used pieces, which steadies a short text


@TokenEmbedder.register("static_vectors")
class StaticVectors(TokenEmbedder):
    """The mean of a word's pieces in the input table of a Hugging Face or Model2Vec model, by hub name or folder.

    The table is reduced to the `dim` axes that best tell the pieces of the training and raw text apart, frozen, and
    stored in the model at a byte a number. Of a large one, `max_pieces` rows are kept: those pieces, then others that
    are written in the same letters.
    """

    uses_raw_text = True
    features: PieceBagFeatures

    def __init__(
        self, *, vocabulary: Vocabulary, model_name: str, dim: PositiveInt = 128, max_pieces: PositiveInt = 60_000
    ) -> None:
        super().__init__()
        tokenizer_json = vocabulary.remember(
            f"static_vectors:{stand_in_for(model_name)}", lambda: read_tokenizer(model_name)
        )
        self.features = PieceBagFeatures(tokenizer_json)
        size = self.features.num_pieces
        # Frozen parameters, because the moving average shares those and would copy buffers at every step.
        self.table = nn.Parameter(torch.zeros(1 + min(size, max_pieces), dim, dtype=torch.int8), requires_grad=False)
        self.rows = nn.Parameter(torch.zeros(1 + size, dtype=torch.int32), requires_grad=False)  # 0: a row of zeros
        self.unknown = nn.Parameter(torch.zeros(dim))
        self.model_name = model_name
        self.output_dim = dim

    def initialize(self, labelled: Sequence[Sentence], pool: Pool) -> None:
        pretrained = read_table(self.model_name)
        words = {*words_of(labelled), *(word for word, _ in pool.word_counts.most_common(_MAX_RAW_WORDS))}
        used = {piece for word in words for piece in self.features.split(word)}
        kept = torch.tensor(self._most_useful_pieces(used, letters=set("".join(words).lower())))
        kept = kept[kept < len(pretrained)]  # a tokenizer may have gained marks that the table lacks
        if len(kept) < len(self.table) // 2:
            raise ConfigError(f"the table of {self.model_name} is too small for its tokenizer", key="model_name")
        weights = torch.tensor([piece in used for piece in kept.tolist()]) + _WEIGHT_OF_THE_REST / len(kept)
        vectors = _principal_components(pretrained[kept].float(), weights / weights.sum(), self.output_dim)
        self.table.data[1 : 1 + len(kept), : vectors.shape[1]] = (vectors / TABLE_STEP).round().clamp(-127, 127)
        self.rows.data[1 + kept] = torch.arange(1, 1 + len(kept), dtype=torch.int32)

    def lookup(self, inputs: Inputs, hidden: Tensor | None) -> Tensor:
        pieces = self.table.index_select(0, self.rows.index_select(0, inputs["pieces"])).to(self.unknown.dtype)
        lengths = inputs["lengths"]
        totals = pieces.new_zeros(lengths.shape[0], self.output_dim)
        totals = totals.scatter_add(0, inputs["owners"][:, None].expand_as(pieces), pieces)
        vectors = (totals * (TABLE_STEP / lengths[:, None])).index_select(0, inputs["spelling"])
        return vectors if hidden is None else torch.where(hidden[:, None], self.unknown, vectors)

    def _most_useful_pieces(self, used: set[int], letters: set[str]) -> list[int]:
        pieces, room = range(self.features.num_pieces), len(self.table) - 1
        if len(pieces) <= room:
            return list(pieces)
        texts = self.features.tokenizer.decode_batch([[piece] for piece in pieces])
        is_foreign = [any(each.isalpha() and each not in letters for each in text.lower()) for text in texts]
        # Ties keep the tokenizer's own order, which runs from frequent to rare.
        return sorted(pieces, key=lambda piece: (piece not in used, is_foreign[piece]))[:room]


def _principal_components(rows: Tensor, weights: Tensor, dim: int) -> Tensor:
    """(N, D) -> (N, at most dim), with a variance of 1 over all. `weights` (N,) sum to 1."""
    rows = normalize(rows, dim=1)  # first, because Model2Vec shrinks the rows of frequent pieces
    rows = normalize(rows - weights @ rows, dim=1)
    _, axes = torch.linalg.eigh((weights * rows.T @ rows).double())
    reduced = rows @ axes.flip(1)[:, :dim].float()
    return reduced / (weights @ reduced.square()).mean().sqrt().clamp(min=1e-6)
