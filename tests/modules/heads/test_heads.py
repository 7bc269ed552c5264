import json
import math
from collections import Counter
from dataclasses import replace

import pytest
import torch
from pytest import approx

import seqvat
from seqvat import Sentence
from seqvat.common.upgrade import FORMAT
from seqvat.data.features import ngrams_of
from seqvat.evaluation.selection import select
from seqvat.models.export import export_onnx
from seqvat.regularizers.teachers import Taught, Teacher
from seqvat.testing import check_head, tiny_config
from seqvat.training.corpus import Corpus
from seqvat.training.experiment import Experiment
from seqvat.training.tuning import calibrate
from tests.requests_to_an_assistant import HEADS, config, records, write_records

pytestmark = pytest.mark.slow

PRESS = "locate Lima University Press please"
BANK = Sentence(
    ["Bank", "of", "Lima"], ["B-org", "I-org", "I-org"], labels={"intent": "find"}, inner_tags=[["O", "O", "B-city"]]
)
ONLY_INTENT = Sentence(["hello", "there"], labels={"intent": "greet"})
ONLY_SLOTS = Sentence(["Oslo"], ["B-city"])
SENTENCES = [BANK, ONLY_INTENT, ONLY_SLOTS]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("heads")
    trainer = {"max_steps": 120, "validation_interval": 60, "calibrate": True}
    seqvat.train(config(folder, {"trainer": trainer}), folder / "run")
    return folder / "run"


@pytest.fixture(scope="module")
def predictor(run):
    return seqvat.load(run)


def untrained(patch=(), sentences=SENTENCES):
    experiment = Experiment.from_config(
        tiny_config({"model.heads": HEADS, "trainer.moving_average": 0.9, **dict(patch)})
    )
    vocabulary = experiment.vocabulary.collect(sentences, Counter(), has_spans=True)
    return experiment, experiment.model.build(vocabulary=vocabulary, labelled=sentences)


def spans(prediction):
    return [(span["label"], span["text"]) for span in prediction["spans"]]


def test_a_prediction_has_the_intent_and_every_span(predictor):
    prediction = predictor.predict(PRESS)
    assert spans(prediction) == [("org", "Lima University Press"), ("org", "Lima University"), ("city", "Lima")]
    assert prediction["tags"] == ["O", "B-org", "I-org", "I-org", "O"]
    assert prediction["labels"] == {"intent": {"label": "find", "probability": approx(0.9, abs=0.1)}}
    assert (predictor.labels, predictor.nests) == ({"intent": ["find", "greet", "weather"]}, True)
    assert list(predictor.tagger.heads) == ["intent", "layer_1", "layer_2"]  # the data has no third


def test_a_ranking_and_none_of_these(run, predictor):
    answer = predictor.predict("zork", top_k=5)["labels"]["intent"]
    probabilities = [each["probability"] for each in answer["ranking"]]
    assert probabilities == sorted(probabilities, reverse=True) and sum(probabilities) == approx(1)
    assert answer["ranking"][0] == {"label": answer["label"], "probability": answer["probability"]}

    bar = answer["probability"] + 0.01
    withheld = {"label": None, "probability": approx(answer["probability"])}
    strict = seqvat.load(run, overrides={"model.heads.intent.threshold": bar})
    assert strict.predict("zork")["labels"]["intent"] == withheld
    assert predictor.predict("zork", min_probability=bar)["labels"]["intent"] == withheld
    assert strict.predict("hello there")["labels"]["intent"]["label"] == "greet"
    assert predictor.predict("")["labels"] == {"intent": {"label": None, "probability": 0.0}}


def test_a_record_of_several_sentences_has_one_label_and_its_spans_in_place(predictor):
    parts = ["hello there", PRESS]
    whole = predictor.predict("\n\n".join(parts), top_k=3)
    apart = [predictor.predict(part, top_k=3) for part in parts]
    assert spans(whole) == spans(apart[1])
    assert all(whole["text"][span["start"] : span["end"]] == span["text"] for span in whole["spans"])
    greet, find, both = (
        {each["label"]: each["probability"] for each in prediction["labels"]["intent"]["ranking"]}
        for prediction in (*apart, whole)
    )
    assert both == approx({label: (2 * greet[label] + 5 * find[label]) / 7 for label in both}, abs=1e-5)


@pytest.mark.parametrize("int8", [False, True])
def test_an_export_predicts_as_its_model(run, tmp_path, int8):
    threshold = 0 if int8 else 0.8  # rounding may carry an answer across it
    predictor = seqvat.load(run, overrides={"model.heads.intent.threshold": threshold, "model.consistency": 2})
    export_onnx(predictor.archive, tmp_path / "export", int8=int8)
    assert json.loads((tmp_path / "export/tagger.json").read_text())["format_version"] == FORMAT
    texts = [PRESS, "", "hello", f"will it rain in Lima\n\n{PRESS}", "zork"]
    tolerance = 0.1 if int8 else 1e-4
    exported = seqvat.load(tmp_path / "export").predict_batch(texts)
    for found, wanted in zip(exported, predictor.predict_batch(texts), strict=True):
        assert found["labels"]["intent"] == approx(wanted["labels"]["intent"], abs=tolerance)
        assert found["spans"] == [approx(span, abs=tolerance) for span in wanted["spans"]]


