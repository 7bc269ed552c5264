"""A distribution whose best sequences are scored again, by terms that may link any of their tags."""

import math
from collections.abc import Callable
from typing import NamedTuple, Self

import torch
from torch import Tensor
from torch.nn.functional import one_hot

from seqvat.common.cached_property import cached_property
from seqvat.modules.structures.distribution import TagDistribution
from seqvat.modules.structures.linear_chain import finite

PathScorer = Callable[[Tensor], Tensor]
"""From tag sequences (B, K, T) to their scores (B, K)."""


class _Candidates(NamedTuple):
    paths: Tensor  # (B, K, T)
    log_p: Tensor  # (B, K), and -inf where there is no such candidate
    scores: Tensor  # (B, K)


class Reranked(TagDistribution):
    """q(y) ∝ p(y) exp(S(y)) among the `k` best sequences of `base`, p, which together keep their probability.

    On every other sequence q is p. So each figure is that of p, corrected on the candidates, and once `k` covers all
    sequences q is exactly p exp(S), normalised. `also` (B, T) is one more candidate, such as the gold tags in training.
    """

    def __init__(self, base: TagDistribution, score: PathScorer, k: int, also: Tensor | None = None) -> None:
        super().__init__(base.scores, base.mask)
        self.base = base
        self._score = score
        self._k = k
        self._also = also

    def log_prob(self, tags: Tensor) -> Tensor:
        if tags.dim() == 2:
            return self.log_prob(tags[:, None])[:, 0]
        is_candidate = self._are_equal(tags, self._candidates.paths)
        return self.base.log_prob(tags) + (is_candidate * self._log_ratios[:, None]).sum(2)

    def log_prob_within(self, allowed: Tensor) -> Tensor:
        return self.log_expected_product(allowed.to(self._precise))

    def log_expected_product(self, factors: Tensor) -> Tensor:
        log_total = self.base.log_expected_product(factors)
        paths, log_p, _ = self._candidates
        log_products = factors.where(self.mask[..., None], 1).log().gather(2, paths.mT).sum(1)
        log_shares = log_p + log_products - log_total[:, None]  # of the total under p
        rest = (1 - log_shares.exp().sum(1)).clamp(min=0)
        return log_total + (rest + (log_shares + self._log_ratios).exp().sum(1)).log()

    def best(self) -> Tensor:
        paths = self._candidates.paths
        return paths[torch.arange(len(paths)), self._log_q.argmax(1)]

    def topk(self, k: int) -> tuple[Tensor, Tensor]:
        others, log_p = self.base.topk(self._k + k)
        log_p = log_p.masked_fill(self._are_equal(others, self._candidates.paths).any(2), -math.inf)
        log_probs, places = torch.cat([self._log_q, log_p], dim=1).topk(k)
        paths = torch.cat([self._candidates.paths, others], dim=1)
        return paths.take_along_dim(places[..., None], dim=1), log_probs

    @torch.no_grad()
    def marginals(self) -> Tensor:
        changes = self._changes[..., None].expand_as(self._candidates.paths)
        return (self.base.marginals() + self._by_tag(changes)).clamp(min=0) * self.mask[..., None]

    def conditionals(self, tags: Tensor) -> Tensor:
        return self.conditionals_since(tags, torch.zeros_like(tags))

    @torch.no_grad()
    def conditionals_since(self, tags: Tensor, starts: Tensor) -> Tensor:
        # Under p, the probability of the tags from `starts` up to each word, and then of each tag at that word.
        following = self.base.conditionals(tags)
        log_steps = _at(following, tags).clamp(min=torch.finfo(self._precise).tiny).log()
        log_between = log_steps.cumsum(1) - log_steps - log_steps.cumsum(1).gather(1, starts)
        so_far = _at(self.base.marginals(), tags).gather(1, starts) * log_between.exp()
        so_far[:, 0] = 1

        is_wrong = (self._candidates.paths != tags[:, None]).long()
        wrong_before = is_wrong.cumsum(2) - is_wrong
        agrees = wrong_before == wrong_before.take_along_dim(starts[:, None], dim=2)
        joint = (so_far[..., None] * following + self._by_tag(self._changes[..., None] * agrees)).clamp(min=0)
        return (joint / joint.sum(2, keepdim=True)).nan_to_num(0.0) * self.mask[..., None]

    def entropy(self) -> Tensor:
        log_p, log_q = self._candidates.log_p, self._log_q
        return self.base.entropy() + (log_p.exp() * finite(log_p) - log_q.exp() * finite(log_q)).sum(1)

    def kl(self, other: TagDistribution) -> Tensor:
        """(B,) KL(self ‖ other). If `other` is reranked too, its own scores count on these candidates alone."""
        paths, log_p, _ = self._candidates

        def on_candidates(log_mine: Tensor, theirs: TagDistribution) -> Tensor:
            return (log_mine.exp() * (finite(log_mine) - finite(theirs.log_prob(paths)))).sum(1)

        other_base = other.base if isinstance(other, Reranked) else other
        return self.base.kl(other_base) - on_candidates(log_p, other_base) + on_candidates(self._log_q, other)

    def detach(self) -> Self:
        paths, log_p, scores = self._candidates
        constant = type(self)(self.base.detach(), torch.no_grad()(self._score), self._k, self._also)
        constant._candidates = _Candidates(paths, log_p.detach(), scores.detach())
        return constant

    def sharpen(self, factor: float) -> Self:
        paths, log_p, scores = self._candidates
        base = self.base.sharpen(factor)
        sharper = type(self)(base, lambda paths: factor * self._score(paths), self._k, self._also)
        log_p = base.log_prob(paths).masked_fill(log_p == -math.inf, -math.inf)
        sharper._candidates = _Candidates(paths, log_p, factor * scores)  # the best sequences stay the same
        return sharper

    def plus(self, scores: Tensor) -> Self:
        return type(self)(self.base.plus(scores), self._score, self._k, self._also)

    @cached_property
    def _candidates(self) -> _Candidates:
        paths, log_p = self.base.topk(self._k)
        if self._also is not None:
            also = self._also[:, None]
            is_known = (self._are_equal(also, paths)[:, 0] & log_p.isfinite()).any(1, keepdim=True)
            log_p = torch.cat([log_p, self.base.log_prob(also).masked_fill(is_known, -math.inf)], dim=1)
            paths = torch.cat([paths, also], dim=1)
        # A place with no candidate repeats the first, so that it equals no other sequence.
        paths = paths.where(log_p.isfinite()[..., None], paths[:, :1])
        return _Candidates(paths, log_p, self._score(paths).to(log_p))

    @cached_property
    def _log_ratios(self) -> Tensor:
        """(B, K) log q - log p, which is 0 where there is no candidate."""
        _, log_p, scores = self._candidates
        log_mean = (log_p + scores).logsumexp(1, keepdim=True) - log_p.logsumexp(1, keepdim=True)
        return (scores - log_mean).where(log_p.isfinite(), 0)

    @property
    def _log_q(self) -> Tensor:
        return self._candidates.log_p + self._log_ratios

    @property
    def _changes(self) -> Tensor:
        """(B, K) q - p"""
        return self._log_q.exp() - self._candidates.log_p.exp()

    def _by_tag(self, weights: Tensor) -> Tensor:
        """(B, K, T) -> (B, T, L) Add up the weights of the candidates that have each tag."""
        return (one_hot(self._candidates.paths, self.scores.shape[2]) * weights[..., None]).sum(1)

    def _are_equal(self, some: Tensor, others: Tensor) -> Tensor:
        """(B, N, T), (B, K, T) -> (B, N, K)"""
        return ((some[:, :, None] == others[:, None]) | ~self.mask[:, None, None]).all(3)


def _at(table: Tensor, tags: Tensor) -> Tensor:
    """(B, T, L), (B, T) -> (B, T)"""
    return table.gather(2, tags[..., None])[..., 0]
