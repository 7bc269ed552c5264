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
from seqvat.common.theme import RELATION_SCRIPT, THEME, hue_of
from seqvat.data.prediction import Prediction, labelled_parts


class Script(NamedTuple):
    """The only code that a page may run: its content security policy names the digest."""

    source: str
    digest: str

    @classmethod
    def named(cls, name: str) -> "Script":
        """Join the script of one template to the code that all share."""
        templates = files("seqvat.reports").joinpath("templates")
        parts = [templates.joinpath(f"{part}.js").read_text(encoding="utf-8") for part in ("search", name)]
        source = "\n".join([RELATION_SCRIPT, *parts])
        digest = hashlib.sha256(source.encode()).digest()
        return cls(source, base64.b64encode(digest).decode())


def render_page(template: str, **content: Any) -> str:
    """Fill in `templates/<template>.html`."""
    from jinja2 import Environment, PackageLoader, StrictUndefined

    environment = Environment(
        loader=PackageLoader("seqvat.reports"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template(f"{template}.html").render(content, theme=THEME)


class Mark(NamedTuple):
    """A span of characters to draw. A faint one is only context."""

    start: int
    end: int
    label: str
    probability: float | None = None
    is_faint: bool = False
    kb_id: str | None = None


class Arrow(NamedTuple):
    """A relation to draw. Its `head` and its `tail` are indexes into the marks of the same text."""

    label: str
    head: int
    tail: int
    probability: float | None = None


def shown_probability(probability: float) -> str:
    """Round a probability down to two decimals.

    What is shown then reaches a threshold of two decimals exactly when the probability does, so that a page's slider
    keeps what `--min-probability` keeps.
    """
    hundredths = round(100 * probability)
    if hundredths / 100 > probability:
        hundredths -= 1
    return f"{hundredths / 100:.2f}"


def highlight(prediction: Prediction) -> str:
    """Draw a prediction as one element, for a page that includes the theme's `MARKS`."""
    marks = [
        Mark(span["start"], span["end"], span["label"], span["probability"], kb_id=span.get("kb_id"))
        for span in labelled_parts(prediction)
    ]
    arrows = [
        Arrow(relation["label"], relation["head"], relation["tail"], relation["probability"])
        for relation in prediction.get("relations", ())
    ]
    badges = [
        badge(name, answer["label"], answer["probability"]) for name, answer in prediction.get("labels", {}).items()
    ]
    return f'<div class="seqvat-text">{"".join(badges)}{marked(prediction["text"], marks, arrows)}</div>'


def marked(text: str, marks: Sequence[Mark], arrows: Sequence[Arrow] = ()) -> str:
    """Draw marks and arrows on a text, as HTML.

    Marks may nest. Of two that cross, the later is drawn in two pieces, as HTML demands.
    """
    final_tags = _final_tags(text, marks, arrows)
    starting_at = defaultdict[int, list[int]](list)  # indexes of marks, the outermost first
    edges = {0, len(text)}
    for index in sorted(range(len(marks)), key=lambda index: -marks[index].end):
        mark = marks[index]
        if mark.start < mark.end:
            starting_at[mark.start].append(index)
            edges |= {mark.start, mark.end}

    parts = []
    opened: list[int] = []
    for start, end in pairwise(sorted(edges)):
        for index in starting_at[start]:
            parts.append(_opening_tag(marks[index], index))
            opened.append(index)
        parts.append(escape(text[start:end]))
        while any(marks[index].end == end for index in opened):
            index = opened.pop()
            if marks[index].end == end:
                parts.append(final_tags[index])
            else:
                parts.append("</mark>")
                starting_at[end].insert(0, index)
    return "".join(parts)


def _tail_numbers(tails: Iterable[int]) -> dict[int, int]:
    """Number the spans that some relation points to, from 1, by their indexes."""
    return {index: number for number, index in enumerate(sorted(set(tails)), start=1)}


def _final_tags(text: str, marks: Sequence[Mark], arrows: Sequence[Arrow]) -> list[str]:
    """Write what ends each mark: its number if it is a tail, its closing tag, and the arrows that it is the head of."""
    numbers = _tail_numbers(arrow.tail for arrow in arrows)
    tags = ["</mark>"] * len(marks)
    for index, number in numbers.items():
        tags[index] = _number_tag(number) + "</mark>"
    for arrow in arrows:
        tail = marks[arrow.tail]
        tags[arrow.head] += _arrow_tag(arrow, text[tail.start : tail.end], numbers[arrow.tail])
    return tags


def _opening_tag(mark: Mark, index: int) -> str:
    attributes = [f'data-span="{index}"']
    if mark.is_faint:
        attributes.append('class="faint"')
    else:
        attributes.append(f'style="--hue: {hue_of(mark.label)}"')
    attributes += _label_attributes(mark.label, mark.probability)
    if mark.kb_id:
        attributes.append(f'data-id="{escape(mark.kb_id)}"')
    return f"<mark {' '.join(attributes)}>"


def _arrow_tag(arrow: Arrow, tail_text: str, tail_number: int) -> str:
    short_tail = shorten(" ".join(tail_text.split()))
    attributes = [
        f'class="relation" tabindex="0" style="--hue: {hue_of(arrow.label)}"',
        *_label_attributes(arrow.label, arrow.probability),
        f'data-head-span="{arrow.head}" data-tail-span="{arrow.tail}" data-tail="{escape(short_tail)}"',
    ]
    return f"<span {' '.join(attributes)}>{_number_tag(tail_number)}</span>"


def _number_tag(number: int) -> str:
    return f'<span class="number" data-number="{number}"></span>'


def badge(name: str, label: str | None, probability: float) -> str:
    """Draw a sentence label, as HTML."""
    attributes = [
        'class="badge"',
        *_label_attributes(f"{name}: {label or '(none)'}", probability),
        f'data-name="{escape(name)}"',
    ]
    return f"<span {' '.join(attributes)}></span>"


def _label_attributes(label: str, probability: float | None) -> list[str]:
    attributes = [f'data-label="{escape(label)}"']
    if probability is not None:
        shown = shown_probability(probability)
        attributes += [f'data-probability="{shown}"', f'title="{escape(label)} {shown}"']
    return attributes
