"""Splitting text into words."""

import re
import unicodedata
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, lru_cache
from itertools import accumulate, chain, pairwise
from operator import sub
from typing import Any, Literal

import regex

from seqvat.common.errors import ConfigError, needs_whole_install
from seqvat.data.text import CHARACTER, PIECE, Offsets, SteppedOffsets, composed, has_unspaced_script
from seqvat.data.word_rule import INVISIBLE, JOINS, NO_BREAK_SPACES, is_mark, is_plain, plain, word_pattern

Style = Literal["standard", "spacy", "whitespace", "characters"]

LONGEST_CHUNK = 200  # spaCy's affix search is quadratic in the length of a chunk


_STOPS = frozenset(".,?!")
_CHUNK = re.compile(r"\S+")
_UNBROKEN_CHUNK = re.compile(rf"\S+(?:[{NO_BREAK_SPACES}]\S+)*")
_TRIMMED_CHUNK = regex.compile(
    rf"\[|[^\s\[{INVISIBLE}](?:[^\s\[{INVISIBLE}]|[^\P{{Cf}}\u200b]++(?=[\p{{L}}\p{{So}}]))*"
)
_MAX_SPACY_WORDS, _MAX_SEEN_CHUNKS = 50_000, 150_000
_MAX_PARTS_KEPT = 8

_Cut = tuple[tuple[str, ...], tuple[int, ...]]
"""The words of a chunk, and how far it is to each word's start and then to its end."""


