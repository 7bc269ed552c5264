import itertools
import math

import numpy as np
import pytest
import torch
from pytest import approx
from torch.nn.functional import one_hot

import seqvat
from seqvat import EnergyTerm, Regularizer, Sentence
from seqvat.common.schema import Lazy, check
from seqvat.data.tagset import TagSet
from seqvat.modules.decoders.energy.held_out import fit_weights
from seqvat.testing import SENTENCES, check_decoder, check_regularizer, tiny_config, tiny_tagger
from tests import enumeration
from tests.regularizers.checks import SHORT, assert_same_loss_and_gradients

pytestmark = pytest.mark.slow

TERMS = {name: name for name in ("span_count", "type_order", "type_pairs", "type_rarity", "type_repeats")}


def labelled(*types):
    """A sentence with these spans, and a word between them."""
    tags = [tag for label in types for tag in (f"B-{label}", f"I-{label}", "O")] or ["O"]
    return Sentence(["word"] * len(tags), tags)


TRIPS = [labelled("from", "to")] * 8 + [labelled("song", "song")] * 4 + [labelled(), Sentence(["unknown"], [None])]


def scorer(name, scheme="IOB2"):
    tagset = TagSet(["from", "song", "to"], scheme)
    term = EnergyTerm.by_name(name)(tagset=tagset, **({} if name == "span_count" else {"labelled": TRIPS}))

    def score(*types):
        labels = one_hot(torch.tensor([tagset.encode(labelled(*types).tags)]), len(tagset)).float()
        padded = torch.nn.functional.pad(labels, (0, 0, 0, 2))
        return term(padded, padded.sum(2) > 0, None).item()

    return score


def log_ratio(seen, by_chance):
    return math.log((seen + 0.5) / (by_chance + 0.5))


@pytest.mark.parametrize("scheme", ["IOB2", "BIOES"])
def test_each_term_gives_the_log_ratio_that_the_labels_have(scheme):
    assert scorer("span_count", scheme)("from", "to", "to") == 3
    # Each type is a third of the spans, so two spans at random have the same given type once in nine times.
    repeats = scorer("type_repeats", scheme)
    assert repeats("from", "to") == 0
    assert repeats("to", "song", "to", "to") == approx(2 * log_ratio(0, 12 / 9))
    assert repeats("song", "song") == approx(log_ratio(4, 12 / 9))
    pairs = scorer("type_pairs", scheme)
    assert pairs("from", "to") == pairs("to", "from", "to") == approx(log_ratio(8, 8 * 8 / 16))
    # Of the 37 steps from type to type, 13 leave the edge and 13 reach it, and 8 leave or reach each type.
    order = scorer("type_order", scheme)
    assert order("from", "to") == approx(2 * log_ratio(8, 13 * 8 / 37) + log_ratio(8, 8 * 8 / 37))
    assert order("to", "from") == approx(2 * log_ratio(0, 13 * 8 / 37) + log_ratio(0, 8 * 8 / 37))
    assert order() == approx(log_ratio(1, 13 * 13 / 37))


def mean_teacher(tagger, teacher, held_out=(), **energy):
    node = {"type": "mean_teacher", "sharpen": 2, "energy": {"terms": TERMS} | energy}
    supplied = {"tagger": tagger, "average": teacher, "labelled": SENTENCES, "held_out": held_out}
    return check(node, Lazy[Regularizer], "regularizers.it").build(**supplied)


