"""Data that a program holds, under a path such as `<train>`, so that it goes wherever a file's path goes."""

import json
import os
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace
from pathlib import Path
from types import MappingProxyType
from typing import Any

from seqvat.common.errors import DataError
from seqvat.data.sentence import Location, Sentence
from seqvat.formats.file_sample import SAMPLED_LINES, FileSample
from seqvat.formats.findings import Findings
from seqvat.formats.readers.base import DatasetReader
from seqvat.formats.readers.records.fields import is_strings
from seqvat.formats.readers.records.hugging_face import named_rows
from seqvat.formats.readers.records.json import Json
from seqvat.formats.readers.records.table import looks_like_table, parse_cells
from seqvat.formats.readers.spacy_docs import SpacyDocs

_SENTENCES, _DOCS, _RECORDS = "Sentence objects", "spaCy docs", "records"

_held = ContextVar[Mapping[str, Sequence[Any]]]("held", default=MappingProxyType({}))


Data = str | os.PathLike[str] | Iterable[Any]
"""A path; a DataFrame or a `datasets.Dataset`; or an iterable of `Sentence`s, records, spaCy docs or strings."""

_LONGEST_FILE_NAME = 255


@DatasetReader.register("memory")
class Memory(Json, SpacyDocs):
    """Data that is passed to `seqvat.fit` or to `evaluate`. It has the options of `json` and of `spacy`."""

    @classmethod
    def recognises(cls, sample: FileSample) -> float:
        return is_in_memory(sample.path)

    def read_file(self, file: FileSample, findings: Findings) -> Iterator[Sentence]:
        items = _items_at(file.path)
        kind = findings.format = _kind_of_all(items, file.path)
        if kind == _SENTENCES:
            return (
                _located(sentence, location_of(file.path, number)) for number, sentence in enumerate(items, start=1)
            )
        return self.read_docs(items, file.path, findings) if kind == _DOCS else super().read_file(file, findings)

    def read_raw_file(self, file: FileSample, findings: Findings) -> Iterator[Sentence]:
        kind = findings.format = _kind_of_all(_items_at(file.path), file.path)
        if kind == _RECORDS:
            return super().read_raw_file(file, findings)
        return (replace(sentence, tags=None) for sentence in self.read_file(file, Findings()))

    def values(self, file: FileSample, findings: Findings) -> Iterator[tuple[Location, Any]]:
        """Yield each item as JSON would have it. A missing value is passed over, like a blank line."""
        findings.format = _RECORDS
        for number, item in enumerate(_items_at(file.path), start=1):
            if not is_missing(item):
                location = location_of(file.path, number)
                yield location, _as_record(item, location)


@contextmanager
def holding(path: str, items: Sequence[Any]) -> Iterator[None]:
    """Let `path` stand for the items inside this block."""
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
    """Return whether this is a spaCy doc.

    It is told by its attributes, so that spaCy is not imported for other data.
    """
    return hasattr(item, "has_annotation") and hasattr(item, "spans")


def _as_record(item: Any, location: Location) -> Any:
    """Return an item as a record. Python has shapes that JSON files lack: a text, its words, and `(words, tags)`."""
    if isinstance(item, str):
        return {"text": item}
    value = _as_json(item._asdict() if hasattr(item, "_asdict") else item, location)
    match value:
        case [[*words], [*tags]] if isinstance(item, tuple):
            return {"words": words, "tags": tags}
    return {"words": value} if is_strings(value) else value


def _as_json(value: Any, location: Location) -> Any:
    """Return what the value would be in a JSON file: tuples and arrays become lists, and NaN becomes null."""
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
    """Return whether a value is None, or one of the ways in which pandas says so."""
    is_nan = isinstance(value, float) and value != value
    return value is None or is_nan or type(value).__name__ in ("NAType", "NaTType")


def _kind_of_all(items: Sequence[Any], path: str) -> str:
    """Return whether the items are sentences, docs or records. They must all be of one kind."""
    first = _kind(items[0]) if items else _RECORDS
    for number, item in enumerate(items, start=1):
        kind = _kind(item)
        if kind is None:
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


@contextmanager
def as_path(data: Data, argument: str, *, is_raw: bool = False) -> Iterator[str]:
    """Give a path from which the data can be read, any number of times, until the block ends."""
    if isinstance(data, str | os.PathLike):
        if any(len(part) > _LONGEST_FILE_NAME for part in Path(data).parts):
            raise DataError(f"<{argument}>", "a lone string is taken for a path; put a text in a list")
        yield os.fspath(data)
    elif not is_raw and _has_one_word_a_row(data):
        with tempfile.TemporaryDirectory() as folder:  # the reader of columns knows how to group such rows
            file = Path(folder, f"{argument}.csv")
            file.write_text(_as_csv(data), encoding="utf-8", newline="")
            yield str(file)
    else:
        path = f"<{argument}>"
        with holding(path, _items(data, path)):
            yield path


def _items(data: Any, path: str) -> list[Any]:
    """Return the rows of a table or a data set, or the items of any other iterable."""
    if _is_pandas_frame(data):
        return [_row(row, location_of(path, number)) for number, row in enumerate(data.to_dict("records"), start=1)]
    if hasattr(data, "to_dicts"):  # a Polars frame
        return list(data.to_dicts())
    if isinstance(data, Mapping) and data and all(map(_is_dataset, data.values())):
        raise DataError(path, f"this holds several splits; pass one of them, such as dataset[{next(iter(data))!r}]")
    if _is_dataset(data):
        return list(named_rows(data.with_format(None)))
    if isinstance(data, Mapping | Sentence) or is_doc(data):
        return [data]
    if isinstance(data, bytes) or not isinstance(data, Iterable):
        raise DataError(path, f"expected a path, a table or an iterable of records, got {type(data).__name__}")
    return list(data)


def _row(cells: Mapping[Any, Any], location: Location) -> dict[str, Any]:
    """Return a row of a DataFrame as a record. Its lists are parsed, since `read_csv` leaves them as strings."""
    strings = {str(name): cell for name, cell in cells.items() if isinstance(cell, str)}
    others = {str(name): cell for name, cell in cells.items() if not (isinstance(cell, str) or is_missing(cell))}
    row = {**others, **parse_cells(strings, location)}
    return {name: row[name] for name in map(str, cells) if name in row}


def _has_one_word_a_row(data: Any) -> bool:
    if not _is_pandas_frame(data) or data.empty:
        return False
    head = data.head(SAMPLED_LINES)
    holds_lists = any(isinstance(cell, Iterable) and not isinstance(cell, str) for cell in head.to_numpy().flat)
    return not holds_lists and not looks_like_table(_as_csv(head).splitlines())


def _as_csv(frame: Any) -> str:
    return frame.to_csv(index=any(frame.index.names), lineterminator="\n")


def _is_pandas_frame(data: object) -> bool:
    return hasattr(data, "iloc") and hasattr(data, "columns")


def _is_dataset(data: object) -> bool:
    return hasattr(data, "features") and hasattr(data, "with_format")
