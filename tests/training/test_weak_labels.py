import json
import math
import random
import shutil
from pathlib import Path

import pytest
import torch
from pytest import approx

import seqvat
from seqvat import DataError, Sentence, SeqvatError, TagSet
from seqvat.data.seen_texts import text_key
from seqvat.testing import tiny_config, tiny_tagger
from seqvat.training.corpus import Corpus
from seqvat.training.distributed import World
from seqvat.training.experiment import Experiment
from seqvat.training.run import build_trainer
from seqvat.training.weak_labels import WeakLabels, confusion_against_gold
from tests import enumeration
from tests.paths import DEV, RAW, TRAIN
from tests.test_docs import follow

pytestmark = pytest.mark.slow

WEAK = [Sentence(["boil", "two", "eggs"], ["O", "B-food", None]), Sentence(["two", "eggs"], ["B-food", "I-food"])]
FOODS, OTHERS = [f"food{letter}" for letter in "abcdefghij"], "the now it again well".split()
ALONE = {"train_data_path": None, "validation_data_path": None, "unlabeled_data_path": None}


def jsonl(*sentences):
    """From "boil eggs/food"."""
    pairs = ([word.partition("/")[::2] for word in sentence.split()] for sentence in sentences)
    records = ({"words": [w for w, _ in each], "tags": [f"B-{t}" if t else "O" for _, t in each]} for each in pairs)
    return "".join(json.dumps(record) + "\n" for record in records)


def read(patch):
    return Corpus.read(Experiment.from_config(tiny_config(patch)))


def texts(sentences):
    return [" ".join(sentence.words) for sentence in sentences]


@pytest.mark.parametrize("decoder", ["crf", "softmax"])
@pytest.mark.parametrize("sentences", [WEAK, WEAK[1:]], ids=["partial", "full"])
@pytest.mark.parametrize(("step", "missed", "mistaken"), [(4, 0, 0), (5, 0.6, 0.1)])
def test_the_loss_sums_every_sequence_by_its_credit(decoder, sentences, step, missed, mistaken):
    tagger = tiny_tagger({"model.decoder": decoder}).eval()
    run, names = tagger(tagger.batch(sentences)), tagger.vocabulary.tags.names

    def credit(given, number):
        return 1 if given in (None, names[number]) else missed if given == "O" else mistaken

    settings = WeakLabels(missed=0.6, mistaken=0.1, trusted_steps=5)
    losses = settings.loss(run, settings.credit(tagger.vocabulary.tags, sentences, [], []), step)
    for row, sentence in enumerate(sentences):
        paths = enumeration.probabilities(run.distribution, row).items()
        total = sum(probability * math.prod(map(credit, sentence.tags, path)) for path, probability in paths)
        assert losses[row].item() == approx(-math.log(total), rel=1e-5)
    losses.sum().backward()
    assert tagger.decoder.projection.weight.grad.isfinite().all()


def test_a_model_finds_the_spans_that_its_weak_labels_mostly_miss(write, tmp_path):
    chance = random.Random(0)

    def sentence(recall):
        food = chance.choice(FOODS) + "/food" * (chance.random() < recall)
        return " ".join([*chance.choices(OTHERS, k=2), "boil", food, chance.choice(OTHERS)])

    patch = ALONE | {
        "weak_data_path": write(jsonl(*(sentence(0.33) for _ in range(1000))), "weak.jsonl"),
        "test_data_path": write(jsonl(*(sentence(1) for _ in range(40))), "test.jsonl"),
        "model.encoder.num_layers": 1,
        "trainer": {"max_steps": 80, "moving_average": 0.9},
        "weak_labels.trusted_steps": 20,
    }
    doubting = seqvat.train(tiny_config(patch), tmp_path / "doubting")
    trusting = seqvat.train(tiny_config(patch | {"weak_labels.missed": 0}), tmp_path / "trusting")
    assert trusting["test_f1-measure-overall"] < 0.3 < 0.9 < doubting["test_f1-measure-overall"]
    assert (doubting["train_sentences"], doubting["validation_sentences"]) == (0, 0)


def labelled_by(source, count, seed):
    """Each sentence has a city, a person, and a word that is truly a city or a team at even odds."""
    chance, sentences = random.Random(seed), []
    for number in range(count):
        true = {
            f"C{chance.choice(FOODS)}": "city",
            f"P{chance.choice(FOODS)}": "person",
            "Leeds": ["city", "team"][number % 2],
        }
        true |= dict.fromkeys(chance.sample(OTHERS, 3))
        said = [source(word, label, chance) for word, label in true.items()]
        sentences.append(Sentence(list(true), [f"B-{label}" if label else "O" for label in said]))
    return sentences


