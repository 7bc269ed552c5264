"""fixtures/label_studio was recorded from Label Studio 1.23.2 by scripts/label_studio_round.py."""

import json
import shutil
from xml.etree import ElementTree

import pytest
from fastapi.testclient import TestClient

import seqvat
from seqvat.common.digests import version_of
from seqvat.evaluation.selection import for_label_studio, select
from seqvat.formats.reading import build_reader
from seqvat.serving.server import create_app
from seqvat.testing import tiny_config
from tests.paths import FIXTURES, RAW, TRAIN
from tests.test_docs import follow

EXCHANGE = json.loads((FIXTURES / "label_studio/exchange.json").read_bytes())
EXPORT = FIXTURES / "label_studio/export.json"
TEXT = "how long do I boil two eggs"


@pytest.fixture(scope="module")
def predictor(model):
    return seqvat.load(model)


def answers(predictor, interface, *data):
    with TestClient(create_app(predictor)) as client:
        body = {"tasks": [{"data": each} for each in data], "label_config": interface}
        return client.post("/label-studio/predict", json=body).raise_for_status().json()["results"]


def placed(answer):
    return [(each["from_name"], each["to_name"], *each["value"]["labels"]) for each in answer["result"]]


def interface_of(predictor):
    with TestClient(create_app(predictor)) as client:
        return client.get("/label-studio/interface").text


def test_the_recorded_requests_get_answers_like_those_that_label_studio_accepted(predictor, caplog):
    assert {entry["path"].rpartition("/")[2] for entry in EXCHANGE} >= {"health", "setup", "predict"}
    accepted = next(entry["answer"]["results"][0] for entry in EXCHANGE if "results" in entry["answer"])
    with TestClient(create_app(predictor, token="secret", model_version="v7")) as client, caplog.at_level("DEBUG"):
        for entry in EXCHANGE:
            response = client.request(entry["method"], entry["path"], json=entry["body"], headers=entry["headers"])
            answer = response.json()
            assert (response.status_code, answer.keys()) == (entry["status"], entry["answer"].keys())
            assert answer.get("model_version", "v7") == "v7"
            tasks = entry["body"]["tasks"] if entry["path"].endswith("predict") else []
            for task, own in zip(tasks, answer.get("results", []), strict=True):
                assert (own.keys(), own["model_version"]) == (accepted.keys(), "v7")
                assert all(region.keys() == accepted["result"][0].keys() for region in own["result"])
                assert [region["value"] for region in own["result"]] == [
                    {"start": span["start"], "end": span["end"], "text": span["text"], "labels": [span["label"]]}
                    for span in predictor.predict(task["data"]["text"])["spans"]
                ]
    assert "the-owners-access-token" in json.dumps(EXCHANGE)
    assert "the-owners-access-token" not in caplog.text


def test_the_recorded_export_trains_a_model_with_a_version_of_its_own(model, tmp_path):
    corrected = {" ".join(each.words): each.tags for each in build_reader("auto").read(str(EXPORT))}
    assert (corrected["🥚 boil two eggs"], corrected["thanks"]) == (["O", "B-method", "B-quantity", "B-food"], ["O"])
    fitted = seqvat.fit(EXPORT, config=tiny_config())
    assert "dish" in fitted.tagset.labels
    fitted.save(tmp_path / "second")
    assert (
        version_of(model)
        == version_of(shutil.copy(model / "model.tar.gz", tmp_path))
        != version_of(tmp_path / "second")
    )


