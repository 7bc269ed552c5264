import errno
import json
import os
import random
import shutil
import signal
import subprocess
import sys
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

import seqvat
from seqvat import Callback, SeqvatError
from seqvat.testing import tiny_config
from tests.paths import TRAIN

pytestmark = pytest.mark.slow

STATEFUL = {
    "model.decoder": {"type": "energy", "terms": {"chain": "skip_chain"}, "network_steps": 2},
    "model.decoder.game_weight": 1,
    "regularizers": {"teacher": "mean_teacher", "views": "cvt", "vat": "seqvat", "taught": "energy_teacher"},
    "regularizers.energys_views": {"type": "cvt", "opponent": "energy"},
    "sampling": {"labeled": 40, "unlabeled": 50},
    "trainer": {"max_steps": 16, "checkpoint_every_steps": 3, "validation_interval": 4, "moving_average": 0.9},
    "trainer.learning_rate_scheduler": {"type": "exponential", "gamma": 0.8},
}
CONFIG = tiny_config(STATEFUL)


def outcome(folder):
    metrics = json.loads((folder / "metrics.json").read_text())
    last = torch.load(max((folder / "checkpoints").glob("*.pt")))
    weights = seqvat.load(folder).tagger.state_dict() | last["weights"]
    return metrics | {"training_seconds": 0}, {name: weight.tolist() for name, weight in weights.items()}


@pytest.fixture(scope="module")
def uninterrupted(tmp_path_factory):
    folder = tmp_path_factory.mktemp("whole")
    seqvat.train(CONFIG, folder)
    return outcome(folder)


@pytest.fixture
def cut(tmp_path):
    """A run that stopped between two validations, with checkpoints at steps 6 and 7."""
    seqvat.train(CONFIG, tmp_path / "run", overrides={"trainer.max_steps": 7})
    return tmp_path / "run"


@pytest.fixture
def at_step(monkeypatch):
    """Gives the patch that makes a run call `action` after a step."""
    monkeypatch.setattr(Callback, "_implementations", {})

    def patch(step, action):
        @Callback.register("hook")
        class Hook(Callback):
            def on_step(self, state):
                if state.step == step:
                    action()

        return {"trainer.callbacks.hook": "hook"}

    return patch


def test_a_raised_limit_goes_on_bit_for_bit(cut, uninterrupted):
    seqvat.train(CONFIG, cut, recover=True)
    assert outcome(cut) == uninterrupted


@pytest.mark.parametrize(
    "damage", [lambda data: data[:5000], lambda data: data[:-9000] + bytes(4000) + data[-5000:], lambda data: b""]
)
def test_a_damaged_checkpoint_falls_back_to_the_one_before(cut, uninterrupted, caplog, damage):
    newest = max((cut / "checkpoints").iterdir())
    newest.write_bytes(damage(newest.read_bytes()))
    seqvat.train(CONFIG, cut, recover=True)
    assert "is damaged" in caplog.text
    assert "Going on from step 6" in (cut / "train.log").read_text()
    assert outcome(cut) == uninterrupted


def test_a_full_disk_leaves_the_last_good_checkpoint(cut, uninterrupted, monkeypatch):
    def fill_up(_, stream):
        stream.write(b"half a checkpoint")
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with (
        monkeypatch.context() as patched,
        pytest.raises(SeqvatError, match=r"No space left on device\. Earlier checkpoints are whole"),
    ):
        patched.setattr(torch, "save", fill_up)
        seqvat.train(CONFIG, cut, recover=True)
    assert not (cut / "metrics.json").exists()
    seqvat.train(CONFIG, cut, recover=True)
    assert outcome(cut) == uninterrupted


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_and_says_how_to_go_on(tmp_path, uninterrupted, at_step, number):
    with pytest.raises(SeqvatError, match=r"saved at step 5\. To go on, repeat the call with recover=True"):
        seqvat.train(CONFIG, tmp_path, overrides=at_step(4, lambda: os.kill(os.getpid(), number)))
    seqvat.train(CONFIG, tmp_path, recover=True)
    assert outcome(tmp_path) == uninterrupted


