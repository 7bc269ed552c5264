"""What a model keeps of how it reads text that did not train it. None of that text is in it."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import replace

from seqvat.data.seen_texts import text_key
from seqvat.data.sentence import Sentence, placed_words, tags_of
from seqvat.data.spans import from_layers
from seqvat.data.text import over_characters, over_words
from seqvat.data.word_rule import LINE_BREAK
from seqvat.inference.batches import Array
from seqvat.inference.description import Description
from seqvat.inference.predictor import BasePredictor, ReadText
from seqvat.inference.profile import Profile
from seqvat.redaction.threshold import word_scores

_MAX_KEPT = 2_000  # spans
_TYPES_A_WORD = 3  # beside its own. The others count as 0, which can only lower a threshold


def measured_on(predictor: BasePredictor, dev: Sequence[Sentence]) -> Description:
    """Return the model's description with the figures of this dev text, and with the scores of its gold spans."""
    if not dev or predictor.columns:
        return replace(predictor.description, held_out=[], profile={})
    texts = predictor.read_texts([placed_words(record)[0] for record in dev])
    profile = Profile()
    for query, readings in texts:
        predictor.drift.count(profile, query.sentences, sum(len(reading.spans) for reading in readings))
    spans = []
    if predictor.tagset.has_spans:
        for number, (record, text) in enumerate(zip(dev, texts, strict=True)):
            spans += [(label, scores, number) for label, scores in _scored_spans(predictor, record, text)]
    kept = random.Random(0).sample(spans, min(len(spans), _MAX_KEPT))
    return replace(predictor.description, held_out=kept, profile=profile.figures())


def _scored_spans(
    predictor: BasePredictor, record: Sentence, text: ReadText
) -> Iterator[tuple[str, list[dict[str, float]]]]:
    """Yield the type of each gold span of a record, and the scores of its words.

    The words of a sentence that trained the model are left out, since their scores would promise too much.
    """
    labels = predictor.span_labels
    offsets: list[tuple[int, int]] = []
    scores_by_word = {}
    for sentence, reading in zip(text.query.sentences, text.readings, strict=True):
        if text_key(sentence) not in predictor.description.split.train:
            for place, row in enumerate(word_scores(sentence.words, reading, predictor.tagset, labels)):
                if sentence.words[place] != LINE_BREAK:
                    scores_by_word[len(offsets) + place] = row
        offsets += sentence.source.offsets
    gold = over_characters(from_layers([tags_of(record), *record.inner_tags]), placed_words(record)[1])
    for start, end, label in over_words(gold, offsets):
        rows = [scores_by_word[word] for word in range(start, end) if word in scores_by_word]
        if rows and label in labels:
            yield label, [_highest_scores(row, labels, label) for row in rows]


def _highest_scores(scores: Array, labels: Sequence[str], gold_label: str) -> dict[str, float]:
    """Return a word's score for its gold type and for its likeliest ones.

    They are rounded down a little, so that an engine's own rounding never leaves a word under its threshold.
    """
    places = {labels.index(gold_label), *(-scores).argsort()[:_TYPES_A_WORD].tolist()}
    return {labels[place]: float(f"{0.99 * scores[place]:.3g}") for place in sorted(places)}
