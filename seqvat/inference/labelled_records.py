"""Tagging labelled records as live text is tagged, so that a score counts the errors of splitting and cutting."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import chain, islice, pairwise

from seqvat.data.lexicon import Lexicon
from seqvat.data.recutting import cut_live_text, recut
from seqvat.data.schemes import Span, Tags, from_spans, to_spans, to_units
from seqvat.data.segmenters import Segmenter
from seqvat.data.sentence import Sentence, checked, has_its_text, tags_of
from seqvat.data.tokenizers import Tokenizer
from seqvat.inference.base_predictor import BasePredictor, read_records
from seqvat.inference.readings import Reading, join_readings, with_spans_moved, without_stray_marks

Offsets = Sequence[tuple[int, int]]


class LabelledRecords:
    """Gold records, and the `sentences` that a model would make of them without their labels.

    A reader splits a word where a gold span ends inside it, which live text will not do. So a record that is
    labelled by offsets is split anew, and `gold` has the word edges of both: spans then match if their offsets do.
    """

    def __init__(
        self,
        records: Sequence[Sentence],
        tokenizer: Tokenizer,
        segmenter: Segmenter,
        *,
        has_spans: bool = True,
        rules: Lexicon | None = None,
    ) -> None:
        self._tokenizer = tokenizer
        records = [recut(record, tokenizer, has_spans=has_spans) for record in records]
        self._live = [
            _as_live_text(record, tokenizer, rules if rules and has_spans else Lexicon()) for record in records
        ]
        self.gold = [_with_edges_of(live, record) for live, record in zip(self._live, records, strict=True)]
        self.sentences = list(segmenter.cut_each(self._live))

    def tag(self, tag_sentences: Callable[[list[Sentence]], list[list[str]]]) -> list[list[str]]:
        """The predicted tags of each of `gold`."""
        return [reading.tags for reading in self.read(lambda sentences: sure_readings(tag_sentences(sentences)))]

    def read(self, read_sentences: Callable[[list[Sentence]], list[Reading]]) -> list[Reading]:
        """A reading of each of `gold`."""
        readings = iter(read_sentences(list(chain.from_iterable(self.sentences))))
        return self.over_gold_words([join_readings(list(islice(readings, len(own)))) for own in self.sentences])

    def over_gold_words(self, readings: Sequence[Reading]) -> list[Reading]:
        """From a reading of each record's `sentences` to one of the words of `gold`."""
        moved = []
        for reading, sentences, live, gold in zip(readings, self.sentences, self._live, self.gold, strict=True):
            if self._tokenizer.recuts or live.source.spans is not None:
                reading = without_stray_marks(reading, sentences, self._tokenizer)
            if len(live) != len(gold):
                spans = [*reading.spans, *reading.inner_spans]
                places = dict(zip(spans, _moved(spans, live.source.offsets, gold.source.offsets), strict=True))
                reading = with_spans_moved(replace(reading, alternatives=[]), places.__getitem__, len(gold))
            moved.append(reading)
        return moved


def sure_readings(tag_lists: Sequence[list[str]], *, has_spans: bool = True) -> list[Reading]:
    """For when only the best tags have been worked out."""
    return [Reading(tags, dict.fromkeys(to_units(tags, has_spans=has_spans), 1.0)) for tags in tag_lists]


def read_labelled_records(
    predictor: BasePredictor, records: Sequence[Sentence]
) -> tuple[list[Sentence], list[Reading]]:
    """The gold records and the model's readings of them, over the same words."""
    has_spans, rules = predictor.tagset.has_spans, predictor.span_rules
    labelled = LabelledRecords(records, predictor.tokenizer, predictor.segmenter, has_spans=has_spans, rules=rules)
    return labelled.gold, labelled.over_gold_words(read_records(predictor, labelled.sentences))


def _as_live_text(record: Sentence, tokenizer: Tokenizer, rules: Lexicon) -> Sentence:
    source = record.source
    is_typed = source.spans is not None or (tokenizer.recuts and not source.came_split and _is_all_of_its_text(record))
    if not is_typed or source.text is None or not source.offsets or record.columns:
        return record.without_targets()
    return cut_live_text(source, tokenizer, rules, record.location)


def _is_all_of_its_text(record: Sentence) -> bool:
    text, offsets = record.source.text or "", record.source.offsets
    return bool(offsets) and has_its_text(record) and not (text[: offsets[0][0]] + text[offsets[-1][1] :]).strip()


def _with_edges_of(live: Sentence, record: Sentence) -> Sentence:
    own, theirs = record.source.offsets, live.source.offsets
    if list(own) == list(theirs):
        return record
    is_covered = bytearray(len(record.source.text or ""))
    for start, end in chain(own, theirs):
        is_covered[start:end] = b"\1" * (end - start)
    edges = sorted({edge for word in chain(own, theirs) for edge in word})
    offsets = [(start, end) for start, end in pairwise(edges) if is_covered[start]]

    old = tags_of(record)
    tags: list[str | None] = [*from_spans(_moved(to_spans(old), own, offsets), len(offsets))]
    unknown = [Span(position, position + 1, "") for position, tag in enumerate(old) if tag is None]
    for start, end, _ in _moved(unknown, own, offsets):
        tags[start:end] = [None] * (end - start)
    inner = [from_spans(_moved(to_spans(layer), own, offsets), len(offsets)) for layer in record.inner_tags]
    return replace(_over(offsets, record, tags), labels=record.labels, inner_tags=inner or ())


def _over(offsets: Offsets, record: Sentence, tags: Tags | None) -> Sentence:
    """The record with other words of its text."""
    words = [(record.source.text or "")[start:end] for start, end in offsets]
    return checked(Sentence(words, tags, location=record.location, source=replace(record.source, offsets=offsets)))


def _moved(spans: Sequence[Span], coarse: Offsets, fine: Offsets) -> list[Span]:
    starts = [start for start, _ in fine]
    return [
        Span(bisect_left(starts, coarse[first][0]), bisect_left(starts, coarse[end - 1][1]), label)
        for first, end, label in spans
    ]
