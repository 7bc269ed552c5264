import logging
from pathlib import Path

import click

from seqvat.cli import options

logger = logging.getLogger(__name__)


@click.command("extend")
@click.argument("model")
@click.argument("new_model", type=click.Path(path_type=Path))
@options.list_paths
@click.option("--replace", is_flag=True, help="Drop the lists and rules that MODEL has.")
@options.rename
@click.option("--encoding", metavar="NAME", help="The encoding of the lists, such as cp1251.")
@options.include_package
def command(
    model: str,
    new_model: Path,
    lexicon_path: tuple[str, ...],
    rules_path: tuple[str, ...],
    replace: bool,
    rename: tuple[str, ...],
    encoding: str | None,
    include_package: tuple[str, ...],
) -> None:
    """Write MODEL as NEW_MODEL with more lists, rules or new names, without training. An export gives an export."""
    from seqvat.api.predictor import load
    from seqvat.common.model_paths import is_export

    if not (lexicon_path or rules_path or replace or rename):
        raise click.UsageError("name what to add, with --lexicon or --rules, or a type to --rename")
    if new_model.exists():
        raise click.UsageError(f"{new_model} exists, and is left as it is. Choose a new name.")
    predictor = load(model, device="cpu", include_package=include_package)
    extended = predictor.extended(
        lexicon=lexicon_path, rules=rules_path, replace=replace, encoding=encoding, rename=rename
    )
    (extended if is_export(model) else extended.savable).save(new_model)
    logger.info("Wrote %s.", new_model)
