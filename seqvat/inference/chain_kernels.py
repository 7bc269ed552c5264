"""Numba kernels for linear chains, compiled on first use and cached on disk if it can be written. All in float64."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

Array = NDArray[Any]

# Factors within e^±100 and state weights above 1e-120 cannot underflow or overflow in one step. A
# weight of zero therefore means "forbidden", never "rounded away", and the result is exact.
_MAX_EXPONENT = 100.0
_MIN_WEIGHT = 1e-120

# Reordering sums lets loops vectorise. Infinities must stay meaningful: they mark what is forbidden.
_OPTIONS = {"nogil": True, "error_model": "numpy", "fastmath": {"reassoc", "contract", "nsz"}}


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function on first use, with Numba's cache on disk for as long as that works."""
    uncached = njit(function, **_OPTIONS)
    try:
        compiled = njit(function, cache=True, **_OPTIONS)
    except (RuntimeError, OSError):  # no folder can hold a cache, as in many containers
        return uncached

    def call(*arguments: Any) -> Any:
        nonlocal compiled
        try:
            return compiled(*arguments)
        except Exception:  # a full disk, or a damaged cache. A fault of the function itself comes again below
            compiled = uncached
            return uncached(*arguments)

    return call


@kernel
def shift_to_zero(
    scores: Array, transitions: Array, start: Array, end: Array, lengths: Array
) -> tuple[bool, Array, Array]:
    """Subtract each word's highest score from its scores.

    Return whether all is then safe to exponentiate, the shifted scores, and each sentence's total shift.
    """
    shifted, shifts = np.zeros(scores.shape), np.zeros(len(scores))
    for b in range(len(scores)):
        for t in range(lengths[b]):
            peak = -np.inf
            for j in range(scores.shape[2]):
                peak = _larger(peak, scores[b, t, j])
            for j in range(scores.shape[2]):
                shifted[b, t, j] = scores[b, t, j] - peak
            shifts[b] += peak
    outliers = 0
    for exponents in (shifted.ravel(), transitions.ravel(), start, end):
        for i in range(len(exponents)):
            outliers += (exponents[i] != -np.inf) & (not abs(exponents[i]) <= _MAX_EXPONENT)
    return outliers == 0, shifted, shifts


@kernel
def forward_backward(
    emitted: Array, moves: Array, start: Array, end: Array, lengths: Array
) -> tuple[Array, Array, Array, Array, Array]:
    """Run forward-backward over exponentiated scores, rescaled at every position (Rabiner 1989).

    log Z is NaN for a sentence that needs log space.
    """
    size, _, num_tags = emitted.shape
    log_z = np.zeros(size)
    marginals, alpha = np.zeros(emitted.shape), np.zeros(emitted.shape)
    beta, onwards = np.zeros(emitted.shape), np.zeros(emitted.shape)
    backwards = np.ascontiguousarray(moves.T)
    for b in range(size):
        last = lengths[b] - 1
        for t in range(last + 1):
            if t:
                _add_product(alpha[b, t], alpha[b, t - 1], moves)
            for j in range(num_tags):
                alpha[b, t, j] = (alpha[b, t, j] if t else start[j]) * emitted[b, t, j]
            log_z[b] += np.log(_normalise(alpha[b, t]))

        for j in range(num_tags):
            beta[b, last, j] = end[j]
        for t in range(last, -1, -1):
            beta_total = _normalise(beta[b, t])
            overlap = 0.0
            for j in range(num_tags):
                marginals[b, t, j] = alpha[b, t, j] * beta[b, t, j]
                overlap += marginals[b, t, j]
            to_marginal = 1 / overlap
            to_edge = to_marginal / beta_total
            for j in range(num_tags):
                marginals[b, t, j] *= to_marginal
                onwards[b, t, j] *= to_edge
            if t == last:
                log_z[b] += np.log(overlap * beta_total)
            if not to_edge < 1 / _MIN_WEIGHT**2:
                log_z[b] = np.nan
            if t:
                for j in range(num_tags):
                    onwards[b, t - 1, j] = emitted[b, t, j] * beta[b, t, j]
                _add_product(beta[b, t - 1], onwards[b, t - 1], backwards)
    return log_z, marginals, alpha, beta, onwards


