"""The default reader, which asks every registered reader whether a file is its own."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from seqvat.common.errors import DataError
from seqvat.common.schema import Lazy, check, configurable_arguments
from seqvat.data.sentence import Sentence
from seqvat.formats.file_sample import FileSample
from seqvat.formats.files import is_pipe
from seqvat.formats.findings import Findings
from seqvat.formats.readers.base import DatasetReader, FileReader, surest_reader
from seqvat.formats.readers.records.reader import Filter


@DatasetReader.register("auto")
class Auto(FileReader):
    """Recognises each file's format from its content.

    The options of any other reader may be set here too. They are kept in `format_options`, for the one that is chosen.
    """

    def __init__(
        self, *, where: Filter | None = None, format_options: Mapping[str, Any] | None = None, **options: Any
    ) -> None:
        super().__init__(**options)
        self.where = where
        self.options = options
        """The options that every reader has, such as `encoding`. The chosen reader gets them."""
        self.format_options = dict(format_options or {})
        """Those that only some readers have, such as the filter on records."""
        if where:
            self.format_options["where"] = where

    @classmethod
    def gather_options(cls, given: dict[str, Any]) -> dict[str, Any]:
        """Return a config's keys, with those that only other readers know moved into `format_options`."""
        accepted = configurable_arguments(cls)
        known = {key for name in DatasetReader.list_available() for key in _options_of(name)}
        handed_on = {key: value for key, value in given.items() if key in known and key not in accepted}
        if not handed_on:
            return given
        kept = {key: value for key, value in given.items() if key not in handed_on}
        return kept | {"format_options": {**(given.get("format_options") or {}), **handed_on}}

    def files(self, path: str) -> list[str]:
        return self._files(path, is_raw=False)

    def raw_files(self, path: str) -> list[str]:
        return self._files(path, is_raw=True)

    def _files(self, path: str, *, is_raw: bool) -> list[str]:
        """Return a folder or a glob whole if some reader takes it so, and otherwise its files."""
        is_many = not is_pipe(path) and not Path(path).is_file()
        return [path] if is_many and surest_reader(self.sample(path, is_raw=is_raw)) else super().files(path)

    def read_file(self, file: FileSample, findings: Findings) -> Iterator[Sentence]:
        reader = self._choose(file)
        if isinstance(reader, FileReader):
            return reader.read_file(file, findings)
        return _from_plugin(reader, reader.read(file.path), findings)

    def read_raw_file(self, file: FileSample, findings: Findings) -> Iterator[Sentence]:
        reader = self._choose(file)
        if isinstance(reader, FileReader):
            return reader.read_raw_file(file, findings)
        return _from_plugin(reader, reader.read_raw(file.path), findings)

    def _choose(self, file: FileSample) -> DatasetReader:
        """Build the reader that is surest of this file, with the options that were given."""
        path = file.path
        if is_pipe(path):
            problem = "a pipe cannot be read twice to recognise its format; save it, or name its reader"
            raise DataError(file.name, problem)
        kind = surest_reader(file)
        if kind is None:
            raise DataError(path, "no reader knows this" if Path(path).exists() else "no such file or directory")
        name, accepted = kind.registered_name(), configurable_arguments(kind)
        options = dict(self.options)
        for key, value in self.format_options.items():
            if key in accepted:
                options[key] = check(value, accepted[key].hint, f"dataset_reader.{key}")
            elif key == "where":
                raise DataError(path, f"`where` filters records with named fields, but this file is read as {name!r}")
            elif value is not None:
                owners = [repr(other) for other in DatasetReader.list_available() if key in _options_of(other)]
                advice = f"If that is wrong, set the reader's type: {' or '.join(owners)}."
                raise DataError(path, f"this file is read as {name!r}, which has no option `{key}`. {advice}")
        return Lazy(kind, options).build(tokenizer=self.tokenizer)


def _from_plugin(plugin: DatasetReader, sentences: Iterable[Sentence], findings: Findings) -> Iterator[Sentence]:
    yield from sentences
    findings.format, findings.marks_spans = plugin.describe_format(), plugin.marks_spans()


def _options_of(reader: str) -> Collection[str]:
    return configurable_arguments(DatasetReader.by_name(reader))
