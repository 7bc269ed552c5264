"""Spans that stand on lines of their own and quote their text, as in brat and PubTator."""

from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

from seqvat.common.errors import DataError, shorten
from seqvat.data.alignment import Offsets
from seqvat.data.schemes import Span
from seqvat.data.sentence import Location
from seqvat.formats.findings import Findings
from seqvat.formats.offsets.counting import Counting, SpanRecord, WrittenSpan, is_quote, near_its_quote
from seqvat.formats.offsets.evidence import counting_by_quotes

_FEWEST_TO_REFUSE = 3
_FARTHEST_MOVE = 20  # characters


class Mention(NamedTuple):
    fragments: Offsets
    """The start and end of each stretch of text. Only a discontinuous mention has several."""
    label: str
    quote: str
    location: Location


def place_mentions(texts: Sequence[tuple[str, Sequence[Mention]]], findings: Findings) -> list[list[Span]]:
    """The spans of each text of one file. Their quotes settle what the offsets count."""
    every = [mention for _, mentions in texts for mention in mentions]
    counting = counting_by_quotes([_evidence(text, mentions) for text, mentions in texts if mentions]) or Counting()
    if counting != Counting():
        findings.add("offsets recounted", every[0].location.file, f"they fit the quoted text only as {counting}")
    misfits = Findings()
    spans = [_place(text, mentions, counting, findings, misfits) for text, mentions in texts]
    if len(misfits) == len(every) >= _FEWEST_TO_REFUSE:
        _, where, detail = misfits[0]
        raise DataError(where, f"{detail}. No span fits this text: was it changed after labelling?")
    findings += [misfit._replace(detail=f"{misfit.detail}; the offsets are used") for misfit in misfits]
    return spans


def _evidence(text: str, mentions: Sequence[Mention]) -> SpanRecord:
    whole = [mention for mention in mentions if len(mention.fragments) == 1 and mention.quote.strip()]
    return SpanRecord(text, [WrittenSpan(*m.fragments[0], m.label, m.quote) for m in whole], mentions[0].location)


def _place(
    text: str, mentions: Sequence[Mention], counting: Counting, findings: Findings, misfits: Findings
) -> list[Span]:
    written = [WrittenSpan(*edges, mention.label) for mention in mentions for edges in mention.fragments]
    places = iter(counting.places(SpanRecord(text, written, mentions[0].location)) if mentions else ())
    spans = []
    for fragments, label, quote, location in mentions:
        parts = list(islice(places, len(fragments)))
        first = WrittenSpan(*fragments[0], label, quote)
        if len(parts) == 1 and (moved := near_its_quote(parts[0], first, text, _FARTHEST_MOVE)):
            findings.add("span moved", location, f"{shorten(quote)!r} stands at {moved.start}, not {fragments[0][0]}")
            parts = [moved]
        if None in parts:
            start, end = fragments[parts.index(None)]
            raise DataError(location, f"{start}-{end} lies outside the text, which has {len(text)} characters")
        placed = list(filter(None, parts))
        held = " ".join(text[start:end] for start, end, _ in placed)
        if quote.strip() and not is_quote(quote, held):
            detail = f"{shorten(quote)!r} is quoted, but the offsets give {shorten(held)!r}"
            misfits.add("span text differs", location, detail)
        if len(placed := _joined(placed, text)) > 1:
            findings.add("discontinuous span", location, f"each part of {shorten(quote)!r} becomes a span")
        spans += placed
    return spans


def _joined(parts: Sequence[Span], text: str) -> list[Span]:
    """brat breaks a span at each line end, so parts with only whitespace between them are one span."""
    joined: list[Span] = []
    for part in sorted(parts):
        if joined and not text[joined[-1].end : part.start].strip():
            joined[-1] = joined[-1]._replace(end=max(part.end, joined[-1].end))
        else:
            joined.append(part)
    return joined
