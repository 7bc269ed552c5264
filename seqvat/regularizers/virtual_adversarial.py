"""VAT and SeqVAT (Chen et al. 2020, sections 3.3 and 3.4), which differ only in their divergence."""

from collections.abc import Callable
from typing import Annotated, Any, Literal

import torch
from annotated_types import Gt, Lt
from torch import Tensor

from seqvat.common.schema import Positive, PositiveInt
from seqvat.models.tagger import Pass, Tagger
from seqvat.modules.structures import Independent, TagDistribution, bucketed_kl
from seqvat.regularizers.base import Regularizer
from seqvat.regularizers.perturbation import Perturbing, chances_by_rank, harm_of_hiding

DivergenceName = Literal["k_best", "exact", "token"]
Divergence = Callable[[TagDistribution], Tensor]


@Regularizer.register("seqvat")
class SeqVat(Perturbing):
    """The divergence from the prediction for a sentence as it is, under the perturbation that most raises it.

    "k_best" compares the `k` best sequences of that `target` and one bucket for the rest, "exact" all sequences, and
    "token" each word's softmax. The target is the model's "clean" prediction, with no dropout and no hidden words; or
    that of its moving "average", if the trainer keeps one; or that of the "same" pass that is perturbed.

    The paper's `perturbation` moves the "vectors". One power iteration finds it, from noise of `probe_norm`. The
    discrete one, "words", hides a share `hide_words` of the words, and most often those that the divergence depends on
    most. Every regularizer that hides the same share then reads those words hidden too.
    """

    def __init__(
        self,
        *,
        average: Tagger | None = None,
        divergence: DivergenceName = "k_best",
        k: PositiveInt = 3,
        probe_norm: Positive = 0.1,
        target: Literal["clean", "average", "same"] = "clean",
        perturbation: Literal["vectors", "words"] = "vectors",
        hide_words: Annotated[float, Gt(0), Lt(1)] = 0.5,
        **radii: Any,
    ) -> None:
        super().__init__(**radii)
        self._teach = average.forward if average and target == "average" else None
        self.divergence = divergence
        self.k = k
        self.probe_norm = probe_norm
        self.target = target
        self.perturbation = perturbation
        self.hide_words = hide_words

    def prepare(self, clean: Pass) -> None:
        if self.perturbation == "words":
            harm = harm_of_hiding(clean, self.loss_against_target(clean))
            clean.choose_damage(self.hide_words, chances_by_rank(harm, clean.batch, self.hide_words))

    def forward(self, clean: Pass) -> Tensor:
        loss = self.loss_against_target(clean)
        if self.perturbation == "words":
            return loss(clean.damaged(self.hide_words))
        return loss(clean.rerun(self.worst_deltas(clean, loss, probe_norm=self.probe_norm)))

    def loss_against_target(self, clean: Pass) -> Callable[[Pass], Tensor]:
        """Return the function that gives another pass's divergence (B,) from the target, over the tags and heads."""
        divergences = [self.divergence_from(each.detach()) for each in self._target_pass(clean).distributions]

        def loss(run: Pass) -> Tensor:
            pairs = zip(divergences, run.distributions, strict=True)
            return torch.stack([divergence(distribution) for divergence, distribution in pairs]).sum(0)

        return loss

    def _target_pass(self, clean: Pass) -> Pass:
        if self._teach:
            return clean.by_teacher(self._teach)
        return clean if self.target == "same" else clean.undamaged()

    def divergence_from(self, target: TagDistribution) -> Divergence:
        if self.divergence == "exact":
            return target.kl
        if self.divergence == "token":
            tokens = Independent(target.scores, target.mask)
            return lambda other: tokens.kl(Independent(other.scores, other.mask))
        paths, log_probs = target.topk(self.k)
        return lambda other: bucketed_kl(log_probs, other.log_prob(paths))


@Regularizer.register("vat")
class Vat(SeqVat):
    """Token-level VAT: `seqvat` on the softmax of each word's scores, even under a CRF."""

    def __init__(self, *, divergence: DivergenceName = "token", **options: Any) -> None:
        super().__init__(divergence=divergence, **options)
