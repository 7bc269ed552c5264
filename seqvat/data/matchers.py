"""Finding listed phrases and regular expressions, in time that grows no faster than the text."""

import re
import time
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np
import regex

from seqvat.common.errors import DataError, shorten
from seqvat.data.spans import Span
from seqvat.data.text import CHARACTER, Offsets, composed, over_words
from seqvat.data.word_rule import plain, straightened

_LETTERS_OR_DIGITS = re.compile(r"[^\W\d_]+|\d+")


_SECONDS_A_CHARACTER = 1e-5  # some hundred times what an ordinary pattern takes
_SPARE_SECONDS = 2.0
_VISIBLE = regex.compile(r"\P{Cf}+")
_LETTER_WITH_MARKS = regex.compile(r"\P{M}\p{M}{1,30}")


class Found(NamedTuple):
    start: int
    end: int  # exclusive
    entry: int
    """The place of the phrase or pattern in the matcher's list."""
    case_fits: bool = True
    """Whether each capital of the entry is a capital in the text."""


class PhraseMatcher:
    """Looks phrases up without case or spaces, so that it does not matter how a tokenizer splits at punctuation."""

    def __init__(self, phrases: Sequence[str]) -> None:
        from marisa_trie import Trie

        keys = list(map(_key, phrases))
        self._phrases = phrases
        self._longest = max(map(len, keys))
        self._trie = Trie(keys, num_tries=1)  # more tries would save a little room, and take twice the time
        # The phrases with the key numbered k are `_by_key[_bounds[k] : _bounds[k + 1]]`.
        key_numbers = np.fromiter(map(self._trie.key_id, keys), np.int64)
        self._by_key = key_numbers.argsort(kind="stable")
        self._bounds = np.concatenate([[0], np.bincount(key_numbers).cumsum()])

    def __call__(self, words: Sequence[str], written: Callable[[int, int], str]) -> Iterator[Found]:
        """Yield every match, overlapping ones too.

        `written` gives the text of a range of the words, with its spaces.
        """
        keys = list(map(_key, words))
        text, edges = "".join(keys), [0, *accumulate(map(len, keys))]
        # A line break has an empty key, and no match starts or ends with one.
        word_after = {edges[position]: position for position in range(1, len(edges)) if keys[position - 1]}
        for start, edge in enumerate(edges[:-1]):
            if not keys[start]:
                continue
            for key in self._trie.prefixes(text[edge : edge + self._longest]):
                end = word_after.get(edge + len(key))
                if key and end:
                    number = self._trie.key_id(key)
                    for entry in self._by_key[self._bounds[number] : self._bounds[number + 1]].tolist():
                        if _spacing_fits(self._phrases[entry], words[start:end], written(start, end)):
                            yield Found(start, end, entry, _case_fits(self._phrases[entry], words[start:end]))


def _key(text: str) -> str:
    return "".join(_folded(text).split())


def _folded(text: str) -> str:
    if text.isascii() and "`" not in text and "''" not in text:
        return text.lower()
    words = (plain(word).replace("''", '"') for word in text.split())
    # Turkish pairs I with ı and İ with i, so all four are one letter here.
    return " ".join(words).replace("İ", "i").casefold().replace("ı", "i").encode(errors="replace").decode()


def _spacing_fits(phrase: str, words: Sequence[str], written: str) -> bool:
    """Return whether a match is spaced as its phrase is, between letters and between digits: "in a" is not "Ina"."""
    if written == phrase or CHARACTER.search(written):
        return True
    is_spelled_out = len(words) > 1 and all(len(word) == 1 for word in words)
    return is_spelled_out or _runs(written) == _runs(phrase)


def _runs(text: str) -> list[str]:
    # English tokenizers cut "don't" between two letters.
    return _LETTERS_OR_DIGITS.findall(_folded(text).replace(" n't", "n't"))


def _case_fits(phrase: str, words: Sequence[str]) -> bool:
    letters = zip(filter(str.isalpha, phrase), filter(str.isalpha, composed("".join(words))), strict=False)
    return not any(listed.isupper() and written.islower() for listed, written in letters)


