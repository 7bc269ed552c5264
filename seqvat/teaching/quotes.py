"""Placing the spans that a language model quotes in their text."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence

from seqvat.data.sentence import Location
from seqvat.data.spans import Span
from seqvat.data.text import composed
from seqvat.data.word_rule import straightened
from seqvat.formats.findings import Findings
from seqvat.formats.offsets.counting import EntityString, find_entities
from seqvat.teaching.annotator import Annotation
from seqvat.teaching.schema import named


def place_quotes(text: str, quoted: Sequence[Mapping[str, str]], types: Collection[str]) -> Annotation:
    """Turn a text's quotes into spans. Where a quote's place is in doubt, the words that it may mean are unknown."""
    searched = straightened(text)
    quotes = [EntityString(straightened(each["text"].strip()), each["label"]) for each in quoted]
    whole = [quote for quote in quotes if quote.quoted and _as_whole_words(searched, [quote])]
    spans, unknown = _meant_occurrences(searched, whole)
    for quote in quotes:
        if quote in whole:
            continue
        start = searched.find(quote.quoted)
        lacks_only_an_ending = searched.count(quote.quoted) == 1 and not searched[start - 1 : start].isalpha()
        if lacks_only_an_ending:
            spans.append(Span(start, start + len(quote.quoted), quote.label))
        else:  # it stands for a span somewhere in the text
            unknown.append((0, len(text)))
    unknown += [(start, end) for start, end, label in spans if not named(label, types)]
    return Annotation(sorted(spans), unknown=unknown)


def _meant_occurrences(text: str, quotes: Sequence[EntityString]) -> tuple[list[Span], list[tuple[int, int]]]:
    """Return the occurrences that the quotes must mean, and the others.

    A name is to be quoted once for each time that it is a span. In "May met Bo in May" one quote of "May" may be
    either, unless the order of the quotes shows which.
    """
    occurrences = defaultdict[str, list[Span]](list)
    for span in sorted(_as_whole_words(text, quotes)):
        occurrences[_key(text[span.start : span.end])].append(span)
    quotes = [quote for quote in quotes if _key(quote.quoted) in occurrences]
    choices = [occurrences[_key(quote.quoted)] for quote in quotes]
    settled = {}
    for quote, earliest, latest in zip(quotes, _earliest(choices), _latest(choices), strict=False):
        if earliest == latest:
            settled[earliest] = earliest._replace(label=quote.label)
    times_quoted = Counter(_key(quote.quoted) for quote in quotes)
    spans, unknown = [], []
    for key, found in occurrences.items():
        for span in found:
            if times_quoted[key] >= len(found):
                spans.append(span)
            elif span in settled:
                spans.append(settled[span])
            else:
                unknown.append((span.start, span.end))
    return spans, unknown


def _earliest(choices: Sequence[Sequence[Span]]) -> list[Span]:
    """Choose for each quote its first occurrence after the quote before. Return none if they are out of order."""
    chosen: list[Span] = []
    for occurrences in choices:
        later = [span for span in occurrences if not chosen or span.start >= chosen[-1].end]
        if not later:
            return []
        chosen.append(later[0])
    return chosen


def _latest(choices: Sequence[Sequence[Span]]) -> list[Span]:
    """Choose for each quote its last occurrence before the next quote. Return none if they are out of order."""
    chosen: list[Span] = []
    for occurrences in reversed(choices):
        earlier = [span for span in occurrences if not chosen or span.end <= chosen[-1].start]
        if not earlier:
            return []
        chosen.append(earlier[-1])
    return chosen[::-1]


def _key(words: str) -> str:
    return composed(" ".join(words.split())).casefold()


def _as_whole_words(text: str, quotes: Sequence[EntityString]) -> list[Span]:
    return find_entities(text, quotes, Location("the answer", 1), Findings())
