"""Asking a teacher about texts before a person comes to them, since it may take seconds to answer."""

import logging
from collections.abc import Iterable
from itertools import islice

from seqvat.data.spans import Span
from seqvat.labelling.examples import Marks
from seqvat.labelling.passages import Passage
from seqvat.teaching.teacher import CachingTeacher

logger = logging.getLogger(__name__)

_BATCH = 8


class TeacherAhead:
    """Keeps a few texts ready with a teacher's marks. One thread calls `ask`, and any may call the rest."""

    def __init__(self, teacher: CachingTeacher) -> None:
        self._teacher = teacher
        self.marks: dict[str, Marks] = {}
        """For each text that it was asked about, by id. They are empty where it gave no answer."""

    def batch_from(self, upcoming: Iterable[Passage], *, offered: Iterable[str]) -> list[Passage]:
        """Return the texts to ask about now, which are none while enough are ready."""
        if self._teacher.stopped_by or len(self.marks.keys() - offered) >= _BATCH:
            return []
        new = (passage for passage in upcoming if passage.id not in self.marks)
        return list(dict.fromkeys(islice(new, _BATCH)))

    def ask(self, passages: list[Passage]) -> None:
        answers = self._teacher.ask(passage.text for passage in passages)
        found = dict.fromkeys((passage.id for passage in passages), Marks())
        for passage in passages:
            if passage.text in answers:
                answer = answers[passage.text]
                found[passage.id] = Marks(tuple(Span(*span) for span in answer.spans), answer.intent)
        self.marks = self.marks | found
        if self._teacher.stopped_by:
            logger.warning("The teacher suggests no more: %s", self._teacher.stopped_by)
