"""`seqvat evaluate --report`: where a model goes wrong, or where two differ, as one page."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from seqvat.common.theme import MARKS
from seqvat.data.features import fold
from seqvat.data.spans import Span
from seqvat.evaluation.comparison import compare
from seqvat.evaluation.intervals import GroupScore, group_scores, main_scores, resampled_units, scores_on_new_text
from seqvat.evaluation.matching import CORRECT
from seqvat.evaluation.metrics import RELATION_METRIC, SPAN_METRIC, MainMetric, tag_metric
from seqvat.evaluation.scoring import Evaluation
from seqvat.evaluation.statistics import IntervalEstimate
from seqvat.inference.readings import calibration_bins, expected_calibration_error
from seqvat.reports.charts import data_uri, figure, to_svg
from seqvat.reports.error_cases import (
    LETTERS,
    NOT_COUNTED,
    RELATIONS,
    TYPES,
    ErrorCase,
    list_cases,
    meaning_of,
    shared_labels,
)
from seqvat.reports.markups import Table
from seqvat.reports.pages import Script, render_page

_MAX_CONFUSIONS = 50
_ALL = "(all)"
_UNSEEN = "A span is unseen if any of its words is outside the vocabulary, which comes from labelled and raw text."
_RELATION_NOTE = "A relation is right only if its label, its direction and both its spans are right."

_MainScores = Mapping[MainMetric, GroupScore]


class Tile(NamedTuple):
    """One large figure at the top of the page."""

    name: str
    figure: str
    detail: str = ""


class Panel(NamedTuple):
    """One table of the summary."""

    heading: str
    table: Table
    note: str = ""
    opens_cases: bool = False
    """Whether a click on a row shows that row's errors."""
    glossary: Sequence[tuple[str, str]] = ()
    """Terms of the table, and what each means."""


def render_error_report(title: str, model: Evaluation, words: Iterable[str]) -> str:
    """Write the page of one model, which knows these `words`."""
    units = resampled_units(model.sentences)
    vocabulary = set(map(fold, words))

    def seen_or_unseen(record: int, span: Span) -> str:
        span_words = model.sentences[record].words[span.start : span.end]
        return "seen" if vocabulary.issuperset(map(fold, span_words)) else "unseen"

    content = report_content([model], units)
    table = _score_table("words", group_scores(model.pairs, units, seen_or_unseen))
    content["panels"].append(Panel("Seen and unseen words", table, _UNSEEN))
    return render_page("errors", title=title, **content)


def render_comparison(title: str, names: Sequence[str], first: Evaluation, second: Evaluation) -> str:
    """Write the page that sets two named models side by side."""
    content = report_content([first, second], resampled_units(first.sentences))
    content["models"] = list(zip(LETTERS, names, strict=True))
    content["verdicts"] = [comparison.describe(*LETTERS) for comparison in compare(first, second).values()]
    return render_page("errors", title=title, **content)


def report_content(models: Sequence[Evaluation], units: Sequence[int]) -> dict[str, Any]:
    """Gather what `errors.html` shows of one model or two. Records of the same unit are resampled together."""
    cases = list(list_cases(models))
    outcomes = Counter(case.outcome for case in cases)
    scores = [main_scores(model, units) for model in models]
    tiles = list(_score_tiles(models, scores, units))
    if len(models) == 1:
        tiles += _count_tiles(models[0], scores[0], len(cases))
        panels = list(_score_panels(models[0], scores[0], units))
    else:
        tiles += _outcome_tiles(outcomes)
        panels = list(_comparison_panels(models, units))
    return {
        "style": MARKS,
        "script": Script.named("errors"),
        "models": [],
        "verdicts": [],
        "tiles": tiles,
        "panels": [*panels, _kinds_panel(cases, models), *_confusion_panels(cases, models)],
        "calibration": _calibration(models),
        "cases": cases,
        "golds": sorted({case.gold for case in cases}),
        "predictions": sorted({name for case in cases for name in case.predicted}),
        "kinds": sorted({kind for case in cases for kind in case.kinds} - NOT_COUNTED),
        "outcomes": sorted(outcomes),
    }


def _name_suffixes(models: Sequence[Evaluation]) -> list[str]:
    return [""] if len(models) == 1 else [f" of {letter}" for letter in LETTERS]


def _count_columns(models: Sequence[Evaluation]) -> Sequence[str]:
    return ["count"] if len(models) == 1 else LETTERS


def _score_tiles(models: Sequence[Evaluation], scores: Sequence[_MainScores], units: Sequence[int]) -> Iterator[Tile]:
    suffixes = _name_suffixes(models)
    metrics = dict.fromkeys(metric for of_model in scores for metric in of_model)
    for metric in metrics:
        for of_model, suffix in zip(scores, suffixes, strict=True):
            if metric in of_model and any(of_model[metric].counts):
                estimate = of_model[metric].f1
                yield Tile(metric.name + suffix, _points(estimate.value), _range(estimate))
    for model, suffix in zip(models, suffixes, strict=True):
        for metric, (_, estimate) in scores_on_new_text(model, units).items():
            detail = f"{_range(estimate)}, on sentences that did not train it"
            yield Tile(metric.name_on_new_text + suffix, _points(estimate.value), detail)


def _count_tiles(model: Evaluation, scores: _MainScores, errors: int) -> Iterator[Tile]:
    if model.scores.spans:
        counts = scores[SPAN_METRIC].counts
        yield Tile("precision", _points(counts.precision), f"{counts.correct:,} of {counts.predicted:,} predicted")
        yield Tile("recall", _points(counts.recall), f"{counts.correct:,} of {counts.gold:,} gold")
    yield Tile("errors", f"{errors:,}", f"in {len(model.sentences):,} records")


