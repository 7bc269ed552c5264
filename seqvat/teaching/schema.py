"""What a teacher is asked to mark."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from seqvat.common.errors import DataError, did_you_mean
from seqvat.formats.files import read_text
from seqvat.formats.json_yaml import compose

SchemaSource = str | os.PathLike[str] | Mapping[str, Any] | Sequence[str]
"""A YAML or JSON file, what such a file holds, or just the names of the types."""

_KEYS = ("about", "types", "intents")


@dataclass(frozen=True, kw_only=True)
class Schema:
    """The span types and intents that a teacher is asked for, each with a description that may be empty."""

    about: str = ""
    types: Mapping[str, str] = field(default_factory=dict)
    intents: Mapping[str, str] = field(default_factory=dict)

    def refuse_if_unrelated(self, types: set[str], where: str) -> None:
        if types and self.types and types.isdisjoint(self.types):
            raise DataError(where, f"it shares no type with the schema: it has {', '.join(sorted(types))}")

    @classmethod
    def read(cls, source: SchemaSource) -> "Schema":
        where, given = "schema", source
        if isinstance(source, str | os.PathLike):
            where = os.fspath(source)
            given = _as_written(compose(read_text(where).replace("\t", " "), where), where)  # JSON may have tabs
        if not isinstance(given, Mapping):
            given = {"types": given}
        for key in given:
            if key not in _KEYS:
                raise DataError(where, f"unknown key {key!r}. {did_you_mean(str(key), _KEYS)}")
        types, intents = (_described(given.get(key) or {}, key, where) for key in ("types", "intents"))
        if not (types or intents):
            raise DataError(where, "it names no `types` and no `intents`")
        about = given.get("about") or ""
        if not isinstance(about, str):
            raise DataError(where, "`about` must be text")
        return cls(about=about.strip(), types=types, intents=intents)


def named(label: object, names: Iterable[str]) -> str | None:
    """Return the one of `names` that a teacher means, though it may write it in another case."""
    names, wanted = list(names), str(label).strip()
    if wanted in names:
        return wanted
    return next((name for name in names if name.casefold() == wanted.casefold()), None)


def _as_written(node: Any, where: str, depth: int = 0) -> Any:
    """Read a YAML node with every scalar as text, since YAML would make `false` of an intent called `no`."""
    if node is None or node.id == "scalar":
        return "" if node is None or (depth > 0 and node.tag.endswith(":null")) else node.value
    if depth > 1:
        raise DataError(f"{where}:{node.start_mark.line + 1}", "expected a name or a description, as plain text")
    if node.id == "sequence":
        return [_as_written(item, where, depth + 1) for item in node.value]
    entries: dict[str, Any] = {}
    for key, value in node.value:
        if key.id != "scalar" or key.value in entries:
            raise DataError(f"{where}:{key.start_mark.line + 1}", "each name must be plain text, and stand once")
        entries[key.value] = _as_written(value, where, depth + 1)
    return entries


def _described(entries: object, key: str, where: str) -> dict[str, str]:
    if isinstance(entries, list | tuple) and all(isinstance(name, str) for name in entries):
        entries = dict.fromkeys(entries)
    if not isinstance(entries, Mapping) or not all(
        isinstance(name, str) and name.strip() and isinstance(description or "", str)
        for name, description in entries.items()
    ):
        raise DataError(where, f"`{key}` must list names, or give each name a description")
    return {name.strip(): " ".join((description or "").split()) for name, description in entries.items()}
