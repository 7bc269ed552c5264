import json
import math
import random
import shutil
import subprocess
import sys
from itertools import product

import pytest
from pytest import approx

import seqvat
from seqvat import Sentence, testing
from seqvat.api.predictor import load
from seqvat.data.lexicon import Entries, Lexicon
from seqvat.data.spans import to_spans
from seqvat.inference.numpy_engine import NumpyEngine
from seqvat.training.experiment import Experiment
from tests.paths import TEST, TRAIN
from tests.test_docs import follow

pytestmark = pytest.mark.slow

CODES = [f"w{number}" for number in random.Random(0).sample(range(1000, 9999), 400)]
LISTED, UNLISTED = CODES[:200], CODES[200:]


def spans(predictor, text):
    return [(span["text"], span["label"]) for span in predictor.predict(text)["spans"]]


def tag_with_export(folder, text):
    """With the code that the export carries, and no torch."""
    program = (
        f"import json, sys, tag; print(json.dumps(tag.load().predict({text!r}))); assert 'torch' not in sys.modules"
    )
    return json.loads(subprocess.check_output([sys.executable, "-c", program], cwd=folder))


@pytest.fixture(scope="module")
def listed(tmp_path_factory):
    """A run in which only the list tells a part from any other code. Its lists are gone afterwards."""
    folder = tmp_path_factory.mktemp("listed")
    codes = [(code, "B-part") for code in LISTED[:100]] + [(code, "O") for code in UNLISTED[:100]]
    (folder / "train.conll").write_text("".join(f"send O\n{code} {tag}\nnow O\n\n" for code, tag in codes))
    (folder / "catalogue.txt").write_text("\n".join(LISTED))
    (folder / "orders.csv").write_text("label,regex,rule\norder,ORD\\d+,true\n")
    lists = [folder / "catalogue.txt", folder / "orders.csv"]
    data = {"train_data_path": folder / "train.conll", "validation_data_path": None, "unlabeled_data_path": None}
    seqvat.train(testing.tiny_config(data | {"lexicon_path": lists, "trainer.max_steps": 60}), folder / "run")
    for path in lists:
        path.unlink()
    return folder / "run"


def test_the_model_learns_to_trust_a_list_and_carries_it(listed):
    model = seqvat.load(listed)
    assert all(spans(model, f"send {code} now") == [(code, "part")] for code in LISTED[100:])
    assert not any(spans(model, f"send {code} now") for code in UNLISTED[100:])


def test_a_rule_gives_a_type_that_was_never_labelled(listed):
    (span,) = seqvat.load(listed).predict("send ORD55 now")["spans"]
    assert (span["text"], span["label"], span["probability"]) == ("ORD55", "order", approx(1))


@pytest.mark.parametrize(("scheme", "decoder"), [("IOB2", "crf"), ("BIOES", "crf"), ("IOB2", "softmax")])
def test_rules_condition_the_distribution_on_their_spans(scheme, decoder):
    tagger = testing.tiny_tagger({"vocabulary.scheme": scheme, "model.decoder": decoder}).eval()
    sentence, tags = Sentence(["two", "free-range", "eggs", "!"]), tagger.vocabulary.tags

    def readings():
        ((_, distribution),) = tagger.predict_distributions([sentence])
        paths, log_probs = distribution.topk(len(tags) ** 4 if scheme == "IOB2" else 700)
        pairs = zip(paths[0].tolist(), log_probs[0].tolist(), strict=True)
        return {tuple(tags.decode(path)): math.exp(log_prob) for path, log_prob in pairs if log_prob > -math.inf}

    obeying = {path: chance for path, chance in readings().items() if (1, 3, "food") in to_spans(path)}
    rules = [
        Entries("quantity", True, ["eggs"]),
        Entries("food", True, ["free-range eggs"]),
        Entries("O", False, ["!"]),
    ]
    tagger.vocabulary.lexicon = Lexicon(rules)
    assert readings() == approx({path: chance / sum(obeying.values()) for path, chance in obeying.items()})


