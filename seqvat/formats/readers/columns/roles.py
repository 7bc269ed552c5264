"""Which column holds what, judged by its name and its content."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby, pairwise

from seqvat.common.errors import DataError
from seqvat.data.spans import split_tag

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
_TYPED_TAG = re.compile(r"[BIMELSUb][-_].")
_CHUNK_TYPES = {"NP", "VP", "PP", "ADJP", "ADVP", "SBAR", "PRT", "CONJP", "INTJ", "LST", "UCP"}


def simplify(name: str) -> str:
    """Return a heading's letters alone, in lower case."""
    return re.sub("[^a-z]", "", name.lower())


@dataclass(frozen=True)
class Column:
    """One column of the first rows of a file."""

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
        """Whether most values are span tags. "I" and "e-mail" parse as tags too, so one must be plainly a tag."""
        known = [value for value in self.values if value != self.unknown_tag]
        share = sum(value not in ("b", "i") and bool(split_tag(value)) for value in known) / max(len(known), 1)
        if any(map(_TYPED_TAG.match, self.distinct)):
            return share >= 2 / 3
        return share >= 0.9 and ("O" in self.distinct or "o" in self.distinct or {"B", "I"} <= self.distinct.keys())

    @property
    def holds_phrases(self) -> bool:
        return 2 * sum(" " in value for value in self.values) > len(self.values)

    @property
    def is_constant(self) -> bool:
        return len(self.distinct) == 1 < len(self.values)

    @property
    def holds_chunks(self) -> bool:
        types = {(split_tag(value) or ("", ""))[1] for value in self.distinct} - {""}
        return bool(types) and types <= _CHUNK_TYPES

    @property
    def is_upper_case(self) -> bool:
        return "".join(self.distinct).isupper()

    @cached_property
    def counts_rows(self) -> bool:
        """Whether it holds 1, 2, 3 and so on, perhaps starting again with each sentence."""
        if not all(value.isdecimal() and len(value) < 12 for value in self.distinct):
            return False
        steps = [(int(a), int(b)) for a, b in pairwise(self.values)]
        rises = sum(b == a + 1 for a, b in steps)
        restarts = sum(b <= 1 and b != a + 1 for a, b in steps)
        return not steps or (3 * rises > len(steps) and rises + restarts >= 0.9 * len(steps))

    @property
    def is_named_sentence(self) -> bool:
        return bool(_SENTENCE_NAME.fullmatch(simplify(self.name)))

    @cached_property
    def numbers_sentences(self) -> bool:
        """Whether it holds the id of each sentence, on every row or only on the first."""
        if self.is_named_sentence:
            return True
        filled = [value for value in self.values if value]
        runs = [value for value, _ in groupby(filled)]
        if not self.values[0] or len(runs) == len(self.values) or any(map(split_tag, runs)):
            return False
        have_digits = all(re.search(r"\d", value) for value in runs)
        never_return = len(runs) == len(set(runs))
        mean_length = len(self.values) / len(runs)
        if self.counts_rows or (self.number > 0 and simplify(self.name) != "id"):
            return have_digits and never_return and mean_length >= 1.5
        # Ids mostly come first, so less evidence will do there: they may be names, or start again in each document.
        if have_digits:
            return never_return or mean_length >= 2
        return never_return and mean_length >= 2 and not self.is_upper_case


def find_roles(columns: Sequence[Column], word: Column | None, tag: Column | None, path: str) -> tuple[Column, Column]:
    """Return the columns of the words and of the tags. Either may be given."""
    free = [column for column in columns if column not in (word, tag)]
    needed = [word, tag].count(None)
    bookkeeping = [column for column in free if column.numbers_sentences or column.counts_rows]
    padding = [column for column in free if column.is_constant and not column.holds_span_tags]
    for column in (*bookkeeping, *padding):
        if len(free) > needed:  # in a tiny file, the words may look like either
            free = [other for other in free if other is not column]
    word = word or _only_named(free, WORD_NAMES - {"text"}) or _only_named(free, WORD_NAMES)
    free = [column for column in free if column is not word]
    tag = tag or _find_tag(free, word, path)
    free = [column for column in free if column is not tag and not column.is_named_sentence]
    if word is None and not free:
        raise DataError(path, "no column is left for the words; set word_column of the 'columns' reader")
    return word or _find_word([column for column in free if not column.holds_span_tags] or free), tag


def find_sentence_markers(
    columns: Sequence[Column], word: Column, given_id: Column | None, *, has_breaks: bool
) -> tuple[list[Column], list[Column]]:
    """Return the columns that hold a sentence's id, and those that count its words."""
    ids, counters = [given_id] if given_id else [], []
    for column in columns:
        # After the words, a marker of 0s and 1s may look like either. Blank lines show that no id is needed.
        leads = column.number < word.number or column.is_named_sentence
        if column.numbers_sentences and not given_id and (leads or not has_breaks):
            ids.append(column)
        elif column.counts_rows and (leads or len(column.distinct) > 2):
            counters.append(column)
    return ids, counters


def _find_tag(free: Sequence[Column], word: Column | None, path: str) -> Column:
    """Return the one of these columns that holds the tags, or raise an error that says how to name it."""
    spans = [column for column in free if column.holds_span_tags]
    named = _only_named(spans or free, TAG_NAMES)
    if named:
        return named
    # CoNLL-2003 has chunks beside the entities that it is about.
    candidates = [column for column in spans if not column.holds_chunks] or spans
    if not candidates:
        word = word or _find_word(free)
        others = [column for column in free if column is not word]
        candidates = [column for column in others if _could_be_plain_tags(column, word) and not column.holds_phrases]
        if len(candidates) != 1 and len(others) == 1:
            return others[0]
        if len(candidates) != 1 and word.holds_phrases:
            raise DataError(
                path, f"column {word} holds whole sentences, and no column has a tag for each of their words"
            )
        if not candidates:
            raise DataError(
                path,
                f"no column looks like tags for the words in column {word}. "
                "If one holds them, set word_column and tag_column, counting from 0.",
            )
    if len(candidates) != 1:
        raise DataError(
            path,
            f"the tags could be in column {' or '.join(map(str, candidates))}. Say which, counting from 0: "
            f"dataset_reader: {{type: 'columns', tag_column: {candidates[0].number}}}",
        )
    return candidates[0]


def _could_be_plain_tags(column: Column, word: Column) -> bool:
    is_repetitive = 2 * len(column.distinct) < len(word.distinct)
    return is_repetitive or column.is_upper_case or simplify(column.name) in POS_NAMES


def _find_word(free: Sequence[Column]) -> Column:
    """Return the first column that is about as varied as any, and not in capitals if another is not."""
    most = max(len(column.distinct) for column in free)
    varied = [column for column in free if len(column.distinct) >= 0.7 * most]
    return next((column for column in varied if not column.is_upper_case), varied[0])


def _only_named(columns: Sequence[Column], names: set[str]) -> Column | None:
    """Return the column with one of these headings, if there is exactly one."""
    named = [column for column in columns if simplify(column.name) in names]
    return named[0] if len(named) == 1 else None
