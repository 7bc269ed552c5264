"""Going on from a model with data that lacks some of its types, and so would teach it that they are O."""

import logging
import random
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from itertools import accumulate

from seqvat.data.sentence import Sentence, tags_of, types_in
from seqvat.data.spans import OUTSIDE, Relation, Span, from_spans
from seqvat.data.text import over_characters
from seqvat.evaluation.gold import read_gold_records
from seqvat.inference.predictor import BasePredictor
from seqvat.inference.readings import Reading
from seqvat.models.archive import Archive

logger = logging.getLogger(__name__)

PACE_ON_MADE_UP_TEXT = 1 / 8
"""At the full learning rate, a model refits itself to that text, and loses some points on real text."""

_ENOUGH_SPANS = 100  # of each type in the new text, which then needs no made-up sentences
_MADE_UP = 3_000


def lacking_types(train: Sequence[Sentence], initial: Archive) -> list[str]:
    """Return the initial model's types that the new data lacks. Data with no spans at all lacks none."""
    given = types_in(train)
    return [label for label in dict.fromkeys(initial.vocabulary.tags.labels) if given and label not in given]


def rehearsed(train: list[Sentence], initial: Archive, lacking: Sequence[str], seed: int) -> list[Sentence]:
    """Return the sentences with the spans of the `lacking` types that the initial model finds."""
    logger.warning(
        "The new data has no %s, so the model would forget them. The initial model labels them in the new text. "
        "If they were left out on purpose, train afresh.",
        " and no ".join(lacking),
    )
    readings = initial.read([sentence.without_targets() for sentence in train])
    found = ([span for span in reading.spans if span.label in lacking] for reading in readings)
    train = [_labelling_too(lacking, sentence) for sentence in map(with_more_spans, train, found)]
    counts = [sum(tags_of(each).count(f"B-{label}") for each in train) for label in lacking]
    if min(counts) < _ENOUGH_SPANS and not train[0].columns:
        made_up = _made_up(train, initial, lacking, random.Random(seed))
        return train * max(1, _MADE_UP // (3 * len(train))) + made_up  # the new data stays a quarter
    return train


def _labelling_too(types: Sequence[str], sentence: Sentence) -> Sentence:
    if sentence.types is None:
        return sentence
    return replace(sentence, types=tuple(sorted({*sentence.types, *types})))


def with_lacking_relations(train: list[Sentence], initial: Archive) -> list[Sentence]:
    """Add the initial model's predictions of the relations that the new data never has, unless it has none at all."""
    given = {relation.label for sentence in train for relation in sentence.source.relations or ()}
    known = BasePredictor(initial.description, initial.read).relation_labels
    lacking = [label for label in known if given and label not in given]
    if not lacking:
        return train
    logger.warning(
        "The new data has no relation %s. The initial model labels them in the new text, and forgets any that it does "
        "not find there. To be safe, train on the earlier data too.",
        " and no ".join(lacking),
    )

    def supplied(sentence: Sentence, reading: Reading) -> Sentence:
        source = sentence.source
        if source.relations is None:
            return sentence
        found = []
        for relation in (each for each in reading.relations if each.label in lacking):
            head, tail = over_characters(relation[:2], source.offsets)
            found.append(Relation(head, tail, relation.label))
        return replace(sentence, source=replace(source, relations=[*source.relations, *found]))

    return list(map(supplied, train, initial.read([sentence.without_targets() for sentence in train])))


def with_unknown_tags_for(dev: list[Sentence], initial: Archive, types: Collection[str]) -> list[Sentence]:
    """Return dev with unknown tags where the initial model finds `types` that dev lacks, so those are no errors."""
    lacking = set(types) - types_in(dev)
    if not lacking:
        return dev
    records, readings = read_gold_records(BasePredictor(initial.description, initial.read), dev)
    found = ([span for span in reading.spans if span.label in lacking] for reading in readings)
    return [with_more_spans(record, spans, unknown=True) for record, spans in zip(records, found, strict=True)]


def with_more_spans(sentence: Sentence, spans: Iterable[Span], *, unknown: bool = False) -> Sentence:
    """Add to a sentence those of the spans that lie on words tagged O. With `unknown`, their tags become unknown.

    A sentence that lists a type among its `types` has no further span of it.
    """
    tags = list(tags_of(sentence))
    for start, end, label in spans:
        if set(tags[start:end]) == {OUTSIDE} and label not in (sentence.types or ()):
            tags[start:end] = (
                [None] * (end - start) if unknown else from_spans([Span(0, end - start, label)], end - start)
            )
    return sentence if sentence.tags is None else replace(sentence, tags=tags)


def _made_up(
    train: Sequence[Sentence], initial: Archive, types: Sequence[str], chance: random.Random
) -> list[Sentence]:
    """Make up sentences in which the initial model finds the types that it might forget.

    A model keeps no sentence, so its own words are put into the new ones. It labels the result itself.
    """
    marked = {
        word
        for each in train
        for word, tag in zip(each.words, tags_of(each), strict=True)
        if tag and tag[2:] not in ("", *types)
    }
    words = [word for word in initial.vocabulary.words if word not in marked]
    weights = list(accumulate(rank**-0.5 for rank in range(1, len(words) + 1)))  # commonest first
    sentences = []
    for frame in chance.choices(train, k=_MADE_UP):
        share, drawn = chance.random(), []
        for word in frame.words:
            is_kept = word not in marked and chance.random() < share
            drawn += [word] if is_kept else chance.choices(words, cum_weights=weights, k=chance.randint(1, 2))
        sentences.append(Sentence(drawn))
    readings = initial.read(sentences)
    return [replace(sentence, tags=reading.tags) for sentence, reading in zip(sentences, readings, strict=True)]
