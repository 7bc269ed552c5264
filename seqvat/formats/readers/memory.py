import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace
from types import MappingProxyType
from typing import Any

from seqvat.common.errors import DataError
from seqvat.data.sentence import Location, Sentence
from seqvat.formats.findings import Findings
from seqvat.formats.readers.base import DatasetReader
from seqvat.formats.readers.field_values import is_strings
from seqvat.formats.readers.json_records import Json
from seqvat.formats.readers.sample import FileSample
from seqvat.formats.readers.spacy_docs import SpacyDocs

_SENTENCES, _DOCS, _RECORDS = "Sentence objects", "spaCy docs", "records"

_held = ContextVar[Mapping[str, Sequence[Any]]]("held", default=MappingProxyType({}))


@DatasetReader.register("memory")
class Memory(Json, SpacyDocs):
    """Data that is passed to `seqvat.fit` or to `evaluate`. It has the options of `json` and of `spacy`."""

    @classmethod
    def recognises(cls, sample: FileSample) -> float:
        return is_in_memory(sample.path)

    def read_file(self, path: str, findings: Findings) -> Iterator[Sentence]:
        items = _items_at(path)
        kind = findings.format = _kind_of_all(items, path)
        if kind == _SENTENCES:
            return (_located(sentence, location_of(path, number)) for number, sentence in enumerate(items, start=1))
        return self.read_docs(items, path, findings) if kind == _DOCS else super().read_file(path, findings)

    def read_raw_file(self, path: str, findings: Findings) -> Iterator[Sentence]:
        if _kind_of_all(_items_at(path), path) == _RECORDS:
            return super().read_raw_file(path, findings)
        findings.format = _kind_of_all(_items_at(path), path)
        return (replace(sentence, tags=None) for sentence in self.read_file(path, Findings()))

    def values(self, path: str, findings: Findings) -> Iterator[tuple[Location, Any]]:
        """A missing value is passed over, like a blank line."""
        findings.format = _RECORDS
        for number, item in enumerate(_items_at(path), start=1):
            if not is_missing(item):
                location = location_of(path, number)
                yield location, _as_record(item, location)


@contextmanager
def holding(path: str, items: Sequence[Any]) -> Iterator[None]:
    """Inside this block, `path` stands for the items."""
    token = _held.set({**_held.get(), path: items})
    try:
        yield
    finally:
        _held.reset(token)


def is_in_memory(path: object) -> bool:
    return isinstance(path, str) and path in _held.get()


def _items_at(path: str) -> Sequence[Any]:
    if not is_in_memory(path):
        raise DataError(path, "this reader takes only data that is passed in from Python")
    return _held.get()[path]


def location_of(path: str, number: int) -> Location:
    return Location(f"{path}, record", number)


def is_doc(item: object) -> bool:
    """Told by its attributes, so that spaCy is not imported for other data."""
    return hasattr(item, "has_annotation") and hasattr(item, "spans")


def _as_record(item: Any, location: Location) -> Any:
    """Python has some shapes that JSON files lack: a text, its words, a named tuple, and `(words, tags)`."""
    if isinstance(item, str):
        return {"text": item}
    value = _as_json(item._asdict() if hasattr(item, "_asdict") else item, location)
    match value:
        case [[*words], [*tags]] if isinstance(item, tuple):
            return {"words": words, "tags": tags}
    return {"words": value} if is_strings(value) else value


def _as_json(value: Any, location: Location) -> Any:
    """What the value would be in a JSON file: tuples and arrays become lists, and NaN becomes null."""
    try:
        return json.loads(json.dumps(value, default=_json_form), parse_constant=lambda _: None)
    except (TypeError, ValueError, RecursionError) as error:
        raise DataError(location, f"a record must be made of strings, numbers, lists and dicts ({error})") from None


def _json_form(value: Any) -> Any:
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, set | frozenset):
        return sorted(value)
    return None if is_missing(value) else str(value)  # such as a date, in a column that is not read


def is_missing(value: object) -> bool:
    """None, or one of the ways in which pandas says so."""
    is_nan = isinstance(value, float) and value != value
    return value is None or is_nan or type(value).__name__ in ("NAType", "NaTType")


def _kind_of_all(items: Sequence[Any], path: str) -> str:
    first = _kind(items[0]) if items else _RECORDS
    for number, item in enumerate(items, start=1):
        if (kind := _kind(item)) is None:
            problem = f"expected a Sentence, a dict, a spaCy Doc or a string, got {type(item).__name__}"
            raise DataError(location_of(path, number), problem)
        if kind != first:
            raise DataError(location_of(path, number), f"{kind} are mixed with {first}; pass one kind")
    return first or _RECORDS


def _kind(item: object) -> str | None:
    if isinstance(item, Sentence):
        return _SENTENCES
    if is_doc(item):
        return _DOCS
    is_record = isinstance(item, str | Mapping | list | tuple) or hasattr(item, "tolist") or is_missing(item)
    return _RECORDS if is_record else None


def _located(sentence: Sentence, location: Location) -> Sentence:
    if isinstance(sentence.words, str) or isinstance(sentence.tags, str):
        raise DataError(location, "a Sentence takes a list of words and a list of tags, not strings")
    tags = None if sentence.tags is None else list(sentence.tags)  # they may be arrays
    return replace(sentence, words=list(sentence.words), tags=tags, location=sentence.location or location)
