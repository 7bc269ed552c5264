"""The steps of every route that runs the model. Each turns its own failure into an HTTP status."""

import asyncio
import hmac
from collections.abc import Coroutine
from typing import TypeVar

from fastapi import HTTPException, Request
from pydantic import BaseModel, ValidationError
from starlette.requests import ClientDisconnect

from seqvat.common.errors import DataError
from seqvat.data.prediction import Prediction
from seqvat.serving.batcher import SMALL_BYTES, Batcher, Job, QueueFull

Body = TypeVar("Body", bound=BaseModel)

PATIENCE = 10.0
"""The seconds that a client has for its request. Each `_LEAST_BYTES_A_SECOND` of its body earn it one more."""

_LEAST_BYTES_A_SECOND = 1_000


def check_token(given: str | None, token: str | None) -> None:
    """Refuse a request that lacks the server's token, if the server has one."""
    if token and given is None:
        raise HTTPException(401, "this server needs a bearer token", {"WWW-Authenticate": "Bearer"})
    if token and not hmac.compare_digest((given or "").encode(), token.encode()):
        raise HTTPException(401, "wrong bearer token", {"WWW-Authenticate": "Bearer"})


async def read_body(request: Request) -> bytes:
    """Return the body of a request, unless the client sends it too slowly."""
    body = bytearray()
    deadline = asyncio.get_running_loop().time() + PATIENCE
    try:
        async with asyncio.timeout_at(deadline) as timeout:
            async for chunk in request.stream():
                body += chunk
                timeout.reschedule(deadline + len(body) / _LEAST_BYTES_A_SECOND)
    except ClientDisconnect:
        raise HTTPException(400, "the body was cut short") from None
    except TimeoutError:
        raise HTTPException(408, "the body came too slowly", {"Connection": "close"}) from None
    return bytes(body)


async def unless_abandoned(request: Request, work: Coroutine[None, None, bytes]) -> bytes:
    """Return the result of `work`, or cancel it if the client goes away first. The body must have been read."""
    answer, gone = asyncio.ensure_future(work), asyncio.ensure_future(request.receive())
    try:
        await asyncio.wait([answer, gone], return_when=asyncio.FIRST_COMPLETED)
        if not answer.done():
            raise HTTPException(400, "the client has gone")
        return answer.result()
    finally:
        answer.cancel()
        gone.cancel()


async def parse(body: bytes, schema: type[Body]) -> Body:
    """Check a JSON body against `schema`. A large one is parsed in a thread, so that other requests go on."""
    try:
        if len(body) <= SMALL_BYTES:
            return schema.model_validate_json(body)
        return await asyncio.to_thread(schema.model_validate_json, body)
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"][:2]))[:80] or "body"
        raise HTTPException(400 if first["type"] == "json_invalid" else 422, f"{where}: {first['msg']}") from None


async def predict_or_refuse(batcher: Batcher, job: Job) -> list[Prediction]:
    try:
        return await batcher.predict(job)
    except DataError as error:
        raise HTTPException(422, str(error)) from None
    except QueueFull:
        raise HTTPException(503, "the queue is full", {"Retry-After": "1"}) from None
