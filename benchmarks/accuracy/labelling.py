"""Let gold labels play the person in `seqvat label`, at ten seconds a text, on a simulated clock.

A training takes as long on that clock as it took the CPU. Each run leaves a JSON file, and a finished run is reused.
The person stops after reading as many words as 300 random sentences have.

To compare choices of text, a draft is trained on the answers at several points, and on 300 random sentences.
"""

import argparse
import json
import random
import shutil
import statistics
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Executor, Future
from pathlib import Path
from typing import Any

import numpy as np
from tabulate import tabulate

from seqvat import Schema, Sentence
from seqvat.common.atomic import write_json
from seqvat.common.config import read_config
from seqvat.common.logs import silenced
from seqvat.data.spans import Span, to_spans
from seqvat.data.text import join_words, over_characters
from seqvat.inference.predictor import BasePredictor
from seqvat.labelling.examples import Example, Marks
from seqvat.labelling.jobs import Recipe
from seqvat.labelling.opening import Settings, open_session
from seqvat.labelling.passages import id_of
from seqvat.labelling.running import input_records
from seqvat.labelling.session import Session
from seqvat.labelling.suggestions import marks_of

from benchmarks.shared.few_label_tasks import read_corpus

SECONDS_A_TEXT = 10
SECONDS_TO_IMPORT = 10  # which the training process spends before its first job
RANDOM_SENTENCES = 300
HELD_BACK = 1_500
SHARES_OF_THE_WORDS = (0.5, 0.7, 1.0)


class SimulatedProcess(Executor):
    """Does a job at once, and gives its result when as many simulated seconds have passed as it took."""

    def __init__(self) -> None:
        self.now = 0.0
        self._start_up = SECONDS_TO_IMPORT
        self._pending: tuple[float, Future, object] | None = None

    def submit(self, function: Callable, /, *arguments: Any, **options: Any) -> Future:
        started = time.process_time()
        result = function(*arguments, **options)
        future = Future()
        self._pending = self.now + self._start_up + time.process_time() - started, future, result
        self._start_up = 0
        return future

    def wait(self, seconds: int, session: Session) -> None:
        for _ in range(seconds):
            self.now += 1
            if self._pending and self._pending[0] <= self.now:
                _, future, result = self._pending
                self._pending = None
                future.set_result(result)
            session.learn()


def as_examples(sentences: Sequence[Sentence], types: tuple[str, ...]) -> list[Example]:
    examples = {}
    for sentence in sentences:
        text, offsets = join_words(sentence.words)
        spans = over_characters(to_spans(sentence.tags), offsets)
        examples[id_of(text)] = Example(id_of(text), text, Marks(tuple(spans)), types)
    return list(examples.values())


def words_in(examples: Sequence[Example]) -> int:
    return sum(len(example.text.split()) for example in examples)


def f1_on(test: Sequence[Example], model: BasePredictor) -> float:
    with silenced():
        predicted = [set(marks_of(each).spans) for each in model.predict_batch([example.text for example in test])]
    gold = [set(example.marks.spans) for example in test]
    correct = sum(len(found & wanted) for found, wanted in zip(predicted, gold, strict=True))
    return 2 * correct / (sum(map(len, predicted)) + sum(map(len, gold)))


def gold_marks(shown: dict, pool: Sequence[Example], session: Session) -> Marks:
    """The gold spans of a text, which may be one sentence of a long line."""
    passage = session.store.offers[shown["id"]].passage
    first, last = passage.start, passage.start + len(passage.text)
    spans = pool[passage.record - 1].marks.spans
    return Marks(
        tuple(Span(start - first, end - first, label) for start, end, label in spans if first <= start and end <= last)
    )


def play(session: Session, process: SimulatedProcess, pool: Sequence[Example], words: float) -> list[dict]:
    """Answer texts until so many words are read. Return what happened at each."""
    turns = []
    while sum(turn["words"] for turn in turns) < words:
        shown = session.next_text("gold")
        marks = gold_marks(shown, pool, session)
        suggested = {Span(span["start"], span["end"], span["label"]) for span in shown["spans"]}
        missing = set(marks.spans) - suggested
        wrong = suggested.difference(marks.spans)
        to_remove = [
            span for span in wrong if all(span.end <= each.start or each.end <= span.start for each in missing)
        ]
        turns.append(
            {
                "words": len(shown["text"].split()),
                "random": shown["random"],
                "has_model": session.learner.model is not None,
                "gold": len(marks.spans),
                "suggested": len(suggested),
                "wrong": len(wrong),
                "to_draw_or_mend": len(missing),
                "to_remove": len(to_remove),
            }
        )
        process.wait(SECONDS_A_TEXT, session)
        session.answer("gold", shown["id"], marks)
    return turns


