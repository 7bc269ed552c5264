from abc import ABC, abstractmethod
from typing import NamedTuple

from torch import Tensor, nn

from seqvat.common.registry import Registrable


class Encoding(NamedTuple):
    """What an encoder makes of a batch."""

    states: Tensor
    """(B, T, output_dim)"""

    directions: tuple[Tensor, Tensor] | None = None
    """(B, T, direction_dim) twice: states blind to all later words, and states blind to all earlier ones."""


class Seq2SeqEncoder(nn.Module, Registrable, ABC):
    """Puts each word's vector in context. Padding must not change the result at words."""

    supplied = ("input_dim",)

    output_dim: int
    direction_dim: int | None = None
    """Set by encoders whose `encode` gives `directions`, which cross-view training needs."""

    @abstractmethod
    def forward(self, inputs: Tensor, mask: Tensor) -> Tensor:
        """(B, T, input_dim), (B, T) -> (B, T, output_dim)"""

    def encode(self, inputs: Tensor, mask: Tensor) -> Encoding:
        """Return the states of `forward`, with one-way states where the encoder has them."""
        return Encoding(self(inputs, mask))
