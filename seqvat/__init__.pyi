# The exports, for a type checker and for `lazy_loader`. `as` marks a name as exported.
from .api.comparing import compare as compare
from .api.fitting import fit as fit
from .api.predict_job import predict_files as predict_files
from .api.predictor import Predictor as Predictor, load as load
from .api.rendering import render as render
from .common.errors import ConfigError as ConfigError, DataError as DataError, SeqvatError as SeqvatError
from .common.schema import Lazy as Lazy
from .data.augmentations import Augmentation as Augmentation
from .data.features import (
    CharacterFeatures as CharacterFeatures,
    ColumnFeatures as ColumnFeatures,
    Features as Features,
    WordFeatures as WordFeatures,
)
from .data.patterns import Pattern as Pattern
from .data.pool import Pool as Pool
from .data.prediction import PredictedSpan as PredictedSpan, Prediction as Prediction
from .data.segmenters import Segmenter as Segmenter
from .data.sentence import Sentence as Sentence, Source as Source
from .data.tagset import TagSet as TagSet
from .data.tokenizers import Tokenizer as Tokenizer
from .data.vocabulary import Vocabulary as Vocabulary
from .evaluation.named_metrics import Metric as Metric
from .formats.file_sample import FileSample as FileSample
from .formats.readers import DatasetReader as DatasetReader
from .labelling.running import label as label
from .models.tagger import Pass as Pass, Tagger as Tagger
from .modules.batch import Batch as Batch
from .modules.decoders import Decoder as Decoder, Opponent as Opponent
from .modules.decoders.energy import ChainScores as ChainScores, EnergyTerm as EnergyTerm
from .modules.embedders import TokenEmbedder as TokenEmbedder
from .modules.encoders import Encoding as Encoding, Seq2SeqEncoder as Seq2SeqEncoder
from .modules.heads import Head as Head
from .modules.structures import (
    Independent as Independent,
    LinearChain as LinearChain,
    TagDistribution as TagDistribution,
)
from .redaction.job import redact_files as redact_files, redact_texts as redact_texts
from .regularizers import Regularizer as Regularizer
from .teaching.annotating import annotate as annotate
from .teaching.annotator import Annotation as Annotation, Annotator as Annotator
from .teaching.schema import Schema as Schema
from .teaching.teach import teach as teach
from .training.callbacks import Callback as Callback
from .training.callbacks.base import TrainerState as TrainerState
from .training.optimizers import LearningRateScheduler as LearningRateScheduler, Optimizer as Optimizer
from .training.run import train as train

__version__: str
