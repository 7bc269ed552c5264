"""The fields of a prediction, which is a plain dict, ready for JSON."""

from collections.abc import Iterator
from typing import NotRequired

from typing_extensions import TypedDict  # before Python 3.12, the server can describe no other

from seqvat.data.text import find_words

PAGES = "page_starts"
"""The key of a query that says where each page of its text starts."""


class PredictedSpan(TypedDict):
    """One span of a prediction."""

    label: str
    text: str
    start: int
    """Where it starts in the prediction's `text`, in characters. As in a slice, `end` is one past its last."""
    end: int
    token_start: int
    """The same in `words`."""
    token_end: int
    probability: float
    kb_id: NotRequired[str | None]
    """If its type has a catalogue: the id of the entry that it names, or None if it names none or several."""
    kb_similarity: NotRequired[float]
    """How like that entry it is spelt, from 0 to 1. With no id, how like the nearest."""
    kb_candidates: NotRequired[list[str]]
    """If it names several entries, their ids."""
    page: NotRequired[int]
    """In a PDF, the one that it starts on, from 1."""


class PredictedRelation(TypedDict):
    """One relation of a prediction."""

    label: str
    head: int
    """The place in `spans` of the span that it goes from."""
    tail: int
    probability: float
    """That it and both its spans are right."""


class Alternative(TypedDict):
    tags: list[str]
    probability: float


class RankedLabel(TypedDict):
    label: str
    probability: float


class SentenceLabel(TypedDict):
    label: str | None
    probability: float
    ranking: NotRequired[list[RankedLabel]]


class Prediction(TypedDict):
    """What a model says of one text. It is a plain dict; this class only tells a type checker of its keys."""

    id: NotRequired[str | int]
    """If the input had one."""
    text: str
    words: list[str]
    tags: list[str]
    spans: list[PredictedSpan]
    relations: NotRequired[list[PredictedRelation]]
    """From a model of relations."""
    labels: NotRequired[dict[str, SentenceLabel]]
    """From a model with sentence labels, such as `intent`: each one's `label` and `probability`."""
    tag_probabilities: NotRequired[list[float]]
    """From a model whose tags are not spans."""
    alternatives: NotRequired[list[Alternative]]
    """With `top_k`: the most probable `tags`, each with its `probability`."""
    uncertainty: NotRequired[float]
    """When texts are being chosen for labelling: from 0, if the model is sure, to 1."""


def labelled_parts(prediction: Prediction) -> Iterator[PredictedSpan]:
    """Yield a prediction's spans, or with plain tags each of its words in the form of a span."""
    if "tag_probabilities" not in prediction:
        yield from prediction["spans"]
        return
    words, offsets = prediction["words"], find_words(prediction["words"], prediction["text"]) or []
    for number, (start, end) in enumerate(offsets):
        yield PredictedSpan(
            label=prediction["tags"][number],
            text=words[number],
            start=start,
            end=end,
            token_start=number,
            token_end=number + 1,
            probability=prediction["tag_probabilities"][number],
        )
