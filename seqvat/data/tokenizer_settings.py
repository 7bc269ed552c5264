"""Choosing a tokenizer that suits the labelled data."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Literal

from seqvat.data.features import words_of
from seqvat.data.retokenizing import recut
from seqvat.data.sentence import Sentence
from seqvat.data.spans import from_layers
from seqvat.data.text import HANGUL, PIECE, has_unspaced_script, is_unspaced_script, over_characters
from seqvat.data.tokenizers import (
    LONGEST_CHUNK,
    Tokenizer,
    for_typed_text,
    looks_tokenised,
    spacy_lengths,
    spacy_tokenizer,
)
from seqvat.data.vocabulary import is_private
from seqvat.data.word_rule import LINE_BREAK_OR_TAB, NEW_LINE, is_mark, word_pattern

_USUAL_JOINS = ("numbers", "addresses", "initials")
_JOINS_IF_SEEN = ("ranges", "codes", "hyphens")
_SPLIT_BY_DICTIONARY = ("ja", "th")  # naming one of these languages asks for spaCy's word splitter
_CUT_TOLERANCE = 0.005  # the share of words that spaCy may cut up and still be chosen
_LONGEST_AFFIX = 8
_LEAST_SHARE_OF_AN_AFFIX = 0.2  # of the spans whose first or last word has it; a slip of the mouse stays below
_FEWEST_LINE_BREAKS = 5  # from fewer, a model would not learn what one means


@dataclass(frozen=True, kw_only=True)
class TokenizerSettings:
    """How text is split into words. For spans, `auto` is the standard rule, made as fine as the labels need.

    With a `revision` below 3, labelled words are taken as they come, and `auto` is whichever other type best gives
    them. Below 4, a zero-width space always ends a word, and a tab is a space. Runs that were stored in an older
    format go on that way.
    """

    type: Literal["auto", "spacy", "whitespace", "characters"] = "auto"
    language: str = "en"
    revision: Literal[1, 2, 3, 4] = 4

    def __post_init__(self) -> None:
        if self.language != "en":
            spacy_tokenizer(self.language)

    def before_data(self) -> Tokenizer | None:
        """Return the tokenizer for labelled text that comes unsplit; None leaves the choice to its reader."""
        if self._allows_the_rule:
            return Tokenizer("standard", joins=_usual_joins(self.revision), unspaced=True)
        if self.type == "auto" and self.language == "en":
            return None
        return Tokenizer("spacy" if self.type == "auto" else self.type, self.language, trims=self._trims)

    def fit(self, records: Sequence[Sentence], raw_sample: Sequence[str] = (), *, has_spans: bool = True) -> Tokenizer:
        """Choose from the labelled records, and for plain tags from some lines of raw text."""
        words = Counter(words_of(records))
        text = "".join(words.elements())
        unspaced = has_unspaced_script(text)
        if self.type != "auto":
            return Tokenizer(
                self.type, self.language, unspaced=unspaced and self.type == "characters", trims=self._trims
            )
        was_cut_by_a_reader = any(record.source.spans is not None for record in records)
        has_text = self.is_from_format_3_on and was_cut_by_a_reader
        is_korean = self.is_from_format_3_on and 2 * len(HANGUL.findall(text)) > len(text)
        if (is_unspaced_script(text) or is_korean) and _is_spelled_out(words) and not has_text:
            return Tokenizer("characters", unspaced=True)
        if has_spans and self._allows_the_rule:
            return _fit_the_rule(records, self.revision)
        raw_is_tokenised = 2 * sum(map(looks_tokenised, raw_sample)) > len(raw_sample)
        raw = Counter(" ".join(raw_sample).split() if raw_is_tokenised else ())
        if unspaced and self.language not in _SPLIT_BY_DICTIONARY:
            closest = replace(self._closest_to(_in_pieces(words), _in_pieces(raw)), unspaced=True)
        else:
            closest = self._closest_to(words, raw)
        if not self.is_from_format_3_on:
            return closest
        typed = for_typed_text(closest, words, has_spans=has_spans, keep=words)
        return replace(typed, keep=list(filter(self._may_be_stored, typed.keep)))

    def _may_be_stored(self, word: str) -> bool:
        if any(map(str.isdecimal, word)):
            return False
        return self.revision < 4 or not is_private(word)

    @property
    def is_from_format_3_on(self) -> bool:
        return self.revision >= 3

    @property
    def _allows_the_rule(self) -> bool:
        return self.type == "auto" and self.is_from_format_3_on and self.language not in _SPLIT_BY_DICTIONARY

    @property
    def _trims(self) -> bool:
        return self.type in ("auto", "spacy") and self.is_from_format_3_on

    def _closest_to(self, words: Counter[str], tokenised_raw: Counter[str]) -> Tokenizer:
        def is_cut(word: str) -> bool:
            return len(word) > LONGEST_CHUNK or len(spacy_lengths(self.language, word)) > 1

        if max(_share(words, is_cut), _share(tokenised_raw, is_cut)) <= _CUT_TOLERANCE:
            return Tokenizer("spacy", self.language, keep=sorted(filter(is_cut, words)))
        marks = _detached_marks(words)
        at_risk = (word for word in words if len(word) > 1 and (word.strip(marks) != word or len(word.split()) > 1))
        return Tokenizer("whitespace", keep=sorted(at_risk), marks=marks)


def _usual_joins(revision: int) -> tuple[str, ...]:
    return (*_USUAL_JOINS, "zero-width spaces") if revision >= 4 else _USUAL_JOINS


def _fit_the_rule(records: Sequence[Sentence], revision: int) -> Tokenizer:
    """Return the standard tokenizer, fitted to labelled records. It joins nothing that a span ends inside."""
    texts = [record.source.text or " ".join(record.words) for record in records]
    edges = Counter(edge for record in records for edge in _edges_of_spans(record))
    seen = [name for name in _JOINS_IF_SEEN if any(_cuts(text, name) != _cuts(text) for text in texts)]
    words = Counter(word for text in texts for word in text.split())
    if "hyphens" in seen and words["-"] > 3 * sum(count for word, count in words.items() if "-" in word.strip("-")):
        seen.remove("hyphens")  # whatever split this data set them apart, so its spans may end at one
    touching = [(before + after, len(before)) for before, after, _ in edges if before and after]
    joins = [
        name
        for name in (*_usual_joins(revision), *seen)
        if not any(edge in _cuts(chunk) - _cuts(chunk, name) for chunk, edge in touching)
    ]
    breaks = LINE_BREAK_OR_TAB if revision >= 4 else NEW_LINE
    sees_lines = sum(_count_line_breaks(record, breaks) for record in records) >= _FEWEST_LINE_BREAKS
    tokenizer = Tokenizer(
        "standard",
        joins=joins,
        prefixes=_affixes(edges, at_start=True),
        suffixes=_affixes(edges, at_start=False),
        unspaced=True,
        recuts=True,
        sees_lines=sees_lines,
        sees_tabs=sees_lines and revision >= 4,
        lowers=all(text == text.lower() for text in texts),  # such a model would know no capital
    )
    outermost = {
        record.words[place]
        for record in (recut(each, tokenizer) for each in records)
        for start, end, _ in from_layers([record.tags or (), *record.inner_tags])
        for place in (start, end - 1)
    }
    return replace(tokenizer, edge_marks=sorted(filter(is_mark, outermost)))


def _cuts(text: str, *joins: str) -> set[int]:
    return {edge for word in word_pattern(joins).finditer(text) for edge in word.span()}


def _edges_of_spans(record: Sentence) -> Iterator[tuple[str, str, bool]]:
    """Yield, for each edge of a span, the text before and after it up to a space, and whether the span starts there."""
    text, offsets = record.source.text, record.source.offsets
    if text is None or not offsets:
        return
    for start, end, _ in over_characters(from_layers([record.tags or (), *record.inner_tags]), offsets):
        for edge in (start, end):
            before, after = text[max(0, edge - LONGEST_CHUNK) : edge], text[edge : edge + LONGEST_CHUNK]
            yield re.split(r"\s", before)[-1], re.split(r"\s", after, maxsplit=1)[0], edge == start


def _affixes(edges: Counter[tuple[str, str, bool]], *, at_start: bool) -> list[str]:
    """Return the letters of a word that spans leave out before them, or after them, such as a Korean particle."""
    left_out, outermost = Counter[str](), Counter[str]()
    for (before, after, is_start), count in edges.items():
        if is_start == at_start:
            chunk, edge, inside = before + after, len(before), len(before) - (not at_start)
            for word in word_pattern(()).finditer(chunk):
                if word.start() <= inside < word.end() and word[0][0].isalpha():
                    outermost[word[0]] += count
                    left_out[chunk[word.start() : edge] if at_start else chunk[edge : word.end()]] += count
    has = str.startswith if at_start else str.endswith
    return sorted(
        affix
        for affix, count in left_out.items()
        if 0 < len(affix) <= _LONGEST_AFFIX
        and count >= _LEAST_SHARE_OF_AN_AFFIX * sum(times for word, times in outermost.items() if has(word, affix))
    )


def _count_line_breaks(record: Sentence, breaks: re.Pattern[str]) -> int:
    """Count the gaps between words that hold one of `breaks`. A blank line ends a sentence anyway, and is left out."""
    text = record.source.text or ""
    gaps = (text[end:start].replace("\r\n", "\n") for (_, end), (start, _) in pairwise(record.source.offsets))
    return sum(len(NEW_LINE.findall(gap)) < 2 for gap in gaps if breaks.search(gap))


def _is_spelled_out(words: Counter[str]) -> bool:
    """Return whether the words are single characters, as are most of the Latin letters and digits among them."""
    latin = Counter({word: count * len(word) for word, count in words.items() if word.isascii() and word.isalnum()})
    return _share(words, lambda word: len(word) == 1) > 0.9 and _share(latin, lambda word: len(word) > 1) < 0.5


def _in_pieces(words: Counter[str]) -> Counter[str]:
    return Counter(piece for word in words.elements() for piece in PIECE.findall(word))


def _share(words: Counter[str], holds: Callable[[str], bool]) -> float:
    return sum(count for word, count in words.items() if holds(word)) / max(words.total(), 1)


def _detached_marks(words: Counter[str]) -> str:
    """Return the punctuation that stands alone far more often than it clings to the edge of a word."""
    clinging: Counter[str] = Counter()
    for word, count in words.items():
        if len(word) > 1:
            clinging.update(dict.fromkeys({word[0], word[-1]}, count))
    marks = (word for word in words if len(word) == 1 and unicodedata.category(word)[0] == "P" and word not in "#@")
    return "".join(sorted(mark for mark in marks if words[mark] > 2 * clinging[mark]))