def truth(word, label, chance):
    return label


def inventing(word, label, chance):
    return label or ("thing" if chance.random() < 0.3 else None)


TAGS = TagSet(["city", "person", "team", "thing"], "IOB2")


@pytest.mark.parametrize(
    ("source", "with_gold", "alone"),
    [
        (truth, set(), set()),
        (lambda word, label, chance: "city" if label == "team" else label, {("B-city", "B-team")}, set()),
        (lambda word, label, chance: None if word[0] == "P" and word < "Pfoodf" else label, {("O", "B-person")}, set()),
        (lambda word, label, chance: "person" if word == "the" else label, {("B-person", "O")}, set()),
        (
            lambda word, label, chance: None if word[0] == "P" and chance.random() < 0.4 else label,
            *[{("O", "B-person")}] * 2,
        ),
        (inventing, set(), {("B-thing", "O")}),  # beside gold labels that lack it, it is a new type
    ],
)
def test_only_what_a_source_gets_wrong_is_doubted(source, with_gold, alone):
    weak = labelled_by(source, 600, seed=0)
    for gold, expected in ((labelled_by(truth, 200, seed=1), with_gold), ([], alone)):
        credit = WeakLabels().credit(TAGS, weak, [], gold)
        doubted = {(TAGS.names[said], TAGS.names[true]) for said, true in (credit > 0.4).nonzero().tolist()}
        assert {pair for pair in doubted if "I-" not in "".join(pair)} == expected
        assert WeakLabels().share_for_gold_alone(credit) == 0.4 * bool(expected)


def test_a_habit_is_the_share_of_errors_less_its_noise():
    weak, gold = ([Sentence(["Leeds"], [tag])] * 100 for tag in ("B-city", "B-team"))
    assert confusion_against_gold(weak, gold + weak, ["", "city", "team"], TAGS).tolist() == [
        [0, 0, 0],
        [0, 0, 0.9],
        [0, 0, 0],
    ]


def test_text_with_gold_labels_is_left_out_and_dev_comes_from_gold_alone(write):
    gold = [f"boil {food}/food" for food in FOODS]
    corpus = read(
        {
            "train_data_path": write(jsonl(*gold), "gold.jsonl"),
            "validation_data_path": None,
            "test_data_path": write(jsonl("fry kale/food"), "test.jsonl"),
            "weak_data_path": write(jsonl(*map(str.title, FOODS), "FRY kale", *gold, "chop it"), "weak.jsonl"),
            "unlabeled_data_path": write("chop it\nstir it\n"),
            "regularizers.entropy": "entropy",
        }
    )
    assert sorted(texts(corpus.train + corpus.dev)) == [f"boil {food}" for food in FOODS]
    assert corpus.dev
    assert texts(corpus.weak) == [*map(str.title, FOODS), "chop it"]
    assert texts(corpus.pool) == [*texts(corpus.weak), "stir it"]
    assert corpus.split.train.issuperset(map(text_key, corpus.weak))


def test_a_fold_of_cross_validation_never_trains_on_weak_copies_of_its_text(write):
    gold = [f"boil {food}/food" for food in FOODS]
    paths = {"train_data_path": write(jsonl(*gold), "gold.jsonl"), "weak_data_path": write(jsonl(*gold, "fry it/food"))}
    corpus = read(ALONE | paths | {"sampling.fold": 1})
    assert len(corpus.test) == 2
    assert texts(corpus.weak) == ["fry it"]


def test_cross_validation_needs_gold_labels(cli, tmp_path):
    assert "folds need gold ones" in cli("crossval", "few_label", "-s", tmp_path, "--weak", DEV, fails=True).stderr


def test_types_that_the_gold_labels_lack(write, caplog):
    read({"weak_data_path": write(jsonl("boil eggs/food in Oslo/city"), "some.jsonl")})
    assert "these types too, which no gold label has: city" in caplog.text
    with pytest.raises(DataError, match=r"none\.jsonl: it shares no type with the gold labels: it has FOOD"):
        read({"weak_data_path": write(jsonl("boil eggs/FOOD"), "none.jsonl")})
    with pytest.raises(DataError, match="all of its text is in the training, dev or test data too"):
        read({"weak_data_path": str(DEV)})


