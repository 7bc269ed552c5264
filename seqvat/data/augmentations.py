"""Damage to training sentences, which teaches a model to read text that is written less well than its data."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from random import Random
from typing import Any

from seqvat.common.errors import SeqvatError
from seqvat.common.registry import Registrable
from seqvat.common.schema import Probability
from seqvat.data.features import words_of
from seqvat.data.sentence import Sentence


class Augmentation(Registrable, ABC):
    """Changes the words of a share `rate` of the training sentences, labelled and raw, anew in each step.

    The model reads the changed sentence. Its tags stay, and a teacher reads the original, so raw text teaches too.
    """

    supplied = ("labelled",)

    def __init__(self, *, rate: Probability = 0.1) -> None:
        self.rate = rate

    @abstractmethod
    def change(self, sentence: Sentence, chance: Random) -> Sentence:
        """The sentence with as many words as before. All randomness comes from `chance`, so a run can be repeated."""


@Augmentation.register("case")
class Case(Augmentation):
    """Writes a sentence in lower case or in capitals. It does nothing if the labelled text has no capital."""

    def __init__(self, *, labelled: Sequence[Sentence] = (), **options: Any) -> None:
        super().__init__(**options)
        self._has_capitals = any(word != word.lower() for word in words_of(labelled))

    def change(self, sentence: Sentence, chance: Random) -> Sentence:
        if not self._has_capitals:
            return sentence
        recase: Callable[[str], str] = chance.choice([str.lower, str.upper])
        source = sentence.source
        context = replace(source, before=tuple(map(recase, source.before)), after=tuple(map(recase, source.after)))
        return replace(sentence, words=list(map(recase, sentence.words)), source=context)


@Augmentation.register("typos")
class Typos(Augmentation):
    """In a share `words` of the words of four letters or more, drops a letter, doubles it or swaps it with the next."""

    def __init__(self, *, words: Probability = 0.2, **options: Any) -> None:
        super().__init__(**options)
        self.words = words

    def change(self, sentence: Sentence, chance: Random) -> Sentence:
        return replace(sentence, words=[self._mistyped(word, chance) for word in sentence.words])

    def _mistyped(self, word: str, chance: Random) -> str:
        if len(word) < 4 or not word.isalpha() or chance.random() >= self.words:
            return word
        place = chance.randrange(1, len(word) - 1)
        letter, following = word[place], word[place + 1]
        pair = chance.choice([following, letter + letter + following, following + letter])
        return word[:place] + pair + word[place + 2 :]


def augmented(sentence: Sentence, augmentations: Iterable[Augmentation], chance: Random) -> Sentence:
    changed = sentence
    for augmentation in augmentations:
        if chance.random() < augmentation.rate:
            changed = augmentation.change(changed, chance)
            if len(changed) != len(sentence):
                raise SeqvatError(f"the augmentation {augmentation.registered_name()} changed the number of words")
    return changed
