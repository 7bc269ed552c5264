"""What every reader is, and what it is shown to say whether a file has its format."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Literal

from seqvat.common.errors import DataError, flag_or_argument
from seqvat.common.registry import Registrable
from seqvat.data.sentence import Sentence
from seqvat.data.spans import OUTSIDE
from seqvat.data.tokenizers import Tokenizer
from seqvat.formats.files import checked_encoding, documents, lines_or_errors, open_bytes, read_lines, shards
from seqvat.formats.findings import Findings, summarised
from seqvat.formats.json_yaml import MAX_DOCUMENT_LENGTH

SAMPLED_LINES = 400
_WIDTH = 100_000


@dataclass(frozen=True)
class FileSample:
    """The start of a file. `path` may also be a folder or a hub id, which has no bytes and no lines."""

    path: str
    is_raw: bool = False
    """Whether it is wanted as raw text, which must not be taken for a format that it resembles a little."""
    unknown_tag: str | None = None
    encoding: str | None = None

    @cached_property
    def files(self) -> list[tuple[str, str]]:
        """For a folder or a glob, each file in it at any depth: its path below the folder, and its whole path."""
        with suppress(DataError):
            return [(id, file) for id, file in documents(self.path) if file != self.path]
        return []

    @cached_property
    def first_bytes(self) -> bytes:
        """Up to 1,024, decompressed."""
        if not Path(self.path).is_file():
            return b""
        with open_bytes(self.path) as stream:
            return bytes(stream.read(1024))

    @cached_property
    def lines(self) -> list[str]:
        """Up to 400, without those that are not text."""
        lines: list[str] = []
        with suppress(DataError):  # the reader that is chosen will meet this error, and raise it
            found = lines_or_errors(self.path, max_length=MAX_DOCUMENT_LENGTH, encoding=self.encoding)
            lines.extend(line[:_WIDTH] for _, line in islice(found, SAMPLED_LINES) if isinstance(line, str))
        return lines


class DatasetReader(Registrable, ABC):
    """Reads a path into sentences. Tags may be in any scheme: seqvat detects and converts it.

    A reader of unsplit text may name `tokenizer` in its constructor. It is None until one is chosen.
    """

    supplied = ("tokenizer",)
    default_implementation = "auto"
    report_findings: Callable[[Findings], object] = staticmethod(Findings.warn)
    """Receives what is doubtful in a file that could still be read. `data check` puts its own list here."""

    @classmethod
    def recognises(cls, sample: FileSample) -> float:
        """How sure this reader is that the file has its format: 0 or False if it has not, 1 or True if certain.

        `auto` takes the surest reader. Of two that are certain, the one registered later wins, so a plugin does.
        """
        return 0

    @abstractmethod
    def read(self, path: str) -> Iterable[Sentence]:
        """The sentences at `path`, with their tags."""

    def read_raw(self, path: str) -> Iterable[Sentence]:
        """The same sentences without their tags and labels."""
        return (sentence.without_targets() for sentence in self.read(path))

    def marks_spans(self) -> bool | None:
        """Whether the tags mark spans, or are plain like parts of speech. None leaves it to their look."""
        return None

    def describe_format(self) -> str:
        """The format of the last file read, in words."""
        return findings_of(self).format or f"read by {self.registered_name()}"


def surest_reader(sample: FileSample) -> type[DatasetReader] | None:
    surest, certainty = None, 0.0
    for reader in map(DatasetReader.by_name, reversed(DatasetReader._implementations)):
        if certainty < 1 and (own := reader.recognises(sample)) > certainty:
            surest, certainty = reader, own
    return surest


class FileReader(DatasetReader):
    """Reads a file, a glob or a folder of shards.

    `tags` says what the tags are: "spans" (B-TYPE and the like), "plain" (parts of speech), or "classes",
    whose runs become spans. A word tagged `unknown_tag` has an unknown tag, which is not the same as O.
    `encoding` is needed only for text that is neither Unicode nor Windows-1252.
    `on_error` says whether a bad record of raw text stops the reading, or is skipped and counted.
    """

    def __init__(
        self,
        *,
        tokenizer: Tokenizer | None = None,
        tags: Literal["auto", "spans", "plain", "classes"] = "auto",
        unknown_tag: str | None = None,
        encoding: str | None = None,
        on_error: Literal["stop", "skip"] = "stop",
    ) -> None:
        self.on_error = on_error
        self.encoding = encoding and checked_encoding(encoding)
        self.tokenizer = tokenizer
        self.tags = tags
        self.unknown_tag = unknown_tag
        self.last_findings = Findings()

    @abstractmethod
    def read_file(self, path: str, findings: Findings) -> Iterator[Sentence]: ...

    def read_raw_file(self, path: str, findings: Findings) -> Iterator[Sentence]:
        return (sentence.without_targets() for sentence in self.read_file(path, findings))

    def lines(self, path: str | Path) -> Iterator[tuple[int, str]]:
        return read_lines(path, encoding=self.encoding)

    @contextmanager
    def raw_record(self, findings: Findings) -> Iterator[None]:
        """Around the reading of one record of raw text: a `DataError` inside is met as `on_error` says."""
        try:
            yield
        except DataError as error:
            self.meet_bad_record(error, findings)

    def meet_bad_record(self, error: DataError, findings: Findings) -> None:
        if self.on_error == "stop":
            option = "`on_error: 'skip'` in unlabeled_dataset_reader"
            remedy = flag_or_argument(f"train with --on-error skip, or set {option}", f"set {option}")
            advice = f"To skip bad records of raw text, {remedy}."
            raise DataError("", f"{str(error).removesuffix('.')}. {advice}") from None
        findings.add("bad record, skipped", error.where, error.problem)

    def files(self, path: str) -> list[str]:
        return shards(path)

    def raw_files(self, path: str) -> list[str]:
        return self.files(path)

    def read(self, path: str) -> Iterator[Sentence]:
        return map(self._interpret_tags, self._read_each(self.files(path), self.read_file))

    def read_raw(self, path: str) -> Iterator[Sentence]:
        return self._read_each(self.raw_files(path), self.read_raw_file)

    def marks_spans(self) -> bool | None:
        return self.last_findings.marks_spans if self.tags == "auto" else self.tags != "plain"

    def _read_each(self, files: list[str], read: Callable[[str, Findings], Iterator[Sentence]]) -> Iterator[Sentence]:
        with summarised(self.report_findings) as self.last_findings:
            for file in files:
                try:
                    yield from read(file, self.last_findings)
                except RecursionError:
                    raise DataError(file, "its values are nested too deeply") from None

    def _interpret_tags(self, sentence: Sentence) -> Sentence:
        if sentence.tags is None or (self.unknown_tag is None and self.tags != "classes"):
            return sentence
        tags = [None if tag == self.unknown_tag else tag for tag in sentence.tags]
        if self.tags == "classes":  # as in IOB1, a run of I- tags is one span
            tags = [tag if not tag or tag.upper() == OUTSIDE else f"I-{tag}" for tag in tags]
        return replace(sentence, tags=tags)


def findings_of(reader: DatasetReader) -> Findings:
    """Those of its last reading. A plugin has none."""
    return reader.last_findings if isinstance(reader, FileReader) else Findings()
