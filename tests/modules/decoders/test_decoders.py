import pytest
import torch
from torch.nn.functional import one_hot

import seqvat
from seqvat import ConfigError, testing
from seqvat.modules.decoders.energy.approximate import descend
from seqvat.testing import SENTENCES, tiny_config, tiny_tagger
from seqvat.training.distributed import World
from seqvat.training.objective import Objective
from seqvat.training.settings import TrainerSettings
from seqvat.training.step import Players

pytestmark = pytest.mark.slow


def energy(**options):
    return {
        "type": "energy",
        "terms": {"a": "skip_chain", "b": "cnn"},
        "game_weight": 1,
        "likelihood_weight": 0,
    } | options


@pytest.mark.parametrize(
    "decoder",
    [
        *("crf", "softmax", energy(network_steps=2)),
        energy(cost_network="shared", inference="descent", descent_steps=2),
        energy(cost_network="separate", inference="warm_start", descent_steps=2, network_hinge=True),
        energy(likelihood_weight=1, inference="mean_field"),
    ],
    ids=range(6),
)
def test_contract(decoder):
    testing.check_decoder(decoder)


def test_the_two_losses_follow_their_formulas():
    tagger = tiny_tagger(
        {"model.decoder": energy(cost_network="shared", perceptron_weight=3, cross_entropy_weight=2)}
    ).eval()
    decoder, run = tagger.decoder, tagger(tagger.batch(SENTENCES[:1]))
    e, gold = decoder.energy(run.batch), one_hot(run.batch.tags, 5).float()
    a, f = run.distribution.scores.softmax(2), decoder.cost_head(run.encoding.states).softmax(2)
    h_f, h_a = (f - gold).abs().sum() - e(f) + e(gold), -e(a) + e(gold)
    assert run.loss().item() == pytest.approx((-h_f - 3 * h_a - 2 * (gold * a.log()).sum()).item(), rel=1e-5)
    assert decoder.energy_loss(run.distribution, run.encoding.states, run.batch).item() == pytest.approx(
        (h_f.relu() + 3 * h_a.relu()).item()
    )


@pytest.mark.parametrize("cost_network", ["stacked", "shared", "separate"])
def test_each_player_moves_its_own_parameters_and_no_others(cost_network):
    tagger = tiny_tagger({"model.decoder": energy(cost_network=cost_network)})
    players = Players(Objective(tagger, {}), TrainerSettings(), World(torch.device("cpu")))
    for name, optimizer in dict(players.optimizers).items():
        players.optimizers = {name: optimizer}
        before = {key: weight.clone() for key, weight in tagger.named_parameters()}
        assert list(players.update(0, [(SENTENCES, [])])) == [name]
        moved = {key for key, weight in tagger.named_parameters() if not torch.equal(weight, before[key])}
        own = {key for key in before if key.startswith("decoder.energy.") == (name == "energy")}
        assert moved <= own and len(moved) > len(own) / 2  # a hinge that is satisfied gives no gradient


def test_network_inference_runs_no_energy():
    tagger = tiny_tagger({"model.decoder": energy()})
    expected = tagger.tag(SENTENCES)
    tagger.decoder.energy = None
    assert tagger.tag(SENTENCES) == expected


def test_descent_finds_the_minimum_of_a_local_energy():
    tagger = tiny_tagger({"model.decoder": energy(terms={})}).eval()
    batch = tagger.batch(SENTENCES)
    logits = descend(tagger.decoder.energy(batch), torch.zeros(*batch.mask.shape, 5), steps=200, lr=2)
    unary = tagger.decoder.energy.unary(tagger.decoder.energy.backbone(batch).states)
    assert torch.equal(logits.argmax(2)[batch.mask], unary.argmax(2)[batch.mask])


def test_four_hundred_tags_train_and_a_term_too_large_for_them_is_refused(write, tmp_path):
    path = write("".join(f"w{n}\t(S\\NP)/N{n}\n" + "\n" * (n % 5 == 4) for n in range(425)))
    config = tiny_config({"train_data_path": path, "validation_data_path": path, "dataset_reader": {"type": "columns"}})
    with pytest.raises(ConfigError, match=r"model\.decoder\.terms\.big: with 425 tags .* GB"):
        seqvat.train(config, tmp_path / "run", overrides={"model.decoder": energy(terms={"big": "vkp"})})
    metrics = seqvat.train(config, tmp_path / "run", overrides={"model.decoder": energy()})
    assert {"training_loss_supervised", "training_loss_energy", "best_validation_accuracy"} <= metrics.keys()


@pytest.mark.parametrize("order", [14, 10**6])
def test_an_absurd_order_is_refused_before_the_data_is_read(order):
    with pytest.raises(ConfigError, match=r"model\.decoder\.terms\.big.*memory"):
        tiny_tagger({"model.decoder": energy(terms={"big": {"type": "vkp", "order": order}})})
