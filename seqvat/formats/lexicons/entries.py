"""A file of lists and one of its entries, whatever their format."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from seqvat.common.errors import DataError, shorten
from seqvat.data.sentence import Location
from seqvat.formats.file_sample import FileSample
from seqvat.formats.files import suffix_of, unpacked_name
from seqvat.formats.findings import Findings

_ROLES = {
    "regex": "regex regexp regular_expression",
    "phrase": "phrase pattern term text entry surface_form string mention word keyword name value entity",
    "label": "label entity_type type tag category class slot entity",
    "rule": "rule is_rule",
    "id": "kb_id id",
}
_YES, _NO = "true yes y 1 1.0 x rule".split(), ["", *"false no n 0 0.0 none".split()]


class Entry(NamedTuple):
    where: Location
    text: str
    label: str
    is_regex: bool = False
    is_rule: bool = False
    id: str = ""


@dataclass(frozen=True)
class ListFile:
    path: str
    encoding: str | None
    types: Collection[str]
    """The model's, which show the column that holds the labels."""
    findings: Findings

    @property
    def label(self) -> str:
        """The label of entries that have none, which is the file's name."""
        return Path(unpacked_name(self.path)).stem

    @cached_property
    def sample(self) -> FileSample:
        return FileSample(self.path, encoding=self.encoding)

    @property
    def suffix(self) -> str:
        return suffix_of(self.path)


def roles_of(names: Iterable[str]) -> dict[str, str]:
    """Return, for each role such as "phrase" or "label", which of a header's or a record's names holds it."""
    written = {re.sub(r"\W+", "_", name.strip().lower()): name for name in names}
    roles: dict[str, str] = {}
    for role, choices in _ROLES.items():
        for choice in choices.split():
            name = written.pop(choice, None) or written.pop(choice + "s", None)
            if name:
                roles[role] = name
                break
    return roles


def entry_of(where: Location, record: Mapping[str, Any], roles: Mapping[str, str], default_label: str) -> Entry:
    """Return the entry that a row or an object states."""
    cells = {role: "" if record[name] is None else str(record[name]).strip() for role, name in roles.items()}
    rule = cells.get("rule", "").lower()
    if rule not in (*_YES, *_NO):
        raise DataError(where, f"`{roles['rule']}` must be true, false or empty, not {shorten(cells['rule'])!r}")
    phrase, regex = cells.get("phrase", ""), cells.get("regex", "")
    if phrase and regex.lower() in (*_YES, *_NO):  # this column only says whether the phrase is one
        regex = phrase if regex.lower() in _YES else ""
    label = cells.get("label", default_label)
    if regex and "label" not in roles and roles.get("phrase", "").lower() in ("name", "entity"):
        label = phrase
    return Entry(where, regex or phrase, label, is_regex=bool(regex), is_rule=rule in _YES, id=cells.get("id", ""))
