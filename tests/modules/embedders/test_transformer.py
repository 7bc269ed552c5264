import shutil
from pathlib import Path

import pytest
import torch

import seqvat
from seqvat import ConfigError, Sentence, testing
from seqvat.common.local_paths import stand_in_for
from seqvat.data.sentence import Source
from seqvat.modules.byte_weights import packed, unpacked
from seqvat.testing import SENTENCES, tiny_config, tiny_tagger
from seqvat.training.optimizers import MovingAverage
from tests.paths import RAW
from tests.transformers_on_disk import save_tiny_transformer

pytestmark = pytest.mark.slow

AWKWARD = ["\u200b", "\u00a0", "[SEP]", "<pad>", "</s>", "🍳", "a b", "", "x" * 500, "\ud83c", "eggs"]


@pytest.fixture(scope="module", params=["wordpiece", "byte_level", "sentencepiece"])
def node(request, tmp_path_factory):
    return {
        "type": "pretrained_transformer",
        "model_name": save_tiny_transformer(request.param, tmp_path_factory.mktemp("hf")),
    }


def build(node):
    tagger = tiny_tagger({"model.embedders.words": node}).eval()
    return tagger, tagger.backbone.embedders["words"]


@pytest.mark.parametrize("kind", ["pretrained_transformer", "frozen_transformer"])
def test_contract(node, kind):
    testing.check_embedder(node | {"type": kind})


def test_vectors_are_those_of_transformers_on_running_text(node):
    from transformers import AutoModel, AutoTokenizer

    words = ["how", "long", "should", "aubergines", "boil"]
    encoded = AutoTokenizer.from_pretrained(node["model_name"])(" " + " ".join(words), return_tensors="pt")
    states = AutoModel.from_pretrained(node["model_name"], dtype=torch.float32)(**encoded)[0][0]
    tagger, embedder = build(node)
    inputs = embedder.inputs(tagger.batch([Sentence(words)]))
    assert inputs["pieces"].tolist() == encoded["input_ids"][0].tolist()
    torch.testing.assert_close(embedder(inputs), states[[encoded.word_ids().index(n) for n in range(len(words))]])


def test_every_word_gets_one_vector_and_none_is_a_special_token(node):
    tagger, embedder = build(node)
    assert len(embedder(embedder.inputs(tagger.batch([Sentence(AWKWARD)])))) == len(AWKWARD)
    special = set(embedder.features.special) - {embedder.features.unknown}
    assert all(pieces and not special & set(pieces) for pieces in map(embedder.features.split, AWKWARD))


def test_long_input_is_read_in_overlapping_windows_of_whole_words(node):
    tagger, embedder = build(node)
    words = ["boil", "aubergines", "and", "eggs"] * 40
    inputs = embedder.inputs(tagger.batch([Sentence(words)]))
    assert inputs["mask"].shape[1] <= 32
    assert inputs["owners"][inputs["first"]].tolist() == list(range(len(words)))
    times_read = inputs["owners"][inputs["is_word"]].bincount() / torch.tensor(
        [len(embedder.features.split(w)) for w in words]
    )
    assert set(times_read.tolist()) == {1, 2}
    assert embedder(inputs).isfinite().all()


@pytest.mark.parametrize("trainable", [True, False])
def test_the_archive_loads_without_the_original(node, tmp_path, trainable):
    copy = shutil.copytree(node["model_name"], tmp_path / "copy")
    patch = {"model.embedders.words": node | {"model_name": str(copy), "trainable": trainable, "lr": 1e-4}}
    seqvat.train(tiny_config(patch | {"trainer.num_gradient_accumulation_steps": 2}), tmp_path / "run")
    shutil.rmtree(copy)
    trained, original = seqvat.load(tmp_path / "run").tagger.backbone.embedders["words"], build(node)[1]
    moved = max((a - b).abs().max() for a, b in zip(trained.parameters(), original.parameters(), strict=True))
    assert 0 < moved < 1e-3 if trainable else moved == 0  # four steps at its own rate, not at 0.02


