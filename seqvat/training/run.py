"""`seqvat.train`: check the config, read the data, train, test and archive."""

import logging
import re
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from seqvat.common.atomic import write_json
from seqvat.common.config import DATA_PATH_KEYS, Config, apply_overrides
from seqvat.common.digests import named_paths
from seqvat.common.errors import ConfigError, SeqvatError
from seqvat.common.model_paths import ARCHIVE_NAME, HELD_OUT_NAME, METRICS_NAME, is_finished
from seqvat.common.plugins import import_plugins
from seqvat.data.sentence import Location, labels_types
from seqvat.data.vocabulary import TYPE_SETS
from seqvat.evaluation.held_out import measured_on
from seqvat.evaluation.metrics import Metrics
from seqvat.evaluation.named_metrics import refuse_unknown_types
from seqvat.evaluation.scoring import Evaluation
from seqvat.formats.reading import warn_of_unseen_labels, warn_of_unseen_tags
from seqvat.formats.writers import json_record, write_json_lines
from seqvat.inference.archive_file import ArchiveFile
from seqvat.inference.description import Description
from seqvat.inference.graph_engine import GraphEngine
from seqvat.inference.predictor import BasePredictor
from seqvat.inference.renamed_types import types_of, with_renamed_types
from seqvat.models.archive import Archive, choose_example
from seqvat.models.tagger import Tagger
from seqvat.modules.devices import choose_device, seeded
from seqvat.regularizers.teachers import Taught
from seqvat.reports.model_card import with_scores
from seqvat.training import run_folder
from seqvat.training.callbacks import Callback
from seqvat.training.callbacks.reporting import MetricsLog, Progress
from seqvat.training.checkpoints import Checkpoints
from seqvat.training.corpus import Corpus
from seqvat.training.distributed import World
from seqvat.training.experiment import Experiment, Overrides, assemble_config
from seqvat.training.initial_model import adopt_weights, extend_vocabulary, load_initial_model
from seqvat.training.language import describe_language, with_language
from seqvat.training.lists import digest_of, with_lexicon, with_lists_of
from seqvat.training.objective import Objective
from seqvat.training.optimizers import MovingAverage, freeze
from seqvat.training.rehearsal import PACE_ON_MADE_UP_TEXT
from seqvat.training.trainer import Trainer
from seqvat.training.tuning import calibrate, fit_consistency, fitted_keys

logger = logging.getLogger(__name__)

_training = threading.RLock()


def train(
    config: str | Path | Mapping[str, Any],
    serialization_dir: str | Path,
    *,
    overrides: Overrides = "",
    recover: bool = False,
    force: bool = False,
    dry_run: bool = False,
    device: str = "auto",
    include_package: str | Iterable[str] = (),
) -> Metrics:
    """Train the model of a Jsonnet file, a recipe's name or a mapping, and return what `metrics.json` holds.

    `dry_run` checks the config and the data, builds the model, and writes nothing.
    """
    metrics, _ = train_and_score(
        config,
        serialization_dir,
        overrides=overrides,
        recover=recover,
        force=force,
        dry_run=dry_run,
        device=device,
        include_package=include_package,
    )
    return metrics


def train_and_score(
    config: str | Path | Mapping[str, Any],
    serialization_dir: str | Path,
    *,
    overrides: Overrides = "",
    recover: bool = False,
    force: bool = False,
    dry_run: bool = False,
    device: str = "auto",
    include_package: str | Iterable[str] = (),
) -> tuple[Metrics, dict[str, Evaluation]]:
    """Do what `train` does, and also return the evaluations on "dev" and "test", where there is such data."""
    import_plugins(include_package)
    with _only_thread_that_trains():
        experiment = Experiment.from_config(assemble_config(config, overrides))
        with World.join(choose_device(device)) as world:
            run = Run(experiment, Path(serialization_dir), world)
            return run.execute(recover=recover, force=force, dry_run=dry_run), run.evaluations


@contextmanager
def _only_thread_that_trains() -> Iterator[None]:
    if not _training.acquire(blocking=False):
        raise SeqvatError(
            "another thread is training, and the two would share random numbers and logs. Give each run a process."
        )
    try:
        yield
    finally:
        _training.release()


