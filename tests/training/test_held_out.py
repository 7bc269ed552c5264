"""The dev set that a run holds out of its training file."""

import json
import random
import shutil
import tarfile

import pytest
from hypothesis import given, strategies as st

import seqvat
from seqvat import Sentence, SeqvatError
from seqvat.common.atomic import write_json
from seqvat.common.schema import dump
from seqvat.data.seen_texts import Split, cautions
from seqvat.data.segmenters import Sentences
from seqvat.data.sentence import Source
from seqvat.formats.writers import conll_block
from seqvat.sweeps.plan import Method, Sweep
from seqvat.sweeps.runner import run_sweep
from seqvat.testing import check_reader, tiny_config
from seqvat.training.dev_split import hold_out
from seqvat.training.experiment import assemble_config
from tests.models.test_archive import repack
from tests.paths import CONFIGS, DEV, FIXTURES, TEST, TRAIN

pytestmark = pytest.mark.slow

SENTENCES = check_reader("auto", TRAIN)


def record(text, document=None):
    return Sentence(text.split(), ["B-x"] * len(text.split()), source=Source(document=document))


def texts(sentences):
    return {" ".join(sentence.words).lower() for sentence in sentences}


def held_out(folder):
    return texts(check_reader("auto", folder / "held_out.jsonl"))


@pytest.fixture
def config_for(write):
    def config(sentences, patch=None, name="train.conll"):
        path = write("".join(conll_block(each.words, each.tags) for each in sentences), name)
        data = {"train_data_path": path, "validation_data_path": None, "unlabeled_data_path": None}
        return tiny_config(data | {"trainer.max_steps": 1} | (patch or {}))

    return config


def as_first_released(folder):
    """Take from a run's files what the first release did not write."""

    def without_new_keys(content):
        config = json.loads(content)
        del config["sampling"]["hold_out"], config["segmenter"], config["keep_example"], config["tokenizer"]["revision"]
        return json.dumps(config).encode()

    def change(members):
        vocabulary = json.loads(members["vocabulary.json"])
        del vocabulary["split"]
        members["meta.json"] = json.dumps(json.loads(members["meta.json"]) | {"format_version": 1}).encode()
        members["vocabulary.json"] = json.dumps(vocabulary).encode()
        members["config.json"] = without_new_keys(members["config.json"])

    repack(folder, folder / "model.tar.gz", change)
    (folder / "config.json").write_bytes(without_new_keys((folder / "config.json").read_bytes()))
    (folder / "run.json").write_text(json.dumps(json.loads((folder / "run.json").read_bytes()) | {"format_version": 1}))
    (folder / "held_out.jsonl").unlink()


def first_releases_dev(sentences):
    return texts(random.Random("dev:0").sample(sentences, len(sentences))[: round(len(sentences) / 10)])


