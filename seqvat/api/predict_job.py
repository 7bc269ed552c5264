"""`seqvat.predict_files`, which is also the work of the `predict` command."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from seqvat.api.prediction_formats import Answers, FormatName, OutputFormat, chosen_format, output_format_of
from seqvat.api.predictor import Predictor
from seqvat.api.workers import map_in_workers
from seqvat.common.errors import DataError
from seqvat.common.output import is_stream, output
from seqvat.formats.documents import has_pdf
from seqvat.formats.files import STDIN
from seqvat.formats.queries import between_pauses
from seqvat.formats.texts_to_tag import BadRecords, InputFormat, InputRecord, OnError, TextsToTag
from seqvat.inference.numpy_engine import NumpyEngine
from seqvat.inference.predictor import windows


def predict_files(
    model: Predictor,
    source: str | Path,
    output_file: str | Path | None = None,
    *,
    output_format: FormatName | None = None,
    rows_by: str | None = None,
    top_k: int = 0,
    min_probability: float = 0.0,
    on_error: OnError = "stop",
    input_format: InputFormat = "auto",
    text_column: str | None = None,
    id_column: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    pretokenized: bool = False,
    workers: int | None = 1,
) -> None:
    """Tag a file, a folder or a glob as `seqvat predict` does, and write to `output_file` or to standard output.

    The arguments are the command's flags. A small model can tag in several processes: `workers` of them, or with None
    one for each core. They import your script, so it then needs `if __name__ == "__main__":` around its work.
    """
    source = str(source)
    path = None if output_file is None else Path(output_file)
    texts = TextsToTag(
        format=input_format,
        text_column=text_column,
        id_column=id_column,
        sheet=sheet,
        encoding=encoding,
        pretokenized=pretokenized,
        extra_columns=model.description.places_of_columns,
    )
    layout = output_format_of(
        chosen_format(output_format, path, rows_by),
        model,
        title=f"Predictions for {source}",
        is_file=path is not None and not is_stream(path),
        is_in_source=path is not None and _lies_among(path, source),
        rows_by=rows_by,
        has_pages=has_pdf(source),
    )
    bad_records = BadRecords(on_error)
    tag = _ChunkTagger(model, layout, top_k, min_probability, bad_records.stop_the_job)
    if source == STDIN or not isinstance(model.stored, NumpyEngine):  # other engines use every core by themselves
        workers = 1

    with output(path, inputs=[source], keep_unfinished=True) as write, layout.writing(write) as add:
        for run in between_pauses(texts.read(source), source):
            for tagged in map_in_workers(tag, windows(run, InputRecord.rough_length), workers):
                add(tagged.output)
                for error in tagged.errors:
                    bad_records.meet(error)
    bad_records.log_total()


class _TaggedChunk(NamedTuple):
    output: Any
    """As the output format lays it out."""
    errors: list[DataError]


@dataclass(frozen=True)
class _ChunkTagger:
    """Tags some records and lays out their output. It is what a worker is sent."""

    model: Predictor
    layout: OutputFormat
    top_k: int
    min_probability: float
    stops_at_an_error: bool

    def __call__(self, records: Sequence[InputRecord]) -> _TaggedChunk:
        predictions = self.model.predictions_or_errors(
            [record.query for record in records],
            [record.location for record in records],
            top_k=self.top_k,
            min_probability=self.min_probability,
        )
        answers: Answers = []
        errors = []
        for record, answer in zip(records, predictions, strict=True):
            if not isinstance(answer, DataError):
                answers.append((record.id, answer))
                continue
            errors.append(answer)
            if self.stops_at_an_error:
                break
            answers.append((record.place, answer))
        return _TaggedChunk(self.layout.lay_out(answers), errors)


def _lies_among(path: Path, source: str) -> bool:
    """Return whether a rerun on the folder or glob `source` would meet the file at `path`."""
    return path.resolve().is_relative_to(Path(source).resolve()) or path.match(source or STDIN)
