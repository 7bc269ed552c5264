"""`seqvat.render`: predictions for a person to look at."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from seqvat.common.theme import MARKS
from seqvat.data.prediction import Prediction, labelled_parts
from seqvat.reports.pages import highlight


@dataclass(frozen=True)
class Rendering:
    """Predictions that a notebook shows as HTML, and `print` as text."""

    predictions: list[Prediction]

    @property
    def html(self) -> str:
        return f"<style>{MARKS}</style>\n" + "\n".join(map(highlight, self.predictions))

    def _repr_html_(self) -> str:
        return self.html

    def __repr__(self) -> str:
        return "\n".join(map(_as_text, self.predictions))


def render(predictions: Prediction | Iterable[Prediction]) -> Rendering:
    """Show one prediction or several, with the spans marked in the original text.

    A notebook shows it in colour, `print` shows it as `boil [eggs](food)`, and its `html` can go into a page.
    """
    listed: list[Any] = [predictions] if isinstance(predictions, Mapping | str) else list(predictions)
    if not all(map(_is_prediction, listed)):
        raise TypeError("render takes what predict or predict_batch returns: seqvat.render(model.predict(text))")
    return Rendering(listed)


def _is_prediction(value: Any) -> bool:
    """Tell a prediction from a labelled record, which has the same keys and would fail only when it is shown."""
    match value:
        case {"text": str(), "spans": [*spans]}:
            answers = [*spans, *value.get("labels", {}).values(), *value.get("relations", ())]
            return all(isinstance(each, Mapping) and "probability" in each for each in answers)
    return False


def _as_text(prediction: Prediction) -> str:
    """Write a prediction as `[Ada](PER) founded [Tolan](ORG)  (Ada -founded-> Tolan)`."""
    numbers = _numbers_of_ambiguous_ends(prediction)
    parts = [_bracketed_text(prediction, numbers)]
    for name, answer in prediction.get("labels", {}).items():
        parts.append(f"({name}: {answer['label']})")

    def span_name(index: int) -> str:
        return prediction["spans"][index]["text"] + numbers.get(index, "")

    for relation in prediction.get("relations", ()):
        parts.append(f"({span_name(relation['head'])} -{relation['label']}-> {span_name(relation['tail'])})")
    return "  ".join(parts)


def _numbers_of_ambiguous_ends(prediction: Prediction) -> dict[int, str]:
    """Give a suffix such as " #1" to each span of a relation whose text another span has too, by its index."""
    texts = [span["text"] for span in prediction["spans"]]
    repeats = Counter(texts)
    ends = set()
    for relation in prediction.get("relations", ()):
        ends |= {relation["head"], relation["tail"]}
    ambiguous = sorted(index for index in ends if repeats[texts[index]] > 1)
    return {index: f" #{number}" for number, index in enumerate(ambiguous, start=1)}


def _bracketed_text(prediction: Prediction, numbers: Mapping[int, str]) -> str:
    # At one offset, closing brackets come before opening ones. Inner spans close first, and outer ones open first.
    closing, opening = 0, 1
    brackets = []
    for index, span in enumerate(labelled_parts(prediction)):
        brackets.append((span["start"], opening, -span["end"], "["))
        brackets.append((span["end"], closing, -span["start"], f"]({span['label']}{numbers.get(index, '')})"))
    text = prediction["text"]
    parts = []
    position = 0
    for offset, _, _, bracket in sorted(brackets):
        parts += [text[position:offset], bracket]
        position = offset
    return "".join(parts) + text[position:]
