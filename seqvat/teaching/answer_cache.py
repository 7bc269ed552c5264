"""The answers that teachers have given, kept on disk as digests and offsets, with no text."""

import json
import sqlite3
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import astuple
from pathlib import Path
from typing import Any

import diskcache
from filelock import FileLock
from platformdirs import user_cache_path

from seqvat.common.digests import digest_of_json
from seqvat.common.errors import SeqvatError
from seqvat.teaching.annotator import Annotation

_FOLDER, _FORMAT_3_FILE = "answers", "answers.sqlite"


class _JsonOnlyDisk(diskcache.JSONDisk):  # type: ignore[misc]
    def fetch(self, mode: int, *arguments: Any) -> Any:
        if mode == diskcache.core.MODE_PICKLE:  # which the JSON disk never writes, but would load
            raise ValueError("it holds a pickle")
        return super().fetch(mode, *arguments)


class AnswerCache:
    """Holds one teacher's answers, each under the model that gave it. Without a `folder` they stay in memory."""

    def __init__(self, teacher: str, entries: Any, folder: Path | None = None) -> None:
        self._teacher = teacher
        self._entries = entries
        self._folder = folder

    @classmethod
    @contextmanager
    def opened(cls, teacher: str) -> Iterator["AnswerCache"]:
        folder = user_cache_path("seqvat") / _FOLDER
        # A write-ahead log fails on a network's disk. A killed process loses nothing for want of a sync.
        settings = {"eviction_policy": "none", "sqlite_journal_mode": "truncate", "sqlite_synchronous": 0}
        with ExitStack() as stack:
            with _naming_the_cache(folder):
                entries = stack.enter_context(diskcache.Cache(folder, disk=_JsonOnlyDisk, **settings))
            with _naming_the_cache(folder.with_name(_FORMAT_3_FILE)), FileLock(folder / "migration.lock"):
                _move_format_3_answers(folder.with_name(_FORMAT_3_FILE), entries)
            yield cls(teacher, entries, folder)

    def answer(self, text: str, model: str) -> Annotation | None:
        fields = self._get(self._key(text, model))
        return Annotation(*fields) if fields else None

    def store(self, text: str, model: str, answer: Annotation) -> None:
        self._set(self._key(text, model), astuple(answer))

    def has_failed(self, text: str) -> bool:
        return bool(self._get(f"failed {self._key(text)}"))

    def note_failure(self, text: str) -> None:
        self._set(f"failed {self._key(text)}", True)

    @property
    def last_model(self) -> str:
        """The model that last answered for this teacher."""
        return self._get(f"model {self._teacher}") or ""

    @last_model.setter
    def last_model(self, model: str) -> None:
        self._set(f"model {self._teacher}", model)

    @contextmanager
    def locking(self, texts: Iterable[str], limit: int) -> Iterator[None]:
        """Keep other jobs from asking about these texts, or wait for one that is. It opens at most `limit` files."""
        with ExitStack() as stack:
            if self._folder:
                # All jobs lock in one order, so that no two wait for each other.
                for key in sorted(map(self._key, texts))[:limit]:
                    file = self._folder / f"{key}.lock"
                    stack.callback(_remove, file)
                    with _naming_the_cache(self._folder):
                        stack.enter_context(FileLock(file))
            yield

    def _key(self, text: str, model: str = "") -> str:
        """Return a text's key. With no model it is format 3's, whose chat answers are thus never found."""
        return digest_of_json([self._teacher, model, text] if model else [self._teacher, text])

    def _get(self, key: str) -> Any:
        with _naming_the_cache(self._folder):
            return self._entries.get(key)

    def _set(self, key: str, value: object) -> None:
        with _naming_the_cache(self._folder):
            self._entries[key] = value


def _move_format_3_answers(file: Path, entries: diskcache.Cache) -> None:
    if not file.exists():
        return
    with closing(sqlite3.connect(file)) as database, entries.transact():
        for key, answer in database.execute("SELECT key, answer FROM answers WHERE answer IS NOT NULL"):
            entries.add(key, json.loads(answer))
    file.unlink()


def _remove(file: Path) -> None:
    with suppress(OSError):
        file.unlink()


@contextmanager
def _naming_the_cache(path: Path | None) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, sqlite3.Error, zlib.error, diskcache.Timeout) as error:
        raise SeqvatError(f"{path}: cannot use this cache of answers: {error}") from None
