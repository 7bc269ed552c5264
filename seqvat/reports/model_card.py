"""A model's README.md, in the form that the Hugging Face hub reads: YAML metadata, then Markdown."""

import hashlib
import json
import re
from collections.abc import Mapping
from dataclasses import astuple
from typing import Any

import yaml
from jinja2 import Environment, PackageLoader, StrictUndefined

from seqvat.common.model_paths import ARCHIVE_NAME
from seqvat.common.version import VERSION
from seqvat.evaluation.intervals import group_scores, main_scores, resampled_units
from seqvat.evaluation.metrics import F1, RELATION_METRIC, SPAN_METRIC, label_metric
from seqvat.evaluation.scoring import Evaluation
from seqvat.evaluation.statistics import IntervalEstimate
from seqvat.inference.predictor import BasePredictor
from seqvat.reports.markups import Table

_TASK = "token-classification"
_MAX_TYPES = 50
_SIZES = {
    "train_sentences": "Labelled sentences that trained it",
    "validation_sentences": "Labelled records held out as dev",
    "weak_sentences": "Sentences with weak labels",
    "unlabeled_sentences": "Sentences of raw text",
    "parameters": "Parameters",
}
_CHECKSUM_START = "<!-- Written by seqvat"

_StoredScores = Mapping[str, Any]
"""Under "overall", each metric's value and the ends of its interval. Under "types", the same after a gold count."""


def with_scores(summary: Mapping[str, Any], split: str, evaluation: Evaluation) -> dict[str, Any]:
    """Return a model's summary with its scores on "dev" or "crossval", which its card then gives without the data."""
    return {**summary, split: _scores_to_store(evaluation)}


def model_card(predictor: BasePredictor, *, name: str, test: Evaluation | None = None, package: str = "") -> str:
    """Write the card of a model, with the scores that it stores and those on any test data.

    For an export, `package` is the name by which Python imports it.
    """
    description = predictor.description
    scores = _scores_by_split(description.summary, test)
    templates = Environment(loader=PackageLoader("seqvat.reports"), undefined=StrictUndefined, trim_blocks=True)
    card = templates.get_template("model_card.md").render(
        metadata=_metadata(name, scores),
        name=re.sub(r"[^\w.-]+", "-", name),
        version=VERSION,
        archive=ARCHIVE_NAME,
        package=package,
        has_spans=predictor.tagset.has_spans,
        example=json.dumps(predictor.example or "Your text here.", ensure_ascii=False),
        labels=_label_table(predictor),
        sizes=_size_table(description.summary.get("sizes", {})),
        keeps_text=bool(description.example or description.config.get("vocabulary", {}).get("verbatim", True)),
        keeps_mentions=bool(predictor.glossary.mentions),
        is_extended=description.summary.get("extended", False),
        scores={split: _score_tables(stored, predictor) for split, stored in scores.items()},
    )
    return _with_checksum(card + "\n")


def is_unedited_card(content: bytes) -> bool:
    """Tell whether a file is a card that still matches the checksum in its last line."""
    text = content.decode(errors="replace").replace("\r\n", "\n")
    card, _, _ = text.rpartition(_CHECKSUM_START)
    return text == _with_checksum(card)


def _with_checksum(card: str) -> str:
    encoded = card.encode(errors="backslashreplace")
    checksum = hashlib.sha256(encoded).hexdigest()[:16]
    return f"{encoded.decode()}{_CHECKSUM_START}, which replaces this card only while it is unedited: {checksum} -->\n"


def _scores_by_split(summary: Mapping[str, Any], test: Evaluation | None) -> dict[str, _StoredScores]:
    splits = {
        "test": _scores_to_store(test) if test else None,
        "dev": summary.get("dev"),
        "crossval": summary.get("crossval"),
    }
    return {split: stored for split, stored in splits.items() if stored and stored["overall"]}


def _scores_to_store(evaluation: Evaluation) -> _StoredScores:
    units = resampled_units(evaluation.sentences)
    overall = {}
    for metric, (counts, estimate) in main_scores(evaluation, units).items():
        if counts.gold:
            overall[metric.key] = list(astuple(estimate))
    if evaluation.differing_on_new_text:
        for metric, (counts, estimate) in main_scores(evaluation.on_new_text, units).items():
            if counts.gold:
                overall[metric.name_on_new_text] = list(astuple(estimate))

    by_type = group_scores(evaluation.pairs, units)
    commonest_first = sorted(by_type.items(), key=lambda item: -item[1].counts.gold)
    types = {}
    for label, (counts, estimate) in commonest_first[:_MAX_TYPES]:
        if counts.gold:
            types[label] = [counts.gold, *astuple(estimate)]
    return {"overall": overall, "types": types}


def _metadata(name: str, scores: Mapping[str, _StoredScores]) -> str:
    """Return the YAML by which the hub lists a model and its scores."""
    results = []
    for split, stored in scores.items():
        overall = stored["overall"].items()
        metrics = [{"type": "f1" if key == F1 else key, "value": round(float(score[0]), 4)} for key, score in overall]
        dataset = {"name": "The author's data", "type": "custom", "split": split}
        results.append({"task": {"type": _TASK}, "dataset": dataset, "metrics": metrics})
    metadata: dict[str, Any] = {"library_name": "seqvat", "pipeline_tag": _TASK, "tags": ["seqvat", "sequence-tagging"]}
    if results:
        metadata["model-index"] = [{"name": name, "results": results}]
    return yaml.safe_dump(metadata, sort_keys=False, allow_unicode=True).strip()


def _label_table(predictor: BasePredictor) -> str:
    kind_of_tags = "Spans" if predictor.tagset.has_spans else "Tags of words"
    by_kind = {kind_of_tags: predictor.span_labels, "Relations": predictor.relation_labels, **predictor.labels}
    rows = [[kind, ", ".join(labels)] for kind, labels in by_kind.items() if labels]
    return Table(["Of", "Labels"], rows).markdown()


def _size_table(sizes: Mapping[str, int]) -> str:
    rows = [[_SIZES[key], f"{size:,}"] for key, size in sizes.items() if key in _SIZES]
    return Table(["", "Count"], rows).markdown() if rows else ""


def _score_tables(stored: _StoredScores, predictor: BasePredictor) -> str:
    metrics = [SPAN_METRIC, RELATION_METRIC, *map(label_metric, predictor.labels)]
    names = {metric.key: metric.name for metric in metrics}
    overall = [[names.get(key, key), str(IntervalEstimate(*score))] for key, score in stored["overall"].items()]
    types = [[label, f"{gold:,}", str(IntervalEstimate(*score))] for label, (gold, *score) in stored["types"].items()]
    tables = [Table(["Overall", "Score"], overall), Table(["Label", "In the gold data", "F1"], types)]
    return "\n".join(table.markdown() for table in tables if table.rows)
