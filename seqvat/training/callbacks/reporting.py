"""The callbacks of every run."""

import json
import logging
import math
import sys
from collections.abc import Callable
from pathlib import Path

from tqdm import tqdm

from seqvat.common.atomic import replacing
from seqvat.common.config import Config
from seqvat.common.logs import stderr_is_watched
from seqvat.common.model_paths import HISTORY_NAME
from seqvat.evaluation.metrics import Metrics, losses_in
from seqvat.evaluation.scoring import Evaluation
from seqvat.reports.terminal import headline
from seqvat.training.callbacks.base import Callback, TrainerState

logger = logging.getLogger(__name__)


class Progress(Callback):
    """Shows a bar in a terminal or a notebook, and logs a line for each validation.

    Both have the losses, the dev score and the time left. `latest_dev` returns the newest evaluation on dev, if any.
    """

    def __init__(
        self, *, max_minutes: float | None, latest_dev: Callable[[], Evaluation | None] = lambda: None
    ) -> None:
        self.max_minutes = max_minutes
        self.latest_dev = latest_dev
        self._dev_in_bar = ""

    def on_start(self, state: TrainerState, config: Config) -> None:
        hidden = not stderr_is_watched()
        self._bar = tqdm(
            total=state.total_steps, initial=state.step, unit="step", file=sys.stderr, disable=hidden, leave=False
        )

    def on_step(self, state: TrainerState) -> None:
        if not self._bar.disable:
            self._bar.set_postfix_str(_show_losses(state.mean_losses()) + self._dev_in_bar, refresh=False)
            self._bar.update()

    def on_validation(self, state: TrainerState) -> None:
        dev_in_log = ""
        dev = self.latest_dev()
        if dev is not None:
            dev_in_log = f", dev {headline(dev)}, best {state.best_score:.4f}"
            self._dev_in_bar = f", dev {headline(dev, intervals=False)} (best {state.best_score:.4f})"
        logger.info(
            "step %d/%d, epoch %d: %s%s, up to %s left",
            state.step,
            state.total_steps,
            state.epoch,
            _show_losses(losses_in(state.history[-1])),
            dev_in_log,
            tqdm.format_interval(self._seconds_left(state)),
        )

    def on_end(self, state: TrainerState, metrics: Metrics | None) -> None:
        self._bar.close()

    def _seconds_left(self, state: TrainerState) -> float:
        """Estimate the time left from the pace since the last validation, since the first epoch fills caches."""
        before = state.history[-2] if len(state.history) > 1 else {"step": 0, "seconds": 0}
        seconds_a_step = (state.seconds - before["seconds"]) / (state.step - before["step"])
        until_last_step = seconds_a_step * (state.total_steps - state.step)
        until_time_limit = 60 * (self.max_minutes or math.inf) - state.seconds
        return max(0, min(until_last_step, until_time_limit))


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


def _show_losses(losses: Metrics) -> str:
    return ", ".join(f"{name} {loss:.3g}" for name, loss in losses.items())
