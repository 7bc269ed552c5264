"""The distribution of a linear-chain CRF."""

import math
from typing import Any, Protocol, Self

import torch
from torch import Tensor

from seqvat.common.cached_property import cached_property
from seqvat.modules.structures import batched
from seqvat.modules.structures.batched import Posterior
from seqvat.modules.structures.distribution import TagDistribution


class Backend(Protocol):
    """A module with the two algorithms of `batched`. Arguments are constants, in the distribution's precision."""

    def forward_backward(
        self, scores: Tensor, transitions: Tensor, start: Tensor, end: Tensor, lengths: Tensor
    ) -> Posterior: ...

    def k_best(
        self, scores: Tensor, transitions: Tensor, start: Tensor, end: Tensor, lengths: Tensor, k: int
    ) -> tuple[Tensor, Tensor]: ...


class LinearChain(TagDistribution):
    """p(y) ∝ exp(start[y_1] + Σ_t scores[t, y_t] + Σ_t transitions[y_t-1, y_t] + end[y_T])

    A transition, start or end score of -inf forbids it. On the CPU the work is done by compiled
    kernels; `compiled=False` asks for the pure-torch algorithms that other devices use.
    """

    def __init__(
        self,
        scores: Tensor,
        transitions: Tensor,
        mask: Tensor,
        *,
        start: Tensor | None = None,
        end: Tensor | None = None,
        compiled: bool = True,
    ) -> None:
        super().__init__(scores, mask)
        start, end = (transitions.new_zeros(len(transitions)) if edge is None else edge for edge in (start, end))
        self._given = (scores, transitions, start, end)
        self.compiled = compiled and scores.is_cpu

    @property
    def transitions(self) -> Tensor:
        return self._given[1].to(self._precise)

    @property
    def start(self) -> Tensor:
        return self._given[2].to(self._precise)

    @property
    def end(self) -> Tensor:
        return self._given[3].to(self._precise)

    @cached_property
    def log_partition(self) -> Tensor:
        """(B,) log Z."""
        log_z: Tensor = _LogPartition.apply(self._posterior, *self._potentials)
        return log_z

    def score(self, tags: Tensor) -> Tensor:
        """Return the unnormalised log-probability: (B, T) -> (B,), or (B, K, T) -> (B, K)."""
        if tags.dim() == 2:
            return self.score(tags[:, None])[:, 0]
        mask = self.mask[:, None]
        emitted = self.scores.gather(2, tags.mT).mT.where(mask, 0)  # (B, K, T)
        moves = tags[..., :-1] * len(self.transitions) + tags[..., 1:]
        moved = _take(self.transitions.flatten(), moves).where(mask[..., 1:], 0)
        last = tags.gather(2, (self._lengths - 1)[:, None, None].expand(-1, tags.shape[1], 1))[..., 0]
        return _take(self.start, tags[..., 0]) + emitted.sum(2) + moved.sum(2) + _take(self.end, last)

    def log_prob(self, tags: Tensor) -> Tensor:
        if self.compiled:
            from seqvat.modules.structures.compiled import LogProb

            return LogProb.apply(self._posterior, self._constants, tags, *self._given)
        return self.score(tags) - (self.log_partition if tags.dim() == 2 else self.log_partition[:, None])

    def log_prob_within(self, allowed: Tensor) -> Tensor:
        scores = self.scores.masked_fill(~allowed & self.mask[..., None], -math.inf)
        return self._with(scores, self.transitions, self.start, self.end).log_partition - self.log_partition

    def log_expected_product(self, factors: Tensor) -> Tensor:
        return self.plus(factors.where(self.mask[..., None], 1).log()).log_partition - self.log_partition

    def plus(self, scores: Tensor) -> Self:
        return self._with(self.scores + scores, self.transitions, self.start, self.end)

    def best(self) -> Tensor:
        return self._k_best(1)[0][:, 0]

    def topk(self, k: int) -> tuple[Tensor, Tensor]:
        paths, exists = self._k_best(k)
        return paths, self.log_prob(paths).masked_fill(~exists, -math.inf)

    def marginals(self) -> Tensor:
        return self._posterior.marginals

    def conditionals(self, tags: Tensor) -> Tensor:
        # p(y_t = j | y_t-1 = i) ∝ exp(transitions[i, j] + onwards[t, j])
        arrivals = self.transitions.detach()[tags.roll(1, dims=1)]
        arrivals[:, 0] = self.start.detach()
        return (arrivals + self.onwards()).softmax(-1).nan_to_num(0.0) * self.mask[..., None]

    def onwards(self) -> Tensor:
        """(B, T, L) The log weight of a tag and all that may follow it, less a constant for each word. No gradient."""
        return self.scores.detach() + self._posterior.log_beta()

    def entropy(self) -> Tensor:
        return self.log_partition - self._expectation(*map(finite, self._potentials))

    def kl(self, other: Self) -> Tensor:
        # KL(P ‖ Q) = E_P[score_P(y) - score_Q(y)] - log Z_P + log Z_Q
        gaps = (finite(mine) - finite(theirs) for mine, theirs in zip(self._potentials, other._potentials, strict=True))
        return self._expectation(*gaps) - self.log_partition + other.log_partition

    def detach(self) -> Self:
        constant = self._with(*self._constants[:4])
        if "_posterior" in vars(self):
            constant._posterior = self._posterior
        return constant

    def sharpen(self, factor: float) -> Self:
        return self._with(*(potential * factor for potential in self._potentials))

    @property
    def _potentials(self) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        return self.scores, self.transitions, self.start, self.end

    @cached_property
    def _lengths(self) -> Tensor:
        return self.mask.sum(1)

    @cached_property
    def _posterior(self) -> Posterior:
        return self._backend.forward_backward(*self._constants)

    def _k_best(self, k: int) -> tuple[Tensor, Tensor]:
        scores, transitions, start, end, lengths = self._constants
        return self._backend.k_best(scores, transitions, start, end, lengths, k)

    @cached_property
    def _constants(self) -> list[Tensor]:
        return [*(potential.detach().to(self._precise) for potential in self._given), self._lengths]

    @property
    def _backend(self) -> Backend:
        return fastest_backend(self._scores) if self.compiled else batched

    def _with(self, scores: Tensor, transitions: Tensor, start: Tensor, end: Tensor) -> Self:
        return type(self)(scores, transitions, self.mask, start=start, end=end, compiled=self.compiled)

    def _expectation(self, unary: Tensor, pairwise: Tensor, first: Tensor, last: Tensor) -> Tensor:
        """(B,) E[first[y_1] + Σ_t unary[t, y_t] + Σ_t pairwise[y_t-1, y_t] + last[y_T]]"""
        if torch.is_grad_enabled() and any(potential.requires_grad for potential in self._given):
            # The marginals themselves need a gradient, which the kernels do not give.
            return batched.expectation(self._potentials, (unary, pairwise, first, last), self._lengths)
        posterior = self._posterior
        return (
            (posterior.marginals * unary).sum((1, 2))
            + posterior.transition_counts().flatten(1) @ pairwise.flatten()
            + posterior.marginals[:, 0] @ first
            + posterior.last_marginals() @ last
        )


