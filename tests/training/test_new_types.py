"""Types that the labelled file lacks: those of the model that training goes on from, and those of a list."""

import pytest

import seqvat
from seqvat.testing import tiny_config
from seqvat.training.corpus import Corpus
from seqvat.training.experiment import Experiment, assemble_config
from tests.paths import FIXTURES

pytestmark = pytest.mark.slow

CASES = FIXTURES / "cases"


def test_a_new_type_alone_does_not_wipe_out_the_old_ones(tmp_path, caplog):
    old, new = CASES / "plain_train.jsonl", CASES / "animal_train.jsonl"
    short = {"trainer.max_steps": 300, "regularizers": {"seqvat": None, "cvt": None}}
    first = seqvat.fit(old, old, overrides=short, serialization_dir=tmp_path)
    second = seqvat.fit(new, overrides=short | {"initial_model_path": str(tmp_path), "trainer.optimizer.lr": 0.016})
    assert "has no LOC and no PER" in caplog.text and "The dev set has no LOC, PER" in caplog.text
    assert second.evaluate(old)["f1-measure-overall"] >= first.evaluate(old)["f1-measure-overall"] - 0.03 > 0.9
    assert second.evaluate(new)["f1-measure-ANIMAL"] > 0.9


def test_a_list_gives_a_type_that_the_gold_labels_lack_unless_it_describes_one(write):
    gold = write("Anna\tB-PER\nfed\tO\nthe\tO\nfox\tO\n\nOdo\tB-PER\nleft\tO\n", "gold.conll")
    lists = write("phrase,label\nfox,animal\nAnna,first_name\n", "lists.csv")
    paths = {"train_data_path": gold, "validation_data_path": gold, "unlabeled_data_path": None, "lexicon_path": lists}
    config = assemble_config(tiny_config(paths | {"weak_data_path": write("Anna saw a fox\n", "raw.txt")}))
    corpus = Corpus.read(Experiment.from_config(config))
    assert corpus.weak[0].tags == ["O", "O", "O", "B-animal"]
    assert corpus.dev[0].tags == ["B-PER", "O", "O", None]
    assert corpus.train[0].tags == ["B-PER", "O", "O", "B-animal"]


def test_dev_does_not_count_the_old_types_as_errors(model, write):
    new = write("Tuesday\tB-day\nhow\tO\ndo\tO\nI\tO\nboil\tO\neggs\tO\n")
    paths = {"train_data_path": new, "validation_data_path": new, "unlabeled_data_path": None}
    corpus = Corpus.read(Experiment.from_config(tiny_config(paths)), seqvat.load(model).archive)
    assert (corpus.train[0].tags[-2:], corpus.dev[0].tags[-2:]) == (["B-method", "B-food"], [None, None])
