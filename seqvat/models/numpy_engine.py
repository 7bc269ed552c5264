"""An archive opened without torch, which starts several times sooner and tags faster."""

import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, Self

import numpy as np
import safetensors.numpy

from seqvat.common.errors import SeqvatError
from seqvat.data.features import NgramFeatures
from seqvat.data.sentence import Sentence
from seqvat.data.tagset import TagSet
from seqvat.data.vocabulary import Vocabulary
from seqvat.inference.array_engine import ArrayTagger, ChainDecoder
from seqvat.inference.numpy_heads import Linear, Output, SentenceScores
from seqvat.inference.numpy_network import EMBEDDERS, LstmNetwork, Settings, Weights
from seqvat.inference.pairs import Pairing, PairScorer
from seqvat.inference.readings import HeadOutput, Reading
from seqvat.models.archive_file import ArchiveFile, description_of, stored_segmenter
from seqvat.models.spacy_rules import with_cached_rules

_KNOWN_KEYS = {"embedders", "encoder", "decoder", "word_dropout", "consistency", "span_threshold", "heads"}
_WORDS_A_BATCH = 3_000  # nothing is padded, but larger batches outgrow the processor's cache
_LARGE_CALL = 5_000  # words, which is more than a server reads at once: it must never wait for a compiler
_LARGE_JOB = 100_000  # words in such calls


class NumpyEngine:
    """It keeps its `file`, and the `device` where torch is to put the model if that is asked for."""

    def __init__(self, file: ArchiveFile, device: str) -> None:
        self.file, self.device = file, device
        self._tagger, self._network = _build_tagger(file)
        self._words_until_compiled = _LARGE_JOB
        self.read([Sentence(["a", "trial"])])
        self.description = description_of(
            file.vocabulary,
            tokenizer=with_cached_rules(file.tokenizer),
            segmenter=stored_segmenter(file.config).build(),
            heads=[head for head, _ in self._tagger.heads],
            example=file.meta.get("example", ""),
            config=file.config,
            split=file.split,
        )

    @classmethod
    def if_possible(cls, file: ArchiveFile, device: str) -> Self | None:
        """None unless NumPy has every part of the model. Of a damaged one, torch is left to say what is wrong."""
        with suppress(SeqvatError, safetensors.SafetensorError, ValueError, LookupError, TypeError, AttributeError):
            if device in ("auto", "cpu") and _is_small(file.config["model"]):
                return cls(file, device)
        return None

    def read(self, sentences: Sequence[Sentence], top_k: int = 0) -> list[Reading]:
        if not self._network.kernels and (words := sum(map(len, sentences))) >= _LARGE_CALL:
            self._words_until_compiled -= words
            if self._words_until_compiled <= 0 or "seqvat.inference.compiled" in sys.modules:
                self.compile()
        return self._tagger.read(sentences, top_k)

    def compile(self) -> None:
        """From now on the inner loops run in Numba. That takes a second to start, and some more the very first time."""
        from seqvat.inference import compiled

        self._network.kernels = compiled
        self._tagger = replace(self._tagger, decoder=replace(self._tagger.decoder, kind=compiled.CompiledChains))


def _is_small(model: Mapping[str, Any]) -> bool:
    return (
        {key for key, value in model.items() if value} <= _KNOWN_KEYS
        and all(embedder["type"] in EMBEDDERS for embedder in model["embedders"].values())
        and all(
            head["type"] in ("sentence_label", "inner_spans", "relations") for head in model.get("heads", {}).values()
        )
        and model["encoder"]["type"] == "lstm"
        and model["decoder"]["type"] in ("crf", "softmax", "energy")
        and model["decoder"].get("inference", "network") == "network"  # an energy's network is a softmax
    )


def _build_tagger(file: ArchiveFile) -> tuple[ArrayTagger, LstmNetwork]:
    model, vocabulary, weights = file.config["model"], file.vocabulary, safetensors.numpy.load(file.weights)
    embedders = [
        EMBEDDERS[settings["type"]](settings, vocabulary, _under(f"backbone.{name}_embedder.", weights))
        for name, settings in model["embedders"].items()
    ]
    heads = [
        _head(name, settings, vocabulary, own)
        for name, settings in model.get("heads", {}).items()
        if (own := _under(f"{name}_head.", weights))  # one that had nothing to learn has no weights
    ]
    outputs: list[Output] = [Linear(**_under("decoder.projection.", weights)), *(output for _, output, _ in heads)]
    network = LstmNetwork(embedders, _under("backbone.encoder.", weights), outputs, model["encoder"])
    moves = _under("decoder.", weights) if model["decoder"]["type"] == "crf" else {}
    decoder, decoders = _chain(vocabulary.tags, moves, weights["temperature"]), [(head, own) for head, _, own in heads]
    rules = vocabulary.lexicon.rules
    consistency, span_threshold = model.get("consistency", 0.0), model.get("span_threshold")
    return ArrayTagger(network, decoder, decoders, consistency, rules, span_threshold, _WORDS_A_BATCH), network


def _head(
    name: str, settings: Settings, vocabulary: Vocabulary, weights: Weights
) -> tuple[HeadOutput, Output, ChainDecoder | PairScorer]:
    scheme = vocabulary.tags.scheme if settings["type"] == "inner_spans" else "plain"
    head = HeadOutput(name, TagSet(vocabulary.memory[f"labels of {name}"], scheme), settings["threshold"])
    if settings["type"] == "relations":
        pairing = Pairing(
            [each.split("\t") for each in vocabulary.memory[f"signatures of {name}"]], settings["max_distance"]
        )
        words = Linear(weights["words.weight"], weights["words.bias"], is_rectified=True)
        return replace(head, pairing=pairing), words, PairScorer(pairing, weights)
    decoder = _chain(head.tagset, _under("crf.", weights), weights["temperature"])
    if settings["type"] == "inner_spans":
        return head, Linear(weights["crf.projection.weight"], weights["crf.projection.bias"]), decoder
    projection, svm = (
        Linear(weights[f"{part}.weight"], weights[f"{part}.bias"]) for part in ("projection.1", "ngrams")
    )
    features = NgramFeatures(vocabulary.memory.get(f"n-grams of {name}", []))
    return head, SentenceScores(projection, features, weights["ngrams.idf"], svm, settings["ngram_share"]), decoder


def _chain(tagset: TagSet, crf: Weights, temperature: Any) -> ChainDecoder:
    table = np.where(np.vstack(tagset.legal_moves()), 0.0, -np.inf)
    if crf:
        table += np.vstack([crf[name] for name in ("transitions", "start", "end")])
    return ChainDecoder(tagset, table / float(temperature), float(temperature))


def _under(prefix: str, weights: Weights) -> dict[str, Any]:
    return {name.removeprefix(prefix): array for name, array in weights.items() if name.startswith(prefix)}
