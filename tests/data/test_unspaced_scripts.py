"""From a training file to live text."""

import json

import pytest

import seqvat
from seqvat.models.export import export_onnx
from seqvat.testing import tiny_config
from tests.paths import FIXTURES

pytestmark = pytest.mark.slow

CASES = FIXTURES / "cases"


def train(path, folder, patch=None):
    paths = {"train_data_path": str(path), "validation_data_path": None, "unlabeled_data_path": None}
    seqvat.train(tiny_config(paths | {"tokenizer.type": "auto", "trainer.max_steps": 80} | (patch or {})), folder)
    return seqvat.load(folder)


def spans(predictor, texts):
    return [[[span["label"], span["text"]] for span in each["spans"]] for each in predictor.predict_batch(texts)]


@pytest.mark.parametrize("name", ["thai_predict.txt", "japanese_predict.txt"])
def test_a_model_and_its_export_find_the_spans_of_live_text(name, tmp_path, caplog):
    expected = json.loads((CASES / "expected.json").read_bytes())[name]
    predictor = train(CASES / expected["train_on"], tmp_path / "run")
    export_onnx(predictor.archive, tmp_path / "export")
    texts = (CASES / name).read_text(encoding="utf-8").splitlines()
    assert spans(predictor, texts) == spans(seqvat.load(tmp_path / "export"), texts) == expected["spans"]
    assert "labelled words otherwise" not in caplog.text


def test_latin_words_among_chinese_stay_whole(tmp_path):
    path = CASES / "chinese_with_latin.jsonl"
    predictor = train(path, tmp_path, {"validation_data_path": str(path)})
    text = "用BlueKettle Player播放晚风这首歌"
    assert predictor.predict(text)["words"][:4] == ["用", "BlueKettle", "Player", "播"]
    assert spans(predictor, [text]) == [[["app", "BlueKettle Player"], ["song", "晚风"]]]


def test_training_warns_of_a_tokenizer_that_would_take_a_sentence_for_a_word(tmp_path, caplog):
    train(CASES / "japanese_words_train.conll", tmp_path, {"tokenizer.type": "whitespace", "trainer.max_steps": 1})
    assert "cuts 100% of the labelled words otherwise" in caplog.text
