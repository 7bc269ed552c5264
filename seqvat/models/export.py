"""`seqvat export`: a folder that tags without torch, and without seqvat installed."""

import logging
import math
import random
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from seqvat.common.atomic import replacing_in, write_json
from seqvat.common.errors import SeqvatError, needs_extra
from seqvat.common.model_paths import DESCRIPTION, HEAD_TRANSITIONS, HEAD_WEIGHTS, NETWORK, TRANSITIONS
from seqvat.common.upgrade import FORMAT
from seqvat.data.features import Features
from seqvat.data.segmenters import Sentences, Whole
from seqvat.data.sentence import Sentence, Source
from seqvat.inference.onnx_engine import OnnxEngine, import_onnxruntime
from seqvat.inference.readings import Reading
from seqvat.inference.spacy_rules import tokenizer_rules
from seqvat.models.archive import Archive
from seqvat.models.export_runtime import RUNTIME_PACKAGE, copy_plugins, copy_runtime, write_requirements
from seqvat.models.tagger import Tagger
from seqvat.modules.backbone import Backbone
from seqvat.modules.batch import Batch, pad_rows
from seqvat.modules.decoders.crf import Crf
from seqvat.modules.decoders.energy.decoder import EnergyDecoder
from seqvat.modules.decoders.softmax import Softmax
from seqvat.modules.embedders import TokenEmbedder
from seqvat.modules.heads import Head
from seqvat.modules.heads.relations import Relations
from seqvat.modules.structures import Independent, LinearChain, TagDistribution

_BATCHES = [(1,), (2, 3, 7, 7, 12, 20, 33), (70, 150), (600,)]  # lengths; the last is over a transformer's window
_TOLERANCE = 0.02


def export_onnx(archive: Archive, folder: Path, *, int8: bool = False) -> None:
    """Export a model to `folder`. An earlier export there is replaced once the new one agrees with its model."""
    with needs_extra("onnx"):
        import onnx  # noqa: F401 - torch's exporter needs it
    # Passed over: what a killed export left, and what an empty disk holds.
    held = [entry for entry in folder.glob("*") if not entry.name.startswith((".draft.", "lost+found"))]
    if held and not (folder / RUNTIME_PACKAGE).is_dir():
        raise SeqvatError(f"{folder} holds files that are not an export. Choose an empty or new folder.")
    tagger = archive.tagger.cpu().eval()
    _refuse_if_unsupported(tagger)
    if type(archive.segmenter) not in (Sentences, Whole):
        raise SeqvatError("this model's segmenter is a plugin's code, which an export cannot hold")
    with replacing_in(folder) as draft:
        example = _example(archive)
        _write_network(tagger, example, draft / NETWORK)
        weight_files = set(draft.iterdir()) - {draft / NETWORK}  # a network of over 2 GB has them
        _write_decoding(archive, example, draft)
        compare_with_model(archive, draft)  # before quantising, which is meant to change the numbers a little
        if int8:
            _quantise(draft / NETWORK, in_parts=bool(weight_files))
            for file in weight_files:
                file.unlink()
        _write_code(tagger, draft)


class _Scorer(nn.Module):
    """Arrays in, and out the scores (B, T, L) of the tags and then of each head."""

    def __init__(self, tagger: Tagger, keys: Sequence[Sequence[str]]) -> None:
        super().__init__()
        self.backbone = self.tags_backbone = tagger.backbone
        self.projection: Any = tagger.decoder.projection
        if isinstance(tagger.decoder, EnergyDecoder) and tagger.decoder.inference != "network":
            self.tags_backbone, self.projection = tagger.decoder.energy.backbone, tagger.decoder.energy.unary
        self.heads = nn.ModuleList(tagger.heads.values())
        self.keys = keys

    def forward(self, mask: Tensor, *arrays: Tensor) -> tuple[Tensor, ...]:
        remaining = iter(arrays)
        inputs = ({key: next(remaining) for key in keys} for keys in self.keys)
        of_embedders = [next(inputs) for _ in self.backbone.embedders]  # every copy of a backbone reads the same arrays

        @cache
        def states(backbone: Backbone) -> Tensor:
            vectors = [embedder(each) for embedder, each in zip(backbone.embedders.values(), of_embedders, strict=True)]
            return backbone.encoder(pad_rows(torch.cat(vectors, dim=1), mask), mask)

        def scores(head: Any) -> Tensor:
            if head.links_spans:  # the rest of it needs the spans, and runs in NumPy
                return head.word_vectors(states(self.backbone))
            return head(states(self.backbone), mask, next(inputs) if head.features else {}).scores

        return self.projection(states(self.tags_backbone)), *map(scores, self.heads)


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


def _example(archive: Archive) -> Batch:
    """Return a batch to trace. Its lengths differ, so that tracing takes the paths that handle padding."""
    texts = (["an", "example", "to", "trace", "an"], ["shorter", "one"])
    return archive.tagger.batch(
        [Sentence(words, columns=archive.description.known_columns(len(words))) for words in texts]
    )


