"""Universal Dependencies' CoNLL-U, and CoNLL-U Plus, whose first line names its columns."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from typing import Any, NamedTuple

from seqvat.common.errors import DataError, did_you_mean
from seqvat.data.sentence import INTENT, Location, Sentence, Source
from seqvat.data.spans import MAX_LAYERS, OUTSIDE, Span, Tags, from_spans, layered, split_tag
from seqvat.data.text import find_words
from seqvat.formats.file_sample import FileSample
from seqvat.formats.findings import Findings
from seqvat.formats.readers.base import DatasetReader, FileReader
from seqvat.formats.readers.columns.roles import Column

_ID = re.compile(r"\d+([-.]\d+)?")
_COLUMNS = re.compile(r"#\s*global\.columns\s*=(.*)")


FIELDS = ("id", "form", "lemma", "upos", "xpos", "feats", "head", "deprel", "deps", "misc")

WordFields = dict[str, str]
"""A word's cells, by the name of their column in lower case."""

_ENTITY_KEYS = ("name", "ne", "ner", "nertag", "ner_tag", "entity", "ent", "bio", "iob")
_NUMBERED = re.compile(r"\d+(:[^;]+)?(;\d+(:[^;]+)?)*")
_BRACKET = re.compile(r"(\(?)([^()]+)(\)?)")
_NOTHING = ("*", "_", "-")


@dataclass
class _SentenceLines:
    location: Location
    comments: dict[str, str]
    document: str | None
    rows: list[WordFields] = field(default_factory=list)


class _Cells(NamedTuple):
    """One sentence's part of a column."""

    location: Location
    values: list[str]


class SpanColumns:
    """The columns of a file that hold spans, entities first. The surest key of MISC is "misc", another "misc.key".

    `entity_fields` is the comment `global.Entity`, such as `eid-etype-head`, which says what a bracket holds.
    """

    def __init__(self, rows: Sequence[WordFields], entity_fields: str = "") -> None:
        parts = entity_fields.split("-")
        self._type_field = next((n for n, part in enumerate(parts) if part in ("etype", "entity", "")), len(parts))
        added = [_column(name, [row.get(name, "_") for row in rows]) for name in rows[0] if name not in FIELDS]
        added = [column for column in added if column.holds_span_tags or _is_numbered(column.values)]
        keys = [column.name for column in self._in_misc(rows)]
        self._keys = {f"misc.{key}" if rank else "misc": key for rank, key in enumerate(keys)}
        self.added = [column.name for column in sorted(added, key=lambda column: column.holds_chunks)]
        self.names = [*self.added, *self._keys]

    def layers(
        self, sentences: Sequence[tuple[Location, Sequence[WordFields]]], name: str, findings: Findings
    ) -> Iterator[tuple[Tags, list[list[str]]]]:
        """Yield each sentence's tags and inner tags. `_` is unknown, unless the file has no other way to write O."""
        cells = [_Cells(location, [self._cell(row, name) for row in rows]) for location, rows in sentences]
        every = [value for each in cells for value in each.values]
        column = _column(name, every)
        blank = None if name in self.added and not {OUTSIDE, "*"}.isdisjoint(every) else OUTSIDE
        is_numbered, is_bracketed = _is_numbered(list(column.distinct)), self._is_bracketed(column)
        for each in cells:
            if is_numbered or is_bracketed:
                spans = _from_numbers(each, findings) if is_numbered else self._from_brackets(each, findings)
                tags, *inner = _as_layers(spans, each)
            else:
                tags, inner = [_as_tag(value, column) for value in each.values], []
            pairs = zip(each.values, tags, strict=True)
            yield [blank if (value, tag) == ("_", OUTSIDE) else tag for value, tag in pairs], inner

    def _cell(self, row: WordFields, name: str) -> str:
        return _misc(row).get(self._keys[name], "_") if name in self._keys else row.get(name, "_")

    def _in_misc(self, rows: Sequence[WordFields]) -> list[Column]:
        """Return the keys of MISC that hold spans, each as a column, the likeliest to be entities first."""
        values: dict[str, list[str]] = {}
        for row in rows:
            for key, value in _misc(row).items():
                values.setdefault(key, []).append(value)
        columns = filter(self._holds_spans, (_column(key, of_key) for key, of_key in values.items()))
        return sorted(columns, key=lambda column: (column.name not in _ENTITY_KEYS, column.holds_chunks))

    def _holds_spans(self, column: Column) -> bool:
        """Return whether a key of MISC holds spans. A gloss such as `I-see` must not pass for a tag."""
        types = {value[2:] for value in column.distinct if len(value) > 2 and split_tag(value)}
        if column.name not in _ENTITY_KEYS:
            return bool(types) and all(map(split_tag, column.distinct))
        return bool(types) or self._is_bracketed(column) or (OUTSIDE in column.distinct and len(column.distinct) > 1)

    def _is_bracketed(self, column: Column) -> bool:
        """Return whether a column has CorefUD's brackets with types. Without types they are coreference alone."""
        brackets = (bracket for value in column.distinct for bracket in _BRACKET.findall(value))
        return any(opens and self._type_in(content) for opens, content, _ in brackets)

    def _type_in(self, content: str) -> str:
        field = "".join(content.split("-")[self._type_field : self._type_field + 1])
        return "" if field.isdecimal() else field

    def _from_brackets(self, cells: _Cells, findings: Findings) -> list[Span]:
        """Read spans as CorefUD writes them: `(e1-person-2` opens one, and `e1)` closes it."""
        spans: list[Span] = []
        opened: dict[str, list[tuple[int, str]]] = {}
        for position, value in enumerate(cells.values):
            for opens, content, closes in _BRACKET.findall(value):
                starts = opened.setdefault(content.partition("-")[0], [])
                if opens:
                    starts.append((position, self._type_in(content)))
                if closes and starts:
                    start, label = starts.pop()
                    if label:
                        spans.append(Span(start, position + 1, label))
        for _, label in (start for starts in opened.values() for start in starts):
            findings.add("span passed over", cells.location, f"{label} does not end on a word of its sentence")
        return spans


