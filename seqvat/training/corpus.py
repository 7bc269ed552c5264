"""All the data of one run."""

import logging
import random
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, islice, pairwise
from pathlib import Path
from typing import Any, NamedTuple

from seqvat.common.config import DATA_PATH_KEYS, LIBRARY
from seqvat.common.digests import digest_of_json
from seqvat.common.errors import DataError, flag_or_argument
from seqvat.data.pool import Pool
from seqvat.data.retokenizing import recut, warn_if_split_otherwise
from seqvat.data.seen_texts import Split, cautions, text_key
from seqvat.data.sentence import Sentence, Source, relations_of, types_in
from seqvat.data.tokenizers import Tokenizer
from seqvat.formats.findings import Findings
from seqvat.formats.readers.markup import LISTS_UNUSED
from seqvat.formats.reading import LabelledData, read_labelled, read_raw
from seqvat.models.archive import Archive
from seqvat.training.data_sources import DataPaths, DataSource, Layout, join_training_files, sources_in
from seqvat.training.dev_split import (
    Halves,
    HeldOutText,
    hold_out,
    hold_out_shuffled,
    shuffled,
    take_fold,
    with_every_label_in_train,
)
from seqvat.training.experiment import Experiment, Sampling
from seqvat.training.language import detect_language
from seqvat.training.rehearsal import lacking_types, rehearsed, with_lacking_relations, with_unknown_tags_for
from seqvat.training.weak_data import apart_from, read_weak, with_listed_types, with_weak_text

logger = logging.getLogger(__name__)

NOISE_WORD = "\ufffd"
_RAW_SAMPLE = 2_000  # lines from which the tokenizer is chosen


@dataclass(frozen=True)
class Corpus:
    """`train`, `weak` and `pool` are cut into sentences. `dev` and `test` are whole records, as they are scored."""

    train: list[Sentence]
    dev: list[Sentence]
    test: list[Sentence]
    pool: Pool
    tokenizer: Tokenizer
    has_spans: bool
    split: Split = field(default_factory=Split)
    weak: list[Sentence] = field(default_factory=list)
    is_made_up: bool = False
    """Whether most of `train` is, to rehearse the types of an initial model."""
    language: str = "en"
    layout: Layout = field(default_factory=Layout)

    @classmethod
    def read(
        cls, experiment: Experiment, initial: Archive | None = None, initial_types: Collection[str] = ()
    ) -> "Corpus":
        """Read all the data of an experiment.

        A model that training goes on from settles the tokenizer and language, and says which records it has seen.
        `initial_types` are the names of its types before any renaming.
        """
        _warn_if_mixed_with_the_sample(experiment)
        records = _read_records(experiment, initial.tokenizer if initial else None)
        if experiment.tokenizer.revision == 1 and records.tokenizer.unspaced and not initial:
            records = _read_records(experiment, replace(records.tokenizer, unspaced=False))
        if experiment.rename and (initial or not experiment.initial_model_path):
            _refuse_unknown_renames(experiment, {*records.former_types, *initial_types})
        experiment = experiment.with_separate_heads(records.layout.heads)
        if not experiment.language:
            language = initial.config["language"] if initial else detect_language(records.gold or records.weak)
            experiment = experiment.in_language(language)
        corpus = _divide(records, experiment, initial)
        _warn_if_misleading(corpus, experiment)
        return corpus._with_noise(experiment.sampling)

    def _with_noise(self, sampling: Sampling) -> "Corpus":
        return replace(
            self,
            train=add_noise(self.train, sampling.train_noise, f"train:{sampling.seed}"),
            dev=add_noise(self.dev, sampling.train_noise, f"dev:{sampling.seed}"),
            test=add_noise(self.test, sampling.test_noise, f"test:{sampling.seed}"),
            weak=add_noise(self.weak, sampling.train_noise, f"weak:{sampling.seed}"),
        )

    def fingerprints(self) -> dict[str, dict[str, Any]]:
        """Return counts and a hash of each data set that was read, by the config key that names it."""
        splits = {"train_data_path": self.train, "validation_data_path": self.dev, "test_data_path": self.test}
        if self.weak:
            splits["weak_data_path"] = self.weak
        raw = {"sentences": len(self.pool), "words": self.pool.word_counts.total(), "sha256": self.pool.digest}
        if self.pool.context_digest:
            raw["context_sha256"] = self.pool.context_digest
        return {key: _fingerprint(sentences) for key, sentences in splits.items()} | {"unlabeled_data_path": raw}


