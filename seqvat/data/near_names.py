"""Judging two names whose words differ, by what the same difference does elsewhere in the catalogue."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import islice

from seqvat.data.name_forms import Agreement, core_words, is_number, may_be_one_name, stems

_LINKING_WORDS = frozenset({"of", "the", "in"})
_SHORTEST_RESPELT_WORD = 5  # letters
_SHORTEST_ROOT = 6  # letters
_LEAST_ROOT_SHARE = 0.7  # of the shorter word
_MOST_NAMES = 200_000  # that are searched for evidence
_LEAST_EVIDENCE = 2  # entries


class NearNames:
    """Says in what way a name is near an entry's. Whether that is near enough, labelled mentions must show."""

    def __init__(self, names_with_ids: Iterable[tuple[str, Sequence[str]]]) -> None:
        self._ids_by_words = defaultdict[frozenset[str], set[str]](set)
        for name, ids in islice(names_with_ids, _MOST_NAMES):
            self._ids_by_words[_content_words(name)].update(ids)
        self._counted: dict[tuple[str, str | None], dict[frozenset[str], bool]] = {}

    def agreement_of(self, name: str, entry: str) -> Agreement | None:
        """Return None if a number or a word tells the name from the entry."""
        if not may_be_one_name(name, entry):
            return None
        words, entry_words = _content_words(name), _content_words(entry)
        added, missing = _without_respelt(words - entry_words, entry_words - words)
        if not (words and entry_words) or any(map(is_number, [*added, *missing])):
            return None
        if not (added or missing):
            return Agreement.RESPELT
        if len(added) == len(missing) == 1:
            keeping, changing = self._evidence(added[0], missing[0], words)
            return Agreement.SYNONYM if keeping >= max(_LEAST_EVIDENCE, 2 * changing) else None
        if not missing and all(self._only_describes(word, name, words) for word in added):
            return Agreement.DESCRIBED
        return None

    def _only_describes(self, word: str, name: str, words: frozenset[str]) -> bool:
        """Tell whether an added word leaves the entry as it is. A capital makes it part of the name: South Sudan."""
        lower_case = " ".join(written for written in name.split() if written.islower())
        if word not in stems(lower_case):
            return False
        keeping, changing = self._evidence(word, None, words)
        return changing <= keeping + 1

    def _evidence(self, word: str, replacement: str | None, asked: frozenset[str]) -> tuple[int, int]:
        """Count the entries that keep their id, and that change it, when a word of their name is replaced or dropped.

        The name that is asked about is left out, so that a labelled mention is no evidence for itself.
        """
        if (word, replacement) not in self._counted:
            self._counted[word, replacement] = self._keeps_id(word, replacement)
        entries: dict[bool, set[str]] = {True: set(), False: set()}
        for words, keeps_id in self._counted[word, replacement].items():
            if words != asked:
                entries[keeps_id].add(min(self._ids_by_words[words]))
        return len(entries[True]), len(entries[False])

    def _keeps_id(self, word: str, replacement: str | None) -> dict[frozenset[str], bool]:
        outcomes = {}
        for words in self._names_by_word.get(word, ()):
            changed = words - {word}
            if replacement:
                changed |= {replacement}
            if changed in self._ids_by_words:
                outcomes[words] = not self._ids_by_words[words].isdisjoint(self._ids_by_words[changed])
        return outcomes

    @cached_property
    def _names_by_word(self) -> dict[str, list[frozenset[str]]]:
        names = defaultdict(list)
        for words in self._ids_by_words:
            for word in words:
                names[word].append(words)
        return names


def _content_words(name: str) -> frozenset[str]:
    return frozenset(core_words(name)) - _LINKING_WORDS


def _without_respelt(first: Iterable[str], second: Iterable[str]) -> tuple[list[str], list[str]]:
    """Pair off the words that are spelt alike, and return those that are left on each side."""
    first_left, second_left = [], sorted(second)
    for word in sorted(first):
        partner = next((other for other in second_left if _are_alike(word, other)), None)
        if partner is None:
            first_left.append(word)
        else:
            second_left.remove(partner)
    return first_left, second_left


def _are_alike(first: str, second: str) -> bool:
    """Tell whether two long words differ only in their endings, or by one added letter."""
    shorter, longer = sorted((first, second), key=len)
    if len(shorter) < _SHORTEST_RESPELT_WORD or is_number(shorter):
        return False
    root = 0
    while root < len(shorter) and shorter[root] == longer[root]:
        root += 1
    if root >= max(_SHORTEST_ROOT, _LEAST_ROOT_SHARE * len(shorter)):
        return True
    return root > 0 and longer[root + 1 :] == shorter[root:]
