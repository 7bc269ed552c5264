import ast
import hashlib
import json
import re
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from huggingface_hub import ModelCard, constants

import seqvat
from seqvat import Sentence
from seqvat.testing import tiny_config
from tests.inference.test_same_spans import assert_same
from tests.paths import FIXTURES, TEST

pytestmark = pytest.mark.slow

TEXT = "how long do I boil two eggs"


@pytest.fixture(scope="module")
def predictor(model):
    return seqvat.load(model)


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """A stand-in on loopback, which serves the file `hub/OWNER/NAME/REVISION/FILE` as the hub would."""
    root = tmp_path / "hub"

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            file = root / self.path.lstrip("/").replace("/resolve/", "/")
            content = file.read_bytes() if file.is_file() else b""
            self.send_response(403 if "forbidden" in self.path else 200 if content else 404)
            lacking = {"Repo": file.parent.parent, "Revision": file.parent, "Entry": file}
            if not content and "forbidden" not in self.path:
                self.send_header("X-Error-Code", next(f"{k}NotFound" for k, v in lacking.items() if not v.exists()))
            self.send_header("X-Repo-Commit", hashlib.sha1(bytes(file.parent)).hexdigest())
            self.send_header("ETag", hashlib.sha256(content).hexdigest())
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            return content

        def do_GET(self):
            self.wfile.write(self.do_HEAD())

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        address = f"http://127.0.0.1:{server.server_port}"
        settings = {
            "ENDPOINT": address,
            "HUGGINGFACE_CO_URL_TEMPLATE": address + "/{repo_id}/resolve/{revision}/{filename}",
            "HF_HUB_CACHE": str(tmp_path / "cache"),
            "HF_HUB_OFFLINE": False,
            "HF_HUB_DISABLE_IMPLICIT_TOKEN": True,
            "HF_HUB_DISABLE_TELEMETRY": True,
        }
        for name, value in settings.items():
            monkeypatch.setattr(constants, name, value)
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield root
        server.shutdown()


@pytest.mark.parametrize("name", ["model.tar.gz", "new/folder/eggs.tar.gz", "folder"])
def test_what_is_saved_loads_and_can_be_saved_over(name, predictor, tmp_path):
    predictor.save(tmp_path / name)
    predictor.save(str(tmp_path / name))
    assert seqvat.load(tmp_path / name).predict(TEXT) == predictor.predict(TEXT)
    assert not list(tmp_path.rglob(".*"))


def test_the_hubs_own_classes_read_the_card(predictor, model, tmp_path):
    predictor.save(tmp_path / "cooking", test=TEST)
    card, run = ModelCard.load(tmp_path / "cooking/README.md"), json.loads((model / "metrics.json").read_text())
    test = predictor.evaluate(TEST)
    assert (card.data.library_name, card.data.pipeline_tag) == ("seqvat", "token-classification")
    assert [(result.dataset_split, result.metric_value) for result in card.data.eval_results] == [
        ("test", round(test["f1-measure-overall"], 4)),
        ("dev", round(run["best_validation_f1-measure-overall"], 4)),
    ]
    assert f"| Labelled sentences that trained it | {run['train_sentences']} |" in card.text
    assert f"| Spans | {', '.join(predictor.tagset.labels)} |" in card.text
    score, low, high = map(float, re.search(r"\| food \| \d+ \| (\S+) \((\S+) to (\S+)\) \|", card.text).groups())
    assert low < score < high
    assert score == pytest.approx(100 * test["f1-measure-food"], abs=0.06)


def test_the_cards_code_runs(predictor, hub, capsys):
    folder = hub / "OWNER/main/main"
    predictor.save(folder)
    exec(re.search(r"```python\n(.*?)```", (folder / "README.md").read_text(), re.DOTALL)[1], {})
    assert_same([ast.literal_eval(capsys.readouterr().out)], [predictor.predict("Your text here.")])


def test_a_card_keeps_labels_and_names_as_text(tmp_path):
    sentences = [Sentence([f"w{n}", '```"'], ["B-<b>|x", "O"]) for n in range(10)]
    seqvat.fit(sentences, config=tiny_config()).save(tmp_path / "a: `b`")
    card = ModelCard.load(tmp_path / "a: `b`/README.md")
    assert r"| \<b\>\|x |" in card.text
    assert "<b>" not in card.text
    assert len(re.findall("^```", card.text, re.MULTILINE)) == 2


