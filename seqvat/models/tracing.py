"""From a tagger in torch to an ONNX graph, which an archive and an export both hold."""

import io
import json
import math
import random
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from seqvat.common.errors import SeqvatError, first_line
from seqvat.data.features import Features
from seqvat.data.sentence import Sentence, Source
from seqvat.inference.batches import Array
from seqvat.inference.description import Description
from seqvat.inference.graph import TAGS, Graph, features_of, wired_tagger
from seqvat.inference.graph_weights import OPSET, WeightedGraph
from seqvat.inference.onnx_network import OnnxNetwork
from seqvat.inference.predictor import Engine
from seqvat.inference.readings import Reading
from seqvat.models.tagger import Tagger
from seqvat.models.torch_engine import read_in_torch
from seqvat.modules.backbone import Backbone
from seqvat.modules.batch import Batch, pad_rows
from seqvat.modules.decoders.crf import Crf
from seqvat.modules.decoders.energy.decoder import EnergyDecoder
from seqvat.modules.decoders.softmax import Softmax
from seqvat.modules.embedders import TokenEmbedder
from seqvat.modules.embedders.transformer import Transformer
from seqvat.modules.heads import Head
from seqvat.modules.heads.relations import Relations
from seqvat.modules.structures import Independent, LinearChain, TagDistribution

_BATCHES = [(1,), (2, 3, 7, 7, 12, 20, 33), (70, 150), (600,)]  # lengths; the last is over a transformer's window
_TOLERANCE = 0.02


def trace(tagger: Tagger, description: Description) -> Graph:
    """Return the graph of a tagger on the CPU, once it has proved to read as the tagger does. Otherwise say why not."""
    _refuse_if_unsupported(tagger)
    # The lengths differ, so that tracing takes the paths that handle padding.
    texts = (["an", "example", "to", "trace", "an"], ["shorter", "one"])
    example = tagger.batch([Sentence(words, columns=description.known_columns(len(words))) for words in texts])
    graph = Graph(_traced_network(tagger, example), _wiring(tagger, description), _tables(tagger, example))
    _compare_with_tagger(graph, tagger, description)
    return graph


def features_of_inputs(tagger: Tagger) -> list[Any]:
    """Return what makes the graph's inputs, in their order."""
    return [part.features for part in _parts_with_features(tagger).values()]


def weights_of(tagger: Tagger) -> dict[str, Array]:
    return {name: weight.numpy() for name, weight in tagger.state_dict().items()}


def relation_weights(tagger: Tagger) -> dict[str, Mapping[str, Array]]:
    return {head.name: head.scorer().weights for head in tagger.relation_heads}


def pretrained_matrices(tagger: Tagger, *, only_int8: bool = False) -> list[str]:
    """Return the names of the matrices of a tagger's transformers, or only of those that are set to `int8`.

    LoRA's updates are left out: they are too narrow to gain from it.
    """
    names = []
    for path, module in tagger.named_modules():
        if isinstance(module, Transformer) and (module.int8 or not only_int8):
            weights = module.model.named_parameters(prefix=f"{path}.model")
            names += [name for name, weight in weights if weight.dim() == 2 and ".lora_" not in name]
    return names


class _Scorer(nn.Module):
    """Arrays in, and out the scores (B, T, L) of the tags and then of each head."""

    def __init__(self, tagger: Tagger, keys: Sequence[Sequence[str]]) -> None:
        super().__init__()
        self.tagger = tagger  # its only module, so that a weight's name is `WEIGHT_PREFIX` and its name in an archive
        self.keys = keys

    def forward(self, mask: Tensor, *arrays: Tensor) -> tuple[Tensor, ...]:
        backbone, decoder = self.tagger.backbone, self.tagger.decoder
        remaining = iter(arrays)
        inputs = ({key: next(remaining) for key in keys} for keys in self.keys)
        of_embedders = [next(inputs) for _ in backbone.embedders]  # every copy of a backbone reads the same arrays

        @cache
        def states(backbone: Backbone) -> Tensor:
            vectors = [embedder(each) for embedder, each in zip(backbone.embedders.values(), of_embedders, strict=True)]
            return backbone.encoder(pad_rows(torch.cat(vectors, dim=1), mask), mask)

        def scores(head: Any) -> Tensor:
            if head.links_spans:  # the rest of it needs the spans, and runs in NumPy
                return head.word_vectors(states(backbone))
            return head(states(backbone), mask, next(inputs) if head.features else {}).scores

        projection: Any = decoder.projection
        tags_backbone = backbone
        if isinstance(decoder, EnergyDecoder) and decoder.inference != "network":
            tags_backbone, projection = decoder.energy.backbone, decoder.energy.unary
        return projection(states(tags_backbone)), *map(scores, self.tagger.heads.values())


