"""Options that several commands share."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from seqvat.common.model_paths import archive_path, is_export

FOLDER = click.Path(file_okay=False, path_type=Path)
NEW_FILE = click.Path(dir_okay=False, readable=False, path_type=Path)

include_package = click.option(
    "--include-package", multiple=True, metavar="MODULE", help="A module, package or .py file of plugins."
)
device = click.option("--device", default="auto", show_default=True, help="auto, cpu, cuda, cuda:N or mps.")
model_overrides = click.option(
    "-o", "--overrides", default="", metavar="JSONNET", help="A patch of the model's config."
)
output_file = click.option("--output-file", type=NEW_FILE, help="Write here and not to stdout.")
rename = click.option(
    "--rename", multiple=True, metavar="OLD=NEW", help="A new name for a type. Types that share one merge. Repeatable."
)
reader = click.option("--reader", metavar="JSONNET", help="A reader's name, or a patch such as '{tag_column: 1}'.")


_DATA_FLAGS = {
    "train": ("train_data_path", "Labelled data. Drops the config's other data paths."),
    "dev": ("validation_data_path", "Labelled data that picks the weights and sets the probabilities."),
    "test": ("test_data_path", "Labelled data to score once, at the end."),
    "unlabeled": ("unlabeled_data_path", "Raw text: a sentence a line, a table, or a folder of documents."),
    "weak": ("weak_data_path", "Labels that are partly wrong, or raw text for --lexicon to label."),
}
_LIST_FLAGS = {
    "lexicon": "Phrases or regular expressions, whose matches are evidence. Repeatable.",
    "rules": "Phrases or regular expressions, whose matches always win. Repeatable.",
}


def list_paths(function: Any) -> Any:
    for flag, help_text in reversed(_LIST_FLAGS.items()):
        function = click.option(f"--{flag}", f"{flag}_path", multiple=True, metavar="FILE", help=help_text)(function)
    return function


def data_path(flag: str) -> Any:
    key, help_text = _DATA_FLAGS[flag]
    if flag in ("train", "dev", "test"):
        return click.option(
            f"--{flag}", key, multiple=True, callback=_one_or_a_list, metavar="FILE", help=f"{help_text} Repeatable."
        )
    return click.option(f"--{flag}", key, metavar="FILE", help=help_text)


def _one_or_a_list(context: click.Context, option: click.Parameter, paths: tuple[str, ...]) -> str | list[str] | None:
    if len(paths) > 1:
        return list(paths)
    return paths[0] if paths else None


def data_paths(function: Any) -> Any:
    function = list_paths(function)
    for flag in reversed(_DATA_FLAGS):
        function = data_path(flag)(function)
    return function


def data_patch(paths: dict[str, Any]) -> dict[str, Any]:
    """Return the overrides that the data flags stand for.

    With `--train`, the paths not given become null, so that sample data never mixes with a user's.
    """
    paths = {key: path for key, path in paths.items() if path != ()}  # a config's lists stay unless others are named
    if paths["train_data_path"] is not None:
        return paths
    return {key: path for key, path in paths.items() if path is not None}


def model_files(model: str, include_package: Sequence[str]) -> list[str | Path]:
    """Return the files that loading a model reads. The rest of a run's folder is free for reports and predictions."""
    return [model if is_export(model) else archive_path(model), *include_package]
