"""The shape of a column file, worked out from its first lines, and the lines that do not fit it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from seqvat.common.errors import DataError, did_you_mean
from seqvat.data.spans import OUTSIDE, split_tag
from seqvat.formats.readers.columns.roles import POS_NAMES, TAG_NAMES, WORD_NAMES, Column, simplify
from seqvat.formats.tables import CHARACTERS, Delimiter, Dialect, guess_dialect, is_boundary, usual_width

_MAX_TITLE_ROWS = 12
_LAYER_NAMES = {"outer", "inner", "nested", "layer"}
_TYPED = re.compile(r"[BIELSU]-.")

Line = tuple[int, str]
Cells = tuple[int, list[str]]
"""A line's number and cells. No cells is a break between sentences."""


_ANNOTATION = re.compile(r"_|-X-|NNP?S?|VB[DGNPZ]?|JJ[RS]?|RB|DT|IN|CC|CD|PRP|NOUN|PROPN|VERB|ADJ|ADP|DET|PRON|PUNCT")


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
        dialect = guess_dialect([line for _, line in lines], delimiter)
        rows = _filled_rows(lines, dialect)
        if dialect.delimiter == "space" and (tag_number := _spaced_tags_start([cells for _, cells in rows])):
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
        is_regular = self.regularity > 0.9
        if self.holds_span_tags and (is_regular or not is_raw):
            return True
        could_be_prose = is_raw and self.dialect.delimiter == "space"
        return self.header_is_certain and is_regular and not could_be_prose

    def has_plain_tags(self, *, has_breaks: bool, is_raw: bool) -> bool:
        """With no span tags or header to go by, the shape of the file decides."""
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
        """By its name in the header, or its number: from 0, or from -1 at the right."""
        if isinstance(wanted, int):
            if not -len(self.columns) <= wanted < len(self.columns):
                raise DataError(path, f"has no column {wanted}: there are {len(self.columns)}, counted from 0")
            return self.columns[wanted]
        names = {column.name: column for column in self.columns if column.name}
        if wanted not in names:
            raise DataError(path, f"has no column named {wanted!r}. {did_you_mean(wanted, names)}")
        return names[wanted]


def _filled_rows(lines: Sequence[Line], dialect: Dialect) -> list[Cells]:
    return [(number, cells) for number, line in lines if not is_boundary(line) and (cells := dialect.split(line))]


def _spaced_tags_start(rows: Sequence[list[str]]) -> int | None:
    """Where tags start if some hold spaces: only typed tags have more cells after them, and the same ones each time."""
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
    """Whether the first row is a header in unknown words: a name in lower case, atop tags in capitals."""
    if len(rows) < 4 or any(split_tag(cell) for cell in rows[0]):
        return False
    for first, *rest in zip(*rows, strict=True):
        tag_like = all(map(split_tag, rest)) or ("".join(rest).isupper() and 2 * len(set(rest)) < len(rest))
        if tag_like and first.upper() != first and first.upper() not in rest:
            return True
    return False


def repair(line: str, dialect: Dialect, columns: Sequence[Column], word: Column, tag: Column) -> list[str] | None:
    """The line's cells in the usual places, if its word and tag are beyond doubt."""
    width, cells = len(columns), dialect.split(line)
    delimiter = CHARACTERS[dialect.delimiter]

    def is_tag(cell: str) -> bool:
        return cell in tag.distinct or (tag.holds_span_tags and split_tag(cell) is not None)

    def fits(row: list[str]) -> bool:
        return len(row) == width and bool(row[word.number]) and is_tag(row[tag.number])

    surplus = len(cells) - width
    if surplus > 0 and delimiter in ",;":  # an unquoted delimiter as the word, or inside a number
        spread = slice(word.number, word.number + surplus + 1)
        joined = delimiter.join(cells[spread])
        row = [*cells[: spread.start], joined, *cells[spread.stop :]]
        if re.fullmatch(r"[,;]+|\W?\d[\d,.]*\d", joined) and fits(row):
            return row
    for row in ([cell for cell in cells if cell], Dialect("space").split(line)):  # doubled, or the wrong delimiter
        if fits(row):
            return row
    if surplus > 0 and fits(cells[:width]) and not any(map(is_tag, cells[width:])):  # a note at the end
        return cells[:width]
    if (word.number, tag.number) != (0, width - 1) or len(cells) < 2 or not cells[0] or not is_tag(cells[-1]):
        return None
    # The word is first and a tag last. What lies between must be neither more word nor another tag.
    between = cells[1:-1]
    if surplus < 0:
        in_its_place = columns[len(cells) - 1]
        is_clear = not in_its_place.holds_span_tags and cells[-1] not in in_its_place.distinct
    elif width == 2:
        is_clear = all(not is_tag(cell) and (delimiter == "\t" or _ANNOTATION.fullmatch(cell)) for cell in between)
    else:
        has_rival_tag = cells[-2] != cells[-1] and is_tag(cells[-2]) and cells[-2] not in columns[-2].distinct
        is_clear = cells[1] in columns[1].distinct and not has_rival_tag
    return [cells[0], *[""] * (width - 2), cells[-1]] if is_clear else None
