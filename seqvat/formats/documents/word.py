"""The text of a Word file: what Word shows of it.

The XML is read directly. Word libraries drop the words under ruby, glue words at tabs, or read what is blacked out.
"""

import io
import posixpath
import zipfile
from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import unquote
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from seqvat.formats.documents.document import HIDDEN_TEXT, Document, ReadInner, Unread, tidied
from seqvat.formats.files import suffix_of
from seqvat.formats.workbooks import unpacked_names

_MAX_LISTING_BYTES = 50_000_000
_CHARACTERS = {"tab": "\t", "ptab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-", "sym": " "}
# Tab stops, the readings of ruby, and what tracked changes have deleted or moved away.
_NOT_TEXT = ("pPr", "rt", "del", "moveFrom")
_TEXT_HOLDERS = ("t", "textpath", "relIds")
_NOTES = ("footnote", "endnote", "comment")
_EMBEDDED = ("oleObject", "package", "control")
_BLACK, _WHITE = "000000", "ffffff"
_HIGHLIGHTS = {"black": _BLACK, "white": _WHITE, "none": None}
_UNKNOWN = "unknown"


class _Relation(NamedTuple):
    kind: str
    part: str


class _Context(NamedTuple):
    """What an element takes from those around it."""

    part: str
    properties: tuple[Element, ...] = ()
    """The run properties of the paragraph's style, and of those that it is based on."""
    paper: str = _WHITE
    """The colour behind the text."""


def has_word_document(content: bytes) -> bool:
    """Return whether a zip archive's main part is a Word document, and not a workbook or slides."""
    try:
        archive = zipfile.ZipFile(io.BytesIO(content))
        with archive.open(_main_part(archive)) as stream:
            return b"/wordprocessingml/" in stream.read(4096).replace(b"\0", b"")
    except Exception:  # zipfile, zlib and the XML parser each have their own
        return b"word/document" in content  # it is then reported as a damaged Word file


def read_word(content: bytes, name: str, read_inner: ReadInner) -> Document:
    """Read the headers, the body, the notes and comments, and the footers."""
    unpacked_names(content, name)
    return _WordFile(zipfile.ZipFile(io.BytesIO(content)), read_inner).read()


def _main_part(archive: zipfile.ZipFile) -> str:
    named = (each.part for each in _relations(archive, "").values() if each.kind == "officeDocument")
    return next(named, "word/document.xml")


def _relations(archive: zipfile.ZipFile, part: str) -> dict[str, _Relation]:
    """Give the parts that a part refers to, by the ids that it uses."""
    folder, file = posixpath.split(part)
    names = {name.lower(): name for name in archive.namelist()}
    listing = names.get(posixpath.join(folder, "_rels", f"{file}.rels").lower())
    if listing is None:
        return {}
    with archive.open(listing) as stream:
        root = ElementTree.fromstring(stream.read(_MAX_LISTING_BYTES))
    relations = {}
    for each in root:
        target = posixpath.normpath(posixpath.join("/", folder, unquote(each.get("Target", "")))).lstrip("/")
        if each.get("TargetMode") != "External" and target.lower() in names:
            relations[each.get("Id", "")] = _Relation(each.get("Type", "").rpartition("/")[2], names[target.lower()])
    return relations


