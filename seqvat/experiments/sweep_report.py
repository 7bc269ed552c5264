"""`seqvat report`: a sweep as Markdown, CSV, LaTeX and one HTML page."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

from seqvat.atomic import replacing
from seqvat.charts import data_uri, figure, line_style
from seqvat.errors import SeqvatError, did_you_mean
from seqvat.experiments.pages import render_page
from seqvat.experiments.results import SweepFolder
from seqvat.experiments.statistics import mean_and_sd
from seqvat.experiments.summary import Summary, show_setting, show_value, summarise
from seqvat.experiments.tables import Table, to_csv
from seqvat.metrics import main_score


def write_report(folder: SweepFolder, baseline: str | None = None) -> dict[str, str]:
    """Write the report's files into the sweep's folder, and return their texts by name."""
    names = [method.name for method in folder.sweep.methods]
    baseline = baseline or folder.sweep.baseline or names[0]
    if baseline not in names:
        raise SeqvatError(f"no method is named {baseline!r}. {did_you_mean(baseline, names)}")
    summaries = summarise(folder, baseline)
    table = _table(summaries)
    page = render_page(
        "sweep",
        title=folder.sweep.title,
        table=table,
        baseline=baseline,
        curves=list(_learning_curves(summaries)),
        trends=list(_trends(summaries)),
    )
    files = {
        "report.md": table.markdown(),
        "report.tex": table.latex(),
        "report.csv": to_csv([_summary_record(summary) for summary in summaries]),
        "runs.csv": to_csv([record for summary in summaries for record in _run_records(summary)]),
        "report.html": page,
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
            **{key: (outcome.metrics or {}).get(key) for key in ("steps", "training_seconds")},
        }


def _learning_curves(summaries: Sequence[Summary]) -> Iterator[tuple[str, str]]:
    """Dev score by step, averaged over the seeds that reached the step."""
    for (dataset, shared), group in groupby(summaries, lambda each: (each.row.dataset, show_setting(each.row.shared))):
        lines = {}
        for summary in group:
            by_step: dict[float, list[float]] = {}
            for record in (record for outcome in summary.outcomes for record in outcome.history):
                by_step.setdefault(record["step"], []).append(main_score(record, "validation") or 0.0)
            label = f"{summary.row.method} {show_setting(summary.row.own)}"
            lines[label] = [(step, mean_and_sd(scores)[0], None) for step, scores in sorted(by_step.items())]
        if any(lines.values()):
            yield f"{dataset} {shared}", _chart(lines, "step", "dev score")


def _trends(summaries: Sequence[Summary]) -> Iterator[tuple[str, str]]:
    """Score against each swept value, with one standard deviation either way."""
    for dataset, key in dict.fromkeys((each.row.dataset, key) for each in summaries for key in each.setting):
        lines: dict[str, list[Any]] = {}
        for summary in summaries:
            if summary.row.dataset == dataset and key in summary.setting and summary.scores(summary.split):
                others = show_setting({name: value for name, value in summary.setting.items() if name != key})
                point = (show_value(key, summary.setting[key]), *summary.spread(summary.split))
                lines.setdefault(f"{summary.row.method} {others}", []).append(point)
        if any(len(points) > 1 for points in lines.values()):
            yield f"{dataset}: {key}", _chart(lines, key, "score")


def _chart(lines: dict[str, list[Any]], x_label: str, y_label: str) -> str:
    with figure(7.5, 3.6) as drawing:
        axes, drawn = drawing.subplots(), dict[str, Any]()
        for number, (label, points) in enumerate(lines.items()):
            if points:
                xs, means, sds = zip(*points, strict=True)
                errors = [100 * (sd or 0) for sd in sds] if any(sds) else None
                drawn[label] = axes.errorbar(
                    xs, [100 * mean for mean in means], errors, capsize=3, **line_style(number)
                )
        axes.set(xlabel=x_label, ylabel=y_label)
        drawing.legend(list(drawn.values()), list(drawn), loc="outside right upper")
    return data_uri(drawing)
