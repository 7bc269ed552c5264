"""Finding files, and reading them as lines of text, however they were saved."""

import codecs
import glob
import io
import logging
import os
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import filterfalse
from pathlib import Path
from typing import Any, TextIO, TypeVar

from seqvat.common.errors import ConfigError, DataError, SeqvatError, shorten

logger = logging.getLogger(__name__)

T = TypeVar("T")
Place = TypeVar("Place")

MAX_LINE_LENGTH = 1_000_000
"""Characters in one line of text, or in the text of one record."""
MAX_TEXT_BYTES = 200_000_000
"""In a file that is read whole, as one text."""
STDIN = "-"

_BLOCK_BYTES = 2**16
_JUDGED_BYTES = 2**25  # of a file's start, from which its encoding is detected
# Those that programs save text in. Among all that it knows, chardet takes short Western text for a DOS code page.
_ENCODINGS = """ascii utf-8 utf-8-sig utf-16 utf-16-le utf-16-be utf-32 utf-32-le utf-32-be
    cp1252 iso8859-1 cp1250 iso8859-2 cp1251 koi8-r cp1253 cp1254 cp1255 cp1256 cp1257 cp1258 cp874
    cp932 euc-jp gb18030 big5 cp949""".split()
_TIE = 0.01  # of chardet's confidence
_CONTROL_BYTE = re.compile(rb"[\x00-\x08\x0b\x0e-\x1f]")
_ESCAPED_BYTE = re.compile("[\udc80-\udcff]")
_JOINED_FILE = re.compile("\ufeff(?![ \t])")  # `cat` leaves each file's byte-order mark in place
_NOT_DATA = re.compile(r"\.|_|(readme|license|licence|notice)\b", re.IGNORECASE)
# Narrower than for shards: "license-agreement.txt" and "notice.txt" may well be documents.
_NOT_DOCUMENT = re.compile(r"\..*|~\$.*|__MACOSX|Thumbs\.db|desktop\.ini|((?i:readme)|LICEN[SC]E|NOTICE)(\.\w+)?")
_ADVICE = "name its `encoding`, such as cp1251 or shift_jis"


def detect_encoding(content: bytes) -> str:
    """Return the name of the encoding of text that starts with these bytes."""
    if _is_plain_utf_8(content[:_JUDGED_BYTES]):  # chardet takes 0.1 s to start
        return "utf-8"
    import chardet

    candidates = chardet.detect_all(
        content, ignore_threshold=True, max_bytes=_JUDGED_BYTES, include_encodings=_ENCODINGS, compat_names=False
    )
    # An accent or two fit several code pages equally well. The Western one is by far the most used, so it wins a tie.
    best = max(candidates, key=lambda each: each["confidence"] + (_TIE if each["encoding"] == "cp1252" else 0))
    # ASCII may go on as UTF-8. Text with control characters, such as a coloured log, gets no answer.
    return "utf-8" if best["encoding"] in ("ascii", None) else str(best["encoding"])


def _is_plain_utf_8(content: bytes) -> bool:
    """Return whether bytes are UTF-8 with no byte-order mark, and none of the control bytes that UTF-16 is full of."""
    if content.startswith(codecs.BOM_UTF8) or _CONTROL_BYTE.search(content):
        return False
    try:
        content.decode()
    except UnicodeDecodeError:
        return False
    return True


def read_lines(
    path: str | Path, *, max_length: int = MAX_LINE_LENGTH, encoding: str | None = None
) -> Iterator[tuple[int, str]]:
    """Yield the numbered lines, without their ends, of a file (compressed or not) or of `-`, standard input."""
    return unless_error(lines_or_errors(path, max_length=max_length, encoding=encoding))


def unless_error(items: Iterable[tuple[Place, T | DataError]]) -> Iterator[tuple[Place, T]]:
    """Yield the items with their places, and raise the first error that stands in the place of one."""
    for place, item in items:
        if isinstance(item, DataError):
            raise item
        yield place, item


