"""Suggestions, the choice of texts, training and the score."""

import json
from dataclasses import replace

import pytest

import seqvat
from seqvat import ConfigError, Schema
from seqvat.data.lexicon import Entries, Lexicon
from seqvat.data.spans import Span
from seqvat.inference.predictor import BasePredictor
from seqvat.inference.readings import Reading
from seqvat.labelling.choosing import rank_by_doubt
from seqvat.labelling.examples import Example, Marks
from seqvat.labelling.passages import Passage
from seqvat.labelling.score import Round, score
from seqvat.labelling.suggestions import suggest
from seqvat.teaching.annotating import read_gold
from tests.chat_server import StandIn
from tests.errands import CITIES, QUICK, TYPES, desk, gold_intent, gold_spans, texts, triples
from tests.paths import RAW, TRAIN


def example(text, *spans, types=tuple(TYPES)):
    return Example(text, text, Marks(tuple(Span(*span) for span in spans)), types)


def suggested(text, examples=(), lists=(), model=(), teacher=()):
    model, teacher = (Marks(tuple(Span(*span) for span in spans)) for spans in (model, teacher))
    marks = suggest(text, Schema.read(TYPES), examples=examples, lists=Lexicon(lists), model=model, teacher=teacher)
    return [(text[start:end], label) for start, end, label in marks.spans]


def test_a_phrase_is_suggested_while_most_answers_mark_it():
    marked = example("to New Varn", (3, 11, "city"))
    assert suggested("is new varn far, or New Varnish", [marked]) == [("new varn", "city")]
    assert suggested("in New Varn", [marked, example("my new varn")]) == []
    assert suggested("in New Varn", [marked, example("New Varn", types=("person",))]) == [("New Varn", "city")]


def test_which_source_wins_an_overlap():
    text, marked = "ask Ada Quill", [example("Quill", (0, 5, "city"))]
    assert suggested(text, marked, model=[(8, 13, "person")]) == [("Quill", "city")]
    assert suggested(text, marked, model=[(4, 13, "person")]) == [("Ada Quill", "person")]
    assert suggested(text, lists=[Entries("city", True, ["Quill"])], model=[(4, 13, "person")]) == [("Quill", "city")]
    assert suggested(text, lists=[Entries("city", False, ["Ada"])], teacher=[(4, 7, "person")]) == [("Ada", "person")]
    assert suggested(text, model=[(0, 3, "unknown")]) == []


def test_phrases_are_suggested_at_once_but_never_in_a_random_text(tmp_path):
    with desk(tmp_path) as at:
        shown = at.answer(30)
    seen = set()
    for each in shown:
        gold = {(each["text"][start:end], label) for start, end, label in triples(gold_spans(each["text"]))}
        assert {(span["text"], span["label"]) for span in each["spans"]} == (set() if each["random"] else gold & seen)
        seen |= gold
    assert [each["random"] for each in shown] == [False, False, True] * 10


@pytest.mark.slow
def test_a_model_trains_apart_and_is_scored_on_random_texts_alone(tmp_path):
    with desk(tmp_path, config=QUICK) as at:
        shown = at.answer(18)
        at.session.learn()
        shown += at.answer(18)  # while the job is under way
        held = at.next()
        assert at.get("progress")["training"] == "draft"
        at.jobs.run()
        at.session.learn()
        assert at.next() == held
        progress = at.get("progress")
        random = [each for each in shown if each["random"]]
        assert at.get("alternatives", id=random[0]["id"])["alternatives"] == []
        best = [triples(each["spans"]) for each in at.get("alternatives", id=held["id"])["alternatives"]]

    model = seqvat.load(tmp_path)
    assert (progress["answers"], progress["trained_on"], progress["scored_on"]) == (36, 12, 12)
    assert model.archive.split.train == {each["id"] for each in shown[:18] if not each["random"]}
    gold = [{"text": each["text"], "spans": gold_spans(each["text"])} for each in random]
    assert progress["f1"] == pytest.approx(model.evaluate(gold)["f1-measure-overall"])
    assert progress["f1-interval"][0] <= progress["f1"] <= progress["f1-interval"][1]
    assert len(best) == len(set(map(tuple, best))) > 3
    with desk(tmp_path) as at:
        assert at.get("progress")["f1"] == progress["f1"]


