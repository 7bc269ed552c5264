import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from pytest import approx

import seqvat
from seqvat.testing import tiny_config
from tests import requests_to_an_assistant
from tests.paths import DEV, RAW, TEST

pytestmark = pytest.mark.slow

# With no noise and plain SGD, the weights after a step are the start minus the gradient.
# 17 sentences in batches of 8 leave one rank with none.
NOISELESS = {
    "model": {"word_dropout": 0, "encoder.dropout": 0},
    "model.decoder": {"type": "energy", "terms": {"chain": "cnn"}, "game_weight": 1},
    "regularizers": {
        "energys_cvt": {"type": "cvt", "opponent": "energy"},
        "energy_teacher": {"type": "energy_teacher", "hide_words": 0},
        "at": "at",
        "cvt": "cvt",
        "entropy": "entropy",
        "teacher": {"type": "mean_teacher", "hide_words": 0},
    },
    "sampling": {"labeled": 17, "unlabeled": 9},
    "trainer": {
        "optimizer": {"type": "sgd", "momentum": 0},
        "moving_average": 0.5,
        "num_gradient_accumulation_steps": 2,
    },
}
NOISY = {
    "regularizers": {
        "seqvat": "seqvat",
        "vat": {"type": "vat", "start_step": 3},
        "st": {"type": "self_training", "threshold": 0},
    },
    "trainer": {"max_steps": 9, "checkpoint_every_steps": 2},
}


def torchrun(folder, *commands):
    (folder / "commands.json").write_text(json.dumps([list(map(str, command)) for command in commands]))
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    launcher = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--nproc-per-node=2",
        "--master-addr=127.0.0.1",
        f"--master-port={port}",
    ]
    environment = os.environ | {
        "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo",
        "CUDA_VISIBLE_DEVICES": "",
    }
    script = Path(__file__).with_name("two_ranks.py")
    return subprocess.run(
        [*launcher, script, "commands.json"], cwd=folder, env=environment, capture_output=True, text=True, timeout=300
    )


def last_weights(run):
    return torch.load(max((run / "checkpoints").glob("*.pt")))["weights"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory, model):
    folder = tmp_path_factory.mktemp("ranks")
    distillation = {"regularizers.kd": {"type": "distillation", "teacher_path": str(model)}}
    weak = {"weak_data_path": str(TEST), "weak_labels.trusted_steps": 1}
    (folder / "noiseless").write_text(json.dumps(tiny_config(NOISELESS | distillation | weak)))
    (folder / "noisy").write_text(json.dumps(tiny_config(NOISY)))
    seqvat.train(folder / "noiseless", folder / "one", device="cpu")
    of_heads = NOISELESS | {"model": {"word_dropout": 0, "encoder.dropout": 0, "heads.intent.dropout": 0}}
    (folder / "heads").write_text(json.dumps(requests_to_an_assistant.config(folder, of_heads)))
    seqvat.train(folder / "heads", folder / "heads_one", device="cpu")
    killed = torchrun(
        folder,
        ["train", "noiseless", "-s", "two"],
        ["train", "heads", "-s", "heads_two"],
        ["predict", model, RAW, "--output-file", "predictions"],
        ["train", "noisy", "-s", "whole"],
        ["train", "noisy", "-s", "killed", "-o", "{'trainer.callbacks.kill': 'kill_other_rank'}"],
    )
    assert (folder / "whole/metrics.json").exists(), killed.stderr
    (folder / "exit_code").write_text(str(killed.returncode))
    return folder


def test_two_processes_take_the_steps_of_one(folder):
    torch.testing.assert_close(last_weights(folder / "two"), last_weights(folder / "one"), atol=1e-5, rtol=0)


def test_two_processes_train_and_score_heads_as_one_does(folder):
    # Rounding can tip a near tie in the maximum over a word's characters, which moves one filter by 1e-4.
    torch.testing.assert_close(*(last_weights(folder / run) for run in ("heads_two", "heads_one")), atol=5e-4, rtol=0)
    two, one = (json.loads((folder / run / "metrics.json").read_text()) for run in ("heads_two", "heads_one"))
    assert two["best_validation_intent-accuracy"] == one["best_validation_intent-accuracy"] > 0


def test_metrics_count_each_sentence_once(folder, cli):
    metrics, alone = (json.loads((folder / run / "metrics.json").read_text()) for run in ("two", "one"))
    assert json.loads(cli("evaluate", folder / "two", DEV).stdout)["accuracy"] == metrics["best_validation_accuracy"]
    assert metrics["training_loss_supervised"] == approx(alone["training_loss_supervised"], rel=1e-4)


def test_predict_shards_its_input_and_keeps_its_order(folder, model):
    expected = seqvat.load(model).predict_batch(RAW.read_text().splitlines())
    found = map(json.loads, (folder / "predictions").read_text().splitlines())
    assert [(each["text"], each["tags"]) for each in found] == [(each["text"], each["tags"]) for each in expected]


def test_a_killed_rank_ends_the_job_and_recovery_is_exact(folder):
    assert (folder / "exit_code").read_text() != "0"
    assert not (folder / "killed/metrics.json").exists()
    recovered = torchrun(folder, ["train", "noisy", "-s", "killed", "-r"])
    assert recovered.returncode == 0, recovered.stderr
    torch.testing.assert_close(last_weights(folder / "killed"), last_weights(folder / "whole"), atol=0, rtol=0)
