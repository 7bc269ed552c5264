"""Noticing that a file which a config names has changed."""

import glob
import hashlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from seqvat.common.model_paths import NETWORK, archive_path, download_archive, is_export, is_on_hub

_PAIRED_ENDINGS = {"seq.in": "seq.out", "seq.out": "seq.in", ".ann": ".txt", ".txt": ".ann"}


def named_paths(config: Any, key: str = "") -> Iterator[tuple[str, str]]:
    """Yield the dotted key and the value of every `*_path` in a config."""
    if isinstance(config, dict):
        for name, value in config.items():
            yield from named_paths(value, f"{key}.{name}".lstrip("."))
    elif isinstance(config, list) and key.endswith("_path"):
        for number, entry in enumerate(config):
            path = entry.get("path") if isinstance(entry, dict) else entry
            if isinstance(path, str):
                yield f"{key}.{number}", path
    elif isinstance(config, str) and key.endswith("_path"):
        yield key, config


def files_behind(path: str) -> list[str]:
    """Return `path`, and what else a reader opens for it: the folder of `folder#split`, or its pair's other file."""
    others = [path.rpartition("#")[0]]
    name = path.removesuffix(".gz")
    for ending, other in _PAIRED_ENDINGS.items():
        if name.endswith(ending):
            others += [name.removesuffix(ending) + other + suffix for suffix in ("", ".gz")]
    return [path, *(other for other in others if Path(other).name and (Path(other).exists() or glob.glob(other)))]


def digest(path: str) -> str | None:
    """Return the SHA-256 of a file, or of the files of a glob or a folder. For a run's folder it is the model's."""
    model = archive_path(path)
    named = model if model.is_file() else Path(path)
    matches = [named] if named.exists() else map(Path, glob.glob(path, recursive=True))
    files = sorted({file for match in matches for file in (match, *match.rglob("*")) if file.is_file()})
    total = hashlib.sha256()
    for file in files:
        with file.open("rb") as stream:
            total.update(hashlib.file_digest(stream, "sha256").digest())
    return total.hexdigest() if files else None


def digest_of_json(content: Any) -> str:
    return hashlib.sha256(json.dumps(content).encode()).hexdigest()


def version_of(model: str | Path) -> str:
    """Return a name that stays the same while the model's weights do, wherever its files lie."""
    stored = model
    if is_on_hub(model):
        stored = download_archive(model)
    elif is_export(model):
        stored = Path(model, NETWORK)
    return f"seqvat-{(digest(str(stored)) or '')[:8]}"
