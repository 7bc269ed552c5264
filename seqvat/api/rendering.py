"""`seqvat.render`: predictions for a person to look at."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from seqvat.common.theme import MARKS
from seqvat.data.prediction import Prediction, labelled_parts
from seqvat.reports.pages import highlight


@dataclass(frozen=True)
class Rendering:
    predictions: list[Prediction]

    @property
    def html(self) -> str:
        return f"<style>{MARKS}</style>\n" + "\n".join(map(highlight, self.predictions))

    def _repr_html_(self) -> str:
        return self.html

    def __repr__(self) -> str:
        return "\n".join(map(_marked_up, self.predictions))


def render(predictions: Prediction | Iterable[Prediction]) -> Rendering:
    """One prediction or several, with the spans marked in the original text.

    A notebook shows it in colour, `print` shows it as `boil [eggs](food)`, and its `html` can go into a page.
    """
    listed: list[Any] = [predictions] if isinstance(predictions, Mapping | str) else list(predictions)
    if not all(map(_is_prediction, listed)):
        raise TypeError("render takes what predict or predict_batch returns: seqvat.render(model.predict(text))")
    return Rendering(listed)


def _is_prediction(value: Any) -> bool:
    """Labelled records have the same keys, and would otherwise fail only when they are shown."""
    match value:
        case {"text": str(), "spans": [*spans]}:
            answers = [*spans, *value.get("labels", {}).values(), *value.get("relations", ())]
            return all(isinstance(each, Mapping) and "probability" in each for each in answers)
    return False


def _marked_up(prediction: Prediction) -> str:
    """Where spans share an edge, one that ends comes before one that starts, and an inner one ends first."""
    marks = []
    for span in labelled_parts(prediction):
        marks += [(span["start"], 1, -span["end"], "["), (span["end"], 0, -span["start"], f"]({span['label']})")]
    text, parts, position = prediction["text"], [], 0
    for place, _, _, mark in sorted(marks):
        parts += [text[position:place], mark]
        position = place
    labels = "".join(f"  ({name}: {each['label']})" for name, each in prediction.get("labels", {}).items())
    texts = [span["text"] for span in prediction["spans"]]
    relations = (
        f"  ({texts[each['head']]} -{each['label']}-> {texts[each['tail']]})"
        for each in prediction.get("relations", ())
    )
    return "".join(parts) + text[position:] + labels + "".join(relations)
