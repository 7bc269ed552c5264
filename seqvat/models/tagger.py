"""The model: embedders, then an encoder, then a decoder and any further heads."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Annotated, Literal

import torch
from annotated_types import Ge, Le, MinLen
from torch import Tensor, nn

from seqvat.common.cached_property import cached_property
from seqvat.common.errors import ConfigError
from seqvat.common.schema import Lazy, NonNegative, Rate
from seqvat.data.lexicon import Lexicon
from seqvat.data.sentence import Sentence, tags_of
from seqvat.data.spans import Tags, to_spans
from seqvat.data.tagset import TagSet
from seqvat.data.vocabulary import Vocabulary
from seqvat.inference.batches import Array, tagging_groups
from seqvat.inference.consistency import consistency_by_group
from seqvat.inference.pairs import Pairs
from seqvat.inference.readings import Reading
from seqvat.modules.backbone import Backbone, Deltas
from seqvat.modules.batch import Batch, pad_rows
from seqvat.modules.decoders import Decoder
from seqvat.modules.decoders.base import OwnTagging
from seqvat.modules.decoders.crf import Crf
from seqvat.modules.devices import seeded
from seqvat.modules.embedders import TokenEmbedder
from seqvat.modules.encoders import Encoding, Seq2SeqEncoder
from seqvat.modules.heads.base import Head, NothingToLearn
from seqvat.modules.heads.relations import Relations
from seqvat.modules.structures import TagDistribution
from seqvat.modules.structures.reading import read_distribution

HeadDistributions = dict[str, TagDistribution]
"""By the name of the head."""


Group = tuple[list[int], TagDistribution]
"""The places of some sentences, and their distribution."""


class Tagger(nn.Module):
    """The network: embedders, then an encoder, then a decoder.

    `word_dropout` is the share of words treated as unknown in training. Their characters stay.
    `consistency` is how strongly the repeats of a word in one document are drawn to the same type when tagging.
    `span_threshold` is the probability from which a span is predicted; of two that overlap, the likelier stays. With
    null, the spans are those of the most probable tag sequence.
    `heads` are further outputs by name. One whose target is not in the training data is left out.
    """

    supplied = ("vocabulary", "labelled")
    temperature: Tensor

    def __init__(
        self,
        *,
        vocabulary: Vocabulary,
        embedders: Annotated[Mapping[str, Lazy[TokenEmbedder]], MinLen(1)],
        encoder: Lazy[Seq2SeqEncoder],
        decoder: Lazy[Decoder] = Lazy(Crf),
        word_dropout: Rate = 0.1,
        consistency: NonNegative = 0.0,
        span_threshold: Annotated[float, Ge(0.1), Le(1)] | None = 0.4,
        heads: Mapping[str, Lazy[Head]] = {},
        labelled: Sequence[Sentence] = (),
    ) -> None:
        super().__init__()
        self.vocabulary = vocabulary
        self.consistency = consistency
        self.span_threshold = span_threshold
        make_backbone = partial(Backbone, vocabulary, embedders, encoder, word_dropout)
        self.backbone = make_backbone()
        input_dim = self.backbone.encoder.output_dim
        self.decoder = decoder.build(
            input_dim=input_dim, tagset=vocabulary.tags, make_backbone=make_backbone, labelled=labelled
        )
        self.heads: dict[str, Head] = {}
        for name, head in heads.items():
            if "." in name:
                raise ConfigError(f"a name cannot hold a dot: {name!r}", key="heads")
            with suppress(NothingToLearn):
                self.heads[name] = head.build(name=name, input_dim=input_dim, vocabulary=vocabulary, labelled=labelled)
                self.add_module(f"{name}_head", self.heads[name])
        self.register_buffer("temperature", torch.ones(()))

    def forward(self, batch: Batch) -> "Pass":
        return Pass(self, batch, seed=_draw_seed() if self.training else None)

    def batch(self, sentences: Sequence[Sentence], originals: Sequence[Sentence] | None = None) -> Batch:
        return Batch(sentences, self.vocabulary.tags, self.temperature.device, originals)

    @property
    def relation_heads(self) -> list[Relations]:
        return [head for head in self.heads.values() if isinstance(head, Relations)]

    def all_embedders(self) -> list[TokenEmbedder]:
        """Return the embedders of the backbone, and any that the decoder owns."""
        return [module for module in self.modules() if isinstance(module, TokenEmbedder)]

    def predict_distributions(self, sentences: Sequence[Sentence]) -> Iterator[tuple[list[int], TagDistribution]]:
        """Yield calibrated distributions for groups of similar length, each with its places in `sentences`."""
        return ((places, distribution) for places, distribution, _ in self.predict_with_heads(sentences))

    def predict_with_heads(
        self, sentences: Sequence[Sentence]
    ) -> Iterator[tuple[list[int], TagDistribution, HeadDistributions]]:
        """Yield what `predict_distributions` does, and the heads' distributions by name."""
        groups = self._decode(sentences)
        if self.consistency and any(sentence.source.document for sentence in sentences):
            apart = list(groups)
            linked = made_consistent([group[:2] for group in apart], sentences, self.vocabulary.tags, self.consistency)
            groups = ((*group, run) for group, (_, _, run) in zip(linked, apart, strict=True))
        for places, uncalibrated, run in groups:
            distribution = _cooled(uncalibrated, self.temperature)
            for head in self.relation_heads:  # it joins the spans that are predicted in the end, never gold ones
                spans = [to_spans(reading.tags) for reading in self.read(distribution)]
                run.batch.pairs[head.name] = head.pairs(run.batch.sentences, spans)
            calibrated = {name: _cooled(run.heads[name], head.temperature) for name, head in self.heads.items()}
            yield places, distribution, calibrated

    def read(self, distribution: TagDistribution, top_k: int = 0) -> list[Reading]:
        """Return what the model predicts for each sentence of one of its distributions."""
        return read_distribution(distribution, self.vocabulary.tags, top_k, self.span_threshold)

    def tag(self, sentences: Sequence[Sentence]) -> list[list[str]]:
        """Return the predicted tags of each sentence; IOB2 if they mark spans."""
        tags: list[list[str]] = [[] for _ in sentences]
        for places, distribution in self.predict_distributions(sentences):
            for place, reading in zip(places, self.read(distribution), strict=True):
                tags[place] = reading.tags
        return tags

    def _decode(self, sentences: Sequence[Sentence]) -> Iterator[tuple[list[int], TagDistribution, "Pass"]]:
        for places in tagging_groups(sentences):
            batch = self.batch([sentences[place] for place in places])
            with torch.no_grad(), _mode(self, training=False):
                run = self(batch)
                distribution = self.decoder.decode(run.distribution, batch)
            yield places, obeying_rules(distribution, batch, self.vocabulary.lexicon), run


