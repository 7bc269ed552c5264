"""The shape of a column file, worked out from its first lines, and the lines that do not fit it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from seqvat.common.errors import DataError, did_you_mean
from seqvat.data.spans import OUTSIDE, split_tag
from seqvat.formats.readers.columns.roles import POS_NAMES, TAG_NAMES, WORD_NAMES, Column, simplify
from seqvat.formats.tables import CHARACTERS, Delimiter, Dialect, guess_column_dialect, is_boundary, usual_width

_MAX_TITLE_ROWS = 12
_LAYER_NAMES = {"outer", "inner", "nested", "layer"}
_WORD_WITH_A_DELIMITER = re.compile(r"[,;]+|\W?\d[\d.]*,[\d,.]*\d")
_TYPED = re.compile(r"[BIELSU]-.")

Line = tuple[int, str]
Cells = tuple[int, list[str]]
"""A line's number and cells. No cells is a break between sentences."""


@dataclass(frozen=True)
class SpacedTags(Dialect):
    """Spaces between the columns and also inside the last one's tags, as Label Studio writes `B-Job Title`."""

    tag_number: int = 1

    def split(self, line: str) -> list[str]:
        cells = super().split(line)
        tag = " ".join(cells[self.tag_number :])
        return [*cells[: self.tag_number], tag] if _TYPED.match(tag) else cells


@dataclass(frozen=True)
class Layout:
    """How a file's lines are cut into cells, and what its first lines hold in each column."""

    dialect: Dialect
    columns: Sequence[Column]
    header_line: int
    """0 if there is none. All lines above it are titles."""
    header_is_certain: bool
    regularity: float
    """The share of rows that have the usual width."""

    @classmethod
    def guess(
        cls,
        lines: Sequence[Line],
        *,
        delimiter: Delimiter | None = None,
        header: bool | None = None,
        unknown_tag: str | None = None,
    ) -> "Layout":
        """Work the layout out from the first lines. What is given is not guessed."""
        dialect = guess_column_dialect([line for _, line in lines], delimiter)
        rows = _filled_rows(lines, dialect)
        tag_number = _spaced_tags_start([cells for _, cells in rows]) if dialect.delimiter == "space" else None
        if tag_number:
            dialect = SpacedTags(dialect.delimiter, dialect.is_quoted, tag_number=tag_number)
            rows = _filled_rows(lines, dialect)
        named = None if header is False else _named_header(rows)
        if named:
            dialect = replace(dialect, named_cells=len(named[1]))
            rows = _filled_rows([line for line in lines if line[0] > named[0]], dialect)
        width, count = usual_width([cells for _, cells in rows])
        regular = [row for row in rows if len(row[1]) == width]
        heading = named
        has_header = _stands_out([cells for _, cells in regular]) if header is None else header
        if has_header and regular and not named:
            heading = regular.pop(0)
        names = [*(heading[1] if heading else ()), *[""] * width]
        if named and len(named[1]) == width - 1:  # R and pandas leave the row numbers without a name
            names.insert(0, "")
        values = zip(*(cells for _, cells in regular), strict=True)
        columns = [Column(number, names[number], column, unknown_tag) for number, column in enumerate(values)]
        return cls(dialect, columns, heading[0] if heading else 0, bool(named or header), count / max(len(rows), 1))

    @cached_property
    def holds_span_tags(self) -> bool:
        return any(column.holds_span_tags for column in self.columns)

    def is_surely_columns(self, *, is_raw: bool) -> bool:
        """Return whether a column of span tags, or a header, shows that this is one word a line."""
        is_regular = self.regularity > 0.9
        if self.holds_span_tags and (is_regular or not is_raw):
            return True
        could_be_prose = is_raw and self.dialect.delimiter == "space"
        return self.header_is_certain and is_regular and not could_be_prose

    def has_plain_tags(self, *, has_breaks: bool, is_raw: bool) -> bool:
        """Return whether it looks like words with plain tags, by its shape alone."""
        columns = [column for column in self.columns if not column.holds_phrases]
        if len(columns) < 2 or self.regularity <= (0.9 if is_raw else 0.6) or (is_raw and not has_breaks):
            return False
        if self.dialect.delimiter != "space":
            return True
        if is_raw:
            return any(column.is_upper_case for column in columns[1:])
        has_tags = any(column.is_upper_case or 2 * len(column.distinct) <= len(column.values) for column in columns)
        return has_tags and (has_breaks or len(columns) == 2)

    def column(self, wanted: int | str, path: str) -> Column:
        """Return a column by its name in the header, or by its number: from 0, or from -1 at the right."""
        if isinstance(wanted, int):
            if not -len(self.columns) <= wanted < len(self.columns):
                raise DataError(path, f"has no column {wanted}: there are {len(self.columns)}, counted from 0")
            return self.columns[wanted]
        names = {column.name: column for column in self.columns if column.name}
        if wanted not in names:
            raise DataError(path, f"has no column named {wanted!r}. {did_you_mean(wanted, names)}")
        return names[wanted]


