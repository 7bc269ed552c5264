"""Damage to training sentences, which teaches a model to read text that is written less well than its data."""

import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from random import Random
from typing import Annotated, Any, ClassVar, Literal

from annotated_types import MinLen

from seqvat.common.errors import SeqvatError
from seqvat.common.registry import Registrable
from seqvat.common.schema import Probability
from seqvat.data.features import words_of
from seqvat.data.letters import unaccented
from seqvat.data.sentence import Sentence, tags_of
from seqvat.data.spans import OUTSIDE

_CASES: dict[str, Callable[[str], str]] = {
    "lower": str.lower,
    "upper": str.upper,
    "title": lambda word: word[:1].upper() + word[1:],
}


class Augmentation(Registrable, ABC):
    """Changes the words of a share `rate` of the training sentences, labelled and raw, anew in each step.

    The model reads the changed sentence. Its tags stay, and a teacher reads the original, so raw text teaches too.
    """

    supplied = ("labelled",)

    drops_words: ClassVar[bool] = False
    """Whether it may return fewer words. A teacher then reads the changed sentence too."""

    def __init__(self, *, rate: Probability = 0.1) -> None:
        self.rate = rate

    @abstractmethod
    def change(self, sentence: Sentence, chance: Random) -> Sentence:
        """Return the sentence with as many words as before.

        All randomness comes from `chance`, so a run can be repeated.
        """


@Augmentation.register("case")
class Case(Augmentation):
    """Writes a sentence in one of the `forms`: in lower case, in capitals, or with a capital at the start of each word.

    It does nothing if the labelled text has no capital.
    """

    def __init__(
        self,
        *,
        labelled: Sequence[Sentence] = (),
        forms: Annotated[Sequence[Literal["lower", "upper", "title"]], MinLen(1)] = ("lower", "upper", "title"),
        **options: Any,
    ) -> None:
        super().__init__(**options)
        self.forms = forms
        self._has_capitals = any(word != word.lower() for word in words_of(labelled))

    def change(self, sentence: Sentence, chance: Random) -> Sentence:
        if not self._has_capitals:
            return sentence
        return _respelled(sentence, _CASES[chance.choice(self.forms)])


@Augmentation.register("accents")
class Accents(Augmentation):
    """Leaves off a sentence's accents, as people do who type in a hurry or on a foreign keyboard."""

    def change(self, sentence: Sentence, chance: Random) -> Sentence:
        return _respelled(sentence, lambda word: unaccented(word).strip() or word)


@Augmentation.register("punctuation")
class Punctuation(Augmentation):
    """Leaves out the punctuation that lies outside the spans of a labelled sentence, as transcribed speech does."""

    drops_words = True

    def change(self, sentence: Sentence, chance: Random) -> Sentence:
        tagged = enumerate(zip(sentence.words, tags_of(sentence), *sentence.inner_tags, strict=True))
        kept = [place for place, (word, *tags) in tagged if set(tags) != {OUTSIDE} or not _is_punctuation(word)]
        if len(kept) in (0, len(sentence)):
            return sentence
        return sentence.only(kept)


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
            length = len(changed)
            changed = augmentation.change(changed, chance)
            if len(changed) != length and not augmentation.drops_words:
                raise SeqvatError(f"the augmentation {augmentation.registered_name()} changed the number of words")
    return changed


def _respelled(sentence: Sentence, respell: Callable[[str], str]) -> Sentence:
    """Return the sentence with each of its words changed, and each of those around it."""
    source = sentence.source
    context = replace(source, before=tuple(map(respell, source.before)), after=tuple(map(respell, source.after)))
    return replace(sentence, words=list(map(respell, sentence.words)), source=context)


def _is_punctuation(word: str) -> bool:
    return all(unicodedata.category(character).startswith("P") for character in word)
