"""The layout of SNIPS and ATIS: words, tags and intents in three files, line by line."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path

from seqvat.common.errors import DataError
from seqvat.data.sentence import INTENT, Location, Sentence
from seqvat.formats.file_sample import FileSample
from seqvat.formats.findings import Findings
from seqvat.formats.readers.base import DatasetReader, FileReader


@DatasetReader.register("parallel")
class Parallel(FileReader):
    """A folder in which each line of `seq.in` holds words, and that line of `seq.out` their tags.

    That line of a file named `label`, if there is one, is the sentence's intent.
    """

    @classmethod
    def recognises(cls, sample: FileSample) -> float:
        return bool(find_pair(sample.path))

    def files(self, path: str) -> list[str]:
        return [path] if find_pair(path) else super().files(path)

    def read_file(self, file: FileSample, findings: Findings) -> Iterator[Sentence]:
        pair = find_pair(file.path)
        if not pair:
            raise DataError(file.path, "expected a folder with seq.in and seq.out")
        findings.format = "seq.in and seq.out"
        label_file = _plain_or_gzipped(pair[0].parent, "label")
        intents = {number: line.strip() for number, line in self.lines(label_file)} if label_file.is_file() else {}
        lines = zip_longest(*map(self.lines, pair), fillvalue=(0, ""))
        sentences = []
        for number, both in enumerate(lines, start=1):
            words, tags = (re.findall(r"[^ \t]+", line) for _, line in both)
            if len(words) != len(tags):
                raise DataError(f"{pair[1]}:{number}", f"{len(tags)} tags for the {len(words)} words of {pair[0].name}")
            if words:
                sentences.append((number, Sentence(words, tags, location=Location(str(pair[1]), number))))
        last_intent = max((number for number, intent in intents.items() if intent), default=0)
        if last_intent and sentences and not last_intent <= sentences[-1][0] <= len(intents):
            detail = f"it has {len(intents):,} lines for the {sentences[-1][0]:,} of {pair[0].name}"
            findings.add("labels ignored", label_file, detail)
            intents = {}
        if intents:
            findings.format += ", intents in label"
        for number, sentence in sentences:
            yield replace(sentence, labels={INTENT: intents[number]}) if intents.get(number) else sentence


def find_pair(path: str) -> list[Path] | None:
    """Return `seq.in` and `seq.out`, given their folder or either of them. None if neither is there."""
    folder = Path(path).parent if Path(path).name.removesuffix(".gz") in ("seq.in", "seq.out") else Path(path)
    files = [_plain_or_gzipped(folder, name) for name in ("seq.in", "seq.out")]
    return files if any(file.exists() for file in files) else None


def _plain_or_gzipped(folder: Path, name: str) -> Path:
    return folder / (f"{name}.gz" if (folder / f"{name}.gz").exists() else name)
