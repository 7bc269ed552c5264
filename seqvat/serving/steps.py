"""The steps of every route that runs the model. Each turns its own failure into an HTTP status."""

import asyncio
import io
import json
import time
from collections.abc import Coroutine, Iterator
from typing import Any, TypeVar

from fastapi import HTTPException, Request
from pydantic import BaseModel, ValidationError
from starlette.requests import ClientDisconnect

from seqvat.common.errors import DataError
from seqvat.data.prediction import Prediction
from seqvat.serving.batcher import SMALL_BYTES, Batcher, Job, QueueFull

Body = TypeVar("Body", bound=BaseModel)


_ITEMS_A_PIECE = 2_000
_BYTES_BETWEEN_PAUSES = 50_000


async def read_body(request: Request) -> bytes:
    try:
        return await request.body()
    except ClientDisconnect:
        raise HTTPException(400, "the body was cut short") from None


async def unless_abandoned(request: Request, work: Coroutine[None, None, bytes]) -> bytes:
    """Once the body is read, the only message still to come from a client is that it has gone."""
    answer, gone = asyncio.ensure_future(work), asyncio.ensure_future(request.receive())
    try:
        await asyncio.wait([answer, gone], return_when=asyncio.FIRST_COMPLETED)
        if not answer.done():
            raise HTTPException(400, "the client has gone")
        return answer.result()
    except asyncio.CancelledError:  # by a second Ctrl-C
        raise HTTPException(503, "the server was stopped") from None
    finally:
        answer.cancel()
        gone.cancel()


async def parse(body: bytes, schema: type[Body]) -> Body:
    """A large body is parsed in a thread, so that other requests go on."""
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


def encode_in_pieces(answer: dict[str, Any]) -> bytes:
    """What `json.dumps` gives, with pauses in which other threads can work."""
    encoded, paused_at = io.BytesIO(), 0
    for piece in _pieces(answer):
        encoded.write(piece.encode())
        if encoded.tell() - paused_at > _BYTES_BETWEEN_PAUSES:
            paused_at = encoded.tell()
            time.sleep(0.001)
    return encoded.getvalue()


def _pieces(record: dict[str, Any]) -> Iterator[str]:
    yield "{"
    for place, (key, value) in enumerate(record.items()):
        yield f"{', ' if place else ''}{json.dumps(key)}: "
        if not isinstance(value, list):
            yield json.dumps(value)
            continue
        yield "["
        holds_lists = key in ("predictions", "alternatives")
        step = 1 if holds_lists else _ITEMS_A_PIECE
        for start in range(0, len(value), step):
            yield ", " if start else ""
            yield from _pieces(value[start]) if holds_lists else [json.dumps(value[start : start + step])[1:-1]]
        yield "]"
    yield "}"
