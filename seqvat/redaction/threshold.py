"""How likely a word must be to lie in a span before it is masked, for the recall that was asked for."""

import math
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import chain

import numpy as np

from seqvat.common.errors import DataError, flag_or_argument
from seqvat.data.tagset import TagSet
from seqvat.inference.batches import Array
from seqvat.inference.description import HeldOut
from seqvat.inference.readings import Reading

SURE = 0.5
"""A word that is more likely in a span than not is masked, whatever the recall."""

# By how much the odds of a doubtful word rise. They were chosen on the tuning split of CoNLL-2003.
_FOR_A_CAPITAL, _BESIDE_A_SPAN, _BETWEEN_SPANS = 10, 100, 20


def threshold_for(recall: float, held_out: HeldOut, types: Collection[str]) -> float:
    """Return the score from which words must be masked, so that a share `recall` of new spans is covered.

    A span is covered if its lowest word is masked. Of n held-out spans and a new one, each is as likely as any other to
    be the hardest, so the k-th hardest of the n leaves the new one uncovered with probability k / (n + 1) at most
    (split conformal prediction). But hard spans come together, so a new record is taken to bring as many as any
    held-out one has, and not just one.
    """
    scores = sorted(
        (min(sum(word.get(each, 0.0) for each in types) for word in words), record)
        for label, words, record in held_out
        if label in types
    )
    threshold, in_record, most_in_one = None, Counter[int](), 0
    for num_missed, (score, record) in enumerate(scores):
        in_record[record] += 1
        most_in_one = max(most_in_one, in_record[record])
        if num_missed + most_in_one > (len(scores) + 1) * (1 - recall) + 1e-9:
            break
        threshold = score
    if threshold is None:
        most = math.floor(1000 * len(scores) / (len(scores) + 1)) / 1000
        asked = flag_or_argument(f"--recall {most}", f"recall={most}")
        needed, dev = math.ceil(recall / (1 - recall) - 1e-9), flag_or_argument("--dev", "calibrated_on")
        advice = f"Ask for {asked}, or give" if scores else "Give"
        raise DataError(
            "",
            f"{len(scores):,} held-out spans of these types can promise a recall of at most {most}. "
            f"{advice} labelled text with {needed:,} spans or more to {dev}.",
        )
    return min(threshold, SURE)


def word_scores(words: Sequence[str], reading: Reading, tagset: TagSet, labels: Sequence[str]) -> Array:
    """(T, labels) Each word's score for each type, which is what the threshold is compared with.

    It is the probability of lying in such a span, raised for the words that make spans hard to cover: one with a
    capital, the "95" of "Windows 95", and the "of" of "Bank of Japan". Without that, the threshold would have to sink
    to them, and would take many common words with it. A raised score stays below `SURE`, and none is lowered.
    """
    probabilities = _type_probabilities(reading, tagset, labels)
    in_a_span = probabilities.sum(1).clip(1e-30, 1)
    padded = np.concatenate([[0], in_a_span, [0]])
    left, right = padded[:-2], padded[2:]
    has_capital = np.array([word != word.lower() for word in words], bool)
    may_be_an_edge = has_capital | np.array([_is_number_or_ending(word) for word in words], bool)
    factor = 1 + _FOR_A_CAPITAL * has_capital
    factor = factor * (1 + _BESIDE_A_SPAN * may_be_an_edge * np.maximum(left, right))
    factor = factor * (1 + _BETWEEN_SPANS * np.minimum(left, right))
    raised = SURE * factor * in_a_span / (factor * in_a_span + 1 - in_a_span)
    return probabilities * np.maximum(1, raised / in_a_span)[:, None]


def _is_number_or_ending(word: str) -> bool:
    return not word.isalpha() and (word in ("'s", "’s") or any(map(str.isdecimal, word)))


def _type_probabilities(reading: Reading, tagset: TagSet, labels: Sequence[str]) -> Array:
    """(T, labels) That each word lies in a span of each type. An inner span counts with its own probability."""
    probabilities = np.zeros((len(reading.tags), len(labels)))
    if reading.marginals is not None:
        is_of_type = np.array([[tag[2:] == label for label in labels] for tag in tagset.names], float)
        probabilities = reading.marginals @ is_of_type
    for (start, end, label), probability in chain(reading.spans.items(), reading.inner_spans.items()):
        if label in labels:
            column = probabilities[start:end, labels.index(label)]
            np.maximum(column, probability, out=column)
    return probabilities
