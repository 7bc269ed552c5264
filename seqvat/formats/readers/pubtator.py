import re
from collections.abc import Iterator

from seqvat.common.errors import DataError, shorten
from seqvat.data.sentence import Location
from seqvat.formats.files import display_name
from seqvat.formats.findings import Findings
from seqvat.formats.offsets.mentions import Mention, place_mentions
from seqvat.formats.readers.base import DatasetReader
from seqvat.formats.readers.marked_text import MarkedText, MarkedTextReader
from seqvat.formats.readers.sample import FileSample

_PASSAGE = re.compile(r"([^\s|]+)\|([ta])\|(.*)")
_MENTION = re.compile(r"\S+\t(\d{1,12})\t(\d{1,12})\t([^\t]*)\t *+([^\t]*[^\t ])")
_RELATION = re.compile(r"\S+\t[^\d\t][^\t]*\t")

_Lines = list[tuple[Location, str]]


@DatasetReader.register("pubtator")
class PubTator(MarkedTextReader):
    """`ID|t|title` and `ID|a|abstract`, then a line for each mention. Relations and concept ids are passed over."""

    @classmethod
    def recognises(cls, sample: FileSample) -> float:
        first = _PASSAGE.match(next(filter(str.strip, sample.lines), ""))
        return 0.95 if first and first[2] == "t" else 0

    def texts(self, path: str, findings: Findings) -> Iterator[MarkedText]:
        findings.format = "PubTator"
        groups: list[_Lines] = []
        for number, line in self.lines(path):
            if line.strip():
                passage = _PASSAGE.match(line)
                groups += [[]] if not groups or (passage and passage[2] == "t") else []
                groups[-1].append((Location(display_name(path), number), line))
        articles = [self._article(group, findings) for group in groups]
        placed = place_mentions([(article.text, mentions) for article, mentions in articles], findings)
        for (article, _), spans in zip(articles, placed, strict=True):
            yield article._replace(spans=spans)

    def _article(self, lines: _Lines, findings: Findings) -> tuple[MarkedText, list[Mention]]:
        id = lines[0][1].partition("|")[0]
        passages, mentions = [], []
        for location, line in lines:
            if not line.startswith((f"{id}|", f"{id}\t")):
                raise DataError(location, f"expected a line of the article {shorten(id)}, got {shorten(line)!r}")
            if passage := _PASSAGE.match(line):
                passages.append(passage[3])
            elif mention := _MENTION.match(line):
                mentions.append(Mention([(int(mention[1]), int(mention[2]))], mention[4], mention[3], location))
            elif _RELATION.match(line):
                findings.format = "PubTator, without its relations"
            else:
                raise DataError(
                    location, f"expected id, start, end, text and type with tabs between: {shorten(line)!r}"
                )
        text = " ".join(passages)  # offsets count one character between the title and the abstract
        return MarkedText(text, [], lines[0][0], id), mentions
