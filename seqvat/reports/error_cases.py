"""Each place where one or two models are wrong, drawn on the original text.

Spans are in characters here, because two models may split a text into different words.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from seqvat.data.spans import Relation, Span
from seqvat.evaluation.matching import CORRECT, Match, OverlappingSpans
from seqvat.evaluation.scoring import Evaluation
from seqvat.reports.excerpts import CONTEXT_WORDS, RecordText
from seqvat.reports.locations import Locator
from seqvat.reports.pages import Arrow, Mark, marked, shown_probability

LETTERS = "AB"
"""What two models are called."""

NONE = "(none)"

TYPES, RELATIONS = "types", "relations"
"""The subjects of cases, beside sentence labels."""

_ANOTHER_ERROR = "part of another error"
NOT_COUNTED = {CORRECT, _ANOTHER_ERROR}
"""What a model may do at the place of the other's error without making an error there itself."""

_MEANINGS = {
    "missed": "The gold has a span where the model has none.",
    "spurious": "The model has a span where the gold has none.",
    "wrong type": "The model's span has the right ends, and another type.",
    "wrong boundary": "The model's span has the right type, and starts or ends elsewhere.",
    "wrong type and boundary": "The model's span overlaps a gold one, with other ends and another type.",
    "missed relation": "The model has both spans right, and does not relate them.",
    "spurious relation": "The model has both spans right, and relates them though the gold does not.",
    "wrong relation": "The model has both spans right, and gives their relation another label.",
    "relation lost with its span": "The model missed or mistook a span of a gold relation, so it cannot have that.",
    "relation of a wrong span": "The model relates a span that the gold does not have.",
}
_OPENING_WORDS = 40  # shown of a record whose sentence label is wrong

_SpanPair = tuple[Span, Span]


class DrawnLine(NamedTuple):
    caption: str
    html: str
    is_right: bool = False


@dataclass(frozen=True)
class ErrorCase:
    """A gold span, relation or sentence label that some model gets wrong, or a prediction where the gold has none."""

    where: str
    lines: Sequence[DrawnLine]
    kinds: Sequence[str]
    """What kind of error each model makes here, or "correct"."""
    subject: str = TYPES
    """What the labels are, in the plural, such as "relations" or "intents"."""
    gold: str = NONE
    wrong_labels: Sequence[Collection[str]] = ()
    """For each model, the labels of its wrong answers here."""
    probability: float = 0.0
    """That of the most probable wrong answer."""

    @property
    def heading(self) -> str:
        if len(self.kinds) == 1:
            return self.kinds[0]
        return " · ".join(f"{letter}: {kind}" for letter, kind in zip(LETTERS, self.kinds, strict=True))

    @property
    def predicted(self) -> list[str]:
        """The labels of the wrong answers of all the models."""
        return sorted({label for labels in self.wrong_labels for label in labels})

    @property
    def outcome(self) -> str:
        """Which of two models is right. It is empty if there is only one."""
        if len(self.kinds) == 1:
            return ""
        if CORRECT in self.kinds:
            return f"only {LETTERS[self.kinds.index(CORRECT)]} is right"
        return "both are wrong"


def meaning_of(kind: str) -> str:
    """Explain a kind of error in a sentence."""
    return _MEANINGS.get(kind, "The model gives the whole record another label.")


def shared_labels(models: Sequence[Evaluation]) -> list[str]:
    """List the sentence labels that all the models are scored on."""
    return [name for name in models[0].label_names if all(name in model.label_names for model in models)]


def list_cases(models: Sequence[Evaluation]) -> Iterator[ErrorCase]:
    """List the errors of one model or two, in the order of the file."""
    locator = Locator(models[0].sentences)
    matches = [_matches_by_record(model) for model in models]
    label_names = shared_labels(models)
    shows_relations = all(model.has_relations for model in models)
    context_words = CONTEXT_WORDS if models[0].has_spans else CONTEXT_WORDS // 3
    for index, sentence in enumerate(models[0].sentences):
        if not sentence:
            continue
        text = RecordText.of(sentence)
        answers = [
            _ModelAnswer.of(model, index, by_record[index], text.text)
            for model, by_record in zip(models, matches, strict=True)
        ]
        record = _ScoredRecord(text, index, answers, locator)
        for name in label_names:
            yield from record.label_cases(name)
        yield from record.span_cases(context_words)
        if shows_relations:
            yield from record.relation_cases()


def _matches_by_record(model: Evaluation) -> Mapping[int, list[Match]]:
    by_record = defaultdict[int, list[Match]](list)
    for match in model.matches:
        by_record[match.sentence].append(match)
    return by_record


