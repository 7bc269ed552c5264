"""Catalogue ids. A span gets one only where its text names that entry and no other."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from math import ceil, inf
from typing import NamedTuple

from seqvat.data.abbreviations import defined_abbreviations, spelt_out
from seqvat.data.lexicon import Entries
from seqvat.data.name_forms import Agreement, sure_agreement_of
from seqvat.data.near_names import NearNames
from seqvat.data.prediction import PredictedSpan
from seqvat.data.trigram_index import TrigramIndex

Mentions = Mapping[str, str | Sequence[str]]
"""The id that each labelled phrase of one type has, or its several ids."""

_NEIGHBOURS = 25
_MOST_KEPT_LOOKUPS = 30_000
_MOST_TRIALS = 1_000  # labelled mentions that set the thresholds
_LEAST_GAIN = 2  # right ids less wrong ones, so that a lucky mention or two prove nothing
_RELATED = 0.4  # the similarity below which a name has nothing to do with an entry
_ABSENT_SHARE = 0.1  # of live names, which are taken to have no entry


class Lookup(NamedTuple):
    """Holds the ids that a name may have, and how like the entry it is. With no id, that is the nearest entry."""

    ids: Sequence[str]
    similarity: float
    related_ids: Sequence[str] = ()
    """With no id, those of the entries that are spelt somewhat like it."""


class Catalogue:
    """Gives spans their ids, from the lists that have ids and from the labelled `mentions` of each type."""

    def __init__(self, lists: Iterable[Entries] = (), mentions: Mapping[str, Mentions] = {}) -> None:
        self.lists = [entries for entries in lists if entries.ids]
        self.mentions = mentions
        self.types = {*mentions, *(entries.label for entries in self.lists)}
        self._by_type: dict[str, _NamesOfType] = {}

    def link(self, text: str, spans: Sequence[PredictedSpan]) -> None:
        """Add the catalogue's fields to each span whose type has entries."""
        spans = [span for span in spans if span["label"] in self.types]
        if not spans:
            return
        long_forms = defined_abbreviations(text, spans)
        for span in spans:
            ids, similarity, _ = self._look_up_span(span, long_forms)
            span["kb_id"] = ids[0] if len(ids) == 1 else None
            span["kb_similarity"] = similarity
            span.pop("kb_candidates", None)  # a long text is linked in parts, and then again as a whole
            if len(ids) > 1:
                span["kb_candidates"] = list(ids)

    def look_up(self, name: str, label: str) -> Lookup:
        if label not in self._by_type:
            lists = [entries for entries in self.lists if entries.label == label]
            self._by_type[label] = _NamesOfType(lists, self.mentions.get(label, {}))
        return self._by_type[label].look_up(name)

    def _look_up_span(self, span: PredictedSpan, long_forms: Mapping[str, str]) -> Lookup:
        """Read an abbreviation as the text defines it, which may not be as the catalogue does."""
        in_full = self.look_up(spelt_out(span["text"], long_forms), span["label"])
        if in_full.ids:
            return in_full
        as_written = self.look_up(span["text"], span["label"])
        confirmed = [id for id in as_written.ids if id in in_full.related_ids]
        return as_written._replace(ids=confirmed) if confirmed else in_full


class _Name(NamedTuple):
    text: str
    ids: Sequence[str]
    is_labelled: bool


class _Neighbour(NamedTuple):
    name: _Name
    similarity: float


class _NameMatch(NamedTuple):
    ids: Sequence[str]
    similarity: float
    agreement: Agreement