@njit(inline="always")
def _add_product(out: Array, vector: Array, matrix: Array) -> None:
    """Add vector @ matrix to `out`, four rows at a time so that `out` is stored a quarter as often."""
    size = len(vector)
    for i in range(0, size - 3, 4):
        v0, v1, v2, v3 = vector[i], vector[i + 1], vector[i + 2], vector[i + 3]
        for j in range(size):
            out[j] += v0 * matrix[i, j] + v1 * matrix[i + 1, j] + v2 * matrix[i + 2, j] + v3 * matrix[i + 3, j]
    for i in range(size - size % 4, size):
        v0 = vector[i]
        for j in range(size):
            out[j] += v0 * matrix[i, j]


@njit(inline="always")
def _normalise(weights: Array) -> float:
    """Scale to a sum of 1 and return the old sum, or NaN if a weight is about to underflow."""
    total = 0.0
    for j in range(len(weights)):
        total += weights[j]
    scale, fading = 1 / total, 0
    for j in range(len(weights)):
        weights[j] *= scale
        fading += (weights[j] > 0) & (weights[j] < _MIN_WEIGHT)
    return np.nan if fading else total


@kernel
def path_scores(scores: Array, transitions: Array, start: Array, end: Array, lengths: Array, paths: Array) -> Array:
    """(B, K) from `paths` (B, K, T)."""
    totals = np.empty(paths.shape[:2])
    for b in range(paths.shape[0]):
        for rank in range(paths.shape[1]):
            total = end[paths[b, rank, lengths[b] - 1]]
            for t in range(lengths[b]):
                tag = paths[b, rank, t]
                total += scores[b, t, tag] + (transitions[paths[b, rank, t - 1], tag] if t else start[tag])
            totals[b, rank] = total
    return totals


@kernel
def log_prob_gradients(
    scores: Array, marginals: Array, expected_moves: Array, lengths: Array, paths: Array, weights: Array
) -> tuple[Array, Array, Array]:
    """Compute the gradients of Σ weights * log p(paths): the counts on the paths less the expected counts.

    It fills `scores` with theirs, and returns those of the transitions, the start and the end.
    """
    size, _, num_tags = marginals.shape
    transitions, row = -expected_moves, np.empty(num_tags)
    start, end = np.zeros(num_tags), np.zeros(num_tags)
    for b in range(size):
        total = weights[b].sum()
        for t in range(lengths[b]):
            for j in range(num_tags):
                row[j] = -total * marginals[b, t, j]  # the subtraction below needs float64
            for rank in range(paths.shape[1]):
                row[paths[b, rank, t]] += weights[b, rank]
                if t:
                    transitions[paths[b, rank, t - 1], paths[b, rank, t]] += weights[b, rank]
            for j in range(num_tags):
                scores[b, t, j] = row[j]
        for j in range(num_tags):
            start[j] += scores[b, 0, j]
            end[j] += row[j]
    return transitions, start, end


