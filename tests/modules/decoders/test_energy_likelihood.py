"""An energy as a distribution: its inference, its likelihood, and what it teaches and is taught."""

import itertools
import math
from dataclasses import replace

import pytest
import torch
from torch.nn.functional import one_hot

import seqvat
from seqvat import ConfigError, EnergyTerm, Regularizer, Sentence, SeqvatError
from seqvat.common.schema import Lazy, check
from seqvat.data.spans import to_iob2
from seqvat.models.archive import Archive
from seqvat.models.export import export_onnx
from seqvat.testing import SENTENCES, tiny_config, tiny_tagger
from seqvat.training.distributed import World
from seqvat.training.objective import Objective, Share
from seqvat.training.settings import TrainerSettings
from seqvat.training.step import Players
from seqvat.training.weak_labels import WeakLabels
from tests import enumeration

SHORT = [Sentence(["two", "free-range", "eggs"], ["B-quantity", "B-food", "I-food"]), Sentence(["eggs"], ["B-food"])]
CHAIN = {"chain": "linear_chain"}


def energy(terms=CHAIN, **options):
    return {"type": "energy", "terms": terms, "game_weight": 0, "likelihood_weight": 1} | options


def tagger_with(decoder, **patch):
    """Its terms have large weights, so that a mistake about them shows."""
    tagger = tiny_tagger({"model.decoder": decoder} | patch).eval()
    for weight in tagger.decoder.energy.term_modules.parameters():
        torch.nn.init.normal_(weight)
    return tagger


def regularizer(node, tagger, average=None):
    return check(node, Lazy[Regularizer]).build(tagger=tagger, average=average)


def minus_energy(tagger, sentence):
    """{path: -E} of every legal path."""
    tags, landscape = tagger.vocabulary.tags, tagger.decoder.energy(tagger.batch([sentence]))
    paths = itertools.product(range(len(tags)), repeat=len(sentence))
    legal = [path for path in paths if to_iob2(named := [tags.names[tag] for tag in path]) == named]
    return {path: -landscape(one_hot(torch.tensor([path]), len(tags)))[0].double() for path in legal}


def normalised(scores):
    log_z = torch.stack(list(scores.values())).logsumexp(0)
    return {path: score - log_z for path, score in scores.items()}


def marginals(log_probs, num_tags):
    return sum(value.exp() * one_hot(torch.tensor(path), num_tags) for path, value in log_probs.items()).detach()


def predicted(tagger, sentences):
    run = tagger(tagger.batch(sentences))
    return tagger.decoder.decode(run.distribution, run.batch)


@pytest.mark.parametrize(
    "terms",
    [
        {},
        CHAIN | {"nothing": "none"},
        CHAIN | {"skip": {"type": "skip_chain", "order": 1, "rank": 2}, "vkp": {"type": "vkp", "order": 1}},
    ],
    ids=["none", "one", "three"],
)
def test_exact_inference_is_the_energy_normalised_over_all_legal_sequences(terms):
    tagger = tagger_with(energy(terms, inference="exact"))
    distribution = predicted(tagger, SHORT)
    for row, sentence in enumerate(SHORT):
        expected = normalised(minus_energy(tagger, sentence))
        torch.testing.assert_close(enumeration.log_probs(distribution, row), expected, atol=1e-5, rtol=0)


@pytest.mark.parametrize(
    "term", ["skip_chain", {"type": "vkp", "order": 3}, "tlm", {"type": "fully_connected", "order": 2}], ids=str
)
def test_exact_inference_is_refused_for_a_term_that_links_more_than_three_tags(term):
    with pytest.raises(ConfigError, match=r"model\.decoder\.inference: the term 'far' .* mean_field"):
        tiny_tagger({"model.decoder": energy(CHAIN | {"far": term}, inference="exact")})


