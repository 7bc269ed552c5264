"""Giving a record its relations and catalogue ids, which formats state of spans as they were written."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from seqvat.data.sentence import Sentence
from seqvat.data.spans import Relation, Span, from_layers
from seqvat.data.text import join_words, over_characters
from seqvat.formats.findings import Findings

UNNAMED_RELATION = "related"


def with_places(record: Sentence) -> Sentence:
    """A record that came as words gets a text, over whose characters its relations can lie."""
    if record.source.offsets or not record:
        return record
    text, offsets = join_words(record.words)
    return replace(record, source=replace(record.source, text=text, offsets=offsets, came_split=True))


def spans_of(record: Sentence) -> Sequence[Span]:
    """Over the characters of a record that has its places."""
    source = record.source
    if source.spans is not None:
        return source.spans
    return over_characters(from_layers([record.tags or (), *record.inner_tags]), source.offsets)


def linked(
    record: Sentence, relations: Iterable[Relation] | None, kb_ids: Mapping[Span, str], findings: Findings
) -> Sentence:
    """Reading may have trimmed a span, or grown it to whole words, and so each is matched to the record's own."""
    if relations is None and not kb_ids:
        return record
    spans = spans_of(record)
    exact = set(spans)

    def own(span: Span) -> Span | None:
        alike = (each for each in spans if each.label == span.label and each.start < span.end and span.start < each.end)
        return (
            span
            if span in exact
            else min(alike, key=lambda each: abs(each.start - span.start) + abs(each.end - span.end), default=None)
        )

    kept = []
    for head, tail, label in relations or ():
        if (first := own(head)) and (second := own(tail)) and first != second:
            kept.append(Relation(first, second, label))
        else:
            pass_over(label, record.where(), findings)
    ids = {placed: id for span, id in kb_ids.items() if (placed := own(span))}
    known = None if relations is None else list(dict.fromkeys(kept))
    return replace(record, source=replace(record.source, relations=known, kb_ids=ids or None))


def pass_over(label: str, where: object, findings: Findings) -> None:
    findings.add("relation passed over", where, f"{label} does not join two of the record's labelled spans")
