"""An archive's ONNX graph against torch, and when each of the two is chosen."""

import json
import logging
import pickle
import subprocess
import sys
from dataclasses import replace

import numpy as np
import onnx
import pytest
import torch
from onnx import TensorProto, helper
from pytest import approx

import seqvat
from seqvat.api import gpus
from seqvat.inference.archive_file import ArchiveFile
from seqvat.inference.graph_engine import GraphEngine
from seqvat.inference.graph_weights import WeightedGraph
from seqvat.inference.onnx_network import OnnxNetwork, import_onnxruntime
from seqvat.models.archive import Archive
from seqvat.testing import tiny_config
from tests import workplaces
from tests.inference.test_same_spans import TEXTS, assert_same
from tests.paths import DEV, FIXTURES, TEST

pytestmark = pytest.mark.slow

GRU = {"type": "gru", "hidden_size": 48, "num_layers": 1}


class StockAttention(seqvat.Seq2SeqEncoder):
    def __init__(self, *, input_dim: int) -> None:
        super().__init__()
        layer = torch.nn.TransformerEncoderLayer(input_dim, 2, 16, batch_first=True)
        self.layers = torch.nn.TransformerEncoder(layer, 1)
        self.output_dim = input_dim

    def forward(self, inputs, mask):
        return self.layers(inputs, src_key_padding_mask=~mask)


def trained(folder, patch, steps=15):
    seqvat.train(tiny_config(patch | {"trainer.max_steps": steps, "unlabeled_data_path": None}), folder)
    return folder


def in_graph_and_torch(model):
    predictor = seqvat.load(model, device="cpu")
    assert isinstance(predictor.stored, GraphEngine)
    return predictor, seqvat.Predictor(Archive.load(model))


@pytest.fixture(scope="module")
def gru(tmp_path_factory):
    return trained(tmp_path_factory.mktemp("gru"), {"model.encoder": GRU})


@pytest.fixture(scope="module")
def int8(tmp_path_factory, transformer):
    patch = {"model.embedders.bert": transformer | {"int8": True, "context": 8}, "test_data_path": str(TEST)}
    return trained(tmp_path_factory.mktemp("int8"), patch | {"model.embedders.words": None}, steps=60)


@pytest.mark.parametrize("kind", ["gru", "dilated_cnn", "stock_attention", "lora", "energy"])
def test_it_predicts_what_torch_does(kind, tmp_path, transformer, monkeypatch):
    monkeypatch.setattr(seqvat.Seq2SeqEncoder, "_implementations", dict(seqvat.Seq2SeqEncoder._implementations))
    seqvat.Seq2SeqEncoder.register("stock_attention")(StockAttention)
    patches = {
        "lora": {"model.embedders.bert": transformer | {"lora": {"rank": 2}}},
        "energy": {"model.decoder": {"type": "energy", "terms": {"chain": "linear_chain"}, "inference": "exact"}},
    }
    ours, oracle = in_graph_and_torch(trained(tmp_path, patches.get(kind, {"model.encoder": {"type": kind}})))
    assert_same(ours.predict_batch(TEXTS, top_k=2), oracle.predict_batch(TEXTS, top_k=2))


def test_a_network_that_fails_on_long_sentences_is_still_saved(tmp_path, monkeypatch):
    class ShortSighted(StockAttention):
        def forward(self, inputs, mask):
            return inputs + torch.zeros(512, 1)[torch.arange(inputs.shape[1])]

    monkeypatch.setattr(seqvat.Seq2SeqEncoder, "_implementations", dict(seqvat.Seq2SeqEncoder._implementations))
    seqvat.Seq2SeqEncoder.register("short_sighted")(ShortSighted)
    model = seqvat.load(trained(tmp_path, {"model.encoder": {"type": "short_sighted"}}, steps=1), device="cpu")
    assert isinstance(model.stored, Archive)
    assert model.predict("boil eggs")["words"] == ["boil", "eggs"]


