"""Where words stand in the text that they came from."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from itertools import accumulate, pairwise

from seqvat.data.schemes import Span

Offsets = Sequence[tuple[int, int]]
"""Where each word starts and ends."""


def find_words(words: Sequence[str], text: str) -> Offsets | None:
    """Each word's first occurrence after the word before. None if the text does not hold them all."""
    offsets, end = [], 0
    for word in words:
        if (start := text.find(word, end)) < 0:
            return None
        end = start + len(word)
        offsets.append((start, end))
    return offsets


def join_words(words: Sequence[str]) -> tuple[str, Offsets]:
    """A text for words that have none: they stand in it with a space between."""
    ends = accumulate(len(word) + 1 for word in words)
    return " ".join(words), [(end - len(word) - 1, end - 1) for word, end in zip(words, ends, strict=True)]


def over_words(spans: Iterable[Span], offsets: Offsets) -> list[Span]:
    """Spans over characters as spans over the words that they touch."""
    starts, ends = [start for start, _ in offsets], [end for _, end in offsets]
    return [Span(bisect_right(ends, start), bisect_left(starts, end), label) for start, end, label in spans]


def over_characters(spans: Iterable[Span], offsets: Offsets) -> list[Span]:
    return [Span(offsets[start][0], offsets[end - 1][1], label) for start, end, label in spans]


def split_at_edges(offsets: Offsets, spans: Iterable[Span]) -> Offsets:
    """The words, cut wherever one of these spans over characters starts or ends inside one."""
    if not (cuts := sorted({edge for span in spans for edge in (span.start, span.end)})):
        return offsets
    return [
        piece
        for start, end in offsets
        for piece in pairwise([start, *cuts[bisect_right(cuts, start) : bisect_left(cuts, end)], end])
    ]


def place_words(words: Sequence[str], text: str | None) -> tuple[str, Offsets]:
    """Find the words in `text`; where there is none that holds them, join them with spaces."""
    if text is not None and (offsets := find_words(words, text)) is not None:
        return text, offsets
    return join_words(words)
