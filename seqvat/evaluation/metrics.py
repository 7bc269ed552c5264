"""Scores, as conlleval computes them, and the keys that they have in JSON. All run from 0 to 1.

A score's key is only ever written or looked up. Code that needs to know what a score is about reads `Scores`.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, TypeVar

from seqvat.data.sentence import Sentence, labels_type, relations_of, tags_of
from seqvat.data.spans import OUTSIDE, Relation, Span, Tags, from_layers, to_layers, to_spans
from seqvat.inference.readings import Reading

Metrics = dict[str, float]
Labelled = TypeVar("Labelled", Span, Relation)

F1 = "f1-measure-overall"
ACCURACY = "accuracy"
EXACT_MATCH = "exact-match"
RELATION_F1 = "relation-f1"
CHOSEN = "validation-metric"
"""The score by `trainer.validation_metric`, if a config has one."""
LOSS_PREFIX = "training_loss_"


@dataclass(frozen=True)
class MainMetric:
    """A score that sums up one of a model's outputs: its tags, a sentence label, or its relations."""

    key: str
    name: str
    """What a person reads."""
    stem: str
    """What the keys of related figures start with, as in `f1-interval`."""
    is_f1: bool = False
    """Whether it is an F1, and so has a precision and a recall. Otherwise it is an accuracy."""

    @property
    def key_on_new_text(self) -> str:
        return f"{self.stem}-on-new-text"

    @property
    def name_on_new_text(self) -> str:
        return f"{self.name} on new text"


SPAN_METRIC = MainMetric(F1, "F1", "f1", is_f1=True)
WORD_METRIC = MainMetric(ACCURACY, ACCURACY, ACCURACY)
RELATION_METRIC = MainMetric(RELATION_F1, "relation F1", RELATION_F1, is_f1=True)


def tag_metric(*, has_spans: bool) -> MainMetric:
    """Return the metric of a model's tags: F1 if they mark spans, and accuracy if they are plain."""
    return SPAN_METRIC if has_spans else WORD_METRIC


def label_metric(name: str) -> MainMetric:
    """Return the metric of a sentence label, such as "intent"."""
    key = f"{name}-{ACCURACY}"
    return MainMetric(key, f"{name} {ACCURACY}", key)


def main_metric(*, has_spans: bool) -> str:
    """Return the key of `tag_metric`."""
    return tag_metric(has_spans=has_spans).key


class MatchCounts(NamedTuple):
    """How many spans or relations are correct, how many were predicted, and how many the gold data has."""

    correct: int
    predicted: int
    gold: int

    @classmethod
    def total(cls, parts: Iterable["MatchCounts"]) -> "MatchCounts":
        correct = predicted = gold = 0
        for part in parts:
            correct += part.correct
            predicted += part.predicted
            gold += part.gold
        return cls(correct, predicted, gold)

    @property
    def precision(self) -> float:
        return _ratio(self.correct, self.predicted)

    @property
    def recall(self) -> float:
        return _ratio(self.correct, self.gold)

    @property
    def f1(self) -> float:
        return _ratio(2 * self.correct, self.predicted + self.gold)


@dataclass(frozen=True)
class Scores:
    """All the scores of one model on one set of records."""

    word_accuracy: float
    spans: Mapping[str, MatchCounts] | None = None
    """By type. It is None if the tags are plain."""
    relations: Mapping[str, MatchCounts] | None = None
    """By label. It is None if no record's relations are known."""
    label_accuracies: Mapping[str, float] = field(default_factory=dict)
    """By the name of the sentence label, over the records that have one."""
    exact_match: float | None = None
    """The share of records whose known spans and sentence labels are all right. It needs a sentence label."""

    @property
    def main(self) -> dict[MainMetric, float]:
        """The score of the tags, then that of each sentence label, then that of the relations."""
        if self.spans is None:
            scores = {WORD_METRIC: self.word_accuracy}
        else:
            scores = {SPAN_METRIC: MatchCounts.total(self.spans.values()).f1}
        for name, accuracy in self.label_accuracies.items():
            scores[label_metric(name)] = accuracy
        if self.relations is not None:
            scores[RELATION_METRIC] = MatchCounts.total(self.relations.values()).f1
        return scores

    @property
    def validation_score(self) -> float:
        """The mean of the main scores, which training chooses its weights by."""
        scores = self.main.values()
        return sum(scores) / len(scores)

    def to_metrics(self) -> Metrics:
        """Return every score under its public key."""
        metrics = {ACCURACY: self.word_accuracy}
        if self.spans is not None:
            metrics |= _span_metrics(self.spans)
        if self.relations is not None:
            metrics |= _relation_metrics(self.relations)
        for name, accuracy in self.label_accuracies.items():
            metrics[label_metric(name).key] = accuracy
        if self.exact_match is not None:
            metrics[EXACT_MATCH] = self.exact_match
        return metrics


