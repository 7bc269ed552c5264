import json
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from seqvat.common.upgrade import FORMAT, refuse_if_newer, upgrade
from seqvat.data.features import ColumnFeatures, Features
from seqvat.data.glossary import Glossary
from seqvat.data.lexicon import Lexicon
from seqvat.data.match_features import MatchFeatures  # noqa: F401 - importing features registers them
from seqvat.data.ngrams import NgramFeatures  # noqa: F401
from seqvat.data.pieces import PieceFeatures  # noqa: F401
from seqvat.data.segmenters import Segmenter
from seqvat.data.sentence import Sentence
from seqvat.data.tagset import TagSet
from seqvat.data.tokenizers import Tokenizer, for_typed_text
from seqvat.inference.array_tagger import ArrayTagger
from seqvat.inference.base_predictor import BasePredictor, Reading
from seqvat.inference.chain_decoder import ChainDecoder
from seqvat.inference.heads import HeadOutput
from seqvat.inference.packing import Array
from seqvat.inference.rule_tokenizer import RuleTokenizer

DESCRIPTION, NETWORK, TRANSITIONS = "tagger.json", "model.onnx", "transitions.npy"
HEAD_TRANSITIONS = "transitions_of_head_{}.npy"


class OnnxPredictor(BasePredictor):
    """The same `predict` and `predict_batch` as `seqvat.load` gives."""

    def __init__(self, folder: str | Path, *, threads: int = 1) -> None:
        folder = Path(folder)
        description = read_description(folder)
        features = [Features.by_name(each["type"]).from_json(each["settings"]) for each in description["features"]]
        columns = sorted({each.column for each in features if isinstance(each, ColumnFeatures)})
        segmenter = dict(description["segmenter"])
        heads = description.get("heads", [])
        rules = Lexicon.from_json(description.get("rules", ()))
        super().__init__(
            RuleTokenizer(**description["tokenizer"]),
            TagSet(**description["tags"]),
            columns,
            segmenter=Segmenter.by_name(segmenter.pop("type"))(**segmenter),
            example=description.get("example", ""),
            heads=[HeadOutput(head["name"], TagSet(**head["tags"]), head["threshold"]) for head in heads],
            glossary=Glossary(**description.get("glossary", {})),
            rules=rules,
        )
        tables = [TRANSITIONS, *map(HEAD_TRANSITIONS.format, range(len(heads)))]
        decoder, *others = (
            ChainDecoder(TagSet(**output["tags"]), np.load(folder / table, allow_pickle=False), output["temperature"])
            for output, table in zip([description, *heads], tables, strict=True)
        )
        network = _OnnxNetwork(folder / NETWORK, features, threads)
        heads = list(zip(self._heads, others, strict=True))
        self._tagger = ArrayTagger(network, decoder, heads, description.get("consistency", 0.0), rules)

    def read(self, sentences: Sequence[Sentence], top_k: int = 0) -> list[Reading]:
        return self._tagger.read(sentences, top_k)


def read_description(folder: Path) -> dict[str, Any]:
    """In today's format."""
    description: dict[str, Any] = json.loads((folder / DESCRIPTION).read_bytes())
    refuse_if_newer(version := description["format_version"], folder)
    if version == FORMAT:
        return description
    segmenter = upgrade({"segmenter": description.get("segmenter")}, version)["segmenter"]
    tokenizer: Tokenizer = RuleTokenizer(**description["tokenizer"])
    if tokenizer.style == "spacy" or tokenizer.marks or tokenizer.keep:  # only `auto` gave those
        words = {word for each in description["features"] for word in each["settings"].get("words", ())}
        tokenizer = for_typed_text(tokenizer, words, has_spans=description["tags"]["scheme"] != "plain")
    return description | {"format_version": FORMAT, "segmenter": segmenter, "tokenizer": asdict(tokenizer)}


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
