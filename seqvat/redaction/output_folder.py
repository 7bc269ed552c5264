"""The folder of the copies, with a record of what was written there, by which a rerun tells its own from a person's."""

import hashlib
import json
import os
import shutil
import stat
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

from seqvat.common.atomic import partial_of, replacing
from seqvat.common.errors import SeqvatError
from seqvat.formats.earlier_output import REDACTION_RECORD


class _Copy(NamedTuple):
    """A line of the record. It holds nothing of the original, since the folder may be sent as it is."""

    name: str
    sha256: str
    source: str
    """Stands for the INPUT of its job."""


class OutputFolder:
    """Writes the copies of one `source`, a file, a folder or a glob. It never replaces what it did not write itself."""

    def __init__(self, path: Path, source: str) -> None:
        self.path = path
        self._source_folder = Path(source).absolute() if Path(source).is_dir() else None
        # A slow hash, because a path may hold a name that could be guessed.
        place = os.fsencode(os.path.realpath(source))
        self._source = hashlib.scrypt(place, salt=REDACTION_RECORD.encode(), n=2**14, r=8, p=1, dklen=12).hex()
        self._copies: dict[str, _Copy] = {}

    def refuse_if_taken(self) -> None:
        if self.path.exists() and any(self.path.iterdir()) and not (self.path / REDACTION_RECORD).exists():
            raise SeqvatError(f"{self.path} holds files that are not redacted copies. Choose an empty or new folder.")

    def remove_earlier_copies(self) -> None:
        """Remove this source's copies that nobody has edited. That comes before any new one, so none is ever stale."""
        record = self.path / REDACTION_RECORD
        lines = record.read_bytes().splitlines() if record.exists() else []
        for line in lines:
            with suppress(ValueError, TypeError):  # a job was killed in the middle of the line
                copy = _Copy(*json.loads(line))
                self._copies[copy.name] = copy
        for copy in list(self._copies.values()):
            if copy.source == self._source and self._is_unedited(copy.name):
                self._remove(self.path / copy.name)
            if not (self.path / copy.name).exists():
                del self._copies[copy.name]
        for partial in list(self.path.rglob(".*.partial")):
            self._remove(partial)
        with replacing(record) as stream:
            stream.writelines(map(_line, self._copies.values()))

    def names_of_other_sources(self) -> list[str]:
        return [copy.name for copy in self._copies.values() if copy.source != self._source]

    def write(self, name: str, content: BinaryIO, original: str) -> bool:
        """Store a copy, and return whether that was possible.

        A person's edits of the same copy stay, and count as it.
        """
        content.seek(0)
        copy = _Copy(name, hashlib.file_digest(content, "sha256").hexdigest(), self._source)  # type: ignore[call-overload]
        target = self.path / name
        if not self._is_inside(target) or any(folder.is_file() for folder in target.parents):
            return False
        if target.exists() and not self._is_unedited(name) and _digest(target) != copy.sha256:
            return self._copies.get(name) == copy
        with (self.path / REDACTION_RECORD).open(
            "ab"
        ) as record:  # first, so that a kill leaves no copy that it does not know
            record.write(_line(copy))
        self._copies[name] = copy
        content.seek(0)
        with replacing(target) as stream:
            _narrow_mode(partial_of(target), Path(original).absolute(), self._source_folder)
            shutil.copyfileobj(content, stream)
        return True

    def edited_or_unknown_files(self) -> list[str]:
        """Return the names of the files here that are not copies as a job wrote them."""
        files = (file for file in self.path.rglob("[!.]*") if not file.is_dir())
        names = (file.relative_to(self.path).as_posix() for file in files)
        return sorted(name for name in names if not self._is_unedited(name))

    def _is_unedited(self, name: str) -> bool:
        target = self.path / name
        return name in self._copies and self._is_inside(target) and _digest(target) == self._copies[name].sha256

    def _is_inside(self, target: Path) -> bool:
        """Return whether a path lies in this folder, with no link that leads elsewhere, as to an original."""
        return target.resolve().is_relative_to(self.path.resolve()) and not target.is_symlink()

    def _remove(self, file: Path) -> None:
        """Remove a file, and the folders that it leaves empty, whose names may be less masked than new ones."""
        file.unlink()
        with suppress(OSError):
            for folder in file.relative_to(self.path).parents[:-1]:
                (self.path / folder).rmdir()


def _line(copy: _Copy) -> bytes:
    return json.dumps(copy).encode() + b"\n"


def _digest(file: Path) -> str | None:
    if not file.is_file():
        return None
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def _narrow_mode(copy: Path, original: Path, source_folder: Path | None) -> None:
    """Take away the permission to read a copy from anyone who could not read its original."""
    made, given = copy.stat(), original.stat()
    allowed = given.st_mode | stat.S_IRUSR | stat.S_IWUSR
    if given.st_gid != made.st_gid and not given.st_mode & stat.S_IROTH:
        allowed &= ~stat.S_IRWXG
    for folder in original.parents:
        if source_folder and folder.is_relative_to(source_folder):
            mode = folder.stat().st_mode
            if not mode & stat.S_IXGRP:
                allowed &= ~stat.S_IRWXG
            if not mode & stat.S_IXOTH:
                allowed &= ~stat.S_IRWXO
    with suppress(OSError):  # this file system has no modes
        copy.chmod(stat.S_IMODE(made.st_mode) & allowed)
