from collections.abc import Iterator

from seqvat.data.sentence import Location
from seqvat.formats.files import display_name
from seqvat.formats.findings import Findings
from seqvat.formats.readers.base import DatasetReader
from seqvat.formats.readers.marked_text import MarkedText, MarkedTextReader
from seqvat.formats.readers.paired_markup import PairedMarkup
from seqvat.formats.readers.sample import FileSample


@DatasetReader.register("paired_tags")
class PairedTags(MarkedTextReader):
    """Lines with `<PER>…</PER>`, `[PER]…[/PER]`, `<ENAMEX TYPE="PER">…</ENAMEX>` or `<START:PER> … <END>`."""

    @classmethod
    def recognises(cls, sample: FileSample) -> float:
        markup = PairedMarkup([line for line in sample.lines if line.strip()])
        return 0.65 if markup.is_surely_labelled(is_raw=sample.is_raw) else 0

    def texts(self, path: str, findings: Findings) -> Iterator[MarkedText]:
        findings.format, name = "lines with paired tags", display_name(path)
        lines = {number: line for number, line in self.lines(path) if line.strip() and not line.startswith("<?xml")}
        texts = PairedMarkup(list(lines.values())).parse([Location(name, number) for number in lines], findings)
        return (marked for marked in texts if marked.text.strip())
