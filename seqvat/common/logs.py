"""Progress and warnings, for the person at a terminal or a notebook."""

import logging
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

from seqvat.common.torchrun import is_writer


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


def stderr_is_watched() -> bool:
    """Return whether stderr can show a progress bar. A notebook's can, though it is no terminal."""
    is_notebook = type(sys.stderr).__module__.startswith("ipykernel.")
    return is_notebook or bool(sys.stderr and sys.stderr.isatty())


@contextmanager
def log_to_stderr() -> Iterator[None]:
    """Show seqvat's progress and warnings on stderr inside this block."""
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
    """Log to stderr, unless the calling program has set up logging of its own."""
    return nullcontext() if logging.getLogger("seqvat").hasHandlers() else log_to_stderr()


@contextmanager
def silenced() -> Iterator[None]:
    """Drop all that seqvat logs inside this block."""
    logger = logging.getLogger("seqvat")
    handlers, propagates = logger.handlers, logger.propagate
    logger.handlers, logger.propagate = [logging.NullHandler()], False
    try:
        yield
    finally:
        logger.handlers, logger.propagate = handlers, propagates
