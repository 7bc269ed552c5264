"""The reader of files with one word a line, and how their rows are grouped into sentences."""

import re
from bisect import bisect
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain, islice
from typing import Any, NamedTuple

from seqvat.common.errors import DataError, shorten
from seqvat.common.schema import Count
from seqvat.data.columns import MARKED, PREDICATE, UNMARKED
from seqvat.data.sentence import INTENT, MAX_WORDS, Location, Sentence, Source
from seqvat.data.spans import OUTSIDE, from_layers, split_tag, to_layers, to_spans
from seqvat.formats.file_sample import SAMPLED_LINES, FileSample
from seqvat.formats.findings import Findings
from seqvat.formats.readers.base import DatasetReader, FileReader
from seqvat.formats.readers.columns.layout import Cells, Layout, Line, in_usual_columns
from seqvat.formats.readers.columns.roles import TAG_NAMES, Column, find_roles, find_sentence_markers, simplify
from seqvat.formats.tables import SAMPLE_LINES, Delimiter, is_boundary
from seqvat.formats.workbooks import sheet_lines

_SUSPICIOUS_LENGTH = 300
_LANGUAGE = re.compile(r"[a-z]{2,6}(?:-[a-z]+)*:")
_BRACKET = re.compile(r"\*\)?|\([A-Z_]+[*)]")
_NEW_DOCUMENT = re.compile(r"#\s*newdoc|#begin document")
_INTENT_COMMENT = re.compile(r'"?#\s*intent ?[=:](.*)', re.IGNORECASE)


class _Roles(NamedTuple):
    """Which column of a file holds what."""

    word: Column
    tag: Column
    layers: Sequence[Column]
    """The columns of tags that were named, or all those of nested spans."""
    extras: Mapping[str, Column]
    intent: Column | None
    ids: Sequence[Column]
    counters: Sequence[Column]


