"""Sentence labels, inner spans and relations, for a model or a file format that has no place for them."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from seqvat.data.sentence import INTENT, Entity, Sentence, checked, labels_types, types_in
from seqvat.data.spans import OUTSIDE, Span, from_layers, from_spans, to_spans
from seqvat.data.text import over_words
from seqvat.formats.findings import Findings


def keep_targets(
    records: Sequence[Sentence], *, labels: Collection[str] = (), nested: bool = False, relations: bool = False
) -> list[Sentence]:
    """Return the records with only these sentence `labels`, and with inner spans and relations only if asked.

    It warns of what it drops. A model of intents serves an assistant, so for it the roles and groups of entities become
    part of their labels.
    """
    if INTENT in labels:
        records = list(map(_with_roles, records))
    findings = unread_roles(records)
    for name in sorted({name for record in records for name in record.labels}.difference(labels)):
        first, *others = (record for record in records if name in record.labels)
        detail = f"no head of this model learns the {name} of {len(others) + 1:,} records"
        findings.add(f"{name}s ignored", first.where(), f"{detail}; the `nlu` recipe learns intents and slots")
    if not nested:
        findings += overlapping_spans(records)
    related = [record for record in records if record.source.relations]
    if related and not relations:
        count = sum(len(each.source.relations or ()) for each in related)
        detail = f"no head of this model learns the {count:,} relations; the `relations` recipe does"
        findings.add("relations ignored", related[0].where(), detail)
        records = [replace(record, source=replace(record.source, relations=None)) for record in records]
    findings.warn()
    kept = (_with_only(record, labels, nested) for record in records)
    return [record for record in kept if record.tags is not None or record.labels]


def warn_of_lost_targets(records: Sequence[Sentence], file_format: str) -> None:
    """Warn of what converting the records to "jsonl", "conll" or "spacy" leaves behind."""
    findings = unread_roles(records)
    if file_format == "conll":
        findings += overlapping_spans(records)
    with_synonyms = next((record for record in records if record.source.synonyms), None)
    if with_synonyms:
        findings.add("synonyms left out", with_synonyms.where(), "train on the original, so that the model keeps them")
    if file_format != "jsonl":
        types = types_in(records)
        for record in records:
            if not labels_types(record, types):
                detail = f"only jsonl keeps them; in {file_format}, a type that the record does not label is absent"
                findings.add("`types` left out", record.where(), detail)
            links = {"relation": record.source.relations, "catalogue id": record.source.kb_ids}
            labels = record.labels.keys() - {INTENT} if file_format == "spacy" else record.labels
            for name in (*labels, *filter(links.get, links)):
                findings.add(f"{name}s left out", record.where(), f"only jsonl keeps them, not {file_format}")
    findings.warn()


def unread_roles(records: Sequence[Sentence]) -> Findings:
    """Return one finding for all the entities whose labels leave a role or a group out."""
    unread = [(record, each) for record in records for each in record.source.entities if each.span.label != each.label]
    findings = Findings()
    if unread:
        detail = f"entities have a role or a group ({len(unread):,}), which the `nlu` recipe learns"
        if any(entity.role and entity.span.label == entity.type for _, entity in unread):
            detail += "; for another, set the reader's roles: true for labels like city.origin, or false for none"
        findings.add("labels ignored", unread[0][0].where(), detail)
    return findings


def overlapping_spans(records: Sequence[Sentence]) -> Findings:
    """Return one finding for each span that is not in the outer layer."""
    findings = Findings()
    for record in records:
        for start, end, label in from_layers(record.inner_tags):
            detail = f"{label} {' '.join(record.words[start:end])[:40]!r} overlaps another span"
            advice = "the longest is kept, and the `nested` recipe learns them all"
            findings.add("overlapping span", record.where(start), f"{detail}; {advice}")
    return findings


def _with_roles(record: Sentence) -> Sentence:
    """Return the record with its entities' roles and groups as part of their labels."""
    source = record.source
    if not source.entities or record.tags is None:
        return record
    places = over_words((entity.span for entity in source.entities), source.offsets)
    finer = {place: entity.label for place, entity in zip(places, source.entities, strict=True)}

    def relabelled(spans: Sequence[Span], places: Sequence[Span]) -> list[Span]:
        return [span._replace(label=finer.get(place, span.label)) for span, place in zip(spans, places, strict=True)]

    layers = map(to_spans, (record.tags, *record.inner_tags))
    tags, *inner_tags = (from_spans(relabelled(spans, spans), len(record)) for spans in layers)
    spans = relabelled(source.spans or (), over_words(source.spans or (), source.offsets))
    entities = [entity._replace(span=entity.span._replace(label=entity.label)) for entity in source.entities]
    source = replace(source, spans=spans, entities=entities)
    return checked(replace(record, tags=tags, inner_tags=inner_tags or (), source=source))


def _with_only(record: Sentence, names: Collection[str], nested: bool) -> Sentence:
    """Return the record with only the sentence labels of these `names`, and with inner spans only if `nested`."""
    if not (record.labels or record.inner_tags or record.source.entities):
        return record
    labels = {name: label for name, label in record.labels.items() if name in names}
    tags = record.tags
    if tags is None and not labels and record.source.spans is not None:
        tags = [OUTSIDE] * len(record)  # to a model of spans alone, a record that lists none has none
    source = replace(record.source, entities=list(map(_as_labelled, record.source.entities)))
    return replace(record, tags=tags, labels=labels, inner_tags=record.inner_tags if nested else (), source=source)


def _as_labelled(entity: Entity) -> Entity:
    """Return the entity without the role or group that its span's label leaves out."""
    if entity.span.label == entity.label:
        return entity
    return entity._replace(role=None if entity.span.label == entity.type else entity.role, group=None)
