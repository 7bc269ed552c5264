"""What a default model gives away of its data."""

import json
import tarfile

import pytest
from fastapi.testclient import TestClient

import seqvat
from seqvat.serving.server import create_app
from seqvat.testing import tiny_config

pytestmark = pytest.mark.slow

SECRET = "zebulon quartz paid invoice 4929173355 yesterday"
CARD = "4929173355"


@pytest.fixture(scope="module", params=["spans", "plain"])
def shared(request, tmp_path_factory):
    """The folder of the data, and all the text of the archive, its card, its export and its server."""
    folder = tmp_path_factory.mktemp("private_place")
    texts = [f"book a {thing} for {n} people" for n in range(20) for thing in ("table", "room")]
    texts += [SECRET, f"card {CARD}/77 failed"]
    first = "B-x" if request.param == "spans" else "FIRST"
    records = [
        {"words": (words := text.split()), "tags": [first] + ["O"] * (len(words) - 1), "intent": f"i{n % 2}"}
        for n, text in enumerate(texts)
    ]
    data = folder / "patients.jsonl"
    data.write_text("".join(json.dumps(record) + "\n" for record in records))
    model = seqvat.fit(data, data, data, config="nlu", overrides={"trainer.max_steps": 2})
    model.save(folder / "model")
    from seqvat.models.export import export_onnx

    export_onnx(model.archive, folder / "export")
    with tarfile.open(folder / "model/model.tar.gz") as archive, TestClient(create_app(model)) as client:
        parts = [archive.extractfile(member).read() for member in archive]
        parts += [client.get(route).content for route in ("/", "/model", "/openapi.json")]
    parts += [file.read_bytes() for file in (folder / "model/README.md", *(folder / "export").glob("*.*"))]
    return folder, model, b"\n".join(parts).decode(errors="replace")


def test_no_number_sentence_or_path_is_kept(shared):
    folder, _, text = shared
    assert "zebulon" in text
    assert [secret for secret in (CARD, SECRET, folder.name, "patients", "zebulon+quartz") if secret in text] == []


def test_the_order_of_rare_words_says_nothing(shared):
    rare = [word for word in shared[1].description.words if word in SECRET.split()]
    assert len(rare) == 5 and rare == sorted(rare)


def test_a_pretrained_model_on_disk_is_not_named(transformer, tmp_path):
    seqvat.train(tiny_config({"model.embedders.words": transformer}), tmp_path)
    with tarfile.open(tmp_path / "model.tar.gz") as archive:
        assert not any(transformer["model_name"].encode() in archive.extractfile(member).read() for member in archive)
    assert seqvat.load(tmp_path).predict("boil eggs")["words"] == ["boil", "eggs"]


@pytest.mark.parametrize("verbatim", [False, True])
def test_the_card_tells_of_words_that_an_initial_model_kept_as_written(verbatim, tmp_path):
    seqvat.train(tiny_config({"vocabulary.verbatim": verbatim}), tmp_path / "first")
    seqvat.train(tiny_config({"initial_model_path": str(tmp_path / "first")}), tmp_path / "second")
    seqvat.load(tmp_path / "second").save(tmp_path / "shared")
    assert ("as they were written" in (tmp_path / "shared/README.md").read_text(encoding="utf-8")) == verbatim
