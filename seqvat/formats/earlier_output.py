"""Telling seqvat's own output from data, so that a folder's results are not tagged again with its documents."""

import re
import zipfile
from contextlib import suppress
from io import BytesIO

from seqvat.formats.file_sample import FileSample
from seqvat.formats.tables import parquet_file
from seqvat.formats.writers import SPAN_COLUMNS

GENERATOR = "seqvat predict"
"""What a workbook gives as its author, and a CoNLL file in its first comment."""

REDACTION_RECORD = ".seqvat-redacted"
"""The file that marks a folder of redacted copies."""

CONLL_MARK = f"# generator = {GENERATOR}\n"

_TABLE = re.compile("[,\t]".join(["id", *SPAN_COLUMNS]))
_JSON_LINE = re.compile(r'\{("id": .*?, )?"text": ".*", "words": \[.*\], "tags": \[.*\], "spans": \[')
_SPAN_OR_PAGE = re.compile(r'"token_end": \d+, "probability": |<meta name="generator" content="seqvat">')


def is_earlier_output(file: FileSample) -> bool:
    """Return whether `predict` or `annotate` wrote this file."""
    if file.is_parquet:
        with parquet_file(file.path) as parquet:
            names = parquet.schema_arrow.names
        return names[:4] == ["id", "text", "spans", "error"] or bool(_TABLE.match(",".join(names)))
    if file.is_workbook:
        with suppress(zipfile.BadZipFile, KeyError):
            return f">{GENERATOR}<".encode() in zipfile.ZipFile(BytesIO(file.content())).read("docProps/core.xml")
        return False
    if file.document_kind:  # it has its own charset, so it is not read as lines
        return bool(_SPAN_OR_PAGE.search(file.first_bytes.decode(errors="replace")))
    head = "\n".join(file.lines)
    return head.startswith(CONLL_MARK) or bool(
        _TABLE.match(head) or _JSON_LINE.match(head) or _SPAN_OR_PAGE.search(head)
    )
