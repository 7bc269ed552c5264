"""A language model behind an OpenAI-compatible server."""

import json
import logging
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from seqvat.common.errors import ConfigError, SeqvatError
from seqvat.common.schema import Count, Positive, PositiveInt
from seqvat.data.sentence import Sentence
from seqvat.teaching.annotator import Annotation, Annotator
from seqvat.teaching.chat_connection import LIMITS, TEMPLATE_TOKENS, ChatConnection, RequestFailed
from seqvat.teaching.prompts import Prompts
from seqvat.teaching.schema import Schema
from seqvat.teaching.spending import Spending

logger = logging.getLogger(__name__)

_LEAST_ANSWER = 256  # tokens
_SMALLEST_CONTEXT = 1_000  # tokens
_MOST_CHARACTERS_A_TOKEN = 6
_HARMLESS_TEXT = "Hello."
_FIXED_PARAMETERS = ("model", "messages", "stream", "n")
_INVALID = (400, 422)
_MAY_BE_FOR_ONE_TEXT = (None, 403, 406, 408, 451)  # as a filter or a firewall answers, but so may a bad account


@dataclass(frozen=True)
class _RequestForm:
    """Holds what a server is known to take."""

    answer_tokens: int
    refused: frozenset[str] = frozenset()
    """The parameters that it has refused."""


