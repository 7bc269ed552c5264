import itertools
import math

import pytest
import torch
from torch.func import functional_call
from torch.nn.functional import one_hot

from seqvat import EnergyTerm, LinearChain
from seqvat.common.schema import Lazy, check
from seqvat.testing import check_energy_term

L, D = 3, 2


def linear_chain(term, y, _):
    return term.start[y[0]] + sum(term.transitions[a, b] for a, b in itertools.pairwise(y)) + term.end[y[-1]]


def skip_chain(term, y, _, reach=None):
    matrices = [later if term.earlier is None else term.earlier @ later for later in term.later]
    pairs = [(s, t) for s, t in itertools.combinations(range(len(y)), 2) if t - s <= (reach or len(matrices))]
    return sum(matrices[min(t - s, len(matrices)) - 1][y[s], y[t]] for s, t in pairs)


def fully_connected(term, y, states):
    return skip_chain(term, y, states, reach=len(y))


def vkp(term, y, _):
    table, padded = term.weight.view(*[L + 1] * term.order, L), [L] * term.order + y
    return sum(table[tuple(padded[t : t + term.order + 1])] for t in range(len(y)))


def cnn(term, y, _):
    padded = torch.cat([torch.zeros(term.order, L), torch.eye(L)[y]]).double()
    return sum(term.filters(padded[t : t + term.order + 1].flatten()).relu().sum() for t in range(len(y)))


def tlm(term, y, states):
    inputs = torch.cat([torch.zeros(1, L), torch.eye(L)[y]]).double()
    if term.with_words:
        inputs = torch.cat([inputs, torch.cat([states[: len(y)], torch.zeros(1, D)])], dim=1)
    total = 0
    for t, target in enumerate([*y, L]):
        seen = inputs[: t + 1]  # nothing from y_t on
        if term.order:
            seen = torch.cat([seen.new_zeros(term.order, seen.shape[1]), seen])[-term.order :]
        total += term.output(term.lstm(seen)[0][-1]).log_softmax(0)[target]
    return total


def self_attention(term, y, _):
    total = 0
    for t in range(len(y)):
        near = [y[s] for s in range(len(y)) if abs(s - t) <= (term.order or len(y))]
        weights = [sum(math.exp((tag == y[t]) / math.sqrt(L)) for tag in near if tag == label) for label in range(L)]
        total += max(weights) / sum(weights)
    return total


def none(*_):
    return 0


TERMS = [
    (none, {}),
    (linear_chain, {}),
    (skip_chain, {"order": 2}),
    (skip_chain, {"order": 9, "rank": 2}),
    (fully_connected, {"order": 2, "rank": 2}),
    (fully_connected, {"order": 9, "rank": 2}),
    *((vkp, {"order": order}) for order in (1, 2, 3)),
    (cnn, {"order": 3, "filters": 4}),
    (tlm, {"hidden_size": 3}),
    (tlm, {"hidden_size": 3, "with_words": True}),
    (tlm, {"hidden_size": 3, "order": 2}),
    (self_attention, {"order": 1}),
    (self_attention, {"order": None}),
]
MASK = torch.arange(5) < torch.tensor([5, 1, 3])[:, None]
every_term = pytest.mark.parametrize(
    ("loop", "options"), TERMS, ids=lambda value: getattr(value, "__name__", str(value))
)


def build(name, **options):
    return check({"type": name, **options}, Lazy[EnergyTerm]).build(num_tags=L, input_dim=D).double()


@every_term
def test_equals_a_plain_loop_whatever_the_padding(loop, options):
    term, tags, states = (
        build(loop.__name__, **options),
        torch.randint(L, MASK.shape),
        torch.randn(*MASK.shape, D).double(),
    )
    found = term(one_hot(tags, L).double() * MASK[..., None], MASK, states)
    with torch.no_grad():
        expected = [
            float(loop(term, row[keep].tolist(), words)) for row, keep, words in zip(tags, MASK, states, strict=True)
        ]
    assert found.tolist() == pytest.approx(expected)


@every_term
def test_gradients_match_finite_differences(loop, options):
    term, states = build(loop.__name__, **options), torch.randn(*MASK.shape, D).double()
    names = [name for name, _ in term.named_parameters()]

    def value(logits, *weights):
        return logits.sum() + functional_call(
            term, dict(zip(names, weights, strict=True)), (logits.softmax(2) * MASK[..., None], MASK, states)
        )

    assert torch.autograd.gradcheck(
        value, [torch.randn(*MASK.shape, L).double().requires_grad_(), *term.parameters()], fast_mode=True
    )


def test_the_linear_chain_energy_is_the_crfs_score():
    term, tags, unary = build("linear_chain"), torch.randint(L, MASK.shape), torch.randn(*MASK.shape, L).double()
    labels = one_hot(tags, L).double() * MASK[..., None]
    crf = LinearChain(unary, term.transitions, MASK, start=term.start, end=term.end)
    torch.testing.assert_close((labels * unary).sum((1, 2)) + term(labels, MASK, None), crf.score(tags))


@pytest.mark.parametrize("name", ["skip_chain", "vkp", "cnn", "linear_chain"])
def test_only_a_high_order_sees_a_dependence_three_places_back(name):
    """Gold repeats itself every three tags. Each corruption has the same ends and the same adjacent pairs."""

    def signature(y):
        return y[0], y[-1], tuple(sorted(itertools.pairwise(y)))

    golds = {signature(y * 3): y * 3 for y in itertools.product(range(L), repeat=3)}
    everything = itertools.product(range(L), repeat=9)
    pairs = torch.tensor([(golds[signature(y)], y) for y in everything if golds.get(signature(y), y) != y])
    pairs = pairs[torch.randperm(len(pairs))]
    term = build(name) if name == "linear_chain" else build(name, order=3)

    def margins(pairs):
        gold, corrupt = (term(one_hot(y, L).double(), torch.ones_like(y).bool(), None) for y in pairs.unbind(1))
        return gold - corrupt

    optimizer = torch.optim.Adam(term.parameters(), 0.05)
    for _ in range(100):
        optimizer.zero_grad()
        (1 - margins(pairs[::2])).relu().mean().backward()
        optimizer.step()
    held_out = margins(pairs[1::2])
    assert len(held_out) > 20
    assert held_out.abs().max() < 1e-9 if name == "linear_chain" else held_out.min() > 0


@pytest.mark.slow
@pytest.mark.parametrize("term", ["linear_chain", "vkp", {"type": "skip_chain", "order": 2}, "type_order"], ids=str)
def test_the_check_for_plugins_passes_the_terms_that_ship(term):
    check_energy_term(term)


@pytest.mark.parametrize(
    ("forward", "triples", "message"),
    [
        (lambda labels: (1 - labels[..., 0]).sum(1), None, "depends on padding"),
        (lambda labels: labels[..., 0], None, "one score a sentence"),
        (lambda labels: labels.argmax(2).sum(1).float(), None, "no gradient"),
        (lambda labels: labels[..., 0].sum(1), torch.zeros(6, 6, 5), "as_triples gives other scores"),
    ],
)
def test_the_check_for_plugins_finds_a_faulty_term(forward, triples, message, monkeypatch):
    methods = {"forward": lambda self, labels, mask, states: forward(labels), "as_triples": lambda self: triples}
    monkeypatch.setitem(EnergyTerm._implementations, "faulty", type("Faulty", (EnergyTerm,), methods))
    with pytest.raises(AssertionError, match=message):
        check_energy_term("faulty")
