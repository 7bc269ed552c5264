"""Where a run's folder keeps its model and its scores. Knowing this does not import torch."""

from pathlib import Path

ARCHIVE_NAME = "model.tar.gz"
METRICS_NAME = "metrics.json"
HISTORY_NAME = "metrics.jsonl"
HELD_OUT_NAME = "held_out.jsonl"
DESCRIPTION, NETWORK, TRANSITIONS = "tagger.json", "model.onnx", "transitions.npy"
HEAD_TRANSITIONS = "transitions_of_head_{}.npy"


def is_export(model: str | Path) -> bool:
    return Path(model, DESCRIPTION).is_file()


def archive_path(model: str | Path) -> Path:
    """`model` is an archive, or the folder of the run that wrote it."""
    return Path(model, ARCHIVE_NAME) if Path(model).is_dir() else Path(model)


def is_finished(run: Path) -> bool:
    """A run removes its metrics when it starts, and writes them last."""
    return (run / METRICS_NAME).exists()
