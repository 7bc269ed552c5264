"""The input perturbation that most raises a loss, to first order."""

import logging
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from seqvat.common.errors import ConfigError
from seqvat.common.schema import NonNegative
from seqvat.models.tagger import Pass, Tagger
from seqvat.modules.backbone import Deltas
from seqvat.regularizers.base import Regularizer

logger = logging.getLogger(__name__)


class Perturbing(Regularizer):
    """Each embedder's perturbation has one L2 norm a sentence: `word_radius` or `character_radius`.

    With `scale_with_length` the radii are for one word, and grow with the root of the sentence's length.
    """

    def __init__(
        self,
        *,
        tagger: Tagger,
        word_radius: NonNegative = 0.4,
        character_radius: NonNegative = 0.2,
        scale_with_length: bool = False,
        weight: NonNegative = 0.6,
        **schedule: Any,
    ) -> None:
        super().__init__(weight=weight, **schedule)
        by_level = {"word": word_radius, "character": character_radius, None: 0.0}
        radii = {name: by_level[embedder.level] for name, embedder in tagger.backbone.embedders.items()}
        self.radii = {name: radius for name, radius in radii.items() if radius}
        self.scale_with_length = scale_with_length
        if not word_radius and not character_radius:
            raise ConfigError("there is nothing to perturb: no embedder has a radius above zero")
        if not self.radii:  # such as a recipe that perturbs words, on a model of characters alone
            logger.warning("No embedder has a radius above zero, so %s is left out.", self.registered_name())
            self.weight = 0.0

    def worst_deltas(self, clean: Pass, loss: Callable[[Pass], Tensor], *, probe_norm: float) -> Deltas:
        """The gradient of `loss` at a random point `probe_norm` away, scaled to each radius."""
        batch = clean.batch
        probes, sentences = {}, {}
        for name in self.radii:
            embedder = clean.backbone.embedders[name]
            inputs = embedder.inputs(batch)
            words = embedder.row_words(inputs)
            sentences[name] = batch.word_sentence if words is None else batch.word_sentence[words]
            with torch.no_grad():
                noise = torch.randn_like(embedder.lookup(inputs, None), dtype=torch.float32)
            probes[name] = (probe_norm * unit_by_sentence(noise, sentences[name], len(batch))).requires_grad_()

        gradients = torch.autograd.grad(loss(clean.rerun(probes)).sum(), list(probes.values()))
        growth = batch.mask.sum(1, keepdim=True) ** (0.5 if self.scale_with_length else 0.0)
        return {
            name: unit_by_sentence(gradient, sentences[name], len(batch)) * (self.radii[name] * growth[sentences[name]])
            for name, gradient in zip(probes, gradients, strict=True)
        }


def unit_by_sentence(rows: Tensor, sentences: Tensor, size: int) -> Tensor:
    """Scale `rows` (N, D) so that those of each sentence have norm 1 together. Zeros stay zero."""
    # A confident model's gradient can be 1e-25, whose square underflows: divide by the peak first.
    peaks = rows.new_zeros(size).scatter_reduce_(0, sentences, rows.abs().amax(1), "amax")
    rows = rows / peaks.clamp(min=torch.finfo(rows.dtype).tiny)[sentences, None]
    norms = rows.new_zeros(size).index_add_(0, sentences, rows.square().sum(1)).sqrt()
    return rows / norms.clamp(min=1e-12)[sentences, None]