class _Records(NamedTuple):
    """Those of each labelled file, in the model's words."""

    gold: list[Sentence]
    weak: list[Sentence]
    dev: list[Sentence]
    test: list[Sentence]
    fold: list[Sentence]
    tokenizer: Tokenizer
    has_spans: bool
    former_types: set[str]
    """If the experiment renames types, those that the files have."""
    layout: Layout


def _read_records(experiment: Experiment, tokenizer: Tokenizer | None) -> _Records:
    has_gold = bool(experiment.train_data_path)
    # Without gold labels, the weak ones settle the tokenizer and the kind of tags.
    data, layout = (
        read_training_files(experiment, tokenizer) if has_gold else (read_weak(experiment, tokenizer), Layout())
    )
    experiment = experiment.with_separate_heads(layout.heads)
    records, fold = take_fold(data.sentences, experiment.sampling)
    records = experiment.with_its_targets(records)
    if not any(_teaches_something(record, has_spans=data.has_spans) for record in records):
        raise DataError(experiment.training_files, "nothing is labelled: every tag is O or unknown")
    tokenizer = tokenizer or _choose_tokenizer(experiment, records, has_spans=data.has_spans)

    former_types = set(data.former_types)

    def in_words(records: list[Sentence]) -> list[Sentence]:
        return list(filter(None, (recut(record, tokenizer, has_spans=data.has_spans) for record in records)))

    def read_scored(paths: DataPaths | None, given_reader: Any) -> list[Sentence]:
        records = []
        for source in sources_in(paths):
            reader = (source.reader or given_reader or experiment.dataset_reader).build(tokenizer=tokenizer)
            scored = read_labelled(reader, source.path, has_spans=None if layout.heads else data.has_spans)
            scored = _as_the_model_takes_it(scored, experiment)
            former_types.update(scored.former_types)
            records += layout.scored(_renamed(source, experiment), scored)
        return in_words(records)

    records, fold = in_words(records), in_words(fold)
    warn_if_split_otherwise(records, tokenizer)
    gold, weak = (records, []) if has_gold else ([], records)
    if has_gold and experiment.weak_data_path:
        weak_data = read_weak(experiment, tokenizer, replace(data, sentences=gold))
        former_types.update(weak_data.former_types)
        weak = in_words(layout.scored(DataSource(path=experiment.weak_data_path), weak_data))
    dev = read_scored(experiment.validation_data_path, experiment.validation_dataset_reader)
    test = fold or read_scored(experiment.test_data_path, experiment.test_dataset_reader)
    return _Records(gold, weak, dev, test, fold, tokenizer, data.has_spans, former_types, layout)


def _refuse_unknown_renames(experiment: Experiment, types: set[str]) -> None:
    """Raise an error if a type to be renamed is not among `types`, nor in the lists."""
    if not types.issuperset(experiment.renaming.names):
        types = types.union(experiment.read_lists_as_written(types).labels)
    place = "the data or the initial model" if experiment.initial_model_path else "the data"
    experiment.renaming.refuse_unknown(types, place)


def _divide(records: _Records, experiment: Experiment, initial: Archive | None) -> Corpus:
    """Divide the records into training data, dev and test, so that no text that is scored also trains."""
    gold, weak, dev, test, fold, tokenizer, has_spans, _, layout = records
    held_out = HeldOutText([*fold, *experiment.segmenter.build().cut(fold)])
    dev = list(held_out.dropped_from(dev))
    earlier = _split_of(initial, gold) if initial else Split()
    if gold and not dev and experiment.sampling.hold_out != "nothing":
        gold, dev = _hold_out(gold, experiment, earlier)
    gold, train = _sample_and_cut(gold, experiment)
    _warn_of_cut_relations(gold, train)
    if weak:
        weak = apart_from(weak, [*gold, *dev, *test], earlier.dev, held_out, experiment)
    split = earlier.extended(chain(gold, train, weak), dev)
    given = len(train)
    if has_spans and experiment.tokenizer.is_from_format_3_on:  # a run of an older format goes on as it began
        train, dev = with_listed_types(train, dev, weak, experiment)
        if initial:
            train = with_lacking_relations(train, initial)
            lacking = lacking_types(train, initial)
            if lacking:
                train = rehearsed(train, initial, lacking, experiment.random_seed)
                dev = with_unknown_tags_for(dev, initial, lacking)
    pool = with_weak_text(_read_pool(experiment, tokenizer, held_out), weak, experiment)
    assert experiment.language
    is_made_up = len(train) > given
    return Corpus(train, dev, test, pool, tokenizer, has_spans, split, weak, is_made_up, experiment.language, layout)


