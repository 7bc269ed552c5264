"""What the array engine does in compiled code once a job is large enough to repay Numba's start."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numba import njit, types
from numba.extending import intrinsic

from seqvat.common.cached_property import cached_property
from seqvat.inference import chain_kernels
from seqvat.inference.batches import Array, Packing
from seqvat.inference.chain_kernels import kernel
from seqvat.inference.chains import Chains

_ZERO, _ONE, _TWO = np.float32(0), np.float32(1), np.float32(2)
# A weight below _FAINT is dropped, so that no product of two is subnormal, which would be very slow. What is lost is
# at most _FAINT / _LEAST_TOTAL of a word's total, for each tag.
_FAINT, _LEAST_TOTAL = np.float32(1e-18), 1e-10
_LOG_FAINT = np.log(_FAINT)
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
    """Forward-backward in scaled probabilities. Where dropping the faintest could matter, it is as its parent."""

    @cached_property
    def marginals(self) -> Array:
        if self._posterior is None:
            return self._in_log_space.marginals
        return self._posterior.marginals

    @cached_property
    def best(self) -> tuple[Array, Array]:
        if self._posterior is None:
            return self._in_log_space.best
        mask, zeros = np.arange(self.lengths.max()) < self.lengths[:, None], np.zeros(len(self.transitions))
        padded = np.zeros((*mask.shape, len(zeros)))
        padded[mask] = self.scores
        paths, _ = chain_kernels.k_best(padded, self.transitions.astype(np.float64), zeros, zeros, self.lengths, 1)
        path = paths[:, 0][mask]
        conditionals = self._posterior.onwards * self._posterior.moves[np.roll(path, 1)]
        conditionals[self.starts] = self.marginals[self.starts]
        return path, conditionals / conditionals.sum(1, keepdims=True)

    def next_tags(self, words: Array, tags_before: Array) -> Array:
        if self._posterior is None:
            return self._in_log_space.next_tags(words, tags_before)
        weights = self._posterior.onwards[words] * self._posterior.moves[tags_before]
        return weights / weights.sum(1, keepdims=True)

    @cached_property
    def _in_log_space(self) -> Chains:
        return Chains(self.scores, self.lengths, self.transitions)

    @cached_property
    def _posterior(self) -> "_Posterior | None":
        """Run both ways at once, as the LSTM does: BLAS takes each step's product, and a kernel the rest."""
        packing, moves = self._packing, np.exp(self.transitions - self.transitions.max(), dtype=np.float32)
        emitted = _below_their_peaks(self.scores.astype(np.float32, copy=False))
        np.exp(emitted, out=emitted)
        both_ways = np.stack([moves, moves.T])
        arriving, leaving = np.ones((2, 2, len(self.lengths), len(moves)), np.float32)
        from_left, from_right = arrived = np.empty((2, *emitted.shape), np.float32)
        for step in packing.steps:
            count = step.stop - step.start
            if step.start:
                np.matmul(leaving[:, :count], both_ways, out=arriving[:, :count])
            _chain_step(arriving, emitted, packing.words, step.start, count, arrived, leaving)
        least_total = _join_both_ways(from_left, from_right, emitted)
        return _Posterior(from_left, from_right, moves) if least_total >= _LEAST_TOTAL else None


class _Posterior(NamedTuple):
    marginals: Array  # (W, L)
    onwards: Array  # (W, L) the weight of a tag and all that may follow it
    moves: Array  # (L, L)


@kernel
def _below_their_peaks(scores: Array) -> Array:
    """Subtract each word's highest score from its scores. One that is then too faint to count becomes -inf."""
    shifted = np.empty_like(scores)
    for word in range(len(scores)):
        row, out = scores[word], shifted[word]
        peak = row[0]
        for j in range(len(row)):
            peak = max(peak, row[j])
        for j in range(len(row)):
            out[j] = row[j] - peak if row[j] - peak > _LOG_FAINT else -np.inf
    return shifted


@kernel
def _chain_step(
    arriving: Array, emitted: Array, words: Array, first: int, count: int, arrived: Array, leaving: Array
) -> None:
    """Advance `count` sentences by one word, both ways: keep what is `arriving`, and scale what is `leaving` to 1."""
    size = emitted.shape[1]
    for way in range(2):
        for number in range(count):
            word, incoming, out = words[way, first + number], arriving[way, number], leaving[way, number]
            kept, weights, total = arrived[way, word], emitted[word], _ZERO
            for j in range(size):
                kept[j] = incoming[j] if incoming[j] > _FAINT else _ZERO
                out[j] = kept[j] * weights[j]
                total += out[j]
            scale = _ONE / total
            for j in range(size):
                out[j] = out[j] * scale if out[j] > _FAINT else _ZERO


@kernel
def _join_both_ways(from_left: Array, from_right: Array, emitted: Array) -> float:
    """Turn `from_left` into the marginals, and `from_right` into the weights onwards. Return the least word's total."""
    least = _ONE
    for word in range(len(emitted)):
        left, right, weights, total = from_left[word], from_right[word], emitted[word], _ZERO
        for j in range(len(weights)):
            onwards = right[j] * weights[j]
            right[j] = onwards if onwards > _FAINT else _ZERO
            left[j] *= right[j]
            total += left[j]
        least = min(least, total)
        scale = _ONE / total
        for j in range(len(weights)):
            left[j] *= scale
    return float(least)
