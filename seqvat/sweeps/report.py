"""`seqvat report`: a sweep as Markdown, CSV, LaTeX, SVG and one HTML page."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from statistics import fmean
from typing import Any, NamedTuple

from matplotlib.figure import Figure

from seqvat.common.atomic import replacing
from seqvat.common.errors import SeqvatError, did_you_mean
from seqvat.evaluation.metrics import main_score
from seqvat.reports.charts import data_uri, figure, line_style, to_svg
from seqvat.reports.markups import Table, to_csv
from seqvat.reports.pages import render_page
from seqvat.sweeps.results import SweepFolder
from seqvat.sweeps.summary import Summary, show_setting, show_value, summarise

_COSTS = ("steps", "epochs", "unlabeled_sentences_seen", "training_seconds")


def write_report(folder: SweepFolder, baseline: str | None = None) -> dict[str, str]:
    """Write the report's files into the sweep's folder, and return their texts by name."""
    names = [method.name for method in folder.sweep.methods]
    baseline = baseline or folder.sweep.baseline or names[0]
    if baseline not in names:
        raise SeqvatError(f"no method is named {baseline!r}. {did_you_mean(baseline, names)}")
    summaries = summarise(folder, baseline)
    table = _table(summaries)
    trend_charts = [(caption, to_svg(drawing)) for caption, drawing in trends(summaries)]
    page = render_page(
        "sweep",
        title=folder.sweep.title,
        table=table,
        baseline=baseline,
        curves=[(caption, data_uri(to_svg(drawing))) for caption, drawing in learning_curves(summaries)],
        trends=[(caption, data_uri(svg)) for caption, svg in trend_charts],
    )
    files = {
        "report.md": table.markdown(),
        "report.tex": table.latex(),
        "report.csv": to_csv([_summary_record(summary) for summary in summaries]),
        "runs.csv": to_csv([record for summary in summaries for record in _run_records(summary)]),
        "report.html": page,
        **{f"trend_{number}.svg": svg for number, (_, svg) in enumerate(trend_charts, start=1)},
    }
    for name, text in files.items():
        with replacing(folder.path / name) as stream:
            stream.write(text.encode(errors="replace"))
    return files


def _table(summaries: Sequence[Summary]) -> Table:
    header = ["data", "method", "setting", "n", "dev", "test", "gain", "p", "p (Holm)", "chosen on dev", "note"]
    return Table(header, [_table_row(summary) for summary in summaries]).without_empty_columns()


def _table_row(summary: Summary) -> list[str]:
    return [
        summary.row.dataset,
        summary.row.method,
        show_setting(summary.setting),
        str(len(summary.scores(summary.split))),
        _show_spread(*summary.spread("best_validation")),
        _show_spread(*summary.spread("test")),
        "" if summary.gain is None else f"{100 * summary.gain:+.2f}",
        _show_p_value(summary.p_value),
        _show_p_value(summary.holm_p_value),
        show_setting(summary.outcomes[0].cell.tuned),
        summary.note,
    ]


def _show_spread(mean: float | None, sd: float | None) -> str:
    if mean is None:
        return ""
    if sd is None:
        return f"{100 * mean:.2f}"
    return f"{100 * mean:.2f} ± {100 * sd:.2f}"


def _show_p_value(p: float | None) -> str:
    if p is None:
        return ""
    return f"{p:.3f}" if p >= 0.001 else f"{p:.0e}"


def _row_columns(summary: Summary) -> dict[str, object]:
    return {"dataset": summary.row.dataset, "method": summary.row.method, "setting": show_setting(summary.setting)}


def _summary_record(summary: Summary) -> dict[str, object]:
    dev_mean, dev_sd = summary.spread("best_validation")
    test_mean, test_sd = summary.spread("test")
    return {
        **_row_columns(summary),
        "n": len(summary.scores(summary.split)),
        "dev_mean": dev_mean,
        "dev_sd": dev_sd,
        "test_mean": test_mean,
        "test_sd": test_sd,
        "gain": summary.gain,
        "p": summary.p_value,
        "p_holm": summary.holm_p_value,
        "tuned": show_setting(summary.outcomes[0].cell.tuned),
        "note": summary.note,
    }


def _run_records(summary: Summary) -> Iterator[dict[str, object]]:
    for outcome in summary.outcomes:
        metrics = outcome.metrics or {}
        yield {
            **_row_columns(summary),
            "seed": outcome.cell.seed,
            "sampling_seed": outcome.cell.sampling_seed,
            "status": outcome.status,
            "dev": outcome.score("best_validation"),
            "test": outcome.score("test"),
            **{key: metrics.get(key) for key in _COSTS},
            "tuned": show_setting(outcome.cell.tuned),
        }


class _Point(NamedTuple):
    x: float | str
    mean: float | None
    sd: float | None = None


def learning_curves(summaries: Sequence[Summary]) -> Iterator[tuple[str, Figure]]:
    """Draw the dev score by step, with a captioned chart for each data set and shared setting."""

    def caption_of(summary: Summary) -> str:
        return f"{summary.row.dataset} {show_setting(summary.row.shared_setting)}"

    for caption, group in groupby(summaries, caption_of):
        lines = {}
        for summary in group:
            points = _mean_dev_scores(summary)
            if points:
                lines[f"{summary.row.method} {show_setting(summary.row.method_setting)}"] = points
        if lines:
            yield caption, _chart(lines, "step", "dev score")


def _mean_dev_scores(summary: Summary) -> list[_Point]:
    """Average the dev score at each step, over the runs that reached the step."""
    by_step: dict[float, list[float]] = {}
    for outcome in summary.outcomes:
        for record in outcome.history:
            score = main_score(record, "validation")
            if score is not None:  # a fold has no dev set
                by_step.setdefault(record["step"], []).append(score)
    return [_Point(step, fmean(scores)) for step, scores in sorted(by_step.items())]


def trends(summaries: Sequence[Summary]) -> Iterator[tuple[str, Figure]]:
    """Draw the score against each swept key, with one standard deviation either way.

    A method that does not have the key is a level line.
    """
    swept = dict.fromkeys((summary.row.dataset, key) for summary in summaries for key in summary.setting)
    for dataset, key in swept:
        scored = [each for each in summaries if each.row.dataset == dataset and each.scores(each.split)]
        values = dict.fromkeys(show_value(key, each.setting[key]) for each in scored if key in each.setting)
        if len(values) <= 1:
            continue
        lines: dict[str, list[_Point]] = {}
        for summary in scored:
            other_settings = {name: value for name, value in summary.setting.items() if name != key}
            line = lines.setdefault(f"{summary.row.method} {show_setting(other_settings)}", [])
            mean, sd = summary.spread(summary.split)
            if key in summary.setting:
                line.append(_Point(show_value(key, summary.setting[key]), mean, sd))
            else:
                line.extend(_Point(value, mean) for value in values)
        yield f"{dataset}: {key}", _chart(lines, key, f"score on {dataset}")


def _chart(lines: Mapping[str, Sequence[_Point]], x_label: str, y_label: str) -> Figure:
    with figure(7.5, 3.6) as drawing:
        axes = drawing.subplots()
        handles: list[Any] = []
        for number, points in enumerate(lines.values()):
            xs, means, sds = zip(*points, strict=True)
            ys = [100 * mean for mean in means]
            errors = [100 * (sd or 0) for sd in sds] if any(sds) else None
            handles.append(axes.errorbar(xs, ys, errors, capsize=3, **line_style(number)))
        axes.set(xlabel=x_label, ylabel=y_label)
        drawing.legend(handles, list(lines), loc="outside right upper")
    return drawing
