"""Hugging Face data sets, and the Parquet and Arrow files in which they are stored."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from seqvat.common.errors import DataError, SeqvatError, did_you_mean, needs_whole_install
from seqvat.data.sentence import Location
from seqvat.formats.file_sample import FileSample
from seqvat.formats.findings import Findings
from seqvat.formats.readers.base import DatasetReader
from seqvat.formats.readers.records.reader import RecordReader
from seqvat.formats.readers.records.tool_exports import Record
from seqvat.formats.tables import parquet_file, parquet_rows

HUB_PREFIX = "hf://datasets/"
_ARROW_STARTS = (b"ARROW1", b"\xff\xff\xff\xff")


@DatasetReader.register("datasets")
class HuggingFaceDatasets(RecordReader):
    """A Hugging Face data set, streamed: a hub id, a folder, or Parquet or Arrow files. Class labels become names.

    `path#split` is short for `split`, so that one reader can serve train, dev and test. The first keys are
    those of `datasets.load_dataset`.
    """

    def __init__(
        self,
        *,
        split: str | None = None,
        name: str | None = None,
        data_dir: str | None = None,
        revision: str | None = None,
        **options: Any,
    ) -> None:
        super().__init__(**options)
        self.split = split
        self.hub_options = {"name": name, "data_dir": data_dir, "revision": revision}

    @classmethod
    def recognises(cls, sample: FileSample) -> float:
        source, split = split_suffix(sample.path)
        is_folder = is_saved_folder(source) or bool(split and Path(source).is_dir())
        is_file = sample.is_parquet or sample.first_bytes.startswith(_ARROW_STARTS)
        return is_folder or is_file or sample.path.startswith(HUB_PREFIX)

    def files(self, path: str) -> list[str]:
        return super().files(path) if "*" in path else [path]

    def records(self, file: FileSample, findings: Findings) -> Iterator[tuple[Location, Record]]:
        findings.format, path = "a Hugging Face data set", file.path
        source, _ = split_suffix(path)
        if (Path(source).is_file() or is_saved_folder(source)) and any(self.hub_options.values()):
            raise DataError(path, "name, data_dir and revision do not apply to a file or a saved data set")
        if source != path:
            file = FileSample(source)
        if file.is_parquet:
            yield from _parquet_records(source)
            return
        try:
            for number, row in enumerate(named_rows(self._open(path, file)), start=1):
                yield Location(f"{path}, row", number), row
        except SeqvatError:
            raise
        except Exception as error:  # datasets, pyarrow and the hub client each have their own
            problem = str(error).strip().partition("\n")[0] or type(error).__name__
            raise DataError(path, f"cannot read this data set: {problem}") from None

    def _open(self, path: str, file: FileSample) -> Any:
        """Return the split that was asked for, as a data set."""
        with needs_whole_install():
            import datasets

        source, split = split_suffix(path)
        split = split or self.split
        if Path(source).is_file():
            builder = "arrow" if file.first_bytes.startswith(_ARROW_STARTS) else "json"
            loaded = datasets.load_dataset(builder, data_files=source, streaming=True)
        elif is_saved_folder(source):
            loaded = datasets.load_from_disk(source)
        else:
            loaded = datasets.load_dataset(source.removeprefix(HUB_PREFIX), streaming=True, **self.hub_options)
        if not isinstance(loaded, dict):
            return loaded
        if len(loaded) == 1 and (split is None or Path(source).is_file()):
            return next(iter(loaded.values()))
        if split not in loaded:
            raise DataError(
                source,
                f"name a split, as {json.dumps(source + '#train')} or in dataset_reader.split. "
                f"{did_you_mean(split or '', loaded)}",
            )
        return loaded[split]


def split_suffix(path: str) -> tuple[str, str | None]:
    """Return the data set and the split that `path#split` names. A plain path has no split."""
    source, mark, split = path.rpartition("#")
    return (source, split) if mark and not Path(path).exists() else (path, None)


def is_saved_folder(path: str) -> bool:
    return any(Path(path, name).is_file() for name in ("dataset_dict.json", "state.json"))


def _parquet_records(path: str) -> Iterator[tuple[Location, Record]]:
    """Yield the rows of a Parquet file. If a data set wrote it, its class labels become names."""
    with parquet_file(path) as file:
        schema, features = file.schema_arrow, {}
        if b"ClassLabel" in (schema.metadata or {}).get(b"huggingface", b""):
            with needs_whole_install():
                import datasets

            features = datasets.Features.from_arrow_schema(schema)
        for location, row in parquet_rows(file, path):
            yield location, _with_names(dict(zip(schema.names, row, strict=True)), features)


def named_rows(dataset: Any) -> Iterator[Record]:
    """Yield the rows of a data set, with names for its class labels."""
    features = dataset.features or {}
    return (_with_names(row, features) for row in dataset)


def _with_names(value: Any, feature: Any) -> Any:
    """Replace class labels at any depth by their names. A negative number marks a missing label."""
    if isinstance(value, dict) and isinstance(feature, dict):
        return {key: _with_names(item, feature.get(key)) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_names(item, getattr(feature, "feature", None)) for item in value]
    if value is None or not hasattr(feature, "int2str"):
        return value
    return None if value < 0 else feature.names[value]
