"""What the formats share in which spans are marked over a text's characters."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from seqvat.data.sentence import Entity, Location, Sentence
from seqvat.data.spans import OUTSIDE, Relation, Span
from seqvat.data.text import Offsets
from seqvat.data.tokenizers import Style, Tokenizer, default_tokenizer
from seqvat.formats.file_sample import FileSample
from seqvat.formats.findings import Findings
from seqvat.formats.links import linked
from seqvat.formats.offsets.to_tags import Misaligned, Overlaps, tag_words
from seqvat.formats.queries import Queries
from seqvat.formats.readers.base import FileReader, queries_of


class MarkedText(NamedTuple):
    """A text with spans over its characters, as a format gives it."""

    text: str
    spans: list[Span]
    location: Location
    id: str | None = None
    offsets: Offsets = ()
    """Of the words, if the format has its own."""
    document: str | None = None
    is_partial: bool = False
    """Whether the words outside `spans` have unknown tags."""
    relations: Sequence[Relation] | None = None
    kb_ids: Mapping[Span, str] = {}


class SpanReader(FileReader):
    """Reads a format whose spans lie over characters.

    `misaligned` says what a span inside a word does, and `overlaps` which of two spans is kept.
    """

    def __init__(self, *, misaligned: Misaligned = "split", overlaps: Overlaps = "longest", **options: Any) -> None:
        super().__init__(**options)
        self.misaligned = misaligned
        self.overlaps = overlaps

    def read_queries(self, file: FileSample, findings: Findings) -> Queries:
        return queries_of(self.read_raw_file(file, findings), file.path, as_text=True)

    def from_spans(
        self,
        text: str,
        spans: list[Span],
        location: Location,
        findings: Findings,
        *,
        offsets: Offsets | None = None,
        style: Style = "spacy",
        id: str | int | None = None,
    ) -> Sentence:
        """Return a text with its spans as a record of tagged words. `offsets` are the words', if the format has any."""
        offsets = offsets or self.tokenizer_for([text], style).offsets(text)
        made = tag_words(text, offsets, spans, location, findings, misaligned=self.misaligned, overlaps=self.overlaps)
        return replace(made, source=replace(made.source, id=id))

    def from_entities(
        self, text: str, entities: list[Entity], location: Location, findings: Findings, *, offsets: Offsets
    ) -> Sentence:
        """Return the same for entities. The record's source keeps those with a role, a group or a value."""
        made = self.from_spans(text, [entity.span for entity in entities], location, findings, offsets=offsets)
        detailed = [entity for entity in entities if entity.role or entity.group or entity.value]
        return replace(made, source=replace(made.source, entities=detailed)) if detailed else made

    def from_marked_texts(
        self, texts: Sequence[MarkedText], findings: Findings, style: Style = "spacy"
    ) -> Iterator[Sentence]:
        """Yield the texts of one file as records, with their relations and catalogue ids."""
        tokenizer = self.tokenizer_for((marked.text for marked in texts), style)
        labels_relations = any(marked.relations for marked in texts)  # or else it does not say that there are none
        for text, spans, location, id, offsets, document, is_partial, relations, kb_ids in texts:
            made = self.from_spans(text, spans, location, findings, offsets=offsets or tokenizer.offsets(text), id=id)
            tags = [None if is_partial and tag == OUTSIDE else tag for tag in made.tags or ()]
            made = replace(made, tags=tags, source=replace(made.source, document=document))
            yield linked(made, relations if labels_relations else None, kb_ids, findings)

    def tokenizer_for(self, texts: Iterable[str], style: Style = "spacy") -> Tokenizer:
        """Return the one tokenizer that splits all the texts of a file."""
        return self.tokenizer or default_tokenizer("\n".join(texts), style)


class MarkedTextReader(SpanReader):
    @abstractmethod
    def texts(self, file: FileSample, findings: Findings) -> Iterator[MarkedText]:
        """Yield the texts of a file with their spans, and name its format in `findings`."""

    def read_file(self, file: FileSample, findings: Findings) -> Iterator[Sentence]:
        return self.from_marked_texts(list(self.texts(file, findings)), findings)
