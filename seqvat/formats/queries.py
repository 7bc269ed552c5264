"""Lines as the input of `predict`: one query for each line, blank ones included."""

import re
import select
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain
from typing import Any, TypeVar

from seqvat.common.errors import DataError
from seqvat.data.sentence import Location
from seqvat.formats.files import STDIN, display_name, lines_or_errors
from seqvat.formats.json_yaml import parse_json

_OBJECT_START = re.compile(r'\s*\{\s*"[^"]*"\s*:')
_DOCUMENT_START = re.compile(r'[\[{]$|\[\s*\{\s*"')
_IF_TEXT = "If these lines are plain text, pass --input-format text."

T = TypeVar("T")

Queries = Iterator[tuple[Location, dict[str, Any] | DataError]]
"""For each record, its place and what a predictor's `prepare` takes, or why the record cannot be read."""


def queries_or_errors(path: str, *, input_format: str = "auto", encoding: str | None = None) -> Queries:
    """Yield a query for each line, which is "text" or "jsonl".

    With "auto" the two may mix. Broken JSON is then an error if the file began with an object, and otherwise text.
    """
    name, first_line = display_name(path), ""
    for number, line in lines_or_errors(path, encoding=encoding, is_prose=True):
        location = Location(name, number)
        if isinstance(line, DataError):
            yield location, line
            continue
        if not first_line:
            first_line = line.strip()
            if input_format != "text" and _DOCUMENT_START.match(first_line):
                problem = "this is one JSON document, and `predict` reads one object a line"
                raise DataError(location, f"{problem}. {_IF_TEXT}")
        query: dict[str, Any] | DataError = {"text": line}
        try:
            if input_format == "jsonl" and line.strip():
                query = _parse(line, location)
            elif input_format == "auto":
                query = _text_or_object(line, first_line, location)
        except DataError as error:
            query = error
        yield location, query


def split_at_spaces(query: dict[str, Any]) -> dict[str, Any]:
    """Return the query with `words`, cut at spaces and tabs, unless it has them already."""
    text = query.get("text", query.get("sentence"))
    if "words" in query or not isinstance(text, str):
        return query
    return {**query, "words": re.findall(r"[^ \t\r\n]+", text)}


def starts_an_object(line: str) -> bool:
    return bool(_OBJECT_START.match(line))


def _parse(line: str, location: Location) -> dict[str, Any]:
    try:
        query = parse_json(line, location)
    except DataError as error:
        raise DataError("", f"{error}. {_IF_TEXT}") from None
    if not isinstance(query, dict):
        raise DataError(location, "expected a JSON object with `text`, `sentence` or `words`")
    return query


def _text_or_object(line: str, first_line: str, location: Location) -> dict[str, Any]:
    if line.lstrip().startswith("{") and starts_an_object(first_line):
        return _parse(line, location)
    if starts_an_object(line):
        with suppress(DataError):
            query = _parse(line, location)
            if query.keys() & {"text", "sentence", "words"}:
                return query
    return {"text": line}


def between_pauses(records: Iterable[T], path: str) -> Iterator[Iterator[T]]:
    """Group the records of `path` into runs, each of which ends where the next read would have to wait.

    Only standard input has pauses. Use up each run before taking the next.
    """
    remaining = iter(records)
    if path != STDIN:
        return iter([remaining])

    def run(first: T) -> Iterator[T]:
        for record in chain([first], remaining):
            yield record
            if _stdin_is_quiet():
                return

    return map(run, remaining)


def _stdin_is_quiet() -> bool:
    if sys.stdin.closed:  # by a reader that took all of it
        return False
    try:
        return not select.select([sys.stdin], [], [], 0)[0]
    except (OSError, ValueError):  # Windows cannot tell
        return sys.stdin.isatty()
