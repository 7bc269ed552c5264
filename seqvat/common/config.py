"""Reading Jsonnet configs and patching them."""

import copy
import glob
import json
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from seqvat.common.errors import ConfigError, did_you_mean

Config = dict[str, Any]

LIBRARY = Path(__file__).parent.parent / "library"
"""What `import "seqvat/..."` finds."""

DATA_PATH_KEYS = ("train_data_path", "validation_data_path", "test_data_path", "unlabeled_data_path", "weak_data_path")
READER_KEYS = (
    "dataset_reader",
    "validation_dataset_reader",
    "test_dataset_reader",
    "unlabeled_dataset_reader",
    "weak_dataset_reader",
)


def read_config(source: str | Path | Mapping[str, Any]) -> Config:
    """Evaluate a Jsonnet file or the recipe of that name, or copy a ready mapping.

    A relative value under a key that ends in `_path` is looked for beside the file first, and in the
    working directory otherwise.
    """
    if isinstance(source, Mapping):
        config: Config = json.loads(json.dumps(source, default=os.fspath))
        return config
    path = Path(source).absolute()
    if str(source) in recipes() and not path.is_file():
        path = LIBRARY / f"{source}.libsonnet"
    try:
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        advice = f". Nor is it a recipe. {did_you_mean(str(source), recipes())}" if str(source).isidentifier() else ""
        raise ConfigError(f"cannot read the config {source}: {error.strerror}{advice}") from None
    except UnicodeDecodeError:
        raise ConfigError(f"cannot read the config {source}: it is not UTF-8 text") from None
    return anchor_paths(evaluate_jsonnet(text, name=str(path)), path.parent)


def recipes() -> list[str]:
    """Return the names of the configs that ship with seqvat. Each lacks only its data."""
    return sorted(path.stem for path in LIBRARY.glob("*.libsonnet") if path.stem != "base")


def evaluate_jsonnet(text: str, *, name: str) -> Config:
    import _jsonnet

    # The binding crashes on a variable that is not valid UTF-8.
    variables = {key: value for key, value in os.environ.items() if not re.search("[\ud800-\udfff]", key + value)}
    try:
        config = json.loads(_jsonnet.evaluate_snippet(name, text, ext_vars=variables, import_callback=_import))
    except (RuntimeError, ValueError) as error:
        summary = " ".join(" ".join(str(error).splitlines()[:2]).split())
        summary = re.sub("^(STATIC|RUNTIME) ERROR: ", "", summary)
        raise ConfigError(summary if name in summary else f"{name}: {summary}") from None
    if not isinstance(config, dict):
        raise ConfigError(f"{name} must evaluate to an object")
    return config


def apply_overrides(config: Config, overrides: str | Mapping[str, Any]) -> Config:
    """Patch a copy of `config`.

    A dotted key reaches inside objects and lists. An object with a `type` replaces its node, and any
    other object merges into it.
    """
    patch = evaluate_jsonnet(overrides, name="overrides") if isinstance(overrides, str) else read_config(overrides)
    patched: Config = _merge(copy.deepcopy(config), patch, "")
    return patched


def anchor_paths(node: Any, folder: Path, key: str = "") -> Any:
    """Make absolute each `*_path` value that names something inside `folder`."""
    if isinstance(node, dict):
        # In a list of files, an entry may be an object with a `path`.
        return {name: anchor_paths(value, folder, key if name == "path" else name) for name, value in node.items()}
    if isinstance(node, list):
        return [anchor_paths(value, folder, key) for value in node]
    if isinstance(node, str) and node and key.endswith("_path"):
        relative = os.path.expanduser(node)
        if (folder / relative).exists() or any(glob.iglob(relative, root_dir=folder)):
            return os.path.abspath(folder / relative)
        source, mark, split = relative.rpartition("#")  # one split of a data set
        anchored = anchor_paths(source, folder, key)
        if anchored != source:
            return anchored + mark + split
    return node


def differences(old: Any, new: Any, key: str = "") -> list[str]:
    """Return the dotted keys at which two configs differ."""
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return [] if old == new else [key]
    return [
        difference
        for name in sorted(old.keys() | new.keys())
        for difference in differences(old.get(name), new.get(name), f"{key}.{name}".lstrip("."))
    ]


def _merge(node: Any, patch: Any, key: str) -> Any:
    if not isinstance(patch, dict):
        return patch
    if "type" in patch and key:
        node = {}
    for dotted, value in sorted(patch.items()):
        node = _set(node, dotted.split("."), value, key)
    return {} if node is None else node


def _set(node: Any, names: list[str], value: Any, key: str) -> Any:
    if not names:
        return _merge(node, value, key)
    name, *rest = names
    key = f"{key}.{name}".lstrip(".")
    if isinstance(node, list):
        if not name.isdecimal() or int(name) >= len(node):
            raise ConfigError(f"no such position in a list of {len(node)}", key=key)
        node[int(name)] = _set(node[int(name)], rest, value, key)
        return node
    if not isinstance(node, dict):
        node = {"type": node} if isinstance(node, str) else {}
    node[name] = _set(node.get(name), rest, value, key)
    return node


def _import(folder: str, name: str) -> tuple[str, bytes]:
    candidates = [Path(folder, name)]
    if name.startswith("seqvat/"):
        candidates.append(LIBRARY / name.removeprefix("seqvat/"))
    for path in candidates:
        if path.is_file():
            return os.path.abspath(path), path.read_bytes().removeprefix(b"\xef\xbb\xbf")
    raise RuntimeError("no such file")
