"""What a model learns about its data before training. It never sees dev or test."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from itertools import chain
from typing import Any, Literal, TypeVar

from seqvat.common.errors import SeqvatError
from seqvat.common.schema import Count, PositiveInt
from seqvat.data.features import fold
from seqvat.data.glossary import Glossary
from seqvat.data.lexicon import Lexicon
from seqvat.data.patterns import is_identifier
from seqvat.data.sentence import Sentence
from seqvat.data.tagset import TagSet

T = TypeVar("T")

HELD_OUT, PROFILE = "held-out spans", "profile"
"""Where a vocabulary remembers how the finished model read its dev data."""
TYPE_SETS = "type sets"
"""Where it remembers the types of each training file, if they differ."""


@dataclass
class Vocabulary:
    """The tags, words and column values that a model knows, from the training data and raw text alone."""

    tags: TagSet
    words: list[str]
    """The labelled words, then the frequent raw words; each part from most to least frequent. Digits are zeros."""
    columns: dict[str, list[str]] = field(default_factory=dict)
    memory: dict[str, Any] = field(default_factory=dict)
    is_archived: bool = False
    glossary: Glossary = field(default_factory=Glossary)
    lexicon: Lexicon = field(default_factory=Lexicon, kw_only=True, compare=False)
    """The user's lists and rules."""
    is_verbatim: bool = field(default=False, kw_only=True, compare=False)
    keeps_identifiers: bool = field(default=False, kw_only=True, compare=False)

    def remember(self, key: str, derive: Callable[[], T]) -> T:
        """Run `derive` when a model is first built, and replay its JSON result when it is loaded.

        This is how a constructor may depend on a file or a download that will be gone later.
        """
        if key not in self.memory:
            if self.is_archived:
                raise SeqvatError(f"the model lacks its record of {key!r}")
            self.memory[key] = derive()
        remembered: T = self.memory[key]
        return remembered

    def accumulate(self, key: str, found: Sequence[str]) -> list[str]:
        """Add the new entries of `found` to the list under `key`, and return it. Earlier entries keep their places."""
        if found:
            self.memory[key] = appended(self.memory.get(key, ()), found)
        entries: list[str] = self.memory.get(key, [])
        return entries

    def to_json(self) -> dict[str, Any]:
        tags = {"labels": list(self.tags.labels), "scheme": self.tags.scheme}
        stored: dict[str, Any] = {"tags": tags, "words": self.words, "columns": self.columns, "memory": self.memory}
        stored |= {"lexicon": self.lexicon.to_json()} if self.lexicon else {}
        return stored | ({"glossary": asdict(self.glossary)} if self.glossary else {})

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "Vocabulary":
        tags, glossary = TagSet(**stored["tags"]), Glossary(**stored.get("glossary", {}))
        return cls(
            tags,
            stored["words"],
            stored["columns"],
            stored["memory"],
            is_archived=True,
            lexicon=Lexicon.from_json(stored.get("lexicon", ())),
            glossary=glossary,
        )


@dataclass(frozen=True, kw_only=True)
class VocabularySettings:
    """Which words and tags the model knows. Every labelled word is kept, but for identifiers of fixed form.

    With `keep_identifiers`, e-mail addresses, web addresses and the like are kept too.

    With `verbatim`, numbers are kept as written and words in the order of the text, so the model gives its data away.
    """

    scheme: Literal["IOB2", "BIOES"] = "IOB2"
    max_raw_words: Count = 30_000
    min_raw_count: PositiveInt = 2
    verbatim: bool = False
    keep_identifiers: bool = False

    def collect(self, labelled: Sequence[Sentence], raw_counts: Counter[str], *, has_spans: bool) -> Vocabulary:
        counts = Counter(word for sentence in labelled for word in sentence.words)
        raw = [word for word, count in raw_counts.most_common() if count >= self.min_raw_count and word not in counts]
        parts = [[word for word, _ in counts.most_common()], raw[: self.max_raw_words]]
        tags = (tag for sentence in labelled for tag in sentence.tags or ())
        return Vocabulary(
            TagSet.covering(tags, self.scheme if has_spans else "plain"),
            list(chain(*parts)) if self.verbatim else self._without_trace(parts, [counts, raw_counts]),
            {
                name: sorted({value for sentence in labelled for value in sentence.columns.get(name, ())})
                for name in labelled[0].columns
            },
            glossary=Glossary.collect(labelled),
            is_verbatim=self.verbatim,
            keeps_identifiers=self.verbatim or self.keep_identifiers,
        )

    def _without_trace(self, parts: Sequence[Sequence[str]], counts: Sequence[Counter[str]]) -> list[str]:
        """Return the words in a form and an order that do not give their text away.

        Those that are equally frequent go by the alphabet. Each character that would be lost is a word.
        """
        written = [
            word
            for part, count_of in zip(parts, counts, strict=True)
            for word in sorted(part, key=lambda w: (-count_of[w], w))
        ]
        kept = (word for word in written if self.keep_identifiers or not is_private(word))
        words = dict.fromkeys(fold(word) if any(map(str.isdecimal, word)) else word for word in kept)
        return [*words, *sorted(set("".join(written)).difference("".join(words)))]


def appended(old: Sequence[str], new: Iterable[str]) -> list[str]:
    """Return the old entries, each in its place, and then those new ones that they lack."""
    known = set(old)
    return [*old, *(entry for entry in dict.fromkeys(new) if entry not in known)]


def is_private(word: str) -> bool:
    """Return whether this word is an identifier that a model must not store, such as an e-mail address.

    One of digits alone is not, since it is stored as zeros, and its shape helps to find others.
    """
    return any(map(str.isalpha, word)) and is_identifier(word)
