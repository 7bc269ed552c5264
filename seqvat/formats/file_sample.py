"""The start of a file, which is read once and shown to every reader that might recognise it."""

import io
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path

from seqvat.common.errors import DataError
from seqvat.formats.documents import kind_of_document
from seqvat.formats.files import detect_encoding, display_name, documents, open_bytes, read_bytes, suffix_of
from seqvat.formats.workbooks import OLD_OFFICE, ZIP

SAMPLED_LINES = 400

_HEAD_BYTES = 2**22
_WIDTH = 100_000


@dataclass(frozen=True)
class FileSample:
    """The start of a file. `path` may also be a folder, a pipe or a hub id, which has no bytes and no lines."""

    path: str
    is_raw: bool = False
    """Whether it is wanted as raw text, which must not be taken for a format that it resembles a little."""
    unknown_tag: str | None = None
    encoding: str | None = None

    @property
    def name(self) -> str:
        """What messages call it."""
        return display_name(self.path)

    @cached_property
    def files(self) -> list[tuple[str, str]]:
        """For a folder or a glob, each file in it at any depth: its path below the folder, and its whole path."""
        with suppress(DataError):
            return [(id, file) for id, file in documents(self.path) if file != self.path]
        return []

    @property
    def first_bytes(self) -> bytes:
        """Up to 1,024, decompressed."""
        return self._head[:1024]

    @cached_property
    def lines(self) -> list[str]:
        """Up to 400, without those that are not text."""
        if not self._head:
            return []
        text = io.TextIOWrapper(io.BytesIO(self._head), self.encoding or detect_encoding(self._head), "replace")
        with suppress(UnicodeError):  # the reader that is chosen will meet this error, and raise it
            lines = (line for line in islice(text, SAMPLED_LINES) if "\0" not in line)
            return [line.removeprefix("\ufeff").removesuffix("\n")[:_WIDTH] for line in lines]
        return []

    @cached_property
    def document_kind(self) -> str | None:
        """PDF, Word, HTML or e-mail, if it is one of those."""
        if not Path(self.path).is_file():
            return None
        with suppress(DataError):  # reading it will raise this again
            # A zip archive lists its parts at its end.
            content = self.content() if self._head.startswith(ZIP) else self._head
            return kind_of_document(content, suffix_of(self.path))
        return None

    @property
    def is_workbook(self) -> bool:
        """Whether it starts as a workbook does. So does any zip archive, but a Word file is told apart."""
        return self._head.startswith((OLD_OFFICE, ZIP)) and not self.document_kind

    @property
    def is_parquet(self) -> bool:
        return self._head.startswith(b"PAR1\x15")

    def content(self) -> bytes:
        """Return all its bytes, decompressed."""
        if 0 < len(self._head) < _HEAD_BYTES:
            return self._head
        return read_bytes(self.path)

    @cached_property
    def _head(self) -> bytes:
        if not Path(self.path).is_file():
            return b""
        with open_bytes(self.path) as stream:
            return bytes(stream.read(_HEAD_BYTES))
