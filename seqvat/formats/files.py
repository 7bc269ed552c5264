"""Files as lines of text, however they were saved."""

import glob
import io
import json
import logging
import os
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from functools import cached_property
from itertools import filterfalse
from pathlib import Path
from typing import Any, TypeVar

from seqvat.common.errors import ConfigError, DataError, SeqvatError, shorten

logger = logging.getLogger(__name__)

T = TypeVar("T")
Place = TypeVar("Place")

MAX_LINE_LENGTH = 1_000_000
"""Characters in one line of text, or in the text of one record."""
MAX_TEXT_BYTES = 200_000_000
"""In a file that is read whole, as one text."""
STDIN = "-"
_HEAD_BYTES = 65_536
_ESCAPED_BYTE = re.compile("[\udc80-\udcff]")
_WINDOWS_1252 = {byte: bytes([byte]).decode("cp1252", "ignore") or chr(byte) for byte in range(0x80, 0xA0)}
_NOT_WESTERN = re.compile("[\xc0-\xff]{5}")  # a Russian or Greek word, in a file too short to judge as a whole
_JOINED_FILE = re.compile("\ufeff(?![ \t])")  # `cat` leaves each file's byte-order mark in place
_NOT_DATA = re.compile(r"\.|_|(readme|license|licence|notice)\b", re.IGNORECASE)
# Narrower than for shards: "license-agreement.txt" and "notice.txt" may well be documents.
_NOT_DOCUMENT = re.compile(r"\..*|~\$.*|__MACOSX|Thumbs\.db|desktop\.ini|((?i:readme)|LICEN[SC]E|NOTICE)(\.\w+)?")
_ADVICE = "name its `encoding`, such as cp1251 or shift_jis"


def read_lines(
    path: str | Path, *, max_length: int = MAX_LINE_LENGTH, encoding: str | None = None
) -> Iterator[tuple[int, str]]:
    """Numbered lines without their ends, from a file (compressed or not) or from `-`, standard input.

    Without an `encoding`, text is UTF-8, UTF-16 or UTF-32, and a line that is not UTF-8 is Windows-1252.
    """
    return unless_error(lines_or_errors(path, max_length=max_length, encoding=encoding))


def unless_error(items: Iterable[tuple[Place, T | DataError]]) -> Iterator[tuple[Place, T]]:
    """For a caller that cannot go on past a bad item."""
    for place, item in items:
        if isinstance(item, DataError):
            raise item
        yield place, item


def lines_or_errors(
    path: str | Path, *, max_length: int = MAX_LINE_LENGTH, encoding: str | None = None, is_prose: bool = False
) -> Iterator[tuple[int, str | DataError]]:
    """As `read_lines`, with an error in the place of each line that is too long or is not text.

    In prose, a lone carriage return ends no line, unless most lines end so.
    """
    name, number = display_name(path), 0
    with open_bytes(path) as stream:
        decoder = _Decoder(stream.peek(1), encoding)
        newline = "\n" if is_prose and not _has_old_mac_line_ends(decoder.head, decoder.codec) else None
        text = io.TextIOWrapper(stream, decoder.codec, "surrogateescape", newline)
        try:
            while written := text.readline(max_length + 2):
                number += 1
                line = written.removesuffix("\n").removesuffix("\r")
                if len(line) > max_length:
                    problem = f"the line is longer than the limit of {max_length:,} characters"
                    yield number, DataError(f"{name}:{number}", problem)
                    while written and not written.endswith("\n"):
                        written = text.readline(max_length)
                elif line.isascii() and "\0" not in line:
                    yield number, line
                else:
                    line = line.removeprefix("\ufeff") if number == 1 or _JOINED_FILE.match(line) else line
                    yield number, decoder.mend(line, f"{name}:{number}")
        except UnicodeError:
            raise decoder.refusal(f"{name}:{max(number, 1)}") from None
        finally:
            if not text.closed:
                text.detach()


def read_text(path: str | Path, *, encoding: str | None = None) -> str:
    """A whole file, decoded as by `read_lines`. All but a byte-order mark is kept, so offsets index the file's text."""
    return as_text(read_bytes(path), display_name(path), encoding)


def read_bytes(path: str | Path) -> bytes:
    with open_bytes(path) as stream:
        content = bytearray()
        while block := stream.read(_HEAD_BYTES):
            content += block
            if len(content) > MAX_TEXT_BYTES:
                raise DataError(display_name(path), f"the text is larger than the limit of {MAX_TEXT_BYTES:,} bytes")
    return bytes(content)


