"""The fields of a record that label it as a whole, such as its intent."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

from seqvat.common.errors import DataError, did_you_mean, shorten
from seqvat.data.sentence import INTENT, Location, Sentence
from seqvat.data.spans import split_tag
from seqvat.formats.findings import Findings
from seqvat.formats.readers.records.fields import TAG_FIELDS, Fields, FieldSample, is_strings
from seqvat.formats.readers.records.span_fields import Records
from seqvat.formats.readers.records.tool_exports import CHOICES, Record

Labels = dict[str, str]

_LABELS_FIELD = "labels"
_INTENT_FIELDS = (INTENT, "intents", "intent_name", "intent_label", "cats", "choice")
_CLASS_FIELDS = ("label", _LABELS_FIELD)


def names_intent(field: object) -> bool:
    """Return whether a field has one of the usual names for an intent."""
    return str(field).strip().lower().replace(" ", "_") in _INTENT_FIELDS


def take_labels(
    records: Records, intent_field: str | None, given: Collection[str | None]
) -> tuple[list[Labels], Records]:
    """Return the labels of each record, and the records without those fields. Those `given` have another use."""
    sample = FieldSample([record for _, record in records], records[0][0])
    if intent_field and intent_field not in sample.examples:
        hint = did_you_mean(intent_field, sample.examples)
        raise DataError(sample.location, f"no record has the intent_field {intent_field!r}. {hint}")
    field = intent_field or _find_intent_field(sample, given)
    controls = {name for _, record in records for name in record.get(CHOICES, ())}
    labels, others = [], []
    for location, record in records:
        rest = dict(record)
        written = dict(rest.pop(_LABELS_FIELD)) if _LABELS_FIELD not in given and _holds_labels(record) else {}
        if field in rest:
            written[INTENT] = rest.pop(field)
        for name, choices in rest.pop(CHOICES, {}).items():
            written[INTENT if len(controls) == 1 or names_intent(name) else name] = choices
        named = {str(name): _label(value, name, location) for name, value in written.items()}
        labels.append({name: label for name, label in named.items() if label})
        others.append((location, rest))
    return labels, others


def with_labels(
    sentences: Sequence[Sentence], labels: Sequence[Labels], records: Records, fields: Fields, findings: Findings
) -> list[Sentence]:
    """Return the sentences with their labels, and with no tags where only the labels are known.

    Many tools leave an empty list of spans out. A missing list means unknown spans only in a file that writes empty
    ones, or whose records have either labels or spans.
    """
    lists = [record.get(fields.spans) for _, record in records]
    has_both = any(of_record and spans for of_record, spans in zip(labels, lists, strict=True))
    missing_means_unknown = fields.spans and ([] in lists or not has_both)
    labelled = []
    for sentence, of_record, spans in zip(sentences, labels, lists, strict=True):
        is_unknown = (sentence and not any(sentence.tags or ())) or (missing_means_unknown and spans is None)
        if of_record:
            labelled.append(replace(sentence, labels=of_record, tags=None if is_unknown else sentence.tags))
        elif sentence.tags is None:
            findings.add("record passed over", sentence.location, "it has neither an intent nor tags")
        else:
            labelled.append(sentence)
    return labelled


def label_name(value: Any) -> str | None:
    """Return the label that a field holds, as a string. Several become `a+b`, as in Rasa.

    An empty field gives an empty string. A value of a shape that cannot hold a label gives None.
    """
    match value:
        case None:
            return ""
        case str() | int():
            return str(value).strip()
        case [*several] if all(type(each) in (str, int) for each in several):
            return "+".join(sorted({str(each).strip() for each in several} - {""}))
        case {"label": int(number), **rest} if not rest:
            return str(number)
        case dict() if all(isinstance(score, int | float) for score in value.values()):  # spaCy's `cats`
            return label_name([name for name, score in value.items() if score > 0.5])
        case {"label": inner} | {"name": inner} | {"choices": inner}:  # seqvat's, Rasa's and Label Studio's
            return label_name(inner)
    return None


def _find_intent_field(sample: FieldSample, given: Collection[str | None]) -> str | None:
    """Return the field with a usual name for an intent, or else the `label` of records that have no other labels."""
    free = {name: value for name, value in sample.examples.items() if name not in given}
    named = [str(name) for name, value in free.items() if names_intent(name) and label_name(value) is not None]
    if named:
        return min(named, key=lambda name: _INTENT_FIELDS.index(name.strip().lower().replace(" ", "_")))
    classes = [name for name in free if str(name).lower() in _CLASS_FIELDS and _holds_classes(sample, name)]
    has_others = any(given) or any(str(name).lower() in TAG_FIELDS and name not in classes for name in free)
    return classes[0] if classes and not (has_others or sample.offset_fields or sample.entity_fields) else None


def _holds_classes(sample: FieldSample, name: str) -> bool:
    """Return whether a field that might hold a tag for each word mostly holds one name for a text of several."""
    records = list(sample.head(name))
    values = [record[name] if isinstance(record[name], list) else [record[name]] for record in records]
    if not all(map(is_strings, values)):
        return False
    firsts = {each.split(" ")[0] for value in values for each in value}
    tags = set(filter(split_tag, firsts))
    if tags == firsts or any(len(tag) > 1 for tag in tags):  # among classes A, B and C, the B is no tag
        return False
    longest = [max((_num_words(value) for key, value in each.items() if key != name), default=0) for each in records]
    fits = [len(value) == 1 and len(value[0].split()) < words for value, words in zip(values, longest, strict=True)]
    return 2 * sum(fits) > len(fits)


def _num_words(value: Any) -> int:
    if isinstance(value, str):
        return len(value.split())
    return len(value) if is_strings(value) else 0


def _holds_labels(record: Record) -> bool:
    """Return whether the field `labels` is like `{"intent": "greet"}`, and not spans like `{"PER": "Ann"}`."""
    labels = record.get(_LABELS_FIELD)
    return isinstance(labels, Mapping) and (INTENT in labels or {"words", "tags"} <= record.keys())


def _label(value: Any, name: str, location: Location) -> str:
    label = label_name(value)
    if label is None:
        raise DataError(location, f"expected the name of the {name}, got {shorten(repr(value))}")
    return label
