"""What a cross-validation prints, and the files that it leaves for a person."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from seqvat.common.atomic import replacing
from seqvat.data.seen_texts import size_caution
from seqvat.evaluation.intervals import counts_by_group, counts_by_metric, main_scores, numbered, scores_on_new_text
from seqvat.evaluation.metrics import MainMetric
from seqvat.evaluation.scoring import Evaluation
from seqvat.evaluation.statistics import IntervalEstimate, bootstrap_f1, f1_of
from seqvat.evaluation.suspects import Suspect
from seqvat.reports.charts import data_uri, to_svg
from seqvat.reports.error_report import report_content
from seqvat.reports.locations import Locator
from seqvat.reports.pages import render_page
from seqvat.sweeps.crossval.curve import Curve
from seqvat.sweeps.crossval.plan import Plan
from seqvat.sweeps.crossval.suspect_list import as_case, as_csv
from seqvat.training.dev_split import inseparable_groups

logger = logging.getLogger(__name__)

_PAGE = "crossval.html"
_SUSPECTS = "suspects.csv"
_CURVE = "curve.svg"
_SUSPECTS_DRAWN = 20


def write_crossval_report(
    folder: Path, plan: Plan, by_size: Mapping[int, Evaluation], suspects: Sequence[Suspect]
) -> dict[str, Any]:
    """Write the page, the suspects and any curve into the folder, and return the scores.

    `by_size` has the held-out readings for each number of training records. Several make a curve.
    """
    held_out = by_size[plan.labels_a_fold]
    units = numbered(inseparable_groups(plan.records, len(plan.folds)))
    _log_scores(plan, held_out, units)
    result: dict[str, Any] = {
        **held_out.metrics(),
        **_spread_fields(plan, held_out, units),
        "folds": len(plan.folds),
        "records": len(units),
    }
    files = {_SUSPECTS: "\ufeff" + as_csv(suspects)}  # Excel needs the mark to read UTF-8
    pictures = []
    if len(by_size) > 1:
        metric, curve = _fit_curve(plan, by_size, units)
        result |= _curve_fields(curve, metric.key)
        files[_CURVE] = to_svg(curve.draw(metric.name))
        pictures.append((curve.describe(), data_uri(files[_CURVE])))
        logger.info("%s", curve.describe())
    locator = Locator(plan.records)
    files[_PAGE] = render_page(
        "crossval",
        title=f"Cross-validation of {Path(plan.experiment.training_files).name}",
        folds=len(plan.folds),
        labels_a_fold=plan.labels_a_fold,
        curve=pictures,
        suspects=[as_case(suspect, locator) for suspect in suspects[:_SUSPECTS_DRAWN]],
        suspects_in_all=len(suspects),
        suspects_file=_SUSPECTS,
        **report_content([held_out], units),
    )
    for name, text in files.items():
        with replacing(folder / name) as stream:
            stream.write(text.encode(errors="replace"))
    logger.info("The report is %s. Probable labelling mistakes are in %s.", folder / _PAGE, folder / _SUSPECTS)
    return result


def _log_scores(plan: Plan, held_out: Evaluation, units: Sequence[int]) -> None:
    caution = size_caution(plan.records, has_spans=plan.has_spans)
    if caution:
        logger.warning("%s: %s", plan.experiment.training_files, caution)
    for metric, (counts, estimate) in main_scores(held_out, units).items():
        if any(counts):
            logger.info("Held-out %s: %s.", metric.name, estimate)
    for metric, (_, estimate) in scores_on_new_text(held_out, units).items():
        logger.warning("Held-out %s: %s. The folds share sentences.", metric.name_on_new_text, estimate)


def _spread_fields(plan: Plan, held_out: Evaluation, units: Sequence[int]) -> dict[str, Any]:
    """Return each metric's bootstrap interval and its score in each fold, and the interval of each type."""
    fields: dict[str, Any] = {}
    by_fold = counts_by_metric(held_out, [fold - 1 for fold in plan.fold_of_records])
    for metric, counts in counts_by_metric(held_out, units).items():
        fields[f"{metric.stem}-interval"] = bootstrap_f1(counts[:, None])[:, 0].tolist()
        fields[f"{metric.stem}-by-fold"] = np.nan_to_num(f1_of(by_fold[metric])).tolist()
    if plan.has_spans:
        types, counts = counts_by_group(held_out.pairs, units)
        intervals = bootstrap_f1(counts).T.tolist() if types else []
        fields["f1-interval-by-type"] = dict(zip(types, intervals, strict=True))
    return fields


def _fit_curve(plan: Plan, by_size: Mapping[int, Evaluation], units: Sequence[int]) -> tuple[MainMetric, Curve]:
    """Fit the curve of the first metric that has anything to count, and return both."""
    sizes = sorted(by_size)
    counts = {size: counts_by_metric(by_size[size], units) for size in sizes}
    metric = next(metric for metric, of_metric in counts[plan.labels_a_fold].items() if of_metric.any())
    stacked = np.stack([counts[size][metric] for size in sizes], axis=1)
    return metric, Curve.fit(sizes, stacked, plan.labels)


def _curve_fields(curve: Curve, metric_key: str) -> dict[str, Any]:
    def fields(name: str, score: IntervalEstimate) -> dict[str, Any]:
        return {name: score.value, "interval": [score.low, score.high]}

    def points(scores: Mapping[int, IntervalEstimate]) -> list[dict[str, Any]]:
        return [{"records": size} | fields(metric_key, score) for size, score in scores.items()]

    return {"curve": points(curve.measured), "forecast": points(curve.forecast), "doubling": fields("gain", curve.gain)}
