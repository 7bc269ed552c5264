"""What is registered, described from the constructors."""

import inspect
import json
from collections.abc import Iterator

from seqvat.common.errors import SeqvatError, did_you_mean
from seqvat.common.registry import Registrable
from seqvat.common.schema import REQUIRED, configurable_arguments, describe, dump
from seqvat.data.augmentations import Augmentation
from seqvat.data.patterns import Pattern
from seqvat.data.segmenters import Segmenter
from seqvat.evaluation.named_metrics import Metric
from seqvat.formats.readers import DatasetReader
from seqvat.modules.decoders import Decoder
from seqvat.modules.decoders.energy import EnergyTerm
from seqvat.modules.embedders import TokenEmbedder
from seqvat.modules.encoders import Seq2SeqEncoder
from seqvat.modules.heads import Head
from seqvat.regularizers import Regularizer
from seqvat.teaching import Annotator
from seqvat.training.callbacks import Callback
from seqvat.training.optimizers import LearningRateScheduler, Optimizer

KINDS: dict[str, type[Registrable]] = {
    "dataset_reader": DatasetReader,
    "segmenter": Segmenter,
    "pattern": Pattern,
    "embedder": TokenEmbedder,
    "encoder": Seq2SeqEncoder,
    "decoder": Decoder,
    "energy_term": EnergyTerm,
    "head": Head,
    "regularizer": Regularizer,
    "augmentation": Augmentation,
    "optimizer": Optimizer,
    "learning_rate_scheduler": LearningRateScheduler,
    "metric": Metric,
    "callback": Callback,
    "annotator": Annotator,
}


def find_kind(name: str) -> str:
    """Return the key of a kind of component. A class's name and a plural also do: `TokenEmbedder`, `embedders`."""
    wanted = name.lower().replace("_", "").replace("-", "").removesuffix("s")
    for key, kind in KINDS.items():
        if wanted in (key.replace("_", ""), key.rpartition("_")[2], kind.__name__.lower()):
            return key
    raise SeqvatError(f"there is no kind of component called {name!r}. {did_you_mean(name, KINDS)}")


def summary(cls: type) -> str:
    return (cls.__doc__ or "").strip().partition("\n")[0]


def documentation(cls: type) -> list[str]:
    """Return the class's own paragraphs, then those of parents that explain options it inherits."""
    options = [f"`{name}`" for name in configurable_arguments(cls)]
    of_class, *inherited = (
        inspect.cleandoc(owner.__doc__ or "").split("\n\n")
        for owner in cls.__mro__
        if owner is cls or owner.__module__.startswith("seqvat.")
    )
    paragraphs = of_class + [text for texts in inherited for text in texts if any(option in text for option in options)]
    return [" ".join(text.split()) for text in paragraphs if text]


def arguments(cls: type) -> Iterator[tuple[str, str, str]]:
    """Yield the name, type and default of each argument that a config may give."""
    for name, argument in configurable_arguments(cls).items():
        yield (
            name,
            describe(argument.hint),
            "required" if argument.default is REQUIRED else json.dumps(dump(argument.default), default=repr),
        )
