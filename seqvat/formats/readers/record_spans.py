"""From a field of spans to spans over the characters of each record's text."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from seqvat.data.alignment import join_words
from seqvat.data.sentence import Location
from seqvat.formats.findings import Findings
from seqvat.formats.offsets.counting import Counting, SpanRecord, WrittenSpan
from seqvat.formats.offsets.entity_strings import EntityString, as_meant, find_entities
from seqvat.formats.offsets.evidence import settle_counting
from seqvat.formats.offsets.units import Unit
from seqvat.formats.readers.annotations import Record
from seqvat.formats.readers.field_values import is_strings, text_in, word_offsets, words_in
from seqvat.formats.readers.fields import GLINER_FIELD, Fields
from seqvat.formats.readers.marked_text import MarkedText
from seqvat.formats.readers.shapes.spans import Entry, SpanParser

Records = Sequence[tuple[Location, Record]]

_DOCCANO_FIELDS = {"Comments", "annotation_approver"}


@dataclass(frozen=True)
class SpanSettings:
    """What the user has said of a file's spans. With the unit "none", they are found by the text that they quote."""

    unit: Unit | Literal["none"] | None = None
    inclusive: bool | None = None
    label_names: Sequence[str] | None = None

    def place(self, records: Records, fields: Fields, findings: Findings) -> tuple[list[MarkedText], Counting]:
        written, strings = [], []
        for location, record in records:
            parser = SpanParser(location, findings, self.label_names)
            entries = [self._as_wanted(entry) for entry in parser.entries(record.get(fields.spans) or None)]
            spans = [entry for entry in entries if isinstance(entry, WrittenSpan)]
            written.append(_span_record(record, fields, spans, location))
            strings.append([entry for entry in entries if isinstance(entry, EntityString)])
        unit = "characters" if self.unit == "none" else self.unit
        usual = _usual_counting(records[0][1], fields)
        counting = settle_counting(written, findings, usual=usual, unit=unit, inclusive=self.inclusive)

        texts = []
        strings = as_meant(strings, [each.text for each in written])
        for each, placed, entities in zip(written, counting.spans(written, findings), strings, strict=True):
            text, offsets = each.in_words if counting.unit == "words" else (each.text, list(each.offsets))
            found = find_entities(text, entities, each.location, findings) if entities else []
            texts.append(MarkedText(text, placed + found, each.location, offsets=offsets))
        return texts, counting if any(each.spans for each in written) else Counting()

    def _as_wanted(self, entry: Entry) -> Entry:
        return EntityString(entry.quoted or "", entry.label) if self.unit == "none" else entry


def _usual_counting(record: Record, fields: Fields) -> Counting:
    """What the tool that wrote this record does."""
    if not fields.text:
        return Counting("words", inclusive=fields.words == GLINER_FIELD)
    return Counting("utf16" if record.keys() & _DOCCANO_FIELDS else "characters")


def _span_record(record: Record, fields: Fields, spans: list[WrittenSpan], location: Location) -> SpanRecord:
    if not fields.text or (fields.text not in record and fields.words in record):
        words = words_in(record, fields.words, location)
        text, offsets = join_words(words)
    else:
        text = text_in(record, fields.text, location)
        words = record[fields.words] if is_strings(record.get(fields.words)) else _tokens(record, text, fields)
        offsets = word_offsets(words, text) if words else []
    return SpanRecord(text, spans, location, words, offsets)


def _tokens(record: Record, text: str, fields: Fields) -> list[str]:
    """The tokens that Prodigy and spaCy store beside the text."""
    try:
        return [text[token["start"] : token["end"]] for token in record["tokens"] if fields.spans != "tokens"]
    except (LookupError, TypeError):
        return []
