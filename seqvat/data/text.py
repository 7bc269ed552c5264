"""Characters and words: accents, scripts without spaces, and where words stand in the text that they came from."""

import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, chain, pairwise
from typing import Any, Literal

from seqvat.common.lazy_patterns import on_first_use
from seqvat.data.spans import Span

ENDS_SENTENCE = on_first_use(re.compile, r"[.!?:;…。！？।؟][\"'”’)\] ]{0,4}$")

Offsets = Sequence[tuple[int, int]]
"""Where each word starts and ends."""


# Combining marks are neither word characters nor ASCII. No language stacks more than 30 (Unicode annex 15).
_LONG_RUN = on_first_use(re.compile, r"([^\w\x00-\x7f]{31,})")


def _as_ranges(codes: Iterable[int]) -> str:
    """Return rising code points as the inside of a character class. Ranges compile far sooner than single ones."""
    ranges: list[list[int]] = []
    for code in codes:
        if ranges and ranges[-1][1] == code - 1:
            ranges[-1][1] = code
        else:
            ranges.append([code, code])
    return "".join(f"{chr(first)}-{chr(last)}" for first, last in ranges)


_LETTERS = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff"  # Thai and Lao, Burmese, Khmer
    "\u3040-\u312f\u31f0-\u31ff\uff66-\uff9f"  # kana and bopomofo
    "\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"  # Chinese characters
)
_FULL_WIDTH = "\u3001-\u303f\uff01-\uff65"  # their punctuation, digits and Latin letters
_MARKS = _as_ranges(code for code in range(0x300, 0x3100) if unicodedata.category(chr(code))[0] == "M")
_VOWELS_BEFORE = "\u0e40-\u0e44\u0ec0-\u0ec4"  # Thai and Lao write some vowels beside their consonant
_VOWELS_AFTER = "\u0e30\u0e32\u0e33\u0eb0\u0eb2\u0eb3"
_VARIANTS = "\ufe00-\ufe0f\uff9e\uff9f\U000e0100-\U000e01ef"
_NOTICEABLE_SHARE = 0.005  # of all letters; the odd foreign name in English text stays below it

HANGUL = on_first_use(re.compile, "[\uac00-\ud7a3]")
UNSPACED = _LETTERS + _FULL_WIDTH
"""The inside of a character class."""

_LETTER = on_first_use(re.compile, f"[{_LETTERS}]")

CHARACTER = on_first_use(
    re.compile,
    f"(?:[{_VOWELS_BEFORE}][\u0e01-\u0e2e\u0e81-\u0eae]|[{_LETTERS}{_FULL_WIDTH}])[{_MARKS}{_VOWELS_AFTER}{_VARIANTS}]*",
)
"""A letter with its vowel and tone marks. No word ends inside one."""

PIECE = on_first_use(re.compile, f"{CHARACTER.pattern}|[^{_LETTERS}{_FULL_WIDTH}]+")
"""A character, or all that lies between two."""


class SteppedOffsets(Sequence[tuple[int, int]]):
    """Offsets that are kept as steps: how far it is to each word's start, and then to its end.

    Tagging looks only at the ends of spans, so a pair for every word would be made in vain.
    """

    __slots__ = ("_edges", "_length", "_steps")

    def __init__(self, steps: Sequence[Sequence[int]], length: int) -> None:
        self._steps = steps
        self._length = length
        self._edges: list[int] = []

    @property
    def edges(self) -> list[int]:
        """The start and the end of the first word, then those of the second, and so on."""
        if not self._edges:
            self._edges = list(accumulate(chain.from_iterable(self._steps)))
        return self._edges

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[tuple[int, int]]:
        edges = iter(self.edges)
        return zip(edges, edges, strict=True)

    def __getitem__(self, place: Any) -> Any:
        edges = self._edges or self.edges
        if isinstance(place, slice):
            return [(edges[2 * word], edges[2 * word + 1]) for word in range(self._length)[place]]
        return edges[2 * place], edges[2 * place + 1]

    def __eq__(self, other: object) -> bool:
        return self is other or (isinstance(other, Sequence) and list(self) == list(other))

    def __repr__(self) -> str:
        return repr(list(self))


def find_words(words: Sequence[str], text: str) -> Offsets | None:
    """Return the offsets of each word's first occurrence after the word before, or None if one is missing."""
    offsets, end = [], 0
    for word in words:
        start = text.find(word, end)
        if start < 0:
            return None
        end = start + len(word)
        offsets.append((start, end))
    return offsets


def join_words(words: Sequence[str]) -> tuple[str, Offsets]:
    """Return the words with a space between each two, and their offsets in that text."""
    ends = accumulate(len(word) + 1 for word in words)
    return " ".join(words), [(end - len(word) - 1, end - 1) for word, end in zip(words, ends, strict=True)]


def over_words(spans: Iterable[Span], offsets: Offsets) -> list[Span]:
    """Turn spans over characters into spans over the words that they touch."""
    starts, ends = [start for start, _ in offsets], [end for _, end in offsets]
    return [Span(bisect_right(ends, start), bisect_left(starts, end), label) for start, end, label in spans]


def over_characters(spans: Iterable[Span], offsets: Offsets) -> list[Span]:
    return [Span(offsets[start][0], offsets[end - 1][1], label) for start, end, label in spans]


def split_at_edges(offsets: Offsets, spans: Iterable[Span]) -> Offsets:
    """Return the words, cut wherever one of these spans over characters starts or ends inside one."""
    cuts = sorted({edge for span in spans for edge in (span.start, span.end)})
    if not cuts:
        return offsets
    return [
        piece
        for start, end in offsets
        for piece in pairwise([start, *cuts[bisect_right(cuts, start) : bisect_left(cuts, end)], end])
    ]


def place_words(words: Sequence[str], text: str | None) -> tuple[str, Offsets]:
    """Find the words in `text`; where there is none that holds them, join them with spaces."""
    if text is not None:
        offsets = find_words(words, text)
        if offsets is not None:
            return text, offsets
    return join_words(words)


def composed(text: str) -> str:
    """Return text in Unicode's form NFC. A very long run of marks stays as it is, since sorting it is slow."""
    return _normalised("NFC", text)


def decomposed(text: str) -> str:
    """Return text in Unicode's form NFD. A very long run of marks stays as it is, since sorting it is slow."""
    return _normalised("NFD", text)


def _normalised(form: Literal["NFC", "NFD"], text: str) -> str:
    if text.isascii():
        return text
    parts = _LONG_RUN.split(text)
    parts[::2] = [unicodedata.normalize(form, part) for part in parts[::2]]
    return "".join(parts)


# Scripts without spaces are read a character at a time. A dictionary would cut known words well and new names badly,
# so that dev scores would promise more than live text gets.
def is_unspaced_script(text: str) -> bool:
    """Return whether most letters are of scripts that put no spaces between words."""
    return _share_of_letters(text) > 0.5


def has_unspaced_script(text: str) -> bool:
    """Return whether more than a few stray letters are of scripts that put no spaces between words."""
    return _share_of_letters(text) > _NOTICEABLE_SHARE


def _share_of_letters(text: str) -> float:
    return 0 if text.isascii() else len(_LETTER.findall(text)) / max(sum(map(str.isalpha, text)), 1)
