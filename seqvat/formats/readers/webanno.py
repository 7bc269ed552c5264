"""WebAnno TSV 3, which INCEpTION exports: one word a line, and a column for each feature of each layer."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import chain, repeat
from typing import Any, NamedTuple

from seqvat.common.errors import DataError, did_you_mean, shorten
from seqvat.data.sentence import Location
from seqvat.data.spans import Relation, Span
from seqvat.data.text import Offsets, find_words, join_words
from seqvat.formats.files import display_name
from seqvat.formats.findings import Findings
from seqvat.formats.links import pass_over
from seqvat.formats.readers.base import DatasetReader, FileSample
from seqvat.formats.readers.span_reader import MarkedText, MarkedTextReader

_LAYER = re.compile(r"#T_(SP|CH|RL)=([^|]+)\|?(.*)")
_SOURCE = re.compile(r"([\d.-]+)(?:\[(\d+)_(\d+)\])?")
_TOKEN = re.compile(r"\d+-\d+(\.\d+)?\t(\d{1,12})-(\d{1,12})\t([^\t]*)\t?(.*)")
_STACKED = re.compile(r"(?:[^|\\]|\\.?)++")
_ID = re.compile(r"(?<!\\)\[(\d+)\]$")
_ESCAPE = re.compile(r"\\([\\\[\]|_;*tnrf]|->)")
_CONTROLS = {"t": "\t", "n": "\n", "r": "\r", "f": "\f"}
_WORD_LAYERS = {"POS", "Lemma", "Stem", "MorphologicalFeatures", "SurfaceForm", "Token", "Sentence", "PdfPage"}
_LABEL_NAME = re.compile(r"value|label|type|tag|class|categor|entity", re.IGNORECASE)


class _Feature(NamedTuple):
    layer: str
    name: str
    column: int

    def __str__(self) -> str:
        return f"{self.layer}.{self.name}".removesuffix(".")


class _Row(NamedTuple):
    is_part: bool
    """Whether it is a sub-token: some of the characters of the word above it."""
    start: int
    end: int
    word: str
    cells: list[str]
    number: str


@dataclass
class _Block:
    location: Location
    id: str | None = None
    lines: list[str] = field(default_factory=list)
    rows: list[_Row] = field(default_factory=list)


@DatasetReader.register("webanno")
class WebAnno(MarkedTextReader):
    """WebAnno TSV 3, as INCEpTION exports it. `layer` holds the spans, such as "NamedEntity.value"."""

    def __init__(self, *, layer: str | None = None, **options: Any) -> None:
        super().__init__(**options)
        self.layer = layer

    @classmethod
    def recognises(cls, sample: FileSample) -> float:
        return 0.95 if next(filter(str.strip, sample.lines), "").startswith("#FORMAT=WebAnno TSV 3") else 0

    def texts(self, path: str, findings: Findings) -> Iterator[MarkedText]:
        name, lines = display_name(path), list(self.lines(path))
        features, relations, width = _features(line for _, line in lines)
        blocks = list(_blocks(lines, width, name))
        feature = self._choose(features, [row for block in blocks for row in block.rows], name, findings)
        findings.format = f"WebAnno TSV, {feature or 'with no layer of spans'}"
        if not feature:
            findings.add("no spans", name, "all its text counts as O; if it was never labelled, remove the file")
        identifier = next((each for each in features if feature and each[:2] == (feature.layer, "identifier")), None)
        for block in blocks:
            text, offsets = _text(block)
            spans = _spans(block.rows, text, offsets, feature) if feature else {}
            layers = relations.get(feature.layer, ()) if feature else ()
            links = [each for layer in layers for each in _relations(block, spans, *layer, findings)]
            ids = {
                span: value
                for row in (block.rows if identifier and identifier != feature else ())
                for value, id in _annotations(row, identifier)  # type: ignore[arg-type]
                if value and (span := spans.get(id or row.number))
            }
            yield MarkedText(text, [*spans.values()], block.location, block.id, offsets, name, False, links, ids)

    def _choose(self, features: list[_Feature], rows: list[_Row], name: str, findings: Findings) -> _Feature | None:
        values = {f: {value for row in rows for value, _ in _annotations(row, f)} for f in features}

        def merit(feature: _Feature) -> tuple[bool, ...]:
            is_entity = str(feature) == "NamedEntity.value"
            is_label = bool(_LABEL_NAME.search(feature.name)) or feature.name.lower() == feature.layer.lower()
            return bool(values[feature]), is_entity, any(values[feature]), is_label

        if self.layer:
            wanted = [feature for feature in features if self.layer in (feature.layer, str(feature))]
            if not wanted:  # a document's header may list only the layers that it uses
                findings.add("no such layer", name, f"{self.layer!r}. {did_you_mean(self.layer, map(str, features))}")
            return max(wanted, key=merit, default=None)
        candidates = [feature for feature in features if feature.layer not in _WORD_LAYERS]
        chosen = max(candidates, key=merit, default=None)
        for other in candidates or features:
            is_unread = any(values[other]) or (values[other] and not other.name)
            if other != chosen and is_unread and str(other) != "NamedEntity.identifier":
                findings.add("labels ignored", name, f"to read the layer {other}, set the reader's layer: '{other}'")
        return chosen


def _features(lines: Iterable[str]) -> tuple[list[_Feature], dict[str, list[tuple[_Feature, int]]], int]:
    """The span layers' features; by span layer, the label and the head column of its relations; and the width."""
    features, relations, width = [], defaultdict(list), 0
    for kind, path, written in (match.groups() for line in lines if (match := _LAYER.match(line.rstrip()))):
        layer, names = path.rpartition(".")[2], written.split("|")
        own = [_Feature(layer, name, width + place) for place, name in enumerate(names)]
        if kind == "SP":  # a slot has a role, then a target
            features += [each for each in own if not (each.name.startswith("ROLE_") or "." in each.name)]
        elif kind == "RL":
            label = next((each for each in own[:-1] if _LABEL_NAME.search(each.name)), own[0])
            relations[names[-1].removeprefix("BT_").rpartition(".")[2]].append((label, own[-1].column))
        width += len(names)
    return features, relations, width


