"""Which weights train, and how fast."""

import pytest
import torch

import seqvat
from seqvat import ConfigError, TokenEmbedder
from seqvat.modules.embedders.transformer import PretrainedTransformer
from seqvat.testing import check_embedder, tiny_config, tiny_tagger
from seqvat.training.objective import Objective
from seqvat.training.optimizers import ParameterGroup
from tests.transformers_on_disk import save_tiny_transformer


@pytest.fixture(scope="module")
def bert(tmp_path_factory):
    return save_tiny_transformer("wordpiece", tmp_path_factory.mktemp("bert"), layers=2)


def weights_after(patch, folder, steps):
    trainer = {"max_steps": steps, "validation_interval": steps}
    seqvat.train(tiny_config({"trainer": trainer, "unlabeled_data_path": None} | patch), folder / str(steps))
    return dict(seqvat.load(folder / str(steps)).tagger.named_parameters())


def moving_weights(patch, folder):
    early, late = weights_after(patch, folder, 1), weights_after(patch, folder, 3)
    return {name for name in early if not torch.equal(early[name], late[name])}


def test_a_weight_has_the_settings_of_the_first_group_that_matches_it():
    tagger = tiny_tagger()
    groups = [ParameterGroup(pattern="bias", weight_decay=0), ParameterGroup(pattern=r"^decoder\.", lr=0.5)]
    names = {weight: name for name, weight in tagger.named_parameters()}
    usual, no_decay, fast = None, None, None
    for group in Objective(tagger, {}).parameter_groups(groups)["supervised"]:
        members = {names[weight] for weight in group["params"]}
        if "lr" in group:
            fast = members
        elif "weight_decay" in group:
            no_decay = members
        else:
            usual = members
    assert fast == {"decoder.projection.weight", "decoder.transitions", "decoder.start", "decoder.end"}
    assert no_decay == {name for name in names.values() if "bias" in name}
    assert usual == set(names.values()) - fast - no_decay


@pytest.mark.slow
def test_a_frozen_group_stays_as_it_began(tmp_path):
    patch = {"trainer.parameter_groups": [{"pattern": "backbone", "frozen": True}], "trainer.moving_average": 0.5}
    assert {name.partition(".")[0] for name in moving_weights(patch, tmp_path)} == {"decoder"}


@pytest.mark.parametrize(
    ("group", "message"),
    [
        ({"pattern": "encodre"}, r"parameter_groups\.0\.pattern: no weight .*backbone\.encoder"),
        ({"pattern": "("}, r"parameter_groups\.0\.pattern: this is no regular expression"),
        ({"pattern": "", "frozen": True}, "nothing to train"),
    ],
)
def test_a_group_that_cannot_work_is_refused(group, message, tmp_path):
    with pytest.raises(ConfigError, match=message):
        seqvat.train(tiny_config({"trainer.parameter_groups": [group]}), tmp_path, dry_run=True)


def transformer(model_name, **options):
    return {"model.embedders.it": {"type": "pretrained_transformer", "model_name": model_name, "lr": 0.01, **options}}


@pytest.mark.slow
def test_frozen_layers_are_the_lowest_with_the_embeddings(bert, tmp_path):
    moving = [name for name in moving_weights(transformer(bert, frozen_layers=1), tmp_path) if ".model." in name]
    assert moving and all(".layer.1." in name for name in moving)
    with pytest.raises(ConfigError, match=r"frozen_layers: .* has 2 layers"):
        tiny_tagger(transformer(bert, frozen_layers=3))


@pytest.mark.slow
def test_lora_starts_from_the_pretrained_network_and_trains_only_its_updates(bert, tmp_path):
    plain, adapted = (tiny_tagger(transformer(bert, lora=lora)).eval() for lora in (None, {"rank": 2}))
    embedders = [
        (tagger.backbone.embedders["it"], tagger.batch(seqvat.testing.SENTENCES)) for tagger in (plain, adapted)
    ]
    torch.testing.assert_close(*(embedder(embedder.inputs(batch)) for embedder, batch in embedders))
    moving = [name for name in moving_weights(transformer(bert, lora={"rank": 2}), tmp_path) if ".model." in name]
    assert moving and all("lora_" in name for name in moving)
    with pytest.raises(ConfigError, match=r"lora\.modules"):
        tiny_tagger(transformer(bert, lora={"modules": ["nowhere"]}))


@TokenEmbedder.register("transformer_with_a_gate")
class Gated(PretrainedTransformer):
    def __init__(self, **options):
        super().__init__(**options)
        self.model.gate = torch.nn.Parameter(torch.ones(()))

    def compose(self, vectors, inputs):
        return self.model.gate * super().compose(vectors, inputs)


@pytest.mark.slow
def test_a_subclass_of_the_transformer_may_add_a_weight(bert):
    check_embedder({"type": "transformer_with_a_gate", "model_name": bert})
