"""What is marked already when a person gets a text."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from seqvat.data.lexicon import Lexicon
from seqvat.data.prediction import Prediction
from seqvat.data.sentence import INTENT
from seqvat.data.spans import Span, to_spans
from seqvat.data.text import Offsets, find_words, over_characters
from seqvat.inference.predictor import BasePredictor
from seqvat.labelling.examples import Example, Marks, as_phrase
from seqvat.teaching.annotating import CUTTER
from seqvat.teaching.schema import Schema

_ALTERNATIVES = 20

# A wrong suggestion costs more than none, and a model of few labels is surer than it should be.
_LEAST_PROBABILITY_BY_LABELS = {10: 0.9, 100: 0.4}


def least_probability(labels: int) -> float:
    """Return how sure a model of so many labelled texts must be of what it suggests."""
    return float(np.interp(labels, list(_LEAST_PROBABILITY_BY_LABELS), list(_LEAST_PROBABILITY_BY_LABELS.values())))


def suggest(
    text: str, schema: Schema, *, examples: Sequence[Example], lists: Lexicon, model: Marks, teacher: Marks
) -> Marks:
    """Join what each source says of a text. Where spans overlap, the earlier of these wins:

    1. a rule;
    2. a phrase that was labelled before or a span of the model, whichever is longer, and in a tie the phrase;
    3. a span of the teacher;
    4. an entry of a list.
    """
    words = CUTTER.tokenizer.offsets(text)
    learned = [*labelled_before(text, words, examples), *model.spans]
    learned.sort(key=lambda span: span.start - span.end)
    spans = [*lists.rules.spans_in_text(text, words), *learned, *teacher.spans, *lists.spans_in_text(text, words)]
    chosen = _without_overlaps(span for span in spans if span.label in schema.types)
    return Marks(chosen, model.intent or teacher.intent).within(schema.types, schema.intents)


def labelled_before(text: str, words: Offsets, examples: Sequence[Example]) -> Iterator[Span]:
    """Yield the phrases of a text that had one type in most of the examples in which they stand."""
    written = [text[start:end] for start, end in words]
    whole = as_phrase(written)
    votes = Counter(pair for example in examples for pair in example.labelled_phrases.items() if pair[0] in whole)
    for (phrase, label), agreeing in votes.items():
        seen = sum(label in example.types and phrase in example.phrase for example in examples)
        if 2 * agreeing <= seen:
            continue
        length = len(phrase.split())
        for first in range(len(words) - length + 1):
            if as_phrase(written[first : first + length]) == phrase:
                yield Span(words[first][0], words[first + length - 1][1], label)


def marks_of(prediction: Prediction) -> Marks:
    spans = tuple(Span(span["start"], span["end"], span["label"]) for span in prediction["spans"])
    intent = prediction.get("labels", {}).get(INTENT)
    return Marks(spans, intent["label"] if intent else None)


def best_answers(model: BasePredictor, text: str, schema: Schema) -> list[Marks]:
    """Return the model's most probable answers, the best first. With no types to mark, they are its intents."""
    prediction = model.predict(text, top_k=_ALTERNATIVES)
    if schema.types:
        words = find_words(prediction["words"], text) or []
        intent = marks_of(prediction).intent
        spans = (over_characters(to_spans(each["tags"]), words) for each in prediction["alternatives"])
        answers = [Marks(tuple(each), intent) for each in spans]
    else:
        label = prediction.get("labels", {}).get(INTENT)
        answers = [Marks((), each["label"]) for each in label["ranking"]] if label else []
    return list(dict.fromkeys(answer.within(schema.types, schema.intents) for answer in answers))


def _without_overlaps(spans: Iterable[Span]) -> tuple[Span, ...]:
    """Keep each span that overlaps no earlier one, and return them from left to right."""
    kept: list[Span] = []
    for span in spans:
        if all(span.end <= other.start or other.end <= span.start for other in kept):
            kept.append(span)
    return tuple(sorted(kept))
