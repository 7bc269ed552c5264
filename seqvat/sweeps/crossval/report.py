"""What a cross-validation prints, and the files that it leaves for a person."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from seqvat.common.atomic import replacing
from seqvat.data.seen_texts import size_caution
from seqvat.data.spans import Span, from_layers
from seqvat.evaluation.comparison import estimate, metric_name, totals
from seqvat.evaluation.matching import count_spans, numbered
from seqvat.evaluation.metrics import F1, on_new_text
from seqvat.evaluation.scoring import Evaluation
from seqvat.evaluation.statistics import Estimate, bootstrap_f1, f1_of
from seqvat.evaluation.suspects import Suspect
from seqvat.reports.charts import data_uri, to_svg
from seqvat.reports.error_cases import DrawnLine, DrawnText, ErrorCase
from seqvat.reports.error_report import report_content
from seqvat.reports.markups import to_csv
from seqvat.reports.pages import Mark, render_page
from seqvat.sweeps.crossval.curve import Curve
from seqvat.sweeps.crossval.plan import Plan
from seqvat.training.dev_split import inseparable_groups

logger = logging.getLogger(__name__)

_PAGE, _SUSPECTS, _CURVE = "crossval.html", "suspects.csv", "curve.svg"
_SUSPECTS_DRAWN = 20


_COLUMNS = (
    *("file", "line", "id", "problem", "given_label", "given_text", "given_probability"),
    *("suggested_label", "suggested_text", "suggested_probability", "start", "end", "sentence"),
)


def write_crossval_report(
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


def as_csv(suspects: Sequence[Suspect]) -> str:
    rows = [dict(zip(_COLUMNS, _cells(suspect), strict=True)) for suspect in suspects]
    return to_csv(rows) if rows else ",".join(_COLUMNS) + "\n"


def as_case(suspect: Suspect) -> ErrorCase:
    text = DrawnText.of(suspect.sentence)
    spans = [span and text.in_characters(span) for span in (suspect.given, suspect.suggested)]
    start, end = text.around(list(filter(None, spans)))
    labelled = map(text.in_characters, from_layers([suspect.sentence.tags or (), *suspect.sentence.inner_tags]))
    others = [
        Mark(*span, is_faint=True) for span in labelled if span not in spans and span.start < end and start < span.end
    ]
    lines = [
        DrawnLine(caption, text.drawn(start, end, [*others, Mark(*span)] if span else others))
        for caption, span in zip(("file", f"model {suspect.held_out.suggested:.2f}"), spans, strict=True)
    ]
    return ErrorCase(suspect.problem, text.where(text.in_characters(suspect.span).start), lines)


def _cells(suspect: Suspect) -> list[object]:
    text = DrawnText.of(suspect.sentence)
    file, _, line = suspect.sentence.where(suspect.span.start).rpartition(":")
    cells: list[object] = [file, line, suspect.sentence.source.id, suspect.problem]
    for span, probability in zip((suspect.given, suspect.suggested), suspect.held_out, strict=True):
        start, end, label = text.in_characters(span) if span else Span(0, 0, "")
        cells += [label, text.text[start:end], probability]
    return [*cells, *text.in_characters(suspect.span)[:2], text.text[text.offsets[0][0] : text.offsets[-1][1]]]
