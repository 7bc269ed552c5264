"""What `predict` and `select` share: the flags that describe their input, and what a bad record does."""

import logging
import os
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import click

from seqvat.common.errors import DataError

if TYPE_CHECKING:
    from seqvat.formats.texts_to_tag import InputRecord
    from seqvat.inference.predictor import BasePredictor, Prepared

logger = logging.getLogger(__name__)

_ERRORS_SHOWN = 10
_FLAGS = [
    click.option(
        "--input-format",
        "format",
        type=click.Choice(["auto", "text", "jsonl", "table", "document"]),
        default="auto",
        help="A record is a line, a row, or a whole file. By default each file is recognised.",
    ),
    click.option("--text-column", metavar="NAME", help="The column, or JSON field, that holds the text."),
    click.option("--id-column", metavar="NAME", help="The column, or JSON field, that comes back as `id`."),
    click.option("--sheet", metavar="NAME", help="Of a workbook. The default is the first that is filled."),
    click.option("--encoding", metavar="NAME", help="Such as cp1251. UTF-8 and UTF-16 are recognised."),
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


class BadRecords:
    """What `--on-error` makes of them."""

    def __init__(self, on_error: str) -> None:
        self.stop_the_job = on_error == "stop"
        self._skipped = 0

    def meet(self, error: DataError) -> None:
        if self.stop_the_job:
            raise DataError("", f"{str(error).rstrip('.')}. --on-error skip goes on past such records.") from None
        self._skipped += 1
        if self._skipped <= _ERRORS_SHOWN:
            logger.warning("%s", error)

    def log_total(self) -> None:
        if self._skipped:
            logger.warning("Records skipped: %s.", f"{self._skipped:,}")


def read_inputs(path: str, **how: Any) -> Iterator["InputRecord"]:
    from seqvat.formats.files import checked_encoding
    from seqvat.formats.texts_to_tag import TextsToTag

    if how["encoding"]:
        checked_encoding(how["encoding"])
    return TextsToTag(**how).read(path)


def prepare_record(
    prepare: Callable[[Any, Any], "Prepared"], record: "InputRecord"
) -> tuple[str | int, "Prepared | DataError"]:
    """Its id, or failing that its place; and the record, or what is wrong with it."""
    location, query, place = record
    if isinstance(query, DataError):
        return place, query
    try:
        return place if query.get("id") is None else query["id"], prepare(query, location)
    except DataError as error:
        return place, error


def prepared_records(
    predictor: "BasePredictor", path: str, *, on_error: str, **how: Any
) -> Iterator[tuple[str | int, "Prepared"]]:
    """The good records, with their ids."""
    bad_records = BadRecords(on_error)
    for record in read_inputs(path, **how):
        record_id, query = prepare_record(predictor.prepare, record)
        if isinstance(query, DataError):
            bad_records.meet(query)
        else:
            yield record_id, query
    bad_records.log_total()


def refuse_a_sentence(path: str) -> None:
    if " " in path and not os.path.exists(path) and not set(path) & set("*["):
        raise DataError(path, "no such file. To tag a sentence, pipe it: echo TEXT | seqvat predict MODEL -")
