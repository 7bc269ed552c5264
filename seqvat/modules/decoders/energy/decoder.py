from collections.abc import Callable, Mapping, Sequence
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn.functional import one_hot

from seqvat.common.errors import ConfigError, DataError
from seqvat.common.schema import Lazy, NonNegative, Positive, PositiveInt
from seqvat.data.sentence import Sentence, is_fully_tagged
from seqvat.data.tagset import TagSet
from seqvat.modules.backbone import Backbone
from seqvat.modules.batch import Batch
from seqvat.modules.decoders.base import Decoder, Opponent, OwnTagging
from seqvat.modules.decoders.energy.function import Energy, Landscape, descend
from seqvat.modules.decoders.energy.term import EnergyTerm
from seqvat.modules.decoders.softmax import Softmax
from seqvat.modules.structures import TagDistribution

ENERGY = "energy"
"""The name of the decoder's opponent."""


@Decoder.register("energy")
class EnergyDecoder(Softmax):
    """A test-time network A, one softmax a word, trained to minimise an energy that is trained beside it.

    The energy is a second copy of the model's embedders and encoder, plus `terms`. `likelihood_weight` scales its
    loss of -log p(gold) under p ∝ exp(-E), which makes it a good tagger itself. `game_weight` scales the paper's
    game, in which a cost-augmented network F, the `cost_network`, looks for labels that are both wrong and low in
    energy. The networks take `network_steps` steps to the energy's one. `cross_entropy_weight` and dropping
    `network_hinge` are the game's stabilisers.

    Predictions and probabilities are A's, unless `inference` asks the energy: "exact" if its terms link only
    neighbouring tags, "mean_field" with any terms, or a descent, which gives the softmax of its final logits.
    """

    def __init__(
        self,
        *,
        input_dim: int,
        tagset: TagSet,
        make_backbone: Callable[[], Backbone],
        terms: Mapping[str, Lazy[EnergyTerm]],
        labelled: Sequence[Sentence] = (),
        cost_network: Literal["stacked", "shared", "separate"] = "stacked",
        perceptron_weight: NonNegative = 1.0,
        cross_entropy_weight: NonNegative = 1.0,
        network_hinge: bool = False,
        network_steps: PositiveInt = 1,
        inference: Literal["network", "descent", "warm_start", "exact", "mean_field"] = "network",
        descent_steps: PositiveInt = 20,
        descent_lr: Positive = 2.0,
        game_weight: NonNegative = 0.0,
        likelihood_weight: NonNegative = 1.0,
        mean_field_steps: PositiveInt = 2,
    ) -> None:
        super().__init__(input_dim=input_dim, tagset=tagset)
        self.energy = Energy(make_backbone(), terms, tagset, labelled, mean_field_steps)
        if not game_weight and not likelihood_weight:
            raise ConfigError("with a game_weight of 0, the energy needs this to learn from", key="likelihood_weight")
        names = list(self.energy.high_order_terms())
        if inference == "exact" and names:
            raise ConfigError(
                f"the term {names[0]!r} links more than neighbouring tags, so use mean_field, not exact",
                key="inference",
            )
        self.cost_network = cost_network
        self.cost_backbone = make_backbone() if cost_network == "separate" else None
        self.cost_head = nn.Linear(2 * len(tagset) if cost_network == "stacked" else input_dim, len(tagset))
        self.perceptron_weight = perceptron_weight
        self.cross_entropy_weight = cross_entropy_weight
        self.network_hinge = network_hinge
        self.network_steps = network_steps
        self.inference = inference
        self.descent_steps = descent_steps
        self.descent_lr = descent_lr
        self.game_weight = game_weight
        self.likelihood_weight = likelihood_weight

    @property
    def iterates(self) -> bool:
        """Whether prediction goes in rounds, and so is more than one network's scores under one chain."""
        if self.inference == "mean_field":
            return bool(self.energy.high_order_terms())
        return self.inference in ("descent", "warm_start")

    def loss(self, distribution: TagDistribution, states: Tensor, batch: Batch) -> Tensor:
        """Return the networks' loss: c CE(A) - g (h_F + λ h_A)"""
        loss = self.cross_entropy_weight * super().loss(distribution, states, batch)
        if not self.game_weight:
            return loss
        with torch.no_grad():
            energy = self.energy(batch)
        margin, perceptron = self.violations(energy, distribution, states, batch)
        if self.network_hinge:
            margin, perceptron = margin.relu(), perceptron.relu()
        return loss - self.game_weight * (margin + self.perceptron_weight * perceptron)

    def energy_loss(self, distribution: TagDistribution, states: Tensor, batch: Batch) -> Tensor:
        """Return the energy's loss: g ([h_F]₊ + λ [h_A]₊)"""
        margin, perceptron = self.violations(self.energy(batch), distribution, states, batch)
        return self.game_weight * (margin.relu() + self.perceptron_weight * perceptron.relu())

    def energy_distribution(self, states: Tensor, batch: Batch) -> TagDistribution:
        return self.energy.distribution(states, batch.mask, self.constrain)

    def violations(
        self, energy: Landscape, distribution: TagDistribution, states: Tensor, batch: Batch
    ) -> tuple[Tensor, Tensor]:
        """Return h_F = ‖F - y‖₁ - E(F) + E(y) and h_A = -E(A) + E(y), for gold labels y."""
        if batch.allowed_tags is not None:
            partial = next(each for each in batch.sentences if not is_fully_tagged(each, batch.tagset.labels))
            raise DataError(partial.where(), "an energy decoder needs every tag, unless its game_weight is 0")
        test_time = distribution.scores.softmax(2).to(self.cost_head.weight.dtype)
        gold = one_hot(batch.tags, test_time.shape[2]).to(test_time)
        if self.cost_network == "stacked":
            states = torch.cat([test_time.detach(), gold], dim=2)  # F's cost must not pull A away from gold
        elif self.cost_backbone:
            states = self.cost_backbone(batch).states
        augmented = self.cost_head(states).softmax(2)
        cost = ((augmented - gold).abs().sum(2) * batch.mask).sum(1)
        at_gold = energy(gold)
        return cost - energy(augmented) + at_gold, at_gold - energy(test_time)

    def opponents(self) -> dict[str, Opponent]:
        tagging = OwnTagging(self.energy.backbone, self.energy_distribution, self.likelihood_weight)
        game = self.energy_loss if self.game_weight else None
        return {ENERGY: Opponent(self.energy, game, every=self.network_steps, tagging=tagging)}

    def decode(self, distribution: TagDistribution, batch: Batch) -> TagDistribution:
        if self.inference in ("exact", "mean_field"):
            return self.energy_distribution(self.energy.backbone(batch).states, batch)
        logits = distribution.scores
        if self.inference != "network":
            start = logits if self.inference == "warm_start" else torch.zeros_like(logits)
            logits = descend(self.energy(batch), start, steps=self.descent_steps, lr=self.descent_lr)
        return self.constrain(logits, batch.mask)

    def heat_maps(self, tags: list[str], after: str | None) -> dict[str, Tensor]:
        return {
            f"{name}: {title}": scores
            for name, term in self.energy.terms.items()
            for title, scores in term.heat_maps(tags, after).items()
        }
