"""Reading and writing `model.tar.gz` without torch. It unpickles nothing, imports nothing and extracts nothing."""

import gzip
import io
import json
import tarfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import safetensors.numpy
from safetensors import SafetensorError

from seqvat.common.atomic import replacing
from seqvat.common.errors import ConfigError, MissingPackage, SeqvatError, flag_or_argument
from seqvat.common.local_paths import without_model_paths, without_paths
from seqvat.common.model_paths import ARCHIVE_NAME, archive_path, download_archive, is_on_hub
from seqvat.common.schema import Lazy, check
from seqvat.common.upgrade import FORMAT, refuse_if_newer, upgrade
from seqvat.common.version import VERSION
from seqvat.data.rule_tokenizer import RuleTokenizer
from seqvat.data.seen_texts import Split
from seqvat.data.segmenters import Segmenter
from seqvat.data.tokenizer_settings import TokenizerSettings
from seqvat.data.tokenizers import Tokenizer, for_typed_text
from seqvat.data.vocabulary import Vocabulary
from seqvat.inference.batches import Array
from seqvat.inference.description import Description
from seqvat.inference.graph import Graph
from seqvat.inference.spacy_rules import with_cached_rules

WEIGHTS = "weights.safetensors"

_GRAPH, _WIRING, _TABLES = "network.onnx", "network.json", "transitions.safetensors"
_SPACY_RULES = "spacy_rules.json"
_GZIP_MAGIC = b"\x1f\x8b"
_SIZE_LIMITS = {
    "meta.json": 2**20,
    "config.json": 2**24,
    "tokenizer.json": 2**28,
    "vocabulary.json": 2**28,
    WEIGHTS: 2**34,
}
_LIMITS_OF_OPTIONAL = {_GRAPH: 2**28, _WIRING: 2**28, _TABLES: 2**28, _SPACY_RULES: 2**24}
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
    graph: Graph | None = None
    """The network for ONNX Runtime. A model that NumPy runs has none, nor has one that could not be traced."""
    spacy_rules: Mapping[str, Any] = field(default_factory=dict)
    """What a `RuleTokenizer` needs to split as spaCy does, if the model's tokenizer does that."""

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
                graph=_graph_in(members),
                spacy_rules=members.get(_SPACY_RULES, {}),
            )

    def save(self, path: Path) -> None:
        """Write the archive in today's format, without the paths in its config."""
        config, _ = without_model_paths(without_paths(self.config), {})
        members: dict[str, Any] = {
            "meta.json": self.meta | {"format_version": FORMAT, "seqvat_version": VERSION},
            "config.json": config,
            "tokenizer.json": asdict(self.trained_tokenizer),
            "vocabulary.json": self.vocabulary.to_json() | {"split": self.split.to_json()},
        }
        if self.spacy_rules:
            members[_SPACY_RULES] = self.spacy_rules
        if self.graph:
            members[_WIRING] = self.graph.wiring
            members[_GRAPH] = self.graph.onnx
            members[_TABLES] = safetensors.numpy.save(dict(self.graph.tables))
        members[WEIGHTS] = self.weights
        _write_members(members, path)

    def describe(self, **of_network: Any) -> Description:
        """Return the model's description. `of_network` gives its `heads` and any `columns`."""
        if self.spacy_rules:
            tokenizer: Tokenizer = RuleTokenizer(**asdict(self.tokenizer), **self.spacy_rules)
        else:
            tokenizer = with_cached_rules(self.tokenizer)
        return Description.of_vocabulary(
            self.vocabulary,
            tokenizer=tokenizer,
            segmenter=stored_segmenter(self.config).build(),
            example=self.meta.get("example", ""),
            config=self.config,
            split=self.split,
            summary=self.meta.get("summary", {}),
            **of_network,
        )

    def with_description(self, description: Description) -> Self:
        """Return a copy with the same weights and this description."""
        return replace(
            self,
            meta=self.meta | {"summary": description.summary},
            vocabulary=description.written_into(self.vocabulary),
            graph=self.graph and self.graph.with_description(description),
        )

    @contextmanager
    def naming_plugins(self) -> Iterator[None]:
        """Turn the error for an unknown component into advice on loading the model's plugins, if it has any."""
        try:
            yield
        except ConfigError as error:
            if not self.meta["plugins"]:
                raise
            advice = _how_to_load(self.meta["plugins"])
            raise SeqvatError(f"this model needs a plugin for {error.key or 'its inputs'}. {advice}") from error

    @property
    def tokenizer(self) -> Tokenizer:
        """The tokenizer for new text.

        One that an older release chose by itself is corrected to split off punctuation.
        """
        settings = TokenizerSettings(**self.config.get("tokenizer", {}) | {"language": "en"})  # naming one loads spaCy
        if settings.is_from_format_3_on or settings.type != "auto":
            return self.trained_tokenizer
        return for_typed_text(self.trained_tokenizer, self.vocabulary.words, has_spans=self.vocabulary.tags.has_spans)


