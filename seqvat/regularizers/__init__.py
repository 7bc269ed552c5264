"""Losses beside the supervised one, most of which can learn from raw text."""

from seqvat.regularizers import (
    adversarial,
    cross_view,
    energy_teacher,
    entropy,
    mean_teacher,
    swap_spans,
    teachers,
    virtual_adversarial,
)
from seqvat.regularizers.base import Regularizer

__all__ = ["Regularizer"]
