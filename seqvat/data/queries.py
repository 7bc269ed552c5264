"""The input of `predict`: one query for each line, blank ones included."""

import re
from collections.abc import Iterator
from typing import Any

from seqvat.data.files import display_name, read_lines
from seqvat.data.json_values import parse_json
from seqvat.data.sentence import Location
from seqvat.errors import DataError

_OBJECT_START = re.compile(r'\s*\{\s*"[^"]*"\s*:')


def read_queries(
    path: str, *, input_format: str = "auto", pretokenized: bool = False
) -> Iterator[tuple[Location, dict[str, Any]]]:
    """Text and JSON lines may mix. Broken JSON is an error if the file began with an object, and text otherwise."""

    must_be_json = input_format == "jsonl"
    is_first = True
    for number, line in read_lines(path):
        location = Location(display_name(path), number)
        query: dict[str, Any] = {"text": line}
        opens_object = input_format == "auto" and bool(_OBJECT_START.match(line))
        if line.strip() and (opens_object or input_format == "jsonl"):
            must_be_json |= is_first
            query = _parse(line, location) if must_be_json else _query_or_text(line, location)
        is_first &= not line.strip()
        text = query.get("text", query.get("sentence"))
        if pretokenized and "words" not in query and isinstance(text, str):
            query = {**query, "words": re.findall(r"[^ \t\r\n]+", text)}
        yield location, query


def _parse(line: str, location: Location) -> dict[str, Any]:
    try:
        query = parse_json(line, location)
    except DataError as error:
        raise DataError("", f"{error}. If these lines are plain text, pass --input-format text.") from None
    if not isinstance(query, dict):
        raise DataError(location, "expected a JSON object with `text`, `sentence` or `words`")
    return query


def _query_or_text(line: str, location: Location) -> dict[str, Any]:
    try:
        query = _parse(line, location)
    except DataError:
        return {"text": line}
    return query if query.keys() & {"text", "sentence", "words"} else {"text": line}
