import random

import numpy as np
import pytest

from seqvat.inference.readings import Reading
from seqvat.redaction.threshold import SURE, threshold_for, word_scores
from tests.redaction.stand_in_models import TAGS


@pytest.mark.parametrize(("recall", "n"), [(0.9, 9), (0.9, 25), (0.98, 60)])
def test_the_threshold_keeps_its_promise_and_little_more(recall, n):
    chance, covered = random.Random(0), []
    for _ in range(3000):
        held_out = [("a", [{"a": chance.random() / 4, "b": 0.5}, {"a": 1}], i) for i in range(n)] + [
            ("b", [{"b": 0}], 0)
        ]
        covered.append(1 - 4 * threshold_for(recall, held_out, ["a"]))  # the exact chance for a new span
    assert recall - 0.005 <= np.mean(covered) < recall + 1 / (n + 1)


def test_the_promise_holds_when_the_spans_of_a_record_are_hard_together():
    chance, covered = random.Random(0), []
    for _ in range(2000):
        held_out = [("a", [{"a": score}], record) for record in range(25) for score in [chance.random() / 4] * 5]
        covered.append(1 - 4 * threshold_for(0.9, held_out, ["a"]))
    assert 0.9 <= np.mean(covered) < 0.94


def test_the_minor_words_of_a_name_score_above_common_words_of_the_same_probability():
    words = ["it", "runs", "Windows", "95", "at", "the", "Bank", "of", "Japan", "for", "some", "Nations"]
    chances = np.array([0.9 if word in ("Windows", "Bank", "Japan") else 0.01 for word in words])
    marginals = np.zeros((len(words), len(TAGS)))
    marginals[:, 0], marginals[:, TAGS.index["B-ORG"]] = 1 - chances, chances
    scores = word_scores(words, Reading(["O"] * len(words), marginals=marginals), TAGS, ["ORG"])[:, 0]
    assert [word for word, score in zip(words, scores, strict=True) if 0.03 < score < SURE] == ["95", "of", "Nations"]
    assert (scores >= chances).all()
