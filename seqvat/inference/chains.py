"""The linear chains of many sentences in NumPy: what `LinearChain` computes in torch."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from seqvat.common.cached_property import cached_property
from seqvat.inference.batches import Array, Packing

_FAINT = 1e-30  # float32 loses digits a little below this
_TAGS_TRIED = (1, 5)  # a word, before all of them are
_MOVES_AT_ONCE = 2**17  # bounds Viterbi's memory, however many tags there are


@dataclass(frozen=True)
class Chains:
    """`scores` (W, L) runs through the words of all the sentences, and already holds the start and end scores."""

    scores: Array
    lengths: Array
    transitions: Array

    @cached_property
    def starts(self) -> Array:
        """(B,) The row of each sentence's first word."""
        return self.lengths.cumsum() - self.lengths

    @cached_property
    def marginals(self) -> Array:
        """(W, L)"""
        from_left, onwards = self._messages
        return _softmax(from_left + onwards)

    @cached_property
    def best(self) -> tuple[Array, Array]:
        """(W,) The best paths, and (W, L) each tag's probability given its sentence's best path before it.

        Viterbi alone cannot be written as a matrix product, so it runs on as few tags as will do. No path is more
        probable than any of its tags. The best path through each word's likeliest tags is therefore the best of
        all, if it is more probable than every tag that was left out.
        """
        path, conditionals = np.empty(len(self.scores), np.int64), np.empty_like(self.scores)
        is_open = np.full(len(self.lengths), True)
        for count in (*_TAGS_TRIED, len(self.transitions)):
            rows = np.repeat(is_open, self.lengths)
            chains = Chains(self.scores[rows], self.lengths[is_open], self.transitions)
            path[rows], left_out = chains._best_of_likeliest(self.marginals[rows], count)
            conditionals[rows] = self.conditionals(path, rows)
            is_open[is_open] = np.exp(chains.log_probs(path[rows], conditionals[rows])) <= left_out
            if not is_open.any():
                break
        return path, conditionals

    def conditionals(self, path: Array, rows: Array | slice = slice(None)) -> Array:
        """(W, L) Each tag's probability given `path` before it, for these rows."""
        before = np.roll(path, 1)
        before[self.starts] = len(self.transitions)  # a row of zeros
        arrivals = np.vstack([self.transitions, np.zeros_like(self.transitions[:1])])
        return _softmax(arrivals[before[rows]] + self._messages[1][rows])

    def next_tags(self, words: Array, tags_before: Array) -> Array:
        """(n, L) The probability of each tag of these words (n,), given the tags just before them (n,)."""
        return _softmax(self.transitions[tags_before] + self._messages[1][words])

    def log_probs(self, path: Array, conditionals: Array) -> Array:
        """(B,) By the chain rule."""
        with np.errstate(divide="ignore"):
            return np.add.reduceat(np.log(conditionals[np.arange(len(path)), path], dtype=np.float64), self.starts)

    def best_prefixes(self) -> tuple[Array, Array]:
        """(W, L) The score of the best prefix that ends in each tag, and its tag before that."""
        packing, arriving = self._packing, np.ascontiguousarray(self.transitions.T, np.float64)
        prefixes = self.scores[packing.words[0]].astype(np.float64)
        pointers, tags = np.zeros(prefixes.shape, np.int32), np.arange(len(arriving))
        at_once = max(1, _MOVES_AT_ONCE // arriving.size)
        for before, step in zip(packing.steps, packing.steps[1:], strict=False):
            for first in range(step.start, step.stop, at_once):
                rows = slice(first, min(first + at_once, step.stop))
                earlier = prefixes[before.start + first - step.start :][: rows.stop - first]
                pointers[rows] = came_from = (earlier[:, None] + arriving).argmax(2)
                prefixes[rows] += np.take_along_axis(earlier, came_from, 1) + arriving[tags, came_from]
        return packing.unpack(prefixes, 0), packing.unpack(pointers, 0)

    def _best_of_likeliest(self, marginals: Array, count: int) -> tuple[Array, Array | float]:
        """(W,) The best paths through at least `count` tags a word, and (B,) the highest marginal of any other tag."""
        if 3 * count > len(self.transitions):  # too few are left out to repay picking them
            return self._viterbi(), -np.inf
        words, others = np.arange(len(marginals)), marginals.copy()
        tags = np.empty((len(words), count), np.int64)
        for rank in range(count):
            tags[:, rank] = others.argmax(1)
            others[words, tags[:, rank]] = -np.inf
        path = tags[:, 0] if count == 1 else self._viterbi_among(tags)
        return path, np.maximum.reduceat(others.ravel(), self.starts * others.shape[1])

    def _viterbi(self) -> Array:
        prefixes, pointers = self.best_prefixes()
        path, backwards = prefixes.argmax(1), self._packing.words[1]  # right for the last words, and the rest follow
        for step in self._packing.steps[1:]:
            words = backwards[step]
            path[words] = pointers[words + 1, path[words + 1]]
        return path

    def _viterbi_among(self, tags: Array) -> Array:
        """(W,) The best paths that give each word one of its `tags` (W, K)."""
        packing, (forwards, backwards) = self._packing, self._packing.words
        prefixes = np.take_along_axis(self.scores, tags, 1).astype(np.float64)
        moves = self.transitions[np.roll(tags, 1, axis=0)[:, :, None], tags[:, None]]  # (W, from, to)
        for step in packing.steps[1:]:
            words = forwards[step]
            prefixes[words] += (prefixes[words - 1, :, None] + moves[words]).max(1)
        choices = prefixes.argmax(1)  # right for the last words, and the rest follow
        for step in packing.steps[1:]:
            words = backwards[step]
            choices[words] = (prefixes[words] + moves[words + 1, :, choices[words + 1]]).argmax(1)
        return tags[np.arange(len(tags)), choices]

    @cached_property
    def _packing(self) -> Packing:
        return Packing(self.lengths)

    @cached_property
    def _messages(self) -> tuple[Array, Array]:
        """(W, L) The log weight of all that lies before a tag, and of the tag and all after it, less a constant.

        Leftwards is rightwards over the reversed sentences and transposed transitions, so one loop does both.
        """
        packing, log_moves = self._packing, np.stack([self.transitions, self.transitions.T])
        log_moves -= log_moves.max()
        moves, scores = np.exp(log_moves), self.scores[packing.words]  # (2, L, L) and (2, W, L)
        messages = np.zeros_like(scores)
        with np.errstate(divide="ignore"):
            for before, step in zip(packing.steps, packing.steps[1:], strict=False):
                going_on = slice(before.start, before.start + step.stop - step.start)
                messages[:, step] = _log_product(messages[:, going_on] + scores[:, going_on], moves, log_moves)
        return packing.unpack(messages[0], 0), packing.unpack(messages[1] + scores[1], 1)


def _log_product(log_rows: Array, matrices: Array, log_matrices: Array) -> Array:
    """Return log(exp(rows) @ matrices), up to a constant a row: (2, n, L) and (2, L, L) -> (2, n, L)."""
    log_rows -= log_rows.max(2, keepdims=True)
    product = np.exp(log_rows) @ matrices
    logs = np.log(product)
    if product.min() < _FAINT:  # a tag that is all but ruled out here may yet be the best
        for direction, row in zip(*np.nonzero(product.min(2) < _FAINT), strict=True):
            faint = product[direction, row] < _FAINT
            terms = log_rows[direction, row, :, None] + log_matrices[direction][:, faint]
            logs[direction, row, faint] = np.logaddexp.reduce(terms)
    return logs


def _softmax(rows: Array) -> Array:
    weights = np.exp(rows - rows.max(1, keepdims=True))
    return weights / weights.sum(1, keepdims=True)


class _Deviation(NamedTuple):
    """The best path that has `tag` at `position` and follows `parent` after it."""

    score: float
    position: int
    tag: int
    parent: list[int]


def k_best(prefixes: Array, pointers: Array, transitions: Array, k: int) -> list[tuple[list[int], float]]:
    """Return up to k paths with their scores, best first.

    `prefixes` and `pointers` (T, L) are from `Chains.best_prefixes`. A path costs O(T L): every further path keeps the
    end of an earlier one, deviates from it at one position, and takes the best prefix before that.
    """
    last, tag = len(prefixes) - 1, int(prefixes[-1].argmax())
    waiting = [_Deviation(float(prefixes[last, tag]), last, tag, [])]
    paths: list[tuple[list[int], float]] = []
    while waiting and waiting[0].score > -np.inf:
        score, position, tag, parent = waiting.pop(0)
        backwards = [tag]
        for t in range(position, 0, -1):
            backwards.append(pointers.item(t, backwards[-1]))
        path = backwards[::-1] + parent[position + 1 :]
        paths.append((path, score))
        wanted = k - len(paths)
        if not wanted:
            break
        # Its parent has already offered the deviations from `position` on.
        waiting += _deviations(path, score, prefixes[:position] if parent else prefixes, transitions, wanted)
        waiting = sorted(waiting, key=lambda deviation: -deviation.score)[:wanted]
    return paths


def _deviations(path: list[int], score: float, prefixes: Array, transitions: Array, count: int) -> list[_Deviation]:
    """Return the best ways to leave `path` at one of the positions that `prefixes` covers."""
    positions, following = np.arange(len(prefixes)), path[1 : len(prefixes) + 1]
    on_path = positions, np.array(path)[positions]
    losses = -prefixes
    losses[: len(following)] -= transitions.T[following]
    losses -= losses[on_path][:, None]
    losses[on_path] = np.inf
    flat = losses.ravel()
    least = np.argpartition(flat, count)[:count].tolist() if count < len(flat) else range(len(flat))
    places = (divmod(each, losses.shape[1]) for each in least)
    return [_Deviation(score - losses.item(t, tag), t, tag, path) for t, tag in places]
