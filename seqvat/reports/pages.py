"""Self-contained HTML pages, and predictions drawn on their text. Everything put into one is escaped."""

import base64
import hashlib
import zlib
from collections import defaultdict
from collections.abc import Iterable
from html import escape
from importlib.resources import files
from itertools import pairwise
from typing import Any, NamedTuple

from seqvat.data.prediction import Prediction, labelled_parts

STYLE = """
.seqvat-text { white-space: pre-wrap; overflow-wrap: anywhere; line-height: 1.9; unicode-bidi: plaintext; }
.seqvat-text mark { color: #1c2430; background: hsl(var(--hue) 85% 86%); padding: .1em .25em; border-radius: .25em; }
.seqvat-text mark mark { padding-block: 0; outline: 1px solid hsl(var(--hue, 0) 45% 45%); outline-offset: -1px; }
.seqvat-text mark.faint { color: #4a5568; background: #eef1f5; outline-color: #b8c0cc; }
.seqvat-text mark::after { content: attr(data-label); margin-inline-start: .4em; font-size: .7em; font-weight: 700; }
.seqvat-text .badge { margin-inline-start: .8em; padding: .1em .6em; border: 1px solid; border-radius: 1em; }
.seqvat-text .badge::after { content: attr(data-label); font-size: .8em; font-weight: 700; }
"""
"""Labels are drawn by the style, so that copying or searching the page meets only the original text."""


class Script(NamedTuple):
    """The only code that a page may run: its content security policy names the digest."""

    source: str
    digest: str

    @classmethod
    def named(cls, name: str) -> "Script":
        source = files("seqvat.reports").joinpath(f"templates/{name}.js").read_text(encoding="utf-8")
        return cls(source, base64.b64encode(hashlib.sha256(source.encode()).digest()).decode())


def render_page(template: str, **content: Any) -> str:
    from jinja2 import Environment, PackageLoader, StrictUndefined

    environment = Environment(
        loader=PackageLoader("seqvat.reports"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template(f"{template}.html").render(content)


class Mark(NamedTuple):
    """A span of characters to draw. A faint one is only context."""

    start: int
    end: int
    label: str
    probability: float | None = None
    is_faint: bool = False


def highlight(prediction: Prediction) -> str:
    """One element, for a page that includes `STYLE`. A label has the same colour on every page."""
    marks = (
        Mark(span["start"], span["end"], span["label"], span["probability"]) for span in labelled_parts(prediction)
    )
    badges = (
        _badge(f"{name}: {answer['label'] or '(none)'}", answer["probability"])
        for name, answer in prediction.get("labels", {}).items()
    )
    return f'<div class="seqvat-text">{marked(prediction["text"], marks)}{"".join(badges)}</div>'


def _badge(label: str, probability: float) -> str:
    return f'<span class="badge" data-label="{escape(label)}" title="{probability:.2f}"></span>'


def marked(text: str, marks: Iterable[Mark]) -> str:
    """`text` as HTML. Marks may nest. Of two that cross, the later is drawn in two pieces, as HTML demands."""
    starting, edges = defaultdict[int, list[Mark]](list), {0, len(text)}
    for mark in sorted((mark for mark in marks if mark.start < mark.end), key=lambda mark: -mark.end):
        starting[mark.start].append(mark)
        edges |= {mark.start, mark.end}
    parts, opened = list[str](), list[Mark]()
    for start, end in pairwise(sorted(edges)):
        parts += [*map(_opening_tag, starting[start]), escape(text[start:end])]
        opened += starting[start]
        depth = next((depth for depth, mark in enumerate(opened) if mark.end == end), len(opened))
        parts.append("</mark>" * (len(opened) - depth))
        starting[end] = [mark for mark in opened[depth:] if mark.end > end] + starting[end]
        del opened[depth:]
    return "".join(parts)


def _opening_tag(mark: Mark) -> str:
    label, hue = escape(mark.label), zlib.crc32(mark.label.encode(errors="replace")) % 360
    look = 'class="faint"' if mark.is_faint else f'style="--hue: {hue}"'
    title = "" if mark.probability is None else f' title="{label} {mark.probability:.2f}"'
    return f'<mark {look} data-label="{label}"{title}>'
