"""Writing files so that a crash, a full disk or another job leaves the previous version whole."""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

from seqvat.common.errors import SeqvatError


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Open a stream whose content becomes `path` only if the block ends well. An earlier file's mode stays."""
    from boltons.fileutils import atomic_save

    target = Path(os.path.realpath(path))  # a link is followed, not replaced
    with writing_to(path):
        target.parent.mkdir(parents=True, exist_ok=True)
        with atomic_save(str(target), part_file=partial_of(target).name, overwrite_part=True) as stream:
            yield stream


def partial_of(path: Path) -> Path:
    """Return where the content of `path` lies until it is whole. The next job replaces what a killed one left there."""
    target = Path(os.path.realpath(path))
    return target.with_name(f".{target.name}.partial")


def write_json(path: Path, content: Any) -> None:
    with replacing(path) as stream:
        stream.write(json.dumps(content, indent=2).encode() + b"\n")


@contextmanager
def replacing_in(folder: Path) -> Iterator[Path]:
    """Give an empty folder whose entries replace their namesakes in `folder`, only if the block ends well.

    It lies inside `folder`, which may be a mount point, so the last step only renames and needs no room.
    """
    was_there = folder.exists()
    draft = partial_of(folder / "draft")
    new, old = draft / "new", draft / "old"
    try:
        with writing_to(folder), claimed(folder / "draft", name=folder):
            shutil.rmtree(draft, ignore_errors=True)
            try:
                new.mkdir(parents=True)
                old.mkdir()
                yield new
                _swap(new, folder, old)
            finally:
                shutil.rmtree(draft, ignore_errors=True)
    finally:
        if not was_there:
            with suppress(OSError):  # it stays unless it is empty
                folder.rmdir()


@contextmanager
def locked(lock_file: Path, refusal: str) -> Iterator[None]:
    """Hold a lock for the block. If another process holds it, raise an error with the message `refusal`."""
    from filelock import FileLock, Timeout

    try:
        lock = FileLock(lock_file).acquire(blocking=False)
    except Timeout:
        raise SeqvatError(refusal) from None
    with lock:
        yield


@contextmanager
def claimed(path: Path, *, name: Path | None = None) -> Iterator[None]:
    """Refuse any other job that wants to write `path`, which messages call `name`. No lock file is left behind."""
    lock_file = partial_of(path).with_suffix(".lock")
    with writing_to(name or path), locked(lock_file, f"another job is writing {name or path}"):
        try:
            yield
        finally:
            with suppress(OSError):
                lock_file.unlink()


@contextmanager
def writing_to(path: str | Path) -> Iterator[None]:
    """Make an OSError of the block name `path`, where it would name no file or a temporary one."""
    try:
        yield
    except OSError as error:
        if error.errno and (error.filename is None or _is_temporary(str(error.filename))):
            error.filename = str(path)
            del error.filename2
        raise


def _is_temporary(path: str) -> bool:
    return any(part.startswith(".") and part.endswith((".partial", ".lock")) for part in Path(path).parts)


def _swap(new: Path, folder: Path, old: Path) -> None:
    """Move each entry of `new` into `folder`, and its namesake there into `old`. An error undoes it all."""
    names = [entry.name for entry in new.iterdir()]
    try:
        for name in names:
            with suppress(OSError):  # there is no earlier file, or this file system has no modes
                shutil.copymode(folder / name, new / name)
            with suppress(FileNotFoundError):
                (folder / name).rename(old / name)
            (new / name).rename(folder / name)
    except BaseException:
        for name in names:
            if not (new / name).exists():
                (folder / name).rename(new / name)
            with suppress(FileNotFoundError):
                (old / name).rename(folder / name)
        raise