class PatternMatcher:
    """Matches as Python does. Each text earns some time, and a pattern that takes more ends in an error.

    The spare time is one store for all texts, so that many slow ones cannot add up to a hang.
    """

    def __init__(self, patterns: Sequence[str]) -> None:
        self._patterns = list(map(compile_pattern, patterns))
        self._spare = _SPARE_SECONDS

    def in_text(self, text: str) -> Iterator[Found]:
        """Yield the matches, over characters.

        The text is searched as it is written, and as a typewriter would have it: with plain spaces, dashes and quotes,
        and nothing invisible. A letter and its combining accent count as the one letter that a pattern would name.
        """
        whole, places = _composed_with_places(text)
        typed, typed_places = _typewritten_with_places(whole)
        for entry, pattern in enumerate(self._patterns):
            found = list(self._search(pattern, whole))
            if typed != whole:
                found += [
                    (typed_places[start], typed_places[end - 1] + 1) for start, end in self._search(pattern, typed)
                ]
            for start, end in sorted(set(found)):
                yield Found(places[start], places[end], entry)

    def in_words(self, text: str, offsets: Offsets) -> Iterator[Found]:
        """Yield the matches that cover whole words, apart from punctuation that clings to them, as ranges of words."""
        found = list(self.in_text(text))
        touched = over_words((Span(each.start, each.end, "") for each in found), offsets) if found else []
        for (start, end, entry, _), (first, stop, _) in zip(found, touched, strict=True):
            if first < stop:
                left, right = offsets[first][0], offsets[stop - 1][1]
                is_whole = not any(map(str.isalnum, text[left:start])) and not any(map(str.isalnum, text[end:right]))
                # `cat|cats` first finds the "cat" of "cats", so the whole words get a second chance.
                if is_whole or (start <= left and self._search(self._patterns[entry], text[left:right], whole=True)):
                    yield Found(first, stop, entry)

    def _search(self, pattern: regex.Pattern[str], text: str, *, whole: bool = False) -> Offsets:
        allowed, started = self._spare + _SECONDS_A_CHARACTER * (len(text) + 10), time.thread_time()
        try:
            matches = [pattern.fullmatch(text, timeout=allowed)] if whole else pattern.finditer(text, timeout=allowed)
            found = [match.span() for match in matches if match and match.end() > match.start()]
        except TimeoutError:
            self._spare = _SPARE_SECONDS
            problem = f"the pattern {shorten(pattern.pattern)} takes too long on this text"
            raise DataError("", f"{problem}. Write it so that it backtracks less.") from None
        self._spare = max(0.0, min(_SPARE_SECONDS, allowed - (time.thread_time() - started)))
        return found


def compile_pattern(pattern: str) -> regex.Pattern[str]:
    """Compile a regular expression, or raise ValueError with the reason."""
    try:
        return regex.compile(pattern, regex.VERSION0)
    except regex.error as error:
        raise ValueError(str(error)) from None


def _composed_with_places(text: str) -> tuple[str, Sequence[int]]:
    """Return the text with its accents composed, and where each place in that lies in the text."""
    if composed(text) == text:
        return text, range(len(text) + 1)
    parts, places, done = [], list[int](), 0
    for letter in _LETTER_WITH_MARKS.finditer(text):
        whole = composed(letter[0])
        parts += [text[done : letter.start()], whole]
        places += [*range(done, letter.start() + 1), *[letter.end()] * (len(whole) - 1)]
        done = letter.end()
    return "".join(parts) + text[done:], [*places, *range(done, len(text) + 1)]


def _typewritten_with_places(text: str) -> tuple[str, Sequence[int]]:
    """Return the text with plain typography and nothing invisible, and the place in it of each character left."""
    if text.isascii():
        return text, range(len(text))
    runs = list(_VISIBLE.finditer(text))
    if len(runs) == 1 and runs[0].span() == (0, len(text)):
        return straightened(text), range(len(text))
    return straightened("".join(run[0] for run in runs)), [place for run in runs for place in range(*run.span())]
