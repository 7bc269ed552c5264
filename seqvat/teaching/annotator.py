"""A teacher: anything that labels sentences by a schema."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from seqvat.common.registry import Registrable


@dataclass(frozen=True)
class Annotation:
    """A teacher's answer for one sentence. `spans` are (start, end, type), over its characters.

    The tags of the stretches in `unknown`, each a (start, end), are unknown wherever no span lies.
    """

    spans: Sequence[tuple[int, int, str]] = ()
    intent: str | None = None
    unknown: Sequence[tuple[int, int]] = ()


class Annotator(Registrable, ABC):
    """Labels sentences. A constructor may name `schema`, and `examples`, the user's labelled sentences.

    Answers are cached by the annotator's config and its `fingerprint`. Types that the schema lacks are dropped.
    """

    supplied = ("schema", "examples", "spending")

    batch_size: int = 32
    """How many sentences one call of `annotate` gets."""
    concurrency: int = 1
    """How many calls may run at once, each in a thread."""
    fingerprint: str | None = ""
    """Whatever else its answers depend on, such as a prompt. None turns the cache off."""

    @abstractmethod
    def annotate(self, texts: Sequence[str]) -> Iterator[tuple[str, Annotation]]:
        """Yields each text that it has an answer for, with that answer, as soon as it has it."""

    def prompt(self, texts: Sequence[str]) -> str:
        """Return what it would send for these texts, if it pays by the token."""
        return ""

    def serving_model(self, last_known: str) -> str:
        """Name the model that would answer now, if the config does not settle that. Only its cached answers serve."""
        return ""

    def model_that_answered(self, text: str) -> str:
        """Name the model whose answer for this text was just yielded, as `serving_model` would."""
        return ""
