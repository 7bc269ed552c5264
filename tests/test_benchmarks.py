"""The scripts import private modules, so a move could break them unseen."""

import runpy
import sys
from contextlib import suppress

import pytest

from tests.paths import ROOT

RUN_BY_OTHER_SCRIPTS = {"flair_peer", "timing"}
SCRIPTS = sorted(path for path in ROOT.glob("benchmarks/*.py") if path.stem not in RUN_BY_OTHER_SCRIPTS)


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda path: path.stem)
def test_a_benchmark_starts(script, monkeypatch, capsys):
    monkeypatch.syspath_prepend(script.parent)
    monkeypatch.setattr(sys, "argv", [script.name, "--help"])
    with suppress(SystemExit):
        runpy.run_path(str(script), run_name="__main__")
    assert ("usage:" in capsys.readouterr().out) == ("__main__" in script.read_text(encoding="utf-8"))
