"""One folder's labelling, as the people who share it see it. Each method returns what its route answers."""

import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice
from typing import Any

from seqvat.common.errors import DataError, did_you_mean, shorten
from seqvat.data.lexicon import Lexicon
from seqvat.data.spans import OUTSIDE
from seqvat.evaluation.statistics import IntervalEstimate
from seqvat.labelling.choosing import PassagePool, is_random_turn
from seqvat.labelling.examples import Example, Marks, check_marks
from seqvat.labelling.learner import Learner, Snapshot, Task
from seqvat.labelling.passages import Passage
from seqvat.labelling.score import Score, score
from seqvat.labelling.store import Answer, Answered, Named, Offered, Store, Undone
from seqvat.labelling.suggestions import best_answers, suggest
from seqvat.labelling.teacher_ahead import TeacherAhead
from seqvat.teaching.annotating import CUTTER
from seqvat.teaching.schema import named

Json = dict[str, Any]

_ABANDONED_SECONDS = 15 * 60  # after which a text that somebody holds may go to a person who has run out
_LABELS_WITH_A_TEACHER = 100  # after which it is asked no more
_MOST_FOUND = 50
_LONGEST_NAME = 100


class UnknownText(DataError):
    """An id that was never offered."""


class Session:
    """Gives out texts and takes in answers. Any thread may call it."""

    def __init__(
        self,
        store: Store,
        passages: PassagePool,
        learner: Learner,
        *,
        given: Sequence[Example],
        lists: Lexicon,
        teacher: TeacherAhead | None,
    ) -> None:
        self.store = store
        self.learner = learner
        self._passages = passages
        self._given = given
        self._lists = lists
        self._teacher = teacher
        self._lock = threading.Lock()
        self._started_at = learner.clock()
        self._offered_at: dict[str, float] = {}
        self._last_score: tuple[object, Score] = None, Score(0)

    def next_text(self, person: str) -> Json:
        """Return the text that a person is to answer. It stays theirs, and the same, until they do."""
        with self._lock:
            offer = self._held_by(person) or self._new_offer(person)
            if offer is None:
                return {"id": None, "text": None, "spans": []}
            return self._shown(offer, self.store.taken_back.get(offer.passage.id))

    def answer(self, person: str, id: str, marks: Marks | None, types: Sequence[str] | None = None) -> None:
        """Save a person's marks for some `types`, by default all, or with None a skip. A repeat changes nothing."""
        with self._lock:
            offer, schema = self._offer(id), self.store.schema
            if marks is not None:
                check_marks(marks, offer.passage.text, schema)
            answered = Answered(person, id, marks, self._labelled_types(marks, types))
            earlier = self.store.answers.get(id)
            if earlier is None or earlier.given != answered:
                self.store.add(answered)
            self.store.write_labels()
            self.learner.drop_doubt(id)

    def undo(self, person: str) -> Json:
        """Take back a person's latest answer, and return its text."""
        with self._lock:
            undone = self.store.last_answer_by(person)
            if undone is None:
                raise DataError("", "there is no answer of yours to undo")
            self.store.add(Undone(person))
            self.store.write_labels()
            self._offered_at[undone.given.id] = self.learner.clock()
            return self._shown(undone.offer, self.store.answers.get(undone.given.id, undone))

    def alternatives(self, id: str) -> list[Json]:
        """Return the model's best answers for a text. A random text has none, or its score would flatter."""
        with self._lock:
            passage, model = self._offer(id).passage, self.learner.model
            if model is None or passage.is_reserved:
                return []
            return [marks.to_json(passage.text) for marks in best_answers(model, passage.text, self.store.schema)]

    def search(self, query: str) -> Json:
        """Return the latest answers that have each word of the query in their text, their labels or their author."""
        with self._lock:
            answers = list(self.store.answers.values())
        words = query.casefold().split()
        found = [answer for answer in reversed(answers) if all(word in _searched_text(answer) for word in words)]
        return {"total": len(found), "answers": [self._shown(each.offer, each) for each in found[:_MOST_FOUND]]}

    def doubts(self) -> list[Json]:
        """Return the answers that were found doubtful, and have not been saved again since."""
        shown = []
        with self._lock:
            for id, given, suggested in self.learner.doubts or ():
                answer = self.store.answers.get(id)
                if answer:
                    text = answer.offer.passage.text
                    doubt = {"given": given.to_json(text), "suggested": suggested.to_json(text)}
                    shown.append(self._shown(answer.offer, answer) | {"doubt": doubt})
        return shown

    def schema(self) -> Json:
        """Return the types and the intents, in the order in which they were named."""
        schema = self.store.schema
        return {"types": _described(schema.types), "intents": _described(schema.intents)}

    def add_type(self, name: str) -> None:
        """Add a type, which is unknown in the answers so far."""
        name = name.strip()
        check_type_name(name)
        with self._lock:
            existing = named(name, self.store.schema.types)
            if existing not in (None, name):
                raise DataError("", f"there is a type {existing!r} already")
            if existing is None:
                self.store.add(Named({name: ""}, {}))

    def progress(self) -> Json:
        """Return how far the labelling is, how good the model is, and what is being trained."""
        with self._lock:
            now = self._snapshot()
            skipped = sum(answer.example is None for answer in self.store.answers.values())
        learner = self.learner
        task = learner.task  # read first, so that whoever sees that a job has ended also sees its result
        scored = self._score(now.random)
        return {
            "answers": len(now.chosen) + len(now.random),
            "trained_on": learner.trained_on,
            **_with_interval("f1", scored.f1),
            **_with_interval("intent-accuracy", scored.intent_accuracy),
            "scored_on": scored.texts,
            "skipped": skipped,
            "curve": [{"trained_on": size, **_with_interval("f1", f1)} for size, f1 in scored.curve.items()],
            "advice": scored.advice,
            "enough": scored.is_enough,
            "training": task,
            "full": learner.is_full,
            "doubts": None if learner.doubts is None else len(learner.doubts),
            "problem": learner.problem,
        }

    def request(self, task: Task) -> None:
        """Have the doubtful answers looked for, or the full recipe trained."""
        with self._lock:
            self.learner.request(task, self._snapshot())

    def learn(self) -> None:
        """Let the learner take a step. One thread calls this again and again."""
        with self._lock:
            now = self._snapshot()
        self.learner.step(now)

    def ask_teacher(self) -> None:
        """Ask any teacher about the texts to come, if few are ready. One thread calls this again and again."""
        if self._teacher is None or self.learner.trained_on >= _LABELS_WITH_A_TEACHER + len(self._given):
            return
        with self._lock:
            offered = self.store.offers
            batch = self._teacher.batch_from(self._passages.chosen(self.learner.queue, offered), offered=offered)
        if batch:
            self._teacher.ask(batch)

    def _offer(self, id: str) -> Offered:
        if id not in self.store.offers:
            raise UnknownText("", f"no text with the id {shorten(id)!r} has been offered")
        return self.store.offers[id]

    def _open_offers(self) -> Iterator[Offered]:
        """Yield the offers that have no answer. Those that were undone come first, and the last to be undone leads."""
        store = self.store
        ids = chain(reversed(store.taken_back), store.offers)
        return (store.offers[id] for id in ids if id not in store.answers)

    def _held_by(self, person: str) -> Offered | None:
        return next((offer for offer in self._open_offers() if offer.by == person), None)

    def _new_offer(self, person: str) -> Offered | None:
        offered = self.store.offers
        taught = list(self._teacher.marks) if self._teacher else []
        chosen = self._passages.chosen([*taught, *self.learner.queue], offered)
        random = self._passages.random(offered)
        first = islice(random, 1) if is_random_turn(len(offered)) else iter(())
        passage = next(chain(first, chosen, random, self._abandoned()), None)
        if passage is None:
            return None
        offer = Offered(person, passage, Marks() if passage.is_reserved else self._suggest(passage))
        self.store.add(offer)
        self._offered_at[passage.id] = self.learner.clock()
        return offer

    def _abandoned(self) -> Iterator[Passage]:
        for offer in self._open_offers():
            if self.learner.clock() - self._offered_at.get(offer.passage.id, self._started_at) > _ABANDONED_SECONDS:
                yield offer.passage

    def _suggest(self, passage: Passage) -> Marks:
        return suggest(
            passage.text,
            self.store.schema,
            examples=[*self._given, *_examples_of(self.store.answers.values())],
            lists=self._lists,
            model=self.learner.sure_marks(passage.text),
            teacher=self._teacher.marks.get(passage.id, Marks()) if self._teacher else Marks(),
        )

    def _labelled_types(self, marks: Marks | None, types: Sequence[str] | None) -> tuple[str, ...]:
        """Return the types that an answer speaks for: those that it names, and those of its spans."""
        known = self.store.schema.types
        if types is None:
            return tuple(known)
        for name in types:
            if name not in known:
                raise DataError("", f"unknown type {shorten(name)!r}. {did_you_mean(name, known)}")
        used = {span.label for span in marks.spans} if marks else set()
        labelled = tuple(name for name in known if name in types or name in used)
        if marks == Marks() and not labelled:
            raise DataError("", "the answer labels no type and no intent; skip the text instead")
        return labelled

    def _shown(self, offer: Offered, answer: Answer | None) -> Json:
        """Describe a text, with the marks of its answer if it has one, and otherwise with its suggestions."""
        passage = offer.passage
        shown = {
            "id": passage.id,
            "text": passage.text,
            **offer.suggested.to_json(passage.text),
            "words": CUTTER.tokenizer.offsets(passage.text),
            "before": passage.before,
            "after": passage.after,
            "record": passage.record,
            "random": passage.is_reserved,
        }
        if answer is None:
            return shown
        marks = answer.given.marks
        shown |= {"by": answer.given.by, "skipped": marks is None, "types": answer.given.types}
        return shown if marks is None else shown | {"intent": None} | marks.to_json(passage.text)

    def _snapshot(self) -> Snapshot:
        answers = self.store.answers.values()
        return Snapshot(
            self.store.revision,
            self._given,
            chosen=_examples_of(each for each in answers if not each.offer.passage.is_reserved),
            random=_examples_of(each for each in answers if each.offer.passage.is_reserved),
            offered={id: offer.passage for id, offer in self.store.offers.items()},
        )

    def _score(self, random: Sequence[Example]) -> Score:
        """Score the models, unless neither they nor the random answers have changed."""
        rounds = self.learner.rounds
        state = (len(rounds), random)
        last_state, scored = self._last_score
        if state != last_state:
            scored = score(rounds, random, has_types=bool(self.store.schema.types))
            self._last_score = state, scored
        return scored


def check_type_name(name: str) -> None:
    if not name or name == OUTSIDE or not name.isprintable() or len(name) > _LONGEST_NAME:
        rule = f"a name has 1 to {_LONGEST_NAME} characters on one line, and is not {OUTSIDE}"
        raise DataError("", f"{shorten(name)!r} cannot name a type: {rule}")


def _described(names: Mapping[str, str]) -> list[Json]:
    return [{"name": name, "description": description} for name, description in names.items()]


def _examples_of(answers: Iterable[Answer]) -> list[Example]:
    return [answer.example for answer in answers if answer.example]


def _searched_text(answer: Answer) -> str:
    marks = answer.given.marks
    labels = ["skipped"] if marks is None else [marks.intent or "", *(span.label for span in marks.spans)]
    return " ".join([answer.offer.passage.text, answer.given.by, *labels]).casefold()


def _with_interval(name: str, estimate: IntervalEstimate | None) -> Json:
    if estimate is None:
        return {name: None, f"{name}-interval": None}
    return {name: estimate.value, f"{name}-interval": [estimate.low, estimate.high]}
