import gzip
import json
import shutil
from collections import Counter

import pytest
import torch
from pytest import approx

import seqvat
from seqvat import ConfigError, Sentence
from seqvat.data.pool import Pool
from seqvat.data.spans import Span
from seqvat.inference.readings import Reading
from seqvat.testing import SENTENCES, check_reader, tiny_config, tiny_tagger
from seqvat.training.callbacks.base import TrainerState
from seqvat.training.callbacks.reporting import Progress
from seqvat.training.corpus import NOISE_WORD, Corpus
from seqvat.training.experiment import Experiment, assemble_config
from seqvat.training.optimizers import Exponential, LinearWithWarmup, MovingAverage
from seqvat.training.settings import TrainerSettings
from seqvat.training.streams import DataLoader
from seqvat.training.tuning import calibrate
from tests.paths import CONFIGS, TEST, TRAIN

pytestmark = pytest.mark.slow


def history(folder):
    return [json.loads(line) for line in (folder / "metrics.jsonl").read_text().splitlines()]


def corpus(patch):
    return Corpus.read(Experiment.from_config(tiny_config(patch)))


def test_the_model_learns_and_is_calibrated(model):
    metrics = json.loads((model / "metrics.json").read_text())
    assert metrics["best_validation_f1-measure-overall"] > 0.6
    assert metrics["temperature"] != 1
    assert seqvat.load(model).tagger.temperature.item() == metrics["temperature"]


def test_the_temperature_undoes_overconfidence(model):
    tagger, dev = seqvat.load(model).tagger, check_reader("auto", TEST)

    def fitted():
        tagger.temperature.fill_(1)
        calibrate(tagger, [(tagger, dev)])
        return tagger.temperature.item()

    before = fitted()
    for weight in tagger.decoder.parameters():
        weight.data *= 3
    assert fitted() == approx(3 * before, rel=0.15)


def test_the_time_limit_stops_the_run_and_bounds_the_time_left(cli, write, tmp_path):
    config = write(json.dumps(tiny_config({"trainer": {"max_steps": 10**6, "max_minutes": 1e-9}})), "config.json")
    result = cli("train", config, "-s", tmp_path / "run")
    assert json.loads(result.stdout)["steps"] == 1
    assert "up to 00:00 left" in result.stderr


def test_a_slow_first_epoch_does_not_count_towards_the_time_left(caplog):
    progress, state = Progress(max_minutes=None), TrainerState(total_steps=100)
    with caplog.at_level("INFO", logger="seqvat"):
        for state.step, state.seconds in [(10, 300), (20, 310)]:
            state.add_validation({"accuracy": 0.5}, 0.5)
            progress.on_validation(state)
    assert [message.split("up to ")[1] for message in caplog.messages] == ["45:00 left", "01:20 left"]


def test_patience_stops_the_run_and_the_best_weights_are_archived(cli, tmp_path):
    patch = {"trainer": {"max_steps": 400, "patience": 2, "validation_interval": 5, "optimizer.lr": 0.3}}
    metrics = seqvat.train(tiny_config(patch | {"model.span_threshold": None}), tmp_path)
    scores = [record["validation_f1-measure-overall"] for record in history(tmp_path)]
    assert metrics["steps"] == 5 * len(scores) < 400
    assert scores.index(max(scores)) == len(scores) - 3
    dev = tiny_config()["validation_data_path"]
    assert json.loads(cli("evaluate", tmp_path, dev).stdout)["f1-measure-overall"] == max(scores)


