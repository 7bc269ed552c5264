"""Where a folder keeps its model. Apart from `archive`, so that knowing this does not import torch."""

from pathlib import Path

ARCHIVE_NAME = "model.tar.gz"


def archive_path(model: str | Path) -> Path:
    """`model` is an archive, or the folder of the run that wrote it."""
    return Path(model, ARCHIVE_NAME) if Path(model).is_dir() else Path(model)
