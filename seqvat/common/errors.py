"""Errors that a user can mend. The command line prints them as one message, without a traceback."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from difflib import get_close_matches

_on_command_line = ContextVar("on_command_line", default=False)


class SeqvatError(Exception):
    """A mistake in a config, a data file, an archive or a run folder."""


class ConfigError(SeqvatError):
    """A mistake in a config. `key` is its dotted path, which grows as the error travels outwards."""

    def __init__(self, problem: str, *, key: str = "") -> None:
        super().__init__(f"{key}: {problem}" if key else problem)
        self.problem = problem
        self.key = key


class DataError(SeqvatError):
    """A mistake in a data file. `where` is the file, or `file:line`."""

    def __init__(self, where: object, problem: str) -> None:
        super().__init__(f"{where}: {problem}" if where else problem)
        self.where = str(where or "")
        self.problem = problem

    def __reduce__(self) -> tuple[type, tuple[str, str]]:
        return DataError, (self.where, self.problem)  # so that it can pass between processes


class MissingPackage(SeqvatError, ImportError):
    """Something was asked for that this install lacks. The message says what to install."""


def did_you_mean(name: str, choices: Iterable[str]) -> str:
    """Return a sentence that suggests the nearest choice, or lists them all."""
    choices = sorted(choices)
    nearest = get_close_matches(name, choices, n=1)
    if nearest:
        return f"Did you mean {nearest[0]!r}?"
    return f"Choose from: {', '.join(choices)}." if choices else "There is nothing to choose here."


def flag_or_argument(flag: str, argument: str) -> str:
    """Return an option as this user would write it: `-r` on the command line, and `recover=True` in Python."""
    return flag if _on_command_line.get() else argument


@contextmanager
def on_command_line() -> Iterator[None]:
    """Make messages name flags, and not Python's arguments, inside this block."""
    token = _on_command_line.set(True)
    try:
        yield
    finally:
        _on_command_line.reset(token)


def first_line(error: Exception) -> str:
    """Return as much of another library's error as a message can quote."""
    return str(error).strip().partition("\n")[0] or type(error).__name__


def shorten(text: str) -> str:
    """Return as much of a user's text as a message can quote."""
    return text if len(text) <= 60 else text[:57] + "..."


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Turn a failed import of an optional dependency into advice on what to install."""
    try:
        yield
    except ModuleNotFoundError as error:
        source = "./packaging/lite" if is_light_install() else "."
        raise MissingPackage(
            f"{error.name} is not installed. Install seqvat with its {extra!r} extra: "
            f"pip install '{source}[{extra}]' in a clone."
        ) from None


@contextmanager
def needs_whole_install() -> Iterator[None]:
    """In the light install, turn a failed import into advice on what to install. Elsewhere it is a fault."""
    try:
        yield
    except ModuleNotFoundError as error:
        if not is_light_install():
            raise
        raise MissingPackage(
            f"this needs {error.name}, which seqvat-lite leaves out. Install the whole of seqvat in its place: "
            "pip uninstall seqvat-lite, then pip install . in a clone."
        ) from None


def is_light_install() -> bool:
    from importlib.metadata import distributions

    return any(distributions(name="seqvat-lite"))
