"""Two ways to lower an energy that has no exact algorithm: mean field, and gradient descent."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from seqvat.modules.structures import LinearChain

Landscape = Callable[[Tensor], Tensor]
"""One batch's energy or score (B,) as a function of its soft labels (B, T, L)."""

_MOMENTUM = 0.9
_TOLERANCE = 5e-3  # of any marginal
_ROUNDING = 1e-4  # of the objective, whose terms run in float32


class _Belief(NamedTuple):
    """The chain with a `field` (B, T, L) added to its scores."""

    field: Tensor
    marginals: Tensor
    objective: Tensor
    """(B,) F = the expected score of the chain + S(marginals) + the entropy"""
    ascent: Tensor
    """∂F/∂marginals, which is ∂S/∂marginals - field"""

    @classmethod
    def at(cls, field: Tensor, chain: LinearChain, score: Landscape) -> "_Belief":
        shifted = chain.plus(field)
        marginals = shifted.marginals()
        with torch.enable_grad():
            labels = marginals.detach().requires_grad_()
            scores = score(labels)
            (slope,) = torch.autograd.grad(scores.sum(), labels)
        objective = shifted.log_partition - (field * marginals).sum((1, 2)) + scores.detach()
        return cls(field, marginals, objective, slope - field)

    def has_converged(self) -> Tensor:
        """(B,) Whether a whole step would leave the marginals as they are."""
        moved = (self.marginals.log() + self.ascent).softmax(2).nan_to_num(0.0)
        return (moved - self.marginals).abs().amax((1, 2)) < _TOLERANCE

    def where(self, is_kept: Tensor, other: "_Belief") -> "_Belief":
        """Return this belief for the sentences that are kept (B,), and the other for the rest."""
        pairs = zip(self, other, strict=True)
        return _Belief(*(mine.where(is_kept.view(-1, *[1] * (mine.dim() - 1)), theirs) for mine, theirs in pairs))


@torch.no_grad()
def mean_field(chain: LinearChain, score: Landscape, max_rounds: int) -> tuple[LinearChain, Tensor]:
    """Return a chain near to p ∝ chain * exp(S) for S = `score`, and for each sentence whether it has converged.

    At a fixed point the words' scores have gained ∂S/∂y, taken at the marginals. Whole steps towards it oscillate on a
    repulsive term. So a step counts only if F rises by a quarter of what its slope promised, and is otherwise halved.
    """
    belief = _Belief.at(torch.zeros_like(chain.scores), chain, score)
    steps = torch.ones_like(belief.objective)
    for _ in range(max_rounds):
        is_moving = ~belief.has_converged()
        if not is_moving.any():
            break
        trial = _Belief.at(belief.field + steps[:, None, None] * belief.ascent, chain, score)
        promised = ((trial.marginals - belief.marginals) * belief.ascent).sum((1, 2))
        is_better = trial.objective - belief.objective >= promised / 4 - _ROUNDING
        belief = trial.where(is_moving & is_better, belief)
        steps = torch.where(is_better, (1.25 * steps).clamp(max=1), steps / 2)
    return chain.plus(belief.field), belief.has_converged()


@torch.enable_grad()
def descend(energy: Landscape, logits: Tensor, *, steps: int, lr: float) -> Tensor:
    """Lower E(softmax(logits)). Each sentence follows its own gradient, whatever shares its batch."""
    logits, velocity = logits.detach(), torch.zeros_like(logits)
    for _ in range(steps):
        (gradient,) = torch.autograd.grad(energy(logits.requires_grad_().softmax(2)).sum(), logits)
        velocity = _MOMENTUM * velocity + gradient
        logits = logits.detach() - lr * velocity
    return logits