class _NamesOfType:
    def __init__(self, lists: Iterable[Entries], mentions: Mentions) -> None:
        self._labelled = {text: [ids] if isinstance(ids, str) else list(ids) for text, ids in mentions.items()}
        self._ids = dict(self._labelled)
        listed: dict[str, list[str]] = {}
        for entries in lists:
            for text, id in zip(entries.phrases, entries.ids, strict=True):
                if id and id not in listed.setdefault(text, []):
                    listed[text].append(id)
        for text, ids in listed.items():
            if text not in self._labelled:
                self._ids[text] = ids
            elif len(ids) > 1:  # labels for one Paris do not show that a text never means the other
                self._ids[text] = list(dict.fromkeys([*self._labelled[text], *ids]))
        self._labelled_and_listed = self._labelled.keys() & listed.keys()
        self._texts = list(self._ids)
        self._lookups: dict[str, Lookup] = {}

    def look_up(self, text: str) -> Lookup:
        if text in self._ids:  # which needs no index
            return Lookup(self._ids[text], 1.0)
        lookup = self._lookups.get(text)
        if lookup is None:
            if len(self._lookups) > _MOST_KEPT_LOOKUPS:
                self._lookups = {}
            lookup = self._lookups[text] = self._search(text)
        return lookup

    def _search(self, text: str) -> Lookup:
        neighbours = self._neighbours(text)
        if not neighbours:
            return Lookup((), 0.0)
        match = _sure_match(text, neighbours)
        if match is None and self._labelled:
            match = self._near_match(text, neighbours)
            if match and match.similarity < self._thresholds.get(match.agreement, inf):
                match = None
        if match:
            return Lookup(match.ids, match.similarity)
        related = [each for each in neighbours if each.similarity >= _RELATED]
        return Lookup((), neighbours[0].similarity, _ids_of(related))

    def _neighbours(self, text: str) -> list[_Neighbour]:
        neighbours = []
        for number, similarity in self._index.nearest(text, _NEIGHBOURS):
            other = self._texts[number]
            neighbours.append(_Neighbour(_Name(other, self._ids[other], other in self._labelled), similarity))
        return neighbours

    def _near_match(self, text: str, neighbours: Sequence[_Neighbour]) -> _NameMatch | None:
        related = [each for each in neighbours if each.similarity >= _RELATED]
        return _closest(related, [self._near_names.agreement_of(text, each.name.text) for each in related])

    @cached_property
    def _index(self) -> TrigramIndex:
        return TrigramIndex(self._texts)

    @cached_property
    def _near_names(self) -> NearNames:
        return NearNames(self._ids.items())

    @cached_property
    def _thresholds(self) -> dict[Agreement, float]:
        """Find the least similarity that each kind of near match needs, by trying it on the labelled mentions.

        Each mention is looked up as if it were new, and again as if its entry were missing.
        """
        texts = list(self._labelled)
        stride = ceil(len(texts) / _MOST_TRIALS)
        gains = defaultdict[Agreement, dict[float, float]](lambda: defaultdict(float))
        for text in texts[::stride]:
            wanted = set(self._labelled[text])
            others = [each for each in self._neighbours(text) if each.name.text != text]
            of_other_ids = [each for each in others if wanted.isdisjoint(each.name.ids)]
            trials = [(of_other_ids, _ABSENT_SHARE)]
            if text not in self._labelled_and_listed:  # a listed name needs no near match
                trials.append((others, 1 - _ABSENT_SHARE))
            for neighbours, weight in trials:
                match = _sure_match(text, neighbours) or self._near_match(text, neighbours)
                if match and not match.agreement.is_sure and len(match.ids) == 1:
                    gains[match.agreement][match.similarity] += weight if match.ids[0] in wanted else -weight
        return {agreement: _best_threshold(by_similarity) for agreement, by_similarity in gains.items()}


def _best_threshold(gains: Mapping[float, float]) -> float:
    """Return the similarity from which on the gain, right ids less wrong ones, is greatest."""
    threshold, best_gain, gain = inf, float(_LEAST_GAIN), 0.0
    for similarity in sorted(gains, reverse=True):
        gain += gains[similarity]
        if gain > best_gain:
            threshold, best_gain = similarity, gain
    return threshold


def _sure_match(text: str, neighbours: Sequence[_Neighbour]) -> _NameMatch | None:
    return _closest(neighbours, [sure_agreement_of(text, each.name.text) for each in neighbours])


def _closest(neighbours: Sequence[_Neighbour], agreements: Sequence[Agreement | None]) -> _NameMatch | None:
    """Join the neighbours that agree most closely. Labelled mentions overrule a list that gives one id."""
    best = min(filter(None, agreements), default=None)
    if best is None:
        return None
    closest = [each for each, agreement in zip(neighbours, agreements, strict=True) if agreement == best]
    labelled = [each for each in closest if each.name.is_labelled]
    listed = [each for each in closest if not each.name.is_labelled]
    if labelled and len(_ids_of(listed)) <= 1 and best != Agreement.DESCRIBED:
        closest = labelled
    return _NameMatch(_ids_of(closest), closest[0].similarity, best)


def _ids_of(neighbours: Iterable[_Neighbour]) -> list[str]:
    return list(dict.fromkeys(id for each in neighbours for id in each.name.ids))
