"""The text of a web page: what a browser shows of it, with a blank line after each block."""

import re
from typing import NamedTuple

from selectolax.lexbor import LexborHTMLParser, LexborNode

from seqvat.formats.documents.charsets import codec_of, decoded
from seqvat.formats.documents.document import HIDDEN_TEXT, Document, Unread, tidied
from seqvat.formats.documents.styles import Look, Style, Styles, is_hidden

_HEAD_BYTES = 2**16
_BLOCKS = frozenset(
    """address article aside blockquote body caption center dd details dialog dir div dl dt fieldset figcaption figure
    footer form h1 h2 h3 h4 h5 h6 header hgroup hr legend li listing main menu nav ol optgroup option p plaintext pre
    search section summary table tbody td text textarea tfoot th thead tr ul xmp""".split()
)
_BOXES = frozenset("button img input label marquee meter progress select svg".split())
"""These stand within a line, but apart from the words beside them."""
_NOT_TEXT = frozenset(
    """annotation annotation-xml audio canvas datalist defs desc head iframe metadata noembed noframes rp rt script
    style symbol template title video""".split()
)
_NOT_TYPED = ("hidden", "password", "checkbox", "radio", "image", "file", "color", "range")
_DECLARED = re.compile(r"""(?i)(?:charset|encoding)\s*=\s*["']?\s*([\w:.-]+)""")
_XHTML = re.compile(r"(?i)\s*<\?xml|[^\0]{0,1000}?<html[^>]*xmlns=")
_SELF_CLOSED = re.compile(r"(?i)<(title|script|style|textarea|iframe|div|span|a|p)(\s[^<>]*?)?/>")


def read_web_page(content: bytes, charset: str | None, name: str, *, with_title: bool) -> Document:
    """Read a page. A byte-order mark comes before `charset`, and that before what the page itself declares."""
    source = decoded(content, charset if codec_of(charset) else _declared_charset(content), name)
    markup = source.text
    if _XHTML.match(markup):  # to an HTML parser, <title/> would open a title that never ends
        markup = _SELF_CLOSED.sub(r"<\1\2></\1>", markup)
    tree = LexborHTMLParser(markup)
    page = _Page(tree)
    title = tree.css_first("title:not(svg title)")
    if with_title and title is not None:
        page.pieces += [" ".join(title.text().split()), "\n\n"]
    page.read()

    unread = list(source.unread)
    if page.hides_text:
        unread.append(Unread(HIDDEN_TEXT))
    if tree.css_first("frame, iframe[srcdoc]"):
        unread.append(Unread("the pages inside its frames"))
    text = re.sub(r"[^\S\n]+", " ", "".join(page.pieces).replace("\xad", ""))
    return Document(tidied(text), unread=unread)


def _declared_charset(content: bytes) -> str | None:
    """Return the name of the charset that a page declares in a `<meta>` or as XML, if it is one that is known."""
    head = content[:_HEAD_BYTES].decode("latin_1")
    declarations = []
    for meta in LexborHTMLParser(head).css('meta[charset], meta[http-equiv="content-type" i]'):
        charset = meta.attributes.get("charset")
        declarations.append(f"charset={charset}" if charset else meta.attributes.get("content") or "")
    if head.startswith("<?xml"):
        declarations.append(head.partition(">")[0])
    for charset in _DECLARED.findall(" ".join(declarations)):
        codec = codec_of(charset)
        if codec:
            # A page that really was in UTF-16 could not have been read this far.
            return "utf-8" if codec.startswith("utf") else str(charset)
    return None


class _Waiting(NamedTuple):
    """A node that has yet to be read, and what it inherits."""

    node: LexborNode
    look: Look
    is_item: bool = False
    """Whether it lies directly in a flex box or a grid, which makes a block of it."""


class _Page:
    """Collects the `pieces` of a page's text."""

    def __init__(self, tree: LexborHTMLParser) -> None:
        self.pieces: list[str] = []
        self.hides_text = False
        self._styles = Styles(tree)
        # A stack in the place of recursion, since tags that are never closed nest without limit.
        self._stack: list[_Waiting | str] = [_Waiting(tree.root, Look())] if tree.root else []

    def read(self) -> None:
        while self._stack:
            item = self._stack.pop()
            if isinstance(item, str):
                self.pieces.append(item)
            elif item.node.is_text_node:
                self._add(item.node.text_content or "", item.look)
            elif item.node.is_element_node and item.node.tag not in _NOT_TEXT:
                self._open(item)

    def _add(self, text: str, look: Look) -> None:
        if look.shows_text:
            self.pieces.append(text if look.keeps_lines else text.replace("\n", " "))
        else:
            self.pieces.append(" ")
            self._leave_out(text)

    def _leave_out(self, text: str) -> None:
        if re.search(r"\w", text):
            self.hides_text = True

    def _open(self, item: _Waiting) -> None:
        node = item.node
        tag = node.tag or ""
        attributes = node.attributes
        style = self._styles.style_of(node, attributes)
        if tag in ("html", "body"):  # a page that hides all of itself does so only until its script has run
            style.pop("visibility", None)
        elif tag == "noscript" or is_hidden(style):
            self._leave_out(node.text())
            return
        look = self._styles.look_of(style, item.look)
        edge = _edge(tag, style, is_item=item.is_item)
        self.pieces.append(edge)
        self._stack.append(edge)
        if tag == "br":
            self.pieces.append("\n")
        elif tag == "input" and (attributes.get("type") or "").lower() not in _NOT_TYPED:
            self._add(attributes.get("value") or "", look)
        has_items = style.get("display", "").endswith(("flex", "grid"))
        self._stack += [_Waiting(child, look, has_items) for child in reversed(_shown_children(node))]


def _edge(tag: str, style: Style, *, is_item: bool) -> str:
    """Choose what stands between an element's text and the text around it."""
    display = style.get("display", "")
    if tag == "br":
        return ""
    if is_item or display.startswith(("block", "flex", "grid", "table", "list-item", "flow-root")):
        return "\n\n"
    if tag in _BLOCKS:
        return " " if display.startswith("inline") else "\n\n"
    is_out_of_line = style.get("position") in ("absolute", "fixed") or style.get("float") == "right"
    if tag in _BOXES or display.startswith("inline-") or is_out_of_line:
        return " "
    return ""


def _shown_children(node: LexborNode) -> list[LexborNode]:
    """List a node's children. Of a drop-down in which something was chosen, only that is shown."""
    if node.tag == "select" and "multiple" not in node.attributes:
        chosen = node.css("option[selected]")
        if chosen:
            return chosen[-1:]
    return list(node.iter(include_text=True))
