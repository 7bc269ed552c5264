"""Checking what a user asks to have tagged, and cutting it into words and sentences."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, TypeGuard

from seqvat.common.errors import DataError
from seqvat.data.columns import is_character_span, marking, unseen_values
from seqvat.data.lexicon import Lexicon
from seqvat.data.prediction import PAGES
from seqvat.data.retokenizing import cut_live_text, recut
from seqvat.data.segmenters import Segmenter
from seqvat.data.sentence import Location, Sentence, Source, checked
from seqvat.data.text import Offsets, decomposed, find_words, join_words
from seqvat.data.tokenizers import Tokenizer
from seqvat.data.word_rule import LINE_BREAK

Query = str | Sequence[str] | Mapping[str, Any]
"""Text, a list of words, or an object with `text`, `sentence` or `words`, and any `id` and extra columns."""


class Prepared(NamedTuple):
    """A query that has been split and checked, and so cannot fail."""

    text: str
    offsets: Offsets
    """Where each word of the prediction lies in `text`."""
    sentence: Sentence
    """The whole record."""
    sentences: Sequence[Sentence] = ()
    """The record as the segmenter has cut it."""
    has_given_words: bool = False
    """Whether the model reads the words that the query gave, as they are."""
    pages: Sequence[int] = ()
    """Where each page starts in `text`, if it has pages."""


@dataclass(frozen=True)
class TextCutter:
    """Cuts queries as one model does. Words also end where one of its `rules` matches."""

    tokenizer: Tokenizer
    segmenter: Segmenter
    rules: Lexicon = field(default_factory=Lexicon)
    columns: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The inputs that a query must give for each word, with their known values."""

    def prepare(self, query: Query, location: Location | None = None) -> Prepared:
        """Split a query into words and sentences, or raise `DataError`."""
        record = as_record(query)
        text = record.get("text", record.get("sentence"))
        if isinstance(text, str) and record.get("words") is None and not self.columns:
            return self._cut_text(text, record, location)
        return self._take_words(text if isinstance(text, str) else None, record, location)

    def _cut_text(self, text: str, record: Mapping[str, Any], location: Location | None) -> Prepared:
        whole = cut_live_text(text, self.tokenizer, self.rules, location, id=record.get("id"))
        offsets = shown_offsets(whole) if self.tokenizer.sees_lines else whole.source.offsets
        return Prepared(text, offsets, whole, self.segmenter.cut_alone(whole), pages=page_starts(record))

    def _take_words(self, text: str | None, record: Mapping[str, Any], location: Location | None) -> Prepared:
        """Prepare a record that gives its words, or that gives further columns for the words of its text."""
        words, offsets = self._words_of(text, record.get("words"), location)
        source = Source(id=record.get("id"), text=text, offsets=offsets)
        if text is None:
            text, offsets = join_words(words)
        columns = {name: self._column(name, record.get(name), offsets, location) for name in self.columns if words}
        whole = checked(Sentence(words, None, columns, location, source))
        for name in columns:
            if len(self.columns[name]) == 2:
                unseen_values(whole, name, self.columns[name])  # now, so that a wrong marker fails this query alone

        as_read = whole
        if self.tokenizer.recuts or (self.tokenizer.unspaced and record.get("words") is not None):
            placed = replace(source, text=text, offsets=offsets, came_split=self.tokenizer.recuts and not source.text)
            as_read = recut(replace(whole, source=placed), self.tokenizer)
        sentences = next(self.segmenter.cut_each([as_read]))
        return Prepared(text, offsets, whole, sentences, has_given_words=not self.tokenizer.recuts)

    def _column(self, name: str, given: object, offsets: Offsets, location: Location | None) -> Sequence[str]:
        """Return the value of each word in a column. A marker may be given as the span of the words that it marks."""
        is_marker = len(self.columns[name]) == 2
        if is_marker and is_character_span(given):
            return marking(given, offsets, location, self.columns[name])
        if not _is_strings(given):
            or_span = ", or the [start, end] in characters of the words to mark" if is_marker else ""
            raise DataError(location, f"this model also needs `{name}`, a list with a string for each word{or_span}")
        return given

    def _words_of(self, text: str | None, words: object, location: Location | None) -> tuple[Sequence[str], Offsets]:
        """Return a record's words, and their offsets if it has a text."""
        if words is None and text is not None:
            offsets = self.tokenizer.offsets(text)
            return [text[start:end] for start, end in offsets], offsets
        if not _is_strings(words):
            raise DataError(location, "expected `text` or `sentence` (a string), or `words` (a list of strings)")
        if text is None:
            return words, []
        # Readers compose the accents of words, and leave the text as it was written.
        found = find_words(words, text) or find_words([decomposed(word) for word in words], text)
        if found is None:
            raise DataError(location, "`words` are not all in `text`, in that order; give only one of the two")
        return words, found


def as_record(query: Query) -> Mapping[str, Any]:
    """Return any form of query as a mapping."""
    if isinstance(query, str):
        return {"text": query}
    if isinstance(query, dict | Mapping):  # `dict` comes first because it is checked far faster
        return query
    if not isinstance(query, list | tuple):
        raise DataError("", f"expected a string, a list of words or a dict with `text`, got {type(query).__name__}")
    if query and _is_strings(query) and sum(" " in item for item in query) >= len(query) / 2:
        raise DataError("", "a list is taken for words: for texts call predict_batch, or pass {'words': [...]}")
    return {"words": query}


def page_starts(record: Mapping[str, Any]) -> Sequence[int]:
    """Return where each page of a document starts. A reader gives a tuple, which no field of a user's JSON can be."""
    pages = record.get(PAGES)
    return pages if isinstance(pages, tuple) else ()


def shown_offsets(sentence: Sentence) -> Offsets:
    """Return the offsets of the words that a prediction lists, which leaves out the line breaks that a model reads."""
    if LINE_BREAK not in sentence.words:
        return list(sentence.source.offsets)
    return [place for place, word in zip(sentence.source.offsets, sentence.words, strict=True) if word != LINE_BREAK]


def _is_strings(values: object) -> TypeGuard[Sequence[str]]:
    return isinstance(values, list | tuple) and all(isinstance(value, str) for value in values)
