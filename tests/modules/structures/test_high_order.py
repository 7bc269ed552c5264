"""The distributions and the inference for terms beyond neighbouring tags, against enumeration."""

import itertools
import math

import pytest
import torch
from pytest import approx

from seqvat import LinearChain, TagSet
from seqvat.data.spans import to_spans
from seqvat.modules.decoders.constraints import SchemeConstraints
from seqvat.modules.decoders.energy.approximate import mean_field
from seqvat.modules.structures import Reranked, SecondOrderChain
from seqvat.modules.structures.reading import read_paths
from tests import enumeration

TAGS = TagSet(["x", "y"], "IOB2")
L, LENGTHS = len(TAGS), (4, 1, 3)
MASK = torch.arange(4) < torch.tensor(LENGTHS)[:, None]


def drawn(kind, seed):
    """A distribution, and {path: p} for each of its sentences. Its triples both attract and repel."""
    torch.manual_seed(seed)
    scores, triples = torch.randn(3, 4, L).double().requires_grad_(), 2 * torch.randn(L + 1, L + 1, L).double()
    chain = SchemeConstraints(TAGS)(scores, MASK, torch.randn(L, L), torch.randn(L), torch.randn(L))

    def score(path):
        return sum(triples[run] for run in zip((L, L, *path), (L, *path), path, strict=False))

    def score_all(paths):
        rows = zip(paths.tolist(), LENGTHS, strict=True)
        return torch.tensor([[score(path[:length]) for path in row] for row, length in rows])

    k = 1_000 if kind == "second order" else kind
    tables = []
    for row in range(3):
        p = {path: value.exp() for path, value in enumeration.log_probs(chain, row).items()}
        weights = {path: p[path] * score(path).exp() for path in sorted(p, key=p.get, reverse=True)[:k]}
        scale = sum(map(p.get, weights)) / sum(weights.values())
        tables.append(p | {path: weight * scale for path, weight in weights.items()})
    if kind == "second order":
        return SecondOrderChain.extending(chain, triples), tables, scores
    return Reranked(chain, score_all, k), tables, scores


KINDS = pytest.mark.parametrize(("kind", "seed"), list(itertools.product(["second order", 5, 200], range(2))))


def total(table, holds):
    return float(sum(p.detach() for path, p in table.items() if holds(path)))


@KINDS
def test_probabilities_marginals_and_the_best_sequences(kind, seed):
    distribution, tables, _ = drawn(kind, seed)
    paths, log_probs = distribution.topk(12)
    best, marginals = distribution.best(), distribution.marginals()
    conditionals = distribution.conditionals(best)
    for row, (table, length) in enumerate(zip(tables, LENGTHS, strict=True)):
        ranked = sorted(table, key=table.get, reverse=True)[:12]
        assert [tuple(path) for path in paths[row, : len(ranked), :length].tolist()] == ranked
        assert log_probs[row].exp().tolist() == approx(
            [table[path].item() for path in ranked] + [0] * (12 - len(ranked))
        )
        assert distribution.log_prob(best)[row].exp().item() == approx(table[ranked[0]].item())
        for t, tag in itertools.product(range(length), range(L)):
            assert marginals[row, t, tag].item() == approx(total(table, lambda y, t=t, tag=tag: y[t] == tag), abs=1e-9)
            prefix = ranked[0][:t]
            joint = total(table, lambda y, wanted=(*prefix, tag): y[: len(wanted)] == wanted)
            before = total(table, lambda y, wanted=prefix: y[: len(wanted)] == wanted)
            assert conditionals[row, t, tag].item() == approx(joint / before, abs=1e-9)
    assert not marginals[~MASK].any()


@KINDS
def test_a_span_has_the_probability_of_all_the_sequences_that_hold_it(kind, seed):
    distribution, tables, _ = drawn(kind, seed)
    for paths in distribution.topk(3)[0].unbind(1):
        for reading, table in zip(read_paths(distribution, paths, TAGS), tables, strict=True):
            for span, probability in reading.spans.items():
                assert probability == approx(total(table, lambda y, span=span: span in to_spans(TAGS.decode(y))))


@KINDS
def test_entropy_partial_labels_and_their_gradients(kind, seed):
    distribution, tables, scores = drawn(kind, seed)
    allowed = torch.rand(3, 4, L) < 0.6
    allowed[..., 0] = True
    entropy = torch.stack([-sum(p * p.log() for p in table.values()) for table in tables])
    within = [
        sum(p for path, p in table.items() if allowed[row, range(len(path)), path].all()).log()
        for row, table in enumerate(tables)
    ]
    for found, wanted in (
        (distribution.entropy(), entropy),
        (distribution.log_prob_within(allowed), torch.stack(within)),
    ):
        torch.testing.assert_close(found, wanted)
        gradients = (torch.autograd.grad(each.sum(), scores, retain_graph=True) for each in (found, wanted))
        torch.testing.assert_close(*gradients)


@pytest.mark.parametrize("kind", ["second order", 200])
def test_kl_sharpening_and_added_scores(kind):
    (one, tables, _), (other, others, _) = drawn(kind, 0), drawn(kind, 1)
    wanted = [
        sum(p * (p / q[path]).log() for path, p in mine.items()).item() for mine, q in zip(tables, others, strict=True)
    ]
    assert one.detach().kl(other).tolist() == approx(wanted)
    squares = [p.item() ** 2 for p in tables[0].values()]
    assert one.sharpen(2).topk(1)[1][0].exp().item() == approx(max(squares) / sum(squares))
    rule = torch.zeros(3, 4, L).double()
    rule[:, 0, :-2] = -math.inf
    obeying = [p.item() for path, p in tables[0].items() if path[0] >= L - 2]
    assert one.plus(rule).topk(1)[1][0].exp().item() == approx(max(obeying) / sum(obeying))


def two_words(scores, bonus):
    """Two words that may each take a role, and what the pair scores if both do."""
    unary = torch.tensor([[[0.0, score] for score in scores]])
    chain = LinearChain(unary, torch.zeros(2, 2), torch.ones(1, 2, dtype=torch.bool))
    return chain, lambda labels: bonus * labels[:, 0, 1] * labels[:, 1, 1]


@pytest.mark.parametrize("rounds", [50, 51])
@pytest.mark.parametrize(
    ("scores", "bonus"), [((5, 4), -10), ((5, 4), -40), ((9, 2), -10), ((-1, 1), 6), ((-6, -6), 4)]
)
def test_mean_field_converges_near_the_truth_on_repulsive_and_attractive_terms(scores, bonus, rounds):
    nearest, has_converged = mean_field(*two_words(scores, bonus), rounds)
    weights = {
        y: math.exp(scores[0] * y[0] + scores[1] * y[1] + bonus * y[0] * y[1])
        for y in itertools.product((0, 1), repeat=2)
    }
    assert has_converged.all()
    assert tuple(nearest.best()[0].tolist()) == max(weights, key=weights.get)
    both = nearest.log_prob(torch.ones(1, 2, dtype=torch.long)).exp().item()
    assert both == approx(weights[1, 1] / sum(weights.values()), abs=0.01)
