"""A model against labelled data: what `seqvat evaluate` and `Predictor.evaluate` share."""

import logging
import os
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain

from seqvat.data.retokenizing import recut
from seqvat.data.seen_texts import cautions, text_key
from seqvat.data.sentence import Sentence, tags_of
from seqvat.data.spans import from_layers
from seqvat.evaluation.gold import read_gold_records
from seqvat.evaluation.matching import Match, SpanSets, match_spans, span_sets
from seqvat.evaluation.metrics import F1, ON_NEW_TEXT, Metrics, label_accuracies, main_metric, score_readings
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
from seqvat.inference.predictor import BasePredictor
from seqvat.inference.readings import Reading

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Evaluation:
    """Gold records, and a model's reading of each over the same words."""

    sentences: list[Sentence]
    readings: list[Reading]
    has_spans: bool
    new_text: list[Sentence] | None = None
    """The records with unknown labels in each sentence that trained the model. None for a model that cannot tell."""

    @classmethod
    def of(cls, predictor: BasePredictor, records: Sequence[Sentence]) -> "Evaluation":
        if not predictor.signatures:
            records = [
                replace(each, source=replace(each.source, relations=None))
                if each.source.relations is not None
                else each
                for each in records
            ]
        gold, readings = read_gold_records(predictor, records)
        trained, cut = predictor.description.split.train, predictor.segmenter.cut_each(gold)
        new_text = [_only_new(*each, trained) for each in zip(gold, cut, strict=True)] if trained else None
        return cls(gold, readings, predictor.tagset.has_spans, new_text)

    def metrics(self) -> Metrics:
        beside = {metric + ON_NEW_TEXT: value for metric, value in self.differing_on_new_text.items()}
        return self._scores | beside

    @cached_property
    def on_new_text(self) -> "Evaluation":
        return Evaluation(self.new_text or self.sentences, self.readings, self.has_spans)

    @cached_property
    def differing_on_new_text(self) -> Metrics:
        """The main scores on the sentences that did not train the model, where those differ by a point."""
        if self.new_text in (None, self.sentences):
            return {}
        scores, pairs = self.on_new_text._scores, self.on_new_text.pairs
        main = [main_metric(has_spans=self.has_spans)] if any(wanted for wanted, _ in pairs) else []
        differing = (key for key in (*main, *label_accuracies(scores)) if abs(scores[key] - self._scores[key]) >= 0.01)
        return {"f1" if key == F1 else key: scores[key] for key in differing}

    @cached_property
    def _scores(self) -> Metrics:
        return score_readings(self.sentences, self.readings, has_spans=self.has_spans)

    @cached_property
    def pairs(self) -> SpanSets:
        return [span_sets(*pair, has_spans=self.has_spans) for pair in zip(self.sentences, self.readings, strict=True)]

    @cached_property
    def matches(self) -> list[Match]:
        return list(match_spans(self.pairs, self.readings))

    @cached_property
    def label_names(self) -> list[str]:
        """The sentence labels, such as "intent", that the model predicts and some record has."""
        predicted = {name for reading in self.readings for name in reading.labels}
        return sorted(predicted.intersection(name for record in self.sentences for name in record.labels))


def _only_new(record: Sentence, sentences: Sequence[Sentence], trained: Collection[str]) -> Sentence:
    is_new = [text_key(sentence) not in trained for sentence in sentences]
    if all(is_new):
        return record
    each_word = chain.from_iterable([new] * len(sentence) for new, sentence in zip(is_new, sentences, strict=True))
    tags = [tag if new else None for tag, new in zip(tags_of(record), each_word, strict=True)]
    return replace(record, tags=tags, labels=record.labels if any(is_new) else {})


def read_scored(predictor: BasePredictor, data: Data, reader: Node | None = None) -> tuple[str, list[Sentence]]:
    """Its name and its records. The data is read as the model's own was, but for what `reader` changes."""
    own = (predictor.description.config.get(f"{kind}dataset_reader") for kind in ("test_", "validation_", ""))
    node = patched_reader(next(filter(None, own), "auto"), reader)
    with as_path(data, "test") as path:
        built = build_reader(reader_for_memory(node) if is_in_memory(path) else node, predictor.tokenizer)
        return path, read_labelled(built, path, has_spans=predictor.tagset.has_spans).sentences


def evaluate(predictor: BasePredictor, data: Data, reader: Node | None = None) -> Evaluation:
    """Warns where a score would mislead."""
    config, split, has_spans = predictor.description.config, predictor.description.split, predictor.tagset.has_spans
    path, records = read_scored(predictor, data, reader)
    records = keep_targets(records, labels=predictor.labels, nested=True, relations=bool(predictor.signatures))
    if not predictor.nests and (inner := sum(len(from_layers(record.inner_tags)) for record in records)):
        logger.warning("%s: %d inner spans count too, and only the `nested` recipe can find them.", path, inner)
    warn_of_unseen_tags(records, predictor.tagset)
    warn_of_unseen_labels(records, predictor.labels)
    as_read = [recut(record, predictor.tokenizer, has_spans=has_spans) for record in records]
    for caution in cautions(as_read, predictor.segmenter, split, has_spans=has_spans):
        logger.warning("%s: %s", path, caution)
    # Format 1 keeps no record of its texts, only the path of their file.
    trained_on = config.get("train_data_path")
    if trained_on and not split.train and os.path.realpath(path) == os.path.realpath(trained_on):
        logger.warning("%s: this is the model's training file, so its scores flatter.", path)
    return Evaluation.of(predictor, records)
