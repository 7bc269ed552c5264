"""A language model behind an OpenAI-compatible server."""

import json
import logging
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any
from urllib.parse import urlsplit

from seqvat.common.errors import ConfigError, SeqvatError, flag_or_argument, needs_extra
from seqvat.common.schema import Count, Positive, PositiveInt
from seqvat.data.sentence import Sentence
from seqvat.teaching.annotator import Annotation, Annotator
from seqvat.teaching.prompts import Prompts
from seqvat.teaching.schema import Schema
from seqvat.teaching.spending import OutOfTokens, Spending

logger = logging.getLogger(__name__)

_LIMITS = ("max_tokens", "max_completion_tokens")
_TEMPLATE_TOKENS = 200  # what a server may put around the messages
_LEAST_ANSWER = 256  # tokens
_SMALLEST_CONTEXT = 1_000  # tokens
_MOST_CHARACTERS_A_TOKEN = 6
_THIS_MACHINE = ("localhost", "127.0.0.1", "::1")


@Annotator.register("chat")
class Chat(Annotator):
    """The language model `model` at `base_url`, an OpenAI-compatible server. A key is read from OPENAI_API_KEY.

    A request holds `batch_size` sentences, and the `num_examples` labelled ones that are most like them. Its answer
    may take `max_answer_tokens`, thoughts included. A request that fails is tried `max_retries` more times, and a
    sentence that the answer leaves out is asked for once more, alone.
    """

    def __init__(
        self,
        *,
        schema: Schema,
        examples: Sequence[Sentence] = (),
        spending: Spending | None = None,
        model: str,
        base_url: str | None = None,
        batch_size: PositiveInt = 8,
        concurrency: PositiveInt = 4,
        num_examples: Count = 8,
        max_answer_tokens: PositiveInt = 4096,
        max_retries: Count = 4,
        timeout_seconds: Positive = 600,
    ) -> None:
        self.model = model
        self.base_url = base_url or os.environ.get("OPENAI_BASE_URL", "")
        self.batch_size = batch_size
        self.concurrency = concurrency
        self.max_answer_tokens = max_answer_tokens
        self._connection = {"max_retries": max_retries, "timeout": timeout_seconds}
        self._spending = spending or Spending()
        self._prompts = Prompts(schema, examples, num_examples)
        self._refused: set[str] = set()
        """The parameters that this server has named in a refusal."""
        self.fingerprint = json.dumps([self.base_url.rstrip("/"), self._prompts.instructions, self._prompts.examples])

    def prompt(self, texts: Sequence[str]) -> str:
        return "\n\n".join(f"[{each['role']}]\n{each['content']}" for each in self._prompts.messages(texts))

    def annotate(self, texts: Sequence[str]) -> Iterator[tuple[str, Annotation]]:
        answers = dict(self._prompts.read(self._ask(texts), texts))
        yield from answers.items()
        for text in texts if len(texts) > 1 else ():
            if text not in answers:
                yield from self._prompts.read(self._ask([text]), [text])

    def _ask(self, texts: Sequence[str]) -> str:
        """The model's whole answer, or nothing. What would fail every request is raised."""
        client, request = self._client, self._request(texts)
        import openai

        try:
            reply = client.chat.completions.with_raw_response.create(**request).text
        except openai.APIStatusError as error:
            said, status = self._without_key(error.response.text), error.status_code
            refused = {name for name in ("max_tokens", "temperature", "response_format") if name in said} & {*request}
            limit = sum(request.get(name, 0) for name in _LIMITS)
            if status in (400, 422) and re.search(rf"\b{limit}\b", said):  # the limit is understood, but too high
                refused.discard("max_tokens")
                if limit > _LEAST_ANSWER:
                    self.max_answer_tokens = limit // 2
                    return self._ask(texts)
            if status in (400, 422) and refused:
                self._refused |= refused
                return self._ask(texts)
            if status not in (400, 413, 422) and status < 500:
                raise SeqvatError(f"{self._host} answers {status}: {said}") from None
            logger.warning("%s answers %d: %s", self._host, status, said)
            return ""
        except openai.OpenAIError as error:
            if isinstance(error.__cause__, OutOfTokens):
                raise error.__cause__ from None
            raise SeqvatError(f"{self._host} gives no answer: {self._without_key(error.__cause__ or error)}") from None
        return self._content(_parsed(reply), sum(len(message["content"]) for message in request["messages"]))

    def _request(self, texts: Sequence[str]) -> dict[str, Any]:
        request = {
            "model": self.model,
            "messages": self._prompts.messages(texts),
            "temperature": 0,
            "response_format": self._prompts.response_format(texts),
        }
        request = {name: value for name, value in request.items() if name not in self._refused}
        room = self._spending.left - len(json.dumps(request, ensure_ascii=False).encode()) - 2 * _TEMPLATE_TOKENS
        limit = min(self.max_answer_tokens, max(room, _LEAST_ANSWER * len(texts)))
        return request | {_LIMITS["max_tokens" in self._refused]: limit}

    def _content(self, reply: Any, prompt_length: int) -> str:
        match reply:
            case {"usage": {"prompt_tokens": int(read)}} if (
                _SMALLEST_CONTEXT <= read < prompt_length / _MOST_CHARACTERS_A_TOKEN
            ):
                raise SeqvatError(
                    f"{self._host} read only {read:,} tokens of a prompt of {prompt_length:,} characters. "
                    "Give the model a longer context, or lower the teacher's batch_size and num_examples."
                )
            case {"choices": [{"finish_reason": "length"}]}:
                logger.warning("An answer was cut off at its limit, which is the teacher's max_answer_tokens.")
            case {"choices": [{"finish_reason": "content_filter"} | {"message": {"content": None | ""}}]}:
                logger.warning("The model refused to answer.")
            case {"choices": [{"message": {"content": str(content)}}]}:
                return content
            case _:
                logger.warning("%s sent something that is no chat completion.", self._host)
        return ""

    @cached_property
    def _client(self) -> Any:
        if urlsplit(self.base_url).scheme not in ("http", "https"):
            raise ConfigError(
                f"name the server with {flag_or_argument('--base-url', 'base_url')}, "
                "such as http://localhost:11434/v1 or https://api.openai.com/v1"
            )
        with needs_extra("chat"):
            import openai
        spending = self._spending

        class Metered(openai.DefaultHttpxClient):  # type: ignore[misc]
            """Counts here, below the retries, since an attempt whose answer is lost may be charged too."""

            def send(self, request: Any, **options: Any) -> Any:
                body = json.loads(request.content)
                most = len(request.content) + _TEMPLATE_TOKENS + sum(body.get(name, 0) for name in _LIMITS)
                try:
                    spending.reserve(most)  # a token is a byte or more
                except OutOfTokens as error:
                    raise openai.OpenAIError from error  # the one kind that is not retried
                used = None
                try:
                    response = super().send(request, **options)
                    used = _tokens_in(_parsed(response.read())) if response.is_success else 0
                    return response
                except Exception as error:
                    used = 0 if type(error).__name__ in ("ConnectError", "ConnectTimeout") else None  # nothing was sent
                    raise
                finally:
                    spending.settle(most, used)

        # No redirect, and for this machine no proxy, may take the text elsewhere.
        http = Metered(follow_redirects=False, trust_env=self._host not in _THIS_MACHINE)
        key = os.environ.get("OPENAI_API_KEY", "").strip() or "none"
        return openai.OpenAI(base_url=self.base_url, api_key=key, http_client=http, **self._connection)

    @property
    def _host(self) -> str:
        return urlsplit(self.base_url).hostname or "the server"

    def _without_key(self, said: object) -> str:
        key = os.environ.get("OPENAI_API_KEY", "").strip()
        return " ".join((str(said).replace(key, "[key]") if key else str(said)).split())[:400]


def _parsed(reply: str | bytes) -> Any:
    with suppress(ValueError):
        return json.loads(reply)


def _tokens_in(reply: Any) -> int | None:
    match reply:
        case {"usage": {"total_tokens": int(total)}} if total > 0:
            return total
        case {"usage": {"prompt_tokens": int(read), "completion_tokens": int(written)}} if read > 0:
            return read + written
    return None
