"""`seqvat inspect`: heat maps of what a decoder has learned about tags."""

import logging
import math
from collections.abc import Sequence

import numpy as np
import torch
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from seqvat.common.errors import SeqvatError, did_you_mean
from seqvat.models.tagger import Tagger
from seqvat.reports.charts import figure

logger = logging.getLogger(__name__)

_MAX_LABELLED_TAGS = 120


def draw_heat_maps(tagger: Tagger, after: str | None = None) -> Figure:
    """Draw a heat map of each of the decoder's tables of tag-to-tag scores."""
    tags = tagger.vocabulary.tags.names
    if after is not None and after not in tags:
        raise SeqvatError(f"the model has no tag {after!r}. {did_you_mean(after, tags)}")
    with torch.no_grad():
        maps = {title: scores.cpu().detach().numpy() for title, scores in tagger.decoder.heat_maps(tags, after).items()}
    if not maps:
        raise SeqvatError("this model's decoder has no tag-to-tag scores to show")
    if after is not None and not any(title.endswith(f"after {after}") for title in maps):
        logger.warning(
            "--after changes nothing here: it is for a vkp term of order 2 or more, and this model has none."
        )
    side = min(16.0, 2.5 + 0.14 * len(tags))  # inches
    columns = min(len(maps), _most_columns(len(tags)))
    rows = math.ceil(len(maps) / columns)
    with figure((side + 0.7) * columns, side * rows) as drawing:
        for number, (title, scores) in enumerate(maps.items(), start=1):
            _draw_heat_map(drawing, drawing.add_subplot(rows, columns, number), title, scores, tags)
    return drawing


def _most_columns(tag_count: int) -> int:
    if tag_count < 15:
        return 3
    if tag_count < 40:
        return 2
    return 1


def _draw_heat_map(drawing: Figure, axes: Axes, title: str, scores: np.ndarray, tags: Sequence[str]) -> None:
    legal_scores = np.ma.masked_invalid(scores)  # a forbidden pair scores -inf, and is drawn grey
    limit = np.abs(legal_scores).max() or 1.0
    colours = colormaps["RdBu_r"].with_extremes(bad="0.8")
    image = axes.imshow(legal_scores, cmap=colours, vmin=-limit, vmax=limit, interpolation="none")
    drawing.colorbar(image, shrink=0.6)
    axes.set(title=title, ylabel="earlier tag", xlabel="later tag")
    if len(tags) <= _MAX_LABELLED_TAGS:
        axes.set_xticks(range(len(tags)), tags, rotation=90, fontsize=7)
        axes.set_yticks(range(len(tags)), tags, fontsize=7)