@pytest.mark.parametrize("seed", range(4))
def test_mean_field_ends_at_a_fixed_point_of_a_plain_loop(seed):
    torch.manual_seed(seed)
    tagger = tagger_with(energy(CHAIN | {"skip": "skip_chain"}, inference="mean_field"))
    beliefs = predicted(tagger, SHORT).marginals()[0]
    matrices = tagger.decoder.energy.terms["skip"].later.detach().double()
    torch.nn.init.zeros_(tagger.decoder.energy.terms["skip"].later)
    bonus = torch.zeros(3, 5).double()
    for earlier, later in itertools.combinations(range(3), 2):
        bonus[later] += beliefs[earlier] @ matrices[later - earlier - 1]
        bonus[earlier] += matrices[later - earlier - 1] @ beliefs[later]
    chain = minus_energy(tagger, SHORT[0])
    again = normalised({path: score + bonus[range(3), path].sum() for path, score in chain.items()})
    torch.testing.assert_close(marginals(again, 5), beliefs, atol=0.02, rtol=0)


def test_mean_field_says_once_that_it_has_not_converged(caplog):
    tagger = tagger_with(energy(CHAIN | {"skip": "skip_chain"}, inference="mean_field", mean_field_steps=1))
    predicted(tagger, SENTENCES)
    predicted(tagger, SENTENCES)
    assert caplog.text.count("Mean field did not converge in 1 rounds") == 1


SECOND_ORDER = [{"type": "skip_chain", "order": 2, "rank": 2}, "vkp", "cnn", {"type": "cnn", "order": 1}]
ASKED = [("exact", term) for term in SECOND_ORDER] + [("k_best", term) for term in ("tlm", "type_repeats", "vkp")]


@pytest.mark.parametrize(("inference", "term"), ASKED, ids=str)
def test_a_high_order_energy_predicts_and_trains_as_exp_of_minus_its_energy(inference, term):
    tagger = tagger_with(energy(CHAIN | {"far": term}, inference=inference, k=125))
    expected = normalised(minus_energy(tagger, SHORT[0]))
    found = predicted(tagger, SHORT).log_prob(torch.tensor([list(expected)] * 2))[0]
    torch.testing.assert_close(found, torch.stack(list(expected.values())), atol=1e-4, rtol=0)
    batch = tagger.batch(SHORT[:1])
    loss, _ = Objective(tagger, {})("energy", 0, Share(batch, 1), None)
    weights = list(tagger.decoder.energy.term_modules.parameters())
    wanted = torch.autograd.grad(-expected[tuple(batch.tags[0].tolist())], weights)
    torch.testing.assert_close(torch.autograd.grad(loss, weights), wanted, atol=1e-4, rtol=0)


@pytest.mark.parametrize("tags", [["B-quantity", "B-food", "I-food"], ["B-quantity", None, "I-food"]])
def test_gold_tags_that_are_not_among_the_k_best_still_train_the_term(tags):
    tagger = tagger_with(energy(CHAIN | {"far": "vkp"}, k=2))
    tagger.decoder.energy.unary.bias.data[0] = 9  # O, by far
    loss, _ = Objective(tagger, {})("energy", 0, Share(tagger.batch([replace(SHORT[0], tags=tags)]), 1), None)
    (gradient,) = torch.autograd.grad(loss, tagger.decoder.energy.terms["far"].weight)
    assert gradient.view(6, 6, 5)[5, 5, tagger.vocabulary.tags.index["B-quantity"]] < -0.1


@pytest.mark.slow
@pytest.mark.parametrize("term", ["type_repeats", {"type": "skip_chain", "order": 4}], ids=str)
def test_a_held_out_term_learns_from_dev_what_a_chain_cannot_state_and_leaves_the_chain_alone(term, tmp_path):
    # One of two words is the span, so a sentence never has both, and never neither.
    rows = ["a\tB-x\nand\tO\nor\tO\nnor\tO\nb\tO\n", "a\tO\nand\tO\nor\tO\nnor\tO\nb\tB-x\n"]
    (tmp_path / "data.conll").write_text("\n".join([*rows * 30, "c\tB-y\nd\tB-z\n"]))
    paths = dict.fromkeys(("train_data_path", "validation_data_path"), tmp_path / "data.conll")
    common = paths | {
        "unlabeled_data_path": None,
        "trainer": {"max_steps": 60, "validation_interval": 60, "calibrate": False},
    }
    chances = []
    for name, terms in {
        "chain": CHAIN,
        "both": CHAIN | {"far": {"type": "held_out", "terms": {"it": term}, "shrinkage": 0.1}},
    }.items():
        seqvat.train(tiny_config(common | {"model.decoder": energy(terms, inference="k_best")}), tmp_path / name)
        alternatives = seqvat.load(tmp_path / name).predict("a and or nor b", top_k=10)["alternatives"]
        chances.append(sum(each["probability"] for each in alternatives if each["tags"].count("B-x") == 2))
    assert chances[0] > 0.1 > 3 * chances[1]


