from abc import ABC, abstractmethod
from typing import ClassVar, Literal

from torch import Tensor, nn

from seqvat.common.errors import ConfigError
from seqvat.common.registry import Registrable
from seqvat.common.schema import Count, NonNegative, PositiveInt
from seqvat.models.tagger import Pass

Target = Literal["labeled", "unlabeled", "both"]


class Regularizer(nn.Module, Registrable, ABC):
    """Receives the clean pass over a batch and returns one loss a sentence.

    Its weight is zero until `start_step`, then rises linearly to `weight` over `ramp_up_steps`.
    It is computed once in `every` steps, which makes it cheaper and weaker.
    `apply_to` picks its batches; with no raw text, "unlabeled" means the labelled sentences.
    With `opponent` "energy", it trains an energy decoder's energy and not its network.

    A constructor may name `tagger` and `average` (the trainer's moving average of it, or None), but
    must not keep either as a submodule. It may also name `labelled` and `held_out`, the sentences of the training and
    dev sets. Parameters of its own are trained, and never archived.
    """

    supplied = ("tagger", "average", "labelled", "held_out")
    needs_tags: ClassVar[bool] = False

    def __init__(
        self,
        *,
        weight: NonNegative = 1.0,
        start_step: Count = 0,
        ramp_up_steps: Count = 0,
        apply_to: Target = "both",
        opponent: str | None = None,
        every: PositiveInt = 1,
    ) -> None:
        super().__init__()
        if self.needs_tags and apply_to != "labeled":
            raise ConfigError("this loss needs gold tags, so it must be 'labeled'", key="apply_to")
        self.weight = weight
        self.start_step = start_step
        self.ramp_up_steps = ramp_up_steps
        self.apply_to = apply_to
        self.opponent = opponent
        self.every = every

    @abstractmethod
    def forward(self, clean: Pass) -> Tensor:
        """(B,) One loss a sentence."""

    def before_step(self, step: int) -> None:
        """Do something once before each training step."""

    def prepare(self, clean: Pass) -> None:
        """Settle a pass that regularizers share. It is called for each batch, before any of their losses."""

    def weight_at(self, step: int) -> float:
        """Return the weight of the loss at a step, as it ramps up."""
        if step < self.start_step or step % self.every:
            return 0.0
        return self.weight * min(1.0, (step - self.start_step + 1) / max(self.ramp_up_steps, 1))
