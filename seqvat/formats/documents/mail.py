"""The text of an e-mail or a mailbox: the headers that a person reads, the bodies and the attachments."""

import email
import email.errors
import email.header
import json
import re
from dataclasses import dataclass
from email.message import Message
from email.policy import Compat32

from seqvat.common.errors import DataError, SeqvatError
from seqvat.formats.documents.charsets import codec_of, decoded
from seqvat.formats.documents.document import Document, ReadInner, Unread, joined
from seqvat.formats.files import as_text, suffix_of

_SHOWN_HEADERS = ("From", "Sender", "Reply-To", "To", "Cc", "Bcc", "Date", "Subject")
_TRANSFER_ENCODING = "Content-Transfer-Encoding"
_UNENCODED = ("", "7bit", "8bit", "7-bit", "8-bit", "binary", "none")
_ENCODED = ("base64", "quoted-printable", "x-uuencode", "uuencode", "uue", "x-uue")
_INNER_MAIL = "application/x-inner-mail"
_READ_AS = {
    "message/rfc822": _INNER_MAIL,
    "message/global": _INNER_MAIL,
    "message/news": _INNER_MAIL,
    "text/rfc822-headers": _INNER_MAIL,
    "message/delivery-status": "text/plain",
    "message/disposition-notification": "text/plain",
    "message/feedback-report": "text/plain",
}
_SUFFIXES = {_INNER_MAIL: ".eml", "text/html": ".html", "application/xhtml+xml": ".html"}
_FOLDED = ("text/calendar", "application/ics", "text/vcard", "text/x-vcard")  # long lines are cut anywhere
_NOT_READ = {
    "multipart/encrypted": "it is encrypted",
    "application/pkcs7-mime": "it is encrypted or sealed with S/MIME",
    "application/x-pkcs7-mime": "it is encrypted or sealed with S/MIME",
    "application/ms-tnef": "it is in Outlook's own format",
    "message/partial": "it is one piece of a split message",
    "message/external-body": "it is stored elsewhere",
}
_NOT_CONTENT = ("application/pgp-signature", "application/pkcs7-signature", "application/x-pkcs7-signature", "text/css")

# `mailbox.mbox` needs a file on disk, and would cut a message at any line of its body that starts with "From ".
_ENVELOPE = re.compile(rb"(?m)^From (?:(?=.*\d:\d\d)(?=.*\d{4}).*\n|\S* *\n(?=[\w-]+:))")
_FIRST_ENVELOPE = re.compile(rb"From (?!:).*\n")
_ESCAPED_FROM = re.compile(rb"(?m)^>(>*From )")
_APPLE_BYTE_COUNT = re.compile(rb"(\d+) *\r?\n")
_FIELD = re.compile(rb"([!-9;-~]++)[ \t]*+:")
_MIME_FIELD = re.compile(rb"(?im)^(?:MIME-Version|Content-Type|Content-Transfer-Encoding):")
_BASE64 = re.compile(rb"(?im)^Content-Transfer-Encoding:\s*base64")
_ENCODED_WORDS = re.compile(r"=\?[^?\s]+\?[bBqQ]\?[^?]*\?=(?:\s*=\?[^?\s]+\?[bBqQ]\?[^?]*\?=)*")


def read_mail(content: bytes, name: str, encoding: str | None, read_inner: ReadInner) -> Document:
    """Read one message or a mailbox. `encoding` stands in for a charset that is not declared."""
    codec = json.detect_encoding(content)
    if codec not in ("utf-8", "utf-8-sig"):
        content = as_text(content, name, None).encode()
    content = content.removeprefix("\ufeff".encode()).lstrip()
    count = _APPLE_BYTE_COUNT.match(content)
    if count:  # Apple Mail's own notes follow the message
        content = content[count.end() : count.end() + int(count[1])]
    reader = _MessageReader(name, encoding, read_inner, was_saved_as_unicode=codec != "utf-8")
    if b"\n" not in content:
        content = content.replace(b"\r", b"\n")
    envelope = _FIRST_ENVELOPE.match(content)
    if envelope is None:
        return reader.read(content)
    mailbox = content[envelope.end() :].replace(b"\r\n", b"\n")
    return _read_mailbox(_ENVELOPE.split(mailbox), reader)


def _read_mailbox(sources: list[bytes], reader: "_MessageReader") -> Document:
    messages = []
    starts = []
    offset = 0
    for number, source in enumerate(sources, start=1):
        try:
            message = reader.read(_ESCAPED_FROM.sub(rb"\1", source))
        except SeqvatError:
            raise
        except Exception:  # the parser has no error of its own for what it cannot follow
            message = Document("", unread=[Unread("it is damaged")])
        messages.append(Document(message.text, unread=[each._replace(message=number) for each in message.unread]))
        if message.text:
            starts.append(offset)
            offset += len(message.text) + len("\n\n")
    return joined(messages)._replace(parts=tuple(starts))


