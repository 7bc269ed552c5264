"""Keeping the paths of a user's machine out of a model, which may be shared."""

import hashlib
import os
import re
from typing import Any

_PLACE_KEY = re.compile(r".*_(path|dir|uri)|model_name")


def stand_in_for(name: object) -> str:
    """Return a name to store in the place of a pretrained model's path. A hub id or a bare file name stays."""
    text = str(name)
    is_local = os.path.isabs(text) or text.startswith((".", "~")) or text.count("/") > 1 or "\\" in text
    return f"local-{hashlib.sha256(os.fsencode(os.path.normpath(text))).hexdigest()[:12]}" if is_local else text


def without_model_paths(config: dict[str, Any], memory: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Replace the paths of pretrained models by stand-ins, in a config and in its vocabulary's memory."""
    names: dict[str, str] = {}

    def changed(node: Any, key: str = "") -> Any:
        if isinstance(node, dict):
            return {name: changed(value, name) for name, value in node.items()}
        if isinstance(node, str) and key in ("model_name", "vectors_path"):
            return names.setdefault(node, stand_in_for(node))
        return node

    config = config | {"model": changed(config["model"])}
    for path, stand_in in names.items():
        memory = {key.replace(f":{path}", f":{stand_in}"): value for key, value in memory.items()}
    return config, memory


def without_paths(config: Any) -> Any:
    """Return the config with null for every path outside the model, such as those of its data."""
    if not isinstance(config, dict):
        return config
    cleared = {}
    for key, value in config.items():
        if key == "model":
            cleared[key] = value
        elif _PLACE_KEY.fullmatch(key):
            cleared[key] = None
        else:
            cleared[key] = without_paths(value)
    return cleared