def test_the_energys_loss_is_its_weighted_game_and_likelihood():
    tagger = tagger_with(energy(game_weight=0.5, likelihood_weight=3))
    run = tagger(tagger.batch(SHORT[:1]))
    hinges = tagger.decoder.violations(
        tagger.decoder.energy(run.batch), run.distribution, run.encoding.states, run.batch
    )
    log_gold = normalised(minus_energy(tagger, SHORT[0]))[tuple(run.batch.tags[0].tolist())]
    loss, _ = Objective(tagger, {})("energy", 0, Share(run.batch, 1), None)
    assert loss.item() == pytest.approx((0.5 * sum(map(torch.relu, hinges)) - 3 * log_gold).item(), rel=1e-5)
    cross_entropy = -run.distribution.log_prob(run.batch.tags)
    assert run.loss().item() == pytest.approx((cross_entropy - 0.5 * sum(hinges)).item(), rel=1e-5)


@pytest.mark.parametrize("term", sorted({*EnergyTerm.list_available()} - {"held_out"}))
def test_the_likelihood_trains_every_term_and_padding_changes_nothing(term):
    tagger = tagger_with(energy({"tested": term}, inference="mean_field", k=100))
    Objective(tagger, {})("energy", 0, Share(tagger.batch(SENTENCES), 1), None)[0].backward()
    matrices = [weight for weight in tagger.decoder.energy.term_modules.parameters() if weight.dim() > 1]
    assert all(weight.grad.any() for weight in matrices)
    together, alone = (predicted(tagger, sentences).marginals()[-1, :1] for sentences in (SHORT, SHORT[1:]))
    torch.testing.assert_close(together, alone, atol=1e-5, rtol=0)


def test_without_the_game_an_energy_learns_from_partial_labels():
    tagger = tagger_with(energy())
    partial = replace(SHORT[0], tags=["B-quantity", None, None])
    loss, _ = Objective(tagger, {})("energy", 0, Share(tagger.batch([partial]), 1), None)
    first = tagger.vocabulary.tags.index["B-quantity"]
    probability = marginals(normalised(minus_energy(tagger, partial)), 5)[0, first]
    assert loss.item() == pytest.approx(-probability.log().item(), rel=1e-5)


@pytest.mark.parametrize("has_gold", [False, True])
def test_an_energy_doubts_weak_labels_as_the_model_does(has_gold):
    tagger = tagger_with(energy(likelihood_weight=2))
    index = tagger.vocabulary.tags.index
    weak = replace(SHORT[0], tags=["B-quantity", "O", "O"])
    gold = Share(tagger.batch(SHORT[1:]), 1) if has_gold else None
    settings = WeakLabels(weight=0.5, missed=0.7, mistaken=0.1, trusted_steps=0)
    objective = Objective(tagger, {}, settings, settings.credit(tagger.vocabulary.tags, [weak], [], []))
    loss, _ = objective("energy", 0, gold, None, Share(tagger.batch([weak]), 1))

    def credit(path):
        pairs = zip(path, weak.tags, strict=True)
        return math.prod(1 if tag == index[given] else 0.7 if given == "O" else 0.1 for tag, given in pairs)

    log_probs = normalised(minus_energy(tagger, weak))
    expected = -0.5 * sum(value.exp() * credit(path) for path, value in log_probs.items()).log()
    if has_gold:
        expected -= normalised(minus_energy(tagger, SHORT[1]))[(index["B-food"],)]
    assert loss.item() == pytest.approx(2 * expected.item(), rel=1e-5)


