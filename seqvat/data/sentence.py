"""The unit of data."""

from bisect import bisect_left
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from seqvat.common.errors import DataError
from seqvat.data.spans import OUTSIDE, Relation, Span, to_spans
from seqvat.data.text import Offsets, composed, join_words, over_words
from seqvat.data.word_rule import plain

MAX_WORDS = 10_000
"""The longest sentence that a network is given. A longer record is cut by the model's segmenter."""

INTENT = "intent"
"""The name of the sentence label that says what a request asks for."""


class Entity(NamedTuple):
    """In "fly from NYC", NYC may have the type `city`, the role `origin` and the value "New York"."""

    span: Span
    """Over the record's text, with the label that the reader gave it."""
    type: str
    role: str | None = None
    group: str | None = None
    value: str | None = None

    @property
    def label(self) -> str:
        """One label for type, role and group, so that a tagger learns them together: `city.origin`, `topping#2`."""
        return self.type + (f".{self.role}" if self.role else "") + (f"#{self.group}" if self.group else "")


class Location(NamedTuple):
    """Where a sentence starts."""

    file: str
    line: int
    one_word_a_line: bool = False

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


@dataclass(frozen=True, slots=True, kw_only=True)
class Source:
    """What a sentence keeps of the record that it comes from. A reader fills in what its format has."""

    id: str | int | None = None
    """The record's own id, which goes into every output."""
    text: str | None = None
    """The whole record, as it was written."""
    offsets: Sequence[tuple[int, int]] = ()
    """Where each of the sentence's words starts and ends in `text`."""
    spans: Sequence[Span] | None = None
    """If the record is labelled by character offsets: all its spans over `text`, overlapping ones too."""
    document: str | None = None
    """The same for all the sentences of one document, and for no others."""
    before: Sequence[str] = ()
    """The words of the document that come just before the sentence. A segmenter sets them, and `after`."""
    after: Sequence[str] = ()
    tagged_by_lexicon: bool = False
    """Whether its tags are a lexicon's matches. A model is then not shown those, or it would learn to copy them."""
    entities: Sequence[Entity] = ()
    """Those of the record's spans that have a role, a group or a value, as in Rasa's formats."""
    synonyms: Mapping[str, str] | None = None
    """The value that a phrase in lower case stands for, anywhere in the record's file."""
    came_split: bool = False
    """Whether the record came as a list of words, so that `text` is only those with spaces between."""
    ruled: Sequence[Span] | None = None
    """The spans over the sentence's words that rules give, in order. None if they have yet to be looked for."""
    relations: Sequence[Relation] | None = None
    """Those between the sentence's spans, which are over `text` here. None if nobody has labelled them."""
    kb_ids: Mapping[Span, str] | None = None
    """The catalogue id of some of the record's spans over `text`."""


@dataclass(frozen=True, slots=True)
class Sentence:
    """Words, and a tag for each if they are labelled: a whole record, or one sentence that a segmenter cut from it.

    A reader may give tags in any scheme, and `None` for a word whose tag is unknown.
    """

    words: Sequence[str]
    tags: Sequence[str | None] | None = None
    columns: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """Further inputs by name, one value a word, such as a predicate marker."""
    location: Location | None = field(default=None, compare=False)
    source: Source = field(default=Source(), compare=False, repr=False)
    labels: Mapping[str, str] = field(default_factory=dict)
    """Labels of the whole, such as `{"intent": "play_music"}`. If only these are known, `tags` is None."""
    inner_tags: Sequence[Sequence[str]] = ()
    """Further layers of span tags, outermost first, for the spans that overlap those of `tags`."""
    types: Collection[str] | None = None
    """The span types that were looked for, or None for all. A word tagged O may lie in a span of any other type."""

    def __len__(self) -> int:
        return len(self.words)

    def part(self, start: int, end: int) -> "Sentence":
        """Return these words as a sentence, which still knows its place in the record's text and in its file."""
        location = self.location
        if location and location.one_word_a_line:
            location = location._replace(line=location.line + start)
        ruled = self.source.ruled
        if ruled:
            inside = ruled[bisect_left(ruled, (start,)) : bisect_left(ruled, (end,))]
            ruled = [Span(span.start - start, min(span.end, end) - start, span.label) for span in inside]
        offsets, relations = self.source.offsets[start:end], self.source.relations
        if relations and offsets:
            first, last = offsets[0][0], offsets[-1][1]
            relations = [each for each in relations if all(first <= span.start < last for span in each[:2])]
        inner_tags = (tags[start:end] for tags in self.inner_tags)
        return Sentence(
            self.words[start:end],
            None if self.tags is None else self.tags[start:end],
            {name: values[start:end] for name, values in self.columns.items()},
            location,
            replace(self.source, offsets=offsets, ruled=ruled, relations=relations),
            self.labels,
            [tags for tags in inner_tags if set(tags) != {OUTSIDE} and tags] or (),
            self.types,
        )

    def only(self, places: Sequence[int]) -> "Sentence":
        """Return the sentence with only the words at these places, which must include all those of its spans."""

        def kept(values: Sequence[Any]) -> list[Any]:
            return [values[place] for place in places] if values else []

        return replace(
            self,
            words=kept(self.words),
            tags=self.tags and kept(self.tags),
            columns={name: kept(values) for name, values in self.columns.items()},
            source=replace(self.source, offsets=kept(self.source.offsets), ruled=None),
            inner_tags=[kept(tags) for tags in self.inner_tags] or (),
        )

    def without_targets(self) -> "Sentence":
        """Return the sentence as raw text: with no tags of any layer, no labels and no relations."""
        source = self.source if self.source.relations is None else replace(self.source, relations=None)
        return replace(self, tags=None, labels={}, inner_tags=(), types=None, source=source)

    def where(self, word: int = 0) -> str:
        """Return the file and line of a word, for messages."""
        if self.location is None:
            return ""
        file, line, one_word_a_line = self.location
        return f"{file}:{line + word if one_word_a_line else line}"


