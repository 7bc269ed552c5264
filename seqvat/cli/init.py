from contextlib import ExitStack
from pathlib import Path

import click

from seqvat.cli import options
from seqvat.common.config import LIBRARY
from seqvat.common.errors import SeqvatError
from seqvat.common.output import output


@click.command("init")
@click.argument("folder", metavar="DIR", type=options.FOLDER)
def command(folder: Path) -> None:
    """Write a starter config and sample data into DIR."""
    copies = {folder / "config.jsonnet": LIBRARY / "starter.jsonnet"}
    copies |= {folder / "data" / source.name: source for source in sorted((LIBRARY / "cooking").iterdir())}
    taken = [target for target in copies if target.exists()]
    if taken:
        raise SeqvatError(f"{taken[0]} exists already, so nothing was written")
    with ExitStack() as together:  # all or none, so that a full disk does not block a second try
        for target, source in copies.items():
            write = together.enter_context(output(target))
            write(source.read_bytes())
    click.echo(f"Wrote {folder}. Next: seqvat train {folder / 'config.jsonnet'} -s {folder / 'run'}", err=True)
