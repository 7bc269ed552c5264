"""`seqvat evaluate --report`: where a model goes wrong, or where two differ, as one page."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from seqvat.common.theme import MARKS
from seqvat.data.features import fold
from seqvat.data.spans import Span
from seqvat.evaluation.comparison import compare, estimate, metric_name, totals
from seqvat.evaluation.matching import count_spans, resampled_units
from seqvat.evaluation.metrics import on_new_text
from seqvat.evaluation.scoring import Evaluation
from seqvat.evaluation.statistics import bootstrap_f1, f1_of
from seqvat.inference.readings import calibration_bins, expected_calibration_error
from seqvat.reports.charts import data_uri, figure, to_svg
from seqvat.reports.error_cases import (
    LETTERS,
    NONE,
    NOT_COUNTED,
    ErrorCase,
    have_relations,
    list_cases,
    relation_answers,
    shared_labels,
)
from seqvat.reports.markups import Table
from seqvat.reports.pages import Script, render_page

_CONFUSIONS = 50
_UNSEEN = "A span is unseen if any of its words is outside the vocabulary, which comes from labelled and raw text."


class Tile(NamedTuple):
    name: str
    figure: str
    detail: str = ""


class Panel(NamedTuple):
    heading: str
    table: Table
    note: str = ""
    opens_cases: bool = False


def render_error_report(title: str, model: Evaluation, words: Iterable[str]) -> str:
    """`words` are those that the model knows."""
    sentences = model.sentences
    units, known = resampled_units(sentences), set(map(fold, words))

    def familiarity(number: int, span: Span) -> str:
        return "seen" if known.issuperset(map(fold, sentences[number].words[span.start : span.end])) else "unseen"

    content = report_content([model], units)
    content["panels"].append(Panel("Seen and unseen words", _scores("words", model, units, familiarity), _UNSEEN))
    return render_page("errors", title=title, **content)


def render_comparison(title: str, names: Sequence[str], first: Evaluation, second: Evaluation) -> str:
    verdicts = [each.describe(metric, *LETTERS) for metric, each in compare(first, second).items()]
    content = report_content([first, second], resampled_units(first.sentences))
    content |= {"models": list(zip(LETTERS, names, strict=True)), "verdicts": verdicts}
    return render_page("errors", title=title, **content)


def report_content(models: Sequence[Evaluation], units: Sequence[int]) -> dict[str, Any]:
    """What `errors.html` shows of one model or two. Records with the same number in `units` are resampled together."""
    cases = list(list_cases(models))
    outcomes = Counter(case.outcome for case in cases)
    if len(models) == 1:
        by_type = Panel("Scores by type", _scores("type", models[0], units, total="(all)"))
    else:
        by_type = Panel("F1 by type", _scores_of_two(models, units))
    return {
        "style": MARKS,
        "script": Script.named("errors"),
        "models": [],
        "verdicts": [],
        "tiles": list(_tiles(models, units, outcomes)),
        "panels": [
            by_type,
            Panel("Kinds of error", _kinds(cases, models)),
            *_confusions(models),
        ],
        "calibration": _calibration(models),
        "cases": cases,
        "golds": sorted({case.gold for case in cases}),
        "predictions": sorted({name for case in cases for name in case.predicted}),
        "kinds": sorted({kind for case in cases for kind in case.kinds} - NOT_COUNTED),
        "outcomes": sorted(outcomes),
    }


def _suffixes(models: Sequence[Evaluation]) -> list[str]:
    return [""] if len(models) == 1 else [f" of {letter}" for letter in LETTERS]


def _count_columns(models: Sequence[Evaluation]) -> Sequence[str]:
    return ["count"] if len(models) == 1 else LETTERS


def _tiles(models: Sequence[Evaluation], units: Sequence[int], outcomes: Counter[str]) -> Iterator[Tile]:
    counts = [totals(model, units) for model in models]
    for metric in dict.fromkeys(metric for own in counts for metric in own):
        for own, suffix in zip(counts, _suffixes(models), strict=True):
            if metric in own and own[metric].any():
                score = estimate(own[metric])
                yield Tile(metric_name(metric) + suffix, _points(score.value), _range(score.low, score.high))
    for model, suffix in zip(models, _suffixes(models), strict=True):
        for name, value in on_new_text(model.metrics()).items():
            yield Tile(name + suffix, _points(value), "sentences that did not train it")
    if len(models) > 1:
        for outcome in (*(f"only {letter} is right" for letter in LETTERS), "both are wrong"):
            yield Tile(outcome, f"{outcomes[outcome]:,}", "places")
        return
    correct, found, wanted = next(iter(counts[0].values())).sum(0)
    if models[0].has_spans and found + wanted:
        yield Tile("precision", _points(correct / max(found, 1)), f"{correct:,} of {found:,} predicted")
        yield Tile("recall", _points(correct / max(wanted, 1)), f"{correct:,} of {wanted:,} gold")
    yield Tile("errors", f"{outcomes.total():,}", f"in {len(units):,} records")


def _scores(
    heading: str,
    model: Evaluation,
    units: Sequence[int],
    group_of: Callable[[int, Span], str] = lambda _, span: span.label,
    total: str = "",
) -> Table:
    groups, counts = count_spans(model.pairs, units, group_of)
    if total and groups:
        groups, counts = [total, *groups], np.hstack([counts.sum(1, keepdims=True), counts])
    rows = []
    for group, (correct, found, wanted), ends in (
        zip(groups, counts.sum(0), bootstrap_f1(counts).T, strict=True) if groups else ()
    ):
        shares = (correct / max(found, 1), correct / max(wanted, 1), 2 * correct / (found + wanted))
        rows.append([group, str(wanted), *map(_points, shares), _range(*ends)])
    return Table([heading, "gold", "precision", "recall", "F1", "interval"], sorted(rows, key=lambda row: -int(row[1])))


def _scores_of_two(models: Sequence[Evaluation], units: Sequence[int]) -> Table:
    tallies = (count_spans(model.pairs, units) for model in models)
    first, second = (dict(zip(types, counts.sum(0), strict=True)) for types, counts in tallies)
    rows = []
    for name in sorted(first.keys() | second.keys()):
        both = np.array([own.get(name, (0, 0, 0)) for own in (first, second)])
        one, other = np.nan_to_num(f1_of(both))
        rows.append([name, str(both[0, 2]), _points(one), _points(other), f"{100 * (one - other):+.1f}"])
    return Table(["type", "gold", *LETTERS, "A - B"], sorted(rows, key=lambda row: -int(row[1])))


def _kinds(cases: Sequence[ErrorCase], models: Sequence[Evaluation]) -> Table:
    counts = [Counter(case.kinds[number] for case in cases) for number in range(len(models))]
    kinds = [kind for kind, _ in sum(counts, Counter()).most_common() if kind not in NOT_COUNTED]
    return Table(
        ["kind", *_count_columns(models)],
        [[kind, *(f"{own[kind]:,}" for own in counts)] for kind in kinds],
    )


def _confusions(models: Sequence[Evaluation]) -> Iterator[Panel]:
    def table(answers: Sequence[Iterator[tuple[str | None, str | None]]]) -> Table:
        counts = [Counter(pair for pair in own if pair[0] != pair[1]) for own in answers]
        rows = [
            [*(name or NONE for name in pair), *(f"{own[pair]:,}" for own in counts)]
            for pair, _ in sum(counts, Counter()).most_common(_CONFUSIONS)
        ]
        return Table(["gold", "predicted", *_count_columns(models)], rows)

    def types(model: Evaluation) -> Iterator[tuple[str | None, str | None]]:
        return ((match.gold and match.gold.label, match.predicted and match.predicted.label) for match in model.matches)

    def relations(model: Evaluation) -> Iterator[tuple[str | None, str | None]]:
        for record, reading in zip(model.sentences, model.readings, strict=True):
            yield from relation_answers(record, reading).values()

    def labels(model: Evaluation, name: str) -> Iterator[tuple[str | None, str | None]]:
        pairs = zip(model.sentences, model.readings, strict=True)
        return ((record.labels[name], reading.best_label(name)) for record, reading in pairs if name in record.labels)

    yield Panel("Confusions between types", table(list(map(types, models))), opens_cases=True)
    if have_relations(models):
        yield Panel("Confusions between relations", table(list(map(relations, models))), opens_cases=True)
    for name in shared_labels(models):
        yield Panel(f"Confusions between {name}s", table([labels(model, name) for model in models]), opens_cases=True)


def _calibration(models: Sequence[Evaluation]) -> list[tuple[str, str]]:
    errors = []
    with figure(4.4, 3.2) as drawing:
        axes = drawing.subplots()
        axes.plot([0, 1], [0, 1], color="0.7", linestyle="--")
        for model, letter, suffix in zip(models, LETTERS, _suffixes(models), strict=False):
            spans = {(match.sentence, match.predicted): match for match in model.matches if match.predicted}.values()
            if not spans:
                continue
            outcomes = [match.probability for match in spans], [match.kind == "correct" for match in spans]
            errors.append(f"Expected calibration error{suffix}: {expected_calibration_error(*outcomes):.3f}.")
            means, shares, sizes = np.array(calibration_bins(*outcomes)).T
            axes.plot(means, shares, linewidth=1)
            axes.scatter(means, shares, 8 + 300 * sizes / sizes.sum(), label=letter, clip_on=False)
        axes.set(xlabel="probability given (a larger dot has more spans)", ylabel="share correct")
        if len(errors) > 1:
            axes.legend(markerscale=0.5)
    return [(" ".join(errors), data_uri(to_svg(drawing)))] if errors else []


def _points(share: float) -> str:
    return f"{100 * share:.1f}"


def _range(low: float, high: float) -> str:
    return f"{_points(low)} to {_points(high)}"
