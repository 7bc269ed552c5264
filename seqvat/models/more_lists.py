"""Giving a trained model more lists and rules, with no training."""

import logging
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from seqvat.common.errors import SeqvatError, did_you_mean, flag_or_argument
from seqvat.common.schema import Lazy, check
from seqvat.data.lexicon import Lexicon, MatchFeatures
from seqvat.data.tagset import TagSet
from seqvat.data.vocabulary import HELD_OUT
from seqvat.formats.files import checked_encoding
from seqvat.formats.lexicons import read_lexicon, within_limit
from seqvat.inference.onnx_engine import OnnxEngine, stored_lists

if TYPE_CHECKING:
    from seqvat.models.archive import Archive

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class MoreLists:
    """Files to add to a model's lists, or with `replaces` to put in their place."""

    paths: Sequence[str] = ()
    rule_paths: Sequence[str] = ()
    replaces: bool = False
    encoding: str | None = None

    def in_archive(self, archive: "Archive") -> "Archive":
        """A new model. The given one stays as it is."""
        from seqvat.models.tagger import Tagger

        old = archive.tagger.vocabulary
        lexicon = self._lexicon(old.lexicon, old.memory.get(MatchFeatures.LABELS_KEY, []), old.tags)
        memory = {**old.memory, HELD_OUT: []} if self.replaces else old.memory  # without its lists it may find less
        vocabulary = replace(old, lexicon=lexicon, memory=memory, is_archived=True)
        tagger = check(archive.config["model"], Lazy[Tagger]).build(vocabulary=vocabulary)
        tagger.load_state_dict(archive.tagger.state_dict())
        summary = {"sizes": archive.summary.get("sizes", {}), "extended": True}  # its scores were another model's
        return replace(archive, tagger=tagger.to(archive.tagger.temperature.device).eval(), summary=summary)

    def in_export(self, export: OnnxEngine) -> OnnxEngine:
        description = deepcopy(export.stored)
        features = [each["settings"] for each in description["features"] if each["type"] == "MatchFeatures"]
        old = (
            features[0]
            if features
            else {"lexicon": [*description.get("rules", ()), *description.get("catalogue", ())], "labels": []}
        )
        lexicon = self._lexicon(Lexicon.from_json(old["lexicon"]), old["labels"], TagSet(**description["tags"]))
        description |= {"held_out": []} if self.replaces else {}
        for settings in features:
            settings["lexicon"] = lexicon.to_json()
        return OnnxEngine(export.folder, description | stored_lists(lexicon), threads=export.threads)

    def _lexicon(self, old: Lexicon, learned_labels: Sequence[str], tags: TagSet) -> Lexicon:
        """An entry that could have no effect is refused."""
        new = read_lexicon(
            self.paths,
            self.rule_paths,
            [*learned_labels, *tags.labels],
            self.encoding and checked_encoding(self.encoding),
        )
        for label in new.rules_beyond(tags):
            advice = did_you_mean(label, tags.labels)
            if not tags.has_spans:
                raise SeqvatError(f"the model has no tag {label!r}, so a rule cannot give it. {advice}")
            logger.warning("The model has no type %r, so only its rules will give it. %s", label, advice)
        for label, has_ids in ((entries.label, bool(entries.ids)) for entries in new.lists if not entries.are_rules):
            if label not in learned_labels and not (has_ids and label in tags.labels):
                advice = did_you_mean(label, learned_labels) if learned_labels else "Train again with it."
                raise SeqvatError(
                    f"the model was trained with no list labelled {label!r}, so it would ignore this one. {advice} "
                    f"As {flag_or_argument('--rules', '`rules`')}, entries need no training."
                )
        return new if self.replaces else within_limit(old.extended_by(new))