def _parts_with_features(tagger: Tagger) -> dict[str, TokenEmbedder | Head]:
    """Return the embedders and heads that have inputs, by config key, in the order of the network's inputs."""
    parts: dict[str, TokenEmbedder | Head] = {
        f"model.embedders.{name}": embedder for name, embedder in tagger.backbone.embedders.items()
    }
    return parts | {f"model.heads.{name}": head for name, head in tagger.heads.items() if head.features}


def _refuse_if_unsupported(tagger: Tagger) -> None:
    kind = type(tagger.decoder)
    if not any((kind.forward, kind.decode) == (known.forward, known.decode) for known in (Crf, Softmax, EnergyDecoder)):
        raise SeqvatError(
            f"only the crf, softmax and energy decoders can be exported, not {tagger.decoder.registered_name()}"
        )
    if isinstance(tagger.decoder, EnergyDecoder) and not tagger.decoder.is_one_chain:
        exact = "" if tagger.decoder.energy.high_order_terms() else ', or the energy itself with "exact"'
        raise SeqvatError(
            f"model.decoder.inference is {tagger.decoder.inference}, and only a linear chain can be exported. "
            f"""Export the network with -o '{{"model.decoder.inference": "network"}}'{exact}"""
        )
    for key, part in _parts_with_features(tagger).items():
        if not (isinstance(part.features, Features) and part.features.registered_name()):
            raise SeqvatError(
                f"{key} makes its inputs with code of its own. To export it, register that as `Features`."
            )


def _traced_network(tagger: Tagger, example: Batch) -> bytes:
    """Return the serialised graph. Its weights are inputs, so it is small, and quick to write."""
    inputs = [part.inputs(example) for part in _parts_with_features(tagger).values()]
    arrays = {"mask": example.mask} | {
        f"{key}_{n}": array for n, each in enumerate(inputs) for key, array in each.items()
    }
    axes = {name: {axis: f"{name}_axis{axis}" for axis in range(array.dim())} for name, array in arrays.items()}
    outputs = {"scores": axes["mask"]}
    for number, head in enumerate(tagger.heads.values()):
        outputs[f"head_{number}"] = {0: axes["mask"][0]} if head.labels_sentences() else axes["mask"]
    stream: Any = io.BytesIO()
    # The tracing exporter, because torch.export cannot yet give an LSTM a dynamic length.
    with (
        warnings.catch_warnings(action="ignore"),
        torch.no_grad(),
        _without_fused_attention(),
        _naming_what_onnx_lacks(),
    ):
        torch.onnx.export(
            _Scorer(tagger, [list(each) for each in inputs]).eval(),
            tuple(arrays.values()),
            stream,
            input_names=list(arrays),
            output_names=list(outputs),
            dynamic_axes=axes | outputs,
            opset_version=OPSET,
            export_params=False,
            do_constant_folding=False,
            dynamo=False,
        )
    return stream.getvalue()


@contextmanager
def _without_fused_attention() -> Iterator[None]:
    """Turn off the fast path of torch's own attention layers, which is one operator that ONNX lacks."""
    was_enabled = torch.backends.mha.get_fastpath_enabled()
    torch.backends.mha.set_fastpath_enabled(False)
    try:
        yield
    finally:
        torch.backends.mha.set_fastpath_enabled(was_enabled)


@contextmanager
def _naming_what_onnx_lacks() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # a plugin's code can fail in any way on traced values
        raise SeqvatError(f"this model's network cannot be written in ONNX: {first_line(error)}") from error


