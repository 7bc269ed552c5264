from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from seqvat.cli import options
from seqvat.cli.input_flags import input_flags

if TYPE_CHECKING:
    from seqvat.formats.texts_to_tag import InputFormat


@click.command("label")
@click.argument("file", metavar="INPUT")
@click.option("-s", "--serialization-dir", "folder", required=True, type=options.FOLDER, help="For answers and model.")
@click.option("--types", metavar="A,B", help="The types to mark. They are added to any that the folder has.")
@click.option("--schema", metavar="FILE", help="Instead, types and intents with descriptions, in YAML or JSON.")
@click.option("--train", metavar="FILE", help="Labelled data to learn from too.")
@click.option("--model", metavar="MODEL", help="A model that suggests at once, and from which training goes on.")
@click.option("--with", "teacher", metavar="TEACHER", help="A teacher that suggests at first, as in `annotate`.")
@click.option("--base-url", metavar="URL", help="The teacher's chat server, such as http://localhost:11434/v1.")
@click.option("--max-tokens", type=click.IntRange(0), help="Send the teacher nothing that could go past this total.")
@options.list_paths
@click.option("--config", metavar="CONFIG|RECIPE", help="What to train. The default is few_label.")
@click.option("--host", default="127.0.0.1", show_default=True, help="Any but loopback needs a token.")
@click.option("--port", type=click.IntRange(0, 65535), default=8000, show_default=True, help="0 takes a free one.")
@click.option("--token", envvar="SEQVAT_TOKEN", show_envvar=True, help="A secret that people and scripts must give.")
@input_flags
@options.device
@options.include_package
def command(
    file: str,
    folder: Path,
    types: str | None,
    schema: str | None,
    lexicon_path: tuple[str, ...],
    rules_path: tuple[str, ...],
    host: str,
    port: int,
    token: str | None,
    input_format: "InputFormat",
    **flags: Any,
) -> None:
    """Label INPUT (whatever `predict` reads) in a browser, while a model learns. The same command goes on later."""
    from seqvat.formats.texts_to_tag import TextsToTag
    from seqvat.labelling.opening import Settings
    from seqvat.labelling.running import serve_session
    from seqvat.teaching.schema import Schema

    if types and schema:
        raise click.UsageError("give --types or --schema, not both")
    names = [name for name in (types or "").split(",") if name.strip()]
    source = schema or names
    reading = {name: flags.pop(name) for name in ("text_column", "id_column", "sheet", "encoding")}
    records = TextsToTag(format=input_format, **reading).read(file)
    settings = Settings(schema=Schema.read(source) if source else None, lexicon=lexicon_path, rules=rules_path, **flags)
    serve_session(records, folder, settings, host=host, port=port, token=token)
