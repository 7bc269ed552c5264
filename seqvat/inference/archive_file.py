"""Reading `model.tar.gz` without torch. It unpickles nothing, imports nothing and extracts nothing."""

import gzip
import io
import json
import tarfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from safetensors import SafetensorError

from seqvat.common.errors import SeqvatError
from seqvat.common.local_paths import without_model_paths
from seqvat.common.model_paths import ARCHIVE_NAME, archive_path, download_archive, is_on_hub
from seqvat.common.schema import Lazy, check
from seqvat.common.upgrade import refuse_if_newer, upgrade
from seqvat.data.seen_texts import Split
from seqvat.data.segmenters import Segmenter
from seqvat.data.tokenizer_settings import TokenizerSettings
from seqvat.data.tokenizers import Tokenizer, for_typed_text
from seqvat.data.vocabulary import Vocabulary

WEIGHTS = "weights.safetensors"

_GZIP_MAGIC = b"\x1f\x8b"
_SIZE_LIMITS = {
    "meta.json": 2**20,
    "config.json": 2**24,
    "tokenizer.json": 2**28,
    "vocabulary.json": 2**28,
    WEIGHTS: 2**34,
}
_MAX_WEIGHT_COMPRESSION = 50  # trained weights hardly compress; far more than this is a decompression bomb


@dataclass(frozen=True, kw_only=True)
class ArchiveFile:
    """What an archive holds, before a network is built from it."""

    path: Path
    meta: dict[str, Any]
    config: dict[str, Any]
    trained_tokenizer: Tokenizer
    vocabulary: Vocabulary
    split: Split
    weights: bytes

    @classmethod
    def read(cls, model: str | Path) -> Self:
        """Read an archive, the one in a folder, or the one at `hf://OWNER/NAME`."""
        path = download_archive(model) if is_on_hub(model) else archive_path(model)
        if not path.is_file():
            if Path(model, "tag.py").is_file():
                raise only_an_export(model)
            raise SeqvatError(f"{path}: no such model")
        with blaming(path):
            members = _read_members(path)
            config = upgrade(members["config.json"], members["meta.json"]["format_version"])
            config, memory = without_model_paths(config, members["vocabulary.json"]["memory"])
            return cls(
                path=path,
                meta=members["meta.json"],
                config=config,
                trained_tokenizer=Tokenizer(**members["tokenizer.json"]),
                vocabulary=Vocabulary.from_json(members["vocabulary.json"] | {"memory": memory}),
                split=Split.from_json(members["vocabulary.json"].get("split", {})),
                weights=members[WEIGHTS],
            )

    @property
    def tokenizer(self) -> Tokenizer:
        """The tokenizer for new text.

        One that an older release chose by itself is corrected to split off punctuation.
        """
        settings = TokenizerSettings(**self.config.get("tokenizer", {}) | {"language": "en"})  # naming one loads spaCy
        if settings.is_current or settings.type != "auto":
            return self.trained_tokenizer
        return for_typed_text(self.trained_tokenizer, self.vocabulary.words, has_spans=self.vocabulary.tags.has_spans)


def only_an_export(folder: str | Path) -> SeqvatError:
    """Return the error for an export that was given where the whole model is needed."""
    script = Path(folder, "tag.py")
    return SeqvatError(f"{folder} is an export (`python {script}`); this needs the model it was made from")


def stored_segmenter(config: Mapping[str, Any]) -> Lazy[Segmenter]:
    lazy: Lazy[Segmenter] = check(config.get("segmenter", {}), Lazy[Segmenter], "segmenter")
    return lazy


@contextmanager
def blaming(path: Path) -> Iterator[None]:
    """Turn whatever goes wrong in the block into one message about the archive at `path`."""
    try:
        yield
    except SeqvatError as error:
        raise SeqvatError(f"{path}: {error}") from error
    except (OSError, EOFError, zlib.error, tarfile.TarError, SafetensorError) as error:
        raise SeqvatError(f"{path}: not a seqvat model, or damaged ({error})") from error
    except (ValueError, LookupError, TypeError, AttributeError, RuntimeError) as error:
        raise SeqvatError(f"{path}: damaged: its parts do not fit together ({str(error).splitlines()[0]})") from error


def _read_members(path: Path) -> dict[str, Any]:
    """Return the content of each file in an archive, by name, and refuse anything that a model does not hold."""
    limits = _SIZE_LIMITS | {WEIGHTS: min(_SIZE_LIMITS[WEIGHTS], 2**26 + _MAX_WEIGHT_COMPRESSION * path.stat().st_size)}
    with path.open("rb") as stream:
        if stream.read(len(_GZIP_MAGIC)) != _GZIP_MAGIC:
            raise SeqvatError(f"not a seqvat model. Name the model first: a run's folder, or its {ARCHIVE_NAME}.")
    members: dict[str, Any] = {}
    with gzip.open(path) as unzipped, tarfile.open(fileobj=unzipped, mode="r:") as tar:
        for entry in tar:
            name = entry.name.removeprefix("./")
            if entry.isdir() and name == ".":
                continue
            if name not in limits or name in members or not entry.isfile():
                raise SeqvatError(f"not a seqvat model: it holds {entry.name!r}")
            if entry.size > limits[name]:
                raise SeqvatError(f"{name} claims {entry.size:,} bytes; the limit is {limits[name]:,}")
            content = (tar.extractfile(entry) or io.BytesIO()).read()
            members[name] = content if name == WEIGHTS else json.loads(content)
            if name == "meta.json":
                refuse_if_newer(members[name]["format_version"], "it")
        unzipped.read(2**20)  # gzip verifies its checksum at the end of the stream
    missing = limits.keys() - members.keys()
    if missing:
        raise SeqvatError(f"not a seqvat model: it lacks {min(missing)}")
    return members
