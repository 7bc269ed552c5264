"""Words as arrays of numbers. NumPy only, so that an exported model can use the same code."""

import logging
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property, lru_cache
from itertools import chain, pairwise, repeat
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from seqvat.common.errors import DataError
from seqvat.common.registry import Registrable
from seqvat.data.columns import unseen_values
from seqvat.data.letters import unaccented, unaccented_index
from seqvat.data.sentence import Sentence

logger = logging.getLogger(__name__)

Arrays = dict[str, NDArray[Any]]

UNKNOWN = 0
_DIGIT = re.compile(r"\d")


_MAX_LETTERS = 40


def words_of(sentences: Sequence[Sentence]) -> Iterable[str]:
    return chain.from_iterable(sentence.words for sentence in sentences)


def fold(word: str) -> str:
    """Return a word in lower case, with every digit a zero."""
    return word.lower() if word.isalpha() else _DIGIT.sub("0", word.lower())


class Features(Registrable, ABC):
    """Turns sentences into the NumPy arrays that an embedder reads. Registered features can be exported.

    An export holds `to_json()` and a copy of the class's module, which therefore must not import torch.
    """

    @abstractmethod
    def __call__(self, sentences: Sequence[Sentence]) -> Arrays:
        """Return the network's input arrays by name.

        Their rows are all the sentences' words in order, with no padding.
        """

    def to_json(self) -> dict[str, Any]:
        """Return what `from_json` needs. By default the fields of a dataclass."""
        return asdict(self)  # type: ignore[call-overload]

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        """Return the features that `to_json` described."""
        return cls(**stored)


@Features.register("WordFeatures")  # the first exports named features by their class
@dataclass(frozen=True)
class WordFeatures(Features):
    """`ids` (W,): a word's place in `words`, counted from 1; failing that, its folded form's; or 0.

    A word that is unknown as it is written counts as one that differs from it only in accents.
    """

    words: Sequence[str]

    @cached_property
    def index(self) -> dict[str, int]:
        return {word: number for number, word in enumerate(self.words, start=1)}

    def __call__(self, sentences: Sequence[Sentence]) -> Arrays:
        find = self.index.get
        ids = [find(word) or find(word.lower()) or self._find_folded(word) for word in words_of(sentences)]
        return {"ids": np.array(ids, np.int64)}

    def _find_folded(self, word: str) -> int:
        if word.isascii() and word.isalpha():  # the usual case, in which the forms below come to two
            return self._unaccented_index.get(word) or self._unaccented_index.get(word.lower(), UNKNOWN)
        folded = self.index.get(fold(word))
        if folded:
            return folded
        plain = unaccented(word)
        for index in (self.index, self._unaccented_index):
            found = index.get(plain) or index.get(fold(plain))
            if found:
                return found
        return UNKNOWN

    @cached_property
    def _unaccented_index(self) -> dict[str, int]:
        return unaccented_index(self.words)


@Features.register("ColumnFeatures")
@dataclass(frozen=True)
class ColumnFeatures(Features):
    """`ids` (W,): the place in `values`, counted from 1, of each word's entry in an extra column."""

    column: str
    values: Sequence[str]

    @cached_property
    def index(self) -> dict[str, int]:
        return {value: number for number, value in enumerate(self.values, start=1)}

    def __call__(self, sentences: Sequence[Sentence]) -> Arrays:
        for sentence in sentences:
            if self.column not in sentence.columns:
                raise DataError(sentence.where(), f"the model needs the column {self.column!r} beside the words")
            unseen = unseen_values(sentence, self.column, self.index)
            if unseen and not self._reported:
                self._reported.append(unseen[0])
                logger.warning(
                    "%s`%s` holds %r, which training never saw. Such values are read as unknown.",
                    *(sentence.where() and f"{sentence.where()}: ", self.column, unseen[0]),
                )
        ids = [self.index.get(value, UNKNOWN) for sentence in sentences for value in sentence.columns[self.column]]
        return {"ids": np.array(ids, np.int64)}

    @cached_property
    def _reported(self) -> list[str]:
        return []


def columns_read_by(features: Iterable[object]) -> dict[str, Sequence[str]]:
    """Return the values that are known in each column that these features read, by the column's name."""
    return dict(sorted((each.column, each.values) for each in features if isinstance(each, ColumnFeatures)))


