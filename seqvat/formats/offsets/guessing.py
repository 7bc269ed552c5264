"""How a file counts its offsets, settled once from all its spans.

A span fits a way of counting if it then holds the text that it quotes; failing quotes, if it cuts no word.
"""

import re
from collections.abc import Mapping, Sequence
from typing import NoReturn, get_args

from seqvat.common.errors import DataError
from seqvat.data.spans import Span
from seqvat.formats.findings import Findings
from seqvat.formats.offsets.counting import Counting, SpanRecord, Unit, follows_a_prefix, is_quote

Fits = Mapping[Counting, Sequence[bool]]

_OVER_TEXT = [Counting(unit, inclusive) for inclusive in (False, True) for unit in get_args(Unit) if unit != "words"]
_NEARLY_ALL = 0.9
_ENOUGH_SPANS = 20  # so many that some would be one word long
_CLINGING_MARK = re.compile(r"[^\W\d_]{4}(?:[,;:!?](?!\S)|\.$)")


def settle_counting(
    records: Sequence[SpanRecord],
    findings: Findings,
    *,
    usual: Counting = Counting(),  # noqa: B008
    unit: Unit | None = None,
    inclusive: bool | None = None,
    knows_the_tool: bool = False,
) -> Counting:
    """Return how a file counts its offsets: the `usual` way, unless its spans show another.

    `unit` and `inclusive` are what the user has fixed. With `knows_the_tool`, the usual way is never in doubt.
    """
    usual = Counting(unit or usual.unit, usual.inclusive if inclusive is None else inclusive)
    units = [unit] if unit else get_args(Unit)
    ends = [False, True] if inclusive is None else [inclusive]
    choices = list(dict.fromkeys([usual, *(Counting(each, end) for end in ends for each in units)]))
    # A copy of a record is no further evidence.
    records = list({(record.text, *record.spans): record for record in records if record.spans}.values())
    if len(choices) == 1 or not records:
        return usual
    by_quotes = counting_by_quotes(records, choices)
    if by_quotes:
        return by_quotes
    has_every_quote = all(span.quoted and span.quoted in each.text for each in records for span in each.spans)
    if usual.unit != "words" and has_every_quote:
        return usual  # the offsets drift, as a language model's do, and the quotes will place the spans

    if usual.unit != "words" and all(_fit_words(records, usual, is_usual=True)):
        return usual
    fits = {choice: _fit_words(records, choice, is_usual=choice == usual) for choice in choices}
    counting = _most_fitting(fits, usual, is_quoted=False)
    if knows_the_tool and counting == usual:
        return usual
    if counting.unit == "words":
        _refuse_doubtful_positions(records, fits, counting, usual)
    elif unit is None:
        _refuse_if_most_cut_words(records, fits, counting)
    if counting != usual and not counting.unit == usual.unit == "words":
        findings.add("offsets recounted", records[0].location.file, f"they fit the words only as {counting}")
    return counting


def counting_by_quotes(records: Sequence[SpanRecord], choices: Sequence[Counting] = _OVER_TEXT) -> Counting | None:
    """Return the one of `choices`, perhaps counted from 1, under which most spans hold their quotes, or None.

    The first of the choices is the usual one.
    """
    usual, total = choices[0], sum(len(record.spans) for record in records)
    if all(span.quoted is None for record in records for span in record.spans):
        return None
    if all(_fit_quotes(records, usual)):
        return usual
    choices = [*choices, *(choice._replace(first=1) for choice in choices)]
    fits = {choice: _fit_quotes(records, choice) for choice in choices}
    counting = _most_fitting(fits, usual, is_quoted=True)
    return counting if 2 * sum(fits[counting]) > total else None


def _most_fitting(fits: Fits, usual: Counting, *, is_quoted: bool) -> Counting:
    """Return the way of counting that the spans fit best, or the usual one if none is clearly better.

    Another unit moves only the spans after an unusual character, so it wins if it mends more of them than it breaks.
    Any other change moves every span, and wins only if it mends over half of them.
    """

    def count(choice: Counting) -> int:
        return sum(fits[choice])

    def kind(choice: Counting) -> object:
        return "words" if choice.unit == "words" else (choice.inclusive, choice.first)

    in_another_unit = max((choice for choice in fits if kind(choice) == kind(usual)), key=count)
    broken = sum(before and not after for before, after in zip(fits[usual], fits[in_another_unit], strict=True))
    if count(in_another_unit) - count(usual) <= broken:
        in_another_unit = usual
    best, total = max(fits, key=count), len(fits[usual])
    is_beyond_chance = is_quoted or (total > 1 and count(best) >= _NEARLY_ALL * total)
    return best if is_beyond_chance and 2 * (count(best) - count(in_another_unit)) > total else in_another_unit


