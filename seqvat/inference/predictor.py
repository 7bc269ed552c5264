"""Text in, one JSON-ready object out: everything about a prediction but the network. It needs no torch."""

import gc
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import chain, islice
from numbers import Integral
from typing import NamedTuple, TypeVar

from seqvat.common.errors import DataError
from seqvat.data.prediction import PredictedRelation, PredictedSpan, Prediction
from seqvat.data.sentence import Location, Sentence
from seqvat.data.spans import Span, from_spans, layered
from seqvat.data.text import Offsets, over_words
from seqvat.data.word_rule import is_plain
from seqvat.inference.consistency import passages
from seqvat.inference.cutting import Prepared, Query, TextCutter, as_record, page_starts
from seqvat.inference.description import Description
from seqvat.inference.head_outputs import LabelOutput, LayerOutput, RelationOutput
from seqvat.inference.long_texts import append_part, split_into_parts
from seqvat.inference.profile import DriftMonitor
from seqvat.inference.readings import (
    Reading,
    by_pieces,
    join_readings,
    with_equal_alternatives_joined,
    with_sure_spans,
    without_stray_marks,
)

T = TypeVar("T")

MAX_TOP_K = 100
_WORDS_A_WINDOW = 20_000  # sorted by length together; bounds the memory of a stream

Engine = Callable[[Sequence[Sentence], int], list[Reading]]
"""Reads sentences, with up to so many alternatives each. Torch, NumPy and ONNX each have one."""


class ReadText(NamedTuple):
    query: Prepared
    readings: Sequence[Reading]
    """One for each of its sentences."""


