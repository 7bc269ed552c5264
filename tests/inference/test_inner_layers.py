from pytest import approx

from seqvat.data.spans import Span, from_spans
from seqvat.data.tagset import TagSet
from seqvat.inference.head_outputs import LayerOutput
from seqvat.inference.readings import Reading

OUTER = Span(0, 3, "org")


def inner_spans(*options, threshold=0.3):
    """`options` are a layer's best sequences, each as its spans and its probability."""
    alternatives = [(from_spans(spans, 5), probability) for spans, probability in options]
    layer = Reading(alternatives[0][0], dict.fromkeys(options[0][0], options[0][1]), alternatives)
    head = LayerOutput("layer_1", TagSet(["city", "org"], "IOB2"), threshold)
    return head.with_layer(Reading(from_spans([OUTER], 5), {OUTER: 0.9}), layer).inner_spans


def test_a_span_off_the_best_sequence_is_given_if_it_is_probable_enough():
    first, second = Span(0, 1, "city"), Span(2, 3, "city")
    options = [([], 0.5), ([first], 0.25), ([second], 0.15), ([first, second], 0.1)]
    assert inner_spans(*options) == {first: approx(0.35)}
    assert inner_spans(*options, threshold=0.2) == {first: approx(0.35), second: approx(0.25)}


def test_of_two_spans_that_overlap_in_one_layer_the_more_probable_stays():
    short, long = Span(0, 1, "city"), Span(0, 2, "city")
    assert list(inner_spans(([long], 0.6), ([short], 0.4))) == [long]


def test_an_inner_span_overlaps_an_outer_one_that_is_no_shorter():
    crossing, same_words = Span(2, 4, "city"), Span(0, 3, "city")
    for span in (crossing, same_words, Span(1, 2, "org")):
        assert list(inner_spans(([span], 1.0))) == [span]
    for span in (OUTER, Span(3, 4, "city"), Span(0, 4, "city")):
        assert inner_spans(([span], 1.0)) == {}
