"""Energy terms over pairs of labels."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from seqvat.common.schema import PositiveInt
from seqvat.modules.decoders.energy.term import ChainScores, EnergyTerm, delayed, small_weights


@EnergyTerm.register("linear_chain")
class LinearChainTerm(EnergyTerm):
    """S = start·y_1 + Σ_t y_t-1ᵀ W y_t + end·y_T, the score of a CRF."""

    def __init__(self, *, num_tags: int) -> None:
        super().__init__()
        self.transitions = small_weights(num_tags, num_tags)
        self.start = small_weights(num_tags)
        self.end = small_weights(num_tags)

    def forward(self, labels: Tensor, mask: Tensor, states: Tensor) -> Tensor:
        last = labels[torch.arange(len(labels), device=labels.device), mask.sum(1) - 1]
        return (
            labels[:, 0] @ self.start + (delayed(labels, 1) @ self.transitions * labels).sum((1, 2)) + last @ self.end
        )

    def as_chain(self) -> ChainScores:
        return ChainScores(self.transitions, self.start, self.end)

    def heat_maps(self, tags: Sequence[str], after: str | None) -> dict[str, Tensor]:
        return {"transitions": self.transitions}


@EnergyTerm.register("skip_chain")
class SkipChain(EnergyTerm):
    """S = Σ_t Σ_i y_t-iᵀ W_i y_t for distances i up to `order`. With a `rank`, W_i = P Q_iᵀ."""

    def __init__(self, *, num_tags: int, order: PositiveInt = 3, rank: PositiveInt | None = None) -> None:
        super().__init__()
        self.earlier = nn.Parameter(torch.randn(num_tags, rank) / rank**0.5) if rank else None
        self.later = small_weights(order, rank or num_tags, num_tags)
        self.floats_a_word = order * (rank or num_tags)

    def forward(self, labels: Tensor, mask: Tensor, states: Tensor) -> Tensor:
        history = self._history(labels if self.earlier is None else labels @ self.earlier)
        return (torch.cat(history, dim=2) @ self.later[: len(history)].flatten(0, 1) * labels).sum((1, 2))

    def as_chain(self) -> ChainScores | None:
        return ChainScores(self._matrices()[0]) if len(self.later) == 1 else None

    def as_triples(self) -> Tensor | None:
        if len(self.later) != 2:
            return None
        near, far = pad(self._matrices(), (0, 0, 0, 1))
        return far[:, None] + near

    def heat_maps(self, tags: Sequence[str], after: str | None) -> dict[str, Tensor]:
        return {f"distance {distance}": matrix for distance, matrix in enumerate(self._matrices(), start=1)}

    def _matrices(self) -> Tensor:
        """(order, L, L)"""
        return self.later if self.earlier is None else self.earlier @ self.later

    def _history(self, earlier: Tensor) -> list[Tensor]:
        """Return what each distance's weights apply to, as far as the batch is long."""
        return [delayed(earlier, distance) for distance in range(1, min(len(self.later), earlier.shape[1]) + 1)]


@EnergyTerm.register("fully_connected")
class FullyConnected(SkipChain):
    """A low-rank skip-chain over every pair of words. Distances from `order` on share one matrix."""

    def __init__(self, *, num_tags: int, order: PositiveInt = 20, rank: PositiveInt = 20) -> None:
        super().__init__(num_tags=num_tags, order=order, rank=rank)

    def as_chain(self) -> None:
        return None

    def as_triples(self) -> None:
        return None

    def _history(self, earlier: Tensor) -> list[Tensor]:
        *near, farthest = super()._history(earlier)
        return [*near, farthest.cumsum(1)]
