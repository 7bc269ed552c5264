"""Which text to ask about next."""

import math
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain

from seqvat.evaluation.selection import Neighbours
from seqvat.inference.predictor import BasePredictor
from seqvat.inference.readings import confidence_of
from seqvat.labelling.passages import Passage
from seqvat.teaching.annotating import CUTTER

_QUEUE_LENGTH = 200
_WORDS_TO_TURN_TO_A_TEXT = 3  # the effort that even the shortest text takes

# Random texts cost least at the start, when a model can neither choose well nor suggest much.
_EARLY_RANDOM_TEXTS = 30
_EARLY_PERIOD, _LATER_PERIOD = 3, 8


def is_random_turn(offered: int) -> bool:
    """Return whether the text that follows so many others is a random one."""
    early_turns = _EARLY_RANDOM_TEXTS * _EARLY_PERIOD
    if offered < early_turns:
        return (offered + 1) % _EARLY_PERIOD == 0
    return (offered + 1 - early_turns) % _LATER_PERIOD == 0


def rank_by_doubt(model: BasePredictor, candidates: Sequence[Passage], labelled: Iterable[str]) -> list[str]:
    """Return the ids of the texts with the most doubt for each word of effort, which is

        -log p(the best answer) / (words + a few)

    A near-duplicate of a labelled text, or of one that ranks higher, is passed over.
    """
    queries = [model.prepare(passage.text) for passage in candidates]
    readings = model.read_sentences([query.sentences for query in queries], top_k=1)
    doubts = {}
    for passage, query, of_sentences in zip(candidates, queries, readings, strict=True):
        surprise = -math.log(max(confidence_of(of_sentences), 1e-12))
        doubts[passage] = surprise / (len(query.offsets) + _WORDS_TO_TURN_TO_A_TEXT)

    taken = Neighbours()
    for text in labelled:
        taken.add(CUTTER.tokenizer.split(text))
    queue: list[str] = []
    for passage in sorted(doubts, key=doubts.__getitem__, reverse=True):
        words = CUTTER.tokenizer.split(passage.text)
        if not taken.has_one_like(words):
            taken.add(words)
            queue.append(passage.id)
        if len(queue) == _QUEUE_LENGTH:
            break
    return queue


class PassagePool:
    """The sentences of the input, in two parts: those that are reserved for scoring, and those to choose from."""

    def __init__(self, passages: Sequence[Passage]) -> None:
        self.all = passages
        self.reserved = [passage for passage in passages if passage.is_reserved]
        self.to_choose_from = {passage.id: passage for passage in passages if not passage.is_reserved}

    def random(self, taken: Collection[str]) -> Iterator[Passage]:
        """Yield the reserved texts that are not `taken`, in their random order."""
        return (passage for passage in self.reserved if passage.id not in taken)

    def chosen(self, queue: Sequence[str], taken: Collection[str]) -> Iterator[Passage]:
        """Yield the other texts that are not `taken`: first those in `queue`, and then all in their random order."""
        ids = chain(queue, self.to_choose_from)
        return (self.to_choose_from[id] for id in ids if id in self.to_choose_from and id not in taken)