class _Part(Message):
    """A part whose inner messages stay bytes, since the parser would not undo their base64."""

    def get_content_type(self) -> str:
        declared = super().get_content_type().split()[0]
        return _READ_AS.get(declared, declared)


class _AsWritten(Compat32):
    """Gives headers unfolded but unparsed. Parsing addresses drops comments, and whatever follows a semicolon."""

    def header_fetch_parse(self, name: str, value: str) -> str:
        return re.sub(r"\s*\n\s*", " ", value).strip()


_POLICY = _AsWritten()


@dataclass(frozen=True)
class _MessageReader:
    """Reads the messages of one file."""

    name: str
    encoding: str | None
    read_inner: ReadInner
    was_saved_as_unicode: bool
    """Whether an editor has recoded the file, so that its charsets hold only for its encoded parts."""

    def read(self, source: bytes) -> Document:
        message = _parsed(source)
        charset = next(filter(None, message.get_charsets()), self.encoding)
        headers = []
        for field in _SHOWN_HEADERS:
            for value in message.get_all(field, ()):
                header = self._header(value, charset)
                headers.append(header._replace(text=f"{field}: {header.text}") if header.text else header)
        return joined([*headers, self._part(message)])

    def _header(self, value: str, charset: str | None) -> Document:
        """Decode a header's raw bytes and its encoded words."""
        unread: list[Unread] = []

        def as_string(content: bytes, charset: str | None) -> str:
            document = decoded(content, charset, self.name)
            unread.extend(document.unread)
            return document.text

        def decoded_words(words: re.Match[str]) -> str:
            pieces = email.header.decode_header(words[0])
            # A charset may be followed by a star and a language.
            return "".join(as_string(content, (declared or "").partition("*")[0]) for content, declared in pieces)

        try:
            content = value.encode(errors="surrogateescape")
            try:
                value = content.decode("iso2022_jp_ext" if b"\x1b$" in content else "utf-8")
            except UnicodeDecodeError:
                value = as_string(content, charset)
            value = _ENCODED_WORDS.sub(decoded_words, value)
        except (DataError, email.errors.HeaderParseError):
            return Document("", unread=[Unread("a header that could not be decoded")])
        return Document(" ".join(value.split()), unread=unread)

    def _part(self, part: Message) -> Document:
        kind = part.get_content_type()
        if kind in _NOT_CONTENT and not (kind == "text/css" and part.get_filename()):
            return Document("")
        if kind in _NOT_READ:
            return self._named(part, Document("", unread=[Unread(_NOT_READ[kind])]))
        if not part.is_multipart():
            return self._named(part, self._leaf(part))
        inner = [_with_all_headers(each) for each in part.get_payload() if isinstance(each, Message)]
        if kind == "multipart/alternative":
            return self._alternatives(inner)
        return joined([self._part(each) for each in inner])

    def _alternatives(self, parts: list[Message]) -> Document:
        """Read the parts of a multipart/alternative body.

        The last is what a mail program shows. Another is kept too if it has attachments, or mostly says something else.
        """
        chosen: list[Document] = []
        said: set[str] = set()
        for part in reversed(parts):
            document = self._part(part)
            words = re.findall(r"\w+", re.sub(r"\S*://\S*", "", document.text.lower()))
            is_repeat = 2 * sum(word in said for word in words) >= len(words)
            has_files = any(each.get_filename() for each in part.walk())
            if not said or has_files or not is_repeat:
                chosen.append(document)
                said.update(words)
            else:
                chosen.append(Document("", unread=document.unread))
        return joined(chosen[::-1])

    def _leaf(self, part: Message) -> Document:
        try:
            content = _content(part)
        except DataError as error:
            return Document("", unread=[Unread(error.problem)])
        if not content.strip():
            return Document("")
        kind = part.get_content_type()
        charset = part.get_content_charset()
        if self.was_saved_as_unicode and _transfer_encoding(part) in _UNENCODED and not content.isascii():
            charset = "utf-8"
        elif not codec_of(charset) and kind != "text/html":
            charset = self.encoding
        suffix = _SUFFIXES.get(kind) or suffix_of(self._file_name(part))
        if not suffix and kind == "text/plain":
            suffix = ".txt"
        document = self.read_inner(content, suffix, charset)
        text = document.text.replace("\r\n", "\n")
        if str(part.get_param("format")).lower() == "flowed":
            text = _unflowed(text, deletes_space=str(part.get_param("delsp")).lower() == "yes")
        elif kind in _FOLDED:
            text = re.sub(r"\n[ \t]", "", text)
        return Document(text.strip(), unread=document.unread)

    def _file_name(self, part: Message) -> str:
        return self._header(part.get_filename(""), self.encoding).text

    def _named(self, part: Message, document: Document) -> Document:
        """Say which attachment each unread thing lies in."""
        if not document.unread:
            return document
        name = self._file_name(part)
        if not name and part.get_content_maintype() not in ("text", "multipart"):
            name = part.get("Content-Type", "message/rfc822").partition(";")[0].encode(errors="replace").decode()
        if name:
            unread = [Unread(each.problem, name) for each in document.unread]
        else:
            unread = [Unread(f"in the body: {each.problem}", each.attachment) for each in document.unread]
        return Document(document.text, unread=unread)


