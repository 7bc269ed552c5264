"""Contract checks for plugin authors. Each takes a component's config and raises `AssertionError`.

```python
def test_my_encoder():
    seqvat.testing.check_encoder({"type": "my_encoder", "hidden_size": 8})
```
"""

import tempfile
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch

from seqvat.api.predictor import load
from seqvat.common.config import LIBRARY, Config, apply_overrides
from seqvat.common.plugins import import_plugins
from seqvat.common.schema import check
from seqvat.data.pool import Pool
from seqvat.data.sentence import Sentence
from seqvat.data.spans import to_iob2
from seqvat.evaluation.metrics import Metrics
from seqvat.formats.readers import DatasetReader
from seqvat.formats.reading import read_labelled
from seqvat.models.tagger import Tagger
from seqvat.modules.decoders.energy.decoder import EnergyDecoder
from seqvat.modules.decoders.energy.term import EnergyTerm, scores_of_paths
from seqvat.modules.heads import Head
from seqvat.modules.structures import LinearChain, SecondOrderChain
from seqvat.regularizers.teachers import Taught, Teacher
from seqvat.training.experiment import Experiment, assemble_config
from seqvat.training.run import train

__all__ = [
    "check_decoder",
    "check_embedder",
    "check_encoder",
    "check_energy_term",
    "check_head",
    "check_reader",
    "check_regularizer",
    "check_train_save_load",
    "tiny_config",
]

Node = str | Mapping[str, Any]

SENTENCES = [
    Sentence(["Boil", "two", "free-range", "eggs", "!"], ["O", "B-quantity", "B-food", "I-food", "O"]),
    Sentence(["eggs"], ["B-food"]),
    Sentence(["two", "é\u200b", "two"], ["B-quantity", "O", "B-quantity"]),
]


def tiny_config(patch: Mapping[str, Any] | None = None) -> Config:
    """Return a config that trains in a second on the sample data, with `patch` applied as `-o` would."""
    import_plugins()
    config = {
        "train_data_path": str(LIBRARY / "cooking/train.conll"),
        "validation_data_path": str(LIBRARY / "cooking/dev.conll"),
        "unlabeled_data_path": str(LIBRARY / "cooking/test.conll"),
        "tokenizer": {"type": "whitespace"},
        "model": {
            "embedders": {
                "words": {"type": "word", "dim": 12},
                "characters": {"type": "character_cnn", "dim": 6, "filters": [2, 2, 4]},
            },
            "encoder": {"type": "lstm", "hidden_size": 10, "num_layers": 2},
        },
        "data_loader": {"batch_size": 8, "unlabeled_batch_size": 8},
        "trainer": {"max_steps": 4, "optimizer": {"lr": 0.02}},
    }
    return apply_overrides(config, patch or {})


def tiny_tagger(patch: Mapping[str, Any] | None = None) -> Tagger:
    """Return the untrained model of `tiny_config(patch)`, with the vocabulary of `SENTENCES`."""
    return _untrained(tiny_config(patch), SENTENCES)


def check_reader(reader: Node, path: str | Path) -> list[Sentence]:
    """Check that a reader yields well-formed sentences, and the same ones each time. Return them, in IOB2."""
    import_plugins()
    built = check(reader, DatasetReader, "dataset_reader").build(tokenizer=None)
    first, second = (read_labelled(built, str(path)).sentences for _ in range(2))
    assert first == second, "reading the file twice gave different sentences"
    return first


def check_embedder(embedder: Node) -> None:
    """Check that an embedder gives one vector a word, and that `compose` after `lookup` is the same as calling it."""
    tagger = _check_model({"model.embedders": {"words": None, "characters": None, "tested": embedder}})
    tested, batch = tagger.backbone.embedders["tested"], tagger.batch(SENTENCES)
    inputs = tested.inputs(batch)
    vectors, rows, owners = tested(inputs), tested.lookup(inputs, None), tested.row_words(inputs)
    assert vectors.shape == (len(batch.word_sentence), tested.output_dim), "expected (words in the batch, output_dim)"
    assert len(rows) == len(vectors if owners is None else owners), "row_words must name a word for each row of lookup"
    _assert_close(tested(inputs, None, torch.zeros_like(rows)), vectors, "a perturbation of zero changed the result")


