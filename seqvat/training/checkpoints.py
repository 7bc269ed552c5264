"""Checkpoints: atomic, checksummed, loaded without running code, and written before a stop."""

import errno
import logging
import pickle
import signal
import subprocess
import sys
import threading
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import FrameType
from typing import Any

import torch

from seqvat.common.atomic import replacing
from seqvat.common.errors import SeqvatError, flag_or_argument
from seqvat.common.upgrade import FORMAT, refuse_if_newer

logger = logging.getLogger(__name__)

_KEPT = 2
_READ_ERRORS = (zipfile.BadZipFile, zlib.error, pickle.UnpicklingError, RuntimeError, EOFError, ValueError, OSError)

Checkpoint = dict[str, Any]


# On Windows, SIGTERM kills at once. Only Ctrl-Break reaches a handler, and only in a process group of its own.
if sys.platform == "win32":
    STOP_SIGNAL, STOPPABLE = signal.CTRL_BREAK_EVENT, subprocess.CREATE_NEW_PROCESS_GROUP
    _DEFERRED = (signal.SIGINT, signal.SIGTERM, signal.SIGBREAK)
else:
    STOP_SIGNAL, STOPPABLE = signal.SIGTERM, 0
    _DEFERRED = (signal.SIGINT, signal.SIGTERM)


class Checkpoints:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def save(self, step: int, checkpoint: Checkpoint) -> None:
        path = self.folder / f"step_{step:09d}.pt"
        try:
            with replacing(path) as stream:
                torch.save({"format_version": FORMAT, **checkpoint}, stream)
        except (OSError, RuntimeError) as error:  # torch reports a failed write as either
            cause = getattr(error, "strerror", None) or getattr(error.__context__, "strerror", None) or error
            recover = flag_or_argument("-r", "recover=True")
            raise SeqvatError(
                f"cannot write {path}: {str(cause).rstrip('.')}. Earlier checkpoints are whole; go on with {recover}."
            ) from error
        for old in self._oldest_first()[:-_KEPT]:
            old.unlink()

    def load_newest(self) -> Checkpoint | None:
        """Load the newest whole checkpoint. A damaged one is set aside, so that it cannot outlive a good one."""
        for path in reversed(self._oldest_first()):
            try:
                with zipfile.ZipFile(path) as archive:
                    damaged = archive.testzip()
                    if damaged:  # torch.load does not verify checksums
                        raise zipfile.BadZipFile(f"bad checksum in {damaged}")
                checkpoint: Checkpoint = torch.load(path, map_location="cpu", weights_only=True)
            except _READ_ERRORS as error:
                cause = getattr(error, "strerror", None) or str(error).partition("\n")[0]
                if _is_the_machines_fault(error):
                    raise SeqvatError(f"cannot read {path}: {cause}. It is left as it is.") from error
                logger.warning("%s is damaged (%s); falling back to the one before.", path, cause)
                path.replace(path.with_suffix(".damaged"))
                continue
            refuse_if_newer(checkpoint["format_version"], path)
            return checkpoint
        return None

    def _oldest_first(self) -> list[Path]:
        return sorted(self.folder.glob("step_*.pt"))


def _is_the_machines_fault(error: Exception) -> bool:
    """Return whether an error says nothing about the file, as with a failing mount or too little memory."""
    if isinstance(error, OSError):
        return error.errno not in (None, errno.EINVAL)  # a damaged offset makes zipfile seek before the start
    return "allocate memory" in str(error)


class Interrupted(SeqvatError):
    """Training was told to stop, and saved a checkpoint first."""


@contextmanager
def deferred_interrupts() -> Iterator[threading.Event]:
    """Turn Ctrl-C and SIGTERM into an event, so that a step can end. A second Ctrl-C acts at once."""
    requested = threading.Event()

    def defer(number: int, frame: FrameType | None) -> None:
        if requested.is_set() and number == signal.SIGINT:
            raise KeyboardInterrupt
        requested.set()

    numbers = _DEFERRED if threading.current_thread() is threading.main_thread() else ()
    previous = {number: signal.signal(number, defer) for number in numbers}
    try:
        yield requested
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