@pytest.mark.slow
def test_the_model_chooses_and_suggests_and_few_changes_wait_for_a_pause(tmp_path):
    with desk(tmp_path, config=QUICK) as at:
        at.answer(60)
        at.learn()
        assert at.answer()[0]["id"] == at.session.learner.queue[0]
        assert at.session.learner.sure_marks("send Ada to Tolan by friday").spans == (
            (5, 8, "person"),
            (12, 17, "city"),
        )
        at.session.learn()
        assert not at.jobs.waiting
        at.jobs.now += 60
        at.learn()
        assert at.get("progress")["trained_on"] == 41
        at.jobs.now += 60
        at.session.learn()
        assert not at.jobs.waiting


@pytest.mark.slow
def test_the_finish_finds_a_wrong_answer_and_no_draft_replaces_its_model(tmp_path):
    with desk(tmp_path, config=QUICK) as at:
        at.post("finish", 422)
        shown = at.answer(90)
        wrong, wrong_but_random = shown[0], shown[2]
        for each in (wrong, wrong_but_random):
            spans = [span | {"label": "person"} for span in gold_spans(each["text"])]
            at.post("answer", id=each["id"], by="ann", spans=spans)
        at.post("doubts", 202)
        at.learn()
        doubts = at.get("doubts")["answers"]
        assert doubts[0]["id"] == wrong["id"]
        assert triples(doubts[0]["doubt"]["suggested"]["spans"]) == triples(gold_spans(wrong["text"], ["city"]))
        assert not any(each["random"] for each in doubts)
        at.post("answer", id=wrong["id"], by="ann", spans=gold_spans(wrong["text"]))
        assert at.get("progress")["doubts"] == len(doubts) - 1

        at.jobs.run()
        assert at.post("finish", 202)["training"] == "full"
        at.learn()
        assert at.get("progress")["full"]
        assert seqvat.load(tmp_path).archive.split.train == {each["id"] for each in shown if not each["random"]}
        at.answer(20)
        at.session.learn()
        assert at.get("progress")["training"] == "full"


def test_a_failed_training_is_shown_and_waits_for_another_answer(tmp_path):
    with desk(tmp_path) as at:
        at.answer(9)
        at.session.learn()
        at.jobs.waiting.pop()[0].set_exception(MemoryError())
        at.session.learn()
        assert at.get("progress")["problem"] == "Training failed: MemoryError"
        assert not at.jobs.waiting
        at.answer()
        at.session.learn()
        assert at.jobs.waiting


def test_a_bad_config_is_refused_at_the_start(tmp_path):
    with pytest.raises(ConfigError, match="trainer"), desk(tmp_path, config=QUICK | {"trainer": {"steps": 1}}):
        pass


@pytest.mark.parametrize("types", [TYPES, []])
@pytest.mark.slow
def test_intents_are_learned_and_scored(tmp_path, types):
    with desk(tmp_path, schema={"types": types, "intents": ["send", "meet"]}, config=QUICK) as at:
        at.answer(45, types=types, with_intents=True)
        at.learn()
        progress, shown = at.get("progress"), at.next()
        assert at.get("alternatives", id=shown["id"])["alternatives"][0]["intent"] == gold_intent(shown["text"])
    assert progress["intent-accuracy"] > 0.9
    assert progress["f1"] is not None
    assert seqvat.load(tmp_path).predict("will Bo be in Varn on friday")["labels"]["intent"]["label"] == "meet"


@pytest.mark.slow
def test_given_labels_train_at_once_and_say_nothing_of_a_type_that_they_lack(tmp_path):
    given = [{"text": text, "spans": gold_spans(text, ["person"])} for text in texts(40)]
    with desk(tmp_path, texts(60), train=given, config=QUICK) as at:
        at.learn()
        assert at.get("progress")["trained_on"] == 40
        assert {each["text"] for each in at.answer(20)} == set(texts(60)[40:])
        at.learn()
    spans = seqvat.load(tmp_path).predict("send Ada to Tolan by friday")["spans"]
    assert [span["label"] for span in spans] == ["person", "city"]