@Features.register("CharacterFeatures")
@dataclass(frozen=True)
class CharacterFeatures(Features):
    """The characters of each *distinct* word, end to end, each word between a start and an end mark.

    `characters` (C,), `lengths` (D,) of the distinct words, and `spelling` (W,): which of them each word
    is. Short words get further end marks up to `min_length`; very long ones lose their middle. An unknown letter is
    read without its accent.
    """

    characters: Sequence[str]
    min_length: int

    START = 1
    END = 2
    RESERVED = 3
    MAX_LENGTH = 40

    @cached_property
    def index(self) -> dict[str, int]:
        return {character: number for number, character in enumerate(self.characters, start=self.RESERVED)}

    def __call__(self, sentences: Sequence[Sentence]) -> Arrays:
        distinct: dict[str, int] = {}
        spelling = [distinct.setdefault(word, len(distinct)) for word in words_of(sentences)]
        spelled = [word if self._is_ready(word) else self._readable(word) for word in distinct]
        sizes = np.fromiter(map(len, spelled), np.int64, len(spelled))
        lengths = np.maximum(sizes + 2, self.min_length)
        starts = lengths.cumsum() - lengths
        characters = np.full(lengths.sum(), self.END, np.int64)
        characters[starts] = self.START
        letters = np.fromiter(map(self.index.get, "".join(spelled), repeat(UNKNOWN)), np.int64)
        characters[np.arange(len(letters)) + np.repeat(starts + 1 - (sizes.cumsum() - sizes), sizes)] = letters
        return {"characters": characters, "lengths": lengths, "spelling": np.array(spelling, np.int64)}

    def _is_ready(self, word: str) -> bool:
        return word.isascii() and len(word) <= self.MAX_LENGTH

    def _readable(self, word: str) -> str:
        if len(word) > self.MAX_LENGTH:
            word = word[: self.MAX_LENGTH // 2] + word[-self.MAX_LENGTH // 2 :]
        return "".join(map(self._known_form, word)) or word

    def _known_form(self, character: str) -> str:
        """Return the character without its accent, if the model knows only that form."""
        plain = unaccented(character)
        if character not in self.index and all(letter in self.index for letter in plain):
            return plain
        return character


def ngrams_of(sentence: Sentence) -> list[str]:
    """Return a sentence's words, their character 3- and 4-grams, and its pairs of words, each once."""
    return list(dict.fromkeys(chain(*map(_within_word, _folded(sentence)), pairs_of(sentence))))


def pairs_of(sentence: Sentence) -> list[str]:
    return [f"{first}+{second}" for first, second in pairwise(["", *_folded(sentence)])]


def _folded(sentence: Sentence) -> list[str]:
    return [fold(word[:_MAX_LETTERS]) for word in sentence.words]


@lru_cache(maxsize=20_000)
def _within_word(word: str) -> list[str]:
    padded = f" {word} "
    return [f"[{word}]", *(padded[start : start + n] for n in (3, 4) for start in range(len(padded) - n + 1))]


@Features.register("NgramFeatures")
@dataclass(frozen=True)
class NgramFeatures(Features):
    """`ids` (B, K): the places in `ngrams`, counted from 1, of those that each sentence holds. Zeros fill the rows."""

    ngrams: Sequence[str]

    @cached_property
    def index(self) -> dict[str, int]:
        return {ngram: number for number, ngram in enumerate(self.ngrams, start=1)}

    def ids_of(self, sentence: Sentence) -> list[int]:
        find, find_unaccented = self.index.get, self._unaccented_index.get
        ids = [find(each) or find_unaccented(unaccented(each)) for each in ngrams_of(sentence)]
        return list(dict.fromkeys(filter(None, ids)))

    @cached_property
    def _unaccented_index(self) -> dict[str, int]:
        return unaccented_index(self.ngrams)

    def __call__(self, sentences: Sequence[Sentence]) -> Arrays:
        bags = [self.ids_of(sentence) for sentence in sentences]
        ids = np.zeros((len(bags), 1 + max(map(len, bags))), np.int64)
        for row, bag in zip(ids, bags, strict=True):
            row[: len(bag)] = bag
        return {"ids": ids}
