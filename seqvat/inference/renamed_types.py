"""Giving a trained model's types new names, with no training.

No weight changes. Types that are merged each keep their own tags in the network, under the one name, and the
probabilities of their spans are added when the tags are read.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from seqvat.data.renaming import Renaming
from seqvat.data.tagset import TagSet
from seqvat.inference.description import Description, HeldOut
from seqvat.inference.head_outputs import HeadOutput, LayerOutput, RelationOutput


def types_of(model: Description) -> set[str]:
    """Return every name that a renaming of the model could change."""
    entity_types = (part["entity"] for part in model.glossary.parts.values())
    return {*_predicted_types(model), *model.lexicon.labels, *model.list_labels, *entity_types}


def with_renamed_types(model: Description, renaming: Renaming) -> Description:
    """Describe the model with new names for its types. After a merge, its stored scores no longer hold."""
    renaming = renaming.with_roles({label: part["entity"] for label, part in model.glossary.parts.items()})
    types = _predicted_types(model)
    is_a_merge = len(set(map(renaming, types))) < len(types)
    return replace(
        model,
        tagset=_renamed_tags(model.tagset, renaming),
        heads=[_renamed_head(head, renaming) for head in model.heads],
        lexicon=renaming.lexicon(model.lexicon),
        list_labels=list(map(renaming, model.list_labels)),
        type_sets=[list(map(renaming, types)) for types in model.type_sets],
        glossary=renaming.glossary(model.glossary),
        held_out=_renamed_held_out(model.held_out, renaming),
        summary=model.summary_without_scores if is_a_merge else _renamed_summary(model.summary, renaming),
    )


def _predicted_types(model: Description) -> set[str]:
    inner = (label for head in model.heads if isinstance(head, LayerOutput) for label in head.tagset.labels)
    return {*model.tagset.labels, *inner, *model.rules.labels}


def _renamed_tags(tagset: TagSet, renaming: Renaming) -> TagSet:
    return replace(tagset, labels=list(map(renaming, tagset.labels)))


def _renamed_head(head: HeadOutput, renaming: Renaming) -> HeadOutput:
    if isinstance(head, LayerOutput):
        return replace(head, tagset=_renamed_tags(head.tagset, renaming))
    if isinstance(head, RelationOutput):
        signatures = dict.fromkeys(
            (renaming(one), label, renaming(other)) for one, label, other in head.pairing.signatures
        )
        first_types = list(map(renaming, head.pairing.type_rows))
        return replace(
            head, pairing=replace(head.pairing, signatures=list(map(list, signatures)), first_types=first_types)
        )
    return head


def _renamed_held_out(held_out: HeldOut, renaming: Renaming) -> HeldOut:
    def renamed(scores: Mapping[str, float]) -> dict[str, float]:
        totals: dict[str, float] = {}
        for label, score in scores.items():
            totals[renaming(label)] = totals.get(renaming(label), 0.0) + score
        return totals

    return [(renaming(label), list(map(renamed, words)), record) for label, words, record in held_out]


def _renamed_summary(summary: Mapping[str, Any], renaming: Renaming) -> dict[str, Any]:
    renamed = dict(summary)
    for split in summary.keys() & {"dev", "crossval"}:
        by_type = {renaming(label): scores for label, scores in summary[split]["types"].items()}
        renamed[split] = summary[split] | {"types": by_type}
    return renamed
