import textwrap

import click

from seqvat.cli import options
from seqvat.common.output import output


@click.command("components")
@click.argument("kind", required=False)
@click.argument("name", required=False)
@options.include_package
def command(kind: str | None, name: str | None, include_package: tuple[str, ...]) -> None:
    """List what is registered, with arguments and defaults: all of it, one KIND, or one NAME in full."""
    from seqvat.cli import catalogue
    from seqvat.common.plugins import import_plugins

    import_plugins(include_package)
    lines = []
    keys = [catalogue.find_kind(kind)] if kind else list(catalogue.KINDS)
    for key in keys:
        base = catalogue.KINDS[key]
        names = [name] if name else base.list_available()
        components = {each: base.by_name(each) for each in names}
        lines.append(f"{key} ({base.__name__})")
        for each, cls in components.items():
            lines.append(f"  {each}: {catalogue.summary(cls)}")
            if name:
                for paragraph in catalogue.documentation(cls)[1:]:
                    lines.append(_indent(paragraph) + "\n")
                for argument, hint, default in catalogue.arguments(cls):
                    lines.append(f"      {argument} = {default}  ({hint})")
            else:
                defaults = [f"{argument}={default}" for argument, _, default in catalogue.arguments(cls)]
                if defaults:
                    lines.append(_indent(", ".join(defaults)))
        lines.append("")
    with output(None) as write:
        write("\n".join(lines) + "\n")


def _indent(text: str) -> str:
    return textwrap.fill(text, 100, initial_indent=" " * 6, subsequent_indent=" " * 6)
