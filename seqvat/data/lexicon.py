"""A user's lists of phrases and regular expressions, and where they match."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, pairwise, repeat
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from seqvat.data.features import Arrays, Features
from seqvat.data.matchers import PatternMatcher, PhraseMatcher
from seqvat.data.patterns import Pattern
from seqvat.data.sentence import Sentence, has_its_text, written_words
from seqvat.data.spans import OUTSIDE, Span
from seqvat.data.tagset import TagSet
from seqvat.data.text import Offsets, join_words, over_words, split_at_edges
from seqvat.data.word_rule import word_pattern


@dataclass(frozen=True)
class Entries:
    """What is listed under one label. Rules always win; other entries are evidence."""

    label: str
    are_rules: bool = False
    phrases: Sequence[str] = ()
    patterns: Sequence[str] = ()
    ids: Sequence[str] = ()
    """If any phrase has a catalogue id, that of each. It may be empty. A phrase stands once for each of its ids."""
    built_in: Sequence[str] = ()
    """The names of registered patterns."""

    def __len__(self) -> int:
        return len(self.phrases) + len(self.patterns) + len(self.built_in)

    @property
    def phrases_with_ids(self) -> Iterator[tuple[str, str]]:
        return zip(self.phrases, self.ids or repeat(""), strict=False)

    def with_phrases(self, phrases_with_ids: Iterable[tuple[str, str]]) -> "Entries":
        """Return a copy with these phrases. A pair is kept once, and a phrase that has an id is not kept without."""
        pairs = dict.fromkeys(phrases_with_ids)
        with_id = {phrase for phrase, id in pairs if id}
        kept = [(phrase, id) for phrase, id in pairs if id or phrase not in with_id]
        return replace(self, phrases=[phrase for phrase, _ in kept], ids=[id for _, id in kept] if with_id else ())


class ListMatch(NamedTuple):
    start: int
    end: int  # exclusive
    label: str
    case_fits: bool
    """Whether each capital of the entry is a capital in the text."""


class Lexicon:
    """It never changes, so copies of a model share it. Its matchers are built on first use."""

    def __init__(self, lists: Iterable[Entries] = ()) -> None:
        groups: dict[tuple[str, bool], list[Entries]] = {}
        for entries in lists:
            groups.setdefault((entries.label, entries.are_rules), []).append(entries)
        self.lists = [_merged(group) for group in groups.values()]

    def __len__(self) -> int:
        return sum(len(entries) for entries in self.lists)

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __reduce__(self) -> tuple[type, tuple[list[Entries]]]:
        return Lexicon, (self.lists,)

    @cached_property
    def labels(self) -> list[str]:
        return list(dict.fromkeys(entries.label for entries in self.lists))

    @cached_property
    def rules(self) -> "Lexicon":
        return Lexicon(entries for entries in self.lists if entries.are_rules)

    @cached_property
    def built_in(self) -> list[tuple[str, Pattern]]:
        """The registered patterns that it names, each with its label."""
        return [(entries.label, Pattern.by_name(name)()) for entries in self.lists for name in entries.built_in]

    def extended_by(self, other: "Lexicon") -> "Lexicon":
        """Return these lists together with those of `other`.

        A rule that `other` states again has its new label only.
        """
        restated = {text for entries in other.rules.lists for text in chain(entries.phrases, entries.patterns)}
        named_again = {name for entries in other.rules.lists for name in entries.built_in}

        def kept(entries: Entries) -> Entries:
            phrases = [(phrase, id) for phrase, id in entries.phrases_with_ids if phrase not in restated]
            patterns = [text for text in entries.patterns if text not in restated]
            built_in = [name for name in entries.built_in if name not in named_again]
            return replace(entries, patterns=patterns, built_in=built_in).with_phrases(phrases)

        return Lexicon([*other.lists, *(kept(entries) if entries.are_rules else entries for entries in self.lists)])

    def matches(self, sentence: Sentence) -> Iterator[ListMatch]:
        """Yield every match that covers whole words of a sentence, overlapping ones too."""
        if not sentence:
            return
        layouts = _layouts(sentence)
        if self._phrase_labels:
            yield from self._phrases(sentence.words, *layouts[0])
        if self._pattern_labels:
            taken = set[tuple[int, int]]()
            found = (each for layout in layouts for each in self._pattern_matcher.in_words(*layout))
            for start, end, entry, _ in found:
                covered = [(entry, word) for word in range(start, end)]
                if taken.isdisjoint(covered):
                    taken.update(covered)
                    yield ListMatch(start, end, self._pattern_labels[entry], case_fits=True)
        if self.built_in:
            yield from dict.fromkeys(match for layout in layouts for match in self._built_in_over_words(*layout))

    def spans_in_text(self, text: str, words: Offsets) -> list[Span]:
        """Return what the lists would tag as rules, over characters, however the text has been cut into `words`."""
        return self._winners(self.matches_in_text(text, words))

    def matches_in_text(self, text: str, words: Offsets) -> list[ListMatch]:
        """Return every match in a text, over characters.

        A pattern matches anywhere. A phrase starts and ends at the edge of a word, or beside a mark inside one.
        """
        matches = []
        if self._phrase_labels:
            parts = (Span(*part.span(), "") for part in word_pattern(("numbers", "codes")).finditer(text))
            offsets = split_at_edges(words, parts)
            for match in self._phrases([text[start:end] for start, end in offsets], text, offsets):
                matches.append(match._replace(start=offsets[match.start][0], end=offsets[match.end - 1][1]))
        if self._pattern_labels:
            found = self._pattern_matcher.in_text(text)
            matches += (
                ListMatch(start, end, self._pattern_labels[entry], case_fits=True) for start, end, entry, _ in found
            )
        for label, pattern in self.built_in:
            matches += (ListMatch(start, end, label, case_fits=True) for start, end in pattern.matches(text))
        return matches

    def spans(self, sentence: Sentence, types: Collection[str] | None = None) -> list[Span]:
        """Return what the lists alone would tag, of these `types` or of all. A phrase with two labels gives no span."""
        fitting = {each for each in self.matches(sentence) if each.case_fits and (types is None or each.label in types)}
        chosen = longest(fitting)
        disputed = {(each.start, each.end) for each in fitting.difference(chosen)}
        return [Span(start, end, label) for start, end, label, _ in chosen if (start, end) not in disputed]

    def ruled(self, sentence: Sentence) -> Sequence[Span]:
        """Return what the lists would tag as rules, over words."""
        if sentence.source.ruled is not None:
            return sentence.source.ruled
        return self._winners(self.matches(replace(sentence, words=written_words(sentence))))

    def rules_beyond(self, tagset: TagSet) -> list[str]:
        """Return the labels of rules that a network with these tags cannot give. To it, their matches are O."""
        known = {*tagset.labels, OUTSIDE} if tagset.has_spans else set(tagset.labels)
        return [label for label in self.rules.labels if label not in known]

    def rule_scores(self, sentences: Sequence[Sentence], tagset: TagSet) -> NDArray[np.float64]:
        """(W, L) For all the words in turn, -inf for each tag that would break a rule, and 0 for the rest."""
        return np.concatenate([self.rules._forced(sentence, tagset) for sentence in sentences])

    def to_json(self) -> list[dict[str, Any]]:
        return [dict(vars(entries)) for entries in self.lists]

    @classmethod
    def from_json(cls, stored: Iterable[Mapping[str, Any]]) -> "Lexicon":
        return cls(Entries(**entries) for entries in stored)

    def _phrases(self, words: Sequence[str], text: str, offsets: Offsets) -> Iterator[ListMatch]:
        found = self._phrase_matcher(words, lambda first, end: text[offsets[first][0] : offsets[end - 1][1]])
        return (ListMatch(start, end, self._phrase_labels[entry], case_fits) for start, end, entry, case_fits in found)

    def _built_in_over_words(self, text: str, offsets: Offsets) -> Iterator[ListMatch]:
        spans = [Span(start, end, label) for label, pattern in self.built_in for start, end in pattern.matches(text)]
        if not spans:
            return
        for start, end, label in over_words(spans, offsets):
            if start < end:
                yield ListMatch(start, end, label, case_fits=True)

    def _winners(self, matches: Iterable[ListMatch]) -> list[Span]:
        """Return the spans that rules give, without overlap.

        Text that rules give two labels takes the label that is listed first.
        """
        fitting = sorted((each for each in matches if each.case_fits), key=lambda each: self.labels.index(each.label))
        return [Span(start, end, label) for start, end, label, _ in longest(fitting)]

    def _forced(self, sentence: Sentence, tagset: TagSet) -> NDArray[np.float64]:
        scores = np.zeros((len(sentence), len(tagset)))
        for start, end, label in self.ruled(sentence):
            label = label if label in tagset.labels else OUTSIDE
            is_span = tagset.has_spans and label != OUTSIDE
            tags = [f"B-{label}", *[f"I-{label}"] * (end - start - 1)] if is_span else [label] * (end - start)
            scores[start:end] = -np.inf
            scores[range(start, end), tagset.encode(tags)] = 0
            if is_span:
                scores[end : end + 1, tagset.continuation(label)] = -np.inf
        return scores

    @cached_property
    def _phrase_labels(self) -> list[str]:
        return [entries.label for entries in self.lists for _ in entries.phrases]

    @cached_property
    def _pattern_labels(self) -> list[str]:
        return [entries.label for entries in self.lists for _ in entries.patterns]

    @cached_property
    def _phrase_matcher(self) -> PhraseMatcher:
        return PhraseMatcher([phrase for entries in self.lists for phrase in entries.phrases])

    @cached_property
    def _pattern_matcher(self) -> PatternMatcher:
        return PatternMatcher([pattern for entries in self.lists for pattern in entries.patterns])


def longest(matches: Iterable[ListMatch]) -> list[ListMatch]:
    """Choose matches that do not overlap, from left to right. The longer wins, and then the earlier."""
    chosen, taken = [], set[int]()
    for match in sorted(matches, key=lambda match: (match.start - match.end, match.start)):
        if taken.isdisjoint(range(match.start, match.end)):
            taken.update(range(match.start, match.end))
            chosen.append(match)
    return sorted(chosen)


def _layouts(sentence: Sentence) -> list[tuple[str, Offsets]]:
    """Return the texts in which to search a sentence, each with the places of its words there.

    A sentence that came as words has no true text. It is searched with spaces between all its words, and again with
    none at punctuation.
    """
    words, source = sentence.words, sentence.source
    layouts: list[tuple[str, Sequence[tuple[int, int]]]]
    if source.text and has_its_text(sentence):
        shift = source.offsets[0][0]
        shifted = [(start - shift, end - shift) for start, end in source.offsets]
        layouts = [(source.text[shift : source.offsets[-1][1]], shifted)]
        if not source.came_split:
            return layouts
    else:
        layouts = [join_words(words)]
    text, offsets = layouts[0]
    tight, places = "", []
    for (_, before), (start, end) in pairwise([(0, 0), *offsets]):
        if before < start and tight[-1:].isalnum() and text[start : start + 1].isalnum():
            tight += " "
        places.append((len(tight), len(tight) + end - start))
        tight += text[start:end]
    return layouts if tight == text else [*layouts, (tight, places)]


def _merged(group: Sequence[Entries]) -> Entries:
    if len(group) == 1:
        return group[0]
    phrases = chain.from_iterable(entries.phrases_with_ids for entries in group)
    patterns = dict.fromkeys(chain.from_iterable(entries.patterns for entries in group))
    built_in = dict.fromkeys(chain.from_iterable(entries.built_in for entries in group))
    return replace(group[0], patterns=list(patterns), built_in=list(built_in)).with_phrases(phrases)


@Features.register("MatchFeatures")
@dataclass(frozen=True)
class MatchFeatures(Features):
    """`matches` (W, WIDTH * len(labels)): whether a word is inside, first in and last in a match of each label.

    A label has these three twice: for matches whose case fits, and for the others, such as "may" for "May".
    """

    lexicon: Lexicon
    labels: Sequence[str]

    WIDTH = 6
    LABELS_KEY = "lexicon labels"
    """Where a vocabulary remembers `labels`, which stay as they are when its lists are extended."""

    def __call__(self, sentences: Sequence[Sentence]) -> Arrays:
        marks = np.zeros((sum(map(len, sentences)), len(self.labels), 2, 3), np.float32)
        first_word = 0
        for sentence in sentences:
            by_label: dict[str, list[ListMatch]] = {}
            matches = () if sentence.source.tagged_by_lexicon else self.lexicon.matches(sentence)
            for match in sorted(matches, key=lambda match: not match.case_fits):
                by_label.setdefault(match.label, []).append(match)
            for label in filter(self.labels.__contains__, by_label):
                for start, end, _, case_fits in longest(by_label[label]):
                    rows = marks[first_word + start : first_word + end, self.labels.index(label), int(case_fits)]
                    rows[:, 0] = rows[0, 1] = rows[-1, 2] = 1
            first_word += len(sentence)
        return {"matches": marks.reshape(len(marks), self.WIDTH * len(self.labels))}

    def to_json(self) -> dict[str, Any]:
        return {"lexicon": self.lexicon.to_json(), "labels": self.labels}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "MatchFeatures":
        return cls(Lexicon.from_json(stored["lexicon"]), stored["labels"])
