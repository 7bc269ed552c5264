"""The small model in NumPy, with torch as the oracle."""

import copy
import json
import os
import pickle
import shutil
import subprocess
import sys

import numpy as np
import pytest

import seqvat
from seqvat import Tokenizer
from seqvat.common.config import LIBRARY
from seqvat.data.rule_tokenizer import RuleTokenizer
from seqvat.data.tagset import TagSet
from seqvat.inference import numpy_network
from seqvat.inference.chains import Chains
from seqvat.inference.numpy_engine import NumpyEngine
from seqvat.inference.spacy_rules import with_cached_rules
from seqvat.models.archive import Archive
from seqvat.testing import tiny_config
from tests.inference.test_same_spans import TEXTS, assert_same

pytestmark = pytest.mark.slow

NOT_ON_A_WORKER = (
    "torch spacy sklearn transformers datasets _jsonnet click matplotlib jinja2 seqeval yaml openpyxl".split()
)
DOCUMENT = "\n\n".join(TEXTS)


def in_numpy_and_torch(model):
    predictor = seqvat.load(model)
    assert isinstance(predictor.stored, NumpyEngine)
    return predictor, seqvat.Predictor(Archive.load(model))


@pytest.mark.parametrize(
    "patch",
    [
        {"model.encoder.num_layers": 2, "model.consistency": 2, "segmenter": "sentences"},
        {"model.decoder": "softmax", "vocabulary.scheme": "BIOES", "model.embedders.words.lowercase": False},
        {"model.embedders.words": {"type": "pool_vectors", "dim": 8}, "dataset_reader.tags": "plain"},
        {"model.embedders.characters.filters": [3, 0, 0, 0, 5], "model.embedders.words": None},
        "static_vectors",
        {"model.decoder": {"type": "energy", "terms": {"chain": "linear_chain"}}},
        "intents",
        "nested",
    ],
    ids=["documents", "softmax", "plain", "characters", "static", "energy", "intents", "nested"],
)
def test_it_predicts_what_torch_does(tmp_path, patch, request):
    if patch in ("intents", "nested"):
        data = {
            f"{key}_data_path": LIBRARY / f"cooking_{patch}/{name}.jsonl"
            for key, name in (("train", "train"), ("validation", "dev"))
        }
        inner = {"type": "inner_spans", "threshold": 0.01}
        patch = data | {"model.heads": {"intent": "sentence_label", "inner": inner}, "trainer.calibrate": True}
    if isinstance(patch, str):
        folder = request.getfixturevalue("transformer")["model_name"]
        patch = {"model.embedders.static": {"type": patch, "model_name": folder, "dim": 8}}
    seqvat.train(tiny_config(patch | {"trainer.max_steps": 15}), tmp_path)
    ours, oracle = in_numpy_and_torch(tmp_path)
    for _ in ("in NumPy", "compiled"):
        for top_k in (0, 1, 3):
            assert_same(*(each.predict_batch([*TEXTS, DOCUMENT], top_k=top_k) for each in (ours, oracle)))
        ours.stored.compile()


def test_only_a_large_job_is_compiled_and_its_answers_stay(model):
    predictor, texts = seqvat.load(model), ["how long do I boil two eggs"] * 1000
    before = predictor.predict_batch(texts)
    assert not predictor.stored.is_compiled
    after = predictor.predict_batch(texts * 16)
    assert predictor.stored.is_compiled
    assert_same(after[-2:], before[-2:])


def test_a_fault_in_the_numpy_engine_is_an_error_and_no_change_of_engine(model, monkeypatch):
    monkeypatch.setattr(numpy_network.LstmNetwork, "__call__", None)
    with pytest.raises(seqvat.SeqvatError, match="not callable"):
        seqvat.load(model)


def test_a_damaged_numba_cache_costs_only_time(tmp_path):
    script = tmp_path / "doubling.py"
    script.write_text("from seqvat.inference.chain_kernels import kernel\nprint(kernel(lambda x: 2 * x)(21))\n")
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    assert subprocess.check_output([sys.executable, script], env=environment).strip() == b"42"
    (index,) = (tmp_path / "cache").rglob("*.nbi")
    index.write_bytes(index.read_bytes()[:20])
    assert subprocess.check_output([sys.executable, script], env=environment).strip() == b"42"


