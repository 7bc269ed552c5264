"""One table in several markups. A cell's text stays text in each."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from seqvat.formats.writers import as_no_formula

_MARKDOWN_SYNTAX = re.compile(r"([\\`*|<>\[\]&$~]|\b_|_\b)")
_LATEX = {
    **{character: "\\" + character for character in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
    "±": r"$\pm$",
    "†": r"$\dagger$",
}


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[str]]

    def without_empty_columns(self) -> "Table":
        kept = [column for column in range(len(self.header)) if any(row[column] for row in self.rows)]
        header = [self.header[column] for column in kept]
        rows = [[row[column] for column in kept] for row in self.rows]
        return Table(header, rows)

    def markdown(self) -> str:
        rule = ["---"] * len(self.header)
        return "".join(_markdown_row(row) for row in (self.header, rule, *self.rows))

    def latex(self) -> str:
        """Write the table as a `tabular` for the booktabs package."""
        alignment = "l" * len(self.header)
        lines = [
            rf"\begin{{tabular}}{{{alignment}}}",
            r"\toprule",
            _latex_row(self.header),
            r"\midrule",
            *map(_latex_row, self.rows),
            r"\bottomrule",
            r"\end{tabular}",
        ]
        return "\n".join(lines) + "\n"


def _markdown_row(cells: Iterable[str]) -> str:
    escaped = [_MARKDOWN_SYNTAX.sub(r"\\\1", _one_line(cell)) for cell in cells]
    return "| " + " | ".join(escaped) + " |\n"


def _latex_row(cells: Iterable[str]) -> str:
    escaped = [_one_line(cell).translate(str.maketrans(_LATEX)) for cell in cells]
    return " & ".join(escaped) + r" \\"


def to_csv(records: Sequence[dict[str, object]]) -> str:
    """Write records as CSV, with a column for each key that any of them has."""
    columns = list(dict.fromkeys(key for record in records for key in record))
    text = io.StringIO()
    writer = csv.DictWriter(text, columns, lineterminator="\n")
    writer.writeheader()
    for record in records:
        writer.writerow({key: csv_cell(value) for key, value in record.items()})
    return text.getvalue()


def csv_cell(value: object) -> object:
    """Return a value as a cell of a CSV file.

    Text that a spreadsheet would run as a formula gets an apostrophe in front.
    """
    if isinstance(value, float):
        return f"{value:.6g}"
    return as_no_formula(value) if isinstance(value, str) else value


def _one_line(cell: str) -> str:
    return " ".join(cell.split())