def _fit_quotes(records: Sequence[SpanRecord], counting: Counting) -> list[bool]:
    """Return for each span whether it holds its quote under this way of counting."""
    fits = []
    for record in records:
        text = counting.text(record)
        for written, span in zip(record.spans, counting.places(record), strict=True):
            quoted, held = written.quoted or "", text[span.start : span.end] if span else ""
            starts_early = counting.first and held[:1].isspace()  # or " egg" would show that "eggs" counts from 1
            fits.append(bool(quoted) and not starts_early and is_quote(quoted.casefold(), held.casefold()))
    return fits


def _fit_words(records: Sequence[SpanRecord], counting: Counting, *, is_usual: bool) -> list[bool]:
    """Return for each span whether it covers whole words under this way of counting.

    People do select the space before a word, but that is no evidence for an unusual way of counting.
    """

    def fits(span: Span | None, record: SpanRecord) -> bool:
        if span is None or counting.unit == "words":
            return span is not None and span.start < span.end
        held = record.text[span.start : span.end]
        is_filled = bool((held if is_usual else held[:1]).strip())
        return is_filled and not _is_bad_start(record, span.start) and not _is_bad_edge(record, span.end)

    return [fits(span, record) for record in records for span in counting.places(record)]


def _is_bad_start(record: SpanRecord, start: int) -> bool:
    return _is_bad_edge(record, start) and not follows_a_prefix(record.text, start)


def _is_bad_edge(record: SpanRecord, edge: int) -> bool:
    """Return whether this place cuts a word. That between the 200 and the g of 200g does not."""
    return record.cuts_a_word(edge) and not (record.text[edge - 1].isdecimal() and record.text[edge].isalpha())


def _refuse_doubtful_positions(records: Sequence[SpanRecord], fits: Fits, counting: Counting, usual: Counting) -> None:
    """Raise an error if the offsets seem to count words, but could be read in another way too."""
    unsplit = [record for record in records if not record.words and _CLINGING_MARK.search(record.text)]
    if usual.unit != "words" and 10 * len(unsplit) > len(records):
        _refuse(unsplit[0], "the offsets seem to count words, but the text is not split", "offset_unit: 'words'")
    other = fits.get(counting._replace(inclusive=not counting.inclusive))
    if other == fits[counting] and len(other) < _ENOUGH_SPANS and counting != usual._replace(inclusive=True):
        problem = "the offsets count words, and nothing shows whether a span's end is its last word or the next"
        _refuse(records[0], problem, "inclusive_ends: true or false")


def _refuse_if_most_cut_words(records: Sequence[SpanRecord], fits: Fits, counting: Counting) -> None:
    """Raise an error if most spans start inside words. Those that only end inside them may be stems."""
    total = len(fits[counting])
    if 2 * sum(fits[counting]) >= total:
        return
    as_words = [sum(fit) for choice, fit in fits.items() if choice.unit == "words"]
    if records[0].words and max(as_words, default=0) == total:
        _refuse(records[0], "the offsets cut words, and may count words", "offset_unit: 'words' or 'characters'")
    slipped = [
        record
        for record in records
        for span in counting.places(record)
        if span and record.text[span.start - 1 : span.start + 1].isalpha() and _is_bad_start(record, span.start)
    ]
    if len(slipped) > max(1, total / 2):
        problem = f"{len(slipped):,} of {total:,} spans start inside a word, and no usual way of counting mends that"
        has_quotes = all(span.quoted for record in records for span in record.spans)
        by_text = ", or 'none' to find the spans by their text" if has_quotes else ""
        _refuse(slipped[0], problem, f"offset_unit: 'characters' if that is meant{by_text}")


def _refuse(record: SpanRecord, problem: str, option: str) -> NoReturn:
    raise DataError(record.location, f"{problem}; set dataset_reader.{option}")
