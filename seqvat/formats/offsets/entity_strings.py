"""Entities given by their text alone, as language models write them."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import repeat
from typing import NamedTuple

from seqvat.data.accents import composed
from seqvat.data.schemes import Span
from seqvat.data.sentence import Location
from seqvat.formats.findings import Findings
from seqvat.formats.offsets.counting import is_inside_word
from seqvat.formats.offsets.units import Ruler

_LONGEST_ACRONYM = 4


class EntityString(NamedTuple):
    quoted: str
    label: str


def as_meant(entities: list[list[EntityString]], texts: Sequence[str]) -> list[list[EntityString]]:
    """The entities of each text of a file, turned round if it is their labels that stand in the texts."""
    pairs = [(entity, text) for own, text in zip(entities, texts, strict=True) for entity in own]
    as_written = sum(entity.quoted in text for entity, text in pairs)
    turned = sum(entity.label in text for entity, text in pairs)
    if 2 * turned <= len(pairs) or turned <= 2 * as_written:
        return entities
    return [[EntityString(label, quoted.strip()) for quoted, label in own if quoted.strip()] for own in entities]


def find_entities(text: str, entities: Iterable[EntityString], location: Location, findings: Findings) -> list[Span]:
    """Every occurrence as whole words. York is not marked inside New York, unless it stands nowhere else."""
    searched, ruler = composed(text), Ruler(text, "composed")
    if ruler.place(len(searched)) != len(text):  # a rare mark that the ruler does not know
        searched, ruler = text, Ruler(text, "characters")
    spans, taken, labels = [], bytearray(len(searched)), defaultdict(list)
    for quoted, label in sorted(entities, key=lambda entity: -len(entity.quoted)):
        labels[quoted].append(label)
    for quoted, own in labels.items():
        is_acronym = quoted.isupper() and len(quoted) <= _LONGEST_ACRONYM and not text.islower()  # US is not "us"
        any_case = re.NOFLAG if is_acronym else re.IGNORECASE
        places = _occurrences(quoted, searched) or _occurrences(composed(quoted), searched, any_case)
        places = [(start, end) for start, end in places if taken.find(1, start, end) < 0] or places
        if not places:
            findings.add("entity not found", location, f"{own[0]} {quoted[:40]!r} is not in the text as whole words")
        elif len(set(own)) > 1:
            outcome = "they are matched in order" if len(own) == len(places) else "the first is kept"
            findings.add("two types", location, f"{quoted[:40]!r} is listed as {' and '.join(own)}; {outcome}")
        for (start, end), label in zip(places, own if len(own) == len(places) else repeat(own[0]), strict=False):
            taken[start:end] = b"\1" * (end - start)
            spans.append(Span(ruler.place(start), ruler.place(end), label))
    return spans


def _occurrences(quoted: str, text: str, flags: re.RegexFlag = re.NOFLAG) -> list[tuple[int, int]]:
    pattern, places, position = re.compile(r"\s++".join(map(re.escape, quoted.split())), flags), [], 0
    while quoted.strip() and (match := pattern.search(text, position)):
        is_whole = not any(is_inside_word(text, edge) for edge in match.span())
        places += [match.span()] if is_whole else []
        position = match.end() if is_whole else match.start() + 1
        while is_inside_word(text, position):
            position += 1
    return places
