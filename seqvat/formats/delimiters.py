"""How lines are cut into cells, for files of one word a line and for tables alike."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, Literal

from seqvat.formats.files import MAX_LINE_LENGTH

SAMPLE_LINES = 20_000
SAMPLE_ROWS = 200
Delimiter = Literal["tab", "space", "comma", "semicolon"]
CHARACTERS: dict[Delimiter, str] = {"tab": "\t", "comma": ",", "semicolon": ";", "space": " "}

_QUOTED = re.compile(r'"(?:[^"]|"")*+"')
_DOCUMENT_START = re.compile(r'(?<![^\s,;"])-DOCSTART-(?![^\s,;"])')
_METADATA = re.compile(
    r"#\s*[\w.-]+( \w+)? ?= |#\s*(intent: |(intent|id|text)=)|# (id|newdoc|newpar|sent_id)\b|#(begin|end) document"
)


@dataclass(frozen=True)
class Dialect:
    delimiter: Delimiter
    is_quoted: bool = False
    named_cells: int = 0
    """How many cells the header names. These may be empty, as a column of notes mostly is."""
    is_spaced: bool = False
    """Whether a table has a space after each delimiter, which is no part of the cell."""

    def split(self, line: str) -> list[str]:
        """Cells without the empty ones at the end. Only spaces are trimmed: a no-break space is a letter."""
        if line.isspace():
            return []
        if self.delimiter == "space" and not self.is_quoted:
            return re.findall(r"[^ \t]+", line)
        character = CHARACTERS[self.delimiter]
        cells = line.split(character)
        if self.is_quoted and '"' in line:
            try:
                cells = next(csv.reader([line], delimiter=character, skipinitialspace=True, strict=True))
            except csv.Error:  # a bare quotation mark is the word itself
                cells = line.split(character)
        cells = [cell.strip(" \t") for cell in cells]
        while len(cells) > self.named_cells and not cells[-1]:
            cells.pop()
        return cells if any(cells) else []

    def rows(self, lines: Iterable[str]) -> Any:
        """A `csv.reader`, for tables: unlike `split`, it lets a quoted cell run over several lines."""
        csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_LENGTH))
        quoting: Any = csv.QUOTE_MINIMAL if self.is_quoted else csv.QUOTE_NONE
        ended = (line + "\n" for line in lines)
        delimiter = CHARACTERS[self.delimiter]
        return csv.reader(ended, delimiter=delimiter, quoting=quoting, skipinitialspace=self.is_spaced, strict=True)

    def sample_rows(self, lines: Iterable[str]) -> list[list[str]]:
        rows: list[list[str]] = []
        with suppress(csv.Error):  # the sample may end inside a quoted cell
            rows.extend(islice(self.rows(lines), SAMPLE_ROWS))
        return rows


def guess_dialect(lines: Sequence[str], delimiter: Delimiter | None = None, *, is_table: bool = False) -> Dialect:
    """The delimiter that gives the most rows one width. With one word a line, a tab in most lines settles it."""
    if is_table:
        names: Sequence[Delimiter] = [delimiter] if delimiter else ("comma", "tab", "semicolon")
        dialects = [Dialect(name, _follows_quoting_rules(lines, name)) for name in names]
        dialects = [replace(dialect, is_spaced=_is_spaced(lines, dialect)) for dialect in dialects]
    else:
        lines = [line for line in lines if line.strip(" \t") and not is_boundary(line)]
        if delimiter is None and 2 * sum("\t" in line.strip(" \t") for line in lines) > len(lines):
            delimiter = "tab"
        dialects = [Dialect(name, _is_quoted(lines, name)) for name in ([delimiter] if delimiter else CHARACTERS)]

    def merit(dialect: Dialect) -> tuple[bool, int]:
        rows = dialect.sample_rows(lines) if is_table else map(dialect.split, lines)
        width, count = usual_width([row for row in rows if "".join(row).strip()], is_table=is_table)
        return width > 1, count

    return max(dialects, key=merit)


def usual_width(rows: Sequence[Sequence[str]], *, is_table: bool = False) -> tuple[int, int]:
    """The commonest number of cells, and how many rows have it. Only a table may have a single column."""
    widths = Counter(len(row) for row in rows if is_table or len(row) > 1)
    return max(widths.items(), key=lambda item: (item[1], item[0] if is_table else -item[0]), default=(0, 0))


def is_boundary(line: str) -> bool:
    """A document marker or a line of metadata, which ends a sentence as a blank line does."""
    return bool(("-DOCSTART-" in line and _DOCUMENT_START.search(line)) or _METADATA.match(line))


def _is_quoted(lines: Sequence[str], delimiter: Delimiter) -> bool:
    """CoNLL files hold bare quotation marks; a spreadsheet quotes every cell that holds one."""
    if delimiter == "space":  # R's write.table quotes every word
        return all(_QUOTED.fullmatch(line.split(" ")[-1]) for line in lines)
    if delimiter != "tab":
        return True
    cells = [cell for line in lines if '"' in line for cell in line.split("\t") if '"' in cell]
    needed_quotes = len(cells) >= len(lines) or any(set(cell[1:-1]) & set('",') for cell in cells)
    return needed_quotes and all(_QUOTED.fullmatch(cell) for cell in cells)


def _is_spaced(lines: Sequence[str], dialect: Dialect) -> bool:
    second_cells = [row[1] for row in dialect.sample_rows(lines) if len(row) > 1 and row[1]]
    return bool(second_cells) and all(cell.startswith(" ") for cell in second_cells)


def _follows_quoting_rules(lines: Sequence[str], delimiter: Delimiter) -> bool:
    """A spreadsheet quotes cells by CSV's rules. A script leaves quotation marks bare, which breaks or bends them."""
    reader, rows = Dialect(delimiter, is_quoted=True).rows(lines), list[list[str]]()
    try:
        rows.extend(filter(None, reader))
    except csv.Error:
        if delimiter == "tab" and not reader.line_num == len(lines) == SAMPLE_LINES:  # the sample may end in a cell
            return False
    split = [line.split(CHARACTERS[delimiter]) for line in lines if line]
    if len(rows) == len(split) or len({len(row) for row in split}) > 1 or len(split[0]) < 2:
        return True
    # A quoted cell has swallowed lines that each look like a row. They are rows, unless they break a column of numbers.
    numbered = [all(cell.isdecimal() for cell in column) for column in zip(*rows[1:], strict=False)]
    return any(
        is_number and not cell.isdecimal() for row in split[1:] for is_number, cell in zip(numbered, row, strict=False)
    )
