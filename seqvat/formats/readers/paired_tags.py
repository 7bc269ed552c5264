"""Spans between an opening and a closing tag: `<PER>Anna</PER>`, `[PER]Anna[/PER]`, and MUC's and OpenNLP's forms."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from seqvat.data.sentence import Location
from seqvat.data.spans import Span
from seqvat.formats.file_sample import FileSample
from seqvat.formats.findings import Findings
from seqvat.formats.readers.base import DatasetReader
from seqvat.formats.readers.span_reader import MarkedText, MarkedTextReader

_NAME = r"[^\W\d][\w.:-]*+(?: [\w-]++(?![=:]))*+"
_VALUE = r"""=(?:"[^"<>]*+"|'[^'<>]*+'|[^\s"'<>]++)"""
_TAG = re.compile(rf"<(/?)({_NAME})((?:{_VALUE})?(?:\s++[\w:-]++{_VALUE})*+) ?>|\[(/?)({_NAME})\]")
_TYPE = re.compile(r"""(?:^|\s(?:type|label|category))=(?:"([^"]+)"|'([^']+)'|([^\s"']+))""", re.IGNORECASE)
_USUAL_WRAPPERS = frozenset(["s", "p", "seg", "sentence", "doc", "body"])
_ELEMENTS_OF_HTML_AND_FORUMS = """
    a abbr address article aside audio b big blockquote button caption center cite code color dd del details dfn div dl
    dt em email figcaption figure font footer form h1 h2 h3 h4 h5 h6 head header html i iframe img ins kbd label legend
    li list main mark math nav noscript nowiki ol option pre q quote ref rp rt ruby samp script section select size
    small span spoiler strike strong style sub summary sup svg table tbody td textarea th thead time title tr tt u ul
    url var video
"""
_FORMATTING = frozenset(_ELEMENTS_OF_HTML_AND_FORUMS.split())
_LABELS_IN_CAPITALS = frozenset(["ADDRESS", "EMAIL", "TIME", "TITLE", "URL"])


class _Tag(NamedTuple):
    start: int
    end: int
    name: str
    closes: bool
    attributes: str
    type: str | None
    """The label, where it is not the name: `<ENAMEX TYPE="PERSON">`, `<START:person>`."""


class PairedMarkup:
    """The tags in all the texts of a file. A name that is never closed, such as `<unk>` or `[sic]`, is text."""

    def __init__(self, texts: Sequence[str]) -> None:
        tags = [list(_tags(text)) for text in texts]
        paired = {tag.name for each in tags for tag in each if tag.closes}
        self._texts = [
            (text, [tag for tag in of_text if tag.name in paired]) for text, of_text in zip(texts, tags, strict=True)
        ]
        typed = {tag.name for _, of_text in self._texts for tag in of_text if tag.type}
        usual = {name for name in paired if name.lower() in _USUAL_WRAPPERS}
        self._labels = (typed or paired - self._wrappers()) - usual
        self._removed = sorted(paired - self._labels - usual)

    def is_surely_labelled(self, *, is_raw: bool) -> bool:
        """Return whether the tags are labels, and not HTML, a forum's markup, or XML that holds data."""
        may_be_data = is_raw or any(_stands_alone(text, tags) for text, tags in self._texts)
        labelled = formatted = 0
        for text, tags in self._texts:
            names = {tag.name for tag in tags if tag.closes} & self._labels
            if names and all(name.lower() in _FORMATTING and name not in _LABELS_IN_CAPITALS for name in names):
                formatted += 1
            elif names:
                parsed = self._parse(text, tags, Location("", 0), Findings()) if may_be_data else None
                if parsed is None or _has_words_outside(parsed):
                    labelled += 1
        # Prose may quote the odd tag, so raw text needs far more of them.
        return labelled > max(formatted * 1.5, len(self._texts) / (3 if is_raw else 30))

    def parse(self, locations: Sequence[Location], findings: Findings) -> list[MarkedText]:
        """Return each text without its tags, with the spans over its characters. Spans may nest."""
        if self._removed:
            detail = f"{', '.join(self._removed[:8])}: they name no type, or wrap whole lines"
            findings.add("tags removed", locations[0].file, detail)
        slips = Findings()
        marked = [self._parse(*each, location, slips) for location, each in zip(locations, self._texts, strict=True)]
        findings += slips.if_rare(among=len(marked))
        return marked

    def _wrappers(self) -> set[str]:
        """Return the names that only ever stand around a whole text, with an attribute or on a line of their own."""
        likely, inner = set(), set()
        for text, tags in self._texts:
            start, end = len(text) - len(text.lstrip()), len(text.rstrip())
            for tag in tags:
                is_inside = tag.end < end if tag.closes else tag.start > start
                if is_inside:
                    inner.add(tag.name)
                elif tag.attributes or _stands_alone(text, tags):
                    likely.add(tag.name)
        return likely - inner

    def _parse(self, marked: str, tags: Sequence[_Tag], location: Location, findings: Findings) -> MarkedText:
        pieces, spans, slips, length, position = [], [], [], 0, 0
        opened: list[tuple[_Tag, int]] = []
        for tag in tags:
            pieces.append(_plain(marked[position : tag.start]))
            length, position = length + len(pieces[-1]), tag.end
            if tag.name not in self._labels:
                continue
            if not tag.closes:
                opened.append((tag, length))
            elif opened and opened[-1][0].name == tag.name:
                opening, start = opened.pop()
                spans.append(Span(start, length, opening.type or opening.name))
            else:
                slips.append(opened[-1][0] if opened else tag)
                opened = []
        slips += [tag for tag, _ in reversed(opened)]
        if slips:
            findings.add("broken tags, so other words are unknown", location, _describe_slip(slips[0], marked))
        return MarkedText("".join(pieces) + _plain(marked[position:]), spans, location, is_partial=bool(slips))


