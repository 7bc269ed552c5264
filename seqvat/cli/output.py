"""Printing results: as a table for a person at a terminal, and otherwise as JSON."""

import json
import sys
from collections.abc import Mapping
from typing import Any

import click

from seqvat.common.output import output

_MAX_TYPES = 12


def print_json(content: Any) -> None:
    with output(None) as write:
        write(json.dumps(content, indent=2, ensure_ascii=False) + "\n")


def print_scores(metrics: Mapping[str, float], prefixes: Mapping[str, str], details: Mapping[str, object] = {}) -> None:
    """`prefixes` gives each split's name and the prefix of its keys. The types are those of the last split.

    `details` are only for the JSON.
    """
    splits = {name: prefix for name, prefix in prefixes.items() if f"{prefix}accuracy" in metrics}
    if not splits or not (sys.stdout and sys.stdout.isatty()):
        print_json({**metrics, **details})
        return
    from tabulate import tabulate

    from seqvat.evaluation.metrics import EXACT_MATCH, head_scores, on_new_text

    def row(title: str, prefix: str, name: str) -> dict[str, object]:
        keys = {"precision": f"precision-{name}", "recall": f"recall-{name}", "F1": f"f1-measure-{name}"}
        if name == "overall":
            keys["word accuracy"] = "accuracy"
            keys |= {key.replace("-", " "): key for key in (*head_scores(metrics, prefix), EXACT_MATCH)}
        return {"": title} | {column: metrics[prefix + key] for column, key in keys.items() if prefix + key in metrics}

    rows = [row(name, prefix, "overall") | on_new_text(metrics, prefix) for name, prefix in splits.items()]
    split, prefix = list(splits.items())[-1]
    f1 = f"{prefix}f1-measure-"
    types = [key.removeprefix(f1) for key in sorted(metrics, key=metrics.__getitem__) if key.startswith(f1)]
    types = [name for name in types if name != "overall"]
    rows += [row(f"{split}: {name}", prefix, name) for name in types[:_MAX_TYPES]]
    click.echo(tabulate(rows, "keys", floatfmt=".3f"))
    if len(types) > _MAX_TYPES:
        click.echo(f"These are the weakest {_MAX_TYPES} of {len(types)} types. Piped output has all, as JSON.")
