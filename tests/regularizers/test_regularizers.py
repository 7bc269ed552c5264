import math

import pytest
import torch
from pytest import approx

import seqvat
from seqvat import ConfigError, Regularizer, Sentence
from seqvat.common.schema import Lazy, check
from seqvat.regularizers.cross_view import views
from seqvat.regularizers.perturbation import chances_by_rank, harm_of_hiding, unit_by_sentence
from seqvat.regularizers.teachers import Taught, Teacher
from seqvat.testing import check_regularizer, tiny_config, tiny_tagger
from seqvat.training.experiment import assemble_config
from seqvat.training.objective import Objective, Share
from tests import enumeration
from tests.regularizers.checks import SHORT, assert_same_loss_and_gradients

pytestmark = pytest.mark.slow

RAW = [Sentence(["boil", "it"])]
DECODERS = ["crf", "softmax", {"type": "energy", "terms": {"chain": "linear_chain"}}]
FOR_ANY_DECODER = [name for name in Regularizer.list_available() if name != "energy_teacher"]
with_and_without_crf = pytest.mark.parametrize("decoder", DECODERS[:2])


def build(node, tagger, teacher=None):
    node = {"type": node} if isinstance(node, str) else node
    teacher = teacher or tiny_tagger().eval()
    given = {"teacher_path": "."} if node["type"] == "distillation" else {}
    regularizer = check(node | given, Lazy[Regularizer], "regularizers.it").build(
        tagger=tagger, average=teacher, labelled=SHORT
    )
    if isinstance(regularizer, Taught):
        regularizer.teacher = Teacher(teacher, tagger, regularizer.k)
    return regularizer


def sentence_rows(tagger, batch, name):
    embedder = tagger.backbone.embedders[name]
    words = embedder.row_words(embedder.inputs(batch))
    return batch.word_sentence if words is None else batch.word_sentence[words]


@pytest.mark.parametrize("name", FOR_ANY_DECODER)
def test_every_regularizer_keeps_the_contract_of_a_plugin(name, model):
    options = {
        "distillation": {"teacher_path": str(model)},
        "self_training": {"threshold": 0},  # an untrained teacher is sure of nothing
    }
    check_regularizer({"type": name} | options.get(name, {}))


@pytest.mark.parametrize("decoder", DECODERS, ids=["crf", "softmax", "energy"])
@pytest.mark.parametrize(
    "embedder", ["word", "pool_vectors", "pretrained_vectors", "character_cnn", "character_lstm", "transformer"]
)
def test_every_combination_takes_a_step_with_finite_gradients(decoder, embedder, transformer, write):
    vectors = {"type": "pretrained_vectors", "vectors_path": write("eggs 1 2\ntwo 3 1\n")}
    node = {"transformer": transformer, "pretrained_vectors": vectors}.get(embedder, {"type": embedder, "dim": 6})
    tagger = tiny_tagger({"model.decoder": decoder, "model.embedders": {"words": node, "characters": None}})
    teacher = tiny_tagger({"model.decoder": decoder}).eval()
    nodes = [*FOR_ANY_DECODER, {"type": "seqvat", "divergence": "exact"}, {"type": "seqvat", "perturbation": "words"}]
    regularizers = {str(node): build(node, tagger, teacher) for node in nodes}
    for chosen in [*({name: each} for name, each in regularizers.items()), regularizers]:
        objective = Objective(tagger, chosen)
        objective.zero_grad()
        loss, parts = objective("supervised", 0, Share(tagger.batch(SHORT), 0.5), Share(tagger.batch(RAW), 1))
        loss.backward()
        assert parts.keys() == {"supervised", *chosen}
        assert loss.item() == approx(
            parts["supervised"] + sum(each.weight * parts[name] for name, each in chosen.items())
        )
        assert all(p.grad.isfinite().all() for p in objective.parameters() if p.grad is not None), chosen