@DatasetReader.register("conllu")
class ConllU(FileReader):
    """CoNLL-U and CoNLL-U Plus. Multiword ranges and empty nodes are passed over, and `_` is an unknown tag.

    `tag_column` is "upos", "xpos", "feats", "deprel", "misc" (entities such as `name=B-PER`) or a column that the
    file adds. The default is an added column of spans, or else "upos".
    """

    def __init__(self, *, tag_column: str | None = None, **options: Any) -> None:
        super().__init__(**options)
        self.tag_column = tag_column

    @classmethod
    def recognises(cls, sample: FileSample) -> float:
        header = _COLUMNS.match(next(filter(str.strip, sample.lines), ""))
        return 0.8 if (header and "FORM" in header[1].split()) or looks_like_conllu(sample.lines) else 0

    def read_file(self, file: FileSample, findings: Findings) -> Iterator[Sentence]:
        name = file.name
        blocks = list(_blocks(self.lines(file.path), name))
        if not blocks:
            return
        rows = [row for block in blocks for row in block.rows]
        with_spans = SpanColumns(rows, blocks[0].comments.get("global.Entity", ""))
        column = self._choose(rows, with_spans, name, findings)
        findings.format, findings.marks_spans = f"CoNLL-U, {column.upper()}", column in with_spans.names
        if findings.marks_spans:
            layers = with_spans.layers([(block.location, block.rows) for block in blocks], column, findings)
        else:
            layers = (([_plain_tag(row, column) for row in block.rows], []) for block in blocks)
        for block, (tags, inner) in zip(blocks, layers, strict=True):
            intent = block.comments.get(INTENT)
            labels = {INTENT: intent} if intent else {}
            yield replace(_sentence(block), tags=tags, labels=labels, inner_tags=inner or ())

    def read_raw_file(self, file: FileSample, findings: Findings) -> Iterator[Sentence]:
        findings.format = "CoNLL-U"
        return map(_sentence, _blocks(self.lines(file.path), file.name))

    def _choose(self, rows: list[WordFields], with_spans: SpanColumns, name: str, findings: Findings) -> str:
        """Return the name of the column that holds the tags, and note any column of spans that is not read."""
        if self.tag_column:
            wanted, choices = self.tag_column.lower(), [*rows[0], *with_spans.names]
            if wanted not in choices:
                raise DataError(name, f"has no column named {self.tag_column!r}. {did_you_mean(wanted, set(choices))}")
            if wanted == "misc" and wanted not in with_spans.names:
                raise DataError(name, "MISC holds no entities, which would be written like name=B-PER")
            return wanted
        has_upos = any(row.get("upos", "_") != "_" for row in rows)
        fallback = "upos" if "upos" in rows[0] else list(rows[0])[-1]
        chosen = next(iter(with_spans.added if has_upos else with_spans.names), fallback)
        for other in with_spans.names:
            if other != chosen:
                advice = f"to read the spans in {other.upper()}, set the reader's tag_column: '{other}'"
                findings.add("labels ignored", name, f"the tags are taken from {chosen.upper()}; {advice}")
        return chosen


