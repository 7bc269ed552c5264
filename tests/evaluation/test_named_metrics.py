import json
import re
from dataclasses import replace

import pytest
from pytest import approx
from seqeval.metrics import f1_score, recall_score

import seqvat
from seqvat import ConfigError, Metric, Sentence
from seqvat.common.schema import check
from seqvat.evaluation.metrics import CHOSEN
from seqvat.evaluation.scoring import Evaluation
from seqvat.reports.terminal import headline, score_table
from seqvat.testing import tiny_config


def scored(node, gold, predicted):
    records = ([Sentence(["w"] * len(row.split()), row.split()) for row in rows] for rows in (gold, predicted))
    return check(node, Metric).build(has_spans=True)(*records)


GOLD = ["B-a I-a O B-b", "B-a B-a O O", "O B-c I-c O"]
FOUND = ["B-a I-a O B-a", "B-a O O B-b", "O B-c I-c O"]


def test_the_span_scores_are_seqevals():
    tags = [[row.split() for row in rows] for rows in (GOLD, FOUND)]
    assert scored("f1", GOLD, FOUND) == approx(f1_score(*tags))
    assert scored("macro_f1", GOLD, FOUND) == approx(f1_score(*tags, average="macro"))
    assert scored({"type": "macro_f1", "measure": "recall"}, GOLD, FOUND) == approx(
        recall_score(*tags, average="macro")
    )
    assert scored({"type": "f1", "types": ["c"]}, GOLD, FOUND) == 1
    assert scored("accuracy", GOLD, FOUND) == 9 / 12


@pytest.mark.parametrize(
    ("gold", "predicted", "precision", "recall"),
    [
        ("B-A1 B-V B-C-A1 B-A0", "B-A1 B-V B-C-A1 O", 1, 1 / 2),  # two phrases are one argument, and V is none
        ("B-A1 O B-C-A1 B-A0", "B-A1 O O B-A0", 1 / 2, 1 / 2),  # which needs all its phrases
        ("B-A1 O B-C-A1 B-A0", "B-A1 I-A1 I-A1 B-A0", 1 / 2, 1 / 2),  # and not only their ends
        ("B-A1 O B-C-A1", "B-A1 O B-A1", 0, 0),
        ("O O B-A1", "O O B-C-A1", 1, 1),  # with nothing to go on with, it is an argument itself
        ("B-A1 B-A1 B-C-A1", "B-A1 O O", 1, 1 / 2),  # it goes on with the latest
        ("B-A0 B-R-A0 B-V B-C-V", "B-A0 O O O", 1, 1 / 2),
    ],
)
def test_roles_are_scored_by_the_rules_of_the_shared_task(gold, predicted, precision, recall):
    assert scored({"type": "srl_f1", "measure": "precision"}, [gold], [predicted]) == precision
    assert scored({"type": "srl_f1", "measure": "recall"}, [gold], [predicted]) == recall


@Metric.register("fewest_spans")
class FewestSpans(Metric):
    def __call__(self, gold, predicted):
        return -sum(tag.startswith("B-") for record in predicted for tag in record.tags)


@pytest.mark.slow
def test_the_validation_metric_chooses_the_weights_and_every_score_is_reported(tmp_path):
    trainer = {"max_steps": 150, "validation_interval": 15, "calibrate": False}
    config = tiny_config({"trainer": trainer, "metrics": {"by_type": "macro_f1", "spans": "f1"}})
    usual = seqvat.train(config, tmp_path / "usual")
    chosen = seqvat.train(config, tmp_path / "chosen", overrides={"trainer.validation_metric": "fewest_spans"})
    assert chosen["best_step"] < usual["best_step"]
    assert usual["best_validation_spans"] == usual["best_validation_f1-measure-overall"] > 0
    scores = seqvat.load(tmp_path / "chosen").evaluate(config["validation_data_path"])
    history = map(json.loads, (tmp_path / "chosen/metrics.jsonl").read_text().splitlines())
    assert scores["validation-metric"] == max(record["validation_validation-metric"] for record in history)
    assert "by_type" in scores


def test_an_unknown_metric_is_refused_before_training(tmp_path):
    with pytest.raises(ConfigError, match=r"trainer\.validation_metric.*macro_f1"):
        seqvat.train(tiny_config({"trainer.validation_metric": "macro-f1"}), tmp_path)


def test_a_person_sees_the_validation_metric_by_its_name():
    tags = [[row.split() for row in rows] for rows in (GOLD, FOUND)]
    evaluation = replace(
        Evaluation.of_tags(*tags, has_spans=True), named_metrics={CHOSEN: check("macro_f1", Metric).build()}
    )
    score = f1_score(*tags, average="macro")
    assert headline(evaluation).endswith(f"macro_f1 {score:.4f}")
    assert re.search(f"dev: macro_f1 +{score:.3f}", score_table({"dev": evaluation}))


@pytest.mark.parametrize(
    ("patch", "message"),
    [
        ({"metrics": {"f1-measure-overall": "accuracy"}}, "metrics.f1-measure-overall: this is the name of a built-in"),
        ({"trainer.validation_metric": {"type": "f1", "types": ["fod"]}}, "validation_metric.types: .* mean 'food'"),
    ],
)
def test_a_metric_that_would_mislead_is_refused_before_training(tmp_path, patch, message):
    with pytest.raises(ConfigError, match=message):
        seqvat.train(tiny_config(patch), tmp_path / "run", dry_run=True)
