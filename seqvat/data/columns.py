"""Inputs beside the words, with one value a word. The marker of a predicate, for semantic roles, is one."""

from collections.abc import Collection, Sequence
from typing import Any, TypeGuard

from seqvat.common.errors import DataError
from seqvat.data.sentence import Sentence
from seqvat.data.text import Offsets

PREDICATE = "predicate"
"""The name of the column that marks the predicate whose roles are wanted."""

MARKED, UNMARKED = "PRED", "_"

_BLANKS = (UNMARKED, "0", "-", "O")


def is_character_span(value: Any) -> TypeGuard[Sequence[int]]:
    """Return whether a record's field is [start, end]."""
    return isinstance(value, list | tuple) and len(value) == 2 and all(type(each) is int for each in value)


def marking(span: Sequence[int], offsets: Offsets, where: object, known: Collection[str] = ()) -> list[str]:
    """Return the column that marks the words within a span of characters, in the two values that a model knows."""
    start, end = span
    if not any(first < end and start < last for first, last in offsets) or not 0 <= start < end <= offsets[-1][1]:
        raise DataError(where, f"[{start}, {end}] is not the start and end of any words of the text, in characters")
    unmarked = next((value for value in known if value in _BLANKS), UNMARKED)
    marked = next((value for value in known if value not in _BLANKS), MARKED)
    return [marked if first < end and start < last else unmarked for first, last in offsets]


def unseen_values(sentence: Sentence, column: str, known: Collection[str]) -> list[str]:
    """Return the values in a sentence's column that a model does not know.

    A column with only two known values is a marker, which says nothing once it is unknown, so there that is an error.
    """
    unseen = [value for value in sentence.columns[column] if value not in known]
    if unseen and len(known) == 2:
        expected = " and ".join(map(repr, known))
        raise DataError(sentence.where(), f"`{column}` holds {unseen[0]!r}, and the model knows only {expected} there")
    return unseen
