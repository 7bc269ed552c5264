"""The sentences that a person may be asked about."""

import heapq
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from seqvat.common.errors import DataError
from seqvat.data.seen_texts import text_key
from seqvat.data.sentence import Location, Sentence
from seqvat.formats.texts_to_tag import BadRecords, InputRecord
from seqvat.inference.cutting import as_record
from seqvat.teaching.annotating import CUTTER, Text

MAX_PASSAGES = 100_000

_CONTEXT = 300  # characters on each side
_ONE_RESERVED_IN = 5


@dataclass(frozen=True, slots=True)
class Passage:
    """One sentence of the input, with its place in its record and the text around it."""

    id: str
    text: str
    record: str | int
    start: int = 0
    before: str = ""
    after: str = ""

    @property
    def is_reserved(self) -> bool:
        """Whether it is kept for scoring. No model chooses among these, so they stay a fair sample of the input."""
        return int(self.id, 16) % _ONE_RESERVED_IN == 0


class _Record(NamedTuple):
    id: str | int
    text: str
    location: Location


def id_of(text: str) -> str:
    """Return a hash that copies of a text share, whatever their case and spacing."""
    return text_key(Sentence([text]))


def sample_passages(
    records: Iterable[InputRecord], bad_records: BadRecords, *, excluded: Collection[str] = ()
) -> list[Passage]:
    """Return up to `MAX_PASSAGES` distinct sentences, but none whose id is `excluded`.

    They are in the order of their ids, which is random and is the same at every start.
    """
    passages: dict[str, Passage] = {}
    for record in _sample_records(records, bad_records):
        try:
            passages |= {each.id: each for each in _cut(record) if each.id not in excluded}
        except DataError as error:
            bad_records.meet(error)
        if len(passages) >= MAX_PASSAGES:
            break
    bad_records.log_total()
    if not passages:
        raise DataError("", "the input holds no text" + (" but what is labelled already" if excluded else ""))
    return [passages[id] for id in sorted(passages)[:MAX_PASSAGES]]


def _sample_records(records: Iterable[InputRecord], bad_records: BadRecords) -> list[_Record]:
    """Return the distinct records that have the lowest hashes. Only these are cut, which is the slow step."""
    kept: dict[str, _Record] = {}
    for record in records:
        try:
            text = _text_of(record)
        except DataError as error:
            bad_records.meet(error)
            continue
        if text.strip():
            record_id = record.id if isinstance(record.id, int) else str(record.id)
            kept.setdefault(id_of(text), _Record(record_id, text, record.location))
        if len(kept) > 2 * MAX_PASSAGES:
            kept = {key: kept[key] for key in heapq.nsmallest(MAX_PASSAGES, kept)}
    return [kept[key] for key in sorted(kept)]


def _text_of(record: InputRecord) -> str:
    if isinstance(record.query, DataError):
        raise record.query
    text = as_record(record.query).get("text")
    return text if isinstance(text, str) else CUTTER.prepare(record.query, record.location).text


def _cut(record: _Record) -> Iterator[Passage]:
    prepared = CUTTER.prepare(record.text, record.location)
    if not prepared.offsets:
        return
    for start, end in Text.of(prepared).sentences:
        text = record.text[start:end]
        before = record.text[max(0, start - _CONTEXT) : start]
        after = record.text[end : end + _CONTEXT]
        yield Passage(id_of(text), text, record.id, start, before, after)
