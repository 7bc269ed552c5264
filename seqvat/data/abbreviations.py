"""The abbreviations that a text defines, as in "tardive dyskinesia (TD)"."""

import re
from collections.abc import Mapping, Sequence

from seqvat.data.prediction import PredictedSpan

_WORD = re.compile(r"[^\W_]+")
_IN_BRACKETS = re.compile(r" ?\((\w[\w-]{1,9})[);,]")
_LONGEST_DEFINITION = 150  # characters


def defined_abbreviations(text: str, spans: Sequence[PredictedSpan]) -> dict[str, str]:
    """Return the long form of each abbreviation, under its singular and its plural.

    That is the span before the bracket if it fits. Otherwise it is what Schwartz and Hearst's rule finds.
    """
    long_forms: dict[str, str] = {}
    span_ending_at = {span["end"]: span["text"] for span in reversed(spans)}
    for bracket in _IN_BRACKETS.finditer(text):
        short = bracket[1]
        letters = "".join(_WORD.findall(short.removesuffix("s"))).lower()
        if short.islower() or letters.isdecimal() or not letters:
            continue
        long_form = span_ending_at.get(bracket.start(), "")
        if not _could_abbreviate(short, letters, long_form):
            before = text[max(0, bracket.start() - _LONGEST_DEFINITION) : bracket.start()]
            most_words = min(len(short) + 5, 2 * len(short))
            long_form = _ending_with_letters(" ".join(before.split()[-most_words:]), letters)
        if long_form:
            other_number = short.removesuffix("s") if short.endswith("s") else short + "s"
            long_forms.setdefault(short, long_form)
            long_forms.setdefault(other_number, long_form)
    return long_forms


def spelt_out(name: str, long_forms: Mapping[str, str]) -> str:
    """Replace each abbreviation in a name by its long form."""
    return re.sub(r"[\w-]+", lambda word: long_forms.get(word[0], word[0]), name)


def _could_abbreviate(short: str, letters: str, span: str) -> bool:
    """Tell whether a span has all the letters of an acronym, and a word that starts with the first."""
    if not short.removesuffix("s").isupper() or len(span) <= len(short):
        return False
    initials = {word[0] for word in _WORD.findall(span.lower())}
    return set(letters) <= set(span.lower()) and letters[0] in initials


def _ending_with_letters(text: str, letters: str) -> str:
    """Return the shortest end of a text that has the letters in order, the first at the start of a word, or ""."""

    def fits(place: int, number: int) -> bool:
        is_inside_word = text[place - 1 : place].isalnum()
        return text[place].lower() == letters[number] and (number > 0 or not is_inside_word)

    place = len(text)
    for number in reversed(range(len(letters))):
        place -= 1
        while place >= 0 and not fits(place, number):
            place -= 1
        if place < 0:
            return ""
    return text[place:] if len(text) - place > len(letters) else ""
