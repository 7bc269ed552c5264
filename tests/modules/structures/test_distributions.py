import math

import pytest
import torch
from hypothesis import given, strategies as st
from pytest import approx

from seqvat.data.spans import to_spans
from seqvat.data.tagset import TagSet
from seqvat.modules.decoders.constraints import SchemeConstraints
from seqvat.modules.structures import Independent, LinearChain, bucketed_kl
from seqvat.modules.structures.reading import read_distribution
from tests import enumeration, recursions

pytestmark = pytest.mark.slow

TAGSETS = [
    TagSet(["x"], "IOB2"),
    TagSet(["x", "y"], "IOB2"),
    TagSet(["x"], "BIOES"),
    TagSet(["a", "b"], "plain"),
    TagSet(["a"], "plain"),
]


def make(kind, tagset, lengths, scale=1.0):
    size = len(tagset)
    mask = torch.arange(max(lengths)) < torch.tensor(lengths)[:, None]
    scores, transitions, start, end = (
        (scale * torch.randn(shape, dtype=torch.float64)).requires_grad_()
        for shape in ((*mask.shape, size), (size, size), (size,), (size,))
    )
    if kind == "independent":
        return Independent(scores, mask), [scores]
    chain = SchemeConstraints(tagset)(scores, mask, transitions, start, end)
    chain.compiled = kind == "compiled"
    return chain, [scores, transitions, start, end]


@st.composite
def cases(draw, kinds=("compiled", "torch", "independent"), scales=(1.0, 5.0, 1000.0)):
    """Two distributions over the same ragged batch, and their tag set."""
    torch.manual_seed(draw(st.integers(0, 10**6)))
    tagset, lengths = draw(st.sampled_from(TAGSETS)), draw(st.lists(st.integers(1, 4), min_size=1, max_size=3))
    arguments = draw(st.sampled_from(kinds)), tagset, lengths, draw(st.sampled_from(scales))
    return make(*arguments)[0], make(*arguments)[0], tagset


def rows(distribution):
    return enumerate(distribution.mask.sum(1).tolist())


@given(cases(kinds=("compiled", "torch")))
def test_log_partition(case):
    chain = case[0]
    for row, _ in rows(chain):
        path, log_prob = next(iter(enumeration.log_probs(chain, row).items()))
        assert chain.log_partition[row].item() == approx((enumeration.path_score(chain, row, path) - log_prob).item())


@given(cases())
def test_marginals_and_entropy(case):
    p = case[0]
    for row, _ in rows(p):
        expected, entropy = torch.zeros_like(p.scores[row]), 0
        for path, probability in enumeration.probabilities(p, row).items():
            expected[range(len(path)), path] += probability
            entropy -= probability and probability * math.log(probability)
        torch.testing.assert_close(p.marginals()[row], expected)
        assert p.entropy()[row].item() == approx(entropy, abs=1e-7)
        assert p.detach().entropy()[row].item() == approx(entropy, abs=1e-7)


@given(cases(), st.sampled_from([1, 2, 9, 40]))
def test_k_best_is_the_head_of_the_sorted_list(case, k):
    p = case[0]
    paths, log_probs = p.topk(k)
    for row, length in rows(p):
        expected = sorted(enumeration.log_probs(p, row).items(), key=lambda item: -item[1])[:k]
        assert [tuple(path[:length]) for path in paths[row, : len(expected)].tolist()] == [path for path, _ in expected]
        assert log_probs[row].tolist() == approx(
            [x.item() for _, x in expected] + [-math.inf] * (k - len(expected)), abs=1e-7
        )
        assert p.best()[row].tolist() == [*expected[0][0], *[0] * (p.mask.shape[1] - length)]


@pytest.mark.parametrize("compiled", [True, False])
def test_tied_paths_are_never_repeated(compiled):
    chain = LinearChain(torch.zeros(1, 3, 2), torch.zeros(2, 2), torch.ones(1, 3, dtype=torch.bool), compiled=compiled)
    paths, log_probs = chain.topk(10)
    assert len({tuple(path) for path in paths[0, :8].tolist()}) == 8
    assert log_probs[0].exp().tolist() == approx([1 / 8] * 8 + [0, 0])


@given(cases())
def test_exact_kl(case):
    p, q, _ = case
    expected = [enumeration.kl(p, q, row).item() for row, _ in rows(p)]
    assert p.kl(q).tolist() == approx(expected, abs=1e-6)
    assert p.detach().kl(q).tolist() == approx(expected, abs=1e-6)


@given(cases(scales=(1.0, 2.0)), st.sampled_from([1, 3, 9]))
def test_bucketed_kl(case, k):
    p, q, _ = case
    paths, log_probs = p.topk(k)
    expected = [enumeration.bucketed_kl(p, q, row, k).item() for row, _ in rows(p)]
    assert bucketed_kl(log_probs, q.log_prob(paths)).tolist() == approx(expected, abs=1e-6)


def test_bucketed_kl_rises_to_the_exact_kl():
    p, q = (make("compiled", TAGSETS[1], [4, 3])[0].detach() for _ in range(2))
    tops = [p.topk(k) for k in (1, 3, 9, 27, 200)]
    ladder = torch.stack([bucketed_kl(log_probs, q.log_prob(paths)) for paths, log_probs in tops])
    assert (ladder.diff(dim=0) > 0).all()
    torch.testing.assert_close(ladder[-1], p.kl(q))