class BasePredictor:
    """Tags text in three steps: `prepare` cuts it, the engine reads the sentences, and `describe` places the spans."""

    def __init__(self, description: Description, engine: Engine) -> None:
        self.description = description
        self.tokenizer = description.tokenizer
        self.segmenter = description.segmenter
        self.tagset = description.tagset
        self.columns = list(description.columns)
        self.glossary = description.glossary
        self.catalogue = description.catalogue
        self.example = description.example
        self.drift = DriftMonitor(description.profile, description.words)
        self._engine = engine
        self._cutter = TextCutter(self.tokenizer, self.segmenter, description.cutting_rules, description.columns)
        self._labels_of_rules_alone = description.rules.rules_beyond(self.tagset)
        self._label_heads = [head for head in description.heads if isinstance(head, LabelOutput)]

        inner_layers = [head for head in description.heads if isinstance(head, LayerOutput)]
        inner_labels = [label for head in inner_layers for label in head.tagset.labels]
        self.span_labels = list(dict.fromkeys([*self.tagset.labels, *inner_labels, *self._labels_of_rules_alone]))
        """The types of the spans of every layer. With plain tags, the tags."""
        self.nests = bool(inner_layers)
        """Whether its spans may overlap."""
        self.labels = {head.name: head.tagset.names for head in self._label_heads}
        """The values of each sentence label that the model predicts."""
        relation_heads = [head for head in description.heads if isinstance(head, RelationOutput)]
        self.signatures = [signature for head in relation_heads for signature in head.pairing.signatures]
        self.relation_labels = list(dict.fromkeys(label for _, label, _ in self.signatures))
        """The labels of the relations that it predicts."""

    def predict(self, text: Query, *, top_k: int = 0, min_probability: float = 0.0) -> Prediction:
        """Tag one text, of any length. Spans below `min_probability` become O, and labels None."""
        return self.predict_batch([text], top_k=top_k, min_probability=min_probability)[0]

    def predict_batch(
        self, texts: Iterable[Query], *, top_k: int = 0, min_probability: float = 0.0
    ) -> list[Prediction]:
        """Tag each text. That is faster than one at a time."""
        if isinstance(texts, str | Mapping):
            raise TypeError("predict_batch takes a list of texts; for one text, call predict")
        if hasattr(texts, "iloc") and hasattr(texts, "columns"):  # a DataFrame, which would give its column names
            raise TypeError("predict_batch takes a list of texts: pass a column, or frame.to_dict('records')")
        answers = self.predictions_or_errors(list(texts), top_k=top_k, min_probability=min_probability)
        with collector_paused():
            return list(_raising_errors(answers))

    def predictions_or_errors(
        self,
        queries: Sequence[Query | DataError],
        locations: Sequence[Location] = (),
        *,
        top_k: int = 0,
        min_probability: float = 0.0,
    ) -> Iterator[Prediction | DataError]:
        """Yield the prediction for each query, or the reason why it has none. Errors name the queries' `locations`."""
        _check_options(top_k, min_probability)
        long_texts: dict[int, list[Query | DataError]] = {}

        def prepared() -> Iterator[Prepared | DataError]:
            for place, query in enumerate(queries):
                parts = self._parts_of(query, top_k)
                if len(parts) > 1:
                    long_texts[place] = parts
                for part in parts:
                    yield self._prepared_or_error(part, locations[place] if locations else None)

        answers = self._answers(prepared(), top_k, min_probability)
        for place, whole in enumerate(answers):
            if place in long_texts:
                first, *later = long_texts.pop(place)
                whole = self._with_later_parts(whole, islice(answers, len(later)), first)
            yield whole

    def stream(
        self, queries: Iterable[Prepared], *, top_k: int = 0, min_probability: float = 0.0
    ) -> Iterator[Prediction]:
        """Yield the prediction for each prepared query, in order and in bounded memory."""
        _check_options(top_k, min_probability)
        return _raising_errors(self._answers(queries, top_k, min_probability))

    def prepare(self, query: Query, location: Location | None = None) -> Prepared:
        """Split a query into words and sentences, or raise `DataError`."""
        return self._cutter.prepare(query, location)

    def read(self, sentences: Sequence[Sentence], top_k: int = 0) -> list[Reading]:
        """Return the best tags, span probabilities and `top_k` alternatives of sentences that are already split."""
        readings = self._engine(sentences, top_k)
        if self.tagset.has_merged_types:
            readings = list(map(with_equal_alternatives_joined, readings))
        if not self._labels_of_rules_alone:
            return readings
        return list(map(self._with_spans_of_rules_alone, readings, sentences))

    def read_sentences(self, records: Sequence[Sequence[Sentence]], top_k: int = 0) -> Iterator[list[Reading]]:
        """Yield the readings of each record's sentences. However long a record is, it is read a window at a time."""
        parts = windows(passages(chain.from_iterable(records)), lambda passage: sum(map(len, passage)))
        readings = (reading for part in parts for reading in self.read(list(chain.from_iterable(part)), top_k))
        return (list(islice(readings, len(sentences))) for sentences in records)

    def read_texts(self, texts: Sequence[str]) -> list[ReadText]:
        """Cut each text, and read its sentences."""
        queries = [self.prepare(text) for text in texts]
        return list(map(ReadText, queries, self.read_sentences([query.sentences for query in queries])))

    def describe(
        self, query: Prepared, reading: Reading, *, top_k: int = 0, min_probability: float = 0.0
    ) -> Prediction:
        """Return the prediction for a query, from the reading of its whole record."""
        if not query.has_given_words:
            reading = without_stray_marks(reading, query.sentences or [query.sentence], self.tokenizer)
        words, reading = self._on_shown_words(query, reading)
        if self.tagset.has_spans:
            tags, spans = _probable_enough(reading, min_probability)
        else:
            tags, spans = list(reading.tags), {}

        prediction: Prediction = {"text": query.text, "words": words, "tags": tags, "spans": _in_text(spans, query)}
        self._add_ids_and_pages(prediction, query.pages)
        if query.sentence.source.id is not None:
            prediction = {"id": query.sentence.source.id, **prediction}
        if self.relation_labels:
            prediction["relations"] = _relations_between(spans, reading, min_probability)
        if self._label_heads:
            prediction["labels"] = {
                head.name: head.describe(reading, top_k=top_k, min_probability=min_probability)
                for head in self._label_heads
            }
        if not self.tagset.has_spans:
            prediction["tag_probabilities"] = list(reading.spans.values())
        if top_k:
            alternatives = reading.alternatives[:top_k] or [([], 1.0)]  # an empty text has one reading
            prediction["alternatives"] = [{"tags": tags, "probability": chance} for tags, chance in alternatives]
        return prediction

    def _parts_of(self, query: Query | DataError, top_k: int) -> list[Query | DataError]:
        """Return the queries in which this one is tagged. Labels, columns and alternatives need the text whole."""
        if top_k or self.labels or self.columns:
            return [query]
        if isinstance(query, str):
            return [*split_into_parts(query)]
        if isinstance(query, dict) and isinstance(query.get("text"), str) and query.get("words") is None:
            return [query | {"text": part} for part in split_into_parts(query["text"])]
        return [query]

    def _prepared_or_error(self, query: Query | DataError, location: Location | None) -> Prepared | DataError:
        if isinstance(query, DataError):
            return query
        try:
            return self.prepare(query, location)
        except DataError as error:
            return error

    def _answers(
        self, queries: Iterable[Prepared | DataError], top_k: int, min_probability: float
    ) -> Iterator[Prediction | DataError]:
        """Yield the prediction for each query. An error stays in its place."""
        for window in windows(queries, _count_words):
            records = [query.sentences or [query.sentence] for query in window if isinstance(query, Prepared)]
            readings = read_records(self, records, top_k)
            self.drift.observe(records, readings)
            remaining = iter(readings)
            for query in window:
                if isinstance(query, DataError):
                    yield query
                else:
                    yield self.describe(query, next(remaining), top_k=top_k, min_probability=min_probability)

    def _with_later_parts(
        self, whole: Prediction | DataError, later: Iterable[Prediction | DataError], query: Query | DataError
    ) -> Prediction | DataError:
        """Join the answer for the first part of a query's text with those for the rest. Any error is the answer."""
        for part in later:
            if isinstance(part, DataError):
                whole = part
            elif not isinstance(whole, DataError):
                append_part(whole, part)
        if not isinstance(whole, DataError) and not isinstance(query, DataError):
            # Pages count from the start of the whole text, and an abbreviation may be defined in another part.
            self._add_ids_and_pages(whole, page_starts(as_record(query)))
        return whole

    def _with_spans_of_rules_alone(self, reading: Reading, sentence: Sentence) -> Reading:
        """Add the matches of the rules whose types the network has no tags for."""
        matches = self.description.rules.ruled(sentence)
        return with_sure_spans(reading, [span for span in matches if span.label in self._labels_of_rules_alone])

    def _on_shown_words(self, query: Prepared, reading: Reading) -> tuple[list[str], Reading]:
        """Return the words that a prediction lists, and the reading over them. The model may have read other pieces."""
        sentences = query.sentences
        if len(sentences) == 1 and sentences[0].source.offsets == query.offsets:
            if not self.tokenizer.lowers and is_plain(query.text):
                return list(sentences[0].words), reading
        elif sentences and sentences[0].source.text is not None:
            pieces = [piece for sentence in sentences for piece in sentence.source.offsets]
            if pieces != query.offsets:
                deciding = _deciding_pieces(query.offsets, pieces, reading.spans if self.tokenizer.recuts else ())
                reading = by_pieces(reading, deciding, has_spans=self.tagset.has_spans)
        return [query.text[start:end] for start, end in query.offsets], reading

    def _add_ids_and_pages(self, prediction: Prediction, pages: Sequence[int]) -> None:
        if self.catalogue.types:
            self.catalogue.link(prediction["text"], prediction["spans"])
        if pages:
            for span in prediction["spans"]:
                span["page"] = bisect_right(pages, span["start"])