@pytest.mark.parametrize("k", [4, 500])
@pytest.mark.parametrize("decoder", ["crf", "softmax"])
def test_the_loss_is_the_kl_from_the_teacher_with_its_best_sequences_reweighed(k, decoder):
    tagger, teacher = (tiny_tagger({"model.decoder": decoder}) for _ in range(2))
    regularizer = mean_teacher(tagger, teacher.eval(), k=k, terms={"count": "span_count"})
    regularizer.energy.terms.weights.fill_(0.75)
    clean = tagger(tagger.batch(SHORT))
    loss = regularizer(clean)

    target, student = teacher(clean.batch).distribution.sharpen(2), clean.damaged(0.3).distribution
    expected, names = [], tagger.vocabulary.tags.names
    for row in range(len(SHORT)):
        p, own = enumeration.probabilities(target, row), enumeration.log_probs(student, row)
        best = sorted(p, key=p.get, reverse=True)[:k]
        weights = {path: p[path] * math.exp(0.75 * sum(names[tag][0] == "B" for tag in path)) for path in best}
        q = p | {path: weight / sum(weights.values()) * sum(map(p.get, best)) for path, weight in weights.items()}
        expected.append(sum(q[path] * (math.log(q[path]) - own[path]) for path in q))
    assert_same_loss_and_gradients(loss, torch.stack(expected), tagger)


def test_fitting_finds_the_weights_that_the_gold_tags_were_drawn_with():
    chance, truth = np.random.default_rng(0), np.array([1.0, 0.0, -0.5])
    log_p, scores = chance.normal(size=(4000, 5)), chance.normal(size=(4000, 5, 3))
    log_p[:, -1] = -np.inf
    gold = (log_p + scores @ truth + chance.gumbel(size=log_p.shape)).argmax(1)
    assert fit_weights(log_p, scores, scores[np.arange(4000), gold], shrinkage=1) == approx(truth, abs=0.07)


def test_the_dev_set_decides_the_weights():
    tagger, teacher = tiny_tagger(), tiny_tagger().eval()

    def weight(tags, k=500):
        held_out = [Sentence(list(words), tags) for words in itertools.permutations(["two", "eggs", "!"])]
        regularizer = mean_teacher(tagger, teacher, held_out, k=k, terms={"count": "span_count"})
        regularizer.before_step(0)
        return regularizer.energy.terms.weights.item()

    assert weight(["O"] * 3) < 0 < weight(["B-food"] * 3)
    assert weight(["B-food"] * 3, k=2) == 0  # the gold tags are not among the candidates
    assert weight([None] * 3) == weight(["B-unheard_of"] * 3) == 0


def test_a_run_fits_the_energy_and_goes_on_bit_for_bit(tmp_path):
    early = {f"regularizers.{name}.start_step": 2 for name in ("mean_teacher", "cvt", "seqvat", "swap_spans")}
    data = {key: path for key, path in tiny_config().items() if key.endswith("_path")}
    energy = {"refit_every": 3, "k": 50}
    early["trainer.optimizer.lr"] = 0.05  # so that some gold tags are soon among the candidates
    patch = (
        data
        | early
        | {"trainer.moving_average": 0.5, "regularizers.mean_teacher.energy": energy, "model.encoder.hidden_size": 8}
    )
    for folder, limits in {"whole": [24], "cut": [19, 24]}.items():
        for steps in limits:
            seqvat.train("few_label", tmp_path / folder, overrides=patch | {"trainer.max_steps": steps}, recover=True)
    whole, cut = (torch.load(max((tmp_path / each).glob("checkpoints/*.pt")))["weights"] for each in ("whole", "cut"))
    torch.testing.assert_close(whole, cut, rtol=0, atol=0)
    assert next(weights for name, weights in whole.items() if name.endswith("energy.terms.weights")).all()


def test_the_terms_serve_a_teacher_and_a_decoder():
    check_regularizer({"type": "mean_teacher", "energy": {"terms": TERMS}})
    check_decoder({"type": "energy", "terms": TERMS, "inference": "mean_field"})


def test_a_term_with_weights_of_its_own_is_fitted_on_dev_and_by_no_optimizer():
    check_regularizer({"type": "mean_teacher", "energy": {"terms": {"skip": "skip_chain"}}})
    regularizer = mean_teacher(tiny_tagger(), tiny_tagger().eval(), SENTENCES, k=500, terms={"skip": "skip_chain"})
    (weight,) = regularizer.parameters()
    before = weight.clone()
    regularizer.before_step(0)
    assert not weight.requires_grad and not torch.equal(weight, before)
