"""`seqvat report`: a sweep as Markdown, CSV, LaTeX, SVG and one HTML page."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any, NamedTuple

from matplotlib.figure import Figure

from seqvat.common.atomic import replacing
from seqvat.common.errors import SeqvatError, did_you_mean
from seqvat.evaluation.metrics import main_score
from seqvat.evaluation.statistics import mean_and_sd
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
    swept = [(caption, to_svg(drawing)) for caption, drawing in trends(summaries)]
    page = render_page(
        "sweep",
        title=folder.sweep.title,
        table=table,
        baseline=baseline,
        curves=[(caption, data_uri(to_svg(drawing))) for caption, drawing in learning_curves(summaries)],
        trends=[(caption, data_uri(svg)) for caption, svg in swept],
    )
    files = {
        "report.md": table.markdown(),
        "report.tex": table.latex(),
        "report.csv": to_csv([_summary_record(summary) for summary in summaries]),
        "runs.csv": to_csv([record for summary in summaries for record in _run_records(summary)]),
        "report.html": page,
        **{f"trend_{number}.svg": svg for number, (_, svg) in enumerate(swept, start=1)},
    }
    for name, text in files.items():
        with replacing(folder.path / name) as stream:
            stream.write(text.encode(errors="replace"))
    return files


def _table(summaries: Sequence[Summary]) -> Table:
    def spread(mean: float | None, sd: float | None) -> str:
        return "" if mean is None else f"{100 * mean:.2f}" + ("" if sd is None else f" ± {100 * sd:.2f}")

    def p(value: float | None) -> str:
        return "" if value is None else f"{value:.3f}" if value >= 0.001 else f"{value:.0e}"

    rows = [
        [
            *(each.row.dataset, each.row.method, show_setting(each.setting), str(len(each.scores(each.split)))),
            *(spread(*each.spread("best_validation")), spread(*each.spread("test"))),
            *("" if each.gain is None else f"{100 * each.gain:+.2f}", p(each.p_value), p(each.holm_p_value)),
            *(show_setting(each.outcomes[0].cell.tuned), each.note),
        ]
        for each in summaries
    ]
    header = ["data", "method", "setting", "n", "dev", "test", "gain", "p", "p (Holm)", "chosen on dev", "note"]
    return Table(header, rows).without_empty_columns()


def _identity(summary: Summary) -> dict[str, object]:
    return {"dataset": summary.row.dataset, "method": summary.row.method, "setting": show_setting(summary.setting)}


def _summary_record(summary: Summary) -> dict[str, object]:
    spreads = (*summary.spread("best_validation"), *summary.spread("test"))
    return {
        **_identity(summary),
        "n": len(summary.scores(summary.split)),
        **dict(zip(("dev_mean", "dev_sd", "test_mean", "test_sd"), spreads, strict=True)),
        "gain": summary.gain,
        "p": summary.p_value,
        "p_holm": summary.holm_p_value,
        "tuned": show_setting(summary.outcomes[0].cell.tuned),
        "note": summary.note,
    }


def _run_records(summary: Summary) -> Iterator[dict[str, object]]:
    for outcome in summary.outcomes:
        seeds = {"seed": outcome.cell.seed, "sampling_seed": outcome.cell.sampling_seed, "status": outcome.status}
        scores = {"dev": outcome.score("best_validation"), "test": outcome.score("test")}
        yield {
            **_identity(summary),
            **seeds,
            **scores,
            **{key: (outcome.metrics or {}).get(key) for key in _COSTS},
            "tuned": show_setting(outcome.cell.tuned),
        }


class _Point(NamedTuple):
    x: float | str
    mean: float | None
    sd: float | None = None


def learning_curves(summaries: Sequence[Summary]) -> Iterator[tuple[str, Figure]]:
    """Dev score by step, averaged over the seeds that reached the step."""
    for (dataset, shared), group in groupby(summaries, lambda each: (each.row.dataset, show_setting(each.row.shared))):
        lines = {}
        for summary in group:
            by_step: dict[float, list[float]] = {}
            for record in (record for outcome in summary.outcomes for record in outcome.history):
                if (score := main_score(record, "validation")) is not None:  # a fold has no dev set
                    by_step.setdefault(record["step"], []).append(score)
            if by_step:
                label = f"{summary.row.method} {show_setting(summary.row.own)}"
                lines[label] = [_Point(step, mean_and_sd(scores)[0]) for step, scores in sorted(by_step.items())]
        if lines:
            yield f"{dataset} {shared}", _chart(lines, "step", "dev score")


def trends(summaries: Sequence[Summary]) -> Iterator[tuple[str, Figure]]:
    """Score against each swept value, one standard deviation either way. A method without the key is a level line."""
    for dataset, key in dict.fromkeys((each.row.dataset, key) for each in summaries for key in each.setting):
        scored = [each for each in summaries if each.row.dataset == dataset and each.scores(each.split)]
        values = dict.fromkeys(show_value(key, each.setting[key]) for each in scored if key in each.setting)
        lines: dict[str, list[_Point]] = {}
        for summary in scored:
            others = show_setting({name: value for name, value in summary.setting.items() if name != key})
            line, (mean, sd) = lines.setdefault(f"{summary.row.method} {others}", []), summary.spread(summary.split)
            if key in summary.setting:
                line.append(_Point(show_value(key, summary.setting[key]), mean, sd))
            else:
                line += [_Point(value, mean) for value in values]
        if len(values) > 1:
            yield f"{dataset}: {key}", _chart(lines, key, f"score on {dataset}")


def _chart(lines: Mapping[str, Sequence[_Point]], x_label: str, y_label: str) -> Figure:
    with figure(7.5, 3.6) as drawing:
        axes, drawn = drawing.subplots(), list[Any]()
        for number, points in enumerate(lines.values()):
            xs, means, sds = zip(*points, strict=True)
            errors = [100 * (sd or 0) for sd in sds] if any(sds) else None
            drawn.append(axes.errorbar(xs, [100 * mean for mean in means], errors, capsize=3, **line_style(number)))
        axes.set(xlabel=x_label, ylabel=y_label)
        drawing.legend(drawn, list(lines), loc="outside right upper")
    return drawing