def test_a_given_model_suggests_at_once_and_training_goes_on_from_it(tmp_path, model):
    given = seqvat.load(model)
    trained_on = [" ".join(each.words) for each in read_gold(TRAIN, "train")]
    with desk(tmp_path, trained_on + RAW.read_text().splitlines()[:200], given.span_labels, model=model) as at:
        assert given.archive.split.train.isdisjoint(each["id"] for each in map(at.next, "abcdefghij"))
        first = at.next("a")
        assert triples(first["spans"]) == triples(given.predict(first["text"], min_probability=0.5)["spans"]) != []
        at.learn()
        assert at.session.learner.queue
        for _ in range(9):
            shown = at.next()
            at.post("answer", id=shown["id"], by="ann", spans=given.predict(shown["text"])["spans"])
        at.learn()
        assert at.get("progress")["problem"] is None
    before, after = (each.evaluate(TRAIN)["f1-measure-overall"] for each in (given, seqvat.load(tmp_path)))
    assert after > before - 0.15


def test_a_teacher_is_asked_ahead_but_never_about_a_random_text(tmp_path):
    records = [{"text": text, "spans": gold_spans(text)} for text in texts(60)]
    with StandIn.replaying(records).running() as server:
        with desk(tmp_path, texts(60), teacher="chat:stand-in", base_url=server.url) as at:
            shown = []
            for _ in range(18):
                shown += at.answer()
                at.session.ask_teacher()
        asked = json.dumps(server.requests)
    for each in shown:
        assert (each["text"] in asked) != each["random"]
        assert triples(each["spans"]) == ([] if each["random"] else triples(gold_spans(each["text"])))


def test_texts_are_ranked_by_doubt_for_each_word_without_near_duplicates(model):
    short, longer, easy = "fry it", "boil two eggs and chop one onion and add some salt to taste", "add milk"
    chances = {easy: 0.99, longer: 0.3, short: 0.5, f"{short} now": 0.55}

    def engine(sentences, top_k):
        tags = [["O"] * len(each) for each in sentences]
        best = [chances[" ".join(each.words)] for each in sentences]
        return [Reading(each, alternatives=[(each, chance)]) for each, chance in zip(tags, best, strict=True)]

    predictor = BasePredictor(seqvat.load(model).description, engine)
    candidates = [Passage(text, text, 1) for text in chances]
    assert rank_by_doubt(predictor, candidates, []) == [short, longer, easy]
    assert rank_by_doubt(predictor, candidates, [short, longer]) == [easy]


def rounds_with(right_of_50, random):
    """Rounds of 50, 100 and 200 labels. Each has the first so many texts right, and the others' spans too short."""
    wrong = Marks((Span(0, 1, "city"),))
    return [
        Round(size, False, size, (), {each.id: each.marks if n < right else wrong for n, each in enumerate(random)})
        for size, right in zip((50, 100, 200), right_of_50, strict=True)
    ]


def test_the_advice_is_to_stop_once_the_curve_is_flat():
    random = [example(f"{CITIES[0]} {number}", (0, 5, "city")) for number in range(50)]
    rising = score(rounds_with((10, 30, 40), random), random, has_types=True)
    assert [each.value for each in rising.curve.values()] == [0.2, 0.6, 0.8]
    assert rising.gain.value == pytest.approx(0.1)
    assert rising.advice.startswith("Go on")
    assert score(rounds_with((39, 40, 40), random), random, has_types=True).advice.startswith("You could stop")
    assert score(rounds_with((39, 40, 40), random), random[:9], has_types=True).f1 is None


def test_a_span_of_a_newer_type_is_no_error_in_an_older_answer():
    random = [example(f"Tolan Ada {number}", (0, 5, "city"), types=("city",)) for number in range(10)]
    both = Marks((Span(0, 5, "city"), Span(6, 9, "person")))
    rounds = [Round(20, False, 20, (), {each.id: both for each in random})]
    assert score(rounds, random, has_types=True).f1.value == 1
    asked_for_both = [replace(each, types=tuple(TYPES)) for each in random]
    assert score(rounds, asked_for_both, has_types=True).f1.value == pytest.approx(2 / 3)
