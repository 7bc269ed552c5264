"""`model.tar.gz`: a tagger in torch with all that it needs to tag, saved as JSON and safetensors."""

import copy
import dataclasses
import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import safetensors.torch
import torch

from seqvat.common.config import READER_KEYS, Config, apply_overrides, differences
from seqvat.common.errors import ConfigError, SeqvatError, did_you_mean
from seqvat.common.local_paths import without_model_paths, without_paths
from seqvat.common.schema import Lazy, check
from seqvat.data.features import columns_read_by
from seqvat.data.seen_texts import Split
from seqvat.data.segmenters import Segmenter
from seqvat.data.sentence import Sentence
from seqvat.data.spans import OUTSIDE
from seqvat.data.text import join_words
from seqvat.data.tokenizers import Tokenizer
from seqvat.data.vocabulary import Vocabulary
from seqvat.formats.readers import DatasetReader
from seqvat.inference.archive_file import ArchiveFile, blaming, stored_segmenter
from seqvat.inference.description import Description
from seqvat.inference.numpy_engine import NumpyEngine
from seqvat.inference.readings import Reading
from seqvat.inference.spacy_rules import rules_if_any
from seqvat.models.tagger import Tagger
from seqvat.models.torch_engine import head_outputs, read_in_torch
from seqvat.modules.byte_weights import packed, unpacked
from seqvat.modules.devices import choose_device

logger = logging.getLogger(__name__)

_USED_AFTER_TRAINING = ("model", "segmenter", *READER_KEYS)
_EXAMPLE_WORDS, _MAX_EXAMPLE_LENGTH = 12, 300


