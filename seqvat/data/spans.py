"""Spans, and their tags in any scheme (IOB1, IOB2, IOE, BIOES, BILOU, BMES). Spans that overlap lie in layers."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

Tags = Sequence[str | None]

OUTSIDE = "O"
UNTYPED = "span"
"""The type given to bare B and I tags."""

_SPAN_TAG = re.compile(r"([BIMELSU])[-_](.+)|([BI])", re.IGNORECASE | re.DOTALL)
_TO_BIOES = {"M": "I", "L": "E", "U": "S"}


MAX_LAYERS = 16


class Span(NamedTuple):
    start: int
    end: int  # exclusive
    label: str


class Relation(NamedTuple):
    head: Span
    tail: Span
    label: str


@lru_cache(maxsize=4096)
def split_tag(tag: str) -> tuple[str, str] | None:
    """Split a tag into its BIOES prefix and its type: ("B", "PER") for `b-PER`. Return None if it has no prefix."""
    if tag.upper() == OUTSIDE:
        return OUTSIDE, ""
    match = _SPAN_TAG.fullmatch(tag)
    if match:
        prefix = (match[1] or match[3]).upper()
        return _TO_BIOES.get(prefix, prefix), match[2] or UNTYPED
    return None


def to_spans(tags: Tags) -> list[Span]:
    """Read span tags as conlleval does: any tag that cannot continue a span opens one."""
    spans: list[Span] = []
    is_open = False
    for position, tag in enumerate(tags):
        if tag == OUTSIDE:
            is_open = False
            continue
        prefix, label = split_tag(tag or OUTSIDE) or (OUTSIDE, "")
        if is_open and prefix in "IE" and label == spans[-1].label:
            spans[-1] = Span(spans[-1].start, position + 1, label)
        elif prefix != OUTSIDE:
            spans.append(Span(position, position + 1, label))
        is_open = prefix in "BI"
    return spans


def to_units(tags: Tags, *, has_spans: bool) -> list[Span]:
    """Return what a prediction is right or wrong about: spans, or with plain tags single words."""
    return to_spans(tags) if has_spans else [Span(t, t + 1, tag) for t, tag in enumerate(tags) if tag]


def from_spans(spans: Iterable[tuple[int, int, str]], length: int, *, mark_ends: bool = False) -> list[str]:
    """Return the IOB2 tags of some spans, or with `mark_ends` their BIOES tags."""
    tags = [OUTSIDE] * length
    for start, end, label in spans:
        tags[start:end] = [f"B-{label}"] + [f"I-{label}"] * (end - start - 1)
        if mark_ends:
            tags[end - 1] = f"{'S' if end - start == 1 else 'E'}-{label}"
    return tags


def to_iob2(tags: Tags) -> list[str | None]:
    """Convert span tags of any scheme to IOB2.

    Unknown tags stay unknown, and a span that comes out of one may have begun inside it.
    """
    converted: list[str | None] = [*from_spans(to_spans(tags), len(tags))]
    for position, tag in enumerate(tags):
        if tag is None:
            converted[position] = None
        elif position and tags[position - 1] is None:
            parts = split_tag(tag)
            if parts and parts[0] in "IE":
                converted[position] = f"I-{parts[1]}"
    return converted


def name_scheme(sentences: Sequence[Tags]) -> str:
    """Return the usual name of the scheme that these span tags are written in."""
    prefixes = {tag[0].upper() for tags in sentences for tag in tags if tag}
    for letters, name in (("LU", "BILOU"), ("M", "BMES"), ("S", "BIOES")):
        if prefixes.intersection(letters):
            return name
    if "E" in prefixes:
        return "BIOES" if "B" in prefixes else "IOE"
    openers = [(tags[span.start] or "")[0].upper() for tags in sentences for span in to_spans(tags)]
    return "IOB1" if openers.count("I") > openers.count("B") else "IOB2"


def to_layers(spans: Iterable[Span], length: int) -> list[list[str]]:
    """Return layers of IOB2 tags that hold spans which may overlap, outermost first. No spans give no layers."""
    return [from_spans(layer, length) for layer in layered(spans)]


def from_layers(layers: Iterable[Tags]) -> list[Span]:
    """Return every span once, by its start, and an outer one before those inside it."""
    spans = dict.fromkeys(span for tags in layers for span in to_spans(tags))
    return sorted(spans, key=lambda span: (span.start, -span.end))


def layered(spans: Iterable[Span], *, shortest_first: bool = False) -> Iterator[list[Span]]:
    """Yield the spans in layers that have no overlap.

    Each layer takes the longest spans that fit, then the earliest, and leaves the others to the next. So a span lies
    one layer below the span around it. Of two that cross, the shorter lies below the longer.
    """
    sign = 1 if shortest_first else -1
    waiting = sorted(dict.fromkeys(spans), key=lambda span: (sign * (span.end - span.start), span.start))
    while waiting:
        taken = bytearray(max(span.end for span in waiting))
        layer, left = [], []
        for span in waiting:
            if taken.find(1, span.start, span.end) < 0:
                taken[span.start : span.end] = b"\1" * (span.end - span.start)
                layer.append(span)
            else:
                left.append(span)
        yield layer
        waiting = left
