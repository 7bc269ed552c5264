"""An energy over whole tag sequences that corrects a teacher. The tagger that it teaches is its inference network."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Annotated

import torch
from annotated_types import Ge, MinLen
from torch import Tensor, nn

from seqvat.common.schema import Lazy, Positive, PositiveInt
from seqvat.data.sentence import Sentence
from seqvat.inference.batches import tagging_groups
from seqvat.models.tagger import Pass, Tagger
from seqvat.modules.decoders.energy.held_out import Choices, HeldOutTerms
from seqvat.modules.decoders.energy.term import EnergyTerm, scores_of_paths
from seqvat.modules.structures import Reranked, TagDistribution

_MAX_HELD_OUT = 300


class GlobalEnergy(nn.Module):
    """Shares out anew the probability of a teacher's `k` best sequences: q(y) ∝ p(y) exp(Σ_j w_j S_j(y)).

    The S_j are the `terms`. Their weights w are fitted on the dev set once in `refit_every` steps, so that each term
    scores the corrected teacher's tags as it does the gold ones, on average. A term that the teacher satisfies already
    gets no weight. `shrinkage` draws all the weights towards zero, which is where they stay if there is no dev set.
    """

    supplied = ("tagger", "average", "labelled", "held_out")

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
        tagset, width = tagger.vocabulary.tags, tagger.backbone.encoder.output_dim
        self.terms = HeldOutTerms(tagset=tagset, input_dim=width, terms=terms, labelled=labelled, shrinkage=shrinkage)
        self.held_out = list(filter(self.terms.can_learn_from, held_out))[:_MAX_HELD_OUT]
        self._make_batch, self._teach = tagger.batch, (average or tagger).forward
        self.k = k
        self.refit_every = refit_every

    def corrected(self, teacher: Pass, sharpen: float) -> TagDistribution:
        """Return q, where p is the teacher's distribution after `sharpen`."""

        @torch.no_grad()
        def score(paths: Tensor) -> Tensor:
            batch = teacher.batch
            return scores_of_paths(self.terms, paths, batch.mask, teacher.encoding.states, len(batch.tagset))

        return Reranked(teacher.distribution.sharpen(sharpen), score, self.k)

    @torch.no_grad()
    def fit(self, sharpen: float) -> None:
        """Fit the terms so that they best correct the teacher on the held-out sentences."""
        self.terms.fit(self._choices(sharpen))

    def _choices(self, sharpen: float) -> Iterator[Choices]:
        for places in tagging_groups(self.held_out):
            teacher = self._teach(self._make_batch([self.held_out[place] for place in places]))
            chain = teacher.distribution.sharpen(sharpen)
            yield Choices.among(chain, self.k, teacher.batch.tags, teacher.encoding.states)
