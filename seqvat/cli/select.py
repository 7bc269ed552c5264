import json
import logging
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from seqvat.cli import options
from seqvat.cli.input_flags import input_flags, prepared_records
from seqvat.common.errors import SeqvatError
from seqvat.common.output import is_stream, output, refuse_misleading_name
from seqvat.formats.writers import json_line

if TYPE_CHECKING:
    from seqvat.inference.cutting import Prepared

logger = logging.getLogger(__name__)


@click.command("select")
@click.argument("model")
@click.argument("pool", metavar="INPUT")
@click.option("-n", "count", required=True, type=click.IntRange(1), help="How many to choose.")
@click.option("--documents", is_flag=True, help="Choose whole records, and not sentences out of them.")
@click.option("--exclude", multiple=True, metavar="FILE", help="Labelled data, not to be chosen again.")
@click.option("--to", type=click.Choice(["doccano", "label-studio"]), default="doccano", show_default=True)
@input_flags
@options.output_file
@click.option("-f", "--force", is_flag=True, help="Replace an earlier --output-file.")
@options.device
@options.include_package
def command(
    model: str,
    pool: str,
    count: int,
    documents: bool,
    exclude: tuple[str, ...],
    to: str,
    output_file: Path | None,
    force: bool,
    device: str,
    include_package: tuple[str, ...],
    **input_options: Any,
) -> None:
    """Choose the sentences of INPUT (whatever `predict` reads) most worth labelling, and pre-tag them."""
    from seqvat.api.predictor import load
    from seqvat.evaluation import selection
    from seqvat.formats.reading import build_reader, read_raw

    refuse_misleading_name(output_file, "JSON")
    with output(output_file, inputs=[pool, *exclude, *options.model_files(model, include_package)]) as write:
        if output_file and not force and output_file.is_file() and not is_stream(output_file):
            raise SeqvatError(f"{output_file} exists, and may hold corrected labels. Name another file, or add -f.")
        predictor = load(model, device=device, include_package=include_package)
        reader = build_reader(None, tokenizer=predictor.tokenizer)
        labelled = (record for file in exclude for record in read_raw(reader, file))
        records = prepared_records(predictor, pool, **input_options)
        queries = (_with_id(query, record_id) for record_id, query in records)
        picks = selection.select(predictor, queries, count, labelled=labelled, whole_records=documents)
        if len(picks) < count:
            unit = "documents" if documents else "sentences"
            logger.warning("Only %d %s are unlike each other and those excluded.", len(picks), unit)
        if to == "doccano":
            write("".join(json_line(selection.for_doccano(pick)) for pick in picks))
        else:
            write(json.dumps([selection.for_label_studio(pick) for pick in picks], indent=1, ensure_ascii=False) + "\n")


def _with_id(query: "Prepared", record_id: str | int) -> "Prepared":
    return query._replace(sentence=replace(query.sentence, source=replace(query.sentence.source, id=record_id)))
