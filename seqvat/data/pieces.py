"""Words as the pieces that a pretrained model knows. NumPy and `tokenizers` only."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice
from typing import Any

import numpy as np

from seqvat.common.errors import needs_extra
from seqvat.data.features import Arrays, Features, words_of
from seqvat.data.sentence import Sentence

_MAX_PIECES_A_WORD = 24
_MAX_CHARACTERS_A_WORD = 100
_MAX_CACHED_WORDS = 100_000


@Features.register("PieceFeatures")
@dataclass(frozen=True)
class PieceFeatures(Features):
    """Cuts sentences into windows of at most `max_length` pieces, always between words.

    `pieces` (P,) holds all windows end to end, `owners` (P,) the word of each piece, `is_word` (P,)
    whether it is more than a window's frame, `mask` (windows, longest) their padding, and `first` (W,)
    each word's first piece (or its `last_piece`), in the window where the word is furthest from the ends.

    The frame is the opening and closing marks, and up to `context` pieces of the document on each side of
    the sentence, as far as a window has room (Schweter and Akbik, 2020, "FLERT").
    """

    tokenizer_json: str
    opening: Sequence[int]
    closing: Sequence[int]
    special: Sequence[int]
    unknown: int
    max_length: int
    context: int = 0
    last_piece: bool = False

    def __call__(self, sentences: Sequence[Sentence]) -> Arrays:
        pieces: list[int] = []
        owners: list[int] = []
        is_word: list[bool] = []
        first: list[int] = []
        window_lengths = []

        def append(ids: Sequence[int], owner: int, *, of_word: bool) -> None:
            pieces.extend(ids)
            owners.extend([owner] * len(ids))
            is_word.extend([of_word] * len(ids))

        for sentence in sentences:
            base = len(first)
            first += [0] * len(sentence)
            spelled = list(map(self._spell, sentence.words))
            best_margin = [-1] * len(sentence)
            for start, end in self._windows(list(map(len, spelled))):
                window_start = len(pieces)
                before, after = self._context(sentence, start, end)
                append([*self.opening, *before], base + start, of_word=False)
                for position in range(start, end):
                    margin = min(position - start, end - 1 - position)
                    if margin > best_margin[position]:
                        best_margin[position] = margin
                        first[base + position] = len(pieces) + (len(spelled[position]) - 1 if self.last_piece else 0)
                    append(spelled[position], base + position, of_word=True)
                append([*after, *self.closing], base + start, of_word=False)
                window_lengths.append(len(pieces) - window_start)
        return {
            "pieces": np.array(pieces, np.int64),
            "owners": np.array(owners, np.int64),
            "is_word": np.array(is_word),
            "first": np.array(first, np.int64),
            "mask": np.arange(max(window_lengths)) < np.array(window_lengths)[:, None],
        }

    def width(self, sentence: Sentence) -> int:
        """Return how many pieces the sentence's longest window has, with its frame."""
        sizes = [len(self._spell(word)) for word in sentence.words]
        widths = []
        for start, end in self._windows(sizes):
            before, after = self._context(sentence, start, end)
            widths.append(len(before) + sum(sizes[start:end]) + len(after))
        return len(self.opening) + max(widths) + len(self.closing)

    def split(self, word: str) -> list[int]:
        """Return the ids of a word's pieces: at least one, and no special one, since a literal `[SEP]` is text."""
        word = word.encode(errors="replace").decode()
        ids = self._encode(" " + word)  # byte-level vocabularies know a word by the space before it
        if self._special.intersection(ids):
            ids = [piece for piece in chain.from_iterable(map(self._encode, word)) if piece not in self._special]
        return ids[: min(_MAX_PIECES_A_WORD, self._room)] or [self.unknown]

    def _spell(self, word: str) -> list[int]:
        """Return what `split` does, from a cache."""
        pieces = self._cache.get(word)
        if pieces is None:
            if len(self._cache) >= _MAX_CACHED_WORDS:
                self._cache.clear()
            pieces = self.split(word)
            if len(word) <= _MAX_CHARACTERS_A_WORD:
                self._cache[word] = pieces
        return pieces

    def _context(self, sentence: Sentence, start: int, end: int) -> tuple[list[int], list[int]]:
        """Return the pieces on each side of a window of words. Only the ends of the sentence have any."""
        if not self.context:
            return [], []

        def nearest(spellings: Iterable[list[int]]) -> list[int]:
            return list(islice(chain.from_iterable(spellings), self.context))

        spell = self._spell
        before = nearest(spell(word)[::-1] for word in reversed(sentence.source.before)) if start == 0 else []
        after = nearest(map(spell, sentence.source.after)) if end == len(sentence) else []
        spare = self._room - sum(len(spell(word)) for word in sentence.words[start:end])
        before = before[: max(spare // 2, spare - len(after))]
        return before[::-1], after[: spare - len(before)]

    def _windows(self, sizes: list[int]) -> Iterator[tuple[int, int]]:
        """Yield ranges of words that fit in the model, each overlapping the one before by a quarter."""
        start = 0
        while True:
            end, used = start, 0
            while end < len(sizes) and used + sizes[end] <= self._room:
                used += sizes[end]
                end += 1
            yield start, end
            if end == len(sizes):
                return
            start = end - (end - start) // 4

    def _encode(self, text: str) -> list[int]:
        ids: list[int] = self._tokenizer.encode(text, add_special_tokens=False).ids
        return ids

    @property
    def _room(self) -> int:
        return self.max_length - len(self.opening) - len(self.closing)

    @cached_property
    def _special(self) -> set[int]:
        return set(self.special) - {self.unknown}

    @cached_property
    def _tokenizer(self) -> Any:
        return parse_tokenizer(self.tokenizer_json)

    @cached_property
    def _cache(self) -> dict[str, list[int]]:
        return {}


@Features.register("PieceBagFeatures")
@dataclass(frozen=True)
class PieceBagFeatures(Features):
    """The pieces of each *distinct* word, end to end, counted from 1. A word that has none gets a 0.

    `pieces` (P,), `owners` (P,) the distinct word of each piece, `lengths` (D,) of the distinct words, and
    `spelling` (W,): which of them each word is.
    """

    tokenizer_json: str

    def __call__(self, sentences: Sequence[Sentence]) -> Arrays:
        distinct: dict[str, int] = {}
        spelling = [distinct.setdefault(word, len(distinct)) for word in words_of(sentences)]
        spelled = [self.split(word) or [-1] for word in distinct]
        lengths = np.fromiter(map(len, spelled), np.int64)
        return {
            "pieces": np.fromiter(chain.from_iterable(spelled), np.int64) + 1,
            "owners": np.repeat(np.arange(len(spelled)), lengths),
            "lengths": lengths,
            "spelling": np.array(spelling, np.int64),
        }

    def split(self, word: str) -> list[int]:
        word = word[:_MAX_CHARACTERS_A_WORD]
        pieces = self._cache.get(word)
        if pieces is None:
            if len(self._cache) >= _MAX_CACHED_WORDS:
                self._cache.clear()
            text = " " + word.encode(errors="replace").decode()  # byte-level vocabularies know a word by its space
            pieces = self._cache[word] = self.tokenizer.encode(text, add_special_tokens=False).ids[:_MAX_PIECES_A_WORD]
        return pieces

    @cached_property
    def tokenizer(self) -> Any:
        return parse_tokenizer(self.tokenizer_json)

    @property
    def num_pieces(self) -> int:
        return self.tokenizer.get_vocab_size()

    @cached_property
    def _cache(self) -> dict[str, list[int]]:
        return {}


def parse_tokenizer(tokenizer_json: str) -> Any:
    """Return a `tokenizers.Tokenizer` that neither cuts nor pads, and reads a literal `[SEP]` as text."""
    with needs_extra("onnx"):
        from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_str(tokenizer_json)
    tokenizer.no_truncation()
    tokenizer.no_padding()
    tokenizer.encode_special_tokens = True
    return tokenizer
