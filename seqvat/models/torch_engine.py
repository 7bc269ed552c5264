"""From a tagger's distributions in torch to readings."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from seqvat.data.sentence import Sentence
from seqvat.data.tagset import TagSet
from seqvat.inference.batches import Array
from seqvat.inference.head_outputs import HeadOutput, LayerOutput, SeparateLayerOutput, head_output
from seqvat.inference.pairs import Pairs
from seqvat.inference.readings import Reading
from seqvat.models.tagger import Tagger
from seqvat.modules.heads.relations import Relations
from seqvat.modules.heads.span_layers import SeparateSpans
from seqvat.modules.structures import TagDistribution
from seqvat.modules.structures.reading import read_distribution


def head_outputs(tagger: Tagger) -> list[HeadOutput]:
    outputs = []
    for name, head in tagger.heads.items():
        pairing = head.pairing if isinstance(head, Relations) else None
        kind_of_layer = SeparateLayerOutput if isinstance(head, SeparateSpans) else LayerOutput
        outputs.append(head_output(name, head.tagset, head.threshold, pairing, kind_of_layer))
    return outputs


def read_in_torch(tagger: Tagger, sentences: Sequence[Sentence], top_k: int = 0) -> list[Reading]:
    readings = [Reading()] * len(sentences)
    for places, distribution, of_heads in tagger.predict_with_heads(sentences):
        group = tagger.read(distribution, top_k)
        for head in head_outputs(tagger):
            group = head.add_to(group, _TorchScores(of_heads[head.name], head.tagset))
        for place, reading in zip(places, group, strict=True):
            readings[place] = reading
    return readings


@dataclass(frozen=True)
class _TorchScores:
    """One head's distribution over its `tagset`."""

    distribution: TagDistribution
    tagset: TagSet

    def label_probabilities(self) -> Array:
        return self.distribution.marginals()[:, 0].double().cpu().numpy()

    def readings(self, top_k: int, span_threshold: float | None = None, sure: float = math.inf) -> list[Reading]:
        return read_distribution(self.distribution, self.tagset, top_k, span_threshold)

    def pair_probabilities(self, pairs: Pairs) -> Array:
        # The tagger has scored these same pairs, one at each position. A sentence's last position is no pair.
        is_pair = self.distribution.mask.roll(-1, 1)
        is_pair[:, -1] = False
        return self.distribution.marginals()[is_pair].cpu().numpy()