def lines_or_errors(
    path: str | Path, *, max_length: int = MAX_LINE_LENGTH, encoding: str | None = None, is_prose: bool = False
) -> Iterator[tuple[int, str | DataError]]:
    """Yield numbered lines as `read_lines` does, with an error in the place of each that is too long or is not text.

    In prose, a lone carriage return ends a line only in a file that has no line feeds.
    """
    name = display_name(path)
    with open_bytes(path, buffer_bytes=_JUDGED_BYTES) as stream:
        head = stream.peek(1)
        codec = encoding or detect_encoding(head)
        if not encoding:
            _warn_if_guessed(head, codec, name)
        newline = "\n" if is_prose and b"\n" in head else None
        text = io.TextIOWrapper(stream, codec, "surrogateescape", newline)
        try:
            for number, line in enumerate(_bounded_lines(text, max_length), start=1):
                if len(line) > max_length:
                    problem = f"the line is longer than the limit of {max_length:,} characters"
                    yield number, DataError(f"{name}:{number}", problem)
                elif line.isascii() and "\0" not in line:
                    yield number, line
                else:
                    if number == 1 or _JOINED_FILE.match(line):
                        line = line.removeprefix("\ufeff")
                    yield number, _why_not_text(line, codec, f"{name}:{number}") or line
        except UnicodeError:  # the bad bytes of UTF-16 cannot be escaped
            raise _not_in(codec, name) from None
        finally:
            if not text.closed:
                text.detach()


def read_text(path: str | Path, *, encoding: str | None = None) -> str:
    """Return a whole file's text. All but a byte-order mark is kept, so that offsets index the file's text."""
    return as_text(read_bytes(path), display_name(path), encoding)


def read_bytes(path: str | Path) -> bytes:
    """Return a whole file's bytes, decompressed, unless they pass the limit."""
    content = bytearray()
    with open_bytes(path) as stream:
        while block := stream.read(_BLOCK_BYTES):
            content += block
            if len(content) > MAX_TEXT_BYTES:
                raise DataError(display_name(path), f"the text is larger than the limit of {MAX_TEXT_BYTES:,} bytes")
    return bytes(content)


def as_text(content: bytes, name: str, encoding: str | None) -> str:
    """Decode the whole of the file called `name`. Raise an error, with its line, for any part that is not text."""
    codec = encoding or detect_encoding(content)
    try:
        text = content.decode(codec, "surrogateescape").removeprefix("\ufeff")
    except UnicodeError:
        raise _not_in(codec, name) from None
    for number, line in enumerate(text.split("\n"), start=1):
        error = _why_not_text(line, codec, f"{name}:{number}")
        if error:
            raise error
    if not encoding:
        _warn_if_guessed(content, codec, name)
    return text


@contextmanager
def open_bytes(path: str | Path, *, buffer_bytes: int = _BLOCK_BYTES) -> Iterator[Any]:
    """Open a buffered stream of a file's bytes, decompressed."""
    from xopen import xopen

    try:
        with ExitStack() as stack:
            if path == STDIN:
                raw: Any = sys.stdin.buffer
            else:
                named = stack.enter_context(open(path, "rb", buffering=0))
                # Without its name, so that xopen goes by the content: a browser may unpack x.gz and keep the name.
                raw = stack.enter_context(open(named.fileno(), "rb", closefd=False))
            stream: Any = xopen(raw, "rb", threads=0)
            # A second buffer would wait until it was full, and a pipe's lines must be read as they come.
            yield stream if is_pipe(path) and hasattr(stream, "peek") else io.BufferedReader(stream, buffer_bytes)
    except SeqvatError:
        raise
    except Exception as error:  # each decompressor has its own
        problem = getattr(error, "strerror", None) or f"the compressed data is damaged ({error})"
        raise DataError(display_name(path), problem[0].lower() + problem[1:]) from None


