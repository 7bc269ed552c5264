"""What a cross-validation prints, and the files that it leaves for a person."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from seqvat.common.atomic import replacing
from seqvat.data.splits import size_caution
from seqvat.evaluation.charts import data_uri, to_svg
from seqvat.evaluation.comparison import estimate, metric_name, totals
from seqvat.evaluation.error_analysis import count_spans, numbered
from seqvat.evaluation.error_report import report_content
from seqvat.evaluation.metrics import F1, on_new_text
from seqvat.evaluation.pages import render_page
from seqvat.evaluation.scoring import Evaluation
from seqvat.evaluation.statistics import Estimate, bootstrap_f1, f1_of
from seqvat.evaluation.suspect_list import as_case, as_csv
from seqvat.evaluation.suspects import Suspect
from seqvat.sweeps.crossval.curve import Curve
from seqvat.sweeps.crossval.plan import Plan
from seqvat.training.folds import inseparable_groups

logger = logging.getLogger(__name__)

_PAGE, _SUSPECTS, _CURVE = "crossval.html", "suspects.csv", "curve.svg"
_SUSPECTS_DRAWN = 20


def write_report(
    folder: Path, plan: Plan, by_size: Mapping[int, Evaluation], suspects: Sequence[Suspect]
) -> dict[str, Any]:
    """`by_size` has the held-out readings for each number of training records. Several make a curve."""
    held_out, units = by_size[plan.labels_a_fold], numbered(inseparable_groups(plan.records, len(plan.folds)))
    if caution := size_caution(plan.records, has_spans=plan.has_spans):
        logger.warning("%s: %s", plan.experiment.train_data_path, caution)
    result = held_out.metrics() | _spread(plan, held_out, units) | {"folds": len(plan.folds), "records": len(units)}
    files, pictures = {_SUSPECTS: "\ufeff" + as_csv(suspects)}, []  # Excel needs the mark to read UTF-8
    if len(by_size) > 1:
        counts = {size: totals(by_size[size], units) for size in sorted(by_size)}
        metric = next(metric for metric, own in counts[plan.labels_a_fold].items() if own.any())
        curve = Curve.fit(list(counts), np.stack([own[metric] for own in counts.values()], axis=1), plan.labels)
        result |= _curve_fields(curve, metric)
        files[_CURVE] = to_svg(curve.draw(metric_name(metric)))
        pictures.append((curve.describe(), data_uri(files[_CURVE])))
        logger.info("%s", curve.describe())
    files[_PAGE] = render_page(
        "crossval",
        title=f"Cross-validation of {Path(plan.experiment.train_data_path).name}",
        folds=len(plan.folds),
        labels_a_fold=plan.labels_a_fold,
        curve=pictures,
        suspects=list(map(as_case, suspects[:_SUSPECTS_DRAWN])),
        suspects_in_all=len(suspects),
        suspects_file=_SUSPECTS,
        **report_content([held_out], units),
    )
    for name, text in files.items():
        with replacing(folder / name) as stream:
            stream.write(text.encode(errors="replace"))
    logger.info("The report is %s. Probable labelling mistakes are in %s.", folder / _PAGE, folder / _SUSPECTS)
    return result


def _spread(plan: Plan, held_out: Evaluation, units: Sequence[int]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    by_fold = totals(held_out, [fold - 1 for fold in plan.fold_of_records])
    for metric, counts in totals(held_out, units).items():
        name, score = "f1" if metric == F1 else metric, estimate(counts)
        fields[f"{name}-interval"] = [score.low, score.high]
        fields[f"{name}-by-fold"] = np.nan_to_num(f1_of(by_fold[metric])).tolist()
        if counts.any():
            logger.info("Held-out %s: %s.", metric_name(metric), score)
    for name, value in on_new_text(held_out.metrics()).items():
        logger.warning("Held-out %s: %.1f. The folds share sentences.", name, 100 * value)
    if plan.has_spans:
        types, counts = count_spans(held_out.pairs, units)
        fields["f1-interval-by-type"] = dict(zip(types, bootstrap_f1(counts).T.tolist(), strict=True)) if types else {}
    return fields


def _curve_fields(curve: Curve, metric: str) -> dict[str, Any]:
    def fields(name: str, score: Estimate) -> dict[str, Any]:
        return {name: score.value, "interval": [score.low, score.high]}

    def points(scores: Mapping[int, Estimate]) -> list[dict[str, Any]]:
        return [{"records": size} | fields(metric, score) for size, score in scores.items()]

    return {"curve": points(curve.measured), "forecast": points(curve.forecast), "doubling": fields("gain", curve.gain)}