def as_text(content: bytes, name: str, encoding: str | None) -> str:
    decoder = _Decoder(content[:_HEAD_BYTES], encoding)
    try:
        lines = content.decode(decoder.codec, "surrogateescape").removeprefix("\ufeff").split("\n")
    except UnicodeError:
        raise decoder.refusal(name) from None
    for index, line in enumerate(lines):
        mended = decoder.mend(line, f"{name}:{index + 1}")
        if isinstance(mended, DataError):
            raise mended
        lines[index] = mended
    return "\n".join(lines)


@contextmanager
def open_bytes(path: str | Path) -> Iterator[Any]:
    """A buffered stream of the file's bytes, decompressed."""
    from xopen import xopen

    try:
        with nullcontext(sys.stdin.buffer) if path == STDIN else open(path, "rb", buffering=0) as raw:
            # Without its name, so that xopen goes by the content: a browser may unpack x.gz and keep the name.
            nameless = open(raw.fileno(), "rb", closefd=False) if path != STDIN else raw  # noqa: SIM115
            stream: Any = xopen(nameless, "rb", threads=0)
            yield stream if hasattr(stream, "peek") else io.BufferedReader(stream)
    except SeqvatError:
        raise
    except Exception as error:  # each decompressor has its own
        problem = getattr(error, "strerror", None) or f"the compressed data is damaged ({error})"
        raise DataError(display_name(path), problem[0].lower() + problem[1:]) from None


def shards(path: str | Path) -> list[str]:
    """The file itself, the files that a glob matches, or those in a folder; in order of name."""
    if Path(path).is_dir():
        found = [str(file) for file in Path(path).iterdir() if not _NOT_DATA.match(file.name)]
        if folders := sorted(Path(file).name for file in found if Path(file).is_dir()):
            raise DataError(path, f"holds folders ({', '.join(folders[:4])}); name one of them, or use a glob")
    elif path == STDIN or Path(path).exists() or not glob.has_magic(str(path)):
        return [str(path)]
    else:
        found = glob.glob(str(path), recursive=True)
    if not found:
        raise DataError(path, "no files found")
    return sorted(found)


def documents(path: str | Path) -> list[tuple[str, str]]:
    """The id and path of a file, of each file that a glob matches, or of each at any depth of a folder; in order of id.

    An id is the path below the folder, or below the part of the glob that is fixed.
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
    try:
        "".encode(name)
    except LookupError:
        raise ConfigError(f"Python knows no encoding called {name!r}", key="encoding") from None
    return name


def unpacked_name(path: str) -> str:
    """Without the suffix of its compression."""
    return re.sub(r"(?i)\.(gz|bz2|xz|zst)$", "", path)


def suffix_of(path: str) -> str:
    return Path(unpacked_name(path)).suffix.lower()


def display_name(path: str | Path) -> str:
    return "standard input" if path == STDIN else str(path)


def _has_old_mac_line_ends(head: bytes, codec: str) -> bool:
    ends = re.findall(r"\r++\n?|\n", head.decode(codec, "replace"))
    return 2 * sum(end.endswith("\r") for end in ends) > len(ends)


class _Decoder:
    """Deals with the bytes that one file's codec has left escaped."""

    def __init__(self, head: bytes, encoding: str | None) -> None:
        self.head = head
        self.codec = encoding or json.detect_encoding(head)
        self._is_pdf = head.startswith(b"%PDF-")  # which starts with lines of text, and may have no zero byte
        self._may_be_western = not encoding and self.codec.startswith("utf-8")
        self._has_warned = False

    def mend(self, line: str, where: str) -> str | DataError:
        is_decoded = line.isascii() or not _ESCAPED_BYTE.search(line)
        if "\0" in line or (self._is_pdf and not is_decoded):
            return DataError(where, "this is binary data, not text")
        if is_decoded:
            return line
        if not self._may_be_western:
            return self.refusal(where)
        line = line.encode(errors="surrogateescape").decode("latin_1").translate(_WINDOWS_1252)
        if _NOT_WESTERN.search(line) or not self._looks_western:
            return DataError(where, f"neither UTF-8 nor Windows-1252; {_ADVICE}")
        if not self._has_warned:
            self._has_warned = True
            # The line itself may be personal.
            letters = shorten("".join(dict.fromkeys(each for each in line if not each.isascii())))
            logger.warning(
                "%s: not UTF-8, so read as Windows-1252, which gives %r. If that is wrong, %s.", where, letters, _ADVICE
            )
        return line

    def refusal(self, where: str) -> DataError:
        return DataError(where, f"binary data, or not {self.codec}; if text, {_ADVICE}")

    @cached_property
    def _looks_western(self) -> bool:
        """Nearly any bytes decode as Windows-1252, so the start of the file must look like Western text in it."""
        from charset_normalizer import from_bytes

        return bool(from_bytes(self.head, cp_isolation=["cp1252", "latin_1"], threshold=0.6))