@kernel
def k_best(scores: Array, transitions: Array, start: Array, end: Array, lengths: Array, k: int) -> tuple[Array, Array]:
    """Return the k best paths (B, K, T), and which of them exist (B, K).

    One Viterbi pass, at worst O(T L²), then O(T L) a path: every further path keeps the suffix of an earlier one,
    deviates from it at one position, and takes the best prefix before that. Deviations wait in a sorted list of k, so
    that none is expanded unless it is needed.
    """
    size, steps, num_tags = scores.shape
    paths, exists = np.zeros((size, k, steps), np.int64), np.zeros((size, k), np.bool_)
    prefix = np.empty((steps, num_tags))
    arrivals = np.ascontiguousarray(transitions.T)
    spread, sources = _legal_moves(transitions)
    losses = np.empty(k)  # how far each waiting path is behind the best
    deviations = np.empty((k, 3), np.int64)  # its parent path, the position, and its tag there
    for b in range(size):
        length = lengths[b]
        _best_prefixes(prefix, scores[b], transitions, start, length, spread, sources)
        losses[:] = np.inf
        losses[0] = 0
        for rank in range(k):
            if losses[rank] == np.inf:
                break
            path, position = paths[b, rank], length
            if rank:
                parent, position, tag = deviations[rank]
                for t in range(position + 1, length):
                    path[t] = paths[b, parent, t]
                path[position] = tag
            for t in range(position - 1, -1, -1):
                leaving = end if t == length - 1 else arrivals[path[t + 1]]
                best, best_tag = -np.inf, 0
                for j in range(num_tags):
                    if prefix[t, j] + leaving[j] > best:
                        best, best_tag = prefix[t, j] + leaving[j], j
                path[t] = best_tag
                if rank + 1 < k:
                    for j in range(num_tags):
                        loss = losses[rank] + max(best - (prefix[t, j] + leaving[j]), 0.0)
                        if loss < losses[k - 1] and j != best_tag:
                            _enqueue(losses, deviations, loss, rank, t, j)
            exists[b, rank] = True
    return paths, exists


@njit(inline="always")
def _best_prefixes(
    prefix: Array, scores: Array, transitions: Array, start: Array, length: int, spread: float, sources: Array
) -> None:
    """Fill prefix[t, j] with the score of the best path over words 0..t that ends in tag j.

    A tag more than `spread` behind the leader cannot overtake it in one move, so it matters only for tags that the
    leader may not move to. Those are reached through `sources`.
    """
    num_tags = len(start)
    for j in range(num_tags):
        prefix[0, j] = start[j] + scores[0, j]
    for t in range(1, length):
        leader = 0
        for j in range(num_tags):
            prefix[t, j] = -np.inf
            leader = j if prefix[t - 1, j] > prefix[t - 1, leader] else leader
        for i in range(num_tags):
            before = prefix[t - 1, i]
            if before >= prefix[t - 1, leader] - spread:
                for j in range(num_tags):
                    prefix[t, j] = _larger(prefix[t, j], before + transitions[i, j])
        for j in range(num_tags):
            if transitions[leader, j] == -np.inf:
                for place in range(sources[j, num_tags]):
                    i = sources[j, place]
                    prefix[t, j] = _larger(prefix[t, j], prefix[t - 1, i] + transitions[i, j])
            prefix[t, j] += scores[t, j]


@njit(inline="always")
def _legal_moves(transitions: Array) -> tuple[float, Array]:
    """Return the range of the legal moves' scores, and in row j the tags that may precede j, with their number last."""
    num_tags = len(transitions)
    sources, lowest, highest = np.zeros((num_tags, num_tags + 1), np.int32), np.inf, -np.inf
    for i in range(num_tags):
        for j in range(num_tags):
            if transitions[i, j] > -np.inf:
                sources[j, sources[j, num_tags]] = i
                sources[j, num_tags] += 1
                lowest, highest = min(lowest, transitions[i, j]), max(highest, transitions[i, j])
    return highest - lowest, sources


@njit(inline="always")
def _larger(a: float, b: float) -> float:
    return a if a > b else b  # one instruction, where `max` also looks for NaN


@njit(inline="always")
def _enqueue(losses: Array, deviations: Array, loss: float, parent: int, position: int, tag: int) -> None:
    slot = len(losses) - 1
    while slot > parent + 1 and losses[slot - 1] > loss:
        losses[slot] = losses[slot - 1]
        for field in range(3):
            deviations[slot, field] = deviations[slot - 1, field]
        slot -= 1
    losses[slot] = loss
    deviations[slot, 0], deviations[slot, 1], deviations[slot, 2] = parent, position, tag
