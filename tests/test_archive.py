import io
import json
import shutil
import tarfile

import pytest
from pytest import approx

import seqvat
from seqvat import SeqvatError
from seqvat.testing import tiny_config
from tests.paths import FIXTURES, TRAIN


def repack(model, path, change):
    with tarfile.open(model / "model.tar.gz") as tar:
        members = {entry.name: tar.extractfile(entry).read() for entry in tar}
    change(members)
    with tarfile.open(path, "w:gz") as tar:
        for name, content in members.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            tar.addfile(entry, io.BytesIO(content))
    return path


def edit(name, old, new):
    return lambda members: members.update({name: members[name].replace(old, new)})


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda members: members.update({"../escaped": b"x"}), "it holds '../escaped'"),
        (lambda members: members.pop("vocabulary.json"), "it lacks vocabulary.json"),
        (lambda members: members.update({"meta.json": b" " * 2**21}), "meta.json claims 2,097,152 bytes"),
        (lambda members: members.update({"weights.safetensors": bytes(2**27)}), "weights.safetensors claims"),
        (lambda members: members.update({"weights.safetensors": b"junk"}), "damaged"),
        (lambda members: members.update({"config.json": b"[]"}), "damaged"),
        (edit("meta.json", b'"format_version": 1', b'"format_version": 2'), "its format is 2.*Upgrade seqvat"),
        (edit("config.json", b'"hidden_size": 24', b'"hidden_size": 25'), "do not fit together"),
    ],
)
def test_a_bad_archive_is_refused(model, tmp_path, change, message):
    (tmp_path / "inner").mkdir()
    with pytest.raises(SeqvatError, match=message):
        seqvat.load(repack(model, tmp_path / "inner/bad.tar.gz", change))
    assert [path.name for path in tmp_path.rglob("*")] == ["inner", "bad.tar.gz"]


@pytest.mark.parametrize("kept", [0, 100, 20_000, -3])
def test_a_truncated_archive_is_refused(model, write, kept):
    with pytest.raises(SeqvatError, match=r"cut\.tar\.gz: not a seqvat model"):
        seqvat.load(write((model / "model.tar.gz").read_bytes()[:kept], "cut.tar.gz"))


def test_a_needed_plugin_is_named_and_not_imported(model, tmp_path, write, monkeypatch):
    def change(members):
        edit("config.json", b'"lstm"', b'"exotic"')(members)
        edit("meta.json", b'"plugins": []', b'"plugins": ["exotic_plugin"]')(members)

    write("raise SystemExit('imported')", "exotic_plugin.py")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(SeqvatError, match="--include-package exotic_plugin"):
        seqvat.load(repack(model, tmp_path / "m.tar.gz", change))


def test_an_archive_outlives_its_data_and_its_folder(tmp_path):
    data = shutil.copy(TRAIN, tmp_path / "train.conll")
    seqvat.train(tiny_config({"train_data_path": data}), tmp_path / "run")
    expected = seqvat.load(tmp_path / "run").predict("boil two eggs")
    moved = shutil.move(tmp_path / "run/model.tar.gz", tmp_path / "moved.tar.gz")
    data.unlink()
    shutil.rmtree(tmp_path / "run")
    assert seqvat.load(moved).predict("boil two eggs") == expected


def assert_predicts(model, expected_file):
    for expected in json.loads(expected_file.read_text()):
        found = seqvat.load(model).predict(expected["text"], top_k=2)
        assert found["tags"] == expected["tags"]
        for key in ("spans", "alternatives"):
            assert [x["probability"] for x in found[key]] == approx([x["probability"] for x in expected[key]], abs=2e-3)


def test_an_archive_of_format_1_loads_for_ever():
    assert_predicts(FIXTURES / "format_1/run/model.tar.gz", FIXTURES / "format_1/predictions.json")


def test_a_run_folder_of_format_1_goes_on_for_ever(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(FIXTURES / "format_1", tmp_path / "copy"))
    # The temperature is fitted anew after training. This is the one that the stored probabilities have.
    monkeypatch.setattr("seqvat.training.run.fit_temperature", lambda tagger, dev: 0.50176)
    metrics = seqvat.train("config.json", "run", overrides={"trainer.max_steps": 62}, recover=True)
    assert metrics["steps"] == 62
    assert "Going on from step 60" in (tmp_path / "copy/run/train.log").read_text()
    assert_predicts("run", FIXTURES / "format_1/predictions_at_step_62.json")