@given(st.lists(st.integers(0, 200), min_size=20, max_size=200), st.integers(0, 9))
def test_copies_stay_on_one_side_and_appending_undoes_nothing(numbers, seed):
    records = [record(f"{'Ww'[place % 2]} {number}") for place, number in enumerate([*range(10), *numbers])]
    train, dev = hold_out(records, 0.1, seed, Split())
    assert len(train) + len(dev) == len(records)
    assert not texts(train) & texts(dev)
    assert len(texts(dev)) == round(0.1 * len(texts(records)))
    assert texts(hold_out(records[: len(records) // 2], 0.1, seed, Split())[1]) <= texts(dev)


def test_another_order_holds_out_mostly_the_same_and_another_seed_does_not():
    records = [record(f"w {number}") for number in range(1000)]
    dev = texts(hold_out(records, 0.1, 0, Split())[1])
    assert len(dev & texts(hold_out(records[::-1], 0.1, 0, Split())[1])) > 75
    assert len(dev & texts(hold_out(records, 0.1, 1, Split())[1])) < 25


def test_a_document_is_held_out_whole_but_for_text_that_others_share():
    lines = ("Dear Sir", "this is letter {}", "signed {}")
    train, dev = hold_out([record(line.format(n), str(n)) for n in range(20) for line in lines], 0.1, 0, Split())
    documents = {each.source.document for each in dev}
    assert len(documents) == 2 and len(dev) == 4
    assert texts(each for each in train if each.source.document in documents) == {"dear sir"}


def test_of_too_few_documents_only_sentences_are_held_out():
    assert len(hold_out([record(f"w {n}", str(n % 2)) for n in range(100)], 0.1, 0, Split())[1]) == 10


def test_going_on_keeps_dev_and_adds_only_what_no_earlier_model_trained_on(config_for, tmp_path):
    old, new = SENTENCES[:100], SENTENCES[100:200]
    seqvat.train(config_for(old), tmp_path / "first")
    patch = {"initial_model_path": tmp_path / "first", "sampling.seed": 5}
    seqvat.train(config_for(new + old[::-1], patch), tmp_path / "second")
    assert held_out(tmp_path / "second") & texts(old) == held_out(tmp_path / "first")
    assert len(held_out(tmp_path / "second") - texts(old)) == 10
    seqvat.train(config_for(new, {"initial_model_path": tmp_path / "second"}), tmp_path / "third")
    seqvat.train(config_for(old, {"initial_model_path": tmp_path / "third"}), tmp_path / "fourth")
    assert held_out(tmp_path / "fourth") == held_out(tmp_path / "first")


def test_going_on_from_a_model_of_format_1_holds_out_nothing_that_trained_it(config_for, tmp_path):
    old, new = SENTENCES[:40], SENTENCES[100:300]
    seqvat.train(config_for(old, {"sampling.hold_out": "shuffled"}), tmp_path / "first")
    as_first_released(tmp_path / "first")
    seqvat.train(config_for(new + old, {"initial_model_path": tmp_path / "first"}), tmp_path / "second")
    assert held_out(tmp_path / "second") and held_out(tmp_path / "second") & texts(old) <= first_releases_dev(old)


def test_a_run_of_the_first_release_recovers_on_its_own_split(config_for, tmp_path):
    seqvat.train(config_for(SENTENCES[:100], {"sampling.hold_out": "shuffled"}), tmp_path / "run")
    as_first_released(tmp_path / "run")
    for steps in (2, 3):
        todays_recipe = config_for(SENTENCES[:100], {"trainer.max_steps": steps, "segmenter": "sentences"})
        seqvat.train(todays_recipe, tmp_path / "run", recover=True)
        assert held_out(tmp_path / "run") == first_releases_dev(SENTENCES[:100])
    seqvat.train(config_for(SENTENCES[:100]), tmp_path / "run", force=True)
    with pytest.raises(SeqvatError, match=r"has changed: sampling\.hold_out"):
        seqvat.train(config_for(SENTENCES[:100], {"sampling.hold_out": "shuffled"}), tmp_path / "run", recover=True)


@pytest.mark.parametrize(
    ("name", "as_it_was"),
    [
        (
            "few_label",
            {"regularizers.seqvat": None, "regularizers.cvt": {"learn_from_average": False, "hide_words": None}},
        ),
        (
            "energy/skip_chain",
            {
                "model.decoder": {
                    "game_weight": 1,
                    "likelihood_weight": 0,
                    "inference": "network",
                    "descent_steps": 20,
                    "descent_lr": 2,
                }
            },
        ),
    ],
    ids=["few_label", "energy"],
)
def test_a_run_of_the_first_release_recovers_though_its_recipe_has_changed(name, as_it_was, tmp_path):
    recipe, short = CONFIGS / f"{name}.jsonnet", {"validation_data_path": None, "test_data_path": None}
    seqvat.train(
        recipe,
        tmp_path,
        overrides=short
        | as_it_was
        | {"sampling.hold_out": "shuffled", "tokenizer.revision": 1, "trainer.max_steps": 1},
    )
    began = json.loads((tmp_path / "config.json").read_bytes())
    as_first_released(tmp_path)
    for steps in (2, 3):
        seqvat.train(recipe, tmp_path, overrides=short | {"trainer.max_steps": steps}, recover=True)
        config = seqvat.load(tmp_path).archive.config
        assert config["trainer"]["max_steps"] == steps
        assert (config["model"], config["regularizers"]) == (began["model"], began["regularizers"])


@pytest.mark.parametrize("has_model", [True, False])
def test_a_run_of_the_first_release_keeps_its_japanese_words_whole(config_for, tmp_path, has_model):
    sentences = [Sentence(["東京", "から", f"{n}", "時間"], ["B-city", "O", "O", "O"]) for n in range(20)]
    began = {"tokenizer": {"type": "auto", "revision": 1}, "sampling.hold_out": "shuffled"}
    seqvat.train(config_for(sentences, began), tmp_path / "run")
    as_first_released(tmp_path / "run")
    if not has_model:
        (tmp_path / "run/model.tar.gz").unlink()
    seqvat.train(config_for(sentences, {"tokenizer": "auto", "trainer.max_steps": 2}), tmp_path / "run", recover=True)
    assert "東京" in seqvat.load(tmp_path / "run").tagger.vocabulary.words


def test_a_sweep_of_the_first_release_goes_on_with_its_own_split(config_for, tmp_path):
    sweep = Sweep(config=config_for(SENTENCES[:100]), methods=[Method(name="only")], seeds=[0, 1])
    done, left = sweep.cells(next(sweep.rows()), {})
    seqvat.train(done.config, tmp_path / "sweep" / done.folder, overrides={"sampling.hold_out": "shuffled"})
    as_first_released(tmp_path / "sweep" / done.folder)
    write_json(tmp_path / "sweep/sweep.json", dump(sweep))
    run_sweep(sweep, tmp_path / "sweep", jobs=1)
    assert held_out(tmp_path / "sweep" / left.folder) == first_releases_dev(SENTENCES[:100])


def test_an_archive_knows_what_trained_it_and_has_the_members_of_its_format(model):
    split = seqvat.load(model).archive.split
    assert cautions(SENTENCES, Sentences(), split, has_spans=True)[0].startswith(
        f"{len(SENTENCES)} of its {len(SENTENCES)} texts"
    )
    assert cautions(check_reader("auto", TEST), Sentences(), split, has_spans=True) == []
    frozen_path = FIXTURES / "format_4/folders/relations.tar.gz"
    with tarfile.open(model / "model.tar.gz") as new, tarfile.open(frozen_path) as frozen:
        assert new.getnames() == frozen.getnames()
        assert set(json.load(new.extractfile("tokenizer.json"))) == set(json.load(frozen.extractfile("tokenizer.json")))


@pytest.mark.parametrize(
    ("dev", "caution"),
    [
        (SENTENCES[:50], "50 of its 50 texts are in the model's training data"),
        ([record("one record " * 40)], "too small to trust"),
        ([record("the same few spans")] * 40, "too small to trust"),
        ([Sentence([f"w{n}"], ["O"]) for n in range(200)], "it has no spans"),
    ],
)
def test_a_dev_set_that_misleads_draws_a_caution(config_for, tmp_path, caplog, dev, caution):
    patch = {"validation_data_path": config_for(dev, name="dev.conll")["train_data_path"]}
    seqvat.train(config_for(SENTENCES[:100], patch), tmp_path / "run", dry_run=True)
    assert any(message.startswith("The dev set") and caution in message for message in caplog.messages)


def test_the_contract_checks_draw_no_caution(caplog):
    seqvat.testing.check_embedder({"type": "word", "dim": 4})
    assert [each.message for each in caplog.records if each.levelname == "WARNING"] == []


def test_overriding_the_training_data_drops_the_rest_of_the_sample(tmp_path):
    mine = shutil.copy(TRAIN, tmp_path)
    config = assemble_config(CONFIGS / "few_label.jsonnet", {"train_data_path": mine})
    assert [config[f"{name}_data_path"] for name in ("validation", "test", "unlabeled")] == [None] * 3
    config = assemble_config(CONFIGS / "few_label.jsonnet", {"train_data_path": mine, "validation_data_path": DEV})
    assert (config["validation_data_path"], config["test_data_path"]) == (str(DEV), None)
