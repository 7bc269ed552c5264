import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from seqvat.common.errors import DataError
from seqvat.data.sentence import Location
from seqvat.formats.files import read_text
from seqvat.formats.findings import Findings
from seqvat.formats.json_yaml import json_values, parse_literal
from seqvat.formats.readers.base import DatasetReader, FileSample
from seqvat.formats.readers.records.reader import RecordReader
from seqvat.formats.readers.records.tool_exports import Record, merge_binary_tasks, split_tasks, unwrap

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

    @classmethod
    def recognises(cls, sample: FileSample) -> float:
        head = "\n".join(sample.lines)
        return 0.9 if _JSON_START.match(head) or _PYTHON_START.match(head) else 0

    def records(self, path: str, findings: Findings) -> Iterator[tuple[Location, Record | DataError]]:
        return merge_binary_tasks(split_tasks(unwrapped(self.values(path, findings), findings)))

    def raw_records(self, path: str, findings: Findings) -> Iterator[tuple[Location, Record | DataError]]:
        return merge_binary_tasks(unwrapped(self.values(path, findings), Findings(), is_raw=True))

    def values(self, path: str, findings: Findings) -> Iterator[tuple[Location, Any]]:
        sample = FileSample(path, encoding=self.encoding)
        is_python = Path(path).is_file() and _PYTHON_START.match("\n".join(sample.lines))
        findings.format = "a Python list" if is_python else "JSON"
        return self._python_items(path) if is_python else json_values(path, self.encoding)

    def _python_items(self, path: str) -> Iterator[tuple[Location, Any]]:
        """`TRAIN_DATA = [(text, {"entities": [...]}), ...]`, as spaCy's examples have it."""
        text = read_text(path, encoding=self.encoding)
        items = parse_literal(text[text.index("[") :], Location(path, 1))
        if isinstance(items, str):
            raise DataError(path, "expected one Python list of strings, numbers, tuples and dicts, and no more")
        return ((Location(f"{path}, item", number), item) for number, item in enumerate(items, start=1))


def unwrapped(
    values: Iterable[tuple[Location, Any]], findings: Findings, *, is_raw: bool = False
) -> Iterator[tuple[Location, Record | DataError]]:
    for location, value in values:
        try:
            for record in [value] if isinstance(value, DataError) else unwrap(value, location, findings, is_raw=is_raw):
                yield location, record
        except DataError as error:
            yield location, error
