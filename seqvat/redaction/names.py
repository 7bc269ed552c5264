"""The names that a job has masked, and where else they stand, in time that is linear in the text."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from enum import IntEnum
from functools import cache, lru_cache
from itertools import islice, pairwise
from typing import NamedTuple

import regex

from seqvat.common.lazy_patterns import on_first_use
from seqvat.data.spans import Span
from seqvat.data.text import UNSPACED, composed

Key = tuple[str, ...]
"""A name's runs of letters, runs of digits and commas, without their case."""

_TOKEN = on_first_use(
    regex.compile, rf"[[\p{{L}}\p{{M}}]--[{UNSPACED}]]+|[Ａ-Ｚａ-ｚ]+|\p{{L}}\p{{M}}*|\d+|[,;\t]", regex.VERSION1
)
_CAPITALISED_PART = on_first_use(regex.compile, r"\p{Lu}?\p{Ll}+|\p{Lu}+(?!\p{Ll})")
_JOINED_BEFORE = on_first_use(re.compile, r"(?:[@#\\/_\d=~]|\w\.)\Z")
_JOINED_AFTER = on_first_use(re.compile, r"[@\\/_\d]|\.\w")
_MID_SENTENCE = on_first_use(re.compile, r"[\w,;] \Z")
_DIGITS = on_first_use(re.compile, r"\d*")
_UNDECOMPOSED = str.maketrans({"ł": "l", "ø": "o", "đ": "d", "ð": "d", "ı": "i", "æ": "ae", "œ": "oe", "þ": "th"})
_SPELLED_OUT = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue", "ø": "oe", "å": "aa"})

# These two bound the work at each place in a text.
_MAX_TOKENS, _MAX_LETTERS = 24, 40
_MAX_GAP = 4  # characters between two words of a name
_MAX_NAMESAKES = 4  # that are remembered of a short form; with more, it can be anyone
_NUM_FUNCTION_WORDS = 60


class _Needs(IntEnum):
    """What an occurrence of a word must show to be taken for the name."""

    NOTHING = 0
    CAPITAL = 1
    """Or that it is part of a login or a path. This is for a short word or a common one, as Li and Price are."""
    CAPITAL_MID_SENTENCE = 2
    """This is for the commonest words of the language, as Will and The are."""


class _Word(NamedTuple):
    needs: _Needs
    label: str


_shared_word = cache(_Word)  # a large job has a million words, and few kinds of them


