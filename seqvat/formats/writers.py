"""Sentences as CoNLL, JSON and spaCy docs."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from seqvat.common.atomic import replacing
from seqvat.data.sentence import INTENT, Sentence, Source, tags_of, written_words
from seqvat.data.spans import Span, Tags, from_layers
from seqvat.data.text import join_words, over_words
from seqvat.data.word_rule import LINE_BREAK

UNKNOWN_TAG = "?"
SPAN_COLUMNS = ("label", "text", "start", "end", "probability")
_PREDICTIONS = re.compile(r'"token_end": \d+, "probability": |<meta name="generator" content="seqvat">')
SPAN_GROUP = "sc"
"""Where spaCy's span categorizer and displaCy look for spans that may overlap."""


def conll_block(words: Sequence[str], *columns: Tags, delimiter: str = "\t") -> str:
    """A line a word, then a blank line. Whitespace that would pass for a delimiter becomes `_`."""
    breaking = re.compile(r"[\t\r\n]|^ | $|^$" if delimiter == "\t" else r"\s|^$")
    rows = zip(words, *columns, strict=True)
    return (
        "".join(
            delimiter.join(breaking.sub("_", UNKNOWN_TAG if cell is None else cell) for cell in row) + "\n"
            for row in rows
        )
        + "\n"
    )


def conll_comments(labels: Mapping[str, str | None]) -> str:
    """`# intent = greet`, to go above a sentence."""
    return "".join(" ".join(f"# {name} = {label}".split()) + "\n" for name, label in labels.items() if label)


def json_records(sentences: Sequence[Sentence]) -> Iterator[dict[str, Any]]:
    """If any sentence has inner tags, relations or catalogue ids, all list their spans."""
    lists_spans = any(each.inner_tags or each.source.relations or each.source.kb_ids for each in sentences)
    for sentence in sentences:
        yield json_record(replace(sentence, source=_with_spans(sentence)) if lists_spans else sentence)


def json_record(sentence: Sentence) -> dict[str, Any]:
    """Words and tags, with the record's id, text, spans and labels where it has them. Spans are in `predict`'s form."""
    has_links = sentence.source.relations is not None or sentence.source.kb_ids
    source = _with_spans(sentence) if sentence.inner_tags or has_links else sentence.source
    text = None if source.came_split and source.spans is None else source.text
    record: dict[str, Any] = {key: value for key, value in {"id": source.id, "text": text}.items() if value is not None}
    shown = [place for place, word in enumerate(sentence.words) if word != LINE_BREAK or text is None]
    columns = {"words": written_words(sentence), "tags": tags_of(sentence), **sentence.columns}
    record |= {name: [values[place] for place in shown] for name, values in columns.items()}
    if source.text is not None and source.spans is not None and sentence.tags is not None:
        places = over_words(source.spans, [source.offsets[place] for place in shown] if source.offsets else ())
        record["spans"] = [
            {"label": label, "text": source.text[start:end], "start": start, "end": end}
            | {"token_start": words.start, "token_end": words.end}
            for (start, end, label), words in zip(source.spans, places, strict=True)
        ]
        numbers = {span: number for number, span in enumerate(source.spans)}
        for span in numbers.keys() & (ids := source.kb_ids or {}):
            record["spans"][numbers[span]]["kb_id"] = ids[span]
        if source.relations is not None:
            joined = (each for each in source.relations if each.head in numbers and each.tail in numbers)
            record["relations"] = [
                {"label": label, "head": numbers[head], "tail": numbers[tail]} for head, tail, label in joined
            ]
    return record | ({"labels": dict(sentence.labels)} if sentence.labels else {})


def _with_spans(sentence: Sentence) -> Source:
    """Layers of tags are written as spans, which need a text."""
    source = sentence.source
    if source.spans is not None:
        return source
    text, offsets = (source.text, source.offsets) if source.offsets else join_words(sentence.words)
    layers = from_layers([sentence.tags or (), *sentence.inner_tags])
    spans = sorted(Span(offsets[start][0], offsets[end - 1][1], label) for start, end, label in layers)
    return replace(source, text=text, offsets=offsets, spans=spans)


def spacy_docs(sentences: Sequence[Sentence], *, has_spans: bool) -> bytes:
    """A DocBin: span tags as entities, plain tags as `tag_`, intents as `cats`, and nested spans in a group."""
    import spacy
    from spacy.tokens import Doc, DocBin, Span as DocSpan

    vocab, docs = spacy.blank("xx").vocab, DocBin()
    intents = sorted({each.labels[INTENT] for each in sentences if INTENT in each.labels})
    is_nested = any(sentence.inner_tags for sentence in sentences)
    for sentence in sentences:
        tags = list(sentence.tags or [None] * len(sentence))
        # spaCy has no span that starts in an unknown tag.
        ents = [
            None if not tag else "B" + tag[1:] if t and not tags[t - 1] and tag != "O" else tag
            for t, tag in enumerate(tags)
        ]
        annotation: dict[str, Any] = {"ents": ents} if has_spans else {"tags": [tag or "" for tag in tags]}
        doc = Doc(vocab, [word or "_" for word in sentence.words], **annotation)
        if INTENT in sentence.labels:
            doc.cats = {intent: float(intent == sentence.labels[INTENT]) for intent in intents}
        if is_nested:
            doc.spans[SPAN_GROUP] = [DocSpan(doc, *span) for span in from_layers([tags, *sentence.inner_tags])]
        docs.add(doc)
    return docs.to_bytes()


def is_predictions(head: str) -> bool:
    """Whether a file that starts so is the output of `predict`, as a table, a page or JSON Lines."""
    is_table = head.startswith(",".join(["id", *SPAN_COLUMNS]))
    return is_table or bool(_PREDICTIONS.search(head))


def json_line(content: Any) -> str:
    line = json.dumps(content, ensure_ascii=False)
    # Python's splitlines, among others, takes these for line ends.
    return line.replace("\u2028", "\\u2028").replace("\u2029", "\\u2029").replace("\x85", "\\u0085") + "\n"


def write_json_lines(path: Path, records: Iterable[Mapping[str, Any]]) -> None:
    with replacing(path) as stream:
        stream.writelines(json_line(record).encode(errors="backslashreplace") for record in records)
