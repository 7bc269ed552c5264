"""From spans over characters to tags over words."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from itertools import chain, islice
from typing import Literal

from seqvat.common.errors import DataError
from seqvat.data.sentence import Location, Sentence, Source
from seqvat.data.spans import MAX_LAYERS, Span, from_spans, layered, to_layers
from seqvat.data.text import Offsets, over_words, split_at_edges
from seqvat.formats.findings import Findings

Misaligned = Literal["split", "expand", "error"]
Overlaps = Literal["longest", "shortest", "error"]


def tag_words(
    text: str,
    offsets: Offsets,
    spans: Iterable[Span],
    location: Location,
    findings: Findings,
    *,
    misaligned: Misaligned = "split",
    overlaps: Overlaps = "longest",
) -> Sentence:
    """Return the words at `offsets` with tags for these spans over characters.

    A span that starts or ends inside a word splits the word, or grows to cover it. Of spans that overlap, the longest
    is in the tags, and the others are in the inner tags, where they cover whole words. The sentence's source keeps the
    text, and every span as it is.
    """
    starts, ends = [start for start, _ in offsets], [end for _, end in offsets]
    aligned = []
    for start, end, label in dict.fromkeys(spans):
        if not 0 <= start <= end <= len(text):
            raise DataError(
                location, f"the span {label} {start}-{end} lies outside the text, which has {len(text)} characters"
            )
        first, last = bisect_right(ends, start), bisect_left(starts, end) - 1
        if first > last or start == end:
            findings.add("empty span", location, f"{label} {start}-{end} covers no word and is dropped")
            continue
        whole = Span(starts[first], ends[last], label)
        exact = Span(max(start, whole.start), min(end, whole.end), label)  # without the spaces at its edges
        if exact != whole:
            detail = f"{label} {text[start:end][:40]!r} starts or ends inside {text[whole.start : whole.end][:40]!r}"
            if misaligned == "error":
                raise DataError(location, f"{detail} (dataset_reader.misaligned is 'error')")
            outcome = "the word is split" if misaligned == "split" else "the span grows"
            findings.add("misaligned span", location, f"{detail}; {outcome}")
        aligned.append(exact if misaligned == "split" else whole)

    kept, inner = _choose_spans(aligned, text, location, findings, overlaps)
    offsets = split_at_edges(offsets, kept)
    outer = over_words(kept, offsets)
    words = [text[start:end] for start, end in offsets]
    source = Source(text=text, offsets=offsets, spans=sorted(set(aligned)))
    inner_tags = inner_layers(over_words(inner, offsets), outer, len(words)) if inner else ()
    return Sentence(words, from_spans(outer, len(words)), location=location, source=source, inner_tags=inner_tags)


def inner_layers(spans: Iterable[Span], outer: Iterable[Span], length: int) -> Sequence[list[str]]:
    """Return layers of tags for those spans over words that are not in the `outer` layer."""
    taken = set(outer)
    return to_layers((span for span in spans if span.start < span.end and span not in taken), length) or ()


def _choose_spans(
    spans: list[Span], text: str, location: Location, findings: Findings, policy: Overlaps
) -> tuple[list[Span], list[Span]]:
    """Return the spans for the tags, and those for the layers inside them."""
    layers = islice(layered(spans, shortest_first=policy == "shortest"), MAX_LAYERS if policy == "longest" else 1)
    outer, inner = next(layers, []), list(chain.from_iterable(layers))
    for span in sorted(set(spans).difference(outer, inner)):
        detail = f"{span.label} {text[span.start : min(span.end, span.start + 40)]!r} overlaps another span"
        if policy == "error":
            raise DataError(location, f"{detail} (dataset_reader.overlaps is 'error')")
        outcome = f"past the limit of {MAX_LAYERS} layers, it is dropped" if inner else "the shortest is kept"
        findings.add("overlapping span", location, f"{detail}; {outcome}")
    return outer, inner