def _filled_rows(lines: Sequence[Line], dialect: Dialect) -> list[Cells]:
    rows = ((number, dialect.split(line)) for number, line in lines if not is_boundary(line))
    return [(number, cells) for number, cells in rows if cells]


def _spaced_tags_start(rows: Sequence[list[str]]) -> int | None:
    """Return the column where tags start if some hold spaces, or else None.

    The sign is that only typed tags have more cells after them, and the same ones each time.
    """
    width, _ = usual_width([cells for cells in rows if cells[-1] == OUTSIDE])
    tails = [cells[width - 1 :] for cells in rows if len(cells) > width > 1]
    labels = [" ".join(tail)[2:] for tail in tails if _TYPED.match(tail[0])]
    if not labels or any(tail[0] == OUTSIDE or _TYPED.match(tail[-1]) for tail in tails):
        return None
    is_label_studio = all(cells[1:3] == ["-X-", "_"] for cells in rows)
    distinct = set(labels)
    are_names = len(distinct) < len(labels) and len(distinct) <= 5 * len({label.split()[0] for label in distinct})
    are_words = not any(re.search(r" \S*[\d_]", label) for label in distinct)  # not a column of links, like Q90
    return width - 1 if is_label_studio or (are_names and are_words) else None


def _named_header(rows: Sequence[Cells]) -> Cells | None:
    return next((row for row in rows[:_MAX_TITLE_ROWS] if _has_names(row[1])), None)


def _has_names(cells: Sequence[str]) -> bool:
    names = set(map(simplify, cells))
    names_tags = names & (TAG_NAMES | POS_NAMES | _LAYER_NAMES)
    return bool(names & WORD_NAMES and names_tags) and not any(map(split_tag, cells))


def _stands_out(rows: Sequence[Sequence[str]]) -> bool:
    """Return whether the first row is a header in unknown words: a name in lower case, atop tags in capitals."""
    if len(rows) < 4 or any(split_tag(cell) for cell in rows[0]):
        return False
    for first, *rest in zip(*rows, strict=True):
        tag_like = all(map(split_tag, rest)) or ("".join(rest).isupper() and 2 * len(set(rest)) < len(rest))
        if tag_like and first.upper() != first and first.upper() not in rest:
            return True
    return False


def in_usual_columns(line: str, layout: Layout, word: Column, tag: Column) -> list[str] | None:
    """Return the cells of a line that has a stray separator or column, if its word and tag are beyond doubt."""
    width, cells = len(layout.columns), layout.dialect.split(line)
    delimiter, surplus = CHARACTERS[layout.dialect.delimiter], len(cells) - width

    def is_tag(cell: str) -> bool:
        return cell in tag.distinct or (tag.holds_span_tags and split_tag(cell) is not None)

    readings = [[cell for cell in cells if cell], Dialect("space").split(line)]  # a doubled or a wrong separator
    unquoted = delimiter.join(cells[word.number : word.number + surplus + 1])
    if _WORD_WITH_A_DELIMITER.fullmatch(unquoted):
        readings.insert(0, [*cells[: word.number], unquoted, *cells[word.number + surplus + 1 :]])
    if not any(map(is_tag, cells[width:])):
        readings.append(cells[:width])  # a note at the end
    if width == 2 and surplus > 0 and delimiter == "\t" and not any(map(is_tag, cells[1:-1])):
        readings.append([cells[0], cells[-1]])  # a further column between the two
    fitting = (row for row in readings if len(row) == width and row[word.number] and is_tag(row[tag.number]))
    return next(fitting, None)