def test_select_counts_the_doubt_about_the_intent(predictor):
    (pick,) = select(predictor, [predictor.prepare("zork")], 1)
    prediction = predictor.predict("zork", top_k=1)
    of_tags, of_intent = prediction["alternatives"][0]["probability"], prediction["labels"]["intent"]["probability"]
    assert of_intent < 0.9
    assert 1 - pick["uncertainty"] <= of_tags * of_intent


def test_a_record_trains_only_what_it_has():
    _, tagger = untrained()
    run = tagger.eval()(tagger.batch(SENTENCES))
    tags, intent, inner = (each.log_prob for each in run.distributions)
    org, inside, city = (tagger.vocabulary.tags.index[tag] for tag in ("B-org", "I-org", "B-city"))
    of_tags = tags(torch.tensor([[org, inside, inside], [0, 0, 0], [city, 0, 0]]))
    of_intent = intent(torch.tensor([[0], [1], [0]]))
    of_inner = inner(torch.tensor([[0, 0, 1], [0, 0, 0], [0, 0, 0]]))
    expected = torch.stack([of_tags[0] + of_intent[0] + of_inner[0], of_intent[1], of_tags[2] + of_inner[2]])
    torch.testing.assert_close(run.loss(), -expected)


@pytest.mark.parametrize("name", ["sentence_label", "inner_spans"])
def test_the_contract_of_a_head(name):
    check_head(name)


@pytest.mark.parametrize("intents", [2, 3])
def test_the_ngram_scores_are_those_of_an_svm(intents):
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.pipeline import make_pipeline
    from sklearn.svm import LinearSVC

    kept = [each for each in records(30) if each["intent"] in ("find", "greet", "weather")[:intents]]
    train = [Sentence(each["text"].split(), labels={"intent": each["intent"]}) for each in kept]
    _, tagger = untrained({"model.heads.intent.ngram_share": 1}, train)
    known = tagger.heads["intent"].features.ngrams
    peer = make_pipeline(
        TfidfVectorizer(analyzer=ngrams_of, lowercase=False, vocabulary=known), LinearSVC(random_state=0)
    )
    peer.fit(train, [each["intent"] for each in kept])
    queries = [Sentence(["where", "is", "rain"]), Sentence(["☃"])]
    scores = tagger.eval()(tagger.batch(queries)).heads["intent"].scores[:, 0].detach()
    margins = torch.tensor(peer.decision_function(queries))
    torch.testing.assert_close(scores[:, 1] if intents == 2 else scores, 8 * margins, atol=0.02, rtol=0)


@pytest.mark.parametrize(
    "regularizer",
    ["at", "vat", "seqvat", "entropy", "mean_teacher", {"type": "self_training", "threshold": 0}, "distillation"],
)
def test_a_regularizer_trains_every_head(regularizer, tmp_path):
    if regularizer == "distillation":
        regularizer = {"type": regularizer, "teacher_path": str(tmp_path)}
    experiment, tagger = untrained({"regularizers.tested": regularizer})
    teacher = untrained()[1].eval()
    tested = experiment.build_regularizers(tagger, teacher)["tested"]
    if isinstance(tested, Taught):
        tested.teacher = Teacher(teacher, tagger, tested.k)
    loss = tested(tagger(tagger.batch(SENTENCES)))
    loss.sum().backward()
    assert loss.shape == (3,) and loss.isfinite().all()
    for name, head in tagger.heads.items():
        assert any(weight.grad is not None and weight.grad.any() for weight in head.parameters()), name


def test_cross_view_training_learns_what_the_heads_predict():
    experiment, tagger = untrained({"regularizers.cvt": "cvt"})
    cvt = experiment.build_regularizers(tagger, None)["cvt"]
    for weight in cvt.parameters():
        weight.data.zero_()  # every view is then uniform, and KL(p ‖ uniform) = log L - H(p)
    run = tagger.eval()(tagger.batch([BANK]))
    marginals = [distribution.marginals()[0] for distribution in run.distributions]
    expected = sum(len(each) * math.log(each.shape[1]) + each.xlogy(each).sum() for each in marginals)
    assert cvt(run).item() == approx(expected.item(), rel=1e-4)


def test_a_teacher_teaches_only_the_heads_and_labels_that_the_student_has(caplog):
    other = Sentence(["rain"], ["B-org"], labels={"intent": "weather"})
    teacher, student = untrained(sentences=[ONLY_INTENT, other])[1].eval(), untrained()[1]
    _, (_, paths, log_probs) = Teacher(teacher, student, k=2).lessons(student(student.batch([other])))
    assert paths[0, 0].tolist() == [student.heads["intent"].tagset.index["greet"]]
    greet = teacher(teacher.batch([other])).heads["intent"].marginals()[0, 0, 0].item()
    assert log_probs.exp().tolist() == [[approx(greet), 0]]
    assert "no head layer_1" in caplog.text