def tags_of(sentence: Sentence) -> Sequence[str | None]:
    """Return a tag for each word, which is None where it is unknown."""
    return [None] * len(sentence) if sentence.tags is None else sentence.tags


def labels_type(sentence: Sentence, label: str) -> bool:
    """Return whether a sentence's tags mark all its spans of this type, so that an unmarked one is not there."""
    return sentence.types is None or label in sentence.types


def labels_types(sentence: Sentence, labels: Iterable[str]) -> bool:
    """Return whether `labels_type` holds for each of these types."""
    return sentence.types is None or all(label in sentence.types for label in labels)


def is_fully_tagged(sentence: Sentence, labels: Iterable[str]) -> bool:
    """Return whether a sentence's tags are the only ones that it can have, for a model of these types."""
    return None not in tags_of(sentence) and labels_types(sentence, labels)


def relations_of(sentence: Sentence) -> list[Relation] | None:
    """Return a sentence's relations between spans of words, or None if they are unknown."""
    relations = sentence.source.relations
    if relations is None:
        return None
    ends = iter(over_words((span for each in relations for span in each[:2]), sentence.source.offsets))
    return [Relation(next(ends), next(ends), each.label) for each in relations]


def has_its_text(sentence: Sentence) -> bool:
    """Return whether a sentence's words are those at its offsets, as written or as a model reads them.

    That is not so once an augmentation has changed them.
    """
    text, offsets = sentence.source.text, sentence.source.offsets
    if text is None or len(offsets) != len(sentence):
        return False
    pairs = zip((text[start:end] for start, end in offsets), sentence.words, strict=True)
    return all(held == word or word in (composed(held), plain(held), plain(held).lower()) for held, word in pairs)


def placed_words(sentence: Sentence) -> tuple[str, Offsets]:
    """Return the text of a sentence's record and its words' offsets there, or else its words joined by spaces."""
    source = sentence.source
    return (source.text or "", source.offsets) if has_its_text(sentence) else join_words(sentence.words)


def written_words(sentence: Sentence) -> Sequence[str]:
    """Return a sentence's words as its text has them. A model may read them in lower case, with plain quotes."""
    text = sentence.source.text
    if not (text and has_its_text(sentence)):
        return sentence.words
    return [composed(text[start:end]) for start, end in sentence.source.offsets]


def checked(sentence: Sentence) -> Sentence:
    """Return the sentence with its accents composed, or raise `DataError` if it is not well formed."""
    if sentence.labels or sentence.inner_tags:
        sentence = _with_checked_targets(sentence)
    if sentence.types is not None:
        sentence = replace(sentence, types=_checked_types(sentence.types, sentence.where()))
    for name, values in {"tags": sentence.tags, **sentence.columns}.items():
        if values is not None and len(values) != len(sentence):
            raise DataError(sentence.where(), f"{len(sentence)} words but {len(values)} {name}")
    try:
        text = "".join(sentence.words) + "".join(tag for tag in sentence.tags or () if tag is not None)
    except TypeError:
        raise DataError(sentence.where(), "words and tags must be strings") from None
    if sentence.tags and "" in sentence.tags:
        raise DataError(sentence.where(sentence.tags.index("")), "a word has no tag")
    if composed(text) == text:
        return sentence
    tags = sentence.tags and [tag and composed(tag) for tag in sentence.tags]
    return replace(sentence, words=[composed(word) for word in sentence.words], tags=tags)


def _with_checked_targets(sentence: Sentence) -> Sentence:
    if not isinstance(sentence.labels, Mapping) or not all(map(_is_name, sentence.labels.values())):
        raise DataError(sentence.where(), 'labels must map names to strings, as in {"intent": "greet"}')
    for tags in sentence.inner_tags:
        if sentence.tags is None or len(tags) != len(sentence) or not all(map(_is_name, tags)):
            raise DataError(sentence.where(), "inner_tags need `tags`, and in each layer a string for each word")
    return replace(
        sentence,
        labels={name: composed(label) for name, label in sentence.labels.items()},
        inner_tags=[[composed(tag) for tag in tags] for tags in sentence.inner_tags] or (),
    )


def _checked_types(types: object, where: str) -> tuple[str, ...]:
    if isinstance(types, str | Mapping) or not isinstance(types, Collection) or not all(map(_is_name, types)):
        raise DataError(where, '`types` must list the span types that the record labels, as in ["PER", "ORG"]')
    return tuple(sorted(set(map(composed, types))))


def _is_name(value: object) -> bool:
    return isinstance(value, str) and bool(value)


def types_in(sentences: Sequence[Sentence]) -> set[str]:
    return {span.label for sentence in sentences for span in to_spans(tags_of(sentence))}
