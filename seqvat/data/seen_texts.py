"""Which texts a model trained on and which were kept from it, and when a score on some records misleads."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain

from seqvat.data.segmenters import Segmenter
from seqvat.data.sentence import Sentence

_MIN_RECORDS = 5
_MIN_SPANS = 30  # with 30, the standard error of a recall near 0.75 is 0.08
_MIN_WORDS = 100
NATURAL_OVERLAP = 0.1  # the share of repeated text, such as datelines, that fairly split corpora stay below


def text_key(sentence: Sentence) -> str:
    """Return a hash that copies of a text share, whatever their case, tags and division into words."""
    text = "".join("".join(sentence.words).split()).casefold()
    return hashlib.blake2b(text.encode(errors="surrogatepass"), digest_size=8).hexdigest()


@dataclass(frozen=True)
class Split:
    """The `text_key`s of what trained a model, or any that it started from, and of what was only ever dev."""

    train: frozenset[str] = frozenset()
    dev: frozenset[str] = frozenset()

    def extended(self, train: Iterable[Sentence], dev: Iterable[Sentence]) -> "Split":
        trained = self.train.union(map(text_key, train))
        return Split(trained, self.dev.union(map(text_key, dev)) - trained)

    def to_json(self) -> dict[str, list[str]]:
        return {"train": sorted(self.train), "dev": sorted(self.dev)}

    @classmethod
    def from_json(cls, stored: Mapping[str, list[str]]) -> "Split":
        return cls(frozenset(stored.get("train", ())), frozenset(stored.get("dev", ())))


def cautions(records: Sequence[Sentence], segmenter: Segmenter, split: Split, *, has_spans: bool) -> list[str]:
    """Return the reasons not to trust a score on these labelled records, for a model with this `split`."""
    sentences = list(segmenter.cut(filter(None, records)))  # documents that differ may share most of their text
    return list(filter(None, (overlap_caution(sentences, split), size_caution(records, has_spans=has_spans))))


def overlap_caution(records: Sequence[Sentence], split: Split) -> str | None:
    trained = sum(text_key(record) in split.train for record in records)
    if trained <= NATURAL_OVERLAP * len(records):
        return None
    return f"{trained:,} of its {len(records):,} texts are in the model's training data, so its scores flatter."


def size_caution(records: Sequence[Sentence], *, has_spans: bool) -> str | None:
    distinct = {text_key(record): record for record in records}.values()
    tags = [tag for record in distinct for tag in chain(record.tags or (), *record.inner_tags) if tag]
    count = sum(tag.startswith("B-") for tag in tags) if has_spans else len(tags)
    unit, enough = ("spans", _MIN_SPANS) if has_spans else ("tagged words", _MIN_WORDS)
    labelled = sum(bool(record.labels) for record in distinct)
    if labelled and not count:
        count, unit, enough = labelled, "labels", _MIN_SPANS
    if has_spans and not count:
        return "it has no spans, so F1 is 0 whatever the model does."
    if count < enough or len(distinct) < _MIN_RECORDS:
        return f"it is too small to trust (distinct records: {len(distinct):,}; {unit}: {count:,})."
    return None
