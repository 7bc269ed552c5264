"""Figures for run folders and reports."""

import base64
import io
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from seqvat.evaluation.metrics import ACCURACY, F1, losses_in

_STYLE: Any = {
    "text.parse_math": False,  # a $ in a tag or a method's name is text
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "font.size": 9,
    "svg.hashsalt": "seqvat",  # the same figure gives the same file
}


@contextmanager
def figure(width: float, height: float) -> Iterator[Figure]:
    """Give a figure to draw on inside the block. No window opens, and no global setting changes."""
    with matplotlib.rc_context(_STYLE):
        yield Figure((width, height), layout="constrained")


def to_svg(drawing: Figure) -> str:
    svg = io.StringIO()
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings(action="ignore"):  # glyphs that the font lacks
        drawing.savefig(svg, format="svg", metadata={"Date": None, "Creator": None})
    return svg.getvalue()


def data_uri(svg: str) -> str:
    """Encode a picture as the `src` of an image, so that a page needs no other file."""
    return "data:image/svg+xml;base64," + base64.b64encode(svg.encode(errors="replace")).decode()


def learning_curve(history: Sequence[Mapping[str, float]]) -> Figure:
    """Draw a run's training losses beside its dev scores, by step."""
    losses: dict[str, dict[float, float]] = {}
    scores: dict[str, dict[float, float]] = {}
    for record in history:
        step = record["step"]
        for name, loss in losses_in(record).items():
            losses.setdefault(name, {})[step] = loss
        for name in (ACCURACY, F1):
            if f"validation_{name}" in record:
                scores.setdefault(name, {})[step] = record[f"validation_{name}"]

    with figure(9, 3.2) as drawing:
        for axes, title, lines in zip(drawing.subplots(1, 2), ("training loss", "dev"), (losses, scores), strict=True):
            for name, by_step in lines.items():
                axes.plot(list(by_step), list(by_step.values()), marker=".", label=name)
            axes.set(title=title, xlabel="step")
            if lines:
                axes.legend()
    return drawing


def line_style(number: int) -> dict[str, Any]:
    """Return the colour and the dashes of a chart's line. Those of the first thirty all differ."""
    dashes = ("-", "--", ":")[number // 10 % 3]
    return {"color": f"C{number % 10}", "linestyle": dashes, "marker": "."}
