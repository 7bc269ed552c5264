"""Lists in a table, with or without a header, and lists of one entry a line."""

import re
from collections.abc import Collection, Iterator, Sequence
from itertools import chain

from seqvat.common.errors import DataError, shorten
from seqvat.data.sentence import Location
from seqvat.formats.files import read_lines, unless_error
from seqvat.formats.lexicons.entries import Entry, ListFile, entry_of, roles_of
from seqvat.formats.tables import Grid, is_blank, is_filler

_REGEX_SUFFIXES = (".regex", ".re")
_TABLE_SUFFIXES = (".csv", ".tsv")
_NUMBER = re.compile(r"[-\d.,]*")
_ROWS_ABOVE_A_HEADER = 5
_HEADER_ADVICE = "Put a header above the columns, such as `phrase,label`."


def read_table_or_lines(file: ListFile) -> Iterator[Entry]:
    """Return the entries of a table, or of a plain list with one on each line."""
    is_regex, label = file.suffix in _REGEX_SUFFIXES, file.label
    if not is_regex:
        grid = Grid.open(file.sample, file.findings)
        is_table = file.sample.is_workbook or grid.has_names or file.suffix in _TABLE_SUFFIXES
        if (is_table or _is_table(grid, file.types)) and not _has_commas_in_phrases(file, grid):
            return _table_entries(file, grid)
    lines = ((Location(file.path, n), line.strip()) for n, line in read_lines(file.path, encoding=file.encoding))
    return (Entry(location, line, label, is_regex) for location, line in lines if not _is_comment(line))


def _is_comment(line: str) -> bool:
    return line.startswith("# ")  # "#1" and "#tag" are entries


def _is_table(grid: Grid, types: Collection[str]) -> bool:
    """Return whether a text file is a table.

    Commas need a header or labels to count, since "Austin, TX" is one entry.
    """
    rows = [row for row in grid.sample if not is_blank(row) and not _is_comment(row[0])]
    wide = [row for row in rows if len(_filled(row)) > 1]
    if 2 * len(wide) <= len(rows):
        return False
    if grid.delimiter == "\t" or len(roles_of(wide[0])) > 1:
        return True
    return any(_known_share(column, types) > 0.5 for column in zip(*wide, strict=False))


def _has_commas_in_phrases(file: ListFile, grid: Grid) -> bool:
    """Return whether a CSV file is only a plain list, as LOC.csv is with "Austin, TX" and the like."""
    if not grid.is_spaced or _find_header(grid, [file.label, *file.types])[1]:
        return False
    return _is_named_for_its_label(file, list(zip(*filter(None, grid.sample), strict=False)))


def _is_named_for_its_label(file: ListFile, columns: Sequence[Sequence[str]]) -> bool:
    """Return whether the file's name is a type, and no column holds types."""
    is_a_type = _known_share([file.label], file.types) if file.types else file.label.isupper()
    return bool(is_a_type) and all(_known_share(cells, [file.label, *file.types]) <= 0.5 for cells in columns)


def _table_entries(file: ListFile, grid: Grid) -> Iterator[Entry]:
    label = file.label
    rows_above, roles = _find_header(grid, [label, *file.types])
    has_header = bool(roles)
    if has_header:
        names = [cell.strip() for cell in grid.sample[rows_above]]
    elif grid.has_names:
        raise DataError(file.path, f"no column is called `phrase` or `regex`: {shorten(', '.join(grid.sample[0]))}")
    else:
        rows = [row for row in grid.sample[rows_above:] if not is_blank(row) and not _is_comment(row[0])]
        names, roles = name_columns(file, rows)
    for number, name in enumerate(names):
        is_filled = any(_filled(row[number : number + 1]) for row in grid.sample[rows_above + 1 :])
        if is_filled and name not in ("", *roles.values()):
            file.findings.add("column passed over", file.path, f"{name!r} is no phrase, regex, label, rule or id")
    for location, row in unless_error(grid.named_rows(names, rows_above, file.findings, has_header=has_header)):
        if not (is_filler(row) or _is_comment(row[names[0]])):
            yield entry_of(location, row, roles, label)


def _find_header(grid: Grid, labels: Collection[str]) -> tuple[int, dict[str, str]]:
    """Return the number of rows above the header, and its roles. Without a header there are no roles."""
    top = [[cell.strip() for cell in _filled(row)] for row in grid.sample[:_ROWS_ABOVE_A_HEADER]]
    for number, names in enumerate(top):
        roles = roles_of(names)
        if len(roles) > 1 and roles.keys() & {"phrase", "regex"}:
            return number, roles
    first = grid.first_full_row() or 0
    names, *below = [[cell.strip() for cell in _filled(row)] for row in grid.sample[first:]] or [[]]
    roles = roles_of(names)
    others = [name for name in names if name not in roles.values()]
    if len(others) == 1 and (roles.keys() & {"label", "id"} or (len(names) == 1 and _known_share(names, labels))):
        roles["phrase"] = others[0]  # "product,category", or "city" above a column of cities
    # "Ann,name" is an entry, as the label's coming again shows.
    is_header = roles.keys() & {"phrase", "regex"} and set(names).isdisjoint(chain.from_iterable(below))
    return first, roles if is_header else {}


def name_columns(file: ListFile, rows: Sequence[Sequence[str]]) -> tuple[list[str], dict[str, str]]:
    """Return names and roles for a table without a header: phrases alone, or phrases and labels."""
    width = max(map(len, rows), default=1)
    columns = [[row[number].strip() for row in rows if len(row) > number] for number in range(width)]
    names = [f"column {number}" for number in range(width)]
    roles = {}
    used = [number for number, column in enumerate(columns) if any(column)]
    if len(used) > 2 or any(2 * len(_filled(columns[number])) <= len(rows) for number in used):
        row = max(rows, key=lambda row: len(_filled(row)))
        raise DataError(file.path, f"cannot tell which cell of {shorten(repr(row))} is the phrase. {_HEADER_ADVICE}")
    if len(used) == 2 and all(map(_NUMBER.fullmatch, columns[used[1]])):  # a count or a weight is no label
        used.pop()
    if len(used) == 2 and not _is_named_for_its_label(file, [columns[number] for number in used]):
        first, second = (columns[number] for number in used)
        roles["label"] = names[used.pop(0 if _labels_come_first(first, second, file.types) else 1)]
    return names, roles | {"phrase": names[used[0] if used else 0]}


def _labels_come_first(first: Sequence[str], second: Sequence[str], types: Collection[str]) -> bool:
    """Return whether the first column holds the labels, since it has the model's types or else repeats more."""
    has_types = [_known_share(column, types) > 0.5 for column in (first, second)]
    return has_types[0] if has_types[0] != has_types[1] else len(set(first)) < len(set(second))


def _known_share(cells: Sequence[str], types: Collection[str]) -> float:
    """Return the share of these cells that name one of the types, in any case."""
    known = {name.casefold() for name in types}
    return sum(cell.strip().casefold() in known for cell in cells) / len(cells)


def _filled(cells: Sequence[str]) -> list[str]:
    return [cell for cell in cells if cell.strip()]
