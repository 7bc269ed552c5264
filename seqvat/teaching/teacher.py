"""Asking an annotator about many texts: in batches, several at once, and never twice."""

import json
import logging
import os
import sqlite3
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import astuple, replace
from typing import Any, NamedTuple

from seqvat.common.config import evaluate_jsonnet, read_config
from seqvat.common.digests import digest_of_json
from seqvat.common.errors import ConfigError, SeqvatError, flag_or_argument
from seqvat.common.logs import stderr_is_watched
from seqvat.common.schema import check, dump
from seqvat.data.sentence import Sentence, types_in
from seqvat.teaching.annotator import Annotation, Annotator
from seqvat.teaching.schema import Schema, named
from seqvat.teaching.spending import Spending

logger = logging.getLogger(__name__)

TeacherSource = str | os.PathLike[str] | Mapping[str, Any]
"""`chat:NAME`, `transformers:NAME`, a seqvat model, or the config of an annotator, as Jsonnet or a mapping."""

_NO_BEARING_ON_ANSWERS = {
    "base_url",
    "batch_size",
    "concurrency",
    "device",
    "max_answer_tokens",
    "max_retries",
    "timeout_seconds",
}
_FAILED_BATCHES = 5  # in a row, after which the rest would only waste tokens
_BYTES_A_TOKEN = 3.5
_ANSWER_TOKENS = 15  # around each text's quotes, which are taken to be as long as the text


class Estimate(NamedTuple):
    sentences: int
    """Those that have no cached answer."""
    requests: int
    tokens: int
    first_prompt: str


