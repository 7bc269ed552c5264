"""The score against the number of labels, and what twice as many would bring."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.figure import Figure

from seqvat.evaluation.statistics import Estimate, f1_of, resampled_f1
from seqvat.reports.charts import figure

_LEAST_ERROR = 1e-4  # a perfect score has no logarithm


@dataclass(frozen=True)
class Curve:
    """Scores by number of labelled records. `forecast` is for all the labels, and for twice as many."""

    measured: dict[int, Estimate]
    forecast: dict[int, Estimate]
    gain: Estimate
    """From all the labels to twice as many."""

    @classmethod
    def fit(cls, sizes: Sequence[int], counts: np.ndarray, labels: int) -> "Curve":
        """`counts` is (units, sizes, 3). Intervals come from fitting each resample of the units anew."""
        scores = np.nan_to_num(np.vstack([f1_of(counts.sum(0)), resampled_f1(counts)]))  # (1 + resamples, sizes)
        now, doubled = (extrapolate(sizes, scores, size) for size in (labels, 2 * labels))
        return cls(
            {size: _estimate(column) for size, column in zip(sizes, scores.T, strict=True)},
            {labels: _estimate(now), 2 * labels: _estimate(doubled)},
            _estimate(doubled - now),
        )

    def describe(self) -> str:
        (labels, now), (_, doubled) = self.forecast.items()
        return (
            f"All {labels:,} labelled records would probably score {now}, and twice as many {doubled}: "
            f"a gain of {self.gain}."
        )

    def draw(self, score_name: str) -> Figure:
        last = dict([max(self.measured.items())])
        with figure(5.2, 3.4) as drawing:
            axes = drawing.subplots()
            for name, points, style in (
                ("forecast", last | self.forecast, "C1o--"),
                ("measured", self.measured, "C0o-"),
            ):
                values, lows, highs = 100 * np.array([[each.value, each.low, each.high] for each in points.values()]).T
                axes.plot(list(points), values, style, label=name)
                axes.fill_between(list(points), lows, highs, color=style[:2], alpha=0.15, linewidth=0)
            axes.set(xlabel="labelled records", ylabel=score_name, xlim=(0, None))
            axes.legend(loc="lower right", reverse=True)
        return drawing


def extrapolate(sizes: Sequence[int], scores: np.ndarray, size: int) -> np.ndarray:
    """The score at `size` for each row of `scores` (rows, sizes), if the error falls as a power of the labels:

        1 - score(n) = (1 - score(largest)) * (n / largest) ** slope

    The slope is that of log error on log size, and at most 0: more labels are not expected to do harm.
    """
    errors = np.maximum(1 - scores, _LEAST_ERROR)
    slopes = np.minimum(np.polyfit(np.log(sizes), np.log(errors).T, 1)[0], 0)
    return np.asarray(1 - errors[:, -1] * (size / sizes[-1]) ** slopes)


def _estimate(scores: np.ndarray) -> Estimate:
    """The first is the score on the records as they are, and the rest are those of resamples."""
    return Estimate.of(scores[0], scores[1:])