def read_records(predictor: BasePredictor, records: Sequence[Sequence[Sentence]], top_k: int = 0) -> list[Reading]:
    """Return one reading for each record, which is given as its sentences."""
    return [join_readings(readings, top_k) for readings in predictor.read_sentences(records, top_k)]


def windows(items: Iterable[T], words: Callable[[T], int]) -> Iterator[list[T]]:
    """Group items into lists of a bounded number of words. If `items` raises an error, what came before is yielded."""
    window: list[T] = []
    size = 0
    try:
        for item in items:
            window.append(item)
            size += words(item) + 1
            if size >= _WORDS_A_WINDOW:
                yield window
                window, size = [], 0
    except DataError:
        yield window
        raise
    yield window


@contextmanager
def collector_paused() -> Iterator[None]:
    """Keep Python's garbage collector from running inside this block.

    Tagging makes many objects and no cycles. Walking them again and again took a third of a large batch's time.
    """
    was_running = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_running:
            gc.enable()


def _check_options(top_k: int, min_probability: float) -> None:
    if not isinstance(top_k, Integral) or not 0 <= top_k <= MAX_TOP_K:
        raise DataError("", f"top_k must be between 0 and {MAX_TOP_K}, and a whole number")
    if not 0 <= min_probability <= 1:
        raise DataError("", "min_probability must be between 0 and 1")


