"""Catalogue ids: the entry whose name is nearest to a span's text. NumPy alone, so that an export can carry it."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from seqvat.data.lexicon import Entries
from seqvat.data.prediction import PredictedSpan

Array = NDArray[Any]

MIN_SIMILARITY = 0.4

_POSTINGS = 30_000  # of a query's rarest trigrams, which nominate the entries that are compared in full
_COMPARED = 100
_WORD = re.compile(r"[^\W_]+")
_ACCENT = re.compile("[\u0300-\u036f]")
_PLURAL = re.compile(r"(?<=[a-z]{2}[a-hj-rtv-z])s\b")
_IN_BRACKETS = re.compile(r" ?\((\w[\w-]{1,9})[);,]")
_LONGEST_DEFINITION = 150  # characters


class Catalogue:
    """The lists that have ids, and the `mentions` of the labelled data: by type, each one's id."""

    def __init__(self, lists: Iterable[Entries] = (), mentions: Mapping[str, Mapping[str, str]] = {}) -> None:
        self.lists = [entries for entries in lists if entries.ids]
        self.mentions = mentions
        self.types = {*mentions, *(entries.label for entries in self.lists)}
        self._indexes: dict[str, _Index] = {}

    def link(self, text: str, spans: Sequence[PredictedSpan]) -> None:
        """Give an id to each span whose type has entries. An abbreviation is read as the text itself defines it."""
        if spans := [span for span in spans if span["label"] in self.types]:
            long_forms = abbreviations(text, spans)
            for span in spans:
                spelt_out = re.sub(r"[\w-]+", lambda word: long_forms.get(word[0], word[0]), span["text"])
                span["kb_id"], span["kb_similarity"] = self.nearest(spelt_out, span["label"])
                if span["kb_id"] is None and spelt_out != span["text"]:
                    span["kb_id"], span["kb_similarity"] = self.nearest(span["text"], span["label"])

    def nearest(self, mention: str, label: str) -> tuple[str | None, float]:
        """Of equals the first wins, and a labelled mention comes before a list's entry."""
        if label not in self._indexes:
            listed = (zip(each.phrases, each.ids, strict=True) for each in self.lists if each.label == label)
            self._indexes[label] = _Index(chain(self.mentions.get(label, {}).items(), *listed))
        id, similarity = self._indexes[label].nearest(mention)
        return id if similarity >= MIN_SIMILARITY else None, similarity


class _Index:
    """The similarity of two names is the cosine of their sets of character trigrams, each weighted by its rarity."""

    def __init__(self, entries: Iterable[tuple[str, str]]) -> None:
        self._as_written: dict[str, str] = {}
        for name, id in entries:
            if id:
                self._as_written.setdefault(name, id)
        self._found: dict[str, tuple[str | None, float]] = {}

    def nearest(self, mention: str) -> tuple[str | None, float]:
        if id := self._as_written.get(mention):  # which needs no index, and tells C++ from C
            return id, 1.0
        if len(self._found) > _POSTINGS:
            self._found = {}
        return self._found.get(mention) or self._found.setdefault(mention, self._search(mention))

    def _search(self, mention: str) -> tuple[str | None, float]:
        ids, trigrams, edges, holders, weights, norms = self._tables
        asked = np.unique(_trigrams([mention])[0])
        places = np.searchsorted(trigrams, asked).clip(max=len(trigrams) - 1)
        if not (len(trigrams) and len(places := places[trigrams[places] == asked])):
            return None, 0.0
        places = places[np.argsort(-weights[places], kind="stable")]
        lists = [holders[edges[place] : edges[place + 1]] for place in places]
        rare = max(1, int(np.searchsorted(np.cumsum(list(map(len, lists))), _POSTINGS)))
        entries, each = np.unique(np.concatenate(lists[:rare]), return_inverse=True)
        shared = np.bincount(each, weights[places[:rare]].repeat(list(map(len, lists[:rare]))))
        best = np.sort(np.argsort(-shared / norms[entries], kind="stable")[:_COMPARED])
        entries, shared = entries[best], shared[best]
        for place, own in zip(places[rare:], lists[rare:], strict=True):
            shared += weights[place] * (own[np.searchsorted(own, entries).clip(max=len(own) - 1)] == entries)
        unknown = (len(asked) - len(places)) * _weight(np.ones(()), len(ids))
        cosines = (shared / norms[entries] / np.sqrt(weights[places].sum() + unknown)).round(6)
        return ids[entries[cosines.argmax()]], min(1.0, float(cosines.max()))

    @cached_property
    def _tables(self) -> tuple[list[str], Array, Array, Array, Array, Array]:
        """The distinct trigrams in order, and for each the entries that hold it, from one edge to the next."""
        ids = list(self._as_written.values())
        codes, owners = _trigrams(list(self._as_written))
        pairs = codes << np.uint64(32) | owners.astype(np.uint64)
        pairs.sort()
        pairs = pairs[np.diff(pairs, prepend=pairs[:1] + np.uint64(1)) != 0]
        codes, holders = (pairs >> np.uint64(32)).astype(np.uint32), pairs.astype(np.uint32)
        edges = np.append(np.flatnonzero(np.diff(codes, prepend=codes[:1] + np.uint32(1))), len(codes))
        weights = _weight(np.diff(edges), len(ids))
        norms = np.sqrt(np.bincount(holders, weights.repeat(np.diff(edges)), len(ids)))
        return ids, codes[edges[:-1]].astype(np.uint64), edges, holders, weights, norms


