"""Asking an annotator about many texts: in batches, several at once, and never twice."""

import os
import threading
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from dataclasses import astuple, dataclass, field
from functools import partial
from typing import Any, NamedTuple

from seqvat.common.config import evaluate_jsonnet, read_config
from seqvat.common.digests import digest_of_json
from seqvat.common.errors import ConfigError, SeqvatError, flag_or_argument
from seqvat.common.logs import stderr_is_watched
from seqvat.common.schema import check, dump
from seqvat.common.torchrun import is_one_of_several
from seqvat.data.sentence import Sentence, types_in
from seqvat.teaching.annotator import Annotation, Annotator
from seqvat.teaching.answer_cache import AnswerCache
from seqvat.teaching.chat import Chat
from seqvat.teaching.schema import Schema, named
from seqvat.teaching.spending import Spending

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
_MOST_LOCKS = 256  # each is an open file
_BYTES_A_TOKEN = 3.5
_ANSWER_TOKENS = 15  # around each text's quotes, which are taken to be as long as the text


class CostEstimate(NamedTuple):
    sentences: int
    """Those that have no cached answer."""
    requests: int
    tokens: int
    first_prompt: str


class _QuestionBatch(NamedTuple):
    texts: list[str]
    has_failed_before: bool


@dataclass
class _Asking:
    """Holds what the threads of one call of `ask` share."""

    cache: AnswerCache
    answers: dict[str, Annotation]
    failures_in_a_row: int = 0
    is_over: threading.Event = field(default_factory=threading.Event)


