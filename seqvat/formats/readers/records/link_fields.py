"""The ways in which records write relations between their spans, and the catalogue ids of spans."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from seqvat.common.errors import DataError, shorten
from seqvat.data.sentence import Location, Sentence
from seqvat.data.spans import Relation, Span
from seqvat.formats.findings import Findings
from seqvat.formats.links import UNNAMED_RELATION, linked, pass_over, spans_of, with_places
from seqvat.formats.offsets.counting import WrittenSpan
from seqvat.formats.readers.records.span_fields import Records
from seqvat.formats.readers.records.span_shapes import SpanEntry, SpanParser, as_rows
from seqvat.formats.readers.span_reader import MarkedText

_RELATIONS = "relations"
_ENDS = (
    ("head_span", "child_span"),  # Prodigy
    ("head", "tail"),  # seqvat and SpERT
    ("head", "child"),  # spaCy's relation example, which numbers a span by its first token
    ("from_id", "to_id"),  # doccano and Label Studio
    ("from", "to"),
    ("source", "target"),
    ("subject", "object"),
)
_LABEL_KEYS = ("label", "labels", "relation", "relationLabel", "predicate", "type")


class _Listed(NamedTuple):
    """One item of a record's list of spans."""

    fields: Mapping[str, Any]
    entry: SpanEntry | None
    placed: Span | None


def has_links(records: Records, spans_field: str | None) -> bool:
    return any(
        as_rows(record.get(_RELATIONS)) or any(map(_kb_id, as_rows(record.get(spans_field)))) for _, record in records
    )


def with_links(
    sentences: Sequence[Sentence],
    records: Records,
    spans_field: str | None,
    texts: Sequence[MarkedText] | None,
    label_names: Sequence[str] | None,
    findings: Findings,
) -> Iterator[Sentence]:
    """`texts` have the spans of `spans_field`. Without them, relations number the spans of the tags.

    A record without the field has no relations, unless the file writes an empty list for that, or labels none at all.
    """
    lists = [record.get(_RELATIONS) for _, record in records]
    labels_relations, shows_what_it_knows = any(map(as_rows, lists)), [] in lists
    for number, (sentence, (location, record)) in enumerate(zip(sentences, records, strict=True)):
        sentence = with_places(sentence)
        if texts and texts[number].text == sentence.source.text:
            parser = SpanParser(location, Findings(), label_names)
            spans = _listed(as_rows(record.get(spans_field)), texts[number], parser)
        else:
            spans = [_Listed({}, None, span) for span in spans_of(sentence)]
        is_known = (
            labels_relations and sentence.tags is not None and not (shows_what_it_knows and lists[number] is None)
        )
        relations = [each for row in as_rows(lists[number]) for each in _relations(row, spans, location, findings)]
        ids = {each.placed: id for each in spans if each.placed and (id := _kb_id(each.fields))}
        yield linked(sentence, relations if is_known else None, ids, findings)


def _listed(items: Sequence[Any], marked: MarkedText, parser: SpanParser) -> list[_Listed]:
    """Spans with offsets are placed in their order. Where that cannot be followed, a quote shows the first place."""
    entries = [list(parser.entries([item])) for item in items]
    every = [entry for own in entries for entry in own]
    in_order = len(every) == len(marked.spans) and all(isinstance(entry, WrittenSpan) for entry in every)
    places = iter(marked.spans)

    def place(entry: SpanEntry) -> Span | None:
        if in_order:
            return next(places)
        if isinstance(entry, WrittenSpan) and (span := Span(*entry[:3])) in marked.spans:
            return span
        alike = (span for span in marked.spans if span.label == entry.label)
        return next((span for span in alike if marked.text[span.start : span.end] == entry.quoted), None)

    return [
        _Listed(item if isinstance(item, dict) else {}, [*own, None][0], [*map(place, own), None][0])
        for item, own in zip(items, entries, strict=True)
    ]


def _relations(written: Any, spans: Sequence[_Listed], location: Location, findings: Findings) -> Iterator[Relation]:
    match written:
        case [first, second, str(label)] | [first, str(label), second]:
            written = {"head": first, "tail": second, "label": label}
    keys = next((pair for pair in _ENDS if isinstance(written, dict) and written.keys() >= {*pair}), None)
    if keys is None:
        findings.add("relation passed over", location, f"expected a head, a tail and a label: {shorten(repr(written))}")
        return
    head, tail = (_referred_to(written[key], keys[1], spans) for key in keys)
    named = next((written[key] for key in _LABEL_KEYS if written.get(key) not in (None, "", [])), UNNAMED_RELATION)
    for label in named if isinstance(named, list) else [named]:
        if not isinstance(label, str | int):
            raise DataError(location, f"expected the name of a relation, got {shorten(repr(label))}")
        if not (head and tail):
            pass_over(str(label), location, findings)
            continue
        if written.get("direction") != "left":
            yield Relation(head, tail, str(label).strip())
        if written.get("direction") in ("left", "bi"):
            yield Relation(tail, head, str(label).strip())


def _referred_to(reference: Any, tail_key: str, spans: Sequence[_Listed]) -> Span | None:
    """By its offsets, its first token, its id, its place in the list, or its text."""
    match reference:
        case {"start": start, "end": end} | [start, end, *_]:
            fitting = [each for each in spans if each.entry and each.entry[:2] == (start, end)]
        case int() if tail_key == "child":
            fitting = [each for each in spans if each.fields.get("token_start") == reference]
        case int() if tail_key == "tail" or not any("id" in each.fields for each in spans):
            fitting = [*spans[reference : reference + 1]] if reference >= 0 else []
        case _:
            fitting = [each for each in spans if str(each.fields.get("id")) == str(reference)]
            fitting += [each for each in spans if each.entry and each.entry.quoted == reference]
    return fitting[0].placed if fitting else None


def _kb_id(item: Any) -> str:
    id = item.get("kb_id") if isinstance(item, Mapping) else None
    return str(id).strip() if type(id) in (str, int) else ""
