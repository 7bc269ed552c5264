"""Finding listed phrases among a sentence's words, in time that does not grow with the list."""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from seqvat.data.accents import composed
from seqvat.data.unspaced_scripts import CHARACTER
from seqvat.data.word_rule import plain

_LETTERS_OR_DIGITS = re.compile(r"[^\W\d_]+|\d+")


class Found(NamedTuple):
    start: int
    end: int  # exclusive
    entry: int
    """The place of the phrase or pattern in the matcher's list."""
    case_fits: bool = True
    """Whether each capital of the entry is a capital in the text."""


class PhraseMatcher:
    """Looks phrases up without case or spaces, so that it does not matter how a tokenizer splits at punctuation."""

    def __init__(self, phrases: Sequence[str]) -> None:
        from marisa_trie import Trie

        keys = list(map(_key, phrases))
        self._phrases = phrases
        self._longest = max(map(len, keys))
        self._trie = Trie(keys, num_tries=1)  # more tries would save a little room, and take twice the time
        # The phrases with the key numbered k are `_by_key[_bounds[k] : _bounds[k + 1]]`.
        key_numbers = np.fromiter(map(self._trie.key_id, keys), np.int64)
        self._by_key = key_numbers.argsort(kind="stable")
        self._bounds = np.concatenate([[0], np.bincount(key_numbers).cumsum()])

    def __call__(self, words: Sequence[str], written: Callable[[int, int], str]) -> Iterator[Found]:
        """Every match, overlapping ones too. `written` gives the text of a range of the words, with its spaces."""
        keys = list(map(_key, words))
        text, edges = "".join(keys), [0, *accumulate(map(len, keys))]
        # A line break has an empty key, and no match starts or ends with one.
        word_after = {edges[position]: position for position in range(1, len(edges)) if keys[position - 1]}
        for start, edge in enumerate(edges[:-1]):
            for key in self._trie.prefixes(text[edge : edge + self._longest]) if keys[start] else ():
                if key and (end := word_after.get(edge + len(key))):
                    number = self._trie.key_id(key)
                    for entry in self._by_key[self._bounds[number] : self._bounds[number + 1]].tolist():
                        if _spacing_fits(self._phrases[entry], words[start:end], written(start, end)):
                            yield Found(start, end, entry, _case_fits(self._phrases[entry], words[start:end]))


def _key(text: str) -> str:
    return "".join(_folded(text).split())


def _folded(text: str) -> str:
    if text.isascii() and "`" not in text and "''" not in text:
        return text.lower()
    words = (plain(word).replace("''", '"') for word in text.split())
    # Turkish pairs I with ı and İ with i, so all four are one letter here.
    return " ".join(words).replace("İ", "i").casefold().replace("ı", "i").encode(errors="replace").decode()


def _spacing_fits(phrase: str, words: Sequence[str], written: str) -> bool:
    """A space between two letters or two digits counts: "in a" is not "Ina"."""
    if written == phrase or CHARACTER.search(written):
        return True
    is_spelled_out = len(words) > 1 and all(len(word) == 1 for word in words)
    return is_spelled_out or _runs(written) == _runs(phrase)


def _runs(text: str) -> list[str]:
    # English tokenizers cut "don't" between two letters.
    return _LETTERS_OR_DIGITS.findall(_folded(text).replace(" n't", "n't"))


def _case_fits(phrase: str, words: Sequence[str]) -> bool:
    letters = zip(filter(str.isalpha, phrase), filter(str.isalpha, composed("".join(words))), strict=False)
    return not any(listed.isupper() and written.islower() for listed, written in letters)
