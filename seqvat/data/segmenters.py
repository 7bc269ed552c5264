"""Cutting records into the sentences that a network reads: labelled, raw and live text alike."""

import re
from abc import ABC, abstractmethod
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count, groupby, pairwise

from seqvat.common.errors import ConfigError
from seqvat.common.registry import Registrable
from seqvat.data.sentence import MAX_WORDS, Sentence
from seqvat.data.text import join_words
from seqvat.data.word_rule import LINE_BREAK_OR_TAB, NEW_LINE

CONTEXT_WORDS = 64
"""How many of its neighbouring words a sentence keeps on each side."""

_LANGUAGE_CODE = re.compile(r"[A-Za-z]{2,3}(?:[-_][A-Za-z0-9]+)*")

_BLANK_LINE = re.compile(r"\n[^\S\n]*\n|\r[^\S\r\n]*\r|[\f\u2029]")
_NOT_PLAIN = re.compile(r"[\s\ud800-\udfff]")
_STRETCH = 20_000  # characters
_record_numbers = count()


class Segmenter(Registrable, ABC):
    """Says where a record's sentences start. A model keeps its segmenter, and cuts live text with it."""

    default_implementation = "sentences"

    @abstractmethod
    def starts(self, record: Sentence) -> Iterable[int]:
        """Return the positions of the words that start a sentence, in order. It must not look at the tags."""

    def cut(self, records: Iterable[Sentence]) -> Iterator[Sentence]:
        """Yield the sentences of all the records, with their neighbours. A span, of any layer, is never cut."""
        for sentences in self.cut_each(records):
            yield from sentences

    def cut_each(self, records: Iterable[Sentence]) -> Iterator[list[Sentence]]:
        """Yield the sentences of each record as a list. Only one document is held at a time."""
        for document, run in groupby(records, lambda record: record.source.document):
            if document is not None:
                yield from _with_neighbours([self._split(record) for record in run], document)
                continue
            yield from map(self.cut_alone, run)

    def cut_alone(self, record: Sentence) -> list[Sentence]:
        """Return the sentences of a record that is part of no document."""
        sentences = self._split(record)
        return (
            sentences if len(sentences) == 1 else next(_with_neighbours([sentences], f"record {next(_record_numbers)}"))
        )

    def _split(self, record: Sentence) -> list[Sentence]:
        proposed = list(self.starts(record))
        if not proposed:
            return [record]
        in_rules = {word for start, end, _ in record.source.ruled or () for word in range(start + 1, end)}
        starts = [
            start
            for start in proposed
            if 0 < start < len(record) and start not in in_rules and not _is_in_span(record, start)
        ]
        return [record.part(start, end) for start, end in pairwise([0, *starts, len(record)])] if starts else [record]


