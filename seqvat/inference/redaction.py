"""Masking every word that may lie in a span, with a threshold that is set for a chosen recall."""

import math
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import chain, groupby, islice, pairwise
from typing import TYPE_CHECKING, Literal, NamedTuple, get_args

import numpy as np

from seqvat.common.errors import DataError, did_you_mean, flag_or_argument
from seqvat.data.sentence import Sentence
from seqvat.data.spans import OUTSIDE, Span
from seqvat.data.tagset import TagSet
from seqvat.data.text import over_words
from seqvat.data.word_rule import LINE_BREAK
from seqvat.inference.batches import Array
from seqvat.inference.readings import Reading

if TYPE_CHECKING:
    from seqvat.inference.predictor import BasePredictor, Prepared

Masking = Literal["label", "mask", "pseudonym"]

HeldOut = Sequence[tuple[str, Sequence[Mapping[str, float]], int]]
"""Gold spans that did not train the model: each one's type, its words' likeliest types, and its record's number."""

_SURE = 0.5  # a word that is more likely in a span than not is masked, whatever the recall
_ADDRESS = re.compile(r"\w[@/.]\w")
_SHORT_NAME = 3  # capitals, up to which case counts: US is not "us"


class ReadText(NamedTuple):
    query: "Prepared"
    readings: Sequence[Reading]
    """One for each of its sentences."""


class _Masked(NamedTuple):
    start: int
    end: int
    label: str
    name: tuple[str, ...]
    """Its words in lower case, or those of the name that it repeats. Empty for a word that is only doubtful."""


def threshold_for(recall: float, held_out: HeldOut, types: Collection[str]) -> float:
    """A span is covered if its least likely word is masked. Of n held-out spans and a new one, each is as likely as
    any other to be the hardest, so the k-th hardest of the n leaves the new one uncovered with probability k / (n + 1)
    at most (split conformal prediction). But hard spans come together, so a new record is taken to bring as many as
    any held-out one has, and not just one.
    """
    scores = sorted(
        (min(sum(word.get(each, 0.0) for each in types) for word in words), record)
        for label, words, record in held_out
        if label in types
    )
    threshold, in_record, most_in_one = None, Counter[int](), 0
    for num_missed, (score, record) in enumerate(scores):
        in_record[record] += 1
        most_in_one = max(most_in_one, in_record[record])
        if num_missed + most_in_one > (len(scores) + 1) * (1 - recall) + 1e-9:
            break
        threshold = score
    if threshold is None:
        most = math.floor(1000 * len(scores) / (len(scores) + 1)) / 1000
        asked = flag_or_argument(f"--recall {most}", f"recall={most}")
        needed, dev = math.ceil(recall / (1 - recall) - 1e-9), flag_or_argument("--dev", "calibrated_on")
        advice = f"Ask for {asked}, or give" if scores else "Give"
        raise DataError(
            "",
            f"{len(scores):,} held-out spans of these types can promise a recall of at most {most}. "
            f"{advice} labelled text with {needed:,} spans or more to {dev}.",
        )
    return min(threshold, _SURE)


def type_probabilities(reading: Reading, tagset: TagSet, labels: Sequence[str]) -> Array:
    """(T, labels) That each word lies in a span of each type. An inner span counts with its own probability."""
    is_of_type = np.array([[tag[2:] == label for label in labels] for tag in tagset.names], float)
    probabilities = (
        np.zeros((len(reading.tags), len(labels))) if reading.marginals is None else reading.marginals @ is_of_type
    )
    for (start, end, label), probability in chain(reading.spans.items(), reading.inner_spans.items()):
        if label in labels:
            column = probabilities[start:end, labels.index(label)]
            np.maximum(column, probability, out=column)
    return probabilities


