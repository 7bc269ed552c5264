"""`seqvat export`: a folder that tags without torch, and without seqvat installed."""

from pathlib import Path
from typing import Any

import numpy as np

from seqvat.common.atomic import replacing_in, write_json
from seqvat.common.errors import SeqvatError
from seqvat.common.model_paths import DESCRIPTION, HEAD_TRANSITIONS, HEAD_WEIGHTS, NETWORK, TRANSITIONS
from seqvat.common.upgrade import FORMAT
from seqvat.data.segmenters import Sentences, Whole
from seqvat.inference.graph import TAGS, Graph
from seqvat.inference.graph_weights import WeightedGraph
from seqvat.inference.spacy_rules import tokenizer_rules
from seqvat.models.archive import Archive
from seqvat.models.export_runtime import RUNTIME_PACKAGE, copy_plugins, copy_runtime, package_name, write_package
from seqvat.models.tagger import Tagger
from seqvat.models.tracing import features_of_inputs, pretrained_matrices, relation_weights, trace, weights_of


def export_onnx(archive: Archive, folder: Path, *, int8: bool = False, card: str = "") -> None:
    """Export a model to `folder`, with its model `card`. An earlier export there stays until the new one is whole."""
    # Passed over: what a killed export left, and what an empty disk holds.
    held = [entry for entry in folder.glob("*") if not entry.name.startswith((".draft.", "lost+found"))]
    if held and not (folder / RUNTIME_PACKAGE).is_dir():
        raise SeqvatError(f"{folder} holds files that are not an export. Choose an empty or new folder.")
    if type(archive.segmenter) not in (Sentences, Whole):
        raise SeqvatError("this model's segmenter is a plugin's code, which an export cannot hold")
    tagger = archive.tagger.cpu().eval()
    graph = trace(tagger, archive.description)
    in_integers = pretrained_matrices(tagger) if int8 else []
    network = WeightedGraph(graph.onnx, weights_of(tagger), int8=in_integers, as_small_as_possible=int8)
    with replacing_in(folder) as draft:
        network.save(draft / NETWORK)
        _write_decoding(tagger, graph, draft)
        write_json(draft / DESCRIPTION, _description_json(archive, graph) | {"int8": in_integers})
        copy_runtime(draft)
        write_package(draft, name=package_name(folder), requirements=_copy_features(tagger, draft), card=card)


def _write_decoding(tagger: Tagger, graph: Graph, folder: Path) -> None:
    np.save(folder / TRANSITIONS, graph.tables[TAGS])
    of_relations = relation_weights(tagger)
    for number, name in enumerate(tagger.heads):
        if name in of_relations:
            np.savez(folder / HEAD_WEIGHTS.format(number), **of_relations[name])  # type: ignore[arg-type]
        else:
            np.save(folder / HEAD_TRANSITIONS.format(number), graph.tables[str(number)])


def _description_json(archive: Archive, graph: Graph) -> dict[str, Any]:
    """Return the content of `tagger.json`: the model's description, and how to feed and decode its network."""
    stored = {"format_version": FORMAT, **archive.description.to_json(), **graph.wiring}
    stored["tokenizer"] |= tokenizer_rules(archive.tokenizer)
    return stored


def _copy_features(tagger: Tagger, folder: Path) -> set[str]:
    """Copy the code of any plugin's features, and return the distributions that the features need."""
    features = features_of_inputs(tagger)
    requirements = copy_plugins(features, folder)
    if any(hasattr(each, "tokenizer_json") for each in features):
        requirements.add("tokenizers")
    return requirements
