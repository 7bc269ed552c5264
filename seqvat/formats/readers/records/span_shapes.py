"""The many ways to write a record's spans."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NoReturn

from seqvat.common.errors import DataError, shorten
from seqvat.data.sentence import Location
from seqvat.data.spans import OUTSIDE, split_tag
from seqvat.formats.findings import Findings
from seqvat.formats.json_yaml import parse_json, parse_literal
from seqvat.formats.offsets.counting import EntityString, WrittenSpan

SpanEntry = WrittenSpan | EntityString

# Keys in lower case and without underscores, so that start_offset is also StartOffset. The first that is there wins.
_EDGES = ("{}", "{}offset", "{}char", "char{}", "{}idx", "{}index", "{}pos", "{}position", "token{}", "{}token")
_START_KEYS = (*(form.format(word) for form in _EDGES for word in ("start", "begin")), "startcharindex")
_END_KEYS = (*(form.format("end") for form in _EDGES), "endcharindex", "stop")
_PAIR_KEYS = ("span", "offsets", "offset", "position", "pos")
_LABEL_KEYS = (
    *("label", "labels", "type", "entitytype", "entitygroup", "tag", "types", "category", "slot", "entity"),
    *("labeltype", "labelname", "tagname", "entitylabel", "slotname", "class", "entityname"),
)
_QUOTE_KEYS = (
    *("text", "entity", "entitytext", "name", "mention", "word", "phrase", "span"),
    *("entityvalue", "entityname", "spantext", "surface"),
)
_ANSWER = re.compile(r"(?:^|(?<=: ))[ \t]*+(?:```(?:json)?\s*+)?([\[{].*+)", re.MULTILINE | re.DOTALL)


@dataclass(frozen=True)
class SpanParser:
    """Reads the spans of one record, in any of their shapes. `label_names` turn numbered labels into names."""

    location: Location
    findings: Findings
    label_names: Sequence[str] | None = None

    def entries(self, value: Any) -> Iterator[SpanEntry]:
        """Yield all the spans that a field's value holds."""
        match value:
            case None | "":
                pass
            case str(text) if answer := _ANSWER.search(text):  # a language model's, perhaps with words around it
                written = answer[1][: max(answer[1].rfind("]"), answer[1].rfind("}")) + 1] or answer[1]
                parsed = parse_literal(written, self.location)
                yield from self.entries(parse_json(parsed, self.location) if isinstance(parsed, str) else parsed)
            case [*pieces] if pieces and all(map(_is_tagged_piece, pieces)):
                yield from _joined_pieces(pieces)
            case [*entries]:
                for entry in entries:
                    yield from self.entry(entry)
            case {"entities": inner}:
                yield from self.entries(inner)
            case {**columns} if _are_columns(columns):  # as a data set stores a list of objects
                yield from self.entries(as_rows(columns))
            case {**by_label}:
                for label, members in by_label.items():
                    yield from self._of_label(str(label), members)
            case _:
                self._refuse(value)

    def entry(self, entry: Any) -> Iterator[SpanEntry]:
        """Yield the span that one list or object holds. With several labels it gives several."""
        match entry:
            case [int(start), int(end), str(label), str(quoted)] if len(quoted) - (end - start) in (0, 1):
                fields = {"start": start, "end": end, "label": label, "text": quoted}
            case [str(label), int(start), int(end)] if _number(label) is None:
                fields = {"start": start, "end": end, "label": label}
            case [start, end, str() | list() as label, *_] | [start, end, label] if _number(start) is not None:
                fields = {"start": start, "end": end, "label": label}
            case [str(quoted), str(label)]:
                fields = {"text": quoted, "label": label}
            case {"answer": "reject"}:  # Prodigy
                self.findings.add("span passed over", self.location, "its answer is 'reject'")
                return
            case {"points": [*points], "label": label} if all(isinstance(each, dict) for each in points):  # Dataturks
                yield from self.entries([{**point, "label": label} for point in points])
                return
            case {**written}:
                inner = (each for each in written.values() if isinstance(each, dict))
                place = next((each for each in inner if set(map(_plain, each)) & {*_START_KEYS}), {})
                fields = {_plain(key): value for key, value in (place | written).items() if value is not None}
            case _:
                self._refuse(entry)
        yield from self._from_fields(fields, entry)

    def _of_label(self, label: str, members: Any) -> Iterator[SpanEntry]:
        """Yield the spans that are listed under one label."""
        match members:
            case None | "":
                pass
            case str(quoted):
                yield from self.entry({"text": quoted, "label": label})
            case [int(start), int(end)]:
                yield from self.entry([start, end, label])
            case [*each]:
                for member in each:
                    yield from self._of_label(label, _as_quote(member))
            case dict() if all(map(_is_list_of_lists, members.values())):  # CLUENER
                for quoted, pairs in members.items():
                    yield from self.entries([{"text": quoted, "span": pair, "label": label} for pair in pairs])
            case {**fields}:
                yield from self.entry({**fields, "label": label})
            case _:
                self._refuse({label: members})

    def _from_fields(self, fields: Mapping[str, Any], entry: Any) -> Iterator[SpanEntry]:
        """Yield the spans of an object whose keys are in plain form. `entry` is the original, for messages."""
        label_keys = (*_LABEL_KEYS, *(key for key in fields if key.endswith(("label", "class"))))
        label_key = next((key for key in label_keys if fields.get(key, "") not in ("", [])), None)
        if label_key in (None, "entity") and [] in map(fields.get, ("label", "labels", "types", "taxonomy")):
            self.findings.add("span passed over", self.location, "it has no label")
            return
        labels = self._labels(fields, label_key, entry)
        edges = _edges(fields)
        quoted = _quote_in(fields, label_key, has_offsets=edges is not None)
        if edges is None:
            if quoted is None or any(map(split_tag, labels)):  # a word with its tag is no entity
                self._refuse(entry)
            yield from (EntityString(quoted, label) for label in labels)
            return
        start, end = map(_number, edges)
        if start is None or end is None:
            self._refuse(entry)
        yield from (WrittenSpan(start, end, label, quoted) for label in labels if label != OUTSIDE)

    def _labels(self, fields: Mapping[str, Any], key: str | None, entry: Any) -> list[str]:
        paths = fields.get("taxonomy")
        if key is None and isinstance(paths, list):  # Label Studio: each ends in the label
            labels = [path[-1] if isinstance(path, list) and path else None for path in paths]
        else:
            written = fields.get(key or "")
            labels = written if isinstance(written, list) else [written]
        labels = [self._name(label) if type(label) is int else label for label in labels]
        names = [label.strip() for label in labels if isinstance(label, str) and label.strip()]
        if len(names) < len(labels):
            self._refuse(entry)
        return names

    def _name(self, number: int) -> str:
        if not self.label_names or not 0 <= number < len(self.label_names):
            problem = f"expected a span with a start, an end and a label's name, but its label is the number {number}"
            raise DataError(self.location, f"{problem}; list the names in dataset_reader.tag_names")
        return self.label_names[number]

    def _refuse(self, entry: Any) -> NoReturn:
        problem = f"expected a span with a start, an end and a label's name, got {shorten(repr(entry))}"
        raise DataError(self.location, problem)


