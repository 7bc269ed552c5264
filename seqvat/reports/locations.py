"""Where a person finds a span in the labelled file."""

from collections import Counter
from collections.abc import Sequence
from pathlib import PurePath

from seqvat.data.sentence import Location, Sentence
from seqvat.data.spans import Span
from seqvat.reports.excerpts import RecordText


class Locator:
    """Names the place of a span: by its line, and where that says nothing, by its record or its characters."""

    def __init__(self, records: Sequence[Sentence]) -> None:
        self._records_at = Counter(record.location for record in records)
        self._number_in_file = []
        self._index_by_text: dict[tuple[Location | None, str | None], int] = {}
        seen = Counter[str]()
        for index, record in enumerate(records):
            file = record.location.file if record.location else ""
            seen[file] += 1
            self._number_in_file.append(seen[file])
            if record.source.text is not None:
                self._index_by_text.setdefault((record.location, record.source.text), index)

    def index_of(self, sentence: Sentence) -> int | None:
        """Find the record that a sentence was cut from."""
        return self._index_by_text.get((sentence.location, sentence.source.text))

    def describe(self, text: RecordText, index: int | None, span: Span | None = None) -> str:
        """Name the record that has this `index`, and the place in it of a span over its characters."""
        record = text.record
        parts = []
        if record.source.id is not None:
            parts.append(str(record.source.id))
        if record.location is not None:
            parts.append(self._place_in_file(text, record.location, index, span))
        return " · ".join(filter(None, parts))

    def _place_in_file(self, text: RecordText, location: Location, index: int | None, span: Span | None) -> str:
        name = PurePath(location.file).name
        if location.one_word_a_line:
            word = text.word_at(span.start) if span else 0
            return f"{name}:{location.line + word}"
        if name.endswith(".ann"):  # brat's record is the whole file, whose lines give each span by its offsets
            return f"{name}, characters {span.start} to {span.end}" if span else name
        if name.endswith(", item"):  # of a JSON list
            return f"{name.removesuffix(', item')}, record {location.line}"
        if self._records_at[location] > 1 and index is not None:
            return f"{name}, record {self._number_in_file[index]}"
        return f"{name}:{location.line}"
