"""A Rasa project, from its files to what a bot is answered, and the other places that show intents."""

import csv
import io
import json
import re

import pytest
import spacy
from fastapi.testclient import TestClient

import seqvat
from seqvat.data.glossary import Glossary
from seqvat.serving.rasa import ParseResult, parse_result, payload_result
from seqvat.serving.server import create_app
from seqvat.testing import tiny_config
from tests.paths import ROOT

BOT = ROOT / "examples/pizza_bot"
MOVE = "move my delivery from home to work"


@pytest.fixture(scope="module")
def bot(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bot")
    paths = {"train_data_path": str(BOT), "validation_data_path": str(BOT), "test_data_path": None}
    model = {
        "model.heads": {"intent": {"type": "sentence_label"}},
        "model.encoder": {"hidden_size": 24, "num_layers": 1},
    }
    seqvat.train(tiny_config(paths | model | {"unlabeled_data_path": None, "trainer.max_steps": 250}), folder)
    return folder


def ask(model, text, **options):
    """With the body that Rasa's RasaNLUHttpInterpreter sends."""
    with TestClient(create_app(seqvat.load(model, **options))) as client:
        response = client.post("/model/parse", json={"token": None, "text": text, "message_id": "default"})
    ParseResult.model_validate(response.json())
    return response.json()


def entities(answer):
    return [(each["entity"], each.get("role") or each.get("group"), each["value"]) for each in answer["entities"]]


def test_roles_and_synonyms_reach_the_bot_from_an_archive_and_an_export(bot, cli, tmp_path):
    cli("export", bot, "--onnx", tmp_path / "export")
    for model in (bot, tmp_path / "export"):
        answer = ask(model, MOVE)
        assert answer["intent"] == answer["intent_ranking"][0]
        assert (answer["text"], answer["intent"]["name"]) == (MOVE, "move_delivery")
        assert entities(answer) == [("place", "old", "home"), ("place", "new", "office")]
        last = answer["entities"][-1]
        assert MOVE[last["start"] : last["end"]] == "work"
        assert 0 < last["confidence"] == last["confidence_entity"] <= 1


def test_groups(bot):
    answer = ask(bot, "two pizzas: a small with olives and a big with salami")
    assert entities(answer) == [
        ("size", "1", "small"),
        ("topping", "1", "olives"),
        ("size", "2", "large"),
        ("topping", "2", "salami"),
    ]


def test_retrieval_intents_are_summed_and_choose_a_response():
    chances = {"greet": 0.4, "faq/hours": 0.35, "faq/payment": 0.25}
    ranking = [{"label": label, "probability": chance} for label, chance in chances.items()]
    prediction = {"text": "hm", "spans": [], "labels": {"intent": ranking[0] | {"ranking": ranking}}}
    result = parse_result(prediction, Glossary(), list(chances))
    assert result["intent_ranking"] == [{"name": "faq", "confidence": 0.6}, {"name": "greet", "confidence": 0.4}]
    assert result["response_selector"]["all_retrieval_intents"] == ["faq"]
    assert result["response_selector"]["faq"]["response"]["utter_action"] == "utter_faq/hours"
    prediction["labels"]["intent"]["label"] = None  # no one response reaches the threshold
    assert parse_result(prediction, Glossary(), list(chances), threshold=0.5)["intent"]["name"] == "faq"
    assert parse_result(prediction, Glossary(), list(chances), threshold=0.7)["intent"]["name"] == "nlu_fallback"


def test_a_path_is_no_payload_and_a_command_to_a_named_bot_is():
    assert payload_result("/etc/hosts", ["faq/hours"]) is None
    assert payload_result("/faq/hours", ["faq/hours"])["intent"]["name"] == "faq"
    assert payload_result("/start@MyBot")["intent"] == {"name": "start", "confidence": 1.0}


def test_none_of_these_is_the_fallback(bot):
    answer = ask(bot, "hello", overrides={"model.heads.intent.threshold": 1.0})
    assert [each["name"] for each in answer["intent_ranking"][:2]] == ["nlu_fallback", "greet"]
    assert answer["intent"]["name"] == ask(bot, "")["intent"]["name"] == "nlu_fallback"


@pytest.mark.parametrize(
    ("text", "intent", "expected"),
    [
        ("/restart", {"name": "restart", "confidence": 1.0}, []),
        ('/inform@0.5{"n": 2, "a": ["x", "y"]}', {"name": "inform", "confidence": 0.5}, [2, "x", "y"]),
        ("/inform{broken", {"name": "inform", "confidence": 1.0}, []),
    ],
)
def test_a_buttons_payload_skips_the_model(bot, text, intent, expected):
    answer = ask(bot, text)
    assert (answer["intent"], [each["value"] for each in answer["entities"]]) == (intent, expected)
    assert payload_result("/ is a slash") is payload_result("either/or") is None


def test_a_model_with_no_intents_gives_its_entities(model):
    answer = ask(model, "how do I boil eggs")
    assert (answer["intent"], answer["intent_ranking"]) == ({"name": "", "confidence": 0.0}, [])
    assert ("food", None, "eggs") in entities(answer)


def test_the_token_may_be_in_the_body_the_address_or_the_header(bot):
    with TestClient(create_app(seqvat.load(bot), token="sesame")) as client:
        for token, status in (("sesame", 200), ("wrong", 401), (None, 401)):
            for body, rest in (
                ({"token": token}, {}),
                ({}, {"params": {"token": token}}),
                ({}, {"headers": {"Authorization": f"Bearer {token}"}}),
            ):
                assert client.post("/model/parse", json={"text": "/greet"} | body, **rest).status_code == status
        assert client.post("/model/parse", json={"token": "sesame", "text": None}).status_code == 422


def test_the_table_the_page_and_conll_show_the_intent(bot, cli):
    def predict(output_format):
        return cli("predict", bot, "-", "--output-format", output_format, input=f"hello\n{MOVE}\n").stdout

    rows = list(csv.DictReader(io.StringIO(predict("csv"))))
    assert [(row["id"], row["label"], row["intent"]) for row in rows] == [
        ("1", "", "greet"),
        ("2", "place.old", "move_delivery"),
        ("2", "place.new", "move_delivery"),
    ]
    assert re.findall('data-label="intent: (.*?)"', predict("html")) == ["greet", "move_delivery"]
    assert predict("conll").startswith("# intent = greet\nhello\tO\n\n# intent = move_delivery\n")


def test_what_is_selected_for_doccano_is_read_back_with_its_intent(bot, cli, write):
    picked = cli("select", bot, write(MOVE), "-n", 1, "--to", "doccano").stdout
    record = json.loads(cli("data", "convert", write(picked, "picked.jsonl")).stdout)
    assert (record["labels"], len(record["spans"])) == ({"intent": "move_delivery"}, 2)


def test_spacy_gets_every_intent_in_cats(bot):
    nlp = spacy.blank("en")
    nlp.add_pipe("seqvat", config={"model": str(bot)})
    doc = nlp(MOVE)
    assert (len(doc.cats), sum(doc.cats.values())) == (6, pytest.approx(1))
    assert doc.cats["move_delivery"] == pytest.approx(seqvat.load(bot).predict(MOVE)["labels"]["intent"]["probability"])
    assert [entity.label_ for entity in doc.ents] == ["place.old", "place.new"]
    assert not doc.spans


def test_spacy_gets_nested_spans_in_a_group(write, tmp_path):
    records = [
        {"text": f"{verb} the Bank of {city}", "spans": [[8, 20, "org"], [16, 20, "loc"]]}
        for verb in ("ask", "sue", "pay")
        for city in ("Oslo", "Bern", "Rome")
    ]
    path = write(json.dumps(records))
    paths = {"train_data_path": path, "validation_data_path": path, "test_data_path": None, "unlabeled_data_path": None}
    heads = {"model.heads": {"inner": {"type": "inner_spans", "depth": 1}}, "trainer.max_steps": 60}
    seqvat.train(tiny_config(paths | heads), tmp_path / "run")
    nlp = spacy.blank("en")
    nlp.add_pipe("seqvat", config={"model": str(tmp_path / "run")})
    doc = nlp("ask the Bank of Oslo")
    assert [(span.text, span.label_) for span in doc.spans["sc"]] == [("Bank of Oslo", "org"), ("Oslo", "loc")]
    assert doc.spans["sc"].attrs["scores"] == [span._.seqvat_probability for span in doc.spans["sc"]]
    assert [entity.text for entity in doc.ents] == ["Bank of Oslo"]
