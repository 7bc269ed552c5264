"""Lines as the input of `predict`: one query for each line, blank ones included."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from seqvat.common.errors import DataError
from seqvat.data.sentence import Location
from seqvat.formats.files import display_name, lines_or_errors
from seqvat.formats.json_values import parse_json

_OBJECT_START = re.compile(r'\s*\{\s*"[^"]*"\s*:')
_DOCUMENT_START = re.compile(r'[\[{]$|\[\s*\{\s*"')
_IF_TEXT = "If these lines are plain text, pass --input-format text."


def queries_or_errors(
    path: str, *, input_format: str = "auto", encoding: str | None = None
) -> Iterator[tuple[Location, dict[str, Any] | DataError]]:
    """Text and JSON lines may mix. Broken JSON is an error if the file began with an object, and text otherwise."""
    first_line = ""
    for number, line in lines_or_errors(path, encoding=encoding, is_prose=True):
        location = Location(display_name(path), number)
        if isinstance(line, DataError):
            yield location, line
            continue
        first_line = first_line or line.strip()
        if input_format != "text" and _DOCUMENT_START.match(first_line):
            raise DataError(location, f"this is one JSON document, and `predict` reads one object a line. {_IF_TEXT}")
        query: dict[str, Any] | DataError = {"text": line}
        try:
            if input_format == "jsonl" and line.strip():
                query = _parse(line, location)
            elif input_format == "auto":
                query = _recognise(line, first_line, location)
        except DataError as error:
            query = error
        yield location, query


def split_at_spaces(query: dict[str, Any]) -> dict[str, Any]:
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


def _recognise(line: str, first_line: str, location: Location) -> dict[str, Any]:
    if line.lstrip().startswith("{") and _OBJECT_START.match(first_line):
        return _parse(line, location)
    if _OBJECT_START.match(line):
        with suppress(DataError):
            if (query := _parse(line, location)).keys() & {"text", "sentence", "words"}:
                return query
    return {"text": line}
