"""Records as annotation tools export them, brought to one form."""

from collections.abc import Iterator, Mapping
from itertools import chain
from typing import Any

from seqvat.common.errors import DataError, shorten
from seqvat.data.sentence import Location
from seqvat.formats.findings import Findings
from seqvat.formats.readers.shapes import frames, label_studio, rasa, snips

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


def unwrap(value: Any, location: Location, findings: Findings, *, is_raw: bool = False) -> Iterator[Record]:
    """The flat records inside one JSON value. For its text alone, a record that nobody has accepted counts too."""
    match value:
        case {"text": str()} if is_raw:
            yield value
        case [str(text), {**annotations}]:  # spaCy's training pairs
            yield {**annotations, "text": text}
        case {"messages": [*_, {"role": "user", "content": str(text)}, {"role": "assistant", "content": answer}]}:
            yield {"id": value.get("id"), "text": text, "entities": answer}
        case {"answer": "reject" | "ignore" as answer} if not is_raw:  # Prodigy
            findings.add("record passed over", location, f"its answer is {answer!r}")
        case {"data": {}, **task} if task.keys() & label_studio.ANNOTATION_KEYS:
            yield from (
                [label_studio.task_text(value)] if is_raw else label_studio.task_records(value, location, findings)
            )
        case {"tokens": [{"orth": _}, *_] as tokens} if _all_are(dict, tokens):  # spaCy 2
            tags = [token.get("ner", token.get("tag")) for token in tokens]
            yield {
                "words": [token.get("orth") for token in tokens],
                "tags": [None if tag == "-" else tag for tag in tags],
            }
        case {"sentences": [[str(), *_], *_] as words, "ner": [*spans]} if _all_are(list, [*words, *spans]):  # DyGIE
            yield {"id": value.get("doc_key"), "tokenized_text": list(chain(*words)), "ner": list(chain(*spans))}
        case {"rasa_nlu_data": {**data}}:
            if unread := rasa.unread_parts(data):
                advice = "to keep them, turn the file into YAML with `rasa data convert nlu`"
                findings.add("labels ignored", location, f"{', '.join(unread)} of Rasa's JSON are not read; {advice}")
            yield from unwrap(data, location, findings)
        case {**record} if records := frames.frame_records(record) or snips.utterance_records(record):
            if snips.has_entity_values(record):
                findings.add("labels ignored", location, "the values and synonyms under Snips' `entities` are not read")
            yield from records
        case {**record} if inner := _inner_records(record):
            for item in inner:
                yield from unwrap(item, location, findings, is_raw=is_raw)
        case {**record}:
            yield record
        case _:
            raise DataError(location, f"expected an object for each sentence, got {shorten(repr(value))}")


def _inner_records(record: Record) -> list[Any]:
    """The records that a wrapper holds: under a usual name, as in `{"data": [...]}`, or else wherever they are."""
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
        yield from [value] if isinstance(value, list) else _lists_in(value) if isinstance(value, dict) else ()


def _is_labelled_text(item: Any) -> bool:
    """As against a span, which has a text too."""
    if not isinstance(item, dict) or not item.keys() & _TEXT_KEYS or any("start" in str(key) for key in item):
        return False
    return "intent" in item or any(
        isinstance(value, list) and key not in ("labels", "offsets", "span") for key, value in item.items()
    )


def _all_are(kind: type, items: list[Any]) -> bool:
    return all(isinstance(item, kind) for item in items)