def test_rules_mend_a_model_that_had_no_lists(cli, model, plain_model, write, tmp_path):
    rules = write("phrase,label\neggs,O\nhow do,FOOD\n", "rules.csv")
    cli("extend", model, tmp_path / "new.tar.gz", "--rules", rules)
    assert spans(seqvat.load(model), "how do I boil eggs") == [("boil", "method"), ("eggs", "food")]
    assert spans(seqvat.load(tmp_path / "new.tar.gz"), "how do I boil eggs") == [("how do", "food"), ("boil", "method")]
    cli("extend", plain_model, tmp_path / "plain.tar.gz", "--rules", write("how do", "I-food.txt"))
    assert seqvat.load(tmp_path / "plain.tar.gz").predict("how do I")["tags"][:2] == ["I-food", "I-food"]


def test_an_extended_model_and_export_know_the_new_entries_and_agree(cli, listed, write, tmp_path):
    flags = ["--lexicon", write(UNLISTED[-1], "catalogue.txt"), "--rules", write(r"ORD\d+", "part.regex")]
    cli("export", listed, "--onnx", tmp_path / "export")
    cli("extend", listed, tmp_path / "new.tar.gz", *flags)
    cli("extend", tmp_path / "export", tmp_path / "new_export", *flags)
    for old, new in ((listed, "new.tar.gz"), (tmp_path / "export", "new_export")):
        old, new = load(old), load(tmp_path / new)
        assert [spans(each, f"send {UNLISTED[-1]} now") for each in (old, new)] == [[], [(UNLISTED[-1], "part")]]
        assert [spans(each, "send ORD7 now") for each in (old, new)] == [[("ORD7", "order")], [("ORD7", "part")]]
        assert spans(new, f"send {LISTED[-1]} now")

    in_torch, in_numpy = seqvat.load(listed, overrides="{}"), load(listed)
    assert isinstance(in_numpy.stored, NumpyEngine) and not isinstance(in_torch.stored, NumpyEngine)
    texts = list(product(["ORD1", LISTED[-1], "now"], repeat=3))
    for model in (in_numpy, load(tmp_path / "export")):
        for pair in zip(model.predict_batch(texts, top_k=3), in_torch.predict_batch(texts, top_k=3), strict=True):
            for found, expected in zip(*(each["spans"] + each["alternatives"] for each in pair), strict=True):
                assert found == expected | {"probability": approx(expected["probability"], abs=1e-4)}
    assert tag_with_export(tmp_path / "new_export", "send ORD7 now")["tags"] == ["O", "B-part", "O"]
    assert {"marisa-trie", "regex"} <= set((tmp_path / "export/requirements.txt").read_text().split())


def test_extend_replaces_lists_and_refuses_what_could_have_no_effect(cli, listed, write, tmp_path):
    new = tmp_path / "new.tar.gz"
    assert (
        "Did you mean 'catalogue'"
        in cli("extend", listed, new, "--lexicon", write("a", "catalog.txt"), fails=True).stderr
    )
    warning = cli("extend", listed, f"{new}.tar.gz", "--rules", write("a", "city.txt")).stderr
    assert "Only its rules will give the type 'city'" in warning and "Choose from" not in warning
    cli("extend", listed, new, "--replace")
    assert spans(seqvat.load(new), f"send {LISTED[-1]} now") == []
    assert spans(seqvat.load(listed).extended(rules=write("now", "part.txt"), replace=True), "now ORD1") == [
        ("now", "part")
    ]
    assert "left as it is" in cli("extend", listed, new, "--replace", fails=True).stderr


def test_lists_are_read_in_the_encoding_of_the_data(write):
    patch = {"lexicon_path": write("Москва".encode("cp1251"), "city.txt"), "dataset_reader.encoding": "cp1251"}
    assert Experiment.from_config(testing.tiny_config(patch)).read_lists([]).lists[0].phrases == ["Москва"]


