"""`seqvat inspect`: heat maps of what a decoder has learned about tags."""

import logging

import numpy as np
import torch
from matplotlib import colormaps
from matplotlib.figure import Figure

from seqvat.common.errors import SeqvatError, did_you_mean
from seqvat.models.tagger import Tagger
from seqvat.reports.charts import figure

logger = logging.getLogger(__name__)

_MAX_LABELLED_TAGS = 120


def draw_heat_maps(tagger: Tagger, after: str | None = None) -> Figure:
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
    side, columns = (
        min(16.0, 2.5 + 0.14 * len(tags)),
        min(len(maps), 3 if len(tags) < 15 else 2 if len(tags) < 40 else 1),
    )
    rows = -(-len(maps) // columns)
    with figure((side + 0.7) * columns, side * rows) as drawing:
        for place, (title, scores) in enumerate(maps.items(), start=1):
            axes, legal = drawing.add_subplot(rows, columns, place), np.ma.masked_invalid(scores)
            limit = np.abs(legal).max() or 1.0
            image = axes.imshow(
                legal, cmap=colormaps["RdBu_r"].with_extremes(bad="0.8"), vmin=-limit, vmax=limit, interpolation="none"
            )
            drawing.colorbar(image, shrink=0.6)
            axes.set(title=title, ylabel="earlier tag", xlabel="later tag")
            if len(tags) <= _MAX_LABELLED_TAGS:
                axes.set_xticks(range(len(tags)), tags, rotation=90, fontsize=7)
                axes.set_yticks(range(len(tags)), tags, fontsize=7)
    return drawing
