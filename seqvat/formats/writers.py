"""Writing sentences as CoNLL, JSON and spaCy docs, and text as the cells of a table."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any

from seqvat.common.atomic import replacing
from seqvat.common.errors import needs_whole_install
from seqvat.data.sentence import INTENT, Sentence, Source, tags_of, written_words
from seqvat.data.spans import Span, Tags, from_layers
from seqvat.data.text import Offsets, join_words, over_words
from seqvat.data.word_rule import LINE_BREAK

UNKNOWN_TAG = "?"
SPAN_COLUMNS = ("label", "text", "start", "end", "probability")
SPAN_GROUP = "sc"
"""Where spaCy's span categorizer and displaCy look for spans that may overlap."""

_FORMULA = re.compile(r"\s*+(?:[=@]|[-+](?![\d.,]*$))")


def conll_block(words: Sequence[str], *columns: Tags, delimiter: str = "\t") -> str:
    """Return a line for each word, and then a blank line. Whitespace that would pass for a delimiter becomes `_`."""
    breaking = re.compile(r"[\t\r\n]|^ | $|^$" if delimiter == "\t" else r"\s|^$")
    lines = []
    for row in zip(words, *columns, strict=True):
        cells = (UNKNOWN_TAG if cell is None else breaking.sub("_", cell) for cell in row)
        lines.append(delimiter.join(cells) + "\n")
    return "".join(lines) + "\n"


def conll_comments(labels: Mapping[str, str | None]) -> str:
    """Return comments such as `# intent = greet`, to go above a sentence."""
    return "".join(" ".join(f"# {name} = {label}".split()) + "\n" for name, label in labels.items() if label)


def json_records(sentences: Sequence[Sentence]) -> Iterator[dict[str, Any]]:
    """Yield each sentence as JSON. If any has inner tags, relations or catalogue ids, all list their spans."""
    lists_spans = any(each.inner_tags or each.source.relations or each.source.kb_ids for each in sentences)
    for sentence in sentences:
        yield json_record(replace(sentence, source=_with_spans(sentence)) if lists_spans else sentence)


def json_record(sentence: Sentence) -> dict[str, Any]:
    """Return a sentence's words and tags, with its record's id, text, spans, types and labels where it has them."""
    has_links = sentence.source.relations is not None or sentence.source.kb_ids
    source = _with_spans(sentence) if sentence.inner_tags or has_links else sentence.source
    text = None if source.came_split and source.spans is None else source.text
    record: dict[str, Any] = {key: value for key, value in {"id": source.id, "text": text}.items() if value is not None}
    shown = [place for place, word in enumerate(sentence.words) if word != LINE_BREAK or text is None]
    columns = {"words": written_words(sentence), "tags": tags_of(sentence), **sentence.columns}
    record |= {name: [values[place] for place in shown] for name, values in columns.items()}
    if source.text is not None and source.spans is not None and sentence.tags is not None:
        offsets = [source.offsets[place] for place in shown] if source.offsets else []
        record["spans"] = _span_objects(source, offsets)
        if source.relations is not None:
            numbers = {span: number for number, span in enumerate(source.spans)}
            record["relations"] = [
                {"label": label, "head": numbers[head], "tail": numbers[tail]}
                for head, tail, label in source.relations
                if head in numbers and tail in numbers
            ]
    if sentence.types is not None:
        record["types"] = list(sentence.types)
    if sentence.labels:
        record["labels"] = dict(sentence.labels)
    return record


def _span_objects(source: Source, offsets: Offsets) -> list[dict[str, Any]]:
    """Return a record's spans in the form that `predict` gives them, over the words at `offsets`."""
    text, spans, ids = source.text or "", source.spans or (), source.kb_ids or {}
    objects = []
    for span, words in zip(spans, over_words(spans, offsets), strict=True):
        start, end, label = span
        written: dict[str, Any] = {"label": label, "text": text[start:end], "start": start, "end": end}
        written |= {"token_start": words.start, "token_end": words.end}
        if span in ids:
            written["kb_id"] = ids[span]
        objects.append(written)
    return objects


def _with_spans(sentence: Sentence) -> Source:
    """Return a sentence's source with the spans of all its layers. One that came as words gets a text for them."""
    source = sentence.source
    if source.spans is not None:
        return source
    text, offsets = (source.text, source.offsets) if source.offsets else join_words(sentence.words)
    layers = from_layers([sentence.tags or (), *sentence.inner_tags])
    spans = sorted(Span(offsets[start][0], offsets[end - 1][1], label) for start, end, label in layers)
    return replace(source, text=text, offsets=offsets, spans=spans)


def spacy_docs(sentences: Sequence[Sentence], *, has_spans: bool) -> bytes:
    """Return a DocBin with spans as entities, plain tags as `tag_`, intents as `cats`, and nested spans in a group."""
    with needs_whole_install():
        import spacy
        from spacy.tokens import Doc, DocBin, Span as DocSpan

    vocab, docs = spacy.blank("xx").vocab, DocBin()
    intents = sorted({each.labels[INTENT] for each in sentences if INTENT in each.labels})
    is_nested = any(sentence.inner_tags for sentence in sentences)
    for sentence in sentences:
        tags = list(sentence.tags or [None] * len(sentence))
        annotation: dict[str, Any] = (
            {"ents": _entity_tags(tags)} if has_spans else {"tags": [tag or "" for tag in tags]}
        )
        doc = Doc(vocab, [word or "_" for word in sentence.words], **annotation)
        if INTENT in sentence.labels:
            doc.cats = {intent: float(intent == sentence.labels[INTENT]) for intent in intents}
        if is_nested:
            doc.spans[SPAN_GROUP] = [DocSpan(doc, *span) for span in from_layers([tags, *sentence.inner_tags])]
        docs.add(doc)
    return docs.to_bytes()


def _entity_tags(tags: Tags) -> list[str | None]:
    """Return the tags with a B after each unknown one, since spaCy has no span that starts in an unknown tag."""
    changed = list(tags)
    for position, (before, tag) in enumerate(pairwise(tags), start=1):
        if before is None and tag and tag.startswith("I-"):
            changed[position] = f"B{tag[1:]}"
    return changed


def as_no_formula(cell: str) -> str:
    """Put an apostrophe before a cell that a spreadsheet would run as a formula. A number such as -5 is none."""
    return f"'{cell}" if _FORMULA.match(cell) else cell


def json_line(content: Any) -> str:
    """Return the content as one line of JSON."""
    line = json.dumps(content, ensure_ascii=False)
    # Python's splitlines, among others, takes these for line ends.
    return line.replace("\u2028", "\\u2028").replace("\u2029", "\\u2029").replace("\x85", "\\u0085") + "\n"


def write_json_lines(path: Path, records: Iterable[Mapping[str, Any]]) -> None:
    with replacing(path) as stream:
        stream.writelines(json_line(record).encode(errors="backslashreplace") for record in records)
