"""Scores, as conlleval computes them. All run from 0 to 1."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import TypeVar

from seqvat.data.sentence import Sentence, relations_of, tags_of
from seqvat.data.spans import OUTSIDE, Relation, Span, Tags, from_layers, to_iob2
from seqvat.inference.readings import Reading

Metrics = dict[str, float]
Labelled = TypeVar("Labelled", Span, Relation)

F1 = "f1-measure-overall"
ACCURACY = "accuracy"
EXACT_MATCH = "exact-match"
RELATION_F1 = "relation-f1"
ON_NEW_TEXT = "-on-new-text"
"""Ends the name of a score on the sentences that did not train the model."""


def score(gold: Sequence[Tags], predicted: Sequence[Tags], *, has_spans: bool) -> Metrics:
    """Accuracy by word, and for span tags of any scheme exact-match precision, recall and F1.

    Words whose gold tag is unknown are left out, and so is any span that touches one.
    """
    return _word_accuracy(gold, predicted) | (span_scores(map(scored_spans, gold, predicted)) if has_spans else {})


def score_readings(gold: Sequence[Sentence], readings: Sequence[Reading], *, has_spans: bool) -> Metrics:
    """`score`, counting the spans of every layer. Sentence labels add their accuracies, and `exact-match`.

    A label's accuracy is over the records that have one. A record matches if its known spans and labels are right.
    """
    metrics = _word_accuracy(list(map(tags_of, gold)), [reading.tags for reading in readings])
    if has_spans:
        metrics |= span_scores(map(all_scored_spans, gold, readings))
    pairs = list(zip(gold, readings, strict=True))
    if related := [scored_relations(*pair) for pair in pairs if pair[0].source.relations is not None]:
        for key, value in span_scores(related).items():
            measure, label = re.fullmatch(r"(\w+)(?:-measure)?(?:-overall|(-.*))", key, re.DOTALL).groups("")  # type: ignore[union-attr]
            metrics[f"relation-{measure}{label}"] = value
    for name in sorted({name for reading in readings for name in reading.labels}):
        if hits := [record.labels[name] == own.best_label(name) for record, own in pairs if name in record.labels]:
            metrics[f"{name}-{ACCURACY}"] = _ratio(sum(hits), len(hits))
    if label_accuracies(metrics):
        metrics[EXACT_MATCH] = _ratio(sum(_matches(*pair, has_spans=has_spans) for pair in pairs), len(pairs))
    return metrics


def all_scored_spans(gold: Sentence, reading: Reading) -> tuple[set[Span], set[Span]]:
    """One record's gold and predicted spans, of every layer."""
    tags = tags_of(gold)
    wanted, found = scored_spans(tags, reading.tags)
    for spans, inner in ((wanted, from_layers(gold.inner_tags)), (found, reading.inner_spans)):
        spans.update(span for span in inner if None not in tags[span.start : span.end])
    return wanted, found


def scored_relations(gold: Sentence, reading: Reading) -> tuple[set[Relation], set[Relation]]:
    """One record's gold and predicted relations. None counts if they, or the tags of one of its spans, are unknown."""
    tags, wanted = tags_of(gold), relations_of(gold)

    def known(relations: Iterable[Relation]) -> set[Relation]:
        return {each for each in relations if all(None not in tags[span.start : span.end] for span in each[:2])}

    return (set(), set()) if wanted is None else (known(wanted), known(reading.relations))


def scored_spans(gold: Tags, predicted: Tags) -> tuple[set[Span], set[Span]]:
    """One sentence's gold and predicted spans."""
    from seqeval.metrics.sequence_labeling import get_entities

    def spans(tags: Tags) -> set[Span]:
        iob2 = [tag or OUTSIDE for tag in to_iob2(tags)]  # seqeval misreads other schemes
        found = (Span(first, last + 1, iob2[first][2:]) for _, first, last in get_entities(iob2))
        return {span for span in found if None not in gold[span.start : span.end]}

    return spans(gold), spans(predicted)


def main_metric(*, has_spans: bool) -> str:
    return F1 if has_spans else ACCURACY


