"""The `seqvat` command. Each subcommand imports what is heavy inside itself, so `--help` is instant."""

import errno
import os
import sys
import tempfile
from typing import Any

import click

from seqvat.cli import (
    compare,
    components,
    crossval,
    data,
    evaluate,
    export,
    extend,
    init,
    inspect,
    label,
    predict,
    redact,
    select,
    serve,
    sweep,
    teach,
    train,
)
from seqvat.common.errors import SeqvatError, needs_whole_install, on_command_line
from seqvat.common.logs import log_to_stderr
from seqvat.common.version import VERSION


class _Commands(click.Group):
    def main(self, *arguments: Any, **options: Any) -> Any:
        return super().main(*arguments, **options, windows_expand_args=False)  # a quoted glob is one input

    def invoke(self, ctx: click.Context) -> Any:
        """Run a command, and turn a user's mistake into one message.

        Anything else is a bug, and keeps its traceback.
        """
        try:
            with log_to_stderr(), on_command_line(), needs_whole_install():
                return super().invoke(ctx)
        except SeqvatError as error:
            raise click.ClickException(str(error)) from error
        except BrokenPipeError:  # the reader of our output, such as `head`, has had enough
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            ctx.exit(0)
        except OSError as error:
            raise click.ClickException(_describe(error)) from error


def _describe(error: OSError) -> str:
    if error.filename:
        return f"{error.filename}: {error.strerror}"
    if error.errno == errno.ENOSPC:  # from a library, which does not say where it was writing
        return f"{error.strerror}. Check the output's disk, and that of {tempfile.gettempdir()}, which TMPDIR moves."
    return str(error)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(VERSION, prog_name="seqvat")
def main() -> None:
    """Train sequence taggers from few labels and much raw text."""


for _module in (
    compare,
    components,
    crossval,
    data,
    evaluate,
    export,
    extend,
    init,
    inspect,
    label,
    predict,
    redact,
    select,
    serve,
    sweep,
    teach,
    train,
):
    main.add_command(_module.command)
main.add_command(evaluate.score_command)
main.add_command(sweep.report_command)
main.add_command(teach.annotate_command)
