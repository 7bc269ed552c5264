import itertools
import json
import math
from dataclasses import replace

import pandas
import pytest
from pytest import approx

import seqvat
from seqvat.data.segmenters import Sentences
from seqvat.data.spans import to_spans
from seqvat.inference import long_texts
from seqvat.inference.predictor import BasePredictor
from tests.inference.test_same_spans import assert_same
from tests.paths import RAW

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def predictor(model):
    return seqvat.load(model)


def test_offsets_count_code_points_of_the_text_as_given(predictor):
    text = " 🍳 how long do I  boil two eggs, cafe\u0301?"
    prediction = predictor.predict(text)
    assert prediction["words"][-4:] == ["eggs", ",", "cafe\u0301", "?"]
    eggs = next(span for span in prediction["spans"] if span["text"] == "eggs")
    assert eggs | {"probability": 0} == {
        "label": "food",
        "text": "eggs",
        "start": 27,
        "end": 31,
        "token_start": 7,
        "token_end": 8,
        "probability": 0,
    }
    assert json.loads(json.dumps(prediction)) == prediction


def test_predictions_do_not_depend_on_neighbours(predictor):
    texts = ["", *RAW.read_text().splitlines()[:40], " "]
    for text, together in zip(texts, predictor.predict_batch(texts), strict=True):
        alone = predictor.predict(text)
        assert alone["tags"] == together["tags"]
        assert [s["probability"] for s in alone["spans"]] == approx(
            [s["probability"] for s in together["spans"]], abs=1e-5
        )


def test_the_alternatives_of_one_word_are_all_its_readings(predictor):
    prediction = predictor.predict("eggs", top_k=100)
    alternatives = prediction["alternatives"]
    assert len(alternatives) == len({tuple(each["tags"]) for each in alternatives}) == 12  # O and 11 types
    assert sum(each["probability"] for each in alternatives) == approx(1)
    assert (alternatives[0]["tags"], alternatives[0]["probability"]) == (
        prediction["tags"],
        approx(prediction["spans"][0]["probability"]),
    )


def test_min_probability_drops_spans_from_the_tags_too(predictor):
    text = "how do I boil two zzz with eggs"
    chances = sorted(span["probability"] for span in predictor.predict(text)["spans"])
    kept = predictor.predict(text, min_probability=chances[1])
    assert len(kept["spans"]) == len(to_spans(kept["tags"])) == len(chances) - 1


def test_words_are_placed_in_their_text(predictor):
    assert predictor.predict({"text": "boil  eggs", "words": ["boil", "eggs"]})["spans"][-1]["start"] == 6
    assert predictor.predict(["boil", "eggs"])["text"] == "boil eggs"


def test_a_long_line_is_tagged_whole_and_a_longer_one_is_cut(model):
    predictor = seqvat.load(model, overrides={"segmenter": "whole"})
    assert len(predictor.prepare("boil two eggs now " * 1250).sentences) == 1
    text = "How do I boil two eggs? " * 1500
    prediction = predictor.predict({"id": 7, "text": text})
    assert (prediction["id"], len(prediction["tags"])) == (7, 10_500)
    assert [text[span["start"] : span["end"]] for span in prediction["spans"]].count("eggs") == 1500


def test_a_document_has_the_spans_and_the_best_alternatives_of_its_sentences(model):
    predictor = seqvat.load(model)
    predictor.segmenter = Sentences()
    texts = ["boil zzz", "fry two eggs", "rice"]
    whole, parts = predictor.predict("\n\n".join(texts), top_k=5), predictor.predict_batch(texts, top_k=5)
    assert [span["text"] for span in whole["spans"]] == [span["text"] for part in parts for span in part["spans"]]
    assert all(whole["words"][s["token_start"] : s["token_end"]] == s["text"].split() for s in whole["spans"])
    combinations = [
        (math.prod(each["probability"] for each in choice), [tag for each in choice for tag in each["tags"]])
        for choice in itertools.product(*(part["alternatives"] for part in parts))
    ]
    assert [(each["probability"], each["tags"]) for each in whole["alternatives"]] == [
        (approx(probability, rel=1e-4), tags) for probability, tags in sorted(combinations, reverse=True)[:5]
    ]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda p: p.predict({"text": "boil eggs", "words": ["fry", "eggs"]}), "not all in `text`"),
        (lambda p: p.predict(["one sentence", "another"]), "call predict_batch"),
        (lambda p: p.predict_batch({"text": "boil eggs"}), "call predict"),
        (lambda p: p.predict_batch(pandas.DataFrame({"text": ["boil eggs"]})), "pass a column"),
        (lambda p: p.predict("eggs", min_probability=80), "between 0 and 1"),
        (lambda p: p.predict("eggs", top_k=2.5), "whole number"),
    ],
)
def test_a_call_that_would_be_misread_is_refused(predictor, call, message):
    with pytest.raises((seqvat.DataError, TypeError), match=message):
        call(predictor)


def test_plain_tags_come_with_a_probability_each(plain_model):
    prediction = seqvat.load(plain_model).predict("boil two eggs")
    assert (prediction["spans"], len(prediction["tag_probabilities"])) == ([], 3)


@pytest.mark.parametrize("fixture", ["model", "plain_model"])
def test_a_model_that_reads_characters_tags_the_words_that_it_is_given(request, fixture):
    model = seqvat.load(request.getfixturevalue(fixture))
    tokenizer = seqvat.Tokenizer("whitespace", unspaced=True)
    predictor = BasePredictor(replace(model.description, tokenizer=tokenizer), model.read)
    by_character = predictor.predict("how do I boil 札幌 eggs")
    by_word = predictor.predict(["how", "do", "I", "boil", "札幌", "eggs"], top_k=3)
    assert (len(by_character["words"]), by_word["words"][4]) == (7, "札幌")
    assert by_word["tags"] == by_character["tags"][:5] + by_character["tags"][6:] == by_word["alternatives"][0]["tags"]


def test_a_text_that_is_tagged_in_parts_gets_the_answer_of_the_whole(predictor, monkeypatch):
    query = {"id": 7, "text": "How do I boil two eggs?\n\nfry the rice for ten minutes\n\n" * 30}
    whole = predictor.predict(query)
    monkeypatch.setattr(long_texts, "PART_LENGTH", 200)
    assert len(long_texts.split_into_parts(query["text"])) > 5
    assert_same([predictor.predict(query)], [whole])