def check_encoder(encoder: Node) -> None:
    """Check that an encoder's output has `output_dim`, and that padding does not change it."""
    _check_model({"model.encoder": encoder})


def check_decoder(decoder: Node) -> None:
    """Check that a decoder's predictions obey the tag scheme, and that their probabilities agree with each other."""
    tagger = _check_model({"model.decoder": decoder})
    assert all(to_iob2(tags) == tags for tags in tagger.tag(SENTENCES)), "a prediction breaks the tag scheme"
    for _, distribution in tagger.predict_distributions(SENTENCES):
        best = distribution.log_prob(distribution.best())
        _assert_close(distribution.topk(3)[1][:, 0], best, "best() is not the first of topk()")
        _assert_close(distribution.marginals().sum(2), distribution.mask.to(best), "marginals do not sum to 1 at words")


def check_energy_term(term: Node) -> None:
    """Check that a term gives one score a sentence, which ignores padding and has a gradient for soft labels.

    Any `as_chain` or `as_triples` must give the scores that `forward` does. A decoder with the term must train.
    """
    decoder = {"type": "energy", "terms": {"chain": "linear_chain", "tested": term}, "inference": "k_best"}
    tagger = tiny_tagger({"model.decoder": decoder}).eval()
    assert isinstance(tagger.decoder, EnergyDecoder)
    tested, batch = tagger.decoder.energy.terms["tested"], tagger.batch(SENTENCES)
    states, mask, num_tags = tagger.decoder.energy.backbone(batch).states, batch.mask, len(batch.tagset)
    labels = (torch.randn(*mask.shape, num_tags).softmax(2) * mask[..., None]).requires_grad_()
    scores = tested(labels, mask, states)
    assert scores.shape == (len(batch),), f"expected one score a sentence, got the shape {tuple(scores.shape)}"
    assert scores.isfinite().all(), "a score is not finite"
    for row, sentence in enumerate(SENTENCES):
        alone = tested(*(each[row : row + 1, : len(sentence)] for each in (labels, mask, states)))
        _assert_close(alone[0], scores[row], "a sentence's score depends on padding or on its neighbours")
    _assert_exact_forms_agree(tested, states, mask, num_tags)
    if tested.as_chain() is None:
        assert scores.requires_grad, "the score has no gradient for the labels, which mean field and descent need"
    check_decoder(decoder)


def _assert_exact_forms_agree(term: EnergyTerm, states: torch.Tensor, mask: torch.Tensor, num_tags: int) -> None:
    paths = torch.randint(num_tags, (len(mask), 20, mask.shape[1]))
    no_scores, zeros = torch.zeros(*mask.shape, num_tags), torch.zeros(num_tags)
    expected = scores_of_paths(term, paths, mask, states, num_tags).double()
    chain, triples = term.as_chain(), term.as_triples()
    if chain is not None:
        exact = LinearChain(
            no_scores, zeros.diag() + chain.transitions, mask, start=zeros + chain.start, end=zeros + chain.end
        )
        _assert_close(exact.score(paths), expected, "as_chain gives other scores than forward")
    if triples is not None:
        second = SecondOrderChain.extending(LinearChain(no_scores, zeros.diag(), mask), triples)
        found = second.log_prob(paths) + second.log_partition[:, None]
        _assert_close(found, expected, "as_triples gives other scores than forward")


def check_head(head: Node) -> None:
    """Check that a head's distribution has the shape of its target, ignores padding, and survives saving.

    It is tried under the name "intent", on data with intents or with one layer of inner spans.
    """
    import_plugins()
    kind = "nested" if check(head, Head, "model.heads.intent").cls.marks_spans else "intents"
    files = {"train_data_path": "train.jsonl", "validation_data_path": "dev.jsonl"}
    paths = {key: str(LIBRARY / f"cooking_{kind}" / name) for key, name in files.items()}
    config = tiny_config({"model.heads.intent": head, "unlabeled_data_path": None, **paths})
    sentences = check_reader("auto", paths["train_data_path"])[:40]
    tagger = _untrained(config, sentences)
    assert tagger.heads, "the head finds no target in the sample data"
    batch = tagger.batch(sentences)
    tested, distribution = tagger.heads["intent"], tagger(batch).heads["intent"]
    shape = (len(batch), batch.mask.shape[1] if tested.marks_spans else 1, len(tested.tagset))
    assert distribution.scores.shape == shape, f"expected scores of the shape {shape}"
    _assert_trains(-tested.gold_log_prob(distribution, batch), tagger)
    _assert_ignores_padding(tagger, sentences)
    check_train_save_load(config)


