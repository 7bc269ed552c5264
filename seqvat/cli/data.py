import logging
import textwrap
from collections import Counter
from collections.abc import Sequence
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING

import click

from seqvat.cli import options
from seqvat.common.errors import DataError, SeqvatError
from seqvat.common.output import format_suffix, output, refuse_misleading_name
from seqvat.data.sentence import placed_words, tags_of
from seqvat.formats.writers import json_line

if TYPE_CHECKING:
    from seqvat.formats.audit import FileAudit
    from seqvat.formats.readers import DatasetReader

logger = logging.getLogger(__name__)

_COMPARED_WORDS = 100_000
_FORMATS_BY_SUFFIX = {".conll": "conll", ".tsv": "conll", ".spacy": "spacy"}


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
@click.option(
    "--to",
    type=click.Choice(["jsonl", "conll", "spacy"]),
    help="By default it follows the suffix of --output-file, or is jsonl.",
)
@options.reader
@options.rename
@options.output_file
@options.include_package
def convert(
    file: str,
    to: str | None,
    reader: str | None,
    rename: tuple[str, ...],
    output_file: Path | None,
    include_package: tuple[str, ...],
) -> None:
    """Write FILE in another format, with span tags in IOB2."""
    from seqvat.common.plugins import import_plugins
    from seqvat.data.renaming import Renaming
    from seqvat.formats import writers
    from seqvat.formats.reading import build_reader, read_labelled
    from seqvat.formats.targets import warn_of_lost_targets

    renaming = Renaming.of(rename)
    to = to or _FORMATS_BY_SUFFIX.get(format_suffix(output_file))
    if to is None:
        to = "jsonl"
        refuse_misleading_name(output_file, to)
    import_plugins(include_package)
    with output(output_file, inputs=[file, *include_package]) as write:
        data = read_labelled(build_reader(reader), file).renamed(renaming)
        renaming.refuse_unknown(data.former_types, file)
        warn_of_lost_targets(data.sentences, to)
        if to == "spacy":
            write(writers.spacy_docs(data.sentences, has_spans=data.has_spans))
        elif to == "conll":
            if not all(data.sentences):
                logger.warning("CoNLL cannot hold a sentence with no words: each becomes a blank line.")
            blocks = (
                writers.conll_block(sentence.words, *sentence.columns.values(), tags_of(sentence))
                for sentence in data.sentences
            )
            write("".join(blocks))
        else:
            write("".join(map(json_line, writers.json_records(data.sentences))))


def _compare_with(model: str, audits: Sequence["FileAudit"], reader: "DatasetReader") -> None:
    """Add to each audit the figures of its text beside the model's, and a finding for each that is far off."""
    from seqvat.api.predictor import load
    from seqvat.formats.findings import Findings
    from seqvat.formats.reading import read_raw
    from seqvat.inference.predictor import read_records, windows
    from seqvat.inference.profile import FIGURES, Profile

    predictor = load(model)
    usual = predictor.drift.usual
    if not usual:
        raise SeqvatError(f"{model} keeps no figures of its text: it had no dev data, or an earlier seqvat trained it.")
    reader.report_findings = Findings.clear  # they are known already
    for audit in audits:
        stride = audit.num_words // _COMPARED_WORDS + 1
        sample = islice(read_raw(reader, audit.path), 0, None, stride)
        queries = (predictor.prepare(placed_words(record)[0]) for record in sample)
        profile = Profile()
        for window in windows(queries, lambda query: len(query.offsets)):
            records = [query.sentences for query in window]
            num_spans = sum(len(reading.spans) for reading in read_records(predictor, records))
            predictor.drift.count(profile, chain.from_iterable(records), num_spans)
        audit.figures = {FIGURES[key].name: (value, usual[key]) for key, value in profile.figures().items()}
        for oddity in predictor.drift.oddities(profile):
            audit.findings.add("unlike the model's text", audit.path, oddity)


def _inventory(title: str, counts: Counter[str]) -> list[str]:
    """Return the lines that list each label with its count, commonest first."""
    listed = ", ".join(f"{label}:{count}" for label, count in counts.most_common())
    start = f"  {title}: "
    return textwrap.wrap(listed, 100, initial_indent=start, subsequent_indent=" " * len(start), break_on_hyphens=False)


def _describe(audit: "FileAudit", limit: int) -> str:
    """Return the report on one file, with at most `limit` findings of each kind."""
    lines = [audit.path, f"  format: {audit.format}"]
    if audit.scheme:
        lines.append(f"  scheme: {audit.scheme}")
    lines.append(f"  counts: {', '.join(_counts(audit))}")
    if audit.scheme:
        lines += _inventory("labels", audit.labels)
        lines += _inventory("relations", audit.relations.counts)
        for name, labels in audit.sentence_labels.items():
            lines += _inventory(f"{name}s", labels.counts)
    for name, (figure, usual) in audit.figures.items():
        lines.append(f"  {name}: {figure:.2f}, and the model's {usual:.2f}")
    for kind, findings in audit.findings.by_kind().items():
        lines.append(f"  {kind} ({len(findings)})")
        lines += [f"    {where}: {detail}" for _, where, detail in findings[:limit]]
        if len(findings) > limit:
            lines.append(f"    ... and {len(findings) - limit} more (--limit)")
    if not audit.findings:
        lines.append("  nothing to report")
    return "\n".join(lines) + "\n"


def _counts(audit: "FileAudit") -> list[str]:
    if not audit.scheme:  # it is raw text, whose records may be whole documents
        return [f"{audit.num_sentences} texts", f"{audit.num_words} words"]
    counts = [f"{audit.num_sentences} sentences", f"{audit.num_words} words"]
    if audit.scheme != "plain":
        counts.append(f"{audit.labels.total()} spans")
    if audit.relations.counts.total():
        counts.append(f"{audit.relations.counts.total()} relations")
    if audit.num_kb_ids:
        counts.append(f"{audit.num_kb_ids} catalogue ids")
    return [*counts, f"{len(audit.labels)} labels"]
