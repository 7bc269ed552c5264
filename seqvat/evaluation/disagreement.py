"""Where two models' predictions for the same texts differ. Memory grows with their labels, and not with the texts."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from random import Random
from typing import Any, NamedTuple

from seqvat.data.prediction import Prediction, labelled_parts
from seqvat.data.spans import Span
from seqvat.evaluation.matching import CORRECT, match_spans
from seqvat.evaluation.metrics import MatchCounts
from seqvat.inference.readings import Reading

TYPES, RELATIONS = "types", "relations"
"""The subjects of answers, beside the names of sentence labels."""

SAME, ADDED, DROPPED, RELABELLED = "same", "added", "dropped", "relabelled"
MEANINGS = {
    ADDED: "Only the new model has it.",
    DROPPED: "Only the old model has it.",
    RELABELLED: "Both have it, with different labels.",
    "resized": "Two spans of one type overlap, and start or end in different places.",
    "relabelled and resized": "Two spans overlap, with different ends and different types.",
}
EXAMPLES_KEPT = 20
"""Of each change, drawn at random."""

_KIND_OF_MATCH = {
    CORRECT: SAME,
    "spurious": ADDED,
    "missed": DROPPED,
    "wrong type": RELABELLED,
    "wrong boundary": "resized",
    "wrong type and boundary": "relabelled and resized",
}
_EXAMPLES_IN_JSON = 3
_CONTEXT = 80  # characters on each side
_OPENING = 240  # characters that are kept of a record whose sentence label differs


class ModelAnswer(NamedTuple):
    """One model's span, its relation between two spans, or its sentence label, which has no span."""

    label: str
    probability: float
    spans: Sequence[Span] = ()
    """Over the characters of the record's text."""


class Change(NamedTuple):
    """What all the differences of one sort have in common. A model that has no answer there has no label."""

    subject: str
    kind: str
    old: str | None
    new: str | None


class Difference(NamedTuple):
    """One difference, with an excerpt of its record that runs from the character `start`."""

    number: int
    """That of its record among those compared."""
    id: Any
    excerpt: str
    start: int
    goes_on: bool
    """Whether the record has more text after the excerpt."""
    old: ModelAnswer | None
    new: ModelAnswer | None


class _Pair(NamedTuple):
    kind: str
    old: ModelAnswer | None
    new: ModelAnswer | None


@dataclass
class Disagreement:
    """Counts the differences between an old and a new model, and keeps some examples of each change.

    It compares spans, relations if `has_relations`, and the sentence labels in `label_names`.
    """

    has_relations: bool = False
    label_names: Sequence[str] = ()
    records: int = 0
    differing_records: int = 0
    changes: Counter[Change] = field(default_factory=Counter)
    examples: defaultdict[Change, list[Difference]] = field(default_factory=lambda: defaultdict(list))
    _old: Counter[tuple[str, str]] = field(default_factory=Counter)
    """By subject and label, as are `_new` and `_same`."""
    _new: Counter[tuple[str, str]] = field(default_factory=Counter)
    _same: Counter[tuple[str, str]] = field(default_factory=Counter)
    _chance: Random = field(default_factory=lambda: Random(0))

    @property
    def subjects(self) -> list[str]:
        return [TYPES, *([RELATIONS] if self.has_relations else []), *self.label_names]

    def add(self, id: Any, old: Prediction, new: Prediction) -> None:
        """Take in both models' predictions for one record."""
        self.records += 1
        differs = False
        for subject in self.subjects:
            old_answers, new_answers = _answers(old, subject), _answers(new, subject)
            self._old.update((subject, answer.label) for answer in old_answers)
            self._new.update((subject, answer.label) for answer in new_answers)
            pair_up = _paired_by_overlap if subject == TYPES else _paired_by_place
            for pair in pair_up(old_answers, new_answers):
                if pair.old and pair.kind == SAME:
                    self._same[subject, pair.old.label] += 1
                else:
                    self._add_difference(subject, pair, id, old["text"])
                    differs = True
        self.differing_records += differs

    def by_label(self, subject: str) -> dict[str, MatchCounts]:
        """Count each label's answers, with the old model's as gold. The label that differs most often comes first."""
        counts = {
            key[1]: MatchCounts(self._same[key], self._new[key], self._old[key])
            for key in sorted(self._old | self._new)
            if key[0] == subject
        }
        return dict(sorted(counts.items(), key=lambda item: 2 * item[1].correct - item[1].predicted - item[1].gold))

    def to_json(self) -> dict[str, Any]:
        """Return what `seqvat compare` prints."""
        content: dict[str, Any] = {"records": self.records, "records-that-differ": self.differing_records}
        content["spans"] = self._subject_json(TYPES)
        if self.has_relations:
            content["relations"] = self._subject_json(RELATIONS)
        if self.label_names:
            content["labels"] = {name: self._subject_json(name) for name in self.label_names}
        return content

    def _add_difference(self, subject: str, pair: _Pair, id: Any, text: str) -> None:
        """Count a difference, and keep it with the chance that gives every one of its change the same."""
        old_label, new_label = (answer.label if answer else None for answer in (pair.old, pair.new))
        change = Change(subject, pair.kind, old_label, new_label)
        self.changes[change] += 1
        kept = self.examples[change]
        place = self._chance.randrange(self.changes[change])
        if len(kept) < EXAMPLES_KEPT:
            kept.append(self._example(pair, id, text))
        elif place < EXAMPLES_KEPT:
            kept[place] = self._example(pair, id, text)

    def _example(self, pair: _Pair, id: Any, text: str) -> Difference:
        start, end = _around([span for answer in (pair.old, pair.new) if answer for span in answer.spans], text)
        return Difference(self.records, id, text[start:end], start, end < len(text), pair.old, pair.new)

    def _subject_json(self, subject: str) -> dict[str, Any]:
        by_label = self.by_label(subject)
        changes = [
            {
                "kind": change.kind,
                "old": change.old,
                "new": change.new,
                "count": count,
                "examples": list(map(_example_json, self.examples[change][:_EXAMPLES_IN_JSON])),
            }
            for change, count in self.changes.most_common()
            if change.subject == subject
        ]
        return {
            **_counts_json(MatchCounts.total(by_label.values())),
            "by-label": {label: _counts_json(counts) for label, counts in by_label.items()},
            "changes": changes,
        }


