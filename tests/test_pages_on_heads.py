import json
import shutil

import pytest

import seqvat
from seqvat.common.config import LIBRARY
from tests.paths import TEST
from tests.test_docs import blocks, follow

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(("page", "sample"), [("intents", "cooking_intents"), ("nested_spans", "cooking_nested")])
def test_the_page_runs_and_its_record_is_read(page, sample, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    record = next(code for language, code in blocks(f"docs/guides/{page}.md") if language == "json")
    (tmp_path / "labelled.jsonl").write_text(record + (LIBRARY / sample / "train.jsonl").read_text())
    shutil.copy(LIBRARY / sample / "test.jsonl", "test.jsonl")
    shutil.copy(TEST, "raw.txt")
    follow(f"docs/guides/{page}.md", cli)

    model = seqvat.load("model")
    if page == "intents":
        assert model.predict(json.loads(record)["text"])["labels"]["intent"]["label"] == "set_timer"
        assert model.evaluate("test.jsonl")["intent-accuracy"] > 0.7
    else:
        assert [span["text"] for span in model.predict("set a timer for ten minutes")["spans"]] == [
            "ten minutes",
            "ten",
        ]
