"""`seqvat sweep` and `seqvat report`."""

from pathlib import Path

import click

from seqvat.cli import options
from seqvat.common.errors import SeqvatError
from seqvat.common.output import output

_FILES = {"markdown": "report.md", "csv": "report.csv", "latex": "report.tex", "html": "report.html"}


@click.command("sweep")
@click.argument("sweep_file", metavar="SWEEP")
@click.option("-s", "--serialization-dir", required=True, type=options.FOLDER, help="The folder of the sweep.")
@click.option(
    "-o",
    "--overrides",
    multiple=True,
    metavar="JSONNET",
    help="A patch of the sweep: '{seeds: [0]}'. The runs' own keys are under `config`.",
)
@click.option("-j", "--jobs", type=click.IntRange(1), help="Runs at once. By default, one a core.")
@click.option("--dry-run", is_flag=True, help="Check every config, count the runs, and write nothing.")
@options.data_paths
@options.device
@options.include_package
def command(
    sweep_file: str,
    serialization_dir: Path,
    overrides: tuple[str, ...],
    jobs: int | None,
    dry_run: bool,
    device: str,
    include_package: tuple[str, ...],
    **paths: str | None,
) -> None:
    """Run every cell of a Jsonnet SWEEP, and print the table. Repeat the command to go on after a stop."""
    from seqvat.common.plugins import import_plugins
    from seqvat.common.schema import check
    from seqvat.sweeps.plan import Sweep
    from seqvat.sweeps.report import write_report
    from seqvat.sweeps.runner import available_cores, check_rows, run_sweep
    from seqvat.training.experiment import assemble_config

    import_plugins(include_package)
    data_paths = options.data_patch(paths)
    config = assemble_config(sweep_file, *overrides)
    if "train_data_path" in data_paths:
        config["datasets"] = {}
    elif data_paths and config.get("datasets"):
        raise click.UsageError("this sweep names its own data sets; give --train too, to replace them")
    sweep: Sweep = check(assemble_config(config, {"config": data_paths}), Sweep).build()
    if dry_run:
        problems = check_rows(sweep)
        if problems:
            raise SeqvatError("\n".join(problems))
        runs = sum(len(sweep.trials(row)) + len(sweep.cells(row, {})) for row in sweep.rows())
        click.echo(f"{runs} runs")
        return
    flags = ["--device", device, *(f"--include-package={name}" for name in include_package)]
    folder = run_sweep(sweep, serialization_dir, jobs=jobs or available_cores(), train_flags=flags)
    with output(None) as write:
        write(write_report(folder)["report.md"])
    failed = sum(outcome.status == "failed" for row in sweep.rows() for outcome in folder.outcomes(row))
    if failed:
        raise SeqvatError(f"{failed} runs failed; the table says why. Repeat the command to try them again.")


@click.command("report")
@click.argument("folder", metavar="DIR", type=options.FOLDER)
@click.option("--baseline", metavar="METHOD", help="What gains are measured from, in place of the sweep's choice.")
@click.option("--format", "markup", type=click.Choice(list(_FILES)), default="markdown", help="What to print.")
def report_command(folder: Path, baseline: str | None, markup: str) -> None:
    """Write report.md, .csv, .tex and .html into a sweep's DIR, finished or not, and print the table."""
    from seqvat.sweeps.report import write_report
    from seqvat.sweeps.results import SweepFolder

    with output(None) as write:
        files = write_report(SweepFolder.open(folder), baseline)
        write(files[_FILES[markup]])
