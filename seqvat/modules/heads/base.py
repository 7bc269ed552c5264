from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import ClassVar

import torch
from torch import Tensor, nn

from seqvat.common.registry import Registrable
from seqvat.common.schema import Probability
from seqvat.data.features import Arrays
from seqvat.data.sentence import Sentence
from seqvat.data.spans import Tags
from seqvat.data.tagset import Scheme, TagSet
from seqvat.data.vocabulary import Vocabulary
from seqvat.modules.batch import Batch, Inputs
from seqvat.modules.decoders.base import gold_log_prob
from seqvat.modules.structures import TagDistribution


class NothingToLearn(Exception):
    """The training data has no example of a head's target, so the model is built without that head."""


class Head(nn.Module, Registrable, ABC):
    """A further output on the encoder's states: a decoder with a target of its own.

    The target is the sentence label of the head's name, as a sequence of one tag; or, with `marks_spans`, the
    layer of span tags that `gold` gives. `labelled` is the training data, and is empty when a saved model loads.

    An answer that is less probable than `threshold` is withheld.
    """

    supplied = ("name", "input_dim", "vocabulary", "labelled")
    marks_spans: ClassVar[bool] = False
    links_spans: ClassVar[bool] = False

    features: Callable[[Sequence[Sentence]], Arrays] | None = None
    """Makes the `inputs` of `forward`, for a head that reads more than the states."""
    temperature: Tensor

    def __init__(
        self, *, name: str, vocabulary: Vocabulary, labelled: Sequence[Sentence], threshold: Probability = 0.0
    ) -> None:
        super().__init__()
        self.name = name
        self.threshold = threshold
        scheme: Scheme = vocabulary.tags.scheme if self.marks_spans else "plain"
        seen = TagSet.covering((tag for sentence in labelled for tag in self.gold(sentence)), scheme)
        self.tagset = TagSet(vocabulary.accumulate(f"labels of {name}", seen.labels), scheme)
        if not self.tagset.labels or self.tagset.has_spans != self.marks_spans:
            raise NothingToLearn
        self.register_buffer("temperature", torch.ones(()))

    @classmethod
    def labels_sentences(cls) -> bool:
        return not (cls.marks_spans or cls.links_spans)

    @abstractmethod
    def forward(self, states: Tensor, mask: Tensor, inputs: Inputs) -> TagDistribution:
        """Return a distribution over `tagset`, from `states` (B, T, input_dim): 1 long for a label, T for spans."""

    def gold(self, sentence: Sentence) -> Tags:
        """Return the target's tags, with None for any that is unknown."""
        return [sentence.labels.get(self.name)]

    def inputs(self, batch: Batch) -> Inputs:
        """Return what `features` makes of a batch."""
        return batch.inputs(self, self.features) if self.features else {}

    def gold_log_prob(self, distribution: TagDistribution, batch: Batch) -> Tensor:
        """(B,) log p(the target), summing over what is unknown: so zero for a sentence without this target."""
        targets = [as_target(self.gold(sentence), sentence, self.tagset) for sentence in batch.sentences]
        return gold_log_prob(distribution, Batch(targets, self.tagset, batch.device))


def as_target(tags: Tags, sentence: Sentence, tagset: TagSet) -> Sentence:
    """Return a head's gold tags for a sentence, in the form in which a decoder's come."""
    return Sentence([""] * len(tags), tags, types=sentence.types if tagset.has_spans else None)