def test_bucketed_kl_of_a_certain_model_has_finite_gradients():
    p, weights = make("compiled", TAGSETS[1], [4, 1], scale=300)
    paths, log_probs = p.detach().topk(9)
    gradients = torch.autograd.grad(bucketed_kl(log_probs, p.log_prob(paths)).sum(), weights)
    assert all(gradient.isfinite().all() for gradient in gradients)


@given(cases(kinds=("compiled", "torch")))
def test_span_probability_sums_the_sequences_that_hold_the_span(case):
    p, _, tagset = case
    for row, reading in enumerate(read_distribution(p, tagset)):
        found = reading.spans
        everything = [(tagset.decode(path), chance) for path, chance in enumeration.probabilities(p, row).items()]
        for span, probability in found.items():
            holds = (
                (lambda tags, s=span: s in to_spans(tags))
                if tagset.has_spans
                else (lambda tags, s=span: tags[s.start] == s.label)
            )
            assert probability == approx(sum(chance for tags, chance in everything if holds(tags)), abs=1e-8)


@given(cases())
def test_partial_labels_sum_over_what_is_unknown(case):
    p = case[0]
    allowed = (torch.rand(p.scores.shape) < 0.5).scatter(2, case[1].best()[..., None], True)
    for row, _ in rows(p):
        inside = [x for path, x in enumeration.log_probs(p, row).items() if allowed[row, range(len(path)), path].all()]
        assert p.log_prob_within(allowed)[row].item() == approx(torch.stack(inside).logsumexp(0).item(), abs=1e-7)


@given(cases(scales=(1.0,)))
def test_sharpening_raises_probabilities_to_a_power(case):
    powered = {path: chance**1.5 for path, chance in enumeration.probabilities(case[0], 0).items()}
    expected = {path: weight / sum(powered.values()) for path, weight in powered.items()}
    assert enumeration.probabilities(case[0].sharpen(1.5), 0) == approx(expected)


@pytest.mark.parametrize("compiled", [True, False])
@pytest.mark.parametrize("quantity", ["log_prob", "entropy", "kl", "bucketed_kl", "partial"])
def test_gradients_match_finite_differences(compiled, quantity):
    tagset = TAGSETS[2]
    target, weights = make("compiled", tagset, [3, 1, 2])
    target = target.detach().sharpen(0.5)
    paths, log_probs = target.topk(3)
    allowed = torch.ones_like(target.scores, dtype=torch.bool).index_fill(2, torch.tensor(4), False)

    def value(scores, *rest):
        chain = SchemeConstraints(tagset)(scores, target.mask, *rest)
        chain.compiled = compiled
        return {
            "log_prob": lambda: chain.log_prob(paths[:, 0]),
            "entropy": chain.entropy,
            "kl": lambda: target.kl(chain),
            "bucketed_kl": lambda: bucketed_kl(log_probs, chain.log_prob(paths)),
            "partial": lambda: chain.log_prob_within(allowed),
        }[quantity]()

    assert torch.autograd.gradcheck(value, weights)


def test_half_precision_scores_do_not_round_the_loss_away():
    scores = torch.tensor([[[12.0, 0.0]] * 3], dtype=torch.bfloat16)
    chain = LinearChain(scores, torch.zeros(2, 2, dtype=torch.bfloat16), torch.ones(1, 3, dtype=torch.bool))
    assert -chain.log_prob(chain.best()).item() == approx(3 * math.log1p(math.exp(-12)))


@pytest.mark.parametrize(("length", "num_tags"), [(5000, 9), (30, 501)])
@pytest.mark.parametrize("scale", [3, 1000])
def test_long_sentences_and_many_tags_agree_with_the_textbook_recursions(length, num_tags, scale):
    tagset = TagSet([str(n) for n in range(num_tags // 2)], "IOB2")
    example = make("compiled", tagset, [length], scale)[0].detach()
    log_z, marginals = recursions.forward_backward(example)
    best_scores = recursions.best_scores(example, 3)
    for compiled in (True, False):
        chain = example.sharpen(1)  # a copy with nothing cached
        chain.compiled = compiled
        assert chain.log_partition.item() == approx(log_z, rel=1e-11)
        torch.testing.assert_close(chain.marginals()[0], torch.from_numpy(marginals), atol=1e-6, rtol=0)
        paths = chain.topk(3)[0][0].tolist()
        assert [recursions.path_score(chain, path) for path in paths] == approx(best_scores, rel=0, abs=1e-6)


def test_a_path_that_fades_below_float64_and_returns_is_kept():
    # Two tags that never mix. One falls 900 behind, and then wins by 900.
    scores = torch.tensor([[[0.0, -90.0]] * 10 + [[-90.0, 0.0]] * 20])
    chain = LinearChain(scores, torch.eye(2).log(), torch.ones(1, 30, dtype=torch.bool))
    assert chain.log_partition.item() == approx(-900)
    assert chain.marginals()[0, :, 1].tolist() == approx([1.0] * 30)


def test_loss_and_viterbi_match_pytorch_crf():
    from torchcrf import CRF

    peer, scores, tags = CRF(7, batch_first=True), torch.randn(5, 6, 7), torch.randint(7, (5, 6))
    mask = torch.arange(6) < torch.tensor([6, 1, 3, 6, 2])[:, None]
    chain = LinearChain(scores, peer.transitions, mask, start=peer.start_transitions, end=peer.end_transitions)
    torch.testing.assert_close(chain.log_prob(tags).float(), peer(scores, tags, mask, reduction="none"))
    assert [path[keep].tolist() for path, keep in zip(chain.best(), mask, strict=True)] == peer.decode(scores, mask)
