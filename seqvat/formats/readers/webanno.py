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
from seqvat.formats.file_sample import FileSample
from seqvat.formats.findings import Findings
from seqvat.formats.links import pass_over
from seqvat.formats.readers.base import DatasetReader
from seqvat.formats.readers.span_reader import MarkedText, MarkedTextReader

_LAYER = re.compile(r"#T_(SP|CH|RL)=([^|]+)\|?(.*)")
_SOURCE = re.compile(r"([\d.-]+)(?:\[(\d+)_(\d+)\])?")
_TOKEN = re.compile(r"\d+-\d+(\.\d+)?\t(\d{1,12})-(\d{1,12})\t([^\t]*)\t?(.*)")
_STACKED = re.compile(r"(?:[^|\\]|\\.?)++")
_ID = re.compile(r"(?<!\\)\[(\d+)\]$")
_ESCAPE = re.compile(r"\\([\\\[\]|_;*tnrf]|->)")
_CONTROLS = {"t": "\t", "n": "\n", "r": "\r", "f": "\f"}
_WORD_LAYERS = {"POS", "Lemma", "Stem", "MorphologicalFeatures", "SurfaceForm", "Token", "Sentence", "PdfPage"}
_NO_NAME = re.compile(r"true|false|[-\d.]*")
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

    def texts(self, file: FileSample, findings: Findings) -> Iterator[MarkedText]:
        lines = list(self.lines(file.path))
        features, relation_layers, width = _features(line for _, line in lines)
        blocks = list(_blocks(lines, width, file.name))
        rows = [row for block in blocks for row in block.rows]
        feature = self._choose(features, rows, file.name, findings)
        findings.format = f"WebAnno TSV, {feature or 'with no layer of spans'}"
        layer = feature.layer if feature else ""
        if not feature:
            findings.add("no spans", file.name, "all its text counts as O; if it was never labelled, remove the file")
        identifiers = [each for each in features if each[:2] == (layer, "identifier") and each != feature]
        relation_columns = [
            (_label_feature(described[:-1], rows) or described[-1], described[-1].column)
            for described in relation_layers.get(layer, ())
        ]
        for block in blocks:
            text, offsets = _text(block)
            spans = _spans(block.rows, text, offsets, feature) if feature else {}
            relations = [each for columns in relation_columns for each in _relations(block, spans, *columns, findings)]
            ids = _catalogue_ids(block, spans, identifiers[0]) if identifiers else {}
            yield MarkedText(
                text, [*spans.values()], block.location, block.id, offsets, file.name, relations=relations, kb_ids=ids
            )

    def _choose(self, features: list[_Feature], rows: list[_Row], name: str, findings: Findings) -> _Feature | None:
        """Return the feature that holds the spans' labels, and note the other layers that are not read."""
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


def _features(lines: Iterable[str]) -> tuple[list[_Feature], dict[str, list[list[_Feature]]], int]:
    """Return what the header describes: the features of spans, the layers of relations, and the number of columns.

    A layer of relations is listed under the span layer that it joins. Its last feature is the column of its heads.
    """
    span_features, relation_layers, width = [], defaultdict(list), 0
    for header in filter(None, (_LAYER.match(line.rstrip()) for line in lines)):
        kind, layer, names = header[1], header[2].rpartition(".")[2], header[3].split("|")
        features = [_Feature(layer, name, width + place) for place, name in enumerate(names)]
        if kind == "SP":  # a slot has a role, then a target
            span_features += [each for each in features if not (each.name.startswith("ROLE_") or "." in each.name)]
        elif kind == "RL":
            relation_layers[names[-1].removeprefix("BT_").rpartition(".")[2]].append(features)
        width += len(names)
    return span_features, relation_layers, width


def _label_feature(features: list[_Feature], rows: list[_Row]) -> _Feature | None:
    """Return the column, a "feature" to WebAnno, that holds the labels of some relations.

    One with only true, false or numbers is never chosen. Of the others, one that is called like a label comes first.
    """

    def has_words_as_values(feature: _Feature) -> bool:
        values = (value for row in rows for value, _ in _annotations(row, feature))
        return not all(map(_NO_NAME.fullmatch, values))

    candidates = list(filter(has_words_as_values, features))
    called_a_label = [
        feature for feature in candidates if _LABEL_NAME.search(feature.name) or "rel" in feature.name.lower()
    ]
    return next(iter(called_a_label or candidates), None)


def _catalogue_ids(block: _Block, spans: Mapping[str, Span], identifier: _Feature) -> dict[Span, str]:
    ids = {}
    for row in block.rows:
        for value, id in _annotations(row, identifier):
            span = spans.get(id or row.number)
            if value and span:
                ids[span] = value
    return ids


def _relations(
    block: _Block, spans: Mapping[str, Span], label: _Feature, column: int, findings: Findings
) -> Iterator[Relation]:
    """Yield the relations of one layer in one sentence.

    A relation stands on its tail's row. It names its head's row, and in brackets the ids that the two have.
    """
    for row in block.rows:
        names = [value for value, _ in _annotations(row, label)] if label.column != column else []
        heads = _SOURCE.findall(row.cells[column])
        for (number, head_id, tail_id), written in zip(heads, chain(names, repeat("")), strict=False):
            name = written or label.layer
            head, tail = spans.get(head_id.lstrip("0") or number), spans.get(tail_id.lstrip("0") or row.number)
            if number.partition("-")[0] != row.number.partition("-")[0]:
                detail = f"{name} crosses sentences, so it is neither learned nor scored"
                findings.add("relation across sentences", block.location, detail)
            elif head and tail:
                yield Relation(head, tail, name)
            else:
                pass_over(name, block.location, findings)


def _blocks(lines: list[tuple[int, str]], width: int, name: str) -> Iterator[_Block]:
    """Yield each sentence's lines of text and rows of words."""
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
    """Return a sentence's text and its words' places.

    They are searched for, since the offsets count in the whole file.
    """
    written = [row.word for row in block.rows if not row.is_part]
    text, words = _unescaped("\n".join(block.lines)), list(map(_unescaped, written))
    offsets = find_words(words, text) or find_words(written, text)  # not every version escapes words
    return (text, offsets) if offsets else join_words(words)


def _spans(rows: list[_Row], text: str, offsets: Offsets, feature: _Feature) -> dict[str, Span]:
    """Return a sentence's spans by their id, or by their row. Rows that share an id make one span."""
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
    """Yield the value and id of each annotation in a cell. `_` is no annotation, and `*` one with no value."""
    for stacked in _STACKED.findall(row.cells[feature.column].strip()):
        id = _ID.search(stacked)
        value = stacked[: id.start()] if id else stacked
        if value != "_":
            yield "" if value == "*" else _unescaped(value), id[1] if id else None


def _characters_in(word: str, units: int) -> int:
    """Return how many of a word's characters so many UTF-16 units hold."""
    return len(word.encode("utf-16-le")[: 2 * max(units, 0)].decode("utf-16-le", "ignore"))


def _unescaped(text: str) -> str:
    return _ESCAPE.sub(lambda match: _CONTROLS.get(match[1], match[1]), text)
