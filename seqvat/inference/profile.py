"""A few figures of some text, by which a model can tell that it is unlike the text that it was scored on."""

import logging
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import NamedTuple

from seqvat.data.features import fold
from seqvat.data.sentence import Sentence
from seqvat.inference.readings import Reading

logger = logging.getLogger(__name__)

ENOUGH_WORDS = 200
"""With fewer, the figures say nothing."""

_OBSERVED_WORDS = 20_000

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
    """Counts of some text, from which its figures follow."""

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


class DriftMonitor:
    """Tells whether text is unlike that which gave a model's `usual` figures. With none, no text is."""

    def __init__(self, usual: Mapping[str, float], words: Collection[str]) -> None:
        self.usual = usual
        self._seen = Profile()
        self._has_seen_enough = not usual
        self._words = words
        self._short_texts = Profile()
        self._has_warned = False

    def count(self, profile: Profile, sentences: Iterable[Sentence], spans: int = 0) -> Profile:
        """Add some sentences, and the number of spans found in them, to `profile`, and return it."""
        for sentence in filter(None, sentences):
            lettered = [word for word in sentence.words if word.isalpha()]
            letters = "".join(lettered)
            profile.sentences += 1
            profile.words += len(sentence)
            profile.lettered_words += len(lettered)
            if self._words:
                profile.unknown_words += sum(fold(word) not in self._known for word in lettered)
            if letters.islower() or letters.isupper():
                profile.one_case += 1
        profile.spans += spans
        return profile

    def oddities(self, profile: Profile, figures: Collection[str] = FIGURES) -> list[str]:
        """Describe each of these figures that is far from the usual, if there are enough words to tell."""
        if profile.words < ENOUGH_WORDS:
            return []
        found = profile.figures()
        return [
            f"{FIGURES[key].name} is {found[key]:.2f}, against {self.usual[key]:.2f}"
            for key in self._out_of_line(found)
            if key in figures
        ]

    def oddities_of_stretch(self, stretch: Profile) -> list[str]:
        """Describe what is unusual in the words and the case of a stretch of text. Short ones are judged together."""
        if stretch.words < ENOUGH_WORDS:
            self._short_texts.add(stretch)
            if self._short_texts.words < STRETCH_WORDS:
                return []
            stretch, self._short_texts = self._short_texts, Profile()
        return self.oddities(stretch, _OF_WORDS)

    def is_strange(self, sentences: Sequence[Sentence]) -> bool:
        """Return whether a few sentences are unusual in their words or their case.

        Their length and spans say little.
        """
        profile = self.count(Profile(), sentences)
        return profile.lettered_words > 3 and any(key in _OF_WORDS for key in self._out_of_line(profile.figures()))

    def observe(self, records: Sequence[Sequence[Sentence]], readings: Sequence[Reading]) -> None:
        """Count text that was tagged, and warn once if it is unlike the usual. Only the first words are counted."""
        if self._has_seen_enough:
            return
        words_before = self._seen.words
        for sentences, reading in zip(records, readings, strict=True):
            if self._seen.words < _OBSERVED_WORDS:
                self.count(self._seen, sentences, len(reading.spans))
        # Texts that come a few at a time are judged only when there are many, or one of the many tests would go wrong.
        comes_in_bulk = self._seen.words - words_before >= ENOUGH_WORDS
        if comes_in_bulk or self._seen.words >= 10 * ENOUGH_WORDS:
            oddities = self.oddities(self._seen)
            self._has_seen_enough = bool(oddities) or self._seen.words >= _OBSERVED_WORDS
            self.warn_of(oddities)

    def warn_of(self, oddities: Sequence[str]) -> None:
        """Log these oddities, unless there are none or some have been logged before."""
        if oddities and not self._has_warned:
            self._has_warned = True
            logger.warning("%s", caution(oddities))

    def _out_of_line(self, found: Mapping[str, float]) -> Iterator[str]:
        """Yield the key of each figure that is far from the usual. Fewer unknown words, or more case, is no harm."""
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
