from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from seqvat.common.registry import Registrable


class ChainScores(NamedTuple):
    """The score of each pair of neighbouring tags (L, L), of each first tag (L,), and of each last one."""

    transitions: Tensor | float = 0.0
    start: Tensor | float = 0.0
    end: Tensor | float = 0.0


class EnergyTerm(nn.Module, Registrable, ABC):
    """A score S(y) of a soft label sequence. Higher is better: the energy is minus the sum of scores.

    A constructor may name `tagset`, and `labelled`: the training sentences, which are absent when a model is loaded.
    """

    supplied = ("num_tags", "input_dim", "tagset", "labelled")

    floats_a_word = 0
    """The size of the largest tensor that `forward` makes, for each word, if that may be large."""

    @abstractmethod
    def forward(self, labels: Tensor, mask: Tensor, states: Tensor) -> Tensor:
        """(B,) from `labels` (B, T, L), which are zero at padding, and the energy encoder's `states`."""

    def as_chain(self) -> ChainScores | None:
        """Return the same score as a linear chain's, if it links only neighbouring tags. Inference is then exact."""
        return None

    def heat_maps(self, tags: Sequence[str], after: str | None) -> dict[str, Tensor]:
        """(L, L) scores of an earlier tag by a later one, by title, for `seqvat inspect`."""
        return {}


@EnergyTerm.register("none")
class NoTerm(EnergyTerm):
    """S = 0, which leaves a local classifier."""

    def forward(self, labels: Tensor, mask: Tensor, states: Tensor) -> Tensor:
        return labels.new_zeros(len(labels))

    def as_chain(self) -> ChainScores:
        return ChainScores()


def delayed(sequence: Tensor, steps: int) -> Tensor:
    """(B, T, D) Row t holds row t - steps, and zeros before the start."""
    return pad(sequence, (0, 0, steps, 0))[:, : sequence.shape[1]]


def small_weights(*shape: int) -> nn.Parameter:
    return nn.Parameter(torch.empty(shape).uniform_(-0.02, 0.02))
