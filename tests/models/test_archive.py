import io
import shutil
import tarfile

import pytest

import seqvat
from seqvat import SeqvatError
from seqvat.common.errors import on_command_line
from seqvat.testing import tiny_config
from tests.paths import TRAIN

pytestmark = pytest.mark.slow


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
        (edit("meta.json", b'"format_version": 4', b'"format_version": 99'), "has format 99.*Upgrade seqvat"),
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
    with pytest.raises(SeqvatError, match=r"pass include_package=\['exotic_plugin'\]"):
        seqvat.load(repack(model, tmp_path / "m.tar.gz", change))
    with on_command_line(), pytest.raises(SeqvatError, match="--include-package exotic_plugin"):
        seqvat.load(tmp_path / "m.tar.gz")


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ({"modle.decoder": "softmax"}, "modle: unknown key. Did you mean 'model'"),
        ({"tokenizer.type": "characters"}, "tokenizer.type: training has settled this"),
        ({"dataset_reader.tgas": "plain"}, "dataset_reader.tgas: unknown key"),
    ],
)
def test_an_override_that_could_do_nothing_is_refused(model, override, message):
    with pytest.raises(SeqvatError, match=message):
        seqvat.load(model, overrides=override)


def test_an_archive_outlives_its_data_and_its_folder(tmp_path):
    data = shutil.copy(TRAIN, tmp_path / "train.conll")
    seqvat.train(tiny_config({"train_data_path": data}), tmp_path / "run")
    expected = seqvat.load(tmp_path / "run").predict("boil two eggs")
    moved = shutil.move(tmp_path / "run/model.tar.gz", tmp_path / "moved.tar.gz")
    data.unlink()
    shutil.rmtree(tmp_path / "run")
    assert seqvat.load(moved).predict("boil two eggs") == expected
