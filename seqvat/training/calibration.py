"""Fitting the temperature that makes span probabilities honest."""

import math
from collections.abc import Sequence

from seqvat.confidence import expected_calibration_error
from seqvat.data.schemes import to_units
from seqvat.data.sentence import Sentence
from seqvat.predictor import read_distribution
from seqvat.tagger import Tagger

_MAX_SENTENCES = 1_000
_MIN_SPANS = 20


def fit_temperature(tagger: Tagger, dev: Sequence[Sentence]) -> float:
    """Minimise the expected calibration error of the predicted spans. The best tags do not change."""
    from scipy.optimize import minimize_scalar

    dev = [sentence for sentence in dev if None not in (sentence.tags or ())][:_MAX_SENTENCES]
    tagset = tagger.vocabulary.tags
    gold = [set(to_units(sentence.tags or (), has_spans=tagset.has_spans)) for sentence in dev]
    groups = list(tagger.predict_distributions(dev))

    def outcomes(log_temperature: float) -> list[tuple[float, bool]]:
        return [
            (probability, span in gold[place])
            for places, distribution in groups
            for place, reading in zip(
                places, read_distribution(distribution.sharpen(math.exp(-log_temperature)), tagset), strict=True
            )
            for span, probability in reading.spans.items()
        ]

    def error(log_temperature: float) -> float:
        return expected_calibration_error(*zip(*outcomes(log_temperature), strict=True))

    if len(outcomes(0)) < _MIN_SPANS:
        return 1.0
    best = minimize_scalar(error, bounds=(math.log(0.5), math.log(8)), options={"xatol": 0.01})
    return math.exp(best.x)
