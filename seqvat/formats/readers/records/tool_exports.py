"""Records as annotation tools export them, brought to one form."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from typing import Any

from seqvat.common.errors import DataError, shorten
from seqvat.data.sentence import Location
from seqvat.formats.findings import Findings

Record = Mapping[Any, Any]

_TEXT_KEYS = {"text", "sentence", "tokens", "words", "content", "tokenized_text", "input"}
_LIST_KEYS = (
    "common_examples",
    "annotations",
    "data",
    "examples",
    "utterances",
    "records",
    "rows",
    "items",
    "paragraphs",
    "sentences",
)


_LABEL_STUDIO_KEYS = ("annotations", "completions", "predictions")
CHOICES = "_choices"
"""The field that holds what was chosen for the whole text, by the name of each `Choices` control."""


_SPANS_BY_TEXT = "_spans_by_text"

Located = tuple[Location, Mapping[Any, Any] | DataError]

ONLY_SPANS_KNOWN = "_only_spans_known"
"""Marks a record whose words outside its spans have unknown tags."""


def unwrap(value: Any, location: Location, findings: Findings, *, is_raw: bool = False) -> Iterator[Record]:
    """Yield the records in one JSON value, each as a dict of one text's fields, without the wrapping of its tool.

    With `is_raw` only the texts are wanted, so those that an annotator rejected or never labelled are yielded too.
    """
    match value:
        case {"text": str()} if is_raw:
            yield value
        case [str(text), {**annotations}]:  # spaCy's training pairs
            yield {**annotations, "text": text}
        case {"messages": [*_, {"role": "user", "content": str(text)}, {"role": "assistant", "content": answer}]}:
            yield {"id": value.get("id"), "text": text, "entities": answer}
        case {"answer": "reject" | "ignore" as answer} if not is_raw:  # Prodigy
            findings.add("record passed over", location, f"its answer is {answer!r}")
        case {"data": {}, **task} if task.keys() & _LABEL_STUDIO_KEYS:
            if is_raw:
                yield _label_studio_text(value)
            else:
                yield from _label_studio_records(value, location, findings)
        case {"tokens": [{"orth": _}, *_] as tokens} if _all_are(dict, tokens):  # spaCy 2
            tags = [token.get("ner", token.get("tag")) for token in tokens]
            yield {
                "words": [token.get("orth") for token in tokens],
                "tags": [None if tag == "-" else tag for tag in tags],
            }
        case {"sentences": [[str(), *_], *_] as words, "ner": [*spans]} if _all_are(list, [*words, *spans]):  # DyGIE
            joined = {"id": value.get("doc_key"), "tokenized_text": list(chain(*words)), "ner": list(chain(*spans))}
            if "relations" in value:
                joined["relations"] = _dygie_relations(value["relations"])
            for name in ("events", "triggers", "clusters"):
                if isinstance(value.get(name), list) and any(value[name]):
                    findings.add("labels ignored", location, f"{name!r} holds labels that were not read")
            yield joined
        case {"rasa_nlu_data": {**data}}:
            unread = _unread_parts_of_rasa(data)
            if unread:
                advice = "to keep them, turn the file into YAML with `rasa data convert nlu`"
                findings.add("labels ignored", location, f"{', '.join(unread)} of Rasa's JSON are not read; {advice}")
            yield from unwrap(data, location, findings, is_raw=is_raw)
        case {**record} if records := _frame_records(record) or _snips_records(record):  # pandas, or Snips
            if _has_snips_values(record):
                findings.add("labels ignored", location, "the values and synonyms under Snips' `entities` are not read")
            yield from records
        case {**record} if inner := _inner_records(record):
            for item in inner:
                yield from unwrap(item, location, findings, is_raw=is_raw)
        case {**record}:
            yield record
        case _:
            raise DataError(location, f"expected an object for each sentence, got {shorten(repr(value))}")


def _dygie_relations(by_sentence: Any) -> list[Any]:
    """Return each relation as its head's edges, its tail's edges and its label, which DyGIE writes in one list."""
    if not (isinstance(by_sentence, list) and _all_are(list, by_sentence)):
        return []
    return [[each[:2], each[2:4], *each[4:5]] if isinstance(each, list) else each for each in chain(*by_sentence)]


def _inner_records(record: Record) -> list[Any]:
    """Return the records that a wrapper holds: under a usual name, as in `{"data": [...]}`, or else anywhere."""
    if record.keys() & _TEXT_KEYS:
        return []
    inner = next((record[key] for key in _LIST_KEYS if record.get(key)), None)
    if isinstance(inner, dict):
        return [inner]
    if not isinstance(inner, list) or isinstance(inner[0], str):
        inner = [item for found in _lists_in(record) if any(map(_is_labelled_text, found)) for item in found]
    return [item for item in inner if item is not None]


def _lists_in(record: Record) -> Iterator[list[Any]]:
    for value in record.values():
        if isinstance(value, list):
            yield value
        elif isinstance(value, dict):
            yield from _lists_in(value)


def _is_labelled_text(item: Any) -> bool:
    """Return whether an item is a record with labels, and not a span, which has a text too."""
    if not isinstance(item, dict) or not item.keys() & _TEXT_KEYS or any("start" in str(key) for key in item):
        return False
    return "intent" in item or any(
        isinstance(value, list) and key not in ("labels", "offsets", "span") for key, value in item.items()
    )


def _all_are(kind: type, items: list[Any]) -> bool:
    return all(isinstance(item, kind) for item in items)


def _frame_records(frame: Mapping[Any, Any]) -> list[dict[str, Any]]:
    """Return the rows of a table that pandas' `to_json` or a data set's `to_dict` saved as this object, if any."""
    match frame:
        case {"columns": [*names], "data": [*rows]} if _are_rows(names, rows):
            return [dict(zip(names, row, strict=True)) for row in rows]
    return [{name: column[key] for name, column in frame.items()} for key in _row_keys(frame)]


def _are_rows(names: list[Any], rows: list[Any]) -> bool:
    are_names = all(isinstance(name, str) for name in names)
    return are_names and all(isinstance(row, list) and len(row) == len(names) for row in rows)


def _row_keys(frame: Mapping[str, Any]) -> list[Any]:
    """Return what each column is indexed by, if the object is a table that is stored by column."""
    columns = list(frame.values())
    if not columns or not all(isinstance(column, dict | list) and len(column) == len(columns[0]) for column in columns):
        return []
    if all(isinstance(column, dict) and column.keys() == columns[0].keys() for column in columns):
        return list(columns[0]) if all(str(key).isdecimal() for key in columns[0]) else []
    if all(isinstance(column, list) for column in columns):
        words = frame.get("tokens") or frame.get("words")
        return list(range(len(words))) if words and isinstance(words[0], list) else []
    return []


def _label_studio_records(task: Mapping[str, Any], location: Location, findings: Findings) -> Iterator[dict[str, Any]]:
    """Yield a task's data with the spans and choices of its ground truth, or else of its last annotation."""
    key = next(key for key in _LABEL_STUDIO_KEYS if key in task)
    try:
        done = [each for each in task[key] if not each.get("was_cancelled")]
        done = [each for each in done if each.get("ground_truth")] or done
        results = done[-1]["result"] if done else []
        values = [(each.get("from_name"), each.get("value", {})) for each in results]
        spans: dict[str | None, list[Mapping[str, Any]]] = {}
        for result in results:
            if "start" in result.get("value", {}):
                regions = _labelled(result["value"] | {"id": result.get("id")})
                if regions:
                    spans.setdefault(_marked_field(result, task["data"]), []).extend(regions)
        choices = {name: value["choices"] for name, value in values if "choices" in value and "start" not in value}
        relations = [each | {"type": None} for each in results if each.get("type") == "relation"]
    except (LookupError, TypeError, AttributeError):
        raise DataError(location, "expected Label Studio's annotations, each with a `result` list") from None
    if not done:
        findings.add("record passed over", location, "the task has no annotation")
        return
    if key == "predictions":
        findings.add("not reviewed", location, "the task has only a model's predictions, which are read as labels")
    if len(done) > 1:
        findings.add("several annotations", location, "the last is used")
    record = _label_studio_text(task) | {"relations": relations} | ({CHOICES: choices} if choices else {})
    is_named = None not in spans and spans.keys() & {result.get("to_name") for result in results}
    yield record | {"spans": list(chain(*spans.values())), _SPANS_BY_TEXT: spans if is_named or not spans else None}


