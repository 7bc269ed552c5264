"""A task in Label Studio's full JSON export."""

from collections.abc import Iterator, Mapping
from itertools import chain
from typing import Any

from seqvat.common.errors import DataError
from seqvat.data.sentence import Location
from seqvat.formats.findings import Findings

ANNOTATION_KEYS = ("annotations", "completions", "predictions")
CHOICES = "_choices"
"""The field that holds what was chosen for the whole text, by the name of each `Choices` control."""


def task_records(task: Mapping[str, Any], location: Location, findings: Findings) -> Iterator[dict[str, Any]]:
    """The task's data with the spans and choices of its ground truth, or else of its last annotation."""
    key = next(key for key in ANNOTATION_KEYS if key in task)
    try:
        done = [each for each in task[key] if not each.get("was_cancelled")]
        done = [each for each in done if each.get("ground_truth")] or done
        results = done[-1]["result"] if done else []
        values = [(each.get("from_name"), each.get("value", {})) for each in results]
        spans: dict[str | None, list[Mapping[str, Any]]] = {}
        for each in filter(lambda each: "start" in each.get("value", {}), results):
            spans.setdefault(_marked_field(each, task["data"]), []).extend(_labelled(each["value"]))
        choices = {name: value["choices"] for name, value in values if "choices" in value and "start" not in value}
    except (LookupError, TypeError, AttributeError):
        raise DataError(location, "expected Label Studio's annotations, each with a `result` list") from None
    if not done:
        findings.add("record passed over", location, "the task has no annotation")
        return
    if key == "predictions":
        findings.add("not reviewed", location, "the task has only a model's predictions, which are read as labels")
    if len(done) > 1:
        findings.add("several annotations", location, "the last is used")
    record = task_text(task) | ({CHOICES: choices} if choices else {})
    if None in spans or not spans.keys() & {result.get("to_name") for result in results}:
        yield record | {"spans": list(chain(*spans.values()))}
        return
    for name in dict.fromkeys(
        [*filter(None, spans), *(["text"] if "text" in record else [])]
    ):  # each labelled text is a record
        others = {key: value for key, value in record.items() if key not in spans}
        yield others | {name: record[name], "text": record[name], "spans": spans.get(name, [])}


def task_text(task: Mapping[str, Any]) -> dict[Any, Any]:
    data = {name: value for name, value in task["data"].items() if name not in ("label", "labels", "entities")}
    texts = list(_texts(data).values())
    return {"id": task.get("id"), **data, **({"text": texts[0]} if len(texts) == 1 else {})}


def _texts(data: Mapping[str, Any]) -> dict[str, str]:
    return {name: value for name, value in data.items() if isinstance(value, str)}


def _marked_field(result: Mapping[str, Any], data: Mapping[str, Any]) -> str | None:
    """The one that holds a region's quote. `to_name` is that of a tag, which mostly is that of its field too."""
    texts, quote, start = _texts(data), result["value"].get("text"), result["value"]["start"]
    holders = [name for name, text in texts.items() if quote and type(start) is int and text.startswith(quote, start)]
    return name if (name := result.get("to_name")) in (holders or texts) else next(iter(holders), None)


def _labelled(region: Mapping[str, Any]) -> list[Mapping[str, Any]]:
    """A region's comment or rating comes as another result with the same offsets, and no label."""
    if "taxonomy" in region:
        return [region]
    return [{**region, "labels": labels} for name, labels in region.items() if name.endswith("labels")]
