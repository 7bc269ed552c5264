"""Writing a job's results to a file, which appears only when it is whole, or to standard output."""

import bz2
import errno
import gzip
import lzma
import os
import shutil
import stat
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from itertools import count
from pathlib import Path
from typing import BinaryIO

from seqvat.common.atomic import claimed, partial_of, replacing, writing_to
from seqvat.common.errors import DataError, SeqvatError
from seqvat.common.overwriting import input_that_is, refuse_to_overwrite
from seqvat.common.torchrun import is_writer

Write = Callable[[str | bytes], object]
_WriteBytes = Callable[[bytes], object]

# Each of these formats allows a file of several compressed pieces, one after another.
_COMPRESSORS: dict[str, Callable[[bytes], bytes]] = {".gz": gzip.compress, ".bz2": bz2.compress, ".xz": lzma.compress}
_SUFFIXES_OF_FORMATS = ".csv .tsv .xlsx .xls .ods .parquet .html .htm .conll .spacy .docx .pdf .zip .zst".split()


@contextmanager
def output(path: Path | None, *, inputs: Sequence[str | Path] = (), keep_unfinished: bool = False) -> Iterator[Write]:
    """Give a function that writes bytes, or text as UTF-8, to `path` or to stdout. Open it before the work begins.

    A file appears only when it is whole, and never in the place of one of `inputs`, a model or another job's file.
    It is compressed if its name says so. With `keep_unfinished`, what was written before a DataError is kept beside it.
    """
    refuse_to_write_over(inputs, path)
    if not is_writer():
        yield lambda content: None
        return
    if path is None or _is_stdout(path):
        opened = _stdout()
    elif is_stream(path):
        opened = _appending(path)
    else:
        opened = _whole_file(path, keep_unfinished)
    compress = _COMPRESSORS.get(path.suffix.lower()) if path else None

    def write(content: str | bytes) -> None:
        if isinstance(content, str):
            content = content.encode(errors="backslashreplace")  # a lone surrogate becomes its JSON escape
        write_bytes(compress(content) if compress else content)

    with opened as write_bytes:
        yield write


def refuse_to_write_over(inputs: Sequence[str | Path], path: Path | None) -> None:
    """Raise an error if `output(path)` would write to one of `inputs`, or to another file that must stay."""
    if path is not None and not _is_stdout(path):
        refuse_to_overwrite(path, inputs)
        return
    if sys.stdout is None:
        raise SeqvatError("standard output is closed")
    status = os.fstat(1)
    if stat.S_ISREG(status.st_mode) and status.st_size:  # the shell appends to a file
        name = input_that_is(status, inputs)
        if name:
            raise SeqvatError(f"standard output goes to an input of this command ({name}). Write to another file.")


def format_suffix(path: Path | None) -> str:
    """Return the suffix by which `path` promises a format other than JSON or plain text, or else an empty string."""
    if path is None:
        return ""
    if path.suffix.lower() in _COMPRESSORS:
        path = path.with_suffix("")
    suffix = path.suffix.lower()
    return suffix if suffix in _SUFFIXES_OF_FORMATS else ""


def refuse_misleading_name(path: Path | None, content: str) -> None:
    """Raise an error if the name of `path` promises another format than `content`, such as "JSON Lines"."""
    suffix = format_suffix(path)
    if suffix:
        raise SeqvatError(f"{path} would hold {content}, which a {suffix} file does not. Give it another name.")


def is_stream(path: Path) -> bool:
    """Return whether `output(path)` adds to a stream, such as a pipe or /dev/stderr, and replaces no file."""
    is_descriptor = str(path).startswith(("/dev/stderr", "/dev/fd/", "/proc/"))
    return _is_stdout(path) or (path.exists() and (is_descriptor or not path.is_file()))


def _is_stdout(path: Path) -> bool:
    """Return whether `path` is `-`, or a name such as /dev/stdout, which the shell may have pointed at a file."""
    with suppress(OSError):
        return str(path) == "-" or os.path.samestat(path.stat(), os.fstat(1))
    return False


@contextmanager
def _stdout() -> Iterator[_WriteBytes]:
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
            kept = shutil.copy(partial_of(path), _unfinished_name(path))
            raise DataError("", f"{error}\nWhat was finished before it is in {kept}.") from error


def _flushed(stream: BinaryIO, content: bytes) -> None:
    stream.write(content)
    stream.flush()


def _unfinished_name(path: Path) -> Path:
    """Return a free name such as entities.unfinished.csv, or entities.unfinished-2.csv."""
    target = path.resolve() if path.is_symlink() else path
    name = target.with_name(f"{target.stem}.unfinished{target.suffix}")
    numbers = count(2)
    while os.path.lexists(name):
        name = target.with_name(f"{target.stem}.unfinished-{next(numbers)}{target.suffix}")
    return name
