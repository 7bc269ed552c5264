"""Bytes as text, by the charset that a web page or a mail declares."""

import codecs

import webencodings

from seqvat.formats.documents.document import Document, Unread
from seqvat.formats.files import as_text

BYTE_ORDER_MARKS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)

# Browsers read each of these with a wider decoder than Python's of the same name.
_WIDER = {"gbk": "gb18030", "iso2022_jp": "iso2022_jp_ext"}


def codec_of(charset: str | None) -> str | None:
    """Find Python's codec for a charset's name in the browsers' table, or else among Python's own."""
    if not charset or not charset.isascii():
        return None
    encoding = webencodings.lookup(charset)
    if encoding and encoding.name not in ("replacement", "x-user-defined"):
        name: str = encoding.codec_info.name
        return _WIDER.get(name, name)
    try:  # mail programs know a few that browsers do not, such as UTF-7
        "a".encode(charset)
    except (LookupError, ValueError):
        return None
    return codecs.lookup(charset).name


def decoded(content: bytes, charset: str | None, name: str) -> Document:
    """Decode by the byte-order mark, or else by the charset. With neither, decode as any plain text."""
    codec = codec_of(charset)
    if codec is None or content.startswith(BYTE_ORDER_MARKS):
        return Document(as_text(content, name, None))
    if codec == "cp1252" and _is_utf_8(content):  # Latin-1 and ASCII are what careless programs declare for anything
        codec = "utf-8"
    try:
        return Document(content.decode(codec))
    except UnicodeDecodeError:
        if codec == "utf-8" and content.decode(errors="ignore").isascii():  # none of its other letters is UTF-8
            return Document(as_text(content, name, None))
        return Document(content.decode(codec, "replace"), unread=[Unread(f"some bytes that are not {codec}")])


def _is_utf_8(content: bytes) -> bool:
    try:
        content.decode()
    except UnicodeDecodeError:
        return False
    return True