@Segmenter.register("sentences")
@dataclass(frozen=True, kw_only=True)
class Sentences(Segmenter):
    """Cuts at blank lines, and between sentences by the rules of `language`, a code such as "de".

    In a config, a `language` of null is that of the run.

    What is in sentences already is left alone: a paragraph of up to `whole_up_to` words, and a record that
    comes as a list of words. Whatever is still longer than `max_words` is cut at a line break or a comma.

    A single line break is a space, except in a list, an address or a signature. There a line would have had room for
    the next word within `narrowest_page` characters. With `at_tabs`, a tab ends a sentence, as it ends a cell of a
    table. A model that sees lines judges both for itself.
    """

    language: str | None = None
    whole_up_to: int = 40
    max_words: int = 200
    narrowest_page: int = 30
    at_tabs: bool = True

    def __post_init__(self) -> None:
        if not 2 <= self.max_words <= MAX_WORDS:
            raise ConfigError(f"must be between 2 and {MAX_WORDS:,}", key="max_words")
        check_language(self.language)

    def starts(self, record: Sentence) -> Iterator[int]:
        text, offsets = record.source.text, record.source.offsets
        if text is None or not offsets or record.source.came_split:
            if len(record) <= self.max_words:
                return
            text, offsets = join_words(record.words)
        if len(record) <= min(self.whole_up_to, self.max_words) and not LINE_BREAK_OR_TAB.search(text):
            return
        word_starts = [start for start, _ in offsets]
        paragraphs = {bisect_left(word_starts, blank.end()) for blank in _BLANK_LINE.finditer(text)}
        for first, end in pairwise(sorted({0, *paragraphs, len(record)})):
            starts = {first, *self._after_short_lines(text, offsets, first, end)}
            if self.at_tabs:
                starts.update(_after_tabs(text, offsets, first, end))
            if end - first > self.whole_up_to:
                ends = self._sentence_ends(text, offsets[first][0], offsets[end - 1][1])
                starts.update(bisect_left(word_starts, character) for character in ends)
            for start, stop in pairwise(sorted({*starts, end})):
                yield from _bounded_starts(text, offsets, start, stop, self.max_words)

    def _after_short_lines(self, text: str, offsets: Sequence[tuple[int, int]], first: int, end: int) -> Iterator[int]:
        """Yield the words that start a sentence because the line before them is short.

        Two lines, or any that end as a sentence does, may be narrow prose, except for one that looks like a name.
        """
        if not NEW_LINE.search(text, offsets[first][0], offsets[end - 1][1]):
            return
        heads = [
            word for word in range(first + 1, end) if NEW_LINE.search(text, offsets[word - 1][1], offsets[word][0])
        ]
        may_be_prose = len(heads) == 1 or text[offsets[end - 1][1] - 1] in ".!?"
        for head, following in pairwise([first, *heads]):
            line, (start, stop) = text[offsets[head][0] : offsets[following - 1][1]], offsets[following]
            is_prose = may_be_prose and any(word.islower() for word in line.split())
            if len(line) + 1 + stop - start <= self.narrowest_page and not is_prose:
                yield following

    def _sentence_ends(self, text: str, start: int, end: int) -> Iterator[int]:
        """Yield the offset at which each sentence ends, between `start` and `end`.

        The library's time is quadratic in the quotation marks, so it gets a stretch at a time.
        """
        from sentencex import get_sentence_boundaries

        language = primary_language(self.language or "en")
        while start < end:
            stretch = _NOT_PLAIN.sub(" ", text[start : min(end, start + _STRETCH)])  # one for one, so that offsets hold
            ends = [start + sentence["end_index"] for sentence in get_sentence_boundaries(language, stretch)]
            if start + _STRETCH >= end:
                yield from ends
                return
            yield from ends[:-1]  # the last is only the end of the stretch
            start = max([start + _STRETCH // 2, *ends[:-1]])


@Segmenter.register("whole")
@dataclass(frozen=True)
class Whole(Segmenter):
    """Each record is one sentence. Only one of over 10,000 words is cut, as `sentences` would cut it."""

    def starts(self, record: Sentence) -> Iterable[int]:
        return Sentences(at_tabs=False).starts(record) if len(record) > MAX_WORDS else ()


def check_language(code: str | None) -> None:
    if code is not None and not _LANGUAGE_CODE.fullmatch(code):
        raise ConfigError(f'must be a code such as "de" or "pt-BR", not {code!r}', key="language")


def primary_language(code: str) -> str:
    """Return a language's code without its region or script: "pt" for "pt-BR"."""
    return re.split("[-_]", code)[0].lower()


def _after_tabs(text: str, offsets: Sequence[tuple[int, int]], first: int, end: int) -> Iterator[int]:
    """Yield the words that have a tab before them on their line. One that only indents a line is passed over."""
    if text.find("\t", offsets[first][0], offsets[end - 1][1]) < 0:
        return
    for word in range(first + 1, end):
        gap = text[offsets[word - 1][1] : offsets[word][0]]
        if "\t" in gap and not NEW_LINE.search(gap):
            yield word


def _bounded_starts(text: str, offsets: Sequence[tuple[int, int]], start: int, end: int, limit: int) -> Iterator[int]:
    """Yield the first word of each part of a sentence, so that no part has more than `limit` words.

    Each cut is at the clearest pause in the latter half of `limit` words, and at the last of equals.
    """

    def pause_before(word: int) -> tuple[bool, bool, bool, int]:
        last_end = offsets[word - 1][1]
        mark, gap = text[last_end - 1 : last_end], text[last_end : offsets[word][0]]
        return "\n" in mark + gap, mark in ".!?;:,。、，；", bool(gap), word

    yield start
    while end - start > limit:
        start = max(range(start + limit // 2, start + limit + 1), key=pause_before)
        yield start


def _is_in_span(record: Sentence, position: int) -> bool:
    return any(tags and (tags[position] or "").startswith("I-") for tags in (record.tags, *record.inner_tags))


def _with_neighbours(records: list[list[Sentence]], document: str) -> Iterator[list[Sentence]]:
    words = tuple(word for sentences in records for sentence in sentences for word in sentence.words)
    end = 0
    for sentences in records:
        placed = []
        for sentence in sentences:
            start, end = end, end + len(sentence)
            before, after = words[max(0, start - CONTEXT_WORDS) : start], words[end : end + CONTEXT_WORDS]
            source = replace(sentence.source, document=document, before=before, after=after)
            placed.append(replace(sentence, source=source))
        yield placed