def test_a_run_does_not_go_on_with_a_changed_list_but_a_new_run_can_add_one(cli, write, tmp_path):
    config = write(json.dumps(testing.tiny_config({"unlabeled_data_path": None})), "config.json")
    write("/.+s/", "data/food.txt"), write("intents: []", "domain.yml")
    train = ["train", config, "--lexicon", tmp_path]
    cli(*train, "-s", tmp_path / "first")
    cli(*train, "-s", tmp_path / "first", "-r")
    write("eggs\nrice", "data/food.txt")
    assert "lexicon_path" in cli(*train, "-s", tmp_path / "first", "-r", fails=True).stderr

    patch = json.dumps({"initial_model_path": str(tmp_path / "first"), "trainer.optimizer.lr": 1e-12})
    cli("train", config, "--lexicon", write("boil", "verb.txt"), *train[2:], "-s", tmp_path / "second", "-o", patch)
    first, second = (seqvat.load(tmp_path / run).tagger.backbone.embedders["lexicon"] for run in ("first", "second"))
    assert second.features.labels == ["food", "verb"]
    assert first.weight.any() and second.weight[: len(first.weight)].allclose(first.weight, atol=1e-6)


def test_training_goes_on_with_the_initial_models_lists_unless_others_are_named(listed, model, write, tmp_path, caplog):
    first = seqvat.load(listed)
    patch = {"train_data_path": write("send O\nit B-part\n\nnow O\n"), "trainer.max_steps": 1}
    config = first.archive.config | {"lexicon_path": None, "rules_path": None, "initial_model_path": str(listed)}
    patch["model.embedders.lexicon"] = None
    seqvat.train(config, tmp_path / "same", overrides=patch)
    assert seqvat.load(tmp_path / "same").tagger.vocabulary.lexicon.lists == first.tagger.vocabulary.lexicon.lists
    assert "rules are gone" not in caplog.text

    patch["lexicon_path"] = write("it", "part.txt")
    seqvat.train(config, tmp_path / "other", overrides=patch, dry_run=True)
    assert "rules are gone" in caplog.text
    with pytest.raises(seqvat.ConfigError, match="trained without lists"):
        seqvat.train(config | {"initial_model_path": str(model)}, tmp_path / "none", overrides=patch)


FEATURES = """
from dataclasses import dataclass

import numpy as np

from seqvat import (
    Features,
    Sentence as Words,
)


@Features.register("lengths")
@dataclass(frozen=True)
class Lengths(Features):
    longest: int

    def __call__(self, sentences: list[Words]):
        return {"ids": np.array([min(len(word), self.longest) for each in sentences for word in each.words])}
"""
EMBEDDER = """
import torch

from seqvat import TokenEmbedder


@TokenEmbedder.register("lengths")
class LengthEmbedding(TokenEmbedder):
    def __init__(self):
        super().__init__()
        self.features, self.table, self.output_dim = Lengths(9), torch.nn.Embedding(10, 4), 4

    def lookup(self, inputs, hidden):
        return self.table(inputs["ids"])
"""


@pytest.fixture
def train_with_plugin(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    for kind in (seqvat.Features, seqvat.TokenEmbedder):
        monkeypatch.setattr(kind, "_implementations", dict(kind._implementations))
    config = testing.tiny_config({"model.embedders.lengths": "lengths", "unlabeled_data_path": None})
    return lambda plugin: seqvat.train(config, tmp_path / "run", include_package=plugin)


def test_a_plugins_features_are_exported(cli, train_with_plugin, write, tmp_path):
    write(FEATURES, "length_features.py")
    train_with_plugin(write("from length_features import Lengths" + EMBEDDER, "length_embedder.py"))
    cli("export", tmp_path / "run", "--onnx", tmp_path / "export")
    text = "how do I boil eggs"
    assert tag_with_export(tmp_path / "export", text)["tags"] == seqvat.load(tmp_path / "run").predict(text)["tags"]


def test_features_in_a_module_that_imports_torch_are_not_exported(cli, train_with_plugin, write, tmp_path):
    train_with_plugin(write(FEATURES + EMBEDDER, "all_in_one.py"))
    result = cli("export", tmp_path / "run", "--onnx", tmp_path / "export", fails=True)
    assert "all_in_one.py:20: an export cannot hold `import torch`" in result.stderr
    assert not (tmp_path / "export").exists()


def test_the_page_on_lists_runs(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(TRAIN, "train.conll"), shutil.copy(TEST, "raw.txt")
    follow("docs/guides/lists.md", cli)
    assert ("ORD-5521", "order") in spans(load("with_rules"), "where is ORD-5521")
    assert "pak choi" in load("extended.tar.gz").tagger.vocabulary.lexicon.lists[0].phrases