@pytest.mark.parametrize(
    ("average", "dev_size", "spoiled", "kept"),
    [(None, 5, 1, 1), (0.5, 5, 1, 2), (0.5, 5, 5, 1), (0.5, 100, 2, 2), (0.5, 100, 20, 1)],
)
def test_an_earlier_average_is_kept_only_if_dev_shows_it_really_better(
    tmp_path, monkeypatch, average, dev_size, spoiled, kept
):
    """The weights of step 1 tag dev perfectly, and those of step 2 miss the spans of some records."""
    dev = [Sentence([f"w{n}", "eggs"], ["O", "B-food"]) for n in range(dev_size)]
    weights = []

    def read(tagger, sentences, top_k):
        weight = tagger.decoder.projection.weight.clone()
        weights.append(weight)
        wrong = 0 if torch.equal(weight, weights[0]) else spoiled
        missed, found = Reading(["O", "O"], {}), Reading(["O", "B-food"], {Span(1, 2, "food"): 1.0})
        return [missed if n < wrong else found for n in range(len(sentences))]

    monkeypatch.setattr("seqvat.training.trainer.read_in_torch", read)
    trainer = {"max_steps": 2, "validation_interval": 1, "moving_average": average}
    seqvat.fit(TRAIN, dev, config=tiny_config({"trainer": trainer}), serialization_dir=tmp_path)
    assert json.loads((tmp_path / "metrics.json").read_bytes())["best_step"] == kept
    assert torch.equal(seqvat.load(tmp_path).tagger.decoder.projection.weight, weights[kept - 1])


def test_an_epoch_is_one_pass_over_the_labelled_data_whatever_the_raw_batch(tmp_path):
    patch = {"sampling.labeled": 24, "data_loader.unlabeled_batch_size": 5, "regularizers.e": "entropy"}
    metrics = seqvat.train(tiny_config(patch | {"trainer": {"max_steps": None, "num_epochs": 2}}), tmp_path)
    assert [record["step"] for record in history(tmp_path)] == [3, 6]
    assert metrics["unlabeled_sentences_seen"] == 30


@pytest.mark.parametrize(
    ("limits", "batches", "steps"), [({}, 2, 100), ({}, 50, 500), ({"max_steps": 7}, 50, 7), ({"num_epochs": 1}, 2, 2)]
)
def test_the_least_amount_of_training_grows_with_the_data_and_yields_to_limits(limits, batches, steps):
    assert (
        TrainerSettings(**{"num_epochs": None, "min_steps": 100, "min_epochs": 10} | limits).total_steps(batches)
        == steps
    )


def test_schedules():
    assert Exponential().factor(step=999, epoch=2, total_steps=1) == approx(0.992**2)
    factors = [LinearWithWarmup(warmup=0.4).factor(step=step, epoch=0, total_steps=5) for step in range(5)]
    assert factors == approx([0.5, 1, 1, 2 / 3, 1 / 3])


def test_the_moving_average_trails_the_weights():
    tagger = tiny_tagger()
    average = MovingAverage(tagger, 0.9)
    tagger.decoder.start.data += 1
    average.update(step=1000)
    assert average.tagger.decoder.start.tolist() == approx([0.1] * 5)


def test_each_pass_holds_every_sentence_once_within_the_word_budget():
    sentences = [Sentence([str(n)] * (1 + n % 30)) for n in range(1000)]
    loader = DataLoader(batch_size=16, unlabeled_batch_size=16, max_words=200, shuffle_buffer=300)
    for stream in (loader.labelled(sentences, 0), loader.raw(Pool(sentences), 0)):
        orders = []
        for _ in range(2):
            batches = []
            while sum(map(len, batches)) < 1000:
                batches.append(next(stream))
            padded = [len(batch) * max(map(len, batch)) for batch in batches]
            assert max(padded) <= 200 and max(map(len, batches)) <= 16
            assert sum(padded) < 1.15 * sum(map(len, sentences))
            orders.append([sentence.words[0] for batch in batches for sentence in batch])
        assert Counter(orders[0]) == Counter(orders[1]) == Counter(map(str, range(1000)))
        assert orders[0] != orders[1]


def test_label_subsets_nest_and_ignore_the_models_seed():
    small = corpus({"sampling.labeled": 10, "random_seed": 1}).train
    assert small == corpus({"sampling.labeled": 20, "random_seed": 2}).train[:10]
    assert small != corpus({"sampling": {"labeled": 10, "seed": 1}}).train


