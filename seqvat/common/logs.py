"""Progress and warnings, for the person at a terminal or a notebook."""

import logging
import os
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext


class _StderrHandler(logging.Handler):
    """Says each thing once, above any progress bar."""

    def __init__(self) -> None:
        super().__init__()
        self._said: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        from tqdm import tqdm

        message = ("Warning: " if record.levelno >= logging.WARNING else "") + record.getMessage()
        if message not in self._said and is_writer():
            self._said.add(message)
            tqdm.write(message, file=sys.stderr)


def is_writer() -> bool:
    """Under torchrun, only the first process speaks."""
    return os.environ.get("RANK", "0") == "0" or "WORLD_SIZE" not in os.environ


def stderr_is_watched() -> bool:
    """Whether it can show a progress bar. A notebook's can, though it is no terminal."""
    is_notebook = type(sys.stderr).__module__.startswith("ipykernel.")
    return is_notebook or bool(sys.stderr and sys.stderr.isatty())


@contextmanager
def log_to_stderr() -> Iterator[None]:
    logger, handler = logging.getLogger("seqvat"), _StderrHandler()
    level = logger.level
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
        yield
    finally:
        logger.setLevel(level)
        logger.removeHandler(handler)


def logging_unless_set_up() -> AbstractContextManager[None]:
    """For calls from Python. A program that has set up logging gets the lines there."""
    return nullcontext() if logging.getLogger("seqvat").hasHandlers() else log_to_stderr()


@contextmanager
def silenced() -> Iterator[None]:
    logger = logging.getLogger("seqvat")
    handlers, propagates = logger.handlers, logger.propagate
    logger.handlers, logger.propagate = [logging.NullHandler()], False
    try:
        yield
    finally:
        logger.handlers, logger.propagate = handlers, propagates