def as_rows(value: Any) -> list[Any]:
    """Return the items of a list, which a data set may store by column. Anything else has none."""
    if isinstance(value, dict) and all(isinstance(column, list) for column in value.values()):
        return [dict(zip(value, row, strict=False)) for row in zip(*value.values(), strict=False)]
    return value if isinstance(value, list) else []


def _is_list_of_lists(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(item, list) for item in value)


def _is_tagged_piece(entry: Any) -> bool:
    match entry:
        case {"entity": str(tag), "word": _, "start": int(), "end": int()}:
            return split_tag(tag) is not None
    return False


def _joined_pieces(pieces: Sequence[Mapping[str, Any]]) -> list[WrittenSpan]:
    """Join the output of a Hugging Face pipeline, which gives each piece of a word its own B- or I- tag."""
    spans: list[WrittenSpan] = []
    for piece in pieces:
        if piece["entity"] == OUTSIDE:
            continue
        prefix, label = split_tag(piece["entity"]) or ("", "")
        gap = piece["start"] - spans[-1].end if spans and spans[-1].label == label else None
        is_in_the_same_word = gap == 0 and not str(piece["word"]).startswith(("▁", "Ġ"))
        if is_in_the_same_word or (prefix in "IE" and gap in (0, 1)):
            spans[-1] = spans[-1]._replace(end=piece["end"])
        else:
            spans.append(WrittenSpan(piece["start"], piece["end"], label))
    return spans


def _edges(fields: Mapping[str, Any]) -> Sequence[Any] | None:
    """Return a span's start and end as written: None if it has no offsets, and two Nones if they are malformed."""
    start, end = (next((fields[key] for key in keys if key in fields), None) for keys in (_START_KEYS, _END_KEYS))
    if start is not None or end is not None:
        return start, end
    if type(fields.get("offset")) is type(fields.get("length")) is int:
        return fields["offset"], fields["offset"] + fields["length"]
    for pair in map(fields.get, _PAIR_KEYS):
        if isinstance(pair, list):
            return pair if len(pair) == 2 else (None, None)
    # Offsets under a name unknown here must not be traded for a search of the text.
    return (None, None) if any("start" in key or "offset" in key for key in fields) else None


def _quote_in(fields: Mapping[str, Any], label_key: str | None, *, has_offsets: bool) -> str | None:
    """Return the text that a span says it holds."""
    keys = [*_QUOTE_KEYS, *(key for key in fields if key.endswith("text") and "context" not in key)]
    if not has_offsets:  # beside offsets, a value is normalised
        keys.append("value")
    for key in keys:
        quote = fields.get(key) if has_offsets else _as_quote(fields.get(key))
        if key != label_key and type(quote) is str:
            return quote
    return None


def _as_quote(value: Any) -> Any:
    """Return a number as text, since a language model writes a year or an age as a number."""
    return str(value) if type(value) in (int, float) else value


def _are_columns(fields: Mapping[Any, Any]) -> bool:
    """Return whether an object is a list of spans that is stored by column."""
    keys = set(map(_plain, fields))
    sizes = {len(column) if isinstance(column, list) else None for column in fields.values()}
    return len(sizes) == 1 and None not in sizes and bool(keys & {*_START_KEYS, "text"} and keys & {*_LABEL_KEYS})


@lru_cache(maxsize=1024)
def _plain(key: Any) -> str:
    """Return a key in lower case and without underscores."""
    return str(key).lower().replace("_", "")


def _number(edge: Any) -> int | None:
    """Return an offset as an integer, or None. Spreadsheets and pandas turn 5 into "5" or 5.0."""
    if type(edge) is int:
        return edge
    digits = str(edge).removesuffix(".0") if isinstance(edge, float | str) else ""
    return int(digits) if digits.isdecimal() and len(digits) < 12 else None