def _write_network(tagger: Tagger, example: Batch, path: Path) -> None:
    inputs = [part.inputs(example) for part in _parts_with_features(tagger).values()]
    arrays = {"mask": example.mask} | {
        f"{key}_{n}": array for n, each in enumerate(inputs) for key, array in each.items()
    }
    axes = {name: {axis: f"{name}_axis{axis}" for axis in range(array.dim())} for name, array in arrays.items()}
    outputs = {"scores": axes["mask"]}
    for number, head in enumerate(tagger.heads.values()):
        outputs[f"head_{number}"] = {0: axes["mask"][0]} if head.labels_sentences() else axes["mask"]
    # The tracing exporter, because torch.export cannot yet give an LSTM a dynamic length.
    with warnings.catch_warnings(action="ignore"), torch.no_grad(), _naming_what_onnx_lacks():
        torch.onnx.export(
            _Scorer(tagger, [list(each) for each in inputs]).eval(),
            tuple(arrays.values()),
            str(path),
            input_names=list(arrays),
            output_names=list(outputs),
            dynamic_axes=axes | outputs,
            opset_version=17,
            dynamo=False,
        )


@contextmanager
def _naming_what_onnx_lacks() -> Iterator[None]:
    try:
        yield
    except torch.onnx.errors.OnnxExporterError as error:
        raise SeqvatError(f"this model's network cannot be written in ONNX: {str(error).splitlines()[0]}") from None


def _quantise(path: Path, *, in_parts: bool) -> None:
    with needs_extra("onnx"):
        import_onnxruntime()
        from onnxruntime.quantization import quantize_dynamic

    logging.disable(logging.WARNING)  # it advises a preprocessing step that gains nothing here
    try:
        # Seven bits a weight: with eight, CPUs without VNNI overflow their accumulators.
        quantize_dynamic(
            path,
            path,
            op_types_to_quantize=["MatMul", "Gather", "LSTM"],
            per_channel=True,
            reduce_range=True,
            use_external_data_format=in_parts,
        )
    finally:
        logging.disable(logging.NOTSET)


def _write_decoding(archive: Archive, example: Batch, folder: Path) -> None:
    tagger = archive.tagger
    _, chain, of_heads = next(tagger.predict_with_heads(example.sentences))
    _write_transitions(chain, folder / TRANSITIONS)
    for number, (name, head) in enumerate(tagger.heads.items()):
        if isinstance(head, Relations):
            np.savez(folder / HEAD_WEIGHTS.format(number), **head.scorer().weights)  # type: ignore[arg-type]
        else:
            _write_transitions(of_heads[name], folder / HEAD_TRANSITIONS.format(number))
    write_json(folder / DESCRIPTION, _description_json(archive))


def _description_json(archive: Archive) -> dict[str, Any]:
    """Return the content of `tagger.json`: the model's description, and how to feed and decode its network."""
    tagger = archive.tagger
    stored = {"format_version": FORMAT, **archive.description.to_json()}
    stored["tokenizer"] |= tokenizer_rules(archive.tokenizer)
    for stored_head, head in zip(stored["heads"], tagger.heads.values(), strict=True):
        stored_head["temperature"] = float(head.temperature)
    features: list[Any] = [part.features for part in _parts_with_features(tagger).values()]
    return stored | {
        "features": [{"type": each.registered_name(), "settings": each.to_json()} for each in features],
        "temperature": float(tagger.temperature),
        "consistency": tagger.consistency,
        "span_threshold": tagger.span_threshold,
    }


def _write_code(tagger: Tagger, folder: Path) -> None:
    features = [part.features for part in _parts_with_features(tagger).values()]
    copy_runtime(folder)
    packages = copy_plugins(features, folder)
    if any(hasattr(each, "tokenizer_json") for each in features):
        packages.add("tokenizers")
    write_requirements(folder, packages)


def _write_transitions(distribution: TagDistribution, path: Path) -> None:
    if isinstance(distribution, LinearChain):
        np.save(path, torch.vstack([distribution.transitions, distribution.start, distribution.end]).detach().numpy())
    elif isinstance(distribution, Independent):
        num_tags = distribution.scores.shape[2]
        np.save(path, np.zeros((num_tags + 2, num_tags)))
    else:
        raise SeqvatError(f"an export holds a LinearChain or an Independent, not a {type(distribution).__name__}")


def compare_with_model(archive: Archive, folder: Path) -> None:
    """Raise unless the export in `folder` reads made-up sentences of many lengths as its model does."""
    batches = _made_up_batches(archive)
    expected = [reading for batch in batches for reading in archive.read(batch, top_k=1)]
    try:
        export = OnnxEngine(folder)
        found = [reading for batch in batches for reading in export.read(batch, top_k=1)]
    except Exception as error:  # onnxruntime has many of its own
        problem = str(error).partition("\n")[0]
        raise SeqvatError(f"this model's export does not run, so nothing was written: {problem}") from error
    differing = sum(not _agree(*pair) for pair in zip(expected, found, strict=True))
    if differing:
        raise SeqvatError(
            f"the export differs from the model on {differing} of {len(found)} trial sentences, so nothing was "
            "written. A part of this model does not survive tracing; `seqvat serve` can run the model as it is."
        )


def _made_up_batches(archive: Archive) -> list[list[Sentence]]:
    chance, vocabulary = random.Random(0), archive.tagger.vocabulary
    known = [*vocabulary.words[:1_000], "Unheard-of", "1,024", "."]

    def sentence(length: int) -> Sentence:
        words, neighbours = chance.choices(known, k=length), chance.choices(known, k=length % 3)
        columns = archive.description.known_columns(length)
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
