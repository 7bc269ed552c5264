"""A teacher and its student on the same sentences, by one measure."""

import logging
import random
from collections.abc import Collection, Sequence
from typing import Any

from seqvat.data.sentence import INTENT, Sentence, placed_words, tags_of
from seqvat.data.spans import Span, from_layers
from seqvat.data.text import over_characters
from seqvat.evaluation.intervals import accuracy_interval, f1_interval
from seqvat.evaluation.metrics import span_scores
from seqvat.inference.predictor import BasePredictor
from seqvat.teaching.annotating import CUTTER
from seqvat.teaching.annotator import Annotation
from seqvat.teaching.models import annotation_of
from seqvat.teaching.teacher import Teacher

logger = logging.getLogger(__name__)

_MAX_SCORED = 500  # sentences, since the teacher is paid for each


def sample_to_score(gold: Sequence[Sentence]) -> dict[str, Sentence]:
    sentences = list(CUTTER.segmenter.cut(filter(None, gold)))
    return {_text_of(each): each for each in random.Random(0).sample(sentences, min(len(sentences), _MAX_SCORED))}


def side_by_side(teacher: Teacher, student: BasePredictor, gold: Sequence[Sentence]) -> dict[str, Any]:
    """Their scores for the schema's types on a sample of the gold sentences: on those that the teacher answered.

    If it answered none, the student is scored alone.
    """
    by_text = sample_to_score(gold)
    answers = teacher.ask(by_text)
    if missing := len(by_text) - len(answers):
        reason = f": {teacher.stopped_by}" if teacher.stopped_by else ""
        logger.warning("The teacher gave no answer for %d of %d gold sentences%s.", missing, len(by_text), reason)
    texts = [text for text in by_text if text in answers or not answers]
    scored, types = [by_text[text] for text in texts], teacher.schema.types
    report = {"sentences": len(texts)} | ({"unanswered": missing} if missing else {})
    theirs = {"teacher": _scores(scored, [answers[text] for text in texts], types)} if answers else {}
    return report | theirs | {"student": _scores(scored, list(map(annotation_of, student.predict_batch(texts))), types)}


def agreement(student: BasePredictor, answered: Sequence[Sentence]) -> dict[str, Any]:
    """How alike the two are on sentences that the student never saw. Both may be wrong."""
    scores = _scores(answered, list(map(annotation_of, student.predict_batch(list(map(_text_of, answered))))))
    names = {"f1": "spans", f"{INTENT}-accuracy": "intents"}
    names |= {f"{key}-interval": f"{name}-interval" for key, name in names.items()}
    return {"sentences": len(answered)} | {name: scores[key] for key, name in names.items() if key in scores}


def _scores(gold: Sequence[Sentence], answers: Sequence[Annotation], types: Collection[str] = ()) -> dict[str, Any]:
    def counted(spans: set[Span]) -> set[Span]:
        return {span for span in spans if span.label in types or not types}

    pairs = [(counted(wanted), counted(found)) for wanted, found in map(_wanted_and_found, gold, answers)]
    overall = span_scores(pairs) if any(wanted or found for wanted, found in pairs) else {}
    keys = {"precision": "precision-overall", "recall": "recall-overall", "f1": "f1-measure-overall"}
    scores: dict[str, Any] = {name: overall[key] for name, key in keys.items() if overall}
    if overall:
        scores["f1-interval"] = f1_interval(pairs)
    hits = [each.labels[INTENT] == own.intent for each, own in zip(gold, answers, strict=True) if INTENT in each.labels]
    if hits and any(answer.intent for answer in answers):
        scores[f"{INTENT}-accuracy"] = sum(hits) / len(hits)
        scores[f"{INTENT}-accuracy-interval"] = accuracy_interval(hits)
    return scores


def _wanted_and_found(gold: Sentence, answer: Annotation) -> tuple[set[Span], set[Span]]:
    """Over the characters of the sentence, without what touches a word whose gold tag is unknown."""
    _, offsets = placed_words(gold)
    offsets = [(start - offsets[0][0], end - offsets[0][0]) for start, end in offsets]
    unknown = [place for place, tag in zip(offsets, tags_of(gold), strict=True) if tag is None]
    found = {
        Span(*span) for span in answer.spans if not any(span[0] < end and start < span[1] for start, end in unknown)
    }
    return set(over_characters(from_layers([tags_of(gold), *gold.inner_tags]), offsets)), found


def _text_of(sentence: Sentence) -> str:
    text, offsets = placed_words(sentence)
    return text[offsets[0][0] : offsets[-1][1]]
