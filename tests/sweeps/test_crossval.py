import csv
import json
import re
import shutil
from pathlib import Path
from types import GenericAlias, SimpleNamespace

import numpy as np
import pytest
from click.testing import CliRunner
from pytest import approx

import seqvat
from seqvat.cli import main
from seqvat.common.atomic import write_json
from seqvat.data.seen_texts import text_key
from seqvat.data.spans import to_spans
from seqvat.evaluation.metrics import F1, score
from seqvat.inference.readings import expected_calibration_error
from seqvat.sweeps import runner
from seqvat.sweeps.crossval.curve import Curve
from seqvat.sweeps.crossval.plan import Plan
from seqvat.testing import tiny_config
from seqvat.training.tuning import calibrate
from tests.paths import RAW, TEST, TRAIN
from tests.test_docs import follow

pytestmark = pytest.mark.slow

QUICK = {"trainer": {"max_steps": 120, "patience": None, "optimizer": {"lr": 0.03}}, "model.encoder.num_layers": 1}


class InThisProcess:
    """Stands in for a run's own interpreter, whose imports take longer than these runs do."""

    started = 0
    __class_getitem__ = classmethod(GenericAlias)

    def __init__(self, command, *, stderr, **_):
        InThisProcess.started += 1
        result = CliRunner().invoke(main, command[3:], catch_exceptions=False)
        stderr.write(result.stderr_bytes)
        self.returncode = result.exit_code

    def poll(self):
        return self.returncode


def in_this_process(monkeypatch):
    monkeypatch.setattr(runner, "subprocess", SimpleNamespace(Popen=InThisProcess, DEVNULL=None))


def crossval(folder, data, *flags, patch=None, fails=False, prepare=in_this_process):
    write_json(folder.with_suffix(".json"), tiny_config(QUICK | (patch or {})))
    with pytest.MonkeyPatch.context() as patched:
        prepare(patched)
        arguments = ["crossval", folder.with_suffix(".json"), "-s", folder, "--train", data, *flags]
        result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert (result.exit_code != 0) == fails, result.output
    return result.stderr if fails else json.loads(result.stdout)


def fold_run(folder, fold):
    return next(path for path in folder.glob(f"runs/*-fold_{fold}-*") if path.is_dir())


@pytest.fixture(scope="module")
def done(tmp_path_factory):
    """Three folds and a refit, on the sample corpus."""
    folder = tmp_path_factory.mktemp("crossval") / "cv"
    plan = Plan.read(tiny_config({"sampling.folds": 3}), folder)
    return folder, plan, crossval(folder, TRAIN, "--folds", 3, "--refit")


def test_the_score_is_that_of_each_fold_by_a_model_that_never_saw_it(done):
    folder, plan, result = done
    gold, predicted, by_fold = [], [], []
    for fold in plan.folds:
        model, records = seqvat.load(fold_run(folder, fold)), plan.held_out(fold)
        assert model.archive.split.train == set(map(text_key, plan.records)) - set(map(text_key, records))
        others = [other for other in plan.folds if other != fold]
        calibrate(model.tagger, [(seqvat.load(fold_run(folder, each)).tagger, plan.held_out(each)) for each in others])
        model = seqvat.Predictor(model.archive)
        gold += [record.tags for record in records]
        predicted += [model.predict({"words": record.words})["tags"] for record in records]
        by_fold.append(score(gold[-len(records) :], predicted[-len(records) :], has_spans=True)[F1])
    assert score(gold, predicted, has_spans=True).items() <= result.items()
    assert result["f1-by-fold"] == approx(by_fold)
    low, high = result["f1-interval"]
    assert 0.5 < low < result[F1] < high < 1
    assert all(
        low <= result[f"f1-measure-{name}"] <= high for name, (low, high) in result["f1-interval-by-type"].items()
    )
    assert json.loads((folder / "crossval.json").read_text()) == result


def test_the_refitted_model_has_every_label_and_the_temperature_that_suits_the_folds(done):
    folder, plan, _ = done
    refitted = seqvat.load(folder)
    assert refitted.archive.split.train == set(map(text_key, plan.records))

    def held_out_error(temperature):
        outcomes = []
        for fold in plan.folds:
            model, records = seqvat.load(fold_run(folder, fold)), plan.held_out(fold)
            model.tagger.temperature.fill_(temperature)
            model.tagger.span_threshold = None
            for record, reading in zip(records, model.archive.read(records), strict=True):
                outcomes += [(chance, span in to_spans(record.tags)) for span, chance in reading.spans.items()]
        return expected_calibration_error(*zip(*outcomes, strict=True))

    chosen = float(refitted.tagger.temperature)
    assert held_out_error(chosen) < min(map(held_out_error, (1, chosen / 1.5, chosen * 1.5)))


