"""Which column holds what, judged by its name and its content."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby, pairwise

from seqvat.data.schemes import split_tag
from seqvat.errors import DataError

WORD_NAMES = {"word", "words", "token", "tokens", "form", "text", "surface", "orth"}
TAG_NAMES = {
    "tag",
    "tags",
    "label",
    "labels",
    "ner",
    "nertag",
    "nertags",
    "ne",
    "entity",
    "slot",
    "slots",
    "bio",
    "iob",
    "gold",
    "class",
}
POS_NAMES = {"pos", "upos", "postag", "postags", "chunk", "chunktag"}
_SENTENCE_NAME = re.compile(r"(sentence|sent|utterance|utt)(id|idx|index|no|num|number)?")
_CHUNK_TYPES = {"", "NP", "VP", "PP", "ADJP", "ADVP", "SBAR", "PRT", "CONJP", "INTJ", "LST", "UCP"}


def simplify(name: str) -> str:
    return re.sub("[^a-z]", "", name.lower())


@dataclass(frozen=True)
class Column:
    number: int  # from 0
    name: str
    values: Sequence[str]
    unknown_tag: str | None = None

    def __str__(self) -> str:
        return f"{self.number} ({self.name or ', '.join(list(self.distinct)[:3])})"

    @cached_property
    def distinct(self) -> dict[str, None]:
        return dict.fromkeys(self.values)

    @cached_property
    def holds_span_tags(self) -> bool:
        tags = [value not in ("b", "i") and split_tag(value) for value in self.values if value != self.unknown_tag]
        return 3 * sum(map(bool, tags)) >= 2 * len(tags) > 0

    @property
    def holds_chunks(self) -> bool:
        types = {(split_tag(value) or ("", ""))[1] for value in self.distinct}
        return {""} < types | {""} <= _CHUNK_TYPES

    @property
    def is_upper_case(self) -> bool:
        return "".join(self.distinct).isupper()

    @cached_property
    def counts_rows(self) -> bool:
        """1, 2, 3, perhaps starting again with each sentence."""
        if not all(value.isdecimal() and len(value) < 12 for value in self.distinct):
            return False
        steps = [(int(a), int(b)) for a, b in pairwise(self.values)]
        rises = sum(b == a + 1 for a, b in steps)
        return not steps or (
            3 * rises > len(steps) and rises + sum(b <= 1 and b != a + 1 for a, b in steps) >= 0.9 * len(steps)
        )

    @property
    def is_named_sentence(self) -> bool:
        return bool(_SENTENCE_NAME.fullmatch(simplify(self.name)))

    @cached_property
    def numbers_sentences(self) -> bool:
        """Runs of one id that never comes back, written on every row or on the first."""
        if self.is_named_sentence:
            return True
        filled = [value for value in self.values if value]
        runs = [value for value, _ in groupby(filled)]
        are_ids = bool(self.values[0]) and all(re.search(r"\d", value) and not split_tag(value) for value in runs)
        return are_ids and len(runs) == len(set(runs)) and 1.5 * len(runs) <= len(self.values)


def find_roles(columns: Sequence[Column], word: Column | None, tag: Column | None, path: str) -> tuple[Column, Column]:
    """The word and tag columns; either may be given."""
    free = [column for column in columns if column not in (word, tag)]
    needed = [word, tag].count(None)
    for is_bookkeeping in (
        lambda column: column.numbers_sentences or column.counts_rows,
        lambda column: len(column.distinct) == 1 < len(column.values) and not column.holds_span_tags,
    ):
        for column in filter(is_bookkeeping, list(free)):
            if len(free) > needed:
                free.remove(column)
    word = word or _only_named(free, WORD_NAMES - {"text"}) or _only_named(free, WORD_NAMES)
    free = [column for column in free if column is not word]
    tag = tag or _find_tag(free, word, path)
    free = [column for column in free if column is not tag]
    if word is None and not free:
        raise DataError(path, "no column is left for the words; set word_column of the 'columns' reader")
    return word or _find_word([column for column in free if not column.holds_span_tags] or free), tag


def _find_tag(free: Sequence[Column], word: Column | None, path: str) -> Column:
    spans = [column for column in free if column.holds_span_tags]
    if named := _only_named(spans, TAG_NAMES) or (not spans and _only_named(free, TAG_NAMES)):
        return named
    # CoNLL-2003 has chunks beside the entities that it is about.
    candidates = [column for column in spans if not column.holds_chunks] or spans
    if not candidates:
        word = word or _find_word(free)
        others = [column for column in free if column is not word]
        tag_like = [
            c
            for c in others
            if c.is_upper_case or simplify(c.name) in POS_NAMES or 2 * len(c.distinct) < len(word.distinct)
        ]
        candidates = tag_like or others
    if len(candidates) != 1:
        raise DataError(
            path,
            f"the tags could be in column {' or '.join(map(str, candidates or free))}. Say which, counting from 0: "
            f"dataset_reader: {{type: 'columns', tag_column: {(candidates or free)[0].number}}}",
        )
    return candidates[0]


def _find_word(free: Sequence[Column]) -> Column:
    """The first column that is about as varied as any, and not in capitals if another is not."""
    most = max(len(column.distinct) for column in free)
    varied = [column for column in free if len(column.distinct) >= 0.7 * most]
    return next((column for column in varied if not column.is_upper_case), varied[0])


def _only_named(columns: Sequence[Column], names: set[str]) -> Column | None:
    named = [column for column in columns if simplify(column.name) in names]
    return named[0] if len(named) == 1 else None
