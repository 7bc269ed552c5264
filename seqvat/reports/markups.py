"""One table in several markups. A cell's text stays text in each."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from seqvat.formats.writers import as_no_formula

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
        kept = [place for place in range(len(self.header)) if any(row[place] for row in self.rows)]
        return Table([self.header[place] for place in kept], [[row[place] for place in kept] for row in self.rows])

    def markdown(self) -> str:
        def line(cells: Iterable[str]) -> str:
            return "| " + " | ".join(cells) + " |\n"

        escaped = [
            [re.sub(r"([\\`*|<>\[\]&$~]|\b_|_\b)", r"\\\1", _one_line(cell)) for cell in row]
            for row in (self.header, *self.rows)
        ]
        return line(escaped[0]) + line(["---"] * len(self.header)) + "".join(map(line, escaped[1:]))

    def latex(self) -> str:
        """A `tabular` for the booktabs package."""
        head, *body = (
            " & ".join(_one_line(cell).translate(str.maketrans(_LATEX)) for cell in row) + r" \\"
            for row in (self.header, *self.rows)
        )
        opening = rf"\begin{{tabular}}{{{'l' * len(self.header)}}}"
        return "\n".join([opening, r"\toprule", head, r"\midrule", *body, r"\bottomrule", r"\end{tabular}", ""])


def to_csv(records: Sequence[dict[str, object]]) -> str:
    text = io.StringIO()
    writer = csv.DictWriter(text, list(dict.fromkeys(key for record in records for key in record)), lineterminator="\n")
    writer.writeheader()
    for record in records:
        writer.writerow({key: csv_cell(value) for key, value in record.items()})
    return text.getvalue()


def csv_cell(value: object) -> object:
    """Text that a spreadsheet would run as a formula gets an apostrophe in front."""
    if isinstance(value, float):
        return f"{value:.6g}"
    return as_no_formula(value) if isinstance(value, str) else value


def _one_line(cell: str) -> str:
    return " ".join(cell.split())