def _raising_errors(answers: Iterable[Prediction | DataError]) -> Iterator[Prediction]:
    for answer in answers:
        if isinstance(answer, DataError):
            raise answer
        yield answer


def _count_words(query: Prepared | DataError) -> int:
    return 0 if isinstance(query, DataError) else len(query.offsets)


def _deciding_pieces(words: Offsets, pieces: Offsets, spans: Iterable[Span]) -> list[int]:
    """Return, for each word, the piece whose tag it takes: its first piece in one of `spans`, or else its first."""
    in_a_span = {piece for span in spans for piece in range(span.start, span.end)}
    deciding = []
    for first, end, _ in over_words((Span(start, end, "") for start, end in words), pieces):
        if first == end:  # the tokenizer dropped this word, so it follows the one before
            deciding.append(max(0, first - 1))
        else:
            deciding.append(next((piece for piece in range(first, end) if piece in in_a_span), first))
    return deciding


def _probable_enough(reading: Reading, min_probability: float) -> tuple[list[str], dict[Span, float]]:
    """Return the tags of the outer layer, and all the spans, outer before inner, from `min_probability` up."""
    if not min_probability and not reading.inner_spans:
        return list(reading.tags), reading.spans
    kept = {span: value for span, value in (reading.spans | reading.inner_spans).items() if value >= min_probability}
    tags = from_spans(next(layered(kept), []), len(reading.tags))
    return tags, {span: kept[span] for span in sorted(kept, key=lambda span: (span.start, -span.end))}


def _in_text(spans: Mapping[Span, float], query: Prepared) -> list[PredictedSpan]:
    """Return spans of words, with their probabilities, as spans of the query's text."""
    text, offsets = query.text, query.offsets
    placed: list[PredictedSpan] = []
    for (token_start, token_end, label), probability in spans.items():
        start, end = offsets[token_start][0], offsets[token_end - 1][1]
        placed.append(
            {
                "label": label,
                "text": text[start:end],
                "start": start,
                "end": end,
                "token_start": token_start,
                "token_end": token_end,
                "probability": probability,
            }
        )
    return placed


def _relations_between(spans: Iterable[Span], reading: Reading, min_probability: float) -> list[PredictedRelation]:
    numbers = {span: number for number, span in enumerate(spans)}
    return [
        {"label": label, "head": numbers[head], "tail": numbers[tail], "probability": probability}
        for (head, tail, label), probability in sorted(reading.relations.items())
        if probability >= min_probability
    ]
