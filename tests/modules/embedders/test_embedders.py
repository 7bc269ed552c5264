import gzip
import shutil
from collections import Counter

import pytest
import safetensors.torch
import torch
from torch.nn.functional import conv1d, cosine_similarity

import seqvat
from seqvat import ConfigError, DataError, Sentence, testing
from seqvat.data.pool import Pool
from seqvat.data.vocabulary import VocabularySettings
from seqvat.modules.embedders.pool_vectors import PoolVectors
from seqvat.testing import SENTENCES, tiny_config, tiny_tagger
from tests.paths import FIXTURES

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("embedder", ["word", "character_cnn", "character_lstm", {"type": "pool_vectors", "dim": 8}])
def test_contract(embedder):
    testing.check_embedder(embedder)


def test_the_character_cnn_is_a_convolution_over_each_word_alone():
    tagger = tiny_tagger()
    cnn = tagger.backbone.embedders["characters"]
    found = cnn(cnn.inputs(tagger.batch(SENTENCES)))
    for vector, word in zip(found, (word for sentence in SENTENCES for word in sentence.words), strict=True):
        characters = cnn.weight[cnn.features([Sentence([word])])["characters"]].T
        expected = [
            conv1d(characters, layer.weight.unflatten(1, (int(width), -1)).mT, layer.bias).relu().amax(1)
            for width, layer in cnn.convolutions.items()
        ]
        torch.testing.assert_close(vector, torch.cat(expected))


def test_both_tables_are_standardised_each_epoch():
    for embedder in tiny_tagger().all_embedders():
        embedder.weight.data.mul_(7).add_(3)
        embedder.start_epoch()
        sd, mean = torch.std_mean(embedder.weight, 0, correction=0)
        torch.testing.assert_close((sd, mean), (torch.ones_like(sd), torch.zeros_like(mean)))


def test_only_word_dropout_trains_the_unknown_word():
    for rate in (0, 0.9):
        tagger = tiny_tagger({"model.word_dropout": rate})
        tagger(tagger.batch(SENTENCES)).loss().sum().backward()
        assert tagger.backbone.embedders["words"].weight.grad[0].any() == bool(rate)


def test_the_vocabulary_takes_frequent_raw_words_up_to_its_cap():
    raw = Counter({"eggs": 9, "often": 5, "seldom": 2, "once": 1})
    assert VocabularySettings().collect(SENTENCES[1:2], raw, has_spans=True).words == ["eggs", "often", "seldom"]
    assert VocabularySettings(max_raw_words=1).collect(SENTENCES[1:2], raw, has_spans=True).words == ["eggs", "often"]


def test_pool_vectors_put_words_of_like_contexts_together():
    frames = {"we fly to {} today": ["oslo", "rome", "bern"], "she ate {} with salt": ["eggs", "rice", "kale"]}
    pool = Pool(Sentence(frame.format(word).split()) for frame, words in frames.items() for word in words * 3)
    embedder = PoolVectors(vocabulary=VocabularySettings().collect(SENTENCES, pool.word_counts, has_spans=True), dim=8)
    embedder.initialize([], pool)
    oslo, rome, rice = (embedder.weight[embedder.features.index[word]] for word in ("oslo", "rome", "rice"))
    assert cosine_similarity(oslo, rome, 0) > 0.9 > 0.6 > cosine_similarity(oslo, rice, 0)


def test_a_share_of_the_hidden_words_are_read_as_their_nearest_neighbours():
    vocabulary = VocabularySettings().collect(SENTENCES, Counter(), has_spans=True)
    embedder = PoolVectors(vocabulary=vocabulary, dim=8, neighbour_share=0.25)
    table, word = embedder.weight, 3
    others = (other for other in range(1, len(table)) if other != word)
    nearest = sorted(others, key=lambda other: -cosine_similarity(table[word], table[other], 0))[:5]

    hidden = torch.arange(4000) % 2 == 0
    vectors = embedder.lookup({"ids": torch.full((4000,), word)}, hidden)
    assert (vectors[~hidden] == table[word]).all()
    is_unknown = (vectors == embedder.unknown).all(1)
    assert is_unknown[hidden].float().mean() == pytest.approx(0.75, abs=0.04)
    assert set(torch.cdist(vectors[hidden & ~is_unknown], table).argmin(1).tolist()) == set(nearest)


