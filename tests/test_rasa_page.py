import json
import shlex
import shutil

import pytest
from fastapi.testclient import TestClient

import seqvat
from seqvat.serving.server import create_app
from tests.paths import ROOT
from tests.test_docs import blocks, follow

pytestmark = pytest.mark.slow


def test_a_rasa_project_becomes_a_served_model(cli, tmp_path, monkeypatch, caplog):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(ROOT / "examples/pizza_bot", "examples/pizza_bot")
    follow("docs/guides/rasa.md", cli)
    assert "--lexicon" not in caplog.text and "ignored" not in caplog.text

    shown = dict(blocks("docs/guides/rasa.md"))
    serve, curl = map(shlex.split, shown["console"].splitlines())
    with TestClient(create_app(seqvat.load(serve[3]), token=serve[-1])) as client:
        answer = client.post(curl[2], content=curl[-1]).json()
    expected = json.loads(shown["json"])
    assert (answer["text"], answer["intent"]["name"]) == (expected["text"], expected["intent"]["name"])
    for entity, on_the_page in zip(answer["entities"], expected["entities"], strict=True):
        assert (on_the_page | {"confidence_entity": entity["confidence_entity"]}).items() <= entity.items()
