"""The score against the number of labels, and what twice as many would bring."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from seqvat.evaluation.statistics import IntervalEstimate, f1_of, resampled_f1
from seqvat.reports.charts import figure

_LEAST_ERROR = 1e-4  # a perfect score has no logarithm


@dataclass(frozen=True)
class Curve:
    """Scores by number of labelled records. `forecast` is for all the labels, and for twice as many."""

    measured: dict[int, IntervalEstimate]
    forecast: dict[int, IntervalEstimate]
    gain: IntervalEstimate
    """From all the labels to twice as many."""

    @classmethod
    def fit(cls, sizes: Sequence[int], counts: np.ndarray, labels: int) -> "Curve":
        """Fit a curve to `counts` (units, sizes, 3). Intervals come from fitting each resample of the units anew."""
        scores = np.nan_to_num(np.vstack([f1_of(counts.sum(0)), resampled_f1(counts)]))  # (1 + resamples, sizes)
        with_all = extrapolate(sizes, scores, labels)
        with_double = extrapolate(sizes, scores, 2 * labels)
        return cls(
            measured={size: _estimate(column) for size, column in zip(sizes, scores.T, strict=True)},
            forecast={labels: _estimate(with_all), 2 * labels: _estimate(with_double)},
            gain=_estimate(with_double - with_all),
        )

    def describe(self) -> str:
        """Give the forecast in a sentence."""
        labels, double = self.forecast
        return (
            f"All {labels:,} labelled records would probably score {self.forecast[labels]}, "
            f"and twice as many {self.forecast[double]}: a gain of {self.gain}."
        )

    def draw(self, score_name: str) -> Figure:
        """Draw the measured scores, and the forecast as a dashed line that goes on from the last of them."""
        largest = max(self.measured)
        with figure(5.2, 3.4) as drawing:
            axes = drawing.subplots()
            _draw_line(axes, "forecast", {largest: self.measured[largest]} | self.forecast, colour="C1", dashes="--")
            _draw_line(axes, "measured", self.measured, colour="C0", dashes="-")
            axes.set(xlabel="labelled records", ylabel=score_name, xlim=(0, None))
            axes.legend(loc="lower right", reverse=True)
        return drawing


def _draw_line(axes: Axes, name: str, points: Mapping[int, IntervalEstimate], *, colour: str, dashes: str) -> None:
    sizes = list(points)
    values = [100 * score.value for score in points.values()]
    lows = [100 * score.low for score in points.values()]
    highs = [100 * score.high for score in points.values()]
    axes.plot(sizes, values, color=colour, marker="o", linestyle=dashes, label=name)
    axes.fill_between(sizes, lows, highs, color=colour, alpha=0.15, linewidth=0)


def extrapolate(sizes: Sequence[int], scores: np.ndarray, size: int) -> np.ndarray:
    """Forecast the score at `size` for each row of `scores` (rows, sizes). The error falls as a power of the labels:

        1 - score(n) = (1 - score(largest)) * (n / largest) ** slope

    The slope is that of log error on log size, and at most 0: more labels are not expected to do harm.
    """
    errors = np.maximum(1 - scores, _LEAST_ERROR)
    slopes, _ = np.polyfit(np.log(sizes), np.log(errors).T, 1)
    slopes = np.minimum(slopes, 0)
    return np.asarray(1 - errors[:, -1] * (size / sizes[-1]) ** slopes)


def _estimate(scores: np.ndarray) -> IntervalEstimate:
    """Make an estimate from the score on the records as they are, which comes first, and those of resamples."""
    return IntervalEstimate.of(scores[0], scores[1:])
