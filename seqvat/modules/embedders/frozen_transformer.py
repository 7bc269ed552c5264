"""A pretrained encoder as a source of features, which a run computes once."""

from collections.abc import Sequence
from typing import Any, Self

import torch
from torch import Tensor, nn

from seqvat.common.schema import Count, Positive, PositiveInt, Rate
from seqvat.data.pool import Pool
from seqvat.data.sentence import Sentence
from seqvat.data.vocabulary import Vocabulary
from seqvat.modules.batch import Inputs, pad_rows, unpad_rows
from seqvat.modules.byte_weights import on_byte_grid
from seqvat.modules.embedders.base import TokenEmbedder
from seqvat.modules.embedders.transformer import Transformer

Window = bytes
"""The pieces of a window, and which of them belong to its words."""


class _Cache(dict[Window, Tensor]):
    """Fills up and then stays as it is: text comes round in a cycle, so evicting would lose every entry unused."""

    def __init__(self, megabytes: int) -> None:
        self.room = megabytes * 2**20

    def keep(self, fresh: dict[Window, Tensor]) -> None:
        for window, states in fresh.items():
            if states.nbytes <= self.room:
                self.room -= states.nbytes
                self[window] = states.to("cpu", copy=True)

    def __deepcopy__(self, memo: object) -> Self:
        return self  # the moving average reads the same frozen encoder


@TokenEmbedder.register("frozen_transformer")
class FrozenTransformer(Transformer):
    """A Hugging Face encoder that is not trained: the mean of its `top_layers` over a word's pieces, projected.

    A training run keeps up to `cache_megabytes` of states, so that a sentence passes through the encoder
    once. Word dropout therefore hides a word's vector, not its pieces. Its embeddings count as the lowest layer.
    It also reads up to `context` pieces on each side of a sentence, from the same document.
    With `int8` its matrices are rounded before training and stored at a byte a number, and the finished model tags
    in whole numbers on a CPU, which is faster and may change a few spans.
    """

    def __init__(
        self,
        *,
        vocabulary: Vocabulary,
        dim: PositiveInt = 192,
        top_layers: PositiveInt = 4,
        dropout: Rate = 0.1,
        lr: Positive | None = 1e-3,
        cache_megabytes: Count = 1024,
        int8: bool = False,
        **encoder: Any,
    ) -> None:
        super().__init__(vocabulary=vocabulary, **encoder)
        self.model.requires_grad_(False).eval()
        self.projection = nn.Sequential(
            nn.LayerNorm(self.hidden_size, elementwise_affine=False),
            nn.Dropout(dropout),
            nn.Linear(self.hidden_size, dim),
        )
        self.unknown = nn.Parameter(torch.zeros(dim))
        self.top_layers = top_layers
        self.int8 = int8
        self.output_dim = dim
        self.lr = lr
        self._cache = None if vocabulary.is_archived else _Cache(cache_megabytes)

    def initialize(self, labelled: Sequence[Sentence], pool: Pool) -> None:
        super().initialize(labelled, pool)
        if not self.int8:
            return
        for weight in self.model.parameters():
            if weight.dim() == 2:
                weight.data = on_byte_grid(weight.data)

    def lookup(self, inputs: Inputs, hidden: Tensor | None) -> Tensor:
        mask, is_word, owners = inputs["mask"], inputs["is_word"], inputs["owners"]
        pieces = pad_rows(inputs["pieces"], mask)
        if self._cache is None:
            states = self._encode(pieces, mask) * is_word[:, None]
        else:
            states, owners = self._recall(pieces, mask, pad_rows(is_word, mask), self._cache), owners[is_word]
        # A sum serves as the mean, because the layer norm undoes the scale.
        totals = states.new_zeros(inputs["first"].shape[0], self.hidden_size).scatter_add(
            0, owners[:, None].expand_as(states), states
        )
        vectors: Tensor = self.projection(totals)
        return vectors if hidden is None else torch.where(hidden[:, None], self.unknown, vectors)

    def train(self, mode: bool = True) -> Self:
        self.training = self.projection.train(mode).training
        return self

    def _encode(self, pieces: Tensor, mask: Tensor) -> Tensor:
        """(windows, longest) -> (P, hidden_size)"""
        layers = self.model(input_ids=pieces, attention_mask=mask.long(), output_hidden_states=True).hidden_states
        return unpad_rows(torch.stack(layers[-self.top_layers :]).mean(0), mask).to(self.unknown.dtype)

    def _recall(self, pieces: Tensor, mask: Tensor, is_word: Tensor, cache: _Cache) -> Tensor:
        """Return the states of the words, and encode only the windows that are not in the cache."""
        sizes = mask.sum(1).tolist()
        marked = (2 * pieces + is_word).int().cpu().numpy()
        windows = [row[:size].tobytes() for row, size in zip(marked, sizes, strict=True)]
        fresh = {}
        unread = {window: row for row, window in enumerate(windows) if window not in cache}
        if unread:
            part = list(unread.values()), slice(max(sizes[row] for row in unread.values()))
            states = self._encode(pieces[part], mask[part])[is_word[part][mask[part]]]
            fresh = dict(zip(unread, states.split(is_word[part].sum(1).tolist()), strict=True))
            cache.keep(fresh)
        return torch.cat([fresh[each] if each in fresh else cache[each].to(pieces.device) for each in windows])