def label_accuracies(metrics: Mapping[str, float], prefix: str = "") -> Metrics:
    """Such as `intent-accuracy`, of the keys that start with `prefix`. A span type's name may end that way too."""
    own = {key.removeprefix(prefix): value for key, value in metrics.items() if key.startswith(prefix)}
    of_spans = ("precision-", "recall-", "f1-measure-", "relation-precision-", "relation-recall-", "relation-f1-")
    return {key: value for key, value in own.items() if key.endswith(f"-{ACCURACY}") and not key.startswith(of_spans)}


def head_scores(metrics: Mapping[str, float], prefix: str = "") -> Metrics:
    """The accuracy of each sentence label, and the F1 of relations."""
    relations = {RELATION_F1: metrics[prefix + RELATION_F1]} if prefix + RELATION_F1 in metrics else {}
    return label_accuracies(metrics, prefix) | relations


def validation_score(metrics: Metrics, *, has_spans: bool) -> float:
    """What training chooses its weights by: the mean of the main metric and the `head_scores`."""
    scores = [metrics.get(main_metric(has_spans=has_spans), 0.0), *head_scores(metrics).values()]
    return sum(scores) / len(scores)


def main_score(metrics: Metrics, split: str) -> float | None:
    """F1 where `split` has one, and its accuracy otherwise."""
    return metrics.get(_main_key(metrics, split))


def headline(metrics: Metrics, split: str | None = None) -> str:
    """Such as `F1 0.8123`, or `F1 0.8123, intent-accuracy 0.9500`. A text classifier has no F1 to speak of."""
    key, prefix = _main_key(metrics, split), f"{split}_" if split else ""
    scores = head_scores(metrics, prefix)
    has_types = any(name.startswith(f"{prefix}f1-measure-") and name != key for name in metrics)
    if has_types or not scores or not key.endswith(F1):
        scores = {"F1" if key.endswith(F1) else ACCURACY: metrics[key]} | scores
    return ", ".join(f"{name} {value:.4f}" for name, value in (scores | on_new_text(metrics, prefix)).items())


def on_new_text(metrics: Mapping[str, float], prefix: str = "") -> Metrics:
    """By their names in words."""
    own = (key for key in metrics if key.startswith(prefix) and key.endswith(ON_NEW_TEXT))
    return {key.removeprefix(prefix).replace("-", " ").replace("f1", "F1"): metrics[key] for key in own}


def _main_key(metrics: Metrics, split: str | None) -> str:
    prefix = f"{split}_" if split else ""
    return prefix + main_metric(has_spans=prefix + F1 in metrics)


def _word_accuracy(gold: Sequence[Tags], predicted: Sequence[Tags]) -> Metrics:
    pairs = [pair for tags in zip(gold, predicted, strict=True) for pair in zip(*tags, strict=True) if pair[0]]
    return {ACCURACY: _ratio(sum(wanted == found for wanted, found in pairs), len(pairs))}


def span_scores(pairs: Iterable[tuple[set[Labelled], set[Labelled]]]) -> Metrics:
    correct, found, wanted = Counter[str](), Counter[str](), Counter[str]()
    for gold_spans, predicted_spans in pairs:
        for counts, spans in ((wanted, gold_spans), (found, predicted_spans), (correct, gold_spans & predicted_spans)):
            counts.update(span.label for span in spans)
    metrics = _precision_recall_f1("overall", correct.total(), found.total(), wanted.total())
    for label in sorted(wanted | found):
        name = "overall-type" if label == "overall" else label
        metrics |= _precision_recall_f1(name, correct[label], found[label], wanted[label])
    return metrics


def _matches(gold: Sentence, reading: Reading, *, has_spans: bool) -> bool:
    if any(reading.best_label(name) != gold.labels[name] for name in reading.labels.keys() & gold.labels.keys()):
        return False
    if has_spans:
        wanted, found = all_scored_spans(gold, reading)
        return wanted == found
    return all(tag in (None, predicted) for tag, predicted in zip(tags_of(gold), reading.tags, strict=True))


def _precision_recall_f1(name: str, correct: int, found: int, wanted: int) -> Metrics:
    return {
        f"precision-{name}": _ratio(correct, found),
        f"recall-{name}": _ratio(correct, wanted),
        f"f1-measure-{name}": _ratio(2 * correct, found + wanted),
    }


def _ratio(part: int, whole: int) -> float:
    return part / whole if whole else 0.0
