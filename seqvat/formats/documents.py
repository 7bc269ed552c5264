"""The text of a document: a PDF, a Word file, a web page, an e-mail or plain text. Nothing is fetched or run."""

import codecs
import io
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from itertools import accumulate, chain, pairwise
from pathlib import Path
from typing import Any, NamedTuple

from seqvat.common.errors import DataError, SeqvatError, needs_extra
from seqvat.data.text import ENDS_SENTENCE
from seqvat.formats.files import MAX_TEXT_BYTES, as_text, display_name, documents, open_bytes, read_bytes, suffix_of
from seqvat.formats.workbooks import OLD_OFFICE, ZIP, is_word_file, unpacked_names

MAX_PAGES = 10_000
_MAX_DEPTH = 5  # of attachments within attachments

_SUFFIXES = {
    ".pdf": "PDF",
    ".docx": "Word",
    ".html": "HTML",
    ".htm": "HTML",
    ".xhtml": "HTML",
    ".eml": "e-mail",
    ".mbox": "e-mail",
}
_WEB_PAGE = re.compile(rb"(?:\xef\xbb\xbf)?\s*+<(?:!doctype html|html)\b", re.IGNORECASE)
_HEADER_LINES = rb"(?:[\w-]++:.*\n(?:[ \t].*\n)*+)*?"
_MAIL = re.compile(rb"(?i)(?:From .*\n)?(?=%bFrom:)%b(?:MIME-Version|Message-ID):" % (_HEADER_LINES, _HEADER_LINES))
_NEXT_IN_MAILBOX = re.compile(rb"(?m)^From .*\n(?=[\w-]+:)")
_TYPED_INTO_FORM = re.compile(
    r"""(?i)<input\b(?![^<>]*type=["']?(?:hidden|password))[^<>]*?\svalue=(["'])([^<>]*?)\1[^<>]*>"""
)
_LONGEST_STAMP = 30  # characters, such as a page number on a scan
_UNREAD = {
    OLD_OFFICE: "an old or a locked Office file, or an Outlook message; save it as .docx, .xlsx or .eml",
    ZIP: "a zip archive, or a document of a kind that is not read; unpack it, or save it as .docx or PDF",
    b"{\\rtf": "RTF, which is not read; save it as .docx",
    **dict.fromkeys((b"\x89PNG", b"\xff\xd8\xff", b"GIF8", b"II*\0", b"MM\0*"), "a picture, which needs OCR first"),
}
_CHARSET = re.compile(rb"<meta[^>]*?charset=[\"']?([\w-]+)", re.IGNORECASE)
_WORD_PARTS = ("header", "document", "footnotes", "endnotes", "comments", "footer")
_WORD_CHARACTERS = {"tab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
_WORD_UNSEEN = ("pPr", "Fallback", "moveFrom")  # a paragraph's tab stops, a text box again, and text that has moved
_WORD_EMBEDDED = re.compile(r"/embeddings/.|(?i:afchunk)")
_LINE_END_HYPHEN = "\ufffe"  # as PDFium writes one, in the place of the line break too
_BROKEN_WORD = re.compile(rf"\b(\w++){_LINE_END_HYPHEN}(\w++)")
_NARROWEST_COLUMN = 30  # characters
_HEADERS = ("From", "Sender", "Reply-To", "To", "Cc", "Bcc", "Date", "Subject")


class Unread(NamedTuple):
    """A part of a document that gave no text."""

    problem: str
    attachment: str = ""

    def __str__(self) -> str:
        return f"the attachment {self.attachment}: {self.problem}" if self.attachment else self.problem

    def without_name(self) -> str:
        return f"an attachment: {self.problem}" if self.attachment else self.problem


class Document(NamedTuple):
    text: str
    pages: tuple[int, ...] = ()
    """In a PDF, where each starts."""
    unread: Sequence[Unread] = ()


def is_rich(path: str) -> bool:
    """Whether this is a file of one of the kinds that are not plain text."""
    with suppress(DataError):
        if Path(path).is_file():
            with open_bytes(path) as stream:
                head = stream.read(4096)
            return bool(_kind_of(read_bytes(path) if head.startswith(ZIP) else head, path))
    return False


def has_pdf(path: str) -> bool:
    with suppress(DataError):
        return any(_SUFFIXES.get(suffix_of(file)) == "PDF" for _, file in documents(path))
    return False


def read_document(path: str, *, encoding: str | None = None) -> Document:
    return _read(read_bytes(path), display_name(path), encoding)


def refuse_if_unreadable(head: bytes, name: str) -> None:
    for start, what in _UNREAD.items():
        if head.startswith(start):
            raise DataError(name, f"this is {what}")


def _read(content: bytes, name: str, encoding: str | None, depth: int = 0) -> Document:
    readers: dict[str, Callable[[], Document]] = {
        "PDF": lambda: _pdf(content, name),
        "Word": lambda: _word(content, name),
        "HTML": lambda: Document(_html(as_text(content, name, encoding or _declared_charset(content)))),
        "e-mail": lambda: _mail(content, name, depth),
    }
    if not (kind := _kind_of(content, name)):
        refuse_if_unreadable(content, name)
        return Document(as_text(content, name, encoding))
    try:
        with needs_extra("documents"):
            document = readers[kind]()
    except SeqvatError:
        raise
    except Exception as error:  # each library has its own
        is_locked = "password" in str(error).lower()
        raise DataError(name, "it is locked by a password" if is_locked else f"this {kind} file is damaged") from None
    if len(document.text) > MAX_TEXT_BYTES:
        raise DataError(name, f"its text is larger than the limit of {MAX_TEXT_BYTES:,} characters")
    if not document.text.strip() and not (depth and kind == "HTML"):  # a mail's body may be empty
        raise DataError(name, "it holds no text" + ("" if kind == "HTML" else ". If it is a scan, it needs OCR first"))
    return document


def _kind_of(content: bytes, name: str) -> str | None:
    """A `.txt` file is text, whatever markup it holds."""
    if content.startswith(b"%PDF-"):
        return "PDF"
    if content.startswith(ZIP):
        return "Word" if is_word_file(content) else None
    if suffix_of(name) == ".txt" or content.startswith(tuple(_UNREAD)):
        return None
    head = content[:4096]
    return "HTML" if _WEB_PAGE.match(head) else "e-mail" if _MAIL.match(head) else _SUFFIXES.get(suffix_of(name))


def _pdf(content: bytes, name: str) -> Document:
    import pypdfium2
    from pypdfium2 import raw

    texts, scans, notes, size = [], [], [], 0
    with closing(pypdfium2.PdfDocument(content)) as pdf:
        if len(pdf) > MAX_PAGES:
            raise DataError(name, f"it has more than the limit of {MAX_PAGES:,} pages")
        pdf.init_forms()
        for number in range(len(pdf)):
            with closing(pdf[number]) as page:
                notes += [str(number + 1)] * _has_note(page)
                raw.FPDFPage_Flatten(page, raw.FLAT_NORMALDISPLAY)  # what is typed into a form becomes part of the page
            with closing(pdf[number]) as page:
                texts.append(page.get_textpage().get_text_range().replace("\r\n", "\n").strip() + "\n")
                drawn = page.get_objects([raw.FPDF_PAGEOBJ_IMAGE, raw.FPDF_PAGEOBJ_PATH])
                scans += [str(number + 1)] * (len(texts[-1]) <= _LONGEST_STAMP and any(drawn))
            if (size := size + len(texts[-1])) > MAX_TEXT_BYTES:
                break
    texts = _as_paragraphs(texts)
    problems = {"next to no text on page {}, which may be a scan": scans, "the sticky notes on page {}": notes}
    unread = [Unread(problem.format(", ".join(pages))) for problem, pages in problems.items() if pages]
    return Document("".join(texts), tuple(accumulate(map(len, texts[:-1]), initial=0)), unread)


def _has_note(page: Any) -> bool:
    from pypdfium2 import raw

    kinds = set()
    for number in range(raw.FPDFPage_GetAnnotCount(page)):
        kinds.add(raw.FPDFAnnot_GetSubtype(annotation := raw.FPDFPage_GetAnnot(page, number)))
        raw.FPDFPage_CloseAnnot(annotation)
    return raw.FPDF_ANNOT_TEXT in kinds


def _as_paragraphs(pages: Sequence[str]) -> list[str]:
    """A PDF has only lines. One with no room for the next word goes on, and a hyphen that only broke a word goes."""
    text = "".join(pages).replace("\x02", _LINE_END_HYPHEN)
    lengths = sorted(map(len, filter(None, re.split(f"[\n{_LINE_END_HYPHEN}]", text)))) or [0]
    width, hyphenated = (
        max(lengths[len(lengths) * 9 // 10], _NARROWEST_COLUMN),
        set(re.findall(r"\b\w++-\w++", text.lower())),
    )

    def end_of(line: str, following: str) -> str:
        is_full = len(line.rpartition(_LINE_END_HYPHEN)[2]) + 1 + len(following.partition(" ")[0]) >= 0.85 * width
        ends_paragraph = not following or (ENDS_SENTENCE.search(line) and not following[0].islower())
        return " " if is_full and not ends_paragraph else "\n"

    def mended(broken: re.Match[str]) -> str:
        kept = f"{broken[1]}-{broken[2]}"
        return broken[1] + broken[2] if broken[2].islower() and kept.lower() not in hyphenated else kept

    text = "".join(line + end_of(line, following) for line, following in pairwise(text.split("\n")))
    edges = pairwise(accumulate(map(len, pages), initial=0))
    return [_BROKEN_WORD.sub(mended, text[start:end]).replace(_LINE_END_HYPHEN, "-") for start, end in edges]


def _word(content: bytes, name: str) -> Document:
    """The XML is read directly: libraries leave out headers or footnotes, or put marks of their own in the text."""
    from xml.etree import ElementTree
    from zipfile import ZipFile

    def text_of(element: ElementTree.Element) -> str:
        tag = element.tag.rpartition("}")[2]
        inside = (element.text or "") if tag == "t" else "" if tag in _WORD_UNSEEN else "".join(map(text_of, element))
        return f"\n\n{inside}\n\n" if tag == "p" else inside + _WORD_CHARACTERS.get(tag, "")

    parts, file = unpacked_names(content, name), ZipFile(io.BytesIO(content))
    ordered = (part for kind in _WORD_PARTS for part in sorted(parts) if re.fullmatch(rf"word/{kind}\d*\.xml", part))
    text = _tidied("".join(dict.fromkeys(text_of(ElementTree.fromstring(file.read(part))) for part in ordered)))
    return Document(
        text, unread=[Unread(f"{part} is an embedded file") for part in parts if _WORD_EMBEDDED.search(part)]
    )


def _html(markup: str) -> str:
    """A table's cells become paragraphs: side by side, their lines would run into each other."""
    from inscriptis import get_text
    from inscriptis.css_profiles import CSS_PROFILES
    from inscriptis.model.config import ParserConfig

    title = re.search(r"<title[^>]*>([^<]*)", markup, re.IGNORECASE)
    blocks = re.sub(r"(?i)<(/?)(?:table|tr|td|th|caption)(?=[\s>])", r"<\1p", _TYPED_INTO_FORM.sub(r" \2 ", markup))
    settings = ParserConfig(css=CSS_PROFILES["strict"])
    return _tidied("\n\n".join(get_text(part, settings) for part in (title[1] if title else "", blocks)))


def _tidied(text: str) -> str:
    return re.sub(r"\n{3,}", "\n\n", "\n".join(map(str.strip, text.split("\n")))).strip()


def _declared_charset(content: bytes) -> str | None:
    found = _CHARSET.search(content[:4096])
    return _worth_naming(found[1].decode()) if found else None


def _worth_naming(charset: str) -> str | None:
    """Much that says it is Latin-1 is UTF-8 or Windows-1252, and those are recognised anyway."""
    with suppress(LookupError):
        name = codecs.lookup(charset).name
        if not name.startswith(("utf", "ascii")) and name != "iso8859-1":
            return "gb18030" if name in ("gb2312", "gbk") else name  # those two are often declared for their superset
    return None


def _mail(content: bytes, name: str, depth: int) -> Document:
    import email.policy

    if depth > _MAX_DEPTH:
        raise DataError(name, f"attachments lie more than {_MAX_DEPTH} deep")
    texts, unread = list[str](), list[Unread]()
    sources = _NEXT_IN_MAILBOX.split(content)[1:] if _NEXT_IN_MAILBOX.match(content) else [content]
    messages = (email.message_from_bytes(source, policy=email.policy.default) for source in sources)
    for part in chain.from_iterable(map(_mail_parts, messages)):
        if isinstance(part, str):
            texts.append(part)
            continue
        file = part.get_filename() or {"text/html": "body.html", "text/plain": "body.txt"}.get(part.get_content_type())
        try:
            inner = _read(
                part.get_payload(decode=True) or b"",
                file or "",
                _worth_naming(part.get_content_charset("utf-8")),
                depth + 1,
            )
        except DataError as error:
            if file and not part.get_filename():
                raise DataError(name, error.problem) from None
            inner = Document("", unread=[Unread(error.problem)])
        texts.append(inner.text.replace("\r\n", "\n").strip())
        unread += (Unread(each.problem, file or part.get_content_type()) for each in inner.unread)
    return Document("\n\n".join(filter(None, texts)), unread=unread)


def _mail_parts(message: Any) -> Iterator[Any]:
    """The headers that a person reads, as text, and the parts that hold something. Of alternatives, one,
    with any files that the others hold.
    """
    yield from (f"{header}: {_shown(value)}" for header in _HEADERS for value in message.get_all(header, ()))
    if not message.is_multipart():
        yield message
        return
    parts = message.get_payload()
    if message.get_content_subtype() == "alternative":
        plain = (each for each in parts if each.get_content_type() == "text/plain" and each.get_payload().strip())
        chosen = next(plain, parts[-1])
        parts = [chosen, *(part for each in parts if each is not chosen for part in each.walk() if part.get_filename())]
    for part in parts:
        yield from _mail_parts(part)


def _shown(header: object) -> str:
    return str(header).encode(errors="surrogateescape").decode(errors="replace")