def split_tasks(records: Iterable[Located]) -> Iterator[Located]:
    """Make a record of each text of a Label Studio task, if that text is labelled anywhere in the file."""
    records = list(records)
    tasks = (record.get(_SPANS_BY_TEXT) for _, record in records if not isinstance(record, DataError))
    names = list(dict.fromkeys(chain.from_iterable(filter(None, tasks))))
    for location, record in records:
        if isinstance(record, DataError) or _SPANS_BY_TEXT not in record:
            yield location, record
            continue
        rest = dict(record)
        spans = rest.pop(_SPANS_BY_TEXT)
        text_names = [name for name in names if isinstance(record.get(name), str)]
        if spans is None or not text_names:
            yield location, rest
            continue
        others = {key: value for key, value in rest.items() if key not in text_names}
        for name in text_names:
            yield location, others | {name: record[name], "text": record[name], "spans": spans.get(name, [])}


def _label_studio_text(task: Mapping[str, Any]) -> dict[Any, Any]:
    """Return a task's data and id. If it has only one string, that is its `text`."""
    data = {name: value for name, value in task["data"].items() if name not in ("label", "labels", "entities")}
    texts = list(_texts(data).values())
    return {"id": task.get("id"), **data, **({"text": texts[0]} if len(texts) == 1 else {})}


