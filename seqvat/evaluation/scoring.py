"""A model against labelled data: what `seqvat evaluate` and `Predictor.evaluate` share."""

import logging
import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from seqvat.common.errors import ConfigError
from seqvat.data.renaming import Renaming
from seqvat.data.retokenizing import recut
from seqvat.data.seen_texts import cautions, text_key
from seqvat.data.sentence import Sentence, tags_of
from seqvat.data.spans import Relation, Tags, from_layers, to_units
from seqvat.data.type_sets import as_a_scored_file, types_marked_in
from seqvat.evaluation.gold import read_gold_records
from seqvat.evaluation.matching import Match, SpanSets, match_spans, span_sets
from seqvat.evaluation.metrics import (
    MainMetric,
    Metrics,
    Scores,
    as_scored,
    label_metric,
    score_readings,
    scored_relations,
    tag_metric,
)
from seqvat.evaluation.named_metrics import Metric, metrics_of
from seqvat.formats.readers.records.memory import Data, as_path, is_in_memory
from seqvat.formats.reading import (
    Node,
    build_reader,
    patched_reader,
    read_labelled,
    reader_for_memory,
    warn_of_unseen_labels,
    warn_of_unseen_tags,
)
from seqvat.formats.targets import keep_targets
from seqvat.inference.head_outputs import SeparateLayerOutput
from seqvat.inference.predictor import BasePredictor
from seqvat.inference.readings import Reading

logger = logging.getLogger(__name__)

_NOTABLE_DIFFERENCE = 0.01  # between a score and the same score on new text


@dataclass(frozen=True)
class Evaluation:
    """Gold records, and a model's reading of each over the same words."""

    sentences: list[Sentence]
    readings: list[Reading]
    has_spans: bool
    new_text: list[Sentence] | None = None
    """The records with unknown labels in each sentence that trained the model. None for a model that cannot tell."""
    named_metrics: Mapping[str, Metric] = field(default_factory=dict)
    """Those that the model's config asks for."""

    @classmethod
    def of(cls, predictor: BasePredictor, records: Sequence[Sentence]) -> "Evaluation":
        """Have a model tag labelled records."""
        if not predictor.signatures:
            records = [_without_relations(record) for record in records]
        gold, readings = read_gold_records(predictor, records)
        trained = predictor.description.split.train
        new_text = None
        if trained:
            cut = predictor.segmenter.cut_each(gold)
            new_text = [_only_new(record, sentences, trained) for record, sentences in zip(gold, cut, strict=True)]
        return cls(gold, readings, predictor.tagset.has_spans, new_text, _named_metrics(predictor))

    @classmethod
    def of_tags(cls, gold: Sequence[Tags], predicted: Sequence[Tags], *, has_spans: bool) -> "Evaluation":
        """Pair gold tags with tags that were predicted elsewhere, and have no words and no probabilities."""
        sentences = [Sentence([""] * len(tags), tags) for tags in gold]
        readings = []
        for tags in predicted:
            spans = dict.fromkeys(to_units(tags, has_spans=has_spans), 1.0)
            readings.append(Reading([tag or "" for tag in tags], spans))
        return cls(sentences, readings, has_spans)

    def metrics(self) -> Metrics:
        """Return every score under its public key."""
        metrics = self.scores.to_metrics()
        for metric, value in self.differing_on_new_text.items():
            metrics[metric.key_on_new_text] = value
        return metrics | self.named_scores

    @cached_property
    def named_scores(self) -> Metrics:
        if not self.named_metrics:
            return {}
        gold, predicted = [], []
        for record, reading in zip(self.sentences, self.readings, strict=True):
            wanted, found = as_scored(record, reading, has_spans=self.has_spans)
            gold.append(wanted)
            predicted.append(found)
        return {name: float(metric(gold, predicted)) for name, metric in self.named_metrics.items()}

    @cached_property
    def scores(self) -> Scores:
        return score_readings(self.sentences, self.readings, has_spans=self.has_spans)

    @cached_property
    def on_new_text(self) -> "Evaluation":
        """The evaluation in which only the sentences that did not train the model count."""
        return Evaluation(self.new_text or self.sentences, self.readings, self.has_spans)

    @cached_property
    def differing_on_new_text(self) -> dict[MainMetric, float]:
        """The scores of tags and sentence labels on new text, where they differ by a point from those on all."""
        if self.new_text is None or self.new_text == self.sentences:
            return {}
        new = self.on_new_text
        metrics = []
        if any(gold for gold, _ in new.pairs):
            metrics.append(tag_metric(has_spans=self.has_spans))
        metrics.extend(label_metric(name) for name in new.scores.label_accuracies)
        on_all, on_new = self.scores.main, new.scores.main
        return {each: on_new[each] for each in metrics if abs(on_new[each] - on_all[each]) >= _NOTABLE_DIFFERENCE}

    @cached_property
    def pairs(self) -> SpanSets:
        """The gold and the predicted spans of each record."""
        pairs = zip(self.sentences, self.readings, strict=True)
        return [span_sets(record, reading, has_spans=self.has_spans) for record, reading in pairs]

    @cached_property
    def relation_pairs(self) -> list[tuple[set[Relation], set[Relation]]]:
        """The gold and the predicted relations of each record."""
        pairs = zip(self.sentences, self.readings, strict=True)
        return [scored_relations(record, reading) for record, reading in pairs]

    @cached_property
    def has_relations(self) -> bool:
        """Whether the model predicts relations, and those of some record are known."""
        return any(record.source.relations is not None for record in self.sentences)

    @cached_property
    def matches(self) -> list[Match]:
        return list(match_spans(self.pairs, self.readings))

    @cached_property
    def label_names(self) -> list[str]:
        """The sentence labels, such as "intent", that the model predicts and some record has."""
        predicted = {name for reading in self.readings for name in reading.labels}
        labelled = {name for record in self.sentences for name in record.labels}
        return sorted(predicted & labelled)


