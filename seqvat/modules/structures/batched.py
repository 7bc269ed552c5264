"""Linear-chain algorithms in pure torch and log space: for any device, and for any size of score.

Shapes: `scores` (B, T, L), `transitions` (L, L), `start` and `end` (L,), `lengths` (B,).
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass
class Posterior(ABC):
    """The result of forward-backward."""

    log_partition: Tensor  # (B,)
    marginals: Tensor  # (B, T, L)
    lengths: Tensor

    @abstractmethod
    def log_beta(self) -> Tensor:
        """(B, T, L) The log-weight of all that follows a tag, up to a constant for each position."""

    @abstractmethod
    def transition_counts(self) -> Tensor:
        """(B, L, L) How often each sentence is expected to use each transition."""

    def summed_transition_counts(self, weights: Tensor) -> Tensor:
        """(L, L) The counts summed over sentences with `weights` (B,)."""
        return torch.einsum("b,bij->ij", weights, self.transition_counts())

    def last_marginals(self) -> Tensor:
        return self.marginals[torch.arange(len(self.lengths), device=self.lengths.device), self.lengths - 1]


@dataclass
class _LogSpacePosterior(Posterior):
    beta: Tensor
    counts: Tensor

    def log_beta(self) -> Tensor:
        return self.beta

    def transition_counts(self) -> Tensor:
        return self.counts


def forward_backward(scores: Tensor, transitions: Tensor, start: Tensor, end: Tensor, lengths: Tensor) -> Posterior:
    mask = _mask(scores, lengths)
    alpha, beta = torch.empty_like(scores), end.expand_as(scores).clone()
    alpha[:, 0] = start + scores[:, 0]
    for t in range(1, scores.shape[1]):
        extended = (alpha[:, t - 1, :, None] + transitions).logsumexp(1) + scores[:, t]
        alpha[:, t] = extended.where(mask[:, t], alpha[:, t - 1])
    log_z = (alpha[:, -1] + end).logsumexp(1)

    counts = scores.new_zeros(len(scores), *transitions.shape)
    for t in range(scores.shape[1] - 1, 0, -1):
        onwards = transitions + (scores[:, t] + beta[:, t])[:, None]  # (B, from, to)
        beta[:, t - 1] = onwards.logsumexp(2).where(mask[:, t], end)
        counts += ((alpha[:, t - 1] - log_z[:, None])[..., None] + onwards).exp().where(mask[:, t, None], 0)
    marginals = (alpha + beta).softmax(-1).where(mask, 0)
    return _LogSpacePosterior(log_z, marginals, lengths, beta, counts)


def k_best(
    scores: Tensor, transitions: Tensor, start: Tensor, end: Tensor, lengths: Tensor, k: int
) -> tuple[Tensor, Tensor]:
    """Return the k best paths (B, K, T), and which of them exist (B, K)."""
    size, steps, num_tags = scores.shape
    mask = _mask(scores, lengths)
    # best[b, j, r] is the score of the r-th best prefix that ends in tag j; its state is j * k + r.
    best = scores.new_full((size, num_tags, k), -math.inf)
    best[..., 0] = start + scores[:, 0]
    stay = torch.arange(num_tags * k, device=scores.device)
    pointers = []
    for t in range(1, steps):
        arrivals = (transitions.T[None, :, :, None] + best[:, None]).flatten(2)  # (B, to, state)
        extended, came_from = arrivals.max(2, keepdim=True) if k == 1 else arrivals.topk(k)
        best = (extended + scores[:, t, :, None]).where(mask[:, t, None], best)
        pointers.append(came_from.flatten(1).where(mask[:, t], stay))
    totals, state = (best + end[:, None]).flatten(1).topk(k)
    states = [state]
    for pointer in reversed(pointers):
        states.append(pointer.gather(1, states[-1]))
    exists = totals > -math.inf
    return torch.stack(states[::-1], dim=2) // k * (mask.mT & exists[..., None]), exists


def expectation(potentials: Sequence[Tensor], values: Sequence[Tensor], lengths: Tensor) -> Tensor:
    """(B,) The expected score under `values` of a path drawn under `potentials`, with gradients for both.

    Each is (scores, transitions, start, end). The recursion carries, for every tag, the expected value
    of the prefixes that end in it.
    """
    # A finite floor keeps the gradient of an unreachable tag at zero rather than NaN.
    scores, transitions, start, end = (potential.clamp(min=-1e30) for potential in potentials)
    unary, pairwise, first, last = values
    mask = _mask(scores, lengths)
    alpha, expected = start + scores[:, 0], first + unary[:, 0]
    for t in range(1, scores.shape[1]):
        arrivals = alpha[..., None] + transitions  # (B, from, to)
        extended = (arrivals.softmax(1) * (expected[..., None] + pairwise)).sum(1) + unary[:, t]
        alpha = (arrivals.logsumexp(1) + scores[:, t]).where(mask[:, t], alpha)
        expected = extended.where(mask[:, t], expected)
    return ((alpha + end).softmax(1) * (expected + last)).sum(1)


def _mask(scores: Tensor, lengths: Tensor) -> Tensor:
    """(B, T, 1)"""
    return (torch.arange(scores.shape[1], device=scores.device) < lengths[:, None])[..., None]
