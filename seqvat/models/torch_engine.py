"""From a tagger's distributions in torch to readings."""

from collections.abc import Sequence

from seqvat.data.sentence import Sentence
from seqvat.inference.readings import PATHS_OF_A_LAYER, HeadOutput, Reading
from seqvat.models.tagger import Tagger
from seqvat.modules.structures.reading import read_distribution


def head_outputs(tagger: Tagger) -> list[HeadOutput]:
    return [
        HeadOutput(name, head.tagset, head.threshold, getattr(head, "pairing", None))
        for name, head in tagger.heads.items()
    ]


def read_in_torch(tagger: Tagger, sentences: Sequence[Sentence], top_k: int = 0) -> list[Reading]:
    readings = [Reading()] * len(sentences)
    for places, distribution, heads in tagger.predict_with_heads(sentences):
        group = tagger.read(distribution, top_k)
        for head in head_outputs(tagger):
            if head.pairing:
                own = heads[head.name]
                is_pair = own.mask.roll(-1, 1)  # a sentence's last position is no pair
                is_pair[:, -1] = False
                group = head.with_relations(group, head.pairs_in(group), own.marginals()[is_pair].cpu().numpy())
            elif head.tagset.has_spans:
                layers = read_distribution(heads[head.name], head.tagset, PATHS_OF_A_LAYER)
                group = list(map(head.with_layer, group, layers))
            else:
                group = list(map(head.with_label, group, heads[head.name].marginals()[:, 0].tolist()))
        for place, reading in zip(places, group, strict=True):
            readings[place] = reading
    return readings
