"""The top level of a config."""

import logging
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any, Literal

from annotated_types import Ge, Gt, Lt

from seqvat.common.config import (
    DATA_PATH_KEYS,
    LIBRARY,
    READER_KEYS,
    Config,
    anchor_paths,
    apply_overrides,
    evaluate_jsonnet,
    read_config,
)
from seqvat.common.errors import ConfigError, flag_or_argument
from seqvat.common.schema import Count, Lazy, PositiveInt, Probability, check, dump
from seqvat.data.augmentations import Augmentation
from seqvat.data.lexicon import Lexicon
from seqvat.data.renaming import Renaming, as_pairs
from seqvat.data.segmenters import Segmenter, Sentences, check_language
from seqvat.data.sentence import Sentence
from seqvat.data.tagset import TagSet
from seqvat.data.tokenizer_settings import TokenizerSettings
from seqvat.data.vocabulary import Vocabulary, VocabularySettings
from seqvat.evaluation.named_metrics import Metric, metrics_of
from seqvat.formats.lexicons import read_lexicon
from seqvat.formats.readers import DatasetReader
from seqvat.formats.readers.auto import Auto
from seqvat.formats.targets import keep_targets
from seqvat.models.tagger import Tagger
from seqvat.modules.heads.span_layers import SeparateSpans
from seqvat.regularizers import Regularizer
from seqvat.training.data_sources import DataSource, name_of, sources_in
from seqvat.training.language import embedders_without_a_model, with_language
from seqvat.training.lists import with_lexicon_embedder
from seqvat.training.objective import MAIN, WEAK
from seqvat.training.settings import TrainerSettings
from seqvat.training.streams import DataLoader
from seqvat.training.weak_labels import WeakLabels

logger = logging.getLogger(__name__)

_SAMPLE_KEYS = [key for key in DATA_PATH_KEYS if key != "weak_data_path"]

Overrides = str | Mapping[str, Any]


@dataclass(frozen=True, kw_only=True)
class Sampling:
    """Which of the data is used. `seed` is apart from `random_seed`, so that methods can share a subset.

    `labeled` counts records, and `unlabeled` sentences. `validation_share` is held out of the training file when
    there is no dev file. With `hold_out` "distinct", no text or document is on both sides; "shuffled" ignores both;
    "nothing" trains on every record and keeps the last weights. With `fold`, from 1 to `folds`, that part of the
    training file is the test data, and its text is dropped from dev and from the raw text.
    `test_noise` and `train_noise` are the shares of words replaced by an unknown word, characters and all; dev
    follows train.
    """

    labeled: PositiveInt | None = None
    unlabeled: Count | None = None
    validation_share: Annotated[float, Gt(0), Lt(1)] = 0.1
    hold_out: Literal["distinct", "shuffled", "nothing"] = "distinct"
    folds: Annotated[int, Ge(2)] = 5
    fold: PositiveInt | None = None
    train_noise: Probability = 0.0
    test_noise: Probability = 0.0
    seed: int = 0

    def __post_init__(self) -> None:
        if self.fold and self.fold > self.folds:
            raise ConfigError(f"there are only {self.folds} folds", key="fold")