class _LogPartition(torch.autograd.Function):
    """The gradient of log Z is the expected count of each feature, which the posterior already holds."""

    @staticmethod
    def forward(ctx: Any, posterior: Posterior, *potentials: Tensor) -> Tensor:
        ctx.posterior = posterior
        return posterior.log_partition.clone()

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, weights: Tensor) -> tuple[Tensor | None, ...]:
        posterior: Posterior = ctx.posterior
        return (
            None,
            posterior.marginals * weights[:, None, None],
            posterior.summed_transition_counts(weights),
            weights @ posterior.marginals[:, 0],
            weights @ posterior.last_marginals(),
        )


def finite(potential: Tensor) -> Tensor:
    """Return a potential with 0 for what is forbidden. That has probability 0, and 0 * inf must be avoided."""
    return potential.masked_fill(potential == -math.inf, 0)


def _take(values: Tensor, indices: Tensor) -> Tensor:
    """Return `values[indices]`, with a gradient that is faster and does not depend on thread timing."""
    return values.index_select(0, indices.flatten()).view(indices.shape)


def fastest_backend(scores: Tensor) -> Backend:
    """Return the Numba backend on the CPU, and the plain torch one elsewhere."""
    if not scores.is_cpu:
        return batched
    from seqvat.modules.structures import compiled  # here, so that a GPU never pays for Numba

    return compiled
