"""Text in, one JSON-ready object out: everything about a prediction but the network. No torch."""

import gc
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from numbers import Integral
from typing import Any, NamedTuple, TypeGuard, TypeVar

from seqvat.common.errors import DataError
from seqvat.data.catalogue import Catalogue
from seqvat.data.glossary import Glossary
from seqvat.data.lexicon import Lexicon
from seqvat.data.prediction import PAGES, PredictedSpan, Prediction
from seqvat.data.retokenizing import cut_live_text, recut
from seqvat.data.seen_texts import Split
from seqvat.data.segmenters import Segmenter
from seqvat.data.sentence import Location, Sentence, Source, checked
from seqvat.data.spans import Span, from_spans, layered
from seqvat.data.tagset import TagSet
from seqvat.data.text import Offsets, decomposed, find_words, join_words, over_words
from seqvat.data.tokenizers import Tokenizer
from seqvat.data.word_rule import LINE_BREAK, is_plain
from seqvat.inference.consistency import passages
from seqvat.inference.long_texts import PART_LENGTH, predict_in_parts
from seqvat.inference.profile import ENOUGH_WORDS, Watch
from seqvat.inference.readings import (
    HeadOutput,
    Reading,
    by_pieces,
    join_readings,
    with_sure_spans,
    without_stray_marks,
)

Query = str | Sequence[str] | Mapping[str, Any]
"""Text, a list of words, or an object with `text`, `sentence` or `words`, and any `id` and extra columns."""

T = TypeVar("T")

MAX_TOP_K = 100
_WORDS_A_WINDOW = 20_000  # sorted by length together; bounds the memory of a stream


class Prepared(NamedTuple):
    """A query that has been split and checked, and so cannot fail."""

    text: str
    offsets: Offsets
    sentence: Sentence
    """The whole record."""
    sentences: Sequence[Sentence] = ()
    """The record as the segmenter has cut it."""
    has_given_words: bool = False
    """Whether the model reads the words that the query gave, as they are."""
    is_uncut: bool = False
    pages: Sequence[int] = ()


class ReadText(NamedTuple):
    query: Prepared
    readings: Sequence[Reading]
    """One for each of its sentences."""


HeldOut = Sequence[tuple[str, Sequence[Mapping[str, float]], int]]
"""Gold spans that did not train the model: each one's type, its words' highest scores, and its record's number."""

Engine = Callable[[Sequence[Sentence], int], list[Reading]]
"""Reads sentences, with up to so many alternatives each. Torch, NumPy and ONNX each have one."""


@dataclass(frozen=True, kw_only=True)
class Description:
    """All of a model but its network."""

    tokenizer: Tokenizer
    segmenter: Segmenter
    tagset: TagSet
    heads: Sequence[HeadOutput] = ()
    columns: Sequence[str] = ()
    """The inputs that it needs beside the words."""
    rules: Lexicon = field(default_factory=Lexicon)
    glossary: Glossary = field(default_factory=Glossary)
    catalogue: Catalogue = field(default_factory=Catalogue)
    held_out: HeldOut = ()
    profile: Mapping[str, float] = field(default_factory=dict)
    """The figures of its dev text."""
    example: str = ""
    words: Sequence[str] = ()
    """Those that it knows."""
    config: Mapping[str, Any] = field(default_factory=dict)
    """That of its run. An export has none, and no `split` either."""
    split: Split = field(default_factory=Split)

    @property
    def cutting_rules(self) -> Lexicon:
        """The rules at whose matches words are cut. Plain tags keep their words."""
        return self.rules if self.tagset.has_spans else Lexicon()


