"""JSON and JSON Lines, with the line on which each value starts."""

import json
import re
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

from seqvat.common.errors import DataError
from seqvat.data.sentence import Location
from seqvat.formats.files import display_name, lines_or_errors, unless_error

MAX_DOCUMENT_LENGTH = 500_000_000
"""Characters in a JSON document, which may all stand on one line."""

_NEXT_VALUE = re.compile(r"[^\s,]")
_LIST_OF_VALUES = re.compile(r'\[\s*+(?!")')  # as against one record, such as ["text", {"entities": []}]
_WHOLE_LINE = re.compile(r'(\{|\[").*[}\]]\s*')


def json_values(path: str, encoding: str | None = None) -> Iterator[tuple[Location, Any]]:
    """JSON Lines are streamed, with an error in the place of a bad line. A top-level list gives its items."""
    name, lines = display_name(path), lines_or_errors(path, max_length=MAX_DOCUMENT_LENGTH, encoding=encoding)
    filled = ((number, line) for number, line in lines if str(line).strip())
    head = list(islice(filled, 2))
    if head and _is_one_document([str(line) for _, line in head]):
        text = dict(unless_error(chain(head, filled)))
        yield from _values("\n".join(text.get(number, "") for number in range(1, max(text) + 1)), Location(name, 1))
        return
    for number, line in chain(head, filled):
        location = Location(name, number)
        try:
            yield from [(location, line)] if isinstance(line, DataError) else _values(line, location)
        except DataError as error:
            yield location, error


def parse_json(text: str, location: Location) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise _invalid(error, location) from None


def _is_one_document(head: list[str]) -> bool:
    """As against JSON Lines, whose first line may be broken."""
    if head[0].rstrip().endswith(tuple("[{,:")) or _LIST_OF_VALUES.match(head[0]):
        return not all(line.rstrip().endswith("]") for line in head)
    return not any(map(_WHOLE_LINE.fullmatch, head))


def _values(text: str, first: Location) -> Iterator[tuple[Location, Any]]:
    decoder, line, counted, end, in_list = json.JSONDecoder(), first.line, 0, 0, False
    while found := _NEXT_VALUE.search(text, end):
        start = found.start()
        line, counted = line + text.count("\n", counted, start), start
        if found[0] == "]" if in_list else _LIST_OF_VALUES.match(text, start):
            in_list, end = not in_list, start + 1
            continue
        try:
            value, end = decoder.raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            raise _invalid(error, Location(first.file, first.line + getattr(error, "lineno", 1) - 1)) from None
        yield Location(first.file, line), value
    if in_list:
        raise DataError(Location(first.file, line), "not valid JSON: the file ends inside a list")


def _invalid(error: Exception, location: Location) -> DataError:
    problem = "nested too deeply" if isinstance(error, RecursionError) else getattr(error, "msg", error)
    return DataError(location, f"not valid JSON: {problem}")
