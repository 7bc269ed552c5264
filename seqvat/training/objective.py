"""Every loss of a training step, as one module, which is what DistributedDataParallel must wrap."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from seqvat.models.tagger import Pass, Tagger
from seqvat.modules.batch import Batch
from seqvat.modules.decoders.base import Opponent, gold_log_prob
from seqvat.regularizers import Regularizer
from seqvat.training.optimizers import ParameterGroup, ParameterGroups, groups_of_weights
from seqvat.training.weak_labels import WeakLabels

MAIN = "supervised"
"""The player that owns all that no opponent does, and the name of its loss on gold tags."""

WEAK = "weak"
"""The name of its loss on weak labels."""


class Share(NamedTuple):
    """This process's part of a batch, and what one of its sentences counts for."""

    batch: Batch
    weight: float


class Objective(nn.Module):
    """supervised loss + weak loss + Σ weight * (a regularizer's mean over labelled + its mean over raw sentences)"""

    credit: Tensor

    def __init__(
        self,
        tagger: Tagger,
        regularizers: Mapping[str, Regularizer],
        weak_labels: WeakLabels | None = None,
        credit: Tensor | None = None,
    ) -> None:
        super().__init__()
        self.tagger = tagger
        self.regularizers = dict(regularizers)
        self.weak_labels = weak_labels or WeakLabels()
        self.register_buffer("credit", credit, persistent=False)
        self.opponents = tagger.decoder.opponents()
        self.regularizer_modules = nn.ModuleList(regularizers.values())

    def forward(
        self, player: str, step: int, gold: Share | None, raw: Share | None, weak: Share | None = None
    ) -> tuple[Tensor, dict[str, float]]:
        """Return the loss that `player` minimises, and its unweighted parts for the log."""
        labelled = gold or weak
        assert labelled
        opponent = None if player == MAIN else player
        regularizers = {name: each for name, each in self.regularizers.items() if each.opponent == opponent}
        if opponent and not regularizers:
            raw = None  # even an unread pass draws a seed, which would change every later dropout mask
        on_labelled = (replace(self.tagger(labelled.batch), opponent=opponent), labelled.weight)
        on_raw = (replace(self.tagger(raw.batch), opponent=opponent), raw.weight) if raw else on_labelled
        targets: dict[str, list[tuple[Pass, float]]] = {
            "labeled": [on_labelled],
            "unlabeled": [on_raw],
            "both": [on_labelled, on_raw] if raw else [on_labelled],
        }
        total = torch.zeros(())
        parts: dict[str, Tensor] = {}
        if opponent:
            total = self._loss_of(self.opponents[opponent], on_labelled[0], step, gold, weak)
            parts[opponent] = total
        elif gold:
            total = on_labelled[0].loss().sum() * gold.weight
            parts[MAIN] = total
        if weak and not opponent:
            loss = self._weak_loss(on_labelled[0], step, weak)
            total = total + self.weak_labels.weight * loss
            parts[WEAK] = loss
        for regularizer in regularizers.values():
            if regularizer.weight_at(step):
                for clean, _ in targets[regularizer.apply_to]:
                    regularizer.prepare(clean)
        for name, regularizer in regularizers.items():
            parts[name] = torch.zeros((), device=labelled.batch.device)
            weight = regularizer.weight_at(step)
            if weight:
                loss = torch.stack(
                    [regularizer(clean).sum() * share for clean, share in targets[regularizer.apply_to]]
                ).sum()
                total = total + weight * loss
                parts[name] = loss
        values = torch.stack(list(parts.values())).tolist()  # one wait for a GPU, not one for each part
        return total, dict(zip(parts, values, strict=True))

    def _loss_of(self, opponent: Opponent, its_pass: Pass, step: int, gold: Share | None, weak: Share | None) -> Tensor:
        """Return an opponent's loss against the model's outputs, which are constants, and that of its own tagging."""
        losses = []
        labelled = gold or weak
        if opponent.loss and labelled:
            model = replace(its_pass, opponent=None, with_gradients=False)
            losses.append(opponent.loss(model.distribution, model.encoding.states, model.batch).sum() * labelled.weight)
        weight = opponent.tagging.likelihood_weight if opponent.tagging else 0.0
        if weight:
            if gold:
                losses.append(-weight * gold_log_prob(its_pass.distribution, its_pass.batch).sum() * gold.weight)
            if weak:
                losses.append(weight * self.weak_labels.weight * self._weak_loss(its_pass, step, weak))
        return torch.stack(losses).sum()

    def _weak_loss(self, labelled: Pass, step: int, weak: Share) -> Tensor:
        """Return the loss on weak labels of the player that `labelled` runs.

        Without gold labels, that pass is over the weak batch already.
        """
        if labelled.batch is not weak.batch:
            labelled = replace(self.tagger(weak.batch), opponent=labelled.opponent)
        return self.weak_labels.loss(labelled, self.credit, step).sum() * weak.weight

    def parameter_groups(self, groups: Sequence[ParameterGroup] = ()) -> dict[str, ParameterGroups]:
        """Return each player's trainable parameters, grouped by the options that they have of their own."""
        player_of = {p: name for name, opponent in self.opponents.items() for p in opponent.module.parameters()}
        player_of |= {
            p: each.opponent for each in self.regularizers.values() if each.opponent for p in each.parameters()
        }
        options_of: dict[Tensor, dict[str, float]]
        options_of = {p: {"lr": each.lr} for each in self.tagger.all_embedders() if each.lr for p in each.parameters()}
        for weight, group in groups_of_weights(self.tagger, groups).items():
            options_of[weight] = options_of.get(weight, {}) | group.options

        players: dict[str, dict[Hashable, dict[str, Any]]] = {name: {} for name in (MAIN, *self.opponents)}
        for parameter in self.parameters():
            if parameter.requires_grad:
                options, of_player = options_of.get(parameter, {}), players[player_of.get(parameter, MAIN)]
                of_player.setdefault(frozenset(options.items()), {"params": [], **options})["params"].append(parameter)
        return {name: list(of_player.values()) for name, of_player in players.items() if of_player}
