"""Laying many sentences out with little padding: in batches of similar length, or packed with none."""

from collections.abc import Iterator, Sequence, Sized
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

WORDS_WHEN_TAGGING = 1_200  # larger batches lose more to padding than they gain


Array = NDArray[Any]


def group_by_length(
    order: Sequence[int], lengths: Sequence[int], *, max_sentences: int, max_words: int
) -> Iterator[list[int]]:
    """Cut `order`, which runs from short to long, into groups of at most `max_words` with padding."""
    group: list[int] = []
    longest = 0
    for index in order:
        longest = max(longest, lengths[index])
        if group and (len(group) == max_sentences or (len(group) + 1) * longest > max_words):
            yield group
            group, longest = [], lengths[index]
        group.append(index)
    if group:
        yield group


def tagging_groups(sentences: Sequence[Sized], max_words: int = WORDS_WHEN_TAGGING) -> Iterator[list[int]]:
    """Yield the places of the sentences that are not empty, in groups of similar length."""
    lengths = [len(sentence) for sentence in sentences]
    order = sorted(filter(lengths.__getitem__, range(len(lengths))), key=lengths.__getitem__)
    return group_by_length(order, lengths, max_sentences=len(order), max_words=max_words)


class Packing:
    """Every sentence's first word, then every second word, and so on; within a step, longer sentences come first.

    So the n sentences of a step are the first n of the step before. The same holds counting from the last word.
    """

    def __init__(self, lengths: Array) -> None:
        longest_first = np.argsort(-lengths, kind="stable")
        position, rank = np.nonzero(np.arange(lengths.max())[:, None] < lengths[longest_first])
        sentence = longest_first[rank]
        ends = lengths.cumsum()
        self.words = np.stack([(ends - lengths)[sentence] + position, ends[sentence] - 1 - position])
        """(2, W) The word at each place: reading rightwards, and reading leftwards."""
        self.steps = [slice(*edges) for edges in pairwise(accumulate(np.bincount(position).tolist(), initial=0))]
        """The places of each step."""

    def unpack(self, packed: Array, direction: int) -> Array:
        """(W, ...) Rows in the order of the words again."""
        rows = np.empty_like(packed)
        rows[self.words[direction]] = packed
        return rows