@DatasetReader.register("columns")
class Columns(FileReader):
    """One word a line, as CoNLL, CSV or a `sheet` of a workbook. Whatever is left null is worked out from the file.

    A column is a name in the header, or a number from 0 (negative from the right). `extra_columns`
    names further inputs for the `column` embedder. Without any, a column of PRED and _ is the input
    `predicate`. Several tag columns are the layers of nested spans.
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
        if sample.is_workbook:
            lines = list(islice(sheet_lines(sample.content(), sample.path, Findings()), SAMPLED_LINES))
        layout = Layout.guess(lines, unknown_tag=sample.unknown_tag)
        if layout.is_surely_columns(is_raw=sample.is_raw):
            return 0.6
        has_breaks = any(not line.strip() for _, line in lines[1:-1])
        return 0.2 if layout.has_plain_tags(has_breaks=has_breaks, is_raw=sample.is_raw) else 0

    def read_file(self, file: FileSample, findings: Findings) -> Iterator[Sentence]:
        name = file.name
        if file.is_workbook:
            lines = sheet_lines(file.content(), file.path, findings, self.sheet)
        else:
            lines = self.lines(file.path)
        lines = islice(lines, self.skip_lines, None)
        sample = list(islice(lines, SAMPLE_LINES))
        layout = self._layout_of(sample, name, is_sheet=file.is_workbook)
        if not layout.columns:
            return
        roles = self._roles_in(layout, sample, name, findings)

        language = _language_prefix(roles.word.values)
        comments = _Comments()
        rows = _rows(comments.watch(chain(sample, lines)), layout, roles.word, roles.tag, name, findings)
        for count, block in enumerate(_blocks(rows, roles.ids, roles.counters, name)):
            location = Location(name, block[0][0], one_word_a_line=True)
            if count == 0 and len(block) > _SUSPICIOUS_LENGTH and block[-1][0] + 2 >= sample[-1][0]:
                advice = "put blank lines between sentences, or set sentence_column"
                findings.add("no sentence breaks", location, advice)
            words = [cells[roles.word.number].removeprefix(language) or language for _, cells in block]
            tags = [cells[roles.tag.number].strip() for _, cells in block]
            columns = {key: [cells[column.number] for _, cells in block] for key, column in roles.extras.items()}
            intent = comments.take_intent_above(location.line) or _first_filled(block, roles.intent)
            source = Source(document=comments.document_at(location))
            sentence = Sentence(words, tags, columns, location, source, {INTENT: intent} if intent else {})
            if len(roles.layers) > 1:
                written = [[cells[column.number].strip() or OUTSIDE for _, cells in block] for column in roles.layers]
                sentence = with_layers(sentence, written, self.unknown_tag)
            yield sentence

    @property
    def _given_tags(self) -> Sequence[int | str]:
        if isinstance(self.tag_column, int | str):
            return [self.tag_column]
        return self.tag_column or []

    def _layout_of(self, sample: Sequence[Line], name: str, *, is_sheet: bool) -> Layout:
        """Return the layout of the first lines. It has no columns only if they hold no words."""
        given = (self.word_column, *self._given_tags, self.sentence_column)
        layout = Layout.guess(
            sample,
            delimiter="tab" if is_sheet else self.delimiter,
            header=any(isinstance(wanted, str) for wanted in given) or self.header,
            unknown_tag=self.unknown_tag,
        )
        if not layout.columns:
            for number, line in sample:
                if number > layout.header_line and layout.dialect.split(line) and not is_boundary(line):
                    raise DataError(f"{name}:{number}", f"this line has no tag: {_excerpt(line)}")
        return layout

    def _roles_in(self, layout: Layout, sample: Sequence[Line], name: str, findings: Findings) -> _Roles:
        """Return which column holds what, by the options or else by the columns' look. Name the format too."""

        def given(wanted: int | str | None) -> Column | None:
            return None if wanted is None else layout.column(wanted, name)

        extras = {key: layout.column(wanted, name) for key, wanted in self.extra_columns.items()}
        markers = [column for column in layout.columns if column.distinct.keys() == {MARKED, UNMARKED}]
        if markers and not extras:
            extras = {PREDICATE: markers[0]}
        given_id = given(self.sentence_column)
        free = [column for column in layout.columns if column not in (given_id, *extras.values())]
        layers = [layout.column(wanted, name) for wanted in self._given_tags]
        intent = next((each for each in free if each not in layers and simplify(each.name) == INTENT), None)
        if not layers and self.tags in ("auto", "spans"):
            layers = find_layers(free)
        free = [column for column in free if column not in layers[1:]]
        if len(free) > 2:
            free = [column for column in free if column is not intent]
        if not layers:
            _refuse_bracketed_entities(free, name)

        word, tag = find_roles(free, given(self.word_column), next(iter(layers), None), name)
        if self.word_column is None and word.holds_phrases and len(word.values) > 1:
            raise DataError(name, f"column {word} holds whole sentences, and {tag} has no tag for each of their words")
        free = [column for column in free if column not in (word, tag)]
        has_breaks = any(not line.strip() for number, line in sample[1:-1] if number > layout.header_line)
        ids, counters = find_sentence_markers(free, word, given_id, has_breaks=has_breaks)

        if self.tags == "auto" and all(map(str.isdecimal, tag.distinct)):
            findings.add("numbers as tags", name, f"column {tag} is read as plain tags, not as spans")
        findings.format = f"columns ({layout.dialect.delimiter}), words in {word}, tags in {tag}"
        findings.format += "".join(f", nested with {column.number}" for column in layers[1:])
        if self.tag_column is None:
            self._mention_unread([column for column in free if column not in (*ids, *counters)], name, findings)
        return _Roles(word, tag, layers, extras, intent, ids, counters)

    def _mention_unread(self, columns: list[Column], name: str, findings: Findings) -> None:
        """Note the other columns of labels. Parts of speech and chunks are usual, and draw no warning."""
        for column in columns:
            if column.is_constant:
                continue
            if column.holds_span_tags and not column.holds_chunks:
                findings.add("labels ignored", name, f"to read column {column}, set tag_column: {column.number}")
            elif column.holds_span_tags or column.is_upper_case:
                findings.format += f"; tag_column: {column.number} would read {', '.join(list(column.distinct)[:3])}"