@pytest.mark.parametrize(
    ("apply_to", "sentences"),
    [("labeled", SHORT), ("unlabeled", RAW), ("both", SHORT + RAW)],
    ids=["labeled", "raw", "both"],
)
def test_a_regularizer_meets_the_sentences_that_apply_to_names(apply_to, sentences):
    tagger = tiny_tagger().eval()
    objective = Objective(tagger, {"it": build({"type": "entropy", "apply_to": apply_to}, tagger)})
    _, parts = objective("supervised", 0, Share(tagger.batch(SHORT), 1), Share(tagger.batch(RAW), 1))
    distribution = tagger(tagger.batch(sentences)).distribution
    assert parts["it"] == approx(sum(enumeration.entropy(distribution, row).item() for row in range(len(sentences))))


def test_cvt_is_refused_without_one_way_states():
    with pytest.raises(
        ConfigError, match=r"regularizers\.it: cross-view training needs an encoder with one-way states"
    ):
        build("cvt", tiny_tagger({"model.encoder": "dilated_cnn"}))


def test_the_weight_starts_and_ramps_up():
    regularizer = build({"type": "entropy", "weight": 2, "start_step": 2, "ramp_up_steps": 4}, tiny_tagger())
    assert [regularizer.weight_at(step) for step in range(7)] == [0, 0, 0.5, 1, 1.5, 2, 2]


def test_a_rerun_repeats_the_dropout_masks_unless_told_otherwise():
    tagger = tiny_tagger()
    clean = tagger(tagger.batch(SHORT))
    assert torch.equal(clean.rerun().distribution.scores, clean.distribution.scores)
    assert not torch.equal(clean.rerun(dropout="fresh").distribution.scores, clean.distribution.scores)
    off = clean.rerun(dropout="off").distribution.scores
    assert tagger.training
    assert torch.equal(off, tagger.eval()(clean.batch).distribution.scores)


@with_and_without_crf
@pytest.mark.parametrize("divergence", ["k_best", "exact", "token"])
def test_vat_is_the_divergence_at_its_perturbation(decoder, divergence):
    tagger = tiny_tagger({"model.decoder": decoder})
    vat, clean = (
        build({"type": "seqvat", "divergence": divergence, "word_radius": 3}, tagger),
        tagger(tagger.batch(SHORT)),
    )
    p = tagger.eval()(clean.batch).distribution.detach()
    tagger.train()
    torch.manual_seed(1)
    deltas = vat.worst_deltas(clean, lambda run: vat.divergence_from(p)(run.distribution), probe_norm=0.1)
    q = clean.rerun(deltas).distribution
    by_token = (p.scores.softmax(2) * (p.scores.log_softmax(2) - q.scores.log_softmax(2))).sum(2) * p.mask
    oracle = {
        "k_best": lambda row: enumeration.bucketed_kl(p, q, row, 3),
        "exact": lambda row: enumeration.kl(p, q, row),
        "token": lambda row: by_token[row].sum(),
    }[divergence]
    torch.manual_seed(1)
    assert_same_loss_and_gradients(vat(clean), torch.stack([oracle(0), oracle(1)]), tagger)
    for name, radius in {"words": 3, "characters": 0.2}.items():
        rows = sentence_rows(tagger, clean.batch, name)
        assert [deltas[name][rows == row].norm().item() for row in (0, 1)] == approx([radius] * 2)


def test_the_perturbation_raises_the_kl_far_more_than_a_random_one(model):
    tagger = seqvat.load(model).tagger.train()
    texts = ["how long do I boil two eggs", "find me some vegan ramen", "is high heat too hot for zzz"] * 5
    vat, clean = (
        build({"type": "seqvat", "k": 9}, tagger),
        tagger(tagger.batch([Sentence(text.split()) for text in texts])),
    )
    noise = {}
    for name, radius in vat.radii.items():
        rows = sentence_rows(tagger, clean.batch, name)
        noise[name] = radius * unit_by_sentence(
            torch.randn(len(rows), tagger.backbone.embedders[name].weight.shape[1]), rows, 15
        )
    assert (
        vat(clean).mean()
        > 10 * vat.divergence_from(clean.distribution.detach())(clean.rerun(noise).distribution).mean()
    )


