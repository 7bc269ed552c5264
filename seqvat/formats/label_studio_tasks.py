"""Predictions as Label Studio takes them. A project's labelling interface, in XML, says where each part goes."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any
from xml.etree import ElementTree

from seqvat.common.errors import DataError
from seqvat.data.prediction import Prediction, labelled_parts

_VARIABLE = re.compile(r"\$([\w.-]+)")
_WHERE = "the labelling interface"


@dataclass(frozen=True)
class Control:
    """A `<Labels>` or `<Choices>` tag."""

    name: str
    values: Mapping[str, str] | None = None
    """From each way of naming a label to the value that Label Studio stores. None if any label will do."""

    def value_for(self, label: str) -> str | None:
        return label if self.values is None else self.values.get(label, self.values.get(label.casefold()))


@dataclass(frozen=True)
class TextField:
    """A `<Text>` tag, with the controls that label it."""

    name: str
    key: str
    """Where a task's data has the text."""
    labels: Sequence[Control]
    choices: Sequence[Control]

    def text_in(self, data: Mapping[str, Any]) -> str | None:
        """Return this field's text in a task's data. A key with dots may lead into inner objects."""
        steps = [self.key] if self.key in data else self.key.split(".")
        value: Any = data
        for step in steps:
            value = value.get(step) if isinstance(value, Mapping) else None
        return str(value) if type(value) in (str, int, float) else None

    def results(self, prediction: Prediction) -> Iterator[dict[str, Any]]:
        """Yield a prediction as Label Studio's results, without the labels that the interface lacks."""
        for span in labelled_parts(prediction):
            control, label = _first_with(span["label"], self.labels)
            if label:
                value = {"start": span["start"], "end": span["end"], "text": span["text"], "labels": [label]}
                yield self._result(control, "labels", value, span["probability"])
        for name, answer in prediction.get("labels", {}).items():
            control, label = _first_with(answer["label"] or "", self._choices_for(name))
            if label:
                yield self._result(control, "choices", {"choices": [label]}, answer["probability"])

    def takes(self, label: str, *, sentence_label: str | None = None) -> bool:
        """Return whether a control has this type of span, or this value of a `sentence_label`."""
        controls = self._choices_for(sentence_label) if sentence_label else self.labels
        return any(control.value_for(label) for control in controls)

    def _choices_for(self, name: str) -> Sequence[Control]:
        """Return the `<Choices>` control of that name, or else the only one."""
        named = [control for control in self.choices if control.name == name]
        return named or (self.choices if len(self.choices) == 1 else [])

    def _result(self, control: str, kind: str, value: dict[str, Any], score: float) -> dict[str, Any]:
        return {"from_name": control, "to_name": self.name, "type": kind, "value": value, "score": score}


def usual_field(sentence_labels: Sequence[str] = ()) -> TextField:
    """Return the text field of Label Studio's own template for entities, which `write_interface` follows too."""
    return TextField("text", "text", [Control("label")], list(map(Control, sentence_labels)))


def write_interface(span_labels: Sequence[str], sentence_labels: Mapping[str, Sequence[str]]) -> str:
    """Return the XML of a labelling interface that has all these labels."""
    view = ElementTree.Element("View")

    def add_control(tag: str, name: str, child: str, values: Sequence[str]) -> None:
        control = ElementTree.SubElement(view, tag, name=name, toName="text", showInline="true")
        for value in values:
            ElementTree.SubElement(control, child, value=value)

    if span_labels:
        add_control("Labels", "label", "Label", span_labels)
    ElementTree.SubElement(view, "Text", name="text", value="$text")
    for name, values in sentence_labels.items():
        add_control("Choices", name, "Choice", values)
    ElementTree.indent(view)
    return ElementTree.tostring(view, encoding="unicode") + "\n"


def read_interface(xml: str) -> list[TextField]:
    """Return each text field of a labelling interface that some control labels."""
    if "<!ENTITY" in xml:
        raise DataError(_WHERE, "it may not define XML entities")
    try:
        view = ElementTree.fromstring(xml.strip())
    except ElementTree.ParseError as error:
        raise DataError(_WHERE, f"not valid XML: {error}") from None
    fields = []
    for text in view.iter("Text"):
        name, variable = text.get("name", ""), _VARIABLE.fullmatch(text.get("value", "").strip())
        labels, choices = _controls(view, name, "Labels", "Label"), _controls(view, name, "Choices", "Choice")
        if variable and text.get("valueType") != "url" and (labels or choices):
            fields.append(TextField(name, variable[1], labels, choices))
    if not fields:
        example = '<Text name="text" value="$text"/> that holds the text itself, not its URL'
        raise DataError(_WHERE, f"it needs a {example}, and <Labels> or <Choices> whose toName is that name")
    return fields


def _controls(view: ElementTree.Element, text_name: str, tag: str, child: str) -> list[Control]:
    return [
        Control(control.get("name", ""), _values(list(control.iter(child))))
        for control in view.iter(tag)
        if text_name in control.get("toName", "").split(",") and control.get("perRegion") != "true"
    ]


def _values(labels: Sequence[ElementTree.Element]) -> dict[str, str] | None:
    """Return a label's value by each of its names, in any case: itself, its alias and its `predicted_values`."""
    exact: dict[str, str] = {}
    for label in labels:
        names = [label.get("value"), label.get("alias"), *label.get("predicted_values", "").split(",")]
        exact |= {name.strip(): label.get("alias") or label.get("value", "") for name in names if name}
    return {name.casefold(): value for name, value in exact.items()} | exact or None


def _first_with(label: str, controls: Sequence[Control]) -> tuple[str, str | None]:
    """Return the name of the first control that has this label, and its value there. If none has, that is None."""
    for control in controls:
        value = control.value_for(label)
        if value:
            return control.name, value
    return "", None
