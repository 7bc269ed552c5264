"""What the fields of a file's records look like."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import islice
from typing import Any

from seqvat.common.errors import DataError
from seqvat.data.sentence import Location
from seqvat.formats.findings import Findings
from seqvat.formats.offsets.counting import WrittenSpan
from seqvat.formats.readers.annotations import Record
from seqvat.formats.readers.field_values import is_strings
from seqvat.formats.readers.shapes.spans import Entry, SpanParser

NOT_SPANS = ("tokens", "relations", "sents")
_HEAD = 50  # filled values of a field, and spans of a value
_ANY_NAMES = ["numbered"] * 1_000


class FieldSample:
    """An example of each field's values, by which fields are given their roles."""

    def __init__(self, records: Sequence[Record], location: Location) -> None:
        self.records = records
        self.location = location
        self.examples: dict[str, Any] = {}
        for record in records:
            for name, value in record.items():
                if not self.examples.get(name) and value is not None:
                    self.examples[name] = value

    def named(self, role: str, usual: Sequence[str], holds: Callable[[Any], bool], *taken: str | None) -> str | None:
        """The field with a usual name. Of several texts the most usual wins, but two sets of labels are in doubt."""
        fitting = self._fitting(holds, taken)
        named = [name for usual_name in usual for name in fitting if name.lower() == usual_name]
        filled = [name for name in named if self.examples[name]]
        return self.single(role, filled if role in ("tags", "spans") else filled[:1]) or next(iter(named), None)

    def only(self, role: str, holds: Callable[[Any], bool], *taken: str | None) -> str | None:
        """The one field that fits, whatever its name."""
        return self.single(role, [name for name in self._fitting(holds, taken) if self.examples[name]])

    def single(self, role: str, names: Sequence[str]) -> str | None:
        if len(names) > 1:
            choices = " or ".join(map(repr, names))
            raise DataError(self.location, f"the {role} could be in {choices}; set dataset_reader.{role}_field")
        return next(iter(names), None)

    def head(self, name: str) -> Iterator[Record]:
        """The first records in which a field is filled."""
        return islice((record for record in self.records if record.get(name)), _HEAD)

    @cached_property
    def offset_fields(self) -> list[str]:
        """Those that hold spans with offsets."""
        return [name for name, entries in self._entries.items() if _have_offsets(entries)]

    def distinct(self, names: Sequence[str]) -> list[str]:
        """Of the fields that hold the same spans, the first."""
        by_spans = {frozenset(entry[:3] for entry, _ in self._entries[name]): name for name in reversed(names)}
        return [name for name in names if name in by_spans.values()]

    @cached_property
    def entity_fields(self) -> list[str]:
        """Those that hold labelled strings, most of which stand in the record's text, or that are named for them."""
        found = {
            name: [any(_evidence(entry, text) for text in self._texts(record).values()) for entry, record in entries]
            for name, entries in self._entries.items()
            if name not in self.offset_fields
        }
        return [name for name, each in found.items() if 2 * sum(each) >= len(each) or name == "entities"]

    def quoted_text(self, usual: str | None) -> str | None:
        """The string field that the spans quote far more than any other; failing that, `usual`."""
        scores: Counter[str] = Counter()
        for name in self.offset_fields or self.entity_fields:
            for entry, record in self._entries[name]:
                scores.update({field: _evidence(entry, text) for field, text in self._texts(record).items()})
        best, second, *_ = [*scores.most_common(2), ("", 0), ("", 0)]
        rival = scores[usual] if usual else second[1]
        return best[0] if best[1] > 2 * rival and isinstance(self.examples[best[0]], str) else usual

    @cached_property
    def _entries(self) -> dict[str, list[tuple[Entry, Record]]]:
        """The first spans of each field that has any, with their records."""
        entries: dict[str, list[tuple[Entry, Record]]] = {}
        parser = SpanParser(self.location, Findings(), _ANY_NAMES)
        for name in self.examples:
            with suppress(DataError):
                for record in self.head(name) if name not in NOT_SPANS or _are_labelled(self.examples[name]) else ():
                    for entry in islice(parser.entries(record[name]), _HEAD):
                        entries.setdefault(name, []).append((entry, record))
        return entries

    def _texts(self, record: Record) -> dict[str, str]:
        texts = {name: " ".join(value) if is_strings(value) else value for name, value in record.items()}
        return {name: text for name, text in texts.items() if isinstance(text, str) and name not in self._entries}

    def _fitting(self, holds: Callable[[Any], bool], taken: Sequence[str | None]) -> list[str]:
        return [name for name, value in self.examples.items() if name not in taken and holds(value)]


def _have_offsets(entries: Sequence[tuple[Entry, Record]]) -> bool:
    return any(isinstance(entry, WrittenSpan) for entry, _ in entries)


def _are_labelled(tokens: Any) -> bool:
    """Some tools list spans under the name of tokens."""
    first = tokens[0] if isinstance(tokens, list) and tokens else None
    return isinstance(first, dict) and "start" in first and any(str(key).lower().endswith("label") for key in first)


def _evidence(entry: Entry, text: str) -> int:
    """How strongly a span's quote says that this is its text."""
    if not entry.quoted:
        return 0
    if isinstance(entry, WrittenSpan) and text.startswith(entry.quoted, min(entry.start, len(text))):
        return 3
    return entry.quoted in text or entry.quoted.lower() in text.lower()