@dataclass(frozen=True)
class Archive:
    """A trained tagger in torch, with all else that it needs to tag."""

    tagger: Tagger
    tokenizer: Tokenizer
    config: Config
    """The whole config of the run, with every default filled in. It is saved without its paths."""
    split: Split = field(default_factory=Split)
    """Empty for a model of format 1, which kept no record of its data."""
    example: str = ""
    """A sentence of the training data, for a newcomer to try."""
    summary: Mapping[str, Any] = field(default_factory=dict)
    """What a model card tells of the run: the `sizes` of its data, and its scores on `dev`."""

    @cached_property
    def segmenter(self) -> Segmenter:
        return stored_segmenter(self.config).build()

    @property
    def vocabulary(self) -> Vocabulary:
        return self.tagger.vocabulary

    @property
    def description(self) -> Description:
        columns = columns_read_by(embedder.features for embedder in self.tagger.all_embedders())
        return Description.of_vocabulary(
            self.vocabulary,
            tokenizer=self.tokenizer,
            segmenter=self.segmenter,
            heads=head_outputs(self.tagger),
            columns=columns,
            example=self.example,
            config=self.config,
            split=self.split,
            summary=self.summary,
        )

    def read(self, sentences: Sequence[Sentence], top_k: int = 0) -> list[Reading]:
        return read_in_torch(self.tagger, sentences, top_k)

    def with_description(self, description: Description) -> "Archive":
        """Return a copy with the same weights and this description."""
        tagger = check(self.config["model"], Lazy[Tagger]).build(vocabulary=description.written_into(self.vocabulary))
        tagger.load_state_dict(self.tagger.state_dict())
        tagger.to(self.tagger.temperature.device).eval()
        return dataclasses.replace(self, tagger=tagger, summary=description.summary)

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle it with its weights on the CPU, since the process that loads it may have no GPU."""
        tagger = self.tagger
        if tagger.temperature.device.type != "cpu":
            tagger = copy.deepcopy(tagger).cpu()
        return Archive, (tagger, self.tokenizer, self.config, self.split, self.example, self.summary)

    def save(self, path: Path) -> None:
        self.to_file(path).save(path)

    def to_file(self, path: Path) -> ArchiveFile:
        """Return what the archive at `path` is to hold. A network that NumPy cannot run is traced."""
        weights = {
            name: tensor.detach().cpu().contiguous().clone() for name, tensor in self.tagger.state_dict().items()
        }
        config, _ = without_model_paths(without_paths(self.config), {})
        file = ArchiveFile(
            path=path,
            meta={"plugins": self._plugins(), "example": self.example, "summary": dict(self.summary)},
            config=config,
            trained_tokenizer=self.tokenizer,
            vocabulary=dataclasses.replace(self.vocabulary, is_archived=True),
            split=self.split,
            weights=safetensors.torch.save(packed(weights)),
            spacy_rules=rules_if_any(self.tokenizer),
        )
        return file if NumpyEngine.can_run(file) else _with_graph(file)

    @classmethod
    def load(cls, model: str | Path, overrides: str | Mapping[str, Any] = "", device: str = "cpu") -> "Archive":
        """Load an archive, the one in a folder, or the one at `hf://OWNER/NAME`. `overrides` patch its config."""
        return cls.from_file(ArchiveFile.read(model), overrides, device)

    @classmethod
    def from_file(cls, file: ArchiveFile, overrides: str | Mapping[str, Any] = "", device: str = "cpu") -> "Archive":
        target = choose_device(device)
        with blaming(file.path):
            config = _patched(file.config, overrides)
            with file.naming_plugins():
                model = check(config["model"], Lazy[Tagger], "model")
                stored_segmenter(config).build()
            tagger = model.build(vocabulary=file.vocabulary)
            tagger.load_state_dict(unpacked(safetensors.torch.load(file.weights)))
        example, summary = file.meta.get("example", ""), file.meta.get("summary", {})
        return cls(tagger.to(target).eval(), file.tokenizer, config, file.split, example, summary)

    def _plugins(self) -> list[str]:
        """Return the modules outside seqvat that define a part of this model."""
        parts = (*check(self.config["model"], Lazy[Tagger]).components(), stored_segmenter(self.config))
        modules = {part.cls.__module__ for part in parts}
        return sorted(module for module in modules if module.partition(".")[0] != "seqvat")


def choose_example(sentences: Iterable[Sentence]) -> str:
    """Return the text of a short sentence that has a span, or an empty string if there is none."""
    labelled = (sentence for sentence in sentences if set(sentence.tags or ()) - {OUTSIDE, None})
    sentence = min(labelled, key=lambda sentence: abs(len(sentence) - _EXAMPLE_WORDS), default=None)
    if sentence is None:
        return ""
    text, offsets = sentence.source.text, sentence.source.offsets
    example = text[offsets[0][0] : offsets[-1][1]] if text and offsets else join_words(sentence.words)[0]
    return example if len(example) <= _MAX_EXAMPLE_LENGTH else ""


def _with_graph(file: ArchiveFile) -> ArchiveFile:
    """Return the file with the graph of its network, if that can be traced."""
    from seqvat.models.tracing import trace

    try:
        # The network is built anew: a run's own may be on a GPU, or answer from a cache. Building draws random numbers.
        with torch.random.fork_rng(devices=[]):
            stored = Archive.from_file(file)
            return dataclasses.replace(file, graph=trace(stored.tagger, stored.description))
    except SeqvatError as error:
        logger.info("This model will need torch to tag, since it has no ONNX graph: %s", error)
        return file


def _patched(stored: Config, overrides: str | Mapping[str, Any]) -> Config:
    """Return a stored config with the overrides applied. One that could have no effect is refused."""
    config = apply_overrides(stored, overrides or {})
    for key in differences(stored, config):
        section = key.partition(".")[0]
        if section not in (*stored, *_USED_AFTER_TRAINING):
            raise ConfigError(f"unknown key. {did_you_mean(section, _USED_AFTER_TRAINING)}", key=section)
        if section not in _USED_AFTER_TRAINING:
            raise ConfigError(
                f"training has settled this. Overrides reach: {', '.join(_USED_AFTER_TRAINING)}.", key=key
            )
        if section in READER_KEYS:
            check(config[section], DatasetReader | None, section)
    return config