class Names:
    """Holds names, each under the first label that it was given, and finds them again in their variants.

    `known_words` are a model's, the most frequent first. Those in lower case are taken for more than names.
    """

    def __init__(self, known_words: Sequence[str] = ()) -> None:
        lower_case = [word for word in known_words if word.isalpha() and word.islower()]
        self._function_words = set(map(_folded, lower_case[:_NUM_FUNCTION_WORDS]))
        has_capitals = any(word.istitle() for word in known_words)
        self._common_words = set(map(_folded, lower_case)) if has_capitals else self._function_words
        self._added: set[tuple[str, bool]] = set()
        self._phrases: dict[Key, str] = {}
        self._phrase_lengths: dict[str, set[int]] = defaultdict(set)  # by the first token
        self._words: dict[str, _Word] = {}
        self._word_lengths: dict[str, set[int]] = defaultdict(set)  # by the first three letters
        self._full_names: dict[tuple[str, Key], tuple[Key, ...]] = {}  # by label and short form
        self.spellings: dict[Key, str] = {}
        """How each full name was first written."""

    def add(self, name: str, label: str, *, overrules: bool = False) -> None:
        """Add a name, its words and the logins that it gives. With `overrules`, they take this label."""
        if (name, overrules) in self._added:
            return
        self._added.add((name, overrules))
        self.add_identifier(name, label, overrules=overrules)
        words = [token for token in _TOKEN.findall(name) if token[0].isalpha()]
        is_in_lower_case = name.islower() and name.replace(" ", "").isalpha()
        for word in words:
            if not word.islower() or (is_in_lower_case and not self.is_common(word)):
                self._add_word(word, label, overrules=overrules)
        if 2 <= len(words) <= _MAX_TOKENS and "@" not in name:
            self._add_variants(name, self.label_of(name) or label)

    def add_identifier(self, name: str, label: str, *, overrules: bool = False) -> None:
        """Add what is masked again only as a whole, as an e-mail address is."""
        tokens = _TOKEN.findall(name)
        if len(tokens) == 1:
            self._add_word(tokens[0], label, overrules=overrules)
        else:
            self._add_phrase(tuple(map(_folded, tokens)), label, overrules=overrules)

    def add_doubtful(self, word: str, label: str) -> None:
        """Add a word that was masked without being a span, if it can hardly be anything but a name."""
        for token in _TOKEN.findall(word):
            if token[0].isupper() and len(token) > 2 and not self.is_common(token):
                self._add_word(token, label)

    def is_common(self, word: str) -> bool:
        return _folded(word) in self._common_words

    def label_of(self, name: str) -> str | None:
        key = tuple(map(_folded, _TOKEN.findall(name)))
        if len(key) == 1 and key[0] in self._words:
            return self._words[key[0]].label
        return self._phrases.get(key)

    def is_several(self, name: str) -> bool:
        """Return whether a name is really several known names in a row, which a model has taken for one."""
        return self._is_several(tuple(map(_folded, _TOKEN.findall(name))))

    def full_names(self, mentions: Collection[tuple[str, Key]]) -> dict[tuple[str, Key], Key]:
        """Return, for each label and name of one document, the name that it is short for, or else itself.

        That is the only name in the document which it can stand for, or if the document has none, the only one in the
        job.
        """
        nearby = defaultdict(list)
        for label, key in mentions:
            if key in self.spellings:
                for short_form in _short_forms(key):
                    nearby[label, short_form].append(key)
        full_names = {}
        for label, key in mentions:
            candidates = self._single_names(nearby.get((label, key), ()))
            if not candidates:
                everywhere = self._full_names.get((label, key), ())
                candidates = self._single_names(everywhere) if len(everywhere) < _MAX_NAMESAKES else []
            full_names[label, key] = candidates[0] if len(candidates) == 1 else key
        return full_names

    def find(self, text: str) -> Iterator[Span]:
        """Yield each occurrence of a name, over characters, from left to right. The longest at a place is taken."""
        if not (self._phrases or self._words):
            return
        tokens = list(_TOKEN.finditer(text))
        keys = [_folded(token[0]) for token in tokens]
        following = 0
        for place, token in enumerate(tokens):
            if place < following:
                continue
            length = self._phrase_length(text, tokens, keys, place)
            if length:
                following = place + length
                yield Span(token.start(), tokens[following - 1].end(), self._phrases[tuple(keys[place:following])])
                continue
            broken = self._broken_word(text, tokens[place : place + 2])
            if broken:
                following = place + 2
                yield Span(token.start(), tokens[place + 1].end(), broken.label)
                continue
            label = self._label_of_word(text, token, keys[place])
            if label:
                digits = _DIGITS.match(text, token.end())  # those of a login
                yield Span(token.start(), digits.end() if digits else token.end(), label)

    def _add_variants(self, name: str, label: str) -> None:
        key = key_of(name)
        logins = _logins(key)
        if logins:
            self._add_phrase(tuple(map(_folded, key)), label)
            self._add_phrase(tuple(map(_folded, [key[-1], ",", *key[:-1]])), label)
        for login in logins:
            if len(login) > 3 and not self.is_common(login):
                self._add_word(login, label)
        is_itself_short = len(key) == 2 and len(key[0]) == 1  # as "A. Lee" is
        if key not in self.spellings and not is_itself_short:
            self.spellings[key] = name
            for short_form in _short_forms(key):
                earlier = self._full_names.get((label, short_form), ())
                self._full_names[label, short_form] = (*earlier, key)[:_MAX_NAMESAKES]

    def _single_names(self, keys: Iterable[Key]) -> list[Key]:
        """Return the first two keys that are not several names in a row. Two are enough to show a choice."""
        return list(islice((key for key in keys if not self._is_several(tuple(map(_folded, key)))), 2))

    def _add_phrase(self, key: Key, label: str, *, overrules: bool = False) -> None:
        is_a_small_number = len("".join(key)) < 5 and not any(token[0].isalpha() for token in key)
        if is_a_small_number or not 2 <= len(key) <= _MAX_TOKENS:
            return
        if key[0][0].isalnum() and (overrules or key not in self._phrases):
            self._phrases[key] = label
            self._phrase_lengths[key[0]].add(len(key))

    def _add_word(self, word: str, label: str, *, overrules: bool = False) -> None:
        if len(word) < (4 if word.isdecimal() else 2):
            return
        for key in {_folded(word), _folded(composed(word).lower().translate(_SPELLED_OUT))}:
            needs = _Needs.NOTHING
            if key in self._function_words:
                needs = _Needs.CAPITAL_MID_SENTENCE
            elif (key in self._common_words or len(key) <= 2) and not word.islower():
                needs = _Needs.CAPITAL
            earlier = self._words.get(key, _Word(needs, label))
            self._words[key] = _shared_word(min(needs, earlier.needs), label if overrules else earlier.label)
            if 3 <= len(key) <= _MAX_LETTERS and not key.isdecimal():
                self._word_lengths[key[:3]].add(len(key))

    def _is_several(self, key: Key) -> bool:
        if len(key) > _MAX_TOKENS:
            return False
        ends = {0}  # of the names that it starts with
        for start in range(len(key)):
            if start in ends and key[start] == ",":
                ends.add(start + 1)
            elif start in ends:
                lengths = (length for length in self._phrase_lengths.get(key[start], ()) if length < len(key))
                ends.update(start + length for length in lengths if key[start : start + length] in self._phrases)
        return len(key) > 2 and len(key) in ends

    def _phrase_length(self, text: str, tokens: Sequence[regex.Match[str]], keys: Sequence[str], place: int) -> int:
        """Return the number of tokens in the longest name of several that starts at this place, or 0."""
        for length in sorted(self._phrase_lengths.get(keys[place], ()), reverse=True):
            key = tuple(keys[place : place + length])
            if len(key) == length and key in self._phrases and not self._is_several(key):
                gaps = (text[one.end() : other.start()] for one, other in pairwise(tokens[place : place + length]))
                if all(len(gap) <= _MAX_GAP and gap.count("\n") < 2 for gap in gaps):
                    return length
        return 0

    def _broken_word(self, text: str, halves: Sequence[regex.Match[str]]) -> _Word | None:
        """Return the name that these two tokens spell, if a hyphen broke it at the end of a line."""
        if len(halves) < 2 or text[halves[0].end() : halves[1].start()] not in ("-", "- "):
            return None
        word = self._words.get(_folded(halves[0][0] + halves[1][0]))
        return word if word and word.needs == _Needs.NOTHING else None

    def _label_of_word(self, text: str, token: regex.Match[str], key: str) -> str | None:
        """Return the label of the name which this token is, is the plural of, or holds."""
        written, start = token[0], token.start()
        word = self._words.get(key)
        if word and word.needs == _Needs.NOTHING:
            return word.label
        if word and word.needs == _Needs.CAPITAL_MID_SENTENCE:
            is_mid_sentence = _MID_SENTENCE.search(text, max(0, start - 2), start)
            return word.label if written.istitle() and is_mid_sentence else None
        is_joined = bool(
            _JOINED_BEFORE.search(text, max(0, start - 2), start) or _JOINED_AFTER.match(text, token.end())
        )
        if word:
            return word.label if is_joined or not written.islower() else None
        is_common = key in self._common_words
        if len(key) < 3 or (is_common and written.islower()):
            return None
        for ending in ("s", "es"):
            singular = self._words.get(key.removesuffix(ending))
            if singular and singular.needs <= (_Needs.NOTHING if written.islower() else _Needs.CAPITAL):
                return singular.label
        return None if is_common else self._label_within(written, key, is_joined=is_joined)

    def _label_within(self, written: str, key: str, *, is_joined: bool) -> str | None:
        """Return the label of a name inside a word. A short or common one counts only where a login could hold it."""
        if not (written.islower() or written.istitle() or written.isupper()):
            for part in _CAPITALISED_PART.findall(written):
                word = self._words.get(_folded(part))
                if word and word.needs <= _Needs.CAPITAL:
                    return word.label
        for start in range(len(key) - 2):
            for length in self._word_lengths.get(key[start : start + 3], ()):
                word = self._words.get(key[start : start + length]) if start + length <= len(key) else None
                if word and word.needs == _Needs.NOTHING and (length >= 5 or (is_joined and length >= 4)):
                    return word.label
                if word and word.needs <= _Needs.CAPITAL and is_joined and len(key) - length <= 2:
                    return word.label
        return None


