"""Tables with one text a row, and how their header and their column of text are found."""

import logging
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import permutations
from typing import Any, NamedTuple

from seqvat.common.errors import DataError, shorten
from seqvat.data.sentence import Location
from seqvat.data.spans import split_tag
from seqvat.formats.file_sample import FileSample
from seqvat.formats.findings import Findings
from seqvat.formats.json_yaml import looks_like_literal, parse_literal
from seqvat.formats.readers.base import DatasetReader
from seqvat.formats.readers.markup import has_markup
from seqvat.formats.readers.records.fields import (
    MARKED_UP_FIELD,
    SPAN_FIELDS,
    TAG_FIELDS,
    TEXT_FIELDS,
    WORD_FIELDS,
    is_tag_string,
    split_tags,
)
from seqvat.formats.readers.records.intent_fields import names_intent
from seqvat.formats.readers.records.reader import RecordReader
from seqvat.formats.readers.records.tool_exports import Record
from seqvat.formats.tables import Grid, is_blank, is_filler

logger = logging.getLogger(__name__)

_MAX_UNNAMED_COLUMNS = 6
_HEADING = re.compile(r"\w*( \w+)?")
_HEADER_ALONE = re.compile(r'"?\w++"?(?:[,;\t] ?"?(?=\w*[a-z]|ID\b)\w++"?)++')  # not a word with a tag, such as NN


class _Shape(NamedTuple):
    """The names of a table's columns, where its records start, and the first of those."""

    names: list[str]
    has_header: bool
    rows_above: int
    rows: list[list[str]]
    is_surely_headed: bool = False

    @property
    def regular_rows(self) -> list[list[str]]:
        return [row for row in self.rows if len(row) == len(self.names)]


@DatasetReader.register("table")
class TableReader(RecordReader):
    """CSV, TSV or Excel with one sentence a row. A cell may hold a JSON or Python list, or items with spaces between.

    `sheet` names the sheet of a workbook; the default is the first that is filled.
    """

    def __init__(self, *, sheet: str | None = None, **options: Any) -> None:
        super().__init__(**options)
        self.sheet = sheet

    @classmethod
    def recognises(cls, sample: FileSample) -> float:
        if sample.is_workbook:
            with suppress(DataError):  # reading it will raise this again
                if not _holds_records(Grid.open(sample, Findings())):
                    return 0.1  # it may have one word a row
            return 0.7
        if not sample.is_raw and _HEADER_ALONE.fullmatch("\n".join(sample.lines).strip()):
            return 0.3
        return 0.7 if looks_like_table(sample.lines) or (sample.is_raw and _has_a_column_of_prose(sample)) else 0

    def records(self, file: FileSample, findings: Findings) -> Iterator[tuple[Location, Record | DataError]]:
        shape, rows = self._rows(file, findings, _is_text_or_label_name)
        is_empty = True
        for location, row in rows:
            if isinstance(row, DataError) or not is_filler(row):
                is_empty = False
                yield location, row if isinstance(row, DataError) else parse_cells(row, location)
        if is_empty and shape.has_header:
            findings.add("no records", file.path, "the file holds a header and nothing below it")

    def raw_records(self, file: FileSample, findings: Findings) -> Iterator[tuple[Location, Record | DataError]]:
        """Yield every row. Unless a heading says which is the text, that is the fullest column of sentences."""
        shape, rows = self._rows(file, findings, _is_text_name)
        columns = dict(zip(shape.names, zip(*shape.regular_rows, strict=True), strict=False))
        lists = [name for name, cells in columns.items() if 2 * sum(map(_is_list_of_strings, cells)) > len(cells)]
        has_usual_name = any(_is_text_name(name) or name.lower() in WORD_FIELDS for name in shape.names)
        is_named = self.fields.text or self.fields.words or has_usual_name
        column = None if is_named else _column_of_prose(shape)
        if shape.names and not (is_named or column):
            raise DataError(
                file.name,
                f"which column holds the text? Name one of {', '.join(map(repr, map(shorten, shape.names)))} with "
                "--text-column, or as the reader's text_field. For one text a line, pass --input-format text.",
            )
        if column:
            logger.info("%s: the text is taken from the column %r.", file.name, column)
        for location, row in rows:
            if isinstance(row, DataError):
                yield location, row
            else:
                parsed = {name: parse_literal(row[name] or "[]", location) for name in lists}
                yield location, row | parsed | ({"text": row[column]} if column else {})

    def _rows(
        self, file: FileSample, findings: Findings, is_read: Callable[[str], bool]
    ) -> tuple[_Shape, Iterator[tuple[Location, dict[str, str] | DataError]]]:
        """Return the table's shape, and its rows by name. Two columns with one name that `is_read` are an error."""
        findings.format = "a table"
        given = [name.casefold() for name in vars(self.fields).values() if name]
        grid = Grid.open(file, findings, sheet=self.sheet, headings=given or TEXT_FIELDS)
        shape = _guess_shape(grid, given) or _Shape([], False, 0, [])
        for name in shape.names:
            twin = f"{name} (2)"
            is_chosen = name.casefold() in given or twin.casefold() in given
            if is_read(name) and twin in shape.names and not is_chosen:
                advice = f"rename one, or choose {name!r} or {twin!r} with --text-column or the reader's fields"
                raise DataError(file.name, f"two columns are named {name!r}; {advice}")
        return shape, grid.named_rows(shape.names, shape.rows_above, findings, has_header=shape.has_header)


