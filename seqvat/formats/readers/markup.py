"""Spans written inside the text: `[slot : words]` (MASSIVE), `[words](slot)` and `[words]{"entity": ...}` (Rasa)."""

import json
import re
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from seqvat.common.errors import DataError
from seqvat.data.glossary import synonym_key
from seqvat.data.sentence import INTENT, Entity, Location, Sentence
from seqvat.data.spans import Span
from seqvat.formats.file_sample import FileSample
from seqvat.formats.files import display_name
from seqvat.formats.findings import Findings
from seqvat.formats.readers.base import DatasetReader
from seqvat.formats.readers.span_reader import SpanReader

MASSIVE = re.compile(r"\[\s*+(?P<slot>[\w.-]++)\s*+(?:(?<=\s):|:(?=\s))(?P<value>[^\[\]]*+)\]")
RASA = re.compile(
    r"\[(?P<words>[^\[\]]++)\]"
    r"(?:\((?P<name>[^():\[]++)(?::(?P<synonym>[^()\[]*+))?\)|(?P<json>\{[^{}\[]*+\}|\[\{[^\[\]]*+\]))"
)
# `[slot:words]` is too common in prose to mark a file as markup, but inside such a file it is a slot.
_ANY_SLOT = r"\[\s*+(?P<slot>[\w.-]++)\s*+(?:(?<=\s):|:(?=\s)|(?<!\d):(?!//))(?P<value>[^\[\]]*+)\]"
_EITHER = re.compile(f"{RASA.pattern}|{_ANY_SLOT}")
_BROKEN_ENTITY = re.compile(r"\][({]")
_BROKEN = re.compile(rf"\[\s*+[\w.-]++ : |{_BROKEN_ENTITY.pattern}")


LISTS_UNUSED = "lookups and regexes"
"""The kind of finding that a model with a lexicon has no need of."""

_HEADING = re.compile(r"##\s*(intent|synonym|lookup|regex):(.*)")


def has_markup(text: str) -> bool:
    return bool(MASSIVE.search(text) or RASA.search(text))


def parse_markup(
    marked: str, location: Location, *, roles: bool | None = None, is_rasa: bool = False
) -> tuple[str, list[Entity]]:
    """Return the text without its markup, and the entities over its characters.

    With `roles`, a span's label is `entity.role`. If that is False, roles and groups are left out altogether. To Rasa,
    `[note: urgent]` is plain text.
    """
    pieces, entities, length, position = [], [], 0, 0
    for match in (RASA if is_rasa else _EITHER).finditer(marked):
        before, words = marked[position : match.start()], (match["words"] or match["value"]).strip()
        start = length + len(before)
        for type, role, group, value in _attributes(match, location):
            span = Span(start, start + len(words), f"{type}.{role}" if roles and role else type)
            if roles is False:
                entities.append(Entity(span, type, value=value))
            else:
                entities.append(Entity(span, type, role, group, value))
        pieces += [before, words]
        length, position = start + len(words), match.end()
    text = "".join(pieces) + marked[position:]
    broken = (_BROKEN_ENTITY if is_rasa else _BROKEN).search(text)
    if broken:
        near = text[max(0, broken.start() - 15) : broken.end() + 15]
        raise DataError(location, f"unfinished or nested markup near {near!r}")
    return text, entities


def _attributes(match: re.Match[str], location: Location) -> list[tuple[str, str | None, str | None, str | None]]:
    """Return the type, role, group and value of each entity on the marked words."""
    if not match["json"]:
        return [((match["name"] or match["slot"]).strip(), None, None, _optional(match["synonym"]))]
    try:
        parsed = json.loads(match["json"])
        entities = parsed if isinstance(parsed, list) else [parsed]
        return [
            (
                each["entity"].strip(),
                _optional(each.get("role")),
                _optional(each.get("group")),
                _optional(each.get("value")),
            )
            for each in entities
        ]
    except (ValueError, LookupError, TypeError, AttributeError):
        raise DataError(location, f'expected {{"entity": "name"}} after [{match["words"][:40]}]') from None


def _optional(value: object) -> str | None:
    return None if value in (None, "") else str(value)


class Synonym(NamedTuple):
    phrase: str
    value: str
    location: Location | None


