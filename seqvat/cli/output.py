"""Results go to stdout or a file; progress and warnings go to stderr."""

import errno
import json
import os
import stat
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from itertools import chain, count
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import click

from seqvat.common.atomic import claimed, replacing, writing_to
from seqvat.common.errors import DataError, SeqvatError
from seqvat.common.logs import is_writer
from seqvat.common.overwriting import input_that_is, refuse_to_overwrite

if TYPE_CHECKING:
    from seqvat.evaluation.scoring import Evaluation

Write = Callable[[str | bytes], object]
_WriteBytes = Callable[[bytes], object]


@contextmanager
def output(path: Path | None, *, inputs: Sequence[str | Path] = (), keep_unfinished: bool = False) -> Iterator[Write]:
    """A function that writes bytes, or text as UTF-8, to `path` or to stdout. Open it before the work begins.

    A file appears only when it is whole, and never in the place of one of `inputs`, a model or another job's file.
    With `keep_unfinished`, what was written before a DataError is kept beside it.
    """
    if path is None or _is_stdout(path):
        opened = _stdout(inputs)
    else:
        refuse_to_overwrite(path, inputs)
        opened = _appending(path) if is_stream(path) else _whole_file(path, keep_unfinished)
    if not is_writer():
        yield len
        return
    with opened as write_bytes:
        # A lone surrogate becomes its JSON escape.
        yield lambda text: write_bytes(text.encode(errors="backslashreplace") if isinstance(text, str) else text)


def is_stream(path: Path) -> bool:
    """Whether `output(path)` adds to a stream, such as a pipe or /dev/stderr, and replaces no file."""
    is_descriptor = str(path).startswith(("/dev/stderr", "/dev/fd/", "/proc/"))
    return _is_stdout(path) or (path.exists() and (is_descriptor or not path.is_file()))


def _is_stdout(path: Path) -> bool:
    """`-`, or a name such as /dev/stdout, which the shell may have pointed at a file."""
    with suppress(OSError):
        return str(path) == "-" or os.path.samestat(path.stat(), os.fstat(1))
    return False


@contextmanager
def _stdout(inputs: Sequence[str | Path]) -> Iterator[_WriteBytes]:
    if sys.stdout is None:
        raise SeqvatError("standard output is closed")
    status = os.fstat(1)
    if stat.S_ISREG(status.st_mode) and status.st_size and (name := input_that_is(status, inputs)):
        raise SeqvatError(f"standard output goes to an input of this command ({name}). Write to another file.")

    def write(content: bytes) -> None:
        try:
            _flushed(sys.stdout.buffer, content)
        except OSError as error:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python tries again as it exits
            if error.errno == errno.EINVAL:  # a closed pipe, on Windows
                raise BrokenPipeError from None
            error.filename = "standard output"
            raise

    yield write


@contextmanager
def _appending(path: Path) -> Iterator[_WriteBytes]:
    with writing_to(path), path.open("ab") as stream:
        yield partial(_flushed, stream)


@contextmanager
def _whole_file(path: Path, keep_unfinished: bool) -> Iterator[_WriteBytes]:
    with claimed(path), replacing(path) as stream:

        def write(content: bytes) -> None:
            with writing_to(path):  # here, or an output that is opened later would take the blame
                _flushed(stream, content)

        try:
            yield write
        except DataError as error:
            if not keep_unfinished or not stream.tell():
                raise
            stream.close()
            kept = Path(stream.name).rename(_unfinished_name(path))
            raise DataError("", f"{error}\nWhat was finished before it is in {kept}.") from error


def _flushed(stream: BinaryIO, content: bytes) -> None:
    stream.write(content)
    stream.flush()


def _unfinished_name(path: Path) -> Path:
    """entities.unfinished.csv, or the first free name like it."""
    target = path.resolve() if path.is_symlink() else path
    marks = chain(["unfinished"], (f"unfinished-{number}" for number in count(2)))
    names = (target.with_name(f"{target.stem}.{mark}{target.suffix}") for mark in marks)
    return next(name for name in names if not os.path.lexists(name))


def print_json(content: Any) -> None:
    with output(None) as write:
        write(json.dumps(content, indent=2, ensure_ascii=False) + "\n")


def print_scores(content: Mapping[str, object], evaluations: Mapping[str, "Evaluation"]) -> None:
    """Print a table of the named evaluations to a terminal, and `content` as JSON to anything else."""
    if not evaluations or not (sys.stdout and sys.stdout.isatty()):
        print_json(content)
        return
    from seqvat.reports.terminal import score_table

    click.echo(score_table(evaluations))