class Run:
    """One training, from the data to the model in its folder."""

    def __init__(self, experiment: Experiment, folder: Path, world: World) -> None:
        self.experiment = experiment
        self.config = experiment.to_config()
        self.destination = folder
        self.folder = folder
        """Where it writes, which differs from its destination while it replaces another run."""
        self.world = world
        self.evaluations: dict[str, Evaluation] = {}

    def execute(self, *, recover: bool, force: bool = False, dry_run: bool = False) -> Metrics:
        world, destination = self.world, self.destination
        self.folder = world.from_writer(lambda: run_folder.working_folder(destination, recover=recover, force=force))
        if recover:
            self._use_config(world.from_writer(lambda: run_folder.config_to_go_on_with(self.folder, self.config)))
        if not dry_run:
            world.from_writer(lambda: run_folder.refuse_if_taken(destination, recover=recover, force=force))
        initial = load_initial_model(self.experiment)
        initial_types = types_of(initial.description) if initial else ()
        if initial:
            self._use_config(with_lists_of(initial.config, self.config))
        if initial and self.experiment.rename:
            initial = initial.with_description(with_renamed_types(initial.description, self.experiment.renaming))
        corpus = Corpus.read(self.experiment, initial, initial_types)
        self._use_config(with_language(self.config, corpus.language))
        self._use_config(self.experiment.with_separate_heads(corpus.layout.heads).to_config())
        experiment = self.experiment
        trainer = build_trainer(experiment, corpus, self.folder, world, initial.tagger if initial else None)
        taught = {name: each for name, each in trainer.objective.regularizers.items() if isinstance(each, Taught)}
        for name, regularizer in taught.items():
            if regularizer.teacher_path:
                self._attach_teacher(name, regularizer, regularizer.teacher_path, trainer.tagger)
        if taught and not corpus.pool:
            logger.warning("There is no raw text for the teacher of %s to label, so it will add little.", min(taught))
        if dry_run:
            return _describe(corpus, trainer.tagger, self.config)
        with ExitStack() as stack:
            data = self._fingerprints(corpus)
            claim = run_folder.claim(destination, self.folder, self.config, data, recover=recover, force=force)
            world.from_writer(lambda: stack.enter_context(claim))
            if not experiment.validation_data_path:
                world.from_writer(lambda: write_json_lines(self.folder / HELD_OUT_NAME, map(json_record, corpus.dev)))
            sizes = _describe(corpus, trainer.tagger, self.config)
            for name, regularizer in taught.items():
                if regularizer.rounds > 1 or not regularizer.teacher_path:
                    teacher = self._train_teacher(name)
                    self._attach_teacher(name, regularizer, teacher, trainer.tagger)
            checkpoint = world.from_writer(trainer.checkpoints.load_newest) if recover else None
            if checkpoint:
                trainer.restore(checkpoint)
                logger.info("Going on from step %d.", trainer.state.step)
            metrics = self._train_and_save(trainer, corpus, sizes, initial)
            world.from_writer(stack.close)  # no process goes on before the model is in its place
            return metrics

    def _use_config(self, config: Config) -> None:
        if config != self.config:
            self.experiment = Experiment.from_config(config)
            self.config = self.experiment.to_config()

    def _fingerprints(self, corpus: Corpus) -> dict[str, Any]:
        """Return hashes of the data as it was read, and of other files in the config, such as a teacher."""
        others = {key: path for key, path in named_paths(self.config) if not key.startswith(DATA_PATH_KEYS)}
        return corpus.fingerprints() | {key: {"sha256": digest_of(key, path)} for key, path in others.items()}

    def _attach_teacher(self, name: str, regularizer: Taught, teacher: Path, student: Tagger) -> None:
        try:
            regularizer.attach(teacher, student)
        except SeqvatError as error:
            raise ConfigError(str(error), key=f"regularizers.{name}.teacher_path") from None

    def _train_teacher(self, name: str) -> Path:
        """Train the teacher of a regularizer in a folder of its own, unless that is done, and return the folder."""
        folder = self.folder / "teacher" / re.sub(r"\W", "_", name)
        if not self.world.from_writer(lambda: is_finished(folder)):
            logger.info("Training the teacher of %s in %s.", name, folder)
            Run(self.experiment.teacher_of(name), folder, self.world).execute(recover=True)
        return folder

    def _train_and_save(self, trainer: Trainer, corpus: Corpus, sizes: Metrics, initial: Archive | None) -> Metrics:
        callbacks: Sequence[Callback] = []
        if self.world.is_writer:
            extra = (lazy.build(folder=self.folder) for lazy in self.experiment.trainer.callbacks.values())
            progress = Progress(max_minutes=trainer.settings.max_minutes, latest_dev=lambda: trainer.latest_dev)
            callbacks = [progress, MetricsLog(folder=self.folder), *extra]
        for callback in callbacks:
            callback.on_start(trainer.state, self.config)
        metrics = None
        try:
            trainer.train(callbacks)
            archive = self._finished_model(trainer, corpus, sizes, initial)
            file = archive.to_file(self.folder / ARCHIVE_NAME)
            predictor = self._predictor_to_score(archive, file, trainer)
            file = file.with_description(self._measured_on_dev(predictor, trainer, corpus))
            self.world.from_writer(lambda: file.save(file.path))
            if corpus.test:
                logger.info("The model is %s. Scoring it on the test data.", self.folder / ARCHIVE_NAME)
                self.evaluations["test"] = Evaluation.of(predictor, corpus.test)
            metrics = sizes | _results(trainer, self.evaluations.get("test"))
            self.world.from_writer(lambda: write_json(self.folder / METRICS_NAME, metrics))
            return metrics
        finally:
            for callback in callbacks:
                callback.on_end(trainer.state, metrics)

    def _finished_model(self, trainer: Trainer, corpus: Corpus, sizes: Metrics, initial: Archive | None) -> Archive:
        """Fit on dev what is fitted after training, and return the model."""
        tagger = trainer.tagger
        dev_sentences = list(trainer.predictor.segmenter.cut(corpus.dev))
        tagger.eval().decoder.fit_on_held_out(dev_sentences)
        if trainer.settings.fit_consistency:
            fit_consistency(trainer)
        if trainer.settings.calibrate:
            calibrate(tagger, [(tagger, dev_sentences)])
        example = choose_example(corpus.train or corpus.weak) if self.experiment.keep_example else ""
        config = apply_overrides(self.config, fitted_keys(tagger))
        if initial and initial.config["vocabulary"]["verbatim"]:  # its words are kept, so the card must say so
            config = apply_overrides(config, {"vocabulary.verbatim": True})
        return Archive(tagger, corpus.tokenizer, config, corpus.split, example, {"sizes": sizes})

    def _predictor_to_score(self, archive: Archive, file: ArchiveFile, trainer: Trainer) -> BasePredictor:
        """Return the model as it will tag on this run's device. Only int8 gives other answers than torch."""
        if file.graph and file.graph.int8:
            if self.world.device.type == "cpu":
                return BasePredictor(archive.description, GraphEngine(file, threads=torch.get_num_threads()).read)
            logger.info("The scores are this device's. On a CPU the model tags in int8, which may change a few spans.")
        return BasePredictor(archive.description, trainer.read_in_all_processes)

    def _measured_on_dev(self, predictor: BasePredictor, trainer: Trainer, corpus: Corpus) -> Description:
        """Return the model's description with the figures and the scores that `predictor` has on dev."""
        description = measured_on(predictor, corpus.dev)
        if not corpus.dev:
            return description
        dev = self.evaluations["dev"] = Evaluation.of(predictor, corpus.dev)
        trainer.state.best_metrics = dev.metrics()
        return replace(description, summary=with_scores(description.summary, "dev", dev))


