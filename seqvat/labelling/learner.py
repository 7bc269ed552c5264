"""When to train, and what is kept of each training."""

import json
import logging
import random
import time
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import Executor, Future
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, Literal, NamedTuple

from pydantic import TypeAdapter

from seqvat.api.predictor import Predictor, load
from seqvat.common.atomic import replacing
from seqvat.common.errors import DataError, SeqvatError
from seqvat.common.model_paths import ARCHIVE_NAME
from seqvat.labelling import jobs
from seqvat.labelling.choosing import PassagePool
from seqvat.labelling.examples import Example, Marks
from seqvat.labelling.passages import Passage
from seqvat.labelling.score import FEWEST_TO_SCORE, Round
from seqvat.labelling.suggestions import least_probability, marks_of

logger = logging.getLogger(__name__)

Task = Literal["draft", "full", "doubts"]

_FEWEST_TO_TRAIN = 5
_FEWEST_TO_DOUBT = 15
_FEWEST_CHANGES, _MOST_CHANGES = 5, 25  # between two trainings; within these, a quarter of what the model has learned
_PAUSE_SECONDS = 20.0  # after which any change is learned
_RAW_TEXTS_OF_A_DRAFT = 20_000
_CANDIDATES = 4_000
_RANDOM_TEXTS_AHEAD = 300
_ROUND = TypeAdapter(Round)


class Snapshot(NamedTuple):
    """The labelling as it stands at one moment."""

    revision: int
    given: Sequence[Example]
    """Those of `--train`."""
    chosen: Sequence[Example]
    random: Sequence[Example]
    offered: dict[str, Passage]

    @property
    def examples(self) -> list[Example]:
        """All that a model may learn from."""
        return [*self.given, *self.chosen]

    @property
    def can_train(self) -> bool:
        examples = self.examples
        return len(examples) >= _FEWEST_TO_TRAIN and any(example.marks != Marks() for example in examples)


class _Running(NamedTuple):
    task: Task
    future: Future[Any]
    adopt: Callable[[Any], None]


