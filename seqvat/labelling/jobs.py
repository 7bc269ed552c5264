"""The slow work, which another process does: training a model, and finding the answers that models disbelieve."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from seqvat.api.predictor import Predictor, load
from seqvat.common.config import Config
from seqvat.common.logs import silenced
from seqvat.common.model_paths import ARCHIVE_NAME
from seqvat.common.plugins import import_plugins
from seqvat.data.spans import Span
from seqvat.data.text import over_characters
from seqvat.labelling.choosing import rank_by_doubt
from seqvat.labelling.examples import Example, Marks
from seqvat.labelling.passages import Passage
from seqvat.labelling.suggestions import marks_of

if TYPE_CHECKING:  # only the process that trains imports torch
    from seqvat.evaluation.suspects import Suspect

_FEWEST_STEPS, _MOST_STEPS = 60, 500
_STEPS_AN_AVERAGE = 8  # a draft's moving average looks back over an eighth of its steps
_NEVER = 10**9
_FOLDS = 3
_MOST_DOUBTS = 30


@dataclass(frozen=True)
class Recipe:
    """How models are trained. `config` has no data, and `scratch` is a folder for runs that are under way."""

    config: Config
    scratch: Path
    device: str = "auto"
    include_package: Sequence[str] = ()

    def fit(
        self, examples: Sequence[Example], raw: Sequence[str], *, is_full: bool, dev: Sequence[Example] = ()
    ) -> tuple[Predictor, bytes]:
        """Train by the full recipe or as a draft, and return the model and its archive.

        The last weights are kept. `dev` only calibrates, since a score on what chose the weights would flatter.
        """
        from seqvat.api.fitting import fit
        from seqvat.training.experiment import Experiment

        import_plugins(self.include_package)
        patch: dict[str, Any] = {"sampling.hold_out": "nothing", "trainer.validation_interval": _NEVER}
        if not is_full:
            patch |= self._as_draft(len(examples))
        uses_raw_text = Experiment.from_config(self.config | {"train_data_path": "examples"}).uses_raw_text
        with silenced(), tempfile.TemporaryDirectory(dir=self.scratch) as folder:
            model = fit(
                [example.to_json() for example in examples],
                [example.to_json() for example in dev] or None,
                [{"text": text} for text in raw] if raw and uses_raw_text else None,
                self.config,
                patch,
                serialization_dir=folder,
                device=self.device,
            )
            return model, Path(folder, ARCHIVE_NAME).read_bytes()

    def _as_draft(self, examples: int) -> dict[str, Any]:
        """Return the overrides for a run of seconds: no regularizers, and a few large steps."""
        trainer = self.config.get("trainer") or {}
        steps = min(_FEWEST_STEPS + examples, _MOST_STEPS, trainer.get("max_steps") or _NEVER)
        patch: dict[str, Any] = {f"regularizers.{name}": None for name in self.config.get("regularizers") or {}}
        patch["trainer.max_steps"] = steps
        if trainer.get("num_epochs", 1) is not None:
            patch["trainer.num_epochs"] = None
        if trainer.get("moving_average"):
            patch["trainer.moving_average"] = max(0.5, 1 - _STEPS_AN_AVERAGE / steps)
        optimizer = trainer.get("optimizer")
        if isinstance(optimizer, dict) and "lr" in optimizer and not self.config.get("initial_model_path"):
            patch["trainer.optimizer.lr"] = 2 * optimizer["lr"]
        return patch


class Trained(NamedTuple):
    archive: bytes | None
    """None if the model is the one that was given."""
    queue: list[str]
    predictions: dict[str, Marks]


class Doubt(NamedTuple):
    """An answer that models disbelieve. At one place they would have `suggested` instead of `given`."""

    id: str
    given: Marks
    suggested: Marks


def train(
    recipe: Recipe,
    examples: Sequence[Example],
    raw: Sequence[str],
    *,
    is_full: bool,
    dev: Sequence[Example],
    candidates: Sequence[Passage],
    to_score: Sequence[Passage],
) -> Trained:
    """Train a model, have it rank the `candidates`, and tag the texts `to_score`.

    Without examples, the model that training would go on from does that work.
    """
    archive = None
    if examples:
        model, archive = recipe.fit(examples, raw, is_full=is_full, dev=dev)
    else:
        model = load(recipe.config["initial_model_path"], device=recipe.device, include_package=recipe.include_package)
    with silenced():
        queue = rank_by_doubt(model, candidates, (example.text for example in examples))
        predictions = model.predict_batch([passage.text for passage in to_score])
    return Trained(archive, queue, {each.id: marks_of(said) for each, said in zip(to_score, predictions, strict=True)})


def find_doubts(
    recipe: Recipe, answers: Sequence[Example], given: Sequence[Example], raw: Sequence[str]
) -> list[Doubt]:
    """Cross-validate drafts on the answers, and return those that they disbelieve most, each once."""
    from seqvat.evaluation.scoring import read_scored
    from seqvat.evaluation.suspects import add_probabilities_of, find_suspects

    folds = [answers[number::_FOLDS] for number in range(_FOLDS)]
    models = []
    for fold in folds:
        rest = [example for other in folds if other is not fold for example in other]
        model, _ = recipe.fit([*given, *rest], raw, is_full=False)
        models.append(model)

    suspects = []
    for model, fold in zip(models, folds, strict=True):
        with silenced():
            _, sentences = read_scored(model, [example.to_json() for example in fold])
        found = find_suspects(model.tagger, sentences)
        for other in models:
            if other is not model:
                add_probabilities_of(other.tagger, found)
        suspects += [suspect for suspect in found if suspect.doubt > 0]

    doubts: dict[str, Doubt] = {}
    for suspect in sorted(suspects, key=lambda suspect: -suspect.doubt):
        id = str(suspect.sentence.source.id)
        doubts.setdefault(id, Doubt(id, _as_marks(suspect.given, suspect), _as_marks(suspect.suggested, suspect)))
    return list(doubts.values())[:_MOST_DOUBTS]


def _as_marks(span: Span | None, suspect: "Suspect") -> Marks:
    """Turn one side of a suspect, which is over words, into marks over characters."""
    if span is None:
        return Marks()
    if suspect.head:
        return Marks(intent=span.label)
    return Marks(tuple(over_characters([span], suspect.sentence.source.offsets)))
