"""Energy terms that are fitted on the dev set, beside a chain that stays as it is."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from typing import Annotated, NamedTuple

import numpy as np
import torch
from annotated_types import MinLen
from torch import Tensor, nn

from seqvat.common.schema import Lazy, Positive
from seqvat.data.sentence import Sentence, labels_types, tags_of
from seqvat.data.tagset import TagSet
from seqvat.inference.batches import Array
from seqvat.modules.decoders.energy.term import EnergyTerm, build_terms, scores_of_paths
from seqvat.modules.structures import TagDistribution

logger = logging.getLogger(__name__)

_MAX_ITERATIONS = 20


class Choices(NamedTuple):
    """The best sequences of some sentences under a chain, and which of them is the gold one."""

    paths: Tensor  # (B, K, T)
    log_p: Tensor  # (B, K)
    gold: Tensor  # (B,)
    mask: Tensor
    states: Tensor

    @classmethod
    def among(cls, chain: TagDistribution, k: int, tags: Tensor, states: Tensor) -> "Choices":
        """Take the `k` best. A term can only choose among them, so a sentence whose gold `tags` are not there goes."""
        paths, log_p = chain.topk(k)
        has_gold, gold = ((paths == tags[:, None]) | ~chain.mask[:, None]).all(2).max(1)
        return cls(*(each[has_gold] for each in (paths, log_p, gold, chain.mask, states)))


@EnergyTerm.register("held_out")
class HeldOutTerms(EnergyTerm):
    """S = Σ_j w_j S_j for the `terms` S_j, which are fitted on the dev set once the rest is trained.

    A chain soon fits its training labels, and then leaves a term that trains beside it nothing to learn. On dev it
    still errs. A term that is counted from the labels gets a weight w there. One with weights of its own has those
    fitted, and a w of 1. `shrinkage` draws all of them towards zero. With no dev set, S is 0.
    """

    weights: Tensor

    def __init__(
        self,
        *,
        tagset: TagSet,
        input_dim: int,
        terms: Annotated[Mapping[str, Lazy[EnergyTerm]], MinLen(1)],
        labelled: Sequence[Sentence] = (),
        shrinkage: Positive = 10.0,
    ) -> None:
        super().__init__()
        built = build_terms(terms, tagset, input_dim, labelled)
        self.names = list(built)
        self.terms = nn.ModuleList(built.values()).requires_grad_(False)
        self.tagset = tagset
        self.shrinkage = shrinkage
        self.register_buffer("weights", torch.zeros(len(built)))

    def forward(self, labels: Tensor, mask: Tensor, states: Tensor) -> Tensor:
        return torch.stack([term(labels, mask, states) for term in self.terms], dim=1).to(self.weights) @ self.weights

    def can_learn_from(self, sentence: Sentence) -> bool:
        """Return whether a sentence is wholly labelled, with tags that the model has."""
        has_known_tags = all(tag in self.tagset.index for tag in tags_of(sentence))
        return has_known_tags and labels_types(sentence, self.tagset.labels)

    @torch.no_grad()
    def fit(self, groups: Iterable[Choices]) -> None:
        """Make the gold tags as probable among the choices as the prior allows."""
        groups = [group for group in groups if len(group.gold)]
        self.weights.zero_()
        if not groups:
            return
        is_trained = torch.tensor([bool(list(term.parameters())) for term in self.terms], device=self.weights.device)
        if not is_trained.all():
            scores = torch.cat([self._scores_by_term(group) for group in groups]).where(~is_trained, 0)
            log_p, gold = torch.cat([group.log_p for group in groups]), torch.cat([group.gold for group in groups])
            of_gold = scores[torch.arange(len(gold)), gold]
            arrays = [each.cpu().double().numpy() for each in (log_p, scores, of_gold)]
            self.weights.copy_(torch.from_numpy(fit_weights(arrays[0], arrays[1], arrays[2], self.shrinkage)))
        if is_trained.any():
            self.weights[is_trained] = 1
            self._fit_parameters(groups)
        logger.debug("The energy's weights are %s.", dict(zip(self.names, self.weights.tolist(), strict=True)))

    def _scores_by_term(self, group: Choices) -> Tensor:
        """(B, K, J)"""
        return torch.stack([self._scores(term, group) for term in self.terms], dim=2).float()

    def _scores(self, term: nn.Module, group: Choices) -> Tensor:
        return scores_of_paths(term, group.paths, group.mask, group.states, len(self.tagset))

    def _fit_parameters(self, groups: Sequence[Choices]) -> None:
        """Fit the terms' own weights. The prior holds them near their start, since zero may be a saddle."""
        parameters = list(self.terms.requires_grad_().parameters())
        starts = [parameter.detach().clone() for parameter in parameters]
        optimizer = torch.optim.LBFGS(parameters, max_iter=_MAX_ITERATIONS, line_search_fn="strong_wolfe")

        def loss() -> Tensor:
            optimizer.zero_grad()
            distances = [(now - start).square().sum() for now, start in zip(parameters, starts, strict=True)]
            prior = self.shrinkage / 2 * torch.stack(distances).sum()
            prior.backward()
            total = prior.detach()
            for group in groups:  # one at a time, to bound the memory
                log_q = group.log_p + self._scores(self, group)
                part = nn.functional.cross_entropy(log_q, group.gold, reduction="sum")
                part.backward()
                total = total + part.detach()
            return total

        optimizer.step(loss)
        optimizer.zero_grad()
        self.terms.requires_grad_(False)


def fit_weights(log_p: Array, scores: Array, of_gold: Array, shrinkage: float) -> Array:
    """(J,) The weights under which the gold tags are most probable, with a Gaussian prior.

    Each of N sentences has K candidates, with `log_p` (N, K) and `scores` (N, K, J). `of_gold` (N, J) is the scores
    of the gold tags. At the optimum, Σ (E_q[S] - S(gold)) = -shrinkage * w.
    """
    from scipy.optimize import minimize
    from scipy.special import logsumexp, softmax

    def loss_and_gradient(weights: Array) -> tuple[float, Array]:
        log_q = log_p + scores @ weights
        loss = logsumexp(log_q, axis=1).sum() - of_gold.sum(0) @ weights + shrinkage / 2 * weights @ weights
        expected = np.einsum("nk,nkj->j", softmax(log_q, axis=1), scores)
        return loss, expected - of_gold.sum(0) + shrinkage * weights

    weights: Array = minimize(loss_and_gradient, np.zeros(scores.shape[2]), jac=True).x
    return weights