def score(gold: Sequence[Tags], predicted: Sequence[Tags], *, has_spans: bool) -> Metrics:
    """Return accuracy by word, and for span tags of any scheme exact-match precision, recall and F1.

    Words whose gold tag is unknown are left out, and so is any span that touches one.
    """
    spans = None
    if has_spans:
        spans = count_by_label(map(scored_spans, gold, predicted))
    return Scores(_word_accuracy(gold, predicted), spans).to_metrics()


def score_readings(gold: Sequence[Sentence], readings: Sequence[Reading], *, has_spans: bool) -> Scores:
    """Score the tags, the spans of every layer, the relations and the sentence labels of a model's readings."""
    pairs = list(zip(gold, readings, strict=True))
    word_accuracy = _word_accuracy(list(map(tags_of, gold)), list(map(scored_tags, gold, readings)))

    spans = None
    if has_spans:
        spans = count_by_label(map(all_scored_spans, gold, readings))

    relations = None
    if any(record.source.relations is not None for record in gold):
        relations = count_by_label(map(scored_relations, gold, readings))

    label_accuracies = {}
    for name in sorted({name for reading in readings for name in reading.labels}):
        hits = [record.labels[name] == reading.best_label(name) for record, reading in pairs if name in record.labels]
        if hits:
            label_accuracies[name] = _ratio(sum(hits), len(hits))

    exact_match = None
    if label_accuracies:
        matching = sum(is_exact_match(record, reading, has_spans=has_spans) for record, reading in pairs)
        exact_match = _ratio(matching, len(pairs))
    return Scores(word_accuracy, spans, relations, label_accuracies, exact_match)


def span_scores(pairs: Iterable[tuple[set[Labelled], set[Labelled]]]) -> Metrics:
    """Return precision, recall and F1, overall and by type, from each sentence's gold and predicted spans."""
    return _span_metrics(count_by_label(pairs))


def count_by_label(pairs: Iterable[tuple[set[Labelled], set[Labelled]]]) -> dict[str, MatchCounts]:
    """Count each label's matches, from the gold and the predicted spans or relations of each sentence."""
    correct, predicted, gold = Counter[str](), Counter[str](), Counter[str]()
    for gold_items, predicted_items in pairs:
        correct.update(item.label for item in gold_items & predicted_items)
        predicted.update(item.label for item in predicted_items)
        gold.update(item.label for item in gold_items)
    return {label: MatchCounts(correct[label], predicted[label], gold[label]) for label in sorted(gold | predicted)}


def scored_spans(gold: Tags, predicted: Tags) -> tuple[set[Span], set[Span]]:
    """Return one sentence's gold and predicted spans, without those that touch a word of unknown tag."""
    return _known_spans(to_spans(gold), gold), _known_spans(to_spans(predicted), gold)


def all_scored_spans(gold: Sentence, reading: Reading) -> tuple[set[Span], set[Span]]:
    """Return `scored_spans` for every layer of one record, of the types that it labels."""
    wanted = from_layers([tags_of(gold), *gold.inner_tags])
    found = [*to_spans(reading.tags), *reading.inner_spans]
    return {span for span in wanted if _is_scored(span, gold)}, {span for span in found if _is_scored(span, gold)}


def as_scored(gold: Sentence, reading: Reading, *, has_spans: bool) -> tuple[Sentence, Sentence]:
    """Return a gold record and the same words as the model labels them, both with only what can be scored."""

    def with_tags(record: Sentence, tags: Tags, inner_tags: Sequence[Sequence[str]] = ()) -> Sentence:
        known = [None if gold_tag is None else tag for gold_tag, tag in zip(tags_of(gold), tags, strict=True)]
        return replace(record, tags=known, inner_tags=inner_tags)

    def with_spans(record: Sentence, spans: set[Span]) -> Sentence:
        outer, *inner = to_layers(spans, len(gold)) or [[OUTSIDE] * len(gold)]
        return with_tags(record, outer, inner)

    labels = {name: reading.best_label(name) or "" for name in reading.labels}
    predicted = replace(gold.without_targets(), labels=labels)
    if not has_spans:
        return gold, with_tags(predicted, reading.tags)
    wanted, found = all_scored_spans(gold, reading)
    return with_spans(gold, wanted), with_spans(predicted, found)


