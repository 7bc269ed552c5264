"""The scores that a config can ask for by name, beside those that every evaluation has."""

import logging
import re
import statistics
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from seqvat.common.errors import ConfigError, did_you_mean
from seqvat.common.registry import Registrable
from seqvat.common.schema import check
from seqvat.data.sentence import Sentence, tags_of
from seqvat.data.spans import Span, from_layers, to_units
from seqvat.evaluation.metrics import ACCURACY, CHOSEN, EXACT_MATCH, MatchCounts, count_by_label, word_counts

logger = logging.getLogger(__name__)

Measure = Literal["f1", "precision", "recall"]

_BUILT_IN_KEY = re.compile(rf"(precision|recall|f1|relation)-.+|(.+-)?{ACCURACY}(-on-new-text)?|{EXACT_MATCH}|{CHOSEN}")
_VERB = "V"
_CONTINUED = "C-"


class Metric(Registrable, ABC):
    """One score of a model on a labelled data set. Higher is better. A constructor may name `has_spans`."""

    supplied = ("has_spans",)

    @abstractmethod
    def __call__(self, gold: Sequence[Sentence], predicted: Sequence[Sentence]) -> float:
        """Score the records `predicted`, which have the words of `gold` with the model's tags and labels.

        Span tags are IOB2. A gold tag is None where it is unknown. A span that the gold record says nothing of, by
        that or by its `types`, is in neither.
        """


def metrics_of(config: Mapping[str, Any], *, has_spans: bool) -> dict[str, Metric]:
    """Build the `metrics` of a config and its `trainer.validation_metric`, by the keys of their scores."""
    nodes = dict(config.get("metrics") or {})
    for name in nodes:
        if _BUILT_IN_KEY.fullmatch(name):
            raise ConfigError("this is the name of a built-in score. Choose another.", key=f"metrics.{name}")
    chooser = config.get("trainer", {}).get("validation_metric")
    if chooser:
        nodes[CHOSEN] = chooser
    return {name: check(node, Metric, f"metrics.{name}").build(has_spans=has_spans) for name, node in nodes.items()}


def refuse_unknown_types(config: Mapping[str, Any], known: Collection[str]) -> None:
    """Raise `ConfigError` if a metric of the config names a type that is not `known`, and so could only score 0."""
    for name, metric in metrics_of(config, has_spans=True).items():
        if not isinstance(metric, SpanScore):
            continue
        key = "trainer.validation_metric" if name == CHOSEN else f"metrics.{name}"
        for label in metric.types or ():
            if label not in known:
                raise ConfigError(f"the model has no type {label!r}. {did_you_mean(label, known)}", key=f"{key}.types")


@Metric.register("accuracy")
class Accuracy(Metric):
    """The share of words that have the right tag."""

    def __call__(self, gold: Sequence[Sentence], predicted: Sequence[Sentence]) -> float:
        return MatchCounts.total(map(word_counts, map(tags_of, gold), map(tags_of, predicted))).recall


@Metric.register("f1")
@dataclass(frozen=True, kw_only=True)
class SpanScore(Metric):
    """The F1 of spans, or another `measure`, over some `types` or with null over all. A plain tag counts as a span.

    The "micro" `average` counts every span alike, and "macro" every type.
    """

    has_spans: bool = True
    measure: Measure = "f1"
    average: Literal["micro", "macro"] = "micro"
    types: Sequence[str] | None = None

    def __call__(self, gold: Sequence[Sentence], predicted: Sequence[Sentence]) -> float:
        by_type = count_by_label(zip(map(self._spans, gold), map(self._spans, predicted), strict=True))
        counts = [each for label, each in by_type.items() if self.types is None or label in self.types]
        if self.types and not counts:
            logger.warning("The data has no span of the type %s, so its score is 0.", " or ".join(self.types))
        if self.average == "micro" or not counts:
            counts = [MatchCounts.total(counts)]
        return statistics.fmean(getattr(each, self.measure) for each in counts)

    def _spans(self, record: Sentence) -> set[Span]:
        return {*to_units(tags_of(record), has_spans=self.has_spans), *from_layers(record.inner_tags)}


@Metric.register("macro_f1")
@dataclass(frozen=True, kw_only=True)
class MacroF1(SpanScore):
    """`f1` as the mean over types, so that a rare type counts as much as a common one."""

    average: Literal["micro", "macro"] = "macro"


class _Argument(NamedTuple):
    label: str
    phrases: tuple[tuple[int, int], ...]


@Metric.register("srl_f1")
@dataclass(frozen=True, kw_only=True)
class RoleScore(Metric):
    """The F1 of semantic roles, or another `measure`, by the rules of the CoNLL-2005 shared task.

    A phrase C-X goes on with the latest argument X, and that is right only if all its phrases are. With no X before
    it, it is an X itself. A reference R-X is an argument of its own. The verb V is not scored.
    """

    measure: Measure = "f1"

    def __call__(self, gold: Sequence[Sentence], predicted: Sequence[Sentence]) -> float:
        counts = []
        for record, prediction in zip(gold, predicted, strict=True):
            wanted, found = (_arguments(from_layers([tags_of(each)])) for each in (record, prediction))
            counts.append(MatchCounts(len(wanted & found), len(found), len(wanted)))
        return getattr(MatchCounts.total(counts), self.measure)


def _arguments(phrases: Iterable[Span]) -> set[_Argument]:
    """Return the arguments that one predicate's phrases, in order, make up."""
    by_role: dict[str, list[list[tuple[int, int]]]] = {}
    for start, end, label in phrases:
        of_role = by_role.setdefault(label.removeprefix(_CONTINUED), [])
        if label.startswith(_CONTINUED) and of_role:
            of_role[-1].append((start, end))
        else:
            of_role.append([(start, end)])
    by_role.pop(_VERB, None)
    return {_Argument(role, tuple(argument)) for role, of_role in by_role.items() for argument in of_role}
