"""Scores that repeated sentences would flatter."""

import json

import pytest
from pytest import approx

import seqvat
from seqvat.testing import tiny_config

TEMPLATE = "This is signed by Acme ."


def document(*sentences):
    text = "\n\n".join(sentences)
    return {
        "text": text,
        "label": [[(at := text.index(each)) + each.rindex("by ") + 3, at + len(each) - 2, "x"] for each in sentences],
    }


@pytest.fixture(scope="module")
def signed():
    train = [document(TEMPLATE, f"Form {'a' * n} is signed by Acme .") for n in range(1, 21)]
    return seqvat.fit(train, train[:2], config=tiny_config({"trainer.max_steps": 60}))


@pytest.fixture
def mixed(write):
    """Its new sentences mark what the model has learned to leave alone."""
    records = [document(TEMPLATE, f"Acme {'b' * n} by is signed .") for n in range(1, 11)]
    return write("".join(json.dumps(record) + "\n" for record in records), "test.jsonl")


def test_the_score_on_new_sentences_stands_beside_one_that_flatters(signed, mixed, caplog):
    metrics = signed.evaluate(mixed)
    assert metrics["recall-overall"] == approx(0.5)
    assert metrics["f1-on-new-text"] == 0
    assert "10 of its 20 texts are in the model's training data" in caplog.text


def test_the_card_the_report_and_the_log_have_it(signed, mixed, cli, tmp_path):
    signed.save(tmp_path / "model", test=mixed)
    assert "| F1 on new text | 0.0" in (tmp_path / "model/README.md").read_text(encoding="utf-8")
    assert "F1 on new text 0.0000" in cli("evaluate", tmp_path / "model", mixed, "--report", tmp_path / "a.html").stderr
    assert "F1 on new text<b>0.0</b>" in (tmp_path / "a.html").read_text(encoding="utf-8")


def test_a_check_tells_of_shared_sentences(cli, mixed):
    assert "shared sentences" in cli("data", "check", "--strict", mixed, fails=True).stdout


def test_an_extended_model_drops_its_scores_and_takes_a_rule_of_a_new_type(model, write, tmp_path, cli):
    extended = seqvat.load(model).extended(rules=write("label,regex\nEMAIL,\\w+@\\w+\\.org\n", "rules.csv"))
    extended.save(tmp_path / "more")
    card = (tmp_path / "more/README.md").read_text(encoding="utf-8")
    assert "On dev data" not in card and "have changed since" in card
    cli("export", tmp_path / "more", "--onnx", tmp_path / "onnx")
    for each in (extended, seqvat.load(tmp_path / "more"), seqvat.load(tmp_path / "onnx")):
        spans = each.predict("how do I boil eggs, asks ana@example.org.")["spans"]
        assert {("eggs", "food"), ("ana@example.org", "EMAIL")} <= {(span["text"], span["label"]) for span in spans}