class _SpanLayer:
    """The gold spans of a record, or those of one model with their probabilities."""

    def __init__(self, probabilities: Mapping[Span, float | None]) -> None:
        self.probabilities = probabilities
        self._index = OverlappingSpans(set(probabilities))

    def __contains__(self, span: Span) -> bool:
        return span in self.probabilities

    def within(self, start: int, end: int) -> set[Span]:
        return self._index.within(start, end)

    def marks(self, spans: Sequence[Span], at_issue: Collection[Span]) -> list[Mark]:
        return [Mark(*span, self.probabilities.get(span), is_faint=span not in at_issue) for span in spans]


class _PairLabel(NamedTuple):
    """The relation that the gold or a model has between two spans."""

    label: str
    probability: float | None = None


@dataclass(frozen=True)
class _ModelAnswer:
    """What one model says of one record, and the gold relations as it reads them, over characters."""

    matches: list[Match]
    spans: _SpanLayer
    relations: dict[_SpanPair, _PairLabel]
    gold_relations: dict[_SpanPair, _PairLabel]
    label_probabilities: Mapping[str, Mapping[str, float]]

    @classmethod
    def of(cls, model: Evaluation, index: int, matches: Sequence[Match], written: str) -> "_ModelAnswer":
        text = RecordText.of(model.sentences[index], written)
        reading = model.readings[index]

        def ends(relation: Relation) -> _SpanPair:
            return text.in_characters(relation.head), text.in_characters(relation.tail)

        moved = []
        for match in matches:
            predicted = text.in_characters(match.predicted) if match.predicted else None
            gold = text.in_characters(match.gold) if match.gold else None
            moved.append(replace(match, predicted=predicted, gold=gold))
        spans = _SpanLayer({match.predicted: match.probability for match in moved if match.predicted})

        in_gold, in_reading = model.relation_pairs[index]
        relations = {ends(each): _PairLabel(each.label, reading.relations[each]) for each in in_reading}
        # If the gold gives a pair several labels, the one that the model found comes last, and so is kept.
        gold_relations = {ends(each): _PairLabel(each.label) for each in (*sorted(in_gold), *(in_gold & in_reading))}
        return cls(moved, spans, relations, gold_relations, reading.labels)

    def best_label(self, name: str) -> tuple[str, float]:
        probabilities = self.label_probabilities.get(name, {})
        return max(probabilities.items(), key=lambda item: item[1], default=("", 0.0))


