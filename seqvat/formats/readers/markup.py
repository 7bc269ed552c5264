"""Files of marked-up sentences."""

import re
from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from seqvat.data.sentence import INTENT, Location, Sentence
from seqvat.formats.files import display_name
from seqvat.formats.findings import Findings
from seqvat.formats.inline_spans import RASA, has_markup, parse_markup
from seqvat.formats.readers.base import DatasetReader
from seqvat.formats.readers.marked_text import SpanReader
from seqvat.formats.readers.sample import FileSample
from seqvat.formats.synonyms import Synonym, with_synonyms

LISTS_UNUSED = "lookups and regexes"
"""The kind of finding that a model with a lexicon has no need of."""

_HEADING = re.compile(r"##\s*(intent|synonym|lookup|regex):(.*)")


class Example(NamedTuple):
    """A line of marked-up text, and the heading that it stands under in Rasa's formats."""

    marked: str
    location: Location
    kind: str = INTENT
    name: str = ""


class MarkupReader(SpanReader):
    """With `roles`, an entity's role is part of its label: `city.origin`.

    If that is null, a model with an intent head learns roles and groups, and any other model does not.
    """

    def __init__(self, *, roles: bool | None = None, **options: Any) -> None:
        super().__init__(**options)
        self.roles = roles

    @abstractmethod
    def examples(self, path: str, findings: Findings) -> Iterator[Example]:
        """Also names the format in `findings`."""

    def read_file(self, path: str, findings: Findings) -> Iterator[Sentence]:
        examples = list(self.examples(path, findings))
        if lists := [each for each in examples if each.kind in ("lookup", "regex")]:
            names = ", ".join(dict.fromkeys(each.name for each in lists))[:200]
            findings.add(LISTS_UNUSED, lists[0].location, f"{names}: to use them, train with --lexicon {path}")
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
        return 0.4 if is_markdown or sum(map(has_markup, filled)) > len(filled) / (3 if sample.is_raw else 30) else 0

    def examples(self, path: str, findings: Findings) -> Iterator[Example]:
        lines = [(Location(display_name(path), number), line) for number, line in self.lines(path) if line.strip()]
        is_markdown = any(line.startswith("## intent:") for _, line in lines)
        findings.format = "Rasa Markdown" if is_markdown else "lines with markup"
        heading = None
        for location, line in lines:
            if not is_markdown:
                yield Example(line, location)
            elif line.startswith("##"):
                heading = _HEADING.match(line)
            elif heading and line.lstrip().startswith(("-", "*")):
                yield Example(line.lstrip()[1:].strip(), location, heading[1], heading[2].strip())