def looks_like_table(lines: Sequence[str]) -> bool:
    return _holds_records(Grid.of_lines(enumerate(lines, start=1), headings=TEXT_FIELDS))


def _has_a_column_of_prose(sample: FileSample) -> bool:
    """Return whether this is a `.csv` or `.tsv` of texts, whatever their heading."""
    if not sample.path.lower().removesuffix(".gz").endswith((".csv", ".tsv")):
        return False
    shape = _guess_shape(Grid.of_lines(enumerate(sample.lines, start=1)))
    return bool(shape and _column_of_prose(shape))


def _column_of_prose(shape: _Shape) -> str | None:
    """Return the fullest column that holds sentences, in a regular table where no heading says which is the text."""
    rows = shape.regular_rows
    is_regular = len(rows) >= len(shape.rows) - 1  # the sample may end inside a row
    is_headed = shape.is_surely_headed or (len(shape.names) > 1 and all(map(_HEADING.fullmatch, shape.names)))
    if not (is_regular and is_headed) or any(map(_is_text_name, shape.names)):
        return None
    columns = zip(shape.names, zip(*rows, strict=True), strict=False)
    sizes = {name: sum(map(len, cells)) for name, cells in columns if _holds_prose(cells)}
    return max(sizes, key=sizes.__getitem__, default=None)


def _holds_prose(cells: Sequence[str]) -> bool:
    characters = "".join(cells)
    holds_dates = 5 * sum(map(str.isdigit, characters)) > len(characters)
    return _holds_sentences(cells) and not (holds_dates or _holds_labels(cells))


def _holds_records(grid: Grid) -> bool:
    """Return whether rows hold whole sentences: beside lists, tags or markup, or under a header that says so."""
    shape = _guess_shape(grid)
    if not shape or not shape.rows:
        return False
    if not shape.has_header:
        return True
    columns = list(zip(*shape.regular_rows, strict=True))
    if len(columns) > 1 and any(map(_holds_labels, columns)):
        return True
    if len(shape.names) == 2 and any(map(_is_text_name, shape.names)) and any(map(names_intent, shape.names)):
        return True  # however short its texts are
    texts = (cells for name, cells in zip(shape.names, columns, strict=False) if _is_text_name(name))
    # A sentence may be repeated on the row of each of its words, but then words and tags take two more columns.
    return any(_holds_sentences(cells) and (len(columns) == 2 or 2 * len(set(cells)) > len(cells)) for cells in texts)


