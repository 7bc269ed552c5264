"""Telling whether two names are forms of one name, word by word."""

import re
import unicodedata
from enum import IntEnum
from functools import lru_cache

ACCENT = re.compile("[\u0300-\u036f]")
PLURAL_ENDING = re.compile(r"(?<=[a-z]{2}[a-hj-rtv-z])s\b")

_POSSESSIVE = re.compile(r"(?<=\w)['’]s\b")
_DOTTED_LETTERS = re.compile(r"\b(?:[a-z]\.)+[a-z]\b")
_WORD = re.compile(
    r"""
    \d+(?:[.,]\d+)*                              # a number
    | [+#%*<>=$] | (?<!\S)-(?=\d) | (?<=\w)-$    # a sign, as in C++, -5 and A-
    | [^\s\d!-/:-@\[-`{-~\u2010-\u2027·«»、。・]+  # letters, with the vowel marks that \w would leave out
    """,
    re.VERBOSE,
)
_ROMAN_NUMERAL = re.compile(r"m{0,3}(cm|cd|d?c{0,3})(xc|xl|l?x{0,3})(ix|iv|v?i{0,3})")
_LEGAL_FORMS = {form: form for form in "ag bv co corp gmbh inc kg llc llp lp ltd ltda nv oy plc pte pty sa srl".split()}
_LEGAL_FORMS |= {"corporation": "corp", "incorporated": "inc", "limited": "ltd"}


class Agreement(IntEnum):
    """Says what must be ignored to make two names equal. A lower value is a closer agreement."""

    SAME_WORDS = 1
    """Case, accents, spaces and punctuation."""
    INFLECTED = 2
    """Also plurals and possessives, and the order of the words in a name that has a comma."""
    SHORTENED = 3
    """Also an opening "the", and a firm's legal form that only one of them has."""
    RESPELT = 4
    """Also word order, and the ending or one added letter of a long word. From here on, the names may be two."""
    SYNONYM = 5
    """Also one word that the catalogue's own names use for another."""
    DESCRIBED = 6
    """Also added words in lower case that tell no entries apart."""

    @property
    def is_sure(self) -> bool:
        return self < Agreement.RESPELT


def sure_agreement_of(first: str, second: str) -> Agreement | None:
    """Return how closely two forms of one name agree, or None if they are not known to be that."""
    if not may_be_one_name(first, second):
        return None
    if "".join(_words(first)) == "".join(_words(second)):
        return Agreement.SAME_WORDS
    if "".join(stems(first)) == "".join(stems(second)):
        return Agreement.INFLECTED
    is_inverted = "," in first or "," in second  # "Tolan, Mira" is Mira Tolan, but milk chocolate is no chocolate milk
    if is_inverted and sorted(stems(first)) == sorted(stems(second)):
        return Agreement.INFLECTED
    return Agreement.SHORTENED if core_words(first) == core_words(second) else None


def may_be_one_name(first: str, second: str) -> bool:
    """Tell whether two names have the same numbers and signs in the same order, and no two different legal forms."""
    first_form, second_form = _legal_form(stems(first)), _legal_form(stems(second))
    if first_form and second_form and first_form != second_form:
        return False
    return _numbers(first) == _numbers(second)


def is_number(word: str) -> bool:
    """Tell whether a word may count or grade something, as a Roman numeral or a letter or two do."""
    return len(word) <= 2 or word[0].isdecimal() or bool(_ROMAN_NUMERAL.fullmatch(word))


def core_words(name: str) -> tuple[str, ...]:
    """Return a name's stems without an opening "the" and a closing legal form."""
    words = stems(name)
    words = words[: len(words) - len(_legal_form(words))]
    return words[1:] if len(words) > 1 and words[0] == "the" else words


@lru_cache(10_000)
def stems(name: str) -> tuple[str, ...]:
    """Return a name's words without plurals and possessives. An acronym keeps its S, since AIDS is not AID."""
    words = _words(_POSSESSIVE.sub("", name.lower()))
    if len(words) == 1 and name.isupper():
        return words
    return tuple(PLURAL_ENDING.sub("", " ".join(words)).split())


@lru_cache(10_000)
def _words(name: str) -> tuple[str, ...]:
    plain = ACCENT.sub("", unicodedata.normalize("NFKD", name).casefold())
    plain = _DOTTED_LETTERS.sub(lambda letters: letters[0].replace(".", ""), plain)
    return tuple(_WORD.findall(plain.replace("&", " and ")))


def _numbers(name: str) -> list[str]:
    """Return a name's numbers and signs, in order. They are compared apart, so that "1 2" is not joined to "12"."""
    return [word for word in _words(name) if word[0].isdecimal() or word in "+#%*<>=$-"]


def _legal_form(words: tuple[str, ...]) -> tuple[str, ...]:
    start = len(words)
    while start > 1 and words[start - 1] in _LEGAL_FORMS:
        start -= 1
    return tuple(_LEGAL_FORMS[word] for word in words[start:])
