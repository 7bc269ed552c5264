"""Tracing records one path through a network, so an export can be wrong on other inputs. This finds out."""

import math
import random
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from seqvat.common.errors import SeqvatError
from seqvat.data.sentence import Sentence, Source
from seqvat.inference.onnx_predictor import OnnxEngine
from seqvat.inference.readings import Reading
from seqvat.models.archive import Archive

_BATCHES = [(1,), (2, 3, 7, 7, 12, 20, 33), (70, 150), (600,)]  # lengths; the last is over a transformer's window
_TOLERANCE = 0.02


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
    if differing := sum(not _agree(*pair) for pair in zip(expected, found, strict=True)):
        raise SeqvatError(
            f"the export differs from the model on {differing} of {len(found)} trial sentences, so nothing was "
            "written. A part of this model does not survive tracing; `seqvat serve` can run the model as it is."
        )


def _made_up_batches(archive: Archive) -> list[list[Sentence]]:
    chance, vocabulary = random.Random(0), archive.tagger.vocabulary
    known = [*vocabulary.words[:1_000], "Unheard-of", "1,024", "."]

    def sentence(length: int) -> Sentence:
        words, neighbours = chance.choices(known, k=length), chance.choices(known, k=length % 3)
        columns = dict.fromkeys(vocabulary.columns, words)
        return Sentence(words, columns=columns, source=Source(before=neighbours, after=neighbours))

    return [[sentence(length) for length in lengths] for lengths in _BATCHES]


def _agree(one: Reading, other: Reading) -> bool:
    """By probabilities, since rounding may break a tie between two tag sequences either way."""
    tables: list[tuple[Mapping[Any, float], Mapping[Any, float]]] = [
        (one.spans, other.spans),
        (one.inner_spans, other.inner_spans),
        *((one.labels[name], other.labels[name]) for name in one.labels),
    ]
    if any(abs(mine[key] - theirs[key]) > _TOLERANCE for mine, theirs in tables for key in mine.keys() & theirs.keys()):
        return False
    best = (reading.alternatives[0][1] * reading.heads_probability for reading in (one, other))
    return math.isclose(*best, rel_tol=_TOLERANCE, abs_tol=1e-300)