def test_noise_is_seeded_and_spares_what_it_is_not_asked_for():
    patch = {"test_data_path": str(TEST), "sampling.test_noise": 0.3}
    noisy, words = corpus(patch), Counter()
    for sentence in noisy.test:
        words.update(sentence.words)
    assert words[NOISE_WORD] / words.total() == approx(0.3, abs=0.04)
    assert noisy.test == corpus(patch | {"random_seed": 9}).test
    assert noisy.train == corpus({}).train != corpus({"sampling.train_noise": 0.3}).train


def test_a_word_of_unknown_tag_adds_nothing_to_a_softmax_loss():
    tagger = tiny_tagger({"model.decoder": "softmax"}).eval()
    run = tagger(tagger.batch([Sentence(["two", "eggs"], [None, "B-food"]), SENTENCES[0]]))
    assert run.loss()[0].item() == approx(-run.distribution.marginals()[0, 1, 1].log().item())
    assert run.loss()[1].item() == approx(tagger(tagger.batch(SENTENCES[:1])).loss().item())


def test_a_partly_labelled_sentence_leaves_its_neighbours_loss_alone_under_bioes():
    tagger = tiny_tagger({"model.decoder": "softmax", "vocabulary.scheme": "BIOES"}).eval()
    together = tagger(tagger.batch([Sentence(["two", "eggs"], [None, "B-food"]), *SENTENCES])).loss()
    assert together[1:].tolist() == approx(tagger(tagger.batch(SENTENCES)).loss().tolist())


def test_training_goes_on_from_a_model_with_new_words_and_tags(model, write, tmp_path):
    data = write("stir\tO\nwith\tO\na\tO\nžlice\tB-aaa_tool\n\n" * 2)
    old = seqvat.load(model)
    patch = {"model": old.archive.config["model"], "initial_model_path": str(model), "train_data_path": data}
    config = tiny_config(patch | {"trainer.max_steps": 1, "trainer.optimizer.lr": 1e-6})
    seqvat.train(config, tmp_path / "run")
    new = seqvat.load(tmp_path / "run")
    assert list(new.tagset.labels) == [*old.tagset.labels, "aaa_tool"]
    assert "žlice" in new.tagger.vocabulary.words
    assert new.predict("how long do I boil two eggs")["tags"] == old.predict("how long do I boil two eggs")["tags"]
    with pytest.raises(ConfigError, match=r"initial_model_path: .* there and .* in this config"):
        seqvat.train(config, tmp_path / "other", overrides={"model.encoder.hidden_size": 30})


def test_an_energy_model_goes_on_with_a_new_tag(write, tmp_path):
    config = tiny_config({"model.decoder": {"type": "energy", "terms": {"runs": "vkp"}}})
    seqvat.train(config, tmp_path / "old")
    patch = {"initial_model_path": tmp_path / "old", "train_data_path": write("a\tO\nspoon\tB-tool\n")}
    seqvat.train(config, tmp_path / "new", overrides=patch)
    assert seqvat.load(tmp_path / "new").tagset.labels[-1] == "tool"


def test_going_on_refuses_a_transformer_that_splits_words_otherwise(tmp_path, transformer):
    config = tiny_config({"model.embedders.words": transformer, "trainer.max_steps": 1})
    seqvat.train(config, tmp_path / "old")
    moved = shutil.copytree(transformer["model_name"], tmp_path / "moved")
    patch = {"initial_model_path": tmp_path / "old", "model.embedders.words.model_name": moved}
    seqvat.train(config, tmp_path / "new", overrides=patch, dry_run=True)
    tokenizer = moved / "tokenizer.json"
    tokenizer.write_text(tokenizer.read_text().replace('"eggs"', '"spam"'))
    with pytest.raises(ConfigError, match="initial_model_path: its transformer has another tokenizer"):
        seqvat.train(config, tmp_path / "new", overrides=patch, dry_run=True)