class BasePredictor:
    """Tags text in three steps: `prepare` cuts it, the engine reads the sentences, and `describe` places the spans."""

    def __init__(self, description: Description, engine: Engine) -> None:
        self.description = description
        self._engine, self._cutting_rules = engine, description.cutting_rules
        self.tokenizer, self.segmenter, self.tagset = description.tokenizer, description.segmenter, description.tagset
        self.columns, self.glossary, self.example = description.columns, description.glossary, description.example
        self.catalogue, self.watch = description.catalogue, Watch(description.profile, description.words)
        layers = [head.tagset for head in description.heads if head.tagset.has_spans]
        self._ruled_only = description.rules.rules_beyond(self.tagset)
        learned = (label for each in (self.tagset, *layers) for label in each.labels)
        self.span_labels = list(dict.fromkeys([*learned, *self._ruled_only]))
        """Those of every layer. With plain tags, the tags."""
        plain = [head for head in description.heads if not head.tagset.has_spans]
        self.labels = {head.name: head.tagset.names for head in plain if not head.pairing}
        """The values of each sentence label that the model predicts."""
        self.signatures = [each for head in plain if head.pairing for each in head.pairing.signatures]
        self.relation_labels = list(dict.fromkeys(label for _, label, _ in self.signatures))
        """Those of the relations that it predicts."""
        self.nests = bool(layers)
        """Whether its spans may overlap."""

    def read(self, sentences: Sequence[Sentence], top_k: int = 0) -> list[Reading]:
        """The best tags, span probabilities and `top_k` alternatives of sentences that are already split."""
        readings = self._engine(sentences, top_k)
        if not self._ruled_only:
            return readings
        ruled = (
            [span for span in self.description.rules.ruled(each) if span.label in self._ruled_only]
            for each in sentences
        )
        return list(map(with_sure_spans, readings, ruled))

    def read_sentences(self, records: Sequence[Sequence[Sentence]], top_k: int = 0) -> Iterator[list[Reading]]:
        """The readings of each record's sentences. However long, it is read a window at a time."""
        parts = windows(passages(chain.from_iterable(records)), lambda passage: sum(map(len, passage)))
        readings = (reading for part in parts for reading in self.read(list(chain.from_iterable(part)), top_k))
        return (list(islice(readings, len(sentences))) for sentences in records)

    def read_texts(self, texts: Sequence[str]) -> list[ReadText]:
        """Cuts each text, and reads its sentences."""
        queries = [self.prepare({"text": text}) for text in texts]
        return list(map(ReadText, queries, self.read_sentences([query.sentences for query in queries])))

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
        with collector_paused():
            return list(self.stream(map(self.prepare_to_stream, texts), top_k=top_k, min_probability=min_probability))

    def stream(
        self, queries: Iterable[Prepared], *, top_k: int = 0, min_probability: float = 0.0
    ) -> Iterator[Prediction]:
        """Predictions in order, in bounded memory."""
        if not isinstance(top_k, Integral) or not 0 <= top_k <= MAX_TOP_K:
            raise DataError("", f"top_k must be between 0 and {MAX_TOP_K}, and a whole number")
        if not 0 <= min_probability <= 1:
            raise DataError("", "min_probability must be between 0 and 1")
        for window in windows(queries, lambda query: len(query.text if query.is_uncut else query.offsets)):
            readings = read_records(self, [query.sentences or [query.sentence] for query in window], top_k)
            for query, reading in () if self.watch.is_over else zip(window, readings, strict=True):
                self.watch.see(query.sentences, len(reading.spans))
            self._warn_if_strange(sum(len(query.offsets) for query in window))
            for query, reading in zip(window, readings, strict=True):
                if query.is_uncut:
                    yield self._predict_uncut(query, top_k=top_k, min_probability=min_probability)
                else:
                    yield self.describe(query, reading, top_k=top_k, min_probability=min_probability)

    def stream_past_errors(
        self, queries: Sequence[Prepared | DataError], **options: Any
    ) -> list[Prediction | DataError]:
        """Each error stays in its place."""
        predictions = self.stream((each for each in queries if isinstance(each, Prepared)), **options)
        return [each if isinstance(each, DataError) else next(predictions) for each in queries]

    def prepare_to_stream(self, query: Query, location: Location | None = None) -> Prepared:
        """As `prepare`, but a very long text is left for `stream` to cut, a part at a time."""
        if isinstance(query, str) and len(query) <= PART_LENGTH and not self.columns:
            return self._cut(query, location)
        record = _as_record(query)
        text, is_bare = record.get("text"), record.get("words") is None and not (self.columns or self.labels)
        if not (is_bare and isinstance(text, str) and len(text) > 2 * PART_LENGTH):
            return self.prepare(query, location)
        return self.prepare({"id": record.get("id"), "text": ""}, location)._replace(
            text=text, is_uncut=True, pages=_pages(record)
        )

    def _predict_uncut(self, query: Prepared, *, top_k: int, min_probability: float) -> Prediction:
        def predict(text: str) -> Prediction:
            return next(self.stream([self.prepare(text)], top_k=top_k, min_probability=min_probability))

        # Alternatives are those of the whole text.
        prediction = predict(query.text) if top_k else predict_in_parts(query.text, predict)
        self._add_to_spans(query, prediction["spans"])  # an abbreviation may be defined in another part
        return prediction if (record_id := query.sentence.source.id) is None else {"id": record_id, **prediction}

    def prepare(self, query: Query, location: Location | None = None) -> Prepared:
        """Split a query into words and sentences, or raise `DataError`."""
        record = _as_record(query)
        text, words = record.get("text", record.get("sentence")), record.get("words")
        if words is None and isinstance(text, str) and not self.columns:
            return self._cut(text, location, record.get("id"), _pages(record))
        if words is None and isinstance(text, str):
            offsets = self.tokenizer.offsets(text)
            words = [text[start:end] for start, end in offsets]
        elif not _is_strings(words):
            raise DataError(location, "expected `text` or `sentence` (a string), or `words` (a list of strings)")
        elif isinstance(text, str):
            offsets = _offsets_in(text, words, location)
        else:
            text, offsets = None, []
        columns = {name: record.get(name) for name in self.columns if words}
        for name, values in columns.items():
            if not _is_strings(values):
                raise DataError(location, f"this model also needs `{name}`, a list with a string for each word")
        source = Source(id=record.get("id"), text=text, offsets=offsets)
        whole = checked(Sentence(words, None, columns, location, source))  # type: ignore[arg-type]
        if text is None:
            text, offsets = join_words(words)
        as_read = whole
        if self.tokenizer.recuts or (self.tokenizer.unspaced and record.get("words") is not None):
            placed = replace(source, text=text, offsets=offsets, came_split=self.tokenizer.recuts and not source.text)
            as_read = recut(replace(whole, source=placed), self.tokenizer)
        return Prepared(text, offsets, whole, next(self.segmenter.cut_each([as_read])), not self.tokenizer.recuts)

    def describe(
        self, query: Prepared, reading: Reading, *, top_k: int = 0, min_probability: float = 0.0
    ) -> Prediction:
        """The prediction for a query, from the reading of its whole record."""
        text, offsets, record_id = query.text, query.offsets, query.sentence.source.id
        if not query.has_given_words:
            reading = without_stray_marks(reading, query.sentences or [query.sentence], self.tokenizer)
        is_whole = len(query.sentences) == 1 and query.sentences[0].source.offsets is offsets
        pieces = offsets if is_whole else [piece for sentence in query.sentences for piece in sentence.source.offsets]
        if not is_whole and query.sentences and query.sentences[0].source.text is not None and pieces != offsets:
            marked = reading.spans if self.tokenizer.recuts else ()
            reading = by_pieces(reading, _deciding_pieces(offsets, pieces, marked), has_spans=self.tagset.has_spans)
        tags, kept = _at_least(min_probability, reading) if self.tagset.has_spans else (list(reading.tags), {})
        spans: list[PredictedSpan] = []
        for (first, last, label), probability in kept.items():
            start, end = offsets[first][0], offsets[last - 1][1]
            spans.append(
                {
                    "label": label,
                    "text": text[start:end],
                    "start": start,
                    "end": end,
                    "token_start": first,
                    "token_end": last,
                    "probability": probability,
                }
            )
        self._add_to_spans(query, spans)
        is_as_read = is_whole and not self.tokenizer.lowers and is_plain(text)
        words = list(query.sentences[0].words) if is_as_read else [text[start:end] for start, end in offsets]
        prediction: Prediction = {"text": text, "words": words, "tags": tags, "spans": spans}
        if record_id is not None:
            prediction = {"id": record_id, **prediction}
        if self.relation_labels:
            numbers = {span: number for number, span in enumerate(kept)}
            prediction["relations"] = [
                {"label": label, "head": numbers[head], "tail": numbers[tail], "probability": probability}
                for (head, tail, label), probability in sorted(reading.relations.items())
                if probability >= min_probability
            ]
        if self.labels:
            prediction["labels"] = {
                head.name: head.describe_label(reading, top_k=top_k, min_probability=min_probability)
                for head in self.description.heads
                if head.name in self.labels
            }
        if not self.tagset.has_spans:
            prediction["tag_probabilities"] = list(reading.spans.values())
        if top_k:
            alternatives = reading.alternatives[:top_k] or [([], 1.0)]  # an empty text has one reading
            prediction["alternatives"] = [{"tags": tags, "probability": chance} for tags, chance in alternatives]
        return prediction

    def _cut(self, text: str, location: Location | None, id: Any = None, pages: Sequence[int] = ()) -> Prepared:
        live = cut_live_text(text, self.tokenizer, self._cutting_rules, location, id=id)
        offsets = shown_offsets(live) if self.tokenizer.sees_lines else live.source.offsets
        return Prepared(text, offsets, live, self.segmenter.cut_alone(live), False, False, pages)

    def _warn_if_strange(self, new_words: int) -> None:
        """Texts that come a few at a time are judged only when there are many, or one of the tries would go wrong."""
        self.watch.warn_once(ENOUGH_WORDS if new_words >= ENOUGH_WORDS else 10 * ENOUGH_WORDS)

    def _add_to_spans(self, query: Prepared, spans: Sequence[PredictedSpan]) -> None:
        if self.catalogue.types:
            self.catalogue.link(query.text, spans)
        for span in spans if query.pages else ():
            span["page"] = bisect_right(query.pages, span["start"])


