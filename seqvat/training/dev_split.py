"""Holding a dev set or a fold out of the training file, so that its score says how the model does on new text."""

import hashlib
import heapq
import random
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import TypeVar

from seqvat.common.errors import DataError, flag_or_argument
from seqvat.data.seen_texts import Split, text_key
from seqvat.data.sentence import Sentence
from seqvat.training.experiment import Sampling

T = TypeVar("T")

Halves = tuple[list[Sentence], list[Sentence]]
"""Train and dev."""

MIN_DOCUMENTS = 5  # of fewer, one is too much to take from training, and too narrow to choose weights on


_TELLING_RUN = 12  # so many words in a row seldom recur by chance


def hold_out(records: Sequence[Sentence], share: float, seed: int, earlier: Split) -> Halves | None:
    """Hold out a share of the documents, or else of the distinct texts. None if that leaves either half empty.

    What `earlier` held out stays out, and the share is taken of what it has not seen. A text that trains, now
    or earlier, is never in dev.
    """
    keys = [text_key(record) for record in records]
    groups = _groups(records, keys)
    fresh = [group for group in dict.fromkeys(groups) if group not in earlier.train and group not in earlier.dev]
    held = earlier.dev.intersection(groups) | _choose(fresh, share, seed)
    if not held and fresh:
        held = frozenset([min(fresh, key=lambda group: rank(group, seed))])
    is_held = [group in held or key in earlier.dev for key, group in zip(keys, groups, strict=True)]
    trained = earlier.train.union(key for key, out in zip(keys, is_held, strict=True) if not out)
    train = [record for record, key in zip(records, keys, strict=True) if key in trained]
    dev = [record for record, key in zip(records, keys, strict=True) if key not in trained]
    return (train, dev) if train and dev else None


def hold_out_shuffled(records: Sequence[Sentence], share: float, seed: int) -> Halves:
    """Return the training records and the dev records, drawn at random with no regard to copies or documents."""
    size = min(len(records) - 1, max(1, round(share * len(records))))
    order = shuffled(records, f"dev:{seed}")
    return order[size:], order[:size]


def with_every_label_in_train(train: list[Sentence], dev: list[Sentence]) -> Halves:
    """Move back from dev the records of any intent that train lacks, which a model could otherwise never give."""
    known = {pair for record in train for pair in record.labels.items()}
    needed = {text_key(record) for record in dev if not known.issuperset(record.labels.items())}
    returned = [record for record in dev if text_key(record) in needed]
    return train + returned, [record for record in dev if text_key(record) not in needed]


def shuffled(items: Sequence[T], seed: str) -> list[T]:
    return random.Random(seed).sample(items, len(items))


def _groups(records: Sequence[Sentence], keys: list[str]) -> list[str]:
    """Return the group of each record.

    A document goes by its longest text, which outlasts a renamed or reordered file.
    """
    documents = [record.source.document or key for record, key in zip(records, keys, strict=True)]
    sizes = Counter(documents)
    if len(sizes) < MIN_DOCUMENTS or max(sizes.values()) > len(records) / 2:
        return keys
    shortest_first = sorted(range(len(records)), key=lambda place: (len(records[place]), keys[place]))
    longest = {documents[place]: keys[place] for place in shortest_first}
    return [longest[document] for document in documents]


def _choose(groups: Sequence[str], share: float, seed: int) -> set[str]:
    """Choose the groups for dev.

    Going through the groups, whenever dev falls short of its share, the one with the lowest hash so far is taken. So
    the share is exact, appending never undoes a choice, and another order makes mostly the same choices.
    """
    chosen: set[str] = set()
    waiting: list[tuple[bytes, str]] = []
    for seen, group in enumerate(groups, start=1):
        heapq.heappush(waiting, (rank(group, seed), group))
        if len(chosen) < min(round(share * seen), seen - 1):
            chosen.add(heapq.heappop(waiting)[1])
    return chosen


def rank(group: str, seed: int) -> bytes:
    return hashlib.sha256(f"{seed}:{group}".encode()).digest()


def inseparable_groups(records: Sequence[Sentence], folds: int) -> list[str]:
    """Return a key for each record.

    Copies of a text share one, and so do the records of a document if there are enough. A text that several documents
    repeat, such as a dateline, goes with the first of them.
    """
    keys = [text_key(record) for record in records]
    documents = [record.source.document or key for record, key in zip(records, keys, strict=True)]
    key_of_document: dict[str, str] = {}
    group_of_text: dict[str, str] = {}
    for key, document in zip(keys, documents, strict=True):
        if key not in group_of_text:
            group_of_text[key] = key_of_document.setdefault(document, key)
    groups = [group_of_text[key] for key in keys]
    sizes = Counter(groups)
    return groups if len(sizes) >= max(folds, MIN_DOCUMENTS) and max(sizes.values()) <= len(records) / 2 else keys


def assign_folds(records: Sequence[Sentence], folds: int, seed: int) -> list[int]:
    """Return each record's fold, from 1.

    Groups come largest first, else at random, and each joins the smallest fold.
    """
    groups = inseparable_groups(records, folds)
    sizes = Counter(groups)
    if len(sizes) < folds:
        advice = f"Lower {flag_or_argument('--folds', 'sampling.folds')}." if len(sizes) > 1 else "Label more."
        file = next((record.location.file for record in records if record.location), "")
        raise DataError(file, f"{folds} folds need as many different records, and there are {len(sizes)}. {advice}")
    smallest, fold_of = [(0, fold) for fold in range(1, folds + 1)], {}
    for group in sorted(sizes, key=lambda group: (-sizes[group], rank(group, seed))):
        size, fold_of[group] = heapq.heappop(smallest)
        heapq.heappush(smallest, (size + sizes[group], fold_of[group]))
    return [fold_of[group] for group in groups]


def take_fold(records: list[Sentence], sampling: Sampling) -> Halves:
    """Return the records outside `sampling.fold`, and those in it."""
    if sampling.fold is None:
        return records, []
    rest, taken = list[Sentence](), list[Sentence]()
    for record, fold in zip(records, assign_folds(records, sampling.folds, sampling.seed), strict=True):
        if fold == sampling.fold:
            taken.append(record)
        else:
            rest.append(record)
    return rest, taken


class HeldOutText:
    """Recognises a copy of any of `sentences`, and text that quotes a long run of their words, however it is cut."""

    def __init__(self, sentences: Sequence[Sentence] = ()) -> None:
        self._keys = set(map(text_key, sentences))
        self._runs = {run for sentence in sentences for run in _runs(sentence)}

    def dropped_from(self, sentences: Iterable[Sentence]) -> Iterable[Sentence]:
        if not self._keys:
            return sentences
        return (each for each in sentences if text_key(each) not in self._keys and self._runs.isdisjoint(_runs(each)))


def _runs(sentence: Sentence) -> Iterator[tuple[str, ...]]:
    words = [word.casefold() for word in sentence.words]
    return zip(*(words[start:] for start in range(_TELLING_RUN)), strict=False)
