"""Sequence taggers that learn from few labels and much raw text.

Names load on first use, so that importing seqvat does not import torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from seqvat.common.version import VERSION as __version__

if TYPE_CHECKING:  # `as` tells a type checker that a name is exported
    from seqvat.api.fitting import fit as fit
    from seqvat.api.predictor import Predictor as Predictor, load as load
    from seqvat.api.rendering import render as render
    from seqvat.common.errors import ConfigError as ConfigError, DataError as DataError, SeqvatError as SeqvatError
    from seqvat.common.schema import Lazy as Lazy
    from seqvat.data.augmentations import Augmentation as Augmentation
    from seqvat.data.features import (
        CharacterFeatures as CharacterFeatures,
        ColumnFeatures as ColumnFeatures,
        Features as Features,
        WordFeatures as WordFeatures,
    )
    from seqvat.data.patterns import Pattern as Pattern
    from seqvat.data.pool import Pool as Pool
    from seqvat.data.prediction import PredictedSpan as PredictedSpan, Prediction as Prediction
    from seqvat.data.segmenters import Segmenter as Segmenter
    from seqvat.data.sentence import Sentence as Sentence, Source as Source
    from seqvat.data.tagset import TagSet as TagSet
    from seqvat.data.tokenizers import Tokenizer as Tokenizer
    from seqvat.data.vocabulary import Vocabulary as Vocabulary
    from seqvat.formats.readers import DatasetReader as DatasetReader
    from seqvat.formats.readers.base import FileSample as FileSample
    from seqvat.models.tagger import Pass as Pass, Tagger as Tagger
    from seqvat.modules.batch import Batch as Batch
    from seqvat.modules.decoders import Decoder as Decoder, Opponent as Opponent
    from seqvat.modules.decoders.energy import ChainScores as ChainScores, EnergyTerm as EnergyTerm
    from seqvat.modules.embedders import TokenEmbedder as TokenEmbedder
    from seqvat.modules.encoders import Encoding as Encoding, Seq2SeqEncoder as Seq2SeqEncoder
    from seqvat.modules.heads import Head as Head
    from seqvat.modules.structures import (
        Independent as Independent,
        LinearChain as LinearChain,
        TagDistribution as TagDistribution,
    )
    from seqvat.redaction.job import redact_files as redact_files, redact_texts as redact_texts
    from seqvat.regularizers import Regularizer as Regularizer
    from seqvat.teaching.annotating import annotate as annotate
    from seqvat.teaching.annotator import Annotation as Annotation, Annotator as Annotator
    from seqvat.teaching.schema import Schema as Schema
    from seqvat.teaching.teach import teach as teach
    from seqvat.training.callbacks import Callback as Callback
    from seqvat.training.callbacks.base import TrainerState as TrainerState
    from seqvat.training.optimizers import LearningRateScheduler as LearningRateScheduler, Optimizer as Optimizer
    from seqvat.training.run import train as train

_EXPORTS = {
    "api.fitting": "fit",
    "api.predictor": "Predictor load",
    "api.rendering": "render",
    "common.errors": "ConfigError DataError SeqvatError",
    "common.schema": "Lazy",
    "data.augmentations": "Augmentation",
    "data.features": "CharacterFeatures ColumnFeatures Features WordFeatures",
    "data.patterns": "Pattern",
    "data.pool": "Pool",
    "data.segmenters": "Segmenter",
    "data.sentence": "Sentence Source",
    "data.tagset": "TagSet",
    "data.tokenizers": "Tokenizer",
    "data.vocabulary": "Vocabulary",
    "formats.readers": "DatasetReader",
    "formats.readers.base": "FileSample",
    "data.prediction": "PredictedSpan Prediction",
    "models.tagger": "Pass Tagger",
    "modules.batch": "Batch",
    "modules.decoders": "Decoder Opponent",
    "modules.decoders.energy": "ChainScores EnergyTerm",
    "modules.embedders": "TokenEmbedder",
    "modules.encoders": "Encoding Seq2SeqEncoder",
    "modules.heads": "Head",
    "modules.structures": "Independent LinearChain TagDistribution",
    "redaction.job": "redact_files redact_texts",
    "regularizers": "Regularizer",
    "teaching.annotating": "annotate",
    "teaching.annotator": "Annotation Annotator",
    "teaching.schema": "Schema",
    "teaching.teach": "teach",
    "training.callbacks": "Callback",
    "training.callbacks.base": "TrainerState",
    "training.optimizers": "LearningRateScheduler Optimizer",
    "training.run": "train",
}
_HOMES = {name: home for home, names in _EXPORTS.items() for name in names.split()}

if not TYPE_CHECKING:  # a checker can read neither, and would take no name, or any name, for exported
    __all__ = list(_HOMES)

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'seqvat' has no attribute {name!r}")
        return getattr(import_module(f"seqvat.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*_HOMES, "__version__"]