def test_the_manuals_loop_runs(model, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, source in {"run": model, "raw.txt": RAW, "train.conll": TRAIN, "export.json": EXPORT}.items():
        (tmp_path / name).symlink_to(source)
    follow("docs/guides/labelling.md", cli)
    assert len(json.loads((tmp_path / "tasks.json").read_bytes())) == 50
    sizes = json.loads((tmp_path / "run2/metrics.json").read_bytes())
    assert sizes["train_sentences"] + sizes["validation_sentences"] == 500 + len(json.loads(EXPORT.read_bytes()))


def test_names_and_the_data_key_come_from_the_interface(predictor):
    interface = """<View>
      <Text name="note" value="$title"/> <View><Text name="body" value="$message.content"/></View>
      <Labels name="things" toName="body"><Label value="Food"/><Label value="Amount" alias="quantity"/></Labels>
      <Labels name="actions" toName="body"><Label value="Verb" predicted_values="x, method"/></Labels>
    </View>"""
    (answer,) = answers(predictor, interface, {"title": "fry onions", "text": "none", "message": {"content": TEXT}})
    assert placed(answer) == [("actions", "body", "Verb"), ("things", "body", "quantity"), ("things", "body", "Food")]


def test_a_label_that_the_interface_lacks_is_left_out_with_a_warning(predictor, caplog):
    interface = '<View><Text name="t" value="$t"/><Labels name="l" toName="t"><Label value="food"/></Labels></View>'
    assert placed(*answers(predictor, interface, {"t": TEXT})) == [("l", "t", "food")]
    with TestClient(create_app(predictor)) as client:
        assert client.post("/label-studio/setup", json={"schema": interface}).json()["model_version"]
    assert "lacks appliance, cuisine, diet, dish, duration, meal," in caplog.text


def test_every_task_gets_an_answer(predictor):
    found = answers(predictor, interface_of(predictor), {"text": ""}, {"other": TEXT}, {"text": 12}, {"text": TEXT})
    assert [len(answer["result"]) for answer in (*found[:2], found[3])] == [0, 0, 3]
    assert all(0 <= answer["score"] <= 1 for answer in found)


def test_a_task_scores_as_select_ranks_it_however_long_it_is(model):
    predictor = seqvat.load(model, overrides={"segmenter": "sentences"})
    sentence = "How long do I boil two eggs? "
    short, long = answers(predictor, None, {"text": sentence}, {"text": 500 * sentence})
    (pick,) = select(predictor, [predictor.prepare(sentence)], 1)
    (imported,) = for_label_studio(pick)["predictions"]
    assert placed(imported) == placed(short)
    assert short["score"] == pytest.approx(imported["score"], rel=1e-4)
    assert long["score"] == pytest.approx(short["score"], rel=1e-3)
    assert short["score"] < 0.999


def test_an_intent_goes_to_the_choices_and_labels_stay_text():
    records = [
        {"text": f"{verb} it {n}", "spans": [[0, 3, 'a"<b']], "intent": verb}
        for n in range(9)
        for verb in ("fry", "mix")
    ]
    fitted = seqvat.fit(records, config=tiny_config({"trainer.max_steps": 30, "model.heads.intent": "sentence_label"}))
    interface = interface_of(fitted)
    assert [each.get("value") for each in ElementTree.fromstring(interface).findall("*/*")] == ['a"<b', "fry", "mix"]
    (answer,) = answers(fitted, interface.replace('name="intent"', 'name="goal"'), {"text": "mix it 3"})
    span, choice = answer["result"]
    assert span["value"]["labels"] == ['a"<b']
    assert (choice["from_name"], choice["type"], choice["value"]) == ("goal", "choices", {"choices": ["mix"]})


def test_plain_tags_label_each_word(plain_model):
    (answer,) = answers(seqvat.load(plain_model), None, {"text": TEXT})
    assert [region["value"]["text"] for region in answer["result"]] == TEXT.split()


@pytest.mark.parametrize(
    ("route", "body", "status", "logged"),
    [
        ("setup", {"schema": "<View>"}, 422, "not valid XML"),
        ("setup", {"schema": '<!DOCTYPE a [<!ENTITY b "c">]><View/>'}, 422, "XML entities"),
        ("setup", {"schema": '<View><Image name="a" value="$a"/><Labels name="b" toName="a"/></View>'}, 422, "<Text"),
        ("setup", {"schema": '<V><Text name="a" value="$a" valueType="url"/><Labels toName="a"/></V>'}, 422, "URL"),
        ("predict", {"tasks": "all"}, 422, "tasks"),
        ("predict", {"tasks": [{"data": {"text": "a" * 1000}}]}, 413, "raise --max-body-bytes"),
        ("webhook", {"action": "START_TRAINING"}, 501, "seqvat train"),
        ("webhook", {"action": "ANNOTATION_CREATED"}, 200, ""),
    ],
)
def test_the_reason_for_a_refusal_is_logged(route, body, status, logged, predictor, caplog):
    with TestClient(create_app(predictor, max_body_bytes=500)) as client:
        assert client.post(f"/label-studio/{route}", json=body).status_code == status
    assert logged in caplog.text


@pytest.mark.parametrize(
    ("login", "status"),
    [
        ({}, 401),
        ({"auth": ("secret", "wrong")}, 401),
        ({"headers": {"Authorization": "Basic ="}}, 401),
        ({"auth": ("anyone", "secret")}, 200),
        ({"headers": {"Authorization": "Bearer secret"}}, 200),
    ],
)
def test_the_token_is_the_password(login, status, predictor):
    with TestClient(create_app(predictor, token="secret")) as client:
        for method, route in (("GET", "interface"), ("POST", "setup"), ("POST", "predict")):
            assert client.request(method, f"/label-studio/{route}", json={"tasks": []}, **login).status_code == status
