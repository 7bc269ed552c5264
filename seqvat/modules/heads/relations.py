from collections.abc import Sequence
from itertools import chain

import numpy as np
import torch
from torch import Tensor, nn

from seqvat.common.schema import PositiveInt, Probability, Rate
from seqvat.data.sentence import Sentence, relations_of
from seqvat.data.spans import Relation, Span
from seqvat.data.vocabulary import Vocabulary
from seqvat.inference.pairs import FORBIDDEN, NO_RELATION, STRETCHES, Pairing, Pairs, PairScorer
from seqvat.modules.batch import Batch, Inputs, pad_rows, unpad_rows
from seqvat.modules.heads.base import Head, NothingToLearn
from seqvat.modules.structures import Independent, TagDistribution


@Head.register("relations")
class Relations(Head):
    """A relation, or none, for each ordered pair of spans in a sentence that are at most `max_distance` words apart.

    One hidden layer reads the strongest features of both spans, of the words between and of those around, with the
    types, the distance and the spans between. A relation joins only types that it joined in the training data.
    Its probability includes those of its two spans.
    """

    links_spans = True

    def __init__(
        self,
        *,
        name: str,
        input_dim: int,
        vocabulary: Vocabulary,
        labelled: Sequence[Sentence],
        word_size: PositiveInt = 128,
        hidden_size: PositiveInt = 128,
        dropout: Rate = 0.3,
        max_distance: PositiveInt = 50,
        threshold: Probability = 0.3,
    ) -> None:
        seen = {(head.label, label, tail.label) for each in labelled for head, tail, label in relations_of(each) or ()}
        signatures = vocabulary.accumulate(f"signatures of {name}", sorted(map("\t".join, seen)))
        if not signatures:
            raise NothingToLearn
        first_types = vocabulary.memory.get(f"types of {name}", ())
        self.pairing = Pairing([each.split("\t") for each in signatures], max_distance, first_types)
        vocabulary.accumulate(f"labels of {name}", self.pairing.labels)
        super().__init__(name=name, vocabulary=vocabulary, labelled=(), threshold=threshold)
        self.words = nn.Linear(input_dim, word_size)
        self.combine = nn.Linear(STRETCHES * word_size, hidden_size)
        self.facts = nn.EmbeddingBag(self.pairing.num_facts, hidden_size, mode="sum")
        nn.init.normal_(self.facts.weight, std=0.1)
        self.classify = nn.Linear(hidden_size, len(self.tagset))
        self.dropout = nn.Dropout(dropout)

    def word_vectors(self, states: Tensor) -> Tensor:
        return self.words(states).relu()

    def scorer(self) -> PairScorer:
        return PairScorer(self.pairing, {name: each.float().cpu().numpy() for name, each in self.state_dict().items()})

    def pairs(self, sentences: Sequence[Sentence], spans: Sequence[Sequence[Span]]) -> Pairs:
        return self.pairing.pairs(spans, np.array([len(sentence) for sentence in sentences]))

    def inputs_for(self, pairs: Pairs, batch: Batch) -> Inputs:
        """Return the arrays that describe these pairs.

        Each sentence gets one position more than it has pairs, so that none is empty. That one has no relation.
        """
        starts, sizes = pairs.stretches.reshape(-1, 2)[:, 0], np.ptp(pairs.stretches, axis=2).ravel()
        bags = sizes.cumsum() - sizes
        counts = np.bincount(pairs.sentence, minlength=len(batch))[:, None]
        positions = np.arange(counts.max() + 1)
        arrays = {
            "words": (starts - bags).repeat(sizes) + np.arange(sizes.sum()),
            "bags": bags,
            "facts": pairs.facts,
            "allowed": pairs.allowed,
            "is_pair": positions < counts,
            "mask": positions <= counts,
        }
        return {name: torch.from_numpy(array).to(batch.device) for name, array in arrays.items()}

    def forward(self, states: Tensor, mask: Tensor, inputs: Inputs) -> Independent:
        words = self.dropout(self.word_vectors(unpad_rows(states, mask))).float()
        peaks = nn.functional.embedding_bag(inputs["words"], words, inputs["bags"], mode="max")
        hidden = self.combine(peaks.view(-1, self.combine.in_features)) + self.facts(inputs["facts"])
        scores = self.classify(self.dropout(hidden.relu())).masked_fill(~inputs["allowed"], FORBIDDEN)
        only_none = torch.full((len(self.tagset),), FORBIDDEN, device=scores.device)
        only_none[0] = 0
        return Independent(
            pad_rows(scores, inputs["is_pair"]).where(inputs["is_pair"][..., None], only_none), inputs["mask"]
        )

    def gold_log_prob(self, distribution: TagDistribution, batch: Batch) -> Tensor:
        targets = self.targets(batch.sentences, batch.original.pairs[self.name])
        known = [labels[0] is not None for labels in targets]
        numbers = torch.tensor(self.tagset.encode(list(chain.from_iterable(targets))), device=batch.device)
        return distribution.log_prob(pad_rows(numbers, distribution.mask)) * torch.tensor(known, device=batch.device)

    def targets(
        self, sentences: Sequence[Sentence], pairs: Pairs, relations: Sequence[Sequence[Relation] | None] = ()
    ) -> list[list[str | None]]:
        """Return the labels of each sentence's positions: by its own relations, unless others are given."""
        relations = relations or list(map(relations_of, sentences))
        tables = [{each[:2]: each.label for each in reversed(given or ())} for given in relations]
        targets: list[list[str | None]] = [[] for _ in sentences]
        for row, head, tail, allowed in zip(
            *(each.tolist() for each in (pairs.sentence, pairs.head, pairs.tail, pairs.allowed)), strict=True
        ):
            label = tables[row].get((pairs.spans[head], pairs.spans[tail]), NO_RELATION)
            targets[row].append(
                label if label in self.tagset.index and allowed[self.tagset.index[label]] else NO_RELATION
            )
        return [
            [None] * (len(labels) + 1) if given is None else [*labels, NO_RELATION]
            for labels, given in zip(targets, relations, strict=True)
        ]
