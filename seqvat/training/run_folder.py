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

from seqvat.common.atomic import locked, write_json
from seqvat.common.config import Config, differences
from seqvat.common.digests import named_paths
from seqvat.common.errors import SeqvatError, flag_or_argument
from seqvat.common.model_paths import ARCHIVE_NAME, HELD_OUT_NAME, HISTORY_NAME, MARKER, METRICS_NAME, is_finished
from seqvat.common.schema import check, dump
from seqvat.common.upgrade import FORMAT, MAY_CHANGE, as_it_began, format_of_run, refuse_if_newer, upgrade
from seqvat.common.version import VERSION
from seqvat.training.experiment import Experiment
from seqvat.training.step import Diverged

logger = logging.getLogger(__name__)

_CHECKPOINTS = ("checkpoints/step_*.pt", "checkpoints/step_*.damaged", "checkpoints/.step_*.partial")
_OUTPUTS = (
    *("config.json", "run.json", METRICS_NAME, HISTORY_NAME, HELD_OUT_NAME, "learning_curve.png", "train.log"),
    *(ARCHIVE_NAME, "mlflow_run_id", "tensorboard/events.out.tfevents.*", *_CHECKPOINTS),
)


def config_to_go_on_with(folder: Path, given: Config) -> Config:
    """Return the given config, or for a run of an older format the one that it began with."""
    stored = _stored_run(folder)
    if stored and stored.format < FORMAT:
        return as_it_began(stored.config, given)
    return given


def refuse_if_taken(folder: Path, *, recover: bool, force: bool) -> None:
    """Raise an error unless a run with these flags may write in the folder."""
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
    working = working_folder(folder, recover=recover, force=force)
    if recover and is_finished(working) and not any(working.glob("checkpoints/*.pt")):
        raise SeqvatError(f"{folder} holds a finished run with no checkpoint to go on from. {to_force} replaces it.")


def working_folder(folder: Path, *, recover: bool, force: bool) -> Path:
    """Return where a run writes. One that replaces another writes apart from it, so that a failure loses nothing."""
    replacement = folder / MARKER / "new"
    if force and (folder / "run.json").exists():
        return replacement
    if recover and _has_checkpoint(replacement):
        return replacement
    return folder


@contextmanager
def claim(
    folder: Path, working: Path, config: Config, data: dict[str, Any], *, recover: bool, force: bool
) -> Iterator[None]:
    """Hold `folder` for one run, which writes in `working`. If that is another place, a finished run moves in."""
    (folder / MARKER).mkdir(parents=True, exist_ok=True)
    with locked(folder / MARKER / "lock", f"another run is using {folder}"):
        refuse_if_taken(folder, recover=recover, force=force)
        if working != folder:
            if force:
                shutil.rmtree(working, ignore_errors=True)
            logger.info("The earlier run stays until this one has finished. Until then, this one is in %s.", working)
        _write_start(working, config, data, recover=recover)
        try:
            with _log_file(working / "train.log"):
                yield
        except Diverged:
            if working != folder:
                shutil.rmtree(working)  # it cannot go on, and `-r` would prefer it to the earlier run
            raise
        if working != folder:
            _remove_run(folder)
            _move_files(working, folder)


def _write_start(folder: Path, config: Config, data: dict[str, Any], *, recover: bool) -> None:
    """Record what the run starts with. A run that goes on must have the same config and data as before."""
    version = FORMAT
    stored = _stored_run(folder) if recover else None
    if stored:
        _refuse_if_changed(folder, stored, config, data)
        version = stored.format  # a run keeps the format that it began in
    (folder / METRICS_NAME).unlink(missing_ok=True)
    write_json(folder / "config.json", config)
    write_json(folder / "run.json", {"format_version": version, "versions": _versions(), "data": data})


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
    # Other keys change how the data is read, so its fingerprint says nothing. The language follows from the data.
    if all(key.endswith("language") for key in changed):
        for key in data | stored.data:
            if not _is_same_data(stored.data.get(key), data.get(key, {})):
                changed.append(f"the data in {paths.get(key, 'the held-out share')} ({key})")
    if changed:
        raise SeqvatError(
            f"cannot go on in {folder}: this has changed: {', '.join(changed)}. "
            f"The run began with {folder / 'config.json'}. "
            f"Undo the change, or start again with {flag_or_argument('-f', 'force=True')}."
        )


def _is_same_data(old: dict[str, Any] | None, new: dict[str, Any]) -> bool:
    """Return whether the data agrees in all that the old run recorded. Format 1 recorded less."""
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


def remove_checkpoints(folder: Path) -> None:
    """Remove the checkpoints of a run and of its teachers."""
    for path in _matching(folder, _CHECKPOINTS):
        path.unlink()
    _remove_if_empty(folder / "checkpoints")
    for teacher in _teachers(folder):
        remove_checkpoints(teacher)


def _has_checkpoint(folder: Path) -> bool:
    return any(folder.glob("checkpoints/*.pt")) or any(map(_has_checkpoint, _teachers(folder)))


def _remove_run(folder: Path) -> None:
    """Remove what a run wrote, file by file, so that whatever else a user keeps in its folders stays."""
    for path in _matching(folder, _OUTPUTS):
        path.unlink()
    for teacher in _teachers(folder):
        _remove_run(teacher)
        if list(teacher.iterdir()) == [teacher / MARKER]:
            shutil.rmtree(teacher)
    for name in ("checkpoints", "tensorboard", "teacher"):
        _remove_if_empty(folder / name)


def _move_files(source: Path, target: Path) -> None:
    for path in sorted(source.rglob("*")):
        moved = target / path.relative_to(source)
        if path.is_dir():
            moved.mkdir(exist_ok=True)
        else:
            path.replace(moved)
    shutil.rmtree(source)


def _teachers(folder: Path) -> list[Path]:
    return [marker.parent for marker in folder.glob(f"teacher/*/{MARKER}")]


def _matching(folder: Path, patterns: Sequence[str]) -> list[Path]:
    return [path for pattern in patterns for path in folder.glob(pattern)]


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()
