"""Bidirectional LSTMs and GRUs."""

from typing import ClassVar

import torch
from torch import Tensor, nn

from seqvat.common.schema import PositiveInt, Rate
from seqvat.modules.encoders.base import Encoding, Seq2SeqEncoder


class Bidirectional(Seq2SeqEncoder):
    """Runs each direction as a one-way network, the leftward one on sentences reversed in place.

    Padding then comes last in both, so it cannot reach a word, and no packing is needed: packed
    sequences miss the fused CPU kernel and take twice as long.
    """

    cell: ClassVar[type[nn.LSTM | nn.GRU]]

    def __init__(
        self, *, input_dim: int, hidden_size: PositiveInt = 256, num_layers: PositiveInt = 2, dropout: Rate = 0.2
    ) -> None:
        super().__init__()
        widths = [input_dim] + [2 * hidden_size] * (num_layers - 1)
        self.rightwards = nn.ModuleList(self.cell(width, hidden_size) for width in widths)
        self.leftwards = nn.ModuleList(self.cell(width, hidden_size) for width in widths)
        self.dropout = dropout
        self.direction_dim = hidden_size
        self.output_dim = 2 * hidden_size

    def forward(self, inputs: Tensor, mask: Tensor) -> Tensor:
        return self.encode(inputs, mask).states

    def encode(self, inputs: Tensor, mask: Tensor) -> Encoding:
        mirror = _mirror(mask)

        def reverse(states: Tensor) -> Tensor:
            return states.flatten(0, 1).index_select(0, mirror).view_as(states)

        states = inputs.transpose(0, 1).contiguous()  # (T, B, D)
        layers = []
        for rightwards, leftwards in zip(self.rightwards, self.leftwards, strict=True):
            states = self._drop(states)
            layers.append((_run(rightwards, states), reverse(_run(leftwards, reverse(states)))))
            states = torch.cat(layers[-1], dim=2)
        from_left, from_right = layers[0]  # higher layers have seen both sides
        return Encoding(self._drop(states).transpose(0, 1), (from_left.transpose(0, 1), from_right.transpose(0, 1)))

    def _drop(self, states: Tensor) -> Tensor:
        """Apply variational dropout: one mask for each sentence, the same at every word."""
        if not self.training or not self.dropout:
            return states
        return states * ((torch.rand_like(states[0]) >= self.dropout) / (1 - self.dropout)).to(states.dtype)


@Seq2SeqEncoder.register("lstm")
class Lstm(Bidirectional):
    """A stacked BiLSTM, `hidden_size` for each direction, with variational dropout around every layer."""

    cell = nn.LSTM


@Seq2SeqEncoder.register("gru")
class Gru(Bidirectional):
    """A stacked BiGRU, `hidden_size` for each direction, with variational dropout around every layer."""

    cell = nn.GRU


def _run(network: nn.Module, inputs: Tensor) -> Tensor:
    """Return the states of a recurrent network, in float32 on a GPU.

    Under any autocast, cuDNN would run it in float16, where SeqVAT's small gradients underflow.
    """
    if not inputs.is_cuda:
        return network(inputs)[0]
    with torch.autocast("cuda", enabled=False):
        return network(inputs.float())[0]


def _mirror(mask: Tensor) -> Tensor:
    """(T * B,) The order of time-major rows that reverses each sentence and leaves its padding in place."""
    size, steps = mask.shape
    positions = torch.arange(steps, device=mask.device)[:, None]
    mirrored = torch.where(mask.transpose(0, 1), mask.sum(1) - 1 - positions, positions)
    return (mirrored * size + torch.arange(size, device=mask.device)).flatten()
