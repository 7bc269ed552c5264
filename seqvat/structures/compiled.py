"""The algorithms of `batched`, on the CPU through the compiled `kernels`."""

import math
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from seqvat.structures import batched, kernels
from seqvat.structures.batched import Posterior


@dataclass
class _ScaledPosterior(Posterior):
    """p(y_t = i, y_t+1 = j) = alpha[t, i] * moves[i, j] * onwards[t, j], so counts are matrix products."""

    alpha: Tensor
    beta: Tensor
    moves: Tensor
    onwards: Tensor

    def log_beta(self) -> Tensor:
        return self.beta.log()

    def transition_counts(self) -> Tensor:
        return (self.alpha.mT @ self.onwards).mul_(self.moves)

    def summed_transition_counts(self, weights: Tensor) -> Tensor:
        weighted = self.alpha * weights[:, None, None]
        return weighted.flatten(0, 1).T @ self.onwards.flatten(0, 1) * self.moves


def forward_backward(scores: Tensor, transitions: Tensor, start: Tensor, end: Tensor, lengths: Tensor) -> Posterior:
    """Multiply probabilities, which is fast, unless one would underflow: then add logarithms."""
    peaks = scores.amax(2, keepdim=True)
    shifted = scores - peaks
    if not all(kernels.fits_linear_space(part.flatten().numpy()) for part in (shifted, transitions, start, end)):
        return batched.forward_backward(scores, transitions, start, end, lengths)
    moves = transitions.exp().contiguous()
    factors = (shifted.exp_().contiguous(), moves, start.exp(), end.exp(), peaks.flatten(1), lengths)
    log_z, marginals, alpha, beta, onwards = map(torch.from_numpy, kernels.forward_backward(*_arrays(*factors)))
    if math.isnan(log_z.sum()):
        return batched.forward_backward(scores, transitions, start, end, lengths)
    return _ScaledPosterior(log_z, marginals, lengths, alpha, beta, moves, onwards)


def k_best(
    scores: Tensor, transitions: Tensor, start: Tensor, end: Tensor, lengths: Tensor, k: int
) -> tuple[Tensor, Tensor]:
    paths, exists = kernels.k_best(*_arrays(scores, transitions, start, end, lengths), k)
    return torch.from_numpy(paths), torch.from_numpy(exists)


class LogProb(torch.autograd.Function):
    """log p of `paths` (B, K, T) as one node of the graph: at small sizes, the nodes cost more than the arithmetic."""

    @staticmethod
    def forward(ctx: Any, posterior: Posterior, paths: Tensor, *potentials: Tensor) -> Tensor:
        arrays = _arrays(*potentials, posterior.lengths, paths)
        size, steps, num_tags = potentials[0].shape
        # No kernel checks its bounds.
        if paths.shape[::2] != (size, steps) or not 0 <= arrays[-1].min() <= arrays[-1].max() < num_tags:
            raise ValueError(
                f"expected tags below {num_tags} for {size} sentences of {steps} positions"
            )
        ctx.posterior, ctx.paths = posterior, paths
        return torch.from_numpy(kernels.path_scores(*arrays)) - posterior.log_partition[:, None]

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, weights: Tensor) -> tuple[Tensor | None, ...]:
        posterior: Posterior = ctx.posterior
        moves = posterior.summed_transition_counts(weights.sum(1))
        arrays = _arrays(posterior.marginals, moves, posterior.lengths, ctx.paths, weights)
        return None, None, *map(torch.from_numpy, kernels.log_prob_gradients(*arrays))


def _arrays(*tensors: Tensor) -> list[kernels.Array]:
    return [tensor.contiguous().numpy() for tensor in tensors]
