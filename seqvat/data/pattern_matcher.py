"""Finding a user's regular expressions in a text, in time that grows no faster than the text."""

import time
from collections.abc import Iterator, Sequence

import regex

from seqvat.common.errors import DataError, shorten
from seqvat.data.accents import composed
from seqvat.data.alignment import Offsets, over_words
from seqvat.data.phrase_matcher import Found
from seqvat.data.schemes import Span

_SECONDS_A_CHARACTER = 1e-5  # some hundred times what an ordinary pattern takes
_SPARE_SECONDS = 2.0
_LETTER_WITH_MARKS = regex.compile(r"\P{M}\p{M}{1,30}")


class PatternMatcher:
    """Matches as Python does. Each text earns some time, and a pattern that takes more ends in an error.

    The spare time is one store for all texts, so that many slow ones cannot add up to a hang.
    """

    def __init__(self, patterns: Sequence[str]) -> None:
        self._patterns = list(map(compile_pattern, patterns))
        self._spare = _SPARE_SECONDS

    def in_text(self, text: str) -> Iterator[Found]:
        """Over characters. A letter and its combining accent count as the one letter that a pattern would name."""
        whole, places = _composed_with_places(text)
        for entry, pattern in enumerate(self._patterns):
            for start, end in self._search(pattern, whole):
                yield Found(places[start], places[end], entry)

    def in_words(self, text: str, offsets: Offsets) -> Iterator[Found]:
        """Over the words at `offsets`: the matches that cover whole ones, but for punctuation that clings to them."""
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
    """Raises ValueError with the reason."""
    try:
        return regex.compile(pattern, regex.VERSION0)
    except regex.error as error:
        raise ValueError(str(error)) from None


def _composed_with_places(text: str) -> tuple[str, Sequence[int]]:
    """The text with its accents composed, and where each place in that lies in the text."""
    if composed(text) == text:
        return text, range(len(text) + 1)
    parts, places, done = [], list[int](), 0
    for letter in _LETTER_WITH_MARKS.finditer(text):
        parts += [text[done : letter.start()], whole := composed(letter[0])]
        places += [*range(done, letter.start() + 1), *[letter.end()] * (len(whole) - 1)]
        done = letter.end()
    return "".join(parts) + text[done:], [*places, *range(done, len(text) + 1)]