def check_regularizer(regularizer: Node) -> None:
    """Check that a regularizer gives one finite loss a sentence, which reaches the weights, and that its run loads."""
    patch = {"regularizers.tested": regularizer, "trainer.moving_average": 0.9}
    check_train_save_load(tiny_config(patch))
    tagger, average = tiny_tagger(patch), tiny_tagger(patch).eval()
    tested = Experiment.from_config(tiny_config(patch)).build_regularizers(tagger, average, SENTENCES, SENTENCES)[
        "tested"
    ]
    if isinstance(tested, Taught):  # a run attaches a finished model; any model serves here
        tested.teacher = Teacher(average, tagger, tested.k)
    clean = tagger(tagger.batch(SENTENCES))
    tested.before_step(tested.start_step)
    tested.prepare(clean)
    loss = tested(clean)
    assert loss.shape == (len(SENTENCES),), f"expected one loss a sentence, got the shape {tuple(loss.shape)}"
    _assert_trains(loss, tagger)


def check_train_save_load(config: Mapping[str, Any]) -> Metrics:
    """Check that a config trains, and that its archive scores on dev exactly what the run reported."""
    with tempfile.TemporaryDirectory() as folder:
        metrics = train(config, folder, device="cpu")
        predictor = load(folder, device="cpu")
    config = Experiment.from_config(assemble_config(config)).to_config()
    assert config["validation_data_path"], "the config needs a validation_data_path"
    scores = predictor.evaluate(
        config["validation_data_path"], reader=config["validation_dataset_reader"] or config["dataset_reader"]
    )
    for name, value in scores.items():
        assert value == metrics[f"best_validation_{name}"], f"{name} changed when the model was saved and loaded"
    return metrics


def _untrained(config: Config, sentences: list[Sentence]) -> Tagger:
    experiment = Experiment.from_config(config)
    vocabulary = experiment.vocabulary.collect(sentences, Counter(), has_spans=True)
    tagger = experiment.model.build(vocabulary=vocabulary, labelled=sentences)
    for embedder in tagger.all_embedders():
        embedder.initialize(sentences, Pool())
    return tagger


def _check_model(patch: Mapping[str, Any]) -> Tagger:
    tagger = tiny_tagger(patch)
    clean = tagger(tagger.batch(SENTENCES))
    assert clean.encoding.states.shape[2] == tagger.backbone.encoder.output_dim, "the encoder's output_dim is wrong"
    _assert_close(
        clean.rerun().distribution.scores, clean.distribution.scores, "a rerun must repeat: draw randomness from torch"
    )
    _assert_trains(clean.loss(), tagger)
    _assert_ignores_padding(tagger, SENTENCES)
    config = tiny_config(patch)
    uses_raw_text = Experiment.from_config(config).uses_raw_text
    check_train_save_load(config if uses_raw_text else config | {"unlabeled_data_path": None})
    return tagger


def _assert_ignores_padding(tagger: Tagger, sentences: list[Sentence]) -> None:
    in_a_batch = tagger.eval()(tagger.batch(sentences)).distributions
    for row, sentence in enumerate(sentences):
        for together, alone in zip(in_a_batch, tagger(tagger.batch([sentence])).distributions, strict=True):
            problem = "a sentence's scores depend on padding or on its neighbours"
            _assert_close(together.scores[row, : len(sentence)], alone.scores[0], problem)


def _assert_trains(loss: torch.Tensor, tagger: Tagger) -> None:
    assert loss.isfinite().all(), "the loss is not finite"
    assert loss.requires_grad, "the loss has no gradient"
    loss.sum().backward()
    gradients = [parameter.grad for parameter in tagger.parameters() if parameter.grad is not None]
    assert all(gradient.isfinite().all() for gradient in gradients), "a gradient is not finite"
    assert any(gradient.any() for gradient in gradients), "no gradient reaches the model"


def _assert_close(actual: torch.Tensor, expected: torch.Tensor, problem: str) -> None:
    torch.testing.assert_close(actual, expected, atol=1e-4, rtol=1e-4, msg=problem)