def test_a_tiny_gradient_still_gives_a_unit_direction_and_a_zero_one_none():
    rows = unit_by_sentence(torch.tensor([[3e-30, 0], [0, 4e-30], [0, 0]]), torch.tensor([0, 0, 1]), 2)
    torch.testing.assert_close(rows, torch.tensor([[0.6, 0], [0, 0.8], [0, 0]]))


@with_and_without_crf
def test_at_is_the_gold_loss_one_radius_up_its_gradient(decoder):
    tagger = tiny_tagger({"model.decoder": decoder})
    clean, zeros = tagger(tagger.batch(SHORT[:1])), torch.zeros(3, 12, requires_grad=True)
    gold = tuple(clean.batch.tags[0].tolist())
    (gradient,) = torch.autograd.grad(
        -enumeration.log_probs(clean.rerun({"words": zeros}).distribution, 0)[gold], zeros
    )
    expected = -enumeration.log_probs(clean.rerun({"words": 2 * gradient / gradient.norm()}).distribution, 0)[gold]
    at = build({"type": "at", "word_radius": 2, "character_radius": 0}, tagger)
    assert_same_loss_and_gradients(at(clean)[0], expected, tagger)


@with_and_without_crf
def test_entropy(decoder):
    tagger = tiny_tagger({"model.decoder": decoder})
    clean = tagger(tagger.batch(SHORT))
    expected = enumeration.entropy(clean.distribution, 0)
    assert_same_loss_and_gradients(build("entropy", tagger)(clean)[0], expected, tagger)


@with_and_without_crf
def test_the_mean_teacher_is_sharpened_and_the_students_words_are_hidden(decoder):
    tagger, average = tiny_tagger({"model.decoder": decoder}), tiny_tagger({"model.decoder": decoder}).eval()
    clean, teacher = (
        tagger(tagger.batch(SHORT)),
        build({"type": "mean_teacher", "hide_words": 0.7, "sharpen": 2}, tagger, average),
    )
    torch.manual_seed(1)
    student = clean.rerun(dropout="fresh", hide_words=0.7).distribution
    torch.manual_seed(1)
    expected = enumeration.kl(average(clean.batch).distribution.sharpen(2), student, 0)
    assert_same_loss_and_gradients(teacher(clean)[0], expected, tagger)


@with_and_without_crf
def test_cvt_matches_each_view_to_the_marginals(decoder):
    tagger = tiny_tagger({"model.decoder": decoder})
    cvt, clean = build("cvt", tagger), tagger(tagger.batch(SHORT))
    target, expected = clean.rerun(dropout="off").distribution.marginals()[1, 0], 0
    for name, states in views(clean.encoding, clean.batch.mask).items():
        predicted = cvt.heads[f"{name}_view"](states[1, 0]).softmax(0)
        expected += sum(p * math.log(p / q) for p, q in zip(target.tolist(), predicted.tolist(), strict=True) if p) / 5
    assert cvt(clean)[1].item() == approx(expected, rel=1e-4)


def test_cvt_can_match_the_views_of_a_damaged_sentence_to_the_moving_average():
    tagger, average = tiny_tagger(), tiny_tagger().eval()
    cvt = build({"type": "cvt", "learn_from_average": True, "hide_words": 0.7}, tagger, average)
    clean = tagger(tagger.batch(SHORT[:1]))
    torch.manual_seed(1)
    student = clean.rerun(dropout="fresh", hide_words=0.7)
    torch.manual_seed(1)
    target, expected = average(clean.batch).distribution.marginals()[0], 0
    for name, states in views(student.encoding, clean.batch.mask).items():
        predicted = cvt.heads[f"{name}_view"](states[0]).log_softmax(1)
        expected += (target.xlogy(target) - target * predicted).sum().item() / 5
    assert cvt(clean).item() == approx(expected, rel=1e-4)