def test_going_on_does_not_need_the_first_transformer(tmp_path, transformer):
    gone = shutil.copytree(transformer["model_name"], tmp_path / "gone")
    config = tiny_config({"model.embedders.words": transformer | {"model_name": gone}, "trainer.max_steps": 1})
    seqvat.train(config, tmp_path / "old")
    shutil.rmtree(gone)
    assert seqvat.train(config, tmp_path / "new", overrides={"initial_model_path": tmp_path / "old"})["steps"] == 1


def test_a_recipe_is_named_in_place_of_a_file_unless_there_is_such_a_file(write, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "few_label").mkdir()
    assert assemble_config("few_label")["model"] == assemble_config(CONFIGS / "few_label.jsonnet")["model"]
    with pytest.raises(ConfigError, match=r"train_data_path: is required.*overrides="):
        seqvat.train("few_label", "run")
    with pytest.raises(ConfigError, match="Did you mean 'few_label'"):
        seqvat.train("few_labels", "run")
    (tmp_path / "few_label").rmdir()
    write("{random_seed: 7}", "few_label")
    assert assemble_config("few_label") == {"random_seed": 7}


def test_seqvat_is_left_out_where_it_has_nothing_to_perturb(tmp_path, caplog):
    patch = {"regularizers.seqvat": {"type": "seqvat", "character_radius": 0}, "model.embedders.words": None}
    metrics = seqvat.train(tiny_config(patch | {"trainer.max_steps": 2}), tmp_path)
    assert metrics["training_loss_seqvat"] == 0
    assert "seqvat is left out" in caplog.text


def test_a_missing_input_column_fails_before_training(tmp_path):
    config = tiny_config({"model.embedders.extra": {"type": "column", "column": "typo"}})
    with pytest.raises(seqvat.DataError, match="needs the column 'typo'"):
        seqvat.train(config, tmp_path, dry_run=True)


@pytest.mark.parametrize("encoder", ["gru", "lstm"])
def test_bf16_trains_with_structures_in_full_precision(tmp_path, encoder):
    patch = {"regularizers": {"v": "seqvat", "c": "cvt"}, "model.encoder.type": encoder}
    full, half = (
        seqvat.train(tiny_config(patch | {"trainer.precision": p}), tmp_path / p) for p in ("float32", "bf16")
    )
    assert half["training_loss_supervised"] == approx(full["training_loss_supervised"], rel=0.1)
    assert half["training_loss_supervised"] != full["training_loss_supervised"]


@pytest.mark.parametrize("device", ["cuda", "mps"])
def test_a_model_trained_on_a_gpu_tags_alike_on_the_cpu(tmp_path, device):
    if not getattr(torch, device).is_available():
        pytest.skip(f"no {device} device")
    patch = {
        "trainer.moving_average": 0.9,
        "regularizers": {name: name for name in ("seqvat", "cvt", "entropy", "mean_teacher")},
    }
    seqvat.train(tiny_config(patch), tmp_path, device=device)
    there, here = (seqvat.load(tmp_path, device=each).predict("boil two eggs", top_k=1) for each in (device, "cpu"))
    assert there["alternatives"][0]["probability"] == approx(here["alternatives"][0]["probability"], rel=1e-2)


def test_tracking_writes_to_real_stores(tmp_path):
    from mlflow import MlflowClient
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    uri = f"sqlite:///{tmp_path}/mlflow.db"
    patch = {
        "trainer": {
            "validation_interval": 2,
            "callbacks": {"board": "tensorboard", "flow": {"type": "mlflow", "tracking_uri": uri}},
        }
    }
    seqvat.train(tiny_config(patch), tmp_path / "run")
    seqvat.train(tiny_config(patch), tmp_path / "run", overrides={"trainer.max_steps": 6}, recover=True)
    expected = [record["training_loss_supervised"] for record in history(tmp_path / "run")]
    events = EventAccumulator(str(tmp_path / "run/tensorboard")).Reload().Scalars("training/loss_supervised")
    assert [event.value for event in events] == approx(expected)
    client = MlflowClient(uri)
    (run,) = client.search_runs([client.get_experiment_by_name("seqvat").experiment_id])
    assert (run.info.status, run.data.params["model.encoder.type"]) == ("FINISHED", "lstm")
    assert [
        metric.value for metric in client.get_metric_history(run.info.run_id, "training_loss_supervised")
    ] == approx(expected)
    client.delete_experiment(run.info.experiment_id)
    longer = {"trainer.max_steps": 8}
    assert seqvat.train(tiny_config(patch), tmp_path / "run", overrides=longer, recover=True)["steps"] == 8
    assert "MLflow failed, so training goes on without it" in (tmp_path / "run/train.log").read_text()


