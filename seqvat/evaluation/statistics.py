"""Intervals and tests of significance."""

import math
import statistics
import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

_RESAMPLES = 1_000
_SHUFFLES = 9_999
_Z = 1.959964  # 95% of a normal distribution lies within this many standard deviations


@dataclass(frozen=True)
class IntervalEstimate:
    """A score from 0 to 1 and its 95% interval. As a string it is in points."""

    value: float
    low: float
    high: float

    @classmethod
    def of(cls, value: np.ndarray, resampled: np.ndarray) -> "IntervalEstimate":
        """Take the interval from the scores of resamples."""
        low, high = interval(resampled).tolist()
        return cls(float(np.nan_to_num(value)), low, high)

    def __neg__(self) -> "IntervalEstimate":
        return IntervalEstimate(-self.value, -self.high, -self.low)

    def __str__(self) -> str:
        return f"{100 * self.value:.1f} ({100 * self.low:.1f} to {100 * self.high:.1f})"


def mean_and_sd(values: Sequence[float]) -> tuple[float | None, float | None]:
    """Return the mean and the sample standard deviation, or None for each that there are too few values for."""
    mean = statistics.fmean(values) if values else None
    sd = statistics.stdev(values) if len(values) > 1 else None
    return mean, sd


def paired_p_value(gains: Sequence[float]) -> float | None:
    """Test whether the mean of `gains` is zero, by a two-sided t-test. Return None if they have no spread."""
    from scipy.stats import t

    mean, sd = mean_and_sd(gains)
    if mean is None or sd is None:
        return None
    if sd < 1e-12:
        return None if any(gains) else 1.0
    statistic = abs(mean) / sd * math.sqrt(len(gains))
    return float(2 * t.sf(statistic, len(gains) - 1))


def holm(p_values: Sequence[float | None]) -> list[float | None]:
    """Apply Holm's correction for making all these comparisons at once."""
    ranked = sorted((p, index) for index, p in enumerate(p_values) if p is not None)
    adjusted: list[float | None] = [None] * len(p_values)
    highest = 0.0
    for rank, (p, index) in enumerate(ranked):
        corrected = min(1.0, p * (len(ranked) - rank))
        highest = max(highest, corrected)
        adjusted[index] = highest
    return adjusted


def f1_of(counts: np.ndarray) -> np.ndarray:
    """Compute F1 from counts (..., 3) of correct, predicted and gold spans. It is NaN where there are none."""
    with np.errstate(invalid="ignore"):
        return np.asarray(2 * counts[..., 0] / (counts[..., 1] + counts[..., 2]))


def resampled_f1(counts: np.ndarray) -> np.ndarray:
    """Compute F1 (resamples, columns) from `counts` (units, columns, 3). All columns share each draw of the units."""
    generator = np.random.default_rng(0)
    units = len(counts)
    flat = counts.reshape(units, -1).astype(np.float32)
    sums = []
    for _ in range(_RESAMPLES):
        times_drawn = np.bincount(generator.integers(units, size=units), minlength=units)
        sums.append(times_drawn.astype(np.float32) @ flat)
    return f1_of(np.array(sums, float).reshape(_RESAMPLES, -1, 3))


def interval(resampled: np.ndarray) -> np.ndarray:
    """Return the ends of the middle 95% along the first axis. A resample without a type is NaN, and is left out."""
    with warnings.catch_warnings(action="ignore"):  # a column may be all NaN
        return np.nan_to_num(np.nanpercentile(resampled, [2.5, 97.5], axis=0))


def bootstrap_f1(counts: np.ndarray) -> np.ndarray:
    """Return the 95% bootstrap interval (2, columns) of F1, from `counts` (units, columns, 3)."""
    return interval(resampled_f1(counts))


def estimate_f1(counts: np.ndarray) -> list[IntervalEstimate]:
    """Return the F1 of each column of `counts` (units, columns, 3), with its interval.

    Ten records that are all right score 1 in every resample, so their bootstrap interval has no width. Such a column
    gets Wilson's interval instead, with each unit that has a span as one trial.
    """
    if not counts.size:
        return []
    scores = np.nan_to_num(f1_of(counts.sum(0))).tolist()
    lows, highs = bootstrap_f1(counts).tolist()
    trials = counts.any(2).sum(0).tolist()
    estimates = []
    for score, low, high, units in zip(scores, lows, highs, trials, strict=True):
        if math.isclose(low, high):
            low, high = wilson_interval(score, units)
        estimates.append(IntervalEstimate(score, low, high))
    return estimates


def wilson_interval(share: float, trials: int) -> tuple[float, float]:
    """Return Wilson's 95% interval for a share of successes."""
    if not trials:
        return 0.0, 1.0
    centre = (share * trials + _Z**2 / 2) / (trials + _Z**2)
    radius = _Z * math.sqrt(share * (1 - share) * trials + _Z**2 / 4) / (trials + _Z**2)
    low = 0.0 if share == 0 else centre - radius
    high = 1.0 if share == 1 else centre + radius
    return low, high


def randomisation_p_value(first: np.ndarray, second: np.ndarray) -> float:
    """Test whether two models with these counts (units, 3) have the same F1, by a two-sided paired test.

    If they are alike, swapping their outputs on any units is as likely to give a larger gap as a smaller one.
    """
    # Units that a swap changes by the same amount are interchangeable, so only their number is drawn.
    changes, repeats = np.unique(second - first, axis=0, return_counts=True)
    swapped = np.random.default_rng(0).binomial(repeats, 0.5, (_SHUFFLES, len(repeats))) @ changes

    def gap(moved: np.ndarray | int) -> np.ndarray:
        first_f1 = np.nan_to_num(f1_of(first.sum(0) + moved))
        second_f1 = np.nan_to_num(f1_of(second.sum(0) - moved))
        return np.asarray(abs(first_f1 - second_f1))

    at_least_as_large = np.sum(gap(swapped) >= gap(0) - 1e-12)
    return float((1 + at_least_as_large) / (1 + _SHUFFLES))