class Teacher:
    def __init__(
        self,
        source: TeacherSource,
        schema: Schema,
        *,
        base_url: str | None = None,
        examples: Sequence[Sentence] = (),
        max_tokens: int | None = None,
    ) -> None:
        if int(os.environ.get("WORLD_SIZE", "1")) > 1:
            raise SeqvatError("each process would pay for the same answers. Annotate once, then train with --weak.")
        schema.refuse_if_unrelated(types_in(examples), "the examples")
        lazy = check(_config_of(source) | ({"base_url": base_url} if base_url else {}), Annotator, "teacher")
        self.schema = schema
        self.spending = Spending(max_tokens)
        self.annotator: Annotator = lazy.build(schema=schema, examples=examples, spending=self.spending)
        settings = {key: value for key, value in dump(lazy).items() if key not in _NO_BEARING_ON_ANSWERS}
        self.identity = digest_of_json([settings, astuple(schema), self.annotator.fingerprint])
        self.stopped_by: SeqvatError | None = None
        """What ended the asking early. From then on only the cache answers."""
        self._lock = threading.Lock()

    def ask(self, texts: Iterable[str]) -> dict[str, Annotation]:
        """The answers that could be had, by text. Each is cached as it comes."""
        from tqdm import tqdm

        with self._cache() as cache:
            answers, batches = self._cached_and_batches(cache, texts)
            failed_in_a_row, is_over = 0, threading.Event()

            def work(batch: list[str]) -> None:
                nonlocal failed_in_a_row
                if is_over.is_set() or self.stopped_by:
                    return
                try:
                    for text, answer in self.annotator.annotate(batch):
                        answers[text] = self._by_the_schema(answer)
                        self._store(cache, text, answers[text])
                    for text in (text for text in batch if text not in answers):
                        self._store(cache, text, None)
                except SeqvatError as error:
                    self.stopped_by = self.stopped_by or error
                failed_in_a_row = 0 if any(text in answers for text in batch) else failed_in_a_row + 1
                if failed_in_a_row >= _FAILED_BATCHES:
                    self.stopped_by = self.stopped_by or SeqvatError(
                        f"{failed_in_a_row} batches in a row got no usable answer"
                    )

            total, is_hidden = sum(map(len, batches)), not (batches and stderr_is_watched())
            with (
                ThreadPoolExecutor(self.annotator.concurrency) as threads,
                tqdm(total=total, unit=" sentences", disable=is_hidden) as bar,
            ):
                try:
                    for batch, _ in zip(batches, threads.map(work, batches), strict=True):
                        bar.set_postfix_str(str(self.spending) if self.spending.requests else "", refresh=False)
                        bar.update(len(batch))
                finally:  # after Ctrl-C, what is under way is paid for, and so is waited for
                    is_over.set()
        return answers

    def estimate(self, texts: Iterable[str]) -> Estimate:
        with self._cache() as cache:
            _, batches = self._cached_and_batches(cache, texts)
        prompts, sentences = list(map(self.annotator.prompt, batches)), sum(map(len, batches))
        if not any(prompts):
            return Estimate(sentences, 0, 0, "")
        size = sum(
            len("".join([prompt, *batch]).encode(errors="replace"))
            for prompt, batch in zip(prompts, batches, strict=True)
        )
        return Estimate(sentences, len(batches), round(size / _BYTES_A_TOKEN) + _ANSWER_TOKENS * sentences, prompts[0])

    def _cached_and_batches(
        self, cache: sqlite3.Connection, texts: Iterable[str]
    ) -> tuple[dict[str, Annotation], list[list[str]]]:
        """What has failed before comes last, or it could stop every rerun before any other text is reached."""
        answers, new, failed, size = {}, list[str](), list[str](), self.annotator.batch_size
        for text in dict.fromkeys(texts):
            key = digest_of_json([self.identity, text])
            row = cache.execute("SELECT answer FROM answers WHERE key = ?", [key]).fetchone()
            if row and row[0]:
                answers[text] = Annotation(*json.loads(row[0]))
            else:
                (failed if row else new).append(text)
        return answers, [part[start : start + size] for part in (new, failed) for start in range(0, len(part), size)]

    def _store(self, cache: sqlite3.Connection, text: str, answer: Annotation | None) -> None:
        row = digest_of_json([self.identity, text]), answer and json.dumps(astuple(answer))
        with self._lock:
            cache.execute(f"INSERT OR {'REPLACE' if answer else 'IGNORE'} INTO answers VALUES (?, ?)", row)

    def _by_the_schema(self, answer: Annotation) -> Annotation:
        renamed = ((start, end, named(label, self.schema.types)) for start, end, label in answer.spans)
        spans = [(int(start), int(end), label) for start, end, label in renamed if label]
        return replace(answer, spans=spans, intent=named(answer.intent, self.schema.intents) if answer.intent else None)

    @contextmanager
    def _cache(self) -> Iterator[sqlite3.Connection]:
        """It holds digests and offsets, and no text."""
        from platformdirs import user_cache_path

        is_kept = self.annotator.fingerprint is not None
        file = user_cache_path("seqvat", ensure_exists=True) / "answers.sqlite" if is_kept else ":memory:"
        try:
            with closing(sqlite3.connect(file, timeout=60, isolation_level=None, check_same_thread=False)) as cache:
                cache.execute("PRAGMA synchronous = OFF")  # a killed process loses nothing by it
                cache.execute("CREATE TABLE IF NOT EXISTS answers (key TEXT PRIMARY KEY, answer TEXT)")
                yield cache
        except sqlite3.Error as error:
            raise SeqvatError(f"{file}: cannot use this cache of answers: {error}") from None


def _config_of(source: TeacherSource) -> dict[str, Any]:
    if isinstance(source, Mapping):
        return read_config(source)
    text = os.fspath(source)
    kind, _, model = text.partition(":")
    if text.lstrip().startswith("{"):
        return evaluate_jsonnet(text, name=flag_or_argument("--with", "teacher"))
    if text.endswith((".jsonnet", ".json")):
        return read_config(text)
    if kind in Annotator.list_available() and (model or not os.path.exists(text)):
        return {"type": kind} | ({"model": model} if model else {})
    if not (os.path.exists(text) or kind == "hf"):
        kinds = ", ".join(f"{name}:NAME" for name in Annotator.list_available() if name != "seqvat")
        raise ConfigError(f"there is no seqvat model at {text!r}. Other teachers are named {kinds}", key="teacher")
    return {"type": "seqvat", "model": text}
