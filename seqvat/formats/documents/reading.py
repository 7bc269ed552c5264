"""Which kind of document a file is, and the way to the reader of each kind."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace

from seqvat.common.errors import DataError, SeqvatError, needs_extra
from seqvat.formats.documents.document import Document, Unread
from seqvat.formats.documents.word import has_word_document, read_word
from seqvat.formats.files import MAX_TEXT_BYTES, as_text, display_name, documents, read_bytes, suffix_of
from seqvat.formats.workbooks import OLD_OFFICE, ZIP

_MAX_CHARACTERS = MAX_TEXT_BYTES  # as many as a plain file may have
_MAX_DEPTH = 20  # of attachments within attachments
_HEAD_BYTES = 2**18  # mail servers refuse longer headers
_SUFFIXES = {
    ".pdf": "PDF",
    ".docx": "Word",
    ".html": "HTML",
    ".htm": "HTML",
    ".xhtml": "HTML",
    ".eml": "e-mail",
    ".emlx": "e-mail",
    ".mbox": "e-mail",
}
_OTHER_KINDS = {
    OLD_OFFICE: "an old or a locked Office file, or an Outlook message; save it as .docx, .xlsx or .eml",
    ZIP: "a zip archive, or a document of a kind that is not read; unpack it, or save it as .docx or PDF",
    b"{\\rtf": "RTF, which is not read; save it as .docx",
    **dict.fromkeys((b"\x89PNG", b"\xff\xd8\xff", b"GIF8", b"II*\0", b"MM\0*"), "a picture, which needs OCR first"),
}
_WEB_PAGE = re.compile(r"(?is)\s*+(?:<\?xml[^>]*+>\s*+|<!--.*?-->\s*+)*+<(?:!doctype html|html)\b")
# A mailbox's envelope line or Apple Mail's count of bytes, and then all the lines before a blank one.
_MAIL_HEADERS = re.compile(r"\s*+(?:(?P<envelope>From .*\n)|\d+ *\n)?(?P<fields>[\w-]++:.*\n(?:.+\n)*+)")
_FIELD_NAME = re.compile(r"(?m)^([\w-]++):")
_ENCODED = re.compile(
    r"""(?imx) ^Content-Transfer-Encoding: \s* (?:base64|quoted-printable)
    | ^Content-Type: \s* (?:multipart/|text/html)
    | =\?[\w-]+\?[bq]\?"""
)


def has_pdf(path: str) -> bool:
    """Return whether a file, a glob or a folder has a file that is named as a PDF."""
    with suppress(DataError):
        return any(suffix_of(file) == ".pdf" for _, file in documents(path))
    return False


def read_document(path: str, *, encoding: str | None = None, content: bytes | None = None) -> Document:
    """Read the text that a file shows. `encoding` is for plain text, a web page, and mail that declares none.

    A caller that has read the file already gives its `content`.
    """
    if content is None:
        content = read_bytes(path)
    name = display_name(path)
    kind = kind_of_document(content, suffix_of(path))
    if kind is None:
        refuse_if_unreadable(content, name)
        return Document(as_text(content, name, encoding))
    document = _Reader(name, encoding).read(content, kind, encoding)
    _check_text(document, kind, name)
    return document


def painted_pdf(path: str, find_masks: Callable[[str], Iterable[tuple[int, int]]]) -> tuple[bytes, Sequence[Unread]]:
    """Make a PDF of pictures of this one's pages, with masks painted in. Also return what it leaves out.

    `find_masks` takes the text that `read_document` gives, and returns the start and end of each stretch to mask.
    """
    content = read_bytes(path)
    name = display_name(path)
    with _library_errors("PDF", name):
        from seqvat.formats.documents.pdf import PdfText
        from seqvat.formats.documents.pdf_painting import paint

        text = PdfText(content, name)
    _check_text(text.document, "PDF", name)
    masks = list(find_masks(text.document.text))
    with _library_errors("PDF", name):
        return paint(content, text, masks)


def refuse_if_unreadable(head: bytes, name: str) -> None:
    """Raise an error for a file that starts as one of the kinds that are not read."""
    for start, what in _OTHER_KINDS.items():
        if head.startswith(start):
            raise DataError(name, f"this is {what}")


@dataclass(frozen=True)
class _Reader:
    """Reads one file, and the files inside it. Warnings and errors name only the outer one."""

    name: str
    encoding: str | None
    depth: int = 0

    def read(self, content: bytes, kind: str | None, charset: str | None) -> Document:
        # Each reader's libraries are imported only for a file of its kind.
        with _library_errors(kind or "text", self.name):
            if kind == "PDF":
                from seqvat.formats.documents.pdf import PdfText

                return PdfText(content, self.name).document
            if kind == "Word":
                return read_word(content, self.name, self.read_inner)
            if kind == "HTML":
                from seqvat.formats.documents.web_pages import read_web_page

                return read_web_page(content, charset, self.name, with_title=self.depth == 0)
            if kind == "e-mail":
                from seqvat.formats.documents.mail import read_mail

                return read_mail(content, self.name, self.encoding, self.read_inner)
            from seqvat.formats.documents.charsets import decoded

            refuse_if_unreadable(content, self.name)
            return decoded(content, charset, self.name)

    def read_inner(self, content: bytes, suffix: str, charset: str | None) -> Document:
        if self.depth >= _MAX_DEPTH:
            return Document("", unread=[Unread(f"attachments lie more than {_MAX_DEPTH} deep")])
        try:
            return replace(self, depth=self.depth + 1).read(content, kind_of_document(content, suffix), charset)
        except DataError as error:
            return Document("", unread=[Unread(error.problem)])


@contextmanager
def _library_errors(kind: str, name: str) -> Iterator[None]:
    """Turn whatever a library raises into one message, which quotes nothing of the file."""
    try:
        with needs_extra("documents"):
            yield
    except SeqvatError:
        raise
    except Exception as error:  # each library has its own
        if kind == "PDF" and "password" in str(error).lower():
            raise DataError(name, "it is locked by a password") from None
        raise DataError(name, f"this {kind} file is damaged") from None


def _check_text(document: Document, kind: str, name: str) -> None:
    """Refuse a document with too much text, or with none."""
    if len(document.text) > _MAX_CHARACTERS:
        raise DataError(name, f"its text is larger than the limit of {_MAX_CHARACTERS:,} characters")
    if document.text.strip():
        return
    message = ["it holds no text"]
    if kind in ("PDF", "Word"):
        message.append("If it is a scan, it needs OCR first")
    if document.unread:
        message.append(f"Not read: {document.unread[0].without_name()}")
    raise DataError(name, ". ".join(message))


def kind_of_document(content: bytes, suffix: str) -> str | None:
    """Tell the kind by the content, or else by the suffix. Plain text, and all that is not read, is None."""
    if content.startswith(b"%PDF-"):
        return "PDF"
    if content.startswith(ZIP):
        return "Word" if has_word_document(content) else None
    if content.startswith(tuple(_OTHER_KINDS)):
        return None
    head = content[:_HEAD_BYTES].decode(json.detect_encoding(content), "replace")
    head = re.sub(r"\r+\n?", "\n", head)
    if _is_mail(head, is_txt=suffix == ".txt"):
        return "e-mail"
    if suffix != ".txt" and _WEB_PAGE.match(head):
        return "HTML"
    return _SUFFIXES.get(suffix)


def _is_mail(head: str, *, is_txt: bool) -> bool:
    """Return whether text starts with a mail's headers.

    Offsets index a `.txt` file, so it is mail only if it is encoded.
    """
    headers = _MAIL_HEADERS.match(head)
    if headers is None:
        return False
    if is_txt and not _ENCODED.search(head):
        return False
    names = set(_FIELD_NAME.findall(headers["fields"].lower()))
    marks_of_mail = names & {"mime-version", "message-id", "content-type", "content-transfer-encoding"}
    if "from" in names:
        return bool(marks_of_mail or headers["envelope"] or _ENCODED.search(headers["fields"]))
    return len(marks_of_mail) > 1