class Redactor:
    def __init__(
        self,
        predictor: "BasePredictor",
        *,
        recall: float = 0.98,
        types: Collection[str] | None = None,
        style: Masking = "label",
    ) -> None:
        if not predictor.tagset.has_spans or predictor.columns:
            raise DataError("", "only a model that finds spans in plain text can redact")
        if not 0 < recall < 1:
            raise DataError("", "the recall must be above 0 and below 1: no model can promise to find everything")
        if style not in get_args(Masking):
            raise DataError("", f"there is no style {style!r}. {did_you_mean(style, get_args(Masking))}")
        self.types = list(dict.fromkeys([types] if isinstance(types, str) else types or predictor.span_labels))
        for label in (label for label in self.types if label not in predictor.span_labels):
            raise DataError("", f"the model has no type {label!r}. {did_you_mean(label, predictor.span_labels)}")
        self.predictor = predictor
        self.style = style
        held_out = predictor.description.held_out
        self.num_held_out = sum(label in self.types for label, *_ in held_out)
        only_rules = not self.num_held_out and set(self.types) <= set(predictor.description.rules.labels)
        self.threshold = _SURE if only_rules else threshold_for(recall, held_out, self.types)
        self.counts = Counter[str]()
        """Of what has been masked, by type."""

    def redact(self, documents: Sequence[Sequence[str]]) -> list[list[str]]:
        """Each document comes as its parts, such as the cells of a row."""
        read = iter(read_texts(self.predictor, list(chain.from_iterable(documents))))
        return [self.masked(list(islice(read, len(parts)))) for parts in documents]

    def masked(self, parts: Sequence[ReadText]) -> list[str]:
        found = [
            list(self._found(sentence, reading, matched))
            for (query, readings), matched in zip(parts, map(self._matched, parts), strict=True)
            for sentence, reading in zip(query.sentences, readings, strict=True)
        ]
        names = self._names([sentence for query, _ in parts for sentence in query.sentences], found)
        results, numbers, own = [], defaultdict[str, dict[tuple[str, ...], int]](dict), iter(found)
        for query, _ in parts:
            pieces, position = [], 0
            for sentence in query.sentences:
                offsets = sentence.source.offsets
                for first, last, label, name in self._merged(sentence, next(own), names):
                    start, end = offsets[first][0], offsets[last - 1][1]
                    number = numbers[label].setdefault(name, len(numbers[label]) + 1)
                    pieces += [query.text[position:start], self._stand_in(query.text[start:end], label, number)]
                    position = end
                    self.counts[label] += 1
            results.append("".join(pieces) + query.text[position:])
        return results

    def _matched(self, part: ReadText) -> dict[int, str]:
        """By its first character, each word that a rule's match touches, even one that lost to an overlapping match."""
        rules, query = self.predictor.description.rules, part.query
        matches = rules.matches_in_text(query.text, query.offsets) if rules else ()
        spans = over_words(
            (Span(*each[:3]) for each in matches if each.case_fits and each.label != OUTSIDE), query.offsets
        )
        return {start: label for first, end, label in spans for start, _ in query.offsets[first:end]}

    def _found(self, sentence: Sentence, reading: Reading, matched: Mapping[int, str]) -> Iterator[tuple[Span, bool]]:
        """What is to be masked, and whether it is surely a name: the rules' spans, the model's, then doubtful words."""
        rules = self.predictor.description.rules
        ruled = rules.ruled(sentence) if rules else ()
        yield from ((span, True) for span in ruled if span.label != OUTSIDE)
        yield from ((span, True) for span in (*reading.spans, *reading.inner_spans) if span.label in self.types)
        settled = {word for start, end, _ in ruled for word in range(start, end)}
        for word, (start, _) in enumerate(sentence.source.offsets if matched else ()):
            if start in matched and word not in settled:
                yield Span(word, word + 1, matched[start]), False
        probabilities = type_probabilities(reading, self.predictor.tagset, self.types)
        for word in np.flatnonzero(probabilities.sum(1) >= self.threshold).tolist():
            if sentence.words[word] != LINE_BREAK:
                yield Span(word, word + 1, self.types[probabilities[word].argmax()]), False

    def _names(
        self, sentences: Sequence[Sentence], found: Sequence[Sequence[tuple[Span, bool]]]
    ) -> dict[str, dict[tuple[str, ...], _Masked]]:
        """By first word, what is masked wherever it recurs: each name, and any masked word that is no common one."""
        names = defaultdict[str, dict[tuple[str, ...], _Masked]](dict)
        spans = [
            (each.words[start:end], label, is_sure)
            for each, own in zip(sentences, found, strict=True)
            for (start, end, label), is_sure in own
        ]
        for words, label, is_sure in sorted(spans, key=lambda span: (not span[2], -len(span[0]))):
            whole = _key(words)
            uncommon = [
                _key([word])
                for word in words
                if word[0].isupper() and len(word) > 2 and word.lower() not in self.predictor.watch.lower_case_words
            ]
            for key in [whole] * (is_sure and any(map(str.isalnum, "".join(whole)))) + uncommon:
                names[key[0].lower()].setdefault(key, _Masked(0, len(key), label, whole if is_sure else ()))
        return names

    def _merged(
        self,
        sentence: Sentence,
        found: Sequence[tuple[Span, bool]],
        names: Mapping[str, Mapping[tuple[str, ...], _Masked]],
    ) -> Iterator[_Masked]:
        """In order and apart. A word goes with the first that claims it: a sure span, a repeat, then a doubtful run."""
        words, claims = sentence.words, []
        for (start, end, label), _ in filter(lambda each: each[1], found):
            key = _key(words[start:end])
            known = names.get(key[0].lower(), {}).get(key) if key else None
            claims.append(_Masked(start, end, known.label if known else label, (known and known.name) or key))
        for start, word in enumerate(words):
            for key, name in names.get(word.lower(), {}).items():
                if key in (_key(held := words[start : start + len(key)]), tuple(map(str.lower, held))):
                    claims.append(name._replace(start=start, end=start + len(key)))
        owners: list[_Masked | str | None] = [None] * len(words)
        for claim in sorted(claims, key=lambda claim: not claim.name):
            owners[claim.start : claim.end] = [
                owner or (claim if claim.name else claim.label) for owner in owners[claim.start : claim.end]
            ]
        for (place, _, label), _ in filter(lambda each: not each[1], found):
            owners[place] = owners[place] or label
        for place, (start, end) in enumerate(sentence.source.offsets):
            if not owners[place] and _ADDRESS.search(sentence.source.text or "", max(start - 2, 0), end + 2):
                owners[place] = _name_within(words[place], names)
        for order in (range(len(words)), range(len(words))[::-1]):  # a doubtful word joins a span of its type beside it
            for beside, place in pairwise(order):
                if isinstance(span := owners[beside], _Masked) and owners[place] == span.label:
                    owners[place] = span
        start = 0
        for owner, run in groupby(owners):
            end = start + len(list(run))
            if isinstance(owner, str):
                yield _Masked(start, end, owner, _key(words[start:end]))
            elif owner:
                yield owner._replace(start=start, end=end)
            start = end

    def _stand_in(self, text: str, label: str, number: int) -> str:
        if self.style == "mask":
            return "".join(character if character.isspace() else "█" for character in text)
        return f"[{label}_{number}]" if self.style == "pseudonym" else f"[{label}]"


def read_texts(predictor: "BasePredictor", texts: Sequence[str]) -> list[ReadText]:
    queries = [predictor.prepare({"text": text}) for text in texts]
    read = list(map(ReadText, queries, predictor.read_sentences([query.sentences for query in queries])))
    for query, readings in read:
        predictor.watch.see(query.sentences, sum(len(reading.spans) for reading in readings))
    return read


def _name_within(address: str, names: Mapping[str, Mapping[tuple[str, ...], _Masked]]) -> str | None:
    """The type of a masked word that it holds, as mkowalski@example.org holds Kowalski."""
    address = _unaccented(address.lower())
    singles = ((word, own.get((word,))) for word, own in names.items() if len(word) > 2 and word.isalpha())
    return next((name.label for word, name in singles if name and _unaccented(word) in address), None)


def _unaccented(text: str) -> str:
    return text if text.isascii() else "".join(unicodedata.normalize("NFD", character)[0] for character in text)


def _key(words: Sequence[str]) -> tuple[str, ...]:
    words = [word for word in words if word != LINE_BREAK]
    is_acronym = len(words) == 1 and words[0].isupper() and len(words[0]) <= _SHORT_NAME
    return tuple(words if is_acronym else map(str.lower, words))