def _outcome_tiles(outcomes: Counter[str]) -> Iterator[Tile]:
    for outcome in ("only A is right", "only B is right", "both are wrong"):
        yield Tile(outcome, f"{outcomes[outcome]:,}", "places")


def _score_panels(model: Evaluation, scores: _MainScores, units: Sequence[int]) -> Iterator[Panel]:
    by_type = group_scores(model.pairs, units)
    yield Panel("Scores by type", _score_table("type", by_type, scores[tag_metric(has_spans=model.has_spans)]))
    if model.has_relations:
        by_relation = group_scores(model.relation_pairs, units)
        table = _score_table("relation", by_relation, scores[RELATION_METRIC])
        yield Panel("Scores by relation", table, _RELATION_NOTE)


def _score_table(heading: str, groups: Mapping[str, GroupScore], total: GroupScore | None = None) -> Table:
    """Lay out the total, if there is one, and then the groups, with the commonest first."""
    named = sorted(groups.items(), key=lambda item: -item[1].counts.gold)
    if total and groups:
        named.insert(0, (_ALL, total))
    rows = []
    for name, (counts, f1) in named:
        precision, recall = _points(counts.precision), _points(counts.recall)
        rows.append([name, str(counts.gold), _points(counts.f1), _range(f1), precision, recall])
    return Table([heading, "gold", "F1", "interval", "precision", "recall"], rows)  # a phone shows the first four


def _comparison_panels(models: Sequence[Evaluation], units: Sequence[int]) -> Iterator[Panel]:
    by_type = [group_scores(model.pairs, units) for model in models]
    yield Panel("F1 by type", _comparison_table("type", *by_type))
    if all(model.has_relations for model in models):
        by_relation = [group_scores(model.relation_pairs, units) for model in models]
        yield Panel("F1 by relation", _comparison_table("relation", *by_relation), _RELATION_NOTE)


def _comparison_table(heading: str, first: Mapping[str, GroupScore], second: Mapping[str, GroupScore]) -> Table:
    def gold_count(name: str) -> int:
        return first[name].counts.gold if name in first else 0

    rows = []
    for name in sorted(first.keys() | second.keys(), key=lambda name: (-gold_count(name), name)):
        cells, values = [], []
        for scores in (first, second):
            # A model has no score for a type that neither it nor the gold has.
            cells.append(str(scores[name].f1) if name in scores else "")
            values.append(scores[name].f1.value if name in scores else 0.0)
        rows.append([name, str(gold_count(name)), *cells, f"{100 * (values[0] - values[1]):+.1f}"])
    return Table([heading, "gold", *LETTERS, "A - B"], rows)


def _kinds_panel(cases: Sequence[ErrorCase], models: Sequence[Evaluation]) -> Panel:
    counts = [Counter(case.kinds[model] for case in cases) for model in range(len(models))]
    kinds = [kind for kind, _ in sum(counts, Counter()).most_common() if kind not in NOT_COUNTED]
    rows = [[kind, *(f"{of_model[kind]:,}" for of_model in counts)] for kind in kinds]
    glossary = [(kind, meaning_of(kind)) for kind in kinds]
    return Panel("Kinds of error", Table(["kind", *_count_columns(models)], rows), glossary=glossary)


def _confusion_panels(cases: Sequence[ErrorCase], models: Sequence[Evaluation]) -> Iterator[Panel]:
    """Count the confusions from the cases, so that a row's count is that of the errors which a click on it shows."""
    for subject in (TYPES, RELATIONS, *(f"{name}s" for name in shared_labels(models))):
        counts = [Counter[tuple[str, str]]() for _ in models]
        for case in cases:
            if case.subject != subject:
                continue
            for of_model, labels in zip(counts, case.wrong_labels, strict=True):
                of_model.update((case.gold, label) for label in sorted(labels) if label != case.gold)
        rows = []
        for pair, _ in sum(counts, Counter()).most_common(_MAX_CONFUSIONS):
            rows.append([*pair, *(f"{of_model[pair]:,}" for of_model in counts)])
        table = Table(["gold", "predicted", *_count_columns(models)], rows)
        yield Panel(f"Confusions between {subject}", table, opens_cases=True)


def _calibration(models: Sequence[Evaluation]) -> list[tuple[str, str]]:
    """Draw how often spans of each probability are right. Return the caption and the picture, if there are spans."""
    captions = []
    with figure(4.4, 3.2) as drawing:
        axes = drawing.subplots()
        axes.plot([0, 1], [0, 1], color="0.7", linestyle="--")
        for model, letter, suffix in zip(models, LETTERS, _name_suffixes(models), strict=False):
            # A predicted span may be in several matches, and counts once.
            matches = {(match.sentence, match.predicted): match for match in model.matches if match.predicted}
            if not matches:
                continue
            probabilities = [match.probability for match in matches.values()]
            hits = [match.kind == CORRECT for match in matches.values()]
            error = expected_calibration_error(probabilities, hits)
            captions.append(f"Expected calibration error{suffix}: {error:.3f}.")
            means, shares, sizes = np.array(calibration_bins(probabilities, hits)).T
            axes.plot(means, shares, linewidth=1)
            axes.scatter(means, shares, 8 + 300 * sizes / sizes.sum(), label=letter, clip_on=False)
        axes.set(xlabel="probability given (a larger dot has more spans)", ylabel="share correct")
        if len(captions) > 1:
            axes.legend(markerscale=0.5)
    if not captions:
        return []
    return [(" ".join(captions), data_uri(to_svg(drawing)))]


def _points(share: float) -> str:
    return f"{100 * share:.1f}"


def _range(estimate: IntervalEstimate) -> str:
    return f"{_points(estimate.low)} to {_points(estimate.high)}"