def test_the_recipes_cvt_and_mean_teacher_run_each_network_once_between_them():
    tagger, average = tiny_tagger(), tiny_tagger().eval()
    passes = []
    for name, each in (("student", tagger), ("teacher", average)):
        each.decoder.register_forward_hook(lambda *_, name=name: passes.append(name))
    clean = tagger(tagger.batch(RAW))
    nodes = assemble_config("few_label")["regularizers"]
    for name in ("cvt", "mean_teacher"):
        build(nodes[name], tagger, average)(clean)
    assert sorted(passes) == ["student", "teacher"]


@pytest.mark.parametrize("encoder", ["lstm", "gru"])
def test_each_view_is_blind_to_what_it_must_not_see(encoder):
    tagger = tiny_tagger({"model.encoder": {"type": encoder, "hidden_size": 6}}).eval()

    def seen(words):
        run = tagger(tagger.batch([Sentence(words), Sentence(["two"] * 7)]))
        return {name: states[0, 2] for name, states in views(run.encoding, run.batch.mask).items()}

    base = seen(["two"] * 5)
    changed = [seen(["eggs" if place == edited else "two" for place in range(5)]) for edited in range(5)]
    felt = {
        name: [place for place in range(5) if not torch.allclose(changed[place][name], base[name], atol=1e-6)]
        for name in base
    }
    assert felt == {
        "forward": [0, 1, 2],
        "backward": [2, 3, 4],
        "future": [0, 1],
        "past": [3, 4],
        "full": [0, 1, 2, 3, 4],
    }


def test_self_training_learns_only_from_confident_sentences():
    tagger, teacher = tiny_tagger(), tiny_tagger().eval()
    clean = tagger(tagger.batch(SHORT))
    readings = [enumeration.probabilities(teacher(clean.batch).distribution, row) for row in (0, 1)]
    threshold = sum(max(each.values()) for each in readings) / 2  # the one-word sentence is the surer
    expected = -enumeration.log_probs(clean.distribution, 1)[max(readings[1], key=readings[1].get)].item()
    assert build({"type": "self_training", "threshold": threshold}, tagger, teacher)(clean).tolist() == approx(
        [0, expected]
    )


def test_distillation_matches_tags_by_name_across_schemes():
    tagger, teacher = tiny_tagger(), tiny_tagger({"vocabulary.scheme": "BIOES"}).eval()
    clean = tagger(tagger.batch(SHORT[:1]))
    p, q = (
        {
            tuple(each.vocabulary.tags.decode(path)): x
            for path, x in enumeration.probabilities(run.distribution, 0).items()
        }
        for each, run in ((teacher, teacher(teacher.batch(SHORT[:1]))), (tagger, clean))
    )
    loss = build({"type": "distillation", "k": 100}, tagger, teacher)(clean)
    assert loss.item() == approx(sum(p[tags] * math.log(p[tags] / q[tags]) for tags in p), rel=1e-4)


def test_a_teacher_with_more_types_than_the_data_still_teaches(model, write, tmp_path, caplog):
    data = write("boil\tO\neggs\tB-food\n\nfry\tO\nrice\tB-food\n")
    patch = {
        "train_data_path": data,
        "validation_data_path": data,
        "regularizers.kd": {"type": "distillation", "teacher_path": str(model)},
    }
    assert 0 < seqvat.train(tiny_config(patch), tmp_path / "run")["training_loss_kd"] < math.inf
    assert "Only one of teacher and student knows appliance" in caplog.text


def test_each_round_of_self_training_teaches_the_next(tmp_path):
    patch = {"regularizers.st": {"type": "self_training", "rounds": 2, "threshold": 0}}
    assert seqvat.train(tiny_config(patch), tmp_path)["training_loss_st"] > 0
    rounds = [
        seqvat.load(tmp_path / folder).archive.config["regularizers"]
        for folder in (".", "teacher/st", "teacher/st/teacher/st")
    ]
    assert [each.get("st", {}).get("rounds") for each in rounds] == [2, 1, None]


