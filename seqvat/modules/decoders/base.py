from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from torch import Tensor, nn

from seqvat.common.registry import Registrable
from seqvat.data.sentence import Sentence
from seqvat.modules.backbone import Backbone
from seqvat.modules.batch import Batch
from seqvat.modules.structures import TagDistribution


@dataclass(frozen=True)
class OwnTagging:
    """How an opponent tags by itself, so that it can learn from gold tags and regularizers as the model does."""

    backbone: Backbone
    distribution: Callable[[Tensor, Batch], TagDistribution]
    """Takes the states of that backbone."""
    likelihood_weight: float = 0.0
    """The weight of -log p(gold tags) in the opponent's loss."""


@dataclass(frozen=True)
class Opponent:
    """A part of a decoder that is trained against the rest, with its own optimizer and loss."""

    module: nn.Module
    loss: Callable[[TagDistribution, Tensor, Batch], Tensor] | None
    """Takes the arguments of `Decoder.loss`, as constants, and gives (B,)."""
    every: int = 1
    """It is updated once in this many steps."""
    tagging: OwnTagging | None = None


class Decoder(nn.Module, Registrable, ABC):
    """Turns the encoder's states into a distribution over tag sequences.

    `make_backbone()` builds a further copy of the model's embedders and encoder. `labelled` is the training
    sentences, which are absent when a model is loaded.
    """

    supplied = ("input_dim", "tagset", "make_backbone", "labelled")
    default_implementation = "crf"

    @abstractmethod
    def forward(self, states: Tensor, batch: Batch) -> TagDistribution:
        """Return the distribution over tag sequences, from `states` (B, T, input_dim)."""

    def loss(self, distribution: TagDistribution, states: Tensor, batch: Batch) -> Tensor:
        """(B,) The supervised loss."""
        return -gold_log_prob(distribution, batch)

    def decode(self, distribution: TagDistribution, batch: Batch) -> TagDistribution:
        """Return the distribution that predictions come from. It must obey the tag scheme."""
        return distribution

    def fit_on_held_out(self, sentences: Sequence[Sentence]) -> None:
        """Fit on the dev set whatever waits until training has ended. Most decoders have nothing."""

    def opponents(self) -> dict[str, Opponent]:
        """Return the parts that are trained against the rest, by name. Most decoders have none."""
        return {}

    def heat_maps(self, tags: list[str], after: str | None) -> dict[str, Tensor]:
        """(L, L) scores of an earlier tag by a later one, by title, for `seqvat inspect`."""
        return {}


def gold_log_prob(distribution: TagDistribution, batch: Batch) -> Tensor:
    """(B,) log p(gold tags), summing over every tag that is unknown."""
    if batch.allowed_tags is None:
        return distribution.log_prob(batch.tags)
    return distribution.log_prob_within(batch.allowed_tags)
