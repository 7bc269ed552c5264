"""What the array engine does in compiled code once a job is large enough to repay Numba's start."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numba import njit, types
from numba.extending import intrinsic

from seqvat.common.cached_property import cached_property
from seqvat.inference import chain_kernels
from seqvat.inference.batches import Array, Packing
from seqvat.inference.chain_kernels import kernel
from seqvat.inference.chains import Chains

_ONE, _TWO = np.float32(1), np.float32(2)
_LIMIT = np.float32(20)  # beyond it a gate is 0 or 1 to within float32, and products of three stay finite
_LOG2_E, _LN_2 = np.float32(math.log2(math.e)), np.float32(math.log(2))
_C2, _C3, _C4, _C5, _C6 = (np.float32(1 / math.factorial(power)) for power in range(2, 7))


@intrinsic
def _with_bits(context: Any, bits: Any) -> Any:
    return types.float32(types.int32), lambda context, builder, _, arguments: builder.bitcast(
        arguments[0], context.get_value_type(types.float32)
    )


@njit(inline="always")
def _exp(x: Any) -> Any:
    """Return exp(x) as 2ⁿ e^r, by a polynomial in r. Unlike the library's exp, it vectorises."""
    x = x if x > -_LIMIT else -_LIMIT
    x = x if x < _LIMIT else _LIMIT
    n = np.floor(x * _LOG2_E + _C2)
    r = x - n * _LN_2
    power = _with_bits(np.int32((np.int32(n) + np.int32(127)) << np.int32(23)))
    return power * (_ONE + r * (_ONE + r * (_C2 + r * (_C3 + r * (_C4 + r * (_C5 + r * _C6))))))


def lstm(recurrent: Array, projected: Array, rows: Array, packing: Packing) -> Array:
    """(W, 2H) The states of one layer. BLAS does each step's product, and one kernel all the rest."""
    size, most = recurrent.shape[1], packing.steps[0].stop
    hidden, cell = np.zeros((2, 2, most, size), np.float32)
    gates, states = np.zeros((2, most, 4 * size), np.float32), np.empty((len(rows), 2 * size), np.float32)
    for step in packing.steps:
        count = step.stop - step.start
        if step.start:
            np.matmul(hidden[:, :count], recurrent, out=gates[:, :count])
        _lstm_step(gates, projected, rows, packing.words, step.start, count, cell, hidden, states)
    return states


@kernel
def _lstm_step(
    gates: Array,
    projected: Array,
    rows: Array,
    words: Array,
    first: int,
    count: int,
    cell: Array,
    hidden: Array,
    states: Array,
) -> None:
    """Advance `count` sentences by one position, both ways. `gates` (2, B, 4H) comes with the recurrent part.

    As in `numpy_network`, a gate is 1 / (1 + exp(z)). Fractions are joined, since a division costs most.
    """
    size = cell.shape[2]
    for way in range(2):
        for number in range(count):
            word, odds = words[way, first + number], gates[way, number]
            inputs, state = projected[rows[word], 4 * size * way :], states[word, size * way :]
            for j in range(4 * size):
                odds[j] = _ONE + _exp(odds[j] + inputs[j])
            input_gate, forget_gate, content, output_gate = odds[:size], odds[size:], odds[2 * size :], odds[3 * size :]
            memory, out = cell[way, number], hidden[way, number]
            for j in range(size):
                both = content[j] * input_gate[j]
                memory[j] = (memory[j] * both + (_TWO - content[j]) * forget_gate[j]) / (forget_gate[j] * both)
            for j in range(size):
                shrunk = _exp(-_TWO * memory[j])
                out[j] = (_ONE - shrunk) / ((_ONE + shrunk) * output_gate[j])
            for j in range(size):
                state[j] = out[j]


@kernel
def pool_characters(responses: Array, characters: Array, lengths: Array) -> Array:
    """Return each word's highest response to each filter.

    `responses` (width, characters, filters) is what each character adds at each place of a window.
    """
    width, _, size = responses.shape
    pooled, window, start = np.empty((len(lengths), size), np.float32), np.empty(size, np.float32), 0
    for word in range(len(lengths)):
        best = pooled[word]
        best[:] = -np.inf
        for first in range(start, start + lengths[word] - width + 1):
            window[:] = 0
            for place in range(width):
                added = responses[place, characters[first + place]]
                for j in range(size):
                    window[j] += added[j]
            for j in range(size):
                best[j] = window[j] if window[j] > best[j] else best[j]
        start += lengths[word]
    return pooled


@dataclass(frozen=True)
class CompiledChains(Chains):
    """By the kernels that training has. Where a probability could underflow, it is as its parent."""

    @cached_property
    def marginals(self) -> Array:
        return (
            Chains(self.scores, self.lengths, self.transitions).marginals
            if self._posterior is None
            else self._posterior[0][self._mask]
        )

    @cached_property
    def best(self) -> tuple[Array, Array]:
        if self._posterior is None:
            return Chains(self.scores, self.lengths, self.transitions).best
        paths, _ = chain_kernels.k_best(*self._potentials, 1)
        _, onwards, moves = self._posterior
        path = paths[:, 0][self._mask]
        conditionals = np.roll(onwards[self._mask], 1, axis=0) * moves[np.roll(path, 1)]
        conditionals[self.starts] = self.marginals[self.starts]
        return path, conditionals / conditionals.sum(1, keepdims=True)

    def next_tags(self, words: Array, tags_before: Array) -> Array:
        if self._posterior is None:
            return super().next_tags(words, tags_before)
        _, onwards, moves = self._posterior
        sentences = np.searchsorted(self.starts, words, side="right") - 1
        weights = onwards[sentences, words - 1 - self.starts[sentences]] * moves[tags_before]
        return weights / weights.sum(1, keepdims=True)

    @cached_property
    def _mask(self) -> Array:
        return np.arange(self.lengths.max()) < self.lengths[:, None]

    @cached_property
    def _potentials(self) -> tuple[Array, ...]:
        padded, zeros = np.zeros((*self._mask.shape, len(self.transitions))), np.zeros(len(self.transitions))
        padded[self._mask] = self.scores
        return padded, self.transitions.astype(np.float64), zeros, zeros, self.lengths

    @cached_property
    def _posterior(self) -> tuple[Array, Array, Array] | None:
        fits, shifted, _ = chain_kernels.shift_to_zero(*self._potentials)
        if not fits:
            return None
        moves, first, last = map(np.exp, self._potentials[1:4])
        log_z, marginals, _, _, onwards = chain_kernels.forward_backward(
            np.exp(shifted), moves, first, last, self.lengths
        )
        return None if math.isnan(log_z.sum()) else (marginals, onwards, moves)
