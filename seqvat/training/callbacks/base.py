"""A callback, and the state of training that it is shown."""

from dataclasses import dataclass, field

from seqvat.common.config import Config
from seqvat.common.registry import Registrable
from seqvat.evaluation.metrics import LOSS_PREFIX, Metrics


@dataclass
class TrainerState:
    """Where training stands. Callbacks read it, and checkpoints hold it."""

    step: int = 0
    """Updates made so far."""
    epoch: int = 0
    """Finished passes over the labelled data."""
    total_steps: int = 0
    """The step at which training ends unless it stops early."""
    seconds: float = 0.0
    raw_sentences_seen: int = 0
    started_epoch: int = -1

    history: list[Metrics] = field(default_factory=list)
    """One record for each validation: the step, mean losses since the one before, and dev scores."""
    losses: dict[str, list[float]] = field(default_factory=dict)
    """The sum and count of each loss since the last validation."""

    best_step: int = 0
    best_score: float = -1.0
    best_metrics: Metrics = field(default_factory=dict)
    validations_without_gain: int = 0

    def add_losses(self, losses: Metrics) -> None:
        for name, loss in losses.items():
            total, count = self.losses.get(name, (0.0, 0))
            self.losses[name] = [total + loss, count + 1]

    def mean_losses(self) -> Metrics:
        return {name: total / count for name, (total, count) in self.losses.items()}

    def add_validation(self, metrics: Metrics, score: float) -> bool:
        """Record dev scores, and say whether they are the best so far. A tie goes to the later weights."""
        record: Metrics = {"step": self.step, "epoch": self.epoch, "seconds": self.seconds}
        record |= {LOSS_PREFIX + name: loss for name, loss in self.mean_losses().items()}
        record |= {f"validation_{name}": value for name, value in metrics.items()}
        self.history.append(record)
        self.losses = {}

        has_found_nothing_yet = self.best_score == 0  # such a model is still starting, and must not stop early
        if score > self.best_score or has_found_nothing_yet:
            self.validations_without_gain = 0
        else:
            self.validations_without_gain += 1

        if score < self.best_score:
            return False
        self.best_step = self.step
        self.best_score = score
        self.best_metrics = metrics
        return True


class Callback(Registrable):
    """A callback is told of a run's progress, to log or track it.

    A constructor may name `folder`, the run's. After a recovery, `on_start` sees the restored state.
    """

    supplied = ("folder",)

    def on_start(self, state: TrainerState, config: Config) -> None:
        """Do something before the first step."""

    def on_step(self, state: TrainerState) -> None:
        """Do something after each update of the weights."""

    def on_validation(self, state: TrainerState) -> None:
        """Do something after each validation, whose record is `state.history[-1]`."""

    def on_end(self, state: TrainerState, metrics: Metrics | None) -> None:
        """Do something when the run ends. `metrics` is None if the run was cut short."""
