import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file
from sklearn.preprocessing import normalize
from tokenizers import Tokenizer, models, pre_tokenizers

import seqvat
from seqvat import ConfigError, Sentence, testing
from seqvat.data.features import words_of
from seqvat.modules.embedders import input_tables
from seqvat.testing import SENTENCES, tiny_config, tiny_tagger
from tests.transformers_on_disk import save_tiny_transformer

pytestmark = pytest.mark.slow

AWKWARD = ["\u200b", "[SEP]", "</s>", "🍳", "a b", "", "x" * 500, "\ud83c", "eggs"]
PIECES = ["[UNK]", "яйца", "соль", "tree", "zebra", "eggs", "two"]


@pytest.fixture(scope="module", params=["wordpiece", "byte_level", "sentencepiece"])
def folder(request, tmp_path_factory):
    return save_tiny_transformer(request.param, tmp_path_factory.mktemp("hf"))


def node(folder, **options):
    return {"type": "static_vectors", "model_name": str(folder), "dim": 16} | options


def vectors(folder, words, **options):
    tagger = tiny_tagger({"model.embedders.words": node(folder, **options)})
    embedder = tagger.backbone.embedders["words"]
    return embedder(embedder.inputs(tagger.batch([Sentence(words)]))).detach()


def save_model2vec(folder, tensors):
    folder.mkdir(exist_ok=True)
    tokenizer = Tokenizer(models.WordLevel({piece: number for number, piece in enumerate(PIECES)}, "[UNK]"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.save(str(folder / "tokenizer.json"))
    save_file(tensors, folder / "model.safetensors")


def test_contract(transformer):
    testing.check_embedder(node(transformer["model_name"]))


def test_a_word_is_the_mean_of_its_pieces_in_running_text_after_pca(folder, monkeypatch):
    from transformers import AutoModel, AutoTokenizer

    monkeypatch.delattr(input_tables, "_table_of_the_network")
    table = normalize(AutoModel.from_pretrained(folder).get_input_embeddings().weight.detach().float())
    tokenizer = AutoTokenizer.from_pretrained(folder)
    weights = np.full(len(table), 1000 / len(table))
    known = tokenizer([" " + word for word in words_of(SENTENCES)], add_special_tokens=False)["input_ids"]
    weights[np.concatenate(known)] += 1
    table = normalize(table - np.average(table, 0, weights))
    table = table @ np.linalg.svd(table * weights[:, None] ** 0.5).Vh[:6].T
    words = ["boil", "aubergines", "boil", "Quinces"]
    encoded = tokenizer(" " + " ".join(words))
    pieces = table[encoded["input_ids"]] / np.average(table**2, 0, weights).mean() ** 0.5
    expected = np.array([pieces[np.array(encoded.word_ids()) == n].mean(0) for n in range(len(words))])
    # An axis has no sign, and a byte rounds to a sixteenth.
    np.testing.assert_allclose(vectors(folder, words, dim=6).abs(), np.abs(expected), atol=0.04)


def test_every_word_gets_a_vector(folder):
    found = vectors(folder, AWKWARD)
    assert len(found) == len(AWKWARD)
    assert found.isfinite().all()


@pytest.mark.parametrize("storage", ["shards", "pickle"])
def test_other_ways_to_store_an_encoder(transformer, tmp_path, storage):
    from transformers import AutoModel

    original = transformer["model_name"]
    shutil.copytree(original, tmp_path, dirs_exist_ok=True, ignore=shutil.ignore_patterns("model.safetensors"))
    if storage == "shards":
        AutoModel.from_pretrained(original).save_pretrained(tmp_path, max_shard_size=2000)
    else:
        torch.save(load_file(Path(original, "model.safetensors")), tmp_path / "pytorch_model.bin")
    assert torch.equal(vectors(tmp_path, AWKWARD), vectors(original, AWKWARD))


def test_model2vec_in_each_of_its_layouts(tmp_path):
    table, mapping = torch.randint(-127, 127, (4, 5), dtype=torch.int8), torch.tensor([0, 1, 2, 3, 3, 1, 2])
    save_model2vec(tmp_path / "plain", {"embeddings": table[mapping] * torch.arange(1.0, 8)[:, None]})
    save_model2vec(tmp_path / "shared", {"embeddings": table, "mapping": mapping, "weights": torch.rand(7)})
    save_model2vec(tmp_path / "0_StaticEmbedding", {"embedding.weight": table[mapping].half()})
    plain, shared, nested = (vectors(tmp_path / name, PIECES, dim=3).abs() for name in ("plain", "shared", ""))
    torch.testing.assert_close((shared, nested), (plain, plain))
    assert [row.equal(plain[1]) for row in plain] == (mapping == 1).tolist()


@pytest.mark.parametrize(("room", "kept"), [(3, ["eggs", "two"]), (4, ["tree", "eggs", "two"]), (7, PIECES[1:])])
def test_a_large_table_keeps_the_pieces_of_the_data_and_then_those_in_its_letters(tmp_path, room, kept):
    save_model2vec(tmp_path, {"embeddings": torch.randn(7, 5)})
    found = vectors(tmp_path, PIECES[1:], max_pieces=room)
    assert [piece for piece, vector in zip(PIECES[1:], found, strict=True) if vector.any()] == kept


def test_the_recipe_loads_exports_and_trains_on_without_the_original(folder, tmp_path, cli):
    copy = shutil.copytree(folder, tmp_path / "copy")
    patch = {key: tiny_config()[key] for key in ("train_data_path", "validation_data_path", "tokenizer")}
    patch |= {"model.embedders.static.model_name": str(copy), "trainer.max_steps": 3}
    seqvat.train("few_label_static", tmp_path / "run", overrides=patch)
    shutil.rmtree(copy)
    cli("export", tmp_path / "run", "--onnx", tmp_path / "export")
    model, exported = seqvat.load(tmp_path / "run"), seqvat.load(tmp_path / "export")
    for words in (["boil", "two", "aubergines"], ["\u200b"]):
        assert exported.predict({"words": words})["tags"] == model.predict({"words": words})["tags"]
    assert "tokenizers" in (tmp_path / "export/requirements.txt").read_text()
    seqvat.train("few_label_static", tmp_path / "on", overrides=patch | {"initial_model_path": tmp_path / "run"})
    before, after = (each.tagger.backbone.embedders["static"] for each in (model, seqvat.load(tmp_path / "on")))
    assert before.table.any()
    assert torch.equal(before.table, after.table)


@pytest.mark.parametrize(
    ("file", "message"),
    [("tokenizer.json", r"tokenizer\.json is damaged"), ("model.safetensors", "weights are damaged")],
)
def test_a_damaged_file_is_named(tmp_path, file, message):
    save_model2vec(tmp_path, {"embeddings": torch.randn(7, 5)})
    (tmp_path / file).write_text("version 1")
    with pytest.raises(ConfigError, match=message):
        vectors(tmp_path, PIECES)


def test_a_folder_that_is_no_model_is_named(tmp_path):
    with pytest.raises(ConfigError, match=r"model\.embedders\.words\.model_name: cannot load"):
        vectors(tmp_path, PIECES)