@pytest.mark.parametrize("trigger", ["run.json", "checkpoints"])
def test_kill_9(tmp_path, write, uninterrupted, trigger):
    command = [sys.executable, "-m", "seqvat", "train", write(json.dumps(CONFIG)), "-s", tmp_path / "run"]
    environment = os.environ | {"OMP_NUM_THREADS": str(torch.get_num_threads())}
    with subprocess.Popen(command, env=environment, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None and not (tmp_path / "run" / trigger).exists():
            time.sleep(0.002)
        time.sleep(random.Random(trigger).uniform(0, 0.1))
        process.kill()
    assert process.returncode == -signal.SIGKILL
    seqvat.train(CONFIG, tmp_path / "run", recover=True)
    assert outcome(tmp_path / "run") == uninterrupted


def test_two_runs_cannot_share_a_folder(tmp_path, at_step):
    refusals = []

    def intrude():
        with pytest.raises(SeqvatError) as refusal:
            seqvat.train(tiny_config(), tmp_path, force=True)
        refusals.append(str(refusal.value))

    seqvat.train(tiny_config(at_step(2, intrude)), tmp_path)
    assert refusals == [f"another run is using {tmp_path}"]


def test_any_other_change_is_named(cut, tmp_path):
    with pytest.raises(SeqvatError, match=r"has changed: trainer\.optimizer\.lr"):
        seqvat.train(CONFIG, cut, overrides={"trainer.optimizer.lr": 0.5}, recover=True)
    moved = shutil.copy(TRAIN, tmp_path / "moved.conll")
    seqvat.train(CONFIG, cut, overrides={"train_data_path": moved, "trainer.max_steps": 8}, recover=True)
    moved.write_text(moved.read_text().replace("how", "wow"))
    with pytest.raises(SeqvatError, match=r"has changed: the data in .*moved\.conll"):
        seqvat.train(CONFIG, cut, overrides={"train_data_path": moved}, recover=True)


def test_a_finished_run_without_checkpoints_is_not_trained_over(cut):
    shutil.rmtree(cut / "checkpoints")
    with pytest.raises(SeqvatError, match="finished run with no checkpoint"):
        seqvat.train(CONFIG, cut, recover=True)


def test_a_forced_run_that_fails_late_can_go_on(tmp_path, uninterrupted, at_step):
    seqvat.train(tiny_config(), tmp_path)
    with pytest.raises(ZeroDivisionError):
        seqvat.train(CONFIG, tmp_path, overrides=at_step(5, lambda: 1 / 0), force=True)
    seqvat.train(CONFIG, tmp_path, recover=True)
    assert outcome(tmp_path) == uninterrupted


def test_distillation_goes_on_bit_for_bit_but_only_with_the_same_teacher(tmp_path, model):
    teacher = shutil.copy(model / "model.tar.gz", tmp_path)
    config = tiny_config({"regularizers.kd": {"type": "distillation", "teacher_path": teacher}, "sampling.labeled": 30})
    for run, steps in (("whole", 12), ("cut", 5), ("cut", 12)):
        seqvat.train(
            config, tmp_path / run, overrides={"trainer": {"max_steps": steps, "validation_interval": 6}}, recover=True
        )
    assert outcome(tmp_path / "cut") == outcome(tmp_path / "whole")
    shutil.copy(tmp_path / "whole/model.tar.gz", teacher)
    with pytest.raises(SeqvatError, match=r"has changed: the data in .*regularizers\.kd\.teacher_path"):
        seqvat.train(config, tmp_path / "cut", overrides={"trainer.validation_interval": 6}, recover=True)


def test_a_run_that_replaces_its_own_initial_model_goes_on_or_starts_again(tmp_path, at_step, caplog):
    caplog.set_level("INFO", "seqvat")
    seqvat.train(tiny_config(), tmp_path)
    first = (tmp_path / "model.tar.gz").read_bytes()
    config = tiny_config({"initial_model_path": tmp_path / "model.tar.gz"})
    for _ in range(2):
        with pytest.raises(SeqvatError, match="stopped and saved"):
            seqvat.train(config, tmp_path, overrides=at_step(1, lambda: signal.raise_signal(signal.SIGINT)), force=True)
        assert (tmp_path / "model.tar.gz").read_bytes() == first
    assert f"this one is in {tmp_path / '.seqvat/new'}" in caplog.text
    assert seqvat.train(config, tmp_path, recover=True)["steps"] == 4
    assert (tmp_path / "model.tar.gz").read_bytes() != first


def test_replacing_a_run_spares_the_users_files_in_its_subfolders(tmp_path, write):
    taught = tiny_config({"regularizers.st": "self_training"})
    seqvat.train(taught, tmp_path)
    mine = ["checkpoints/best.pt", "teacher/notes.txt", "teacher/st/notes.txt", "tensorboard/plot.png"]
    for name in mine:
        write("mine", name)
    seqvat.train(tiny_config({"trainer.max_steps": 1}), tmp_path, force=True)
    assert [(tmp_path / name).read_text() for name in mine] == ["mine"] * 4
    assert [path.name for path in tmp_path.rglob("step_*")] == ["step_000000001.pt"]
    seqvat.train(taught, tmp_path, force=True)


def test_a_checkpoint_that_the_machine_cannot_read_is_not_called_damaged(cut, monkeypatch):
    def fail(_):
        raise OSError(errno.EIO, os.strerror(errno.EIO))

    before = sorted((cut / "checkpoints").iterdir())
    monkeypatch.setattr(zipfile.ZipFile, "testzip", fail)
    with pytest.raises(SeqvatError, match=r"cannot read .*7\.pt: Input/output error"):
        seqvat.train(CONFIG, cut, recover=True)
    assert sorted((cut / "checkpoints").iterdir()) == before


def test_a_second_thread_cannot_train_at_the_same_time(tmp_path, at_step):
    attempts = []

    def intrude():
        with ThreadPoolExecutor() as pool:
            attempts.append(pool.submit(seqvat.train, tiny_config(), tmp_path / "second"))

    seqvat.train(tiny_config(at_step(2, intrude)), tmp_path / "first")
    assert "another thread is training" in str(attempts[0].exception())
    intrude()
    assert attempts[1].result()["steps"] == 4
