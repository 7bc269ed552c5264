"""Energy terms over three or more labels at once."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from seqvat.common.errors import ConfigError
from seqvat.common.schema import PositiveInt
from seqvat.modules.decoders.energy.term import ChainScores, EnergyTerm, delayed, small_weights


@EnergyTerm.register("vkp")
class KroneckerProduct(EnergyTerm):
    """S = Σ_t vec(y_t-M ⊗ … ⊗ y_t-1)ᵀ W y_t for M = `order`: a weight for every run of M + 1 tags."""

    def __init__(self, *, num_tags: int, order: PositiveInt = 2) -> None:
        super().__init__()
        self.order = order
        if order * math.log2(num_tags + 1) > 40:
            raise ConfigError(f"{num_tags + 1}^{order} weights a tag would not fit in memory", key="order")
        self.floats_a_word = (num_tags + 1) ** order  # the extra tag stands before the start
        self.weight = small_weights(self.floats_a_word, num_tags)

    def forward(self, labels: Tensor, mask: Tensor, states: Tensor) -> Tensor:
        partial = labels[mask] @ self.weight.T  # (W, (L + 1)^M); each earlier label contracts one axis
        for distance in range(1, self.order + 1):
            earlier = torch.cat([delayed(labels, distance), 1 - delayed(torch.ones_like(labels[..., :1]), distance)], 2)
            partial = (partial.view(len(partial), -1, earlier.shape[2]) @ earlier[mask][..., None])[..., 0]
        return partial.new_zeros(mask.shape).masked_scatter(mask, partial[:, 0]).sum(1)

    def as_chain(self) -> ChainScores | None:
        return ChainScores(self.weight[:-1], start=self.weight[-1]) if self.order == 1 else None

    def as_triples(self) -> Tensor | None:
        size = self.weight.shape[1]
        return self.weight.view(size + 1, size + 1, size) if self.order == 2 else None

    def heat_maps(self, tags: Sequence[str], after: str | None) -> dict[str, Tensor]:
        size = len(tags)
        if self.order == 1:
            return {"transitions": self.weight[:size]}
        first = tags.index(after) if after else min(1, size - 1)
        runs = self.weight.view(-1, size + 1, size + 1, size).mean(0)  # over any still earlier tags
        return {f"after {tags[first]}": runs[first, :size]}


@EnergyTerm.register("cnn")
class Convolution(EnergyTerm):
    """S = Σ_t Σ_n ReLU(w_n·[y_t-M; …; y_t] + b_n) for M = `order`, with zeros before the start."""

    def __init__(self, *, num_tags: int, order: PositiveInt = 2, filters: PositiveInt = 50) -> None:
        super().__init__()
        self.order = order
        self.filters = nn.Linear((order + 1) * num_tags, filters)
        self.floats_a_word = (order + 1) * num_tags + filters

    def forward(self, labels: Tensor, mask: Tensor, states: Tensor) -> Tensor:
        windows = torch.cat([delayed(labels, distance) for distance in range(self.order, -1, -1)], dim=2)
        return (self.filters(windows).relu().sum(2) * mask).sum(1)

    def as_triples(self) -> Tensor | None:
        if self.order > 2:
            return None
        by_place = self.filters.weight.T.unflatten(0, (self.order + 1, -1))  # (M + 1, L, filters)
        first, second, third = pad(by_place, (0, 0, 0, 1, 2 - self.order, 0))  # zeros for what is not in the window
        pairs = second[:, None] + third[:-1] + self.filters.bias
        return torch.stack([(earliest + pairs).relu().sum(2) for earliest in first])


@EnergyTerm.register("tlm")
class TagLanguageModel(EnergyTerm):
    """S = Σ_t y_t·log q_t and an end symbol, where an LSTM predicts q_t from the labels before t.

    With an `order` it reads only that many of them. `with_words` also gives it the encoder's state at t.
    """

    def __init__(
        self,
        *,
        num_tags: int,
        input_dim: int,
        order: PositiveInt | None = None,
        hidden_size: PositiveInt = 100,
        with_words: bool = False,
    ) -> None:
        super().__init__()
        self.order = order
        self.with_words = with_words
        self.lstm = nn.LSTM(num_tags + with_words * input_dim, hidden_size, batch_first=True)
        self.output = nn.Linear(hidden_size, num_tags + 1)
        self.floats_a_word = (order or 1) * 4 * hidden_size

    def forward(self, labels: Tensor, mask: Tensor, states: Tensor) -> Tensor:
        labels = pad(labels, (0, 0, 0, 1))  # room for the end symbol
        is_end = torch.arange(labels.shape[1], device=mask.device) == mask.sum(1, keepdim=True)
        inputs = delayed(labels, 1)
        if self.with_words:
            inputs = torch.cat([inputs, pad(states * mask[..., None], (0, 0, 0, 1))], dim=2)
        # cuDNN gives no gradient in evaluation mode, which descent needs, and no second one, which mean field needs.
        with torch.backends.cudnn.flags(enabled=False):
            if self.order is None:
                memory = self.lstm(inputs)[0]
            else:
                windows = torch.stack([delayed(inputs, lag) for lag in range(self.order - 1, -1, -1)], dim=2)
                memory = self.lstm(windows.flatten(0, 1))[0][:, -1].unflatten(0, inputs.shape[:2])
        return (self.output(memory).log_softmax(2) * torch.cat([labels, is_end[..., None]], dim=2)).sum((1, 2))


@EnergyTerm.register("self_attention")
class SelfAttention(EnergyTerm):
    """S = Σ_t max_j H_tj, where H = softmax(YYᵀ/√L) Y over labels within `order` words (null: all).

    It has no weights, and rewards confident, repeated labels.
    """

    def __init__(self, *, order: PositiveInt | None = 5) -> None:
        super().__init__()
        self.order = order

    def forward(self, labels: Tensor, mask: Tensor, states: Tensor) -> Tensor:
        positions = torch.arange(mask.shape[1], device=mask.device)
        distances = (positions[:, None] - positions).abs()
        # Padding attends to itself, so that no row is empty.
        visible = (mask[:, None] & (distances <= (self.order or len(positions)))) | (distances == 0)
        affinity = (labels @ labels.mT / math.sqrt(labels.shape[2])).masked_fill(~visible, -math.inf)
        return ((affinity.softmax(2) @ labels).amax(2) * mask).sum(1)
