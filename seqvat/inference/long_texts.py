"""Tagging a text a part at a time, since words that are being tagged take far more room than their answer.

Nearly every text has one part.
"""

import sys

from seqvat.data.prediction import Prediction

PART_LENGTH = 1_000_000
"""The most characters in a part."""

_BREAKS = ("\n\n", "\n\r\n", ". ", "。", "\n", " ")  # the surest ends of a sentence first


def split_into_parts(text: str) -> list[str]:
    """Cut a text into parts that join to give it again."""
    parts = []
    start = 0
    while len(text) - start > PART_LENGTH:
        end = _end_of_part(text, start)
        parts.append(text[start:end])
        start = end
    parts.append(text[start:])
    return parts


def append_part(whole: Prediction, part: Prediction) -> None:
    """Add the prediction for the next part of a text to that for the parts before it."""
    characters, words, spans = len(whole["text"]), len(whole["words"]), len(whole["spans"])
    for span in part["spans"]:
        span["start"] += characters
        span["end"] += characters
        span["token_start"] += words
        span["token_end"] += words
    for relation in part.get("relations", ()):
        relation["head"] += spans
        relation["tail"] += spans
        whole["relations"].append(relation)
    whole["text"] += part["text"]
    whole["spans"] += part["spans"]
    whole["words"] += map(sys.intern, part["words"])  # so that the repeats of a word share their memory
    whole["tags"] += map(sys.intern, part["tags"])
    if "tag_probabilities" in part:
        whole["tag_probabilities"] += part["tag_probabilities"]


def _end_of_part(text: str, start: int) -> int:
    """Return the surest end of a sentence in the second half of the longest part that can begin at `start`."""
    for mark in _BREAKS:
        place = text.rfind(mark, start + PART_LENGTH // 2, start + PART_LENGTH)
        if place >= 0:
            return place + len(mark)
    return start + PART_LENGTH
