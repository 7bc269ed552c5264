from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, islice
from typing import Any

from seqvat.data.files import display_name, read_lines
from seqvat.data.findings import Findings
from seqvat.data.readers.base import DatasetReader, FileReader
from seqvat.data.readers.columns.dialect import Delimiter, is_boundary
from seqvat.data.readers.columns.layout import SAMPLE_LINES, Layout, Line
from seqvat.data.readers.columns.repair import repair
from seqvat.data.readers.columns.roles import Column, find_roles
from seqvat.data.schemes import OUTSIDE
from seqvat.data.sentence import MAX_WORDS, Location, Sentence
from seqvat.errors import DataError
from seqvat.schema import Count

Row = tuple[int, list[str]]
"""A line's number and cells. No cells is a break between sentences."""

_SUSPICIOUS_LENGTH = 300


@DatasetReader.register("columns")
class Columns(FileReader):
    """One word a line, as CoNLL or CSV. Whatever is left null is worked out from the file.

    A column is a name in the header, or a number from 0 (negative from the right). `extra_columns`
    names further inputs for the `column` embedder.
    """

    def __init__(
        self,
        *,
        word_column: int | str | None = None,
        tag_column: int | str | None = None,
        sentence_column: int | str | None = None,
        extra_columns: Mapping[str, int | str] | None = None,
        delimiter: Delimiter | None = None,
        header: bool | None = None,
        skip_lines: Count = 0,
        **options: Any,
    ) -> None:
        super().__init__(**options)
        self.word_column = word_column
        self.tag_column = tag_column
        self.sentence_column = sentence_column
        self.extra_columns = extra_columns or {}
        self.delimiter = delimiter
        self.header = header
        self.skip_lines = skip_lines

    def read_file(self, path: str, findings: Findings) -> Iterator[Sentence]:
        name, lines = display_name(path), islice(read_lines(path), self.skip_lines, None)
        sample = list(islice(lines, SAMPLE_LINES))
        is_named = any(isinstance(wanted, str) for wanted in (self.word_column, self.tag_column, self.sentence_column))
        layout = Layout.guess(
            sample, delimiter=self.delimiter, header=is_named or self.header, unknown_tag=self.unknown_tag
        )
        if not layout.columns:
            for number, line in sample:
                if number > layout.header_line and layout.dialect.split(line) and not is_boundary(line):
                    raise DataError(f"{name}:{number}", f"this line has no tag: {_excerpt(line)}")
            return

        def find(wanted: int | str | None) -> Column | None:
            return None if wanted is None else layout.column(wanted, name)

        extras = {key: layout.column(wanted, name) for key, wanted in self.extra_columns.items()}
        given_id = find(self.sentence_column)
        others = [column for column in layout.columns if column not in (given_id, *extras.values())]
        word, tag = find_roles(others, find(self.word_column), find(self.tag_column), name)
        if self.word_column is None and 2 * sum(" " in value for value in word.values) > len(word.values) > 1:
            raise DataError(name, f"column {word} holds whole sentences, and {tag} has no tag for each of their words")
        others = [column for column in others if column not in (word, tag)]
        ids = [given_id] if given_id else [column for column in others if column.numbers_sentences]
        counters = [column for column in others if column.counts_rows and column not in ids]
        self.found = f"columns ({layout.dialect.delimiter}), words in {word}, tags in {tag}"

        rows = _rows(chain(sample, lines), layout, word, tag, name, findings)
        for count, block in enumerate(_blocks(rows, ids, counters, name)):
            location = Location(name, block[0][0], one_word_a_line=True)
            if count == 0 and len(block) > _SUSPICIOUS_LENGTH and block[-1][0] + 2 >= sample[-1][0]:
                findings.add(
                    "no sentence breaks", location, "put blank lines between sentences, or set sentence_column"
                )
            words, tags = ([cells[column.number] for _, cells in block] for column in (word, tag))
            yield Sentence(
                words, tags, {key: [cells[c.number] for _, cells in block] for key, c in extras.items()}, location
            )


