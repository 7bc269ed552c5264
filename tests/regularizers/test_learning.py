"""Short seeded runs on 40 labelled sentences, each beside a run that lacks only the thing under test."""

import pytest

import seqvat
from seqvat.regularizers.virtual_adversarial import SeqVat
from seqvat.testing import check_reader, tiny_config
from tests.paths import DEV, RAW

pytestmark = pytest.mark.slow

RADII = {"word_radius": 4, "character_radius": 2}


def train(folder, patch):
    few_labels = {
        "sampling.labeled": 40,
        "unlabeled_data_path": str(RAW),
        "model.embedders.words": {"type": "pool_vectors", "dim": 24},
        "model.encoder": {"hidden_size": 24, "num_layers": 1},
        "data_loader.unlabeled_batch_size": 32,
        "trainer.num_epochs": None,
        "trainer.max_steps": 100,
        "trainer.validation_interval": 100,
    }
    metrics = seqvat.train(tiny_config(few_labels | patch), folder, device="cpu")
    return seqvat.load(folder, device="cpu").tagger, metrics["best_validation_f1-measure-overall"]


@pytest.fixture(scope="module")
def with_raw_text(tmp_path_factory):
    return train(tmp_path_factory.mktemp("run"), {})


def test_word_vectors_from_raw_text_raise_f1(with_raw_text, tmp_path):
    _, f1_with = with_raw_text
    _, f1_without = train(tmp_path, {"unlabeled_data_path": None})
    assert f1_with > f1_without + 0.15


def test_seqvat_on_raw_text_makes_unseen_sentences_harder_to_perturb(with_raw_text, tmp_path):
    regularizer = {"type": "seqvat", "apply_to": "unlabeled", "start_step": 30, **RADII}
    (plain, plain_f1), (smoothed, smoothed_f1) = with_raw_text, train(tmp_path, {"regularizers.seqvat": regularizer})
    dev = check_reader("auto", DEV)

    def divergence(tagger):
        return SeqVat(tagger=tagger, **RADII)(tagger(tagger.batch(dev))).mean().item()

    assert divergence(smoothed) < divergence(plain) / 2
    assert smoothed_f1 > plain_f1 - 0.1  # a model that has learned nothing is smooth too