def _blocks(lines: Iterable[tuple[int, str]], name: str) -> Iterator[_SentenceLines]:
    """Yield each sentence's comments and rows."""
    names: tuple[str, ...] = FIELDS
    comments: dict[str, str] = {}
    block = document = None
    for number, line in chain(lines, [(0, "")]):
        cells, where = _cells(line), f"{name}:{number}"
        header = _COLUMNS.match(line)
        if header:
            names = tuple(header[1].lower().split())
            if "form" not in names:
                raise DataError(where, "global.columns names no FORM, the column of the words")
            continue
        may_be_word = names[0] != "id" and line.count("\t") == len(names) - 1  # such as a hashtag
        if line.lstrip('" ').startswith("#") and not may_be_word:
            key, _, value = line.lstrip('"# ').partition("=")
            comments[key.strip()] = value.strip()
            continue
        row = dict(zip(names, cells, strict=False))
        id = row.get("id", "0")
        if line.strip() and not (len(cells) == len(names) and _ID.fullmatch(id)):
            expected = f"an id and {len(names) - 1} more" if "id" in names else len(names)
            raise DataError(where, f"expected {expected} columns with tabs between, got {len(cells)} columns")
        if block and (not line.strip() or id == "1"):
            yield block
            block = None
        if line.strip() and id.isdecimal():
            if block is None:
                document = where if comments.keys() & {"newdoc", "newdoc id"} else document
                block, comments = _SentenceLines(Location(name, number, one_word_a_line=True), comments, document), {}
            block.rows.append(row)


def _sentence(block: _SentenceLines) -> Sentence:
    """Return the words, with their text if they spell it. Those of a contraction (del = de + el) do not."""
    words, text = [row["form"] for row in block.rows], block.comments.get("text", "")
    source = Source(id=block.comments.get("sent_id"), document=block.document)
    offsets = find_words(words, text)
    if offsets and "".join(text.split()) == "".join("".join(words).split()):
        source = replace(source, text=text, offsets=offsets)
    return Sentence(words, location=block.location, source=source)


def _plain_tag(row: WordFields, column: str) -> str | None:
    tag = row.get(column, "_")
    return None if tag == "_" and column != "feats" else tag


def is_row(cells: list[str]) -> bool:
    return len(cells) == len(FIELDS) and bool(_ID.fullmatch(cells[0]))


def looks_like_conllu(lines: list[str]) -> bool:
    rows = [_cells(line) for line in lines if line.strip() and not line.startswith("#")]
    return sum(is_row(row) and (row[6] == "_" or row[6].isdecimal()) for row in rows) > len(rows) / 2


def _cells(line: str) -> list[str]:
    line = line.strip(" \t")
    return [cell.strip(" ") for cell in line.split("\t")] if "\t" in line else re.split(" +", line)


def _column(name: str, values: Sequence[str]) -> Column:
    return Column(0, name, [value for value in values if value not in _NOTHING])


def _misc(row: WordFields) -> dict[str, str]:
    """Return the values of the MISC column by their keys, in lower case. A bare value has the key ""."""
    values = {}
    for item in row.get("misc", "_").split("|"):
        key, equals, value = item.partition("=")
        if equals:
            values[key.lower()] = value
        elif item != "_":
            values[""] = item
    return values


def _as_layers(spans: Sequence[Span], cells: _Cells) -> list[list[str]]:
    layers = list(islice(layered(spans), MAX_LAYERS + 1))
    if len(layers) > MAX_LAYERS:
        raise DataError(cells.location, f"the spans lie deeper than the limit of {MAX_LAYERS} layers")
    return [from_spans(layer, len(cells.values)) for layer in layers or [[]]]


def _as_tag(value: str, column: Column) -> str:
    """Return a cell as a span tag. Where the column has no prefixes, a run of one class is a span."""
    if value in _NOTHING or value == OUTSIDE:
        return OUTSIDE
    return value if column.holds_span_tags else f"I-{value}"


def _is_numbered(values: Sequence[str]) -> bool:
    return all(map(_NUMBERED.fullmatch, values)) and any(re.match(r"\d+:\D", value) for value in values)


def _from_numbers(cells: _Cells, findings: Findings) -> list[Span]:
    """Read spans as PARSEME writes them: `1:VID` on the first word, `1` on the others, and `;` between several."""
    by_number: dict[str, list[Span]] = {}
    for position, value in enumerate(cells.values):
        if value in _NOTHING:
            continue
        for mark in value.split(";"):
            number, _, label = mark.partition(":")
            parts = by_number.setdefault(number, [])
            if not (parts or label):
                raise DataError(cells.location, f"the span {number} has no type; its first word needs {number}:TYPE")
            if parts and parts[-1].end == position:
                parts[-1] = parts[-1]._replace(end=position + 1)
            else:
                parts.append(Span(position, position + 1, label or parts[0].label))
    for parts in by_number.values():
        if len(parts) > 1:
            findings.add("discontinuous span", cells.location, f"each part of {parts[0].label} becomes a span")
    return [span for parts in by_number.values() for span in parts]
