import csv
import io
import json
import statistics

import pytest
from pytest import approx
from scipy.stats import ttest_rel

import seqvat
from seqvat.common.atomic import write_json
from seqvat.common.schema import check, dump
from seqvat.evaluation.statistics import holm
from seqvat.modules.embedders import transformer as transformer_module
from seqvat.sweeps import runner
from seqvat.sweeps.plan import Method, Sweep
from seqvat.sweeps.report import trends
from seqvat.sweeps.results import SweepFolder
from seqvat.sweeps.summary import summarise
from seqvat.testing import tiny_config
from tests.paths import CONFIGS, TEST

pytestmark = pytest.mark.slow

NASTY = "=a|b_<script>&$x$"
BASE = tiny_config({"test_data_path": str(TEST)})


def sweep_of(**settings):
    return check({"config": BASE, **settings}, Sweep).build()


def finish(folder, cell, dev, test=None):
    scores = {"best_validation_f1-measure-overall": dev} | ({"test_f1-measure-overall": test} if test else {})
    write_json(folder / cell.folder / "metrics.json", scores)
    (folder / cell.folder / "metrics.jsonl").write_text(json.dumps({"step": 1, "validation_f1-measure-overall": dev}))


def test_axes_are_crossed_and_methods_share_their_subsets():
    methods = [{"name": "a"}, {"name": "b", "vary": {"trainer.max_steps": [1, 2]}}]
    sweep = sweep_of(
        datasets={"x": {}, "y": {}},
        methods=methods,
        labeled=[10, None],
        unlabeled=[0, 5],
        seeds=[3, 4],
        sampling_seeds=[7],
    )
    cells = [cell for row in sweep.rows() for cell in sweep.cells(row, {})]
    assert len({cell.folder for cell in cells}) == 2 * 3 * 2 * 2 * 2
    assert {(cell.config["random_seed"], cell.config["sampling"]["seed"]) for cell in cells} == {(3, 7), (4, 7)}


def test_tuning_chooses_on_dev_and_never_sees_test(tmp_path):
    sweep = sweep_of(methods=[{"name": "a", "tune": {"trainer.optimizer.lr": [1, 2, 3]}}])
    (row,), folder = sweep.rows(), SweepFolder(tmp_path, sweep)
    for trial, dev in zip(sweep.trials(row), (0.5, 0.7, 0.6), strict=True):
        assert folder.chosen(row) is None
        assert trial.config["test_data_path"] is None
        finish(tmp_path, trial, dev)
    assert [outcome.cell.config["trainer"]["optimizer"]["lr"] for outcome in folder.outcomes(row)] == [2, 2, 2]


def test_the_report_pairs_runs_by_seed_and_keeps_text_as_text(cli, tmp_path):
    sweep = sweep_of(methods=[{"name": NASTY}, {"name": "base"}], baseline="base", seeds=[0, 1, 2, 3])
    write_json(tmp_path / "sweep.json", dump(sweep))
    scores = [[0.72, 0.80, 0.66], [0.70, 0.75, 0.65, 0.1]]
    for row, tests in zip(sweep.rows(), scores, strict=True):
        for cell, test in zip(sweep.cells(row, {}), tests, strict=False):
            finish(tmp_path, cell, 0.5, test)

    assert r"| =a\|b\_\<script\>\&\$x\$ | 3 | 50.00 ± 0.00 | 72.67 ± 7.02 | +2.67 |" in cli("report", tmp_path).stdout
    first = next(csv.DictReader(io.StringIO(cli("report", tmp_path, "--format", "csv").stdout)))
    assert (first["method"], first["note"]) == ("'" + NASTY, "1 not run")
    expected = statistics.stdev(scores[0]), ttest_rel(scores[0], scores[1][:3]).pvalue
    assert (float(first["test_sd"]), float(first["p"])) == approx(expected, rel=1e-4)
    assert r"=a\textbar{}b\_\textless{}script\textgreater{}\&\$x\$ & 3" in (tmp_path / "report.tex").read_text()
    page = (tmp_path / "report.html").read_text()
    assert "<script>" not in page and 'src="data:image/svg+xml' in page


def test_a_trend_has_each_mean_and_a_level_line_for_a_method_without_the_key(cli, tmp_path):
    sweep = sweep_of(methods=[{"name": "base"}, {"name": "a", "vary": {"trainer.max_steps": [1, 2]}}], seeds=[0, 1])
    write_json(tmp_path / "sweep.json", dump(sweep))
    for row, tests in zip(sweep.rows(), [[0.1, 0.3], [0.4, 0.6], [0.7, 0.9]], strict=True):
        for cell, test in zip(sweep.cells(row, {}), tests, strict=True):
            finish(tmp_path, cell, 0.5, test)

    ((_, drawing),) = trends(summarise(SweepFolder.open(tmp_path), "base"))
    assert [list(bars[0].get_ydata()) for bars in drawing.axes[0].containers] == [approx([20, 20]), approx([50, 80])]
    cli("report", tmp_path)
    assert "trainer.max_steps" in (tmp_path / "trend_1.svg").read_text()


