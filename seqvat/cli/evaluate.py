"""`seqvat evaluate` and `seqvat score`."""

from __future__ import annotations

import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click

from seqvat.cli import options
from seqvat.cli.output import print_json, print_scores
from seqvat.common.output import Write, output

if TYPE_CHECKING:
    from seqvat.evaluation.scoring import Evaluation

logger = logging.getLogger(__name__)

_OUTPUT_FORMATS = click.Choice(["json", "table", "seqeval"])
_FORMAT_HELP = "What to print. `seqeval` is that library's classification report."


@click.command("evaluate")
@click.argument("model")
@click.argument("file")
@options.reader
@click.option("--report", type=options.NEW_FILE, help="Write a summary and every error as one HTML page.")
@click.option("--against", metavar="MODEL", help="Compare with this model, by a paired test and in the report.")
@click.option(
    "--predictions-output-file", type=options.NEW_FILE, help="Write word, gold and predicted tag, as conlleval reads."
)
@click.option("--output-format", type=_OUTPUT_FORMATS, help=_FORMAT_HELP)
@options.model_overrides
@options.device
@options.include_package
def command(
    model: str,
    file: str,
    reader: str | None,
    report: Path | None,
    against: str | None,
    predictions_output_file: Path | None,
    output_format: str | None,
    overrides: str,
    device: str,
    include_package: tuple[str, ...],
) -> None:
    """Score MODEL on the labelled FILE, and print a table, or into a pipe one JSON object."""
    from seqvat.api.predictor import load
    from seqvat.evaluation.comparison import compare
    from seqvat.evaluation.scoring import evaluate
    from seqvat.reports.terminal import headline

    if report and predictions_output_file and report.resolve() == predictions_output_file.resolve():
        raise click.UsageError("--report and --predictions-output-file name the same file")
    inputs = [file, *options.model_files(model, include_package)]
    if against:
        inputs += options.model_files(against, ())

    with output(report, inputs=inputs) as write_report, output(predictions_output_file, inputs=inputs) as write_tags:
        predictor = load(model, device=device, overrides=overrides, include_package=include_package)
        other, comparisons = None, {}
        if against:
            other_predictor = load(against, device=device)
            with _naming_in_warnings(model):
                evaluation = evaluate(predictor, file, reader)
            with _naming_in_warnings(against):
                other = evaluate(other_predictor, file, reader)
            comparisons = compare(evaluation, other)
        else:
            evaluation = evaluate(predictor, file, reader)

        if predictions_output_file:
            _write_conlleval(evaluation, write_tags)
        if report:
            from seqvat.reports.error_report import render_comparison, render_error_report

            if against and other:
                write_report(render_comparison(f"Two models on {file}", [model, against], evaluation, other))
            else:
                write_report(render_error_report(f"{model} on {file}", evaluation, predictor.description.words))

    details = {}
    if against:
        details["against"] = {key: comparison.to_json() for key, comparison in comparisons.items()}
    _print_evaluation(evaluation, Path(file).name, output_format, details)
    report_note = f" The report is {report}." if report else ""
    logger.info("Overall %s.%s", headline(evaluation), report_note)
    for comparison in comparisons.values():
        logger.info("%s", comparison.describe(model, str(against)))


@click.command("score")
@click.argument("file")
@click.option("--output-format", type=_OUTPUT_FORMATS, default="json", show_default=True, help=_FORMAT_HELP)
def score_command(file: str, output_format: str) -> None:
    """Score FILE (- is stdin) as conlleval does: gold, then predicted, in its last two columns."""
    from seqvat.evaluation.scoring import Evaluation
    from seqvat.formats.conlleval import read_conlleval
    from seqvat.reports.terminal import headline

    gold, predicted, has_spans = read_conlleval(file)
    evaluation = Evaluation.of_tags(gold, predicted, has_spans=has_spans)
    _print_evaluation(evaluation, Path(file).name, output_format, {})
    logger.info("Overall %s.", headline(evaluation))


def _print_evaluation(
    evaluation: Evaluation, title: str, output_format: str | None, details: Mapping[str, object]
) -> None:
    """Print the scores in a format, or with none in the one that suits stdout. Only JSON gets the `details`."""
    from seqvat.evaluation.seqeval_report import classification_report
    from seqvat.reports.terminal import score_table

    content = {**evaluation.metrics(), **details}
    if output_format is None:
        print_scores(content, {title: evaluation})
    elif output_format == "json":
        print_json(content)
    elif output_format == "table":
        with output(None) as write:
            write(score_table({title: evaluation}) + "\n")
    else:
        with output(None) as write:
            write(classification_report(evaluation, digits=4))


def _write_conlleval(evaluation: Evaluation, write: Write) -> None:
    from seqvat.data.sentence import written_words
    from seqvat.formats.writers import conll_block

    for sentence, reading in zip(evaluation.sentences, evaluation.readings, strict=True):
        write(conll_block(written_words(sentence), sentence.tags or (), reading.tags, delimiter=" "))


@contextmanager
def _naming_in_warnings(model: str) -> Iterator[None]:
    """Start each warning of the block with a model's name, whichever part of seqvat gives it."""
    make_record = logging.getLogRecordFactory()

    def make_named_record(*arguments: object, **keywords: object) -> logging.LogRecord:
        record = make_record(*arguments, **keywords)
        if record.levelno >= logging.WARNING and record.name.startswith("seqvat."):
            record.msg = f"For {model}: {record.getMessage()}"
            record.args = ()
        return record

    logging.setLogRecordFactory(make_named_record)
    try:
        yield
    finally:
        logging.setLogRecordFactory(make_record)
