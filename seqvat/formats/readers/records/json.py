"""JSON and JSON Lines, and lines of text among which there may be JSON."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from seqvat.common.errors import DataError
from seqvat.data.sentence import Location
from seqvat.formats.file_sample import FileSample
from seqvat.formats.files import as_text
from seqvat.formats.findings import Findings
from seqvat.formats.json_yaml import is_json_document, json_values, parse_literal
from seqvat.formats.queries import Queries, queries_or_errors
from seqvat.formats.readers.base import DatasetReader
from seqvat.formats.readers.records.fields import TEXT_FIELDS, is_strings
from seqvat.formats.readers.records.reader import RecordReader
from seqvat.formats.readers.records.tool_exports import Located, merge_binary_tasks, split_tasks, unwrap

_STRING = r'"(?:[^"\\\n]|\\.)*+"'
_JSON_START = re.compile(
    rf"""[\s\[]*+ \{{ \s*+ {_STRING} \s*+ :      # an object, perhaps in lists
       | \s*+ \[ [\s\[]*+ {_STRING} \s*+ [,\]]   # a list that opens with a string
       | \s*+ \[ \s*+ \] \s*+ $""",
    re.VERBOSE,
)
_PYTHON_START = re.compile(
    r"""\s*+ (\w++ \s*+ = \s*+)? \[ \s*+ (\( \s*+ ["'] | [\[{] \s*+ ')   # a list of tuples, or with single quotes
        .*? ["']entities["'] \s*+ :""",
    re.VERBOSE | re.DOTALL,
)


@DatasetReader.register("json")
class Json(RecordReader):
    """JSON or JSON Lines, with word and tag lists, spans or entity strings, as annotation tools write them."""

    has_fixed_fields = False

    @classmethod
    def recognises(cls, sample: FileSample) -> float:
        return 0.9 if _JSON_START.match("\n".join(sample.lines)) or _is_python(sample) else 0

    def records(self, file: FileSample, findings: Findings) -> Iterator[Located]:
        records = self._unwrapped(self.values(file, findings), findings, is_raw=False)
        return merge_binary_tasks(split_tasks(_numbered(records, file)))

    def raw_records(self, file: FileSample, findings: Findings) -> Iterator[Located]:
        records = self._unwrapped(self.values(file, findings), Findings(), is_raw=True)
        return merge_binary_tasks(_numbered(records, file))

    def read_queries(self, file: FileSample, findings: Findings) -> Queries:
        if is_one_document(file):
            values = self.values(file, findings)
        else:  # a blank line is a record too, so that each line gets an answer
            values = queries_or_errors(file.path, input_format="jsonl", encoding=self.encoding)
        return self.as_queries(_numbered(self._unwrapped(_texts_apart(values), Findings(), is_raw=True), file))

    def values(self, file: FileSample, findings: Findings) -> Iterator[tuple[Location, Any]]:
        """Yield the values at the top of the file, each of which holds one record or several."""
        findings.format = "a Python list" if _is_python(file) else "JSON"
        return self._python_items(file) if _is_python(file) else json_values(file.path, self.encoding)

    def _python_items(self, file: FileSample) -> Iterator[tuple[Location, Any]]:
        """Yield the items of `TRAIN_DATA = [(text, {"entities": [...]}), ...]`, as spaCy's examples have it."""
        text = as_text(file.content(), file.name, self.encoding)
        items = parse_literal(text[text.index("[") :], Location(file.path, 1))
        if isinstance(items, str):
            raise DataError(file.path, "expected one Python list of strings, numbers, tuples and dicts, and no more")
        return ((Location(f"{file.path}, item", number), item) for number, item in enumerate(items, start=1))

    def _unwrapped(
        self, values: Iterable[tuple[Location, Any]], findings: Findings, *, is_raw: bool
    ) -> Iterator[Located]:
        """Yield the records inside each value. As raw text, an object with a text is one, whatever else it holds."""
        for location, value in values:
            if isinstance(value, DataError) or (is_raw and self._has_text(value)):
                yield location, value
                continue
            try:
                yield from ((location, record) for record in unwrap(value, location, findings, is_raw=is_raw))
            except DataError as error:
                yield location, error

    def _has_text(self, value: Any) -> bool:
        if not isinstance(value, dict):
            return False
        names = [self.fields.text.casefold()] if self.fields.text else TEXT_FIELDS
        return any(isinstance(each, str) and str(name).casefold() in names for name, each in value.items())


class MixedLines(Json):
    """Lines to tag, each of which is a text or a JSON object. It is not registered, since it only gives queries."""

    def read_queries(self, file: FileSample, findings: Findings) -> Queries:
        lines = queries_or_errors(file.path, encoding=self.encoding)
        return self.as_queries(self._unwrapped(lines, Findings(), is_raw=True))


def is_one_document(file: FileSample) -> bool:
    """Return whether a file of JSON has to be read whole, and not by the line."""
    is_one_line = sum(bool(line.strip()) for line in file.lines) == 1
    return (is_one_line and file.path.endswith(".json")) or is_json_document(file.lines) or _is_python(file)


def _is_python(file: FileSample) -> bool:
    return bool(_PYTHON_START.match("\n".join(file.lines)))


def _numbered(records: Iterator[Located], file: FileSample) -> Iterator[Located]:
    """Place the records of one document by their number, since many of them may stand in one value or on one line."""
    if not is_one_document(file):
        return records
    return ((Location(f"{file.name}, item", number), record) for number, (_, record) in enumerate(records, start=1))


def _texts_apart(values: Iterable[tuple[Location, Any]]) -> Iterator[tuple[Location, Any]]:
    """Make a record of each string in a list of strings."""
    for location, value in values:
        if is_strings(value):
            yield from ((location, {"text": text}) for text in value)
        else:
            yield location, value
