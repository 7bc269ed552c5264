"""`seqvat inspect`."""

import io
from pathlib import Path

import click

from seqvat.cli import options
from seqvat.common.output import is_stream, output


@click.command("inspect")
@click.argument("model")
@click.option("--after", metavar="TAG", help="The first tag of the runs that a vkp term shows.")
@click.option(
    "--output-file",
    type=options.NEW_FILE,
    default="inspect.html",
    show_default=True,
    help="A page, or a .png, .svg or .pdf.",
)
@options.include_package
def command(model: str, after: str | None, output_file: Path, include_package: tuple[str, ...]) -> None:
    """Draw heat maps of the tag-to-tag scores that MODEL has learned."""
    from seqvat.api.predictor import load
    from seqvat.reports.charts import data_uri, to_svg
    from seqvat.reports.heat_maps import draw_heat_maps
    from seqvat.reports.pages import render_page

    with output(output_file, inputs=options.model_files(model, include_package)) as write:
        predictor = load(model, device="cpu", include_package=include_package)
        drawing = draw_heat_maps(predictor.tagger, after)
        suffix = output_file.suffix.lower()
        if suffix in (".png", ".svg", ".pdf"):
            image = io.BytesIO()
            drawing.savefig(image, format=suffix[1:], dpi=120)
            write(image.getvalue())
        else:
            write(render_page("inspect", title=model, maps=[("Tag-to-tag scores", data_uri(to_svg(drawing)))]))
    if not is_stream(output_file):
        click.echo(output_file)