@pytest.mark.parametrize(
    ("name", "record", "score"),
    [
        ("srl", "Ada\t_\tB-ARG0\nsold\tPRED\tO\n{}\t_\tB-ARG1\n", "validation-metric"),
        ("ccg", "Ada\tn\nsold\t(s:dcl\\np)/np\n{}\tn\n", "accuracy"),
    ],
)
def test_a_shipped_config_without_sample_data_takes_a_step(name, record, score, write, tmp_path):
    data = write("\n".join(record.format("mill" * length) for length in range(1, 21)))
    metrics = seqvat.train(
        CONFIGS / f"{name}.jsonnet", tmp_path / "run", overrides={"train_data_path": data, "trainer.max_steps": 1}
    )
    assert 0 <= metrics[f"best_validation_{score}"] <= 1


@pytest.mark.parametrize(
    "path",
    [
        p
        for p in sorted(CONFIGS.rglob("*.jsonnet"))
        if {p.parent.name, p.stem}.isdisjoint({"sweeps", "slot_filling", "srl", "ccg"})
    ],
    ids=lambda p: f"{p.parent.name}/{p.stem}",
)
def test_every_shipped_config_takes_a_step_from_any_directory(path, tmp_path, monkeypatch, transformer, model):
    monkeypatch.chdir(tmp_path)
    config = assemble_config(
        path, {"trainer.max_steps": 1, "data_loader": {"batch_size": 4, "unlabeled_batch_size": 4}}
    )
    for embedder in config["model"]["embedders"].values():
        if "model_name" in embedder:
            embedder["model_name"] = transformer["model_name"]
    if "distillation" in config["regularizers"]:
        config["regularizers"]["distillation"]["teacher_path"] = str(model)
    assert config["train_data_path"].startswith(str(TRAIN.parent))
    assert "test_f1-measure-overall" in seqvat.train(config, "run")


@pytest.mark.parametrize(
    ("domain", "kept"), [("assist", 1), ("booking", 2), ("cook", 1), ("ingredients", 10), ("joke", 1), ("news", 1)]
)
def test_slot_filling_configs_pick_their_domain_and_splits(domain, kept, write, tmp_path, monkeypatch):
    intents = "calendar_set transport_taxi takeaway_order cooking_recipe general_joke general_greet news_query".split()
    records = [
        {"partition": split, "scenario": intent.partition("_")[0], "intent": intent, "utt": "go now"}
        | {"annot_utt": "go [time : now]"}
        for split, copies in {"train": 3, "dev": 2, "test": 1}.items()
        for intent in intents * copies
    ]
    write(gzip.compress("\n".join(map(json.dumps, records)).encode()), "massive/en-US.jsonl.gz")
    for split, copies in {"train": 33, "test": 10}.items():
        write("2\tQUANTITY\nlarge\tSIZE\neggs\tNAME\n,\tO\n\n" * copies, f"recipe_ingredients/ar_gk_{split}.tsv")
    monkeypatch.setenv("CORPORA", str(tmp_path))
    sizes = seqvat.train(CONFIGS / f"slot_filling/{domain}.jsonnet", tmp_path / "run", dry_run=True)
    assert (sizes["train_sentences"], sizes["test_sentences"]) == (3 * kept, kept)
    assert sizes["unlabeled_sentences"] == (0 if domain == "ingredients" else 3 * len(intents))
