"""Heads for further layers of spans, which may overlap those of the tags."""

from collections.abc import Sequence
from typing import Any

from torch import Tensor

from seqvat.common.schema import PositiveInt, Probability
from seqvat.data.sentence import Sentence, tags_of
from seqvat.data.spans import OUTSIDE, Tags, from_layers, to_layers
from seqvat.modules.batch import Inputs
from seqvat.modules.decoders.crf import Crf
from seqvat.modules.heads.base import Head
from seqvat.modules.structures import LinearChain


class SpanLayer(Head):
    """A further CRF over the words."""

    marks_spans = True

    def __init__(self, *, input_dim: int, **options: Any) -> None:
        super().__init__(**options)
        self.crf = Crf(input_dim=input_dim, tagset=self.tagset)

    def forward(self, states: Tensor, mask: Tensor, inputs: Inputs) -> LinearChain:
        return self.crf.chain(states, mask)


@Head.register("inner_spans")
class InnerSpans(SpanLayer):
    """A further CRF, for the spans that lie `depth` layers inside those of the tags."""

    def __init__(self, *, depth: PositiveInt = 1, threshold: Probability = 0.3, **options: Any) -> None:
        self.depth = depth
        super().__init__(threshold=threshold, **options)

    def gold(self, sentence: Sentence) -> Tags:
        if self.depth <= len(sentence.inner_tags):
            inner = sentence.inner_tags[self.depth - 1]
        else:
            inner = [OUTSIDE] * len(sentence)
        return _unknown_where_the_tags_are(inner, sentence)


@Head.register("separate_spans")
class SeparateSpans(SpanLayer):
    """A further CRF, for the spans of some `types`, wherever they lie. The model's tags then have the other types.

    A training file that has a `head`, or whose spans overlap those of another file, gets one of these by itself.
    """

    def __init__(self, *, types: Sequence[str], threshold: Probability = 0.4, **options: Any) -> None:
        self.types = types
        super().__init__(threshold=threshold, **options)

    def gold(self, sentence: Sentence) -> Tags:
        spans = (span for span in from_layers(sentence.inner_tags) if span.label in self.types)
        outer, *_ = to_layers(spans, len(sentence)) or [[OUTSIDE] * len(sentence)]
        return _unknown_where_the_tags_are(outer, sentence)


def _unknown_where_the_tags_are(layer: Tags, sentence: Sentence) -> Tags:
    pairs = zip(tags_of(sentence), layer, strict=True)
    return [None if outer is None and tag == OUTSIDE else tag for outer, tag in pairs]