@dataclass(frozen=True)
class Tokenizer:
    """Splits text into words. `keep` lists labelled words that stay whole whatever the `style` would do.

    The standard style cuts between letters, digits and marks, except for the `joins` that it names, and then cuts
    `prefixes` and `suffixes` off words. The others split at whitespace, and then split each chunk in their own way.
    With `unspaced`, scripts without spaces are first cut into characters.
    """

    style: Style = "spacy"
    language: str = "en"
    keep: Sequence[str] = ()
    marks: str = ""
    """Punctuation that the whitespace style peels off text in which none stands apart."""
    unspaced: bool = field(default=False, kw_only=True)
    joins: Sequence[str] = field(default=(), kw_only=True)
    prefixes: Sequence[str] = field(default=(), kw_only=True)
    suffixes: Sequence[str] = field(default=(), kw_only=True)
    trims: bool = field(default=False, kw_only=True)
    """Whether an invisible character, or the bracket that opens a footnote mark, ends a chunk."""
    recuts: bool = field(default=False, kw_only=True)
    """Whether words that come already cut are cut again, and the model reads all words with plain typography."""
    sees_lines: bool = field(default=False, kw_only=True)
    """Whether the model reads a line break as one more word."""
    sees_tabs: bool = field(default=False, kw_only=True)
    """Whether it reads a tab between two words as it does a line break."""
    lowers: bool = field(default=False, kw_only=True)
    """Whether the model reads words in lower case."""
    edge_marks: Sequence[str] | None = field(default=None, kw_only=True)
    """The punctuation that a span may start or end with. None allows any."""

    @property
    def description(self) -> str:
        if self.style == "standard":
            extras = {"inside words": self.prefixes or self.suffixes, "with line breaks as words": self.sees_lines}
            return ", and ".join(["the standard rule", *filter(extras.get, extras)])
        is_mixed = self.unspaced and self.style != "characters"
        return f"{self.style}, and scripts without spaces by character" if is_mixed else self.style

    def split(self, text: str) -> list[str]:
        return [text[start:end] for start, end in self.offsets(text)]

    def offsets(self, text: str) -> Offsets:
        """Return the start and end of each word of a text."""
        return list(self.cut(text)[1])

    def cut(self, text: str) -> tuple[list[str], Offsets]:
        """Return the words of a text as a model reads them, and their offsets.

        The text is split at spaces into chunks. The words of each chunk are cached, with steps whose running sum gives
        the offsets. So a chunk that has come before needs no loop in Python.
        """
        if self.style == "whitespace" and (not self.marks or looks_tokenised(text)):
            offsets = self._chunks_in(text)
            return [self.as_read(text[start:end]) for start, end in offsets], offsets
        chunks = self._spaced_chunk_pattern.findall(text.rstrip())
        if not chunks:
            return [], []
        cuts = list(map(self._known_cuts.__getitem__, chunks))
        if self.style == "whitespace":  # the one style to which the end of the text matters
            cuts[-1] = self._cut_chunk(chunks[-1], is_last=True)
        words_of_chunks, steps = zip(*cuts, strict=True)
        words = list(chain.from_iterable(words_of_chunks))
        offsets = SteppedOffsets(steps, len(words))
        if text.isprintable() or "" not in words:
            return words, offsets
        visible = [place for place, (start, end) in enumerate(offsets) if start < end]
        return [words[place] for place in visible], [offsets[place] for place in visible]

    def as_read(self, word: str) -> str:
        """Return a word of a text in the form that a model reads."""
        if not is_plain(word):
            word = plain(word) if self.recuts else composed(word)
        return word.lower() if self.lowers else word

    def is_stray_mark(self, word: str) -> bool:
        return self.edge_marks is not None and is_mark(word) and plain(word) not in self.edge_marks

    def _cut_chunk(self, spaced: str, *, is_last: bool = False) -> _Cut:
        """Return the words of a chunk with the spaces before it, and their steps."""
        chunk = spaced.lstrip()
        if self._cuts_letters_whole and chunk.isascii():  # most chunks are of these two kinds, and need no pattern
            gap, word = len(spaced) - len(chunk), chunk.lower() if self.lowers else chunk
            if word.isalpha():
                return (word,), (gap, len(word))
            if word[-1] in _STOPS and word[:-1].isalpha() and not self.keep:
                return (word[:-1], word[-1]), (gap, len(word) - 1, 0, 1)
        edges = self._edges(spaced, is_last=is_last)
        words = [self.as_read(spaced[start:end]) for start, end in zip(edges[1::2], edges[2::2], strict=True)]
        return tuple(words), tuple(map(sub, edges[1:], edges))

    def _edges(self, spaced: str, *, is_last: bool) -> list[int]:
        """Return 0, and then the start and end of each word. An empty word covers an invisible end."""
        if self._cuts_letters_whole and spaced.isascii() and spaced.isprintable() and not (self.keep or self.trims):
            return [0, *chain.from_iterable(self._by_the_rule(spaced))]
        parts, edges = self._chunks_in(spaced), [0]
        for start, end in parts:
            edges += (
                start + edge
                for word in self._split_chunk(spaced[start:end], is_last and end == parts[-1][1])
                for edge in word
            )
        if edges[-1] < len(spaced):
            edges += [len(spaced), len(spaced)]
        return edges

    def _chunks_in(self, text: str) -> Offsets:
        chunks = [match.span() for match in self._chunk_pattern.finditer(text)]
        if self.trims and ("[" in text or not text.isascii()):
            chunks = [piece.span() for chunk in chunks for piece in _TRIMMED_CHUNK.finditer(text, *chunk)]
        if self.unspaced and self.style != "standard":
            chunks = [piece.span() for chunk in chunks for piece in PIECE.finditer(text, *chunk)]
        return chunks

    def _split_chunk(self, chunk: str, is_last: bool) -> Offsets:
        if self.style == "standard":
            return self._by_the_rule(chunk)
        if self.unspaced and CHARACTER.match(chunk):
            return [(0, len(chunk))]
        return list(pairwise(accumulate(self._lengths_as_if_composed(chunk, is_last=is_last), initial=0)))

    def _by_the_rule(self, text: str) -> Offsets:
        offsets = [match.span() for match in self._word_pattern.finditer(text)]
        if self.prefixes or self.suffixes:
            offsets = [piece for word in offsets for piece in pairwise(self._edges_of_affixes(text, *word))]
        return list(self._with_kept_words(text, offsets)) if self.keep else offsets

    def _edges_of_affixes(self, text: str, start: int, end: int) -> list[int]:
        """Return the places at which prefixes and suffixes are cut from a word.

        Affixes may follow one another, so a stem comes out the same with them and without.
        """
        lefts, rights = [start], [end]
        for edge in lefts:
            lefts += {edge + len(each) for each in self.prefixes if text.startswith(each, edge, end - 1)} - set(lefts)
            if len(lefts) > _MAX_PARTS_KEPT:
                break
        for edge in rights:
            rights += {edge - len(each) for each in self.suffixes if text.endswith(each, start + 1, edge)} - set(rights)
            if len(rights) > _MAX_PARTS_KEPT:
                break
        return sorted({*lefts, *rights})

    def _with_kept_words(self, text: str, offsets: Offsets) -> Iterator[tuple[int, int]]:
        first = 0
        while first < len(offsets):
            start, last = offsets[first][0], first
            for later in range(first + 1, min(first + _MAX_PARTS_KEPT, len(offsets))):
                if offsets[later][0] > offsets[later - 1][1]:
                    break
                if composed(text[start : offsets[later][1]]) in self._kept:
                    last = later
            yield start, offsets[last][1]
            first = last + 1

    def _lengths_as_if_composed(self, chunk: str, *, is_last: bool) -> list[int]:
        """Return the lengths of a chunk's words, cut as they would be with composed accents.

        The rules know é as a letter, but not e with a combining accent, which is how macOS may write it.
        """
        if composed(chunk) == chunk:
            return self._piece_lengths(chunk, is_last=is_last)
        ends = list(accumulate(_character_lengths(chunk)))
        letters = [composed(chunk[start:end]) for start, end in pairwise([0, *ends])]
        end_as_written = dict(zip(accumulate(map(len, letters)), ends, strict=True))
        cuts = accumulate(self._piece_lengths("".join(letters), is_last=is_last))
        return [end - start for start, end in pairwise([0, *filter(None, map(end_as_written.get, cuts))])]

    def _piece_lengths(self, chunk: str, *, is_last: bool) -> list[int]:
        if chunk in self._kept:
            return [len(chunk)]
        if self.style == "characters":
            return _character_lengths(chunk)
        if self.style == "whitespace":
            return self._peel_marks(chunk, is_last=is_last)
        if chunk[-1] in _STOPS and chunk[:-1] in self._kept:
            return [len(chunk) - 1, 1]
        return [len(chunk)] if len(chunk) > LONGEST_CHUNK else self._split_by_rules(chunk)

    def _peel_marks(self, chunk: str, *, is_last: bool) -> list[int]:
        # A full stop may belong to an abbreviation, so only the one that ends the text is peeled.
        other_marks = self.marks.replace(".", "")
        rest = chunk.lstrip(other_marks)
        core = rest.rstrip(self.marks if is_last and chunk.count(".") == 1 else other_marks)
        if not core:
            return [len(chunk)]
        return [1] * (len(chunk) - len(rest)) + [len(core)] + [1] * (len(rest) - len(core))

    def _split_by_rules(self, chunk: str) -> list[int]:
        return spacy_lengths(self.language, chunk)

    @cached_property
    def _known_cuts(self) -> "_KnownCuts":
        return _KnownCuts(self._cut_chunk)

    @cached_property
    def _cuts_letters_whole(self) -> bool:
        return self.style == "standard" and not (self.prefixes or self.suffixes)

    @cached_property
    def _word_pattern(self) -> regex.Pattern[str]:
        return word_pattern(tuple(self.joins), unspaced=self.unspaced)

    @cached_property
    def _kept(self) -> frozenset[str]:
        return frozenset(self.keep)

    @cached_property
    def _spaced_chunk_pattern(self) -> re.Pattern[str]:
        return re.compile(rf"\s*+{self._chunk_pattern.pattern}")

    @cached_property
    def _chunk_pattern(self) -> re.Pattern[str]:
        joins_words = any(space in word for word in self.keep for space in NO_BREAK_SPACES)
        return _UNBROKEN_CHUNK if joins_words or "no-break spaces" in self.joins else _CHUNK


