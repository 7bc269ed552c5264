"""Rasa's training data."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from seqvat.common.errors import DataError
from seqvat.data.sentence import Location
from seqvat.formats.file_sample import FileSample
from seqvat.formats.files import display_name, documents
from seqvat.formats.findings import Findings
from seqvat.formats.json_yaml import child, compose, examples_of, items
from seqvat.formats.readers.base import DatasetReader
from seqvat.formats.readers.markup import MarkedLine, MarkupReader

_NLU_KEY = re.compile(r"""["']?nlu["']? *:\s*(#.*)?""")
_DIALOGUE_KEY = re.compile(r"(stories|rules|responses|flows) *:")
_KINDS = ("intent", "synonym", "lookup", "regex")


@DatasetReader.register("rasa")
class Rasa(MarkupReader):
    """The intents, entities and synonyms in Rasa's YAML: a file, a project, or its `data` folder."""

    @classmethod
    def recognises(cls, sample: FileSample) -> float:
        if not sample.files:
            return 0.85 if _holds_nlu(sample) else 0
        files = rasa_files(sample.path)
        samples = [FileSample(file, encoding=sample.encoding) for file in files if _is_yaml(file)]
        has_dialogue = any(_DIALOGUE_KEY.match(line) for each in samples for line in each.lines)
        is_all_rasa = has_dialogue or all(_is_yaml(file) or file.endswith(".txt") for file in files)
        return 0.85 if is_all_rasa and any(map(_holds_nlu, samples)) else 0

    def files(self, path: str) -> list[str]:
        return [path]  # synonyms hold for a whole project, and may have a file to themselves

    def examples(self, path: str, findings: Findings) -> Iterator[MarkedLine]:
        findings.format, files = "Rasa YAML", rasa_files(path)
        for file in files:
            if len(files) > 1 and not _is_yaml(file):
                findings.add("not a YAML file", file, "it is passed over")
                continue
            name = display_name(file)
            root = compose("\n".join(line for _, line in self.lines(file)), name)
            sections = {child(item, "examples"): item for item in items(child(root, "nlu"))}
            for examples, item in sections.items():  # an alias counts once
                kind, title = _heading(item, name, findings)
                if not kind:
                    continue
                for line, marked in examples_of(examples, name):
                    yield MarkedLine(marked.strip(), Location(name, line), kind, title)


def rasa_files(path: str) -> list[str]:
    """Return the file, or all those of a glob or folder. Of a project only `data` is taken, since `tests` must not
    train.
    """
    is_project = Path(path, "data").is_dir() and any(Path(path).glob("domain*"))
    return [file for _, file in documents(Path(path, "data") if is_project else path)]


def _heading(item: Any, name: str, findings: Findings) -> tuple[str, str]:
    """Return what kind of examples an item of `nlu` holds, and the name that it gives them."""
    where = f"{name}:{item.start_mark.line + 1}"
    for kind in _KINDS:
        title = child(item, kind)
        if title is not None:
            if title.id != "scalar":
                raise DataError(where, f"expected a name after `{kind}:`")
            return kind, title.value.strip()
    findings.add("item passed over", where, f"it has none of the keys {', '.join(_KINDS)}")
    return "", ""


def _holds_nlu(sample: FileSample) -> bool:
    return any(map(_NLU_KEY.fullmatch, sample.lines)) and any("- " in line for line in sample.lines)


def _is_yaml(file: str) -> bool:
    return file.lower().removesuffix(".gz").endswith((".yml", ".yaml"))
