"""Giving a record its relations and catalogue ids, which formats state of spans as they were written."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from seqvat.data.sentence import Sentence
from seqvat.data.spans import Relation, Span, from_layers
from seqvat.data.text import join_words, over_characters
from seqvat.formats.findings import Findings

UNNAMED_RELATION = "related"


def with_places(record: Sentence) -> Sentence:
    """Give a record that came as words a text, over whose characters its relations can lie."""
    if record.source.offsets or not record:
        return record
    text, offsets = join_words(record.words)
    return replace(record, source=replace(record.source, text=text, offsets=offsets, came_split=True))


def spans_of(record: Sentence) -> Sequence[Span]:
    """Return all the spans of a record that has a text, over its characters."""
    source = record.source
    if source.spans is not None:
        return source.spans
    return over_characters(from_layers([record.tags or (), *record.inner_tags]), source.offsets)


def linked(
    record: Sentence, relations: Iterable[Relation] | None, kb_ids: Mapping[Span, str], findings: Findings
) -> Sentence:
    """Return the record with these relations and catalogue ids, between and on its own spans."""
    if relations is None and not kb_ids:
        return record
    spans = spans_of(record)
    exact = set(spans)

    def as_read(written: Span) -> Span | None:
        return written if written in exact else _nearest(written, spans)

    kept = []
    for head, tail, label in relations or ():
        if means_no_relation(label):
            continue
        first, second = as_read(head), as_read(tail)
        if first and second and first != second:
            kept.append(Relation(first, second, label))
        else:
            pass_over(label, record.where(), findings)
    ids = {}
    for written, id in kb_ids.items():
        span = as_read(written)
        if span:
            ids[span] = id
    known = None if relations is None else list(dict.fromkeys(kept))
    return replace(record, source=replace(record.source, relations=known, kb_ids=ids or None))


def means_no_relation(label: str) -> bool:
    """Return whether a label only says that two spans are not related, as `no_relation` does."""
    return re.sub(r"[\W_]", "", label).lower() in ("norel", "norelation", "none", "na", "unrelated", "notrelated")


def _nearest(written: Span, spans: Sequence[Span]) -> Span | None:
    """Return the span that a written one became. Reading may have trimmed it, or grown it to whole words."""
    alike = (
        span for span in spans if span.label == written.label and span.start < written.end and written.start < span.end
    )
    return min(alike, key=lambda span: abs(span.start - written.start) + abs(span.end - written.end), default=None)


def pass_over(label: str, where: object, findings: Findings) -> None:
    """Note that a relation is not read."""
    findings.add("relation passed over", where, f"{label} does not join two of the record's labelled spans")
