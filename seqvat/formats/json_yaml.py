"""Parsing JSON, Python literals and YAML. No code is run."""

import ast
import json
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from typing import Any

from seqvat.common.errors import DataError
from seqvat.data.sentence import Location
from seqvat.formats.files import display_name, lines_or_errors, unless_error

MAX_DOCUMENT_LENGTH = 500_000_000
"""Characters in a JSON document, which may all stand on one line."""

_NEXT_VALUE = re.compile(r"[^\s,]")
_WHOLE_LINE = re.compile(r"[\[{].*[}\]]")
_LIST_OR_OBJECT = re.compile(r"""\[\s*+([\[{("'].*|[-\d,\s]*+)\]|\{\s*+(["'].*)?\}""", re.DOTALL)
_PYTHON_STRING = re.compile(r"""'(?:[^'\\]|\\.)*+'?|"(?:[^"\\]|\\.)*+"?""", re.DOTALL)


def json_values(path: str, encoding: str | None = None) -> Iterator[tuple[Location, Any]]:
    """Yield the values of a JSON document, or of JSON Lines, which are streamed. A list of records gives its items.

    A value's place is its line, or in a document its number. A bad line of JSON Lines gives an error in its place.
    """
    name = display_name(path)
    lines = lines_or_errors(path, max_length=MAX_DOCUMENT_LENGTH, encoding=encoding)
    filled = ((number, line) for number, line in lines if str(line).strip())
    head = list(islice(filled, 2))
    if is_json_document([str(line) for _, line in head]):
        by_number = dict(unless_error(chain(head, filled)))
        text = "\n".join(by_number.get(number, "") for number in range(1, max(by_number) + 1))
        for number, value in enumerate(_values_in(text, Location(name, 1)), start=1):
            yield Location(f"{name}, item", number), value
        return
    for number, line in chain(head, filled):
        location = Location(name, number)
        try:
            values = [line] if isinstance(line, DataError) else _values_in(line, location)
        except DataError as error:
            values = [error]
        yield from ((location, value) for value in values)


def is_json_document(lines: Sequence[str]) -> bool:
    """Return whether JSON that starts with these lines is one document, and not JSON Lines."""
    head = list(islice(filter(None, map(str.strip, lines)), 2))
    if not head or not head[0].startswith(("[", "{")):
        return False
    if len(head) == 1 and head[0].startswith("["):
        return True
    if head[0].endswith(("[", "{", ",", ":")):
        return True
    if head[0].startswith("["):
        return not all(line.endswith("]") for line in head)
    return not any(map(_WHOLE_LINE.fullmatch, head))  # the first of JSON Lines may be broken


def parse_json(text: str, location: Location) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise _invalid(error, location) from None


def _values_in(text: str, first_line: Location) -> list[Any]:
    """Return the values that follow one another in the text, as `jq` prints them. A list of records gives its items."""
    decoder, values, end = json.JSONDecoder(), [], 0
    while start := _NEXT_VALUE.search(text, end):
        try:
            value, end = decoder.raw_decode(text, start.start())
        except (ValueError, RecursionError) as error:
            line = first_line.line + getattr(error, "lineno", 1) - 1
            raise _invalid(error, first_line._replace(line=line)) from None
        # One record may be a list too, such as ["text", {"entities": []}].
        if isinstance(value, list) and not (value and isinstance(value[0], str)):
            values += value
        else:
            values.append(value)
    return values


def _invalid(error: Exception, location: Location) -> DataError:
    problem = "nested too deeply" if isinstance(error, RecursionError) else getattr(error, "msg", error)
    return DataError(location, f"not valid JSON: {problem}")


def looks_like_literal(text: str) -> bool:
    return bool(_LIST_OR_OBJECT.fullmatch(text.strip()))


def parse_literal(text: str, location: Location) -> Any:
    """Parse a list or an object as JSON, Python or NumPy writes it. Any other text is returned as it is."""
    if not looks_like_literal(text):
        return text
    if re.fullmatch(r"[-\[\]\d\s]+", text):  # as NumPy prints numbers
        text = re.sub(r"(?<=\d)\s++(?=[-\d])", ",", text)
    with suppress(DataError):
        return parse_json(text, location)
    # NumPy prints no commas, and Python would glue such strings together.
    lacks_commas = not set(",:") & set(_PYTHON_STRING.sub("", text))
    literal = _PYTHON_STRING.sub(r"\g<0>,", text) if lacks_commas else text
    with suppress(ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        with warnings.catch_warnings(action="ignore"):
            value = ast.literal_eval(literal.strip())
        return json.loads(json.dumps(value))  # tuples become lists
    return text


def compose(text: str, name: str) -> Any:
    """Return the tree of YAML nodes, which know their lines. No object is constructed."""
    import yaml

    try:
        return yaml.compose(text, yaml.SafeLoader)  # the parser in C would overflow its stack on deep nesting
    except RecursionError:
        raise DataError(name, "not valid YAML: nested too deeply") from None
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        problem = getattr(error, "problem", None) or str(error).splitlines()[0]
        raise DataError(f"{name}:{mark.line + 1}" if mark else name, f"not valid YAML: {problem}") from None


def examples_of(node: Any, name: str) -> Iterator[tuple[int, str]]:
    """Yield the line and text of each example in a YAML list, or in a block of lines that start with `-`."""
    if node is not None and node.id == "scalar":
        for number, line in enumerate(node.value.split("\n"), start=node.start_mark.line + 2):
            if not line.strip() or line.lstrip().startswith("#"):
                continue
            if not line.lstrip().startswith("-"):
                raise DataError(f"{name}:{number}", "an example must start with '- '")
            yield number, line.lstrip().removeprefix("-")
    for item in items(node):
        text = child(item, "text") or item
        if text.id != "scalar":
            raise DataError(f"{name}:{item.start_mark.line + 1}", "expected an example's text; write `examples: |`")
        yield text.start_mark.line + 1, text.value


def child(node: Any, key: str) -> Any:
    """Return the node under a key of a YAML mapping, or None."""
    if node is None or node.id != "mapping":
        return None
    return next((value for name, value in node.value if name.value == key), None)


def items(node: Any) -> list[Any]:
    """Return the nodes of a YAML list. Each comes once, so that aliases cannot multiply a small file."""
    if node is None or node.id != "sequence":
        return []
    return list({id(item): item for item in node.value}.values())
