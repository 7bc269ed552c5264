"""Universal Dependencies' CoNLL-U, and CoNLL-U Plus, whose first line names its columns."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any

from seqvat.common.errors import DataError, did_you_mean
from seqvat.data.alignment import find_words
from seqvat.data.sentence import INTENT, Location, Sentence, Source
from seqvat.formats.files import display_name
from seqvat.formats.findings import Findings
from seqvat.formats.readers.base import DatasetReader, FileReader
from seqvat.formats.readers.conllu_spans import FIELDS, Row, SpanColumns
from seqvat.formats.readers.sample import FileSample

_ID = re.compile(r"\d+([-.]\d+)?")
_COLUMNS = re.compile(r"#\s*global\.columns\s*=(.*)")


@dataclass
class _Block:
    location: Location
    comments: dict[str, str]
    document: str | None
    rows: list[Row] = field(default_factory=list)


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

    def read_file(self, path: str, findings: Findings) -> Iterator[Sentence]:
        name = display_name(path)
        blocks = list(_blocks(self.lines(path), name))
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
            labels = {INTENT: intent} if (intent := block.comments.get(INTENT)) else {}
            yield replace(_sentence(block), tags=tags, labels=labels, inner_tags=inner or ())

    def read_raw_file(self, path: str, findings: Findings) -> Iterator[Sentence]:
        findings.format = "CoNLL-U"
        return map(_sentence, _blocks(self.lines(path), display_name(path)))

    def _choose(self, rows: list[Row], with_spans: SpanColumns, name: str, findings: Findings) -> str:
        if self.tag_column:
            if (wanted := self.tag_column.lower()) not in (choices := [*rows[0], *with_spans.names]):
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


def _blocks(lines: Iterable[tuple[int, str]], name: str) -> Iterator[_Block]:
    names: tuple[str, ...] = FIELDS
    comments: dict[str, str] = {}
    block = document = None
    for number, line in chain(lines, [(0, "")]):
        cells, where = _cells(line), f"{name}:{number}"
        if header := _COLUMNS.match(line):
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
                block, comments = _Block(Location(name, number, one_word_a_line=True), comments, document), {}
            block.rows.append(row)


def _sentence(block: _Block) -> Sentence:
    """The text is kept only if the words spell it, which those of a contraction (del = de + el) do not."""
    words, text = [row["form"] for row in block.rows], block.comments.get("text", "")
    source = Source(id=block.comments.get("sent_id"), document=block.document)
    if "".join(text.split()) == "".join("".join(words).split()) and (offsets := find_words(words, text)):
        source = replace(source, text=text, offsets=offsets)
    return Sentence(words, location=block.location, source=source)


def _plain_tag(row: Row, column: str) -> str | None:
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