class CachingTeacher:
    """Asks an annotator about texts, and keeps its answers so that none is paid for twice."""

    def __init__(
        self,
        source: TeacherSource,
        schema: Schema,
        *,
        base_url: str | None = None,
        examples: Sequence[Sentence] = (),
        max_tokens: int | None = None,
    ) -> None:
        if is_one_of_several():
            raise SeqvatError("each process would pay for the same answers. Annotate once, then train with --weak.")
        schema.refuse_if_unrelated(types_in(examples), "the examples")
        config = _config_of(source)
        if base_url:
            config["base_url"] = base_url
        lazy = check(config, Annotator, "teacher")
        self.schema = schema
        self.spending = Spending(max_tokens)
        self.annotator: Annotator = lazy.build(schema=schema, examples=examples, spending=self.spending)
        settings = {key: value for key, value in dump(lazy).items() if key not in _NO_BEARING_ON_ANSWERS}
        if isinstance(self.annotator, Chat):
            del settings["headers"]  # they hold keys, which change
        self.identity = digest_of_json([settings, astuple(schema), self.annotator.fingerprint])
        self.stopped_by: SeqvatError | None = None
        """What ended the asking early. From then on only the cache answers."""
        self._has_checked_the_model = False

    def ask(self, texts: Iterable[str]) -> dict[str, Annotation]:
        """Return the answers that could be had, by text. Each is cached as it comes."""
        from tqdm import tqdm

        with self._open_cache() as cache:
            if not self._has_checked_the_model:
                cache.last_model = self.annotator.serving_model(cache.last_model)
                self._has_checked_the_model = True
            answers, batches = self._cached_and_batches(cache, texts)
            asking = _Asking(cache, answers)
            total = sum(len(batch.texts) for batch in batches)
            with (
                ThreadPoolExecutor(self.annotator.concurrency) as threads,
                tqdm(total=total, unit=" sentences", disable=not (batches and stderr_is_watched())) as bar,
            ):
                try:
                    for batch, _ in zip(batches, threads.map(partial(self._ask_batch, asking), batches), strict=True):
                        if self.spending.requests:
                            bar.set_postfix_str(str(self.spending), refresh=False)
                        bar.update(len(batch.texts))
                finally:  # after Ctrl-C, what is under way is paid for, and so is waited for
                    asking.is_over.set()
        return answers

    def estimate(self, texts: Iterable[str]) -> CostEstimate:
        """Estimate what `ask` would send, and send nothing."""
        with self._open_cache() as cache:
            _, batches = self._cached_and_batches(cache, texts)
        prompts = [self.annotator.prompt(batch.texts) for batch in batches]
        asked = [text for batch in batches for text in batch.texts]
        if not any(prompts):
            return CostEstimate(len(asked), 0, 0, "")
        size = sum(len(text.encode(errors="replace")) for text in [*prompts, *asked])
        tokens = round(size / _BYTES_A_TOKEN) + _ANSWER_TOKENS * len(asked)
        return CostEstimate(len(asked), len(batches), tokens, prompts[0])

    def _cached_and_batches(
        self, cache: AnswerCache, texts: Iterable[str]
    ) -> tuple[dict[str, Annotation], list[_QuestionBatch]]:
        """Return the cached answers, and the other texts in batches. Texts that have failed before come last."""
        texts = list(dict.fromkeys(texts))
        answers = _cached_answers(cache, texts)
        by_failure: dict[bool, list[str]] = {False: [], True: []}
        for text in texts:
            if text not in answers:
                by_failure[cache.has_failed(text)].append(text)
        size, batches = self.annotator.batch_size, []
        for has_failed, group in by_failure.items():
            batches += [_QuestionBatch(group[start : start + size], has_failed) for start in range(0, len(group), size)]
        return answers, batches

    def _ask_batch(self, asking: _Asking, batch: _QuestionBatch) -> None:
        if asking.is_over.is_set() or self.stopped_by:
            return
        try:
            with asking.cache.locking(batch.texts, max(1, _MOST_LOCKS // self.annotator.concurrency)):
                asking.answers.update(_cached_answers(asking.cache, batch.texts))  # another job's, since this one began
                unanswered = [text for text in batch.texts if text not in asking.answers]
                if unanswered and not asking.is_over.is_set():
                    self._annotate(asking, unanswered)
        except SeqvatError as error:
            self._stop(error)
        if any(text in asking.answers for text in batch.texts):
            asking.failures_in_a_row = 0
        elif not batch.has_failed_before:  # or texts that always fail would stop every rerun
            asking.failures_in_a_row += 1
            if asking.failures_in_a_row >= _FAILED_BATCHES:
                self._stop(SeqvatError(f"{_FAILED_BATCHES} batches in a row got no usable answer"))

    def _annotate(self, asking: _Asking, texts: Sequence[str]) -> None:
        cache = asking.cache
        for text, answer in self.annotator.annotate(texts):
            asking.answers[text] = self._by_the_schema(answer)
            model = self.annotator.model_that_answered(text)
            if model != cache.last_model:
                cache.last_model = model
            cache.store(text, model, asking.answers[text])
        for text in texts:
            if text not in asking.answers:
                cache.note_failure(text)

    def _stop(self, reason: SeqvatError) -> None:
        self.stopped_by = self.stopped_by or reason

    def _by_the_schema(self, answer: Annotation) -> Annotation:
        """Spell an answer's labels as the schema does, and drop those that it lacks."""
        renamed = ((start, end, named(label, self.schema.types)) for start, end, label in answer.spans)
        spans = [(int(start), int(end), label) for start, end, label in renamed if label]
        intent = named(answer.intent, self.schema.intents) if answer.intent else None
        return Annotation(spans, intent, [(int(start), int(end)) for start, end in answer.unknown])

    def _open_cache(self) -> AbstractContextManager[AnswerCache]:
        if self.annotator.fingerprint is None:
            return nullcontext(AnswerCache(self.identity, {}))
        return AnswerCache.opened(self.identity)


def _cached_answers(cache: AnswerCache, texts: Iterable[str]) -> dict[str, Annotation]:
    model = cache.last_model
    looked_up = {text: cache.answer(text, model) for text in texts}
    return {text: answer for text, answer in looked_up.items() if answer}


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
        return {"type": kind, "model": model} if model else {"type": kind}
    if not (os.path.exists(text) or kind == "hf"):
        kinds = ", ".join(f"{name}:NAME" for name in Annotator.list_available() if name != "seqvat")
        raise ConfigError(f"there is no seqvat model at {text!r}. Other teachers are named {kinds}", key="teacher")
    return {"type": "seqvat", "model": text}
