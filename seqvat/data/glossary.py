"""What a model keeps, to turn a predicted span back into an entity with a role, a group, a value and an id."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from seqvat.data.sentence import Sentence
from seqvat.data.text import composed

_RAREST_ID = 0.1  # of the uses of a phrase's commonest id. A rarer one is taken for a slip in labelling


@dataclass(frozen=True)
class Glossary:
    synonyms: Mapping[str, str] = field(default_factory=dict)
    """The value that a phrase stands for, by its `synonym_key`."""
    parts: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """The `entity`, `role` and `group` of each label that joins them. A dot alone proves no role: types have dots."""
    mentions: Mapping[str, Mapping[str, str | Sequence[str]]] = field(default_factory=dict)
    """By type, the catalogue id of each labelled phrase, or its several ids. The commonest come first."""

    @classmethod
    def collect(cls, sentences: Sequence[Sentence]) -> "Glossary":
        tables = {id(each.source.synonyms): each.source.synonyms or {} for each in sentences}  # one for each file
        parts = {}
        for entity in (entity for each in sentences for entity in each.source.entities if entity.role or entity.group):
            named = {"entity": entity.type, "role": entity.role, "group": entity.group}
            parts[entity.label] = {key: value for key, value in named.items() if value}
        return cls(
            {key: value for table in tables.values() for key, value in table.items()}, parts, _mentions(sentences)
        )

    def __bool__(self) -> bool:
        return bool(self.synonyms or self.parts or self.mentions)

    def __or__(self, later: "Glossary") -> "Glossary":
        mentions = {label: {**self.mentions.get(label, {}), **of_label} for label, of_label in later.mentions.items()}
        return Glossary(
            {**self.synonyms, **later.synonyms}, {**self.parts, **later.parts}, {**self.mentions, **mentions}
        )

    def describe(self, label: str, text: str) -> dict[str, str]:
        """Return the `entity` and `value` of a span, and its `role` and `group` if it has them."""
        return {"entity": label, **self.parts.get(label, {}), "value": self.synonyms.get(synonym_key(text), text)}


def _mentions(sentences: Sequence[Sentence]) -> dict[str, dict[str, str | list[str]]]:
    records = {id(each.source.kb_ids): each.source for each in sentences if each.source.kb_ids}.values()
    uses = Counter(
        (label, (source.text or "")[start:end], kb_id)
        for source in records
        for (start, end, label), kb_id in (source.kb_ids or {}).items()
    )
    counts: dict[tuple[str, str], dict[str, int]] = {}
    for label, phrase, kb_id in sorted(uses, key=lambda use: (-uses[use], use)):
        counts.setdefault((label, phrase), {})[kb_id] = uses[label, phrase, kb_id]
    mentions: dict[str, dict[str, str | list[str]]] = {}
    for (label, phrase), by_id in counts.items():
        ids = [kb_id for kb_id, count in by_id.items() if count >= _RAREST_ID * max(by_id.values())]
        mentions.setdefault(label, {})[phrase] = ids if len(ids) > 1 else ids[0]
    return mentions


def synonym_key(phrase: str) -> str:
    return composed(" ".join(phrase.split()).casefold())
