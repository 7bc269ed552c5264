"""A few figures of some text, by which a model can tell that it is unlike the text that it was scored on."""

import logging
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import NamedTuple

from seqvat.data.features import fold
from seqvat.data.sentence import Sentence

logger = logging.getLogger(__name__)

ENOUGH_WORDS = 200
"""With fewer, the figures say nothing."""

WATCHED_WORDS = 20_000

STRETCH_WORDS = 2_000
"""Text that is redacted is judged all the way through, so many words at a time."""

_OF_WORDS = ("unknown_words", "one_case")
"""The figures that say something of a little text. Its length and spans vary too much."""


class _Figure(NamedTuple):
    name: str
    ratio: float
    gap: float
    """It is out of line if it differs by this much, and by that ratio."""


FIGURES = {
    "unknown_words": _Figure("the share of unknown words", 1.6, 0.08),
    "one_case": _Figure("the share of sentences all in one case", 2.0, 0.3),
    "length": _Figure("the words in a sentence", 3.0, 5),
    "spans": _Figure("the spans a word", 3.0, 0.04),
}


@dataclass
class Profile:
    sentences: int = 0
    words: int = 0
    lettered_words: int = 0
    unknown_words: int = 0
    one_case: int = 0
    spans: int = 0

    def add(self, other: "Profile") -> None:
        for each in fields(self):
            setattr(self, each.name, getattr(self, each.name) + getattr(other, each.name))

    def figures(self) -> dict[str, float]:
        return {
            "unknown_words": self.unknown_words / max(self.lettered_words, 1),
            "one_case": self.one_case / max(self.sentences, 1),
            "length": self.words / max(self.sentences, 1),
            "spans": self.spans / max(self.words, 1),
        }


class Watch:
    """Compares text with a model's `usual` figures. A model that has none finds nothing strange."""

    def __init__(self, usual: Mapping[str, float], words: Collection[str]) -> None:
        self.usual = usual
        self.seen = Profile()
        self.is_over = not usual
        self._words = words
        self._short_texts = Profile()
        self._has_warned = False

    def count(self, profile: Profile, sentences: Iterable[Sentence], spans: int = 0) -> Profile:
        for sentence in filter(None, sentences):
            lettered = [word for word in sentence.words if word.isalpha()]
            letters = "".join(lettered)
            profile.sentences += 1
            profile.words += len(sentence)
            profile.lettered_words += len(lettered)
            profile.unknown_words += sum(fold(word) not in self._known for word in lettered) if self._words else 0
            profile.one_case += letters.islower() or letters.isupper()
        profile.spans += spans
        return profile

    def oddities(self, profile: Profile, figures: Collection[str] = FIGURES) -> list[str]:
        """Says which of these figures are out of line, if there are enough words to tell."""
        if profile.words < ENOUGH_WORDS:
            return []
        found = profile.figures()
        return [
            f"{FIGURES[key].name} is {found[key]:.2f}, against {self.usual[key]:.2f}"
            for key in self._out_of_line(found)
            if key in figures
        ]

    def oddities_of_stretch(self, stretch: Profile) -> list[str]:
        """Says what is odd in its words and its case. Short ones are judged together, once they are many."""
        if stretch.words < ENOUGH_WORDS:
            self._short_texts.add(stretch)
            if self._short_texts.words < STRETCH_WORDS:
                return []
            stretch, self._short_texts = self._short_texts, Profile()
        return self.oddities(stretch, _OF_WORDS)

    def is_strange(self, sentences: Sequence[Sentence]) -> bool:
        """By its words and its case alone, since one sentence's length and spans say little."""
        profile = self.count(Profile(), sentences)
        return profile.lettered_words > 3 and any(key in _OF_WORDS for key in self._out_of_line(profile.figures()))

    def see(self, sentences: Iterable[Sentence], spans: int) -> None:
        if not self.is_over and self.seen.words < WATCHED_WORDS:
            self.count(self.seen, sentences, spans)

    def warn_once(self, least_words: int = ENOUGH_WORDS) -> None:
        if self.is_over or self.seen.words < least_words:
            return
        oddities = self.oddities(self.seen)
        self.is_over = bool(oddities) or self.seen.words >= WATCHED_WORDS
        self.warn_of(oddities)

    def warn_of(self, oddities: Sequence[str]) -> None:
        """Logs these oddities, unless there are none or some have been logged before."""
        if oddities and not self._has_warned:
            self._has_warned = True
            logger.warning("%s", caution(oddities))

    def _out_of_line(self, found: Mapping[str, float]) -> Iterator[str]:
        """Text with few unknown words, or with more case than usual, is no cause for doubt."""
        for key, usual in self.usual.items():
            low, high = (usual, found[key]) if key in _OF_WORDS else sorted((usual, found[key]))
            if high > FIGURES[key].ratio * low and high - low > FIGURES[key].gap:
                yield key

    @cached_property
    def _known(self) -> frozenset[str]:
        return frozenset(map(fold, self._words))


def caution(oddities: Sequence[str]) -> str:
    return (
        f"This text is unlike the model's own: {'; '.join(oddities)}. Its scores and probabilities, and any recall "
        "that was asked for, may not hold here. Label some of this text, and check."
    )
