"""What every decoder returns."""

import math
from abc import ABC, abstractmethod
from typing import Self

import torch
from torch import Tensor

from seqvat.common.errors import ConfigError, SeqvatError

# 1 - sum(p) cannot be resolved below the rounding error of the log-probabilities that it comes from.
_REMAINDER_FLOOR = {torch.float64: 1e-12, torch.float32: 1e-6}


class TagDistribution(ABC):
    """A distribution over the tag sequences of each sentence in a batch.

    Shapes: B sentences, T positions with padding, L tags, K sequences a sentence. Results are float64
    (float32 on Apple's MPS, which has no float64), whatever precision the network runs in.
    """

    def __init__(self, scores: Tensor, mask: Tensor) -> None:
        self._scores = scores
        self._precise = torch.float32 if scores.is_mps else torch.float64
        self.mask = mask
        """(B, T) True at words. Every sentence has at least one, and padding comes last."""

    @property
    def scores(self) -> Tensor:
        """(B, T, L) The network's score for each tag of each word."""
        return self._scores.to(self._precise)

    @abstractmethod
    def log_prob(self, tags: Tensor) -> Tensor:
        """Return log p(tags): (B, T) -> (B,), or (B, K, T) -> (B, K)."""

    @abstractmethod
    def log_prob_within(self, allowed: Tensor) -> Tensor:
        """Return the log of the total probability of the sequences that use only `allowed` tags: (B, T, L) -> (B,)."""

    def log_expected_product(self, factors: Tensor) -> Tensor:
        """Return log Σ_y p(y) Π_t factors[t, y_t]: (B, T, L) -> (B,). Only training on weak labels needs it."""
        raise SeqvatError(f"weak labels need {type(self).__name__}.log_expected_product, which is not implemented")

    @abstractmethod
    def best(self) -> Tensor:
        """(B, T) The most probable sequence, zero at padding."""

    @abstractmethod
    def topk(self, k: int) -> tuple[Tensor, Tensor]:
        """Return the k most probable sequences (B, K, T), best first, and their log-probabilities (B, K).

        Where fewer than k are legal, the surplus has log-probability -inf.
        """

    @abstractmethod
    def marginals(self) -> Tensor:
        """(B, T, L) p(y_t = tag), zero at padding. Carries no gradient."""

    @abstractmethod
    def conditionals(self, tags: Tensor) -> Tensor:
        """(B, T, L) p(y_t = tag | y_<t = tags_<t). Carries no gradient."""

    def conditionals_since(self, tags: Tensor, starts: Tensor) -> Tensor:
        """(B, T, L) p(y_t = tag | the `tags` from word `starts[t]` up to t - 1), which a span's probability needs.

        In a first-order chain only the last of those tags matters, so these are the `conditionals`.
        """
        return self.conditionals(tags)

    def plus(self, scores: Tensor) -> Self:
        """Return the distribution with `scores` (B, T, L) added to those of the words. -inf forbids a tag."""
        raise ConfigError("rules and `consistency` need one whose `decode` gives a LinearChain", key="model.decoder")

    @abstractmethod
    def entropy(self) -> Tensor:
        """(B,) The entropy of whole sequences."""

    @abstractmethod
    def kl(self, other: Self) -> Tensor:
        """(B,) KL(self ‖ other) over whole sequences. Both must forbid the same sequences."""

    @abstractmethod
    def detach(self) -> Self:
        """Return the same distribution as a constant."""

    @abstractmethod
    def sharpen(self, factor: float) -> Self:
        """Return p(y) ** factor, renormalised, which is a temperature of 1 / factor."""


def bucketed_kl(log_p: Tensor, log_q: Tensor) -> Tensor:
    """Return the KL over K named sequences and one bucket for all the rest: (B, K), (B, K) -> (B,).

    A sequence with `log_p` = -inf does not exist, and its `log_q` is ignored.
    """
    exists = log_p > -math.inf
    log_p, log_q = log_p.masked_fill(~exists, 0), log_q.masked_fill(~exists, 0)
    p, q = log_p.exp() * exists, log_q.exp() * exists
    floor = _REMAINDER_FLOOR[p.dtype]
    rest_p, rest_q = (1 - p.sum(1)).clamp(min=floor), (1 - q.sum(1)).clamp(min=floor)
    return (p * (log_p - log_q)).sum(1) + rest_p * (rest_p.log() - rest_q.log())