def test_frozen_vectors_are_the_mean_of_the_top_layers_over_a_words_pieces(node):
    from transformers import AutoModel, AutoTokenizer

    words = ["should", "aubergines", "boil"]
    encoded = AutoTokenizer.from_pretrained(node["model_name"])(" " + " ".join(words), return_tensors="pt")
    model = AutoModel.from_pretrained(node["model_name"], dtype=torch.float32)
    states = sum(model(**encoded, output_hidden_states=True).hidden_states[-2:])[0] / 2
    means = [states[[owner == n for owner in encoded.word_ids()]].mean(0) for n in range(len(words))]
    tagger, embedder = build(node | {"type": "frozen_transformer", "top_layers": 2, "dropout": 0})
    vectors = embedder.train()(embedder.inputs(tagger.batch([Sentence(words), Sentence(AWKWARD)])))
    torch.testing.assert_close(vectors[:3], embedder.projection(torch.stack(means)), atol=1e-4, rtol=1e-4)


def test_an_int8_encoder_is_stored_in_bytes_and_comes_back_exactly(node):
    exact, rounded = (
        build(node | {"type": "frozen_transformer", "int8": int8})[0].state_dict() for int8 in (False, True)
    )
    name = next(name for name in exact if "word_embeddings" in name)
    assert ((rounded[name] - exact[name]).abs() <= exact[name].abs().amax(1, keepdim=True) / 250 + 1e-12).all()
    assert (packed(exact)[name].dtype, packed(rounded)[name].dtype) == (torch.float32, torch.int8)
    torch.testing.assert_close(unpacked(packed(rounded)), dict(rounded), rtol=0, atol=0)


@pytest.mark.parametrize(("megabytes", "windows_read"), [(1, [2, 1]), (0, [2, 3])])
def test_a_run_and_its_average_read_a_sentence_once_while_there_is_room(node, megabytes, windows_read):
    tagger, embedder = build(node | {"type": "frozen_transformer", "cache_megabytes": megabytes})
    counts = []
    embedder.model.register_forward_hook(lambda module, inputs, output: counts.append(len(output[0])))
    average = MovingAverage(tagger, 0.9).tagger
    first = tagger(tagger.batch(SENTENCES[:2])).distribution.scores
    again = average(average.batch(SENTENCES[::-1])).distribution.scores
    assert counts == windows_read
    torch.testing.assert_close(again[2], first[0], atol=1e-5, rtol=1e-5)


def test_a_folder_that_is_no_model_is_named(tmp_path):
    with pytest.raises(ConfigError, match=r"model\.embedders\.words\.model_name: cannot load"):
        build({"type": "pretrained_transformer", "model_name": str(tmp_path)})


def test_a_folder_without_tokenizer_files_is_refused(node, tmp_path):
    for name in ("config.json", "model.safetensors"):
        shutil.copy(Path(node["model_name"], name), tmp_path)
    with pytest.raises(ConfigError, match=r"model_name: .* has no tokenizer files"):
        build(node | {"model_name": str(tmp_path)})


def with_model(config_class, model_class, transformer, folder, **sizes):
    """The tokenizer of `transformer`, with another architecture."""
    from transformers import AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(transformer["model_name"])
    model = model_class(config_class(vocab_size=len(tokenizer), **sizes)).eval()
    tokenizer.save_pretrained(folder)
    model.save_pretrained(folder)
    return transformer | {"model_name": str(folder)}, tokenizer, model