def _weight(holders: Array, total: int) -> Array:
    """The square of the inverse document frequency."""
    return (1 + np.log((1 + total) / (1 + holders))) ** 2


def _trigrams(names: Sequence[str]) -> tuple[NDArray[np.uint64], NDArray[np.int64]]:
    """A 32-bit hash of each trigram of each word, and the name that it is in. Case, accents and plurals are dropped."""
    text = unicodedata.normalize("NFKD", "\n".join(name.replace("\n", " ") for name in names)).casefold()
    text = " " + re.sub(r"[^\w\n]+", " ", _PLURAL.sub("", _ACCENT.sub("", text))).replace("\n", " \n ") + " "
    points = np.frombuffer(text.encode("utf-32-le", "replace"), np.uint32)
    first, middle, last = points[:-2], points[1:-1], points[2:]
    is_in_a_word = middle > ord(" ")
    codes = (first * np.uint32(0x9E3779B1) + middle) * np.uint32(0x85EBCA6B) + last
    return codes[is_in_a_word].astype(np.uint64), (middle == ord("\n")).cumsum()[is_in_a_word]


def abbreviations(text: str, spans: Sequence[PredictedSpan]) -> dict[str, str]:
    """The long form of each that is defined as in "tardive dyskinesia (TD)".

    That is the span before the bracket if it has all the letters, with a word for the first. Otherwise it is what
    Schwartz and Hearst's rule finds.
    """
    long_forms, ending_at = dict[str, str](), {span["end"]: span["text"] for span in reversed(spans)}
    for bracket in _IN_BRACKETS.finditer(text):
        short, before = bracket[1], text[max(0, bracket.start() - _LONGEST_DEFINITION) : bracket.start()]
        letters, span = "".join(_WORD.findall(short.removesuffix("s"))).lower(), ending_at.get(bracket.start(), "")
        if short.islower() or letters.isdecimal() or not letters:
            continue
        words = before.split()[-min(len(short) + 5, 2 * len(short)) :]
        has_letters = {*letters} <= {*span.lower()} and any(
            word[0] == letters[0] for word in _WORD.findall(span.lower())
        )
        is_span = short.removesuffix("s").isupper() and has_letters and len(span) > len(short)
        if long_form := span if is_span else _spelling_out(letters, " ".join(words)):
            long_forms.setdefault(short, long_form)
            long_forms.setdefault(short.removesuffix("s") if short.endswith("s") else short + "s", long_form)
    return long_forms


def _spelling_out(letters: str, before: str) -> str | None:
    """The shortest end of `before` that has the letters in order, the first at the start of a word."""
    place = len(before)
    for number in reversed(range(len(letters))):
        place -= 1
        while place >= 0 and (
            before[place].lower() != letters[number] or (not number and before[place - 1 : place].isalnum())
        ):
            place -= 1
        if place < 0:
            return None
    return before[place:] if len(before) - place > len(letters) else None
