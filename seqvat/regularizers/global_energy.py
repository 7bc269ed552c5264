"""An energy over whole tag sequences that corrects a teacher. The tagger that it teaches is its inference network."""

import logging
import math
from collections.abc import Mapping, Sequence
from typing import Annotated

import numpy as np
import torch
from annotated_types import Ge, MinLen
from torch import Tensor, nn
from torch.nn.functional import one_hot

from seqvat.common.errors import ConfigError
from seqvat.common.schema import Lazy, Positive, PositiveInt
from seqvat.data.sentence import Sentence, tags_of
from seqvat.data.tagset import TagSet
from seqvat.inference.batches import Array, tagging_groups
from seqvat.models.tagger import Pass, Tagger
from seqvat.modules.decoders.energy.function import build_terms
from seqvat.modules.decoders.energy.term import EnergyTerm
from seqvat.modules.structures import TagDistribution

logger = logging.getLogger(__name__)

_MAX_HELD_OUT = 300


class GlobalEnergy(nn.Module):
    """Shares out anew the probability of a teacher's `k` best sequences: q(y) ∝ p(y) exp(Σ_j w_j S_j(y)).

    The S_j are the `terms`. Their weights w are fitted on the dev set once in `refit_every` steps, so that each term
    scores the corrected teacher's tags as it does the gold ones, on average. A term that the teacher satisfies already
    gets no weight. `shrinkage` draws all the weights towards zero, which is where they stay if there is no dev set.
    """

    supplied = ("tagger", "average", "labelled", "held_out")
    weights: Tensor

    def __init__(
        self,
        *,
        tagger: Tagger,
        average: Tagger | None = None,
        terms: Annotated[Mapping[str, Lazy[EnergyTerm]], MinLen(1)],
        labelled: Sequence[Sentence] = (),
        held_out: Sequence[Sentence] = (),
        k: Annotated[int, Ge(2)] = 10,
        refit_every: PositiveInt = 200,
        shrinkage: Positive = 10.0,
    ) -> None:
        super().__init__()
        built = build_terms(terms, tagger.vocabulary.tags, tagger.backbone.encoder.output_dim, labelled)
        for name, term in built.items():
            if list(term.parameters()):
                raise ConfigError(
                    "this term has weights to train, which only an energy decoder does. Choose one that is counted "
                    "from the labels, such as type_order.",
                    key=f"terms.{name}",
                )
        self.names = list(built)
        self.terms = nn.ModuleList(built.values())
        self.held_out = [each for each in held_out if _has_only_tags_of(tagger.vocabulary.tags, each)][:_MAX_HELD_OUT]
        self._make_batch, self._teach = tagger.batch, (average or tagger).forward
        self.k = k
        self.refit_every = refit_every
        self.shrinkage = shrinkage
        self.register_buffer("weights", torch.zeros(len(built)))

    def kl(self, teacher: Pass, student: TagDistribution, sharpen: float) -> Tensor:
        """(B,) The exact KL from q to the student, where p is the teacher's distribution after `sharpen`.

        q differs from p only on the k best sequences, so this is KL(p ‖ student) with the part that
        those contribute replaced.
        """
        target = teacher.distribution.sharpen(sharpen)
        paths, log_p = target.topk(self.k)
        reweighed = log_p + self.scores(teacher, paths) @ self.weights
        log_q = reweighed.log_softmax(1) + log_p.logsumexp(1, keepdim=True)

        exists = log_p > -math.inf
        log_p, log_q, log_student = (each.where(exists, 0) for each in (log_p, log_q, student.log_prob(paths)))
        change = log_q.exp() * (log_q - log_student) - log_p.exp() * (log_p - log_student)
        return target.kl(student) + change.sum(1)

    @torch.no_grad()
    def scores(self, teacher: Pass, paths: Tensor) -> Tensor:
        """(B, K, J) What each term gives each of the tag sequences `paths` (B, K, T)."""
        size, k, _ = paths.shape
        mask, states = (each.repeat_interleave(k, dim=0) for each in (teacher.batch.mask, teacher.encoding.states))
        labels = one_hot(paths.flatten(0, 1), len(teacher.batch.tagset)).float() * mask[..., None]
        return torch.stack([term(labels, mask, states) for term in self.terms], dim=1).float().view(size, k, -1)

    @torch.no_grad()
    def fit(self, sharpen: float) -> None:
        """Set the weights to those that best correct the teacher on the held-out sentences."""
        if not self.held_out:
            return
        groups = []
        for places in tagging_groups(self.held_out):
            teacher = self._teach(self._make_batch([self.held_out[place] for place in places]))
            paths, log_p = teacher.distribution.sharpen(sharpen).topk(self.k)
            gold, is_padding = teacher.batch.tags[:, None], ~teacher.batch.mask[:, None]
            # The energy can only choose among the candidates, so a sentence whose gold tags are not there says nothing.
            has_gold = ((paths == gold) | is_padding).all(2).any(1)
            scores, of_gold = self.scores(teacher, paths), self.scores(teacher, gold)[:, 0]
            groups.append((log_p[has_gold], scores[has_gold], of_gold[has_gold]))
        arrays = [torch.cat(parts).cpu().double().numpy() for parts in zip(*groups, strict=True)]
        self.weights.copy_(torch.from_numpy(fit_weights(arrays[0], arrays[1], arrays[2], self.shrinkage)))
        logger.debug("The energy's weights are %s.", dict(zip(self.names, self.weights.tolist(), strict=True)))


def _has_only_tags_of(tagset: TagSet, sentence: Sentence) -> bool:
    return all(tag in tagset.index for tag in tags_of(sentence))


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