def _describe(corpus: Corpus, tagger: Tagger, config: Config) -> Metrics:
    """Log the sizes of the data and the model, warn of labels that training lacks, and return the sizes."""
    tagset, parameters = tagger.vocabulary.tags, sum(parameter.numel() for parameter in tagger.parameters())
    sizes = {
        "train": len(corpus.train),
        "validation": len(corpus.dev),
        "test": len(corpus.test),
        "unlabeled": len(corpus.pool),
    } | ({"weak": len(corpus.weak)} if corpus.weak else {})
    logger.info("Sentences: %s.", ", ".join(f"{size:,} {name}" for name, size in sizes.items()))
    logger.info("%s", describe_language(config))
    logger.info(
        "The model has %d tags, %s words and %s parameters. Text is split by %s (the `tokenizer` key).",
        *(len(tagset), f"{len(tagger.vocabulary.words):,}", f"{parameters:,}", corpus.tokenizer.description),
    )
    labels = {name: head.tagset.names for name, head in tagger.heads.items() if head.labels_sentences()}
    for sentences in (corpus.dev, corpus.test):
        warn_of_unseen_tags(sentences, tagset)
        warn_of_unseen_labels(sentences, labels)
    return {f"{name}_sentences": size for name, size in sizes.items()} | {"parameters": parameters}


def _results(trainer: Trainer, test: Evaluation | None) -> Metrics:
    """Return the figures of the finished training, with the scores on dev and on any test data."""
    state = trainer.state
    results: Metrics = {
        "steps": state.step,
        "epochs": state.epoch,
        "best_step": state.best_step,
        "training_seconds": state.seconds,
        "unlabeled_sentences_seen": state.raw_sentences_seen,
        "temperature": float(trainer.tagger.temperature),
    }
    for record in state.history:
        results |= {key: value for key, value in record.items() if key.startswith("training_loss_")}
    results |= {f"best_validation_{name}": value for name, value in state.best_metrics.items()}
    if test:
        results |= {f"test_{name}": value for name, value in test.metrics().items()}
    return results


