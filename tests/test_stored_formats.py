"""What a release stored opens in every later one. The fixtures are never regenerated."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from pytest import approx

import seqvat
from seqvat.common.config import apply_overrides, read_config
from seqvat.common.errors import SeqvatError
from seqvat.common.plugins import import_plugins
from seqvat.sweeps.crossval.run import cross_validate
from seqvat.sweeps.results import SweepFolder
from seqvat.sweeps.runner import run_sweep
from tests.inference.test_same_spans import assert_same
from tests.paths import FIXTURES

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def in_a_copy(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(FIXTURES / "format_1", tmp_path / "copy"))


def assert_predicts(predictor, expected_file):
    for expected in json.loads(Path(expected_file).read_text()):
        found = predictor.predict(expected["text"], top_k=2)
        assert found["tags"] == expected["tags"]
        for key in ("spans", "alternatives"):
            assert [x["probability"] for x in found[key]] == approx([x["probability"] for x in expected[key]], abs=2e-3)


def test_an_archive_knows_its_training_file_by_its_path(cli):
    assert "this is the model's training file" in cli("evaluate", "run", "train.conll").stderr
    assert "training file" not in cli("evaluate", "run", shutil.copy("train.conll", "other.conll")).stderr


def test_an_archive():
    assert_predicts(seqvat.load("run/model.tar.gz"), "predictions.json")


@pytest.mark.parametrize("model", ["energy", "fine_tuned", "frozen"])
def test_archives_of_other_models(model):
    assert_predicts(seqvat.load(f"archives/{model}.tar.gz"), f"archives/{model}.json")


def test_the_energy_of_an_archive_and_not_only_its_network():
    predictor = seqvat.load("archives/energy.tar.gz", overrides={"model.decoder.inference": "warm_start"})
    assert_predicts(predictor, "archives/energy_warm_start.json")


def test_an_onnx_folder():
    assert_predicts(seqvat.load("export"), "export_predictions.json")


@pytest.mark.parametrize("stored", ["documents.tar.gz", "documents_export", "heads.tar.gz", "heads_export"])
def test_format_2(stored):
    folder = FIXTURES / "format_2"
    expected = json.loads((folder / f"{stored.partition('.')[0].removesuffix('_export')}.json").read_bytes())
    predictor = seqvat.load(folder / stored)
    found = predictor.predict_batch([each["text"] for each in expected], top_k=2)
    assert_same(found, expected, tolerance=2e-3)
    for mine, theirs in zip(found, expected, strict=True):
        for name, label in theirs.get("labels", {}).items():
            assert mine["labels"][name]["label"] == label["label"]
            assert mine["labels"][name]["probability"] == approx(label["probability"], abs=2e-3)
    if stored.endswith(".tar.gz"):
        in_torch = seqvat.Predictor(predictor.archive)
        assert_same(in_torch.predict_batch([each["text"] for each in expected], top_k=2), expected, tolerance=2e-3)


def test_a_run_folder_goes_on(monkeypatch):
    # The temperature is fitted anew after training. This is the one that the stored probabilities have.
    monkeypatch.setattr("seqvat.training.run.calibrate", lambda tagger, judges: tagger.temperature.fill_(0.50176))
    metrics = seqvat.train("config.json", "run", overrides={"trainer.max_steps": 62}, recover=True, device="cpu")
    assert metrics["steps"] == 62
    assert "Going on from step 60" in Path("run/train.log").read_text()
    assert_predicts(seqvat.load("run"), "predictions_at_step_62.json")


def test_a_sweep_folder_gives_its_report(cli):
    stored = Path("sweep/report.md").read_text(encoding="utf-8")
    assert cli("report", "sweep").stdout == stored


def test_a_sweep_folder_goes_on_without_repeating_a_finished_run():
    lost, *kept = sorted(Path("sweep").glob("*/*/metrics.json"))
    scores = [path.read_bytes() for path in kept]
    shutil.rmtree(lost.parent)
    run_sweep(SweepFolder.open(Path("sweep")).sweep, Path("sweep"), jobs=1)
    assert lost.exists()
    assert [path.read_bytes() for path in kept] == scores


@pytest.fixture
def folders_of(tmp_path, monkeypatch):
    """Moves into a copy of a format's folders, and returns the overrides that they were made with.

    Their configs name their data by relative paths, which are part of the names of a sweep's runs.
    """

    def enter(version):
        monkeypatch.chdir(shutil.copytree(FIXTURES / f"format_{version}/folders", tmp_path / "folders"))
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "folders/cache"))
        return json.loads(Path("overrides.json").read_bytes())

    return enter


@pytest.fixture
def in_format_2(folders_of):
    return folders_of(2)


def assert_reads_words(model, expected_file):
    expected = json.loads(Path(expected_file).read_bytes())
    found = seqvat.load(model).predict_batch([{"words": each["words"]} for each in expected], top_k=2)
    assert_same(found, expected, tolerance=2e-3)


@pytest.mark.parametrize("model", ["lists.tar.gz", "lists_export"])
def test_a_model_of_format_2_reads_given_words_as_it_did_and_keeps_no_punctuation(in_format_2, model):
    assert_reads_words(model, "lists.json")
    typed = seqvat.load(model).predict("Why ? We met Odo Brant’s aunt in “Ashby”.[4] (ORD-5521,ORD-5522)")
    assert typed["words"][:11] == "Why ? We met Odo Brant ’s aunt in “ Ashby".split()
    assert [span["text"] for span in typed["spans"] if span["label"] == "ticket"] == ["ORD-5521", "ORD-5522"]


def test_a_run_of_format_2_goes_on_as_it_would_have_though_its_recipe_has_changed(in_format_2, caplog):
    seqvat.train("few_label", "run", overrides=in_format_2 | {"trainer.max_steps": 90}, recover=True, device="cpu")
    assert "Going on from step 80" in caplog.text and "augmentations.case" in caplog.text
    assert_reads_words("run", "run.json")
    assert (
        seqvat.train("few_label", "run", overrides=in_format_2 | {"trainer.max_steps": 92}, recover=True)["steps"] == 92
    )


@pytest.mark.parametrize("version", [2, 3, 4])
def test_a_later_sweep_gives_its_report_and_goes_on_with_its_own_settings(version, folders_of, cli):
    overrides = folders_of(version)
    stored = Path("sweep/report.md").read_text(encoding="utf-8")
    assert cli("report", "sweep").stdout == stored
    lost, kept = sorted(Path("sweep").glob("*/*/metrics.json"))
    scores, written = json.loads(lost.read_bytes()), kept.stat().st_mtime_ns
    shutil.rmtree(lost.parent)
    today = apply_overrides(read_config("few_label"), overrides | {"trainer.max_steps": 30})
    run_sweep(replace(SweepFolder.open(Path("sweep")).sweep, config=today), Path("sweep"), jobs=1)
    again = json.loads(lost.read_bytes())
    assert again["training_loss_supervised"] == approx(scores["training_loss_supervised"], rel=1e-3)
    assert kept.stat().st_mtime_ns == written


@pytest.mark.parametrize("version", [2, 3, 4])
def test_a_cross_validation_gives_its_scores_without_training(version, folders_of):
    overrides = folders_of(version)
    stored, runs = json.loads(Path("crossval/crossval.json").read_bytes()), set(Path("crossval/runs").iterdir())
    today = apply_overrides(read_config("few_label"), overrides | {"trainer.max_steps": 30, "sampling.folds": 2})
    assert cross_validate(today, Path("crossval"))["f1-measure-overall"] == approx(stored["f1-measure-overall"])
    assert set(Path("crossval/runs").iterdir()) == runs


@pytest.mark.parametrize("model", ["model.tar.gz", "export"])
def test_format_3(model):
    expected = json.loads((FIXTURES / "format_3/answers.json").read_bytes())
    found = seqvat.load(FIXTURES / "format_3" / model).predict_batch([each["text"] for each in expected], top_k=2)
    assert_same(found, expected, tolerance=2e-3)


def assert_answers(model, expected_file):
    expected = json.loads(Path(expected_file).read_bytes())
    found = seqvat.load(model).predict_batch([each["text"] for each in expected], top_k=2)
    assert_same(found, expected, tolerance=2e-3)
    for mine, theirs in zip(found, expected, strict=True):
        for relation, stored in zip(mine.get("relations", ()), theirs.get("relations", ()), strict=True):
            assert relation == stored | {"probability": approx(stored["probability"], abs=2e-3)}


@pytest.mark.parametrize("version", [3, 4])
@pytest.mark.parametrize("model", ["relations.tar.gz", "relations_export"])
def test_a_model_with_relations_and_a_catalogue(version, model, folders_of):
    folders_of(version)
    assert_answers(model, "relations.json")


def test_an_archive_with_a_graph_in_int8():
    model = FIXTURES / "format_4/graph.tar.gz"
    expected = json.loads(model.with_name("graph.json").read_bytes())
    predictor = seqvat.load(model, device="cpu")
    assert predictor.stored.file.graph.int8
    for each in (predictor, seqvat.Predictor(predictor.archive)):  # processors round differently, and torch not at all
        assert_same(each.predict_batch([answer["text"] for answer in expected]), expected, tolerance=2e-2)


@pytest.mark.parametrize("version", [3, 4])
def test_a_run_goes_on_as_it_would_have(version, folders_of):
    seqvat.train("few_label", "run", overrides=folders_of(version), recover=True, device="cpu")
    assert "Going on from step 80" in Path("run/train.log").read_text()
    assert_answers("run", "run.json")


def teach_again(overrides, **options):
    small = {key: value for key, value in overrides.items() if not key.endswith("_path")} | {"trainer.max_steps": 30}
    plugin = FIXTURES / "format_3/folders/capitals.py"
    options = {
        "n": 12,
        "rounds": 2,
        "overrides": small,
        "serialization_dir": "teach",
        "include_package": str(plugin),
    } | options
    return seqvat.teach("raw.txt", options.pop("schema", ["PER"]), "capitals", **options)


@pytest.mark.parametrize("version", [3, 4])
def test_a_teach_folder_goes_on_from_its_cached_answers(version, folders_of, monkeypatch):
    overrides = folders_of(version)
    import_plugins(str(FIXTURES / "format_3/folders/capitals.py"))
    monkeypatch.setattr(seqvat.Annotator.by_name("capitals"), "annotate", lambda *_: pytest.fail("it was asked again"))
    teach_again(overrides)
    assert "Going on from step 30" in Path("teach/train.log").read_text()
    assert_answers("teach", "teach_answers.json")


def test_an_older_teach_folder_is_not_replaced_by_another_job(folders_of, monkeypatch):
    overrides = folders_of(3)
    stored = {path: path.read_bytes() for path in (Path("teach/model.tar.gz"), Path("teach/answers.jsonl"))}
    with pytest.raises(SeqvatError, match="holds another run"):
        teach_again(overrides, n=10)

    def first_letters(_, texts):
        return ((text, seqvat.Annotation([(0, text.index(" "), "PER")])) for text in texts)

    monkeypatch.setattr(seqvat.Annotator.by_name("capitals"), "annotate", first_letters)
    with pytest.raises(SeqvatError, match="holds another run"):
        teach_again(overrides, schema=["PER", "LOC"])
    assert {path: path.read_bytes() for path in stored} == stored
