"""An archive opened without torch, which starts several times sooner and tags faster."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from importlib.util import find_spec
from typing import Any

import numpy as np
import safetensors.numpy

from seqvat.common.errors import needs_extra
from seqvat.data.features import NgramFeatures
from seqvat.data.sentence import Sentence
from seqvat.data.tagset import TagSet
from seqvat.data.vocabulary import Vocabulary
from seqvat.inference.archive_file import ArchiveFile, blaming, weights_under
from seqvat.inference.array_engine import ArrayTagger, ChainDecoder
from seqvat.inference.description import Description
from seqvat.inference.head_outputs import HeadOutput, LabelOutput, LayerOutput, RelationOutput, SeparateLayerOutput
from seqvat.inference.numpy_heads import Linear, Output, SentenceScores
from seqvat.inference.numpy_network import EMBEDDERS, LstmNetwork, Settings, Weights
from seqvat.inference.pairs import Pairing, PairScorer
from seqvat.inference.readings import Reading

_KNOWN_KEYS = {"embedders", "encoder", "decoder", "word_dropout", "consistency", "span_threshold", "heads"}
_LAYERS = {"inner_spans": LayerOutput, "separate_spans": SeparateLayerOutput}
_WORDS_A_BATCH = 3_000  # nothing is padded, but larger batches outgrow the processor's cache
_LARGE_CALL = 5_000  # words. Short requests never add up to a large job, so none of them waits for a compiler
_LARGE_JOB = 100_000  # words in such calls


class NumpyEngine:
    """Tags with an archive's weights in NumPy. `device` is where torch is to put the model, if that is asked for."""

    def __init__(self, file: ArchiveFile, device: str) -> None:
        self.file = file
        self.device = device
        self._words_until_compiled = _LARGE_JOB
        with blaming(file.path):
            self._tagger, self._network = _build_tagger(file)
            self.read([Sentence(["a", "trial"])])  # weights of the wrong shape are found now, and not in a job
            self.description = file.describe(heads=[head for head, _ in self._tagger.heads])

    @staticmethod
    def can_run(file: ArchiveFile) -> bool:
        """Return whether NumPy has every part of this model. Only its config decides that."""
        with blaming(file.path):
            return not file.meta["plugins"] and _is_small(file.config["model"])

    @property
    def is_compiled(self) -> bool:
        return self._network.kernels is not None

    def read(self, sentences: Sequence[Sentence], top_k: int = 0) -> list[Reading]:
        """Return a reading for each sentence. Once the job has proved large, Numba compiles its inner loops."""
        if not self.is_compiled and _has_numba():
            words = sum(map(len, sentences))
            if words >= _LARGE_CALL:
                self._words_until_compiled -= words
            if self._words_until_compiled <= 0:
                self.compile()
        return self._tagger.read(sentences, top_k)

    def compile(self) -> None:
        """Run the inner loops in Numba from now on. That takes a second to start, and some more the very first time."""
        with needs_extra("compiled"):
            from seqvat.inference import compiled

        self._network.kernels = compiled
        self._tagger = replace(self._tagger, decoder=replace(self._tagger.decoder, kind=compiled.CompiledChains))

    def with_description(self, description: Description) -> "NumpyEngine":
        """Return a copy with the same weights and this description."""
        return NumpyEngine(self.file.with_description(description), self.device)

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the file, and not the caches that were built from it."""
        return NumpyEngine, (self.file, "cpu")


@cache
def _has_numba() -> bool:
    """Return whether Numba is installed. The light install may lack it, and a large job then stays in NumPy."""
    return find_spec("numba") is not None


def _is_small(model: Mapping[str, Any]) -> bool:
    """Return whether a model's config names only components that the NumPy network has."""
    return (
        {key for key, value in model.items() if value} <= _KNOWN_KEYS
        and all(embedder["type"] in EMBEDDERS for embedder in model["embedders"].values())
        and all(head["type"] in ("sentence_label", "relations", *_LAYERS) for head in model.get("heads", {}).values())
        and model["encoder"]["type"] == "lstm"
        and model["decoder"]["type"] in ("crf", "softmax", "energy")
        and model["decoder"].get("inference", "network") == "network"  # an energy's network is a softmax
    )


def _build_tagger(file: ArchiveFile) -> tuple[ArrayTagger, LstmNetwork]:
    model, vocabulary = file.config["model"], file.vocabulary
    weights = safetensors.numpy.load(file.weights)
    embedders = [
        EMBEDDERS[settings["type"]](settings, vocabulary, weights_under(f"backbone.{name}_embedder.", weights))
        for name, settings in model["embedders"].items()
    ]
    outputs: list[Output] = [Linear(**weights_under("decoder.projection.", weights))]
    heads = []
    for name, settings in model.get("heads", {}).items():
        head_weights = weights_under(f"{name}_head.", weights)
        if head_weights:  # a head that had nothing to learn has none
            head, output, decoder = _head(name, settings, vocabulary, head_weights)
            outputs.append(output)
            heads.append((head, decoder))
    network = LstmNetwork(embedders, weights_under("backbone.encoder.", weights), outputs, model["encoder"])
    crf = weights_under("decoder.", weights) if model["decoder"]["type"] == "crf" else {}
    tagger = ArrayTagger(
        network=network,
        decoder=_chain(vocabulary.tags, crf, weights["temperature"]),
        heads=heads,
        consistency=model.get("consistency", 0.0),
        rules=vocabulary.lexicon.rules,
        span_threshold=model.get("span_threshold"),
        words_a_batch=_WORDS_A_BATCH,
    )
    return tagger, network


def _head(
    name: str, settings: Settings, vocabulary: Vocabulary, weights: Weights
) -> tuple[HeadOutput, Output, ChainDecoder | PairScorer]:
    """Return what a head predicts, the layer that gives its scores, and what decodes those."""
    labels, threshold = vocabulary.memory[f"labels of {name}"], settings["threshold"]
    if settings["type"] == "relations":
        signatures = [each.split("\t") for each in vocabulary.memory[f"signatures of {name}"]]
        pairing = Pairing(signatures, settings["max_distance"], vocabulary.memory.get(f"types of {name}", ()))
        words = Linear(weights["words.weight"], weights["words.bias"], is_rectified=True)
        return RelationOutput(name, TagSet(labels, "plain"), threshold, pairing), words, PairScorer(pairing, weights)
    if settings["type"] in _LAYERS:
        tagset = TagSet(labels, vocabulary.tags.scheme)
        decoder = _chain(tagset, weights_under("crf.", weights), weights["temperature"])
        output = _LAYERS[settings["type"]](name, tagset, threshold)
        return output, Linear(**weights_under("crf.projection.", weights)), decoder
    tagset = TagSet(labels, "plain")
    projection = Linear(**weights_under("projection.1.", weights))
    ngrams = NgramFeatures(vocabulary.memory.get(f"n-grams of {name}", []))
    svm = Linear(weights["ngrams.weight"], weights["ngrams.bias"])
    scores = SentenceScores(projection, ngrams, weights["ngrams.idf"], svm, settings["ngram_share"])
    return LabelOutput(name, tagset, threshold), scores, _chain(tagset, {}, weights["temperature"])


def _chain(tagset: TagSet, crf: Weights, temperature: Any) -> ChainDecoder:
    """Return a decoder that allows the legal moves between tags, and scores them by the weights of any `crf`."""
    table = np.where(np.vstack(tagset.legal_moves()), 0.0, -np.inf)
    if crf:
        table += np.vstack([crf[name] for name in ("transitions", "start", "end")])
    return ChainDecoder(tagset, table / float(temperature), float(temperature))