class _ScoredRecord:
    """One record and each model's answer, from which its cases are drawn."""

    def __init__(self, text: RecordText, index: int, answers: Sequence[_ModelAnswer], locator: Locator) -> None:
        self.text = text
        self.index = index
        self.answers = answers
        self.locator = locator
        self.gold_spans = _SpanLayer(dict.fromkeys(match.gold for match in answers[0].matches if match.gold))

    def label_cases(self, name: str) -> Iterator[ErrorCase]:
        """Yield a case if some model has the sentence label of this name wrong."""
        gold = self.text.record.labels.get(name)
        predicted = [answer.best_label(name) for answer in self.answers]
        if gold is None or all(label == gold for label, _ in predicted):
            return
        opening = self.text.offsets[:_OPENING_WORDS]
        lines = [
            DrawnLine("text", self.text.excerpt(opening[0][0], opening[-1][1])),
            DrawnLine("gold", marked(gold, [])),
        ]
        for model, (label, probability) in enumerate(predicted):
            lines.append(DrawnLine(self._caption(model, probability), marked(label, []), is_right=label == gold))
        yield ErrorCase(
            where=self._where(None),
            lines=lines,
            kinds=[CORRECT if label == gold else f"wrong {name}" for label, _ in predicted],
            subject=f"{name}s",
            gold=gold,
            wrong_labels=[{label or NONE} - {gold} for label, _ in predicted],
            probability=max(probability for label, probability in predicted if label != gold),
        )

    def span_cases(self, context_words: int) -> Iterator[ErrorCase]:
        """Yield a case for each place where some model's spans are not the gold ones."""
        for place, errors in sorted(self._errors_by_place().items()):
            yield self._span_case(place, errors, context_words)

    def relation_cases(self) -> Iterator[ErrorCase]:
        """Yield a case for each pair of spans whose relation some model has wrong."""
        gold_relations: dict[_SpanPair, _PairLabel] = {}
        pairs: set[_SpanPair] = set()
        for answer in self.answers:
            gold_relations |= answer.gold_relations
            pairs.update(answer.gold_relations, answer.relations)
        for pair in sorted(pairs):
            kinds = [self._relation_kind(answer, pair) for answer in self.answers]
            if set(kinds) != {CORRECT}:
                yield self._relation_case(pair, gold_relations.get(pair), kinds)

    def _errors_by_place(self) -> dict[Span, list[list[Match]]]:
        """Gather each model's errors by place.

        A place is a gold span, or a spurious one together with any of the second model's that overlap it.
        """
        places = defaultdict[Span, list[list[Match]]](lambda: [[] for _ in self.answers])
        spurious_of_first = OverlappingSpans({match.span for match in self.answers[0].matches if match.gold is None})
        for model, answer in enumerate(self.answers):
            for match in answer.matches:
                if match.kind == CORRECT:
                    continue
                place = match.span
                if model > 0 and match.gold is None:
                    place = spurious_of_first.closest_to(match.span) or match.span
                places[place][model].append(match)
        return places

    def _span_case(self, place: Span, errors: Sequence[Sequence[Match]], context_words: int) -> ErrorCase:
        """Draw one place, given each model's errors there."""
        wrong_spans = [{match.predicted for match in matches if match.predicted} for matches in errors]
        start, end = self.text.around({place}.union(*wrong_spans), context_words)

        def drawn(layer: _SpanLayer, at_issue: Collection[Span]) -> str:
            return self.text.excerpt(start, end, layer.marks(sorted(layer.within(start, end)), at_issue))

        lines = [DrawnLine("gold", drawn(self.gold_spans, {place}))]
        kinds = []
        for model, (answer, matches) in enumerate(zip(self.answers, errors, strict=True)):
            if matches:
                surest = max(matches, key=lambda match: match.probability)
                kind, at_issue = surest.kind, wrong_spans[model]
                probability = surest.probability if surest.predicted else None
            else:
                kind, at_issue = self._kind_without_error(answer, place), {place}
                probability = None
            kinds.append(kind)
            caption = self._caption(model, probability)
            lines.append(DrawnLine(caption, drawn(answer.spans, at_issue), is_right=kind == CORRECT))
        return ErrorCase(
            where=self._where(place),
            lines=lines,
            kinds=kinds,
            gold=place.label if place in self.gold_spans else NONE,
            wrong_labels=[set(map(_predicted_label, matches)) for matches in errors],
            probability=max(match.probability for matches in errors for match in matches),
        )

    def _kind_without_error(self, answer: _ModelAnswer, place: Span) -> str:
        """Say what a model does where only the other has an error. A wrong span of its own may cover the place."""
        if place in self.gold_spans:
            return CORRECT
        overlapping = answer.spans.within(place.start, place.end)
        return CORRECT if all(span in self.gold_spans for span in overlapping) else _ANOTHER_ERROR

    def _relation_kind(self, answer: _ModelAnswer, pair: _SpanPair) -> str:
        gold, predicted = answer.gold_relations.get(pair), answer.relations.get(pair)
        if _label_of(gold) == _label_of(predicted):
            return CORRECT
        has_both_spans_right = all(span in answer.spans and span in self.gold_spans for span in pair)
        if not has_both_spans_right:
            return "relation lost with its span" if gold else "relation of a wrong span"
        if gold and predicted:
            return "wrong relation"
        return "missed relation" if gold else "spurious relation"

    def _relation_case(self, pair: _SpanPair, gold: _PairLabel | None, kinds: Sequence[str]) -> ErrorCase:
        lines = [DrawnLine("gold", self._draw_relation(self.gold_spans, pair, gold))]
        wrong_labels: list[set[str]] = []
        highest = 0.0
        for model, (answer, kind) in enumerate(zip(self.answers, kinds, strict=True)):
            predicted = answer.relations.get(pair)
            probability = predicted.probability if predicted else None
            html = self._draw_relation(answer.spans, pair, predicted)
            lines.append(DrawnLine(self._caption(model, probability), html, is_right=kind == CORRECT))
            if kind == CORRECT:
                wrong_labels.append(set())
            else:
                wrong_labels.append({_label_of(predicted)})
                highest = max(highest, probability or 0.0)
        head, _ = pair
        return ErrorCase(self._where(head), lines, kinds, RELATIONS, _label_of(gold), wrong_labels, highest)

    def _draw_relation(self, layer: _SpanLayer, pair: _SpanPair, relation: _PairLabel | None) -> str:
        """Draw one side's line. Where that side lacks a span of the pair, it shows what the side has there."""
        start, end = self.text.around(pair)
        at_issue = set()
        for span in pair:
            if relation or span in layer:
                at_issue.add(span)
            else:
                at_issue |= layer.within(span.start, span.end)
        spans = sorted(layer.within(start, end) | at_issue)
        arrows = []
        if relation:
            head, tail = pair
            arrows.append(Arrow(relation.label, spans.index(head), spans.index(tail), relation.probability))
        return self.text.excerpt(start, end, layer.marks(spans, at_issue), arrows)

    def _caption(self, model: int, probability: float | None) -> str:
        name = "predicted" if len(self.answers) == 1 else LETTERS[model]
        return name if probability is None else f"{name} {shown_probability(probability)}"

    def _where(self, span: Span | None) -> str:
        return self.locator.describe(self.text, self.index, span)


def _predicted_label(match: Match) -> str:
    return match.predicted.label if match.predicted else NONE


def _label_of(relation: _PairLabel | None) -> str:
    return relation.label if relation else NONE