def _relations(
    block: _Block, spans: Mapping[str, Span], label: _Feature, column: int, findings: Findings
) -> Iterator[Relation]:
    """A relation stands on its tail's row. It names its head's row, and in brackets the ids that the two have."""
    for row in block.rows:
        names = [value for value, _ in _annotations(row, label)] if label.column != column else []
        for (number, head_id, tail_id), name in zip(_SOURCE.findall(row.cells[column]), chain(names, repeat(""))):  # noqa: B905
            head, tail = spans.get(head_id.lstrip("0") or number), spans.get(tail_id.lstrip("0") or row.number)
            if head and tail:
                yield Relation(head, tail, name or label.layer)
            else:
                pass_over(name or label.layer, block.location, findings)


def _blocks(lines: list[tuple[int, str]], width: int, name: str) -> Iterator[_Block]:
    block = None
    for number, line in [*lines, (0, "")]:
        if block and block.rows and (not line.strip() or line.startswith("#")):
            yield block
            block = None
        if line.startswith(("#Text=", "#Sentence.id=")):
            block = block or _Block(Location(name, number))
            key, _, value = line.partition("=")
            if key == "#Text":
                block.lines.append(value)
            else:
                block.id = value.strip()
        elif line.strip() and not line.startswith("#"):
            block = block or _Block(Location(name, number))
            token = _TOKEN.fullmatch(line)
            if not token or (token[1] and not block.rows):
                raise DataError(f"{name}:{number}", f"expected a word's number, offsets and text: {shorten(line)!r}")
            cells = token[5].rstrip("\t ").split("\t")
            if width and len(cells) != width:
                raise DataError(f"{name}:{number}", f"the header names {width} columns, and this word has {len(cells)}")
            block.rows.append(
                _Row(bool(token[1]), int(token[2]), int(token[3]), token[4], cells, line.partition("\t")[0])
            )


def _text(block: _Block) -> tuple[str, Offsets]:
    """Words are found by their text, since the offsets count UTF-16 units from the start of the document."""
    written = [row.word for row in block.rows if not row.is_part]
    text, words = _unescaped("\n".join(block.lines)), list(map(_unescaped, written))
    offsets = find_words(words, text) or find_words(written, text)  # not every version escapes words
    return (text, offsets) if offsets else join_words(words)


def _spans(rows: list[_Row], text: str, offsets: Offsets, feature: _Feature) -> dict[str, Span]:
    """By id, or by row. Rows that share an id in brackets make one span. A sub-token with that id gives the edge."""
    pieces: dict[str, dict[int, Span]] = {}  # by annotation, then by word
    position, word_row = -1, rows[0]
    for row in rows:
        if not row.is_part:
            position, word_row = position + 1, row
        start, end = offsets[position]
        if row.is_part:
            word = text[start:end]
            start, end = (start + _characters_in(word, edge - word_row.start) for edge in (row.start, row.end))
        for depth, (value, id) in enumerate(_annotations(row, feature)):
            pieces.setdefault(id or row.number + "'" * depth, {})[position] = Span(start, end, value or feature.layer)
    return {key: min(by_word.values())._replace(end=max(by_word.values()).end) for key, by_word in pieces.items()}


def _annotations(row: _Row, feature: _Feature) -> Iterator[tuple[str, str | None]]:
    """The value and id of each annotation in a cell. `_` is no annotation, and `*` one with no value."""
    for stacked in _STACKED.findall(row.cells[feature.column].strip()):
        id = _ID.search(stacked)
        value = stacked[: id.start()] if id else stacked
        if value != "_":
            yield "" if value == "*" else _unescaped(value), id[1] if id else None


def _characters_in(word: str, units: int) -> int:
    return len(word.encode("utf-16-le")[: 2 * max(units, 0)].decode("utf-16-le", "ignore"))


def _unescaped(text: str) -> str:
    return _ESCAPE.sub(lambda match: _CONTROLS.get(match[1], match[1]), text)
