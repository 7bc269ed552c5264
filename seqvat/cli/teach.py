"""`annotate` and `teach`."""

import json
import logging
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from seqvat.cli import options
from seqvat.cli.input_flags import input_flags, prepared_records
from seqvat.cli.output import print_json
from seqvat.common.errors import SeqvatError
from seqvat.common.output import output, refuse_misleading_name

if TYPE_CHECKING:
    from seqvat.data.sentence import Sentence
    from seqvat.teaching.annotating import Text
    from seqvat.teaching.teacher import CachingTeacher

logger = logging.getLogger(__name__)

_FLAGS = [
    click.argument("file", metavar="INPUT"),
    click.option("--schema", required=True, metavar="FILE", help="The types and intents to mark, in YAML or JSON."),
    click.option(
        "--with",
        "source",
        required=True,
        metavar="TEACHER",
        help="chat:NAME, transformers:NAME, a seqvat model, or the Jsonnet of an annotator.",
    ),
    click.option("--base-url", metavar="URL", help="The chat server, such as http://localhost:11434/v1."),
    click.option("--examples", metavar="FILE", help="Labelled data, of which a language model is shown the nearest."),
    click.option("--max-tokens", type=click.IntRange(0), help="Send no request that could take the total past this."),
    click.option("--dry-run", is_flag=True, help="Show the prompt and an estimate of the tokens, and send nothing."),
    input_flags,
    options.include_package,
]


def _teacher_flags(function: Any) -> Any:
    for flag in reversed(_FLAGS):
        function = flag(function)
    return function


@click.command("annotate")
@_teacher_flags
@click.option("-n", "count", type=click.IntRange(1), help="Only the first so many texts.")
@options.output_file
def annotate_command(file: str, count: int | None, dry_run: bool, output_file: Path | None, **flags: Any) -> None:
    """Have a teacher label INPUT (whatever `predict` reads), and write JSON Lines for `train --weak`."""
    from seqvat.formats.writers import json_line
    from seqvat.teaching.annotating import annotate_texts, read_examples

    inputs = [
        file,
        *filter(None, (flags[name] for name in ("schema", "source", "examples"))),
        *flags["include_package"],
    ]
    refuse_misleading_name(output_file, "JSON Lines")
    with output(None if dry_run else output_file, inputs=inputs) as write:
        teacher, how = _teacher(partial(read_examples, flags.pop("examples")), **flags)
        texts = list(islice(_texts(file, how), count))
        if dry_run:
            _show_estimate(teacher, (question for text in texts for question in text.questions))
            return
        records, shortfall = annotate_texts(teacher, texts)
        write("".join(map(json_line, records)))
    if shortfall:
        raise SeqvatError(shortfall)


@click.command("teach")
@_teacher_flags
@click.option("-s", "--serialization-dir", "folder", required=True, type=options.FOLDER, help="The folder of the run.")
@click.option("-n", "count", default=1000, show_default=True, type=click.IntRange(1), help="Sentences to ask about.")
@click.option("--rounds", default=3, show_default=True, type=click.IntRange(1), help="The first is a varied sample.")
@click.option("--config", metavar="CONFIG|RECIPE", help="The student: few_label, or nlu for a schema with intents.")
@click.option("-o", "--overrides", multiple=True, metavar="JSONNET", help="A patch of the student's config.")
@click.option("--train", metavar="FILE", help="Gold labels to train on too, and the default of --examples.")
@click.option("--dev", metavar="FILE", help="Gold labels that tune the student, and score both it and the teacher.")
@click.option("--test", metavar="FILE", help="Gold labels that only score them.")
@click.option("-f", "--force", is_flag=True, help="Replace another run in the folder.")
@options.device
def command(
    file: str,
    folder: Path,
    count: int,
    rounds: int,
    config: str | None,
    overrides: tuple[str, ...],
    force: bool,
    device: str,
    dry_run: bool,
    **flags: Any,
) -> None:
    """Train a model on what a teacher says of some of INPUT's sentences. The same command goes on after a stop."""
    from seqvat.teaching.teach import REPORT, TO_CORRECT, TeachingJob, examples_to_show

    paths = {name: flags.pop(name) for name in ("train", "dev", "test")}
    gold = {name: path for name, path in paths.items() if path}
    teacher, how = _teacher(
        partial(examples_to_show, flags.pop("examples"), gold.get("train"), config, overrides), **flags
    )
    job = TeachingJob(teacher, _texts(file, how), gold, config, overrides, n=count, rounds=rounds, device=device)
    if dry_run:
        _show_estimate(teacher, job.likely_questions())
        return
    job.run(folder, force=force)
    report = json.loads((folder / REPORT).read_bytes())
    print_json(report)
    if "agreement" in report:
        logger.info(
            "Agreement says how well the student copies its teacher, right or wrong. For scores, have a person "
            "correct %s, and give it as --dev.",
            folder / TO_CORRECT,
        )


def _teacher(
    read_examples: Callable[[], list["Sentence"]],
    *,
    source: str,
    schema: str,
    base_url: str | None,
    max_tokens: int | None,
    include_package: tuple[str, ...],
    **how: Any,
) -> tuple["CachingTeacher", dict[str, Any]]:
    """Build the teacher, and return it with the flags that are left, which say how to read the input."""
    from seqvat.common.plugins import import_plugins
    from seqvat.teaching.schema import Schema
    from seqvat.teaching.teacher import CachingTeacher

    import_plugins(include_package)
    teacher = CachingTeacher(
        source, Schema.read(schema), base_url=base_url, examples=read_examples(), max_tokens=max_tokens
    )
    return teacher, how


def _texts(file: str, how: dict[str, Any]) -> Iterator["Text"]:
    from seqvat.teaching.annotating import CUTTER, Text

    return (Text.of(query)._replace(id=id) for id, query in prepared_records(CUTTER, file, **how) if query.offsets)


def _show_estimate(teacher: "CachingTeacher", questions: Iterable[str]) -> None:
    sentences, requests, tokens, prompt = teacher.estimate(questions)
    cost = f", in {requests:,} requests of about {tokens:,} tokens in all" if requests else ""
    with output(None) as write:
        write(f"{prompt}\n\n".lstrip() + f"{sentences:,} sentences would be asked about{cost}.\n")
