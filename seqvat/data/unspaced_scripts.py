"""Chinese, Japanese, Thai, Lao, Khmer and Burmese, which put no spaces between words.

They are read a character at a time. A dictionary would cut known words well and new names badly, so that
dev scores would promise more than live text gets.
"""

import re
import unicodedata

_LETTERS = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff"  # Thai and Lao, Burmese, Khmer
    "\u3040-\u312f\u31f0-\u31ff\uff66-\uff9f"  # kana and bopomofo
    "\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"  # Chinese characters
)
_FULL_WIDTH = "\u3001-\u303f\uff01-\uff65"  # their punctuation, digits and Latin letters
_MARKS = "".join(mark for mark in map(chr, range(0x300, 0x3100)) if unicodedata.category(mark)[0] == "M")
_VOWELS_BEFORE = "\u0e40-\u0e44\u0ec0-\u0ec4"  # Thai and Lao write some vowels beside their consonant
_VOWELS_AFTER = "\u0e30\u0e32\u0e33\u0eb0\u0eb2\u0eb3"
_VARIANTS = "\ufe00-\ufe0f\uff9e\uff9f\U000e0100-\U000e01ef"
_NOTICEABLE_SHARE = 0.005  # of all letters; the odd foreign name in English text stays below it

UNSPACED = _LETTERS + _FULL_WIDTH
"""The inside of a character class."""

_LETTER = re.compile(f"[{_LETTERS}]")

CHARACTER = re.compile(
    f"(?:[{_VOWELS_BEFORE}][\u0e01-\u0e2e\u0e81-\u0eae]|[{_LETTERS}{_FULL_WIDTH}])[{_MARKS}{_VOWELS_AFTER}{_VARIANTS}]*"
)
"""A letter with its vowel and tone marks. No word ends inside one."""

PIECE = re.compile(f"{CHARACTER.pattern}|[^{_LETTERS}{_FULL_WIDTH}]+")
"""A character, or all that lies between two."""


def is_unspaced_script(text: str) -> bool:
    """Whether most letters are of these scripts."""
    return _share_of_letters(text) > 0.5


def has_unspaced_script(text: str) -> bool:
    """Whether more than a few stray letters are."""
    return _share_of_letters(text) > _NOTICEABLE_SHARE


def _share_of_letters(text: str) -> float:
    return 0 if text.isascii() else len(_LETTER.findall(text)) / max(sum(map(str.isalpha, text)), 1)
