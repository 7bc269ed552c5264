"""The distribution of a chain that scores each run of three tags."""

import math
from typing import Self

import torch
from torch import Tensor
from torch.nn.functional import pad

from seqvat.common.cached_property import cached_property
from seqvat.modules.structures.distribution import TagDistribution
from seqvat.modules.structures.linear_chain import LinearChain, finite


class SecondOrderChain(TagDistribution):
    """p(y) ∝ exp(Σ_t scores[t, y_t] + Σ_t triples[y_t-2, y_t-1, y_t] + end[y_T]), exactly, in time L³ a word.

    One more tag, the last, stands before the start and at no word, so `triples` is (N, N, N) for N = L + 1. The
    recursions run over pairs of tags, in probabilities that are scaled at each word.
    """

    def __init__(self, scores: Tensor, triples: Tensor, end: Tensor, mask: Tensor) -> None:
        super().__init__(scores, mask)
        self.triples = triples.to(self._precise)
        self.end = end.to(self._precise)
        self._edge = scores.shape[2]

    @classmethod
    def extending(cls, chain: LinearChain, triples: Tensor) -> Self:
        """Return a first-order chain with `triples` (L + 1, L + 1, L) added."""
        pairs = torch.vstack([chain.transitions, chain.start])
        return cls(chain.scores, _without_the_edge(triples + pairs), chain.end, chain.mask)

    def log_prob(self, tags: Tensor) -> Tensor:
        if tags.dim() == 2:
            return self.log_prob(tags[:, None])[:, 0]
        steps = self.triples[self._earlier(tags, 2), self._earlier(tags, 1), tags] + self.scores.gather(2, tags.mT).mT
        last_tags = (tags * self._is_last[:, None]).sum(2)
        return steps.where(self.mask[:, None], 0).sum(2) + self.end[last_tags] - self.log_partition[:, None]

    def log_prob_within(self, allowed: Tensor) -> Tensor:
        return self.log_expected_product(allowed.to(self._precise))

    def log_expected_product(self, factors: Tensor) -> Tensor:
        return self.plus(factors.where(self.mask[..., None], 1).log()).log_partition - self.log_partition

    @property
    def log_partition(self) -> Tensor:
        """(B,) log Z."""
        return self._backward[1]

    def best(self) -> Tensor:
        return self.topk(1)[0][:, 0]

    def topk(self, k: int) -> tuple[Tensor, Tensor]:
        paths, exists = self._k_best(k)
        return paths, self.log_prob(paths).masked_fill(~exists, -math.inf)

    def marginals(self) -> Tensor:
        return self._pair_marginals.detach().sum(2)[..., :-1]

    def conditionals(self, tags: Tensor) -> Tensor:
        return self.conditionals_since(tags, torch.zeros_like(tags))

    def conditionals_since(self, tags: Tensor, starts: Tensor) -> Tensor:
        previous = self._earlier(tags, 1)

        def after_previous(table: Tensor) -> Tensor:
            return table.take_along_dim(previous[..., None, None], dim=2)[:, :, 0]

        given_two = self._weights[self._earlier(tags, 2), previous] * after_previous(self._backward[0])
        knows_two = torch.arange(tags.shape[1], device=tags.device) - starts >= 2
        weights = given_two.where(knows_two[..., None], after_previous(self._pair_marginals)).detach()[..., :-1]
        return (weights / weights.sum(2, keepdim=True)).nan_to_num(0.0) * self.mask[..., None]

    def entropy(self) -> Tensor:
        return self.log_partition - self._expected_score_of(self)

    def kl(self, other: Self) -> Tensor:
        return -self.entropy() - self._expected_score_of(other) + other.log_partition

    def detach(self) -> Self:
        return type(self)(self.scores.detach(), self.triples.detach(), self.end.detach(), self.mask)

    def sharpen(self, factor: float) -> Self:
        return type(self)(self.scores * factor, self.triples * factor, self.end * factor, self.mask)

    def plus(self, scores: Tensor) -> Self:
        return type(self)(self.scores + scores, self.triples, self.end, self.mask)

    def _earlier(self, tags: Tensor, distance: int) -> Tensor:
        """Return the tag that stands `distance` words before each."""
        return pad(tags, (distance, 0), value=self._edge)[..., : tags.shape[-1]]

    @cached_property
    def _is_last(self) -> Tensor:
        """(B, T)"""
        return self.mask & ~pad(self.mask[:, 1:], (0, 1))

    @cached_property
    def _weights(self) -> Tensor:
        return self.triples.exp()

    @cached_property
    def _word_scores(self) -> Tensor:
        """(B, T, N) The scores of the words, with those of the end at each last word."""
        scores = self.scores + self.end.where(self._is_last[..., None], 0)
        return _without_the_edge(scores.where(self.mask[..., None], 0))

    @cached_property
    def _backward(self) -> tuple[Tensor, Tensor]:
        """The weight (B, T, N, N) of a word's tag and all that may follow, given the tag before; and log Z."""
        peaks = self._word_scores.detach().amax(2)
        emitted = (self._word_scores - peaks[..., None]).exp()
        log_z = (peaks * self.mask).sum(1)
        later = emitted.new_ones(len(emitted), *self.triples.shape[1:])
        onwards = []
        for word in reversed(range(emitted.shape[1])):
            onwards.append(emitted[:, word, None] * later)
            later = torch.einsum("ijk,bjk->bij", self._weights, onwards[-1]).where(self.mask[:, word, None, None], 1)
            scale = later.detach().amax((1, 2))
            later = later / scale[:, None, None]
            log_z = log_z + scale.log()
        return torch.stack(onwards[::-1], dim=1), log_z + later[:, self._edge, self._edge].log()

    @cached_property
    def _forward(self) -> Tensor:
        """(B, T, N, N) The weight of all that comes before a word, by the two tags that it ends in."""
        emitted = self._word_scores.softmax(2)
        before = [emitted.new_zeros(len(emitted), *self.triples.shape[1:])]
        before[0][:, self._edge, self._edge] = 1
        for word in range(emitted.shape[1] - 1):
            weights = torch.einsum("bij,ijk->bjk", before[-1], self._weights) * emitted[:, word, None]
            before.append(weights / weights.detach().amax((1, 2), keepdim=True))
        return torch.stack(before, dim=1)

    def _by_pair(self, weights: Tensor) -> Tensor:
        """(B, T, N, N) The weight of all sequences with each pair of tags, if `weights` score that word's triple."""
        return torch.einsum("btij,ijk->btjk", self._forward, weights) * self._backward[0]

    @cached_property
    def _pair_marginals(self) -> Tensor:
        """(B, T, N, N) p(y_t-1, y_t), zero at padding."""
        weights = self._by_pair(self._weights)
        return weights / weights.sum((2, 3), keepdim=True) * self.mask[..., None, None]

    def _expected_score_of(self, other: Self) -> Tensor:
        """(B,) The score that `other` gives a sequence that is drawn from this chain."""
        totals = self._by_pair(self._weights).sum((2, 3))
        of_triples = self._by_pair(self._weights * finite(other.triples)).sum((2, 3)) / totals
        of_words = (self._pair_marginals.sum(2) * finite(other._word_scores)).sum(2)
        return ((of_triples + of_words) * self.mask).sum(1)

    @torch.no_grad()
    def _k_best(self, k: int) -> tuple[Tensor, Tensor]:
        """Return the k best paths (B, K, T), and which of them exist.

        A beam of k ranks each prefix by its best completion. That is exact, since every prefix that outranks one of
        the k best paths leads to a better path of its own.
        """
        best_onwards = self._best_onwards()
        size, steps = self.mask.shape
        rows = torch.arange(size, device=self.mask.device)[:, None]
        paths = torch.full((size, k, 2), self._edge, device=self.mask.device)
        totals = pad(self.end.new_zeros(size, 1), (0, k - 1), value=-math.inf)
        only_zero = pad(self.end.new_zeros(1), (0, self._edge), value=-math.inf)
        for word in range(steps):
            is_word = self.mask[:, word, None, None]
            extended = totals[..., None] + self.triples[paths[..., -2], paths[..., -1]].where(is_word, only_zero)
            ranks = extended + best_onwards[word][rows, paths[..., -1]].where(is_word, 0)
            ranks, places = ranks.flatten(1).topk(k)
            beams, tags = places // len(only_zero), places % len(only_zero)
            totals = extended[rows, beams, tags] + self._word_scores[rows, word, tags]
            totals = totals.where(ranks.isfinite(), -math.inf)
            paths = torch.cat([paths[rows, beams], tags[..., None]], dim=2)
        exists = totals.isfinite()
        return paths[..., 2:] * exists[..., None], exists

    def _best_onwards(self) -> list[Tensor]:
        """Return for each word the best score (B, N, N) of its tag and all that may follow, given the tag before."""
        later = self.end.new_zeros(len(self.mask), *self.triples.shape[1:])
        onwards = []
        for word in reversed(range(self.mask.shape[1])):
            onwards.append(self._word_scores[:, word, None] + later)
            # One earlier tag at a time, since all at once would take B N³ numbers.
            later = torch.stack([(moves + onwards[-1]).amax(2) for moves in self.triples], dim=1)
            later = later.where(self.mask[:, word, None, None], 0)
        return onwards[::-1]


def _without_the_edge(scores: Tensor) -> Tensor:
    """(..., L) -> (..., N), with -inf for the tag that stands before the start."""
    return pad(scores, (0, 1), value=-math.inf)
