"""Printing results: as a table for a person at a terminal, and otherwise as JSON."""

import json
import sys
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import click

from seqvat.common.output import output

if TYPE_CHECKING:
    from seqvat.evaluation.scoring import Evaluation


def print_json(content: Any) -> None:
    with output(None) as write:
        write(json.dumps(content, indent=2, ensure_ascii=False) + "\n")


def print_scores(content: Mapping[str, object], evaluations: Mapping[str, "Evaluation"]) -> None:
    """Print a table of the named evaluations to a terminal, and `content` as JSON to anything else."""
    if not evaluations or not (sys.stdout and sys.stdout.isatty()):
        print_json(content)
        return
    from seqvat.reports.terminal import score_table

    click.echo(score_table(evaluations))