def only_an_export(folder: str | Path) -> SeqvatError:
    """Return the error for an export that was given where the whole model is needed."""
    script = Path(folder, "tag.py")
    return SeqvatError(f"{folder} is an export (`python {script}`); this needs the model it was made from")


def stored_segmenter(config: Mapping[str, Any]) -> Lazy[Segmenter]:
    lazy: Lazy[Segmenter] = check(config.get("segmenter", {}), Lazy[Segmenter], "segmenter")
    return lazy


def weights_under(prefix: str, weights: Mapping[str, Array]) -> dict[str, Any]:
    """Return the weights whose names start with `prefix`, by the rest of their names."""
    return {name.removeprefix(prefix): array for name, array in weights.items() if name.startswith(prefix)}


@contextmanager
def blaming(path: Path) -> Iterator[None]:
    """Turn whatever goes wrong in the block into one message about the archive at `path`."""
    try:
        yield
    except MissingPackage as error:
        raise MissingPackage(f"{path}: {error}") from None
    except SeqvatError as error:
        raise SeqvatError(f"{path}: {error}") from error
    except (OSError, EOFError, zlib.error, tarfile.TarError, SafetensorError) as error:
        raise SeqvatError(f"{path}: not a seqvat model, or damaged ({error})") from error
    except (ValueError, LookupError, TypeError, AttributeError, RuntimeError) as error:
        raise SeqvatError(f"{path}: damaged: its parts do not fit together ({str(error).splitlines()[0]})") from error


def _read_members(path: Path) -> dict[str, Any]:
    """Return the content of each file in an archive, by name, and refuse anything that a model does not hold."""
    limits = _SIZE_LIMITS | {WEIGHTS: min(_SIZE_LIMITS[WEIGHTS], 2**26 + _MAX_WEIGHT_COMPRESSION * path.stat().st_size)}
    limits |= _LIMITS_OF_OPTIONAL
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
            members[name] = json.loads(content) if name.endswith(".json") else content
            if name == "meta.json":
                refuse_if_newer(members[name]["format_version"], "it")
        unzipped.read(2**20)  # gzip verifies its checksum at the end of the stream
    missing = _SIZE_LIMITS.keys() - members.keys()
    if missing:
        raise SeqvatError(f"not a seqvat model: it lacks {min(missing)}")
    return members


def _graph_in(members: Mapping[str, Any]) -> Graph | None:
    if members.keys().isdisjoint((_GRAPH, _WIRING, _TABLES)):
        return None
    return Graph(members[_GRAPH], members[_WIRING], safetensors.numpy.load(members[_TABLES]))


def _write_members(members: Mapping[str, Any], path: Path) -> None:
    """Write a gzipped tar file.

    The weights are stored as they are: compressing them saves a tenth, and makes reading them seven times as slow.
    """
    with replacing(path) as stream:
        for name, member in members.items():
            content = json.dumps(member).encode() if name.endswith(".json") else member
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            level = 0 if name == WEIGHTS else 1
            with gzip.GzipFile("", "wb", level, stream, mtime=0) as zipped:  # gzip streams may be joined end to end
                zipped.writelines([entry.tobuf(), content, bytes(-len(content) % tarfile.BLOCKSIZE)])
        stream.write(gzip.compress(bytes(2 * tarfile.BLOCKSIZE), mtime=0))  # the mark of a tar file's end


def _how_to_load(plugins: list[str]) -> str:
    if "__main__" in plugins:
        flag = flag_or_argument("--include-package", "include_package")
        return f"The script or notebook that trained the model defined it: put it in a module, and name that in {flag}"
    flags = " ".join(f"--include-package {name}" for name in plugins)
    return f"Install it, or pass {flag_or_argument(flags, f'include_package={plugins}')}"
