"""Each place where one or two models are wrong, drawn on the original text.

Spans are in characters here, because two models may split a text into different words.
"""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import PurePath
from typing import NamedTuple

from seqvat.data.sentence import Sentence
from seqvat.data.spans import Relation, Span
from seqvat.data.text import Offsets, place_words
from seqvat.evaluation.matching import Match, OverlappingSpans
from seqvat.evaluation.metrics import scored_relations
from seqvat.evaluation.scoring import Evaluation
from seqvat.inference.readings import Reading
from seqvat.reports.pages import Arrow, Mark, marked

LETTERS = "AB"
"""What two models are called."""

NONE = "(none)"

_ANOTHER_ERROR = "part of another error"
NOT_COUNTED = {"correct", _ANOTHER_ERROR}
"""What a model may do at the place of the other's error, and that is not an error of its own there."""

_CONTEXT_WORDS = 12
_OPENING_WORDS = 40  # shown of a record whose sentence label is wrong


class DrawnLine(NamedTuple):
    caption: str
    html: str
    is_right: bool = False


@dataclass(frozen=True)
class ErrorCase:
    """A gold span, relation or sentence label that some model gets wrong, or a span where there is no gold one."""

    heading: str
    where: str
    lines: Sequence[DrawnLine]
    kinds: Sequence[str] = ()
    """What kind of error each model makes here, or "correct"."""
    gold: str = NONE
    predicted: Sequence[str] = ()
    probability: float = 0.0

    @property
    def outcome(self) -> str:
        """Which of two models is right."""
        right = [letter for letter, kind in zip(LETTERS, self.kinds, strict=False) if kind == "correct"]
        return "" if len(self.kinds) < 2 else f"only {right[0]} is right" if right else "both are wrong"


@dataclass(frozen=True)
class DrawnText:
    """A record as it was written, or failing that its words joined, and the place of each word."""

    record: Sentence
    text: str
    offsets: Offsets = field(repr=False)

    @classmethod
    def of(cls, record: Sentence, text: str | None = None) -> "DrawnText":
        source = record.source
        if source.text is not None and source.offsets:
            return cls(record, source.text, list(source.offsets))
        return cls(record, *place_words(record.words, source.text or text))

    def in_characters(self, span: Span) -> Span:
        return Span(self.offsets[span.start][0], self.offsets[span.end - 1][1], span.label)

    def around(self, spans: Collection[Span], words: int = _CONTEXT_WORDS) -> tuple[int, int]:
        """The characters of these spans, and of some words on each side."""
        first = self._word_at(min(span.start for span in spans))
        end = bisect_left(self.offsets, max(span.end for span in spans), key=lambda word: word[0])
        return self.offsets[max(0, first - words)][0], self.offsets[min(end + words, len(self.offsets)) - 1][1]

    def drawn(self, start: int, end: int, marks: Sequence[Mark] = ()) -> str:
        inside = [mark._replace(start=max(mark.start, start) - start, end=min(mark.end, end) - start) for mark in marks]
        before, after = "… " * (start > self.offsets[0][0]), " …" * (end < self.offsets[-1][1])
        return before + marked(self.text[start:end], inside) + after

    def where(self, character: int = 0) -> str:
        file, colon, line = self.record.where(self._word_at(character)).rpartition(":")
        record_id = "" if self.record.source.id is None else str(self.record.source.id)
        return " · ".join(filter(None, (record_id, PurePath(file).name + colon + line)))

    def _word_at(self, character: int) -> int:
        return max(0, bisect_right(self.offsets, character, key=lambda word: word[0]) - 1)


