"""brat and PubTator, whose spans stand on lines of their own and quote their text."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from seqvat.common.errors import DataError, shorten
from seqvat.data.sentence import Location
from seqvat.data.spans import Relation, Span
from seqvat.data.text import Offsets
from seqvat.formats.file_sample import FileSample
from seqvat.formats.files import documents, read_text
from seqvat.formats.findings import Findings
from seqvat.formats.links import UNNAMED_RELATION, pass_over
from seqvat.formats.offsets.counting import Counting, SpanRecord, WrittenSpan, is_quote, near_its_quote
from seqvat.formats.offsets.guessing import counting_by_quotes
from seqvat.formats.readers.base import DatasetReader
from seqvat.formats.readers.span_reader import MarkedText, MarkedTextReader

_RANGE = r"\d{1,12} \d{1,12}"
_BRAT_MENTION = re.compile(
    rf"(?P<id>T\S*+)\s++(?P<label>[^\t]{{1,200}}?) (?P<ranges>{_RANGE}(?:; ?{_RANGE})*+)(?:\s(?P<quote>.*))?"
)
_OTHER_KIND = re.compile(r"(?:[REAMN#]\S*+\t|[REAMN#]\d++ |\*\s)")  # relations, events, attributes, ids, notes
_MENTION_ID = re.compile(r"T\d+\s")


_PASSAGE = re.compile(r"([^\s|]+)\|([ta])\|(.*)")
_PUBTATOR_MENTION = re.compile(r"\S+\t(\d{1,12})\t(\d{1,12})\t([^\t]*)\t *+([^\t]*[^\t ]) *+\t?([^\t]*)")
_RELATION = re.compile(r"\S+\t[^\d\t][^\t]*\t")

_Lines = list[tuple[Location, str]]


_FEWEST_TO_REFUSE = 3
_FARTHEST_MOVE = 20  # characters


class Mention(NamedTuple):
    fragments: Offsets
    """The start and end of each stretch of text. Only a discontinuous mention has several."""
    label: str
    quote: str
    location: Location
    id: str = ""
    """brat's name for it, or PubTator's catalogue id."""


@DatasetReader.register("brat")
class Brat(MarkedTextReader):
    """brat's standoff format: a folder of `.txt` files, each with an `.ann` beside it, or either file of a pair.

    An argument of an event is a relation from its trigger. A normalisation is a catalogue id.
    """

    @classmethod
    def recognises(cls, sample: FileSample) -> float:
        if sample.path.endswith(".txt") and not sample.files:
            return 0.3 if not sample.is_raw and Path(_beside(sample.path, ".ann")).is_file() else 0
        paths = [path for _, path in sample.files] or [sample.path]
        if sample.is_raw and all(path.endswith(".txt") for path in paths):
            return 0
        # A glob may name only the texts. In a folder, some texts may have no labels.
        endings = ".ann" if Path(sample.path).is_dir() else (".ann", ".txt")
        first = next((path for path in paths if path.endswith(endings)), None)
        return 0.95 if first and all(Path(_beside(first, end)).is_file() for end in (".ann", ".txt")) else 0

    def files(self, path: str) -> list[str]:
        return [path]

    def texts(self, file: FileSample, findings: Findings) -> Iterator[MarkedText]:
        findings.format = "brat"
        pairs = {_beside(id, ".txt"): path for id, path in documents(file.path) if path.endswith((".txt", ".ann"))}
        if not pairs:
            problem = "expected a .txt file and an .ann file of the same name, or a folder of such pairs"
            raise DataError(file.path, problem)
        texts = []
        for id, path in pairs.items():
            if len(pairs) > 1 and not Path(_beside(path, ".ann")).exists():
                findings.add("no .ann file", path, "this text is passed over")
            else:
                texts.append(self._text(path, id, findings))
        return _without_database_if_only_one(texts)

    def _text(self, path: str, id: str, findings: Findings) -> MarkedText:
        labels_path = _beside(path, ".ann")
        text = read_text(_beside(path, ".txt"), encoding=self.encoding)
        mentions, other_lines = self._mentions(labels_path, text, findings)
        (placed,) = place_mentions([(text, mentions)], findings)
        if not placed:
            findings.add("no spans", labels_path, "all its text counts as O; if it was never labelled, remove the file")
        spans = {mention.id: parts[0] for mention, parts in zip(mentions, placed, strict=True)}
        relations, ids = _links(other_lines, spans, findings)
        return MarkedText(text, list(chain(*placed)), Location(labels_path, 1), id, relations=relations, kb_ids=ids)

    def _mentions(self, path: str, text: str, findings: Findings) -> tuple[list[Mention], _Lines]:
        """Return the mentions of an `.ann` file, and its lines of other kinds."""
        mentions, others = list[Mention](), _Lines()
        for number, line in self.lines(path):
            match = _BRAT_MENTION.fullmatch(line)
            if match:
                edges = list(map(int, re.findall(r"\d+", match["ranges"])))
                fragments = list(zip(edges[::2], edges[1::2], strict=True))
                mentions.append(
                    Mention(fragments, match["label"], match["quote"] or "", Location(path, number), match["id"])
                )
            elif _OTHER_KIND.match(line):
                others.append((Location(path, number), line))
            elif mentions and not _MENTION_ID.match(line) and "\n" in text[slice(*mentions[-1].fragments[-1])]:
                mentions[-1] = mentions[-1]._replace(quote=f"{mentions[-1].quote} {line}")  # as scripts write it
            elif mentions and line.strip() and text.startswith(line, _next_line(text, mentions[-1].fragments[-1][1])):
                findings.add(
                    "span text differs", Location(path, number), "the quote goes on here, but its offsets stop"
                )
            elif line.strip():
                raise DataError(
                    f"{path}:{number}", f"expected a line like 'T1<tab>PER 0 4<tab>Anna': {shorten(line)!r}"
                )
        return mentions, others


def _next_line(text: str, start: int) -> int:
    return text.find("\n", start) + 1


def _links(lines: _Lines, spans: dict[str, Span], findings: Findings) -> tuple[list[Relation], dict[Span, str]]:
    """Return the relations and the catalogue ids that these lines give to the `spans`, which go by brat's names.

    A relation is `R1 works_for Arg1:T1 Arg2:T2`, an event `E1 Boil:T1 Site2:T3`, and an id `N1 Reference T1 MeSH:D1`.
    """
    rows = [(location, line.split()) for location, line in lines if len(line.split()) > 1]
    triggers = {id: kind.rpartition(":")[2] for _, (id, kind, *_) in rows if id[0] == "E"}
    spans = spans | {id: spans[trigger] for id, trigger in triggers.items() if trigger in spans}
    negated = {rest[0] for _, (id, kind, *rest) in rows if id[0] in "AM" and _is_negation(kind, rest)}
    relations, ids = [], {}
    for location, (id, kind, *rest) in rows:
        arguments = [each.rpartition(":")[::2] for each in rest]  # each a role and a name
        links = []
        if id[0] in "ER" and id in negated:
            findings.add("negated event or relation", location, f"{id} is marked as negated, so its links are not read")
        elif id[0] == "E":
            links = [(id, target, role.rstrip("0123456789")) for role, target in arguments]
        elif id[0] == "R" and len(arguments) >= 2:
            (_, head), (_, tail) = sorted(arguments[:2]) if arguments[0][0] == "Arg2" else arguments[:2]
            links = [(head, tail, kind)]
        elif id[0] == "N" and len(rest) >= 2 and rest[0] in spans:
            ids[spans[rest[0]]] = rest[1]
        elif id == "*":
            findings.add("labels ignored", location, f"{kind} is a symmetric relation, which is not read")
        else:
            findings.format = "brat, without its attributes and notes"
        for head, tail, label in links:
            if head in spans and tail in spans:
                relations.append(Relation(spans[head], spans[tail], label or UNNAMED_RELATION))
            else:
                pass_over(label, location, findings)
    return relations, ids


def _is_negation(attribute: str, target_and_value: Sequence[str]) -> bool:
    """Return whether an attribute says that its target does not hold, as `Negation E1` or `Polarity E1 Negative` do."""
    if not target_and_value:
        return False
    value = "".join(target_and_value[1:2]).lower()
    if attribute.lower() in ("negation", "negated"):
        return value not in ("false", "no", "0")
    return value == "negated" or (attribute.lower() == "polarity" and value.startswith("neg"))


def _without_database_if_only_one(texts: Sequence[MarkedText]) -> Iterator[MarkedText]:
    """Shorten ids such as `MeSH:D1` to `D1`, as a catalogue lists them. Those of several databases could collide."""
    databases = {id.partition(":")[0] for text in texts for id in text.kb_ids.values() if ":" in id}
    if len(databases) != 1:
        return iter(texts)
    prefix = f"{databases.pop()}:"
    return (
        text._replace(kb_ids={span: id.removeprefix(prefix) or id for span, id in text.kb_ids.items()})
        for text in texts
    )


def _beside(file: str, suffix: str) -> str:
    return file[:-4] + suffix


@DatasetReader.register("pubtator")
class PubTator(MarkedTextReader):
    """`ID|t|title` and `ID|a|abstract`, then a line for each mention, with its catalogue id. Relations are not read."""

    @classmethod
    def recognises(cls, sample: FileSample) -> float:
        return 0.95 if _is_title(next(filter(str.strip, sample.lines), "")) else 0

    def texts(self, file: FileSample, findings: Findings) -> Iterator[MarkedText]:
        findings.format = "PubTator"
        groups: list[_Lines] = []
        for number, line in self.lines(file.path):
            if not line.strip():
                continue
            if not groups or _is_title(line):
                groups.append([])
            groups[-1].append((Location(file.name, number), line))
        articles = [self._article(group, findings) for group in groups]
        placed = place_mentions([(article.text, mentions) for article, mentions in articles], findings)
        for (article, mentions), of_article in zip(articles, placed, strict=True):
            ids = {
                parts[0]: mention.id
                for mention, parts in zip(mentions, of_article, strict=True)
                if mention.id not in ("", "-", "-1")
            }
            yield article._replace(spans=list(chain(*of_article)), kb_ids=ids)

    def _article(self, lines: _Lines, findings: Findings) -> tuple[MarkedText, list[Mention]]:
        """Return one article's text, as yet with no spans, and its mentions."""
        id = lines[0][1].partition("|")[0]
        passages, mentions = [], []
        for location, line in lines:
            if not line.startswith((f"{id}|", f"{id}\t")):
                raise DataError(location, f"expected a line of the article {shorten(id)}, got {shorten(line)!r}")
            passage = _PASSAGE.match(line)
            if passage:
                passages.append(passage[3])
            elif mention := _PUBTATOR_MENTION.match(line):
                mentions.append(
                    Mention([(int(mention[1]), int(mention[2]))], mention[4], mention[3], location, mention[5].strip())
                )
            elif _RELATION.match(line):
                findings.format = "PubTator, without its relations"
            else:
                raise DataError(
                    location, f"expected id, start, end, text and type with tabs between: {shorten(line)!r}"
                )
        text = " ".join(passages)  # offsets count one character between the title and the abstract
        return MarkedText(text, [], lines[0][0], id), mentions


