"""What to tell someone whose file was taken for raw text. A reader is suggested only if it finds labels in the file."""

import re
import tempfile
from contextlib import suppress
from itertools import islice
from pathlib import Path

from seqvat.common.errors import SeqvatError, flag_or_argument
from seqvat.common.schema import check
from seqvat.data.schemes import to_spans
from seqvat.data.tokenizers import Tokenizer
from seqvat.formats.findings import Findings
from seqvat.formats.readers import DatasetReader
from seqvat.formats.readers.base import FileReader
from seqvat.formats.readers.sample import SAMPLED_LINES, FileSample

_LINE_READERS = ("columns", "tagged_words", "paired_tags", "markup")
_LABEL_LIKE = re.compile(
    r"""\S\t\S | (?<![\w-])[BI]-[A-Za-z] | \w/[A-Z]{2,3}[ ]\w++/[A-Z]       # columns, span tags, word/TAG
      | </\w | \[/\w | \[[A-Z]{3,}\b | \(\w++[ ]\( | "\s*+:               # paired tags, brackets, trees, JSON""",
    re.VERBOSE,
)


def reader_advice(path: str) -> str:
    """A sentence that names a reader which finds spans in the first lines of the file, or nothing."""
    if not Path(path).is_file():
        return ""
    with tempfile.TemporaryDirectory() as folder:
        head = Path(folder, "head")
        head.write_text("\n".join(FileSample(path).lines), "utf-8")
        for name in _LINE_READERS:
            reader = check(name, DatasetReader).build(tokenizer=Tokenizer("whitespace"))
            assert isinstance(reader, FileReader)
            with suppress(SeqvatError):
                sentences = list(reader.read_file(str(head), Findings()))
                tags = [tag or "" for sentence in sentences for tag in sentence.tags or ()]
                if "O" in tags and (spans := to_spans(tags)):
                    option = flag_or_argument(f"--reader {name}", f"dataset_reader: '{name}'")
                    return f"The reader '{name}' ({option}) finds labels in it, such as {spans[0].label!r}."
    return ""


def unread_labels(path: str, reader: DatasetReader) -> Findings:
    """Signs that a file which `reader` takes for raw text holds labels."""
    findings, labelled = Findings(), Findings()
    if isinstance(reader, FileReader) and Path(path).is_file() and reader.last_findings.holds != "prose":
        with suppress(SeqvatError):  # only the labelled reading of records looks for fields that it cannot use
            list(islice(reader.read_file(path, labelled), SAMPLED_LINES))
        findings += [finding for finding in labelled if finding.kind == "labels ignored"]
        return findings
    lines = [line for line in FileSample(path).lines if line.strip()]
    if 3 * sum(bool(_LABEL_LIKE.search(line)) for line in lines) > len(lines):
        advice = reader_advice(path) or "No reader understands them; for the formats that are read, see docs/data.md."
        findings.add("labels ignored", path, f"it is read as raw text, but many lines seem to hold labels. {advice}")
    return findings
