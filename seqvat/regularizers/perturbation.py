"""The input perturbation that most raises a loss, to first order."""

import logging
import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from seqvat.common.errors import ConfigError
from seqvat.common.schema import NonNegative
from seqvat.models.tagger import Pass, Tagger
from seqvat.modules.backbone import Deltas
from seqvat.modules.batch import Batch, unpad_rows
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
        """Return the gradient of `loss` at a random point `probe_norm` away, scaled to each radius."""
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


def harm_of_hiding(clean: Pass, loss: Callable[[Pass], Tensor]) -> Tensor:
    """(W,) How much hiding each word raises `loss`, to first order.

    Each word gets a gate between its vector and the one that it has when hidden. The harm is the gradient at the gates,
    which are drawn near the middle, since at either end a confident model's gradient vanishes.
    """
    batch = clean.batch
    gates = torch.empty(len(batch.word_sentence), device=batch.device).uniform_(0.25, 0.75).requires_grad_()
    deltas = {}
    for name, embedder in clean.backbone.embedders.items():
        if embedder.level == "word":
            inputs = embedder.inputs(batch)
            with torch.no_grad():
                if_hidden = embedder.lookup(inputs, torch.ones_like(gates, dtype=torch.bool))
                change = if_hidden - embedder.lookup(inputs, None)
            words = embedder.row_words(inputs)
            deltas[name] = (gates if words is None else gates[words])[:, None] * change
    if not deltas:
        return torch.zeros_like(gates)
    return torch.autograd.grad(loss(clean.rerun(deltas, dropout="off")).sum(), gates)[0]


def chances_by_rank(harm: Tensor, batch: Batch, share: float) -> Tensor:
    """(W,) A chance for each word that rises with the rank of its `harm` in its sentence, and is `share` on average."""
    ranks = batch.pad(harm).masked_fill(~batch.mask, math.inf).argsort(1).argsort(1)
    places = unpad_rows((ranks + 0.5) / batch.mask.sum(1, keepdim=True), batch.mask)
    return places ** (1 / share - 1)  # the mean of xᵃ between 0 and 1 is 1 / (a + 1)


def unit_by_sentence(rows: Tensor, sentences: Tensor, size: int) -> Tensor:
    """Scale `rows` (N, D) so that those of each sentence have norm 1 together. Zeros stay zero."""
    # A confident model's gradient can be 1e-25, whose square underflows: divide by the peak first.
    peaks = rows.new_zeros(size).scatter_reduce_(0, sentences, rows.abs().amax(1), "amax")
    rows = rows / peaks.clamp(min=torch.finfo(rows.dtype).tiny)[sentences, None]
    norms = rows.new_zeros(size).index_add_(0, sentences, rows.square().sum(1)).sqrt()
    return rows / norms.clamp(min=1e-12)[sentences, None]
