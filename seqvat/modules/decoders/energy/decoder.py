import logging
from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, Literal

import torch
from annotated_types import Ge
from torch import Tensor, nn
from torch.nn.functional import one_hot

from seqvat.common.errors import ConfigError, DataError
from seqvat.common.schema import Lazy, NonNegative, Positive, PositiveInt
from seqvat.data.sentence import Sentence, is_fully_tagged
from seqvat.data.tagset import TagSet
from seqvat.inference.batches import tagging_groups
from seqvat.modules.backbone import Backbone
from seqvat.modules.batch import Batch
from seqvat.modules.decoders.base import Decoder, Opponent, OwnTagging
from seqvat.modules.decoders.energy.approximate import Landscape, descend, mean_field
from seqvat.modules.decoders.energy.function import Energy, reranked, second_order
from seqvat.modules.decoders.energy.held_out import Choices, HeldOutTerms
from seqvat.modules.decoders.energy.term import EnergyTerm
from seqvat.modules.decoders.softmax import Softmax
from seqvat.modules.structures import LinearChain, TagDistribution

logger = logging.getLogger(__name__)

ENERGY = "energy"
"""The name of the decoder's opponent."""


@Decoder.register("energy")
class EnergyDecoder(Softmax):
    """A softmax tagger, the network A, trained beside a second model, the energy E, which scores whole tag sequences.

    The energy is a second copy of the model's embedders and encoder, plus `terms`. `likelihood_weight` scales its
    loss of -log p(gold) under p ∝ exp(-E), which makes it a good tagger itself. `game_weight` scales the paper's
    game, in which a cost-augmented network F, the `cost_network`, looks for labels that are both wrong and low in
    energy. The networks take `network_steps` steps to the energy's one. `cross_entropy_weight` and dropping
    `network_hinge` are the game's stabilisers.

    Predictions and probabilities are A's, unless `inference` asks the energy. "exact" is for terms that link at most
    three tags in a row. "k_best" takes the least energy among the `k` best sequences of the terms that link only
    neighbours. "mean_field" stops after `mean_field_steps` rounds, and warns if it has not converged. A descent gives
    the softmax of its final logits.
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
        inference: Literal["network", "descent", "warm_start", "exact", "k_best", "mean_field"] = "network",
        descent_steps: PositiveInt = 20,
        descent_lr: Positive = 2.0,
        game_weight: NonNegative = 0.0,
        likelihood_weight: NonNegative = 1.0,
        mean_field_steps: PositiveInt = 50,
        k: Annotated[int, Ge(2)] = 10,
    ) -> None:
        super().__init__(input_dim=input_dim, tagset=tagset)
        self.energy = Energy(make_backbone(), terms, tagset, labelled)
        if not game_weight and not likelihood_weight:
            raise ConfigError("with a game_weight of 0, the energy needs this to learn from", key="likelihood_weight")
        for name, term in self.energy.high_order_terms().items():
            if inference == "exact" and term.as_triples() is None:
                raise ConfigError(
                    f"the term {name!r} links more than three tags in a row, so use k_best or mean_field, not exact",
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
        self.mean_field_steps = mean_field_steps
        self.k = k
        self._has_warned = False

    @property
    def is_one_chain(self) -> bool:
        """Whether it predicts from one network's scores under one linear chain."""
        if self.inference in ("descent", "warm_start"):
            return False
        return self.inference == "network" or not self.energy.high_order_terms()

    def loss(self, distribution: TagDistribution, states: Tensor, batch: Batch) -> Tensor:
        """Return the networks' loss: A's cross-entropy, less the two `violations` if there is a game."""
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
        """Return the energy's loss in the game: the two `violations`, where they are positive."""
        margin, perceptron = self.violations(self.energy(batch), distribution, states, batch)
        return self.game_weight * (margin.relu() + self.perceptron_weight * perceptron.relu())

    def energy_distribution(self, states: Tensor, batch: Batch) -> TagDistribution:
        """Return p ∝ exp(-E) for training. Unless it is exact, it is normalised on the `k` best and the gold tags."""
        chain = self.energy.chain(states, batch.mask, self.constrain)
        terms = [term for term in self.energy.high_order_terms().values() if not isinstance(term, HeldOutTerms)]
        if not terms:
            return chain
        if self.inference == "exact":
            return second_order(chain, terms)
        return reranked(chain, terms, states, self.k, also=_best_labelled(chain, batch))

    @torch.no_grad()
    def fit_on_held_out(self, sentences: Sequence[Sentence]) -> None:
        for term in self.energy.terms.values():
            if isinstance(term, HeldOutTerms):
                usable = list(filter(term.can_learn_from, sentences))
                groups = ([usable[place] for place in places] for places in tagging_groups(usable))
                term.fit(self._choices(Batch(group, term.tagset, term.weights.device)) for group in groups)
                logger.info("The energy's held-out terms are fitted on dev, whose score therefore flatters them.")

    def _choices(self, batch: Batch) -> Choices:
        states = self.energy.backbone(batch).states
        unlabelled = Batch([each.without_targets() for each in batch.sentences], batch.tagset, batch.device)
        return Choices.among(self.energy_distribution(states, unlabelled), self.k, batch.tags, states)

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
        if self.inference in ("exact", "k_best", "mean_field"):
            return self._ask_the_energy(batch)
        logits = distribution.scores
        if self.inference != "network":
            start = logits if self.inference == "warm_start" else torch.zeros_like(logits)
            logits = descend(self.energy(batch), start, steps=self.descent_steps, lr=self.descent_lr)
        return self.constrain(logits, batch.mask)

    def _ask_the_energy(self, batch: Batch) -> TagDistribution:
        states = self.energy.backbone(batch).states
        chain = self.energy.chain(states, batch.mask, self.constrain)
        terms = list(self.energy.high_order_terms().values())
        if not terms:
            return chain
        if self.inference == "exact":
            return second_order(chain, terms)
        if self.inference == "k_best":
            return reranked(chain, terms, states, self.k)
        nearest, has_converged = mean_field(
            chain, self.energy.landscape(terms, states, batch.mask), self.mean_field_steps
        )
        if not has_converged.all() and not self._has_warned:
            self._has_warned = True
            logger.warning(
                "Mean field did not converge in %d rounds on %d of %d sentences, whose answers may be wrong. Raise "
                "model.decoder.mean_field_steps, or set its inference to k_best. This is said only once.",
                *(self.mean_field_steps, (~has_converged).sum(), len(batch)),
            )
        return nearest

    def heat_maps(self, tags: list[str], after: str | None) -> dict[str, Tensor]:
        return {
            f"{name}: {title}": scores
            for name, term in self.energy.terms.items()
            for title, scores in term.heat_maps(tags, after).items()
        }


def _best_labelled(chain: LinearChain, batch: Batch) -> Tensor | None:
    """(B, T) The best sequence that agrees with all that is known of the tags. It is None for raw text."""
    if all(sentence.tags is None for sentence in batch.sentences):
        return None
    if batch.allowed_tags is None:
        return batch.tags
    return chain.detach().plus((batch.allowed_tags | ~batch.mask[..., None]).float().log()).best()
