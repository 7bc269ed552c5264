import json
import os
import subprocess
import sys

import pytest
import torch

from seqvat import Regularizer, Seq2SeqEncoder, SeqvatError, testing
from seqvat.common.plugins import import_plugins
from tests.paths import ROOT

pytestmark = pytest.mark.slow

PLUGIN = ROOT / "examples/plugin"
ENCODER = """
from seqvat.modules.encoders.pass_through import PassThrough, Seq2SeqEncoder

@Seq2SeqEncoder.register("{0}")
class Mine(PassThrough):
    '''Mine.'''
"""


@pytest.fixture(autouse=True)
def restore_registries(monkeypatch):
    for kind in (Regularizer, Seq2SeqEncoder, testing.DatasetReader):
        monkeypatch.setattr(kind, "_implementations", dict(kind._implementations))


def pip_install(source, target):
    command = [
        sys.executable,
        "-m",
        "pip",
        "install",
        "-q",
        "--no-deps",
        "--no-build-isolation",
        "--no-index",
        "--target",
        target,
        source,
    ]
    subprocess.run(command, check=True, capture_output=True)
    return os.environ | {"PYTHONPATH": str(target)}


def test_the_example_plugin_installs_and_trains(tmp_path):
    environment = pip_install(PLUGIN, tmp_path / "site")
    command = [sys.executable, "-m", "seqvat", "train", PLUGIN / "config.jsonnet", "-s", "out"]
    result = subprocess.run(command, env=environment, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert json.loads(result.stdout)["training_loss_consistency"] > 0


def test_the_wheel_holds_all_that_init_and_train_need(tmp_path):
    environment = pip_install(ROOT, tmp_path / "site")
    script = """
import seqvat, seqvat.cli
assert "site" in seqvat.__file__.split("/")
seqvat.cli.main(["init", "demo"], standalone_mode=False)
seqvat.cli.main(["train", "demo/config.jsonnet", "-s", "out", "-o", "{'trainer.max_steps': 2}"])
"""
    environment["NUMBA_DISABLE_JIT"] = "1"  # this copy has no cache of compiled kernels
    subprocess.run([sys.executable, "-c", script], env=environment, cwd=tmp_path, check=True, capture_output=True)
    assert (tmp_path / "out/model.tar.gz").exists()
    assert (tmp_path / "site/seqvat/serving/page.html").exists()


def test_the_example_plugin_keeps_the_contracts():
    import_plugins(str(PLUGIN / "seqvat_example_plugin.py"))
    assert testing.check_reader("slashes", PLUGIN / "recipes.txt")[2].words == ["add", "1/2", "lemon"]
    testing.check_regularizer("dropout_consistency")


@pytest.mark.parametrize(
    ("file", "name"), [("by_name.py", "by_name"), ("sub/by_file.py", "sub/by_file.py"), ("pack/inner.py", "pack")]
)
def test_include_package(cli, write, tmp_path, monkeypatch, file, name):
    write(ENCODER.format("mine"), file)
    monkeypatch.chdir(tmp_path)
    assert "mine: Mine." in cli("components", "encoders", "--include-package", name).stdout


def test_a_broken_plugin_gives_its_file_and_line(write):
    with pytest.raises(SeqvatError, match=r"ZeroDivisionError.*broken\.py:2"):
        import_plugins(write("\n1 / 0", "broken.py"))


def test_the_checks_catch_an_encoder_that_reads_padding():
    @Seq2SeqEncoder.register("leaky")
    class Leaky(Seq2SeqEncoder):
        def __init__(self, input_dim: int):
            super().__init__()
            self.output_dim = input_dim

        def forward(self, inputs, mask):
            return inputs + inputs.mean(1, keepdim=True)

    with pytest.raises(AssertionError, match="depend on padding"):
        testing.check_encoder("leaky")


def test_a_regularizer_with_a_bare_constructor_works():
    @Regularizer.register("bare")
    class Bare(Regularizer):
        def __init__(self, weight: float = 0.1, power: int = 2):
            super().__init__(weight=weight)
            self.power = power

        def forward(self, clean):
            return torch.sum(clean.encoding.states**self.power * clean.batch.mask[..., None], (1, 2))

    testing.check_regularizer("bare")