def agreement(counts: MatchCounts) -> float:
    """Return the F1 of either model against the other, which is 1 where neither has an answer."""
    return counts.f1 if counts.gold or counts.predicted else 1.0


def _answers(prediction: Prediction, subject: str) -> list[ModelAnswer]:
    if subject not in (TYPES, RELATIONS):
        answer = prediction["labels"][subject]
        return [ModelAnswer(answer["label"], answer["probability"])] if answer["label"] else []
    parts = list(labelled_parts(prediction))
    spans = [Span(part["start"], part["end"], part["label"]) for part in parts]
    if subject == TYPES:
        return [ModelAnswer(span.label, part["probability"], [span]) for span, part in zip(spans, parts, strict=True)]
    return [
        ModelAnswer(each["label"], each["probability"], [spans[each["head"]], spans[each["tail"]]])
        for each in prediction["relations"]
    ]


def _paired_by_overlap(old: Iterable[ModelAnswer], new: Iterable[ModelAnswer]) -> Iterator[_Pair]:
    """Pair each span with the other model's that it overlaps most."""
    old_at, new_at = ({answer.spans[0]: answer for answer in answers} for answers in (old, new))
    reading = Reading(spans={span: answer.probability for span, answer in new_at.items()})
    for match in match_spans([(set(old_at), set(new_at))], [reading]):
        old_answer = old_at[match.gold] if match.gold else None
        new_answer = new_at[match.predicted] if match.predicted else None
        yield _Pair(_KIND_OF_MATCH[match.kind], old_answer, new_answer)


def _paired_by_place(old: Iterable[ModelAnswer], new: Iterable[ModelAnswer]) -> Iterator[_Pair]:
    """Pair the sentence labels, or the relations whose spans have the same ends, whatever their types."""
    old_at, new_at = ({tuple(span[:2] for span in each.spans): each for each in answers} for answers in (old, new))
    for place in old_at | new_at:
        if place not in old_at:
            kind = ADDED
        elif place not in new_at:
            kind = DROPPED
        else:
            kind = SAME if old_at[place].label == new_at[place].label else RELABELLED
        yield _Pair(kind, old_at.get(place), new_at.get(place))


def _around(spans: Sequence[Span], text: str) -> tuple[int, int]:
    """Return the ends of an excerpt that has these spans, or with none the text's opening. It ends at spaces."""
    first = min((span.start for span in spans), default=0)
    last = max((span.end for span in spans), default=_OPENING - _CONTEXT)
    start, end = max(0, first - _CONTEXT), min(len(text), last + _CONTEXT)
    if start > 0:
        start = max(start, text.find(" ", start, first) + 1)
    if end < len(text) and " " in text[last:end]:
        end = text.rindex(" ", last, end)
    return start, end


def _counts_json(counts: MatchCounts) -> dict[str, float]:
    return {"old": counts.gold, "new": counts.predicted, "same": counts.correct, "agreement": agreement(counts)}


def _example_json(example: Difference) -> dict[str, Any]:
    def answer_json(answer: ModelAnswer | None) -> dict[str, Any] | None:
        if answer is None:
            return None
        shift = example.start
        spans = [
            {"label": label, "text": example.excerpt[start - shift : end - shift], "start": start, "end": end}
            for start, end, label in answer.spans
        ]
        return {"label": answer.label, "probability": answer.probability, "spans": spans}

    return {
        "id": example.id,
        "excerpt": example.excerpt,
        "old": answer_json(example.old),
        "new": answer_json(example.new),
    }