def _parsed(source: bytes) -> Message:
    """Parse a message. A header's line that has lost its indent gets it back, or it would end the headers."""
    blank_line = re.search(rb"(?m)^\r*\n", source)
    end = blank_line.start() if blank_line else len(source)
    lines = source[:end].splitlines()
    if _MIME_FIELD.search(source, 0, end) and not _FIELD.match(lines[0]):
        lines[0] = b"X-Bad-Line: " + lines[0]
    fields = [_FIELD.match(line) for line in lines]
    if not fields or not fields[0]:
        return email.message_from_bytes(source, _Part, policy=_POLICY)
    # Lines after the last field start the body, unless they are that field's parameters or the body is base64.
    last = max(index for index, field in enumerate(fields) if field)
    if _BASE64.search(source, 0, end) and source[end:].strip():
        last = len(lines)
    for index, field in enumerate(fields):
        if field:
            lines[index] = field[1] + b":" + lines[index][field.end() :]
        elif index < last or lines[index - 1].rstrip().endswith(b";"):
            lines[index] = b" " + lines[index]
    return email.message_from_bytes(b"\n".join(lines) + b"\n" + source[end:], _Part, policy=_POLICY)


def _with_all_headers(part: Message) -> Message:
    """Parse an inner part again, if a bad line ended its headers early."""
    is_cut_short = any(isinstance(each, email.errors.MissingHeaderBodySeparatorDefect) for each in part.defects)
    if not is_cut_short or part.is_multipart() or not part.keys():
        return part
    headers = "".join(f"{field}: {value}\n" for field, value in part.items()).encode(errors="surrogateescape")
    del part[_TRANSFER_ENCODING]
    return _parsed(headers + _payload(part))


def _transfer_encoding(part: Message) -> str:
    return re.split(r"[\s;(]", part.get(_TRANSFER_ENCODING, "").lower().strip("\"'"))[0]


def _content(part: Message) -> bytes:
    """Undo a part's transfer encoding. Where Python cannot, it hands back the encoded text, which must not be read."""
    if part.get_content_maintype() == "multipart":
        raise DataError("", "its parts cannot be told apart")
    encoding = _transfer_encoding(part)
    if encoding not in _UNENCODED + _ENCODED:
        raise DataError("", "its transfer encoding is unknown")
    del part[_TRANSFER_ENCODING]
    written = _payload(part)
    if not written.strip() and "X-Apple-Content-Length" in part:
        raise DataError("", "Apple Mail keeps it in another file")
    part[_TRANSFER_ENCODING] = encoding
    content = _payload(part)
    is_cut = any(isinstance(each, email.errors.InvalidBase64LengthDefect) for each in part.defects)
    if is_cut or ("uue" in encoding and content == written):
        raise DataError("", f"its {encoding} is damaged")
    return content


def _payload(part: Message) -> bytes:
    content = part.get_payload(decode=True)
    return content if isinstance(content, bytes) else b""


def _unflowed(text: str, *, deletes_space: bool) -> str:
    """Join the lines of `format=flowed` text (RFC 3676), in which a line that ends in a space goes on."""
    pieces = []
    open_depth = None
    for line in text.split("\n"):
        unquoted = line.lstrip(">")
        depth = len(line) - len(unquoted)
        unquoted = unquoted.removeprefix(" ")
        if depth != open_depth or unquoted == "-- ":
            pieces.append("\n" + ">" * depth + " " if depth else "\n")
        goes_on = unquoted.endswith(" ") and unquoted != "-- "
        pieces.append(unquoted[:-1] if goes_on and deletes_space else unquoted)
        open_depth = depth if goes_on else None
    return "".join(pieces)