def _tags(text: str) -> Iterator[_Tag]:
    for match in _TAG.finditer(text):
        name, closes, attributes = match[2] or match[5], bool(match[1] or match[4]), match[3] or ""
        if name == "END" or name.startswith("START:"):
            yield _Tag(*match.span(), "START", name == "END", "", name.partition(":")[2] or None)
        else:
            typed = _TYPE.search(attributes)
            yield _Tag(*match.span(), name, closes, attributes, "".join(typed.groups("")) if typed else None)


def _stands_alone(text: str, tags: Sequence[_Tag]) -> bool:
    """Return whether the text is one tag and nothing else."""
    return len(tags) == 1 and text.strip() == text[tags[0].start : tags[0].end]


def _has_words_outside(parsed: MarkedText) -> bool:
    """Return whether any letter or digit lies outside all the spans."""
    position = 0
    for start, end, _ in [*sorted(parsed.spans), Span(len(parsed.text), 0, "")]:
        if any(map(str.isalnum, parsed.text[position:start])):
            return True
        position = max(position, end)
    return False


def _describe_slip(tag: _Tag, marked: str) -> str:
    return f"{marked[tag.start : tag.end]} {'closes nothing' if tag.closes else 'is not closed on its line'}"


def _plain(text: str) -> str:
    from xml.sax.saxutils import unescape  # it imports urllib and ssl, which would slow every start

    return unescape(text, {"&quot;": '"', "&apos;": "'"})


@DatasetReader.register("paired_tags")
class PairedTags(MarkedTextReader):
    """Lines with `<PER>…</PER>`, `[PER]…[/PER]`, `<ENAMEX TYPE="PER">…</ENAMEX>` or `<START:PER> … <END>`."""

    @classmethod
    def recognises(cls, sample: FileSample) -> float:
        markup = PairedMarkup([line for line in sample.lines if line.strip()])
        return 0.65 if markup.is_surely_labelled(is_raw=sample.is_raw) else 0

    def texts(self, file: FileSample, findings: Findings) -> Iterator[MarkedText]:
        findings.format = "lines with paired tags"
        lines = {
            number: line for number, line in self.lines(file.path) if line.strip() and not line.startswith("<?xml")
        }
        texts = PairedMarkup(list(lines.values())).parse([Location(file.name, number) for number in lines], findings)
        return (marked for marked in texts if marked.text.strip())
