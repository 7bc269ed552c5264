"""The tags that a model can predict, and their numbers."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from seqvat.data.spans import OUTSIDE, Tags, from_spans, to_spans

Scheme = Literal["IOB2", "BIOES", "plain"]
_PREFIXES = {"IOB2": "BI", "BIOES": "BIES"}


@dataclass(frozen=True)
class TagSet:
    """Every span type with every prefix of the scheme, seen or not; or plain tags such as parts of speech.

    Outside this class, span tags are always IOB2. A label stands several times if the types of a trained model have
    been merged, since each of them keeps its tags.
    """

    labels: Sequence[str]
    scheme: Scheme

    @classmethod
    def covering(cls, tags: Iterable[str | None], scheme: Scheme) -> "TagSet":
        known = {tag for tag in tags if tag is not None}
        return cls(sorted(known if scheme == "plain" else {tag[2:] for tag in known - {OUTSIDE}}), scheme)

    @property
    def has_spans(self) -> bool:
        return self.scheme != "plain"

    @cached_property
    def has_merged_types(self) -> bool:
        return len(set(self.labels)) < len(self.labels)

    @cached_property
    def names(self) -> list[str]:
        if not self.has_spans:
            return list(self.labels)
        return [OUTSIDE, *(f"{prefix}-{label}" for label in self.labels for prefix in _PREFIXES[self.scheme])]

    @cached_property
    def index(self) -> dict[str, int]:
        return {name: number for number, name in enumerate(self.names)}

    def __len__(self) -> int:
        return len(self.names)

    def encode(self, tags: Tags) -> list[int]:
        if self.scheme == "BIOES":
            tags = from_spans(to_spans(tags), len(tags), mark_ends=True)
        return [self.index[tag] if tag else 0 for tag in tags]

    def decode(self, numbers: Iterable[int]) -> list[str]:
        return list(map(self._outward_names.__getitem__, numbers))

    def compatible(self, tags: Tags, types: Collection[str] | None = None) -> NDArray[np.bool_]:
        """(T, L) Which of the model's tags each word may have, when some tags are unknown.

        If the tags mark only some `types`, a word tagged O may also have any tag of another type.
        """
        outward = np.array(self._outward_names)
        allowed = np.array([np.full(len(self), True) if tag is None else outward == tag for tag in tags])
        if types is not None and self.has_spans:
            is_outside = np.array([tag == OUTSIDE for tag in tags])
            allowed[is_outside] = [name == OUTSIDE or name[2:] not in types for name in self.names]
        if self.scheme == "BIOES":  # the next tag, if it is known, says whether a span ends here
            stays_open = np.array([name[0] in "BI" for name in self.names])
            for row, tag, following in zip(allowed, tags, [*tags[1:], OUTSIDE], strict=True):
                if tag not in (None, OUTSIDE) and following is not None:
                    row &= stays_open == following.startswith("I-")
        return allowed

    def legal_moves(self) -> tuple[NDArray[np.bool_], NDArray[np.bool_], NDArray[np.bool_]]:
        """Return which transitions (L, L), first tags (L,) and last tags (L,) the scheme allows."""
        prefix = np.array([name[0] if self.has_spans else OUTSIDE for name in self.names])
        label, _ = self.span_tables
        continues = np.isin(prefix, ["I", "E"])
        is_open = np.isin(prefix, ["B", "I"])
        may_close = ~is_open if self.scheme == "BIOES" else np.full(len(self), True)
        within_span = is_open[:, None] & continues & (label[:, None] == label)
        return within_span | (may_close[:, None] & ~continues), ~continues, may_close

    def continuation(self, label: str) -> list[int]:
        """Return the tags that would make a span of this type longer."""
        return [self.index[f"{prefix}-{label}"] for prefix in "IE" if prefix in _PREFIXES[self.scheme]]

    @cached_property
    def span_tables(self) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
        """(L,) Each tag's place in `labels`, which is -1 for O; and whether it continues a span."""
        if not self.has_spans:
            return np.arange(len(self)), np.full(len(self), False)
        places = np.arange(len(self.labels)).repeat(len(_PREFIXES[self.scheme]))
        return np.append(-1, places), np.array([name[0] in "IE" for name in self.names])

    @cached_property
    def _outward_names(self) -> list[str]:
        if self.scheme != "BIOES":
            return self.names
        return [{"S": "B", "E": "I"}.get(name[0], name[0]) + name[1:] for name in self.names]
