"""The engine of an exported folder: its network in ONNX Runtime, and its chains in NumPy."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from seqvat.common.model_paths import DESCRIPTION, HEAD_TRANSITIONS, HEAD_WEIGHTS, NETWORK, TRANSITIONS
from seqvat.common.upgrade import FORMAT, refuse_if_newer, upgrade
from seqvat.data.features import columns_read_by
from seqvat.data.lexicon import MatchFeatures
from seqvat.data.rule_tokenizer import RuleTokenizer
from seqvat.data.tokenizers import Tokenizer, for_typed_text
from seqvat.inference.description import Description
from seqvat.inference.graph import TAGS, features_of, rewired, wired_tagger
from seqvat.inference.head_outputs import RelationOutput
from seqvat.inference.onnx_network import OnnxNetwork


class ExportEngine:
    """An exported folder. `stored` is its `tagger.json`, if that is to differ from the one in the folder."""

    def __init__(self, folder: Path, stored: dict[str, Any] | None = None, threads: int = 1) -> None:
        self.folder = folder
        self.threads = threads
        self.stored = stored or _read_in_todays_format(folder)
        features = features_of(self.stored)
        from_features: dict[str, Any] = {"columns": columns_read_by(features)}
        for each in features:
            if isinstance(each, MatchFeatures):  # it has all the lists, and not only the rules and catalogues
                from_features |= {"lexicon": each.lexicon, "list_labels": each.labels}
        self.description = Description.from_json(self.stored, **from_features)
        tables = {TAGS: np.load(folder / TRANSITIONS, allow_pickle=False)}
        relation_weights = {}
        for number, head in enumerate(self.description.heads):
            if isinstance(head, RelationOutput):
                relation_weights[head.name] = dict(np.load(folder / HEAD_WEIGHTS.format(number), allow_pickle=False))
            else:
                tables[str(number)] = np.load(folder / HEAD_TRANSITIONS.format(number), allow_pickle=False)
        network = OnnxNetwork(folder / NETWORK, features, threads)
        self.read = wired_tagger(network, self.stored, self.description, tables, relation_weights).read

    def with_description(self, description: Description) -> "ExportEngine":
        """Return a copy with the same weights and this description."""
        stored = rewired(self.stored, description)
        stored |= {key: value for key, value in description.to_json().items() if key != "heads"}
        return ExportEngine(self.folder, stored, self.threads)

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle it by its path, so another process must be able to read the folder."""
        return ExportEngine, (self.folder.absolute(), self.stored)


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