@dataclass(frozen=True, kw_only=True)
class Experiment:
    """The keys of a config. Dev, test and weak data are read like train unless they have a reader of their own.

    Train, dev and test may each be a list of files, which need not label the same types.
    `weak_data_path` names labels that are partly wrong. With it, `train_data_path` may be left out.
    `lexicon_path` names lists whose matches are evidence, and `rules_path` lists whose matches always win.
    `rename` lists new names for types, each as "OLD=NEW", in the data, the lists and the initial model.
    `language`, a code such as "de", chooses the sentence rules, and any pretrained model whose `model_name` is "auto".
    With null it is detected from the training text.
    `metrics` are further scores, by the names that they are to have among the usual ones.
    With `keep_example`, the model keeps one sentence of the training data, which its served page offers to try.
    """

    train_data_path: str | Sequence[str | DataSource] = ""
    validation_data_path: str | Sequence[str | DataSource] | None = None
    test_data_path: str | Sequence[str | DataSource] | None = None
    unlabeled_data_path: str | None = None
    weak_data_path: str | None = None
    lexicon_path: Sequence[str] | None = None
    rules_path: Sequence[str] | None = None
    rename: Sequence[str] | None = None
    dataset_reader: Lazy[DatasetReader] = Lazy(Auto)
    validation_dataset_reader: Lazy[DatasetReader] | None = None
    test_dataset_reader: Lazy[DatasetReader] | None = None
    unlabeled_dataset_reader: Lazy[DatasetReader] = Lazy(Auto)
    weak_dataset_reader: Lazy[DatasetReader] | None = None
    sampling: Sampling = Sampling()
    language: str | None = None
    tokenizer: TokenizerSettings = TokenizerSettings()
    segmenter: Lazy[Segmenter] = Lazy(Sentences)
    vocabulary: VocabularySettings = VocabularySettings()
    model: Lazy[Tagger]
    initial_model_path: Path | None = None
    regularizers: Mapping[str, Lazy[Regularizer]] = field(default_factory=dict)
    augmentations: Mapping[str, Lazy[Augmentation]] = field(default_factory=dict)
    weak_labels: WeakLabels = WeakLabels()
    data_loader: DataLoader = DataLoader()
    trainer: TrainerSettings = TrainerSettings()
    metrics: Mapping[str, Lazy[Metric]] = field(default_factory=dict)
    keep_example: bool = False
    random_seed: Annotated[int, Ge(0), Lt(2**63)] = 0

    @classmethod
    def from_config(cls, config: Config) -> "Experiment":
        """Check all of `config`, without reading its data."""
        config = with_lexicon_embedder(config)
        if isinstance(config.get("tokenizer"), str):
            config = config | {"tokenizer": {"type": config["tokenizer"]}}
        if isinstance(config.get("rename"), str | Mapping):
            config = config | {"rename": as_pairs(config["rename"])}
        if config.get("train_data_path") is None:
            config = config | {"train_data_path": ""}
        checked = check(config, cls)  # first, because a misspelt key is the better thing to hear of
        if not (config["train_data_path"] or config.get("weak_data_path")):
            advice = flag_or_argument("--train FILE", 'overrides={"train_data_path": FILE}')
            raise ConfigError(f"is required. Name your labelled data with {advice}.", key="train_data_path")
        experiment: Experiment = checked.build()
        check_language(experiment.language)
        Renaming.of(experiment.rename or ())
        language = experiment.language or experiment.segmenter.arguments.get("language")
        if language:
            experiment = experiment.in_language(language)
        experiment._rehearse()
        return experiment

    def to_config(self) -> Config:
        config: Config = dump(self)
        return config

    def in_language(self, language: str) -> "Experiment":
        """Return the experiment with all that it leaves to the language filled in."""
        experiment: Experiment = check(with_language(self.to_config(), language), type(self)).build()
        return experiment

    @property
    def renaming(self) -> Renaming:
        return Renaming.of(self.rename or ())

    def read_lists(self, types: Collection[str]) -> Lexicon:
        """Read the lists and rules, with the new names of their types."""
        return self.renaming.lexicon(self.read_lists_as_written(types))

    def read_lists_as_written(self, types: Collection[str]) -> Lexicon:
        """Read the lists and rules, in the encoding of the labelled data if its reader names one."""
        encoding = self.dataset_reader.arguments.get("encoding")
        return read_lexicon(self.lexicon_path or (), self.rules_path or (), [*self.renaming.names, *types], encoding)

    def build_regularizers(
        self,
        tagger: Tagger,
        average: Tagger | None,
        labelled: Sequence[Sentence] = (),
        held_out: Sequence[Sentence] = (),
    ) -> dict[str, Regularizer]:
        losses = {MAIN, *tagger.decoder.opponents(), *([WEAK] if self.weak_data_path else [])}
        for name in self.regularizers.keys() & losses:
            raise ConfigError("the model logs its own loss under this name; choose another", key=f"regularizers.{name}")
        supplied = {"tagger": tagger, "average": average, "labelled": labelled, "held_out": held_out}
        built = {name: lazy.build(**supplied) for name, lazy in self.regularizers.items()}
        taggers = [name for name, opponent in tagger.decoder.opponents().items() if opponent.tagging]
        for name, regularizer in built.items():
            if regularizer.opponent not in (None, *taggers):
                choices = " or ".join(["null", *map(repr, taggers)])
                raise ConfigError(f"with this model.decoder it must be {choices}", key=f"regularizers.{name}.opponent")
        return built

    def teacher_of(self, name: str) -> "Experiment":
        """Return the experiment that trains the teacher of a regularizer: by its own config, or with a round fewer."""
        settings, key = self.regularizers[name].arguments, f"regularizers.{name}"
        rounds = settings.get("rounds", 1)
        earlier = {key: {"rounds": rounds - 1} if rounds > 1 else None, "test_data_path": None}
        config = apply_overrides(self.to_config(), earlier)
        try:
            teacher = Experiment.from_config(config | dict(settings.get("teacher_config") or {}))
        except ConfigError as error:
            raise ConfigError(error.problem, key=f"{key}.teacher_config.{error.key}") from None
        return teacher if teacher.uses_raw_text else replace(teacher, unlabeled_data_path=None)

    def with_its_targets(self, records: Sequence[Sentence], *, nested: bool = False) -> list[Sentence]:
        """Return the records without the targets that the model has no head for. With `nested`, inner spans stay."""
        relations = any(head.cls.links_spans for head in self.model.arguments["heads"].values())
        nested = nested or self.inner_depth > 0 or bool(self.separate_heads)
        return keep_targets(records, labels=self.label_names, nested=nested, relations=relations)

    @property
    def training_files(self) -> str:
        """The gold data, or with none the weak data, as a message names it."""
        return name_of(self.train_data_path or self.weak_data_path)

    @property
    def separate_heads(self) -> dict[str, Sequence[str]]:
        """The span types that have a head of their own, by its name."""
        heads = self.model.arguments["heads"].items()
        return {name: head.arguments["types"] for name, head in heads if issubclass(head.cls, SeparateSpans)}

    def with_separate_heads(self, heads: Mapping[str, Sequence[str]]) -> "Experiment":
        """Return the experiment with a head for each of these sets of types."""
        if heads == self.separate_heads:
            return self
        given = self.to_config()["model"]["heads"]
        for name in heads.keys() & given.keys() - self.separate_heads.keys():
            raise ConfigError("a training file's `head` has this name too", key=f"model.heads.{name}")
        nodes = {name: given.get(name, {"type": "separate_spans"}) | {"types": heads[name]} for name in heads}
        return Experiment.from_config(apply_overrides(self.to_config(), {"model.heads": nodes}))

    @property
    def label_names(self) -> list[str]:
        """The sentence labels, such as "intent", that the model has a head for."""
        return [name for name, head in self.model.arguments["heads"].items() if head.cls.labels_sentences()]

    @property
    def inner_depth(self) -> int:
        """How many layers of inner spans the model has heads for."""
        heads = (head for name, head in self.model.arguments["heads"].items() if name not in self.separate_heads)
        return max((head.arguments.get("depth", 1) for head in heads if head.cls.marks_spans), default=0)

    @property
    def regularizes_raw_text(self) -> bool:
        return any(lazy.arguments.get("apply_to") != "labeled" for lazy in self.regularizers.values())

    @property
    def uses_raw_text(self) -> bool:
        return self.regularizes_raw_text or any(
            getattr(part.cls, "uses_raw_text", False) for part in self.model.components()
        )

    @property
    def reads_context(self) -> bool:
        """Whether the model, or perhaps a teacher, looks at the words around a sentence."""
        embedders = (part for part in self.model.components() if getattr(part.cls, "sees_context", False))
        return any(embedder.arguments.get("context", True) for embedder in embedders) or any(
            lazy.arguments.get("teacher_path") or lazy.arguments.get("teacher_config")
            for lazy in self.regularizers.values()
        )

    def _rehearse(self) -> None:
        """Build everything on a toy vocabulary, so that a constructor's objection comes before the data loads."""
        if self.separate_heads and self.inner_depth:
            raise ConfigError(
                "a model has inner spans, or types with a head of their own, but not both", key="model.heads"
            )
        labelled = (self.train_data_path, self.validation_data_path, self.test_data_path)
        of_sources = [source.reader for paths in labelled for source in sources_in(paths)]
        for reader in (*(getattr(self, key) for key in READER_KEYS), *of_sources):
            if reader:
                reader.build(tokenizer=None)
        self.segmenter.build()
        metrics_of(self.to_config(), has_spans=True)
        for augmentation in self.augmentations.values():
            augmentation.build(labelled=())
        for callback in self.trainer.callbacks.values():
            callback.build(folder=Path())
        for name, regularizer in self.regularizers.items():
            if regularizer.arguments.get("teacher_config") and not regularizer.arguments["teacher_path"]:
                self.teacher_of(name)
        if self.initial_model_path:
            return  # its vocabulary remembers what constructors would fetch, such as a transformer that is gone
        if any(embedders_without_a_model(self.to_config())):
            return  # this comes again once the language is known
        tagger = self.model.build(vocabulary=Vocabulary(TagSet(["thing"], self.vocabulary.scheme), ["a", "b"]))
        self.build_regularizers(tagger, tagger if self.trainer.moving_average is not None else None)


def assemble_config(source: str | Path | Mapping[str, Any], *overrides: Overrides) -> Config:
    """Read a config and patch it. Paths in a patch are relative to the working directory.

    If the config runs on the sample corpus, a patch that brings training or weak data drops the rest of it.
    """
    config = read_config(source)
    runs_on_the_sample = all(_is_sample(config.get(key)) for key in _SAMPLE_KEYS)
    named: Config = {}
    for patch in filter(None, overrides):
        config = apply_overrides(config, patch)
        named |= evaluate_jsonnet(patch, name="overrides") if isinstance(patch, str) else patch
    left = [key for key in _SAMPLE_KEYS if key not in named]
    if runs_on_the_sample and (config.get("weak_data_path") or not _is_sample(config["train_data_path"])) and left:
        logger.info("The training data is yours, so the cooking sample is dropped from %s.", ", ".join(left))
        config |= dict.fromkeys(left)
    anchored: Config = anchor_paths(config, Path.cwd())
    return anchored


def _is_sample(path: object) -> bool:
    return isinstance(path, str) and Path(path).resolve().is_relative_to(LIBRARY.resolve())
