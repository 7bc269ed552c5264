"""spaCy's docs, from a `.spacy` file or from memory."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, Literal

from seqvat.common.errors import DataError, did_you_mean, needs_whole_install
from seqvat.data.sentence import INTENT, Location, Sentence, Source
from seqvat.data.spans import OUTSIDE, Span, to_spans
from seqvat.data.text import over_words
from seqvat.formats.file_sample import FileSample
from seqvat.formats.files import open_bytes
from seqvat.formats.findings import Findings
from seqvat.formats.links import linked
from seqvat.formats.offsets.to_tags import inner_layers
from seqvat.formats.readers.base import DatasetReader
from seqvat.formats.readers.records.intent_fields import label_name
from seqvat.formats.readers.span_reader import SpanReader
from seqvat.formats.writers import SPAN_GROUP


@DatasetReader.register("spacy")
class SpacyDocs(SpanReader):
    """A `.spacy` file, one sentence a doc. "auto" takes its entities, or failing those its tags or a span group.

    `spans_key` names the span group to read instead. A doc's `cats` give its intent, and a span group that holds
    all the entities gives the spans inside them.
    """

    def __init__(
        self, *, attribute: Literal["auto", "ents", "tag", "pos"] = "auto", spans_key: str | None = None, **options: Any
    ) -> None:
        super().__init__(**options)
        self.attribute = attribute
        self.spans_key = spans_key

    @classmethod
    def recognises(cls, sample: FileSample) -> float:
        return sample.first_bytes.startswith(b"\x78\x9c")  # zlib

    def read_file(self, file: FileSample, findings: Findings) -> Iterator[Sentence]:
        with needs_whole_install():
            import spacy
            from spacy.tokens import DocBin

        with open_bytes(file.path) as stream:
            content = stream.read()
        try:
            docs = list(DocBin().from_bytes(content).get_docs(spacy.blank("xx").vocab))
        except Exception as error:  # zlib, msgpack, NumPy and spaCy each have their own
            raise DataError(file.path, f"not a spaCy DocBin, or damaged ({type(error).__name__})") from None
        yield from self.read_docs(docs, file.path, findings)

    def read_docs(self, docs: Sequence[Any], name: str, findings: Findings) -> Iterator[Sentence]:
        """Yield a `Sentence` for each spaCy doc, with its tags, catalogue ids and intent.

        `name` stands for the docs in messages, as a file's name would.
        """
        is_nested = self.attribute == "auto" and not self.spans_key and _nests_entities(docs)
        # The labels are in a token attribute, or else in one of the span groups of `doc.spans`.
        attribute, group = self._choose(docs, name, findings, is_nested=is_nested)
        source_of_labels = f"the span group {group!r}" if group else attribute or "no tags"
        findings.format = f"spaCy docs, {source_of_labels}"
        for number, doc in enumerate(docs, start=1):
            location = Location(f"{name}, doc", number)
            tokens = [token for token in doc if not token.is_space]
            offsets = [(token.idx, token.idx + len(token)) for token in tokens]
            if group:
                sentence = self.from_spans(doc.text, _spans(doc, group), location, findings, offsets=offsets)
            else:
                tags = [_tag(token, attribute) for token in tokens] if attribute else None
                source = Source(text=doc.text, offsets=offsets)
                sentence = Sentence([token.text for token in tokens], tags, location=location, source=source)
            if is_nested:
                spans = over_words(_spans(doc, SPAN_GROUP), offsets)
                sentence = replace(sentence, inner_tags=inner_layers(spans, to_spans(sentence.tags or ()), len(tokens)))
            ids = {Span(each.start_char, each.end_char, each.label_): each.kb_id_ for each in doc.ents if each.kb_id_}
            sentence = linked(sentence, relations=None, kb_ids=ids, findings=findings)
            intent = label_name(doc.cats)
            yield replace(sentence, labels={INTENT: intent}) if intent else sentence

    def _choose(
        self, docs: Sequence[Any], name: str, findings: Findings, *, is_nested: bool
    ) -> tuple[str | None, str | None]:
        """Return the attribute of the tokens that holds the labels, or else the span group that does."""
        filled = {key for doc in docs for key, group in doc.spans.items() if len(group)}
        if self.spans_key is not None and self.spans_key not in filled:
            raise DataError(name, f"no doc has spans under {self.spans_key!r}. {did_you_mean(self.spans_key, filled)}")
        if self.spans_key or self.attribute != "auto":
            return self.attribute, self.spans_key
        groups = sorted(filled - {SPAN_GROUP} if is_nested else filled, key=lambda key: (key != SPAN_GROUP, key))
        keys = {"ents": "ENT_IOB", "tag": "TAG", "pos": "POS"}
        present = [each for each, key in keys.items() if any(doc.has_annotation(key) for doc in docs)]
        if "ents" in present and (len(present) > 1 or groups) and not any(doc.ents for doc in docs):
            present.remove("ents")
        chosen = groups.pop(0) if groups and not present else None
        for group in groups:
            advice = f"to read it, set the reader to {{type: 'spacy', spans_key: {group!r}}}"
            findings.add("labels ignored", name, f"the span group {group!r} is not read; {advice}")
        return next(iter(present), None), chosen


def _spans(doc: Any, group: str) -> list[Span]:
    return [Span(span.start_char, span.end_char, span.label_ or group) for span in doc.spans.get(group, ())]


def _nests_entities(docs: Sequence[Any]) -> bool:
    """Return whether there are entities, and the usual span group holds just them and spans that overlap them."""

    def nests(doc: Any) -> bool:
        entities = {Span(span.start_char, span.end_char, span.label_) for span in doc.ents}
        all_overlap = all(any(token.ent_type for token in span) for span in doc.spans.get(SPAN_GROUP, ()))
        return all_overlap and entities <= set(_spans(doc, SPAN_GROUP))

    return any(doc.ents for doc in docs) and all(map(nests, docs))


def _tag(token: Any, attribute: str) -> str | None:
    if attribute != "ents":
        return getattr(token, f"{attribute}_") or None
    if not token.ent_iob_:
        return None
    return f"{token.ent_iob_}-{token.ent_type_}" if token.ent_type_ else OUTSIDE  # a blocked token is a B with no type
