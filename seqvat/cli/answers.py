"""The work of `predict`, from records to their output, in pieces that another process can take."""

from collections.abc import Callable, Sequence, Sized
from dataclasses import dataclass
from typing import NamedTuple

from seqvat.cli.inputs import prepare_record
from seqvat.common.errors import DataError
from seqvat.formats.inputs import InputRecord
from seqvat.inference.base_predictor import BasePredictor
from seqvat.inference.predictions import Prediction

_CHARACTERS_A_WORD = 6


class Answer(NamedTuple):
    output: str
    error: DataError | None = None


@dataclass(frozen=True)
class Answerer:
    predictor: BasePredictor
    layout: Callable[[object, Prediction | DataError], str]
    top_k: int
    min_probability: float

    def __call__(self, records: Sequence[InputRecord]) -> list[Answer]:
        prepared = [prepare_record(self.predictor, record) for record in records]
        queries = (query for _, query in prepared if not isinstance(query, DataError))
        predictions = self.predictor.stream(queries, top_k=self.top_k, min_probability=self.min_probability)
        return [
            Answer(self.layout(record_id, query), query)
            if isinstance(query, DataError)
            else Answer(self.layout(record_id, next(predictions)))
            for record_id, query in prepared
        ]


def words_in(record: InputRecord) -> int:
    """Roughly, since it has not been cut yet."""
    fields = () if isinstance(record.query, DataError) else record.query.values()
    return sum(
        len(each) // (_CHARACTERS_A_WORD if isinstance(each, str) else 1) for each in fields if isinstance(each, Sized)
    )
