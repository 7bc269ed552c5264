"""What every kind of document is read into."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

HIDDEN_TEXT = "hidden text"


class Unread(NamedTuple):
    """A part of a document that gave no text."""

    problem: str
    """Never quotes the document, so that a report on a redacted copy may hold it."""
    attachment: str = ""
    message: int = 0
    """In a mailbox, the number of the message, from 1."""

    def __str__(self) -> str:
        return self._described(f"the attachment {self.attachment}")

    def without_name(self) -> str:
        """Describe the part without any of the document's text."""
        return self._described("an attachment")

    def _described(self, attachment: str) -> str:
        places = []
        if self.message:
            places.append(f"message {self.message}")
        if self.attachment:
            places.append(attachment)
        return ": ".join([*places, self.problem])


class Document(NamedTuple):
    """A document's text, and what was left out of it."""

    text: str
    pages: tuple[int, ...] = ()
    """In a PDF, the offset at which each page starts."""
    unread: Sequence[Unread] = ()
    parts: tuple[int, ...] = ()
    """In a mailbox, the offset at which each message starts."""


ReadInner = Callable[[bytes, str, str | None], Document]
"""Reads a file that lies inside a document, given its bytes, its suffix and its charset. A failure is in `unread`."""


def joined(documents: Sequence[Document]) -> Document:
    """Put documents one after another, with a blank line between them."""
    text = "\n\n".join(document.text for document in documents if document.text)
    return Document(text, unread=[part for document in documents for part in document.unread])


def tidied(text: str) -> str:
    """Strip each line, and leave one blank line between paragraphs."""
    lines = [line.strip() for line in text.split("\n")]
    return re.sub(r"\n{3,}", "\n\n", "\n".join(lines)).strip()