def test_the_refitted_models_card_has_the_cross_validated_score(done, tmp_path):
    folder, _, result = done
    seqvat.load(folder).save(tmp_path / "shared")
    card = (tmp_path / "shared/README.md").read_text(encoding="utf-8")
    assert f"{100 * result[F1]:.1f}" in card.partition("By cross-validation")[2]


def test_planted_mistakes_come_before_labels_that_are_only_new(write, tmp_path):
    blocks = [f"{n} O\n{('boil', 'fry')[n % 2]} B-method\nthe O\neggs B-food\n\n" for n in range(60)]
    blocks[0], blocks[1] = blocks[0].replace("B-method", "B-food"), blocks[1].replace("B-food", "O")
    blocks[2] = "Wok B-method\nnow O\nor O\nnever O\n\n"
    data = write("".join(blocks), "train.conll")
    crossval(tmp_path / "cv", data, "--folds", 2, patch={"trainer.max_steps": 80})
    with (tmp_path / "cv/suspects.csv").open(encoding="utf-8-sig") as stream:
        columns = ("file", "line", "problem", "given_label", "suggested_text")
        rows = [tuple(map(row.get, columns)) for row in csv.DictReader(stream)]
    assert set(rows[:2]) == {(data, "2", "wrong type", "food", "boil"), (data, "9", "left out", "", "eggs")}
    assert "11" in [line for _, line, *_ in rows[2:]]
    assert "train.conll:9" in (tmp_path / "cv/crossval.html").read_text(encoding="utf-8").partition('id="errors"')[0]


def test_repeating_the_command_trains_only_what_is_missing(tmp_path):
    data, short = TEST, {"trainer.max_steps": 3}
    before = InThisProcess.started
    first = crossval(tmp_path / "cv", data, "--folds", 2, patch=short)
    with_curve = crossval(tmp_path / "cv", data, "--folds", 2, "--curve", patch=short)
    assert InThisProcess.started - before == 2 + 4
    assert first.items() < with_curve.items()
    sizes = [json.loads(path.read_text())["train_sentences"] for path in tmp_path.glob("cv/runs/*/metrics.json")]
    assert [point["records"] for point in with_curve["curve"]] == approx(sorted(sizes)[::2], abs=1)
    assert [point["records"] for point in with_curve["forecast"]] == [first["records"], 2 * first["records"]]
    assert (tmp_path / "cv/curve.svg").exists() and not (tmp_path / "cv/model.tar.gz").exists()


def test_early_stopping_uses_a_share_of_the_other_folds_and_sets_the_length_of_the_refit(tmp_path):
    patch = {"trainer": {"max_steps": 100, "patience": 1, "num_epochs": 1}}
    crossval(tmp_path / "cv", TEST, "--folds", 2, "--refit", patch=patch)
    runs = sorted(tmp_path.glob("cv/runs/*/metrics.json"))
    fold, _, refit = (json.loads(path.read_text()) for path in runs)
    assert fold["validation_sentences"] > 0 == refit["validation_sentences"]
    assert sum(fold[f"{name}_sentences"] for name in ("train", "validation", "test")) == refit["train_sentences"]
    limit = json.loads(runs[2].with_name("config.json").read_text())["trainer"]["max_steps"]
    assert limit == approx(fold["best_step"] * refit["train_sentences"] / fold["train_sentences"], abs=1.5)


def test_intents_and_nested_spans_are_scored_and_suspected(write, tmp_path):
    def record(number):
        text, intent = (f"fry green tea {number}", "cook") if number % 2 else (f"buy green tea {number}", "shop")
        spans = [[4, 13, "food"], [4, 9, "colour"]]
        return {"id": number, "text": text, "label": spans[: 1 if number == 3 else 2], "intent": intent}

    records = [record(number) for number in range(40)]
    records[8]["intent"] = "cook"
    heads = {"intent": {"type": "sentence_label"}, "inner": {"type": "inner_spans"}}
    data = write("".join(json.dumps(record) + "\n" for record in records), "train.jsonl")
    result = crossval(
        tmp_path / "cv", data, "--folds", 2, "--refit", patch={"model.heads": heads, "trainer.max_steps": 50}
    )
    assert (result["intent-accuracy"], result["exact-match"], result["recall-colour"]) == (39 / 40, 38 / 40, 1)
    assert result["intent-accuracy-interval"] == approx([0.925, 1], abs=0.03)
    with (tmp_path / "cv/suspects.csv").open(encoding="utf-8-sig") as stream:
        found = {(row["id"], row["line"], row["problem"], row["suggested_label"]) for row in csv.DictReader(stream)}
    assert found == {("8", "9", "wrong intent", "shop"), ("3", "4", "left out", "colour")}
    assert seqvat.load(tmp_path / "cv").tagger.heads["intent"].temperature != 1