def list_cases(models: Sequence[Evaluation]) -> Iterator[ErrorCase]:
    """In the order of the file."""
    matches = [defaultdict[int, list[Match]](list) for _ in models]
    for model, by_record in zip(models, matches, strict=True):
        for match in model.matches:
            by_record[match.sentence].append(match)
    shows_relations = have_relations(models)
    for number, record in enumerate(models[0].sentences):
        if record:
            text = DrawnText.of(record)
            yield from _label_cases(text, models, number)
            own = [
                _in_characters(by_record[number], DrawnText.of(model.sentences[number], text.text))
                for model, by_record in zip(models, matches, strict=True)
            ]
            yield from _span_cases(text, own, _CONTEXT_WORDS if models[0].has_spans else _CONTEXT_WORDS // 3)
            if shows_relations:
                yield from _relation_cases(text, models, number)


def _in_characters(matches: Sequence[Match], text: DrawnText) -> list[Match]:
    def moved(span: Span | None) -> Span | None:
        return span and text.in_characters(span)

    return [replace(match, predicted=moved(match.predicted), gold=moved(match.gold)) for match in matches]


def _span_cases(text: DrawnText, matches: Sequence[Sequence[Match]], context: int) -> Iterator[ErrorCase]:
    """`matches` has each model's for one record."""
    chances = [{match.predicted: match.probability for match in own if match.predicted} for own in matches]
    predicted = [OverlappingSpans(set(own)) for own in chances]
    gold_spans = {match.gold for match in matches[0] if match.gold}
    gold = OverlappingSpans(gold_spans)

    def without_error(number: int, place: Span) -> str:
        is_covered = place not in gold_spans and predicted[number].within(place.start, place.end) - gold_spans
        return _ANOTHER_ERROR if is_covered else "correct"

    for place, errors in sorted(_errors_by_place(matches).items()):
        found = [{match.predicted for match in own if match.predicted} if own else {place} for own in errors]
        start, end = text.around({place}.union(*found), context)
        lines = [DrawnLine("gold", text.drawn(start, end, _marks(gold.within(start, end), {place}, {})))]
        surest = [max(own, key=lambda match: match.probability, default=None) for own in errors]
        kinds = [error.kind if error else without_error(number, place) for number, error in enumerate(surest)]
        for number, error in enumerate(surest):
            marks = _marks(predicted[number].within(start, end), found[number], chances[number])
            caption = _caption(number, len(matches), error.probability if error and error.predicted else None)
            lines.append(DrawnLine(caption, text.drawn(start, end, marks), is_right=kinds[number] == "correct"))
        answers = sorted({match.predicted.label if match.predicted else NONE for own in errors for match in own})
        probability = max(error.probability for error in surest if error)
        yield ErrorCase(
            _heading(kinds),
            text.where(place.start),
            lines,
            kinds,
            place.label if place in gold_spans else NONE,
            answers,
            probability,
        )


def _errors_by_place(matches: Sequence[Sequence[Match]]) -> dict[Span, list[list[Match]]]:
    """A place is a gold span, or a spurious one together with any of the other model's that overlap it."""
    places = defaultdict[Span, list[list[Match]]](lambda: [[] for _ in matches])
    spurious = OverlappingSpans({match.span for match in matches[0] if match.gold is None})
    for number, own in enumerate(matches):
        for match in own:
            if match.kind != "correct":
                shared = number and match.gold is None and spurious.closest_to(match.span)
                places[shared or match.span][number].append(match)
    return places


def _marks(spans: Collection[Span], at_issue: Collection[Span], chances: Mapping[Span, float]) -> list[Mark]:
    return [Mark(*span, chances.get(span), is_faint=span not in at_issue) for span in sorted(spans)]


def _label_cases(text: DrawnText, models: Sequence[Evaluation], number: int) -> Iterator[ErrorCase]:
    for name in shared_labels(models):
        readings, gold = [model.readings[number] for model in models], text.record.labels.get(name)
        answers = [reading.best_label(name) or "" for reading in readings]
        if gold is None or set(answers) == {gold}:
            continue
        opening = text.offsets[:_OPENING_WORDS]
        chances = [
            reading.labels.get(name, {}).get(answer, 0.0) for reading, answer in zip(readings, answers, strict=True)
        ]
        lines = [DrawnLine("text", text.drawn(opening[0][0], opening[-1][1])), DrawnLine("gold", marked(gold, []))]
        for place, (answer, chance) in enumerate(zip(answers, chances, strict=True)):
            lines.append(DrawnLine(_caption(place, len(models), chance), marked(answer, []), is_right=answer == gold))
        kinds = ["correct" if answer == gold else f"wrong {name}" for answer in answers]
        probability = max(chance for answer, chance in zip(answers, chances, strict=True) if answer != gold)
        yield ErrorCase(_heading(kinds), text.where(), lines, kinds, gold, sorted(set(answers) - {gold}), probability)


def have_relations(models: Sequence[Evaluation]) -> bool:
    return all(any(record.source.relations is not None for record in model.sentences) for model in models)


def relation_answers(record: Sentence, reading: Reading) -> dict[tuple[Span, Span], tuple[str | None, str | None]]:
    """The gold and the predicted label of each pair of spans that has either."""
    wanted, found = scored_relations(record, reading)
    gold = {each[:2]: each.label for each in (*sorted(wanted), *(wanted & found))}
    predicted = {each[:2]: each.label for each in found}
    return {pair: (gold.get(pair), predicted.get(pair)) for pair in gold | predicted}


def _relation_cases(text: DrawnText, models: Sequence[Evaluation], number: int) -> Iterator[ErrorCase]:
    gold: dict[tuple[Span, ...], str | None] = {}
    answers = defaultdict[tuple[Span, ...], list[Arrow | None]](lambda: [None] * len(models))
    spans = []
    for place, model in enumerate(models):
        record, reading = model.sentences[number], model.readings[number]
        own = DrawnText.of(record, text.text)
        spans.append(set(map(own.in_characters, reading.spans.keys() & model.pairs[number][0])))
        for pair, (wanted, found) in relation_answers(record, reading).items():
            gold[ends := tuple(map(own.in_characters, pair))] = wanted
            answers[ends][place] = Arrow(found, "", reading.relations[Relation(*pair, found)]) if found else None

    def drawn(head: Span, tail: Span, arrow: Arrow | None) -> str:
        arrows = [arrow._replace(tail=text.text[tail.start : tail.end])] if arrow else []
        return text.drawn(
            *text.around([head, tail]),
            [Mark(*head, is_faint=not arrow, relations=arrows), Mark(*tail, is_faint=not arrow)],
        )

    for (head, tail), wanted in sorted(gold.items()):
        kinds = [
            _relation_kind(wanted, arrow and arrow.label, has_both_spans={head, tail} <= right)
            for arrow, right in zip(answers[head, tail], spans, strict=True)
        ]
        if wrong := [arrow for arrow, kind in zip(answers[head, tail], kinds, strict=True) if kind != "correct"]:
            lines = [DrawnLine("gold", drawn(head, tail, Arrow(wanted, "") if wanted else None))]
            for place, (arrow, kind) in enumerate(zip(answers[head, tail], kinds, strict=True)):
                caption = _caption(place, len(models), arrow and arrow.probability)
                lines.append(DrawnLine(caption, drawn(head, tail, arrow), is_right=kind == "correct"))
            labels = sorted({arrow.label if arrow else NONE for arrow in wrong})
            surest = max((arrow and arrow.probability) or 0.0 for arrow in wrong)
            yield ErrorCase(_heading(kinds), text.where(head.start), lines, kinds, wanted or NONE, labels, surest)


def _relation_kind(wanted: str | None, found: str | None, *, has_both_spans: bool) -> str:
    if wanted == found:
        return "correct"
    if not has_both_spans:
        return "relation lost with its span" if wanted else "relation of a wrong span"
    return "wrong relation" if wanted and found else "missed relation" if wanted else "spurious relation"


def shared_labels(models: Sequence[Evaluation]) -> list[str]:
    return [name for name in models[0].label_names if all(name in model.label_names for model in models)]


def _caption(number: int, models: int, probability: float | None) -> str:
    return ("predicted" if models == 1 else LETTERS[number]) + ("" if probability is None else f" {probability:.2f}")


def _heading(kinds: Sequence[str]) -> str:
    return kinds[0] if len(kinds) == 1 else " · ".join(map("{}: {}".format, LETTERS, kinds))
