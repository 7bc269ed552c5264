"""Finding the names that are spelt most like a given one, among a million. It needs NumPy alone."""

import re
import unicodedata
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from seqvat.data.name_forms import ACCENT, PLURAL_ENDING

_POSTINGS = 30_000  # of a query's rarest trigrams, which nominate the names that are compared in full
_COMPARED = 100


class TrigramIndex:
    """Ranks names by the cosine of their sets of character trigrams, in which each is weighted by its rarity."""

    def __init__(self, names: Sequence[str]) -> None:
        self._size = len(names)
        codes, name_numbers = _trigrams(names)
        pairs = codes << np.uint64(32) | name_numbers.astype(np.uint64)
        pairs.sort()
        pairs = pairs[_differs_from_previous(pairs)]
        codes = (pairs >> np.uint64(32)).astype(np.uint32)
        # The names that hold trigram t are postings[edges[t] : edges[t + 1]], in order.
        self._postings = pairs.astype(np.uint32)
        self._edges = np.append(np.flatnonzero(_differs_from_previous(codes)), len(codes))
        self._trigrams = codes[self._edges[:-1]].astype(np.uint64)
        frequencies = np.diff(self._edges)
        self._weights = self._weight(frequencies)
        self._norms = np.sqrt(np.bincount(self._postings, self._weights.repeat(frequencies), self._size))

    def nearest(self, name: str, count: int) -> list[tuple[int, float]]:
        """Return the numbers and similarities of up to `count` names, the most similar first."""
        asked = np.unique(_trigrams([name])[0])
        if not len(self._trigrams):
            return []
        places = np.searchsorted(self._trigrams, asked).clip(max=len(self._trigrams) - 1)
        known = places[self._trigrams[places] == asked]
        if not len(known):
            return []
        numbers, shared = self._shared_weights(known)
        unknown_weight = (len(asked) - len(known)) * self._weight(np.ones(()))
        norm = np.sqrt(self._weights[known].sum() + unknown_weight)
        cosines = (shared / self._norms[numbers] / norm).round(6).clip(max=1.0)
        best = np.argsort(-cosines, kind="stable")[:count]
        return list(zip(numbers[best].tolist(), cosines[best].tolist(), strict=True))

    def _shared_weights(self, trigrams: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
        """Nominate names by the rarest trigrams, and return them with the weight of all the trigrams they share."""
        trigrams = trigrams[np.argsort(-self._weights[trigrams], kind="stable")]
        postings = [self._postings[self._edges[trigram] : self._edges[trigram + 1]] for trigram in trigrams]
        lengths = list(map(len, postings))
        rare = max(1, int(np.searchsorted(np.cumsum(lengths), _POSTINGS)))
        numbers, rows = np.unique(np.concatenate(postings[:rare]), return_inverse=True)
        shared = np.bincount(rows, self._weights[trigrams[:rare]].repeat(lengths[:rare]))
        best = np.sort(np.argsort(-shared / self._norms[numbers], kind="stable")[:_COMPARED])
        numbers, shared = numbers[best], shared[best]
        for trigram, posting in zip(trigrams[rare:], postings[rare:], strict=True):
            places = np.searchsorted(posting, numbers).clip(max=len(posting) - 1)
            shared += self._weights[trigram] * (posting[places] == numbers)
        return numbers, shared

    def _weight(self, frequencies: NDArray[Any]) -> NDArray[Any]:
        """Return the square of the inverse document frequency."""
        return (1 + np.log((1 + self._size) / (1 + frequencies))) ** 2


def _differs_from_previous(values: NDArray[Any]) -> NDArray[np.bool_]:
    differs = np.ones(len(values), bool)
    differs[1:] = values[1:] != values[:-1]
    return differs


def _trigrams(names: Sequence[str]) -> tuple[NDArray[np.uint64], NDArray[np.int64]]:
    """Return a 32-bit hash of each trigram of each word, and the number of its name.

    Case, accents and plurals are dropped.
    """
    text = "\n".join(name.replace("\n", " ") for name in names)
    text = unicodedata.normalize("NFKD", text).casefold()
    text = PLURAL_ENDING.sub("", ACCENT.sub("", text))
    text = " " + re.sub(r"[^\w\n]+", " ", text).replace("\n", " \n ") + " "
    points = np.frombuffer(text.encode("utf-32-le", "replace"), np.uint32)
    first, middle, last = points[:-2], points[1:-1], points[2:]
    is_in_a_word = middle > ord(" ")
    codes = (first * np.uint32(0x9E3779B1) + middle) * np.uint32(0x85EBCA6B) + last
    name_numbers = (middle == ord("\n")).cumsum()
    return codes[is_in_a_word].astype(np.uint64), name_numbers[is_in_a_word]
