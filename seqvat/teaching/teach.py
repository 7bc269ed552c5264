"""`seqvat.teach`: ask about a varied sample, train, ask about what the student doubts, and train again."""

import heapq
import json
import logging
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any

from seqvat.api.fitting import fit
from seqvat.api.predictor import Predictor
from seqvat.common.atomic import claimed, write_json
from seqvat.common.config import DATA_PATH_KEYS
from seqvat.common.digests import digest_of_json
from seqvat.common.errors import DataError, SeqvatError, flag_or_argument
from seqvat.common.logs import logging_unless_set_up, silenced
from seqvat.common.model_paths import MARKER
from seqvat.common.plugins import import_plugins
from seqvat.common.upgrade import FORMAT, refuse_if_newer
from seqvat.data.seen_texts import text_key
from seqvat.data.sentence import Sentence, types_in
from seqvat.data.word_rule import straightened
from seqvat.evaluation.selection import Neighbours, for_doccano, select
from seqvat.formats.readers.records.memory import Data, as_path
from seqvat.formats.writers import json_record, write_json_lines
from seqvat.teaching.annotating import CUTTER, Text, Texts, read_examples, read_gold, read_texts, some_of
from seqvat.teaching.comparison import agreement, sample_to_score, side_by_side
from seqvat.teaching.schema import Schema, SchemaSource
from seqvat.teaching.spending import OutOfTokens
from seqvat.teaching.teacher import CachingTeacher, TeacherSource
from seqvat.training import run_folder
from seqvat.training.experiment import Experiment, Overrides, assemble_config

logger = logging.getLogger(__name__)

REPORT, ANSWERS, TO_CORRECT = "teach.json", "answers.jsonl", "to_correct.jsonl"

Records = list[dict[str, Any]]

_READERS = {"train": "dataset_reader", "dev": "validation_dataset_reader", "test": "test_dataset_reader"}
_MAX_POOL = 100_000  # sentences
_MAX_HELD_OUT = 200
_STEPS_OF_A_DRAFT = 500


def teach(
    texts: Texts,
    schema: SchemaSource,
    teacher: TeacherSource,
    *,
    n: int = 1000,
    rounds: int = 3,
    config: str | Path | Mapping[str, Any] | None = None,
    overrides: Overrides = "",
    train: Data | None = None,
    dev: Data | None = None,
    test: Data | None = None,
    base_url: str | None = None,
    examples: Data | None = None,
    max_tokens: int | None = None,
    serialization_dir: str | Path | None = None,
    force: bool = False,
    device: str = "auto",
    include_package: str | Iterable[str] = (),
) -> Predictor:
    """Have a teacher label `n` of the texts' sentences over some `rounds`, and return a model trained on them.

    `config` is `few_label`, or `nlu` for a schema with intents. `train`, `dev` and `test` are gold labels, and
    `train` also gives the `examples` of `annotate`. With `serialization_dir`, the same call goes on after a stop.
    """
    import_plugins(include_package)
    with ExitStack() as stack:
        stack.enter_context(logging_unless_set_up())
        gold = {"train": train, "dev": dev, "test": test}
        paths = {name: stack.enter_context(as_path(data, name)) for name, data in gold.items() if data is not None}
        shown = examples_to_show(examples, paths.get("train"), config, [overrides])
        asked = CachingTeacher(teacher, Schema.read(schema), base_url=base_url, examples=shown, max_tokens=max_tokens)
        folder = Path(serialization_dir or stack.enter_context(tempfile.TemporaryDirectory(prefix="seqvat-")))
        job = TeachingJob(asked, read_texts(texts), paths, config, [overrides], n=n, rounds=rounds, device=device)
        return job.run(folder, force=force)


def examples_to_show(
    examples: Data | None,
    train: str | None,
    config: str | Path | Mapping[str, Any] | None,
    overrides: Sequence[Overrides],
) -> list[Sentence]:
    """Read the examples for prompts. By default they are the gold training data, read as the student reads it."""
    if examples is not None:
        return read_examples(examples)
    return read_examples(train, assemble_config(config or "few_label", *overrides).get("dataset_reader"))


@dataclass
class _JobState:
    """Holds what a job has asked and spent. It is stored, so that a job that goes on asks nothing else."""

    job: str
    questions: list[list[str]] = field(default_factory=list)
    """By round."""
    trained_on: str = ""
    spent: dict[str, int] = field(default_factory=dict)
    format_version: int = FORMAT


