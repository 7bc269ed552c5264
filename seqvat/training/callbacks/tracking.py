"""Callbacks that send a run's metrics to other tools."""

import logging
import os
import re
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from seqvat.common.atomic import replacing
from seqvat.common.config import Config
from seqvat.common.errors import needs_extra
from seqvat.evaluation.metrics import Metrics
from seqvat.training.callbacks.base import Callback, TrainerState

logger = logging.getLogger(__name__)


@Callback.register("tensorboard")
class TensorBoard(Callback):
    """Writes losses and scores into the run's `tensorboard` folder. Needs the `tensorboard` extra."""

    def __init__(self, *, folder: Path) -> None:
        with needs_extra("tensorboard"):
            import tensorboard  # noqa: F401 - fail now, not after the data has loaded
        self.folder = folder / "tensorboard"

    def on_start(self, state: TrainerState, config: Config) -> None:
        from torch.utils.tensorboard import SummaryWriter

        # What a cut run wrote after its last checkpoint is about to be written again.
        self._writer = SummaryWriter(self.folder, purge_step=state.step + 1)

    def on_validation(self, state: TrainerState) -> None:
        self._write(state.history[-1], state.step)

    def on_end(self, state: TrainerState, metrics: Metrics | None) -> None:
        if metrics is not None:
            self._write({name: value for name, value in metrics.items() if name.startswith("test_")}, state.step)
        self._writer.close()

    def _write(self, metrics: Metrics, step: int) -> None:
        for name, value in metrics.items():
            self._writer.add_scalar(name.replace("_", "/", 1), value, step)


@Callback.register("mlflow")
class MlFlow(Callback):
    """Logs the config, losses and scores to MLflow. A recovered run goes on in the same MLflow run.

    Without `tracking_uri`, MLflow's own default applies. If MLflow fails, training goes on without it.
    Needs the `mlflow` extra.
    """

    def __init__(self, *, folder: Path, tracking_uri: str | None = None, experiment: str = "seqvat") -> None:
        os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
        with needs_extra("mlflow"):
            import mlflow  # noqa: F401 - fail now, not after the data has loaded
        self.folder = folder
        self.tracking_uri = tracking_uri
        self.experiment = experiment
        self._has_failed = False

    def on_start(self, state: TrainerState, config: Config) -> None:
        self._try(lambda: self._open_run(config))

    def on_validation(self, state: TrainerState) -> None:
        self._try(lambda: self._write(state.history[-1], state.step))

    def on_end(self, state: TrainerState, metrics: Metrics | None) -> None:
        scores = {name: value for name, value in (metrics or {}).items() if name.startswith(("test_", "best_"))}
        status = "KILLED" if metrics is None else "FINISHED"
        self._try(lambda: self._write(scores, state.step))
        self._try(lambda: self._client.set_terminated(self._run_id, status))

    def _try(self, action: Callable[[], object]) -> None:
        """Call MLflow, unless it has failed before: it retries a dead server for minutes."""
        if self._has_failed:
            return
        try:
            action()
        except Exception as error:  # MLflow, its database and its HTTP client each raise other errors
            self._has_failed = True
            cause = str(error).strip().partition("\n")[0]
            logger.warning("MLflow failed, so training goes on without it; metrics.jsonl has every score: %s", cause)

    def _open_run(self, config: Config) -> None:
        from mlflow import MlflowClient
        from mlflow.entities import Param

        self._client = MlflowClient(self.tracking_uri)
        id_file = self.folder / "mlflow_run_id"
        if not id_file.exists():
            known = self._client.get_experiment_by_name(self.experiment)
            experiment_id = known.experiment_id if known else self._client.create_experiment(self.experiment)
            run_id = self._client.create_run(experiment_id, run_name=self.folder.resolve().name).info.run_id
            params = [Param(_mlflow_name(key), str(value)) for key, value in _flatten(config)]
            self._client.log_batch(run_id, params=params)
            with replacing(id_file) as stream:
                stream.write(run_id.encode())
        self._run_id = id_file.read_text()
        self._client.update_run(self._run_id, status="RUNNING")

    def _write(self, metrics: Metrics, step: int) -> None:
        from mlflow.entities import Metric

        now = round(time.time() * 1000)
        batch = [Metric(_mlflow_name(name), value, now, step) for name, value in metrics.items()]
        self._client.log_batch(self._run_id, batch)


def _flatten(node: Any, key: str = "") -> Iterator[tuple[str, Any]]:
    """Yield each value of a nested config, with its dotted key."""
    if not isinstance(node, dict):
        yield key, node
        return
    for name, value in node.items():
        yield from _flatten(value, f"{key}.{name}".lstrip("."))


def _mlflow_name(name: str) -> str:
    """Replace the characters that MLflow does not allow in a name. A span type may hold any."""
    return re.sub(r"[^\w. -]", "_", name)
