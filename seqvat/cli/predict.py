import logging
import os
import sys
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from seqvat.cli import options
from seqvat.cli.input_flags import BadRecords, input_flags, read_inputs, refuse_a_sentence
from seqvat.cli.output import is_stream, output

if TYPE_CHECKING:
    from seqvat.training.distributed import World

logger = logging.getLogger(__name__)


@click.command("predict")
@click.argument("model")
@click.argument("file", metavar="INPUT")
@input_flags
@click.option("--pretokenized", is_flag=True, help="Split text at spaces and tabs alone.")
@click.option("--top-k", type=click.IntRange(1, 100), help="Add the K most probable tag sequences, and intents.")
@click.option(
    "--min-probability", type=click.FloatRange(0, 1), default=0.0, help="Drop less probable spans and labels."
)
@click.option(
    "--output-format",
    type=click.Choice(["jsonl", "conll", "csv", "parquet", "html"]),
    help="jsonl by default. csv has one row a span, and parquet one a record; html is a page of highlighted text.",
)
@click.option(
    "--rows-by", metavar="TYPE", help="A table with a row for each span of this type, and what belongs to it."
)
@options.output_file
@options.model_overrides
@options.device
@options.include_package
def command(
    model: str,
    file: str,
    on_error: str,
    top_k: int | None,
    min_probability: float,
    output_format: str | None,
    rows_by: str | None,
    output_file: Path | None,
    overrides: str,
    device: str,
    include_package: tuple[str, ...],
    **how: Any,
) -> None:
    """Tag INPUT: lines of text or JSON (- is stdin), a table, or documents: text, PDF, Word, HTML or e-mail."""
    from seqvat.api.predictor import load
    from seqvat.cli.predict_job import Answerer, map_on_all_cores, rough_length
    from seqvat.cli.prediction_formats import output_format_of
    from seqvat.formats.documents import has_pdf
    from seqvat.formats.queries import between_pauses
    from seqvat.inference.predictor import windows
    from seqvat.models.numpy_engine import NumpyEngine

    refuse_a_sentence(file)
    output_format = _chosen_format(output_format, output_file, rows_by)
    inputs = [file, *options.model_files(model, include_package)]
    with output(output_file, inputs=inputs, keep_unfinished=True) as write, _torchrun_world(device) as world:
        if file == "-" and world:
            raise click.UsageError("several processes cannot share standard input; name a file")
        device = str(world.device) if world else device
        predictor = load(model, device=device, overrides=overrides, include_package=include_package)
        is_file = output_file is not None and not is_stream(output_file)
        layout = output_format_of(
            output_format,
            predictor,
            title=f"{model} on {file}",
            is_file=is_file,
            rows_by=rows_by,
            has_pages=has_pdf(file),
        )
        bad_records = BadRecords(on_error)
        answer = Answerer(predictor, layout, top_k or 0, min_probability, bad_records.stop_the_job, world)
        spread = map_on_all_cores if isinstance(predictor.stored, NumpyEngine) and file != "-" and not world else map
        with layout.writing(write) as add:
            for run in between_pauses(read_inputs(file, **how), file):
                for answers in spread(answer, windows(run, rough_length)):
                    add(answers.output)
                    for error in answers.errors:
                        bad_records.meet(error)
        bad_records.log_total()


def _chosen_format(name: str | None, output_file: Path | None, rows_by: str | None) -> str:
    suffix = output_file.suffix[1:].lower() if output_file else ""
    name = name or ("parquet" if suffix == "parquet" else "csv" if rows_by else "jsonl")
    if rows_by and name not in ("csv", "parquet"):
        raise click.UsageError("--rows-by gives a table, so --output-format must be csv or parquet")
    if name == "parquet" and not output_file and sys.stdout.isatty():
        raise click.UsageError("Parquet is not text; name an --output-file")
    if name == "jsonl" and suffix in ("csv", "html"):
        logger.warning("%s will hold JSON Lines. Did you mean --output-format %s?", output_file, suffix)
    return name


def _torchrun_world(device: str) -> AbstractContextManager["World | None"]:
    """None for a process on its own, which so need not wait for torch."""
    if os.environ.get("WORLD_SIZE", "1") == "1":
        return nullcontext()
    from seqvat.modules.devices import choose_device
    from seqvat.training.distributed import World

    return World.join(choose_device(device))
