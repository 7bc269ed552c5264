"""What `predict`, `select` and `annotate` share: the flags that describe their input, and reading it by them."""

import os
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

from seqvat.common.errors import DataError

if TYPE_CHECKING:
    from seqvat.formats.texts_to_tag import InputFormat, OnError
    from seqvat.inference.cutting import Prepared, TextCutter
    from seqvat.inference.predictor import BasePredictor

_FLAGS = [
    click.option(
        "--input-format",
        type=click.Choice(["auto", "text", "jsonl", "table", "document"]),
        default="auto",
        help="A record is a line, a row, or a whole file. By default each file is recognised.",
    ),
    click.option("--text-column", metavar="NAME", help="The column, or JSON field, that holds the text."),
    click.option("--id-column", metavar="NAME", help="The column, or JSON field, that comes back as `id`."),
    click.option("--sheet", metavar="NAME", help="Of a workbook. The default is the first that is filled."),
    click.option("--encoding", metavar="NAME", help="Such as cp1251. By default it is detected."),
    click.option(
        "--on-error",
        type=click.Choice(["stop", "skip"]),
        default="stop",
        show_default=True,
        help="What a record that cannot be read does.",
    ),
]


def input_flags(function: Any) -> Any:
    for flag in reversed(_FLAGS):
        function = flag(function)
    return function


def prepared_records(
    cutter: "BasePredictor | TextCutter", path: str, *, on_error: "OnError", input_format: "InputFormat", **options: Any
) -> Iterator[tuple[str | int, "Prepared"]]:
    """Yield the id of each record that can be read, and the record cut into words and sentences."""
    from seqvat.formats.texts_to_tag import BadRecords, TextsToTag
    from seqvat.inference.predictor import BasePredictor

    if isinstance(cutter, BasePredictor):
        options["extra_columns"] = cutter.description.places_of_columns
    bad_records = BadRecords(on_error)
    for record in TextsToTag(format=input_format, **options).read(path):
        if isinstance(record.query, DataError):
            bad_records.meet(record.query)
            continue
        try:
            prepared = cutter.prepare(record.query, record.location)
        except DataError as error:
            bad_records.meet(error)
            continue
        yield record.id, prepared
    bad_records.log_total()


def refuse_a_sentence(path: str) -> None:
    """Raise an error if a text was typed where the name of a file belongs."""
    if " " in path and not os.path.exists(path) and not set(path) & set("*["):
        raise DataError(path, "no such file. To tag a sentence, pipe it: echo TEXT | seqvat predict MODEL -")