def shards(path: str | Path) -> list[str]:
    """Return the file itself, the files that a glob matches, or those in a folder, in order of name."""
    if Path(path).is_dir():
        found = [str(file) for file in Path(path).iterdir() if not _NOT_DATA.match(file.name)]
        folders = sorted(Path(file).name for file in found if Path(file).is_dir())
        if folders:
            raise DataError(path, f"holds folders ({', '.join(folders[:4])}); name one of them, or use a glob")
    elif path == STDIN or Path(path).exists() or not glob.has_magic(str(path)):
        return [str(path)]
    else:
        found = glob.glob(str(path), recursive=True)
    if not found:
        raise DataError(path, "no files found")
    return sorted(found)


def documents(path: str | Path) -> list[tuple[str, str]]:
    """List the files that `path` stands for, which is a file, a glob or a folder, as an id and a path each.

    An id is the path below the folder, or below the part of the glob that is fixed. They come in order of id.
    """
    if Path(path).is_dir():
        root, found = str(path), []
        for folder, inner, names in os.walk(root):
            inner[:] = filterfalse(_NOT_DOCUMENT.fullmatch, inner)
            for link in filter(os.path.islink, (os.path.join(folder, name) for name in inner)):
                logger.warning("%s is a link to a folder, and is not followed.", link)
            found += [os.path.join(folder, name) for name in filterfalse(_NOT_DOCUMENT.fullmatch, names)]
    elif path == STDIN or Path(path).exists() or not glob.has_magic(str(path)):
        return [(Path(path).name, str(path))]
    else:
        root = os.path.dirname(re.split(r"[*?[]", str(path))[0])
        found = list(filter(os.path.isfile, glob.glob(str(path), recursive=True)))
    if not found:
        raise DataError(path, "no files found")
    return sorted((file.removeprefix(root).lstrip(os.sep).replace(os.sep, "/"), file) for file in found)


def checked_encoding(name: str) -> str:
    """Return the name, if Python knows such an encoding."""
    try:
        "".encode(name)
    except LookupError:
        raise ConfigError(f"Python knows no encoding called {name!r}", key="encoding") from None
    return name


def unpacked_name(path: str) -> str:
    """Return the path without the suffix of its compression."""
    return re.sub(r"(?i)\.(gz|bz2|xz|zst)$", "", path)


def suffix_of(path: str) -> str:
    """Return the suffix in lower case, apart from that of any compression."""
    return Path(unpacked_name(path)).suffix.lower()


def is_pipe(path: str | Path) -> bool:
    return path == STDIN or Path(path).is_fifo()


def display_name(path: str | Path) -> str:
    return "standard input" if path == STDIN else str(path)


def _bounded_lines(text: TextIO, max_length: int) -> Iterator[str]:
    """Yield the lines without their ends. Of one that is longer than `max_length`, only its start is kept."""
    while written := text.readline(max_length + len("\r\n")):
        yield written.removesuffix("\n").removesuffix("\r")
        while written and not written.endswith("\n"):
            written = text.readline(max_length)


def _why_not_text(line: str, codec: str, where: str) -> DataError | None:
    if "\0" in line:
        return DataError(where, "this is binary data, not text")
    if not line.isascii() and _ESCAPED_BYTE.search(line):
        return _not_in(codec, where)
    return None


def _not_in(codec: str, where: str) -> DataError:
    return DataError(where, f"binary data, or not {codec}; if text, {_ADVICE}")


def _warn_if_guessed(content: bytes, codec: str, name: str) -> None:
    """Say which encoding was detected, unless it is Unicode, which cannot be mistaken."""
    if codec.startswith("utf"):
        return
    # Only the distinct letters are shown, since the text itself may be personal.
    letters = dict.fromkeys(re.findall(r"[^\x00-\x7f]", content[:_JUDGED_BYTES].decode(codec, "ignore")))
    shown = shorten("".join(letters))
    logger.warning("%s: not UTF-8, so read as %s, which gives %r. If that is wrong, %s.", name, codec, shown, _ADVICE)
