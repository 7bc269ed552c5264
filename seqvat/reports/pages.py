"""Self-contained HTML pages, and predictions drawn on their text. Everything put into one is escaped."""

import base64
import hashlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from html import escape
from importlib.resources import files
from itertools import pairwise
from typing import Any, NamedTuple

from seqvat.common.errors import shorten
from seqvat.common.theme import THEME, hue_of
from seqvat.data.prediction import Prediction, labelled_parts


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
    return environment.get_template(f"{template}.html").render(content, theme=THEME)


class Arrow(NamedTuple):
    label: str
    tail: str
    probability: float | None = None


class Mark(NamedTuple):
    """A span of characters to draw. A faint one is only context."""

    start: int
    end: int
    label: str
    probability: float | None = None
    is_faint: bool = False
    kb_id: str | None = None
    relations: Sequence[Arrow] = ()
    """Those that it is the head of."""


def highlight(prediction: Prediction) -> str:
    """One element, for a page that includes the theme's `MARKS`."""
    arrows = defaultdict[int, list[Arrow]](list)
    for each in prediction.get("relations", ()):
        arrows[each["head"]].append(
            Arrow(each["label"], prediction["spans"][each["tail"]]["text"], each["probability"])
        )
    marks = (
        Mark(span["start"], span["end"], span["label"], span["probability"], False, span.get("kb_id"), arrows[number])
        for number, span in enumerate(labelled_parts(prediction))
    )
    badges = (
        _badge(f"{name}: {answer['label'] or '(none)'}", answer["probability"])
        for name, answer in prediction.get("labels", {}).items()
    )
    return f'<div class="seqvat-text">{marked(prediction["text"], marks)}{"".join(badges)}</div>'


def _badge(label: str, probability: float) -> str:
    return f'<span class="badge" {_attributes(label, probability)}></span>'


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
        for mark in reversed(opened[depth:]):
            parts += ["</mark>", *map(_arrow, mark.relations if mark.end == end else ())]
        starting[end] = [mark for mark in opened[depth:] if mark.end > end] + starting[end]
        del opened[depth:]
    return "".join(parts)


def _opening_tag(mark: Mark) -> str:
    look = 'class="faint"' if mark.is_faint else f'style="--hue: {hue_of(mark.label)}"'
    kb_id = f' data-id="{escape(mark.kb_id)}"' if mark.kb_id else ""
    return f"<mark {look} {_attributes(mark.label, mark.probability)}{kb_id}>"


def _arrow(arrow: Arrow) -> str:
    look, tail = f'class="relation" style="--hue: {hue_of(arrow.label)}"', escape(shorten(" ".join(arrow.tail.split())))
    return f'<span {look} {_attributes(arrow.label, arrow.probability)} data-tail="{tail}"></span>'


def _attributes(label: str, probability: float | None) -> str:
    shown = (
        ""
        if probability is None
        else f' data-probability="{probability:.2f}" title="{escape(label)} {probability:.2f}"'
    )
    return f'data-label="{escape(label)}"{shown}'