@pytest.mark.parametrize("header", ["", "4 2\n"])
def test_pretrained_vectors_reach_words_outside_the_data_and_outlive_their_file(write, tmp_path, header):
    path = write(gzip.compress(f"{header}zebra 1 1 \n. . . 1 -1\nyak -1 1\neggs -1 -1\n".encode()), "vectors.gz")
    node = {"type": "pretrained_vectors", "vectors_path": path, "max_extra_words": 2}
    seqvat.train(tiny_config({"model.embedders.words": node}), tmp_path / "run")
    (tmp_path / "vectors.gz").unlink()
    embedder = seqvat.load(tmp_path / "run").tagger.backbone.embedders["words"]
    assert embedder.features.words == ["zebra", ". . .", "eggs"]
    assert embedder.weight[1:].sign().tolist() == [[1, 1], [1, -1], [-1, -1]]
    assert embedder.features([Sentence(["Zebra", "yak"])])["ids"].tolist() == [1, 0]


def test_a_short_line_of_vectors_is_named(write):
    with pytest.raises(DataError, match=r"data\.txt:2: expected a word and 2 numbers"):
        tiny_tagger({"model.embedders.words": {"type": "pretrained_vectors", "vectors_path": write("a 1 2\nb 1\n")}})


def test_a_predicate_column_tells_two_readings_of_one_sentence_apart(tmp_path):
    path = str(FIXTURES / "semantic_roles.conll")
    patch = {
        "train_data_path": path,
        "validation_data_path": path,
        "trainer.max_steps": 80,
        "dataset_reader": {"type": "columns", "extra_columns": {"predicate": 1}},
        "model.embedders.predicate": {"type": "column", "column": "predicate"},
        "model.decoder": {"type": "energy", "terms": {"chain": "skip_chain"}},
    }
    assert seqvat.train(tiny_config(patch), tmp_path)["best_validation_f1-measure-overall"] == 1
    predictor, words = seqvat.load(tmp_path), "dogs saw cooks follow guests".split()
    assert predictor.predict({"words": words, "predicate": list("00010")})["tags"] == [
        "O",
        "O",
        "B-ARG0",
        "B-V",
        "B-ARG1",
    ]
    with pytest.raises(DataError, match="also needs `predicate`"):
        predictor.predict("dogs saw")


def test_an_encoder_that_lacks_weights_is_refused(transformer, tmp_path):
    folder = shutil.copytree(transformer["model_name"], tmp_path / "encoder")
    weights = safetensors.torch.load_file(folder / "model.safetensors")
    del weights[next(name for name in weights if "layer.0" in name)]
    safetensors.torch.save_file(weights, folder / "model.safetensors", {"format": "pt"})
    with pytest.raises(ConfigError, match="lacks 1 of its weights"):
        tiny_tagger({"model.embedders.words": transformer | {"model_name": str(folder)}})


def test_an_encoder_that_always_calls_its_pooler_runs(transformer, tmp_path):
    import transformers as hf

    folder = shutil.copytree(transformer["model_name"], tmp_path / "encoder")
    sizes = {"hidden_size": 16, "embedding_size": 16, "intermediate_size": 16, "num_attention_heads": 2}
    hf.SqueezeBertModel(hf.SqueezeBertConfig(vocab_size=400, num_hidden_layers=1, **sizes)).save_pretrained(folder)
    tagger = tiny_tagger({"model.embedders.words": transformer | {"model_name": str(folder)}})
    assert len(tagger.tag([Sentence(["boil", "eggs"])])[0]) == 2