def key_of(name: str) -> Key:
    """Return what the spellings of one name share. "Lee, Ann" is "Ann Lee", and accents tell names apart."""
    if "@" in name or "/" in name:  # in an address, each mark counts
        return (name.casefold(),)
    tokens = _TOKEN.findall(composed(name).casefold())
    if tokens.count(",") == 1:
        comma = tokens.index(",")
        tokens = tokens[comma + 1 :] + tokens[:comma]
    return tuple(tokens) or (name,)


def _logins(key: Key) -> list[str]:
    """Return the words that are commonly made of a person's name, such as annlee and alee."""
    words = [word for word in key if word[0].isalpha()]
    if not 2 <= len(words) <= len(key) <= 4 or len(words[0]) < 2 or len(words[-1]) < 2:
        return []
    first, last = words[0], words[-1]
    return ["".join(words), first + last, last + first, first[0] + last, last + first[0], first + last[0]]


def _short_forms(key: Key) -> set[Key]:
    """Return what may stand for a name: one of its words, its first and last, a login, or all of it without accents."""
    words = [word for word in key if word[0].isalpha()]
    if len(words) < 2:
        return set()
    forms: set[Key] = {(words[0], words[-1]), (words[0][0], words[-1]), tuple(map(_folded, key))}
    forms.update((word,) for word in (*words, *map(_folded, words), *map(_folded, _logins(key))))
    return forms - {key}


def _folded(token: str) -> str:
    """Return a token without case or accents."""
    return token.lower() if token.isascii() else _unaccented(token)


@lru_cache(maxsize=100_000)
def _unaccented(token: str) -> str:
    if len(token) > 10 * _MAX_LETTERS:  # putting a long run of marks in order takes quadratic time
        return token.casefold()
    letters = unicodedata.normalize("NFKD", token).casefold().translate(_UNDECOMPOSED)
    return "".join(letter for letter in letters if not unicodedata.combining(letter)) or token
