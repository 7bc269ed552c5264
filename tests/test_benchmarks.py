"""The scripts import private modules, so a move could break them unseen."""

import re
import runpy
import sys
from contextlib import suppress

import pytest

from tests.paths import ROOT

pytestmark = pytest.mark.slow

RUN_BY_OTHER_SCRIPTS = {"flair_peer", "timing"}
SCRIPTS = sorted(path for path in ROOT.glob("benchmarks/*/*.py") if path.stem not in RUN_BY_OTHER_SCRIPTS)
COMMANDS = [path for path in SCRIPTS if "__main__" in path.read_text(encoding="utf-8")]


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda path: f"{path.parent.name}.{path.stem}")
def test_a_benchmark_starts(script, monkeypatch, capsys):
    monkeypatch.syspath_prepend(ROOT)
    monkeypatch.setattr(sys, "argv", [script.name, "--help"])
    with suppress(SystemExit):
        runpy.run_path(str(script), run_name="__main__")
    assert ("usage:" in capsys.readouterr().out) == (script in COMMANDS)


def test_the_index_names_every_benchmark_and_no_other():
    named = re.findall(r"python -m benchmarks\.(\w+\.\w+)", (ROOT / "benchmarks/README.md").read_text(encoding="utf-8"))
    assert set(named) == {f"{path.parent.name}.{path.stem}" for path in COMMANDS}
