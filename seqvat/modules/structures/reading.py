"""From a distribution in torch to the readings of its sentences."""

import math

import torch
from torch import Tensor

from seqvat.data.tagset import TagSet
from seqvat.inference.batches import Array
from seqvat.inference.found_spans import NextTags, probable_spans, spans_on_path, with_merged_probabilities
from seqvat.inference.readings import Reading, readings_of
from seqvat.modules.structures.distribution import TagDistribution
from seqvat.modules.structures.linear_chain import LinearChain


def read_distribution(
    distribution: TagDistribution, tagset: TagSet, top_k: int = 0, span_threshold: float | None = None
) -> list[Reading]:
    """Return a reading for each sentence.

    Its spans are those whose own probability reaches `span_threshold`. With none, or with a distribution that is not
    a chain, they are those of the best sequence.
    """
    if span_threshold and tagset.has_spans and isinstance(distribution, LinearChain):
        readings = _read_probable_spans(distribution, tagset, span_threshold)
    else:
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


def read_paths(distribution: TagDistribution, paths: Tensor, tagset: TagSet) -> list[Reading]:
    """Return the readings that have the tags of `paths` (B, T), which need not be the best."""
    mask = distribution.mask
    parts = (paths, distribution.marginals(), distribution.conditionals_since(paths, _span_starts(paths, tagset)))
    path, marginals, conditionals = (each[mask].cpu().numpy() for each in parts)
    lengths = mask.sum(1).cpu().numpy()
    found = spans_on_path(path, marginals, conditionals, lengths, tagset)
    if tagset.has_merged_types and isinstance(distribution, LinearChain):
        found = with_merged_probabilities(found, marginals, _next_tags_of(distribution), lengths, tagset)
    return readings_of(found, marginals, lengths, tagset)


def _span_starts(paths: Tensor, tagset: TagSet) -> Tensor:
    """(B, T) The first word of the span that holds the word before each."""
    _, goes_on = tagset.span_tables
    words = torch.arange(paths.shape[1], device=paths.device)
    starts = words.where(~torch.from_numpy(goes_on).to(paths.device)[paths], 0).cummax(1).values
    return torch.nn.functional.pad(starts[:, :-1], (1, 0))


def _read_probable_spans(chain: LinearChain, tagset: TagSet, threshold: float) -> list[Reading]:
    marginals, lengths = chain.marginals()[chain.mask].cpu().numpy(), chain.mask.sum(1).cpu().numpy()
    found = probable_spans(marginals, _next_tags_of(chain), lengths, tagset, threshold)
    return readings_of(found, marginals, lengths, tagset)


def _next_tags_of(chain: LinearChain) -> NextTags:
    onwards, transitions = chain.onwards()[chain.mask].cpu(), chain.transitions.detach().cpu()

    def next_tags(words: Array, tags_before: Array) -> Array:
        weights = transitions[torch.from_numpy(tags_before)] + onwards[torch.from_numpy(words)]
        return weights.softmax(1).numpy()

    return next_tags
