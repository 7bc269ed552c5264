"""Letters without their accents, which is how a model reads those that it has never seen."""

import re
import unicodedata
from collections.abc import Iterable

# The marks that a writer may leave off: accents, and the vowel points of Hebrew and Arabic. The vowel signs of Indic
# scripts and the voicing marks of kana are combining characters too, but they are part of the spelling.
_OPTIONAL_MARKS = re.compile("[\u0300-\u036f\u0591-\u05bd\u05bf\u05c1\u05c2\u05c7\u064b-\u065f\u0670]")

# Unicode does not take these apart.
_SMALL = {"ø": "o", "ł": "l", "đ": "d", "ð": "d", "ħ": "h", "ŧ": "t", "ə": "e", "æ": "ae", "œ": "oe", "þ": "th"}
_CAPITALS = {letter.upper(): plain.capitalize() for letter, plain in _SMALL.items()}
_PLAIN_FORMS = str.maketrans(_SMALL | _CAPITALS | {"ı": "i", "ß": "ss", "ẞ": "SS"})


def unaccented(text: str) -> str:
    """Return the text with plain letters for those that have accents, are joined or are styled: Zoë becomes Zoe."""
    if text.isascii():
        return text
    apart = unicodedata.normalize("NFKD", text)
    return unicodedata.normalize("NFC", _OPTIONAL_MARKS.sub("", apart)).translate(_PLAIN_FORMS)


def unaccented_index(entries: Iterable[str]) -> dict[str, int]:
    """Return the place of each entry, counted from 1, under its unaccented form. Of several, the first has it."""
    index: dict[str, int] = {}
    for number, entry in enumerate(entries, start=1):
        index.setdefault(unaccented(entry), number)
    return index
