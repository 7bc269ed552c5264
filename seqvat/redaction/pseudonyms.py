"""A number for each name of a job, and the file that says which is whose."""

import csv
import io
import json
import os
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

from seqvat.common.atomic import replacing
from seqvat.common.errors import DataError
from seqvat.formats.files import read_text
from seqvat.formats.writers import as_no_formula
from seqvat.redaction.names import Key, Names, key_of

_PSEUDONYM = re.compile(r"\[?(?P<label>.+)_(?P<number>\d+)\]?")
_HEADER = ["pseudonym", "name"]


class Pseudonyms:
    """Numbers names in the order in which they come. A short form takes the number of the one name that it can be."""

    def __init__(self, names: Names, earlier: Mapping[str, str]) -> None:
        self.key = dict(earlier)
        """The name behind each pseudonym."""
        self._names = names
        self._given: dict[tuple[str, Key], str] = {}
        self._counts = Counter[str]()
        for pseudonym, name in earlier.items():
            parts = _PSEUDONYM.fullmatch(pseudonym)
            assert parts
            self._given[parts["label"], key_of(name)] = pseudonym
            self._counts[parts["label"]] = max(self._counts[parts["label"]], int(parts["number"]))

    def of_document(self, mentions: Sequence[tuple[str, str]]) -> dict[tuple[str, str], str]:
        """Return the pseudonym of each label and name that one document holds."""
        keys = {mention: key_of(mention[1]) for mention in mentions}
        full_names = self._names.full_names({(label, key) for (label, _), key in keys.items()})
        pseudonyms = {}
        for (label, name), key in keys.items():
            full_key = full_names[label, key]
            if (label, full_key) not in self._given:
                self._counts[label] += 1
                self._given[label, full_key] = f"[{label}_{self._counts[label]}]"
                self.key[self._given[label, full_key]] = self._names.spellings.get(full_key, name)
            pseudonyms[label, name] = self._given[label, full_key]
        return pseudonyms


def read_key(path: Path) -> dict[str, str]:
    """Return the table that an earlier job wrote, if any. Another kind of file is refused, not replaced."""
    text = read_text(path) if path.exists() else ""
    if not text.strip():
        return {}
    try:
        if path.suffix.lower() == ".json":
            rows = list(json.loads(text).items())
        else:
            header, *lines = filter(None, csv.reader(io.StringIO(text, newline=""), delimiter=_delimiter(path)))
            rows = [(pseudonym, _without_guard(name)) for pseudonym, name in lines] if header == _HEADER else [("", "")]
        is_key = all(_PSEUDONYM.fullmatch(pseudonym) and isinstance(name, str) for pseudonym, name in rows)
    except (ValueError, AttributeError, csv.Error):
        is_key = False
    if not is_key:
        raise DataError(path, "this is not a table of pseudonyms, and is left as it is. Name a new file for the key.")
    return dict(rows)


def write_key(path: Path, key: Mapping[str, str]) -> None:
    """Write JSON, TSV or CSV, as the suffix says, for its owner alone to read."""
    text = io.StringIO(newline="")
    if path.suffix.lower() == ".json":
        text.write(json.dumps(key, indent=2, ensure_ascii=False) + "\n")
    else:
        rows = [_HEADER, *([pseudonym, as_no_formula(name)] for pseudonym, name in key.items())]
        csv.writer(text, delimiter=_delimiter(path)).writerows(rows)
    with replacing(path) as stream:
        os.chmod(stream.name, 0o600)
        stream.write(text.getvalue().encode(errors="replace"))


def _without_guard(cell: str) -> str:
    return cell[1:] if as_no_formula(cell[1:]) == cell else cell


def _delimiter(path: Path) -> str:
    return "\t" if path.suffix.lower() == ".tsv" else ","
