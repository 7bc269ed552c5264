from collections.abc import Iterator
from pathlib import Path

from seqvat.common.errors import DataError
from seqvat.data.sentence import Location, Sentence, Source
from seqvat.data.tokenizers import Tokenizer, default_tokenizer
from seqvat.formats.files import display_name, lines_or_errors
from seqvat.formats.findings import Findings
from seqvat.formats.readers.base import DatasetReader, FileReader
from seqvat.formats.readers.sample import FileSample


@DatasetReader.register("text")
class Text(FileReader):
    """Raw text, one sentence a line."""

    @classmethod
    def recognises(cls, sample: FileSample) -> float:
        return 0.01 if Path(sample.path).is_file() else 0  # whatever no other reader wants

    def read_file(self, path: str, findings: Findings) -> Iterator[Sentence]:
        for sentence in self._sentences_or_errors(path, findings):
            if isinstance(sentence, DataError):
                raise sentence
            yield sentence

    def read_raw_file(self, path: str, findings: Findings) -> Iterator[Sentence]:
        for sentence in self._sentences_or_errors(path, findings):
            if isinstance(sentence, DataError):
                self.meet_bad_record(sentence, findings)
            else:
                yield sentence

    def _sentences_or_errors(self, path: str, findings: Findings) -> Iterator[Sentence | DataError]:
        findings.format, findings.holds, name = "raw text", "prose", display_name(path)
        for number, line in lines_or_errors(path, encoding=self.encoding, is_prose=True):
            if isinstance(line, DataError):
                yield line
            elif line.strip():
                yield split_text(line, self.tokenizer, Location(name, number))


def split_text(text: str, tokenizer: Tokenizer | None, location: Location, *, id: str | None = None) -> Sentence:
    offsets = (tokenizer or default_tokenizer(text)).offsets(text)
    words = [text[start:end] for start, end in offsets]
    return Sentence(words, location=location, source=Source(id=id, text=text, offsets=offsets))
