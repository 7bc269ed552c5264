"""Scores as a person reads them: each has its interval, and each warning names its model."""

import json
import re
import shutil
import sys

import pytest
from pytest import approx
from scipy.stats import binomtest

import seqvat
from seqvat.cli.output import print_scores
from seqvat.data.sentence import Sentence
from seqvat.evaluation.intervals import main_scores
from seqvat.evaluation.metrics import SPAN_METRIC
from seqvat.evaluation.scoring import Evaluation
from seqvat.inference.readings import Reading
from seqvat.reports.terminal import headline, score_table
from seqvat.testing import tiny_config
from tests import workplaces
from tests.paths import FIXTURES, TEST

pytestmark = pytest.mark.slow

RELATION_MODEL = FIXTURES / "format_3/folders/relations.tar.gz"
WITH_INTERVAL = r"(\d\.\d{4}) \(95% interval (\d\.\d{3}) to (\d\.\d{3})\)"


def right_in(correct, records):
    gold = [["B-a"]] * records
    return Evaluation.of_tags(gold, gold[:correct] + [["B-b"]] * (records - correct), has_spans=True)


def twenty_types():
    gold = [[f"B-t{n}"] for n in range(20)]
    return Evaluation.of_tags(gold, [["O"], *gold[1:]], has_spans=True)


def test_a_terminal_gets_a_short_table_with_intervals_and_the_weakest_type_first(capsys, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    print_scores({}, {"dev": right_in(8, 10), "test": twenty_types()})
    header, _, *rows, note = (" ".join(line.split()) for line in capsys.readouterr().out.splitlines())
    assert header == "score 95% interval precision recall"
    assert rows[:2] == ["dev: F1 0.800 0.500 to 1.000 0.800 0.800", "dev: word accuracy 0.800 0.500 to 1.000"]
    assert re.fullmatch(r"test: F1 0.974 0.9\d\d to 1.000 1.000 0.950", rows[2])
    assert rows[4] == "test: t0 F1 0.000 0.000 to 0.793 0.000 0.000"
    assert len(rows) == 16 and "12 of 20 types" in note


def test_a_pipe_gets_json(capsys):
    evaluation = twenty_types()
    print_scores(evaluation.metrics(), {"dev": evaluation})
    assert json.loads(capsys.readouterr().out) == evaluation.metrics()


def test_a_headline_has_the_binomial_interval_for_one_span_a_record():
    figures = re.fullmatch(f"F1 {WITH_INTERVAL}", headline(right_in(200, 400))).groups()
    assert list(map(float, figures)) == approx([0.5, 0.451, 0.549], abs=0.01)


@pytest.mark.parametrize(("correct", "records"), [(10, 10), (0, 10), (1, 1)])
def test_a_few_records_that_all_score_alike_still_have_a_wide_interval(correct, records):
    estimate = main_scores(right_in(correct, records))[SPAN_METRIC].f1
    assert (estimate.low, estimate.high) == approx(tuple(binomtest(correct, records).proportion_ci(method="wilson")))


def test_the_headline_of_a_text_classifier_has_no_f1():
    records = [Sentence(["hi"], ["O"], labels={"intent": name}) for name in ("greet", "leave")]
    evaluation = Evaluation(records, [Reading(["O"], labels={"intent": {"greet": 1.0}})] * 2, has_spans=True)
    assert headline(evaluation) == "intent accuracy 0.5000 (95% interval 0.000 to 1.000)"
    assert re.search("exact match +0.500 +0.000 to 1.000", score_table({"dev": evaluation}))


def test_training_gives_intervals_as_it_goes_and_at_its_end(cli, tmp_path, write, caplog):
    config = tiny_config({"trainer.max_steps": 10, "unlabeled_data_path": None, "test_data_path": TEST})
    said = cli("train", write(json.dumps(config, default=str), "config.json"), "-s", tmp_path / "run").stderr
    assert re.search(f"step 10/10.* dev F1 {WITH_INTERVAL}", said)
    assert re.match(f"Dev F1 {WITH_INTERVAL}.*, test F1 {WITH_INTERVAL}", said.splitlines()[-1])
    with caplog.at_level("INFO", logger="seqvat"):
        seqvat.fit(config["train_data_path"], config=config)
    assert re.search(f"Dev F1 {WITH_INTERVAL}", caplog.messages[-1])


def test_evaluate_gives_an_interval_for_spans_and_for_relations(cli, write):
    data = write("\n".join(map(json.dumps, workplaces.records(10, seed=9))))
    result = cli("evaluate", RELATION_MODEL, data, "--output-format", "table")
    assert re.match(f"Overall F1 {WITH_INTERVAL}, relation F1 {WITH_INTERVAL}", result.stderr.splitlines()[-1])
    assert re.search(r"relation F1 +\d\.\d{3} +\d\.\d{3} to \d\.\d{3}", result.stdout)


def test_against_says_which_model_each_warning_is_about(cli, write, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(RELATION_MODEL, "firms.tar.gz")
    shutil.copy(FIXTURES / "format_3/folders/crossval/runs/data-fold_1-seed0-f5923e7363/model.tar.gz", "100%.tar.gz")
    data = write("Tolan\tB-ORG\nleft\tO\n\nLima\tB-LOC\nwon\tO\n")
    said = cli("evaluate", "firms.tar.gz", data, "--against", "100%.tar.gz").stderr
    warnings = [line for line in said.splitlines() if line.startswith("Warning")]
    assert all(re.match(r"Warning: For (firms|100%)\.tar\.gz: ", line) for line in warnings)
    assert re.findall(r"For (\S+): .*always a miss: (\w+)", said) == [("firms.tar.gz", "LOC"), ("100%.tar.gz", "ORG")]
    assert "For " not in cli("evaluate", "firms.tar.gz", data).stderr