def read_training_files(experiment: Experiment, tokenizer: Tokenizer | None = None) -> tuple[LabelledData, Layout]:
    """Read the training records that have words, with all their spans and the labels that the model has heads for."""
    read = []
    for source in sources_in(experiment.train_data_path):
        lazy = source.reader or experiment.dataset_reader
        reader = lazy.build(tokenizer=tokenizer or experiment.tokenizer.before_data())
        if experiment.lexicon_path or experiment.rules_path:  # then Rasa's lists need no advice
            reader.report_findings = lambda found: Findings(each for each in found if each.kind != LISTS_UNUSED).warn()
        data = _as_the_model_takes_it(read_labelled(reader, source.path), experiment)
        read.append((_renamed(source, experiment), replace(data, sentences=list(filter(None, data.sentences)))))
    if not experiment.tokenizer.is_from_format_3_on and len(read) == 1:  # a run of an older format goes on as it began
        return read[0][1], Layout()
    return join_training_files(read, experiment.separate_heads)


def _renamed(source: DataSource, experiment: Experiment) -> DataSource:
    return replace(source, types=source.types and list(map(experiment.renaming, source.types)))


def _as_the_model_takes_it(data: LabelledData, experiment: Experiment) -> LabelledData:
    """Return the data with the model's targets and names of types. Inner spans stay, since scores count every span."""
    records = experiment.with_its_targets(data.sentences, nested=True)
    return replace(data, sentences=records).renamed(experiment.renaming)


def add_noise(sentences: list[Sentence], rate: float, seed: str) -> list[Sentence]:
    chance = random.Random(seed)
    if not rate:
        return sentences
    return [
        replace(
            sentence,
            words=[NOISE_WORD if chance.random() < rate else word for word in sentence.words],
            source=replace(sentence.source, spans=None),  # with spans, scoring would split the clean text anew
        )
        for sentence in sentences
    ]


def _teaches_something(record: Sentence, *, has_spans: bool) -> bool:
    return bool(record.labels) or any(tag and (tag != "O" or not has_spans) for tag in record.tags or ())


def _warn_if_mixed_with_the_sample(experiment: Experiment) -> None:
    """Warn if some data paths are the user's and others are still those of the sample corpus."""
    paths = {key: Path(source.path) for key in DATA_PATH_KEYS for source in sources_in(getattr(experiment, key))}
    sample = [key for key, path in paths.items() if path.is_relative_to(LIBRARY)]
    if 0 < len(sample) < len(paths):
        logger.warning(
            "Your data is mixed with seqvat's cooking sample, which is still named by %s. %s drops it.",
            ", ".join(sample),
            flag_or_argument("--train", "Overriding that with None"),
        )


def _choose_tokenizer(experiment: Experiment, train: Sequence[Sentence], *, has_spans: bool) -> Tokenizer:
    sample = []
    if experiment.unlabeled_data_path and experiment.uses_raw_text and experiment.tokenizer.type == "auto":
        reader = experiment.unlabeled_dataset_reader.build(tokenizer=Tokenizer("whitespace"))
        sample = [" ".join(s.words) for s in islice(reader.read_raw(experiment.unlabeled_data_path), _RAW_SAMPLE)]
    return experiment.tokenizer.fit(train, sample, has_spans=has_spans)


def _split_of(initial: Archive, records: Sequence[Sentence]) -> Split:
    """Return the record of which texts trained an earlier model.

    A model of format 1 does not say what trained it. That may have been any record whose words it all knows.
    """
    if initial.split.train:
        return initial.split
    known = set(initial.vocabulary.words)
    return Split().extended((record for record in records if known.issuperset(record.words)), [])


def _hold_out(records: list[Sentence], experiment: Experiment, earlier: Split) -> Halves:
    share, seed = experiment.sampling.validation_share, experiment.sampling.seed
    if len(set(map(text_key, records))) == 1:  # a single document can only give some of its sentences
        records = list(experiment.segmenter.build().cut(records))
    if len(records) < 2:
        raise DataError(experiment.training_files, "one sentence is too few to train on and hold some out for dev")
    halves = None
    if experiment.sampling.hold_out == "distinct":
        halves = hold_out(records, share, seed, earlier) or hold_out(records, share, seed, Split())
    train, dev = with_every_label_in_train(*(halves or hold_out_shuffled(records, share, seed)))
    logger.info("No dev file: holding out %d of the %d training records (sampling.seed).", len(dev), len(records))
    return train, dev


