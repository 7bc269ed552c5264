import re
from bisect import bisect
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain, islice
from typing import Any

from seqvat.common.errors import DataError, shorten
from seqvat.common.schema import Count
from seqvat.data.sentence import INTENT, MAX_WORDS, Location, Sentence, Source
from seqvat.data.spans import OUTSIDE, from_layers, split_tag, to_layers, to_spans
from seqvat.formats.files import display_name
from seqvat.formats.findings import Findings
from seqvat.formats.readers.base import SAMPLED_LINES, DatasetReader, FileReader, FileSample
from seqvat.formats.readers.columns.layout import Cells, Layout, Line, repair
from seqvat.formats.readers.columns.roles import TAG_NAMES, Column, find_roles, find_sentence_markers, simplify
from seqvat.formats.tables import SAMPLE_LINES, Delimiter, is_boundary
from seqvat.formats.workbooks import is_workbook, sheet_lines

_SUSPICIOUS_LENGTH = 300
_LANGUAGE = re.compile(r"[a-z]{2,6}(?:-[a-z]+)*:")
_BRACKET = re.compile(r"\*\)?|\([A-Z_]+[*)]")
_NEW_DOCUMENT = re.compile(r"#\s*newdoc|#begin document")


_COMMENT = re.compile(r'"?#\s*intent ?[=:](.*)', re.IGNORECASE)


