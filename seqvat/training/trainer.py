"""The one training loop."""

import dataclasses
import random
import time
from collections.abc import Sequence
from functools import partial
from itertools import chain, islice

from torch import Tensor

from seqvat.common.errors import flag_or_argument
from seqvat.data.augmentations import Augmentation, augmented
from seqvat.data.sentence import Sentence
from seqvat.evaluation.comparison import is_surely_better
from seqvat.evaluation.metrics import CHOSEN
from seqvat.evaluation.scoring import Evaluation
from seqvat.inference.consistency import passages
from seqvat.inference.description import Description
from seqvat.inference.predictor import BasePredictor
from seqvat.inference.readings import Reading
from seqvat.models.tagger import Tagger
from seqvat.models.torch_engine import read_in_torch
from seqvat.modules.devices import seeded
from seqvat.training.callbacks import Callback
from seqvat.training.callbacks.base import TrainerState
from seqvat.training.checkpoints import Checkpoint, Checkpoints, Interrupted, deferred_interrupts
from seqvat.training.distributed import World
from seqvat.training.objective import Objective
from seqvat.training.optimizers import MovingAverage
from seqvat.training.settings import TrainerSettings
from seqvat.training.step import Players
from seqvat.training.streams import Stream


class Trainer:
    """Each step's randomness comes from the seed and the step's number, so a recovered run repeats it."""

    def __init__(
        self,
        settings: TrainerSettings,
        objective: Objective,
        average: MovingAverage | None,
        *,
        labelled: Stream | None,
        raw: Stream | None,
        weak: Stream | None = None,
        dev: Sequence[Sentence],
        checkpoints: Checkpoints,
        world: World,
        seed: int,
        description: Description,
        augmentations: Sequence[Augmentation] = (),
        pace: float = 1.0,
    ) -> None:
        self.settings = settings
        self.objective = objective
        self.average = average
        self.labelled = labelled
        self.raw = raw
        self.weak = weak
        self.dev = dev
        self.checkpoints = checkpoints
        self.world = world
        self.seed = seed
        self.predictor = BasePredictor(description, self.read_in_all_processes)
        self.augmentations = augmentations
        self.pace = pace
        """A factor on every learning rate."""
        self.players = Players(objective, settings, world)
        limits = settings if labelled else dataclasses.replace(settings, min_epochs=1)  # more would teach weak errors
        self.state = TrainerState(total_steps=limits.total_steps(len(self._epoch_stream)))
        self.latest_dev: Evaluation | None = None
        self._best_weights: dict[str, Tensor] = {}
        self._gold_only_share = objective.weak_labels.share_for_gold_alone(objective.credit) if weak else 0.0

    @property
    def tagger(self) -> Tagger:
        """The one that is validated and archived."""
        return self.average.tagger if self.average else self.objective.tagger

    def train(self, callbacks: Sequence[Callback] = ()) -> None:
        """Train to the first limit, and leave the best weights in `tagger`."""
        state = self.state
        self.objective.train()
        started, saved_at = time.monotonic() - state.seconds, state.seconds
        with deferred_interrupts() as interrupt:
            while not self._is_finished():
                epoch = state.epoch
                self._step()
                # All processes go by the writer's clock, and stop if any is told to.
                clocks, interrupts = zip(
                    *self.world.gather((time.monotonic() - started, interrupt.is_set())), strict=True
                )
                state.seconds = clocks[0]
                for callback in callbacks:
                    callback.on_step(state)
                if self._validation_is_due(epoch):
                    self._validate(callbacks)
                if any(interrupts) or self._is_finished() or self._checkpoint_is_due(saved_at):
                    self.world.from_writer(lambda: self.checkpoints.save(state.step, self._checkpoint()))
                    saved_at = state.seconds
                if any(interrupts):
                    repeat = flag_or_argument("the command with -r", "the call with recover=True")
                    raise Interrupted(f"stopped and saved at step {state.step}. To go on, repeat {repeat}.")
        # This comes after the last checkpoint, so that a run with a raised limit goes on as if it had not stopped.
        if state.losses:
            self._validate(callbacks)
        if self.average and state.best_step < state.step and not self.settings.validation_metric:
            self._prefer_the_last_average()
        self.tagger.load_state_dict(self._best_weights)

    def evaluate(self, records: Sequence[Sentence]) -> Evaluation:
        """Score the model on labelled records, as `seqvat evaluate` does."""
        return Evaluation.of(self.predictor, records)

    def restore(self, checkpoint: Checkpoint) -> None:
        self.state = TrainerState(**checkpoint["state"] | {"total_steps": self.state.total_steps})
        self.objective.load_state_dict(checkpoint["weights"])
        self.players.load_state_dict(checkpoint["optimizers"])
        self._best_weights = checkpoint["best_weights"]
        if self.average:
            self.average.tagger.load_state_dict(checkpoint["average"])
        for stream, position in zip(self._streams, checkpoint["positions"], strict=True):
            stream.seek(*position)

    def _checkpoint(self) -> Checkpoint:
        return {
            "state": dataclasses.asdict(self.state),
            "weights": self.objective.state_dict(),
            "optimizers": self.players.state_dict(),
            "best_weights": self._best_weights,
            "average": self.average.tagger.state_dict() if self.average else None,
            "positions": [(stream.round, stream.index) for stream in self._streams],
        }

    def _step(self) -> None:
        settings, state = self.settings, self.state
        if state.started_epoch < state.epoch:
            state.started_epoch = state.epoch
            for embedder in self.objective.tagger.all_embedders():
                embedder.start_epoch()
        for regularizer in self.objective.regularizers.values():
            regularizer.before_step(state.step)
        is_gold_only = state.step >= (1 - self._gold_only_share) * state.total_steps
        weak = None if self.labelled and is_gold_only else self.weak
        feeds = [
            [next(stream) if stream else [] for stream in (self.labelled, self.raw, weak)]
            for _ in range(settings.num_gradient_accumulation_steps)
        ]
        factor = self.pace
        scheduler = settings.learning_rate_scheduler
        if scheduler:
            factor *= scheduler.factor(step=state.step, epoch=state.epoch, total_steps=state.total_steps)
        augment = partial(
            augmented, augmentations=self.augmentations, chance=random.Random(f"{self.seed}:{state.step}")
        )
        with seeded(random.Random(f"{self.seed}:{state.step}:{self.world.rank}").getrandbits(62), self.world.device):
            state.add_losses(self.players.update(state.step, feeds, factor, augment))
        if self.average:
            self.average.update(state.step)
        state.step += 1
        state.epoch = self._epoch_stream.round
        state.raw_sentences_seen += sum(len(raw) for _, raw, _ in feeds)

    def _validate(self, callbacks: Sequence[Callback]) -> None:
        metrics, score = {}, 0.0  # with no dev set, the last weights win
        if self.dev:
            self.latest_dev = self.evaluate(self.dev)
            metrics = self.latest_dev.metrics()
            score = metrics.get(CHOSEN, self.latest_dev.scores.validation_score)
        if self.state.add_validation(metrics, score):
            self._best_weights = self._weights()
        for callback in callbacks:
            callback.on_validation(self.state)

    def _prefer_the_last_average(self) -> None:
        """Take the last averaged weights, unless the best ones are surely better on dev.

        The best of many dev scores is mostly luck, and an average improves with time. Dev must prove otherwise.
        """
        state, last_weights, last = self.state, self._weights(), self.evaluate(self.dev)
        self.tagger.load_state_dict(self._best_weights)
        if not is_surely_better(self.evaluate(self.dev), last):
            self._best_weights, state.best_step, state.best_metrics = last_weights, state.step, last.metrics()
            state.best_score = last.scores.validation_score

    def _weights(self) -> dict[str, Tensor]:
        return {name: weight.to("cpu", copy=True) for name, weight in self.tagger.state_dict().items()}

    def read_in_all_processes(self, sentences: Sequence[Sentence], top_k: int) -> list[Reading]:
        """Share the tagging of some sentences among the processes.

        Label consistency links the sentences of a passage, so one process gets all of them.
        """

        def read_passages(share: list[list[Sentence]]) -> list[list[Reading]]:
            readings = iter(read_in_torch(self.tagger, list(chain.from_iterable(share)), top_k))
            return [list(islice(readings, len(passage))) for passage in share]

        return list(chain.from_iterable(self.world.map(read_passages, list(passages(sentences)))))

    def _is_finished(self) -> bool:
        settings, state = self.settings, self.state
        progress_and_limits = (
            # Epochs differ in their number of batches, so beside num_epochs, total_steps is only an estimate.
            (state.step, settings.max_steps if settings.num_epochs else state.total_steps),
            (state.epoch, settings.num_epochs),
            (state.seconds / 60, settings.max_minutes),
            (state.validations_without_gain, settings.patience),
        )
        return any(limit is not None and progress >= limit for progress, limit in progress_and_limits)

    def _validation_is_due(self, epoch_before: int) -> bool:
        interval = self.settings.validation_interval
        return self.state.step % interval == 0 if interval else self.state.epoch > epoch_before

    def _checkpoint_is_due(self, saved_at: float) -> bool:
        steps, minutes = self.settings.checkpoint_every_steps, self.settings.checkpoint_every_minutes
        return bool(
            (steps and self.state.step % steps == 0) or (minutes and self.state.seconds - saved_at >= 60 * minutes)
        )

    @property
    def _streams(self) -> list[Stream]:
        return list(filter(None, (self.labelled, self.raw, self.weak)))

    @property
    def _epoch_stream(self) -> Stream:
        stream = self.labelled or self.weak
        assert stream
        return stream