@Annotator.register("chat")
class Chat(Annotator):
    """The language model `model` at `base_url`, an OpenAI-compatible server. A key is read from OPENAI_API_KEY.

    A request holds `batch_size` sentences, and the `num_examples` labelled ones that are most like them. Its answer
    may take `max_answer_tokens`, thoughts included. A request that fails is tried `max_retries` more times, and a
    sentence that the answer leaves out is asked for once more, alone.

    `parameters`, such as `temperature`, go into the body of every request, and null leaves one out. `headers` go
    with every request too.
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
        parameters: Mapping[str, Any] | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> None:
        self.model = model
        self.batch_size = batch_size
        self.concurrency = concurrency
        parameters = parameters or {}
        _check_parameters(parameters)
        self._parameters = {name: value for name, value in parameters.items() if value is not None}
        self._form = _RequestForm(max_answer_tokens, frozenset(parameters.keys() - self._parameters.keys()))
        self._spending = spending or Spending()
        self._prompts = Prompts(schema, examples, num_examples)
        url = base_url or os.environ.get("OPENAI_BASE_URL", "")
        self._server = ChatConnection(
            url, self._spending, headers=headers or {}, max_retries=max_retries, timeout_seconds=timeout_seconds
        )
        self._listed: dict[str, Any] = {}
        """What the server's list of models says of this one."""
        self._model_names: dict[str, str] = {}
        """By text, the name of the model in the reply that answered it."""
        self.fingerprint = json.dumps([url.rstrip("/"), self._prompts.instructions, self._prompts.examples])

    def prompt(self, texts: Sequence[str]) -> str:
        return "\n\n".join(f"[{each['role']}]\n{each['content']}" for each in self._prompts.messages(texts))

    def annotate(self, texts: Sequence[str]) -> Iterator[tuple[str, Annotation]]:
        answers = self._ask(texts)
        yield from answers.items()
        if len(texts) > 1:
            for text in texts:
                if text not in answers:
                    yield from self._ask([text]).items()

    def serving_model(self, last_known: str) -> str:
        """Find out which model answers now, since a server may ignore the name that it is given.

        The server's list of models may settle that. Otherwise it takes a request, if replies name their model.
        """
        last_listed, name = json.loads(last_known) if last_known else ({}, "")
        listed = self._entry_in_listing()
        self._listed = listed or last_listed
        if name and name != listed.get("id"):
            try:
                name = _model_name_in(self._complete([_HARMLESS_TEXT]))
            except SeqvatError as error:
                logger.warning("The cached answers are those of %s, which may no longer be served: %s", name, error)
        return self._describe_model(name)

    def model_that_answered(self, text: str) -> str:
        return self._describe_model(self._model_names.pop(text, ""))

    def _describe_model(self, name: str) -> str:
        return json.dumps([self._listed, name], sort_keys=True)

    def _entry_in_listing(self) -> dict[str, Any]:
        """Return the lasting fields of the model that has the asked name, or else of the server's only model."""
        models = self._server.listed_models()
        fitting = [model for model in models if model.get("id") == self.model] or models
        if len(fitting) != 1:
            return {}
        return {field: fitting[0].get(field) for field in ("id", "root", "meta")}  # vLLM's and llama.cpp's weights

    def _ask(self, texts: Sequence[str]) -> dict[str, Annotation]:
        """Return the answers that one request gives. A failure that every request would meet is raised."""
        try:
            reply = self._complete(texts)
        except RequestFailed as failure:
            self._raise_unless_for_these_texts(failure)
            logger.warning("%s", failure)
            return {}
        answers = dict(self._prompts.read(self._content(reply), texts))
        self._model_names |= dict.fromkeys(answers, _model_name_in(reply))
        return answers

    def _raise_unless_for_these_texts(self, failure: RequestFailed) -> None:
        """Raise a failure that no text causes. Where that is in doubt, a harmless text shows it."""
        status = failure.status
        blames_a_parameter = status in _INVALID and any(name in failure.body for name in self._parameters)
        if status in _MAY_BE_FOR_ONE_TEXT or blames_a_parameter:
            self._complete([_HARMLESS_TEXT])
        elif status and status < 500 and status not in (*_INVALID, 413):
            raise failure

    def _complete(self, texts: Sequence[str]) -> Any:
        """Send a request, and change its form until the server takes it.

        A change is kept only once it has helped, since a refusal of a text may echo the parameters.
        """
        first_form = form = self._form
        while True:
            request = self._request(texts, form)
            try:
                reply = self._server.complete(request)
            except RequestFailed as failure:
                changed = self._form_after(failure, request, form)
                if changed == form:
                    raise
                form = changed
                continue
            if form != first_form:
                self._form = form
            self._refuse_if_cut_short(reply, request)
            return reply

    def _request(self, texts: Sequence[str], form: _RequestForm) -> dict[str, Any]:
        request: dict[str, Any] = {"model": self.model, "messages": self._prompts.messages(texts)}
        if "response_format" not in form.refused:
            request["response_format"] = self._prompts.response_format(texts)
        request |= self._parameters
        if request.keys().isdisjoint(LIMITS):
            size = len(json.dumps(request, ensure_ascii=False).encode())
            room = self._spending.left - size - 2 * TEMPLATE_TOKENS
            name = "max_completion_tokens" if "max_tokens" in form.refused else "max_tokens"
            request[name] = min(form.answer_tokens, max(room, _LEAST_ANSWER * len(texts)))
        return request

    def _form_after(self, failure: RequestFailed, request: Mapping[str, Any], form: _RequestForm) -> _RequestForm:
        """Return the form to try next, or the same if no change can help. The user's parameters always stay."""
        if failure.status not in _INVALID:
            return form
        ours = request.keys() - self._parameters.keys()
        named = {name for name in ours & {"max_tokens", "response_format"} if name in failure.body}
        limit = sum(request[name] for name in ours & {*LIMITS})
        if limit and re.search(rf"\b{limit}\b", failure.body):  # the limit is understood, but too high
            if limit > _LEAST_ANSWER:
                return replace(form, answer_tokens=limit // 2)
            named.discard("max_tokens")
        return replace(form, refused=form.refused | named)

    def _refuse_if_cut_short(self, reply: Any, request: Mapping[str, Any]) -> None:
        length = sum(len(message["content"]) for message in request["messages"])
        match reply:
            case {"usage": {"prompt_tokens": int(read)}} if (
                _SMALLEST_CONTEXT <= read < length / _MOST_CHARACTERS_A_TOKEN
            ):
                raise SeqvatError(
                    f"{self._server.host} read only {read:,} tokens of a prompt of {length:,} characters. "
                    "Give the model a longer context, or lower the teacher's batch_size and num_examples."
                )

    def _content(self, reply: Any) -> str:
        """Return the model's whole answer, or warn and return nothing."""
        match reply:
            case {"choices": [{"finish_reason": "length"}]}:
                logger.warning("An answer was cut off at its limit, which is the teacher's max_answer_tokens.")
            case {"choices": [{"finish_reason": "content_filter"} | {"message": {"content": None | ""}}]}:
                logger.warning("The model refused to answer.")
            case {"choices": [{"message": {"content": str(content)}}]}:
                return content
            case {"choices": [{"message": {"content": [*parts]}}]}:
                return "".join(map(_text_of_part, parts))
            case _:
                logger.warning("%s sent something that is no chat completion.", self._server.host)
        return ""


def _check_parameters(parameters: Mapping[str, Any]) -> None:
    for name, value in parameters.items():
        if name in _FIXED_PARAMETERS:
            raise ConfigError("is set by seqvat, and cannot be changed", key=f"parameters.{name}")
        if name in LIMITS and not isinstance(value, int | None):
            raise ConfigError("must be a whole number", key=f"parameters.{name}")


def _text_of_part(part: Any) -> str:
    """Return the text of one part of a message, unless it is a thought."""
    match part:
        case str(text) | {"type": "text" | "output_text", "text": str(text)}:
            return text
    return ""


def _model_name_in(reply: Any) -> str:
    match reply:
        case {"model": str(name)}:
            return name
    return ""
