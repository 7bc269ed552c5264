"""An archive opened without torch, which starts several times sooner and tags faster."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any, Self

import numpy as np
import safetensors.numpy

from seqvat.common.errors import SeqvatError
from seqvat.data.sentence import Sentence
from seqvat.inference.array_engine import ArrayTagger, ChainDecoder
from seqvat.inference.numpy_network import EMBEDDERS, LstmNetwork, Weights
from seqvat.models.archive_file import ArchiveFile, description_of, stored_segmenter
from seqvat.models.spacy_rules import with_cached_rules

_KNOWN_KEYS = {"embedders", "encoder", "decoder", "word_dropout", "consistency"}
_WORDS_A_BATCH = 3_000  # nothing is padded, but larger batches outgrow the processor's cache


class NumpyEngine:
    """It keeps its `file`, and the `device` where torch is to put the model if that is asked for."""

    def __init__(self, file: ArchiveFile, device: str) -> None:
        self.file, self.device = file, device
        self.read = _build_tagger(file).read
        self.read([Sentence(["a", "trial"])])
        self.description = description_of(
            file.vocabulary,
            tokenizer=with_cached_rules(file.tokenizer),
            segmenter=stored_segmenter(file.config).build(),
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


def _is_small(model: Mapping[str, Any]) -> bool:
    return (
        {key for key, value in model.items() if value} <= _KNOWN_KEYS
        and all(embedder["type"] in EMBEDDERS for embedder in model["embedders"].values())
        and model["encoder"]["type"] == "lstm"
        and model["decoder"]["type"] in ("crf", "softmax", "energy")
        and model["decoder"].get("inference", "network") == "network"  # an energy's network is a softmax
    )


def _build_tagger(file: ArchiveFile) -> ArrayTagger:
    model, vocabulary, weights = file.config["model"], file.vocabulary, safetensors.numpy.load(file.weights)

    def under(prefix: str) -> Weights:
        return {name.removeprefix(prefix): array for name, array in weights.items() if name.startswith(prefix)}

    embedders = [
        EMBEDDERS[settings["type"]](settings, vocabulary, under(f"backbone.{name}_embedder."))
        for name, settings in model["embedders"].items()
    ]
    network = LstmNetwork(embedders, under("backbone.encoder."), under("decoder.projection."), model["encoder"])
    table = np.where(np.vstack(vocabulary.tags.legal_moves()), 0.0, -np.inf)
    if model["decoder"]["type"] == "crf":
        table += np.vstack([weights[f"decoder.{name}"] for name in ("transitions", "start", "end")])
    temperature = float(weights["temperature"])
    decoder = ChainDecoder(vocabulary.tags, table / temperature, temperature)
    consistency, rules = model.get("consistency", 0.0), vocabulary.lexicon.rules
    return ArrayTagger(network, decoder, consistency=consistency, rules=rules, words_a_batch=_WORDS_A_BATCH)
