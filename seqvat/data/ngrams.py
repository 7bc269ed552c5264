"""A sentence as a bag of n-grams. NumPy only, so that an exported model can use the same code."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import chain, pairwise

import numpy as np

from seqvat.data.features import Arrays, Features, fold
from seqvat.data.sentence import Sentence

_MAX_LETTERS = 40


def ngrams_of(sentence: Sentence) -> list[str]:
    """Its words, their character 3- and 4-grams, and its pairs of words, each once."""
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
        return list(filter(None, map(self.index.get, ngrams_of(sentence))))

    def __call__(self, sentences: Sequence[Sentence]) -> Arrays:
        bags = [self.ids_of(sentence) for sentence in sentences]
        ids = np.zeros((len(bags), 1 + max(map(len, bags))), np.int64)
        for row, bag in zip(ids, bags, strict=True):
            row[: len(bag)] = bag
        return {"ids": ids}
