"""A config's reader, changed to suit the data at hand."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from seqvat.common.config import apply_overrides, evaluate_jsonnet
from seqvat.common.errors import ConfigError, flag_or_argument
from seqvat.common.schema import Lazy, check, configurable_arguments, dump
from seqvat.data.tokenizers import Tokenizer
from seqvat.formats.readers import DatasetReader
from seqvat.formats.readers.auto import Auto
from seqvat.formats.readers.memory import Memory

Node = str | Mapping[str, Any]
"""A reader's name, or its object in a config."""


def build_reader(patch: Node | None, tokenizer: Tokenizer | None = None) -> DatasetReader:
    """`auto`, as `patch` changes it."""
    built: DatasetReader = check(patched_reader("auto", patch), DatasetReader, "dataset_reader").build(
        tokenizer=tokenizer
    )
    return built


def patched_reader(node: Node, patch: Node | None) -> Node:
    """`patch` is another reader's name, or options as a mapping or as Jsonnet."""
    if not patch:
        return node
    if isinstance(patch, str):
        name = flag_or_argument("--reader", "reader")
        patch = evaluate_jsonnet(patch, name=name) if "{" in patch else {"type": patch}
    patched: Node = apply_overrides({"reader": node}, {"reader": patch})["reader"]
    return patched


def reader_for_memory(node: Node, key: str = "dataset_reader") -> Node:
    """`auto`, with those of the reader's options that mean the same for data in memory."""
    lazy = check(node, Lazy[DatasetReader], key)
    options = dump(lazy.arguments)
    handed_on = options.pop("format_options", None) or {}
    accepted = configurable_arguments(Memory)
    if lazy.cls is Auto and handed_on.keys() <= accepted.keys():
        return node
    kept = {}
    for name, value in (options | handed_on).items():
        if name in accepted and value != accepted[name].default:
            with suppress(ConfigError):  # the same name may stand for a column's number in a file
                check(value, accepted[name].hint)
                kept[name] = value
    return {"type": "auto", **kept}
