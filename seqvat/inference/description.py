"""All of a model but its network, whether it comes from an archive, an export or a run that is still training."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from itertools import cycle, islice
from typing import Any, Self

from seqvat.common.schema import dump
from seqvat.data.catalogue import Catalogue
from seqvat.data.glossary import Glossary
from seqvat.data.lexicon import Lexicon, MatchFeatures
from seqvat.data.rule_tokenizer import RuleTokenizer
from seqvat.data.seen_texts import Split
from seqvat.data.segmenters import Segmenter
from seqvat.data.tagset import TagSet
from seqvat.data.tokenizers import Tokenizer
from seqvat.data.vocabulary import HELD_OUT, PROFILE, TYPE_SETS, Vocabulary
from seqvat.inference.head_outputs import HeadOutput

HeldOut = Sequence[tuple[str, Sequence[Mapping[str, float]], int]]
"""Gold spans that did not train the model: each one's type, its words' highest scores, and its record's number."""


@dataclass(frozen=True, kw_only=True)
class Description:
    """How a model cuts text, what it can predict, and what it keeps of its data."""

    tokenizer: Tokenizer
    segmenter: Segmenter
    tagset: TagSet
    heads: Sequence[HeadOutput] = ()
    columns: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The inputs that it needs beside the words, each with the values that it knows."""
    lexicon: Lexicon = field(default_factory=Lexicon)
    """Its lists, rules and catalogues."""
    list_labels: Sequence[str] = ()
    """The labels of the lists that the network was trained to read."""
    type_sets: Sequence[Sequence[str]] = ()
    """The types that each training file labels, if they differ."""
    glossary: Glossary = field(default_factory=Glossary)
    held_out: HeldOut = ()
    profile: Mapping[str, float] = field(default_factory=dict)
    """The figures of its dev text."""
    example: str = ""
    words: Sequence[str] = ()
    """The words that it has vectors for."""
    config: Mapping[str, Any] = field(default_factory=dict)
    """The config of its run. An export has none, and no `split` or `summary` either."""
    split: Split = field(default_factory=Split)
    summary: Mapping[str, Any] = field(default_factory=dict)
    """What a model card tells of the run."""

    @property
    def summary_without_scores(self) -> dict[str, Any]:
        """What still holds of the summary once the model gives other answers."""
        return {"sizes": self.summary.get("sizes", {}), "extended": True}

    @property
    def places_of_columns(self) -> Mapping[str, int | str] | None:
        """Where the training file had each further column, as its reader was told."""
        reader = self.config.get("dataset_reader") or {}
        return reader.get("extra_columns") or (reader.get("format_options") or {}).get("extra_columns")

    def known_columns(self, length: int) -> dict[str, list[str]]:
        """Return columns of so many words for a made-up sentence, which go round the known values."""
        return {name: list(islice(cycle(values or [""]), length)) for name, values in self.columns.items()}

    @property
    def rules(self) -> Lexicon:
        return self.lexicon.rules

    @property
    def cutting_rules(self) -> Lexicon:
        """The rules at whose matches words are cut. With plain tags there are none."""
        return self.rules if self.tagset.has_spans else Lexicon()

    @cached_property
    def catalogue(self) -> Catalogue:
        return Catalogue(self.lexicon.lists, self.glossary.mentions)

    @classmethod
    def of_vocabulary(cls, vocabulary: Vocabulary, **rest: Any) -> Self:
        """Describe a model by its vocabulary. `rest` gives the fields that a vocabulary does not hold."""
        return cls(
            tagset=vocabulary.tags,
            lexicon=vocabulary.lexicon,
            list_labels=vocabulary.memory.get(MatchFeatures.LABELS_KEY, ()),
            type_sets=vocabulary.memory.get(TYPE_SETS, ()),
            glossary=vocabulary.glossary,
            held_out=vocabulary.memory.get(HELD_OUT, ()),
            profile=vocabulary.memory.get(PROFILE, {}),
            words=vocabulary.words,
            **rest,
        )

    def written_into(self, vocabulary: Vocabulary) -> Vocabulary:
        """Return a copy of a trained model's vocabulary, with the fields of this description that need no training."""
        memory = {**vocabulary.memory, HELD_OUT: self.held_out, PROFILE: self.profile}
        if self.list_labels:
            memory[MatchFeatures.LABELS_KEY] = list(self.list_labels)
        if self.type_sets:
            memory[TYPE_SETS] = self.type_sets
        for head in self.heads:
            memory |= head.remembered()
        return replace(
            vocabulary, tags=self.tagset, lexicon=self.lexicon, glossary=self.glossary, memory=memory, is_archived=True
        )

    def to_json(self) -> dict[str, Any]:
        """Return the description's part of an export's `tagger.json`."""
        catalogues = Lexicon(entries for entries in self.lexicon.lists if entries.ids and not entries.are_rules)
        return {
            "tokenizer": asdict(self.tokenizer),
            "segmenter": dump(self.segmenter),
            "tags": asdict(self.tagset),
            "heads": [head.to_json() for head in self.heads],
            "rules": self.rules.to_json(),
            "catalogue": catalogues.to_json(),
            "type_sets": self.type_sets,
            "glossary": asdict(self.glossary),
            "held_out": self.held_out,
            "profile": self.profile,
            "example": self.example,
            "words": self.words,
        }

    @classmethod
    def from_json(cls, stored: Mapping[str, Any], **rest: Any) -> Self:
        """Read what `to_json` wrote. `rest` gives the fields that only the network's inputs tell."""
        segmenter = dict(stored["segmenter"])
        fields = {
            "tokenizer": RuleTokenizer(**stored["tokenizer"]),
            "segmenter": Segmenter.by_name(segmenter.pop("type"))(**segmenter),
            "tagset": TagSet(**stored["tags"]),
            "heads": [HeadOutput.from_json(head) for head in stored.get("heads", ())],
            "lexicon": Lexicon.from_json([*stored.get("catalogue", ()), *stored.get("rules", ())]),
            "type_sets": stored.get("type_sets", ()),
            "glossary": Glossary(**stored.get("glossary", {})),
            "held_out": stored.get("held_out", ()),
            "profile": stored.get("profile", {}),
            "example": stored.get("example", ""),
            "words": stored["words"],
        }
        return cls(**(fields | rest))
