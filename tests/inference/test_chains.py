import itertools
import tracemalloc

import numpy as np
import pytest

from seqvat.inference import chains as chains_module
from seqvat.inference.chains import Chains, k_best

LENGTHS = np.array([2, 5, 1, 4, 4, 1, 3])


def random_chains(seed, num_tags, scale=1.0, ties=False, lengths=LENGTHS):
    chance = np.random.default_rng(seed)
    scores, transitions = scale * chance.normal(size=(lengths.sum(), num_tags)), chance.normal(size=2 * [num_tags])
    if ties:
        scores, transitions = scores.round(), transitions.round()
    transitions[1:, 1:][chance.random((num_tags - 1, num_tags - 1)) < 0.4] = -np.inf
    transitions[0, 2:] = scores[lengths.cumsum() - lengths, 2:3] = -np.inf
    return Chains(scores.astype(np.float32), lengths, transitions.astype(np.float32))


def enumerated(chains):
    """Each sentence's rows, and the score of each of its legal paths."""
    transitions = chains.transitions.tolist()
    for start, length in zip(chains.starts, chains.lengths, strict=True):
        rows = chains.scores[start : start + length].tolist()
        scores = {
            path: sum(rows[t][tag] for t, tag in enumerate(path))
            + sum(transitions[a][b] for a, b in itertools.pairwise(path))
            for path in itertools.product(range(len(transitions)), repeat=length)
        }
        yield slice(start, start + length), {path: score for path, score in scores.items() if score > -np.inf}


@pytest.mark.parametrize("ties", [False, True])
@pytest.mark.parametrize("k", [1, 2, 7, 300])
def test_the_k_best_are_the_first_of_all_paths(k, ties, monkeypatch):
    monkeypatch.setattr(chains_module, "_MOVES_AT_ONCE", 40)
    for num_tags in (1, 2, 4):
        chains = random_chains(k, num_tags, ties=ties)
        prefixes, pointers = chains.best_prefixes()
        for rows, every in enumerated(chains):
            found = k_best(prefixes[rows], pointers[rows], chains.transitions, k)
            assert [score for _, score in found] == pytest.approx(sorted(every.values(), reverse=True)[:k])
            assert [score for _, score in found] == pytest.approx([every[tuple(path)] for path, _ in found])
            assert len({tuple(path) for path, _ in found}) == len(found)


@pytest.mark.parametrize("scale", [0.3, 1, 5, 100])
@pytest.mark.parametrize("seed", range(4))
def test_the_best_path_and_the_posterior_come_from_all_paths(seed, scale):
    chains = random_chains(seed, 4, scale)
    path, conditionals = chains.best
    for (rows, every), log_prob in zip(enumerated(chains), chains.log_probs(path, conditionals), strict=True):
        best, log_z = max(every, key=every.get), np.logaddexp.reduce(list(every.values()))
        marginals, given_best = np.zeros((2, len(best), 4))
        for (other, score), t in itertools.product(every.items(), range(len(best))):
            marginals[t, other[t]] += np.exp(score - log_z)
            given_best[t, other[t]] += np.exp(score - log_z) * (other[:t] == best[:t])
        assert tuple(path[rows]) == best
        assert log_prob == pytest.approx(every[best] - log_z, abs=1e-4)
        assert chains.marginals[rows] == pytest.approx(marginals, abs=1e-4)
        assert conditionals[rows] == pytest.approx(given_best / given_best.sum(1, keepdims=True), abs=1e-4)


@pytest.mark.parametrize("scale", [1, 3, 6])
def test_trying_the_likeliest_tags_first_finds_the_path_of_full_viterbi(scale):
    chains = random_chains(scale, 30, scale, lengths=np.arange(200) % 8 + 1)
    assert chains.best[0].tolist() == chains._viterbi().tolist()


def test_memory_does_not_grow_with_tags_times_k_or_times_sentences():
    chains = random_chains(0, 500, lengths=np.full(10, 4))
    tracemalloc.start()
    prefixes, pointers = chains.best_prefixes()
    found = k_best(prefixes[:4], pointers[:4], chains.transitions, 100)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert len(found) == 100
    assert peak < 10 * chains.transitions.nbytes