@dataclass(frozen=True, eq=False)
class Pass:
    """One run of a tagger over a batch. It is computed on first use, so an unread pass costs nothing."""

    tagger: Tagger
    batch: Batch
    seed: int | None
    """Decides every dropout mask; None turns dropout off."""
    deltas: Deltas | None = None
    hide_words: float | Tensor | None = None
    with_gradients: bool = field(default_factory=torch.is_grad_enabled)
    opponent: str | None = None
    """The name of the decoder's opponent, such as an energy, if this runs it in place of the model."""
    _shared: "dict[Hashable, Pass]" = field(default_factory=dict, init=False, repr=False)

    @property
    def backbone(self) -> Backbone:
        """The one that this pass runs."""
        return self._own_tagging.backbone if self.opponent else self.tagger.backbone

    @property
    def encoding(self) -> Encoding:
        return self._outputs[0]

    @property
    def distribution(self) -> TagDistribution:
        return self._outputs[1]

    @property
    def heads(self) -> HeadDistributions:
        """The distribution of each head, by name."""
        return self.word_heads | self._relations

    @property
    def word_heads(self) -> HeadDistributions:
        """Those of the heads that read words, and not pairs of spans."""
        return self._outputs[2]

    @property
    def distributions(self) -> list[TagDistribution]:
        """The decoder's and then each head's. They are independent, so their KLs and entropies add up."""
        return [self.distribution, *self.heads.values()]

    def loss(self) -> Tensor:
        """(B,) The supervised loss of the decoder and the heads."""
        return with_losses_of_heads(self.tagger.decoder.loss(self.distribution, self.encoding.states, self.batch), self)

    def rerun(
        self,
        deltas: Deltas | None = None,
        *,
        dropout: Literal["same", "fresh", "off"] = "same",
        hide_words: float | Tensor | None = None,
    ) -> "Pass":
        """Run the same batch again: by default with the same dropout masks, so that only `deltas` differ."""
        return replace(
            self,
            seed=_draw_seed() if dropout == "fresh" else self.seed if dropout == "same" else None,
            deltas=deltas,
            hide_words=self.hide_words if hide_words is None and dropout == "same" else hide_words,
            with_gradients=torch.is_grad_enabled(),
        )

    def undamaged(self) -> "Pass":
        """Return a rerun over the original batch, with no dropout, hidden words or gradients.

        All who ask get the same one.
        """
        if None not in self._shared:
            self._shared[None] = replace(self.rerun(dropout="off"), batch=self.batch.original, with_gradients=False)
        return self._shared[None]

    def damaged(self, hide_words: float) -> "Pass":
        """Return a rerun with fresh dropout and this share of the words hidden. All who ask for it get the same one."""
        if hide_words not in self._shared:
            self._shared[hide_words] = self.rerun(dropout="fresh", hide_words=hide_words)
        return self._shared[hide_words]

    def choose_damage(self, hide_words: float, chances: Tensor) -> None:
        """Make the pass of `damaged(hide_words)` hide each word with a chance of its own, (W,)."""
        self._shared[hide_words] = self.rerun(dropout="fresh", hide_words=chances)

    def by_teacher(self, teacher: Callable[[Batch], "Pass"]) -> "Pass":
        """Return another tagger's pass over the original batch, with no gradients. All who ask get the same one."""
        if teacher not in self._shared:
            self._shared[teacher] = replace(teacher(self.batch.original), with_gradients=False, opponent=self.opponent)
        return self._shared[teacher]

    def pairs(self, head: Relations) -> Pairs:
        """Return the pairs of the gold spans, or where there are none, of those that the first pass to ask predicts."""
        known, sentences = self.batch.original.pairs, self.batch.sentences
        if head.name not in known:
            tags: list[Tags] = list(map(tags_of, sentences))
            if not all(sentence.tags for sentence in sentences):
                tags = [
                    given if any(given) else best
                    for given, best in zip(tags, best_tags(self.distribution, self.batch.tagset), strict=True)
                ]
            known[head.name] = head.pairs(sentences, list(map(to_spans, tags)))
        return known[head.name]

    @cached_property
    def _outputs(self) -> tuple[Encoding, TagDistribution, HeadDistributions]:
        with self._conditions(self.seed):
            return self._run()

    @cached_property
    def _relations(self) -> HeadDistributions:
        heads, batch = self.tagger.relation_heads, self.batch
        if self.opponent or not heads:
            return {}
        inputs = [head.inputs_for(self.pairs(head), batch) for head in heads]
        states = self.encoding.states
        with self._conditions(None if self.seed is None else self.seed + 1):
            return {head.name: head(states, batch.mask, arrays) for head, arrays in zip(heads, inputs, strict=True)}

    @contextmanager
    def _conditions(self, seed: int | None) -> Iterator[None]:
        with (
            torch.set_grad_enabled(self.with_gradients),
            _mode(self.tagger, training=seed is not None),
            nullcontext() if seed is None else seeded(seed, self.batch.device),
        ):
            yield

    def _run(self) -> tuple[Encoding, TagDistribution, HeadDistributions]:
        encoding = self.backbone(self.batch, self.deltas, self.hide_words)
        states, batch = encoding.states, self.batch
        if self.opponent:
            return encoding, self._own_tagging.distribution(states, batch), {}
        heads = {
            name: head(states, batch.mask, head.inputs(batch))
            for name, head in self.tagger.heads.items()
            if not head.links_spans
        }
        return encoding, self.tagger.decoder(states, batch), heads

    @property
    def _own_tagging(self) -> OwnTagging:
        tagging = self.tagger.decoder.opponents()[self.opponent or ""].tagging
        assert tagging
        return tagging


