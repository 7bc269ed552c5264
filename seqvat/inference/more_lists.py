"""Giving a trained model more lists and rules, with no training."""

import logging
from collections.abc import Sequence
from dataclasses import replace

from seqvat.common.errors import SeqvatError, did_you_mean, flag_or_argument, shorten
from seqvat.data.lexicon import Lexicon
from seqvat.formats.files import checked_encoding
from seqvat.formats.lexicons import read_lexicon, within_limit
from seqvat.inference.description import Description

logger = logging.getLogger(__name__)


def with_more_lists(
    model: Description, paths: Sequence[str], rule_paths: Sequence[str], *, replaces: bool, encoding: str | None
) -> Description:
    """Describe the model with the lists and rules in these files added, or with `replaces` in place of its own."""
    labels = [*model.list_labels, *model.tagset.labels]
    new = read_lexicon(paths, rule_paths, labels, encoding and checked_encoding(encoding))
    _refuse_unusable_entries(new, model)
    model = replace(model, summary=model.summary_without_scores)
    if replaces:  # without its lists it may find less, so what it found in held-out text no longer holds
        return replace(model, lexicon=new, held_out=[])
    return replace(model, lexicon=within_limit(model.lexicon.extended_by(new)))


def _refuse_unusable_entries(new: Lexicon, model: Description) -> None:
    """Raise an error if a list or a rule could have no effect on the model."""
    tags = model.tagset
    for label in new.rules_beyond(tags):
        if not tags.has_spans:
            advice = did_you_mean(label, tags.labels)
            raise SeqvatError(f"the model has no tag {label!r}, so a rule cannot give it. {advice}")
        types = shorten(", ".join(tags.labels))
        logger.warning("Only its rules will give the type %r, since the model has others: %s.", label, types)
    for entries in new.lists:
        is_catalogue = entries.ids and entries.label in tags.labels
        if entries.are_rules or is_catalogue or entries.label in model.list_labels:
            continue
        advice = did_you_mean(entries.label, model.list_labels) if model.list_labels else "Train again with it."
        raise SeqvatError(
            f"the model was trained with no list labelled {entries.label!r}, so it would ignore this one. {advice} "
            f"As {flag_or_argument('--rules', '`rules`')}, entries need no training."
        )
