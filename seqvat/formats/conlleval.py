"""conlleval's layout: the last two columns of each line are the gold tag and the predicted one."""

import re
from dataclasses import replace

from seqvat.common.errors import DataError
from seqvat.data.sentence import Location, Sentence
from seqvat.data.spans import Tags
from seqvat.formats.files import display_name, read_lines
from seqvat.formats.reading import normalise_tags
from seqvat.formats.writers import UNKNOWN_TAG


def read_conlleval(path: str) -> tuple[list[Tags], list[Tags], bool]:
    """Return the gold tags, the predicted tags, and whether they mark spans.

    Beside span tags, a gold `?` is unknown.
    """
    name, width = display_name(path), 0
    blocks: list[list[tuple[int, str, str]]] = [[]]
    for number, line in read_lines(path):
        line = line.strip(" \t")
        cells = [cell.strip(" ") for cell in line.split("\t")] if "\t" in line else re.findall(r"[^ ]+", line)
        if not cells or cells[0] in ("-DOCSTART-", "-X-"):
            blocks.append([])
            continue
        width = width or len(cells)
        if len(cells) != width or width < 2:
            raise DataError(
                f"{name}:{number}", f"expected {max(width, 2)} columns, ending in the gold and the predicted tag"
            )
        blocks[-1].append((number, cells[-2], cells[-1]))
    if not any(blocks):
        raise DataError(name, "holds no sentences")

    def column(place: int) -> list[Sentence]:
        return [
            Sentence([""] * len(rows), [str(row[place]) for row in rows], location=Location(name, rows[0][0], True))
            for rows in blocks
            if rows
        ]

    gold, predicted = column(1), column(2)
    known = [replace(s, tags=[None if tag == UNKNOWN_TAG else tag for tag in s.tags or ()]) for s in gold]
    has_spans = normalise_tags(known + predicted, None).has_spans
    if not has_spans and width == 2 and normalise_tags(predicted, None).has_spans:
        raise DataError(name, "holds words and tags; `score` needs a gold and a predicted tag on each line")
    if has_spans:
        gold = known
    return [each.tags or () for each in gold], [each.tags or () for each in predicted], has_spans
