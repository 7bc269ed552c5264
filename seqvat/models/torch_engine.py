"""From a tagger's distributions in torch to readings."""

import math
from collections.abc import Sequence

from torch import Tensor

from seqvat.data.sentence import Sentence
from seqvat.data.tagset import TagSet
from seqvat.inference.readings import PATHS_OF_A_LAYER, HeadOutput, Reading, readings_of
from seqvat.models.tagger import Tagger
from seqvat.modules.structures import TagDistribution


def head_outputs(tagger: Tagger) -> list[HeadOutput]:
    return [
        HeadOutput(name, head.tagset, head.threshold, getattr(head, "pairing", None))
        for name, head in tagger.heads.items()
    ]


def read_in_torch(tagger: Tagger, sentences: Sequence[Sentence], top_k: int = 0) -> list[Reading]:
    readings = [Reading()] * len(sentences)
    for places, distribution, heads in tagger.predict_with_heads(sentences):
        group = read_distribution(distribution, tagger.vocabulary.tags, top_k)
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


def read_paths(distribution: TagDistribution, paths: Tensor, tagset: TagSet) -> list[Reading]:
    """`paths` (B, T) need not be the best."""
    mask, parts = distribution.mask, (paths, distribution.marginals(), distribution.conditionals(paths))
    path, marginals, conditionals = (each[mask].cpu().numpy() for each in parts)
    return readings_of(path, marginals, conditionals, mask.sum(1).cpu().numpy(), tagset)


def read_distribution(distribution: TagDistribution, tagset: TagSet, top_k: int = 0) -> list[Reading]:
    readings = read_paths(distribution, distribution.best(), tagset)
    if top_k:
        paths, log_probs = distribution.topk(top_k)
        for reading, options, scores in zip(readings, paths.tolist(), log_probs.tolist(), strict=True):
            reading.alternatives.extend(
                (tagset.decode(path[: len(reading.tags)]), min(1.0, math.exp(log_prob)))
                for path, log_prob in zip(options, scores, strict=True)
                if log_prob > -math.inf
            )
    return readings
