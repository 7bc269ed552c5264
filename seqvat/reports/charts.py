"""Figures for run folders and reports."""

import base64
import io
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from seqvat.evaluation.metrics import ACCURACY, F1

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
    """Draw inside the block. No window opens, and no global setting changes."""
    with matplotlib.rc_context(_STYLE):
        yield Figure((width, height), layout="constrained")


def to_svg(drawing: Figure) -> str:
    svg = io.StringIO()
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings(action="ignore"):  # glyphs that the font lacks
        drawing.savefig(svg, format="svg", metadata={"Date": None, "Creator": None})
    return svg.getvalue()


def data_uri(svg: str) -> str:
    """A picture as the `src` of an image, so that a page needs no other file."""
    return "data:image/svg+xml;base64," + base64.b64encode(svg.encode(errors="replace")).decode()


def learning_curve(history: Sequence[Mapping[str, float]]) -> Figure:
    with figure(9, 3.2) as drawing:
        losses, scores = drawing.subplots(1, 2)
        for key in dict.fromkeys(key for record in history for key in record):
            if key.startswith("training_loss_") or key in (f"validation_{F1}", f"validation_{ACCURACY}"):
                points = [(record["step"], record[key]) for record in history if key in record]
                axes = losses if key.startswith("training_loss_") else scores
                axes.plot(
                    *zip(*points, strict=True),
                    marker=".",
                    label=key.removeprefix("training_loss_").removeprefix("validation_"),
                )
        for axes, title in ((losses, "training loss"), (scores, "dev")):
            axes.set(title=title, xlabel="step")
            if axes.lines:
                axes.legend()
    return drawing


def line_style(number: int) -> dict[str, Any]:
    """Distinct for thirty lines."""
    return {"color": f"C{number % 10}", "linestyle": ("-", "--", ":")[number // 10 % 3], "marker": "."}