def _is_title(line: str) -> bool:
    passage = _PASSAGE.match(line)
    return passage is not None and passage[2] == "t"


def place_mentions(texts: Sequence[tuple[str, Sequence[Mention]]], findings: Findings) -> list[list[list[Span]]]:
    """Return the spans of each mention of each text of one file. Their quotes settle what the offsets count."""
    every = [mention for _, mentions in texts for mention in mentions]
    counting = (
        counting_by_quotes([_as_span_record(text, mentions) for text, mentions in texts if mentions]) or Counting()
    )
    if counting != Counting():
        findings.add("offsets recounted", every[0].location.file, f"they fit the quoted text only as {counting}")
    misfits = Findings()
    spans = [_place(text, mentions, counting, findings, misfits) for text, mentions in texts]
    if len(misfits) == len(every) >= _FEWEST_TO_REFUSE:
        _, where, detail = misfits[0]
        raise DataError(where, f"{detail}. No span fits this text: was it changed after labelling?")
    findings += [misfit._replace(detail=f"{misfit.detail}; the offsets are used") for misfit in misfits]
    return spans


def _as_span_record(text: str, mentions: Sequence[Mention]) -> SpanRecord:
    """Return the text with those of its mentions that can show how offsets count: quoted, and in one piece."""
    whole = [mention for mention in mentions if len(mention.fragments) == 1 and mention.quote.strip()]
    return SpanRecord(text, [WrittenSpan(*m.fragments[0], m.label, m.quote) for m in whole], mentions[0].location)


