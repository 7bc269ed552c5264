"""The way to an OpenAI-compatible server: its address, the keys, the retries, and the count of tokens."""

import ipaddress
import json
import os
import re
import socket
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from seqvat.common.errors import ConfigError, SeqvatError, flag_or_argument, needs_extra
from seqvat.teaching.spending import OutOfTokens, Spending

LIMITS = ("max_tokens", "max_completion_tokens")
TEMPLATE_TOKENS = 200  # what a server may put around the messages

_OPENAI_HOST = "api.openai.com"
_WAITS_WHEN_BUSY = (5, 15, 45, 60)  # seconds. Most quotas are by the minute, and the library waits no longer at once
_SECONDS_FOR_LISTING = 10
_LONGEST_MESSAGE = 400  # characters
_ESCAPE = re.compile(r"\\+(?:u([0-9a-fA-F]{4})|x([0-9a-fA-F]{2})|[nrt])")
_ELIDED_WORDS = re.compile(r"\b\w*+(?:\.\.\.|…)\w*")


class RequestFailed(SeqvatError):
    """A request reached the server and got no completion. `status` is None if no reply came at all.

    The message is fit to be logged. `body` is not, since a server may echo what it was sent.
    """

    def __init__(self, message: str, status: int | None = None, body: str = "") -> None:
        super().__init__(message)
        self.status = status
        self.body = body


class _LimitReached(BaseException):
    """Carries `OutOfTokens` through the library, some of whose releases retry after any `Exception`."""


class ChatConnection:
    """Sends requests to the one server that the user named, and counts what each attempt costs."""

    def __init__(
        self, url: str, spending: Spending, *, headers: Mapping[str, str], max_retries: int, timeout_seconds: float
    ) -> None:
        self._url = urlsplit(url)
        self.host = self._url.hostname or "the server"
        self._spending = spending
        self._headers = headers
        self._key = os.environ.get("OPENAI_API_KEY", "").strip()
        self._max_retries = max_retries
        self._timeout_seconds = timeout_seconds

    def complete(self, request: Mapping[str, Any]) -> Any:
        """Return the server's reply as JSON, or None if it is no JSON."""
        client = self._client
        import openai

        messages = request["messages"]
        private = [message["content"] for message in messages if message["role"] != "system"]
        try:
            create = client.chat.completions.with_raw_response.create
            return _parsed(create(model=request["model"], messages=messages, extra_body=request).text)
        except _LimitReached as error:
            raise OutOfTokens(str(error)) from None
        except openai.APIStatusError as error:
            status, body = error.status_code, error.response.text
            raise RequestFailed(f"{self.host} answers {status}: {self._for_log(body, private)}", status, body) from None
        except openai.OpenAIError as error:
            message = f"{self.host} gives no answer: {self._for_log(str(error.__cause__ or error), [])}"
            if _is_unsent(error.__cause__):
                raise SeqvatError(message) from None
            raise RequestFailed(message) from None

    def listed_models(self) -> list[dict[str, Any]]:
        """Return what the server says of the models that it serves. Many servers say nothing."""
        client = self._client
        import openai

        brief = client.with_options(max_retries=0, timeout=min(self._timeout_seconds, _SECONDS_FOR_LISTING))
        try:
            listing = _parsed(brief.models.with_raw_response.list().text)
        except openai.OpenAIError:
            return []
        match listing:
            case {"data": [*models]}:
                return [model for model in models if isinstance(model, dict)]
        return []

    @cached_property
    def _client(self) -> Any:
        if self._url.scheme not in ("http", "https"):
            raise ConfigError(
                f"name the server with {flag_or_argument('--base-url', 'base_url')}, "
                "such as http://localhost:11434/v1 or https://api.openai.com/v1"
            )
        with needs_extra("chat"):
            import openai
        spending = self._spending

        class MeteredClient(openai.DefaultHttpxClient):  # type: ignore[misc]
            def send(self, request: Any, **options: Any) -> Any:
                if request.method == "GET":
                    return super().send(request, **options)
                response = _send_metered(super().send, request, options, spending)
                if response.status_code == 429:
                    _set_the_wait(request, response)
                return response

        headers: dict[str, Any] = {}
        if self.host != _OPENAI_HOST:  # the library would fill them from the environment
            headers = dict.fromkeys(["OpenAI-Organization", "OpenAI-Project"], openai.Omit())
        return openai.OpenAI(
            base_url=self._url._replace(query="", fragment="").geturl(),
            default_query=dict(parse_qsl(self._url.query, keep_blank_values=True)),
            default_headers=headers | dict(self._headers),
            api_key=self._key or "none",
            # No redirect, and for this machine no proxy, may take the text elsewhere.
            http_client=MeteredClient(follow_redirects=False, trust_env=not is_this_machine(self.host)),
            max_retries=self._max_retries,
            timeout=self._timeout_seconds,
        )

    def _for_log(self, message: str, private: Iterable[str]) -> str:
        """Shorten a server's message, and take out the keys and every word of the private texts."""
        for secret in filter(None, [self._key, *self._headers.values()]):
            message = message.replace(secret, "[key]")
        sent = _unescaped(" ".join(private)).casefold()
        sent_words = set(re.findall(r"\w+", sent))

        def masked(found: re.Match[str]) -> str:
            word = found[0].casefold()
            may_be_cut = len(word) > 3 or not word.isascii()
            return "…" if word in sent_words or (may_be_cut and word in sent) else found[0]

        message = _unescaped(message[: 10 * _LONGEST_MESSAGE])
        message = re.sub(r"\w+", masked, _ELIDED_WORDS.sub("…", message))
        return " ".join(re.sub(r"…(?:\W*…)+", "…", message).split())[:_LONGEST_MESSAGE]


