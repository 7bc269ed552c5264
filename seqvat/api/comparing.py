"""`seqvat.compare`, which is also the work of the `compare` command."""

import logging
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from seqvat.api.predictor import Predictor, load
from seqvat.common.errors import DataError, SeqvatError
from seqvat.common.output import output
from seqvat.evaluation.disagreement import Disagreement
from seqvat.formats.readers.records.memory import location_of
from seqvat.formats.texts_to_tag import BadRecords, InputFormat, InputRecord, OnError, TextsToTag
from seqvat.inference.cutting import Query, as_record
from seqvat.inference.predictor import windows

logger = logging.getLogger(__name__)

_IN_MEMORY = "<texts>"


def compare(
    old: Predictor | str | Path,
    new: Predictor | str | Path,
    source: str | Path | Iterable[Query],
    *,
    report: str | Path | None = None,
    on_error: OnError = "stop",
    input_format: InputFormat = "auto",
    text_column: str | None = None,
    id_column: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    device: str = "auto",
) -> dict[str, Any]:
    """Return where two models differ on unlabelled text, as `seqvat compare` prints it.

    A model is a `Predictor`, or what `load` takes. `source` is a file, a folder or a glob, or the texts themselves.
    `report` names an HTML page to write. The other arguments are the command's flags.
    """
    if isinstance(source, str | Path):
        name = str(source)
        texts = TextsToTag(
            format=input_format, text_column=text_column, id_column=id_column, sheet=sheet, encoding=encoding
        )
        records = texts.read(name)
    else:
        name, records = _IN_MEMORY, _numbered(source)

    with output(None if report is None else Path(report), inputs=[name]) as write_report:
        old_model, new_model = (
            each if isinstance(each, Predictor) else load(each, device=device) for each in (old, new)
        )
        found = _disagreement(old_model, new_model, records, BadRecords(on_error))
        if report is not None:
            from seqvat.reports.disagreement_report import render_disagreement

            write_report(render_disagreement(f"Two models on {name}", [str(old), str(new)], found))
    return found.to_json()


def _disagreement(old: Predictor, new: Predictor, records: Iterable[InputRecord], bad: BadRecords) -> Disagreement:
    """Have both models tag the records, a window at a time."""
    found = _for_shared_outputs(old, new)
    for window in windows(records, InputRecord.rough_length):
        queries, locations = [record.query for record in window], [record.location for record in window]
        answers = (model.predictions_or_errors(queries, locations) for model in (old, new))
        for record, old_answer, new_answer in zip(window, *answers, strict=True):
            if isinstance(old_answer, DataError):
                bad.meet(old_answer)
            elif isinstance(new_answer, DataError):
                bad.meet(new_answer)
            else:
                found.add(record.id, old_answer, new_answer)
    bad.log_total()
    return found


def _for_shared_outputs(old: Predictor, new: Predictor) -> Disagreement:
    """Return an empty count of what both models predict, and warn of what only one does."""
    if old.tagset.has_spans != new.tagset.has_spans:
        raise SeqvatError("one of the models finds spans, and the other tags single words, so they cannot be compared")
    unshared = sorted(old.labels.keys() ^ new.labels.keys())
    if bool(old.relation_labels) != bool(new.relation_labels):
        unshared.append("relations")
    if unshared:
        logger.warning("Not compared, since only one of the models predicts it: %s.", ", ".join(unshared))
    has_relations = bool(old.relation_labels and new.relation_labels)
    return Disagreement(has_relations, [name for name in old.labels if name in new.labels])


def _numbered(texts: Iterable[Query]) -> Iterator[InputRecord]:
    for number, text in enumerate(texts, start=1):
        location = location_of(_IN_MEMORY, number)
        try:
            yield InputRecord(location, dict(as_record(text)), number)
        except DataError as error:
            yield InputRecord(location, DataError(location, error.problem), number)
