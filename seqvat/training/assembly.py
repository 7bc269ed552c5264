"""From a config and its data to a trainer that is ready to step."""

import logging
from pathlib import Path

from seqvat.models.archive import Archive
from seqvat.models.tagger import Tagger
from seqvat.modules.devices import seeded
from seqvat.training.checkpoints import Checkpoints
from seqvat.training.continuation import adopt_weights, extend_vocabulary
from seqvat.training.corpus import Corpus
from seqvat.training.experiment import Experiment
from seqvat.training.lists import with_lexicon
from seqvat.training.moving_average import MovingAverage
from seqvat.training.objective import Objective
from seqvat.training.trainer import Trainer
from seqvat.training.world import World

logger = logging.getLogger(__name__)


def build_trainer(
    experiment: Experiment, corpus: Corpus, folder: Path, world: World, initial: Tagger | None = None
) -> Trainer:
    settings, loader, seed = experiment.trainer, experiment.data_loader, experiment.random_seed
    with seeded(seed, world.device):
        tagger = _build_tagger(experiment, corpus, initial).to(world.device)
        average = None if settings.moving_average is None else MovingAverage(tagger, settings.moving_average)
        regularizers = experiment.build_regularizers(tagger, average.tagger if average else None)
    return Trainer(
        settings,
        Objective(tagger, regularizers, experiment.weak_labels).to(world.device),
        average,
        labelled=loader.labelled(corpus.train, seed) if corpus.train else None,
        weak=loader.weak(corpus.weak, seed) if corpus.weak else None,
        raw=loader.raw(corpus.pool, seed) if corpus.pool and experiment.regularizes_raw_text else None,
        dev=corpus.dev,
        checkpoints=Checkpoints(folder / "checkpoints"),
        world=world,
        seed=seed,
        description=Archive(tagger, corpus.tokenizer, experiment.to_config(), corpus.split).description,
        augmentations=[each.build(labelled=corpus.train + corpus.weak) for each in experiment.augmentations.values()],
    )


def _build_tagger(experiment: Experiment, corpus: Corpus, initial: Tagger | None) -> Tagger:
    labelled = corpus.train + corpus.weak
    vocabulary = experiment.vocabulary.collect(labelled, corpus.pool.word_counts, has_spans=corpus.has_spans)
    if initial:
        vocabulary = extend_vocabulary(initial.vocabulary, vocabulary)
    lexicon = experiment.read_lists(vocabulary.tags.labels)
    vocabulary = with_lexicon(vocabulary, lexicon or vocabulary.lexicon, corpus.train or corpus.weak)
    tagger = experiment.model.build(vocabulary=vocabulary, labelled=labelled)
    _warn_of_absent_heads(experiment, corpus, tagger)
    firsts = [part[0] for part in (corpus.train, corpus.weak, corpus.dev, corpus.test) if part]
    for embedder in tagger.all_embedders():
        embedder.features(firsts)  # a missing column should fail now
        if not initial:
            embedder.initialize(corpus.train or corpus.weak, corpus.pool)
    if initial:
        adopt_weights(tagger, initial)
    return tagger


def _warn_of_absent_heads(experiment: Experiment, corpus: Corpus, tagger: Tagger) -> None:
    path = experiment.train_data_path or experiment.weak_data_path
    for name in experiment.label_names:
        if name not in tagger.heads:
            logger.warning("No record of %s has the label %r, so the model will not predict it.", path, name)
    if experiment.inner_depth and not any(head.marks_spans for head in tagger.heads.values()):
        logger.warning("No span of %s overlaps another, so the model will predict one layer only.", path)
    if deep := next((each for each in corpus.train if len(each.inner_tags) > experiment.inner_depth), None):
        logger.warning(
            "%s: spans lie %d layers below the outer one, and model.heads reaches a depth of %d. The rest are dropped.",
            *(deep.where(), len(deep.inner_tags), experiment.inner_depth),
        )
