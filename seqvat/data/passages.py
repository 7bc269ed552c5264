"""Cutting a text into the passages whose spans belong together: sentences of prose, and lines of anything else."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby, pairwise
from typing import NamedTuple

from seqvat.data.segmenters import Sentences
from seqvat.data.sentence import Sentence, Source
from seqvat.data.text import find_words

_LAST_STOP = re.compile(r"[.!?。！？।؟]['\"”’)»」]*$")
_LIST_MARK = re.compile(r"[-*•–]\s|\d{1,2}[.)]\s")
_QUANTITY = re.compile(r"\W*+[\d¼-¾⅐-⅞][\W\d¼-¾⅐-⅞]*+(?:\w++\W++){0,2}")  # a number, and at most two words
_NARROWEST_PAGE = 30  # characters
_FULL_LINE = 0.8  # of the longest line, since in print a line's characters vary in number


class _Line(NamedTuple):
    start: int
    text: str
    """Without the line break."""

    @property
    def end(self) -> int:
        return self.start + len(self.text)


class Passages:
    """Finds where the passages of one text start."""

    def __init__(self, text: str, words: Sequence[str], segmenter: Sentences) -> None:
        self._text = text
        self._offsets = find_words(words, text) or []
        self._word_starts = [start for start, _ in self._offsets]
        self._segmenter = replace(segmenter, whole_up_to=0, narrowest_page=0, at_tabs=False)

    def starts(self) -> Iterator[int]:
        """Yield the character at which each passage starts, in order."""
        for is_text, lines in groupby(self._lines(), lambda line: bool(line.text)):
            if not is_text:
                continue
            paragraph = list(lines)
            wrapped = self._wrapped_lines(paragraph)
            starts = [line.start for before, line in pairwise(paragraph) if before not in wrapped]
            for start, end in pairwise([paragraph[0].start, *starts, paragraph[-1].end]):
                yield start
                yield from self._later_sentences(start, end)

    def _lines(self) -> Iterator[_Line]:
        start = 0
        for line in self._text.splitlines(keepends=True):
            yield _Line(start, line.rstrip())
            start += len(line)

    def _wrapped_lines(self, paragraph: Sequence[_Line]) -> set[_Line]:
        """Return the lines that end only because the page does. Most lines of prose do, and few of a list."""
        width = max(len(line.text) for line in paragraph)
        unfinished = [pair for pair in pairwise(paragraph) if not _LAST_STOP.search(pair[0].text)]
        full = {line for line, following in unfinished if _is_full(line.text, following.text, width)}
        if full and 2 * len(full) >= len(unfinished) and any(map(self._ends_a_sentence, paragraph)):
            return full
        return set()

    def _ends_a_sentence(self, line: _Line) -> bool:
        if line.text.lstrip()[:1].isnumeric():  # an item of a list, whose stops are those of "16 oz."
            return False
        return bool(_LAST_STOP.search(line.text) or self._later_sentences(line.start, line.end))

    def _later_sentences(self, start: int, end: int) -> list[int]:
        """Return where the sentences after the first start. A quantity is no sentence, as in "1 tbsp. Olive oil"."""
        first, last = bisect_left(self._word_starts, start), bisect_left(self._word_starts, end)
        text = self._text[start:end]
        offsets = [(word_start - start, word_end - start) for word_start, word_end in self._offsets[first:last]]
        if not offsets:
            return []
        record = Sentence([text[slice(*place)] for place in offsets], source=Source(text=text, offsets=offsets))
        cuts = [offsets[word][0] for word in self._segmenter.starts(record) if 0 < word < len(offsets)]
        return [start + cut for before, cut in pairwise([0, *cuts]) if not _QUANTITY.fullmatch(text[before:cut])]


def _is_full(line: str, following: str, width: int) -> bool:
    """Tell whether a line had no room for the next word. A row of cells or a list's item starts a line anyway."""
    if "\t" in line.strip() or _LIST_MARK.match(following.lstrip()):
        return False
    with_next_word = len(line) + 1 + len(following.split()[0])
    return with_next_word > max(_NARROWEST_PAGE, _FULL_LINE * width)
