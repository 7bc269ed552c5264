"""seqeval finds and counts spans with its own code, so it is an independent check of every score."""

import json
from statistics import fmean

import pytest
from hypothesis import assume, given, settings, strategies as st
from pytest import approx
from seqeval import metrics as seqeval
from seqeval.scheme import IOB2, IOBES

import seqvat
from seqvat.common.errors import SeqvatError
from seqvat.data.sentence import Sentence, Source
from seqvat.data.spans import Relation, Span
from seqvat.evaluation.intervals import group_scores, main_scores
from seqvat.evaluation.metrics import SPAN_METRIC, score
from seqvat.evaluation.scoring import Evaluation
from seqvat.evaluation.seqeval_report import classification_report
from seqvat.inference.readings import Reading
from tests.paths import FIXTURES

TYPES = ["PER", "geo-loc", "x-accuracy"]
MEASURES = {"precision": "precision", "recall": "recall", "f1-measure": "f1-score"}


def any_sequences(prefixes):
    """Gold and predicted tags that often agree, and are often illegal."""
    tag = st.sampled_from(["O", "O", *(f"{prefix}-{name}" for prefix in prefixes for name in TYPES)])
    word = st.tuples(tag, tag) | tag.map(lambda same: (same, same))
    sentences = st.lists(st.lists(word, min_size=1, max_size=7), min_size=1, max_size=5)
    return sentences.map(lambda drawn: [[[pair[side] for pair in words] for words in drawn] for side in (0, 1)])


@st.composite
def legal_sequences(draw, scheme):
    def chunk(name, length):
        if name is None:
            return ["O"] * length
        if scheme is IOB2:
            return [f"B-{name}"] + [f"I-{name}"] * (length - 1)
        return [f"S-{name}"] if length == 1 else [f"B-{name}", *[f"I-{name}"] * (length - 2), f"E-{name}"]

    name = st.sampled_from([None, *TYPES])
    gold, predicted = [], []
    for chunks in draw(st.lists(st.lists(st.tuples(name, name, st.integers(1, 3)), min_size=1), min_size=1)):
        gold.append([])
        predicted.append([])
        for gold_name, predicted_name, length in chunks:
            cut = draw(st.integers(1, length))
            gold[-1] += chunk(gold_name, length)
            predicted[-1] += chunk(predicted_name, cut) + ["O"] * (length - cut)
    return gold, predicted


def assert_agrees(gold, predicted, **mode):
    assume(any(tag != "O" for tags in gold + predicted for tag in tags))
    expected = seqeval.classification_report(gold, predicted, output_dict=True, zero_division=0, **mode)
    types = [name for name in expected if not name.endswith(" avg")]
    wanted = {"accuracy": seqeval.accuracy_score(gold, predicted)}
    for ours, theirs in MEASURES.items():
        wanted[f"{ours}-overall"] = expected["micro avg"][theirs]
        wanted |= {f"{ours}-{name}": expected[name][theirs] for name in types}
    metrics = score(gold, predicted, has_spans=True)
    assert metrics == approx(wanted)
    for ours, theirs in MEASURES.items():
        assert fmean(metrics[f"{ours}-{name}"] for name in types) == approx(expected["macro avg"][theirs])

    evaluation = Evaluation.of_tags(gold, predicted, has_spans=True)
    assert evaluation.metrics() == approx(wanted)
    assert classification_report(evaluation, output_dict=True) == {key: approx(row) for key, row in expected.items()}
    return evaluation, expected


@pytest.mark.parametrize("prefixes", ["BI", "BIES", "IE"])
@settings(max_examples=50)
@given(st.data())
def test_any_tags_score_as_in_seqevals_conlleval_mode(prefixes, data):
    assert_agrees(*data.draw(any_sequences(prefixes)))


@pytest.mark.parametrize("scheme", [IOB2, IOBES])
@given(st.data())
def test_legal_tags_score_as_in_seqevals_strict_mode(scheme, data):
    assert_agrees(*data.draw(legal_sequences(scheme)), mode="strict", scheme=scheme)


@settings(max_examples=15)
@given(any_sequences("BIES"))
def test_the_scores_that_have_intervals_are_the_same(sequences):
    evaluation, expected = assert_agrees(*sequences)
    assert main_scores(evaluation)[SPAN_METRIC].f1.value == approx(expected["micro avg"]["f1-score"])
    for name, (counts, f1) in group_scores(evaluation.pairs, range(len(evaluation.sentences))).items():
        assert (f1.value, counts.gold) == approx((expected[name]["f1-score"], expected[name]["support"]))


@given(st.lists(st.tuples(*[st.sampled_from([None, "owns", "measure-of"])] * 2), min_size=1))
def test_relations_score_as_one_word_spans_would(labels):
    assume(any(map(any, labels)))
    words, characters = (Span(0, 1, "x"), Span(1, 2, "x")), (Span(0, 1, "x"), Span(2, 3, "x"))
    records, readings = [], []
    for gold, predicted in labels:
        source = Source(text="a b", offsets=[(0, 1), (2, 3)], relations=[Relation(*characters, gold)] if gold else [])
        records.append(Sentence(["a", "b"], ["B-x", "B-x"], source=source))
        readings.append(Reading(["B-x", "B-x"], relations={Relation(*words, predicted): 1.0} if predicted else {}))
    as_tags = [[[f"B-{pair[side]}" if pair[side] else "O"] for pair in labels] for side in (0, 1)]
    metrics = Evaluation(records, readings, has_spans=True).metrics()
    for name, row in seqeval.classification_report(*as_tags, output_dict=True, zero_division=0).items():
        if name not in ("macro avg", "weighted avg"):
            suffix = "" if name == "micro avg" else f"-{name}"
            found = [metrics[f"relation-{measure}{suffix}"] for measure in ("precision", "recall", "f1")]
            assert found == approx([row["precision"], row["recall"], row["f1-score"]])


def test_the_report_counts_inner_spans_and_not_those_of_unknown_words():
    record = Sentence(["Lima", "Press", "too"], ["B-org", "I-org", None], inner_tags=[["B-city", "O", "O"]])
    reading = Reading(["B-city", "O", "B-org"])
    report = classification_report(Evaluation([record], [reading], has_spans=True), output_dict=True)
    assert report["micro avg"] == approx({"precision": 1, "recall": 0.5, "f1-score": 2 / 3, "support": 2})
    with pytest.raises(SeqvatError, match="any span"):
        classification_report(Evaluation.of_tags([["O"]], [["O"]], has_spans=True))


def test_the_commands_and_the_model_give_the_text_that_seqeval_does(cli, tmp_path):
    model, data = FIXTURES / "format_3/folders/relations.tar.gz", FIXTURES / "format_3/folders/train.conll"
    tags = tmp_path / "tags.txt"
    printed = cli("evaluate", model, data, "--output-format", "seqeval", "--predictions-output-file", tags).stdout
    sentences = [block.splitlines() for block in tags.read_text(encoding="utf-8").strip().split("\n\n")]
    gold, predicted = ([[line.split()[column] for line in lines] for lines in sentences] for column in (-2, -1))
    assert gold != predicted
    assert printed == seqeval.classification_report(gold, predicted, digits=4, zero_division=0)
    assert cli("score", tags, "--output-format", "seqeval").stdout == printed
    assert seqvat.load(model).classification_report(data, digits=4) == printed
    json.dumps(seqvat.load(model).classification_report(data, output_dict=True))