@contextmanager
def collector_paused() -> Iterator[None]:
    """Predictions hold no cycles, and Python's search for those among them would take an eighth of the time."""
    if was_on := gc.isenabled():
        gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


def _pages(record: Mapping[str, Any]) -> Sequence[int]:
    """A tuple, which no field of a user's JSON can be."""
    return pages if isinstance(pages := record.get(PAGES), tuple) else ()


def shown_offsets(sentence: Sentence) -> Offsets:
    """Those of the words that a prediction lists: not the line breaks that a model reads."""
    if LINE_BREAK not in sentence.words:
        return list(sentence.source.offsets)
    return [place for place, word in zip(sentence.source.offsets, sentence.words, strict=True) if word != LINE_BREAK]


def _deciding_pieces(words: Offsets, pieces: Offsets, marked: Iterable[Span]) -> list[int]:
    """For each word, the piece whose tag it takes: its first in a `marked` span, or else its first."""
    in_a_span = {piece for span in marked for piece in range(span.start, span.end)}
    touched = over_words((Span(start, end, "") for start, end in words), pieces)
    return [
        next(filter(in_a_span.__contains__, range(first, end)), first if first < end else max(0, first - 1))
        for first, end, _ in touched
    ]


def _at_least(min_probability: float, reading: Reading) -> tuple[list[str], dict[Span, float]]:
    """The spans that are probable enough, outer before inner, and the tags of their outer layer."""
    if not min_probability and not reading.inner_spans:
        return list(reading.tags), reading.spans
    kept = {span: value for span, value in (reading.spans | reading.inner_spans).items() if value >= min_probability}
    tags = from_spans(next(layered(kept), []), len(reading.tags))
    return tags, {span: kept[span] for span in sorted(kept, key=lambda span: (span.start, -span.end))}