def with_synonyms(sentences: Sequence[Sentence], listed: Iterable[Synonym], findings: Findings) -> Sequence[Sentence]:
    """Give every sentence one table of the `listed` synonyms and of the values that any entity has.

    As in Rasa, the last of two values wins, and a value is its own synonym, in capitals or small letters.
    """
    marked = (
        Synonym((sentence.source.text or "")[entity.span.start : entity.span.end], entity.value, sentence.location)
        for sentence in sentences
        for entity in sentence.source.entities
        if entity.value
    )
    table: dict[str, str] = {}
    for phrase, value, location in (*listed, *marked):
        if phrase == value:
            continue
        key = synonym_key(phrase)
        if table.get(key, value) != value:
            findings.add("two values", location, f"{phrase!r} stands for {value!r}, and earlier for {table[key]!r}")
        table[key] = value
    table = {synonym_key(value): value for value in table.values()} | table
    return [replace(each, source=replace(each.source, synonyms=table)) for each in sentences] if table else sentences


class MarkedLine(NamedTuple):
    """A line of marked-up text, and the heading that it stands under in Rasa's formats."""

    marked: str
    location: Location
    kind: str = INTENT
    name: str = ""


class MarkupReader(SpanReader):
    """Reads a format whose spans are marked inside each line of text.

    With `roles`, an entity's role is part of its label: `city.origin`.
    If that is null, a model with an intent head learns roles and groups, and any other model does not.
    """

    def __init__(self, *, roles: bool | None = None, **options: Any) -> None:
        super().__init__(**options)
        self.roles = roles

    @abstractmethod
    def examples(self, path: str, findings: Findings) -> Iterator[MarkedLine]:
        """Yield the marked-up lines of a file, and name its format in `findings`."""

    def read_file(self, file: FileSample, findings: Findings) -> Iterator[Sentence]:
        examples = list(self.examples(file.path, findings))
        lists = [each for each in examples if each.kind in ("lookup", "regex")]
        if lists:
            names = ", ".join(dict.fromkeys(each.name for each in lists))[:200]
            findings.add(LISTS_UNUSED, lists[0].location, f"{names}: to use them, train with --lexicon {file.path}")
        texts = [each for each in examples if each.kind == INTENT]
        parsed = [parse_markup(each.marked, each.location, roles=self.roles, is_rasa=bool(each.name)) for each in texts]
        is_rasa = any(each.name or RASA.search(each.marked) for each in texts)  # MASSIVE comes split
        tokenizer = self.tokenizer_for((text for text, _ in parsed), "spacy" if is_rasa else "whitespace")
        sentences = []
        for example, (text, entities) in zip(texts, parsed, strict=True):
            sentence = self.from_entities(text, entities, example.location, findings, offsets=tokenizer.offsets(text))
            sentences.append(replace(sentence, labels={INTENT: example.name}) if example.name else sentence)
        listed = [Synonym(each.marked, each.name, each.location) for each in examples if each.kind == "synonym"]
        yield from with_synonyms(sentences, listed, findings)


@DatasetReader.register("markup")
class Markup(MarkupReader):
    """One sentence a line, with `[slot : words]` or `[words](slot)`; or Rasa 1's Markdown, with its intents."""

    @classmethod
    def recognises(cls, sample: FileSample) -> float:
        # Prose has the odd "[Photo: AP]" or link, so raw text needs far more of them.
        filled = [line for line in sample.lines if line.strip()]
        is_markdown = not sample.is_raw and any(line.startswith("## intent:") for line in filled)
        least_share = 1 / 3 if sample.is_raw else 1 / 30
        return 0.4 if is_markdown or sum(map(has_markup, filled)) > least_share * len(filled) else 0

    def examples(self, path: str, findings: Findings) -> Iterator[MarkedLine]:
        lines = [(Location(display_name(path), number), line) for number, line in self.lines(path) if line.strip()]
        is_markdown = any(line.startswith("## intent:") for _, line in lines)
        findings.format = "Rasa Markdown" if is_markdown else "lines with markup"
        heading = None
        for location, line in lines:
            if not is_markdown:
                yield MarkedLine(line, location)
            elif line.startswith("##"):
                heading = _HEADING.match(line)
            elif heading and line.lstrip().startswith(("-", "*")):
                yield MarkedLine(line.lstrip()[1:].strip(), location, heading[1], heading[2].strip())
