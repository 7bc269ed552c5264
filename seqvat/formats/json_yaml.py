"""JSON, Python literals and YAML, with the line on which each value starts. No code is run."""

import ast
import json
import re
import warnings
from collections.abc import Iterator
from contextlib import suppress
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


_LIST_OR_OBJECT = re.compile(r"""\[\s*+([\[{("'].*|[-\d,\s]*+)\]|\{\s*+(["'].*)?\}""", re.DOTALL)
_PYTHON_STRING = re.compile(r"""'(?:[^'\\]|\\.)*+'?|"(?:[^"\\]|\\.)*+"?""", re.DOTALL)


MAX_NESTING = 100  # deeper, and the C parser would overflow its stack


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


def looks_like_literal(text: str) -> bool:
    return bool(_LIST_OR_OBJECT.fullmatch(text.strip()))


def parse_literal(text: str, location: Location) -> Any:
    """The text itself, if it is no list or object. No code is run."""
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
    """The tree of YAML nodes, which know their lines. No object is constructed."""
    import yaml

    loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
    try:
        depth = 0
        event: Any
        for event in yaml.parse(text, loader):
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if depth > MAX_NESTING:
                raise DataError(
                    f"{name}:{event.start_mark.line + 1}", f"nested deeper than the limit of {MAX_NESTING} levels"
                )
        return yaml.compose(text, loader)
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        problem = getattr(error, "problem", None) or str(error).splitlines()[0]
        raise DataError(f"{name}:{mark.line + 1}" if mark else name, f"not valid YAML: {problem}") from None


def examples_of(node: Any, name: str) -> Iterator[tuple[int, str]]:
    if node is not None and node.id == "scalar":
        for offset, line in enumerate(node.value.split("\n"), start=node.start_mark.line + 2):
            if line.strip() and not line.lstrip().startswith("#"):
                if not (example := re.fullmatch(r"\s*-(.*)", line, re.DOTALL)):
                    raise DataError(f"{name}:{offset}", "an example must start with '- '")
                yield offset, example[1]
    for item in items(node):
        text = child(item, "text") or item
        if text.id != "scalar":
            raise DataError(f"{name}:{item.start_mark.line + 1}", "expected an example's text; write `examples: |`")
        yield text.start_mark.line + 1, text.value


def child(node: Any, key: str) -> Any:
    pairs = node.value if node is not None and node.id == "mapping" else ()
    return next((value for name, value in pairs if name.value == key), None)


def items(node: Any) -> list[Any]:
    """Each once, so that aliases cannot multiply a small file."""
    return list({id(item): item for item in node.value}.values()) if node is not None and node.id == "sequence" else []