class TeachingJob:
    """Asks a teacher in rounds, and trains a student. All is checked on construction, before anything is paid for.

    `gold` has the paths of any "train", "dev" and "test" data.
    """

    def __init__(
        self,
        teacher: CachingTeacher,
        texts: Iterable[Text],
        gold: Mapping[str, str],
        config: str | Path | Mapping[str, Any] | None,
        overrides: Sequence[Overrides],
        *,
        n: int,
        rounds: int,
        device: str,
    ) -> None:
        if not 1 <= rounds <= n:
            raise SeqvatError(f"there must be at least one round, and no more rounds ({rounds}) than answers ({n})")
        self.teacher = teacher
        self.paths = gold
        self.device = device
        recipe = config or ("nlu" if teacher.schema.intents else "few_label")
        self.config = assemble_config(recipe, dict.fromkeys(DATA_PATH_KEYS), *overrides)
        self.experiment = Experiment.from_config(self.config | {"weak_data_path": ANSWERS})
        readers = {name: self.config.get(key) or self.config.get("dataset_reader") for name, key in _READERS.items()}
        self.gold = {name: read_gold(path, name, readers[name]) for name, path in gold.items()}
        for name, records in self.gold.items():
            teacher.schema.refuse_if_unrelated(types_in(records), gold[name])
        self._origins = _sample_of(texts, chain.from_iterable(self.gold.values()), self.experiment.random_seed)
        self._unanswered: list[str] = []
        pool = list(self._origins)
        held_out = 0 if "dev" in gold else min(_MAX_HELD_OUT, min(n, len(pool)) // 10)
        self.held_out, self.pool = pool[:held_out], pool[held_out:]
        count = min(n, len(pool)) - held_out
        rounds = min(rounds, count) if count < len(self.pool) else 1  # else there is nothing to choose
        self.sizes = [(count + place) // rounds for place in reversed(range(rounds))]

    def likely_questions(self) -> list[str]:
        scored = (text for name, records in self.gold.items() if name != "train" for text in sample_to_score(records))
        return [*self.held_out, *self._varied(sum(self.sizes)), *scored]

    def run(self, folder: Path, *, force: bool) -> Predictor:
        gold = [list(map(json_record, records)) for records in self.gold.values()]
        job = digest_of_json([self.teacher.identity, self.config, gold, self.held_out, self.pool, self.sizes])
        state = folder / MARKER / REPORT
        progress = _read_progress(state)
        # The digest covers the recipe, which may have changed since an earlier release made the folder. Such a folder
        # is known by its questions and answers instead, and its run keeps the settings that it began with.
        is_older = progress.format_version < FORMAT and not force
        is_this_job = self._could_have_asked(progress.questions) if is_older else progress.job == job
        if force or not is_this_job:
            if (folder / "run.json").exists() and not force:
                raise _another_run(folder)
            run_folder.refuse_if_taken(folder, recover=False, force=True)
            progress, is_older = _JobState(job), False
        state.parent.mkdir(parents=True, exist_ok=True)
        with claimed(state, name=folder), self._recording_spending(progress, state):
            held_out = self._answered(self.held_out)
            answers = self._ask_in_rounds(progress, state)
            if is_older and not _has_only(folder / ANSWERS, answers):
                raise _another_run(folder)
            write_json_lines(folder / ANSWERS, answers)
            answers_digest = digest_of_json(answers)
            is_the_same = progress.trained_on == answers_digest
            progress.trained_on = answers_digest
            write_json(state, vars(progress))
            student = self._fit(answers, serialization_dir=folder, recover=is_the_same, force=not is_the_same)
            report = {"answers": len(answers)} | self._compare(student, held_out, folder)
            if self._unanswered:
                report["unanswered"] = [self._origins[text] for text in self._unanswered]
            write_json(folder / REPORT, report | {"spent": progress.spent})
            return student

    @contextmanager
    def _recording_spending(self, progress: _JobState, state: Path) -> Iterator[None]:
        """Store the total of this and earlier commands at every request, so that a kill loses none of it."""
        spending, earlier = self.teacher.spending, dict(progress.spent)

        def record() -> None:
            now = {"requests": spending.requests, "tokens": spending.tokens}
            progress.spent = {name: count + earlier.get(name, 0) for name, count in now.items()}
            write_json(state, vars(progress))

        spending.on_change = record
        record()
        try:
            yield
        finally:
            if spending.requests:
                logger.info("Spent %s.", spending)

    def _could_have_asked(self, questions: Sequence[Sequence[str]]) -> bool:
        sizes = [len(each) for each in questions]
        return sizes == self.sizes[: len(sizes)] and set(self.pool).issuperset(chain.from_iterable(questions))

    def _ask_in_rounds(self, progress: _JobState, state: Path) -> Records:
        answers: Records = []
        for number, size in enumerate(self.sizes):
            if number == len(progress.questions):
                asked = list(chain.from_iterable(progress.questions))
                progress.questions.append(self._doubted(answers, asked, size) if number else self._varied(size))
                write_json(state, vars(progress))
            logger.info("Round %d of %d: asking about %s sentences.", number + 1, len(self.sizes), f"{size:,}")
            answers += map(json_record, self._answered(progress.questions[number]))
            if not any(record["spans"] or record.get("labels") for record in answers):
                raise SeqvatError(
                    f"there is nothing to learn: {self.teacher.stopped_by or 'the teacher marked nothing'}"
                )
            if self.teacher.stopped_by:
                logger.warning("Training on only %s answers, since %s.", f"{len(answers):,}", self.teacher.stopped_by)
                break
        return answers

    def _answered(self, questions: Sequence[str]) -> list[Sentence]:
        """Ask about sentences, and return those that were answered as labelled records."""
        answers = self.teacher.ask(questions)
        stopped_by = self.teacher.stopped_by
        if stopped_by and not isinstance(stopped_by, OutOfTokens):
            raise SeqvatError(f"{stopped_by}\nThe answers so far are kept, and a rerun goes on from them.")
        unanswered = [text for text in questions if text not in answers]
        if unanswered and not stopped_by:
            self._unanswered += unanswered
            origins = some_of([self._origins[text] for text in unanswered])
            logger.warning("The teacher gave no answer for a sentence of %s. Training goes on without.", origins)
        records = (Text(None, text, [(0, len(text))]).labelled(answers) for text in questions)
        return list(filter(None, records))

    def _varied(self, size: int) -> list[str]:
        """Choose a random sample, in which no two are much alike unless there are too few others."""
        chosen, unlike = Neighbours(), list[str]()
        for text in self.pool:
            if len(unlike) == size:
                break
            words = CUTTER.tokenizer.split(text)
            if not chosen.has_one_like(words):
                chosen.add(words)
                unlike.append(text)
        return list(dict.fromkeys([*unlike, *self.pool]))[:size]

    def _doubted(self, answers: Records, asked: Sequence[str], size: int) -> list[str]:
        """Choose the sentences that a draft of the student doubts most. It has fewer steps and no regularizers."""
        steps = min(self.experiment.trainer.max_steps or _STEPS_OF_A_DRAFT, _STEPS_OF_A_DRAFT)
        quick = {f"regularizers.{name}": None for name in self.experiment.regularizers}
        quick_trainer = {"trainer": {"max_steps": steps, "calibrate": False, "fit_consistency": False}}
        with silenced():
            draft = self._fit(answers, is_draft=True, overrides=quick | quick_trainer)
        taken = set(asked)
        left = [text for text in self.pool if text not in taken]
        labelled = (draft.prepare(text).sentence for text in asked)
        picks = select(draft, map(draft.prepare, left), size, labelled=labelled, whole_records=True)
        return list(dict.fromkeys([*(pick["text"] for pick in picks), *left]))[:size]

    def _fit(self, answers: Records, *, is_draft: bool = False, **options: Any) -> Predictor:
        train, dev, test = map(self.paths.get, ("train", "dev", "test"))
        raw = self.pool if self.experiment.uses_raw_text else None
        if not is_draft:
            options["overrides"] = {"test_data_path": test}
        return fit(train, dev, raw, self.config, weak=answers, device=self.device, **options)

    def _compare(self, student: Predictor, held_out: Sequence[Sentence], folder: Path) -> dict[str, Any]:
        untaught = [name for name in self.teacher.schema.types if name not in student.span_labels]
        if untaught:
            logger.warning("The teacher marked no %s, so the model cannot find any.", ", ".join(untaught))
        report: dict[str, Any] = {
            name: side_by_side(self.teacher, student, self.gold[name]) for name in ("dev", "test") if name in self.gold
        }
        if held_out:
            report["agreement"] = agreement(student, held_out)
            if not (folder / TO_CORRECT).exists():  # it may hold a person's work
                write_json_lines(folder / TO_CORRECT, map(_for_a_person, held_out))
        return report


def _read_progress(state: Path) -> _JobState:
    if not state.exists():
        return _JobState("")
    progress = _JobState(**{"format_version": 3} | json.loads(state.read_bytes()))  # format 3 wrote no number
    refuse_if_newer(progress.format_version, state.parent.parent)
    return progress


def _has_only(file: Path, answers: Records) -> bool:
    """Tell whether each of the answers in a file, if there is one, is among these."""
    stored = map(json.loads, file.read_bytes().splitlines()) if file.exists() else ()
    return set(map(digest_of_json, answers)).issuperset(map(digest_of_json, stored))


def _another_run(folder: Path) -> SeqvatError:
    to_force = flag_or_argument("-f", "force=True")
    return SeqvatError(f"{folder} holds another run. {to_force} replaces it, and cached answers still serve.")


def _sample_of(texts: Iterable[Text], gold: Iterable[Sentence], seed: int) -> dict[str, str]:
    """Sample distinct sentences that have no gold labels, each with the name of its text.

    Their order is random, and does not depend on the order of the input.
    """
    labelled = set(map(text_key, CUTTER.segmenter.cut(filter(None, gold))))
    kept: dict[str, tuple[str, str]] = {}
    for text in texts:
        for sentence in text.questions:
            key = text_key(Sentence(CUTTER.tokenizer.split(straightened(sentence))))
            if key not in labelled:
                kept.setdefault(digest_of_json([seed, key]), (sentence, text.name))
            if len(kept) > 2 * _MAX_POOL:
                kept = dict(heapq.nsmallest(_MAX_POOL, kept.items()))
    if not kept:
        raise DataError("", "the input holds no text" + (" but that of the gold labels" if labelled else ""))
    return dict(named_sentence for _, named_sentence in heapq.nsmallest(_MAX_POOL, kept.items()))


def _for_a_person(answered: Sentence) -> dict[str, Any]:
    record: Any = json_record(answered)
    return for_doccano(record | {"labels": {name: {"label": label} for name, label in answered.labels.items()}})