def test_training_goes_on_with_a_new_intent(run, tmp_path):
    more = records(60) + [{"text": "thanks a lot", "spans": [], "intent": "appreciate"}] * 5
    patch = {"initial_model_path": str(run), "trainer": {"max_steps": 1, "optimizer.lr": 1e-9}}
    seqvat.train(config(tmp_path, patch, more), tmp_path / "run")
    model, earlier = seqvat.load(tmp_path / "run"), seqvat.load(run)
    assert model.labels["intent"] == [*earlier.labels["intent"], "appreciate"]
    assert model.predict("thanks a lot")["labels"]["intent"]["label"] == "appreciate"
    assert spans(model.predict(PRESS)) == spans(earlier.predict(PRESS))


def test_recovery_is_exact(tmp_path):
    patch = {"regularizers": {"teacher": "mean_teacher", "cvt": "cvt"}, "trainer.moving_average": 0.9}
    whole = config(tmp_path, patch)
    seqvat.train(whole, tmp_path / "whole")
    seqvat.train(whole, tmp_path / "cut", overrides={"trainer.max_steps": 2})
    seqvat.train(whole, tmp_path / "cut", recover=True)
    torch.testing.assert_close(*(seqvat.load(tmp_path / name).tagger.state_dict() for name in ("whole", "cut")))
    write_records(tmp_path / "train.jsonl", [each | {"intent": each["intent"].upper()} for each in records(60)])
    with pytest.raises(seqvat.SeqvatError, match="has changed: the data"):
        seqvat.train(whole, tmp_path / "cut", recover=True)


def test_intents_alone_are_enough_to_train_on(tmp_path):
    train = [{"text": each["text"], "intent": each["intent"]} for each in records(30)]
    metrics = seqvat.train(config(tmp_path, {"trainer.calibrate": True}, train), tmp_path / "run")
    assert metrics["best_validation_intent-accuracy"] == 1
    assert seqvat.load(tmp_path / "run").predict(PRESS)["spans"] == []


def test_the_only_example_of_an_intent_is_never_held_out(tmp_path):
    rare = [{"text": f"request {letter}", "intent": letter} for letter in "abcdefghij"]
    patch = {"validation_data_path": None, "sampling.validation_share": 0.5}
    corpus = Corpus.read(Experiment.from_config(config(tmp_path, patch, records(30) + rare)))
    assert corpus.dev and {sentence.labels["intent"] for sentence in corpus.train}.issuperset("abcdefghij")


def test_calibration_softens_a_head_that_is_sure_and_wrong(run):
    model = seqvat.Predictor(seqvat.load(run).archive)
    head, dev = model.tagger.heads["intent"], [model.prepare(each["text"]).sentence for each in records(40)]
    head.temperature.fill_(1)
    answers = [reading.best_label("intent") for reading in model.read(dev)]
    dev = [replace(each, labels={"intent": answers[n] if n % 4 else "other"}) for n, each in enumerate(dev)]
    calibrate(model.tagger, [(model.tagger, dev)])
    probabilities = [max(reading.labels["intent"].values()) for reading in model.read(dev)]
    assert sum(probabilities) / len(dev) == approx(0.75, abs=0.06)


def test_calibration_maximises_the_likelihood_of_an_inner_layer(run):
    model = seqvat.load(run)
    head = model.tagger.heads["layer_1"]
    head.temperature.fill_(1)
    words, outer = ["where", "is", "Bank", "of", "Lima"], ["O", "O", "B-org", "I-org", "I-org"]
    dev = [Sentence(words, outer, inner_tags=[["O"] * 4 + ["B-city"]] if n % 3 else ()) for n in range(12)]
    ((_, _, heads),) = model.tagger.predict_with_heads(dev)
    gold = torch.tensor([head.tagset.encode(head.gold(sentence)) for sentence in dev])
    best = max(
        (step / 20 for step in range(10, 160)), key=lambda t: heads["layer_1"].sharpen(1 / t).log_prob(gold).sum()
    )
    calibrate(model.tagger, [(model.tagger, dev)])
    assert float(head.temperature) == approx(best, rel=0.06) and best > 1.2


def test_an_intent_that_training_lacks_is_named(predictor, caplog):
    metrics = predictor.evaluate(
        [{"text": "hello there", "intent": "wave"}, {"text": "hello there", "intent": "greet"}]
    )
    assert metrics["intent-accuracy"] == 0.5
    assert "always a miss: the intent wave." in caplog.text


def test_heads_with_nothing_to_learn_are_left_out_with_a_warning(tmp_path, caplog):
    seqvat.train(tiny_config({"model.heads": HEADS, "unlabeled_data_path": None}), tmp_path)
    assert "has the label 'intent'" in caplog.text and "one layer only" in caplog.text
    assert "labels" not in seqvat.load(tmp_path).predict("boil eggs")


def test_layers_below_the_deepest_head_are_reported(tmp_path, caplog):
    seqvat.train(config(tmp_path, {"model.heads": {"layer_2": None, "layer_3": None}}), tmp_path / "run", dry_run=True)
    assert "spans lie 2 layers below the outer one" in caplog.text