@pytest.mark.parametrize("spread", [1, 10, 30, 200])
@pytest.mark.parametrize("seed", range(5))
def test_compiled_chains_agree_with_log_space_however_faint_a_probability_is(spread, seed):
    from seqvat.inference.compiled import CompiledChains

    chance = np.random.default_rng(seed)
    moves = np.where(TagSet(["a", "b"], "IOB2").legal_moves()[0], chance.normal(size=(5, 5)), -np.inf)
    arguments = chance.normal(size=(40, 5)) * spread, np.array([3, 1, 30, 6]), moves
    ours, oracle = CompiledChains(*arguments), Chains(*arguments)
    for found, wanted in zip((ours.marginals, *ours.best), (oracle.marginals, *oracle.best), strict=True):
        np.testing.assert_allclose(found, wanted, atol=1e-4)


def test_a_cache_too_small_for_one_sentence_changes_nothing(model, monkeypatch):
    monkeypatch.setattr(numpy_network, "_CACHE_BYTES", 4_000)
    ours, oracle = in_numpy_and_torch(model)
    assert_same([ours.predict(text) for text in TEXTS], oracle.predict_batch(TEXTS))


def test_reading_the_torch_network_changes_no_answer(model, tmp_path):
    predictor = seqvat.load(shutil.copy(model / "model.tar.gz", tmp_path))
    (tmp_path / "model.tar.gz").unlink()
    sure = predictor.predict("how do I boil eggs")["spans"][0]["probability"]
    predictor.tagger.temperature.fill_(50)
    predictor.tagger.span_threshold = None
    assert predictor.predict("how do I boil eggs")["spans"][0]["probability"] == sure
    assert seqvat.Predictor(predictor.archive).predict("how do I boil eggs")["spans"][0]["probability"] < sure / 2


def test_a_predictor_can_be_copied_and_sent_to_another_process(model):
    predictor = seqvat.load(model)
    expected = predictor.predict_batch(TEXTS)
    for twin in (copy.deepcopy(predictor), pickle.loads(pickle.dumps(predictor))):
        assert_same(twin.predict_batch(TEXTS), expected)


def test_a_pickle_is_small_and_a_worker_loads_it_once_on_one_thread(model):
    predictor = seqvat.load(model)
    predictor.predict_batch(TEXTS)
    pickled = pickle.dumps(predictor)
    assert len(pickled) < 2 * (model / "model.tar.gz").stat().st_size
    code = f"""import pickle, sys, threadpoolctl
sys.modules.update(dict.fromkeys({NOT_ON_A_WORKER}))
import pyarrow
content = sys.stdin.buffer.read()
first, second = pickle.loads(content), pickle.loads(content)
threads = lambda: {{each["num_threads"] for each in threadpoolctl.threadpool_info()}}
first.tag_table(pyarrow.table({{"text": ["boil eggs"]}}))
class Sentences(list):  # it notes the limit under which the engine looks at it
    def __iter__(self):
        global while_reading
        while_reading = threads()
        return super().__iter__()
first.read(Sentences(first.prepare("boil eggs").sentences))
assert first is second and while_reading == {{1}} and threads() == {{2}}"""
    subprocess.run([sys.executable, "-c", code], input=pickled, check=True, env=os.environ | {"OMP_NUM_THREADS": "2"})


@pytest.mark.parametrize(
    "call",
    [
        "print(json.dumps(seqvat.load(sys.argv[1]).predict('boil eggs')))",
        "from seqvat.cli import main; main(['predict', sys.argv[1], '-'])",
    ],
    ids=["python", "command"],
)
def test_neither_torch_nor_spacy_is_imported(model, call):
    expected = seqvat.load(model).predict("boil eggs")
    code = f"import json, sys; sys.modules.update(torch=None, spacy=None, sklearn=None); import seqvat; {call}"
    result = subprocess.run([sys.executable, "-c", code, model], input="boil eggs", capture_output=True, text=True)
    assert_same([json.loads(result.stdout or pytest.fail(result.stderr))], [expected])


def test_the_cached_rules_split_as_spacy_does_and_survive_damage(tmp_path, monkeypatch):
    monkeypatch.setattr("platformdirs.user_cache_path", lambda name: tmp_path / name)
    text, tokenizer = "I cannot (yet) pay $5.50, e.g. don't e-mail!", Tokenizer(keep=["e-mail"])
    assert with_cached_rules(tokenizer) is tokenizer
    (file,) = (tmp_path / "seqvat").iterdir()
    file.write_bytes(file.read_bytes()[:100])
    assert with_cached_rules(tokenizer) is tokenizer
    assert isinstance(with_cached_rules(tokenizer), RuleTokenizer)
    assert with_cached_rules(tokenizer).split(text) == tokenizer.split(text)


def test_with_no_place_for_a_cache_spacy_splits(write, monkeypatch, tmp_path):
    write("", "in the way")
    monkeypatch.setattr("platformdirs.user_cache_path", lambda name: tmp_path / "in the way" / name)
    assert with_cached_rules(Tokenizer()).split("don't") == ["do", "n't"]