class Learner:
    """Keeps the folder's model up to date with the answers. One thread calls `step`, and any may read the rest."""

    def __init__(
        self,
        folder: Path,
        recipe: jobs.Recipe,
        passages: PassagePool,
        executor: Executor,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._folder = folder
        self._recipe = recipe
        self._passages = passages
        self._executor = executor
        self.clock = clock
        self._initial_model = recipe.config.get("initial_model_path")
        self._running: _Running | None = None
        self._requested: list[Task] = []
        self._failed_revision: int | None = None
        self._seen_revision, self._changed_at = 0, clock()

        self.rounds = [_read_round(file) for file in sorted(folder.glob("rounds/*.json"))]
        self.model: Predictor | None = None
        self.doubts: list[jobs.Doubt] | None = None
        """None until they have been looked for."""
        self.problem: str | None = None
        """Why the last job failed, if it did."""
        if (folder / ARCHIVE_NAME).exists():
            self.model = self._load(folder)
        elif self._initial_model:
            self.model = self._load(self._initial_model)

    @property
    def trained_on(self) -> int:
        return self.rounds[-1].trained_on if self.rounds else 0

    @property
    def queue(self) -> Sequence[str]:
        """The ids of the texts that the model would most like to have labelled."""
        return self.rounds[-1].queue if self.rounds else ()

    @property
    def is_full(self) -> bool:
        """Whether the model is one of the full recipe. If so the next will be too, lest a draft replace it."""
        return bool(self.rounds) and self.rounds[-1].is_full

    @property
    def task(self) -> Task | None:
        """What was asked for and has not begun, or else what is under way."""
        requested, running = self._requested[:1], self._running
        if requested:
            return requested[0]
        return running.task if running else None

    def sure_marks(self, text: str) -> Marks:
        """Return what the model is sure enough of to suggest."""
        if self.model is None:
            return Marks()
        threshold = 0.5 if self._initial_model else least_probability(self.trained_on)
        return marks_of(self.model.predict(text, min_probability=threshold))

    def request(self, task: Task, now: Snapshot) -> None:
        """Have a task done as soon as the process is free, or raise a `DataError` if it is too early for it."""
        if not now.can_train:
            raise DataError("", f"a model needs {_FEWEST_TO_TRAIN} answers besides the random ones, with some marks")
        if task == "doubts" and len(now.chosen) < _FEWEST_TO_DOUBT:
            raise DataError("", f"finding doubts needs {_FEWEST_TO_DOUBT} answers besides the random ones")
        if task not in self._requested:
            self._requested.append(task)

    def drop_doubt(self, id: str) -> None:
        """Forget any doubt about an answer, since a person has looked at it again."""
        if self.doubts:
            self.doubts = [doubt for doubt in self.doubts if doubt.id != id]

    def step(self, now: Snapshot) -> None:
        """Take over the result of a job that has ended, and start the next one if it is due."""
        if now.revision != self._seen_revision:
            self._seen_revision, self._changed_at = now.revision, self.clock()
        if self._running and self._running.future.done():
            self._finish(self._running)
        if self._running:
            return
        if self._requested:
            self._start(self._requested[0], now)
            del self._requested[0]
        elif self._is_due(now):
            self._start("full" if self.is_full else "draft", now)

    def _is_due(self, now: Snapshot) -> bool:
        if now.revision == self._failed_revision:
            return False
        if not self.rounds:
            return now.can_train or bool(self._initial_model)
        if not now.can_train:
            return False
        changes = max(now.revision - self.rounds[-1].revision, abs(len(now.examples) - self.trained_on))
        if self.clock() - self._changed_at >= _PAUSE_SECONDS:
            return changes > 0
        return changes >= min(max(_FEWEST_CHANGES, self.trained_on / 4), _MOST_CHANGES)

    def _start(self, task: Task, now: Snapshot) -> None:
        passages = self._passages.all if task == "full" else self._passages.all[:_RAW_TEXTS_OF_A_DRAFT]
        to_score = self._to_score(now.offered)
        # A model that had read the texts that score it, even without their labels, would know their words too well.
        held_out = {passage.id for passage in to_score}
        raw = [passage.text for passage in passages if passage.id not in held_out]
        future: Future[Any]
        if task == "doubts":
            future = self._executor.submit(jobs.find_doubts, self._recipe, now.chosen, now.given, raw)
            self._running = _Running(task, future, self._adopt_doubts)
            return
        is_full = task == "full"
        examples = now.examples if now.can_train else []
        dev = now.random if is_full and len(now.random) >= FEWEST_TO_SCORE else []
        candidates = self._candidates(now.offered)
        future = self._executor.submit(
            jobs.train, self._recipe, examples, raw, is_full=is_full, dev=dev, candidates=candidates, to_score=to_score
        )
        self._running = _Running(task, future, partial(self._adopt_model, len(examples), is_full, now.revision))

    def _candidates(self, offered: Collection[str]) -> list[Passage]:
        """Draw the texts for a model to rank. Each model gets others, which adds to their variety."""
        free = list(self._passages.chosen((), offered))
        return random.Random(len(self.rounds)).sample(free, min(len(free), _CANDIDATES))

    def _to_score(self, offered: dict[str, Passage]) -> list[Passage]:
        """Return the random texts that have been offered, and the next of those to come."""
        earlier = [passage for passage in offered.values() if passage.is_reserved]
        return [*earlier, *islice(self._passages.random(offered), _RANDOM_TEXTS_AHEAD)]

    def _finish(self, running: _Running) -> None:
        try:
            running.adopt(running.future.result())
            self.problem = None
        except (Exception, KeyboardInterrupt) as error:  # whatever befalls a training, the labelling goes on
            self.problem = f"Training failed: {str(error).strip() or type(error).__name__}"
            self._failed_revision = self._seen_revision
            logger.warning("%s", self.problem, exc_info=not isinstance(error, SeqvatError | OSError))
        self._running = None

    def _adopt_doubts(self, doubts: list[jobs.Doubt]) -> None:
        self.doubts = doubts

    def _adopt_model(self, trained_on: int, is_full: bool, revision: int, trained: jobs.Trained) -> None:
        if trained.archive:
            with replacing(self._folder / ARCHIVE_NAME) as stream:
                stream.write(trained.archive)
            self.model = self._load(self._folder)
        latest = Round(trained_on, is_full, revision, trained.queue, trained.predictions)
        with replacing(self._folder / f"rounds/{len(self.rounds) + 1:06}.json") as stream:
            stream.write(_ROUND.dump_json(latest))
        self.rounds = [*self.rounds, latest]
        if is_full:
            logger.info("The full recipe has learned from %d texts. The model is %s.", trained_on, self._folder)

    def _load(self, path: str | Path) -> Predictor:
        model = load(path, device="cpu", include_package=self._recipe.include_package)
        model.predict("warming up, once.", top_k=2)  # so that no person waits for imports
        return model


def _read_round(file: Path) -> Round:
    try:
        return _ROUND.validate_python(json.loads(file.read_bytes()))
    except ValueError:
        raise DataError(file, "it is damaged. Remove its folder, which holds no answers.") from None