def _rows(
    lines: Iterator[Line], layout: Layout, word: Column, tag: Column, name: str, findings: Findings
) -> Iterator[Row]:
    width, names = len(layout.columns), [column.name for column in layout.columns]
    in_data = in_sentence = False
    for number, line in lines:
        cells, where = layout.dialect.split(line), f"{name}:{number}"
        if number == layout.header_line and not layout.header_is_certain:
            findings.add("taken for a header", where, _excerpt(line))
        if number <= layout.header_line or not cells or cells == names or is_boundary(line):
            in_sentence = False
            yield number, []
            continue
        is_regular = len(cells) == width and cells[word.number] and cells[tag.number]
        if not is_regular or (not in_sentence and line.startswith("# ") and _is_prose(cells, tag, layout)):
            if not is_regular and (repaired := repair(line, layout.dialect, layout.columns, word, tag)):
                findings.add(
                    "stray column or separator",
                    where,
                    f"read as {repaired[word.number]!r} tagged {repaired[tag.number]!r}",
                )
                cells = repaired
            elif len(cells) == width and cells[tag.number] == OUTSIDE:
                findings.add("no word", where, "the line is passed over")
                continue
            elif not in_sentence and (not in_data or line.startswith("#")) and _is_prose(cells, tag, layout):
                findings.add("taken for a title or comment", where, _excerpt(line))
                continue
            else:
                raise DataError(where, f"{_fault(cells, width, tag)}: {_excerpt(line)}")
        in_data = in_sentence = True
        yield number, cells


def _blocks(rows: Iterator[Row], ids: Sequence[Column], counters: Sequence[Column], name: str) -> Iterator[list[Row]]:
    """A sentence ends at a break, where an id changes, and where a counter starts again."""
    only_ids_count = any(column.is_named_sentence or "" in column.distinct for column in ids)
    block: list[Row] = []
    for number, cells in rows:
        if block and (_starts_sentence(cells, block, ids, counters) if cells else not only_ids_count):
            yield block
            block = []
        if cells:
            block.append((number, cells))
        if len(block) > MAX_WORDS:
            raise DataError(
                f"{name}:{block[0][0]}",
                f"the sentence passes the limit of {MAX_WORDS:,} words. "
                "Put blank lines between sentences, or set sentence_column.",
            )
    if block:
        yield block


def _starts_sentence(cells: list[str], block: list[Row], ids: Sequence[Column], counters: Sequence[Column]) -> bool:
    first, last = block[0][1], block[-1][1]
    return any(cells[c.number] not in ("", first[c.number]) for c in ids) or any(
        cells[c.number] in ("0", "1") and last[c.number] != str(int(cells[c.number]) - 1) for c in counters
    )


def _is_prose(cells: list[str], tag: Column, layout: Layout) -> bool:
    """Several words, none of which is a tag. One word alone has more likely lost its tag."""
    if len(cells) == len(layout.columns) and cells[tag.number]:
        return (
            tag.holds_span_tags
            and not Column(0, "", [cells[tag.number]]).holds_span_tags
            and cells[tag.number] != tag.unknown_tag
        )
    annotations = [column for column in layout.columns if column is tag or column.is_upper_case]
    parts = " ".join(cells).split()
    return len(parts) > 1 and not any(
        part in column.distinct for column in annotations for part in parts if part.isupper() or column is tag
    )


def _fault(cells: list[str], width: int, tag: Column) -> str:
    if len(cells) == 1 or len(cells) <= tag.number or not cells[tag.number]:
        return "this line has no tag"
    if len(cells) == width:
        return "this line has no word"
    return f"this line has {len(cells)} columns where others have {width}, so its word or tag is in doubt"


def _excerpt(line: str) -> str:
    return repr(line if len(line) <= 60 else line[:57] + "...")
