"""Sequence taggers that learn from few labels and much raw text.

Names load on first use, so that importing seqvat does not import torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from seqvat.version import VERSION as __version__

if TYPE_CHECKING:
    from seqvat.data.batch import Batch
    from seqvat.data.readers import DatasetReader
    from seqvat.data.sentence import Sentence
    from seqvat.decoders import Decoder
    from seqvat.decoders.energy import EnergyTerm
    from seqvat.embedders import TokenEmbedder
    from seqvat.encoders import Seq2SeqEncoder
    from seqvat.errors import ConfigError, DataError, SeqvatError
    from seqvat.predictor import Predictor, load
    from seqvat.regularizers import Regularizer
    from seqvat.schema import Lazy
    from seqvat.structures import Independent, LinearChain, TagDistribution
    from seqvat.tagger import Pass, Tagger
    from seqvat.training.callbacks import Callback
    from seqvat.training.optimizers import Optimizer
    from seqvat.training.run import train
    from seqvat.training.schedulers import LearningRateScheduler

_HOMES = {
    "Batch": "data.batch",
    "Callback": "training.callbacks",
    "ConfigError": "errors",
    "DataError": "errors",
    "DatasetReader": "data.readers",
    "Decoder": "decoders",
    "EnergyTerm": "decoders.energy",
    "Independent": "structures",
    "Lazy": "schema",
    "LearningRateScheduler": "training.schedulers",
    "LinearChain": "structures",
    "Optimizer": "training.optimizers",
    "Pass": "tagger",
    "Predictor": "predictor",
    "Regularizer": "regularizers",
    "Sentence": "data.sentence",
    "Seq2SeqEncoder": "encoders",
    "SeqvatError": "errors",
    "TagDistribution": "structures",
    "Tagger": "tagger",
    "TokenEmbedder": "embedders",
    "load": "predictor",
    "train": "training.run",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'seqvat' has no attribute {name!r}")
    return getattr(import_module(f"seqvat.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
