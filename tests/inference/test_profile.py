import json
import random

import pytest

import seqvat
from seqvat.evaluation.selection import select
from seqvat.inference.predictor import BasePredictor
from seqvat.inference.readings import Reading
from tests.paths import RAW

USUAL = RAW.read_text().splitlines()[:200]
STRANGE = [
    " ".join("".join(random.Random(n + k).choices("qxzjk", k=6)) for k in range(0, 8000, 1000)) for n in range(200)
]


@pytest.mark.parametrize(
    ("texts", "warnings"), [(USUAL, 0), (STRANGE, 1), (STRANGE[:5], 0)], ids=["usual", "strange", "few"]
)
def test_predict_warns_once_of_unlike_text(model, caplog, texts, warnings):
    predictor = seqvat.load(model)
    predictor.predict_batch(texts), predictor.predict_batch(texts)
    assert (
        caplog.text.count("unlike the model's own: the share of unknown words is 1.00")
        == warnings
        == len(caplog.records)
    )


def test_the_commands_say_so_too(cli, model, write, tmp_path):
    usual, strange = write("\n".join(USUAL), "usual.txt"), write("\n".join(STRANGE), "strange.txt")
    first, second = cli("data", "check", usual, strange, "--model", model).stdout.split("\n\n")
    assert "the share of unknown words: 0." in first and "unlike" not in first and "unlike the model's text" in second
    assert cli("predict", model, strange).stderr.count("unlike") == 1
    result = cli("redact", model, strange, "--output-dir", tmp_path / "out")
    assert result.stderr.count("unlike") == 1 and json.loads(result.stdout)["recall"] == 0.98


def test_select_gives_unlike_text_its_share_however_sure_the_model_is(model):
    def read(sentences, top_k):
        sureness = (1.0 if " ".join(each.words) in STRANGE else 0.5 for each in sentences)
        return [
            Reading(tags := ["O"] * len(each), alternatives=[(tags, sure)])
            for each, sure in zip(sentences, sureness, strict=True)
        ]

    predictor = BasePredictor(seqvat.load(model).description, read)
    pool = [text for text in USUAL if not predictor.drift.is_strange(predictor.prepare(text).sentences)][:90] + STRANGE[
        :30
    ]
    picks = select(predictor, map(predictor.prepare, pool), 20)
    assert sum(pick["text"] in STRANGE for pick in picks) == 5
