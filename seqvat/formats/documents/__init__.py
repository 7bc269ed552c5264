"""The text that a file shows: a PDF, a Word file, a web page, an e-mail or plain text. Nothing is fetched or run."""

from seqvat.formats.documents.document import Document, Unread
from seqvat.formats.documents.reading import has_pdf, kind_of_document, painted_pdf, read_document, refuse_if_unreadable

__all__ = ["Document", "Unread", "has_pdf", "kind_of_document", "painted_pdf", "read_document", "refuse_if_unreadable"]
