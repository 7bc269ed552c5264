"""Records that say which types they label."""

import json
from dataclasses import replace
from random import Random

import pytest
import torch

import seqvat
from seqvat import Sentence
from seqvat.data.spans import Span, to_spans
from seqvat.data.tagset import TagSet
from seqvat.formats.reading import build_reader, read_labelled
from seqvat.modules.batch import Batch
from seqvat.modules.decoders.base import gold_log_prob
from seqvat.modules.decoders.crf import Crf
from seqvat.regularizers.swap_spans import SwapSpans
from seqvat.testing import SENTENCES, tiny_config, tiny_tagger
from seqvat.training.corpus import Corpus
from seqvat.training.experiment import Experiment
from seqvat.training.tuning import calibrate
from tests.enumeration import log_probs
from tests.paths import FIXTURES

pytestmark = pytest.mark.slow

RECORD = {"id": 7, "text": "Ada left Oslo." + " She came back." * 60, "spans": [[0, 3, "PER"]], "types": ["PER", "ORG"]}


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def read(path):
    return read_labelled(build_reader(None), str(path)).sentences


def keeping(sentence, label):
    """The sentence as someone would tag it who looks for one type."""
    return replace(sentence, tags=[tag if tag[2:] == label else "O" for tag in sentence.tags], types=[label])


@pytest.mark.parametrize("scheme", ["IOB2", "BIOES"])
def test_the_loss_sums_over_the_paths_with_the_same_spans_of_the_labelled_types(scheme):
    tagset = TagSet(["a", "b"], scheme)
    sentences = [
        Sentence("xxxx", ["O", "B-a", "O", "O"], types=["a"]),
        Sentence("xxx", ["B-b", "I-b", "O"], types=["b", "c"]),
        Sentence("xx", ["O", "O"], types=[]),
        Sentence("xx", ["O", "B-a"]),
    ]
    batch = Batch(sentences, tagset, torch.device("cpu"))
    with torch.no_grad():
        distribution = Crf(input_dim=3, tagset=tagset)(torch.randn(4, 4, 3), batch)
    for row, (sentence, found) in enumerate(zip(sentences, gold_log_prob(distribution, batch), strict=True)):
        types = "ab" if sentence.types is None else sentence.types
        agreeing = [
            value
            for path, value in log_probs(distribution, row).items()
            if [span for span in to_spans(tagset.decode(path)) if span.label in types] == to_spans(sentence.tags)
        ]
        assert found.item() == pytest.approx(torch.stack(agreeing).logsumexp(0).item(), abs=1e-4)


def test_a_record_that_labels_every_type_of_the_model_is_fully_labelled():
    tagger = tiny_tagger()
    assert tagger.batch([replace(SENTENCES[0], types=["food", "quantity"])]).allowed_tags is None


def test_a_type_that_most_records_do_not_label_is_still_learned():
    records = read(FIXTURES / "cases" / "plain_train.jsonl")
    train = [keeping(record, "PER") for record in records[:85]] + records[85:]
    short = {"trainer.max_steps": 150, "regularizers": {"seqvat": None, "cvt": None}, "trainer.calibrate": False}

    def recall(train):
        return seqvat.fit(train, train, overrides=short).evaluate(records)["recall-LOC"]

    assert recall(train) > 0.9 > 0.3 > recall([replace(record, types=None) for record in train])


def test_a_span_of_another_type_is_no_error(model):
    predictor = seqvat.load(model)
    text = "how long do i boil three potatoes"
    spans = predictor.predict(text)["spans"]
    food = [[span["start"], span["end"], "food"] for span in spans if span["label"] == "food"]
    assert 0 < len(food) < len(spans)
    record = {"text": text, "spans": food}
    scores = predictor.evaluate([record | {"types": ["food"]}])
    assert (scores["f1-measure-overall"], scores["accuracy"]) == (1, 1)
    assert predictor.evaluate([record])["precision-overall"] == len(food) / len(spans)
    assert predictor.evaluate([record | {"types": ["food"], "spans": []}])["accuracy"] < 1


def test_calibration_does_not_take_the_other_types_for_errors(model):
    tagger = seqvat.load(model).archive.tagger
    dev = read(tiny_config()["train_data_path"])
    own = [keeping(replace(each, tags=tags), "food") for each, tags in zip(dev, tagger.tag(dev), strict=True)]

    def temperature(sentences):
        tagger.temperature.fill_(1)
        calibrate(tagger, [(tagger, sentences)])
        return tagger.temperature.item()

    assert temperature(own) < 1 < temperature([replace(each, types=None) for each in own])


def test_a_made_up_sentence_labels_the_types_of_its_frame():
    tagger = tiny_tagger()
    swap = SwapSpans(tagger=tagger, labelled=[keeping(SENTENCES[0], "food")], share=1, from_raw_text=0)
    (made_up,) = swap.make_sentences(tagger(tagger.batch([Sentence(["eggs"])])), Random(0))
    assert (made_up.types, to_spans(made_up.tags)) == (["food"], [Span(2, 4, "food")])


def test_each_sentence_of_a_record_keeps_its_types_and_the_fingerprint_has_them(write):
    def corpus(record):
        path = write(lines(record), "train.jsonl")
        paths = {"train_data_path": path, "validation_data_path": path, "unlabeled_data_path": None}
        return Corpus.read(Experiment.from_config(tiny_config(paths)))

    typed, untyped = corpus(RECORD), corpus(RECORD | {"types": None})
    assert len(typed.train) > 1 and {sentence.types for sentence in typed.train} == {("ORG", "PER")}
    with_types, without = (each.fingerprints()["train_data_path"] for each in (typed, untyped))
    assert with_types.pop("types_sha256") and with_types == without


def test_convert_keeps_the_types_or_says_that_it_cannot(cli, write, caplog):
    path = write(lines(RECORD, {"text": "Oslo", "spans": [[0, 4, "LOC"]]}), "data.jsonl")
    first, second = map(json.loads, cli("data", "convert", path).stdout.splitlines())
    assert first["types"] == ["ORG", "PER"] and "types" not in second
    assert "WARNING" not in caplog.text
    cli("data", "convert", path, "--to", "conll")
    assert "data.jsonl:1" in caplog.text and "`types` left out" in caplog.text


def test_types_are_not_taken_for_labels_where_they_are_words_of_the_text(write, caplog):
    path = write(lines({"text": "name the city", "spans": [], "types": ["name", "city"]}), "data.jsonl")
    assert [(each.tags, each.types) for each in read(path)] == [(["O"] * 3, ("city", "name"))]
    assert "WARNING" not in caplog.text


@pytest.mark.parametrize("types", ["PER", [1], {"PER": 1}, [""], 3])
def test_malformed_types_are_refused(cli, write, types):
    path = write(lines(RECORD, RECORD | {"types": types}), "data.jsonl")
    assert "data.jsonl:2: `types` must list" in cli("data", "convert", path, fails=True).output


def test_check_names_a_span_of_an_unlisted_type(cli, write):
    path = write(lines(RECORD | {"types": ["Per"]}), "data.jsonl")
    assert "data.jsonl:1: `types` lacks PER" in cli("data", "check", path).output
