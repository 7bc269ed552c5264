"""One update of every player."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from typing import Any

import torch
from torch.nn.parallel import DistributedDataParallel

from seqvat.common.errors import SeqvatError
from seqvat.data.sentence import Sentence
from seqvat.evaluation.metrics import Metrics
from seqvat.modules.devices import bfloat16
from seqvat.training.distributed import World
from seqvat.training.objective import MAIN, Objective, Share
from seqvat.training.settings import TrainerSettings

Feed = Sequence[Sequence[Sentence]]
"""A batch of gold sentences, one of raw text and one with weak labels. Any may be empty."""

Augment = Callable[[Sentence], Sentence]


def _as_it_is(sentence: Sentence) -> Sentence:
    return sentence


class Diverged(SeqvatError):
    """A loss or a gradient is not finite."""


class Players:
    """A player is a set of parameters with its own optimizer and loss. A CRF has one; an energy adds one."""

    def __init__(self, objective: Objective, settings: TrainerSettings, world: World) -> None:
        self.objective = objective
        self.settings = settings
        self.world = world
        groups_of = objective.parameter_groups(settings.parameter_groups)
        self.optimizers = {name: settings.optimizer.create(groups) for name, groups in groups_of.items()}
        self._rates = {name: [group["lr"] for group in each.param_groups] for name, each in self.optimizers.items()}
        self._parallel = None
        if world.size > 1:
            self._parallel = DistributedDataParallel(objective, find_unused_parameters=True, broadcast_buffers=False)

    def update(
        self, step: int, feeds: Sequence[Feed], rate_factor: float = 1.0, augment: Augment = _as_it_is
    ) -> Metrics:
        """Step each player whose turn it is on the mean gradient over `feeds`, and return the losses."""
        shares = [[self._share(batch, len(feeds), augment) if batch else None for batch in feed] for feed in feeds]
        losses: Metrics = {}
        for name, optimizer in self.optimizers.items():
            if name == MAIN or (step + 1) % self.objective.opponents[name].every == 0:
                losses |= self._backward(name, step, shares)
                self._clip(optimizer, step, losses)
                for group, rate in zip(optimizer.param_groups, self._rates[name], strict=True):
                    group["lr"] = rate * rate_factor
                optimizer.step()
        return losses

    def state_dict(self) -> dict[str, Any]:
        return {name: optimizer.state_dict() for name, optimizer in self.optimizers.items()}

    def load_state_dict(self, states: dict[str, Any]) -> None:
        for name, optimizer in self.optimizers.items():
            optimizer.load_state_dict(states[name])

    def _share(self, sentences: Sequence[Sentence], num_feeds: int, augment: Augment) -> Share:
        # A process with no sentence must still take part, so it runs one that counts for nothing.
        mine = slice(self.world.rank, None, self.world.size) if self.world.rank < len(sentences) else slice(1)
        weight = self.world.size / (len(sentences) * num_feeds) if self.world.rank < len(sentences) else 0.0
        # Every process changes them all, so that the draws do not depend on how many processes there are.
        changed = list(map(augment, sentences))[mine]
        # A teacher's words must line up with the student's.
        originals = [old if len(old) == len(new) else new for old, new in zip(sentences[mine], changed, strict=True)]
        return Share(self.objective.tagger.batch(changed, None if changed == originals else originals), weight)

    def _backward(self, player: str, step: int, shares: Sequence[Sequence[Share | None]]) -> Metrics:
        for optimizer in self.optimizers.values():
            optimizer.zero_grad()
        losses: Any = Counter()
        for number, share in enumerate(shares, start=1):
            with self._parallel.no_sync() if self._parallel and number < len(shares) else nullcontext():
                with bfloat16(self.world.device) if self.settings.precision == "bf16" else nullcontext():
                    loss, parts = (self._parallel or self.objective)(player, step, *share)
                loss.backward()
            losses.update(parts)
        everyone = self.world.gather(losses)
        return {name: sum(each[name] for each in everyone) / len(everyone) for name in losses}

    def _clip(self, optimizer: torch.optim.Optimizer, step: int, losses: Metrics) -> None:
        parameters = [p for group in optimizer.param_groups for p in group["params"] if p.grad is not None]
        norm = torch.nn.utils.get_total_norm([parameter.grad for parameter in parameters], foreach=None)
        size = norm.item()
        for name, value in ({f"{name} loss": loss for name, loss in losses.items()} | {"gradient": size}).items():
            if not math.isfinite(value):
                raise Diverged(f"the {name} is {value} at step {step + 1}. Try a lower trainer.optimizer.lr.")
        if self.settings.grad_norm and size > self.settings.grad_norm:
            torch.nn.utils.clip_grads_with_norm_(parameters, self.settings.grad_norm, norm)
