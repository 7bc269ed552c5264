import logging
from pathlib import Path

import click

from seqvat.cli import options
from seqvat.cli.output import print_json, print_scores
from seqvat.common.output import output

logger = logging.getLogger(__name__)


@click.command("evaluate")
@click.argument("model")
@click.argument("file")
@options.reader
@click.option("--report", type=options.NEW_FILE, help="Write a summary and every error as one HTML page.")
@click.option("--against", metavar="MODEL", help="Compare with this model, by a paired test and in the report.")
@click.option(
    "--predictions-output-file", type=options.NEW_FILE, help="Write word, gold and predicted tag, as conlleval reads."
)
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
    overrides: str,
    device: str,
    include_package: tuple[str, ...],
) -> None:
    """Score MODEL on the labelled FILE, and print a table, or into a pipe one JSON object."""
    from seqvat.api.predictor import load
    from seqvat.data.sentence import written_words
    from seqvat.evaluation.comparison import compare
    from seqvat.evaluation.metrics import headline
    from seqvat.evaluation.scoring import evaluate
    from seqvat.formats.writers import conll_block

    if report and predictions_output_file and report.resolve() == predictions_output_file.resolve():
        raise click.UsageError("--report and --predictions-output-file name the same file")
    inputs = [
        file,
        *options.model_files(model, include_package),
        *(options.model_files(against, ()) if against else ()),
    ]
    with output(report, inputs=inputs) as write_report, output(predictions_output_file, inputs=inputs) as write_tags:
        predictor = load(model, device=device, overrides=overrides, include_package=include_package)
        rival = load(against, device=device) if against else None
        evaluation = evaluate(predictor, file, reader)
        other = evaluate(rival, file, reader) if rival else None
        comparisons = compare(evaluation, other) if other else {}
        sentences, readings = evaluation.sentences, evaluation.readings
        if predictions_output_file:
            for sentence, reading in zip(sentences, readings, strict=True):
                write_tags(conll_block(written_words(sentence), sentence.tags or (), reading.tags, delimiter=" "))
        if report:
            from seqvat.reports.error_report import render_comparison, render_error_report

            write_report(
                render_comparison(f"Two models on {file}", [model, against], evaluation, other)
                if against and other
                else render_error_report(f"{model} on {file}", evaluation, predictor.description.words)
            )
    metrics = evaluation.metrics()
    details = {"against": {metric: each.to_json() for metric, each in comparisons.items()}} if against else {}
    print_scores(metrics, {Path(file).name: ""}, details)
    logger.info("Overall %s.%s", headline(metrics), f" The report is {report}." if report else "")
    for metric, comparison in comparisons.items():
        logger.info("%s", comparison.describe(metric, model, str(against)))


@click.command("score")
@click.argument("file")
def score_command(file: str) -> None:
    """Score FILE (- is stdin) as conlleval does: gold, then predicted, in its last two columns."""
    from seqvat.evaluation.metrics import score
    from seqvat.formats.conlleval import read_conlleval

    gold, predicted, has_spans = read_conlleval(file)
    print_json(score(gold, predicted, has_spans=has_spans))
