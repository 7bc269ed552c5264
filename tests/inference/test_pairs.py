from itertools import permutations

import numpy as np
from hypothesis import given, strategies as st

from seqvat.data.spans import to_spans
from seqvat.inference.pairs import Pairing

PAIRING = Pairing([("a", "x", "b"), ("a", "y", "a")], max_distance=3)
SENTENCES = st.lists(
    st.lists(st.sampled_from(["O", "B-a", "I-a", "B-b", "B-c"]), min_size=1, max_size=12), min_size=1, max_size=4
)


@given(SENTENCES)
def test_pairs_are_those_of_a_plain_loop_and_equal_facts_mean_equal_things(sentences):
    spans = [[span for span in to_spans(tags) if span.label != "c"] for tags in sentences]
    pairs = PAIRING.pairs(list(map(to_spans, sentences)), np.array(list(map(len, sentences))))
    expected, shift = {}, 0
    for row, own in enumerate(spans):
        for head, tail in permutations(own, 2):
            first, second = sorted((head, tail))
            if head.label == "a" and second.start - first.end <= 3:
                around = (max(0, first.start - 4), first.start), (second.end, min(len(sentences[row]), second.end + 4))
                expected[row, head, tail] = (
                    np.array([head[:2], tail[:2], (first.end, second.start), *around]) + shift
                ).tolist()
        shift += len(sentences[row])
    keys = [(row, pairs.spans[head], pairs.spans[tail]) for row, head, tail in zip(*pairs[1:4], strict=True)]
    assert dict(zip(keys, pairs.stretches.tolist(), strict=True)) == expected
    assert len(keys) == len(expected)
    meanings = {}
    for (row, head, tail), facts, allowed in zip(keys, pairs.facts.tolist(), pairs.allowed.tolist(), strict=True):
        between = [span.label for span in spans[row] if min(head, tail) < span < max(head, tail)]
        gap = max(head, tail).start - min(head, tail).end
        counts = [(count, head > tail) for count in (gap, len(between), between.count("a"), between.count(tail.label))]
        for fact, meaning in zip(facts, enumerate([*counts, head.label, tail.label]), strict=True):
            assert meanings.setdefault(fact, meaning) == meaning and fact < PAIRING.num_facts
        assert allowed == [True, tail.label == "b", tail.label == "a"]