def test_holm():
    assert holm([0.04, None, 0.01, 0.03]) == [approx(0.06), None, approx(0.03), approx(0.06)]


def test_a_sweep_shows_failures_skips_finished_cells_and_resumes_cut_ones(cli, write, tmp_path):
    methods = [{"name": "good"}, {"name": "bad", "patch": {"trainer.nope": 1}}]
    path, out = write(json.dumps({"config": BASE, "methods": methods, "seeds": [0]})), tmp_path / "out"
    assert "bad on data: trainer.nope" in cli("sweep", path, "-s", out, "--dry-run", fails=True).stderr

    sweep = sweep_of(methods=methods, seeds=[0])
    good = sweep.cells(next(sweep.rows()), {})[0]
    SweepFolder(out, sweep).save()
    cli("train", write(json.dumps(good.config), "cut.json"), "-s", out / good.folder, "-o", "{'trainer.max_steps': 2}")
    (out / good.folder / "metrics.json").unlink()
    assert "1 failed: trainer.nope: unknown key" in cli("sweep", path, "-s", out, fails=True).stdout
    log = (out / good.folder / "train.log").read_text()
    assert "Going on from step 2" in log

    assert "| good | 1 |" in cli("sweep", path, "-s", out, "-o", "{methods: [{name: 'good'}]}").stdout
    assert (out / good.folder / "train.log").read_text() == log

    write_json(out / "data.json", {str(TEST): "another hash"})
    assert "test.conll has changed" in cli("sweep", path, "-s", out, fails=True).stderr


def test_a_winning_trial_is_tested_without_training_again_and_scores_as_a_fresh_run(cli, write, tmp_path):
    method = {"name": "a", "tune": {"trainer.optimizer.lr": [1e-6, 0.03]}}
    sweep, out = {"config": BASE, "methods": [method], "seeds": [0]}, tmp_path / "out"
    cli("sweep", write(json.dumps(sweep)), "-s", out, "-j", 2)
    folder = SweepFolder.open(out)
    (outcome,) = folder.outcomes(next(folder.sweep.rows()))
    assert f"Going on from step {outcome.metrics['steps']}" in (out / outcome.cell.folder / "train.log").read_text()
    assert outcome.history and not list(out.rglob("checkpoints"))

    fresh = seqvat.train(outcome.cell.config, tmp_path / "fresh")
    assert outcome.metrics | {"training_seconds": 0} == approx(fresh | {"training_seconds": 0}, rel=1e-4)


def test_a_cut_trial_is_not_handed_over_when_its_rivals_are_dropped(write, tmp_path, monkeypatch):
    wide, narrow = (sweep_of(methods=[{"name": "a", "tune": {"trainer.max_steps": steps}}]) for steps in ([1, 2], [1]))
    SweepFolder(tmp_path, wide).save()
    write("", f"{wide.trials(next(wide.rows()))[0].folder}/checkpoints/1.pt")
    monkeypatch.setattr(runner, "_run_cells", lambda *_: None)
    handed_over = []
    monkeypatch.setattr(runner, "branch", lambda trial, _: handed_over.append(trial))

    runner.run_sweep(narrow, tmp_path, jobs=1)
    assert handed_over == []


@pytest.mark.parametrize("path", sorted((CONFIGS / "sweeps").glob("*.jsonnet")), ids=lambda path: path.stem)
def test_every_shipped_sweep_is_sound(cli, path, tmp_path, monkeypatch, transformer):
    tiny = transformer_module._describe(transformer["model_name"])
    monkeypatch.setattr(transformer_module, "_describe", lambda name: tiny)  # so that nothing is downloaded
    for variable in ("FEW_LABEL", "CORPORA", "POOL"):
        monkeypatch.setenv(variable, str(tmp_path))
    assert int(cli("sweep", path, "-s", tmp_path, "--dry-run").stdout.split()[0]) > 0


def test_an_edit_to_the_other_file_of_a_pair_is_noticed(write, tmp_path):
    write("O B-food\n" * 2, "data/seq.out")
    config = tiny_config({"train_data_path": write("boil eggs\nfry rice\n", "data/seq.in"), "trainer.max_steps": 1})
    sweep = Sweep(config=config, methods=[Method(name="only")], seeds=[0])
    runner.run_sweep(sweep, tmp_path / "sweep", jobs=1)
    write("B-food O\n" * 2, "data/seq.out")
    with pytest.raises(seqvat.SeqvatError, match=r"seq\.out has changed"):
        runner.run_sweep(sweep, tmp_path / "sweep", jobs=1)
