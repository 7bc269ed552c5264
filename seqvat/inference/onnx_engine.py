"""The engine of an exported folder: its network in ONNX Runtime, and its chains in NumPy."""

import json
import os
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import asdict
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from seqvat.common.model_paths import DESCRIPTION, HEAD_TRANSITIONS, HEAD_WEIGHTS, NETWORK, TRANSITIONS
from seqvat.common.upgrade import FORMAT, refuse_if_newer, upgrade
from seqvat.data.features import (
    Features,
    NgramFeatures,  # noqa: F401 - importing features registers them
    columns_read_by,
)
from seqvat.data.lexicon import (
    MatchFeatures,
)
from seqvat.data.pieces import PieceFeatures  # noqa: F401
from seqvat.data.rule_tokenizer import RuleTokenizer
from seqvat.data.sentence import Sentence
from seqvat.data.tagset import TagSet
from seqvat.data.tokenizers import Tokenizer, for_typed_text
from seqvat.inference.array_engine import ArrayTagger, ChainDecoder
from seqvat.inference.batches import Array
from seqvat.inference.description import Description
from seqvat.inference.head_outputs import HeadOutput, RelationOutput
from seqvat.inference.pairs import PairScorer


class OnnxEngine:
    """An exported folder. `stored` is its `tagger.json`, if that is to differ from the one in the folder."""

    def __init__(self, folder: Path, stored: dict[str, Any] | None = None, threads: int = 1) -> None:
        self.folder = folder
        self.threads = threads
        self.stored = stored or _read_in_todays_format(folder)
        features = [Features.by_name(each["type"]).from_json(each["settings"]) for each in self.stored["features"]]
        from_features: dict[str, Any] = {"columns": columns_read_by(features)}
        for each in features:
            if isinstance(each, MatchFeatures):  # it has all the lists, and not only the rules and catalogues
                from_features |= {"lexicon": each.lexicon, "list_labels": each.labels}
        self.description = Description.from_json(self.stored, **from_features)
        self.read = ArrayTagger(
            network=_OnnxNetwork(folder / NETWORK, features, threads),
            decoder=_chain_decoder(self.stored, folder / TRANSITIONS),
            heads=[(head, self._decoder_of(head, number)) for number, head in enumerate(self.description.heads)],
            consistency=self.stored.get("consistency", 0.0),
            rules=self.description.rules,
            span_threshold=self.stored.get("span_threshold"),
        ).read

    def described_as(self, description: Description) -> "OnnxEngine":
        """Return the same network with other lists, other names of types, or other figures of dev text."""
        stored = deepcopy(self.stored) | description.to_json()
        stored["heads"] = [old | new for old, new in zip(self.stored.get("heads", []), stored["heads"], strict=True)]
        for features in stored["features"]:
            if features["type"] == "MatchFeatures":
                features["settings"] = MatchFeatures(description.lexicon, description.list_labels).to_json()
        return OnnxEngine(self.folder, stored, self.threads)

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle it by its path, so another process must be able to read the folder."""
        return OnnxEngine, (self.folder.absolute(), self.stored)

    def _decoder_of(self, head: HeadOutput, number: int) -> ChainDecoder | PairScorer:
        if isinstance(head, RelationOutput):
            weights = np.load(self.folder / HEAD_WEIGHTS.format(number), allow_pickle=False)
            return PairScorer(head.pairing, dict(weights))
        return _chain_decoder(self.stored["heads"][number], self.folder / HEAD_TRANSITIONS.format(number))


def import_onnxruntime() -> ModuleType:
    """Import ONNX Runtime with its telemetry off, unless the user has chosen otherwise."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    return onnxruntime


def _chain_decoder(output: dict[str, Any], table: Path) -> ChainDecoder:
    return ChainDecoder(TagSet(**output["tags"]), np.load(table, allow_pickle=False), output["temperature"])


def _read_in_todays_format(folder: Path) -> dict[str, Any]:
    stored: dict[str, Any] = json.loads((folder / DESCRIPTION).read_bytes())
    version = stored["format_version"]
    refuse_if_newer(version, folder)
    if not stored.get("words"):
        stored["words"] = sorted({word for each in stored["features"] for word in each["settings"].get("words", ())})
    if version == FORMAT:
        return stored
    segmenter = upgrade({"segmenter": stored.get("segmenter")}, version)["segmenter"]
    tokenizer: Tokenizer = RuleTokenizer(**stored["tokenizer"])
    was_chosen_automatically = tokenizer.style == "spacy" or tokenizer.marks or tokenizer.keep
    if version <= 2 and was_chosen_automatically:
        tokenizer = for_typed_text(tokenizer, stored["words"], has_spans=stored["tags"]["scheme"] != "plain")
    return stored | {"format_version": FORMAT, "segmenter": segmenter, "tokenizer": asdict(tokenizer)}


class _OnnxNetwork:
    def __init__(self, path: Path, features: Sequence[Features], threads: int) -> None:
        onnxruntime = import_onnxruntime()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        self._session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
        self._input_names = [each.name for each in self._session.get_inputs()]
        self._features = features

    def __call__(self, sentences: Sequence[Sentence]) -> list[Array]:
        lengths = np.array([len(sentence) for sentence in sentences])
        mask = np.arange(lengths.max()) < lengths[:, None]
        inputs = {"mask": mask}
        for number, features in enumerate(self._features):
            inputs |= {f"{name}_{number}": array for name, array in features(sentences).items()}
        outputs = self._session.run(None, {name: inputs[name] for name in self._input_names})
        return [scores[mask[:, : scores.shape[1]]] for scores in outputs]  # a sentence label has one position
