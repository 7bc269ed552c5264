"""The light distribution: its wheel, and what its code does with only its dependencies.

Here the other packages are hidden from a process. `.ci/light` installs it for real.
"""

import json
import subprocess
import sys
import tomllib
import zipfile
from importlib.metadata import packages_distributions

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

import seqvat
from tests.inference.test_same_spans import assert_same
from tests.paths import FIXTURES, ROOT

pytestmark = pytest.mark.slow

LITE = ROOT / "packaging/lite"
WITH_A_GRAPH = FIXTURES / "format_4/graph.tar.gz"
THEIR_OWN_NEEDS = "markupsafe isal zlib-ng backports-zstd cloudpickle packaging phonenumbers seqvat".split()


def project(folder):
    return tomllib.loads((folder / "pyproject.toml").read_text())["project"]


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    """The content of the wheel, which is built from the source distribution."""
    folder = tmp_path_factory.mktemp("lite")
    subprocess.run([sys.executable, "-m", "build", "--no-isolation", "-o", folder, LITE], check=True)
    (wheel,) = folder.glob("*.whl")
    zipfile.ZipFile(wheel).extractall(folder / "site")
    return folder / "site"


@pytest.fixture(scope="module")
def python(unpacked):
    """Runs code with the wheel and its dependencies alone."""
    installed = {Requirement(each).name for each in project(LITE)["dependencies"]} | {*THEIR_OWN_NEEDS}
    owners = packages_distributions()
    hidden = [name for name in owners if installed.isdisjoint(map(canonicalize_name, owners[name]))]

    def run(code, *arguments):
        start = f"import sys; sys.modules.update(dict.fromkeys({hidden})); import seqvat\n"
        command = [sys.executable, "-c", start + code, *map(str, arguments)]
        return subprocess.run(command, cwd=unpacked, capture_output=True, text=True)

    return run


@pytest.fixture(scope="module")
def command(python):
    return lambda *arguments: python("from seqvat.__main__ import run; run()", *arguments)


def test_the_wheel_has_the_same_code_and_asks_for_the_same_versions(unpacked):
    def files(folder):
        found = filter(lambda path: path.is_file() and path.suffix != ".pyc", folder.rglob("*"))
        return {path.relative_to(folder) for path in found if "__pycache__" not in path.parts}

    def requirements(folder):
        settings = project(folder)
        return set(settings["dependencies"]).union(*settings["optional-dependencies"].values())

    assert files(unpacked / "seqvat") == files(ROOT / "seqvat")
    assert (unpacked / f"seqvat_lite-{seqvat.__version__}.dist-info").is_dir()
    assert requirements(LITE) - requirements(ROOT) == {"phonenumberslite>=8.13"}


def test_it_extends_saves_tags_a_large_job_and_redacts(python, command, model, write, tmp_path):
    assert command("extend", model, tmp_path / "new.tar.gz", "--rename", "food=dish").returncode == 0
    code = """import json
seqvat.load(sys.argv[1]).save(sys.argv[2])
model = seqvat.load(sys.argv[2])
print(json.dumps([model.predict_batch(["how long do I boil two eggs"] * 16_000)[-1], model.stored.is_compiled]))"""
    result = python(code, tmp_path / "new.tar.gz", tmp_path / "shared")
    found, is_compiled = json.loads(result.stdout or pytest.fail(result.stderr))
    assert_same([found], [seqvat.load(model).extended(rename={"food": "dish"}).predict(found["text"])])
    assert not is_compiled

    result = command("redact", model, write("boil eggs for kim@example.com"), "--output-dir", tmp_path / "out")
    assert result.returncode == 0, result.stderr
    assert "[EMAIL]" in next((tmp_path / "out").glob("*.txt")).read_text()


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        (["train", "few_label", "-s", "RUN"], "whole of seqvat"),
        (["label", "TEXT", "-s", "RUN", "--types", "A"], "whole of seqvat"),
        (["export", "MODEL", "--onnx", "RUN"], "whole of seqvat"),
        (["predict", FIXTURES / "format_1/archives/frozen.tar.gz", "TEXT"], "has no ONNX graph"),
        (["predict", WITH_A_GRAPH, "TEXT"], "lite[onnx]"),
        (["predict", "MODEL", "TEXT", "--output-format", "parquet"], "lite[tables]"),
        (["predict", "MODEL", "TEXT", "--output-format", "xlsx"], "lite[documents]"),
        (["serve", "MODEL"], "lite[serve]"),
    ],
)
def test_a_command_that_it_lacks_says_what_to_install(command, model, write, tmp_path, arguments, advice):
    paths = {"MODEL": model, "TEXT": write("boil eggs"), "RUN": tmp_path / "run"}
    result = command(*(paths.get(each, each) for each in arguments))
    (message,) = result.stderr.splitlines()
    assert result.returncode == 1 and advice in message


@pytest.mark.parametrize("call", ["seqvat.fit", "seqvat.load(sys.argv[1]).tagger"])
def test_python_is_told_the_same(python, model, call):
    result = python(f"try: {call}\nexcept seqvat.SeqvatError as error: print(error)", model)
    assert "pip uninstall seqvat-lite" in result.stdout, result.stderr
