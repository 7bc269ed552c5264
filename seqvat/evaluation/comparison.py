"""Scores with their intervals, and the difference between two models on the same records."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from seqvat.common.errors import SeqvatError
from seqvat.evaluation.matching import count_spans, resampled_units
from seqvat.evaluation.metrics import ACCURACY, F1, RELATION_F1, main_metric, scored_relations
from seqvat.evaluation.scoring import Evaluation
from seqvat.evaluation.statistics import Estimate, f1_of, paired_p_value, randomisation_p_value, resampled_f1


@dataclass(frozen=True)
class Comparison:
    second: float
    difference: Estimate
    """The first's score less the second's."""
    p_value: float

    def to_json(self) -> dict[str, object]:
        """As seen from the first model."""
        gap = self.difference
        return {"score": self.second, "difference": gap.value, "interval": [gap.low, gap.high], "p-value": self.p_value}

    def describe(self, metric: str, first: str, second: str) -> str:
        verdict = "That could be chance." if self.p_value >= 0.05 else "That is unlikely to be chance."
        p = f"p = {self.p_value:.3f}" if self.p_value >= 0.001 else "p < 0.001"
        if abs(self.difference.value) < 0.0005:
            return f"In {metric_name(metric)}, {first} and {second} are level."
        side = "behind" if self.difference.value < 0 else "ahead of"
        gap = -self.difference if self.difference.value < 0 else self.difference
        return f"In {metric_name(metric)}, {first} is {side} {second} by {gap} points, {p}. {verdict}"


def totals(evaluation: Evaluation, units: Sequence[int]) -> dict[str, np.ndarray]:
    """By metric, what is correct, found and wanted in each unit: (units, 3). The F1 of these is the metric."""
    counts = {main_metric(has_spans=evaluation.has_spans): count_spans(evaluation.pairs, units)[1].sum(1)}
    for name in evaluation.label_names:
        own = counts[f"{name}-{ACCURACY}"] = np.zeros((max(units) + 1, 3), np.int32)
        for unit, record, reading in zip(units, evaluation.sentences, evaluation.readings, strict=True):
            if name in record.labels:
                own[unit] += (record.labels[name] == reading.best_label(name), 1, 1)
    if any(record.source.relations is not None for record in evaluation.sentences):
        own = counts[RELATION_F1] = np.zeros((max(units) + 1, 3), np.int32)
        for unit, record, reading in zip(units, evaluation.sentences, evaluation.readings, strict=True):
            wanted, found = scored_relations(record, reading)
            own[unit] += (len(wanted & found), len(found), len(wanted))
    return counts


def estimate(counts: np.ndarray) -> Estimate:
    """From one metric's `totals`."""
    return Estimate.of(f1_of(counts.sum(0)), resampled_f1(counts[:, None])[:, 0])


def compare(first: Evaluation, second: Evaluation) -> dict[str, Comparison]:
    """By each metric that both have. Both meet the same resamples, so the luck of the records largely cancels."""
    if _gold_counts(first) != _gold_counts(second):
        raise SeqvatError("the two models read different labels from this file, so their scores cannot be compared")
    units, comparisons = resampled_units(first.sentences), {}
    ours, theirs = totals(first, units), totals(second, units)
    for metric in (metric for metric in ours if metric in theirs and ours[metric].any()):
        both = np.stack([ours[metric], theirs[metric]], axis=1)
        (one, other), resampled = np.nan_to_num(f1_of(both.sum(0))), resampled_f1(both)
        difference = Estimate.of(one - other, resampled[:, 0] - resampled[:, 1])
        p_value = randomisation_p_value(ours[metric], theirs[metric])
        comparisons[metric] = Comparison(float(other), difference, p_value)
    return comparisons


def is_surely_better(first: Evaluation, second: Evaluation) -> bool:
    """Whether the mean of the metrics is higher beyond chance, by a paired t-test that suits even a few records."""
    units = resampled_units(first.sentences)

    def scores(evaluation: Evaluation) -> np.ndarray:
        """With all the units, and then without each in turn."""
        counts = np.stack(list(totals(evaluation, units).values()), axis=1)
        return np.nan_to_num(f1_of(np.concatenate([[counts.sum(0)], counts.sum(0) - counts]))).mean(1)

    gain, *without = scores(first) - scores(second)
    # The jackknife's pseudo-values: what each unit says of the gain.
    p_value = paired_p_value([len(without) * gain - (len(without) - 1) * each for each in without])
    return bool(gain > 0) and len(without) > 1 and (p_value is None or p_value < 0.05)


def _gold_counts(evaluation: Evaluation) -> list[Counter[str]]:
    return [Counter(span.label for span in gold) for gold, _ in evaluation.pairs]


def metric_name(metric: str) -> str:
    return {F1: "F1", RELATION_F1: "relation F1"}.get(metric, metric.replace(f"-{ACCURACY}", f" {ACCURACY}"))
