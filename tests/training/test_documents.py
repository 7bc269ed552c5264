"""Training on records that hold many sentences."""

import json

import pytest
import torch

import seqvat
from seqvat import Sentence
from seqvat.data.pool import Pool
from seqvat.data.segmenters import Sentences, Whole
from seqvat.data.sentence import Source
from seqvat.data.spans import Span
from seqvat.inference.readings import Reading
from seqvat.models.archive import Archive
from seqvat.regularizers.teachers import Teacher
from seqvat.testing import tiny_config, tiny_tagger
from seqvat.training.corpus import Corpus
from seqvat.training.distributed import World
from seqvat.training.experiment import Experiment
from seqvat.training.run import build_trainer
from tests.paths import FIXTURES

pytestmark = pytest.mark.slow


def letter(number):
    text = f"Boil eggs {number} times\n\nServe on plate {number}\n\nEnjoy meal {number}"
    return {"id": number, "text": text, "label": [[5, 9, "food"]]}


@pytest.fixture
def config(write):
    raw = "".join(json.dumps({"text": f"First of {name}\n\nSecond of\n{name}"}) + "\n" for name in "ab")
    return tiny_config(
        {
            "train_data_path": write("".join(json.dumps(letter(n)) + "\n" for n in range(20)), "train.jsonl"),
            "validation_data_path": None,
            "unlabeled_data_path": write(raw, "raw.jsonl"),
            "segmenter": "sentences",
            "regularizers.e": "entropy",
            "trainer.max_steps": 1,
        }
    )


def read(config, patch=None):
    return Corpus.read(Experiment.from_config(tiny_config(config | (patch or {}))))


def test_records_are_held_out_whole_and_the_rest_is_cut(config):
    corpus = read(config)
    assert (len(corpus.train), [len(record) for record in corpus.dev]) == (18 * 3, [11, 11])
    assert not {each.source.id for each in corpus.train} & {each.source.id for each in corpus.dev}
    assert [" ".join(each.words) for each in corpus.pool] == ["First of a", "Second of a", "First of b", "Second of b"]
    assert len(read(config, {"sampling.labeled": 4}).train) == 4 * 3


def test_a_single_document_gives_some_of_its_sentences_to_dev(config, write):
    corpus = read(config, {"train_data_path": write(json.dumps(letter(0)), "one.jsonl")})
    assert (len(corpus.train), len(corpus.dev)) == (2, 1)


def test_raw_text_keeps_its_neighbours_only_for_a_model_that_reads_them(config, transformer):
    plain, reading = (
        read(config, {"model.embedders.words": transformer | {"context": context}}).pool for context in (0, 8)
    )
    assert [" ".join(each.source.before) for each in reading] == ["", "First of a", "", "First of b"]
    assert not any(each.source.before for each in plain)
    assert plain.digest == reading.digest and plain.context_digest is None is not reading.context_digest


def test_a_sample_of_sentences_keeps_its_neighbours(config, write):
    lines = "".join("-DOCSTART-\tO\n\n" * (n % 5 == 0) + f"w{n}\tB-x\n\n" for n in range(50))
    for sentence in read(config, {"train_data_path": write(lines, "a.conll"), "sampling.labeled": 10}).train:
        first = int(sentence.words[0][1:]) // 5 * 5
        document = [*sentence.source.before, *sentence.words, *sentence.source.after]
        assert document == [f"w{n}" for n in range(first, first + 5)]


def test_a_teacher_reads_a_sentence_anew_in_another_context(transformer):
    tagger = tiny_tagger({"model.embedders.words": transformer | {"context": 8}}).eval()
    sentences = list(Pool(Sentence(["eggs"], source=Source(before=[word])) for word in ("boil", "two")))
    *_, log_probs = next(Teacher(tagger, tagger, 1).lessons(tagger(tagger.batch(sentences))))
    expected = next(tagger.predict_distributions(sentences))[1].topk(1)[1]
    assert expected[0] != expected[1]
    assert (log_probs - expected).abs().max() < (expected[0] - expected[1]).abs() / 10


def test_a_cut_through_a_gold_span_is_a_miss(write, tmp_path, monkeypatch):
    dev = write("boil\tO\nthe\tO\nfree\tB-food\nrange\tI-food\neggs\tI-food\nnow\tO\n", "dev.conll")
    patch = {"validation_data_path": dev, "segmenter": {"type": "sentences", "max_words": 2}}
    experiment = Experiment.from_config(tiny_config(patch))
    seen = []

    def read(tagger, sentences, top_k):
        seen.extend(" ".join(sentence.words) for sentence in sentences)
        return [Reading(["B-food", "I-food"], {Span(0, 2, "food"): 1.0}) for _ in sentences]

    monkeypatch.setattr("seqvat.training.trainer.read_in_torch", read)
    trainer = build_trainer(experiment, Corpus.read(experiment), tmp_path, World(torch.device("cpu")))
    metrics = trainer.evaluate(trainer.dev).metrics()
    assert seen == ["boil the", "free range", "eggs now"]
    assert (metrics["recall-overall"], metrics["accuracy"]) == (0, 2 / 6)


def test_the_archive_keeps_the_segmenter_and_an_example_if_told_to(config, tmp_path):
    seqvat.train(config, tmp_path / "run", overrides={"keep_example": True})
    archive = Archive.load(tmp_path / "run")
    assert archive.segmenter == Sentences(language="en")
    assert archive.example in {f"Boil eggs {number} times" for number in range(20)}
    seqvat.train(config, tmp_path / "run", recover=True)
    assert Archive.load(tmp_path / "run").example == ""
    released = Archive.load(FIXTURES / "format_1/run")
    assert (released.segmenter, released.example) == (Whole(), "")


def test_flags_set_the_readers_encoding_and_skip_bad_raw_text(cli, config, write, tmp_path):
    train = write("".join(f"Москва\tB-city\nдом{n}\tO\n\n" for n in range(9)).encode("cp1251"), "train.conll")
    raw = write("хороший день\nbad\0line\nещё один\n".encode("cp1251"), "raw.txt")
    command = ["train", write(json.dumps(config), "c.json"), "-s", tmp_path / "run", "--encoding", "cp1251"]
    command += ["--train", train, "--unlabeled", raw]
    assert "raw.txt:2" in cli(*command, fails=True).stderr
    assert json.loads(cli(*command, "--on-error", "skip").stdout)["unlabeled_sentences"] == 2
    assert "Москва" in seqvat.load(tmp_path / "run").tagger.vocabulary.words
