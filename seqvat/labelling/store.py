"""The answers on disk.

`history.jsonl` is only ever added to, and holds all that has happened. `labels.jsonl` is made from it.
"""

import json
import logging
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, TypeAdapter

from seqvat.common.atomic import replacing, writing_to
from seqvat.common.errors import DataError
from seqvat.common.upgrade import FORMAT, refuse_if_newer
from seqvat.formats.writers import json_line
from seqvat.labelling.examples import Example, Marks
from seqvat.labelling.passages import Passage
from seqvat.teaching.schema import Schema

logger = logging.getLogger(__name__)

HISTORY, LABELS = "history.jsonl", "labels.jsonl"


@dataclass(frozen=True)
class Named:
    """Types or intents were added, each with its description."""

    types: Mapping[str, str]
    intents: Mapping[str, str]
    format_version: int = FORMAT
    event: Literal["named"] = "named"


@dataclass(frozen=True)
class Offered:
    """A text was given to a person, with these suggestions."""

    by: str
    passage: Passage
    suggested: Marks
    event: Literal["offered"] = "offered"


@dataclass(frozen=True)
class Answered:
    """A person marked a text for some types, or skipped it, in which case `marks` is None."""

    by: str
    id: str
    marks: Marks | None
    types: tuple[str, ...]
    time: str = field(default_factory=lambda: datetime.now(UTC).isoformat(timespec="seconds"), compare=False)
    event: Literal["answered"] = "answered"


@dataclass(frozen=True)
class Undone:
    """A person took back the latest of their answers."""

    by: str
    event: Literal["undone"] = "undone"


Event = Named | Offered | Answered | Undone
_EVENT: TypeAdapter[Event] = TypeAdapter(Annotated[Event, Field(discriminator="event")])


@dataclass(frozen=True)
class Answer:
    """An answer together with the text that it is about."""

    offer: Offered
    given: Answered

    @cached_property
    def example(self) -> Example | None:
        """What it teaches, which for a skipped text is nothing."""
        if self.given.marks is None:
            return None
        return Example(self.given.id, self.offer.passage.text, self.given.marks, self.given.types)

    @cached_property
    def line(self) -> bytes:
        """Its line of `labels.jsonl`, which is empty for a skipped text."""
        if self.example is None:
            return b""
        passage = self.offer.passage
        origin = {"by": self.given.by, "random": passage.is_reserved, "record": passage.record, "at": passage.start}
        return _encoded(self.example.to_json() | origin)


class Store:
    """Holds what the history of a folder adds up to. Only one thread at a time may use it."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.schema = Schema()
        self.offers: dict[str, Offered] = {}
        """The latest offer of each text that was ever offered, by its id."""
        self.answers: dict[str, Answer] = {}
        """The latest answer of each text, by its id."""
        self.taken_back: dict[str, Answer] = {}
        """The answers that were undone and have not been given again, in the order of their undoing."""
        self.revision = 0
        """How often the answers that a model learns from have changed."""
        self._standing: list[Answer] = []
        self._size = 0
        self._lines_ever_given: set[bytes] = set()
        self._replay()

    def add(self, event: Event) -> None:
        """Write an event to disk, and then let it count. If the writing fails, nothing has changed."""
        line = _encoded(_EVENT.dump_python(event))
        path = self.folder / HISTORY
        with writing_to(path), path.open("ab") as stream:
            stream.truncate(self._size)  # a kill or a full disk may have left half a line
            stream.write(line)
            stream.flush()
            os.fsync(stream.fileno())
        self._size += len(line)
        self._apply(event)

    def write_labels(self) -> None:
        """Bring `labels.jsonl` up to date."""
        self._set_aside_if_edited()
        with replacing(self.folder / LABELS) as stream:
            stream.writelines(answer.line for answer in self.answers.values())

    def last_answer_by(self, person: str) -> Answer | None:
        return next((answer for answer in reversed(self._standing) if answer.given.by == person), None)

    def _apply(self, event: Event) -> None:
        match event:
            case Named():
                refuse_if_newer(event.format_version, self.folder)
                types, intents = {**self.schema.types, **event.types}, {**self.schema.intents, **event.intents}
                self.schema = Schema(types=types, intents=intents)
            case Offered():
                self.offers[event.passage.id] = event
            case Answered():
                answer = Answer(self.offers[event.id], event)
                self._standing.append(answer)
                self._lines_ever_given.add(answer.line)
                self.answers[event.id] = answer
                self.taken_back.pop(event.id, None)
                self._count_change(answer)
            case Undone():
                self._take_back(event.by)

    def _take_back(self, person: str) -> None:
        undone = self.last_answer_by(person)
        if undone is None:
            return
        self._standing = [answer for answer in self._standing if answer is not undone]
        self.answers = {answer.given.id: answer for answer in self._standing}
        if undone.given.id not in self.answers:
            self.taken_back[undone.given.id] = undone
        self._count_change(undone)

    def _count_change(self, answer: Answer) -> None:
        if not answer.offer.passage.is_reserved:
            self.revision += 1

    def _replay(self) -> None:
        """Read the history. A last line that has no end was never acknowledged, and is dropped."""
        path = self.folder / HISTORY
        lines = path.read_bytes().split(b"\n")[:-1] if path.exists() else []
        for number, line in enumerate(lines, start=1):
            try:
                event = _EVENT.validate_python(json.loads(line))
                self._apply(event)
            except (ValueError, KeyError):
                raise DataError(f"{path}:{number}", "this line is damaged. Mend it, or remove it.") from None
            self._size += len(line) + 1
        self._set_aside_if_edited()

    def _set_aside_if_edited(self) -> None:
        """Rename `labels.jsonl` if it has a line that no answer gave, lest somebody's changes be lost."""
        path = self.folder / LABELS
        if not path.exists() or self._lines_ever_given.issuperset(path.read_bytes().splitlines(keepends=True)):
            return
        names = (path.with_name(f"labels.edited-{number}.jsonl") for number in count(1))
        kept = path.rename(next(name for name in names if not name.exists()))
        logger.warning("%s was edited, and is kept as %s. To change an answer, search for it on the page.", path, kept)


def _encoded(content: object) -> bytes:
    return json_line(content).encode(errors="backslashreplace")
