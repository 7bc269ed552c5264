from pathlib import Path
from typing import Any

import click

from seqvat.cli import options
from seqvat.cli.output import print_json
from seqvat.common.errors import SeqvatError
from seqvat.common.model_paths import ARCHIVE_NAME, is_export


@click.command("redact")
@click.argument("model")
@click.argument("source", metavar="INPUT")
@click.option("--output-dir", required=True, type=options.FOLDER, help="Where the copies go.")
@click.option("--types", metavar="A,B", help="The types to mask. The default is all of them.")
@click.option("--recall", default=0.98, show_default=True, help="The share of their spans to cover, on average.")
@click.option("--dev", metavar="FILE", help="Labelled text like INPUT, on which the threshold is set.")
@click.option(
    "--style",
    type=click.Choice(["label", "mask", "pseudonym"]),
    help="[PER], a block for each character, or [PER_1]. The default is label, or with --key-file pseudonym.",
)
@click.option("--rules", multiple=True, metavar="FILE", help="More phrases or regular expressions to mask. Repeatable.")
@click.option("--no-patterns", is_flag=True, help="Leave e-mail addresses, phone numbers and the like to the model.")
@click.option(
    "--keep-column", "keep_columns", multiple=True, metavar="NAME", help="A column or JSON field to copy as it is."
)
@click.option(
    "--mask-column", "mask_columns", multiple=True, metavar="NAME", help="A column or JSON field to mask whole."
)
@click.option(
    "--key-file", type=options.NEW_FILE, help="The table from pseudonym to name. A later job goes on from it."
)
@click.option("--keep-layout", is_flag=True, help="Copy a PDF as pictures of its pages, with the masks painted in.")
@click.option("--encoding", metavar="NAME", help="Such as cp1251. By default it is detected.")
@options.device
@options.include_package
def command(
    model: str,
    types: str | None,
    dev: str | None,
    no_patterns: bool,
    device: str,
    include_package: tuple[str, ...],
    **arguments: Any,
) -> None:
    """Write masked copies of INPUT, a file or a folder of documents and tables, and print what was masked.

    With the word `patterns` as MODEL, only identifiers of fixed form are masked, such as phone numbers and cards.
    """
    from seqvat.api.predictor import load
    from seqvat.common.plugins import import_plugins
    from seqvat.redaction.job import PATTERNS, Model, redact_files

    finder: Model = PATTERNS
    if model != PATTERNS or Path(model, ARCHIVE_NAME).is_file() or is_export(model):  # a model may have that name
        loaded = load(model, device=device, include_package=include_package)
        finder = loaded.calibrated_on(dev) if dev else loaded
    elif dev:
        raise click.UsageError("--dev sets a model's threshold, and the patterns have none")
    import_plugins(include_package)
    chosen = None if types is None else [name.strip() for name in types.split(",")]
    report = redact_files(finder, types=chosen, patterns=not no_patterns, **arguments)
    print_json(report)
    failed = sum("error" in entry for entry in report["files"].values())
    if failed:
        raise SeqvatError(
            f"{failed:,} of {len(report['files']):,} files could not be read or replaced, and have no new copy."
        )
