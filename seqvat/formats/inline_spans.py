"""Spans written inside the text: `[slot : words]` (MASSIVE), `[words](slot)` and `[words]{"entity": ...}` (Rasa)."""

import json
import re

from seqvat.common.errors import DataError
from seqvat.data.entities import Entity
from seqvat.data.schemes import Span
from seqvat.data.sentence import Location

MASSIVE = re.compile(r"\[\s*+(?P<slot>[\w.-]++)\s*+(?:(?<=\s):|:(?=\s))(?P<value>[^\[\]]*+)\]")
RASA = re.compile(
    r"\[(?P<words>[^\[\]]++)\]"
    r"(?:\((?P<name>[^():\[]++)(?::(?P<synonym>[^()\[]*+))?\)|(?P<json>\{[^{}\[]*+\}|\[\{[^\[\]]*+\]))"
)
# `[slot:words]` is too common in prose to mark a file as markup, but inside such a file it is a slot.
_ANY_SLOT = r"\[\s*+(?P<slot>[\w.-]++)\s*+(?:(?<=\s):|:(?=\s)|(?<!\d):(?!//))(?P<value>[^\[\]]*+)\]"
_EITHER = re.compile(f"{RASA.pattern}|{_ANY_SLOT}")
_BROKEN_ENTITY = re.compile(r"\][({]")
_BROKEN = re.compile(rf"\[\s*+[\w.-]++ : |{_BROKEN_ENTITY.pattern}")


def has_markup(text: str) -> bool:
    return bool(MASSIVE.search(text) or RASA.search(text))


def parse_markup(
    marked: str, location: Location, *, roles: bool | None = None, is_rasa: bool = False
) -> tuple[str, list[Entity]]:
    """The text without its markup, and the entities over its characters.

    With `roles`, a span's label is `entity.role`. If that is False, roles and groups are left out altogether.
    To Rasa, `[note: urgent]` is plain text.
    """
    pieces, entities, length, position = [], [], 0, 0
    for match in (RASA if is_rasa else _EITHER).finditer(marked):
        before, words = marked[position : match.start()], (match["words"] or match["value"]).strip()
        start = length + len(before)
        for type, role, group, value in _attributes(match, location):
            span = Span(start, start + len(words), f"{type}.{role}" if roles and role else type)
            entities.append(
                Entity(span, type, value=value) if roles is False else Entity(span, type, role, group, value)
            )
        pieces += [before, words]
        length, position = start + len(words), match.end()
    text = "".join(pieces) + marked[position:]
    if broken := (_BROKEN_ENTITY if is_rasa else _BROKEN).search(text):
        raise DataError(
            location, f"unfinished or nested markup near {text[max(0, broken.start() - 15) : broken.end() + 15]!r}"
        )
    return text, entities


def _attributes(match: re.Match[str], location: Location) -> list[tuple[str, str | None, str | None, str | None]]:
    """The type, role, group and value of each entity on the marked words."""
    if not match["json"]:
        return [((match["name"] or match["slot"]).strip(), None, None, _optional(match["synonym"]))]
    try:
        parsed = json.loads(match["json"])
        return [
            (e["entity"].strip(), _optional(e.get("role")), _optional(e.get("group")), _optional(e.get("value")))
            for e in (parsed if isinstance(parsed, list) else [parsed])
        ]
    except (ValueError, LookupError, TypeError, AttributeError):
        raise DataError(location, f'expected {{"entity": "name"}} after [{match["words"][:40]}]') from None


def _optional(value: object) -> str | None:
    return None if value in (None, "") else str(value)