def _place(
    text: str, mentions: Sequence[Mention], counting: Counting, findings: Findings, misfits: Findings
) -> list[list[Span]]:
    """Return the spans of each mention of one text. One that holds other text than it quotes is added to `misfits`."""
    written = [WrittenSpan(*edges, mention.label) for mention in mentions for edges in mention.fragments]
    places = iter(counting.places(SpanRecord(text, written, mentions[0].location)) if mentions else ())
    spans = []
    for fragments, label, quote, location, _ in mentions:
        parts = list(islice(places, len(fragments)))
        first = WrittenSpan(*fragments[0], label, quote)
        moved = near_its_quote(parts[0], first, text, _FARTHEST_MOVE) if len(parts) == 1 else None
        if moved:
            findings.add("span moved", location, f"{shorten(quote)!r} stands at {moved.start}, not {fragments[0][0]}")
            parts = [moved]
        if None in parts:
            start, end = fragments[parts.index(None)]
            raise DataError(location, f"{start}-{end} lies outside the text, which has {len(text)} characters")
        placed = list(filter(None, parts))
        held = " ".join(text[start:end] for start, end, _ in placed)
        if quote.strip() and not is_quote(quote, held):
            detail = f"{shorten(quote)!r} is quoted, but the offsets give {shorten(held)!r}"
            misfits.add("span text differs", location, detail)
        placed = _joined(placed, text)
        if len(placed) > 1:
            findings.add("discontinuous span", location, f"each part of {shorten(quote)!r} becomes a span")
        spans.append(placed)
    return spans


def _joined(parts: Sequence[Span], text: str) -> list[Span]:
    """Join the parts that have only whitespace between them, since brat breaks a span at each line end."""
    joined: list[Span] = []
    for part in sorted(parts):
        if joined and not text[joined[-1].end : part.start].strip():
            joined[-1] = joined[-1]._replace(end=max(part.end, joined[-1].end))
        else:
            joined.append(part)
    return joined
