"""Probable labelling mistakes as a person reads them: in `suspects.csv`, and on the page."""

from collections.abc import Sequence

from seqvat.data.spans import Span, from_layers
from seqvat.evaluation.suspects import Suspect
from seqvat.reports.error_cases import DrawnLine, ErrorCase
from seqvat.reports.excerpts import RecordText
from seqvat.reports.locations import Locator
from seqvat.reports.markups import to_csv
from seqvat.reports.pages import Mark, shown_probability

_COLUMNS = (
    "file",
    "line",
    "id",
    "problem",
    "given_label",
    "given_text",
    "given_probability",
    "suggested_label",
    "suggested_text",
    "suggested_probability",
    "start",
    "end",
    "sentence",
)


def as_csv(suspects: Sequence[Suspect]) -> str:
    """Write a row for each suspect, under a header that is there even if there is none."""
    if not suspects:
        return ",".join(_COLUMNS) + "\n"
    return to_csv([dict(zip(_COLUMNS, _cells(suspect), strict=True)) for suspect in suspects])


def as_case(suspect: Suspect, locator: Locator) -> ErrorCase:
    """Draw what the file says above what the model suggests, each among the file's other spans."""
    sentence = suspect.sentence
    text = RecordText.of(sentence)
    given = text.in_characters(suspect.given) if suspect.given else None
    suggested = text.in_characters(suspect.suggested) if suspect.suggested else None
    in_doubt = [span for span in (given, suggested) if span]
    start, end = text.around(in_doubt)

    context = []
    for over_words in from_layers([sentence.tags or (), *sentence.inner_tags]):
        span = text.in_characters(over_words)
        if span not in in_doubt and span.start < end and start < span.end:
            context.append(Mark(*span, is_faint=True))

    def line(caption: str, span: Span | None) -> DrawnLine:
        marks = [*context, Mark(*span)] if span else context
        return DrawnLine(caption, text.excerpt(start, end, marks))

    lines = [line("file", given), line(f"model {shown_probability(suspect.held_out.suggested)}", suggested)]
    where = locator.describe(text, locator.index_of(sentence), text.in_characters(suspect.span))
    return ErrorCase(where, lines, [suspect.problem])


def _cells(suspect: Suspect) -> list[object]:
    text = RecordText.of(suspect.sentence)

    def label_and_text(span: Span | None) -> tuple[str, str]:
        if span is None:
            return "", ""
        start, end, label = text.in_characters(span)
        return label, text.text[start:end]

    file, _, line = suspect.sentence.where(suspect.span.start).rpartition(":")
    start, end, _ = text.in_characters(suspect.span)
    sentence = text.text[text.offsets[0][0] : text.offsets[-1][1]]
    return [
        file,
        line,
        suspect.sentence.source.id,
        suspect.problem,
        *label_and_text(suspect.given),
        suspect.held_out.given,
        *label_and_text(suspect.suggested),
        suspect.held_out.suggested,
        start,
        end,
        sentence,
    ]