def test_folds_train_in_processes_of_their_own_and_plain_tags_have_an_accuracy(tmp_path):
    patch = {"dataset_reader": {"tags": "plain"}, "trainer.max_steps": 5}
    result = crossval(tmp_path / "cv", TEST, "--folds", 2, "-j", 2, patch=patch, prepare=lambda _: None)
    assert result["accuracy-interval"][0] < result["accuracy"] < result["accuracy-interval"][1]


def test_the_refitted_model_takes_the_label_consistency_that_helps_the_folds(model, write, tmp_path):
    # In each document, only its repeats show that the word of the last sentence is a food.
    document = "-DOCSTART- O\n\n" + "how O\ndo O\nI O\nboil B-method\n{0} B-food\n\n" * 3 + "{0} B-food\n\n"
    data = write("".join(map(document.format, "zorbs quinces eggs rice onions plums beets kale tofu".split())))
    patch = {"initial_model_path": str(model), "model.encoder.hidden_size": 24}
    patch |= {"trainer": {"fit_consistency": True, "max_steps": 1, "patience": None, "optimizer": {"lr": 1e-6}}}
    result = crossval(tmp_path / "cv", data, "--folds", 2, "--refit", patch=patch)
    assert (
        seqvat.load(tmp_path / "cv").tagger.consistency
        > 0
        == seqvat.load(fold_run(tmp_path / "cv", 1)).tagger.consistency
    )
    assert seqvat.load(tmp_path / "cv").evaluate(data)[F1] > result[F1]


def test_the_manual_page_runs(cli, tmp_path, monkeypatch):
    def short(command, *arguments, input):
        more = ["--folds", 2] if command == "crossval" else []
        cli(
            command,
            *arguments,
            *more,
            *(["-o", "{'trainer.max_steps': 2}"] if command in ("crossval", "train") else []),
        )

    monkeypatch.chdir(tmp_path)
    in_this_process(monkeypatch)
    for sample, name in ((TEST, "train.conll"), (TRAIN, "test.conll")):
        shutil.copy(sample, name)
    Path("raw.txt").write_text("".join(RAW.read_text(encoding="utf-8").splitlines(keepends=True)[:100]), "utf-8")
    follow("docs/guides/evaluation.md", short)
    assert "would probably score" in Path("cv/crossval.html").read_text(encoding="utf-8")
    assert len(Path("tagged.jsonl").read_text(encoding="utf-8").splitlines()) == 100
    assert "only B is right" in Path("both.html").read_text(encoding="utf-8")


def test_mistakes_end_in_one_message(write, tmp_path):
    two = write("a\tB-x\n\nb\tO\n\nB\tO\n", "two.conll")
    assert "there are 2. Lower --folds" in crossval(tmp_path / "a", two, fails=True)
    assert "too few for a curve" in crossval(tmp_path / "a", two, "--folds", 2, "--curve", fails=True)
    raw = ["--folds", 2, "--unlabeled", tmp_path / "gone.txt", "-o", "{'regularizers.e.type': 'entropy'}"]
    assert "gone.txt" in crossval(tmp_path / "a", two, *raw, fails=True).splitlines()[-1]
    assert not (tmp_path / "a").exists()
    assert re.search("1 of 2 runs failed.*nothing is labelled", crossval(tmp_path / "a", two, "--folds", 2, fails=True))
    write_json(tmp_path / "b/sweep.json", {"config": {}, "methods": [{"name": "mine"}]})
    assert "holds a sweep" in crossval(tmp_path / "b", TRAIN, fails=True)


def test_the_forecast_follows_a_power_law_and_never_falls():
    def curve(*errors):
        counts = np.array([[[unit >= 1000 * error, 1, 1] for error in errors] for unit in range(1000)])
        return Curve.fit([50, 100, 200], counts, 400)

    halving = curve(0.4, 0.2, 0.1)
    assert [each.value for each in halving.forecast.values()] == approx([0.95, 0.975])
    assert halving.gain.low < halving.gain.value == approx(0.025) and halving.gain.high > 0.025
    assert curve(0.1, 0.2, 0.3).gain.value == 0