def _is_text_name(name: str) -> bool:
    return name.lower() in (*TEXT_FIELDS, MARKED_UP_FIELD)


def _is_text_or_label_name(name: str) -> bool:
    return _is_text_name(name) or names_intent(name) or name.lower() in (*TAG_FIELDS, *SPAN_FIELDS)


def _holds_labels(cells: Sequence[str]) -> bool:
    return 2 * sum(looks_like_literal(cell) or is_tag_string(cell) for cell in cells) > len(cells)


def _holds_sentences(cells: Sequence[str]) -> bool:
    """Return whether most cells have several words, and are not like "Sentence: 1"."""
    wordy = sum(len(cell.split()) > 1 and not re.fullmatch(r"(?i)sentence:? \d+", cell) for cell in cells)
    return 2 * wordy > len(cells)


def _is_list_of_strings(cell: str) -> bool:
    return cell.lstrip().startswith(("['", '["', "[]"))


def _guess_shape(grid: Grid, given: Collection[str] = ()) -> _Shape | None:
    """Find a table's header, or names for its columns if it has none. The `given` headings are sure to be there."""
    titles = grid.header_row(given or TEXT_FIELDS, is_sure=bool(given))
    if titles is None:
        return None
    first, *rest = grid.sample[titles:]
    if not grid.has_names:
        regular = [row for row in (first, *rest) if len(row) == len(first) and not is_blank(row)]
        by_content = _names_by_content(regular, splits_at_punctuation=grid.delimiter != "\t")
        if by_content:
            return _Shape(by_content, False, titles, regular)
    names, uses = [], Counter[str]()
    for name in map(str.strip, first):
        uses[name] += 1
        names.append(f"{name} ({uses[name]})" if name and uses[name] > 1 else name)
    return _Shape(names, True, titles, [row for row in rest if not is_blank(row)], grid.has_names)


def _names_by_content(rows: Sequence[Sequence[str]], *, splits_at_punctuation: bool) -> list[str] | None:
    """Return names for the columns of a table whose first row is data: words and tags, or marked-up text."""
    columns = list(zip(*rows, strict=True))
    if not 1 < len(columns) <= _MAX_UNNAMED_COLUMNS or any(map(_is_text_name, rows[0])):
        return None
    numbers = range(len(columns))
    for text, tags in permutations(numbers, 2):
        if _tags_each_word(columns[text], columns[tags]):
            return [{text: "text", tags: "tags"}.get(number, "") for number in numbers]
    marked_up = [number for number in numbers if 3 * sum(map(has_markup, columns[number])) > len(rows)]
    if len(marked_up) == 1 and not splits_at_punctuation:  # commas would be the sentences' own
        return ["text" if number in marked_up else "" for number in numbers]
    return None


def _tags_each_word(texts: Sequence[str], cells: Sequence[str]) -> bool:
    """Return whether enough of the cells hold one tag for each word of their row's text."""

    def fits(text: str, cell: str) -> bool:
        tags = split_tags(cell)
        return len(tags) == len(text.split()) and (all(map(split_tag, tags)) or (cell.isupper() and not text.isupper()))

    if not (fits(texts[0], cells[0]) or is_tag_string(cells[0])):
        return False
    sentences = sum(fits(text, cell) and " " in text.strip() for text, cell in zip(texts, cells, strict=True))
    return 3 * sentences > len(texts)


def parse_cells(row: Mapping[str, str], location: Location) -> Record:
    """Return a row as a record, with its lists parsed and no empty cells. A text stays a text, even `[1]`."""
    record = {}
    for name, cell in row.items():
        if _is_text_name(name) and not cell.lstrip().startswith(("['", '["')):
            record[name] = cell
        elif name and cell:
            record[name] = parse_literal(cell, location)
    return record
