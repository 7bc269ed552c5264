"""How weights move: optimizers, their schedules, and the moving average."""

import copy
import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch

from seqvat.common.errors import ConfigError
from seqvat.common.registry import Registrable
from seqvat.common.schema import NonNegative, Positive, Probability, Rate
from seqvat.models.tagger import Tagger

ParameterGroups = list[dict[str, Any]]


@dataclass(frozen=True, kw_only=True)
class ParameterGroup:
    """Settings for the model's weights in whose names the regular expression `pattern` is found.

    A weight belongs to the first group that matches it. With null, `lr` and `weight_decay` stay as they would be.
    """

    pattern: str
    lr: Positive | None = None
    weight_decay: NonNegative | None = None
    frozen: bool = False

    def __post_init__(self) -> None:
        try:
            re.compile(self.pattern)
        except re.error as error:
            raise ConfigError(f"this is no regular expression: {error}", key="pattern") from None

    @property
    def options(self) -> dict[str, float]:
        """Those of the optimizer that it sets."""
        given = {"lr": self.lr, "weight_decay": self.weight_decay}
        return {name: value for name, value in given.items() if value is not None}


def groups_of_weights(tagger: Tagger, groups: Sequence[ParameterGroup]) -> dict[torch.Tensor, ParameterGroup]:
    """Return the group of each weight that has one. A pattern that matches no weight is an error."""
    found: dict[torch.Tensor, ParameterGroup] = {}
    weights = dict(tagger.named_parameters())
    for number, group in enumerate(groups):
        matches = [weight for name, weight in weights.items() if re.search(group.pattern, name)]
        if not matches:
            examples = ", ".join({name.rsplit(".", name.count(".") - 1)[0]: name for name in weights}.values())
            key = f"trainer.parameter_groups.{number}.pattern"
            raise ConfigError(f"no weight has a name that matches. Some names are: {examples}.", key=key)
        for weight in matches:
            found.setdefault(weight, group)
    return found


def freeze(tagger: Tagger, groups: Sequence[ParameterGroup]) -> None:
    """Stop the training of the weights of the `frozen` groups."""
    for weight, group in groups_of_weights(tagger, groups).items():
        if group.frozen:
            weight.requires_grad_(False)
    if not any(weight.requires_grad for weight in tagger.parameters()):
        raise ConfigError("every weight is frozen, so there is nothing to train", key="trainer.parameter_groups")


class Optimizer(Registrable, ABC):
    """The settings of a torch optimizer. Each player gets its own instance."""

    default_implementation = "adam"

    @abstractmethod
    def create(self, groups: ParameterGroups) -> torch.optim.Optimizer:
        """Return the torch optimizer for these parameter groups."""


@Optimizer.register("adam")
@dataclass(frozen=True, kw_only=True)
class Adam(Optimizer):
    """Fused Adam. `weight_decay` is decoupled, as in AdamW."""

    lr: Positive = 0.001
    beta1: Rate = 0.9
    beta2: Rate = 0.999
    eps: Positive = 1e-8
    weight_decay: NonNegative = 0.0

    def create(self, groups: ParameterGroups) -> torch.optim.Optimizer:
        return torch.optim.AdamW(groups, self.lr, (self.beta1, self.beta2), self.eps, self.weight_decay, fused=True)


@Optimizer.register("sgd")
@dataclass(frozen=True, kw_only=True)
class Sgd(Optimizer):
    """Stochastic gradient descent with momentum."""

    lr: Positive = 0.05
    momentum: Rate = 0.9
    weight_decay: NonNegative = 0.0

    def create(self, groups: ParameterGroups) -> torch.optim.Optimizer:
        # A fused step keeps momentum for all of a group or none, so it cannot serve late starters.
        return torch.optim.SGD(groups, self.lr, self.momentum, weight_decay=self.weight_decay, foreach=True)


class LearningRateScheduler(Registrable, ABC):
    """A factor on every learning rate. It is a pure function, so it needs no checkpoint."""

    @abstractmethod
    def factor(self, *, step: int, epoch: int, total_steps: int) -> float:
        """Return the factor on every learning rate. `step` and `epoch` count from 0."""


@LearningRateScheduler.register("exponential")
@dataclass(frozen=True, kw_only=True)
class Exponential(LearningRateScheduler):
    """Multiplies the rate by `gamma` after each pass over the labelled data."""

    gamma: Probability = 0.992

    def factor(self, *, step: int, epoch: int, total_steps: int) -> float:
        return self.gamma**epoch


@LearningRateScheduler.register("linear_with_warmup")
@dataclass(frozen=True, kw_only=True)
class LinearWithWarmup(LearningRateScheduler):
    """Rises over the first `warmup` share of the steps, then falls to `final` times the peak."""

    warmup: Rate = 0.1
    final: Probability = 0.0

    def factor(self, *, step: int, epoch: int, total_steps: int) -> float:
        peak = self.warmup * total_steps
        if step + 1 < peak:
            return (step + 1) / peak
        remaining = min(1.0, max(0.0, (total_steps - step) / (total_steps - peak)))
        return self.final + (1 - self.final) * remaining


class MovingAverage:
    """A copy of a tagger whose weights trail the original's."""

    def __init__(self, tagger: Tagger, decay: float) -> None:
        constants = [tagger.vocabulary, *(weight for weight in tagger.parameters() if not weight.requires_grad)]
        self.tagger = copy.deepcopy(tagger, {id(each): each for each in constants}).eval()
        for module in self.tagger.modules():
            if isinstance(module, torch.nn.RNNBase):
                module.flatten_parameters()  # cuDNN wants its weights in one block, and a copy scatters them
        self.decay = decay
        pairs = [
            pair for pair in zip(self.tagger.parameters(), tagger.parameters(), strict=True) if pair[1].requires_grad
        ]
        self._averages, self._sources = map(list, zip(*pairs, strict=True))
        self._buffers = list(zip(self.tagger.buffers(), tagger.buffers(), strict=True))
        self.tagger.requires_grad_(False)

    @torch.no_grad()
    def update(self, step: int) -> None:
        decay = min(self.decay, (1 + step) / (10 + step))  # forget the random start quickly
        torch._foreach_lerp_(self._averages, self._sources, 1 - decay)
        for mine, theirs in self._buffers:
            mine.copy_(theirs)
