import errno
import json
import subprocess
import sys

import pytest
import torch
from pytest import approx

import seqvat
from seqvat.models import export
from seqvat.modules.decoders.crf import Crf
from tests.paths import FIXTURES, RAW, TEST

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def exported(model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("export")
    export.export_onnx(seqvat.load(model).archive, folder)
    return folder


def snapshot(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_an_export_is_a_model_for_every_command_that_does_not_train(cli, model, exported, tmp_path):
    def answers(model):
        scores = cli("evaluate", model, TEST, "--report", tmp_path / "report.html").stdout
        tags = cli("predict", model, "-", "--output-format", "conll", input="how do I boil eggs").stdout
        pick = json.loads(cli("select", model, "-", "-n", 1, input="boil eggs\nzork the blip").stdout)
        return scores, tags, pick | {"uncertainty": approx(pick["uncertainty"], abs=1e-3)}

    assert answers(exported) == answers(model)
    assert "eggs" in cli("predict", FIXTURES / "format_1/export", "-", input="boil eggs").stdout


def test_an_export_that_differs_from_its_model_is_not_kept(cli, model, tmp_path, monkeypatch):
    archive = seqvat.load(model).archive
    # Tracing freezes a branch on the length, as it does inside a Longformer.
    encoder = archive.tagger.backbone.encoder
    plain = encoder.encode
    monkeypatch.setattr(encoder, "encode", lambda x, mask: plain(x.flip(2) if x.shape[1] > 100 else x, mask))
    with pytest.raises(seqvat.SeqvatError, match="differs from the model on 3 of"):
        export.export_onnx(archive, tmp_path / "new")
    assert not any(tmp_path.iterdir())


def test_a_decoder_with_its_own_decode_is_refused(model, tmp_path):
    class Mine(Crf):
        registered_name = classmethod(lambda _: "mine")

        def decode(self, distribution, batch):
            return distribution

    archive = seqvat.load(model).archive
    archive.tagger.decoder.__class__ = Mine
    with pytest.raises(seqvat.SeqvatError, match="not mine"):
        export.export_onnx(archive, tmp_path)


def test_a_full_disk_leaves_the_working_export_and_a_new_one_keeps_the_mode(cli, model, exported, monkeypatch):
    def fill(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    exported.chmod(0o700)
    (exported / "notes.txt").write_text("mine")
    before = snapshot(exported)
    with monkeypatch.context() as patch:
        patch.setattr(export, "copy_runtime", fill)
        assert f"{exported}: No space left" in cli("export", model, "--onnx", exported, fails=True).stderr
    assert snapshot(exported) == before
    cli("export", model, "--onnx", exported)
    assert (exported.stat().st_mode & 0o777, (exported / "notes.txt").read_text()) == (0o700, "mine")


def test_the_exports_script_stops_quietly_for_head(exported):
    line = f"'{sys.executable}' -B '{exported}/tag.py' '{RAW}' | head -1"
    result = subprocess.run(line, shell=True, capture_output=True, text=True)
    assert json.loads(result.stdout)["words"] and result.stderr == ""


def test_an_operator_that_onnx_lacks_is_one_message(model, tmp_path, monkeypatch):
    archive = seqvat.load(model).archive
    encoder = archive.tagger.backbone.encoder
    forward = encoder.forward
    monkeypatch.setattr(encoder, "forward", lambda *inputs: torch.special.erfcx(forward(*inputs)))
    with pytest.raises(seqvat.SeqvatError, match=r"cannot be written in ONNX.*erfcx"):
        export.export_onnx(archive, tmp_path / "onnx")


def test_a_network_too_large_for_one_file_has_its_weights_beside_it(model, tmp_path, monkeypatch):
    monkeypatch.setattr("seqvat.inference.graph_weights._LARGEST_FILE", 0)
    export.export_onnx(seqvat.load(model).archive, tmp_path / "onnx", int8=True)
    assert (tmp_path / "onnx/model.onnx.data").exists()
    assert seqvat.load(tmp_path / "onnx").predict("how do I boil eggs")["tags"][-1] == "B-food"


def test_pip_installs_exports_side_by_side_each_with_its_card(cli, model, tmp_path):
    first, second, site = tmp_path / "Cooking-1", tmp_path / "2nd", tmp_path / "site"
    cli("export", model, "--onnx", first)
    cli("extend", first, second, "--rename", "food=dish")
    options = ["--no-deps", "--no-index", "--no-build-isolation", "--target", site]
    subprocess.run([sys.executable, "-m", "pip", "install", *options, first, second], check=True)
    code = """import sys; sys.modules.update(torch=None, seqvat=None); import cooking_1, tagger_2nd
print(*(each.load().predict("how do I boil eggs")["tags"][-1] for each in (cooking_1, tagger_2nd)))"""
    assert subprocess.check_output([sys.executable, "-c", code], cwd=site).split() == [b"B-food", b"B-dish"]
    metadata = next(site.glob("cooking_1-*/METADATA")).read_text(encoding="utf-8")
    assert all(part in metadata for part in ("from cooking_1 import load", "On dev data", "Requires-Dist: onnxruntime"))


def test_an_edited_card_outlasts_a_new_export(cli, model, tmp_path):
    cli("export", model, "--onnx", tmp_path)
    (tmp_path / "README.md").write_text("Mine.")
    cli("export", model, "--onnx", tmp_path)
    assert (tmp_path / "README.md").read_text() == "Mine."


def test_the_script_has_help_and_refuses_a_table_or_a_pdf(exported, write):
    def run(argument):
        return subprocess.run([sys.executable, "-B", f"{exported}/tag.py", argument], capture_output=True, text=True)

    assert "usage: tag.py" in run("--help").stdout
    for path in (write("id,text\n1,boil eggs\n", "rows.csv"), write("%PDF-1.4\n", "scan")):
        result = run(path)
        assert (result.returncode, result.stdout) == (1, "")
        assert "seqvat predict" in result.stderr
