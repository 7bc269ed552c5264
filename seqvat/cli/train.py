from pathlib import Path

import click

from seqvat.cli import options
from seqvat.cli.console import print_json


@click.command("train")
@click.argument("config")
@click.option("-s", "--serialization-dir", required=True, type=options.FOLDER, help="The folder of the run.")
@click.option("-o", "--overrides", multiple=True, metavar="JSONNET", help="A patch: '{\"trainer.max_steps\": 50}'.")
@click.option("-r", "--recover", is_flag=True, help="Go on with the run in the folder.")
@click.option("-f", "--force", is_flag=True, help="Replace the run in the folder.")
@click.option("--dry-run", is_flag=True, help="Check the config and the data, and write nothing.")
@click.option("--seed", type=int, help="Sets random_seed.")
@click.option("--train", metavar="FILE", help="Labelled data. Drops the config's other data paths.")
@click.option("--dev", metavar="FILE", help="Labelled data for early stopping.")
@click.option("--test", metavar="FILE", help="Labelled data to score once, at the end.")
@click.option("--unlabeled", metavar="FILE", help="Raw text, one sentence a line.")
@options.device
@options.include_package
def command(
    config: str,
    serialization_dir: Path,
    overrides: tuple[str, ...],
    recover: bool,
    force: bool,
    dry_run: bool,
    seed: int | None,
    train: str | None,
    dev: str | None,
    test: str | None,
    unlabeled: str | None,
    device: str,
    include_package: tuple[str, ...],
) -> None:
    """Train the model of a Jsonnet CONFIG, and print its metrics."""
    from seqvat.training import run
    from seqvat.training.experiment import DATA_PATH_KEYS, assemble_config

    flags = dict(zip((*DATA_PATH_KEYS, "random_seed"), (train, dev, test, unlabeled, seed), strict=True))
    dropped = dict.fromkeys(DATA_PATH_KEYS) if train else {}
    patched = assemble_config(
        config, dropped, *overrides, {key: flag for key, flag in flags.items() if flag is not None}
    )
    print_json(
        run.train(
            patched,
            serialization_dir,
            recover=recover,
            force=force,
            dry_run=dry_run,
            device=device,
            include_package=include_package,
        )
    )
