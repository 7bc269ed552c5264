"""Writing records to a file, and reading them back."""

import json

from seqvat import DatasetReader
from seqvat.common.schema import check
from seqvat.data.spans import to_spans
from seqvat.data.tokenizers import Tokenizer
from seqvat.formats.reading import read_labelled


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def read(path, tokenizer=Tokenizer("whitespace", marks=".,", unspaced=True), **options):  # noqa: B008
    """The sentences, and the findings as one string."""
    reader, findings = check(options, DatasetReader).build(tokenizer=tokenizer), []
    reader.report_findings = findings.extend
    return read_labelled(reader, str(path)).sentences, "\n".join(map(str, findings))


def tagged(sentences):
    """Every span that the tags mark, as `label:words`."""
    return [f"{label}:{' '.join(s.words[start:end])}" for s in sentences for start, end, label in to_spans(s.tags)]


def stored(sentences):
    """Every span that the sources keep, as `label:text`."""
    return [f"{label}:{s.source.text[start:end]}" for s in sentences for start, end, label in s.source.spans]
