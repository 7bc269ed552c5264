"""`seqvat crossval`."""

from pathlib import Path

import click

from seqvat.cli import options
from seqvat.cli.output import print_json


@click.command("crossval")
@click.argument("config", metavar="CONFIG|RECIPE")
@click.option("-s", "--serialization-dir", required=True, type=options.FOLDER, help="The folder of runs and reports.")
@options.data_path("train")
@options.data_path("unlabeled")
@click.option(
    "--weak",
    "weak_data_path",
    metavar="FILE",
    help="Labels that are partly wrong. They train every fold, and are not scored.",
)
@options.list_paths
@click.option("--folds", type=click.IntRange(2), help="How many parts the labelled data is cut into.  [default: 5]")
@click.option("--curve", is_flag=True, help="Train on fewer labels too, and forecast the score for twice as many.")
@click.option("--refit", is_flag=True, help="Then train on every label, and leave that model in the folder.")
@click.option("-o", "--overrides", multiple=True, metavar="JSONNET", help="A patch: '{\"trainer.max_steps\": 50}'.")
@click.option("--seed", type=int, help="Sets random_seed, and sampling.seed, which draws the folds.")
@click.option("-j", "--jobs", type=click.IntRange(1), help="Runs at once. By default, one a core.")
@options.device
@options.include_package
def command(
    config: str,
    serialization_dir: Path,
    folds: int | None,
    curve: bool,
    refit: bool,
    overrides: tuple[str, ...],
    seed: int | None,
    jobs: int | None,
    device: str,
    include_package: tuple[str, ...],
    **paths: str | tuple[str, ...] | None,
) -> None:
    """Score a CONFIG or RECIPE by cross-validation, with an interval, and list probable labelling mistakes.

    Prints one JSON object. Repeat the command to go on after a stop, or to add --curve or --refit.
    """
    from seqvat.common.config import DATA_PATH_KEYS
    from seqvat.common.plugins import import_plugins
    from seqvat.sweeps.crossval.run import cross_validate
    from seqvat.sweeps.runner import available_cores
    from seqvat.training.experiment import assemble_config

    import_plugins(include_package)
    settings = {"sampling.folds": folds, "random_seed": seed, "sampling.seed": seed}
    data = options.data_patch(dict.fromkeys(DATA_PATH_KEYS) | paths)
    flags = {key: value for key, value in (data | settings).items() if value is not None}
    result = cross_validate(
        assemble_config(config, data, *overrides, flags),
        serialization_dir,
        curve=curve,
        refit=refit,
        jobs=jobs or available_cores(),
        device=device,
        train_flags=["--device", device, *(f"--include-package={name}" for name in include_package)],
    )
    print_json(result)
