from dataclasses import replace
from typing import Any

from torch import Tensor
from torch.nn.functional import kl_div

from seqvat.common.errors import ConfigError
from seqvat.common.schema import Positive, Rate
from seqvat.models.tagger import Pass, Tagger
from seqvat.modules.decoders.energy.decoder import ENERGY, EnergyDecoder
from seqvat.regularizers.base import Regularizer, Target


@Regularizer.register("energy_teacher")
class EnergyTeacher(Regularizer):
    """Teaches an energy decoder's network what its energy believes, which needs no labels.

    The loss is the KL from each word's marginals under p ∝ exp(-`sharpen` E) to the network's softmax. The energy
    reads the clean sentence, with the moving average's weights if the trainer keeps one. The network has dropout and
    a share `hide_words` of its words unknown.
    """

    def __init__(
        self,
        *,
        tagger: Tagger,
        average: Tagger | None = None,
        hide_words: Rate = 0.3,
        sharpen: Positive = 1.5,
        apply_to: Target = "unlabeled",
        **schedule: Any,
    ) -> None:
        super().__init__(apply_to=apply_to, **schedule)
        if not (isinstance(tagger.decoder, EnergyDecoder) and tagger.decoder.likelihood_weight):
            raise ConfigError("the teacher is an energy: make model.decoder one, with a likelihood_weight")
        if self.opponent:
            raise ConfigError("this loss trains the network, so it must be null", key="opponent")
        self._teach = (average or tagger).forward
        self.hide_words = hide_words
        self.sharpen = sharpen

    def forward(self, clean: Pass) -> Tensor:
        energy = replace(self._teach(clean.batch.original), opponent=ENERGY, seed=None, with_gradients=False)
        marginals = energy.distribution.sharpen(self.sharpen).marginals()  # zero at padding
        scores = clean.damaged(self.hide_words).distribution.scores
        return kl_div(scores.log_softmax(2), marginals, reduction="none").sum((1, 2))
