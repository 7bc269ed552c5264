"""Watching a run. Callbacks run in the writing process only."""

from seqvat.training.callbacks import tracking
from seqvat.training.callbacks.base import Callback

__all__ = ["Callback"]
