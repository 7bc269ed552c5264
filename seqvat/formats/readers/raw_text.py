"""Raw text: one sentence a line, or a folder of documents."""

import logging
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import Any

from seqvat.common.errors import DataError
from seqvat.data.prediction import PAGES
from seqvat.data.sentence import Location, Sentence, Source
from seqvat.data.text import ENDS_SENTENCE
from seqvat.data.tokenizers import Tokenizer, default_tokenizer
from seqvat.formats.documents import read_document
from seqvat.formats.file_sample import SAMPLED_LINES, FileSample
from seqvat.formats.files import STDIN, display_name, documents, lines_or_errors
from seqvat.formats.findings import Finding, Findings
from seqvat.formats.queries import Queries, queries_or_errors
from seqvat.formats.readers.base import DatasetReader, FileReader, surest_reader

logger = logging.getLogger(__name__)

_SAMPLED_FILES = 20
_LARGEST_RECOGNISED = 10_000_000  # bytes; a larger file is a shard, and is streamed
_NARROWEST_PAGE = 40
_BETWEEN_SENTENCES = re.compile(r"\w\w\w[.!?] {1,2}[^\W\d_a-z]|[。！？]\w")


@DatasetReader.register("text")
class TextReader(FileReader):
    """Raw text, one sentence a line."""

    @classmethod
    def recognises(cls, sample: FileSample) -> float:
        return 0.01 if Path(sample.path).is_file() else 0  # whatever no other reader wants

    def read_file(self, file: FileSample, findings: Findings) -> Iterator[Sentence]:
        for sentence in self._sentences_or_errors(file, findings):
            if isinstance(sentence, DataError):
                raise sentence
            yield sentence

    def read_raw_file(self, file: FileSample, findings: Findings) -> Iterator[Sentence]:
        for sentence in self._sentences_or_errors(file, findings):
            if isinstance(sentence, DataError):
                self.meet_bad_record(sentence, findings)
            else:
                yield sentence

    def read_queries(self, file: FileSample, findings: Findings) -> Queries:
        return queries_or_errors(file.path, input_format="text", encoding=self.encoding)

    def _sentences_or_errors(self, file: FileSample, findings: Findings) -> Iterator[Sentence | DataError]:
        findings.format, findings.holds = "raw text", "prose"
        name = file.name
        for number, line in lines_or_errors(file.path, encoding=self.encoding, is_prose=True):
            if isinstance(line, DataError):
                yield line
            elif line.strip():
                yield split_text(line, self.tokenizer, Location(name, number))


def split_text(text: str, tokenizer: Tokenizer | None, location: Location, *, id: str | None = None) -> Sentence:
    """Return a text as a record with no tags, cut into words."""
    offsets = (tokenizer or default_tokenizer(text)).offsets(text)
    words = [text[start:end] for start, end in offsets]
    return Sentence(words, location=location, source=Source(id=id, text=text, offsets=offsets))


@DatasetReader.register("documents")
class Documents(FileReader):
    """Raw text, one document a file, for the segmenter to cut. Of a folder, those at any depth are read.

    A document is a `.txt` file, a PDF, a Word file, a web page or an e-mail.
    """

    @classmethod
    def recognises(cls, sample: FileSample) -> float:
        if sample.document_kind and (sample.is_raw or sample.first_bytes.startswith((b"%PDF", b"PK"))):
            return 0.96
        if sample.is_raw and any(FileSample(path).document_kind for _, path in _some_of(sample.files)):
            return 0.5
        texts = [(id, path) for id, path in sample.files if _is_txt(id)]
        if not texts or 2 * len(texts) < len(sample.files):
            return 0
        if any(Path(path).stat().st_size > _LARGEST_RECOGNISED for _, path in _some_of(texts)):
            return 0
        samples = [replace(sample, path=path) for _, path in _some_of(texts)]
        if 2 * sum(surest_reader(each) is TextReader for each in samples) <= len(samples):
            return 0
        has_subfolders = Path(sample.path).is_dir() and any("/" in id for id, _ in texts)
        return 0.5 if has_subfolders or 3 * sum(_is_document(each.lines) for each in samples) > len(samples) else 0

    def files(self, path: str) -> list[str]:
        return [path]

    def read_file(self, file: FileSample, findings: Findings) -> Iterator[Sentence]:
        findings.format, findings.holds = "raw text, one document a file", "prose"
        files = documents(file.path)
        readable = {id for id, path in files if _is_txt(id) or FileSample(path).document_kind}
        for id, path in files:
            if readable and id not in readable:
                findings.add("not a document", path, "it is passed over")
                continue
            try:
                document = read_document(path, encoding=self.encoding)
            except DataError as error:
                if len(files) > 1 and not _is_txt(id):  # a scan or two must not keep a folder from being raw text
                    findings.add("not read", path, error.problem)
                else:
                    self.meet_bad_record(error, findings)
                continue
            findings += (Finding("not read", path, str(part)) for part in document.unread)
            if document.text.strip():
                yield split_text(document.text, self.tokenizer, Location(display_name(path), 1), id=id)

    def read_queries(self, file: FileSample, findings: Findings) -> Queries:
        document = read_document(file.path, encoding=self.encoding, content=file.content())
        for part in document.unread:
            logger.warning("%s: not read: %s.", file.path, part)
        query: dict[str, Any] = {"id": None if file.path == STDIN else Path(file.path).name, "text": document.text}
        if document.pages:
            query[PAGES] = document.pages
        yield Location(file.name, 1), query

    read_raw_file = read_file


def _some_of(files: list[tuple[str, str]]) -> list[tuple[str, str]]:
    return files[:: len(files) // _SAMPLED_FILES + 1]


def _is_txt(name: str) -> bool:
    return name.lower().removesuffix(".gz").endswith(".txt")


def _is_document(lines: list[str]) -> bool:
    """Return whether these lines are not one sentence each, but whole paragraphs or parts of wrapped ones."""
    paragraphs = [list(run) for is_filled, run in groupby(map(str.strip, lines), bool) if is_filled]
    filled = [line for paragraph in paragraphs for line in paragraph]
    if len(filled) <= 1:
        return True
    breaks = sum(len(_BETWEEN_SENTENCES.findall(line)) for line in filled)
    is_short = len(filled) <= 3 or (len(paragraphs) > 1 and len(lines) < SAMPLED_LINES)
    return _is_wrapped(paragraphs) or (3 * breaks > len(filled) and (is_short or 4 * len(paragraphs) > len(filled)))


def _is_wrapped(paragraphs: list[list[str]]) -> bool:
    """Return whether lines stop in mid-sentence, and either fill a page's width or add up to whole paragraphs."""
    inner = [line for paragraph in paragraphs for line in paragraph[:-1]]
    if sum(not ENDS_SENTENCE.search(line) for line in inner) <= 0.6 * len(inner):
        return False
    width = sorted(map(len, inner))[len(inner) * 19 // 20]
    fill_the_width = width >= _NARROWEST_PAGE and 3 * sum(len(line) > 0.8 * width for line in inner) > 2 * len(inner)
    finished = sum(bool(ENDS_SENTENCE.search(paragraph[-1])) for paragraph in paragraphs)
    return (fill_the_width and finished > 0) or 3 * finished > len(paragraphs) > 1
