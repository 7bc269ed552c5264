import logging
from pathlib import Path

import click

from seqvat.cli import options
from seqvat.cli.output import print_scores
from seqvat.common.config import READER_KEYS
from seqvat.common.model_paths import archive_path

logger = logging.getLogger(__name__)


@click.command("train")
@click.argument("config", metavar="CONFIG|RECIPE")
@click.option("-s", "--serialization-dir", required=True, type=options.FOLDER, help="The folder of the run.")
@click.option("-o", "--overrides", multiple=True, metavar="JSONNET", help="A patch: '{\"trainer.max_steps\": 50}'.")
@click.option("-r", "--recover", is_flag=True, help="Go on with the run in the folder.")
@click.option("-f", "--force", is_flag=True, help="Replace the run in the folder.")
@click.option("--dry-run", is_flag=True, help="Check the config and the data, and write nothing.")
@click.option("--seed", type=int, help="Sets random_seed.")
@options.data_paths
@click.option("--on-error", type=click.Choice(["stop", "skip"]), help="What a bad record of the raw text does.")
@click.option("--encoding", metavar="NAME", help="The encoding of every data file, such as cp1251.")
@click.option("--language", metavar="CODE", help="The language of the text, such as de. By default it is detected.")
@options.rename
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
    on_error: str | None,
    encoding: str | None,
    language: str | None,
    rename: tuple[str, ...],
    device: str,
    include_package: tuple[str, ...],
    **paths: str | None,
) -> None:
    """Train the model of a Jsonnet CONFIG, or of a RECIPE such as few_label, and print its metrics."""
    from seqvat.reports.terminal import headline
    from seqvat.training import run
    from seqvat.training.experiment import assemble_config

    data = options.data_patch(paths)
    settings = data | {
        "random_seed": seed,
        "language": language,
        "rename": rename or None,
        "unlabeled_dataset_reader.on_error": on_error,
    }
    flags = {key: value for key, value in settings.items() if value is not None}
    patched = assemble_config(config, data, *overrides, flags)
    if encoding:  # dev and test are read like train unless they have a reader of their own
        readers = {"dataset_reader", "unlabeled_dataset_reader", *filter(patched.get, READER_KEYS)}
        patched = assemble_config(patched, {f"{reader}.encoding": encoding for reader in readers})
    metrics, evaluations = run.train_and_score(
        patched,
        serialization_dir,
        recover=recover,
        force=force,
        dry_run=dry_run,
        device=device,
        include_package=include_package,
    )
    print_scores(metrics, evaluations)
    if not dry_run:
        dev = f"Dev {headline(evaluations['dev'])}" if "dev" in evaluations else "No dev set"
        test = f", test {headline(evaluations['test'])}" if "test" in evaluations else ""
        logger.info("%s%s, in %s.", dev, test, archive_path(serialization_dir))
