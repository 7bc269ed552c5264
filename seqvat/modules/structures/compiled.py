"""The algorithms of `batched`, on the CPU through the compiled `kernels`."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from seqvat.inference import chain_kernels as kernels
from seqvat.inference.chain_kernels import Array
from seqvat.modules.structures import batched
from seqvat.modules.structures.batched import Posterior


@dataclass
class _ScaledPosterior(Posterior):
    """p(y_t = i, y_t+1 = j) = alpha[t, i] * moves[i, j] * onwards[t, j], so counts are matrix products."""

    alpha: Tensor
    beta: Tensor
    onwards: Tensor
    moves: Tensor

    def log_beta(self) -> Tensor:
        return self.beta.log()

    def transition_counts(self) -> Tensor:
        return (self.alpha.mT @ self.onwards).mul_(self.moves)

    def summed_transition_counts(self, weights: Tensor) -> Tensor:
        weighted = self.alpha * weights.view(-1, 1, 1)
        return (weighted.flatten(0, 1).T @ self.onwards.flatten(0, 1)).mul_(self.moves)


def forward_backward(scores: Tensor, transitions: Tensor, start: Tensor, end: Tensor, lengths: Tensor) -> Posterior:
    """Multiply probabilities, which is fast, unless one would underflow: then add logarithms."""
    *potentials, sizes = _arrays(scores, transitions, start, end, lengths)
    fits, shifted, shifts = kernels.shift_to_zero(*potentials, sizes)
    if fits:
        torch.from_numpy(shifted).exp_()  # torch's exp is vectorised, and Numba's is not
        moves, first, last = map(np.exp, potentials[1:])
        log_z, *tables = kernels.forward_backward(shifted, moves, first, last, sizes)
        if not math.isnan(log_z.sum()):
            log_partition, marginals, *factors = map(torch.from_numpy, (log_z + shifts, *tables, moves))
            return _ScaledPosterior(log_partition, marginals, lengths, *factors)
    return batched.forward_backward(scores, transitions, start, end, lengths)


def k_best(
    scores: Tensor, transitions: Tensor, start: Tensor, end: Tensor, lengths: Tensor, k: int
) -> tuple[Tensor, Tensor]:
    paths, exists = kernels.k_best(*_arrays(scores, transitions, start, end, lengths), k)
    return torch.from_numpy(paths), torch.from_numpy(exists)


class LogProb(torch.autograd.Function):
    """log p(tags) as one node of the graph: at small sizes, the nodes cost more than the arithmetic.

    `constants` are the potentials in float64 and the lengths. `potentials` only receive the gradients.
    """

    @staticmethod
    def forward(ctx: Any, posterior: Posterior, constants: list[Tensor], tags: Tensor, *potentials: Tensor) -> Tensor:
        size, steps, num_tags = constants[0].shape
        *arrays, paths = _arrays(*constants, tags)
        # No kernel checks its bounds.
        if (len(paths), paths.shape[-1]) != (size, steps) or not 0 <= paths.min() <= paths.max() < num_tags:
            raise ValueError(f"expected tags below {num_tags} for {size} sentences of {steps} positions")
        ctx.posterior, ctx.paths = posterior, paths.reshape(size, -1, steps)
        ctx.dtype = np.float64 if potentials[0].dtype == torch.float64 else np.float32
        log_probs = kernels.path_scores(*arrays, ctx.paths) - posterior.log_partition.numpy()[:, None]
        return torch.from_numpy(log_probs.reshape(paths.shape[:-1]))

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        if torch.is_grad_enabled():
            raise NotImplementedError("a linear chain's log-probability has no second derivative")
        posterior: Posterior = ctx.posterior
        weights = np.array(gradient.numpy().reshape(ctx.paths.shape[:2]), order="C")
        moves = posterior.summed_transition_counts(torch.from_numpy(weights.sum(1)))
        marginals, expected_moves, lengths = _arrays(posterior.marginals, moves, posterior.lengths)
        of_scores = np.zeros(marginals.shape, ctx.dtype)
        others = kernels.log_prob_gradients(of_scores, marginals, expected_moves, lengths, ctx.paths, weights)
        return None, None, None, *map(torch.from_numpy, (of_scores, *others))


def _arrays(*tensors: Tensor) -> list[Array]:
    return [np.ascontiguousarray(tensor.numpy()) for tensor in tensors]
