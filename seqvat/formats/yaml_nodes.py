"""YAML as a tree of nodes that know their lines, and Rasa's blocks of examples in it."""

import re
from collections.abc import Iterator
from typing import Any

from seqvat.common.errors import DataError

MAX_NESTING = 100  # deeper, and the C parser would overflow its stack


def compose(text: str, name: str) -> Any:
    """The tree of YAML nodes, which know their lines. No object is constructed."""
    import yaml

    loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
    try:
        depth = 0
        event: Any
        for event in yaml.parse(text, loader):
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if depth > MAX_NESTING:
                raise DataError(
                    f"{name}:{event.start_mark.line + 1}", f"nested deeper than the limit of {MAX_NESTING} levels"
                )
        return yaml.compose(text, loader)
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        problem = getattr(error, "problem", None) or str(error).splitlines()[0]
        raise DataError(f"{name}:{mark.line + 1}" if mark else name, f"not valid YAML: {problem}") from None


def examples_of(node: Any, name: str) -> Iterator[tuple[int, str]]:
    if node is not None and node.id == "scalar":
        for offset, line in enumerate(node.value.split("\n"), start=node.start_mark.line + 2):
            if line.strip() and not line.lstrip().startswith("#"):
                if not (example := re.fullmatch(r"\s*-(.*)", line, re.DOTALL)):
                    raise DataError(f"{name}:{offset}", "an example must start with '- '")
                yield offset, example[1]
    for item in items(node):
        text = child(item, "text") or item
        if text.id != "scalar":
            raise DataError(f"{name}:{item.start_mark.line + 1}", "expected an example's text; write `examples: |`")
        yield text.start_mark.line + 1, text.value


def child(node: Any, key: str) -> Any:
    pairs = node.value if node is not None and node.id == "mapping" else ()
    return next((value for name, value in pairs if name.value == key), None)


def items(node: Any) -> list[Any]:
    """Each once, so that aliases cannot multiply a small file."""
    return list({id(item): item for item in node.value}.values()) if node is not None and node.id == "sequence" else []
