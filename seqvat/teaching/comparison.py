"""A teacher and its student on the same sentences, by one measure."""

import logging
import random
from collections.abc import Collection, Sequence
from typing import Any

from seqvat.data.sentence import INTENT, Sentence, labels_type, placed_words, tags_of
from seqvat.data.spans import Span, from_layers
from seqvat.data.text import over_characters
from seqvat.evaluation.intervals import accuracy_interval, f1_interval
from seqvat.evaluation.metrics import span_scores
from seqvat.inference.predictor import BasePredictor
from seqvat.teaching.annotating import CUTTER
from seqvat.teaching.annotator import Annotation
from seqvat.teaching.models import annotation_of
from seqvat.teaching.teacher import CachingTeacher

logger = logging.getLogger(__name__)

_MAX_SCORED = 500  # sentences, since the teacher is paid for each


def sample_to_score(gold: Sequence[Sentence]) -> dict[str, Sentence]:
    sentences = list(CUTTER.segmenter.cut(filter(None, gold)))
    return {_text_of(each): each for each in random.Random(0).sample(sentences, min(len(sentences), _MAX_SCORED))}


def side_by_side(teacher: CachingTeacher, student: BasePredictor, gold: Sequence[Sentence]) -> dict[str, Any]:
    """Score both for the schema's types, on those of a sample of the gold sentences that the teacher answered.

    If it answered none, the student is scored alone.
    """
    by_text = sample_to_score(gold)
    answers = teacher.ask(by_text)
    missing = len(by_text) - len(answers)
    if missing:
        reason = f": {teacher.stopped_by}" if teacher.stopped_by else ""
        logger.warning("The teacher gave no answer for %d of %d gold sentences%s.", missing, len(by_text), reason)
    texts = [text for text in by_text if text in answers or not answers]
    scored, types = [by_text[text] for text in texts], teacher.schema.types
    report: dict[str, Any] = {"sentences": len(texts)}
    if missing:
        report["unanswered"] = missing
    if answers:
        report["teacher"] = _scores(scored, [answers[text] for text in texts], types)
    report["student"] = _scores(scored, _answers_of(student, texts), types)
    return report


def agreement(student: BasePredictor, answered: Sequence[Sentence]) -> dict[str, Any]:
    """Measure how alike the two are on sentences that the student never saw. Both may be wrong."""
    scores = _scores(answered, _answers_of(student, list(map(_text_of, answered))))
    names = {"f1": "spans", f"{INTENT}-accuracy": "intents"}
    names |= {f"{key}-interval": f"{name}-interval" for key, name in names.items()}
    return {"sentences": len(answered)} | {name: scores[key] for key, name in names.items() if key in scores}


def _answers_of(student: BasePredictor, texts: Sequence[str]) -> list[Annotation]:
    return list(map(annotation_of, student.predict_batch(texts)))


def _scores(gold: Sequence[Sentence], answers: Sequence[Annotation], types: Collection[str] = ()) -> dict[str, Any]:
    def counted(spans: set[Span]) -> set[Span]:
        return {span for span in spans if span.label in types or not types}

    pairs = [(counted(wanted), counted(found)) for wanted, found in map(_wanted_and_found, gold, answers)]
    scores: dict[str, Any] = {}
    if any(wanted or found for wanted, found in pairs):
        overall = span_scores(pairs)
        keys = {"precision": "precision-overall", "recall": "recall-overall", "f1": "f1-measure-overall"}
        scores = {name: overall[key] for name, key in keys.items()}
        scores["f1-interval"] = f1_interval(pairs)
    hits = [
        sentence.labels[INTENT] == answer.intent
        for sentence, answer in zip(gold, answers, strict=True)
        if INTENT in sentence.labels
    ]
    if hits and any(answer.intent for answer in answers):
        scores[f"{INTENT}-accuracy"] = sum(hits) / len(hits)
        scores[f"{INTENT}-accuracy-interval"] = accuracy_interval(hits)
    return scores


def _wanted_and_found(gold: Sentence, answer: Annotation) -> tuple[set[Span], set[Span]]:
    """Return the gold and the answered spans over characters, without those that the gold labels cannot judge."""
    _, offsets = placed_words(gold)
    offsets = [(start - offsets[0][0], end - offsets[0][0]) for start, end in offsets]
    unknown = [place for place, tag in zip(offsets, tags_of(gold), strict=True) if tag is None]
    found = {
        Span(*span) for span in answer.spans if not any(span[0] < end and start < span[1] for start, end in unknown)
    }
    wanted = over_characters(from_layers([tags_of(gold), *gold.inner_tags]), offsets)
    return (
        {span for span in wanted if labels_type(gold, span.label)},
        {span for span in found if labels_type(gold, span.label)},
    )


def _text_of(sentence: Sentence) -> str:
    text, offsets = placed_words(sentence)
    return text[offsets[0][0] : offsets[-1][1]]
