"""Files that label different span types. A *type set* is the types that one file labels."""

import statistics
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from seqvat.data.features import fold
from seqvat.data.sentence import Sentence, tags_of
from seqvat.data.spans import OUTSIDE, Span, from_layers, to_layers

Records = Sequence[Sentence]

_BY_CHANCE = 0.001
_MOSTLY = 0.5


def spans_in(record: Sentence) -> list[Span]:
    return from_layers([tags_of(record), *record.inner_tags])


def types_marked_in(records: Iterable[Sentence]) -> set[str]:
    return {span.label for record in records for span in spans_in(record)}


def plainly_lacks_types(records: Records, others: Records) -> bool:
    """Return whether the other records have types that these lack, and chance cannot explain that.

    It cannot if the two share no type, or if the records with those types are too many to have all fallen among the
    others. Records with no span at all are taken for examples of what is not one.
    """
    marked, elsewhere = types_marked_in(records), types_marked_in(others)
    lacking = elsewhere - marked
    if not (marked and lacking):
        return False
    if marked.isdisjoint(elsewhere):
        return True
    count = sum(not lacking.isdisjoint(types_marked_in([record])) for record in others)
    return (len(others) / (len(records) + len(others))) ** count < _BY_CHANCE


def types_overlap(some: Records, others: Records) -> bool:
    """Return whether the types that only one of two files has mostly lie on words that the other's types do.

    Names lie in noun phrases, for example. The files have different texts, so this goes by the words that they share.
    """
    mine, theirs = types_marked_in(some), types_marked_in(others)
    here, there = _marked_words(some, mine - theirs), _marked_words(others, theirs - mine)
    return _lie_mostly_inside(here.marked, there) or _lie_mostly_inside(there.marked, here)


class _WordCounts(NamedTuple):
    marked: Counter[str]
    everywhere: Counter[str]


def _lie_mostly_inside(words: Iterable[str], other: _WordCounts) -> bool:
    """Return whether another file marks these words more often than not, on average over those that it has."""
    shares = [other.marked[word] / other.everywhere[word] for word in words if word in other.everywhere]
    shares.append(other.marked.total() / max(other.everywhere.total(), 1))  # in case it has none of them
    return statistics.fmean(shares) > _MOSTLY


def _marked_words(records: Records, types: Collection[str]) -> _WordCounts:
    """Count each word within the spans of these types, and in all."""
    marked, everywhere = Counter[str](), Counter[str]()
    for record in records:
        words = list(map(fold, record.words))
        everywhere.update(words)
        marked.update(word for start, end, label in spans_in(record) if label in types for word in words[start:end])
    return _WordCounts(marked, everywhere)


def labelling_only(records: Records, types: Collection[str]) -> list[Sentence]:
    """Return the records with these `types`, unless one has its own."""
    listed = tuple(sorted(types))
    return [replace(record, types=listed) if record.types is None else record for record in records]


def as_a_scored_file(
    records: Records, type_sets: Sequence[Sequence[str]], separate: Collection[str], *, has_spans: bool
) -> list[Sentence]:
    """Return dev or test records for a model with these type sets, and with heads for the `separate` types.

    They count as labelled for the types of the training files that they resemble, and for no others.
    """
    if separate and not has_spans:
        records = list(map(as_one_word_spans, records))
    marked = types_marked_in(records) if type_sets else set()
    if marked:
        covering = [set(each) for each in type_sets if marked.issubset(each)]
        joined = marked.union(*(each for each in type_sets if marked.intersection(each)))
        records = labelling_only(records, min(covering, key=len) if covering else joined)
    return with_types_apart(records, separate)


def as_one_word_spans(record: Sentence) -> Sentence:
    """Return a record of plain tags with a span for each word that is not O, to stand beside records of spans."""
    if not record.tags:
        return record
    return replace(record, tags=[tag if tag in (None, OUTSIDE) else f"B-{tag}" for tag in record.tags])


def with_types_apart(records: Records, separate: Collection[str]) -> list[Sentence]:
    """Return the records with the spans of the `separate` types, which have heads of their own, out of their `tags`."""
    if not separate:
        return list(records)
    return [_with_types_apart(record, separate) for record in records]


def _with_types_apart(record: Sentence, separate: Collection[str]) -> Sentence:
    spans = spans_in(record)
    apart = [span for span in spans if span.label in separate]
    if not apart:
        return record
    others = to_layers((span for span in spans if span.label not in separate), len(record))
    outer, *inner = others or [[OUTSIDE] * len(record)]
    tags = [None if given is None else tag for given, tag in zip(tags_of(record), outer, strict=True)]
    return replace(record, tags=tags, inner_tags=[*inner, *to_layers(apart, len(record))])
