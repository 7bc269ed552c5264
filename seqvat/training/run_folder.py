"""A run's folder: who may write there, and what `-f` and `-r` may do to it."""

import json
import logging
import platform
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock, Timeout

from seqvat.common.atomic import write_json
from seqvat.common.config import Config, differences
from seqvat.common.digests import named_paths
from seqvat.common.errors import SeqvatError, flag_or_argument
from seqvat.common.model_paths import ARCHIVE_NAME, HELD_OUT_NAME, HISTORY_NAME, METRICS_NAME, archive_path, is_finished
from seqvat.common.schema import check, dump
from seqvat.common.upgrade import FORMAT, MAY_CHANGE, as_it_began, format_of_run, refuse_if_newer, upgrade
from seqvat.common.version import VERSION
from seqvat.training.experiment import Experiment
from seqvat.training.step import Diverged

logger = logging.getLogger(__name__)

MARKER = ".seqvat"
"""The subfolder that says that seqvat made a folder, and holds its lock."""

_CHECKPOINTS = ("checkpoints/step_*.pt", "checkpoints/step_*.damaged", "checkpoints/.step_*.partial")
_OUTPUTS = (
    *("config.json", "run.json", METRICS_NAME, HISTORY_NAME, HELD_OUT_NAME, "learning_curve.png", "train.log"),
    *(ARCHIVE_NAME, "mlflow_run_id", "tensorboard/events.out.tfevents.*", *_CHECKPOINTS),
)


def config_to_go_on_with(folder: Path, given: Config) -> Config:
    stored = _stored_run(folder)
    return as_it_began(stored.config, given) if stored and stored.format < FORMAT else given


def refuse_if_taken(folder: Path, *, recover: bool, force: bool) -> None:
    to_recover, to_force = flag_or_argument("-r", "recover=True"), flag_or_argument("-f", "force=True")
    if recover and force:
        raise SeqvatError(f"{to_recover} goes on with a run and {to_force} replaces it: choose one")
    if folder.exists() and not folder.is_dir():
        raise SeqvatError(f"{folder} is a file, not a folder")
    if folder.exists() and any(folder.iterdir()) and not (folder / MARKER).exists():
        raise SeqvatError(f"{folder} holds files that seqvat did not write. Choose an empty or new folder.")
    if (folder / "run.json").exists() and not (recover or force):
        raise SeqvatError(
            f"{folder} holds an earlier run. Add {to_recover} to go on with it, or {to_force} to replace it."
        )
    if recover and is_finished(folder) and not any(folder.glob("checkpoints/*.pt")):
        raise SeqvatError(f"{folder} holds a finished run with no checkpoint to go on from. {to_force} replaces it.")


