"""One sentence a line, with a tag joined to each word: `word/TAG`, `word_TAG` or `word|POS|tag`."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import Any, Literal, NamedTuple

from seqvat.common.errors import DataError, shorten
from seqvat.data.sentence import Location, Sentence
from seqvat.formats.file_sample import SAMPLED_LINES, FileSample
from seqvat.formats.findings import Findings
from seqvat.formats.readers.base import DatasetReader, FileReader
from seqvat.formats.readers.columns.roles import Column

Separator = Literal["|", "/", "_"]

_SEPARATORS: tuple[Separator, ...] = ("|", "/", "_")
_TOKEN = re.compile(r"[^ \t\u3000]+")
_TAGGED_PHRASE = re.compile(r"(?<!\S)\[(?![/_|])([^\[\]]++)(?<=[A-Za-z])\][a-z]{1,4}(?!\S)")
_FEWEST_IN_LOWER_CASE = 20  # words, before tags in lower case can be told from "and/or"


class _WordForm(NamedTuple):
    """How a file joins each word to its tags."""

    separator: Separator
    num_tags: int
    """Fields after the word. Any more separators belong to the word, as in `1/2/CD`."""

    def split(self, token: str) -> list[str] | None:
        fields = token.rsplit(self.separator, self.num_tags)
        return fields if len(fields) > self.num_tags and all(fields) else None

    def columns(self, tokens: Sequence[str]) -> list[Column]:
        rows = filter(None, map(self.split, tokens))
        return [Column(number, "", values) for number, values in enumerate(zip(*rows, strict=True))]


@DatasetReader.register("tagged_words")
class TaggedWords(FileReader):
    """One sentence a line, as `word/TAG`, `word_TAG` or `word|POS|tag`.

    `tag_column` counts a word's fields from 0. The default is the last that holds entities, or other span tags, or any.
    """

    def __init__(self, *, separator: Separator | None = None, tag_column: int | None = None, **options: Any) -> None:
        super().__init__(**options)
        self.separator = separator
        self.tag_column = tag_column

    @classmethod
    def recognises(cls, sample: FileSample) -> float:
        lines = [line for line in sample.lines if line.strip() and not line.startswith("-DOCSTART-")]
        tokens = _TOKEN.findall(" ".join(lines))[:10_000]
        if len(tokens) <= 1.5 * len(lines):  # a list of paths or addresses
            return 0
        columns = _guess_form(tokens).columns(tokens)
        if not columns or len(columns[0].values) < 0.9 * len(tokens):
            return 0
        return 0.75 if any(column.holds_span_tags for column in columns[1:]) or _holds_plain_tags(columns[-1]) else 0

    def read_file(self, file: FileSample, findings: Findings) -> Iterator[Sentence]:
        name = file.name
        lines = (line for line in self.lines(file.path) if line[1].strip() and not line[1].startswith("-DOCSTART-"))
        sample = list(islice(lines, SAMPLED_LINES))
        tokens = [token for _, line in sample for token in _TOKEN.findall(line)]
        form = _guess_form(tokens, self.separator)
        tag = self._choose(form.columns(tokens)[1:], name, findings) if self.tag_column is None else self.tag_column
        if not 0 < abs(tag) <= form.num_tags:
            raise DataError(name, f"has no tag_column {tag}: a word is field 0, and {form.num_tags} follow it")
        pattern = form.separator.join(["word", *["tag"] * form.num_tags])
        findings.format = pattern + (f", read with tag_column: {tag}" if form.num_tags > 1 else "")
        slips, count = Findings(), 0
        for number, line in chain(sample, lines):
            location, count = Location(name, number), count + 1
            tokens = _TOKEN.findall(_without_phrases(line, location, findings))
            rows = list(map(form.split, tokens))
            if None in rows:
                detail = f"expected {pattern}, got {shorten(tokens[rows.index(None)])!r}"
                slips.add("a word with no tag, which is read as unknown", location, detail)
            words = [row[0] if row else token for token, row in zip(tokens, rows, strict=True)]
            words = [word.replace("\\" + form.separator, form.separator) for word in words]  # the Treebank's 1\/2
            yield Sentence(words, [row[tag] if row else None for row in rows], location=location)
        findings += slips.if_rare(among=count)

    def _choose(self, columns: Sequence[Column], name: str, findings: Findings) -> int:
        """Return the number of the field that holds the tags, and note any other field of entities."""
        if not columns:
            return 1
        with_spans = [column for column in columns if column.holds_span_tags]
        with_entities = [column for column in with_spans if not column.holds_chunks]
        *others, chosen = with_entities or with_spans[-1:] or columns[-1:]
        for other in others:
            findings.add("labels ignored", name, f"to read field {other}, set tag_column: {other.number}")
        return chosen.number


def _without_phrases(line: str, location: Location, findings: Findings) -> str:
    """Remove the tags of phrases, which the People's Daily corpus has: `[中央/n 电台/n]nt`."""
    plain, count = _TAGGED_PHRASE.subn(r"\1", line)
    if count:
        findings.add("labels ignored", location, "the tag of a phrase in brackets is not read, only those of its words")
    return plain


def _guess_form(tokens: Sequence[str], separator: Separator | None = None) -> _WordForm:
    """Return the commonest separator, and how many tags follow a word."""
    separator = separator or max(_SEPARATORS, key=lambda each: sum(each in token[1:-1] for token in tokens))
    counts = Counter(token.count(separator) for token in tokens if separator in token)
    # Slashes and underscores are common inside words and tags, so the fewest that is not a slip is the rule.
    usual = [count for count, times in counts.items() if 10 * times > counts.total()]
    return _WordForm(separator, min(usual, default=1))


def _holds_plain_tags(column: Column) -> bool:
    """Return whether the values look like parts of speech: short, and in capitals or often repeated."""
    tags = column.values
    if any(len(tag) > 30 for tag in column.distinct) or 2 * sum(tag[0].isalpha() for tag in tags) <= len(tags):
        return False
    return column.is_upper_case or (len(tags) >= _FEWEST_IN_LOWER_CASE and 3 * len(column.distinct) <= 2 * len(tags))
