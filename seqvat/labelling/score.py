"""The score of each model on the random texts, and advice on when to stop.

Texts that a model chose are harder than the rest, and a person tends to accept what is suggested. So only the random
texts count, which come without suggestions and never train.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from seqvat.evaluation.statistics import IntervalEstimate, estimate_f1
from seqvat.labelling.examples import Example, Marks

FEWEST_TO_SCORE = 10

_FEWEST_TO_FORECAST = 30
_FEWEST_LABELS_TO_FORECAST = 100
_SMALL_GAIN = 0.02


@dataclass(frozen=True)
class Round:
    """What is kept of one model.

    The order of the random texts is known in advance, so it has tagged those still to come. That lets every model be
    scored on the same texts, long after it has been replaced.
    """

    trained_on: int
    is_full: bool
    revision: int
    """That of the answers that it learned from."""
    queue: Sequence[str]
    predictions: Mapping[str, Marks]


@dataclass(frozen=True)
class Score:
    """The latest model's F1, which is its accuracy if there are only intents."""

    texts: int
    f1: IntervalEstimate | None = None
    intent_accuracy: IntervalEstimate | None = None
    curve: Mapping[int, IntervalEstimate] = field(default_factory=dict)
    """The F1 of each model, by the number of texts that it learned from."""
    gain: IntervalEstimate | None = None
    """What twice as many labels would probably add."""

    @property
    def is_enough(self) -> bool:
        """Whether more labels promise little."""
        return self.gain is not None and self.gain.value < _SMALL_GAIN

    @property
    def advice(self) -> str:
        if self.f1 is None:
            return (
                f"The score needs a model, and {FEWEST_TO_SCORE} random texts, with something marked in at least one."
            )
        if self.gain is None:
            return "Go on. It is too early to say what more answers would bring."
        gain, low, high = (round(100 * each) for each in (self.gain.value, self.gain.low, self.gain.high))
        forecast = f"Twice as many answers would probably add {gain} to the score ({low} to {high})."
        return f"You could stop here. {forecast}" if self.is_enough else f"Go on. {forecast}"


def score(rounds: Sequence[Round], random: Sequence[Example], *, has_types: bool) -> Score:
    """Score the models on the answers to the random texts."""
    if not rounds:
        return Score(len(random))
    scored = [example for example in random if example.id in rounds[-1].predictions]
    if len(scored) < FEWEST_TO_SCORE:
        return Score(len(scored))
    comparable = [each for each in rounds if all(example.id in each.predictions for example in scored)]
    count = _span_counts if has_types else _intent_counts
    counts = np.array([[count(example, each.predictions[example.id]) for each in comparable] for example in scored])
    if not counts[..., 2].any():
        return Score(len(scored))

    estimates = estimate_f1(counts)
    curve = {each.trained_on: estimate for each, estimate in zip(comparable, estimates, strict=True)}
    intents = np.array([[_intent_counts(example, rounds[-1].predictions[example.id])] for example in scored])
    accuracy = estimate_f1(intents)[0] if intents.any() else None
    return Score(len(scored), estimates[-1], accuracy, dict(sorted(curve.items())), _gain(comparable, counts))


def _span_counts(example: Example, predicted: Marks) -> tuple[int, int, int]:
    """Count the correct, predicted and gold spans, of the types that the person was asked about."""
    gold = set(example.marks.spans)
    found = {span for span in predicted.spans if span.label in example.types}
    return len(gold & found), len(found), len(gold)


def _intent_counts(example: Example, predicted: Marks) -> tuple[int, int, int]:
    if example.marks.intent is None:
        return 0, 0, 0
    return int(example.marks.intent == predicted.intent), 1, 1


def _gain(rounds: Sequence[Round], counts: np.ndarray) -> IntervalEstimate | None:
    """Forecast from the later drafts, given the `counts` (texts, rounds, 3). The full recipe has another curve."""
    from seqvat.sweeps.crossval.curve import Curve

    labels = rounds[-1].trained_on
    if len(counts) < _FEWEST_TO_FORECAST or labels < _FEWEST_LABELS_TO_FORECAST:
        return None
    columns = {
        each.trained_on: column
        for column, each in enumerate(rounds)
        if not each.is_full and each.trained_on and labels / 4 <= each.trained_on <= labels
    }
    sizes = sorted(columns)
    if len(sizes) < 3 or sizes[-1] < 2 * sizes[0]:
        return None
    return Curve.fit(sizes, counts[:, [columns[size] for size in sizes]], labels).gain
