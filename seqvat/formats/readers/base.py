"""What every reader is, and what the readers of files share."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Literal

from seqvat.common.errors import DataError, flag_or_argument
from seqvat.common.registry import Registrable
from seqvat.data.sentence import Location, Sentence
from seqvat.data.spans import OUTSIDE
from seqvat.data.tokenizers import Tokenizer
from seqvat.formats.file_sample import FileSample
from seqvat.formats.files import checked_encoding, read_lines, shards
from seqvat.formats.findings import Findings, summarised
from seqvat.formats.queries import Queries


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
        """Return how sure this reader is that the file has its format, from 0 or False to 1 or True.

        `auto` takes the surest reader. Of two that are certain, the one registered later wins, so a plugin does.
        """
        return 0

    @abstractmethod
    def read(self, path: str) -> Iterable[Sentence]:
        """Return the sentences at `path`, with their tags."""

    def read_raw(self, path: str) -> Iterable[Sentence]:
        """Return the same sentences without their tags and labels."""
        return (sentence.without_targets() for sentence in self.read(path))

    def marks_spans(self) -> bool | None:
        """Return whether the tags mark spans, or are plain like parts of speech. None leaves it to their look."""
        return None

    def describe_format(self) -> str:
        """Return the format of the last file read, in words."""
        return findings_of(self).format or f"read by {self.registered_name()}"


def surest_reader(sample: FileSample) -> type[DatasetReader] | None:
    """Return the reader that is surest of the file. Of two that are as sure, the one registered later wins."""
    surest, highest = None, 0.0
    for reader in map(DatasetReader.by_name, reversed(DatasetReader._implementations)):
        certainty = reader.recognises(sample)
        if certainty >= 1:
            return reader
        if certainty > highest:
            surest, highest = reader, certainty
    return surest


class FileReader(DatasetReader):
    """Reads a file, a glob or a folder of shards.

    `tags` says what the tags are: "spans" (B-TYPE and the like), "plain" (parts of speech), or "classes",
    whose runs become spans. A word tagged `unknown_tag` has an unknown tag, which is not the same as O.
    `encoding` is needed only where the one that is detected is wrong.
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
    def read_file(self, file: FileSample, findings: Findings) -> Iterator[Sentence]:
        """Yield the sentences of one file with their labels, and name its format in `findings`."""

    def read_raw_file(self, file: FileSample, findings: Findings) -> Iterator[Sentence]:
        """Yield the sentences of one file as raw text."""
        return (sentence.without_targets() for sentence in self.read_file(file, findings))

    def read_queries(self, file: FileSample, findings: Findings) -> Queries:
        """Yield a query for each record of one file, for a model to tag. By default it has the file's own words."""
        return queries_of(self.read_raw_file(file, findings), file.path)

    def sample(self, path: str, *, is_raw: bool = False) -> FileSample:
        return FileSample(path, is_raw, self.unknown_tag, self.encoding)

    def lines(self, path: str | Path) -> Iterator[tuple[int, str]]:
        return read_lines(path, encoding=self.encoding)

    @contextmanager
    def raw_record(self, findings: Findings) -> Iterator[None]:
        """Treat a `DataError` in this block, which reads one record of raw text, as `on_error` says."""
        try:
            yield
        except DataError as error:
            self.meet_bad_record(error, findings)

    def meet_bad_record(self, error: DataError, findings: Findings) -> None:
        """Raise the error with advice, or with `on_error: "skip"` only note it."""
        if self.on_error == "stop":
            option = "`on_error: 'skip'` in unlabeled_dataset_reader"
            remedy = flag_or_argument(f"train with --on-error skip, or set {option}", f"set {option}")
            advice = f"To skip bad records of raw text, {remedy}."
            raise DataError("", f"{str(error).removesuffix('.')}. {advice}") from None
        findings.add("bad record, skipped", error.where, error.problem)

    def files(self, path: str) -> list[str]:
        """Return the paths that are each read as one file of labelled data."""
        return shards(path)

    def raw_files(self, path: str) -> list[str]:
        return self.files(path)

    def read(self, path: str) -> Iterator[Sentence]:
        return map(self._interpret_tags, self._read_each(self.files(path), is_raw=False))

    def read_raw(self, path: str) -> Iterator[Sentence]:
        return self._read_each(self.raw_files(path), is_raw=True)

    def marks_spans(self) -> bool | None:
        return self.last_findings.marks_spans if self.tags == "auto" else self.tags != "plain"

    def _read_each(self, paths: list[str], *, is_raw: bool) -> Iterator[Sentence]:
        read = self.read_raw_file if is_raw else self.read_file
        with summarised(self.report_findings) as self.last_findings:
            for path in paths:
                try:
                    yield from read(self.sample(path, is_raw=is_raw), self.last_findings)
                except RecursionError:
                    raise DataError(path, "its values are nested too deeply") from None

    def _interpret_tags(self, sentence: Sentence) -> Sentence:
        """Apply the options `unknown_tag` and `tags: "classes"`."""
        if sentence.tags is None or (self.unknown_tag is None and self.tags != "classes"):
            return sentence
        tags = [None if tag == self.unknown_tag else tag for tag in sentence.tags]
        if self.tags == "classes":  # as in IOB1, a run of I- tags is one span
            tags = [tag if not tag or tag.upper() == OUTSIDE else f"I-{tag}" for tag in tags]
        return replace(sentence, tags=tags)


def queries_of(sentences: Iterable[Sentence], path: str, *, as_text: bool = False) -> Queries:
    """Yield each sentence as a query: its words, or with `as_text` its text, which a model then cuts itself."""
    for number, sentence in enumerate(sentences, start=1):
        query = {"text": sentence.source.text} if as_text else {"words": sentence.words}
        yield sentence.location or Location(path, number), {**sentence.columns, **query, "id": sentence.source.id}


def findings_of(reader: DatasetReader) -> Findings:
    """Return what a reader found in its last reading. A plugin has no findings."""
    return reader.last_findings if isinstance(reader, FileReader) else Findings()
