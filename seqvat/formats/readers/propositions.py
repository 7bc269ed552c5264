"""Semantic roles in brackets, as in the shared tasks of CoNLL-2005 and CoNLL-2012."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import Any

from seqvat.common.errors import DataError
from seqvat.common.schema import Count
from seqvat.data.columns import MARKED, PREDICATE, UNMARKED
from seqvat.data.sentence import Location, Sentence
from seqvat.data.spans import Span, from_spans, layered
from seqvat.formats.file_sample import FileSample
from seqvat.formats.findings import Findings
from seqvat.formats.readers.base import DatasetReader, FileReader

_CELL = re.compile(r"(?P<opened>(?:\([^()*]+)*)\*(?P<closed>(?:[^()*]*\))*)")
_VERB_OPENS = re.compile(r"\(V[*(]")
_VERB_LABELS = ("V", "C-V")
_WORD_COLUMN_OF_2012 = 3  # after the document, its part and the word's number


@DatasetReader.register("conll_srl")
class Propositions(FileReader):
    """One word a line, and a column of brackets such as `(A0*`, `*)` and `(V*)` for each predicate of the sentence.

    Each predicate gives a record, in which the column `predicate` marks its verb, and the verb is tagged O. The words
    are in `word_column`, from 0. With null that is 3 in the layout of CoNLL-2012, and otherwise 0.
    """

    def __init__(self, *, word_column: Count | None = None, **options: Any) -> None:
        super().__init__(**options)
        self.word_column = word_column

    @classmethod
    def recognises(cls, sample: FileSample) -> float:
        cells = [cell for line in sample.lines for cell in line.split()[1:] if _CELL.fullmatch(cell)]
        return 0.9 if any(map(_VERB_OPENS.search, cells)) else 0

    def read_file(self, file: FileSample, findings: Findings) -> Iterator[Sentence]:
        findings.format, findings.marks_spans = "semantic roles in brackets, a record for each predicate", True
        for location, columns in _sentences(self.lines(file.path), file.name):
            words = self._words(columns, location)
            for column in columns[1:]:
                if any(map(_VERB_OPENS.search, column)) and all(map(_CELL.fullmatch, column)):
                    yield _proposition(words, _spans(column, location), location, findings)

    def _words(self, columns: Sequence[Sequence[str]], location: Location) -> Sequence[str]:
        number = self.word_column
        if number is None:
            counts_words = len(columns) > _WORD_COLUMN_OF_2012 and columns[2][0] == "0" and columns[1][0].isdecimal()
            number = _WORD_COLUMN_OF_2012 if counts_words else 0
        if number >= len(columns):
            raise DataError(location, f"there is no word_column {number}: this sentence has {len(columns)} columns")
        words = columns[number]
        if "[WORD]" in words or (len(words) > 3 and 2 * words.count("-") > len(words)):
            raise DataError(location, "this file has the roles without the words. Join the words to it as a column.")
        return words


def _sentences(lines: Iterable[tuple[int, str]], name: str) -> Iterator[tuple[Location, list[Sequence[str]]]]:
    """Yield where each sentence starts, and its columns."""
    rows = ((number, line.split()) for number, line in lines if not line.startswith(("#begin ", "#end ")))
    for has_cells, group in groupby(rows, key=lambda row: bool(row[1])):
        if has_cells:
            numbers, cells = zip(*group, strict=True)
            for number, row in zip(numbers, cells, strict=True):
                if len(row) != len(cells[0]):
                    problem = f"this line has {len(row)} columns, and the first of its sentence has {len(cells[0])}"
                    raise DataError(f"{name}:{number}", problem)
            yield Location(name, numbers[0], one_word_a_line=True), list(zip(*cells, strict=True))


def _spans(column: Sequence[str], location: Location) -> list[Span]:
    spans, opened = [], []
    for word, cell in enumerate(column):
        openings, _, closings = cell.partition("*")
        opened += [(word, label) for label in openings.split("(")[1:]]
        if closings.count(")") > len(opened):
            raise DataError(f"{location.file}:{location.line + word}", f"{cell!r} closes a bracket that is not open")
        for _ in range(closings.count(")")):
            start, label = opened.pop()
            spans.append(Span(start, word + 1, label))
    if opened:
        start, label = opened[0]
        raise DataError(f"{location.file}:{location.line + start}", f"the bracket of {label} is never closed")
    return spans


def _proposition(words: Sequence[str], spans: Sequence[Span], location: Location, findings: Findings) -> Sentence:
    verb = {word for span in spans if span.label == "V" for word in range(span.start, span.end)}
    layers = layered(span for span in spans if span.label not in _VERB_LABELS)
    roles = next(layers, [])
    for inner in next(layers, []):
        findings.add("labels ignored", location, f"{inner.label} lies inside another role of the same predicate")
    marks = [MARKED if word in verb else UNMARKED for word in range(len(words))]
    return Sentence(list(words), from_spans(roles, len(words)), {PREDICATE: marks}, location)
