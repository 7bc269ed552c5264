from itertools import combinations

from hypothesis import given, settings, strategies as st
from pytest import approx

from seqvat import Sentence
from seqvat.data.spans import Span
from seqvat.evaluation.metrics import score, score_readings
from seqvat.inference.readings import Reading

TAG = st.sampled_from(["O", "B-a", "I-a", "B-b-c", "I-b-c"])


def spans_by_definition(sentences):
    """Try every stretch of words. As in conlleval, an I- tag that continues nothing opens a span."""
    for number, tags in enumerate(sentences):
        padded = ["O", *tags, "O"]
        for start, end in combinations(range(1, len(padded)), 2):
            before, first, rest, after = padded[start - 1], padded[start], padded[start + 1 : end], padded[end]
            label = first[2:]
            opens = first.startswith("B-") or (first.startswith("I-") and before[2:] != label)
            if opens and all(tag == f"I-{label}" for tag in rest) and after != f"I-{label}":
                yield number, start, end, label


@settings(max_examples=200)
@given(st.lists(st.lists(st.tuples(TAG, TAG) | TAG.map(lambda tag: (tag, tag)), min_size=1, max_size=6), min_size=1))
def test_scores_are_those_of_counting_spans(sentences):
    gold, predicted = ([[pair[side] for pair in sentence] for sentence in sentences] for side in (0, 1))
    pairs = [pair for sentence in sentences for pair in sentence]
    expected = {"accuracy": sum(wanted == found for wanted, found in pairs) / len(pairs)}
    labels = {tag[2:] for pair in pairs for tag in pair if tag != "O"}
    for name in ("overall", *labels):
        wanted, found = (
            {span for span in spans_by_definition(side) if name in ("overall", span[3])} for side in (gold, predicted)
        )
        correct = len(wanted & found)
        precision, recall = (correct / len(found), correct / len(wanted)) if correct else (0, 0)
        f1 = 2 * precision * recall / (precision + recall) if correct else 0
        expected |= {f"precision-{name}": precision, f"recall-{name}": recall, f"f1-measure-{name}": f1}
    assert score(gold, predicted, has_spans=True) == approx(expected)


def test_bilou_is_read_as_spans():
    metrics = score([["U-a", "U-a", "B-b", "L-b"]], [["B-a", "I-a", "B-b", "I-b"]], has_spans=True)
    assert (metrics["f1-measure-a"], metrics["f1-measure-b"], metrics["recall-overall"]) == approx((0, 1, 1 / 3))


def test_plain_tags_get_accuracy_alone():
    assert score([["NN", "IN"]], [["NN", "NN"]], has_spans=False) == {"accuracy": 0.5}


def test_unknown_tags_count_neither_way():
    metrics = score([["B-a", None, "O"]], [["B-a", "B-b", "O"]], has_spans=True)
    assert (metrics["accuracy"], metrics["f1-measure-overall"]) == (1, 1)


def test_scores_count_every_span_and_the_labels_that_are_known():
    outer, words = ["B-org", "I-org"], ["Lima", "Press"]
    nested = Sentence(words, outer, labels={"intent": "find"}, inner_tags=[["B-org", "O"]])
    find, greet = ({"intent": {"find": chance, "greet": 1 - chance}} for chance in (0.9, 0.2))
    inner = {Span(0, 1, "org"): 0.7}
    pairs = [
        (nested, Reading(outer, labels=find, inner_spans=inner)),  # all right
        (nested, Reading(outer, labels=find)),  # a span is missed
        (nested, Reading(outer, labels=greet, inner_spans=inner)),  # the wrong intent
        (Sentence(words, labels={"intent": "find"}), Reading(outer, labels=find, inner_spans=inner)),  # tags unknown
        (Sentence(words, outer), Reading(outer, labels=greet)),  # intent unknown
    ]
    scores = score_readings(*zip(*pairs, strict=True), has_spans=True)
    metrics = scores.to_metrics()
    assert (metrics["precision-overall"], metrics["recall-overall"]) == (1, 6 / 7)
    assert (metrics["intent-accuracy"], metrics["exact-match"]) == (3 / 4, 3 / 5)
    assert scores.validation_score == approx((12 / 13 + 3 / 4) / 2)
    assert "exact-match" not in score_readings([nested], [Reading(outer)], has_spans=True).to_metrics()


def test_a_type_whose_name_looks_like_a_key_is_only_a_type():
    record = Sentence(["a", "b"], ["B-overall", "B-intent-accuracy"])
    scores = score_readings([record], [Reading(["B-overall", "O"])], has_spans=True)
    assert scores.validation_score == approx(2 / 3)
    assert (scores.to_metrics()["f1-measure-overall-type"], scores.to_metrics()["recall-overall"]) == (1, 0.5)
