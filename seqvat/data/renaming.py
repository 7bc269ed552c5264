"""New names for types, and what they make of records, lists and a glossary."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from seqvat.common.errors import ConfigError, did_you_mean
from seqvat.data.glossary import Glossary
from seqvat.data.lexicon import Lexicon
from seqvat.data.sentence import Entity, Sentence, Source, tags_of
from seqvat.data.spans import OUTSIDE, Relation, Span, Tags, from_layers
from seqvat.data.text import composed

Renames = Mapping[str, str] | Sequence[str]
"""The new name of each old one, or strings of the form `OLD=NEW`."""

_KEY = "rename"


@dataclass(frozen=True)
class Renaming:
    """Gives types new names, all at once, so that two can swap. Types that end up with one name are merged."""

    names: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, renames: Renames) -> Self:
        """Check what a user gave, or raise `ConfigError`."""
        names: dict[str, str] = {}
        for pair in as_pairs(renames):
            old, _, new = (composed(part.strip()) for part in pair.partition("="))
            if not (old and new) or set(new) & set("\t\r\n"):
                raise ConfigError(f"expected OLD=NEW, as in PER=person, got {pair!r}", key=_KEY)
            if OUTSIDE in (old, new):
                raise ConfigError(f"{OUTSIDE} marks the words outside spans, and is no type: {pair!r}", key=_KEY)
            if names.setdefault(old, new) != new:
                raise ConfigError(f"{old!r} cannot become both {names[old]!r} and {new!r}", key=_KEY)
        return cls(names)

    def __bool__(self) -> bool:
        return bool(self.names)

    def __call__(self, label: str) -> str:
        return self.names.get(label, label)

    def refuse_unknown(self, types: Collection[str], place: str) -> None:
        """Raise an error if an old name is none of the `types`, which are those of `place`."""
        for old in self.names:
            if old not in types:
                advice = did_you_mean(old, set(types) - {OUTSIDE})
                raise ConfigError(f"there is no type {old!r} in {place}. {advice}", key=_KEY)

    def with_roles(self, entity_types: Mapping[str, str]) -> "Renaming":
        """Return a renaming in which a label with a role follows its entity's type, as `city.origin` does `city`."""
        following = {
            label: self(entity_type) + label.removeprefix(entity_type)
            for label, entity_type in entity_types.items()
            if entity_type in self.names and label.startswith(entity_type)
        }
        return Renaming({**following, **self.names})

    def record(self, record: Sentence, *, has_spans: bool) -> Sentence:
        """Return a record with the new names. Its span tags must be IOB2."""
        renaming = self.with_roles({entity.span.label: entity.type for entity in record.source.entities})

        def renamed(tag: str) -> str:
            return tag[:2] + renaming(tag[2:]) if has_spans else renaming(tag)

        tags: Tags | None = record.tags and [tag and renamed(tag) for tag in record.tags]
        return replace(
            record,
            tags=tags,
            inner_tags=[list(map(renamed, layer)) for layer in record.inner_tags] or (),
            types=None if record.types is None else renaming._labelled_types(record.types),
            source=renaming._source(record.source),
        )

    def lexicon(self, lexicon: Lexicon) -> Lexicon:
        return Lexicon(replace(entries, label=self(entries.label)) for entries in lexicon.lists)

    def glossary(self, glossary: Glossary) -> Glossary:
        """Return a glossary with the new names. A phrase of two merged types has the catalogue ids of both."""
        parts = {self(label): {**part, "entity": self(part["entity"])} for label, part in glossary.parts.items()}
        mentions: dict[str, dict[str, str | Sequence[str]]] = {}
        for label, of_label in glossary.mentions.items():
            merged = mentions.setdefault(self(label), {})
            for phrase, ids in of_label.items():
                joined = list(dict.fromkeys([*_as_list(merged.get(phrase, ())), *_as_list(ids)]))
                merged[phrase] = joined if len(joined) > 1 else joined[0]
        return Glossary(glossary.synonyms, parts, mentions)

    def _labelled_types(self, types: Collection[str]) -> tuple[str, ...]:
        """Return the types that a record labels. A merged one is left out if only some of its parts were labelled."""
        in_part = {new for old, new in self.names.items() if old not in types}
        already_new = {label for label in types if label not in self.names}
        return tuple(sorted(set(map(self, types)) - in_part | already_new))

    def _source(self, source: Source) -> Source:
        spans, relations, kb_ids = source.spans, source.relations, source.kb_ids
        if spans:
            spans = list(dict.fromkeys(map(self._span, spans)))
        if relations:
            relations = [Relation(self._span(head), self._span(tail), label) for head, tail, label in relations]
        if kb_ids:
            kb_ids = {self._span(span): kb_id for span, kb_id in kb_ids.items()}
        entities = list(map(self._entity, source.entities))
        return replace(source, spans=spans, relations=relations, kb_ids=kb_ids, entities=entities)

    def _span(self, span: Span) -> Span:
        return span._replace(label=self(span.label))

    def _entity(self, entity: Entity) -> Entity:
        """Return an entity with the new names. If its whole label has one, that is a type with no role."""
        if entity.span.label in self.names and entity.type not in self.names:
            return Entity(self._span(entity.span), self(entity.span.label), value=entity.value)
        return entity._replace(span=self._span(entity.span), type=self(entity.type))


def as_pairs(renames: Renames) -> list[str]:
    """Return renames as strings of the form `OLD=NEW`."""
    if isinstance(renames, Mapping):
        return [f"{old}={new}" for old, new in renames.items()]
    return [renames] if isinstance(renames, str) else list(renames)


def types_named_by(records: Iterable[Sentence], *, has_spans: bool) -> set[str]:
    """Return every name that a renaming of these records could change."""
    names: set[str] = set()
    for record in records:
        if has_spans:
            names.update(span.label for span in from_layers([tags_of(record), *record.inner_tags]))
        else:
            names.update(filter(None, tags_of(record)))
        names.update(record.types or (), (entity.type for entity in record.source.entities))
    return names


def _as_list(ids: str | Sequence[str]) -> Sequence[str]:
    return [ids] if isinstance(ids, str) else ids