def run(corpora: Path, task: str, seed: int, folder: Path, *, is_tuning: bool, finishes: bool) -> dict:
    sentences = read_corpus(corpora, task, "train")
    types = tuple(sorted({span.label for sentence in sentences for span in to_spans(sentence.tags)}))
    everything = as_examples(sentences, types)
    random.Random(seed).shuffle(everything)
    # The order of the texts is that of their hashes, so each seed has its own part of the corpus.
    test, pool = everything[:HELD_BACK], everything[HELD_BACK:][: len(everything) * 2 // 3]
    if task != "conll2003" and not is_tuning:  # whose test set is from other months
        test = as_examples(read_corpus(corpora, task, "test"), types)
    raw = [example.text for example in pool]
    budget = RANDOM_SENTENCES * words_in(pool) / len(pool)
    config = read_config("few_label") | {"random_seed": seed}

    shutil.rmtree(folder, ignore_errors=True)
    process = SimulatedProcess()
    settings = Settings(schema=Schema.read(types), config=config)
    with open_session(input_records(raw), folder, settings, process, lambda: process.now) as session:
        turns = play(session, process, pool, budget)
        if finishes:
            session.request("full")
        process.wait(30, session)
        while session.learner.task:
            process.wait(1, session)
        result = {"turns": turns, "progress": session.progress(), "test_f1": f1_on(test, session.learner.model)}
        answers = [answer.example for answer in session.store.answers.values()]

    def draft_f1(examples: Sequence[Example]) -> float:
        model, _ = Recipe(config, folder).fit(examples, raw, is_full=False)
        return f1_on(test, model)

    read = np.cumsum([turn["words"] for turn in turns])
    prefixes = [answers[: np.searchsorted(read, share * budget) + 1] for share in SHARES_OF_THE_WORDS]
    return result | {"random_f1": draft_f1(pool[:RANDOM_SENTENCES]), "answers_f1": list(map(draft_f1, prefixes))}


def words_saved(results: Sequence[dict]) -> str:
    """How many fewer words reach the F1 of the random sentences, by interpolation between the means of the seeds."""
    target = statistics.fmean(result["random_f1"] for result in results)
    scores = np.maximum.accumulate(np.mean([result["answers_f1"] for result in results], axis=0))
    if target > scores[-1]:
        return "none"
    return f"{1 - np.interp(target, scores, SHARES_OF_THE_WORDS):.0%}" + (" or more" if target < scores[0] else "")


def summary(results: Sequence[dict]) -> dict[str, object]:
    def share(key: str, turns: Sequence[dict]) -> str:
        return f"{sum(turn[key] for turn in turns) / sum(turn['gold'] for turn in turns):.0%}"

    def points(scores: Any) -> str:
        return " ".join(f"{100 * score:.1f}" for score in np.atleast_1d(np.mean(scores, axis=0)))

    later = [turn for result in results for turn in result["turns"][99:]]
    early = [turn for result in results for turn in result["turns"][:50]]
    intervals = [(result["progress"]["f1-interval"], result["test_f1"]) for result in results]
    return {
        "runs": len(results),
        "texts": round(statistics.fmean(len(result["turns"]) for result in results)),
        "F1 of 300 random sentences": points([result["random_f1"] for result in results]),
        "F1 of the answers at 50, 70 and 100% of the words": points([result["answers_f1"] for result in results]),
        "words saved": words_saved(results),
        "spans to draw or mend, from the 100th text": share("to_draw_or_mend", later),
        "the same, without the random texts": share("to_draw_or_mend", [turn for turn in later if not turn["random"]]),
        "further suggestions to remove": share("to_remove", later),
        "suggestions in the first 50 texts": sum(turn["suggested"] for turn in early),
        "of which wrong": sum(turn["wrong"] for turn in early),
        "first text with a model": max(
            [turn["has_model"] for turn in each["turns"]].index(True) + 1 for each in results
        ),
        "shown F1": points([result["progress"]["f1"] for result in results]),
        "test F1 of the folder's model": points([result["test_f1"] for result in results]),
        "width of the interval": points([high - low for (low, high), _ in intervals]),
        "intervals that hold the test F1": sum(low <= f1 <= high for (low, high), f1 in intervals),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--tasks", nargs="+", default=["snips", "restaurant", "conll2003"])
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--tuning", action="store_true", help="score on held-back training text, and no test set")
    parser.add_argument("--finish", action="store_true", help="end each run with the full recipe")
    arguments = parser.parse_args()
    results: dict[str, list[dict]] = {task: [] for task in arguments.tasks}
    for seed in arguments.seeds:
        for task in arguments.tasks:
            name = f"{task}_{seed}" + ("_tuning" if arguments.tuning else "") + ("_full" if arguments.finish else "")
            file = arguments.out / f"{name}.json"
            if not file.exists():
                options = {"is_tuning": arguments.tuning, "finishes": arguments.finish}
                write_json(file, run(arguments.corpora, task, seed, arguments.out / name, **options))
            results[task].append(json.loads(file.read_text()))
    columns = [summary(of_task) for of_task in results.values()]
    print(tabulate([[key, *(column[key] for column in columns)] for key in columns[0]], ["", *results]))


if __name__ == "__main__":
    main()