def build_trainer(
    experiment: Experiment, corpus: Corpus, folder: Path, world: World, initial: Tagger | None = None
) -> Trainer:
    settings, loader, seed = experiment.trainer, experiment.data_loader, experiment.random_seed
    with seeded(seed, world.device):
        tagger = _build_tagger(experiment, corpus, initial).to(world.device)
        freeze(tagger, settings.parameter_groups)
        average = None if settings.moving_average is None else MovingAverage(tagger, settings.moving_average)
        dev = experiment.segmenter.build().cut(corpus.dev)
        held_out = [sentence for sentence in dev if labels_types(sentence, tagger.vocabulary.tags.labels)]
        regularizers = experiment.build_regularizers(
            tagger, average.tagger if average else None, corpus.train, held_out
        )
    credit = experiment.weak_labels.credit(tagger.vocabulary.tags, corpus.weak, corpus.train, corpus.dev)
    description = Archive(tagger, corpus.tokenizer, experiment.to_config(), corpus.split).description
    refuse_unknown_types(description.config, types_of(description))
    return Trainer(
        settings,
        Objective(tagger, regularizers, experiment.weak_labels, credit).to(world.device),
        average,
        labelled=loader.labelled(corpus.train, seed) if corpus.train else None,
        weak=loader.weak(corpus.weak, seed) if corpus.weak else None,
        raw=loader.raw(corpus.pool, seed) if corpus.pool and experiment.regularizes_raw_text else None,
        dev=corpus.dev,
        checkpoints=Checkpoints(folder / "checkpoints"),
        world=world,
        seed=seed,
        description=description,
        pace=PACE_ON_MADE_UP_TEXT if corpus.is_made_up else 1.0,
        augmentations=[each.build(labelled=corpus.train + corpus.weak) for each in experiment.augmentations.values()],
    )


def _build_tagger(experiment: Experiment, corpus: Corpus, initial: Tagger | None) -> Tagger:
    labelled = corpus.train + corpus.weak
    vocabulary = experiment.vocabulary.collect(labelled, corpus.pool.word_counts, has_spans=corpus.has_spans)
    if initial:
        vocabulary = extend_vocabulary(initial.vocabulary, vocabulary)
    if corpus.layout.type_sets:
        vocabulary.memory[TYPE_SETS] = corpus.layout.type_sets
    lexicon = experiment.read_lists(vocabulary.tags.labels)
    vocabulary = with_lexicon(vocabulary, lexicon or vocabulary.lexicon, corpus.train or corpus.weak)
    tagger = experiment.model.build(vocabulary=vocabulary, labelled=labelled)
    _warn_of_absent_heads(experiment, corpus, tagger)
    firsts = [part[0] for part in (corpus.train, corpus.weak, corpus.dev, corpus.test) if part]
    if corpus.pool and experiment.regularizes_raw_text:
        firsts.append(replace(corpus.pool.chunk(0)[0], location=Location(experiment.unlabeled_data_path or "", 1)))
    for embedder in tagger.all_embedders():
        embedder.features(firsts)  # a missing column, or a wrong marker, should fail now
        if not initial:
            embedder.initialize(corpus.train or corpus.weak, corpus.pool)
    if initial:
        adopt_weights(tagger, initial)
    return tagger


def _warn_of_absent_heads(experiment: Experiment, corpus: Corpus, tagger: Tagger) -> None:
    path = experiment.training_files
    for name in experiment.label_names:
        if name not in tagger.heads:
            logger.warning("No record of %s has the label %r, so the model will not predict it.", path, name)
    for name, head in experiment.model.arguments["heads"].items():
        if head.cls.links_spans and name not in tagger.heads:
            logger.warning("No record of %s has a relation, so the model will predict none.", path)
    if experiment.inner_depth and not any(head.marks_spans for head in tagger.heads.values()):
        logger.warning("No span of %s overlaps another, so the model will predict one layer only.", path)
    deep = next((each for each in corpus.train if len(each.inner_tags) > experiment.inner_depth), None)
    if deep and not experiment.separate_heads:
        logger.warning(
            "%s: spans lie %d layers below the outer one, and model.heads reaches a depth of %d. The rest are dropped.",
            *(deep.where(), len(deep.inner_tags), experiment.inner_depth),
        )
