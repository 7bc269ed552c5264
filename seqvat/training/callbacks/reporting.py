"""The callbacks of every run."""

import json
import logging
import math
import sys
from pathlib import Path

from tqdm import tqdm

from seqvat.common.atomic import replacing
from seqvat.common.config import Config
from seqvat.common.logs import stderr_is_watched
from seqvat.common.model_paths import HISTORY_NAME
from seqvat.evaluation.metrics import Metrics, headline
from seqvat.training.callbacks.base import Callback, TrainerState

logger = logging.getLogger(__name__)


class Progress(Callback):
    """A bar with losses, dev score and time left on a terminal or in a notebook, and a log line for each validation."""

    def __init__(self, *, max_minutes: float | None) -> None:
        self.max_minutes = max_minutes

    def on_start(self, state: TrainerState, config: Config) -> None:
        hidden = not stderr_is_watched()
        self._bar = tqdm(
            total=state.total_steps, initial=state.step, unit="step", file=sys.stderr, disable=hidden, leave=False
        )
        self._dev = ""

    def on_step(self, state: TrainerState) -> None:
        if not self._bar.disable:
            self._bar.set_postfix_str(_show(state.mean_losses()) + self._dev, refresh=False)
            self._bar.update()

    def on_validation(self, state: TrainerState) -> None:
        record = state.history[-1]
        if state.best_metrics:
            self._dev = f", dev {headline(record, 'validation')} (best {state.best_score:.4f})"
        losses = {
            key.removeprefix("training_loss_"): value
            for key, value in record.items()
            if key.startswith("training_loss_")
        }
        logger.info(
            "step %d/%d, epoch %d: %s%s, up to %s left",
            state.step,
            state.total_steps,
            state.epoch,
            _show(losses),
            self._dev,
            tqdm.format_interval(self._seconds_left(state)),
        )

    def on_end(self, state: TrainerState, metrics: Metrics | None) -> None:
        self._bar.close()

    def _seconds_left(self, state: TrainerState) -> float:
        """At the pace since the validation before, because an epoch that fills a cache is far slower than the rest."""
        before = state.history[-2] if len(state.history) > 1 else {"step": 0, "seconds": 0}
        pace = (state.seconds - before["seconds"]) / (state.step - before["step"])
        allowed = 60 * (self.max_minutes or math.inf) - state.seconds
        return max(0, min(pace * (state.total_steps - state.step), allowed))


class MetricsLog(Callback):
    """Keeps `metrics.jsonl`, and draws it as `learning_curve.png`."""

    def __init__(self, *, folder: Path) -> None:
        self.folder = folder

    def on_validation(self, state: TrainerState) -> None:
        # Written whole, so that a recovered run holds no line twice.
        with replacing(self.folder / HISTORY_NAME) as stream:
            stream.writelines(json.dumps(record).encode() + b"\n" for record in state.history)

    def on_end(self, state: TrainerState, metrics: Metrics | None) -> None:
        if metrics is not None:
            from seqvat.reports.charts import learning_curve

            learning_curve(state.history).savefig(self.folder / "learning_curve.png", dpi=100)


def _show(losses: Metrics) -> str:
    return ", ".join(f"{name} {loss:.3g}" for name, loss in losses.items())
