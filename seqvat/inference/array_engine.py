"""Tagging without torch: a network that gives arrays of scores, and chains in NumPy to decode them."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache

import numpy as np

from seqvat.data.lexicon import Lexicon
from seqvat.data.sentence import Sentence
from seqvat.data.tagset import TagSet
from seqvat.inference.batches import WORDS_WHEN_TAGGING, Array, tagging_groups
from seqvat.inference.chains import Chains, k_best
from seqvat.inference.consistency import consistency_by_group
from seqvat.inference.found_spans import probable_spans, spans_on_path, with_merged_probabilities
from seqvat.inference.head_outputs import HeadOutput
from seqvat.inference.pairs import Pairs, PairScorer
from seqvat.inference.readings import Reading, readings_of

Network = Callable[[Sequence[Sentence]], list[Array]]
"""The scores of the tags and then of each head: a row a word, or for a sentence label a row a sentence.

A relation head gives the vectors of its words.
"""


@dataclass(frozen=True)
class ChainDecoder:
    """Turns a network's scores into readings.

    `table` (L + 2, L) holds the transitions, then the start and the end scores, all divided by the temperature.
    """

    tagset: TagSet
    table: Array
    temperature: float
    kind: type[Chains] = Chains

    def chains(self, scores: Array, lengths: Array, *, calibrated: bool = True) -> Chains:
        """Return the chains of sentences of `lengths`, whose `scores` (W, L) lie end to end."""
        table, ends = self.table.astype(np.float32), lengths.cumsum()
        scores = scores.astype(np.float32)
        if calibrated:
            scores /= self.temperature
        else:
            table *= self.temperature
        scores[ends - lengths] += table[-2]
        scores[ends - 1] += table[-1]
        return self.kind(scores, lengths, table[:-2])

    def read(
        self, scores: Array, lengths: Array, top_k: int = 0, span_threshold: float | None = None, sure: float = math.inf
    ) -> list[Reading]:
        """Return a reading for each sentence. With no `span_threshold`, its spans are those of the best sequence.

        Where that sequence is more probable than `sure`, it is the only alternative.
        """
        chains, tagset = self.chains(scores, lengths), self.tagset
        if span_threshold and tagset.has_spans:
            found = probable_spans(chains.marginals, chains.next_tags, lengths, tagset, span_threshold)
        else:
            path, conditionals = chains.best
            found = spans_on_path(path, chains.marginals, conditionals, lengths, tagset)
            if tagset.has_merged_types:
                found = with_merged_probabilities(found, chains.marginals, chains.next_tags, lengths, tagset)
        readings = readings_of(found, chains.marginals, lengths, tagset)
        if top_k:
            self._add_alternatives(readings, chains, top_k, sure)
        return readings

    def _add_alternatives(self, readings: Sequence[Reading], chains: Chains, top_k: int, sure: float) -> None:
        path, conditionals = chains.best
        best_log_probs = chains.log_probs(path, conditionals).tolist()
        best_prefixes = cache(chains.best_prefixes)
        for reading, start, best_log_prob in zip(readings, chains.starts.tolist(), best_log_probs, strict=True):
            words = slice(start, start + len(reading.tags))
            if top_k == 1 or math.exp(best_log_prob) > sure:
                ranked = [(path[words].tolist(), 0.0)]
            else:
                prefixes, pointers = best_prefixes()
                ranked = k_best(prefixes[words], pointers[words], chains.transitions, top_k)
            _, best_score = ranked[0]
            log_z = best_score - best_log_prob
            for tags, score in ranked:
                reading.alternatives.append((self.tagset.decode(tags), min(1.0, math.exp(score - log_z))))


@dataclass(frozen=True)
class ArrayTagger:
    """Reads sentences with a network that gives arrays, as the NumPy and ONNX engines both do."""

    network: Network
    decoder: ChainDecoder
    heads: Sequence[tuple[HeadOutput, ChainDecoder | PairScorer]] = ()
    consistency: float = 0.0
    rules: Lexicon = field(default_factory=Lexicon)
    span_threshold: float | None = None
    words_a_batch: int = WORDS_WHEN_TAGGING

    def read(self, sentences: Sequence[Sentence], top_k: int = 0) -> list[Reading]:
        groups = list(tagging_groups(sentences, self.words_a_batch))
        lengths = [np.array([len(sentences[place]) for place in places]) for places in groups]
        outputs = [self._scores([sentences[place] for place in places]) for places in groups]

        def marginals(group: int, added: Array) -> Array:
            # As in torch, this comes before the temperature, which must not change the best tags.
            return self.decoder.chains(outputs[group][0] + added, lengths[group], calibrated=False).marginals

        shifts = consistency_by_group(sentences, groups, self.decoder.tagset, self.consistency, marginals)
        readings = [Reading()] * len(sentences)
        for group, (scores, *scores_of_heads) in enumerate(outputs):
            if shifts:
                scores = scores + shifts[group]
            found = self.decoder.read(scores, lengths[group], top_k, self.span_threshold)
            for (head, decoder), of_head in zip(self.heads, scores_of_heads, strict=True):
                found = head.add_to(found, _ArrayScores(decoder, of_head, lengths[group]))
            for place, reading in zip(groups[group], found, strict=True):
                readings[place] = reading
        return readings

    def _scores(self, sentences: Sequence[Sentence]) -> list[Array]:
        """Return the network's outputs, with the tags that the rules forbid made impossible."""
        scores, *of_heads = self.network(sentences)
        if self.rules:
            scores = scores + self.rules.rule_scores(sentences, self.decoder.tagset)
        return [scores, *of_heads]


@dataclass(frozen=True)
class _ArrayScores:
    """One head's output of the network, for sentences of `lengths`, and what decodes it."""

    decoder: ChainDecoder | PairScorer
    scores: Array
    lengths: Array

    def label_probabilities(self) -> Array:
        assert isinstance(self.decoder, ChainDecoder)
        return self.decoder.chains(self.scores, np.ones_like(self.lengths)).marginals

    def readings(self, top_k: int, span_threshold: float | None = None, sure: float = math.inf) -> list[Reading]:
        assert isinstance(self.decoder, ChainDecoder)
        return self.decoder.read(self.scores, self.lengths, top_k, span_threshold, sure)

    def pair_probabilities(self, pairs: Pairs) -> Array:
        assert isinstance(self.decoder, PairScorer)
        return self.decoder.probabilities(self.scores, pairs)
