"""Running a graph in ONNX Runtime, from sentences to scores."""

import os
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from pathlib import Path
from types import ModuleType

import numpy as np

from seqvat.data.features import Features
from seqvat.data.pieces import PieceFeatures
from seqvat.data.sentence import Sentence
from seqvat.inference.batches import Array, group_by_length, tagging_groups

_PIECES_A_BATCH = 512  # a transformer gains nothing from larger batches
_FATAL = 4  # ONNX Runtime's level of logging. It raises its errors too


def import_onnxruntime() -> ModuleType:
    """Import ONNX Runtime with its telemetry off, unless the user has chosen otherwise."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    return onnxruntime


class OnnxNetwork:
    """Gives the scores of a graph, on `threads` threads or with 0 on every core or `OMP_NUM_THREADS`.

    `weights` are the values of the initializers that the graph declares to be held elsewhere.
    """

    def __init__(
        self, graph: Path | bytes, features: Sequence[Features], threads: int, weights: Mapping[str, Array] = {}
    ) -> None:
        onnxruntime = import_onnxruntime()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads or _limit_of_threads()
        options.log_severity_level = _FATAL
        options.add_session_config_entry("session.load_model_format", "ONNX")
        values = [onnxruntime.OrtValue.ortvalue_from_numpy(array) for array in weights.values()]
        options.add_external_initializers(list(weights), values)  # the session copies them
        self._session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
        self._input_names = [each.name for each in self._session.get_inputs()]
        self._features = features
        self._pieces = [each for each in features if isinstance(each, PieceFeatures)]

    def __call__(self, sentences: Sequence[Sentence]) -> list[Array]:
        by_sentence: dict[int, list[Array]] = {}
        for places in self._batches(sentences):
            batch = [sentences[place] for place in places]
            outputs = self._padded_scores(batch)
            for row, place in enumerate(places):
                by_sentence[place] = [scores[row, : len(sentences[place])] for scores in outputs]
        in_order = [by_sentence[place] for place in range(len(sentences))]
        return [np.concatenate(rows) for rows in zip(*in_order, strict=True)]

    def _batches(self, sentences: Sequence[Sentence]) -> Iterator[list[int]]:
        """Yield the places of the sentences that are read together.

        For a transformer they have just as many pieces. So no time goes on padding, and no answer depends on its
        batch: padding changes the last bit of a sum, which rounding to int8 would magnify.
        """
        if not self._pieces:
            yield from tagging_groups(sentences)
            return
        widths = [[each.width(sentence) for each in self._pieces] for sentence in sentences]
        sizes = [max(len(sentence), *of_sentence) for sentence, of_sentence in zip(sentences, widths, strict=True)]
        order = sorted(range(len(sentences)), key=lambda place: (widths[place], sizes[place]))
        for _, group in groupby(order, widths.__getitem__):
            yield from group_by_length(list(group), sizes, max_sentences=len(order), max_words=_PIECES_A_BATCH)

    def _padded_scores(self, sentences: Sequence[Sentence]) -> list[Array]:
        """Return each output, (B, T, L). A sentence label has one position."""
        lengths = np.array([len(sentence) for sentence in sentences])
        inputs = {"mask": np.arange(lengths.max()) < lengths[:, None]}
        for number, features in enumerate(self._features):
            inputs |= {f"{name}_{number}": array for name, array in features(sentences).items()}
        return self._session.run(None, {name: inputs[name] for name in self._input_names})


def _limit_of_threads() -> int:
    """Return `OMP_NUM_THREADS`, which torch obeys and ONNX Runtime does not, or 0 if it is not set."""
    limit = os.environ.get("OMP_NUM_THREADS", "")
    return int(limit) if limit.isdecimal() else 0
