"""A model's README.md, in the form that the Hugging Face hub reads: YAML metadata, then Markdown."""

import hashlib
import json
import re
from collections.abc import Mapping
from dataclasses import astuple, replace
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from seqvat.common.model_paths import ARCHIVE_NAME
from seqvat.common.version import VERSION
from seqvat.evaluation.comparison import estimate, metric_name, totals
from seqvat.evaluation.matching import count_spans, resampled_units
from seqvat.evaluation.metrics import F1
from seqvat.evaluation.scoring import Evaluation
from seqvat.evaluation.statistics import Estimate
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
_SEAL = "<!-- Written by seqvat, which replaces this card only while it is unedited: {} -->\n"


def with_scores(archive: Archive, split: str, evaluation: Evaluation) -> Archive:
    """The archive with what its card will tell of "dev" or of "crossval", long after the data has gone."""
    return replace(archive, summary={**archive.summary, split: _scores(evaluation)})


def model_card(archive: Archive, *, name: str, test: Evaluation | None = None) -> str:
    from huggingface_hub import EvalResult, ModelCardData

    predictor = BasePredictor(archive.description, archive.read)
    summary, tagset = archive.summary, predictor.tagset
    splits = {"test": test and _scores(test), "dev": summary.get("dev"), "crossval": summary.get("crossval")}
    scores = {split: own for split, own in splits.items() if own and own["overall"]}
    results = [
        EvalResult(
            _TASK, "custom", "The author's data", "f1" if metric == F1 else metric, round(value, 4), dataset_split=split
        )
        for split, own in scores.items()
        for metric, (value, _, _) in own["overall"].items()
    ]
    sizes = [[_SIZES[key], f"{size:,}"] for key, size in summary.get("sizes", {}).items() if key in _SIZES]
    labels = {
        "Spans" if tagset.has_spans else "Tags of words": predictor.span_labels,
        "Relations": predictor.relation_labels,
        **predictor.labels,
    }
    metadata = ModelCardData(
        library_name="seqvat",
        pipeline_tag=_TASK,
        tags=["seqvat", "sequence-tagging"],
        model_name=name,
        eval_results=results or None,
    )
    templates = Environment(loader=PackageLoader("seqvat.reports"), undefined=StrictUndefined, trim_blocks=True)
    card = templates.get_template("model_card.md").render(
        metadata=metadata.to_yaml(),
        name=re.sub(r"[^\w.-]+", "-", name),
        version=VERSION,
        archive=ARCHIVE_NAME,
        has_spans=tagset.has_spans,
        example=json.dumps(predictor.example or "Your text here.", ensure_ascii=False),
        labels=Table(["Of", "Labels"], [[kind, ", ".join(own)] for kind, own in labels.items() if own]).markdown(),
        sizes=sizes and Table(["", "Count"], sizes).markdown(),
        keeps_text=bool(archive.example or archive.config["vocabulary"].get("verbatim", True)),
        keeps_mentions=bool(predictor.glossary.mentions),
        is_extended=summary.get("extended", False),
        scores={split: _score_tables(own) for split, own in scores.items()},
    )
    return _sealed(card + "\n")


def is_unedited_card(content: bytes) -> bool:
    text = content.decode(errors="replace").replace("\r\n", "\n")
    return text == _sealed(text.rpartition(_SEAL.partition(",")[0])[0])


def _sealed(card: str) -> str:
    card = card.encode(errors="backslashreplace").decode()
    return card + _SEAL.format(hashlib.sha256(card.encode()).hexdigest()[:16])


def _scores(evaluation: Evaluation) -> dict[str, Any]:
    """Each metric's value and 95% interval; and for each of the commonest types, its gold count and its F1 likewise."""
    units = resampled_units(evaluation.sentences)
    overall = {metric: counts for metric, counts in totals(evaluation, units).items() if counts[:, 2].any()}
    if evaluation.differing_on_new_text:
        new = totals(evaluation.on_new_text, units)
        overall |= {
            f"{metric_name(metric)} on new text": counts for metric, counts in new.items() if counts[:, 2].any()
        }
    types, by_type = count_spans(evaluation.pairs, units)
    gold = by_type[:, :, 2].sum(0).tolist()
    commonest = sorted((place for place, count in enumerate(gold) if count), key=lambda place: -gold[place])

    def with_interval(counts: np.ndarray) -> list[float]:
        return list(astuple(estimate(counts)))

    return {
        "overall": {metric: with_interval(counts) for metric, counts in overall.items()},
        "types": {types[place]: [gold[place], *with_interval(by_type[:, place])] for place in commonest[:_MAX_TYPES]},
    }


def _score_tables(scores: Mapping[str, Any]) -> str:
    overall = [[metric_name(metric), str(Estimate(*score))] for metric, score in scores["overall"].items()]
    types = [[name, f"{gold:,}", str(Estimate(*score))] for name, (gold, *score) in scores["types"].items()]
    tables = [Table(["Overall", "Score"], overall), Table(["Label", "In the gold data", "F1"], types)]
    return "\n".join(table.markdown() for table in tables if table.rows)