def _named_metrics(predictor: BasePredictor) -> dict[str, Metric]:
    try:
        return metrics_of(predictor.description.config, has_spans=predictor.tagset.has_spans)
    except ConfigError as error:  # the model tags without the plugin that defines one
        logger.warning("The config's own metrics are left out: %s", error)
        return {}


def _without_relations(record: Sentence) -> Sentence:
    if record.source.relations is None:
        return record
    return replace(record, source=replace(record.source, relations=None))


def _only_new(record: Sentence, sentences: Sequence[Sentence], trained: Collection[str]) -> Sentence:
    """Make the record's tags unknown in each of its sentences that trained the model."""
    is_new = [text_key(sentence) not in trained for sentence in sentences]
    if all(is_new):
        return record
    word_is_new = []
    for sentence, sentence_is_new in zip(sentences, is_new, strict=True):
        word_is_new += [sentence_is_new] * len(sentence)
    tags = [tag if new else None for tag, new in zip(tags_of(record), word_is_new, strict=True)]
    labels = record.labels if any(is_new) else {}
    return replace(record, tags=tags, labels=labels)


def read_scored(predictor: BasePredictor, data: Data, reader: Node | None = None) -> tuple[str, list[Sentence]]:
    """Read labelled data as the model's was read, but for what `reader` changes. Return its name and its records."""
    config = predictor.description.config
    configured = (
        config.get("test_dataset_reader") or config.get("validation_dataset_reader") or config.get("dataset_reader")
    )
    node = patched_reader(configured or "auto", reader)
    heads = predictor.description.heads
    separate = {label for head in heads if isinstance(head, SeparateLayerOutput) for label in head.tagset.labels}
    with as_path(data, "test") as path:
        if is_in_memory(path):
            node = reader_for_memory(node)
        built = build_reader(node, predictor.tokenizer)
        labelled = read_labelled(built, path, has_spans=None if separate else predictor.tagset.has_spans)
    records = labelled.renamed(_renaming_of(predictor)).sentences
    return path, as_a_scored_file(records, predictor.description.type_sets, separate, has_spans=labelled.has_spans)


def _renaming_of(predictor: BasePredictor) -> Renaming:
    """Return those renames of a model's run that cannot harm data which has the new names already."""
    names, types = Renaming.of(predictor.description.config.get("rename") or ()).names, predictor.span_labels
    return Renaming({old: new for old, new in names.items() if old not in types and new in types})


def evaluate(predictor: BasePredictor, data: Data, reader: Node | None = None) -> Evaluation:
    """Read labelled data and have a model tag it. Warn where a score on it would mislead."""
    path, records = read_scored(predictor, data, reader)
    records = keep_targets(records, labels=predictor.labels, nested=True, relations=bool(predictor.signatures))
    _warn_of_what_the_model_cannot_find(predictor, path, records)
    _warn_of_types_that_a_head_shares(predictor, path, records)
    _warn_of_flattering_data(predictor, path, records)
    return Evaluation.of(predictor, records)


def _warn_of_what_the_model_cannot_find(predictor: BasePredictor, path: str, records: Sequence[Sentence]) -> None:
    inner_spans = sum(len(from_layers(record.inner_tags)) for record in records)
    if inner_spans and not predictor.nests:
        logger.warning("%s: %d inner spans count too, and only the `nested` recipe can find them.", path, inner_spans)
    warn_of_unseen_tags(records, predictor.tagset)
    warn_of_unseen_labels(records, predictor.labels)


def _warn_of_types_that_a_head_shares(predictor: BasePredictor, path: str, records: Sequence[Sentence]) -> None:
    marked = types_marked_in(records)
    for head in predictor.description.heads:
        shared = sorted(label for label in marked if f"{head.name}.{label}" in head.tagset.labels)
        if shared:
            logger.warning(
                "%s: %s is scored on the main output. To score the head %r, rename it to %s.%s in the data.",
                *(path, shared[0], head.name, head.name, shared[0]),
            )


def _warn_of_flattering_data(predictor: BasePredictor, path: str, records: Sequence[Sentence]) -> None:
    split, has_spans = predictor.description.split, predictor.tagset.has_spans
    as_read = [recut(record, predictor.tokenizer, has_spans=has_spans) for record in records]
    for caution in cautions(as_read, predictor.segmenter, split, has_spans=has_spans):
        logger.warning("%s: %s", path, caution)
    # Format 1 keeps no record of its texts, only the path of their file.
    trained_on = predictor.description.config.get("train_data_path")
    if trained_on and not split.train and os.path.realpath(path) == os.path.realpath(trained_on):
        logger.warning("%s: this is the model's training file, so its scores flatter.", path)
