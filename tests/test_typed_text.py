"""The recommended recipe on text as people type it."""

import json
import re
from functools import cache

import pytest
import spacy
from fastapi.testclient import TestClient
from hypothesis import given, strategies as st

import seqvat
from seqvat.serving.server import create_app
from seqvat.testing import check_reader
from tests.formats.test_cases import CASES, EXPECTED, parse
from tests.inference.test_same_spans import assert_same

pytestmark = pytest.mark.slow

# The scripts without spaces have a test of their own.
LIVE = [name for name, case in EXPECTED.items() if "train_on" in case and not name.startswith(("japanese", "thai"))]
SHORT = {"trainer.max_steps": 150, "trainer.validation_interval": 75}


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    @cache
    def train(file, rules=None):
        folder = tmp_path_factory.mktemp("typed")
        lists = {"rules_path": [str(CASES / rules)]} if rules else {}
        seqvat.train("few_label", folder, overrides=SHORT | lists | {"train_data_path": str(CASES / file)})
        return folder

    return train


def spans(prediction):
    return [[span["label"], span["text"]] for span in prediction["spans"]]


@pytest.mark.parametrize("name", LIVE)
def test_live_text_gives_its_spans(cli, trained, name):
    case = EXPECTED[name]
    types = {label for record in case["spans"] for label, _ in record}
    found = parse(cli("predict", trained(case["train_on"], case.get("rules")), CASES / name))
    assert [[span for span in spans(each) if "rules" not in case or span[0] in types] for each in found] == case[
        "spans"
    ]


@pytest.mark.parametrize("name", ["rules_glued_predict.txt", "lines_predict.jsonl", "hebrew_predict.txt"])
def test_python_torch_the_server_onnx_and_spacy_agree(cli, trained, tmp_path, name):
    folder = trained(EXPECTED[name]["train_on"], EXPECTED[name].get("rules"))
    expected = parse(cli("predict", folder, CASES / name))
    texts = [each["text"] for each in expected]
    cli("export", folder, "--onnx", tmp_path)
    for model in (seqvat.load(folder), seqvat.Predictor(seqvat.load(folder).archive), seqvat.load(tmp_path)):
        assert_same(model.predict_batch(texts), expected)
    with TestClient(create_app(seqvat.load(folder))) as client:
        assert_same(client.post("/predict", json={"texts": texts}).json()["predictions"], expected)
    nlp = spacy.blank("en")
    nlp.add_pipe("seqvat", config={"model": str(folder)})
    assert [[[each.label_, each.text] for each in doc.ents] for doc in nlp.pipe(texts)] == list(map(spans, expected))


SPLIT = check_reader("auto", CASES / "possessive_train.conll")


@given(st.lists(st.sampled_from(SPLIT), min_size=1, max_size=3))
def test_typed_and_pre_split_forms_give_the_same_spans(trained, sentences):
    model = seqvat.load(trained("possessive_train.conll"))
    typed = [re.sub(r" ([.,?]|'s)", r"\1", " ".join(each.words)).replace("'", "’") for each in sentences]
    given_words = model.predict_batch([list(each.words) for each in sentences])
    assert [len(each["tags"]) for each in given_words] == list(map(len, sentences))
    expected = [
        (span["text"], pytest.approx(span["probability"], abs=1e-4)) for p in given_words for span in p["spans"]
    ]
    assert [(span["text"], span["probability"]) for span in model.predict("\n\n".join(typed))["spans"]] == expected


def test_a_given_word_takes_the_tag_of_a_span_inside_it(trained):
    tags = seqvat.load(trained("possessive_train.conll")).predict(["It", "rained", "in", "“Ashby”.", ""])["tags"]
    assert tags == ["O", "O", "O", "B-LOC", "O"]


def test_names_are_found_in_any_case(trained):
    model = seqvat.load(trained("plain_train.jsonl"))
    for recase in (str.lower, str.upper):
        found = spans(model.predict(recase("We met Mira Tolan in Ashby.")))
        assert found == [["PER", recase("Mira Tolan")], ["LOC", recase("Ashby")]]


def test_line_breaks_are_no_words_of_a_prediction_or_of_the_held_out_file(cli, trained):
    folder = trained("lines_train.jsonl")
    assert seqvat.load(folder).predict("Please bring:\nrice\n")["words"] == ["Please", "bring", ":", "rice"]
    assert all("\n" not in json.loads(line)["words"] for line in (folder / "held_out.jsonl").read_text().splitlines())
    scores, stored = seqvat.load(folder).evaluate(folder / "held_out.jsonl"), (folder / "metrics.json").read_bytes()
    assert scores["accuracy"] == json.loads(stored)["best_validation_accuracy"]


def test_dev_scores_count_a_rule_as_predict_does(trained):
    model = seqvat.load(trained("plain_train.jsonl", "rules.csv"))
    test = [{"text": "see #XORD-5521b", "spans": [[6, 14, "ticket"]]}]
    assert ["ticket", "ORD-5521"] in spans(model.predict(test[0]["text"]))
    assert model.evaluate(test, reader={"offset_unit": "characters"})["f1-measure-ticket"] == 1
