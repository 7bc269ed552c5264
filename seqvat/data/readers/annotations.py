"""Records as annotation tools export them, brought to one form."""

from collections.abc import Iterator, Mapping
from typing import Any

from seqvat.data.findings import Findings
from seqvat.data.schemes import Span
from seqvat.data.sentence import Location
from seqvat.errors import DataError

Record = Mapping[Any, Any]

_LABEL_KEYS = ("label", "labels", "type", "entity_type", "entity_group", "tag", "entity")
_LIST_KEYS = (
    "rasa_nlu_data",
    "common_examples",
    "annotations",
    "data",
    "examples",
    "records",
    "rows",
    "items",
    "paragraphs",
    "sentences",
)


def unwrap(value: Any, location: Location, findings: Findings) -> Iterator[Record]:
    """The flat records inside one JSON value."""
    match value:
        case [str(text), {**annotations}]:  # spaCy's training pairs
            yield {**annotations, "text": text}
        case {"answer": "reject" | "ignore" as answer}:  # Prodigy
            findings.add("record passed over", location, f"its answer is {answer!r}")
        case {"data": {**data}, **task} if task.keys() & {"annotations", "completions", "predictions"}:
            yield from _label_studio(data, task, location, findings)
        case {"tokens": [{"orth": _}, *_] as tokens} if all(isinstance(token, dict) for token in tokens):  # spaCy 2
            tags = [token.get("ner", token.get("tag")) for token in tokens]
            yield {
                "words": [token.get("orth") for token in tokens],
                "tags": [None if tag == "-" else tag for tag in tags],
            }
        case {**record} if inner := _inner_records(record):
            for item in inner:
                yield from unwrap(item, location, findings)
        case {**record}:
            yield record
        case _:
            raise DataError(location, f"expected an object for each sentence, got {_excerpt(value)}")


def parse_span(entry: Any, text: str, location: Location, findings: Findings) -> list[Span]:
    """A span as `[start, end, label]` or as an object. Several labels give several spans."""
    quoted = None
    match entry:
        case [start, end, label, *_]:
            pass
        case {**fields}:
            start, end = (_first(fields, edge, f"{edge}_offset", f"{edge}_char") for edge in ("start", "end"))
            key = next((key for key in _LABEL_KEYS if fields.get(key)), "")
            label, quoted = fields.get(key), fields.get("text", None if key == "entity" else fields.get("entity"))
        case _:
            start = end = label = None
    labels = label if isinstance(label, list) else [label]
    start, end = (
        int(edge)
        if isinstance(edge, float | str) and str(edge).removesuffix(".0").isdecimal() and len(str(edge)) < 12
        else edge
        for edge in (start, end)
    )
    if not (type(start) is type(end) is int and all(isinstance(name, str) and name.strip() for name in labels)):
        raise DataError(location, f"expected a span with a start, an end and a label's name, got {_excerpt(entry)}")
    if isinstance(quoted, str) and text[start:end].split() != quoted.split():
        # Tools written in JavaScript count an emoji as two characters.
        units = text.encode("utf-16-le", "surrogatepass")
        first, last = (len(units[: 2 * edge].decode("utf-16-le", "replace")) for edge in (start, end))
        if text[first:last] == quoted:
            start, end = first, last
        else:
            findings.add(
                "span text differs",
                location,
                f"{quoted[:40]!r} is given, but the offsets, which are used, hold {text[start:end][:40]!r}",
            )
    return [Span(start, end, name.strip()) for name in labels]


def _label_studio(data: Record, task: Record, location: Location, findings: Findings) -> Iterator[Record]:
    try:
        key = next(key for key in ("annotations", "completions", "predictions") if key in task)
        done = [each for each in task[key] if not each.get("was_cancelled")]
        results = (
            [result["value"] for result in done[-1]["result"] if "start" in result.get("value", {})] if done else []
        )
    except (LookupError, TypeError, AttributeError):
        raise DataError(location, "expected Label Studio's annotations, each with a `result` list") from None
    if not done:
        findings.add("record passed over", location, "the task has no annotation")
        return
    if key == "predictions":
        findings.add("not reviewed", location, "the task has only a model's predictions, which are read as labels")
    if len(done) > 1:
        findings.add("several annotations", location, "the last is used")
    texts = [value for value in data.values() if isinstance(value, str)]
    yield {
        **({"text": texts[0]} if len(texts) == 1 else {}),
        **data,
        "spans": [each for each in results if "labels" in each],
    }


def _inner_records(record: Record) -> list[Any]:
    """The records that a wrapper such as `{"data": [...]}` holds."""
    if record.keys() & {"text", "sentence", "tokens", "words", "content"}:
        return []
    inner = next((record[key] for key in _LIST_KEYS if record.get(key)), None)
    if isinstance(inner, dict):
        return [inner]
    return (
        [item for item in inner if item is not None]
        if isinstance(inner, list) and not isinstance(inner[0], str)
        else []
    )


def _first(fields: Record, *keys: str) -> Any:
    return next((fields[key] for key in keys if key in fields), None)


def _excerpt(value: Any) -> str:
    text = repr(value)
    return text if len(text) <= 60 else text[:57] + "..."
