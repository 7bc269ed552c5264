"""A model's README.md, in the form that the Hugging Face hub reads: YAML metadata, then Markdown."""

import hashlib
import json
import re
from collections.abc import Mapping
from dataclasses import astuple, replace
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from seqvat.common.model_paths import ARCHIVE_NAME
from seqvat.common.version import VERSION
from seqvat.evaluation.intervals import group_scores, main_scores, resampled_units
from seqvat.evaluation.metrics import F1, RELATION_METRIC, SPAN_METRIC, label_metric
from seqvat.evaluation.scoring import Evaluation
from seqvat.evaluation.statistics import IntervalEstimate
from seqvat.inference.predictor import BasePredictor
from seqvat.models.archive import Archive
from seqvat.reports.markups import Table

CARD_NAME = "README.md"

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


def with_scores(archive: Archive, split: str, evaluation: Evaluation) -> Archive:
    """Store the scores on "dev" or "crossval" in an archive, so that its card can give them without the data."""
    return replace(archive, summary={**archive.summary, split: _scores_to_store(evaluation)})


def model_card(archive: Archive, *, name: str, test: Evaluation | None = None) -> str:
    """Write the card of a model, with the scores that it stores and those on any test data."""
    predictor = BasePredictor(archive.description, archive.read)
    scores = _scores_by_split(archive, test)
    templates = Environment(loader=PackageLoader("seqvat.reports"), undefined=StrictUndefined, trim_blocks=True)
    card = templates.get_template("model_card.md").render(
        metadata=_metadata(name, scores),
        name=re.sub(r"[^\w.-]+", "-", name),
        version=VERSION,
        archive=ARCHIVE_NAME,
        has_spans=predictor.tagset.has_spans,
        example=json.dumps(predictor.example or "Your text here.", ensure_ascii=False),
        labels=_label_table(predictor),
        sizes=_size_table(archive.summary.get("sizes", {})),
        keeps_text=bool(archive.example or archive.config["vocabulary"].get("verbatim", True)),
        keeps_mentions=bool(predictor.glossary.mentions),
        is_extended=archive.summary.get("extended", False),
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


def _scores_by_split(archive: Archive, test: Evaluation | None) -> dict[str, _StoredScores]:
    splits = {
        "test": _scores_to_store(test) if test else None,
        "dev": archive.summary.get("dev"),
        "crossval": archive.summary.get("crossval"),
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
    from huggingface_hub import EvalResult, ModelCardData

    results = []
    for split, stored in scores.items():
        for key, (value, _, _) in stored["overall"].items():
            metric = "f1" if key == F1 else key
            results.append(
                EvalResult(_TASK, "custom", "The author's data", metric, round(value, 4), dataset_split=split)
            )
    metadata = ModelCardData(
        library_name="seqvat",
        pipeline_tag=_TASK,
        tags=["seqvat", "sequence-tagging"],
        model_name=name,
        eval_results=results or None,
    )
    return metadata.to_yaml()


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