def _wiring(tagger: Tagger, description: Description) -> dict[str, Any]:
    heads = zip(description.heads, tagger.heads.values(), strict=True)
    features = features_of_inputs(tagger)
    return {
        "features": [{"type": each.registered_name(), "settings": each.to_json()} for each in features],
        "heads": [output.to_json() | {"temperature": float(head.temperature)} for output, head in heads],
        "temperature": float(tagger.temperature),
        "consistency": tagger.consistency,
        "span_threshold": tagger.span_threshold,
        "int8": pretrained_matrices(tagger, only_int8=True),
    }


def _tables(tagger: Tagger, example: Batch) -> dict[str, Array]:
    _, chain, of_heads = next(tagger.predict_with_heads(example.sentences))
    tables = {TAGS: _table(chain)}
    for number, (name, head) in enumerate(tagger.heads.items()):
        if not isinstance(head, Relations):
            tables[str(number)] = _table(of_heads[name])
    return tables


def _table(distribution: TagDistribution) -> Array:
    if isinstance(distribution, LinearChain):
        return torch.vstack([distribution.transitions, distribution.start, distribution.end]).detach().numpy()
    if isinstance(distribution, Independent):
        num_tags = distribution.scores.shape[2]
        return np.zeros((num_tags + 2, num_tags))
    raise SeqvatError(f"a graph is decoded as a LinearChain or an Independent, not a {type(distribution).__name__}")


def _compare_with_tagger(graph: Graph, tagger: Tagger, description: Description) -> None:
    """Raise unless the graph, in floats, reads made-up sentences of many lengths as the tagger does."""
    batches = _made_up_batches(description)
    try:
        expected = [reading for batch in batches for reading in read_in_torch(tagger, batch, top_k=1)]
        read = _engine_in_floats(graph, tagger, description)
        found = [reading for batch in batches for reading in read(batch, 1)]
    except Exception as error:  # onnxruntime has many of its own, and a plugin may fail on a long sentence
        raise SeqvatError(f"this model or its graph fails on a trial sentence: {first_line(error)}") from error
    differing = sum(not _agree(*pair) for pair in zip(expected, found, strict=True))
    if differing:
        raise SeqvatError(
            f"the graph differs from the model on {differing} of {len(found)} trial sentences. "
            "A part of this model does not survive tracing."
        )


def _engine_in_floats(graph: Graph, tagger: Tagger, description: Description) -> Engine:
    model, initializers = WeightedGraph(graph.onnx, weights_of(tagger)).for_session()
    features = features_of(json.loads(json.dumps(graph.wiring)))  # as they are once they have been stored
    network = OnnxNetwork(model, features, torch.get_num_threads(), initializers)
    return wired_tagger(network, graph.wiring, description, graph.tables, relation_weights(tagger)).read


def _made_up_batches(description: Description) -> list[list[Sentence]]:
    chance = random.Random(0)
    known = [*description.words[:1_000], "Unheard-of", "1,024", "."]

    def sentence(length: int) -> Sentence:
        words, neighbours = chance.choices(known, k=length), chance.choices(known, k=length % 3)
        columns = description.known_columns(length)
        return Sentence(words, columns=columns, source=Source(before=neighbours, after=neighbours))

    return [[sentence(length) for length in lengths] for lengths in _BATCHES]


def _agree(one: Reading, other: Reading) -> bool:
    """Return whether two readings have the same probabilities. Their tags may differ where rounding breaks a tie."""
    tables: list[tuple[Mapping[Any, float], Mapping[Any, float]]] = [
        (one.spans, other.spans),
        (one.inner_spans, other.inner_spans),
        (one.relations, other.relations),
        *((one.labels[name], other.labels[name]) for name in one.labels),
    ]
    if any(abs(mine[key] - theirs[key]) > _TOLERANCE for mine, theirs in tables for key in mine.keys() & theirs.keys()):
        return False
    has_same_pairs = one.tags == other.tags  # which a relation head's probability depends on
    best = (
        reading.alternatives[0][1] * (reading.heads_probability if has_same_pairs else 1) for reading in (one, other)
    )
    return math.isclose(*best, rel_tol=_TOLERANCE, abs_tol=1e-300)