def is_this_machine(host: str) -> bool:
    """Tell whether a host is this machine, without asking a name server."""
    name = host.rstrip(".")
    if name.rpartition(".")[2] == "localhost" or name == socket.gethostname().lower():
        return True
    try:
        *_, (numeric, *_) = socket.getaddrinfo(name, None, flags=socket.AI_NUMERICHOST)[0]  # which reads 127.1 too
    except (OSError, UnicodeError):
        return False
    address = ipaddress.ip_address(numeric)
    address = getattr(address, "ipv4_mapped", None) or address
    return address.is_loopback or address.is_unspecified


def _send_metered(send: Any, request: Any, options: Mapping[str, Any], spending: Spending) -> Any:
    """Send one attempt, and count it. This lies below the retries, since a lost answer may be charged too."""
    body = json.loads(request.content)
    longest_answer = sum(body.get(name, 0) for name in LIMITS)
    most = len(request.content) + TEMPLATE_TOKENS + longest_answer  # a token is a byte or more
    try:
        spending.reserve(most)
    except OutOfTokens as error:
        raise _LimitReached(str(error)) from None
    used = None
    try:
        response = send(request, **options)
        used = _tokens_in(_parsed(response.read())) if response.is_success else 0
        return response
    except Exception as error:
        if _is_unsent(error):
            used = 0
        raise
    finally:
        spending.settle(most, used)


def _set_the_wait(request: Any, response: Any) -> None:
    """Tell the library how long to wait after a 429. Left alone, it gives up within seconds."""
    if b"insufficient_quota" in response.read():  # no wait brings more credit
        response.headers["x-should-retry"] = "false"
        return
    attempt = int(request.headers.get("x-stainless-retry-count", 0))
    asked = response.headers.get("retry-after", "")
    if not asked:
        response.headers["retry-after"] = str(_WAITS_WHEN_BUSY[min(attempt, len(_WAITS_WHEN_BUSY) - 1)])
    elif asked.isdecimal():
        response.headers["retry-after"] = str(min(int(asked), _WAITS_WHEN_BUSY[-1]))


def _is_unsent(error: BaseException | None) -> bool:
    return type(error).__name__ in ("ConnectError", "ConnectTimeout", "ProxyError")  # of httpx, or of its successor


def _unescaped(text: str) -> str:
    def character(escape: re.Match[str]) -> str:
        code = escape[1] or escape[2]
        return chr(int(code, 16)) if code else " "

    return _ESCAPE.sub(character, text).encode(errors="replace").decode()


def _parsed(reply: str | bytes) -> Any:
    try:
        return json.loads(reply)
    except ValueError:
        return None


def _tokens_in(reply: Any) -> int | None:
    match reply:
        case {"usage": {"total_tokens": int(total)}} if total > 0:
            return total
        case {"usage": {"prompt_tokens": int(read), "completion_tokens": int(written)}} if read > 0:
            return read + written
    return None
