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


def unwrap(value: Any, location: Location, findings: Findings) -> Iterator[Record]:
    """The flat records inside one JSON value."""
    match value:
        case [str(text), {**annotations}]:  # spaCy's training pairs
            yield {**annotations, "text": text}
        case {"messages": [*_, {"role": "user", "content": str(text)}, {"role": "assistant", "content": answer}]}:
            yield {"id": value.get("id"), "text": text, "entities": answer}
        case {"answer": "reject" | "ignore" as answer}:  # Prodigy
            findings.add("record passed over", location, f"its answer is {answer!r}")
        case {"data": {}, **task} if task.keys() & label_studio.ANNOTATION_KEYS:
            yield from label_studio.task_records(value, location, findings)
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
                yield from unwrap(item, location, findings)
        case {**record}:
            yield record
        case _:
            raise DataError(location, f"expected an object for each sentence, got {shorten(repr(value))}")


def _inner_records(record: Record) -> list[Any]:
    """The records that a wrapper such as `{"data": [...]}` holds."""
    if record.keys() & _TEXT_KEYS:
        return []
    inner = next((record[key] for key in _LIST_KEYS if record.get(key)), None)
    if isinstance(inner, dict):
        return [inner]
    holds_records = isinstance(inner, list) and not isinstance(inner[0], str)
    return [item for item in inner or () if item is not None] if holds_records else []


def _all_are(kind: type, items: list[Any]) -> bool:
    return all(isinstance(item, kind) for item in items)
