"""Every way to deploy a model gives what `predict` gives."""

import json
import subprocess
import sys

import pytest
import spacy
from fastapi.testclient import TestClient
from pytest import approx

import seqvat
from seqvat.data.rule_tokenizer import RuleTokenizer
from seqvat.data.tokenizers import Tokenizer
from seqvat.inference.spacy_rules import tokenizer_rules
from seqvat.serving.server import create_app
from seqvat.testing import tiny_config
from tests.paths import RAW

pytestmark = pytest.mark.slow

TEXTS = [*RAW.read_text().splitlines()[:60], "", "eggs", " 🍳  Don't boil (two) eggs!", "boil two eggs and " * 60]
WITHOUT_TORCH = """
import runpy, sys
sys.modules.update(dict.fromkeys(["torch", "spacy", "seqvat", "numba", "scipy", "transformers"]))
sys.path.insert(0, ".")
runpy.run_path("tag.py", run_name="__main__")
"""


def assert_same(found, expected, tolerance=1e-4):
    def apart(prediction):
        items = prediction["spans"] + prediction.get("alternatives", [])
        chances = [item["probability"] for item in items] + prediction.get("tag_probabilities", [])
        return (
            prediction["words"],
            prediction["tags"],
            [span | {"probability": 0} for span in prediction["spans"]],
        ), chances

    for mine, theirs in zip(map(apart, found), map(apart, expected), strict=True):
        assert mine[0] == theirs[0]
        assert mine[1] == approx(theirs[1], abs=tolerance)


@pytest.fixture(scope="module")
def expected(model):
    return seqvat.load(model).predict_batch(TEXTS)


def test_the_server(model, expected):
    with TestClient(create_app(seqvat.load(model))) as client:
        assert_same(client.post("/predict", json={"texts": TEXTS}).json()["predictions"], expected)


def test_an_export_with_neither_torch_nor_seqvat(cli, model, expected, tmp_path):
    cli("export", model, "--onnx", tmp_path)
    result = subprocess.run(
        [sys.executable, "-c", WITHOUT_TORCH], cwd=tmp_path, input="\n".join(TEXTS).encode(), capture_output=True
    )
    assert result.returncode == 0, result.stderr.decode()
    assert_same(map(json.loads, result.stdout.splitlines()), expected)


@pytest.mark.parametrize(
    "patch",
    [
        {"vocabulary.scheme": "BIOES", "model.embedders.characters": "character_lstm", "model.encoder.type": "gru"},
        {"model.decoder": {"type": "energy", "terms": {"a": "cnn"}}, "model.encoder": "dilated_cnn"},
        {
            "model.embedders.words": {"type": "pool_vectors", "dim": 8, "trainable": False},
            "dataset_reader.tags": "plain",
        },
        "pretrained_transformer",
        "frozen_transformer",
        {"model.decoder": {"type": "energy", "terms": {"a": "linear_chain"}, "inference": "exact"}},
    ],
    ids=["recurrent", "energy", "plain", "transformer", "frozen", "exact energy"],
)
def test_exports_of_other_models(cli, tmp_path, patch, transformer):
    if isinstance(patch, str):
        patch = {"model.embedders.words": transformer | {"type": patch}, "model.encoder": "pass_through"}
    seqvat.train(tiny_config(patch | {"trainer.max_steps": 15}), tmp_path / "run")
    cli("export", tmp_path / "run", "--onnx", tmp_path / "onnx")
    exported, original = seqvat.load(tmp_path / "onnx"), seqvat.load(tmp_path / "run")
    assert_same(exported.predict_batch(TEXTS, top_k=3), original.predict_batch(TEXTS, top_k=3))
    assert_same([exported.predict("eggs", top_k=50)], [original.predict("eggs", top_k=50)])


def test_int8_is_smaller_and_nearly_the_same(cli, model, expected, tmp_path):
    cli("export", model, "--onnx", tmp_path)
    size = (tmp_path / "model.onnx").stat().st_size
    cli("export", model, "--onnx", tmp_path, "--int8")
    assert (tmp_path / "model.onnx").stat().st_size < 0.9 * size  # most of so small a model is its graph
    found = seqvat.load(tmp_path).predict_batch(TEXTS)
    assert sum(a["tags"] == b["tags"] for a, b in zip(found, expected, strict=True)) > 0.9 * len(TEXTS)


@pytest.mark.parametrize("language", ["en", "de"])
def test_exported_rules_split_as_spacy_does(language):
    text = """Don't (e.g., Mr. O'Neil's) "well-known" U.S. z.B. l'homme"""
    text += """ :) (:-)) $3.50, 10km... a@b.org http://x.org/a?b=1. can't.I'm--ok?!"""
    tokenizer = Tokenizer("spacy", language)
    assert RuleTokenizer("spacy", **tokenizer_rules(tokenizer)).split(text) == tokenizer.split(text)


def test_the_spacy_component_survives_a_trip_to_disk(model, expected, tmp_path):
    archive = tmp_path / "model.tar.gz"
    archive.write_bytes((model / "model.tar.gz").read_bytes())
    nlp = spacy.blank("en")
    nlp.add_pipe("seqvat", config={"model": str(archive)})
    nlp.to_disk(tmp_path / "pipeline")
    archive.unlink()
    for doc, prediction in zip(spacy.load(tmp_path / "pipeline").pipe(TEXTS, batch_size=7), expected, strict=True):
        assert [(e.start_char, e.end_char, e.label_, e._.seqvat_probability) for e in doc.ents] == [
            (s["start"], s["end"], s["label"], approx(s["probability"], abs=1e-4)) for s in prediction["spans"]
        ]


def test_the_spacy_component_keeps_earlier_entities_and_tags_each_sentence(model):
    nlp = spacy.blank("en")
    nlp.add_pipe("sentencizer")
    nlp.add_pipe("entity_ruler").add_patterns([{"label": "MINE", "pattern": "rice"}])
    nlp.add_pipe("seqvat", config={"model": str(model)})
    found = [(e.text, e.label_) for e in nlp("how do I boil rice? how do I fry eggs").ents]
    assert found == [("boil", "method"), ("rice", "MINE"), ("fry", "method"), ("eggs", "food")]


def test_the_spacy_component_sets_plain_tags(plain_model):
    nlp = spacy.blank("en")
    nlp.add_pipe("seqvat", config={"model": str(plain_model)})
    two, three, last = seqvat.load(plain_model).predict("boil two eggs,")["tags"]
    assert [token.tag_ for token in nlp("boil two eggs,")] == [two, three, last, last]
