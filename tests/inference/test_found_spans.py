import itertools
from collections import Counter

import numpy as np
import pytest
import torch

import seqvat
from seqvat.data.spans import from_spans, to_spans
from seqvat.data.tagset import TagSet
from seqvat.inference.array_engine import ChainDecoder
from seqvat.inference.chains import Chains
from seqvat.inference.compiled import CompiledChains
from seqvat.modules.decoders.constraints import SchemeConstraints
from seqvat.modules.structures.reading import read_distribution
from tests import enumeration

LENGTHS = [3, 1, 4, 2]


def random_chain(tagset, seed):
    torch.manual_seed(seed)
    mask = torch.arange(max(LENGTHS)) < torch.tensor(LENGTHS)[:, None]
    size = len(tagset)
    scores, *moves = (1.5 * torch.randn(shape).double() for shape in ((*mask.shape, size), (size, size), size, size))
    return SchemeConstraints(tagset)(scores, mask, *moves)


def by_enumeration(chain, row, tagset, threshold):
    totals = Counter()
    for path, probability in enumeration.probabilities(chain, row).items():
        totals.update(dict.fromkeys(to_spans(tagset.decode(path)), probability))
    kept = {}
    for span, probability in totals.most_common():
        if probability >= threshold and all(span.end <= other.start or other.end <= span.start for other in kept):
            kept[span] = probability
    return dict(sorted(kept.items()))


def read_by(engine, chain, tagset, threshold):
    if engine == "torch":
        return read_distribution(chain, tagset, span_threshold=threshold)
    table = torch.vstack([chain.transitions, chain.start, chain.end]).numpy()
    decoder = ChainDecoder(tagset, table, 1.0, {"numpy": Chains, "compiled": CompiledChains}[engine])
    return decoder.read(chain.scores[chain.mask].numpy(), np.array(LENGTHS), span_threshold=threshold)


@pytest.mark.parametrize("tagset", [TagSet(["x", "y"], "IOB2"), TagSet(["x"], "BIOES")], ids=["IOB2", "BIOES"])
@pytest.mark.parametrize("seed", range(4))
def test_the_spans_are_the_likeliest_of_those_that_reach_the_threshold(tagset, seed):
    chain = random_chain(tagset, seed)
    for threshold in (0.1, 0.4, 0.7):
        expected = [by_enumeration(chain, row, tagset, threshold) for row in range(len(LENGTHS))]
        for engine in ("torch", "numpy", "compiled"):
            for reading, spans, length in zip(
                read_by(engine, chain, tagset, threshold), expected, LENGTHS, strict=True
            ):
                assert list(reading.spans) == list(spans)
                assert reading.spans == pytest.approx(spans, abs=1e-5)
                assert reading.tags == from_spans(spans, length)


def test_a_span_that_the_best_sequence_lacks_is_found_and_a_doubtful_one_is_dropped():
    tagset = TagSet(["x", "y", "z"], "IOB2")
    #                    O     B-x   I-x   B-y   I-y   B-z   I-z
    chances = np.array([[0.55, 0.45, 1e-9, 1e-9, 1e-9, 1e-9, 1e-9], [0.05, 0.3, 1e-9, 0.35, 1e-9, 0.3, 1e-9]])
    decoder = ChainDecoder(tagset, np.where(np.vstack(tagset.legal_moves()), 0.0, -np.inf), 1.0)
    (best,), (chosen,) = (decoder.read(np.log(chances), np.array([2]), 1, each) for each in (None, 0.4))
    assert (best.tags, chosen.tags) == (["O", "B-y"], ["B-x", "O"])
    assert chosen.alternatives == best.alternatives


def test_the_threshold_is_stored_and_can_be_changed_when_a_model_loads(model):
    texts = [" ".join(words) for words in itertools.permutations(["two", "zorps", "of", "eggs", "boil"], 4)]

    def probabilities(**options):
        return [
            span["probability"] for each in seqvat.load(model, **options).predict_batch(texts) for span in each["spans"]
        ]

    usual, strict = probabilities(), probabilities(overrides={"model.span_threshold": 0.9})
    assert 0.4 <= min(usual) < 0.9
    assert strict == pytest.approx([each for each in usual if each >= 0.9], abs=1e-4)
