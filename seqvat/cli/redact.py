import logging
from collections import Counter
from pathlib import Path
from typing import Any

import click

from seqvat.cli import options
from seqvat.cli.output import print_json
from seqvat.common.atomic import claimed, replacing
from seqvat.common.errors import DataError, SeqvatError

logger = logging.getLogger(__name__)

_MARKER = ".seqvat-redacted"


@click.command("redact")
@click.argument("model")
@click.argument("source", metavar="INPUT")
@click.option("--output-dir", "folder", required=True, type=options.FOLDER, help="Where the copies go.")
@click.option("--types", metavar="A,B", help="The types to mask. The default is all of them.")
@click.option("--recall", default=0.98, show_default=True, help="The share of their spans to cover, on average.")
@click.option("--dev", metavar="FILE", help="Labelled text like INPUT, on which the threshold is set.")
@click.option(
    "--style",
    type=click.Choice(["label", "mask", "pseudonym"]),
    default="label",
    show_default=True,
    help="[PER], a block for each character, or [PER_1].",
)
@click.option("--keep-column", "kept", multiple=True, metavar="NAME", help="A column or JSON field to copy as it is.")
@click.option("--encoding", metavar="NAME", help="Such as cp1251. UTF-8 and UTF-16 are recognised.")
@options.device
@options.include_package
def command(
    model: str,
    source: str,
    folder: Path,
    types: str | None,
    recall: float,
    dev: str | None,
    style: Any,
    kept: tuple[str, ...],
    encoding: str | None,
    device: str,
    include_package: tuple[str, ...],
) -> None:
    """Write masked copies of INPUT, a file or a folder of documents and tables, and print what was masked."""
    from seqvat.api.predictor import load
    from seqvat.formats.copies import Copier
    from seqvat.formats.files import checked_encoding
    from seqvat.inference.redaction import Redactor

    files = _files_to_copy(source, folder)
    loaded = load(model, device=device, include_package=include_package)
    predictor = loaded.calibrated_on(dev) if dev else loaded
    chosen = [name.strip() for name in types.split(",")] if types is not None else None
    redactor = Redactor(predictor, recall=recall, types=chosen, style=style)
    copier = Copier(redactor.redact, kept, encoding and checked_encoding(encoding))
    total, report = Counter[str](), dict[str, dict[str, Any]]()
    folder.mkdir(parents=True, exist_ok=True)
    with claimed(folder / "copies", name=folder):
        (folder / _MARKER).touch()
        originals, written = {Path(file).resolve() for _, file in files}, set()
        for name, file in files:
            redactor.counts.clear()
            try:
                target = (folder / copier.name_of_copy(name, file)).resolve()
                if target in originals or target in written:
                    raise DataError(file, f"its copy would replace {target}")
                with replacing(target) as stream:
                    unread = copier.copy(file, stream)
            except DataError as error:
                logger.warning("Not copied: %s", error)
                report[name] = {"error": error.problem}
                continue
            for part in unread:
                logger.warning("%s: left out: %s.", file, part.without_name())
            report[name] = {"masked": dict(redactor.counts)} | ({"left_out": len(unread)} if unread else {})
            total += redactor.counts
            written.add(target)
    others = set(filter(Path.is_file, Path(source).rglob("[!.]*"))) - {Path(file) for _, file in files}
    if passed_over := sorted(str(file) for file in others if not file.resolve().is_relative_to(folder.resolve())):
        logger.warning(
            "%d files, such as %s, are not taken for documents, and have no copy.", len(passed_over), passed_over[0]
        )
    for name in sorted(set(kept) - copier.kept_so_far):
        logger.warning("No file has a column or field %r to keep.", name)
    predictor.watch.warn_once()
    promise = {"recall": recall, "held_out_spans": redactor.num_held_out, "threshold": redactor.threshold}
    print_json(promise | {"types": redactor.types, "masked": dict(total), "files": report})
    if failed := len(files) - len(written):
        raise SeqvatError(f"{failed:,} of {len(files):,} files could not be read, and have no copy.")


def _files_to_copy(source: str, folder: Path) -> list[tuple[str, str]]:
    """The copies of an earlier job may be replaced, and nothing else."""
    from seqvat.formats.files import STDIN, documents

    if source == STDIN or not any(Path(file).exists() for _, file in documents(source)):
        raise DataError(source, "no such file or folder")
    if folder.exists() and any(folder.iterdir()) and not (folder / _MARKER).exists():
        raise SeqvatError(f"{folder} holds files that are not redacted copies. Choose an empty or new folder.")
    files = [
        (name, file) for name, file in documents(source) if not Path(file).resolve().is_relative_to(folder.resolve())
    ]
    if not files:
        raise SeqvatError(f"{source} lies in {folder}, and originals are never replaced. Choose another folder.")
    return files
