from pathlib import Path

import click

from seqvat.cli import options


@click.command("export")
@click.argument("model")
@click.option("--onnx", "folder", required=True, type=options.FOLDER, help="The folder to write.")
@click.option(
    "--int8", is_flag=True, help="Quantise the weights, to a quarter of the size. A transformer then runs faster."
)
@options.model_overrides
@options.include_package
def command(model: str, folder: Path, int8: bool, overrides: str, include_package: tuple[str, ...]) -> None:
    """Write MODEL as a package that pip installs, and that tags with onnxruntime and NumPy, and no torch."""
    from seqvat.api.predictor import load
    from seqvat.api.saving import card_of_export
    from seqvat.models.export import export_onnx

    predictor = load(model, device="cpu", overrides=overrides, include_package=include_package)
    export_onnx(predictor.archive, folder, int8=int8, card=card_of_export(predictor, folder))
    click.echo(f"Wrote {folder}. Try it: echo 'some text' | python {folder / 'tag.py'}", err=True)
