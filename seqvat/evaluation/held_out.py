"""What a model keeps of how it reads text that did not train it. None of that text is in it."""

import random
from collections.abc import Sequence
from typing import Any

from seqvat.data.seen_texts import text_key
from seqvat.data.sentence import Sentence, placed_words, tags_of
from seqvat.data.spans import from_layers
from seqvat.data.text import over_characters, over_words
from seqvat.data.vocabulary import HELD_OUT, PROFILE
from seqvat.data.word_rule import LINE_BREAK
from seqvat.inference.predictor import BasePredictor, ReadText
from seqvat.inference.profile import Profile
from seqvat.redaction.threshold import word_scores

_MAX_KEPT = 2_000  # spans
_TYPES_A_WORD = 3  # beside its own. The others count as 0, which can only lower a threshold


def remembered(predictor: BasePredictor, dev: Sequence[Sentence]) -> dict[str, Any]:
    if not dev or predictor.columns:
        return {HELD_OUT: [], PROFILE: {}}
    read, profile = predictor.read_texts([placed_words(record)[0] for record in dev]), Profile()
    for query, readings in read:
        predictor.watch.count(profile, query.sentences, sum(len(reading.spans) for reading in readings))
    spans = _spans(predictor, dev, read) if predictor.tagset.has_spans else []
    return {HELD_OUT: random.Random(0).sample(spans, min(len(spans), _MAX_KEPT)), PROFILE: profile.figures()}


def _spans(predictor: BasePredictor, records: Sequence[Sentence], read: Sequence[ReadText]) -> list[Any]:
    """Those of a sentence that trained the model are left out: they would promise too much."""
    labels, trained, found = predictor.span_labels, predictor.description.split.train, []
    for number, (record, (query, readings)) in enumerate(zip(records, read, strict=True)):
        words, offsets = [], list[tuple[int, int]]()
        for sentence, reading in zip(query.sentences, readings, strict=True):
            rows = word_scores(sentence.words, reading, predictor.tagset, labels)
            is_new = text_key(sentence) not in trained
            words += [
                row if is_new and word != LINE_BREAK else None for word, row in zip(sentence.words, rows, strict=True)
            ]
            offsets += sentence.source.offsets
        gold = over_characters(from_layers([tags_of(record), *record.inner_tags]), placed_words(record)[1])
        for start, end, label in over_words(gold, offsets):
            if label in labels and (rows_of_span := [row for row in words[start:end] if row is not None]):
                found.append((label, [_likeliest(row, labels, label) for row in rows_of_span], number))
    return found


def _likeliest(probabilities: Any, labels: Sequence[str], own: str) -> dict[str, float]:
    """Rounded down a little, so that an engine's own rounding never leaves a word under its threshold."""
    places = {labels.index(own), *(-probabilities).argsort()[:_TYPES_A_WORD].tolist()}
    return {labels[place]: float(f"{0.99 * probabilities[place]:.3g}") for place in sorted(places)}