class _KnownCuts(dict[str, _Cut]):
    """The cut of each chunk that has come lately. Looking up a new chunk cuts it."""

    def __init__(self, cut: Callable[[str], _Cut]) -> None:
        self._cut = cut

    def __missing__(self, chunk: str) -> _Cut:
        cut = self._cut(chunk)
        if len(self) >= _MAX_SEEN_CHUNKS:
            self.clear()
        if len(chunk) <= LONGEST_CHUNK:
            self[chunk] = cut
        return cut


def for_typed_text(
    chosen: Tokenizer, known: Collection[str], *, has_spans: bool, keep: Collection[str] = ()
) -> Tokenizer:
    """Return a tokenizer like `chosen`, but under which no punctuation clings to a word of typed text.

    `known` are the model's words, which show whether it reads "Brant's" as one or two, and which marks it has met. The
    words of `keep` stay whole.
    """
    if has_spans:
        chosen = replace(chosen, edge_marks=sorted({plain(word) for word in known if is_mark(word)}))
    if chosen.style != "whitespace":
        return replace(chosen, trims=True) if chosen.style == "spacy" else chosen
    keep = {*keep, *chosen.keep}
    apart = {
        "clitics": any(clitic in known for clitic in ("'s", "’s", "n't")),
        "apostrophes": any(article in known for article in ("l'", "l’", "d'", "d’")),
        "zero-width spaces": True,  # a stored run's words must stay as they were cut
        "no-break spaces": not any(space in word for word in keep for space in NO_BREAK_SPACES),
    }
    rule = replace(chosen, style="standard", keep=(), marks="", joins=[name for name in JOINS if not apart.get(name)])
    return replace(rule, keep=sorted(word for word in keep if len(rule.offsets(word)) > 1))


def default_tokenizer(text: str, style: Style = "spacy") -> Tokenizer:
    """Return a tokenizer for a file that is read before one has been chosen. `text` is all its texts together."""
    return Tokenizer(style, unspaced=has_unspaced_script(text))


def looks_tokenised(text: str) -> bool:
    return not _STOPS.isdisjoint(text.split())


def _character_lengths(chunk: str) -> list[int]:
    lengths: list[int] = []
    for character in chunk:
        if lengths and unicodedata.combining(character):
            lengths[-1] += 1
        else:
            lengths.append(1)
    return lengths


@lru_cache(maxsize=50_000)
def spacy_lengths(language: str, chunk: str) -> list[int]:
    if len(spacy_tokenizer(language).vocab) > _MAX_SPACY_WORDS:  # spaCy never forgets a word
        spacy_tokenizer.cache_clear()
    # A lone surrogate, which JSON can carry, would crash spaCy's hashing.
    return [len(token) for token in spacy_tokenizer(language)(chunk.encode(errors="replace").decode())]


@cache
def spacy_tokenizer(language: str) -> Any:
    with needs_whole_install():
        import spacy

    try:
        return spacy.blank(language).tokenizer
    except ImportError as error:
        raise ConfigError(f"spaCy cannot split {language!r}: {error}", key="language") from None