@contextmanager
def claim(folder: Path, config: Config, data: dict[str, Any], *, recover: bool, force: bool) -> Iterator[None]:
    """Hold the folder for one run. What `-f` replaces is put back if the new run fails and cannot go on."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / MARKER).mkdir(exist_ok=True)
    lock = FileLock(folder / MARKER / "lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise SeqvatError(f"another run is using {folder}") from None
    try:
        refuse_if_taken(folder, recover=recover, force=force)
        if stored := _stored_run(folder) if recover else None:
            _refuse_if_changed(folder, stored, config, data)
        stamp = {"format_version": stored.format if stored else FORMAT}  # a run keeps the format that it began in
        inputs = [archive_path(path) for _, path in named_paths(config)]
        with keeping_the_replaced_run(folder, inputs, force=force), _log_file(folder / "train.log"):
            (folder / METRICS_NAME).unlink(missing_ok=True)
            write_json(folder / "config.json", config)
            write_json(folder / "run.json", stamp | {"versions": _versions(), "data": data})
            yield
    finally:
        lock.release()


def branch(source: Path, target: Path) -> None:
    """Make a new folder in which `-r` goes on from the checkpoints of `source`, with no check of config or data."""
    partial = target.with_name(f".{target.name}.partial")
    shutil.rmtree(partial, ignore_errors=True)
    (partial / MARKER).mkdir(parents=True)
    for name in ("checkpoints", "teacher"):
        if (source / name).exists():
            shutil.copytree(source / name, partial / name)
    shutil.copy(source / HISTORY_NAME, partial)
    partial.rename(target)


class _StoredRun(NamedTuple):
    format: int
    config: Config
    data: dict[str, Any]


def _stored_run(folder: Path) -> _StoredRun | None:
    if not (folder / "run.json").exists():
        return None
    try:
        config, run = (json.loads((folder / name).read_bytes()) for name in ("config.json", "run.json"))
    except (OSError, ValueError) as error:
        raise SeqvatError(f"cannot go on in {folder}: its config.json or run.json is damaged ({error})") from None
    refuse_if_newer(run["format_version"], folder)
    version = format_of_run(run["format_version"], config)
    config = upgrade(config, version)
    # Checked again, so that keys added since get their defaults. Its callbacks may be plugins that are gone.
    filled = dump(check(config | {"trainer": config["trainer"] | {"callbacks": {}}}, Experiment))
    return _StoredRun(version, filled, run["data"])


def _refuse_if_changed(folder: Path, stored: _StoredRun, config: Config, data: dict[str, Any]) -> None:
    changed = [key for key in differences(stored.config, config) if not key.startswith(MAY_CHANGE)]
    paths = dict(named_paths(config))
    changed = changed or [
        f"the data in {paths.get(key, 'the held-out share')} ({key})"
        for key in data | stored.data
        if not _is_same_data(stored.data.get(key), data.get(key, {}))
    ]
    if changed:
        raise SeqvatError(
            f"cannot go on in {folder}: this has changed: {', '.join(changed)}. "
            f"The run began with {folder / 'config.json'}. "
            f"Undo the change, or start again with {flag_or_argument('-f', 'force=True')}."
        )


def _is_same_data(old: dict[str, Any] | None, new: dict[str, Any]) -> bool:
    """By all that the old run recorded: format 1 knew of no context."""
    return old is not None and old.items() <= new.items()


@contextmanager
def _log_file(path: Path) -> Iterator[None]:
    root = logging.getLogger("seqvat")
    handler, level = logging.FileHandler(path, encoding="utf-8", errors="replace"), root.level
    handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
    root.addHandler(handler)
    root.setLevel(min(root.getEffectiveLevel(), logging.INFO))
    try:
        yield
    finally:
        root.setLevel(level)
        root.removeHandler(handler)
        handler.close()


def _versions() -> dict[str, str]:
    versions = {"seqvat": VERSION, "python": platform.python_version()}
    for package in ("torch", "numpy", "numba", "spacy", "transformers"):
        with suppress(PackageNotFoundError):
            versions[package] = version(package)
    return versions


@contextmanager
def keeping_the_replaced_run(folder: Path, inputs: Sequence[Path], *, force: bool) -> Iterator[None]:
    """With `force`, set the earlier run aside until the new one finishes, perhaps after several recoveries.

    `inputs` are files that the new run reads. Any that the earlier run wrote, such as its model, stay in place too.
    """
    aside = aside_of(folder)
    if force and aside.exists() and not is_finished(folder):
        _remove_outputs(folder)  # an unfinished replacement: the run worth keeping is already aside
    elif force:
        shutil.rmtree(aside, ignore_errors=True)
        _move_outputs(folder, aside)
    _copy_back(inputs, aside, folder)
    try:
        yield
    except BaseException as error:
        if any(aside.glob("*")):
            if _has_checkpoint(folder) and not isinstance(error, Diverged):
                _copy_back(inputs, aside, folder)
                logger.warning("Until this run finishes, the one that it replaces is kept in %s.", aside)
            else:
                _remove_outputs(folder)
                _move_outputs(aside, folder)
                shutil.rmtree(aside)
        raise
    shutil.rmtree(aside, ignore_errors=True)


def aside_of(folder: Path) -> Path:
    return folder / MARKER / "replaced"


def remove_checkpoints(folder: Path) -> None:
    """Those of the run and of its teachers."""
    for path in _matching(folder, _CHECKPOINTS):
        path.unlink()
    _remove_if_empty(folder / "checkpoints")
    for teacher in _teachers(folder):
        remove_checkpoints(teacher)


def _copy_back(inputs: Sequence[Path], aside: Path, folder: Path) -> None:
    for path in (path.resolve() for path in inputs):
        if path.is_relative_to(folder.resolve()) and (kept := aside / path.relative_to(folder.resolve())).is_file():
            path.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(kept, path)


def _has_checkpoint(folder: Path) -> bool:
    return any(folder.glob("checkpoints/*.pt")) or any(map(_has_checkpoint, _teachers(folder)))


def _move_outputs(source: Path, target: Path) -> None:
    """File by file, so that whatever else a user keeps in the subfolders stays."""
    for path in _matching(source, _OUTPUTS):
        moved = target / path.relative_to(source)
        moved.parent.mkdir(parents=True, exist_ok=True)
        path.replace(moved)
    for teacher in _teachers(source):
        moved = target / teacher.relative_to(source)
        (moved / MARKER).mkdir(parents=True, exist_ok=True)
        _move_outputs(teacher, moved)
        if list(teacher.iterdir()) == [teacher / MARKER]:
            shutil.rmtree(teacher)
    for name in ("checkpoints", "tensorboard", "teacher"):
        _remove_if_empty(source / name)


def _remove_outputs(folder: Path) -> None:
    bin_ = folder / MARKER / "bin"
    _move_outputs(folder, bin_)
    shutil.rmtree(bin_, ignore_errors=True)


def _teachers(folder: Path) -> list[Path]:
    return [marker.parent for marker in folder.glob(f"teacher/*/{MARKER}")]


def _matching(folder: Path, patterns: Sequence[str]) -> list[Path]:
    return [path for pattern in patterns for path in folder.glob(pattern)]


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()
