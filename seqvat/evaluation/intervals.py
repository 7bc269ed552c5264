"""An evaluation's scores with their 95% intervals.

An interval comes from resampling *units*. A unit is a document, or a record if the file marks few documents.
"""

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

import numpy as np

from seqvat.data.sentence import Sentence, tags_of
from seqvat.evaluation.metrics import (
    RELATION_METRIC,
    Labelled,
    MainMetric,
    MatchCounts,
    is_exact_match,
    label_metric,
    scored_tags,
    tag_metric,
    word_counts,
)
from seqvat.evaluation.scoring import Evaluation
from seqvat.evaluation.statistics import IntervalEstimate, estimate_f1

_FEWEST_DOCUMENTS = 5  # fewer show too little spread, so their records are resampled


class GroupScore(NamedTuple):
    """The counts and the F1 of one group of spans or relations, such as those of a type."""

    counts: MatchCounts
    f1: IntervalEstimate


def resampled_units(records: Sequence[Sentence]) -> list[int]:
    """Give each record the number of its unit. Errors within a document go together, so it is resampled whole."""
    keys: list[Hashable] = []
    for number, record in enumerate(records):
        document = record.source.document
        keys.append(number if document is None else document)
    if len(set(keys)) < _FEWEST_DOCUMENTS:
        return list(range(len(records)))
    return numbered(keys)


def numbered(keys: Sequence[Hashable]) -> list[int]:
    """Replace each key by a number, counting from 0 in the order in which they first come."""
    numbers = {key: number for number, key in enumerate(dict.fromkeys(keys))}
    return [numbers[key] for key in keys]


def counts_by_group(
    pairs: Sequence[tuple[set[Labelled], set[Labelled]]],
    units: Sequence[int],
    group_of: Callable[[int, Labelled], str] | None = None,
) -> tuple[list[str], np.ndarray]:
    """Count the correct, predicted and gold items of each unit and group. Return the groups and (units, groups, 3).

    An item's group is its label, unless `group_of` names another from the record's number and the item.
    """
    tally = Counter[tuple[int, str, int]]()
    for number, (gold, predicted) in enumerate(pairs):
        for column, items in enumerate((gold & predicted, predicted, gold)):
            for item in items:
                group = group_of(number, item) if group_of else item.label
                tally[units[number], group, column] += 1
    groups = sorted({group for _, group, _ in tally})
    group_numbers = {group: number for number, group in enumerate(groups)}
    counts = np.zeros((_number_of_units(units), len(groups), 3), np.int32)
    for (unit, group, column), count in tally.items():
        counts[unit, group_numbers[group], column] = count
    return groups, counts


def counts_by_metric(evaluation: Evaluation, units: Sequence[int]) -> dict[MainMetric, np.ndarray]:
    """Count each unit's correct, predicted and gold items (units, 3) for each main metric, which is their F1."""
    _, span_counts = counts_by_group(evaluation.pairs, units)
    counts = {tag_metric(has_spans=evaluation.has_spans): span_counts.sum(1)}
    for name in evaluation.label_names:
        label_counts = np.zeros((_number_of_units(units), 3), np.int32)
        for unit, record, reading in zip(units, evaluation.sentences, evaluation.readings, strict=True):
            if name in record.labels:
                is_correct = record.labels[name] == reading.best_label(name)
                label_counts[unit] += (is_correct, 1, 1)
        counts[label_metric(name)] = label_counts
    if evaluation.has_relations:
        _, relation_counts = counts_by_group(evaluation.relation_pairs, units)
        counts[RELATION_METRIC] = relation_counts.sum(1)
    return counts


def main_scores(evaluation: Evaluation, units: Sequence[int] | None = None) -> dict[MainMetric, GroupScore]:
    """Score each main metric. Without `units`, those of `resampled_units` are resampled."""
    if units is None:
        units = resampled_units(evaluation.sentences)
    counts = counts_by_metric(evaluation, units)
    scores = _column_scores(np.stack(list(counts.values()), axis=1))
    return dict(zip(counts, scores, strict=True))


def scores_on_new_text(evaluation: Evaluation, units: Sequence[int] | None = None) -> dict[MainMetric, GroupScore]:
    """Score the metrics that differ on the sentences that did not train the model, on those sentences."""
    if not evaluation.differing_on_new_text:
        return {}
    scores = main_scores(evaluation.on_new_text, units)
    return {metric: scores[metric] for metric in evaluation.differing_on_new_text}


def group_scores(
    pairs: Sequence[tuple[set[Labelled], set[Labelled]]],
    units: Sequence[int],
    group_of: Callable[[int, Labelled], str] | None = None,
) -> dict[str, GroupScore]:
    """Score each of the groups of `counts_by_group`."""
    groups, counts = counts_by_group(pairs, units, group_of)
    return dict(zip(groups, _column_scores(counts), strict=True))


def word_accuracy(evaluation: Evaluation) -> IntervalEstimate:
    """Estimate the share of words that have the right tag."""
    pairs = zip(evaluation.sentences, evaluation.readings, strict=True)
    by_record = [word_counts(tags_of(record), scored_tags(record, reading)) for record, reading in pairs]
    return _estimate(by_record, resampled_units(evaluation.sentences))


def exact_match(evaluation: Evaluation) -> IntervalEstimate:
    """Estimate the share of records that are wholly right."""
    pairs = zip(evaluation.sentences, evaluation.readings, strict=True)
    hits = [is_exact_match(record, reading, has_spans=evaluation.has_spans) for record, reading in pairs]
    return _estimate([MatchCounts(hit, 1, 1) for hit in hits], resampled_units(evaluation.sentences))


def f1_interval(pairs: Sequence[tuple[set[Labelled], set[Labelled]]]) -> list[float]:
    """Return the ends of the interval of F1, from the gold and the predicted spans of independent sentences."""
    _, counts = counts_by_group(pairs, range(len(pairs)))
    (estimate,) = estimate_f1(counts.sum(1, keepdims=True))
    return [estimate.low, estimate.high]


def accuracy_interval(hits: Sequence[bool]) -> list[float]:
    """Return the ends of the interval of accuracy, from whether each of some independent answers is right."""
    estimate = _estimate([MatchCounts(hit, 1, 1) for hit in hits], range(len(hits)))
    return [estimate.low, estimate.high]


def _estimate(by_record: Sequence[MatchCounts], units: Sequence[int]) -> IntervalEstimate:
    """Estimate the F1 of these counts. It is an accuracy where as many are predicted as are gold."""
    counts = np.zeros((_number_of_units(units), 1, 3), np.int32)
    np.add.at(counts[:, 0], list(units), by_record)
    (estimate,) = estimate_f1(counts)
    return estimate


def _column_scores(counts: np.ndarray) -> list[GroupScore]:
    totals = counts.sum(0).tolist()
    return [GroupScore(MatchCounts(*total), f1) for total, f1 in zip(totals, estimate_f1(counts), strict=True)]


def _number_of_units(units: Sequence[int]) -> int:
    return max(units, default=0) + 1
