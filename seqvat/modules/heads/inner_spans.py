from typing import Any

from torch import Tensor

from seqvat.common.schema import PositiveInt, Probability
from seqvat.data.sentence import Sentence, tags_of
from seqvat.data.spans import OUTSIDE, Tags
from seqvat.modules.batch import Inputs
from seqvat.modules.decoders.crf import Crf
from seqvat.modules.heads.base import Head
from seqvat.modules.structures import LinearChain


@Head.register("inner_spans")
class InnerSpans(Head):
    """A further CRF, for the spans that lie `depth` layers inside those of the tags."""

    marks_spans = True

    def __init__(self, *, input_dim: int, depth: PositiveInt = 1, threshold: Probability = 0.3, **options: Any) -> None:
        self.depth = depth
        super().__init__(threshold=threshold, **options)
        self.crf = Crf(input_dim=input_dim, tagset=self.tagset)

    def gold(self, sentence: Sentence) -> Tags:
        if self.depth <= len(sentence.inner_tags):
            inner = sentence.inner_tags[self.depth - 1]
        else:
            inner = [OUTSIDE] * len(sentence)
        pairs = zip(tags_of(sentence), inner, strict=True)
        return [None if outer is None and tag == OUTSIDE else tag for outer, tag in pairs]

    def forward(self, states: Tensor, mask: Tensor, inputs: Inputs) -> LinearChain:
        return self.crf.chain(states, mask)
