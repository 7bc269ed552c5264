import sys
from pathlib import Path
from typing import Any

import click

from seqvat.cli import options
from seqvat.cli.input_flags import input_flags, refuse_a_sentence
from seqvat.common.output import refuse_to_write_over
from seqvat.common.torchrun import is_writer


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
    type=click.Choice(["jsonl", "conll", "csv", "tsv", "xlsx", "parquet", "html"]),
    help="By default it follows the suffix of --output-file, or is jsonl. csv, tsv and xlsx have one row a span, and "
    "parquet one a record; html is a page of highlighted text.",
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
    top_k: int | None,
    output_file: Path | None,
    overrides: str,
    device: str,
    include_package: tuple[str, ...],
    **arguments: Any,
) -> None:
    """Tag INPUT: lines of text or JSON (- is stdin), a table, or documents: text, PDF, Word, HTML or e-mail."""
    from seqvat.api.predict_job import predict_files
    from seqvat.api.predictor import load

    if not is_writer():  # under torchrun, the first process does all the work
        return
    refuse_a_sentence(file)
    refuse_to_write_over([file, *options.model_files(model, include_package)], output_file)
    if arguments["output_format"] in ("xlsx", "parquet") and not output_file and sys.stdout.isatty():
        raise click.UsageError(f"{arguments['output_format']} is not text; name an --output-file")
    predictor = load(model, device=device, overrides=overrides, include_package=include_package)
    predict_files(predictor, file, output_file, top_k=top_k or 0, workers=None, **arguments)
