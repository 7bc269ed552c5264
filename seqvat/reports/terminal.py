"""Scores as a person reads them in a terminal or a log: one line, or a short table."""

from collections.abc import Mapping

from seqvat.evaluation.intervals import (
    exact_match,
    group_scores,
    main_scores,
    resampled_units,
    scores_on_new_text,
    word_accuracy,
)
from seqvat.evaluation.metrics import CHOSEN, SPAN_METRIC, MainMetric, MatchCounts
from seqvat.evaluation.scoring import Evaluation
from seqvat.evaluation.statistics import IntervalEstimate

_MAX_TYPES = 12


def headline(evaluation: Evaluation, *, intervals: bool = True) -> str:
    """Give the main scores in one line, such as `F1 0.8132 (95% interval 0.701 to 0.903)`."""
    values = {metric.name: evaluation.scores.main[metric] for metric in _metrics_to_show(evaluation)}
    for metric, value in evaluation.differing_on_new_text.items():
        values[metric.name_on_new_text] = value
    parts = [f"{name} {value:.4f}" for name, value in values.items()]
    if intervals:
        estimates = _estimates_by_name(evaluation)
        parts = [f"{part} (95% interval {_range(estimates[name])})" for part, name in zip(parts, values, strict=True)]
    return ", ".join(parts + [f"{name} {value:.4f}" for name, value in _named_scores(evaluation).items()])


def score_table(evaluations: Mapping[str, Evaluation]) -> str:
    """Lay out the main scores of each named evaluation, and then the weakest types of the last one."""
    from tabulate import tabulate

    rows = []
    for title, evaluation in evaluations.items():
        rows += _main_rows(title, evaluation)

    title, last = list(evaluations.items())[-1]
    by_type = {}
    if last.has_spans:
        by_type = group_scores(last.pairs, resampled_units(last.sentences))
    weakest_first = sorted(by_type, key=lambda name: by_type[name].counts.f1)
    for name in weakest_first[:_MAX_TYPES]:
        counts, f1 = by_type[name]
        rows.append(_row(f"{title}: {name} F1", f1, counts))

    table = tabulate(rows, ["", "score", "95% interval", "precision", "recall"], disable_numparse=True)
    if len(by_type) > _MAX_TYPES:
        table += f"\nThese are the weakest {_MAX_TYPES} of {len(by_type)} types. Piped output has all, as JSON."
    return table


def _metrics_to_show(evaluation: Evaluation) -> list[MainMetric]:
    """List the main metrics, without the F1 of a text classifier, which has no spans."""
    metrics = list(evaluation.scores.main)
    is_classifier = evaluation.has_spans and not evaluation.scores.spans and len(metrics) > 1
    if is_classifier:
        metrics.remove(SPAN_METRIC)
    return metrics


def _estimates_by_name(evaluation: Evaluation) -> dict[str, IntervalEstimate]:
    estimates = {metric.name: score.f1 for metric, score in main_scores(evaluation).items()}
    for metric, score in scores_on_new_text(evaluation).items():
        estimates[metric.name_on_new_text] = score.f1
    return estimates


def _main_rows(title: str, evaluation: Evaluation) -> list[list[str]]:
    scores = main_scores(evaluation)
    rows = []
    for metric in _metrics_to_show(evaluation):
        counts, estimate = scores[metric]
        rows.append(_row(f"{title}: {metric.name}", estimate, counts if metric.is_f1 else None))
    for metric, (counts, estimate) in scores_on_new_text(evaluation).items():
        name = f"{title}: {metric.name_on_new_text}"
        rows.append(_row(name, estimate, counts if metric.is_f1 else None))
    if evaluation.scores.spans:
        rows.append(_row(f"{title}: word accuracy", word_accuracy(evaluation)))
    if evaluation.scores.exact_match is not None:
        rows.append(_row(f"{title}: exact match", exact_match(evaluation)))
    return rows + [
        [f"{title}: {name}", f"{value:.3f}", "", "", ""] for name, value in _named_scores(evaluation).items()
    ]


def _named_scores(evaluation: Evaluation) -> dict[str, float]:
    """Return the scores that the config asks for. That of the validation metric comes last, under its type."""
    scores = dict(evaluation.named_scores)
    if CHOSEN in scores:
        scores[evaluation.named_metrics[CHOSEN].registered_name() or CHOSEN] = scores.pop(CHOSEN)
    return scores


def _row(name: str, estimate: IntervalEstimate, counts: MatchCounts | None = None) -> list[str]:
    row = [name, f"{estimate.value:.3f}", _range(estimate)]
    if counts is None:
        return [*row, "", ""]
    return [*row, f"{counts.precision:.3f}", f"{counts.recall:.3f}"]


def _range(estimate: IntervalEstimate) -> str:
    return f"{estimate.low:.3f} to {estimate.high:.3f}"
