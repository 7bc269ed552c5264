"""Cross-view training (Clark et al. 2018)."""

import logging
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import kl_div, pad

from seqvat.common.errors import ConfigError
from seqvat.common.schema import PositiveInt, Rate
from seqvat.models.tagger import Pass, Tagger
from seqvat.modules.encoders import Encoding
from seqvat.modules.structures import TagDistribution
from seqvat.regularizers.base import Regularizer, Target

logger = logging.getLogger(__name__)


@Regularizer.register("cvt")
class CrossView(Regularizer):
    """Heads that each see only part of the sentence learn the whole model's tag marginals, dropout off.

    The loss is each view's KL, summed over words and averaged over the five views. The views also learn what the
    model's heads predict: an inner layer in the same way, and a sentence label at every word, averaged over words.

    With `learn_from_average`, the marginals are the moving average's, if the trainer keeps one. With `hide_words`, the
    views read a sentence with that share of its words unknown. With both as in a `mean_teacher`, its passes are reused.
    """

    def __init__(
        self,
        *,
        tagger: Tagger,
        average: Tagger | None = None,
        hidden_size: PositiveInt = 128,
        learn_from_average: bool = False,
        hide_words: Rate | None = None,
        apply_to: Target = "unlabeled",
        **schedule: Any,
    ) -> None:
        super().__init__(apply_to=apply_to, **schedule)
        self._teach = average.forward if average and learn_from_average else None
        self.hide_words = hide_words
        model_heads = () if self.opponent else [head for head in tagger.heads.values() if not head.links_spans]
        self.sizes = [len(tagger.vocabulary.tags), *(len(head.tagset) for head in model_heads)]
        encoder, num_tags = tagger.backbone.encoder, sum(self.sizes)
        if encoder.direction_dim is None:
            raise ConfigError(
                "cross-view training needs an encoder with one-way states: make model.encoder lstm or gru, "
                "or remove this regularizer, as with -o '{regularizers: {cvt: null}}'"
            )
        if any(embedder.sees_context for embedder in tagger.backbone.embedders.values()):
            logger.warning("A transformer sees the whole sentence, so the views of cross-view training are not blind.")
        heads = {
            f"{view}_view": nn.Sequential(
                nn.Linear(encoder.direction_dim, hidden_size), nn.ReLU(), nn.Linear(hidden_size, num_tags)
            )
            for view in ("forward", "backward", "future", "past")
        }
        self.heads = nn.ModuleDict(heads | {"full_view": nn.Linear(encoder.output_dim, num_tags)})

    def forward(self, clean: Pass) -> Tensor:
        teacher = clean.by_teacher(self._teach) if self._teach else clean.undamaged()
        targets = [teacher.distribution, *teacher.word_heads.values()]
        student = clean if self.hide_words is None else clean.damaged(self.hide_words)
        mask, losses = clean.batch.mask, []
        for name, states in views(student.encoding, mask).items():
            parts = self.heads[f"{name}_view"](states).float().split(self.sizes, dim=2)
            pairs = zip(targets, parts, strict=True)
            losses.append(torch.stack([_kl(target, scores, mask) for target, scores in pairs]).sum(0))
        return torch.stack(losses).mean(0)


def _kl(target: TagDistribution, scores: Tensor, mask: Tensor) -> Tensor:
    """(B,) From the target's marginals to the softmax of `scores` (B, T, L)."""
    marginals = target.marginals().float()  # zero at padding
    if target.mask.shape == mask.shape:
        return kl_div(scores.log_softmax(-1), marginals, reduction="none").sum((1, 2))
    at_words = kl_div(scores.log_softmax(-1), marginals.expand_as(scores), reduction="none").sum(2)
    return (at_words * mask).sum(1) / mask.sum(1)


def views(encoding: Encoding, mask: Tensor) -> dict[str, Tensor]:
    """Return what each head reads to tag word t. Beyond the sentence it reads zeros."""
    assert encoding.directions is not None
    from_left, from_right = (states * mask[..., None] for states in encoding.directions)
    return {
        "forward": from_left,  # words up to t
        "backward": from_right,  # words from t
        "future": pad(from_left[:, :-1], (0, 0, 1, 0)),  # words before t
        "past": pad(from_right[:, 1:], (0, 0, 0, 1)),  # words after t
        "full": encoding.states,
    }
