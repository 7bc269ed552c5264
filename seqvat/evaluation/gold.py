"""Tagging labelled records as live text is tagged, so that a score counts the errors of splitting and cutting."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, pairwise

from seqvat.data.lexicon import Lexicon
from seqvat.data.retokenizing import cut_live_text, recut
from seqvat.data.sentence import Sentence, checked, has_its_text, tags_of
from seqvat.data.spans import Span, Tags, from_spans, to_spans
from seqvat.data.text import Offsets, over_characters, over_words
from seqvat.data.tokenizers import Tokenizer
from seqvat.inference.predictor import BasePredictor, read_records
from seqvat.inference.readings import Reading, with_spans_moved, without_stray_marks

_KEPT = ("id", "spans", "document", "before", "after", "came_split")


def read_gold_records(predictor: BasePredictor, records: Sequence[Sentence]) -> tuple[list[Sentence], list[Reading]]:
    """Return the records, and what the model makes of each without its labels, over the same words.

    A reader splits a word where a gold span ends inside it, which live text will not do. So a record that has its text
    is split anew, and comes back with the word edges of both: spans then match if their offsets do.
    """
    tokenizer = predictor.tokenizer
    records = [recut(record, tokenizer, has_spans=predictor.tagset.has_spans) for record in records]
    lives = [_as_live_text(record, tokenizer, predictor.description.cutting_rules) for record in records]
    golds = list(map(_with_edges_of, lives, records))
    cut, readings = list(predictor.segmenter.cut_each(lives)), []
    for reading, sentences, live, gold in zip(read_records(predictor, cut), cut, lives, golds, strict=True):
        if tokenizer.recuts or live.source.spans is not None:
            reading = without_stray_marks(reading, sentences, tokenizer)
        if len(live) != len(gold):
            spans = [*reading.spans, *reading.inner_spans]
            places = dict(zip(spans, _moved(spans, live.source.offsets, gold.source.offsets), strict=True))
            reading = with_spans_moved(reading, places.__getitem__, len(gold))
        readings.append(reading)
    return golds, readings


def _as_live_text(record: Sentence, tokenizer: Tokenizer, rules: Lexicon) -> Sentence:
    source = record.source
    is_typed = source.spans is not None or (tokenizer.recuts and not source.came_split and _is_all_of_its_text(record))
    if not is_typed or source.text is None or not source.offsets or record.columns:
        return record.without_targets()
    return cut_live_text(
        source.text, tokenizer, rules, record.location, **{name: getattr(source, name) for name in _KEPT}
    )


def _is_all_of_its_text(record: Sentence) -> bool:
    text, offsets = record.source.text or "", record.source.offsets
    return bool(offsets) and has_its_text(record) and not (text[: offsets[0][0]] + text[offsets[-1][1] :]).strip()


def _with_edges_of(live: Sentence, record: Sentence) -> Sentence:
    gold_words, live_words = record.source.offsets, live.source.offsets
    if list(gold_words) == list(live_words):
        return record
    is_covered = bytearray(len(record.source.text or ""))
    for start, end in chain(gold_words, live_words):
        is_covered[start:end] = b"\1" * (end - start)
    edges = sorted({edge for word in chain(gold_words, live_words) for edge in word})
    offsets = [(start, end) for start, end in pairwise(edges) if is_covered[start]]

    old = tags_of(record)
    tags: list[str | None] = [*from_spans(_moved(to_spans(old), gold_words, offsets), len(offsets))]
    unknown = [Span(position, position + 1, "") for position, tag in enumerate(old) if tag is None]
    for start, end, _ in _moved(unknown, gold_words, offsets):
        tags[start:end] = [None] * (end - start)
    inner = [from_spans(_moved(to_spans(layer), gold_words, offsets), len(offsets)) for layer in record.inner_tags]
    return replace(_over(offsets, record, tags), labels=record.labels, inner_tags=inner or (), types=record.types)


def _over(offsets: Offsets, record: Sentence, tags: Tags | None) -> Sentence:
    """Return the record with other words of its text, at `offsets`, and with these tags."""
    words = [(record.source.text or "")[start:end] for start, end in offsets]
    return checked(Sentence(words, tags, location=record.location, source=replace(record.source, offsets=offsets)))


def _moved(spans: Sequence[Span], coarse: Offsets, fine: Offsets) -> list[Span]:
    return over_words(over_characters(spans, coarse), fine)
