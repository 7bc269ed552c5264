"""The engine of an exported folder: its network in ONNX Runtime, and its chains in NumPy."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from seqvat.common.model_paths import DESCRIPTION, HEAD_TRANSITIONS, HEAD_WEIGHTS, NETWORK, TRANSITIONS
from seqvat.common.upgrade import FORMAT, refuse_if_newer, upgrade
from seqvat.data.catalogue import Catalogue
from seqvat.data.features import (
    Features,
    NgramFeatures,  # noqa: F401
    columns_read_by,
)
from seqvat.data.glossary import Glossary
from seqvat.data.lexicon import (
    Lexicon,
    MatchFeatures,  # noqa: F401 - importing features registers them
)
from seqvat.data.pieces import PieceFeatures  # noqa: F401
from seqvat.data.rule_tokenizer import RuleTokenizer
from seqvat.data.segmenters import Segmenter
from seqvat.data.sentence import Sentence
from seqvat.data.tagset import TagSet
from seqvat.data.tokenizers import Tokenizer, for_typed_text
from seqvat.inference.array_engine import ArrayTagger, ChainDecoder
from seqvat.inference.batches import Array
from seqvat.inference.pairs import Pairing, PairScorer
from seqvat.inference.predictor import Description
from seqvat.inference.readings import HeadOutput


class OnnxEngine:
    """An exported folder. `stored` is its `tagger.json`, if that is to differ from the one in the folder."""

    def __init__(self, folder: Path, stored: dict[str, Any] | None = None, *, threads: int = 1) -> None:
        self.folder, self.threads = folder, threads
        self.stored = stored = stored or _read_description(folder)
        features = [Features.by_name(each["type"]).from_json(each["settings"]) for each in stored["features"]]
        segmenter, heads = dict(stored["segmenter"]), stored.get("heads", [])
        rules, glossary = Lexicon.from_json(stored.get("rules", ())), Glossary(**stored.get("glossary", {}))
        self.description = Description(
            tokenizer=RuleTokenizer(**stored["tokenizer"]),
            segmenter=Segmenter.by_name(segmenter.pop("type"))(**segmenter),
            tagset=TagSet(**stored["tags"]),
            heads=list(map(_head_output, heads)),
            columns=columns_read_by(features),
            rules=rules,
            glossary=glossary,
            catalogue=Catalogue(
                [*Lexicon.from_json(stored.get("catalogue", ())).lists, *rules.lists], glossary.mentions
            ),
            held_out=stored.get("held_out", ()),
            profile=stored.get("profile", {}),
            example=stored.get("example", ""),
            words=stored.get("words") or _words(stored),
        )
        decoders = [
            (head, PairScorer(head.pairing, dict(np.load(folder / HEAD_WEIGHTS.format(number), allow_pickle=False))))
            if head.pairing
            else (head, _chain_decoder(heads[number], folder / HEAD_TRANSITIONS.format(number)))
            for number, head in enumerate(self.description.heads)
        ]
        network, decoder = (
            _OnnxNetwork(folder / NETWORK, features, threads),
            _chain_decoder(stored, folder / TRANSITIONS),
        )
        consistency, span_threshold = stored.get("consistency", 0.0), stored.get("span_threshold")
        self.read = ArrayTagger(network, decoder, decoders, consistency, rules, span_threshold).read


def stored_lists(lexicon: Lexicon) -> dict[str, Any]:
    """Those that act outside the network."""
    catalogue = Lexicon(entries for entries in lexicon.lists if entries.ids and not entries.are_rules)
    return {"rules": lexicon.rules.to_json(), "catalogue": catalogue.to_json()}


def _head_output(head: dict[str, Any]) -> HeadOutput:
    pairing = Pairing(**head["pairing"]) if "pairing" in head else None
    return HeadOutput(head["name"], TagSet(**head["tags"]), head["threshold"], pairing)


def _chain_decoder(output: dict[str, Any], table: Path) -> ChainDecoder:
    return ChainDecoder(TagSet(**output["tags"]), np.load(table, allow_pickle=False), output["temperature"])


def _words(stored: dict[str, Any]) -> list[str]:
    """Those that it has vectors for."""
    return sorted({word for each in stored["features"] for word in each["settings"].get("words", ())})


def _read_description(folder: Path) -> dict[str, Any]:
    """In today's format."""
    description: dict[str, Any] = json.loads((folder / DESCRIPTION).read_bytes())
    refuse_if_newer(version := description["format_version"], folder)
    if version == FORMAT:
        return description
    segmenter = upgrade({"segmenter": description.get("segmenter")}, version)["segmenter"]
    description |= {"format_version": FORMAT, "segmenter": segmenter}
    tokenizer: Tokenizer = RuleTokenizer(**description["tokenizer"])
    if version <= 2 and (tokenizer.style == "spacy" or tokenizer.marks or tokenizer.keep):  # only `auto` gave those
        tokenizer = for_typed_text(tokenizer, _words(description), has_spans=description["tags"]["scheme"] != "plain")
    return description | {"tokenizer": asdict(tokenizer)}


class _OnnxNetwork:
    def __init__(self, path: Path, features: Sequence[Features], threads: int) -> None:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        self._session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
        self._input_names = [each.name for each in self._session.get_inputs()]
        self._features = features

    def __call__(self, sentences: Sequence[Sentence]) -> list[Array]:
        lengths = np.array([len(sentence) for sentence in sentences])
        inputs = {"mask": (mask := np.arange(lengths.max()) < lengths[:, None])}
        for number, features in enumerate(self._features):
            inputs |= {f"{name}_{number}": array for name, array in features(sentences).items()}
        outputs = self._session.run(None, {name: inputs[name] for name in self._input_names})
        return [scores[mask[:, : scores.shape[1]]] for scores in outputs]  # a sentence label has one position