def test_a_column_is_read_as_in_torch(tmp_path):
    roles = str(FIXTURES / "semantic_roles.conll")
    patch = {
        "train_data_path": roles,
        "validation_data_path": roles,
        "dataset_reader": {"type": "columns", "extra_columns": {"predicate": 1}},
        "model.embedders.predicate": {"type": "column", "column": "predicate", "dim": 4},
    }
    ours, oracle = in_graph_and_torch(trained(tmp_path, patch))
    queries = [{"text": "She sold the car and left", "predicate": place} for place in ([4, 8], [21, 25])]
    assert_same(ours.predict_batch(queries, top_k=2), oracle.predict_batch(queries, top_k=2))


def test_heads_lists_and_new_names_are_saved_without_torch(tmp_path, write):
    patch = {"model.encoder": GRU, "trainer.max_steps": 120, "lexicon_path": write("Acme\n", "ORG.txt")}
    seqvat.train(workplaces.config(tmp_path, patch), tmp_path / "run")
    more = write("\n".join(workplaces.FIRMS), "more/firm.txt")
    arguments = ["extend", tmp_path / "run", tmp_path / "new.tar.gz", "--rename", "ORG=firm", "--lexicon", more]
    code = "import sys; sys.modules.update(torch=None); from seqvat.cli import main; main()"
    subprocess.run([sys.executable, "-c", code, *arguments], check=True)

    texts = [record["text"] for record in workplaces.records(20, seed=5)]
    ours, oracle = (each.predict_batch(texts) for each in in_graph_and_torch(tmp_path / "new.tar.gz"))
    assert_same(ours, oracle)
    assert {span["label"] for each in ours for span in each["spans"]} == {"PER", "firm"}
    found, expected = ([link for each in answers for link in each["relations"]] for answers in (ours, oracle))
    assert found and found == [link | {"probability": approx(link["probability"], abs=1e-4)} for link in expected]


def test_the_graph_holds_no_weights_and_a_numpy_model_has_none(gru, model):
    file = ArchiveFile.read(gru)
    graph = onnx.load_model_from_string(file.graph.onnx).graph
    constants = [attribute.t for node in graph.node for attribute in node.attribute]
    assert not graph.initializer and max(np.prod(each.dims) for each in constants) < 10
    assert ArchiveFile.read(model).graph is None


def test_int8_is_close_to_torch_and_needs_no_torch(int8):
    ours, oracle = (each.read([seqvat.Sentence(TEXTS[0].split())], 1)[0] for each in in_graph_and_torch(int8))
    assert ours.alternatives[0][1] == approx(oracle.alternatives[0][1], rel=0.15, abs=0)  # of the whole sequence
    assert ArchiveFile.read(int8).graph.int8  # that these matrices are really rounded is tested on a run's scores
    code = """import json, sys; sys.modules.update(torch=None, transformers=None); import seqvat
print(json.dumps(seqvat.load(sys.argv[1]).predict("boil eggs")))"""
    found = json.loads(subprocess.check_output([sys.executable, "-c", code, int8]))
    assert_same([found], [pickle.loads(pickle.dumps(seqvat.load(int8))).predict("boil eggs")])


def test_an_answer_in_int8_does_not_depend_on_its_neighbours(cli, int8, tmp_path):
    cli("export", int8, "--onnx", tmp_path, "--int8")
    for predictor in (seqvat.load(int8, device="cpu"), seqvat.load(tmp_path)):
        alone = [predictor.predict(text, top_k=1) for text in TEXTS]
        assert_same(predictor.predict_batch(TEXTS, top_k=1), alone, tolerance=1e-5)


def test_a_run_reports_the_scores_of_int8(tmp_path, transformer, monkeypatch):
    # Rounding to a single step ruins the encoder, so that the two engines' scores are sure to differ.
    monkeypatch.setattr("seqvat.inference.graph_weights._LARGEST_FACTOR", 0.1)
    patch = {"model.embedders": {"bert": transformer | {"int8": True}, "words": None, "characters": None}}
    trained(tmp_path, patch | {"test_data_path": str(TEST)}, steps=100)
    metrics, f1 = json.loads((tmp_path / "metrics.json").read_bytes()), "f1-measure-overall"
    ours, in_torch = in_graph_and_torch(tmp_path)
    assert metrics[f"test_{f1}"] == ours.evaluate(TEST)[f1] != in_torch.evaluate(TEST)[f1]
    assert metrics[f"best_validation_{f1}"] == ours.evaluate(DEV)[f1]