def scored_tags(gold: Sentence, reading: Reading) -> Tags:
    """Return the predicted tags, with O for those of a type that the record does not label, where it has O."""
    if gold.types is None:
        return reading.tags
    pairs = zip(tags_of(gold), reading.tags, strict=True)
    return [OUTSIDE if gold_tag == OUTSIDE and not labels_type(gold, tag[2:]) else tag for gold_tag, tag in pairs]


def scored_relations(gold: Sentence, reading: Reading) -> tuple[set[Relation], set[Relation]]:
    """Return one record's gold and predicted relations, without those of a span that is not scored.

    Both sets are empty if nobody has labelled the record's relations.
    """
    gold_relations = relations_of(gold)
    if gold_relations is None:
        return set(), set()

    def known(relations: Iterable[Relation]) -> set[Relation]:
        return {each for each in relations if _is_scored(each.head, gold) and _is_scored(each.tail, gold)}

    return known(gold_relations), known(reading.relations)


def word_counts(gold: Tags, predicted: Tags) -> MatchCounts:
    """Count one sentence's words that have the right tag, among those whose gold tag is known."""
    hits = [gold_tag == tag for gold_tag, tag in zip(gold, predicted, strict=True) if gold_tag]
    return MatchCounts(sum(hits), len(hits), len(hits))


def is_exact_match(gold: Sentence, reading: Reading, *, has_spans: bool) -> bool:
    """Tell whether all of a record's known spans and sentence labels are right."""
    for name in reading.labels.keys() & gold.labels.keys():
        if reading.best_label(name) != gold.labels[name]:
            return False
    if has_spans:
        gold_spans, predicted_spans = all_scored_spans(gold, reading)
        return gold_spans == predicted_spans
    return all(tag in (None, predicted) for tag, predicted in zip(tags_of(gold), reading.tags, strict=True))


def main_score(metrics: Metrics, split: str) -> float | None:
    """Look up a run's score on `split`: by its validation metric, or else its F1, or else its accuracy."""
    keys = (f"{split}_{name}" for name in (CHOSEN, F1, ACCURACY))
    return next((metrics[key] for key in keys if key in metrics), None)


def losses_in(record: Mapping[str, float]) -> Metrics:
    """Return the training losses in one record of a run's history, by their names."""
    return {key.removeprefix(LOSS_PREFIX): value for key, value in record.items() if key.startswith(LOSS_PREFIX)}


def _span_metrics(by_type: Mapping[str, MatchCounts]) -> Metrics:
    rows = {"overall": MatchCounts.total(by_type.values())}
    for label, counts in by_type.items():
        rows[_label_in_keys(label)] = counts
    metrics = {}
    for name, counts in rows.items():
        metrics[f"precision-{name}"] = counts.precision
        metrics[f"recall-{name}"] = counts.recall
        metrics[f"f1-measure-{name}"] = counts.f1
    return metrics


def _relation_metrics(by_label: Mapping[str, MatchCounts]) -> Metrics:
    rows = {"": MatchCounts.total(by_label.values())}
    for label, counts in by_label.items():
        rows[f"-{_label_in_keys(label)}"] = counts
    metrics = {}
    for suffix, counts in rows.items():
        metrics[f"relation-precision{suffix}"] = counts.precision
        metrics[f"relation-recall{suffix}"] = counts.recall
        metrics[f"{RELATION_F1}{suffix}"] = counts.f1
    return metrics


def _label_in_keys(label: str) -> str:
    """Keep a type that is called "overall" from taking the keys of the total."""
    return "overall-type" if label == "overall" else label


def _known_spans(spans: Iterable[Span], gold: Tags) -> set[Span]:
    return {span for span in spans if _is_known(span, gold)}


def _is_scored(span: Span, gold: Sentence) -> bool:
    """Tell whether a record's labels say if this span is there."""
    return labels_type(gold, span.label) and gold.tags is not None and _is_known(span, gold.tags)


def _is_known(span: Span, gold: Tags) -> bool:
    return None not in gold[span.start : span.end]


def _word_accuracy(gold: Sequence[Tags], predicted: Sequence[Tags]) -> float:
    counts = MatchCounts.total(word_counts(*pair) for pair in zip(gold, predicted, strict=True))
    return counts.recall


def _ratio(part: int, whole: int) -> float:
    return part / whole if whole else 0.0
