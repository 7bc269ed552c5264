"""The ways in which records write relations between their spans, and the catalogue ids of spans."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from seqvat.common.errors import DataError, shorten
from seqvat.data.sentence import Location, Sentence
from seqvat.data.spans import Relation, Span
from seqvat.formats.findings import Findings
from seqvat.formats.links import UNNAMED_RELATION, linked, means_no_relation, pass_over, spans_of, with_places
from seqvat.formats.offsets.counting import WrittenSpan, is_quote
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
_SENTENCE_END = re.compile(r"[.!?]\s|[。！？]|\n\s*\n")


class _ListedSpan(NamedTuple):
    """One item of a record's list of spans."""

    fields: Mapping[str, Any]
    entry: SpanEntry | None
    places: Sequence[Span]
    """Where it stands in the text. A string with no offsets may stand in several places."""


def has_links(records: Records, spans_field: str | None) -> bool:
    """Return whether any record has a relation, or a span with a catalogue id."""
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
    """Yield the sentences with the relations and catalogue ids of their records.

    `texts` have the spans of `spans_field`. Without them, relations number the spans of the tags. A record without
    the field has no relations, unless the file writes an empty list for that, or labels none at all.
    """
    lists = [record.get(_RELATIONS) for _, record in records]
    labels_relations = any(map(as_rows, lists))
    missing_means_unknown = [] in lists
    ends_are_ids = _ends_are_ids(records, spans_field)
    for number, (sentence, (location, record)) in enumerate(zip(sentences, records, strict=True)):
        sentence = with_places(sentence)
        if texts and texts[number].text == sentence.source.text:
            parser = SpanParser(location, Findings(), label_names)
            spans = _listed_spans(as_rows(record.get(spans_field)), texts[number], parser)
        else:
            spans = [_ListedSpan({}, None, [span]) for span in spans_of(sentence)]
        reader = _RelationReader(spans, sentence.source.text or "", ends_are_ids, location, findings)
        relations = [relation for row in as_rows(lists[number]) for relation in reader.read(row)]
        is_unknown = sentence.tags is None or (missing_means_unknown and lists[number] is None)
        ids = {span: _kb_id(each.fields) for each in spans for span in each.places if _kb_id(each.fields)}
        yield linked(sentence, relations if labels_relations and not is_unknown else None, ids, findings)


def _ends_are_ids(records: Records, spans_field: str | None) -> bool:
    """Return whether each `head` and `tail` in the file is the id of a span of its record, and not its place."""
    for _, record in records:
        ids = {str(span.get("id")) for span in as_rows(record.get(spans_field)) if isinstance(span, dict)}
        for relation in map(_as_object, as_rows(record.get(_RELATIONS))):
            has_ends = isinstance(relation, dict) and relation.keys() >= {"head", "tail"}
            if has_ends and not {str(relation["head"]), str(relation["tail"])} <= ids:
                return False
    return True


def _listed_spans(items: Sequence[Any], marked: MarkedText, parser: SpanParser) -> list[_ListedSpan]:
    """Return the items with their places. Spans with offsets keep their order, and others are found by their quotes."""
    entries_by_item = [list(parser.entries([item])) for item in items]
    every = [entry for entries in entries_by_item for entry in entries]
    in_order = len(every) == len(marked.spans) and all(isinstance(entry, WrittenSpan) for entry in every)
    listed, position = [], 0
    for item, entries in zip(items, entries_by_item, strict=True):
        places: Sequence[Span] = []
        if entries:
            places = [marked.spans[position]] if in_order else _places_of(entries[0], marked)
        position += len(entries)
        listed.append(_ListedSpan(item if isinstance(item, dict) else {}, next(iter(entries), None), places))
    return listed


def _places_of(entry: SpanEntry, marked: MarkedText) -> list[Span]:
    if isinstance(entry, WrittenSpan) and Span(*entry[:3]) in marked.spans:
        return [Span(*entry[:3])]
    quote = (entry.quoted or "").casefold()
    alike = (span for span in marked.spans if span.label == entry.label)
    return [span for span in alike if is_quote(quote, marked.text[span.start : span.end].casefold())]


@dataclass(frozen=True)
class _RelationReader:
    """Reads the relations of one record."""

    spans: Sequence[_ListedSpan]
    text: str
    ends_are_ids: bool
    location: Location
    findings: Findings

    def read(self, written: Any) -> Iterator[Relation]:
        """Yield the relations that one item states. It may have several labels, or go both ways."""
        written = _as_object(written)
        keys = next((pair for pair in _ENDS if isinstance(written, dict) and written.keys() >= {*pair}), None)
        if keys is None:
            detail = f"expected a head, a tail and a label: {shorten(repr(written))}"
            self.findings.add("relation passed over", self.location, detail)
            return
        heads, tails = (self._referred_to(written[key], tail_key=keys[1]) for key in keys)
        nearest = min(((head, tail) for head in heads for tail in tails), key=self._distance, default=None)
        for label in self._labels_of(written):
            if nearest is None:
                pass_over(label, self.location, self.findings)
                continue
            head, tail = nearest
            if written.get("direction") != "left":
                yield Relation(head, tail, label)
            if written.get("direction") in ("left", "bi"):
                yield Relation(tail, head, label)

    def _labels_of(self, written: Mapping[str, Any]) -> list[str]:
        """Return a relation's labels, without any that only says that there is no relation."""
        given = next((written[key] for key in _LABEL_KEYS if written.get(key) not in (None, "", [])), UNNAMED_RELATION)
        labels = given if isinstance(given, list) else [given]
        for label in labels:
            if not isinstance(label, str | int):
                raise DataError(self.location, f"expected the name of a relation, got {shorten(repr(label))}")
        return [str(label).strip() for label in labels if not means_no_relation(str(label))]

    def _referred_to(self, reference: Any, *, tail_key: str) -> list[Span]:
        """Return the places of the spans that have these offsets, first token, id, place in the list, or text."""
        spans = self.spans
        counts_places = not any("id" in each.fields for each in spans) or (tail_key == "tail" and not self.ends_are_ids)
        match reference:
            case {"start": start, "end": end} | [start, end, *_]:
                fitting = [each for each in spans if each.entry and each.entry[:2] == (start, end)][:1]
            case int() if tail_key == "child":
                fitting = [each for each in spans if each.fields.get("token_start") == reference][:1]
            case int() if counts_places:
                fitting = [spans[reference]] if 0 <= reference < len(spans) else []
            case _:
                fitting = [each for each in spans if str(each.fields.get("id")) == str(reference)][:1]
                fitting = fitting or [each for each in spans if each.entry and each.entry.quoted == reference]
        return [place for each in fitting for place in each.places]

    def _distance(self, pair: tuple[Span, Span]) -> tuple[bool, int, int]:
        """Order pairs: two different spans first, then by the sentence ends between them, and then the characters."""
        first, second = sorted(pair)
        between = self.text[first.end : second.start]
        return first == second, len(_SENTENCE_END.findall(between)), len(between)


def _as_object(relation: Any) -> Any:
    match relation:
        case [head, tail, str(label)] | [head, str(label), tail]:
            return {"head": head, "tail": tail, "label": label}
    return relation


def _kb_id(item: Any) -> str:
    id = item.get("kb_id") if isinstance(item, Mapping) else None
    return str(id).strip() if type(id) in (str, int) else ""
