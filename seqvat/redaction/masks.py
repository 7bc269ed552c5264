"""What is masked in a text, and which mask wins where several overlap."""

from collections.abc import Iterable, Iterator, Sequence
from enum import IntEnum
from typing import NamedTuple

ENCODED = "ENCODED"
"""The label of a run that was not decoded."""

_LONGEST_NAME = 1_000  # characters; without a limit, a long run of doubtful words would take quadratic time


class Reason(IntEnum):
    """Why characters are masked. Where masks overlap, the lower reason wins."""

    RULE = 0
    """A rule, a pattern or a whole column."""
    NAME = 1
    """A span of the model, or a name that stands again."""
    DOUBT = 2


class Mask(NamedTuple):
    start: int
    end: int  # exclusive
    label: str
    reason: Reason
    name: str
    """Its text, decoded."""
    is_repeat: bool = False


def apart(masks: Iterable[Mask], text: str) -> list[Mask]:
    """Return the masks in order, and without overlap.

    Each gets what those with a better reason, or longer ones, have left.
    """
    is_taken = bytearray(len(text))
    result = []
    for mask in sorted(masks, key=lambda mask: (mask.reason, mask.start - mask.end)):
        for start, end in _free_ranges(is_taken, mask.start, mask.end):
            rest = text[start:end]
            if (start, end) == (mask.start, mask.end):
                result.append(mask)
            elif rest.strip():
                start, end = end - len(rest.lstrip()), start + len(rest.rstrip())
                reason = mask.reason if any(map(str.isalnum, rest)) else Reason.DOUBT
                result.append(Mask(start, end, mask.label, reason, rest.strip()))
        is_taken[mask.start : mask.end] = b"\1" * (mask.end - mask.start)
    return sorted(result)


def joined(masks: Sequence[Mask], text: str, *, keeps_names_apart: bool) -> list[Mask]:
    """Make one mask of neighbours that are parts of one name."""
    result: list[Mask] = []
    for mask in masks:
        last = result[-1] if result else None
        if last is None or last.label != mask.label or text[last.end : mask.start] not in ("", " "):
            result.append(mask)
        elif _belong_together(last, mask, keeps_names_apart=keeps_names_apart):
            names = [each.name for each in (last, mask) if not _is_punctuation(each)]
            name = text[last.end : mask.start].join(names) or mask.name
            result[-1] = Mask(last.start, mask.end, mask.label, min(last.reason, mask.reason), name[:_LONGEST_NAME])
        else:
            result.append(mask)
    return result


def _belong_together(first: Mask, second: Mask, *, keeps_names_apart: bool) -> bool:
    """Return whether two masks side by side may be one.

    A pseudonym must not change for a doubtful word beside its name.
    """
    if _is_punctuation(first) or _is_punctuation(second):
        return True
    has_a_doubt = Reason.DOUBT in (first.reason, second.reason)
    if has_a_doubt and not keeps_names_apart:
        return True
    if Reason.RULE in (first.reason, second.reason):
        return False
    are_name_parts = all(" " not in each.name and not each.name.islower() for each in (first, second))
    return are_name_parts and (has_a_doubt or first.is_repeat or second.is_repeat)


def _is_punctuation(mask: Mask) -> bool:
    return mask.reason == Reason.DOUBT and not any(map(str.isalnum, mask.name))


def _free_ranges(is_taken: bytearray, start: int, end: int) -> Iterator[tuple[int, int]]:
    start = is_taken.find(0, start, end)
    while start >= 0:
        stop = is_taken.find(1, start, end)
        yield start, stop if stop >= 0 else end
        start = is_taken.find(0, stop, end) if stop >= 0 else -1