def _refuse_bracketed_entities(columns: Sequence[Column], name: str) -> None:
    """Raise an error if the only spans are written as OntoNotes has them: `(PERSON*`, `*` and `*)`."""
    if any(column.holds_span_tags for column in columns):
        return
    for column in columns:
        if "*" in column.distinct and all(map(_BRACKET.fullmatch, column.distinct)):
            problem = f"column {column} holds labels in brackets that were not read, since no reader takes them"
            raise DataError(name, f"{problem}. To read another column, set tag_column.")


def _language_prefix(words: Sequence[str]) -> str:
    """Return the prefix that every word has, as in WikiANN's `en:word`, or nothing."""
    first = _LANGUAGE.match(words[0]) if len(set(words)) > 1 else None
    return first[0] if first and all(word.startswith(first[0]) for word in words if word) else ""


def _rows(
    lines: Iterator[Line], layout: Layout, word: Column, tag: Column, name: str, findings: Findings
) -> Iterator[Cells]:
    """Yield each line's number and cells. A header, a title or a blank line gives no cells, and a comment nothing."""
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
        elif moved := in_usual_columns(line, layout, word, tag):
            cells = moved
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
    """Group the rows into sentences. One ends at a break, where an id changes, and where a counter starts again."""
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
    """Return whether a cell in a column of span tags is no such tag."""
    return tag.holds_span_tags and cell != tag.unknown_tag and (cell in ("b", "i") or not split_tag(cell))


def _is_prose(cells: list[str], tag: Column, layout: Layout) -> bool:
    """Return whether a line is several words, none of which is a tag. One word alone has more likely lost its tag."""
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
    """Say what is wrong with a line that cannot be read."""
    if len(cells) == 1 or len(cells) <= tag.number or not cells[tag.number]:
        return "this line has no tag"
    if len(cells) == width:
        return "this line has no word"
    return f"this line has {len(cells)} columns where others have {width}, so its word or tag is in doubt"


def _excerpt(line: str) -> str:
    return repr(shorten(line))


class _Comments:
    """Notes where documents start, and each `# intent = ...`, as the lines of a file go by."""

    def __init__(self) -> None:
        self._document_starts: list[int] = []
        self._intents: list[Line] = []

    def watch(self, lines: Iterator[Line]) -> Iterator[Line]:
        for number, line in lines:
            if is_boundary(line) and ("-DOCSTART-" in line or _NEW_DOCUMENT.match(line)):
                self._document_starts.append(number)
            comment = _INTENT_COMMENT.match(line)
            if comment:
                self._intents.append((number, comment[1].strip(' \t,;"')))  # a spreadsheet pads the row
            yield number, line

    def document_at(self, location: Location) -> str | None:
        """Return a name for the document that this line is in, if one has started above it."""
        starts_above = bisect(self._document_starts, location.line)
        return f"{location.file}:{self._document_starts[starts_above - 1]}" if starts_above else None

    def take_intent_above(self, line: int) -> str | None:
        """Return the last intent above this line that no earlier sentence has taken."""
        above = [intent for number, intent in self._intents if number < line]
        del self._intents[: len(above)]
        return above[-1] if above else None


def _first_filled(block: Sequence[Cells], column: Column | None) -> str | None:
    if column is None:
        return None
    return next(filter(None, (cells[column.number] for _, cells in block)), None)


def find_layers(columns: Sequence[Column]) -> list[Column]:
    """Return the columns of span tags, if there are several and they mark different spans.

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
    """Return the sentence with the spans of all the columns, the outermost in its `tags`."""
    for tags in columns:
        for position, tag in enumerate(tags):
            if tag != unknown_tag and not split_tag(tag):
                raise DataError(sentence.where(position), f"the tag {tag!r} is not O, B-TYPE or I-TYPE")
    outer, *inner = to_layers(from_layers(columns), len(sentence)) or [[OUTSIDE] * len(sentence)]
    rows = zip(outer, *columns, strict=True)
    tags_known = [None if tag == OUTSIDE and unknown_tag in written else tag for tag, *written in rows]
    return replace(sentence, tags=tags_known, inner_tags=inner or ())
