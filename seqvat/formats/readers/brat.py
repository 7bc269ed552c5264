import re
from collections.abc import Iterator
from pathlib import Path

from seqvat.common.errors import DataError, shorten
from seqvat.data.sentence import Location
from seqvat.formats.files import documents, read_text
from seqvat.formats.findings import Findings
from seqvat.formats.offsets.mentions import Mention, place_mentions
from seqvat.formats.readers.base import DatasetReader
from seqvat.formats.readers.marked_text import MarkedText, MarkedTextReader
from seqvat.formats.readers.sample import FileSample

_RANGE = r"\d{1,12} \d{1,12}"
_MENTION = re.compile(rf"T\S*+\s++(?P<label>[^\t]{{1,200}}?) (?P<ranges>{_RANGE}(?:; ?{_RANGE})*+)(?:\s(?P<quote>.*))?")
_OTHER_KIND = re.compile(r"(?:[REAMN#]\S*+\t|[REAMN#]\d++ |\*\s)")  # relations, events, attributes, links, notes
_MENTION_ID = re.compile(r"T\d+\s")


@DatasetReader.register("brat")
class Brat(MarkedTextReader):
    """brat's standoff format: a folder of `.txt` files, each with an `.ann` beside it, or either file of a pair."""

    @classmethod
    def recognises(cls, sample: FileSample) -> float:
        if sample.path.endswith(".txt") and not sample.files:
            return 0.3 if not sample.is_raw and Path(_beside(sample.path, ".ann")).is_file() else 0
        files = [file for _, file in sample.files] or [sample.path]
        if sample.is_raw and all(file.endswith(".txt") for file in files):
            return 0
        pairs = (file for file in files if file.endswith((".ann", ".txt")))
        first = next((file for file in pairs if file.endswith(".ann") or not Path(sample.path).is_dir()), None)
        return 0.95 if first and all(Path(_beside(first, end)).is_file() for end in (".ann", ".txt")) else 0

    def files(self, path: str) -> list[str]:
        return [path]

    def texts(self, path: str, findings: Findings) -> Iterator[MarkedText]:
        findings.format = "brat"
        pairs = {_beside(id, ".txt"): file for id, file in documents(path) if file.endswith((".txt", ".ann"))}
        if not pairs:
            raise DataError(path, "expected a .txt file and an .ann file of the same name, or a folder of such pairs")
        for id, file in pairs.items():
            labels = _beside(file, ".ann")
            if len(pairs) > 1 and not Path(labels).exists():
                findings.add("no .ann file", file, "this text is passed over")
                continue
            text = read_text(_beside(file, ".txt"), encoding=self.encoding)
            (spans,) = place_mentions([(text, self._mentions(labels, text, findings))], findings)
            if not spans:
                findings.add("no spans", labels, "all its text counts as O; if it was never labelled, remove the file")
            yield MarkedText(text, spans, Location(labels, 1), id)

    def _mentions(self, path: str, text: str, findings: Findings) -> list[Mention]:
        mentions: list[Mention] = []
        for number, line in self.lines(path):
            if match := _MENTION.fullmatch(line):
                edges = list(map(int, re.findall(r"\d+", match["ranges"])))
                fragments = list(zip(edges[::2], edges[1::2], strict=True))
                mentions.append(Mention(fragments, match["label"], match["quote"] or "", Location(path, number)))
            elif _OTHER_KIND.match(line):
                findings.format = "brat, without its relations, events, attributes and notes"
            elif mentions and not _MENTION_ID.match(line) and "\n" in text[slice(*mentions[-1].fragments[-1])]:
                mentions[-1] = mentions[-1]._replace(quote=f"{mentions[-1].quote} {line}")  # as scripts write it
            elif line.strip():
                raise DataError(
                    f"{path}:{number}", f"expected a line like 'T1<tab>PER 0 4<tab>Anna': {shorten(line)!r}"
                )
        return mentions


def _beside(file: str, suffix: str) -> str:
    return file[:-4] + suffix
