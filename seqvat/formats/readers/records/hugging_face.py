import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from seqvat.common.errors import DataError, SeqvatError, did_you_mean
from seqvat.data.sentence import Location
from seqvat.formats.files import open_bytes
from seqvat.formats.findings import Findings
from seqvat.formats.readers.base import DatasetReader, FileSample
from seqvat.formats.readers.records.reader import RecordReader
from seqvat.formats.readers.records.tool_exports import Record

HUB_PREFIX = "hf://datasets/"
_BUILDERS = {b"PAR1\x15": "parquet", b"ARROW1": "arrow", b"\xff\xff\xff\xff": "arrow"}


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
        return is_folder or sample.path.startswith(HUB_PREFIX) or sample.first_bytes.startswith(tuple(_BUILDERS))

    def files(self, path: str) -> list[str]:
        return super().files(path) if "*" in path else [path]

    def records(self, path: str, findings: Findings) -> Iterator[tuple[Location, Record]]:
        findings.format = "a Hugging Face data set"
        try:
            for number, row in enumerate(named_rows(self._open(path)), start=1):
                yield Location(f"{path}, row", number), row
        except SeqvatError:
            raise
        except Exception as error:  # datasets, pyarrow and the hub client each have their own
            raise DataError(
                path, f"cannot read this data set: {str(error).strip().partition(chr(10))[0] or type(error).__name__}"
            ) from None

    def _open(self, path: str) -> Any:
        import datasets

        source, split = split_suffix(path)
        split = split or self.split
        if (Path(source).is_file() or is_saved_folder(source)) and any(self.hub_options.values()):
            raise DataError(path, "name, data_dir and revision do not apply to a file or a saved data set")
        if Path(source).is_file():
            loaded = datasets.load_dataset(builder_of(source) or "json", data_files=source, streaming=True)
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
    source, mark, split = path.rpartition("#")
    return (source, split) if mark and not Path(path).exists() else (path, None)


def is_saved_folder(path: str) -> bool:
    return any(Path(path, name).is_file() for name in ("dataset_dict.json", "state.json"))


def builder_of(path: str) -> str | None:
    with open_bytes(path) as stream:
        head = stream.read(8)
    return next((builder for magic, builder in _BUILDERS.items() if head.startswith(magic)), None)


def named_rows(dataset: Any) -> Iterator[Record]:
    features = dataset.features or {}
    return (_with_names(row, features) for row in dataset)


def _with_names(value: Any, feature: Any) -> Any:
    """Class labels at any depth become names. A negative number is how data sets mark a missing label."""
    if isinstance(value, dict) and isinstance(feature, dict):
        return {key: _with_names(item, feature.get(key)) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_names(item, getattr(feature, "feature", None)) for item in value]
    if value is None or not hasattr(feature, "int2str"):
        return value
    return None if value < 0 else feature.names[value]