@pytest.mark.parametrize("operator", ["MatMul", "Gemm", "Gemm of a transposed matrix"])
def test_a_product_in_int8_is_close_in_rows_of_any_size(operator):
    chance = np.random.default_rng(0)
    matrix = chance.choice([-1, 1], (8, 64)).astype(np.float32)  # the largest products, which must not overflow
    rows = (chance.choice([-1, 0.3, 1], (4, 64)) * [[1e-3], [1], [1e3], [0]]).astype(np.float32)
    weights = {"w": matrix.T.copy() if "transposed" in operator else matrix, "b": np.zeros(8, np.float32)}
    nodes = [helper.make_node("Gemm", ["x", "tagger.w", "tagger.b"], ["y"], transB=int(operator == "Gemm"))]
    if operator == "MatMul":
        nodes = [helper.make_node("Transpose", ["tagger.w"], ["t"]), helper.make_node("MatMul", ["x", "t"], ["y"])]
    *inputs, output = (
        helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in ("x", "tagger.w", "tagger.b", "y")
    )
    traced = helper.make_model(helper.make_graph(nodes, "product", inputs, [output])).SerializeToString()
    model, _ = WeightedGraph(traced, weights, int8=["w"]).for_session()
    assert b"MatMulInteger" in model
    (found,) = import_onnxruntime().InferenceSession(model).run(None, {"x": rows})
    assert (abs(found - rows @ matrix.T) <= 0.1 * abs(rows).max(1, keepdims=True)).all()


def reading_a_file():
    tensor = TensorProto(name="secret", data_type=TensorProto.UINT8, dims=[4], data_location=TensorProto.EXTERNAL)
    tensor.external_data.add(key="location", value="notes.txt")
    return helper.make_node("Constant", [], ["secret"], value=tensor)


def within_a_branch(node):
    branch = helper.make_graph([node], "branch", [], [])
    return helper.make_node("If", ["mask"], ["either"], then_branch=branch, else_branch=branch)


@pytest.mark.parametrize(
    ("node", "message"),
    [
        (reading_a_file(), "names a file"),
        (within_a_branch(reading_a_file()), "names a file"),
        (helper.make_node("EPContext", [], ["code"], domain="com.microsoft"), "not in the ONNX standard"),
        (helper.make_node("Relu", ["nothing"], ["broken"]), "its graph does not run"),
    ],
    ids=["file", "file in a branch", "foreign operator", "broken"],
)
def test_a_graph_that_is_not_plain_arithmetic_is_refused(gru, tmp_path, node, message):
    file = ArchiveFile.read(gru)
    model = onnx.load_model_from_string(file.graph.onnx)
    model.graph.node.append(node)
    replace(file, graph=replace(file.graph, onnx=model.SerializeToString())).save(tmp_path / "model.tar.gz")
    with pytest.raises(seqvat.SeqvatError, match=message):
        seqvat.load(tmp_path, device="cpu")


def test_a_fault_in_the_engine_is_an_error_and_no_change_of_engine(gru, monkeypatch):
    monkeypatch.setattr(OnnxNetwork, "__call__", None)
    with pytest.raises(seqvat.SeqvatError, match="not callable"):
        seqvat.load(gru, device="cpu")


def test_a_model_that_cannot_be_traced_runs_in_torch_and_says_so(tmp_path, caplog):
    caplog.set_level(logging.INFO, "seqvat")
    decoder = {"type": "energy", "terms": {"chain": "linear_chain"}, "inference": "warm_start"}
    predictor = seqvat.load(trained(tmp_path, {"model.decoder": decoder}, steps=2))
    assert isinstance(predictor.stored, Archive)
    assert "will need torch to tag" in caplog.text and "its archive has no ONNX graph" in caplog.text


def test_overrides_and_a_gpu_choose_torch(gru, monkeypatch):
    assert isinstance(seqvat.load(gru, overrides={"model.consistency": 1}).stored, Archive)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(Archive, "from_file", lambda *_: pytest.fail("torch was chosen"))
    monkeypatch.setattr(gpus, "_has_a_driver", lambda: False)
    seqvat.load(gru)
    monkeypatch.setattr(gpus, "_has_a_driver", lambda: True)
    seqvat.load(gru, device="cpu")
    with pytest.raises(pytest.fail.Exception, match="torch was chosen"):
        seqvat.load(gru)
