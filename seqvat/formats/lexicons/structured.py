"""Lists in JSON and YAML: plain ones, spaCy's patterns, and Rasa's lookup tables and regexes."""

import json
import math
from collections.abc import Iterator
from itertools import product
from typing import Any

from seqvat.common.errors import DataError, shorten
from seqvat.data.sentence import Location
from seqvat.formats.files import read_text, unless_error
from seqvat.formats.findings import Findings
from seqvat.formats.json_yaml import child, compose, examples_of, json_values
from seqvat.formats.lexicons.entries import Entry, ListFile, entry_of, roles_of
from seqvat.formats.lexicons.tables import name_columns
from seqvat.formats.readers.markup import MarkupReader
from seqvat.formats.readers.rasa import Rasa

_RASA_KEYS = ("nlu", "version", "stories", "rules", "responses", "flows")
_WORD_ATTRIBUTES = {"ORTH", "TEXT", "LOWER", "NORM"}
_MAX_SPELLINGS = 10_000  # of one token pattern


def read_json(file: ListFile) -> Iterator[Entry]:
    values, label = list(unless_error(json_values(file.path, file.encoding))), file.label
    if len(values) > 1 and all(_is_pair(value) for _, value in values):
        names, roles = name_columns(file, [pair for _, pair in values])
        yield from (entry_of(where, dict(zip(names, pair, strict=True)), roles, label) for where, pair in values)
        return
    for where, value in values:
        yield from _entries(where, value, label, file.findings)


def read_rasa(file: ListFile, reader: type[MarkupReader]) -> Iterator[Entry]:
    for text, location, kind, name in reader(encoding=file.encoding).examples(file.path, file.findings):
        if kind == "lookup":
            yield Entry(location, text, name)
        elif kind == "regex":
            yield Entry(location, text, name, is_regex=True)


def read_yaml(file: ListFile) -> Iterator[Entry]:
    """Yield the entries of Rasa's training data, of a list, or of a list under each label."""
    path = file.path
    root = compose(read_text(path, encoding=file.encoding), path)

    def entries(listed: Any, label: str) -> Iterator[Entry]:
        return (Entry(Location(path, line), text, label) for line, text in examples_of(listed, path))

    if any(child(root, key) for key in _RASA_KEYS):
        yield from read_rasa(file, Rasa)
    elif root is not None and root.id == "mapping":
        for name, listed in root.value:
            if name.id != "scalar" or listed.id != "sequence":
                raise DataError(Location(path, name.start_mark.line + 1), "expected a label, and a list under it")
            yield from entries(listed, name.value)
    else:
        yield from entries(root, file.label)


def _is_pair(value: Any) -> bool:
    return isinstance(value, list) and len(value) == 2 and all(isinstance(cell, str) for cell in value)


def _entries(where: Location, value: Any, label: str, findings: Findings) -> Iterator[Entry]:
    if isinstance(value, str | int | float):
        yield Entry(where, str(value), label)
    elif isinstance(value, list):
        for item in value:
            yield from _entries(where, item, label, findings)
    elif isinstance(value, dict):
        yield from _object_entries(where, value, label, findings)


def _object_entries(where: Location, value: dict[str, Any], label: str, findings: Findings) -> Iterator[Entry]:
    """Yield the entries of an object: Rasa's data, one entry, or a table between phrases and labels."""
    roles = roles_of(value)
    listed = value[roles.get("regex") or roles["phrase"]] if roles.keys() & {"regex", "phrase"} else None
    has_label = isinstance(value.get(roles.get("label", "")), str)
    if isinstance(value.get("rasa_nlu_data"), dict):
        yield from _rasa_entries(where, value["rasa_nlu_data"], findings)
    elif isinstance(listed, list) and has_label:
        if any(isinstance(each, dict) for each in listed):
            listed = _spellings(where, listed, findings)
        for text in listed:
            yield entry_of(where, value | {roles.get("regex") or roles["phrase"]: text}, roles, label)
    elif isinstance(listed, str | bool):
        yield entry_of(where, value, roles, label)
    elif all(isinstance(each, list) for each in value.values()):
        for name, each in value.items():
            yield from _entries(where, each, name, findings)
    elif all(isinstance(each, str) for each in value.values()) and "label" not in roles:
        yield from (Entry(where, phrase, name) for phrase, name in value.items())
    else:
        problem = 'expected {"label": ..., "pattern": ...}, or a list of phrases under each label'
        raise DataError(where, f"{problem}; got {shorten(json.dumps(value))}")


def _rasa_entries(where: Location, data: dict[str, Any], findings: Findings) -> Iterator[Entry]:
    try:
        for regex in data.get("regex_features", []):
            yield Entry(where, str(regex["pattern"]), str(regex["name"]), is_regex=True)
        for table in data.get("lookup_tables", []):
            if isinstance(table["elements"], str):
                findings.add(
                    "passed over", where, f"the lookup table {table['name']} is a file of its own; name it too"
                )
            else:
                yield from _entries(where, table["elements"], str(table["name"]), findings)
    except (KeyError, TypeError):
        raise DataError(where, "a regex needs a name and a pattern, and a lookup table a name and elements") from None


def _spellings(where: Location, tokens: list[Any], findings: Findings) -> list[str]:
    """Return the phrases that one of spaCy's token patterns stands for, if it only spells words out."""
    choices = list(map(_choices, tokens))
    if not 0 < math.prod(map(len, choices)) <= _MAX_SPELLINGS:
        findings.add("token pattern passed over; write it as a regex", where, shorten(json.dumps(tokens)))
        return []
    return [" ".join(filter(None, words)) for words in product(*choices) if any(words)]


def _choices(token: Any) -> list[str]:
    """Return the words that one token of a pattern allows, with "" if it is optional. Any other token gives none."""
    conditions = {key.upper(): value for key, value in token.items()} if isinstance(token, dict) else {}
    operator = conditions.pop("OP", None)
    if len(conditions) != 1 or not _WORD_ATTRIBUTES.issuperset(conditions) or operator not in (None, "?"):
        return []
    match list(conditions.values()):
        case [str(word)]:
            words = [word]
        case [{"IN": list(listed), **others}] if not others:
            words = list(map(str, listed))
        case _:
            return []
    return [*words, ""] if operator else words