@DatasetReader.register("columns")
class Columns(FileReader):
    """One word a line, as CoNLL, CSV or a `sheet` of a workbook. Whatever is left null is worked out from the file.

    A column is a name in the header, or a number from 0 (negative from the right). `extra_columns`
    names further inputs for the `column` embedder. Several tag columns are the layers of nested spans.
    A sentence's intent is in a comment above it, `# intent = greet`, or in a column named `intent`.
    `skip_lines` are dropped first, and `header` says whether the next names the columns.
    """

    def __init__(
        self,
        *,
        word_column: int | str | None = None,
        tag_column: int | str | Sequence[int | str] | None = None,
        sentence_column: int | str | None = None,
        extra_columns: Mapping[str, int | str] | None = None,
        delimiter: Delimiter | None = None,
        header: bool | None = None,
        skip_lines: Count = 0,
        sheet: str | None = None,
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
        self.sheet = sheet

    @classmethod
    def recognises(cls, sample: FileSample) -> float:
        lines = list(enumerate(sample.lines, start=1))
        if is_workbook(sample.path):
            lines = list(islice(sheet_lines(sample.path, Findings()), SAMPLED_LINES))
        layout = Layout.guess(lines, unknown_tag=sample.unknown_tag)
        if layout.is_surely_columns(is_raw=sample.is_raw):
            return 0.6
        has_breaks = any(not line.strip() for _, line in lines[1:-1])
        return 0.2 if layout.has_plain_tags(has_breaks=has_breaks, is_raw=sample.is_raw) else 0

    def read_file(self, path: str, findings: Findings) -> Iterator[Sentence]:
        name, is_sheet = display_name(path), is_workbook(path)
        lines = islice(sheet_lines(path, findings, self.sheet) if is_sheet else self.lines(path), self.skip_lines, None)
        sample = list(islice(lines, SAMPLE_LINES))
        given_tags = [self.tag_column] if isinstance(self.tag_column, int | str) else self.tag_column or []
        is_named = any(isinstance(wanted, str) for wanted in (self.word_column, *given_tags, self.sentence_column))
        layout = Layout.guess(
            sample,
            delimiter="tab" if is_sheet else self.delimiter,
            header=is_named or self.header,
            unknown_tag=self.unknown_tag,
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
        layers = [layout.column(wanted, name) for wanted in given_tags]
        intents = Intents([column for column in others if column not in layers])
        if not layers and self.tags in ("auto", "spans"):
            layers = find_layers(others)
        others = [column for column in others if column not in layers[1:]]
        others = [column for column in others if column is not intents.column or len(others) <= 2]
        if not layers and (bracketed := _bracketed_entities(others)):
            problem = f"column {bracketed} holds labels in brackets that were not read, since no reader takes them"
            raise DataError(name, f"{problem}. To read another column, set tag_column.")
        word, tag = find_roles(others, find(self.word_column), next(iter(layers), None), name)
        if self.word_column is None and word.holds_phrases and len(word.values) > 1:
            raise DataError(name, f"column {word} holds whole sentences, and {tag} has no tag for each of their words")
        others = [column for column in others if column not in (word, tag)]
        has_breaks = any(not line.strip() for number, line in sample[1:-1] if number > layout.header_line)
        ids, counters = find_sentence_markers(others, word, given_id, has_breaks=has_breaks)
        if self.tags == "auto" and all(map(str.isdecimal, tag.distinct)):
            findings.add("numbers as tags", name, f"column {tag} is read as plain tags, not as spans")
        findings.format = f"columns ({layout.dialect.delimiter}), words in {word}, tags in {tag}"
        findings.format += "".join(f", nested with {column.number}" for column in layers[1:])
        if self.tag_column is None:
            self._mention_unread([column for column in others if column not in (*ids, *counters)], name, findings)

        language = _language_prefix(word.values)
        document_starts: list[int] = []
        watched = intents.watch(_noting_documents(chain(sample, lines), document_starts))
        rows = _rows(watched, layout, word, tag, name, findings)
        for count, block in enumerate(_blocks(rows, ids, counters, name)):
            location = Location(name, block[0][0], one_word_a_line=True)
            if count == 0 and len(block) > _SUSPICIOUS_LENGTH and block[-1][0] + 2 >= sample[-1][0]:
                findings.add(
                    "no sentence breaks", location, "put blank lines between sentences, or set sentence_column"
                )
            words = [cells[word.number].removeprefix(language) or language for _, cells in block]
            tags = [cells[tag.number].strip() for _, cells in block]
            columns = {key: [cells[column.number] for _, cells in block] for key, column in extras.items()}
            starts_above = bisect(document_starts, location.line)
            document = f"{name}:{document_starts[starts_above - 1]}" if starts_above else None
            sentence = Sentence(words, tags, columns, location, Source(document=document), intents.of(block))
            if len(layers) > 1:
                written = [[cells[column.number].strip() or OUTSIDE for _, cells in block] for column in layers]
                sentence = with_layers(sentence, written, self.unknown_tag)
            yield sentence

    def _mention_unread(self, columns: list[Column], name: str, findings: Findings) -> None:
        """Parts of speech and chunks are what most corpora have beside their entities, so they draw no warning."""
        for column in columns:
            if column.is_constant:
                continue
            if column.holds_span_tags and not column.holds_chunks:
                findings.add("labels ignored", name, f"to read column {column}, set tag_column: {column.number}")
            elif column.holds_span_tags or column.is_upper_case:
                findings.format += f"; tag_column: {column.number} would read {', '.join(list(column.distinct)[:3])}"


def _bracketed_entities(columns: Sequence[Column]) -> Column | None:
    """As OntoNotes has them: `(PERSON*`, `*` and `*)`."""
    if any(column.holds_span_tags for column in columns):
        return None
    return next(
        (each for each in columns if "*" in each.distinct and all(map(_BRACKET.fullmatch, each.distinct))), None
    )


def _language_prefix(words: Sequence[str]) -> str:
    """WikiANN writes every word as `en:word`."""
    first = _LANGUAGE.match(words[0]) if len(set(words)) > 1 else None
    return first[0] if first and all(word.startswith(first[0]) for word in words if word) else ""


def _noting_documents(lines: Iterator[Line], starts: list[int]) -> Iterator[Line]:
    for number, line in lines:
        if is_boundary(line) and ("-DOCSTART-" in line or _NEW_DOCUMENT.match(line)):
            starts.append(number)
        yield number, line


def _rows(
    lines: Iterator[Line], layout: Layout, word: Column, tag: Column, name: str, findings: Findings
) -> Iterator[Cells]:
    width, names = len(layout.columns), [column.name for column in layout.columns]
    in_data = in_sentence = False
    for number, line in lines:
        cells, where = layout.dialect.split(line), f"{name}:{number}"
        if number == layout.header_line and not layout.header_is_certain:
            findings.add("taken for a header", where, _excerpt(line))
        if number < layout.header_line and cells and not is_boundary(line) and not line.startswith(("sep=", "# ")):
            findings.add("taken for a title or comment", where, _excerpt(line))
        if number <= layout.header_line or not cells or cells == names or is_boundary(line):
            in_sentence = False
            yield number, []
            continue
        if len(cells) == width and cells[word.number] and cells[tag.number]:
            if not in_sentence and line.startswith("# ") and _is_stray_tag(cells[tag.number], tag):
                continue
        elif repaired := repair(line, layout.dialect, layout.columns, word, tag):
            cells = repaired
            detail = f"read as {cells[word.number]!r} tagged {cells[tag.number]!r}"
            findings.add("stray column or separator", where, detail)
        elif len(cells) == width and cells[tag.number] == OUTSIDE:
            findings.add("no word", where, "the line is passed over")
            continue
        else:
            may_be_title = not in_data and not layout.header_line
            may_be_comment = not in_sentence and line.startswith("#")
            if not ((may_be_title or may_be_comment) and _is_prose(cells, tag, layout)):
                raise DataError(where, f"{_fault(cells, width, tag)}: {_excerpt(line)}")
            if not line.startswith(("# ", "## ")):  # "#word" may be a hashtag with a slip in its tag
                findings.add("taken for a title or comment", where, _excerpt(line))
            continue
        in_data = in_sentence = True
        yield number, cells


def _blocks(
    rows: Iterator[Cells], ids: Sequence[Column], counters: Sequence[Column], name: str
) -> Iterator[list[Cells]]:
    """A sentence ends at a break, where an id changes, and where a counter starts again."""
    only_ids_count = any(column.is_named_sentence or "" in column.distinct for column in ids)
    block: list[Cells] = []
    for number, cells in rows:
        is_break = not cells and not only_ids_count
        if block and (is_break or (cells and _starts_sentence(cells, block, ids, counters))):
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


def _starts_sentence(cells: list[str], block: list[Cells], ids: Sequence[Column], counters: Sequence[Column]) -> bool:
    first, last = block[0][1], block[-1][1]
    has_new_id = any(cells[c.number] not in ("", first[c.number]) for c in ids)
    starts_again = any(cells[c.number] == "0" or (cells[c.number] == "1" and last[c.number] != "0") for c in counters)
    return has_new_id or starts_again


def _is_stray_tag(cell: str, tag: Column) -> bool:
    return tag.holds_span_tags and cell != tag.unknown_tag and (cell in ("b", "i") or not split_tag(cell))


def _is_prose(cells: list[str], tag: Column, layout: Layout) -> bool:
    """Several words, none of which is a tag. One word alone has more likely lost its tag."""
    if len(cells) == len(layout.columns) and cells[tag.number]:
        return _is_stray_tag(cells[tag.number], tag)
    parts = " ".join(cells).split()
    in_capitals = [column for column in layout.columns if column.is_upper_case]

    def is_annotation(part: str) -> bool:
        if part in tag.distinct or part.startswith(("B-", "I-")):
            return True
        return part.isupper() and any(part in column.distinct for column in in_capitals)

    return len(parts) > 1 and not any(map(is_annotation, parts))


def _fault(cells: list[str], width: int, tag: Column) -> str:
    if len(cells) == 1 or len(cells) <= tag.number or not cells[tag.number]:
        return "this line has no tag"
    if len(cells) == width:
        return "this line has no word"
    return f"this line has {len(cells)} columns where others have {width}, so its word or tag is in doubt"


def _excerpt(line: str) -> str:
    return repr(shorten(line))


class Intents:
    """Watches the lines go by, and gives each sentence the last `# intent = ...` since the sentence before."""

    def __init__(self, columns: Sequence[Column]) -> None:
        self.column = next((column for column in columns if simplify(column.name) == INTENT), None)
        self._comments: list[Line] = []

    def watch(self, lines: Iterator[Line]) -> Iterator[Line]:
        for number, line in lines:
            if comment := _COMMENT.match(line):
                self._comments.append((number, comment[1].strip(' \t,;"')))  # a spreadsheet pads the row
            yield number, line

    def of(self, block: Sequence[Cells]) -> dict[str, str]:
        above = [intent for number, intent in self._comments if number < block[0][0]]
        del self._comments[: len(above)]
        in_column = [cells[self.column.number] for _, cells in block] if self.column else []
        intent = next(filter(None, [*above[-1:], *in_column]), None)
        return {INTENT: intent} if intent else {}


def find_layers(columns: Sequence[Column]) -> list[Column]:
    """The columns of span tags, if there are several and they mark different spans.

    Columns that often agree are two opinions, such as gold and predicted tags, or coarse and fine types.
    """
    layers = [column for column in columns if column.holds_span_tags and not column.holds_chunks]
    if len(layers) < 2 or sum(simplify(column.name) in TAG_NAMES for column in layers) == 1:
        return []
    by_column = [to_spans(column.values) for column in layers]
    spans = [span for each in by_column for span in each]
    further = len(spans) - max(map(len, by_column))
    repeated, same_words = len(spans) - len(set(spans)), len(spans) - len({span[:2] for span in spans})
    return layers if 10 * repeated <= further and 2 * same_words <= further else []


def with_layers(sentence: Sentence, columns: Sequence[Sequence[str]], unknown_tag: str | None) -> Sentence:
    """The sentence with the spans of all the columns, the outermost in its `tags`."""
    for tags in columns:
        for position, tag in enumerate(tags):
            if tag != unknown_tag and not split_tag(tag):
                raise DataError(sentence.where(position), f"the tag {tag!r} is not O, B-TYPE or I-TYPE")
    outer, *inner = to_layers(from_layers(columns), len(sentence)) or [[OUTSIDE] * len(sentence)]
    rows = zip(outer, *columns, strict=True)
    tags_known = [None if tag == OUTSIDE and unknown_tag in written else tag for tag, *written in rows]
    return replace(sentence, tags=tags_known, inner_tags=inner or ())