def test_raw_text_that_an_energy_does_not_read_leaves_the_random_numbers_alone():
    tagger = tagger_with(energy(game_weight=1, likelihood_weight=0)).train()
    objective, share = Objective(tagger, {"it": regularizer("entropy", tagger)}), Share(tagger.batch(SHORT), 1)
    following = []
    for raw in (None, share):
        torch.manual_seed(0)
        objective("energy", 0, share, raw)
        following.append(torch.rand(()))
    assert following[0] == following[1]


def test_the_energy_teacher_is_the_kl_from_the_averages_sharpened_marginals():
    tagger, average = tagger_with(energy()), tagger_with(energy())
    run = tagger(tagger.batch(SHORT))
    loss = regularizer({"type": "energy_teacher", "hide_words": 0, "sharpen": 2}, tagger, average)(run)
    student = run.damaged(0).distribution.scores.log_softmax(2)
    for row, sentence in enumerate(SHORT):
        target = marginals(normalised({path: 2 * score for path, score in minus_energy(average, sentence).items()}), 5)
        expected = (torch.xlogy(target, target) - target * student[row, : len(sentence)]).sum()
        assert loss[row].item() == pytest.approx(expected.item(), rel=1e-4)


@pytest.mark.parametrize("name", ["at", "cvt", "entropy", "mean_teacher", "seqvat"])
def test_a_regularizer_of_the_energy_trains_the_energy_and_nothing_else(name):
    tagger = tagger_with(energy(CHAIN | {"skip": "skip_chain"}))
    tested = regularizer(
        {"type": name, "opponent": "energy"}, tagger, tagger_with(energy(CHAIN | {"skip": "skip_chain"}))
    )
    tested(replace(tagger.train()(tagger.batch(SENTENCES)), opponent="energy")).sum().backward()
    reached = {key for key, weight in tagger.named_parameters() if weight.grad is not None}
    assert reached and all(key.startswith("decoder.energy.") for key in reached)

    players = Players(Objective(tagger, {"it": tested}), TrainerSettings(), World(torch.device("cpu")))
    own = {weight for group in players.optimizers["energy"].param_groups for weight in group["params"]}
    assert own == {*tagger.decoder.energy.parameters(), *tested.parameters()}
    share = Share(tagger.batch(SENTENCES), 1)
    assert players.objective("supervised", 0, share, None)[1].keys() == {"supervised"}
    assert players.objective("energy", 0, share, None)[1].keys() == {"energy", "it"}


@pytest.mark.parametrize(
    ("patch", "message"),
    [
        ({"regularizers.it": "energy_teacher"}, r"regularizers\.it: the teacher is an energy"),
        (
            {"model.decoder": energy(game_weight=1, likelihood_weight=0), "regularizers.it": "energy_teacher"},
            "with a likelihood_weight",
        ),
        (
            {"regularizers.it": {"type": "seqvat", "opponent": "energy"}},
            r"regularizers\.it\.opponent: .* must be null$",
        ),
        ({"model.decoder": energy(), "regularizers.it": {"type": "vat", "opponent": "x"}}, "null or 'energy'"),
        ({"model.decoder": energy(likelihood_weight=0)}, r"model\.decoder\.likelihood_weight: "),
    ],
    ids=range(5),
)
def test_a_config_that_cannot_work_is_refused(patch, message, tmp_path):
    with pytest.raises(ConfigError, match=message):
        seqvat.train(tiny_config(patch), tmp_path)


def test_mean_field_is_not_exported_as_something_else(tmp_path):
    seqvat.train(tiny_config({"model.decoder": energy({"a": "cnn"}, inference="mean_field")}), tmp_path / "run")
    with pytest.raises(SeqvatError, match="only a linear chain can be exported"):
        export_onnx(Archive.load(tmp_path / "run"), tmp_path / "onnx")
