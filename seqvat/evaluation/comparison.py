"""The difference between two models on the same records."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from seqvat.common.errors import SeqvatError
from seqvat.evaluation.intervals import counts_by_metric, resampled_units
from seqvat.evaluation.metrics import MainMetric
from seqvat.evaluation.scoring import Evaluation
from seqvat.evaluation.statistics import (
    IntervalEstimate,
    f1_of,
    paired_p_value,
    randomisation_p_value,
    resampled_f1,
)

_SIGNIFICANCE = 0.05


@dataclass(frozen=True)
class Comparison:
    """How a first model differs from a second in one metric."""

    metric: MainMetric
    second_score: float
    difference: IntervalEstimate
    """The first's score less the second's."""
    p_value: float

    def to_json(self) -> dict[str, object]:
        """Return what the first model's JSON says of the second."""
        return {
            "score": self.second_score,
            "difference": self.difference.value,
            "interval": [self.difference.low, self.difference.high],
            "p-value": self.p_value,
        }

    def describe(self, first: str, second: str) -> str:
        """Say which of the two named models is ahead, by how much, and whether that could be chance."""
        if abs(self.difference.value) < 0.0005:
            return f"In {self.metric.name}, {first} and {second} are level."
        if self.difference.value < 0:
            side, gap = "behind", -self.difference
        else:
            side, gap = "ahead of", self.difference
        p = f"p = {self.p_value:.3f}" if self.p_value >= 0.001 else "p < 0.001"
        verdict = "That could be chance." if self.p_value >= _SIGNIFICANCE else "That is unlikely to be chance."
        return f"In {self.metric.name}, {first} is {side} {second} by {gap} points, {p}. {verdict}"


def compare(first: Evaluation, second: Evaluation) -> dict[str, Comparison]:
    """Compare two models in each main metric that both have, and return the results by its key.

    Both meet the same resamples, so the luck of the records largely cancels.
    """
    if _gold_counts(first) != _gold_counts(second):
        raise SeqvatError("the two models read different labels from this file, so their scores cannot be compared")
    units = resampled_units(first.sentences)
    second_counts = counts_by_metric(second, units)
    comparisons = {}
    for metric, first_counts in counts_by_metric(first, units).items():
        if metric not in second_counts or not first_counts.any():
            continue
        both = np.stack([first_counts, second_counts[metric]], axis=1)  # (units, 2, 3)
        first_score, second_score = np.nan_to_num(f1_of(both.sum(0)))
        resampled = resampled_f1(both)
        difference = IntervalEstimate.of(first_score - second_score, resampled[:, 0] - resampled[:, 1])
        p_value = randomisation_p_value(first_counts, second_counts[metric])
        comparisons[metric.key] = Comparison(metric, float(second_score), difference, p_value)
    return comparisons


def is_surely_better(first: Evaluation, second: Evaluation) -> bool:
    """Tell whether the first's mean of the main metrics is higher beyond chance.

    The test is a paired t-test on the jackknife's pseudo-values, which suits even a few records.
    """
    units = resampled_units(first.sentences)
    gain, *gains_without_a_unit = _jackknife_scores(first, units) - _jackknife_scores(second, units)
    count = len(gains_without_a_unit)
    if gain <= 0 or count <= 1:
        return False
    p_value = paired_p_value([count * gain - (count - 1) * each for each in gains_without_a_unit])
    return p_value is None or p_value < _SIGNIFICANCE


def _jackknife_scores(evaluation: Evaluation, units: Sequence[int]) -> np.ndarray:
    """Return the mean of the main metrics with all the units, and then without each in turn."""
    counts = np.stack(list(counts_by_metric(evaluation, units).values()), axis=1)  # (units, metrics, 3)
    total = counts.sum(0)
    scores = f1_of(np.concatenate([[total], total - counts]))
    return np.nan_to_num(scores).mean(1)


def _gold_counts(evaluation: Evaluation) -> list[Counter[str]]:
    return [Counter(span.label for span in gold) for gold, _ in evaluation.pairs]
