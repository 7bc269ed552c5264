"""An evaluation as seqeval's `classification_report`."""

from typing import Any

from seqvat.common.errors import SeqvatError, needs_whole_install
from seqvat.data.spans import from_spans, layered
from seqvat.evaluation.scoring import Evaluation


def classification_report(evaluation: Evaluation, *, digits: int = 2, output_dict: bool = False) -> Any:
    """Return seqeval's table of scores by type, with its micro, macro and weighted averages, as text or as a dict."""
    with needs_whole_install():
        from seqeval import metrics as seqeval_metrics

    gold_tags, predicted_tags = _as_tag_sequences(evaluation)
    if not gold_tags:
        raise SeqvatError("there is no classification report, because neither the data nor the model has any span")
    report = seqeval_metrics.classification_report(
        gold_tags, predicted_tags, digits=digits, output_dict=output_dict, zero_division=0
    )
    if not output_dict:
        return report
    return {name: _as_python_numbers(row) for name, row in report.items()}


def _as_tag_sequences(evaluation: Evaluation) -> tuple[list[list[str]], list[list[str]]]:
    """Write the gold and the predicted spans that count as IOB2 tags.

    Tags cannot hold spans that overlap, so a record gets a pair of sequences for each layer. The spans of both sides
    are layered together, so that a correct one is in the same pair on both.
    """
    gold_tags, predicted_tags = [], []
    for record, (gold, predicted) in zip(evaluation.sentences, evaluation.pairs, strict=True):
        for layer in layered(sorted(gold | predicted)):
            gold_tags.append(from_spans(gold.intersection(layer), len(record)))
            predicted_tags.append(from_spans(predicted.intersection(layer), len(record)))
    return gold_tags, predicted_tags


def _as_python_numbers(row: dict[str, Any]) -> dict[str, float]:
    """Convert seqeval's NumPy numbers, which `json` refuses."""
    return {name: int(value) if name == "support" else float(value) for name, value in row.items()}