def _sample_and_cut(records: list[Sentence], experiment: Experiment) -> tuple[list[Sentence], list[Sentence]]:
    """Return the records that train, and their sentences.

    Cutting comes first, so that a sample keeps its neighbours.
    """
    cut = list(zip(records, experiment.segmenter.build().cut_each(records), strict=True))
    size = experiment.sampling.labeled
    if records and size:
        if size > len(records):
            raise DataError(experiment.training_files, f"sampling.labeled is {size}, but there are {len(records)}")
        cut = shuffled(cut, f"labelled:{experiment.sampling.seed}")[:size]
    return [record for record, _ in cut], [sentence for _, sentences in cut for sentence in sentences]


def _warn_of_cut_relations(records: Sequence[Sentence], sentences: Sequence[Sentence]) -> None:
    given, kept = (sum(len(each.source.relations or ()) for each in part) for part in (records, sentences))
    if kept < given:
        logger.warning(
            "%s of the %s training relations join two sentences, and are not learned. For short records, "
            "segmenter: 'whole' keeps them.",
            *(f"{given - kept:,}", f"{given:,}"),
        )


def _warn_if_misleading(corpus: Corpus, experiment: Experiment) -> None:
    if not (corpus.train or corpus.dev):
        logger.warning("Weak labels never serve as dev, so the last weights are kept, unscored. Add gold dev data.")
    for name, records in {"dev": corpus.dev, "test": corpus.test}.items():
        if records:
            for caution in cautions(records, experiment.segmenter.build(), corpus.split, has_spans=corpus.has_spans):
                logger.warning("The %s set: %s", name, caution)
    unscored = types_in(corpus.train) - types_in(corpus.dev)
    if experiment.initial_model_path and corpus.dev and unscored:
        logger.warning("The dev set has no %s, so its score says nothing of them.", ", ".join(sorted(unscored)))


def _read_pool(experiment: Experiment, tokenizer: Tokenizer, held_out: HeldOutText) -> Pool:
    path, limit = experiment.unlabeled_data_path, experiment.sampling.unlabeled
    if not path or limit == 0:
        return Pool()
    if not experiment.uses_raw_text:
        logger.warning(
            "Nothing in this config uses raw text, so %s is ignored. Add a regularizer or pool_vectors.", path
        )
        return Pool()
    reader = experiment.unlabeled_dataset_reader.build(tokenizer=tokenizer)
    records = filter(None, (recut(record, tokenizer) for record in read_raw(reader, path)))
    sentences = held_out.dropped_from(experiment.segmenter.build().cut(records))
    # Neighbours take several times the room of the sentences themselves.
    pool = Pool(sentences if experiment.reads_context else (replace(each, source=Source()) for each in sentences))
    if not pool:
        raise DataError(path, "holds no sentences" + (" but those of the fold" if experiment.sampling.fold else ""))
    logger.info("%s: %s; %s raw sentences.", path, reader.describe_format(), f"{len(pool):,}")
    if limit is None or limit >= len(pool):
        return pool
    chosen = set(random.Random(f"raw:{experiment.sampling.seed}").sample(range(len(pool)), limit))
    return Pool(sentence for place, sentence in enumerate(pool) if place in chosen)


def _fingerprint(sentences: Sequence[Sentence]) -> dict[str, Any]:
    fingerprint = {
        "sentences": len(sentences),
        "words": sum(map(len, sentences)),
        "sha256": digest_of_json([(sentence.words, sentence.tags, sentence.columns) for sentence in sentences]),
    }
    if any(sentence.labels or sentence.inner_tags for sentence in sentences):
        fingerprint["targets_sha256"] = digest_of_json(
            [(sentence.labels, sentence.inner_tags) for sentence in sentences]
        )
    if any(sentence.source.relations for sentence in sentences):
        fingerprint["relations_sha256"] = digest_of_json(list(map(relations_of, sentences)))
    if any(sentence.types is not None for sentence in sentences):
        fingerprint["types_sha256"] = digest_of_json([sentence.types for sentence in sentences])
    documents = [sentence.source.document for sentence in sentences]
    if any(documents):  # where documents start settles every sentence's neighbours
        fingerprint["context_sha256"] = digest_of_json([this != following for this, following in pairwise(documents)])
    return fingerprint