def test_intents_and_inner_spans_in_memory_reach_the_scores_and_the_card(tmp_path):
    sentences = [
        Sentence(
            [verb, "egg", "pie", str(n)],
            ["O", "B-dish", "I-dish", "O"],
            labels={"intent": verb},
            inner_tags=[["O", "B-food", "O", "O"]],
        )
        for n in range(9)
        for verb in ("fry", "mix")
    ]
    heads = {"intent": "sentence_label", "inner": "inner_spans"}
    fitted = seqvat.fit(sentences, config=tiny_config({"trainer.max_steps": 30, "model.heads": heads}))
    record = {"text": "mix egg pie 1", "spans": [(4, 11, "dish"), (4, 7, "food")], "intent": "mix"}
    scores = fitted.evaluate([record, record | {"intent": "fry"}])
    assert (scores["f1-measure-food"], scores["intent-accuracy"]) == (1, 0.5)
    fitted.save(tmp_path, test=sentences)
    card = (tmp_path / "README.md").read_text()
    assert all(
        row in card for row in ("| Spans | dish, food |", "| intent | fry, mix |", "| intent accuracy | 100.0 (")
    )


def test_plain_tags_get_an_accuracy(plain_model, tmp_path):
    seqvat.load(plain_model).save(tmp_path)
    (result,) = ModelCard.load(tmp_path / "README.md").data.eval_results
    accuracy = json.loads((plain_model / "metrics.json").read_text())["best_validation_accuracy"]
    assert (result.metric_type, result.metric_value) == ("accuracy", round(accuracy, 4))


def test_a_model_that_recorded_no_scores_gets_a_card_that_says_so(tmp_path):
    seqvat.load(next(FIXTURES.glob("format_1/**/model.tar.gz"))).save(tmp_path)
    assert "None are recorded." in ModelCard.load(tmp_path / "README.md").text


def test_saving_loses_nothing_that_seqvat_did_not_write(predictor, model, tmp_path):
    predictor.save(tmp_path / "shared")
    card = tmp_path / "shared/README.md"
    card.write_text(card.read_text().replace("## Labels", "My notes.\n\n## Labels"))
    with tarfile.open(tmp_path / "backup.tar.gz", "w:gz") as tar:
        tar.add(card)
    before = {file: file.read_bytes() for file in tmp_path.rglob("*") if file.is_file()}
    for target, message in {
        tmp_path / "shared": "holds text that seqvat did not write.*force=True",
        tmp_path / "backup.tar.gz": "is not a seqvat model",
        card: "is a file",
        model: "belongs to the run",
        "hf://owner/name": "does not upload",
    }.items():
        with pytest.raises(seqvat.SeqvatError, match=message):
            predictor.save(target)
    assert before == {file: file.read_bytes() for file in tmp_path.rglob("*") if file.is_file()}
    predictor.save(tmp_path / "shared", force=True)
    assert "My notes." not in card.read_text()


def test_a_model_loads_from_the_hub_and_then_from_its_cache(predictor, plain_model, hub, cli, monkeypatch):
    predictor.save(hub / "me/cooking/main")
    seqvat.load(plain_model).save(hub / "me/cooking/plain")
    assert seqvat.load("hf://me/cooking").predict(TEXT) == predictor.predict(TEXT)
    assert not seqvat.load("hf://me/cooking@plain").tagset.has_spans
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert json.loads(cli("predict", "hf://me/cooking", "-", input=TEXT).stdout) == predictor.predict(TEXT)
    with pytest.raises(seqvat.SeqvatError, match="not in the local cache"):
        seqvat.load("hf://me/other")


@pytest.mark.parametrize(
    ("address", "message"),
    [
        ("hf://me/nothing", "hf://me/nothing: no such model on the hub"),
        ("hf://me/bert@v9", "no such branch"),
        ("hf://me/bert", "not a seqvat model: it has no model.tar.gz"),
        ("hf://bert", "as hf://OWNER/NAME"),
    ],
)
def test_a_wrong_address_gets_one_message(address, message, hub, cli):
    (hub / "me/bert/main").mkdir(parents=True)
    assert message in cli("evaluate", address, TEST, fails=True).stderr


def test_the_hubs_refusal_is_not_taken_for_a_lost_connection(hub):
    with pytest.raises(seqvat.SeqvatError, match=r"the hub answers 403.*your token"):
        seqvat.load("hf://OWNER/forbidden")