@pytest.mark.parametrize("target", ["same", "clean", "average"])
def test_seqvat_measures_from_the_target_that_is_asked_for(target):
    tagger, teacher = tiny_tagger({"model.word_dropout": 0.5}), tiny_tagger().eval()
    seqvat_loss = build({"type": "seqvat", "divergence": "exact", "target": target}, tagger, teacher)
    clean = tagger(tagger.batch(SHORT))
    passes = {"same": clean, "clean": clean.rerun(dropout="off"), "average": teacher(clean.batch)}
    other = clean.rerun(dropout="fresh")
    expected = [enumeration.kl(passes[target].distribution.detach(), other.distribution, row) for row in range(2)]
    assert_same_loss_and_gradients(seqvat_loss.loss_against_target(clean)(other), torch.stack(expected), tagger)


def test_the_harm_of_hiding_a_word_is_the_slope_of_the_loss_at_its_gate():
    tagger = tiny_tagger().double()
    clean = tagger(tagger.batch(SHORT))
    target, embedder = clean.undamaged().distribution, tagger.backbone.embedders["words"]
    torch.manual_seed(1)
    harm = harm_of_hiding(clean, lambda run: target.kl(run.distribution))
    torch.manual_seed(1)
    gates = torch.empty(4).uniform_(0.25, 0.75).double()
    to_unknown = embedder.weight[0] - embedder.weight[embedder.inputs(clean.batch)["ids"]]

    def loss_at(gates):
        return target.kl(clean.rerun({"words": gates[:, None] * to_unknown}, dropout="off").distribution).sum().item()

    slopes = [(loss_at(gates + step) - loss_at(gates - step)) / 2e-4 for step in 1e-4 * torch.eye(4).double()]
    assert harm.tolist() == approx(slopes, rel=1e-3)


@pytest.mark.parametrize("share", [0.2, 0.5])
def test_the_most_harmful_words_are_hidden_most_often_and_the_share_holds(share):
    batch = tiny_tagger().batch([Sentence(["a"] * 3), Sentence(["a"] * 50)])
    harm = torch.randn(53)
    chances = chances_by_rank(harm, batch, share)
    for words in (slice(3), slice(3, 53)):
        assert chances[words].argsort().tolist() == harm[words].argsort().tolist()
    assert chances[3:].mean().item() == approx(share, abs=0.01)


def test_the_words_that_seqvat_chooses_are_hidden_from_the_mean_teachers_student_too(monkeypatch):
    monkeypatch.setattr(
        "seqvat.regularizers.virtual_adversarial.chances_by_rank", lambda *_: torch.tensor([1.0, 0, 0, 1])
    )
    tagger, teacher = tiny_tagger({"model.encoder.dropout": 0}), tiny_tagger().eval()
    nodes = {"a": {"type": "mean_teacher", "sharpen": 1}, "b": {"type": "seqvat", "perturbation": "words"}}
    regularizers = {name: build(node | {"hide_words": 0.4}, tagger, teacher) for name, node in nodes.items()}
    batch = tagger.batch(SHORT)
    _, losses = Objective(tagger, regularizers)("supervised", 0, Share(batch, 1.0), None)
    student = tagger(batch).rerun(dropout="off", hide_words=torch.tensor([1.0, 0, 0, 1]))
    assert losses["a"] == approx(teacher(batch).distribution.kl(student.distribution).sum().item())


def test_one_config_trains_a_teacher_and_distils_it(tmp_path):
    model = tiny_config({"model.encoder": {"type": "gru", "hidden_size": 4}})["model"]
    distillation = {"type": "distillation", "teacher_config": {"model": model, "trainer": {"max_steps": 2}}}
    config = tiny_config({"regularizers.taught": distillation})
    assert seqvat.train(config, tmp_path / "run")["training_loss_taught"] > 0
    encoders = [
        seqvat.load(tmp_path / each).description.config["model"]["encoder"] for each in ("run", "run/teacher/taught")
    ]
    assert [each["type"] for each in encoders] == ["lstm", "gru"]
    with pytest.raises(ConfigError, match=r"regularizers\.taught\.teacher_config\.trainer\.steps: unknown key"):
        seqvat.train(config, tmp_path / "other", overrides={"regularizers.taught.teacher_config.trainer.steps": 1})
