"""One reader for each format. Importing a reader registers it."""

from seqvat.formats.readers import (
    auto,
    columns,
    conllu,
    markup,
    paired_tags,
    propositions,
    rasa,
    raw_text,
    seq_in_out,
    spacy_docs,
    standoff,
    tagged_words,
    webanno,
)
from seqvat.formats.readers.base import DatasetReader
from seqvat.formats.readers.records import hugging_face, json, memory, table

__all__ = ["DatasetReader"]
