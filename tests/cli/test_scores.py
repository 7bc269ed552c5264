import json
import sys

from seqvat.cli.output import print_scores
from seqvat.evaluation.metrics import score

METRICS = score([[f"B-t{n}" for n in range(20)]], [["O"] + [f"B-t{n}" for n in range(1, 20)]], has_spans=True)


def test_a_terminal_gets_a_short_table_with_the_weakest_type_first(capsys, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    print_scores(METRICS, {"dev": "", "test": "test_"})
    lines = capsys.readouterr().out.splitlines()
    assert lines[2].split() == ["dev", "1.000", "0.950", "0.974", "0.950"]
    assert lines[3].split() == ["dev:", "t0", "0.000", "0.000", "0.000"]
    assert len(lines) == 16 and "12 of 20 types" in lines[-1]


def test_a_pipe_gets_json(capsys):
    print_scores(METRICS, {"dev": ""})
    assert json.loads(capsys.readouterr().out) == METRICS