def _texts(data: Mapping[str, Any]) -> dict[str, str]:
    return {name: value for name, value in data.items() if isinstance(value, str)}


def _marked_field(result: Mapping[str, Any], data: Mapping[str, Any]) -> str | None:
    """Return the field that holds a region's quote. `to_name` names a tag, which mostly has its field's name."""
    texts, quote, start = _texts(data), result["value"].get("text"), result["value"]["start"]
    holders = []
    if quote and isinstance(quote, str) and type(start) is int:
        holders = [name for name, text in texts.items() if text.startswith(quote, start)]
    if result.get("to_name") in (holders or texts):
        return str(result["to_name"])
    return next(iter(holders), None)


def _labelled(region: Mapping[str, Any]) -> list[Mapping[str, Any]]:
    """Return a region once for each of its sets of labels. Its comment or rating is another result, with none."""
    if "taxonomy" in region:
        return [region]
    return [{**region, "labels": labels} for name, labels in region.items() if name.endswith("labels")]


def merge_binary_tasks(records: Iterable[Located]) -> Iterator[Located]:
    """Merge Prodigy's yes-or-no tasks of one text, each of which shows one span. They come after all the others."""
    merged: dict[str, tuple[Location, dict[Any, Any]]] = {}
    for location, record in records:
        match record:
            case {"_view_id": "ner", "text": str(text), "spans": [span], **fields}:
                first = {**fields, "text": text, "spans": [], ONLY_SPANS_KNOWN: True}
                merged.setdefault(text, (location, first))[1]["spans"].append(span)
            case _:
                yield location, record
    yield from merged.values()


def _unread_parts_of_rasa(data: Mapping[Any, Any]) -> list[str]:
    """Return what the JSON of Rasa 1 holds beside its examples' texts, intents and entities."""
    parts = [key for key in ("entity_synonyms", "lookup_tables", "regex_features") if data.get(key)]
    entities = [entity for example in _objects(data, "common_examples") for entity in _objects(example, "entities")]
    return parts + [f"{key}s" for key in ("role", "group") if any(entity.get(key) for entity in entities)]


def _objects(owner: Mapping[Any, Any], key: str) -> list[Mapping[Any, Any]]:
    items = owner.get(key)
    return [item for item in items if isinstance(item, dict)] if isinstance(items, list) else []


def _snips_records(value: Mapping[Any, Any]) -> list[dict[str, Any]]:
    """Return the records of a Snips data set, a benchmark's file or one utterance. Any other shape has none."""
    if _is_utterance(value):
        has_slot = any("entity" in chunk and "start" not in chunk for chunk in value["data"])
        return [_snips_record(value, value.get("intent"))] if has_slot and "text" not in value else []
    intents = value["intents"] if isinstance(value.get("intents"), dict) else value
    groups = {name: group.get("utterances") if isinstance(group, dict) else group for name, group in intents.items()}
    if not all(isinstance(group, list) and all(map(_is_utterance, group)) for group in groups.values()):
        return []
    return [_snips_record(utterance, intent) for intent, group in groups.items() for utterance in group or ()]


def _has_snips_values(data_set: Mapping[Any, Any]) -> bool:
    """Return whether a Snips data set lists the values of an entity, or their synonyms."""
    entities = data_set.get("entities")
    return isinstance(entities, dict) and any(isinstance(each, dict) and each.get("data") for each in entities.values())


def _is_utterance(value: Any) -> bool:
    chunks = value.get("data") if isinstance(value, dict) else None
    return isinstance(chunks, list) and all(
        isinstance(chunk, dict) and isinstance(chunk.get("text"), str) for chunk in chunks
    )


def _snips_record(utterance: Mapping[str, Any], intent: str | None) -> dict[str, Any]:
    spans, end = [], 0
    for chunk in utterance["data"]:
        start, end = end, end + len(chunk["text"])
        label = chunk.get("slot_name") or chunk.get("entity")
        if label:
            spans.append({"start": start, "end": end, "label": label, "text": chunk["text"]})
    return {"text": "".join(chunk["text"] for chunk in utterance["data"]), "spans": spans, "intent": intent}