def test_a_left_to_right_model_is_read_at_a_words_last_piece(transformer, tmp_path):
    from transformers import GPT2Config, GPT2Model

    node, tokenizer, model = with_model(GPT2Config, GPT2Model, transformer, tmp_path, n_embd=8, n_layer=1, n_head=2)
    ids = tokenizer("aubergines", return_tensors="pt")["input_ids"]
    assert ids.shape[1] > 3
    tagger, embedder = build(node)
    word = [Sentence(["aubergines"])]
    torch.testing.assert_close(embedder(embedder.inputs(tagger.batch(word)))[0], model(ids)[0][0, -2])
    # The first release recorded no direction, and read every model at the first piece.
    del tagger.vocabulary.memory[f"pretrained_transformer:{stand_in_for(tmp_path)}"]["is_causal"]
    released = type(embedder)(vocabulary=tagger.vocabulary, model_name=str(tmp_path))
    assert released.features(word)["first"].tolist() == [1]


@pytest.mark.parametrize("kind", ["pretrained_transformer", "frozen_transformer"])
def test_the_encoder_of_t5_alone(transformer, tmp_path, kind):
    from transformers import T5Config, T5EncoderModel

    sizes = {"d_model": 8, "d_kv": 4, "d_ff": 8, "num_layers": 1, "num_heads": 2}
    testing.check_embedder(with_model(T5Config, T5EncoderModel, transformer, tmp_path, **sizes)[0] | {"type": kind})


def test_a_model_whose_only_tokenizer_file_is_sentencepieces(tmp_path):
    import sentencepiece
    from transformers import DebertaV2Config, DebertaV2Model

    marks = {"pad": "[PAD]", "bos": "[CLS]", "eos": "[SEP]", "unk": "[UNK]"}
    settings = {f"{name}_piece": mark for name, mark in marks.items()} | {f"{n}_id": i for i, n in enumerate(marks)}
    sentencepiece.SentencePieceTrainer.train(
        input=RAW, model_prefix=tmp_path / "spm", vocab_size=120, minloglevel=2, num_threads=1, **settings
    )
    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 8}
    DebertaV2Model(DebertaV2Config(vocab_size=128, **sizes)).save_pretrained(tmp_path)
    _, embedder = build({"type": "pretrained_transformer", "model_name": str(tmp_path)})
    expected = sentencepiece.SentencePieceProcessor(str(tmp_path / "spm.model")).encode("aubergines")
    assert embedder.features.split("aubergines") == expected


def between(before, words, after):
    return Sentence(words.split(), source=Source(before=before.split(), after=after.split()))


def test_context_gives_the_vectors_of_the_running_text(node):
    tagger, embedder = build(node | {"context": 64})
    vectors = embedder(embedder.inputs(tagger.batch([SENTENCES[0], between("how long", "do I", "boil eggs")])))
    whole = embedder(embedder.inputs(tagger.batch([between("", "how long do I boil eggs", "")])))
    torch.testing.assert_close(vectors[-2:], whole[2:4], atol=1e-5, rtol=1e-5)


@pytest.mark.parametrize(("context", "each_side"), [(0, 0), (3, 3), (64, 14)])
def test_context_is_the_nearest_pieces_that_the_option_and_the_window_allow(transformer, context, each_side):
    features = build(transformer | {"context": context})[1].features
    far, near, word = (features.split(word) for word in ("how", "long", "eggs"))
    pieces = features([between("how " * 40 + "long", "eggs eggs", "long" + " how" * 40)])["pieces"].tolist()
    side = (near + far * 40)[:each_side]
    assert pieces[1:-1] == side[::-1] + word * 2 + side


def test_the_frozen_cache_tells_contexts_apart_and_keeps_only_words(node):
    tagger, embedder = build(node | {"type": "frozen_transformer", "context": 64})
    sentences = [between("how", "long", "eggs"), between("", "how", "long eggs"), between("boil", "long", "")]
    cached = [embedder(embedder.inputs(tagger.batch([sentence]))) for sentence in sentences]
    assert sum(map(len, embedder._cache.values())) == sum(len(embedder.features.split(s.words[0])) for s in sentences)
    embedder._cache = None
    torch.testing.assert_close(torch.cat(cached), embedder(embedder.inputs(tagger.batch(sentences))))