def with_losses_of_heads(loss: Tensor, run: Pass) -> Tensor:
    """(B,) `loss`, plus -log p of each head's target."""
    for name, distribution in run.heads.items():
        loss = loss - run.tagger.heads[name].gold_log_prob(distribution, run.batch)
    return loss


def best_tags(distribution: TagDistribution, tagset: TagSet) -> list[list[str]]:
    paths = zip(distribution.best().tolist(), distribution.mask.sum(1).tolist(), strict=True)
    return [tagset.decode(path[:length]) for path, length in paths]


def _cooled(distribution: TagDistribution, temperature: Tensor) -> TagDistribution:
    return distribution if float(temperature) == 1 else distribution.sharpen(1 / float(temperature))


def _draw_seed() -> int:
    return int(torch.randint(2**62, ()))


@contextmanager
def _mode(module: nn.Module, *, training: bool) -> Iterator[None]:
    if module.training == training:
        yield
        return
    module.train(training)
    try:
        yield
    finally:
        module.train(not training)


def obeying_rules(chain: TagDistribution, batch: Batch, lexicon: Lexicon) -> TagDistribution:
    if not lexicon.rules:
        return chain
    return _plus(chain, lexicon.rule_scores(batch.sentences, batch.tagset))


def made_consistent(groups: list[Group], sentences: Sequence[Sentence], tagset: TagSet, weight: float) -> list[Group]:
    def marginals(group: int, added: Array) -> Array:
        chain = _plus(groups[group][1], added)
        return chain.marginals()[chain.mask].cpu().numpy()

    shifts = consistency_by_group(sentences, [places for places, _ in groups], tagset, weight, marginals)
    if shifts is None:
        return groups
    return [(places, _plus(chain, added)) for (places, chain), added in zip(groups, shifts, strict=True)]


def _plus(chain: TagDistribution, rows: Array) -> TagDistribution:
    return chain.plus(pad_rows(torch.from_numpy(rows).to(chain.scores), chain.mask))
