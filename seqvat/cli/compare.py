import logging
from pathlib import Path
from typing import Any

import click

from seqvat.cli import options
from seqvat.cli.input_flags import input_flags
from seqvat.cli.output import print_json
from seqvat.common.output import refuse_to_write_over

logger = logging.getLogger(__name__)


@click.command("compare")
@click.argument("old")
@click.argument("new")
@click.argument("file", metavar="INPUT")
@click.option("--report", type=options.NEW_FILE, help="Write the counts and examples as one HTML page.")
@input_flags
@options.device
@options.include_package
def command(
    old: str, new: str, file: str, report: Path | None, include_package: tuple[str, ...], **arguments: Any
) -> None:
    """Print as JSON where the models OLD and NEW differ on INPUT (whatever `predict` reads), by type."""
    from seqvat.api.comparing import compare
    from seqvat.common.plugins import import_plugins

    refuse_to_write_over([*options.model_files(old, include_package), *options.model_files(new, ())], report)
    import_plugins(include_package)
    found = compare(old, new, file, report=report, **arguments)
    print_json(found)
    report_note = f" The report is {report}." if report else ""
    logger.info(
        "They differ on %s of %s records.%s", f"{found['records-that-differ']:,}", f"{found['records']:,}", report_note
    )