class _WordFile:
    """Reads the parts of one file."""

    def __init__(self, archive: zipfile.ZipFile, read_inner: ReadInner) -> None:
        self._archive = archive
        self._read_inner = read_inner
        self._main = _main_part(archive)
        self._relations = {self._main: _relations(archive, self._main)}
        self._unread: list[Unread] = []
        self._hidden_notes: set[tuple[str, str | None]] = set()
        self._floating: list[str] = []
        """The text boxes of the paragraph that is being read."""
        self._open_fields: list[bool] = []
        """For each field that has begun in this paragraph, whether its code is still going on."""
        self._styles: dict[str | None, Element] = {}
        self._defaults: tuple[Element, ...] = ()
        for _, root in self._related("styles"):
            self._defaults = tuple(root.findall("docDefaults/rPrDefault/rPr"))
            for style in root.findall("style"):
                self._styles[style.get("styleId")] = style
                if style.get("type") == "paragraph" and style.get("default") in ("1", "true"):
                    self._styles[None] = style

    def read(self) -> Document:
        document = self._parsed(self._main)
        margins = {kind: list(self._related(kind)) for kind in ("header", "footer")}
        roots = [document, *(root for parts in margins.values() for _, root in parts)]
        # White text may lie on a coloured page, or on a shape.
        has_backdrop = any(
            root.find(f".//{tag}") is not None for root in roots for tag in ("background", "anchor", "pict")
        )
        paper = _UNKNOWN if has_backdrop else _WHITE

        body = self._text(document, _Context(self._main, paper=paper))
        unused = self._unused_margins(document)
        texts = {}
        for kind, parts in margins.items():
            shown = [self._text(root, _Context(part, paper=paper)) for part, root in parts if part not in unused]
            texts[kind] = "".join(dict.fromkeys(shown))
        notes = [
            self._text(root, _Context(part, paper=paper)) for kind in _NOTES for part, root in self._related(f"{kind}s")
        ]
        for part, root in margins["header"] + margins["footer"]:
            if part in unused:
                self._leave_out(root)
        text = tidied("".join([texts["header"], body, *notes, texts["footer"]]))
        return Document(text, unread=list(dict.fromkeys(self._unread)))

    def _parsed(self, part: str) -> Element:
        """Parse a part, and drop the namespaces, which differ between strict and ordinary files."""
        root = ElementTree.fromstring(self._archive.read(part))
        for element in root.iter():
            element.tag = element.tag.rpartition("}")[2]
            element.attrib = {name.rpartition("}")[2]: value for name, value in element.items()}
        if part not in self._relations:
            self._relations[part] = _relations(self._archive, part)
        for relation in self._relations[part].values():
            if relation.kind in _EMBEDDED:
                self._unread.append(Unread("it is an embedded file", posixpath.basename(relation.part)))
            elif relation.kind in ("chart", "chartEx"):
                self._unread.append(Unread("the charts"))
        return root

    def _related(self, kind: str) -> Iterator[tuple[str, Element]]:
        for part in sorted({each.part for each in self._relations[self._main].values() if each.kind == kind}):
            yield part, self._parsed(part)

    def _unused_margins(self, document: Element) -> set[str]:
        """Find the headers and footers for first or even pages that are kept, though that setting is off."""
        is_on = {
            "first": any(_is_on(each) for each in document.iter("titlePg")),
            "even": any(_is_on(root.find("evenAndOddHeaders")) for _, root in self._related("settings")),
        }
        used, unused = set(), set()
        for reference in [*document.iter("headerReference"), *document.iter("footerReference")]:
            relation = self._relations[self._main].get(reference.get("id", ""))
            if relation and is_on.get(reference.get("type", ""), True):
                used.add(relation.part)
            elif relation:
                unused.add(relation.part)
        return unused - used

    def _text(self, element: Element, context: _Context) -> str:
        tag = element.tag
        if tag in _NOT_TEXT:
            self._drop_notes_of(element)
            return ""
        if self._is_hidden(element, context):
            self._leave_out(element)
            return ""
        match tag:
            case "t" if len(element) == 0:  # in SmartArt, this tag also holds paragraphs
                return "" if any(self._open_fields) else element.text or ""
            case "p":
                return self._paragraph(element, context)
            case "fldChar":
                return self._field_mark(element)
            case "AlternateContent":  # the same thing in several forms, of which older programs read the last
                with_text = [form for form in element if any(each.tag in _TEXT_HOLDERS for each in form.iter())]
                return self._text(with_text[0], context) if with_text else ""
            case "txbxContent":
                self._floating.append(self._inner(element, context._replace(paper=_UNKNOWN)))
                return ""
            case "textpath":  # WordArt and watermarks
                self._floating.append(f"\n\n{element.get('string', '')}\n\n")
                return ""
            case "relIds":  # SmartArt
                part = self._relations[context.part][element.get("dm", "")].part
                self._floating.append(self._text(self._parsed(part), _Context(part, paper=_UNKNOWN)))
                return ""
            case "altChunk":  # a whole file, which Word shows in this place
                part = self._relations[context.part][element.get("id", "")].part
                inner = self._read_inner(self._archive.read(part), suffix_of(part), None)
                self._unread += [Unread(each.problem, posixpath.basename(part)) for each in inner.unread]
                return f"\n\n{inner.text}\n\n"
            case "tbl":
                has_colour = element.find("tblPr/tblStyle") is not None or _fill(element.find("tblPr"))
                return self._inner(element, context._replace(paper=_UNKNOWN) if has_colour else context)
            case "tc":
                return self._inner(element, context._replace(paper=_fill(element.find("tcPr")) or context.paper))
        return self._inner(element, context) + _CHARACTERS.get(tag, "")

    def _inner(self, element: Element, context: _Context) -> str:
        return "".join([self._text(child, context) for child in element])

    def _paragraph(self, paragraph: Element, context: _Context) -> str:
        """Read a paragraph, and then its text boxes, which would otherwise cut it in two."""
        styles = self._style_chain(_value(paragraph, "pPr/pStyle"))
        fills = (_fill(each.find("pPr")) for each in [paragraph, *styles])
        properties = tuple(each for style in styles for each in style.findall("rPr"))
        context = _Context(context.part, properties, next(filter(None, fills), context.paper))
        outer_floating, self._floating = self._floating, []
        text = self._inner(paragraph, context)
        floating, self._floating = self._floating, outer_floating
        self._open_fields.clear()  # a field that never ends must not swallow the rest of the document
        return f"\n\n{text}\n\n" + "".join(floating)

    def _field_mark(self, mark: Element) -> str:
        """Follow where a field's code begins and ends. A drop-down has its text in its first mark."""
        kind = mark.get("fldCharType")
        if kind == "begin":
            self._open_fields.append(True)
        elif kind == "separate" and self._open_fields:
            self._open_fields[-1] = False
        elif self._open_fields:
            self._open_fields.pop()
        entries = mark.findall("ffData/ddList/listEntry")
        chosen = int(_value(mark, "ffData/ddList/result") or _value(mark, "ffData/ddList/default") or 0)
        return entries[chosen].get("val", "") if chosen < len(entries) else ""

    def _style_chain(self, name: str | None) -> list[Element]:
        """List a style and those that it is based on. None names the default style of paragraphs."""
        chain: list[Element] = []
        while name in self._styles and self._styles[name] not in chain:
            chain.append(self._styles[name])
            name = _value(chain[-1], "basedOn") or ""
        return chain

    def _is_hidden(self, element: Element, context: _Context) -> bool:
        match element.tag:
            case "r":
                return self._is_hidden_run(element, context)
            case "tr":
                return _is_on(element.find("trPr/hidden"))
            case "anchor" | "inline":
                return any(each.get("hidden") in ("1", "true") for each in element.findall("docPr"))
            case "shape" | "rect" | "group":
                return "visibility:hidden" in element.get("style", "").replace(" ", "")
        return (element.tag, element.get("id")) in self._hidden_notes

    def _is_hidden_run(self, run: Element, context: _Context) -> bool:
        """Return whether a run is marked as hidden, or has the colour of what is behind it."""
        styles = self._style_chain(_value(run, "rPr/rStyle") or "")
        of_run = [each for holder in [run, *styles] for each in holder.findall("rPr")]
        settings = {
            each.tag: each
            for properties in reversed([*of_run, *context.properties, *self._defaults])
            for each in properties
        }
        if _is_on(settings.get("vanish")):
            return True
        if run.find("t") is None:
            return False
        colour = settings["color"].get("val", "auto").lower() if "color" in settings else "auto"
        highlight = settings["highlight"].get("val", "none") if "highlight" in settings else "none"
        if highlight != "none":
            # The automatic colour turns white on dark shading, but stays black under a highlight.
            return _HIGHLIGHTS.get(highlight) == (_BLACK if colour == "auto" else colour)
        return colour == (_shade(settings.get("shd")) or context.paper)

    def _leave_out(self, element: Element) -> None:
        self._drop_notes_of(element)
        for mark in element.iter("fldChar"):
            self._field_mark(mark)
        if any((each.text or "").strip() for each in element.iter("t")):
            self._unread.append(Unread(HIDDEN_TEXT))

    def _drop_notes_of(self, element: Element) -> None:
        for kind in _NOTES:
            self._hidden_notes.update((kind, each.get("id")) for each in element.iter(f"{kind}Reference"))


def _value(element: Element, path: str) -> str | None:
    found = element.find(path)
    return None if found is None else found.get("val")


def _is_on(setting: Element | None) -> bool:
    return setting is not None and setting.get("val") not in ("0", "false", "off")


def _fill(properties: Element | None) -> str | None:
    return None if properties is None else _shade(properties.find("shd"))


def _shade(shading: Element | None) -> str | None:
    """Give the colour of a shading, or None if it has none."""
    if shading is None or shading.get("val") == "nil":
        return None
    if shading.get("val") == "solid":
        return shading.get("color", "auto").lower().replace("auto", _BLACK)
    if shading.get("val", "clear") != "clear":  # a pattern
        return _UNKNOWN
    fill = shading.get("fill", "auto").lower()
    return None if fill == "auto" else fill
