import logging
import textwrap
from collections import Counter
from collections.abc import Sequence
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING

import click

from seqvat.cli import options
from seqvat.cli.output import output
from seqvat.common.errors import DataError, SeqvatError
from seqvat.formats.writers import json_line

if TYPE_CHECKING:
    from seqvat.formats.audit import FileAudit
    from seqvat.formats.readers import DatasetReader

logger = logging.getLogger(__name__)

_COMPARED_WORDS = 100_000


@click.group("data")
def command() -> None:
    """Check and convert data files."""


@command.command()
@click.argument("files", metavar="FILE...", nargs=-1, required=True)
@options.reader
@click.option("--limit", type=click.IntRange(1), default=10, show_default=True, help="Findings listed of each kind.")
@click.option("--strict", is_flag=True, help="Exit with 1 if anything is found.")
@click.option("--model", metavar="MODEL", help="Also say whether the text is like this model's own.")
@options.include_package
def check(
    files: tuple[str, ...],
    reader: str | None,
    model: str | None,
    limit: int,
    strict: bool,
    include_package: tuple[str, ...],
) -> None:
    """Describe each FILE and say what is wrong with it. Name the training file first."""
    from seqvat.common.plugins import import_plugins
    from seqvat.data.tokenizers import Tokenizer
    from seqvat.formats.audit import audit_labelled, audit_raw, compare_files
    from seqvat.formats.reading import build_reader

    import_plugins(include_package)
    audits, errors = {}, []
    for file in files:
        try:
            audits[file] = audit_labelled(build_reader(reader), file)
        except DataError as error:
            errors.append(str(error))
    labelled = [audit for audit in audits.values() if audit]
    compare_files(labelled)
    raw_reader = build_reader(reader, tokenizer=Tokenizer("whitespace"))
    results = []
    for file, audit in audits.items():
        try:
            results.append(audit or audit_raw(raw_reader, file, labelled))
        except DataError as error:
            errors.append(str(error))
    if model:
        _compare_with(model, results, raw_reader)
    with output(None) as write:
        write("\n".join(_describe(audit, limit) for audit in results))
    if errors:
        raise SeqvatError("\n".join(errors))
    if strict and any(audit.findings for audit in results):
        raise SystemExit(1)


@command.command()
@click.argument("file")
@click.option("--to", type=click.Choice(["jsonl", "conll", "spacy"]), default="jsonl", show_default=True)
@options.reader
@options.output_file
@options.include_package
def convert(file: str, to: str, reader: str | None, output_file: Path | None, include_package: tuple[str, ...]) -> None:
    """Write FILE in another format, with span tags in IOB2."""
    from seqvat.common.plugins import import_plugins
    from seqvat.formats import writers
    from seqvat.formats.reading import build_reader, read_labelled
    from seqvat.formats.targets import warn_of_lost_targets

    import_plugins(include_package)
    with output(output_file, inputs=[file, *include_package]) as write:
        data = read_labelled(build_reader(reader), file)
        warn_of_lost_targets(data.sentences, to)
        if to == "spacy":
            write(writers.spacy_docs(data.sentences, has_spans=data.has_spans))
        elif to == "conll":
            if not all(data.sentences):
                logger.warning("CoNLL cannot hold a sentence with no words: each becomes a blank line.")
            write(
                "".join(
                    writers.conll_block(s.words, *s.columns.values(), s.tags or [None] * len(s)) for s in data.sentences
                )
            )
        else:
            write("".join(map(json_line, writers.json_records(data.sentences))))


def _compare_with(model: str, audits: Sequence["FileAudit"], reader: "DatasetReader") -> None:
    from seqvat.api.predictor import load
    from seqvat.data.sentence import placed_words
    from seqvat.formats.findings import Findings
    from seqvat.formats.reading import read_raw
    from seqvat.inference.predictor import read_records, windows
    from seqvat.inference.profile import FIGURES, Profile

    predictor = load(model)
    if not (usual := predictor.watch.usual):
        raise SeqvatError(f"{model} keeps no figures of its text: it had no dev data, or an earlier seqvat trained it.")
    reader.report_findings = Findings.clear  # they are known already
    for audit in audits:
        profile, stride = Profile(), audit.num_words // _COMPARED_WORDS + 1
        records = islice(read_raw(reader, audit.path), 0, None, stride)
        for window in windows(
            (predictor.prepare(placed_words(each)[0]) for each in records), lambda query: len(query.offsets)
        ):
            cut = [query.sentences for query in window]
            predictor.watch.count(profile, chain(*cut), sum(len(each.spans) for each in read_records(predictor, cut)))
        audit.figures = {FIGURES[key].name: (value, usual[key]) for key, value in profile.figures().items()}
        for oddity in predictor.watch.oddities(profile):
            audit.findings.add("unlike the model's text", audit.path, oddity)


def _inventory(title: str, counts: Counter[str]) -> list[str]:
    listed, indent = ", ".join(f"{label}:{count}" for label, count in counts.most_common()), f"  {title}: "
    return textwrap.wrap(
        listed, 100, initial_indent=indent, subsequent_indent=" " * len(indent), break_on_hyphens=False
    )


def _describe(audit: "FileAudit", limit: int) -> str:
    lines = [audit.path, f"  format: {audit.format}"]
    counts = f"  counts: {audit.num_sentences} sentences, {audit.num_words} words"
    if audit.scheme is None:
        lines.append(counts)
    else:
        spans = "" if audit.scheme == "plain" else f", {audit.labels.total()} spans"
        links = {"relations": audit.relations.counts.total(), "catalogue ids": audit.num_kb_ids}
        spans += "".join(f", {count} {name}" for name, count in links.items() if count)
        lines += [f"  scheme: {audit.scheme}", f"{counts}{spans}, {len(audit.labels)} labels"]
        lines += _inventory("labels", audit.labels)
        lines += _inventory("relations", audit.relations.counts)
        for name, own in audit.sentence_labels.items():
            lines += _inventory(f"{name}s", own.counts)
    lines += (f"  {name}: {own:.2f}, and the model's {usual:.2f}" for name, (own, usual) in audit.figures.items())
    for kind, findings in audit.findings.by_kind().items():
        lines += [f"  {kind} ({len(findings)})", *(f"    {where}: {detail}" for _, where, detail in findings[:limit])]
        if len(findings) > limit:
            lines.append(f"    ... and {len(findings) - limit} more (--limit)")
    return "\n".join(lines if audit.findings else [*lines, "  nothing to report"]) + "\n"
