"""Labelled files that have different types, on one encoder."""

import random

import pytest

import seqvat
from seqvat.data.type_sets import as_one_word_spans
from seqvat.models.archive import Archive
from seqvat.models.export import export_onnx
from seqvat.testing import tiny_config
from seqvat.training.corpus import Corpus
from seqvat.training.experiment import Experiment

PEOPLE, CITIES = ["Odo", "Ann", "Kit", "Bea"], ["Paris", "Oslo", "Lima", "Rome"]
TAGS = {
    "people": "B-PER O O O O",
    "cities": "O O O O B-LOC",
    "names": "B-PER O O O B-LOC",
    "chunks": "B-NP B-VP B-PP B-NP I-NP",
    "pos": "NNP VBD TO JJ NNP",
    "nothing": "O O O O O",
}
TEXT = "Odo flew to sunny Paris"


def written(folder, kind, size=40, name=None):
    chance, path = random.Random(kind), folder / f"{name or kind}.conll"
    blocks = []
    for _ in range(size):
        words = [chance.choice(PEOPLE), chance.choice(["flew", "went"]), "to", "sunny", chance.choice(CITIES)]
        blocks.append("".join(f"{word}\t{tag}\n" for word, tag in zip(words, TAGS[kind].split(), strict=True)))
    path.write_text("\n".join(blocks))
    return str(path)


def config(train, **patch):
    paths = {"train_data_path": train, "validation_data_path": None, "unlabeled_data_path": None}
    trainer = {"max_steps": 150, "validation_interval": 150}
    return tiny_config(paths | {"trainer": trainer, "model.encoder.num_layers": 1} | patch)


def layout(train):
    return Corpus.read(Experiment.from_config(config(train))).layout


def found(model):
    return {(span["label"], span["text"]) for span in model.predict(TEXT)["spans"]}


def test_files_that_label_alike_are_one_data_set(tmp_path):
    files = [written(tmp_path, "names"), written(tmp_path, "names", name="more"), written(tmp_path, "nothing")]
    assert layout(files) == layout(files[0]) == layout(str(tmp_path / "*.conll"))


def test_a_file_that_plainly_lacks_a_type_does_not_label_it(tmp_path):
    files = [written(tmp_path, "names"), written(tmp_path, "people")]
    for train in (files, str(tmp_path), str(tmp_path / "*.conll")):
        assert layout(train).type_sets == [("LOC", "PER"), ("PER",)]
        assert not layout(train).heads
    assert not layout([files[0], {"path": files[1], "types": ["PER", "LOC"]}]).type_sets


def test_documents_and_chance_are_no_sign_of_that(tmp_path):
    files = [written(tmp_path, "names"), written(tmp_path, "people", size=2)]
    assert not layout(files).type_sets
    written(tmp_path, "cities", size=10)
    assert not layout(str(tmp_path)).type_sets


@pytest.mark.slow
def test_old_labels_beside_a_new_type_give_both_in_one_layer(tmp_path):
    old, new = written(tmp_path, "people", 100), written(tmp_path, "cities", 20)
    model = seqvat.fit([old, new], config=config(None))
    assert found(model) == {("PER", "Odo"), ("LOC", "Paris")}
    assert not model.nests
    assert model.evaluate(old)["f1-measure-overall"] == 1


@pytest.mark.slow
def test_types_that_overlap_are_all_predicted_by_every_engine(tmp_path):
    files = [written(tmp_path, "names"), written(tmp_path, "chunks")]
    metrics = seqvat.train(config(files, validation_data_path=files), tmp_path / "run")
    chunks = {("NP", "Odo"), ("VP", "flew"), ("PP", "to"), ("NP", "sunny Paris")}
    export_onnx(Archive.load(tmp_path / "run"), tmp_path / "onnx")
    model = seqvat.load(tmp_path / "run")
    for each in (model, seqvat.Predictor(model.archive), seqvat.load(tmp_path / "onnx")):
        assert found(each) == {("PER", "Odo"), ("LOC", "Paris")} | chunks
        assert [each.evaluate(file)["f1-measure-overall"] for file in files] == [1, 1]
    assert metrics["best_validation_f1-measure-overall"] == 1
    assert ("noun phrase", "Odo") in found(model.extended(rename={"NP": "noun phrase"}))
    raised = {"trainer.max_steps": 152}
    assert (
        seqvat.train(config(files, validation_data_path=files), tmp_path / "run", overrides=raised, recover=True)[
            "steps"
        ]
        == 152
    )


@pytest.mark.slow
def test_a_head_by_name_may_have_plain_tags_or_the_types_of_another(tmp_path, caplog):
    others = [{"path": written(tmp_path, "pos"), "head": "pos"}, {"path": written(tmp_path, "people"), "head": "other"}]
    files = [written(tmp_path, "names"), *others]
    metrics = seqvat.train(config(files, validation_data_path=files), tmp_path / "run")
    model = seqvat.load(tmp_path / "run")
    assert {("PER", "Odo"), ("other.PER", "Odo"), ("NNP", "Odo"), ("JJ", "sunny")} < found(model)
    assert metrics["best_validation_f1-measure-overall"] == model.evaluate(others[0]["path"])["f1-measure-overall"] == 1
    model.evaluate(others[1]["path"])
    assert "rename it to other.PER" in caplog.text


def test_o_is_no_type_in_a_file_of_plain_tags():
    assert as_one_word_spans(seqvat.Sentence(["hi", "Ann", "Lee"], ["O", "PER", None])).tags == ["O", "B-PER", None]


@pytest.mark.slow
def test_the_flag_repeats_and_the_default_recipe_trains_on_both(cli, tmp_path):
    starts = {f"regularizers.{name}.start_step": 1 for name in ("mean_teacher", "cvt", "seqvat", "swap_spans")}
    flags = ["--train", written(tmp_path, "names"), "--train", written(tmp_path, "chunks")]
    patch = str(starts | {"trainer.max_steps": 4})
    cli("train", "few_label", "-s", tmp_path / "run", *flags, "-o", patch)
    assert seqvat.load(tmp_path / "run").span_labels == ["LOC", "PER", "NP", "PP", "VP"]


def test_the_paths_of_entries_are_found_beside_their_config(tmp_path):
    written(tmp_path, "names")
    (tmp_path / "it.jsonnet").write_text(
        "(import 'seqvat/few_label.libsonnet') + {train_data_path: [{path: 'names.conll'}]}"
    )
    assert seqvat.train(tmp_path / "it.jsonnet", tmp_path / "run", dry_run=True)["train_sentences"] > 0
