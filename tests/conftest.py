import pytest
import torch
from click.testing import CliRunner
from hypothesis import settings

import seqvat
from seqvat.cli import main
from seqvat.testing import tiny_config
from tests import workplaces
from tests.transformers_on_disk import save_tiny_transformer

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def seed_torch():
    torch.manual_seed(0)


@pytest.fixture
def cli():
    """Runs `seqvat ...` in process. It must succeed, or with `fails` end in a message and no traceback."""

    def run(*arguments, input=None, fails=False):
        result = CliRunner().invoke(main, list(map(str, arguments)), input=input, catch_exceptions=False)
        assert (result.exit_code != 0) == fails, result.output
        return result

    return run


@pytest.fixture
def write(tmp_path):
    def write_file(content, name="data.txt"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return str(path)

    return write_file


@pytest.fixture(scope="session")
def model(tmp_path_factory):
    """The folder of a small run that has learned most of the sample corpus."""
    folder = tmp_path_factory.mktemp("model")
    patch = {"trainer.max_steps": 250, "trainer.calibrate": True, "tokenizer.type": "auto", "unlabeled_data_path": None}
    seqvat.train(tiny_config(patch | {"model.encoder": {"hidden_size": 24, "num_layers": 1}}), folder)
    return folder


@pytest.fixture(scope="session")
def plain_model(tmp_path_factory):
    """The same for tags that are not spans."""
    folder = tmp_path_factory.mktemp("plain")
    patch = {"trainer.max_steps": 40, "dataset_reader": {"tags": "plain"}, "unlabeled_data_path": None}
    seqvat.train(tiny_config(patch), folder)
    return folder


@pytest.fixture(scope="session")
def transformer(tmp_path_factory):
    folder = save_tiny_transformer("wordpiece", tmp_path_factory.mktemp("bert"))
    return {"type": "pretrained_transformer", "model_name": folder, "lr": 0.01}


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    """Keeps the tokenizer's rules out of the user's cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def relation_model(tmp_path_factory):
    """The run of a model of people, firms with catalogue ids, and the relations between them."""
    return workplaces.trained(tmp_path_factory.mktemp("workplaces"))


def pytest_collection_modifyitems(items):
    """Mark as slow every test that needs a trained model, beside those that say so themselves."""
    for item in items:
        if {"model", "plain_model", "relation_model", "transformer"}.intersection(item.fixturenames):
            item.add_marker(pytest.mark.slow)