def read_records(predictor: BasePredictor, records: Sequence[Sequence[Sentence]], top_k: int = 0) -> list[Reading]:
    """One reading for each record, given as its sentences."""
    return [join_readings(readings, top_k) for readings in predictor.read_sentences(records, top_k)]


def windows(items: Iterable[T], words: Callable[[T], int]) -> Iterator[list[T]]:
    """Runs of a bounded number of words. What came before a bad item is still yielded, ahead of its error."""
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


def _is_strings(values: object) -> TypeGuard[Sequence[str]]:
    return isinstance(values, list | tuple) and all(isinstance(value, str) for value in values)


def _as_record(query: Query) -> Mapping[str, Any]:
    if isinstance(query, dict | Mapping):
        return query
    if not isinstance(query, str | list | tuple):
        raise DataError("", f"expected a string, a list of words or a dict with `text`, got {type(query).__name__}")
    if _is_strings(query) and 2 * sum(" " in item for item in query) >= max(len(query), 1):
        raise DataError("", "a list is taken for words: for texts call predict_batch, or pass {'words': [...]}")
    return {"text" if isinstance(query, str) else "words": query}


def _offsets_in(text: str, words: Sequence[str], location: Location | None) -> Offsets:
    # Readers compose the accents of words, and leave the text as it was written.
    offsets = find_words(words, text) or find_words([decomposed(word) for word in words], text)
    if offsets is None:
        raise DataError(location, "`words` are not all in `text`, in that order; give only one of the two")
    return offsets