@pytest.mark.parametrize("name", ["raw.txt", "raw.jsonl"])
@pytest.mark.parametrize("gold", [{}, ALONE], ids=["with gold", "alone"])
def test_a_lexicon_tags_raw_text_and_is_then_hidden_from_the_model(write, name, gold):
    lines = ["stew red kale in Oslo", "stir it"]
    raw = "\n".join(lines if name == "raw.txt" else (json.dumps({"text": line}) for line in lines))
    lists = [write("red kale\n", "food.txt"), write("Oslo\n", "city.txt")]
    experiment = Experiment.from_config(tiny_config(gold | {"weak_data_path": write(raw, name), "lexicon_path": lists}))
    corpus = Corpus.read(experiment)
    assert [each.tags for each in corpus.weak] == [["O", "B-food", "I-food", "O", "B-city"], ["O", "O"]]
    features = (
        build_trainer(experiment, corpus, Path(), World(torch.device("cpu")))
        .tagger.backbone.embedders["lexicon"]
        .features
    )
    assert features([Sentence(lines[0].split())])["matches"].any()
    assert not features(corpus.weak)["matches"].any()


def test_raw_text_needs_a_lexicon_that_matches(write):
    raw = write("stew red kale in Oslo\n")
    with pytest.raises(DataError, match="no tags found"):
        read({"weak_data_path": raw})
    with pytest.raises(DataError, match="finds no span in it"):
        read({"weak_data_path": raw, "lexicon_path": write("Lima\n", "city.txt")})


def test_the_flag_alone_drops_the_sample_corpus(write, cli, tmp_path):
    config = write("local s = import 'seqvat/base.libsonnet'; s.sample_data + s.few_label", "config.jsonnet")
    weak = write(jsonl("boil eggs/food", "fry kale/food"), "weak.jsonl")
    result = cli("train", config, "-s", tmp_path / "run", "--weak", weak, "-o", '{"trainer.max_steps": 2}')
    assert "Weak labels never serve as dev" in result.stderr
    assert seqvat.load(tmp_path / "run").tagset.labels == ["food"]
    cli("evaluate", tmp_path / "run", weak)


def test_training_ends_on_the_gold_labels_alone(tmp_path):
    patch = {"weak_data_path": str(TRAIN), "sampling.labeled": 20, "weak_labels.gold_only_share": 0.25}
    seqvat.train(tiny_config(patch | {"trainer.validation_interval": 1}), tmp_path)
    history = map(json.loads, (tmp_path / "metrics.jsonl").read_text().splitlines())
    assert ["training_loss_weak" in record for record in history] == [True, True, True, False]


def test_the_page_on_weak_labels_runs(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(RAW, "raw.txt"), shutil.copy(DEV, "dev.conll")
    follow("docs/guides/weak_labels.md", cli, steps=150)
    spans = seqvat.load("from_list").predict("how long do I boil eggs")["spans"]
    assert [(span["text"], span["label"]) for span in spans] == [("eggs", "food")]


def test_weak_intents_train_a_head(write, tmp_path):
    records = [{"text": f"{verb} {food}", "intent": verb} for verb in ("boil", "fry") for food in FOODS]
    patch = ALONE | {"weak_data_path": write("\n".join(map(json.dumps, records)), "weak.jsonl")}
    patch |= {"model.heads.intent": {"type": "sentence_label", "ngram_share": 0}, "trainer.max_steps": 20}
    seqvat.train(tiny_config(patch), tmp_path / "run")
    model = seqvat.load(tmp_path / "run")
    assert [model.predict(f"{verb} it")["labels"]["intent"]["label"] for verb in ("boil", "fry")] == ["boil", "fry"]


@pytest.mark.parametrize("gold", [{"sampling.labeled": 20}, {"train_data_path": None}], ids=["with gold", "alone"])
def test_a_recovered_run_repeats_an_unbroken_one_and_refuses_other_weak_data(tmp_path, write, gold):
    patch = {
        "weak_data_path": str(TRAIN),
        "weak_labels": {"trusted_steps": 2, "gold_only_share": 0},
        "regularizers.entropy": "entropy",
    }
    config = tiny_config(patch | gold | {"trainer.max_steps": 6, "trainer.validation_interval": 6})
    seqvat.train(config, tmp_path / "whole")
    seqvat.train(config, tmp_path / "cut", overrides={"trainer.max_steps": 3})
    other = None if "sampling.labeled" in gold else write(jsonl("boil eggs/food"), "other.jsonl")
    with pytest.raises(SeqvatError, match="weak_data_path"):
        seqvat.train(config, tmp_path / "cut", overrides={"weak_data_path": other}, recover=True)
    seqvat.train(config, tmp_path / "cut", recover=True)
    whole, cut = (seqvat.load(tmp_path / name).tagger.state_dict() for name in ("whole", "cut"))
    torch.testing.assert_close(cut, whole, atol=0, rtol=0)
