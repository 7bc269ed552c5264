"""Tagging a very long text a part at a time, since words that are being tagged take far more room than their answer."""

import sys
from collections.abc import Callable, Iterator

from seqvat.data.prediction import Prediction

PART_LENGTH = 1_000_000
"""Characters."""

_BREAKS = ("\n\n", "\n\r\n", ". ", "。", "\n", " ")  # the surest ends of a sentence first


def predict_in_parts(text: str, predict: Callable[[str], Prediction]) -> Prediction:
    whole: Prediction = {"text": text, "words": [], "tags": [], "spans": []}
    for start, end in _parts(text):
        part, words = predict(text[start:end]), len(whole["words"])
        for span in part["spans"]:
            span["start"], span["end"] = span["start"] + start, span["end"] + start
            span["token_start"], span["token_end"] = span["token_start"] + words, span["token_end"] + words
        if "relations" in part:
            for relation in part["relations"]:
                relation["head"] += len(whole["spans"])
                relation["tail"] += len(whole["spans"])
            whole.setdefault("relations", []).extend(part["relations"])
        whole["spans"] += part["spans"]
        whole["words"] += map(sys.intern, part["words"])
        whole["tags"] += map(sys.intern, part["tags"])
        if "tag_probabilities" in part:
            whole.setdefault("tag_probabilities", []).extend(part["tag_probabilities"])
    return whole


def _parts(text: str) -> Iterator[tuple[int, int]]:
    start = 0
    while len(text) - start > PART_LENGTH:
        found = ((text.rfind(mark, start + PART_LENGTH // 2, start + PART_LENGTH), mark) for mark in _BREAKS)
        end = next((place + len(mark) for place, mark in found if place >= 0), start + PART_LENGTH)
        yield start, end
        start = end
    yield start, len(text)
