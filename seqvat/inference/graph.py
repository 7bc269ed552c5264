"""A network as torch traced it, with all that running it needs beside its weights and its description."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from seqvat.data.features import (
    Features,
    NgramFeatures,  # noqa: F401 - importing features registers them
)
from seqvat.data.lexicon import MatchFeatures
from seqvat.data.pieces import PieceFeatures  # noqa: F401
from seqvat.inference.array_engine import ArrayTagger, ChainDecoder, Network
from seqvat.inference.batches import Array
from seqvat.inference.description import Description
from seqvat.inference.head_outputs import HeadOutput, RelationOutput
from seqvat.inference.pairs import PairScorer

WEIGHT_PREFIX = "tagger."
"""An input of a traced graph that is named `tagger.NAME` stands for the archive's weight `NAME`."""

TAGS = "tags"
"""The name of the decoder's table of transitions. A head's has the head's number."""

Wiring = Mapping[str, Any]
"""How to feed and decode a graph: its `features`, its `heads`, and the settings of decoding.

It is an archive's `network.json`, and part of an export's `tagger.json`.
"""

_WORDS_A_CALL = 20_000  # the network divides them into batches by itself


@dataclass(frozen=True)
class Graph:
    """What an archive holds so that its network runs without torch."""

    onnx: bytes
    """A serialised ONNX model that holds no weights: they are among its inputs."""
    wiring: Wiring
    tables: Mapping[str, Array]
    """The transitions of each chain, as `ChainDecoder` takes them."""

    @property
    def int8(self) -> Sequence[str]:
        """The names of the weights that are multiplied in whole numbers."""
        return self.wiring["int8"]

    def with_description(self, description: Description) -> Self:
        """Return the same graph for a model with other lists or other names of types."""
        return replace(self, wiring=rewired(self.wiring, description))


def rewired(wiring: Wiring, description: Description) -> dict[str, Any]:
    """Return a copy of `wiring` with the lists and the heads' names of `description`."""
    features = []
    for each in wiring["features"]:
        if each["type"] == "MatchFeatures":
            each = each | {"settings": MatchFeatures(description.lexicon, description.list_labels).to_json()}
        features.append(each)
    heads = [old | new.to_json() for old, new in zip(wiring.get("heads", []), description.heads, strict=True)]
    return {**wiring, "features": features, "heads": heads}


def features_of(wiring: Wiring) -> list[Features]:
    """Return what makes the graph's inputs, in their order."""
    return [Features.by_name(each["type"]).from_json(each["settings"]) for each in wiring["features"]]


def wired_tagger(
    network: Network,
    wiring: Wiring,
    description: Description,
    tables: Mapping[str, Array],
    relation_weights: Mapping[str, Mapping[str, Array]],
) -> ArrayTagger:
    """Join a graph's network to its decoders. `relation_weights` are those of each relation head, by its name."""
    heads: list[tuple[HeadOutput, ChainDecoder | PairScorer]] = []
    for number, head in enumerate(description.heads):
        if isinstance(head, RelationOutput):
            heads.append((head, PairScorer(head.pairing, relation_weights[head.name])))
        else:
            heads.append((head, ChainDecoder(head.tagset, tables[str(number)], wiring["heads"][number]["temperature"])))
    return ArrayTagger(
        network=network,
        decoder=ChainDecoder(description.tagset, tables[TAGS], wiring["temperature"]),
        heads=heads,
        consistency=wiring.get("consistency", 0.0),
        rules=description.rules,
        span_threshold=wiring.get("span_threshold"),
        words_a_batch=_WORDS_A_CALL,
    )
